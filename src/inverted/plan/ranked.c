/*
 * ranked.c
 *	  Offers the planner a scan of a gpu index that returns rows in the order of their scores.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"

#include "inverted/plan/path.h"

/* The share of the postings that a ranked search reads; bounds on scores exclude the rest. */
#define RANKED_SHARE 0.1

/* In units of cpu_tuple_cost: measuring and ordering one more of the nearest vectors. */
#define NEIGHBOUR_COST 40

/* The cost of returning some ranked rows. */
static Cost
ranked_rows_cost(const GxTextSearch *search, const GxTextOrder *order, double rows)
{
	const RelOptInfo *rel = search->index->rel;
	Cost pages = gx_visibility_cost(rel, rows);
	bool merges = gx_order_spans_indexes(&order->planned) || order->planned.parts->similarity != 0;
	QualCost scoring = {0};

	if (merges || !gx_needs_only_id(search, gx_mentioned_columns(search, list_make1(order->score))))
		pages = random_page_cost *
				index_pages_fetched(rows, rel->pages, search->index->pages, search->root);
	if (merges)
	{
		cost_qual_eval_node(&scoring, (Node *) order->score, search->root);
		return pages + rows * scoring.per_tuple + gx_filter_cost(search, rows);
	}

	/* The planner will charge each result for computing a score that this scan hands over. */
	if (gx_is_only_table(search->root))
		cost_qual_eval_node(&scoring, (Node *) order->score, search->root);
	return Max(pages - rows * gx_selectivity_of(search, search->residual) * scoring.per_tuple, 0) +
		   gx_filter_cost(search, rows);
}

/*
 * The cost of the nearest vectors that quals discard, which a sequential scan would not measure.
 * Only comparisons of a column count. The planner guesses that other quals pass few rows, and does
 * not know what a sequential scan pays to detoast the vectors if they pass many.
 */
static Cost
discarded_cost(const GxTextSearch *search, const GxTextOrder *order, double rows)
{
	List *compared = NIL;
	ListCell *cell;

	if (!order->planned.is_distance)
		return 0;
	foreach(cell, search->residual)
	{
		const OpExpr *clause = (OpExpr *) lfirst_node(RestrictInfo, cell)->clause;

		if (IsA(clause, OpExpr) && IsA(strip_implicit_coercions(linitial(clause->args)), Var))
			compared = lappend(compared, lfirst(cell));
	}
	return rows * (1 - gx_selectivity_of(search, compared)) * NEIGHBOUR_COST * cpu_tuple_cost;
}

/* How many of a ranked scan's rows can reach the result, about; 0 if that may be any of them. */
static double
rows_within_limit(const GxTextSearch *search)
{
	const PlannerInfo *root = search->root;
	const Query *query = root->parse;

	if (gx_limit_expressions(root, GX_SHAPE_RANKED) == NIL || !gx_is_only_table(root) ||
		query->limitOption != LIMIT_OPTION_COUNT || query->hasTargetSRFs ||
		query->groupingSets != NIL || root->hasHavingQual || root->rowMarks != NIL)
		return 0;
	return root->limit_tuples > 0 ? root->limit_tuples : GX_GENERIC_ROWS;
}

/* Gives a ranked path a tail, if one is cheaper than to read on in the index. */
static void
add_tail(const GxTextSearch *search, const GxTextOrder *order, CustomPath *path, GxTextPlan *plan)
{
	List *quals = extract_actual_clauses(search->residual, false);
	List *restrictions = search->index->rel->baserestrictinfo;
	Path *tail;

	if ((quals == NIL && list_length(search->root->query_pathkeys) == 1) ||
		search->term_clauses != NIL || order->planned.parts->similarity != 0 ||
		gx_is_distance((Node *) order->score) || gx_score_thresholds(order, quals) != NIL)
		return;

	/* The tail tests the quals too. Below a one-time filter, its scan would yield no ctid. */
	quals = extract_actual_clauses(restrictions, false);
	if (contain_volatile_functions((Node *) quals) || contain_subplans((Node *) quals) ||
		list_length(quals) < list_length(restrictions))
		return;
	tail = gx_tail_path(search, rows_within_limit(search),
						ranked_rows_cost(search, order, gx_candidate_rows(search)),
						&plan->tail_is_ordered);
	path->custom_paths = tail != NULL ? list_make1(tail) : NIL;
}

/*
 * Under quals that no index tests, a merge may read every row that has a query word. So it is
 * planned only when the quals' selectivity is more than a guess.
 */
static bool
is_blind_merge(const GxTextSearch *search, const GxTextOrder *order)
{
	ListCell *cell;

	if (search->residual == NIL || !gx_order_spans_indexes(&order->planned))
		return false;
	foreach(cell, order->queries)
		if (!IsA(lfirst(cell), Const))
			return true;
	return false;
}

/*
 * Whether a distance serves only to order the rows of one table, which no later step sorts or
 * compares by it. The planner of an outer query ignores a junk column.
 */
static bool
is_unread(const GxTextSearch *search, const GxTextOrder *order)
{
	const PlannerInfo *root = search->root;
	List *scored = gx_mentioned_columns(search, list_make1(order->score));
	ListCell *cell;

	if (search->index->rel->reloptkind != RELOPT_BASEREL || search->residual != NIL ||
		list_length(root->parse->sortClause) != 1 || rows_within_limit(search) == 0)
		return false;
	foreach(cell, root->processed_tlist)
	{
		TargetEntry *entry = lfirst(cell);

		if (!(entry->resjunk && equal(entry->expr, order->score)) &&
			list_intersection(scored, gx_mentioned_columns(search, list_make1(entry->expr))) != NIL)
			return false;
	}
	return true;
}

void
gx_add_ranked_path(const GxTextSearch *search)
{
	PlannerInfo *root = search->root;
	RelOptInfo *rel = search->index->rel;
	const GxTextOrder *order = search->order;
	double share = gx_generic_share(search);
	double rows;
	CustomPath *custom;
	GxTextPlan *plan;
	Path *path;

	if (order == NULL || is_blind_merge(search, order))
		return;

	custom = gx_text_path(search, GX_SHAPE_RANKED, rel->reltarget, order, &plan);
	plan->order.is_unread = order->planned.is_distance && is_unread(search, order);
	add_tail(search, order, custom, plan);
	path = &custom->path;
	path->pathkeys = list_make1(linitial(root->query_pathkeys));
	if (list_length(root->query_pathkeys) > 1)
		plan->rows_per_result *= GX_TIED_ROWS;
	path->rows = rel->rows * share;
	path->startup_cost =
		gx_search_startup_cost() + search->predicate_cost +
		gx_capped_if_unknown(
			search, RANKED_SHARE * gx_search_run_cost(root, search->index, search->term_clauses));
	rows = gx_candidate_rows(search) * share;
	path->total_cost = path->startup_cost + discarded_cost(search, order, rows) +
					   gx_capped_if_unknown(search, ranked_rows_cost(search, order, rows));
	add_path(rel, path);
}
