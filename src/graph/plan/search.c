/*
 * search.c
 *	  Searches for a join order, unless a pattern would win anyway, and offers the engine for it.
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
#include "planner.h"

/* With fewer tables the search is quick, and with fewer rows the greedy try would be wasted. */
#define LEAST_TABLES 4
#define LEAST_ROWS 20000

/* From so many tables on, it takes milliseconds to try every subset of them. */
#define MANY_TABLES 7

/* Only so many joins of one size are extended. A chain or a ring has fewer, and a star far more. */
#define KEPT_JOINS 16

static join_search_hook_type next_search_hook;

/* A filter or a LIMIT can make some order far cheaper than the others. */
static bool
joins_whole_tables(PlannerInfo *root, List *rels)
{
	double rows = 0;
	ListCell *cell;

	if (list_length(rels) < LEAST_TABLES || root->join_info_list != NIL || root->hasLateralRTEs ||
		root->tuple_fraction > 0)
		return false;
	foreach(cell, rels)
	{
		RelOptInfo *rel = lfirst(cell);

		if (rel->baserestrictinfo != NIL || !gx_join_is_candidate(root, rel) ||
			(IS_SIMPLE_REL(rel) && !gx_join_rel_indexed(root, rel)))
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

/* What the standard search does for a join once it has all its paths. */
static void
finish_join(PlannerInfo *root, RelOptInfo *join, bool gathers)
{
	generate_partitionwise_join_paths(root, join);
	if (gathers && !bms_is_subset(root->all_baserels, join->relids))
		generate_useful_gather_paths(root, join, false);
	set_cheapest(join);
	gx_finish_grouped_join(root, join);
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
		finish_join(root, join, false);
	}
	return join;
}

static bool
is_best_as_cycle(const RelOptInfo *join)
{
	const GxJoinTree *tree = gx_join_tree(join);

	return tree != NULL && tree->cyclic && tree->taken != GX_NOT_TAKEN;
}

/* Returns NULL if the greedy order does not stand. */
static RelOptInfo *
try_greedy_order(PlannerInfo *root, List *rels)
{
	int known = list_length(root->join_rel_list);
	RelOptInfo *join;

	gx_announce_replanning(root);
	join = join_greedily(root, rels);
	gx_join_offer(root, join, rels);
	if (is_best_as_cycle(join))
		return join;
	gx_forget_joins(root, known);
	return NULL;
}

static void
join_connected(PlannerInfo *root, List *larger, List *smaller)
{
	ListCell *one;
	ListCell *other;

	foreach(one, larger)
		for_each_from(other, smaller, larger == smaller ? foreach_current_index(one) + 1 : 0)
		{
			RelOptInfo *left = lfirst(one);
			RelOptInfo *right = lfirst(other);

			if (!bms_overlap(left->relids, right->relids) &&
				(have_relevant_eclass_joinclause(root, left, right) ||
				 have_join_order_restriction(root, left, right)))
				(void) make_join_rel(root, left, right);
		}
}

static int
compare_costs(const ListCell *one, const ListCell *other)
{
	return compare_path_costs(((RelOptInfo *) lfirst(one))->cheapest_total_path,
							  ((RelOptInfo *) lfirst(other))->cheapest_total_path, TOTAL_COST);
}

/*
 * The tests that every two rows of a Cypher pattern differ make the standard search try every
 * subset of the tables. This one joins only what an equality or LATERAL connects. Returns NULL if
 * that is not all of them.
 */
static RelOptInfo *
search_connected(PlannerInfo *root, int levels, List *rels)
{
	List **joins = root->join_rel_level = palloc0((levels + 1) * sizeof(List *));
	int known = list_length(root->join_rel_list);
	ListCell *cell;

	gx_announce_replanning(root);
	joins[1] = rels;
	for (int level = 2; level <= levels; level++)
	{
		/* make_join_rel adds each new join to this level's list. */
		root->join_cur_level = level;
		for (int part = 1; part <= level / 2; part++)
			join_connected(root, joins[level - part], joins[part]);
		foreach(cell, joins[level])
			finish_join(root, lfirst(cell), true);
		list_sort(joins[level], compare_costs);
		joins[level] = list_truncate(joins[level], KEPT_JOINS);
	}
	root->join_rel_level = NULL;
	if (joins[levels] != NIL)
		return linitial(joins[levels]);
	gx_forget_joins(root, known);
	return NULL;
}

static RelOptInfo *
search_as_usual(PlannerInfo *root, int levels, List *rels)
{
	RelOptInfo *join = NULL;

	if (next_search_hook != NULL)
		return next_search_hook(root, levels, rels);
	if (enable_geqo && levels >= geqo_threshold)
		return geqo(root, levels, rels);
	if (gx_planning_cypher && levels >= MANY_TABLES)
		join = search_connected(root, levels, rels);
	return join != NULL ? join : standard_join_search(root, levels, rels);
}

static bool
is_for_engine(PlannerInfo *root)
{
	for (int table = -1; (table = bms_next_member(root->all_baserels, table)) >= 0;)
		if (gx_join_reads_graph(root, root->simple_rel_array[table]))
			return gx_join_is_allowed(root) ||
				   gx_join_decline(
					   "it is turned off, or the query locks or changes rows, is under row "
					   "security, has a condition on no table, or computes a value below an outer join");
	return false;
}

static RelOptInfo *
search_orders(PlannerInfo *root, int levels, List *rels)
{
	const PlannerInfo *outer = gx_join_searching;
	RelOptInfo *join = NULL;

	gx_join_searching = is_for_engine(root) ? root : NULL;

	/* An extension that was loaded earlier, such as pg_hint_plan, has the search to itself. */
	if (gx_join_searching != NULL && next_search_hook == NULL && joins_whole_tables(root, rels))
		join = try_greedy_order(root, rels);
	if (join == NULL)
	{
		join = search_as_usual(root, levels, rels);
		if (gx_join_searching != NULL)
			gx_join_offer(root, join, rels);
	}
	gx_join_searching = outer;
	return join;
}

void
gx_join_search_init(void)
{
	next_search_hook = join_search_hook;
	join_search_hook = search_orders;
}
