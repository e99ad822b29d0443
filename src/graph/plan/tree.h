/*
 * tree.h
 *	  Remembers, for each join of tables with graph indexes, one way in which it was built.
 *
 * The planner builds a join from two smaller ones and the clauses between them. One such way for
 * each join is enough to list its tables and clauses later, with no need to read equivalence
 * classes or outer-join rules.
 */
#ifndef GX_GRAPH_PLAN_TREE_H
#define GX_GRAPH_PLAN_TREE_H

#include "graph/plan/pattern.h"

typedef struct GxJoinTree
{
	RelOptInfo *outer;
	RelOptInfo *inner;
	GxJoinRole role; /* of inner, which is one table unless this is GX_ROLE_INNER */
	List *clauses;
	int ntables;
	double input_rows; /* of the tables, before any condition */
	double work;	   /* the fewest rows in intermediate results, of all the ways seen */

	/* Of the pattern that was last offered. */
	bool cyclic;
	double offered_work; /* 0 if none was, -1 if none can be */
} GxJoinTree;

/* The tree of a join; NULL if it has none, as a table does not. */
extern GxJoinTree *gx_join_tree(const RelOptInfo *rel);

/* Whether a table, or a join that has been built, could be part of a pattern. */
extern bool gx_join_is_candidate(PlannerInfo *root, RelOptInfo *rel);

/* Notes a way to build a join from two candidates. Returns its tree, or NULL if it is too large. */
extern GxJoinTree *gx_join_tree_add(RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
									GxJoinRole role, List *clauses);

/* The pattern that gives some outputs of a join that has a tree, or NULL. */
extern GxJoinPattern *gx_join_tree_pattern(PlannerInfo *root, RelOptInfo *join, List *outputs,
										   GxJoinScans scans);

#endif
