/*
 * search.c
 *	  Skips the search for a join order where a pattern would win anyway.
 *
 * Trying every order of a six-way self-join takes many times longer than the GPU needs for its
 * answer. So whole tables are first joined in one greedy order. If that ends in a cyclic pattern
 * which beats PostgreSQL's joins, it stands; otherwise it is forgotten, as GEQO forgets its tours.
 */
#include "postgres.h"

#include "optimizer/geqo.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "graph/plan/path.h"
#include "graph/plan/tree.h"

/* With fewer tables the search is quick, and with fewer rows the greedy try would be wasted. */
#define LEAST_TABLES 4
#define LEAST_ROWS 20000

static join_search_hook_type next_search_hook;

/* A filter or a LIMIT can make some order far cheaper than the others. */
static bool
joins_whole_tables(PlannerInfo *root, List *rels)
{
	double rows = 0;
	ListCell *cell;

	if (list_length(rels) < LEAST_TABLES || root->join_info_list != NIL || root->hasLateralRTEs ||
		root->tuple_fraction > 0 || !gx_join_is_allowed(root))
		return false;
	foreach(cell, rels)
	{
		RelOptInfo *rel = lfirst(cell);

		if (rel->baserestrictinfo != NIL || !gx_join_is_candidate(root, rel))
			return false;
		rows += rel->rows;
	}
	return rows >= LEAST_ROWS;
}

/* The relation that shares the most equivalence classes with a join. */
static RelOptInfo *
best_connected(const PlannerInfo *root, const RelOptInfo *join, List *rels)
{
	RelOptInfo *best = NULL;
	int most = -1;
	ListCell *candidate;
	ListCell *cell;

	foreach(candidate, rels)
	{
		RelOptInfo *rel = lfirst(candidate);
		int shared = 0;

		foreach(cell, root->eq_classes)
			shared += bms_overlap(lfirst_node(EquivalenceClass, cell)->ec_relids, join->relids) &&
					  bms_overlap(lfirst_node(EquivalenceClass, cell)->ec_relids, rel->relids);
		if (shared > most)
		{
			best = rel;
			most = shared;
		}
	}
	return best;
}

static RelOptInfo *
join_greedily(PlannerInfo *root, List *rels)
{
	RelOptInfo *join = linitial(rels);

	for (List *rest = list_copy_tail(rels, 1); rest != NIL;)
	{
		RelOptInfo *next = best_connected(root, join, rest);

		rest = list_delete_ptr(rest, next);
		join = make_join_rel(root, join, next);
		Assert(join != NULL); /* without outer joins and LATERAL, every order is legal */
		generate_partitionwise_join_paths(root, join);
		set_cheapest(join);
		gx_finish_grouped_join(root, join);
	}
	return join;
}

static bool
is_best_as_cycle(const RelOptInfo *join)
{
	const GxJoinTree *tree = gx_join_tree(join);

	return tree != NULL && tree->cyclic && IsA(join->cheapest_total_path, CustomPath);
}

static RelOptInfo *
search_orders(PlannerInfo *root, int levels, List *rels)
{
	/* An extension that was loaded earlier, such as pg_hint_plan, has the search to itself. */
	if (next_search_hook != NULL)
		return next_search_hook(root, levels, rels);
	if (joins_whole_tables(root, rels))
	{
		int known = list_length(root->join_rel_list);
		RelOptInfo *join;

		gx_announce_replanning(root);
		join = join_greedily(root, rels);
		if (is_best_as_cycle(join))
			return join;
		root->join_rel_list = list_truncate(root->join_rel_list, known);
		root->join_rel_hash = NULL; /* the planner rebuilds it from the list */
	}
	if (enable_geqo && levels >= geqo_threshold)
		return geqo(root, levels, rels);
	return standard_join_search(root, levels, rels);
}

void
gx_join_search_init(void)
{
	next_search_hook = join_search_hook;
	join_search_hook = search_orders;
}
