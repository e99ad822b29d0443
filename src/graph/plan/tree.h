/*
 * tree.h
 *	  Remembers, for each join in a query level that has a graph index, one way in which it was
 *	  built.
 *
 * The planner builds a join from two smaller ones and the clauses between them. One such way for
 * each join is enough to list its tables and clauses later, with no need to read equivalence
 * classes or outer-join rules.
 */
#ifndef GX_GRAPH_PLAN_TREE_H
#define GX_GRAPH_PLAN_TREE_H

#include "graph/plan/pattern.h"
#include "graph/plan/rival.h"

typedef struct GxJoinTree
{
	RelOptInfo *outer;
	RelOptInfo *inner;
	GxJoinRole role; /* of inner, which is one table unless this is GX_ROLE_INNER */
	List *clauses;
	int ntables;
	double input_rows; /* of the tables, before any condition */
	double work;	   /* the fewest rows in intermediate results, of all the ways seen */
	double probes;	   /* the same, for the ways that add one table at a time by an index */

	/* Once it has been offered to the engine. */
	GxRival rival;
	bool cyclic;
	enum
	{
		GX_NOT_TAKEN,
		GX_TAKEN_BY_PATTERN,
		GX_TAKEN_BY_COUNTS, /* a pattern that does not list its matches */
		GX_TAKEN_BY_ROWS
	} taken;
} GxJoinTree;

/* The tree of a join; NULL if it has none, as a table does not. */
extern GxJoinTree *gx_join_tree(const RelOptInfo *rel);

/* Whether a table, or a join that has been built, could be part of a join in the engine. */
extern bool gx_join_is_candidate(PlannerInfo *root, RelOptInfo *rel);

/* Notes a way to build a join from two candidates. Returns its tree, or NULL if it is too large. */
extern GxJoinTree *gx_join_tree_add(RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
									GxJoinRole role, List *clauses);

/* Forgets the joins after the first so many, as GEQO forgets its tours. */
static inline void
gx_forget_joins(PlannerInfo *root, int known)
{
	root->join_rel_list = list_truncate(root->join_rel_list, known);
	root->join_rel_hash = NULL; /* the planner rebuilds it from the list */
}

/* Lists the tables of a join that has a tree, and its other clauses. Returns false if it cannot. */
extern bool gx_join_tree_members(RelOptInfo *join, GxJoinMember *members, List **clauses);

/* Whether some table of such a join is best read by a lookup. */
extern bool gx_join_has_lookup(const RelOptInfo *rel);

/* The pattern that gives some outputs of such a join, in place of a plan of some cost; or NULL. */
extern GxJoinPattern *gx_join_tree_pattern(PlannerInfo *root, RelOptInfo *join, List *outputs,
										   Cost rival);

#endif
