/*
 * sorted.c
 *	  Offers the planner a scan of a gpu index that returns rows in the order of any sort keys, and
 *	  one that returns the best row of each group for DISTINCT ON.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "inverted/plan/sortkeys.h"
#include "scan/scan.h"

/* A clause that costs as much as this for each row analyzes a document. */
#define ANALYSIS_COST (100 * cpu_operator_cost)

/* Of sorting one value of a dictionary. */
#define LABEL_COST (30 * cpu_operator_cost)

/* About so many rows are read for each group, if those that are done can be left out. */
#define ROWS_PER_GROUP 3
#define MAX_FIRST_GROUPS 1024

/* The search as if the quals that the index applies were among its keys. For estimates only. */
static GxTextSearch
estimated_search(const GxSortSearch *sort)
{
	GxTextSearch search = sort->search;

	search.clauses = list_concat_copy(search.clauses, sort->applied);
	search.residual = list_difference_ptr(search.residual, sort->applied);
	return search;
}

static double
distinct_keys(const GxSortSearch *sort, int first, int count, double rows)
{
	List *keys = list_truncate(list_copy_tail(sort->order.keys, first), count);

	return estimate_num_groups(sort->search.root, keys, rows, NULL, NULL);
}

static Cost
reading_cost(const GxTextSearch *search, double rows)
{
	return gx_capped_if_unknown(
		search, random_page_cost * index_pages_fetched(rows, search->index->rel->pages,
													   search->index->pages, search->root) +
					gx_filter_cost(search, rows) + rows * 2 * cpu_operator_cost);
}

/* A path that returns some rows, for which it reads a share of those that pass. */
static CustomPath *
sorted_path(const GxSortSearch *sort, PathTarget *target, double share, GxTextPlan **plan)
{
	const GxPlannedSort *planned = sort->plan;
	GxTextSearch search = estimated_search(sort);
	CustomPath *custom = gx_text_path(&sort->search, GX_SHAPE_SORTED, target, &sort->order, plan);
	double rows = gx_candidate_rows(&search);
	double tested = sort->applied != NIL ? gx_candidate_rows(&sort->search) : 0;
	double tied = 0;

	gx_text_path_extend(
		custom,
		list_make2(makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(planned), false, false),
				   sort->formulas),
		sort->operands);
	(*plan)->rows_per_result = gx_rows_per_result(&search);
	if (planned->ngrouping + planned->nranked < planned->nkeys)
	{
		tied = rows / distinct_keys(sort, planned->ngrouping, planned->nranked, rows);
		(*plan)->rows_per_result *= GX_TIED_ROWS;
	}
	custom->path.pathkeys = sort->pathkeys;
	custom->path.startup_cost =
		gx_search_startup_cost() + search.predicate_cost + search.policy_cost +
		gx_capped_if_unknown(&search,
							 gx_search_run_cost(search.root, search.index, search.term_clauses) +
								 tested * cpu_operator_cost / 2);
	custom->path.startup_cost += sort->labels * LABEL_COST;
	custom->path.total_cost =
		custom->path.startup_cost + reading_cost(&search, Max(rows * share, tied));
	custom->path.startup_cost += tied > 1 ? reading_cost(&search, tied) : 0;
	return custom;
}

/* Whether a path walks a B-tree that is of no more help with the order and the conditions. */
static bool
is_blind_walk(const GxSortSearch *sort, const Path *path)
{
	List *unserved = list_difference_ptr(sort->search.residual, sort->applied);
	int ordered;
	ListCell *cell;

	if (!IsA(path, IndexPath) || path->param_info != NULL)
		return false;
	(void) pathkeys_count_contained_in(sort->search.root->query_pathkeys, path->pathkeys, &ordered);
	foreach(cell, ((const IndexPath *) path)->indexclauses)
		if (list_member_ptr(unserved, lfirst_node(IndexClause, cell)->rinfo))
			return false;
	return ordered > 0 && ordered <= sort->plan->nranked;
}

/*
 * The planner expects such a walk to meet matches evenly. But words come and go with the date, and
 * each row that does not match costs an analysis. So the scan takes the walk's place at any cost.
 */
static void
undercut_walks(const GxSortSearch *sort, Path *path)
{
	QualCost matching;
	ListCell *cell;

	cost_qual_eval(&matching, sort->search.term_clauses, sort->search.root);
	foreach(cell, matching.per_tuple >= ANALYSIS_COST ? path->parent->pathlist : NIL)
		if (is_blind_walk(sort, lfirst(cell)))
			gx_undercut(path, lfirst(cell));
}

