/*
 * path.c
 *	  What the paths of all custom scans over a gpu index share: their plan, and parts of their
 *	  cost.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"

#include "compat.h"
#include "scan/scan.h"
#include "inverted/plan/path.h"

/* Rows to ask for at first when only some are wanted, and when all are. */
#define FEW_ROWS 128
#define ALL_RANKED_ROWS 4096
#define ALL_ROWS 262144

/* The members of a path's custom_private. */
enum
{
	PATH_PLAN,
	PATH_EXPRS,
	PATH_COLUMNS,
	PATH_RESIDUAL,
	PATH_FURTHER /* and any later ones; see gx_text_path_extend */
};

static const GxTextPlan *
plan_of(const CustomPath *path)
{
	return (GxTextPlan *) DatumGetPointer(
		((Const *) list_nth(path->custom_private, PATH_PLAN))->constvalue);
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	List *private = path->custom_private;
	List *columns = list_nth(private, PATH_COLUMNS);
	CustomScan *scan;

	/* Without any column, the scan's tuple would be laid out like the table's row. */
	if (columns == NIL)
		columns = list_make1(
			makeVar((int) rel->relid, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0));
	scan = gx_scan_plan(path, tlist, columns, &gx_text_scan_methods[plan_of(path)->shape]);

	/*
	 * This keeps the residual ones in the order of clauses, which is that in which they should run.
	 */
	scan->scan.plan.qual = extract_actual_clauses(
		list_difference_ptr(clauses,
							list_difference_ptr(clauses, list_nth(private, PATH_RESIDUAL))),
		false);

	/* Each must get its turn to leave out a row, before a distance can raise an error on that. */
	if (plan_of(path)->order.nparts > 0 && gx_is_distance(llast(gx_scores_of_path(&path->path))))
		scan->scan.plan.qual = (List *) gx_score_from_row((Node *) scan->scan.plan.qual);
	scan->scan.scanrelid = rel->relid;
	scan->custom_plans = children;
	scan->custom_exprs = list_nth(private, PATH_EXPRS);
	scan->custom_private =
		lcons(list_nth(private, PATH_PLAN), list_copy_tail(private, PATH_FURTHER));
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = "GpuIndex",
											   .PlanCustomPath = make_plan};

List *
gx_mentioned_columns(const GxTextSearch *search, List *expressions)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) expressions,
								  PVC_INCLUDE_AGGREGATES | PVC_RECURSE_PLACEHOLDERS))
		if (!IsA(lfirst(cell), Var) ||
			lfirst_node(Var, cell)->varno == (int) search->index->rel->relid)
			columns = list_append_unique(columns, lfirst(cell));
	return columns;
}

bool
gx_limit_applies(const PlannerInfo *root, GxTextShape shape)
{
	const Query *query = root->parse;

	return query->limitCount != NULL && !query->hasAggs && !query->hasWindowFuncs &&
		   query->groupClause == NIL && query->distinctClause == NIL &&
		   (gx_shape_is_ordered(shape) || query->sortClause == NIL);
}

List *
gx_limit_expressions(const PlannerInfo *root, GxTextShape shape)
{
	List *limits = list_make1(root->parse->limitCount);

	if (root->parse->limitOffset != NULL)
		limits = lappend(limits, root->parse->limitOffset);
	if (!gx_limit_applies(root, shape) || !gx_is_scan_constant((Node *) limits) ||
		contain_subplans((Node *) limits))
		return NIL;
	return copyObject(limits);
}

/* The table's column that the index includes, or none. */
static AttrNumber
included_attribute(const GxTextSearch *search)
{
	const IndexOptInfo *index = search->index;

	return (AttrNumber) (index->ncolumns > index->nkeycolumns ? index->indexkeys[index->nkeycolumns]
															  : InvalidAttrNumber);
}

Selectivity
gx_selectivity_of(const GxTextSearch *search, List *clauses)
{
	return clauselist_selectivity(search->root, clauses, (int) search->index->rel->relid,
								  JOIN_INNER, NULL);
}

