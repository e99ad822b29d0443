/*
 * path.h
 *	  The paths of a row join. rival is what PostgreSQL's own plan for the join costs.
 */
#ifndef GX_GRAPH_ROWJOIN_PATH_H
#define GX_GRAPH_ROWJOIN_PATH_H

#include "nodes/pathnodes.h"

/* What a row join costs at least. */
extern Cost gx_row_least_cost(void);

/* Paths that give the rows of a join that has a tree, or its groups; NULL if there is none. */
extern Path *gx_row_listing_path(PlannerInfo *root, RelOptInfo *join, Cost rival);
extern Path *gx_row_groups_path(PlannerInfo *root, RelOptInfo *join, Cost rival,
								RelOptInfo *grouped, const GroupPathExtraData *extra);

#endif