/* A ranked scan needs no heap for ids, and can go on to a tail. It is as good if ties are few. */
static bool
ranked_scan_suffices(const GxSortSearch *sort)
{
	const GxTextOrder *order = sort->search.order;
	const GxPlannedInputs *inputs = &sort->plan->inputs;

	if (order == NULL || list_difference(sort->order.operators, order->operators) != NIL)
		return false;
	for (int i = 0; sort->search.term_clauses != NIL && i < inputs->count; i++)
		if (inputs->items[i].kind != GX_INV_INPUT_SCORE && inputs->items[i].kind != GX_INV_INPUT_ID)
			return false;
	return list_length(gx_score_thresholds(order, extract_actual_clauses(sort->applied, false))) ==
		   list_length(sort->applied);
}

/* The scan tests rows before the plan above asks for them, which a volatile qual would show. */
static GxSortSearch *
read_order(const GxTextSearch *search, List *pathkeys, int ngrouping)
{
	const Query *query = search->root->parse;

	if (pathkeys == NIL || query->hasAggs || query->groupClause != NIL ||
		query->groupingSets != NIL ||
		gx_may_be_volatile(search->root, (Node *) extract_actual_clauses(search->residual, false)))
		return NULL;
	return gx_sort_search(search, pathkeys, ngrouping);
}

void
gx_add_sorted_path(const GxTextSearch *search)
{
	PlannerInfo *root = search->root;
	RelOptInfo *rel = search->index->rel;
	const GxSortSearch *sort;
	double share = gx_generic_share(search);
	GxTextPlan *plan;
	Path *path;

	/* The commonest search of all is spared the translation. */
	if (search->order != NULL && search->residual == NIL &&
		list_length(root->query_pathkeys) == 1 && list_length(root->processed_tlist) <= 2)
		return;
	sort = read_order(search, root->query_pathkeys, 0);

	/* If all rows are wanted, they are best read in the table's order, which gives one score. */
	if (sort == NULL || ranked_scan_suffices(sort) ||
		(root->tuple_fraction <= 0 && sort->nscores <= 1) || !gx_search_may_be_read(search))
		return;
	path = &sorted_path(sort, rel->reltarget, share, &plan)->path;
	path->rows = rel->rows * share;
	undercut_walks(sort, path);
	if (sort->nscores > 1)
		gx_undercut_scoring(search, path);
	add_path(rel, path);
}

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

/* A path to the best row of each group, best first. wanted is how many will be read, if known. */
static Path *
best_rows_path(const GxTextSearch *search, PathTarget *target, double wanted)
{
	PlannerInfo *root = search->root;
	int ngrouping = list_length(root->distinct_pathkeys);
	const GxSortSearch *sort = read_order(search, root->sort_pathkeys, ngrouping);
	double rows = search->index->rel->rows;
	GxTextPlan *plan;
	double groups;
	Path *path;

	if (sort == NULL || sort->plan->nkeys < list_length(root->sort_pathkeys) ||
		!gx_search_may_be_read(search))
		return NULL;
	groups = distinct_keys(sort, 0, ngrouping, rows);
	path = &sorted_path(sort, target,
						sort->plan->group_column >= 0 ? Min(ROWS_PER_GROUP * groups / rows, 1) : 1,
						&plan)
				->path;
	plan->first_piece =
		(uint32) gx_hits_for((uint64) (Min(wanted > 0 ? 1.5 * wanted : groups, MAX_FIRST_GROUPS) *
									   plan->rows_per_result));
	path->rows = groups;
	path->total_cost += groups * cpu_tuple_cost;
	return path;
}

/* The cheapest such path by any index, or NULL. */
static Path *
cheapest_best_rows(PlannerInfo *root, PathTarget *target, double wanted)
{
	const RelOptInfo *table = distinct_table(root);
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, table != NULL ? table->indexlist : NIL)
	{
		const GxTextSearch *search = gx_text_search(root, lfirst(cell), NULL);
		Path *path = search != NULL ? best_rows_path(search, target, wanted) : NULL;

		if (path != NULL && (best == NULL || path->total_cost < best->total_cost))
			best = path;
	}
	return best;
}

void
gx_add_distinct_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *distinct)
{
	Path *path = cheapest_best_rows(root, input->cheapest_total_path->pathtarget, 0);

	if (path != NULL)
		add_path(distinct,
				 (Path *) create_sort_path(root, distinct, path, root->sort_pathkeys, -1));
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
	List *pathkeys;
	Path *path;

	if (inner == NULL || IS_DUMMY_REL(rel) || !inner->parse->hasDistinctOn ||
		inner->parse->limitCount != NULL || inner->parse->limitOffset != NULL ||
		outer->sortClause == NIL || outer->hasAggs || outer->hasWindowFuncs ||
		outer->groupClause != NIL || outer->distinctClause != NIL)
		return;
	path = cheapest_best_rows(inner, inner->upper_targets[UPPERREL_FINAL], root->limit_tuples);
	if (path == NULL)
		return;
	pathkeys = convert_subquery_pathkeys(root, rel, path->pathkeys,
										 make_tlist_from_pathtarget(path->pathtarget));
	if (pathkeys != NIL)
		add_path(rel, gx_subquery_path(root, rel, path, pathkeys));
}
