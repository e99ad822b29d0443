/*
 * distinct.c
 *	  Offers the planner sorted scans that return just the best row of each group, for DISTINCT ON.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"

#include "compat.h"
#include "inverted/plan/sortkeys.h"
#include "scan/scan.h"

/* About so many rows are read for each group, if those that are done can be left out. */
#define ROWS_PER_GROUP 3
#define MAX_FIRST_GROUPS 1024

/* The query's only table, if the query does nothing else between that and its DISTINCT ON. */
static RelOptInfo *
distinct_table(PlannerInfo *root)
{
	const Query *query = root->parse;
	int table;

	if (!query->hasDistinctOn || query->hasWindowFuncs || query->hasTargetSRFs ||
		root->hasHavingQual || root->distinct_pathkeys == NIL ||
		!pathkeys_contained_in(root->distinct_pathkeys, root->sort_pathkeys) ||
		!bms_get_singleton_member(root->all_baserels, &table) ||
		gx_may_be_volatile(root, (Node *) root->processed_tlist))
		return NULL;
	return find_base_rel(root, table);
}

/* A path to the best row of each group, best first. wanted is how many will be read, if above 0. */
static Path *
index_path(const GxTextSearch *search, PathTarget *target, double wanted)
{
	PlannerInfo *root = search->root;
	int ngrouping = list_length(root->distinct_pathkeys);
	const GxSortSearch *sort = gx_sort_search(search, root->sort_pathkeys, ngrouping);
	double rows = search->index->rel->rows;
	GxTextPlan *plan;
	double groups, share;
	Path *path;

	if (sort == NULL || sort->plan->nkeys < list_length(root->sort_pathkeys))
		return NULL;
	groups = gx_distinct_keys(sort, 0, ngrouping, rows);
	share = sort->plan->group_column >= 0 ? Min(ROWS_PER_GROUP * groups / rows, 1) : 1;
	path = &gx_sorted_path(sort, target, share, &plan)->path;
	wanted = Min(wanted > 0 ? 1.5 * wanted : groups, MAX_FIRST_GROUPS);
	plan->first_piece = (uint32) gx_hits_for((uint64) (wanted * plan->rows_per_result));
	path->rows = groups;
	path->total_cost += groups * cpu_tuple_cost;
	return path;
}

/* The cheapest such path by any index of a table, or NULL. */
static Path *
table_path(PlannerInfo *root, const RelOptInfo *table, PathTarget *target, double wanted)
{
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, table->indexlist)
	{
		const GxTextSearch *search = gx_text_search(root, lfirst(cell), NULL);
		Path *path = search != NULL ? index_path(search, target, wanted) : NULL;

		if (path != NULL && (best == NULL || path->total_cost < best->total_cost))
			best = path;
	}
	return best;
}

static Path *
partition_path(PlannerInfo *root, RelOptInfo *partition, PathTarget *whole, double limit)
{
	PathTarget *target = copy_pathtarget(whole);
	Const *count = makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum((int64) limit),
							 false, FLOAT8PASSBYVAL);
	Path *path;

	target->exprs = (List *) gx_translate_to_child(root, (Node *) target->exprs, partition);
	path = table_path(root, partition, target, limit);
	if (path == NULL || limit <= 0)
		return path;
	return (Path *) create_limit_path(root, partition, path, NULL, (Node *) count,
									  LIMIT_OPTION_COUNT, 0, (int64) limit);
}

/*
 * PostgreSQL's own DISTINCT ON over the best rows of each partition. With a limit above 0, only
 * so many of the best groups come out right: each of those is among as many of its partition's.
 */
static Path *
partitions_path(PlannerInfo *root, RelOptInfo *table, PathTarget *target, double limit)
{
	RelOptInfo *distinct = fetch_upper_rel(root, UPPERREL_DISTINCT, NULL);
	List *paths = NIL;
	double groups = 1;
	ListCell *cell;
	Path *path;

	foreach(cell, gx_append_tables(NIL, table))
	{
		path = partition_path(root, lfirst(cell), target, limit);
		if (path == NULL)
			return NULL;
		paths = lappend(paths, path);
		groups = Max(groups, path->rows);
	}
	if (paths == NIL)
		return NULL;
	path = gx_append_path(root, table, paths);
	path->pathtarget = target;
	path = (Path *) create_sort_path(root, distinct, path, root->sort_pathkeys, -1);
	return (Path *) gx_unique_path(root, distinct, path, list_length(root->distinct_pathkeys),
								   groups);
}

void
gx_add_distinct_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *distinct)
{
	RelOptInfo *table = distinct_table(root);
	PathTarget *target = input->cheapest_total_path->pathtarget;
	Path *path;

	if (table == NULL)
		return;
	if (table->part_rels != NULL)
		path = partitions_path(root, table, target, 0);
	else if ((path = table_path(root, table, target, 0)) != NULL)
		path = (Path *) create_sort_path(root, distinct, path, root->sort_pathkeys, -1);
	if (path != NULL)
		add_path(distinct, path);
}

/* Whether a query takes a known number of a subquery's first rows in just some order. */
static bool
takes_first_rows(const PlannerInfo *root, const RelOptInfo *rel, List *pathkeys)
{
	return root->limit_tuples > 0 && root->limit_tuples < PG_INT32_MAX &&
		   IsA(root->parse->limitCount, Const) &&
		   (root->parse->limitOffset == NULL || IsA(root->parse->limitOffset, Const)) &&
		   root->parse->limitOption == LIMIT_OPTION_COUNT && gx_is_only_table(root) &&
		   rel->reloptkind == RELOPT_BASEREL && rel->baserestrictinfo == NIL &&
		   compare_pathkeys(root->query_pathkeys, pathkeys) == PATHKEYS_EQUAL;
}

/*
 * DISTINCT ON must be sorted by its groups, so the best groups are asked for by a query around it.
 * The subquery's own order then matters to no one.
 */
void
gx_add_best_groups_path(PlannerInfo *root, RelOptInfo *rel)
{
	const Query *outer = root->parse;
	PlannerInfo *inner = rel->subroot;
	RelOptInfo *table = inner != NULL && !IS_DUMMY_REL(rel) ? distinct_table(inner) : NULL;
	PathTarget *target;
	List *within, *pathkeys;
	Path *path = NULL;

	if (table == NULL || inner->parse->limitCount != NULL || inner->parse->limitOffset != NULL ||
		outer->sortClause == NIL || outer->hasAggs || outer->hasWindowFuncs ||
		outer->groupClause != NIL || outer->distinctClause != NIL)
		return;
	target = inner->upper_targets[UPPERREL_FINAL];
	within = list_copy_tail(inner->sort_pathkeys, list_length(inner->distinct_pathkeys));
	pathkeys = convert_subquery_pathkeys(root, rel, within, make_tlist_from_pathtarget(target));
	if (pathkeys != NIL && table->part_rels == NULL)
		path = table_path(inner, table, target, root->limit_tuples);
	else if (list_length(pathkeys) == list_length(within) && pathkeys != NIL &&
			 takes_first_rows(root, rel, pathkeys))
		path = partitions_path(inner, table, target, root->limit_tuples);
	if (path != NULL)
		add_path(rel, gx_subquery_path(root, rel, path, table->part_rels == NULL ? pathkeys : NIL));
}
