/*
 * path.h
 *	  The paths of a row join.
 */
#ifndef GX_GRAPH_ROWJOIN_PATH_H
#define GX_GRAPH_ROWJOIN_PATH_H

#include "graph/plan/rival.h"

/* What a row join costs at least. */
extern Cost gx_row_least_cost(void);

/* Paths that give the rows of a join that has a tree, or its groups; NULL if there is none. */
extern Path *gx_row_listing_path(PlannerInfo *root, RelOptInfo *join, const GxRival *rival);
extern Path *gx_row_groups_path(PlannerInfo *root, RelOptInfo *join, const GxRival *rival,
								RelOptInfo *grouped, const GroupPathExtraData *extra);

#endif
