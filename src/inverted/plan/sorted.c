/*
 * sorted.c
 *	  Offers the planner a scan of a gpu index that returns rows in the order of any sort keys.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "inverted/plan/sortkeys.h"

/* A clause that costs as much as this for each row analyzes a document. */
#define ANALYSIS_COST (100 * cpu_operator_cost)

/* Of sorting one value of a dictionary. */
#define LABEL_COST (30 * cpu_operator_cost)

/* The search as if the quals that the index applies were among its keys. For estimates only. */
static GxTextSearch
estimated_search(const GxSortSearch *sort)
{
	GxTextSearch search = sort->search;

	search.clauses = list_concat_copy(search.clauses, sort->applied);
	search.residual = list_difference_ptr(search.residual, sort->applied);
	return search;
}

double
gx_distinct_keys(const GxSortSearch *sort, int first, int count, double rows)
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

CustomPath *
gx_sorted_path(const GxSortSearch *sort, PathTarget *target, double share, GxTextPlan **plan)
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
		tied = rows / gx_distinct_keys(sort, planned->ngrouping, planned->nranked, rows);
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
	sort = gx_sort_search(search, root->query_pathkeys, 0);

	/* If all rows are wanted, they are best read in the table's order, which gives one score. */
	if (sort == NULL || ranked_scan_suffices(sort) ||
		(root->tuple_fraction <= 0 && sort->nscores <= 1) || !gx_search_may_be_read(search))
		return;
	path = &gx_sorted_path(sort, rel->reltarget, share, &plan)->path;
	path->rows = rel->rows * share;
	undercut_walks(sort, path);
	if (sort->nscores > 1)
		gx_undercut_scoring(search, path);
	add_path(rel, path);
}