float
gx_rows_per_result(const GxTextSearch *search)
{
	return (float) (1 / Max(gx_selectivity_of(search, search->residual), 0.001));
}

/* The planner takes a LIMIT that it does not know to be a tenth of the path's rows. */
double
gx_generic_share(const GxTextSearch *search)
{
	const PlannerInfo *root = search->root;

	if (gx_limit_applies(root, GX_SHAPE_RANKED) && root->limit_tuples < 0 &&
		root->tuple_fraction > 0 && gx_is_only_table(root))
		return Min(1, GX_GENERIC_ROWS / search->index->rel->rows);
	return 1;
}

void
gx_undercut(Path *path, const Path *rival)
{
	path->total_cost = Min(path->total_cost, GX_REPLACING_SHARE * rival->total_cost);
	path->startup_cost = Min(path->startup_cost, GX_REPLACING_SHARE * rival->startup_cost);
}

/* Whether a path finds its rows by no other index than this. */
static bool
has_no_other_index(const Path *path, const IndexOptInfo *index)
{
	ListCell *cell;

	if (IsA(path, BitmapHeapPath))
		return has_no_other_index(((const BitmapHeapPath *) path)->bitmapqual, index);
	if (IsA(path, IndexPath))
		return ((const IndexPath *) path)->indexinfo == index;
	if (!IsA(path, BitmapOrPath))
		return path->pathtype == T_SeqScan;
	foreach(cell, ((const BitmapOrPath *) path)->bitmapquals)
		if (!has_no_other_index(lfirst(cell), index))
			return false;
	return true;
}

/*
 * The planner charges every path alike for the scores, and that little however long the text is.
 * But another index may serve the residual quals, and so leave few documents to analyze.
 */
void
gx_undercut_scoring(const GxTextSearch *search, Path *path)
{
	ListCell *cell;

	foreach(cell, path->parent->pathlist)
	{
		const Path *rival = lfirst(cell);

		if (rival->param_info == NULL &&
			(search->residual == NIL || has_no_other_index(rival, search->index)))
			path->total_cost = Min(path->total_cost, GX_REPLACING_SHARE * rival->total_cost);
	}
	path->startup_cost = Min(path->startup_cost, path->total_cost);
}

static GxTextPlan *
make_text_plan(const GxTextSearch *search, GxTextShape shape)
{
	Size size = offsetof(GxTextPlan, keys) + list_length(search->keys) * sizeof(GxPlannedKey);
	GxTextPlan *plan = palloc0(size);
	ListCell *cell;

	SET_VARSIZE(plan, size);
	plan->shape = shape;
	plan->index = search->index->indexoid;
	plan->policy = search->policy;
	plan->covered_attribute = included_attribute(search);
	plan->first_piece = gx_shape_is_ordered(shape) ? ALL_RANKED_ROWS : ALL_ROWS;
	if ((search->root->tuple_fraction > 0 && !search->root->parse->hasAggs) ||
		(search->join != NULL && search->root->join_info_list != NIL))
		plan->first_piece = FEW_ROWS;
	plan->rows_per_result = gx_rows_per_result(search);
	foreach(cell, search->keys)
		plan->keys[plan->nkeys++] = *(GxPlannedKey *) lfirst(cell);
	return plan;
}

CustomPath *
gx_text_path(const GxTextSearch *search, GxTextShape shape, PathTarget *target,
			 const GxTextOrder *order, GxTextPlan **plan)
{
	CustomPath *path = gx_scan_path(search->root, search->index->rel, &path_methods);
	List *conditions = extract_actual_clauses(search->clauses, false);
	List *quals = extract_actual_clauses(search->residual, false);
	List *columns = gx_mentioned_columns(search, list_make3(target->exprs, conditions, quals));
	List *exprs = list_make2(conditions, search->arguments);

	*plan = make_text_plan(search, shape);
	if (order != NULL)
	{
		List *scores = shape == GX_SHAPE_SORTED ? order->operators : list_make1(order->score);

		(*plan)->order = order->planned;
		columns = list_concat_unique(columns,
									 gx_mentioned_columns(search, list_make2(scores, order->keys)));
		columns = list_concat(columns, scores); /* the executor expects them last */
		exprs = list_concat(
			exprs, list_make5(order->queries, order->factors, gx_score_from_row((Node *) scores),
							  shape == GX_SHAPE_RANKED ? gx_score_thresholds(order, quals) : NIL,
							  order->keys));
	}
	else
		exprs = list_concat(exprs, list_make5(NIL, NIL, NIL, NIL, NIL));
	exprs = list_concat(exprs, list_make2(NIL, gx_limit_expressions(search->root, shape)));

	Assert(list_length(exprs) == GX_EXPRS_LIMITS + 1);
	path->path.pathtarget = target;
	path->path.param_info = search->join;
	path->custom_private =
		list_make4(makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(*plan), false, false),
				   exprs, columns, search->residual);
	return path;
}

void
gx_text_path_extend(CustomPath *path, List *private, List *operands)
{
	lfirst(list_nth_cell(list_nth(path->custom_private, PATH_EXPRS), GX_EXPRS_OPERANDS)) = operands;
	path->custom_private = list_concat(path->custom_private, private);
}

List *
gx_scores_of_path(const Path *path)
{
	const CustomPath *custom = (const CustomPath *) path;
	List *columns;

	if (!IsA(path, CustomPath) || custom->methods != &path_methods)
		return NIL;
	columns = list_nth(custom->custom_private, PATH_COLUMNS);
	return list_copy_tail(
		columns,
		list_length(columns) -
			list_length(list_nth(list_nth(custom->custom_private, PATH_EXPRS), GX_EXPRS_SCORE)));
}

double
gx_candidate_rows(const GxTextSearch *search)
{
	return clamp_row_est(
		gx_selectivity_of(search, list_concat_copy(search->clauses, search->policed)) *
		search->index->tuples);
}

Cost
gx_visibility_cost(const RelOptInfo *rel, double rows)
{
	return Min(rows, rel->pages) * (1 - rel->allvisfrac) * seq_page_cost;
}

Cost
gx_capped_if_unknown(const GxTextSearch *search, Cost cost)
{
	return search->unknown && search->residual == NIL ? Min(cost, GX_GENERIC_COST) : cost;
}

Cost
gx_text_visible_cost(const GxTextSearch *search)
{
	return search->predicate_cost + search->policy_cost +
		   gx_capped_if_unknown(
			   search, gx_search_run_cost(search->root, search->index, search->term_clauses) +
						   gx_visibility_cost(search->index->rel, gx_candidate_rows(search)));
}

bool
gx_needs_only_id(const GxTextSearch *search, List *scored)
{
	List *columns =
		gx_mentioned_columns(search, list_make2(search->index->rel->reltarget->exprs,
												extract_actual_clauses(search->residual, false)));
	AttrNumber id = included_attribute(search);
	ListCell *cell;

	foreach(cell, columns)
	{
		const Var *column = lfirst(cell);

		if ((id == InvalidAttrNumber || column->varattno != id) && !list_member(scored, column))
			return false;
	}
	return search->exact;
}

Cost
gx_filter_cost(const GxTextSearch *search, double rows)
{
	QualCost quals;

	cost_qual_eval(&quals, search->exact ? search->residual : search->index->rel->baserestrictinfo,
				   search->root);
	return rows * (cpu_tuple_cost + quals.per_tuple);
}

bool
gx_is_only_table(const PlannerInfo *root)
{
	return bms_membership(root->all_baserels) == BMS_SINGLETON;
}

List *
gx_append_tables(List *tables, RelOptInfo *rel)
{
	if (rel->part_rels == NULL)
		return lappend(tables, rel);
	for (int i = -1; (i = bms_next_member(rel->live_parts, i)) >= 0;)
		if (rel->part_rels[i] != NULL && !IS_DUMMY_REL(rel->part_rels[i]))
			tables = gx_append_tables(tables, rel->part_rels[i]);
	return tables;
}
