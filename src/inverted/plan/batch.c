/*
 * batch.c
 *	  Plans calls of gpu_search, gpu_postings and the functions like them as custom scans.
 *
 * A function scan would store every row first, and could not tell the function which columns
 * are used, though some are costly, such as a ctid that takes a visit to the heap.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/array.h"

#include "compat.h"
#include "inverted/stream.h"
#include "scan/scan.h"
#include "inverted/exec/batch.h"
#include "inverted/plan/operand.h"
#include "inverted/plan/path.h"
#include "store/citus/shards.h"

PG_FUNCTION_INFO_V1(gx_batch_support);

/* Guesses for the number of queries and for k, when the planner cannot see them. */
#define UNKNOWN_QUERIES 10
#define UNKNOWN_K 10

#define CTID_COLUMN 4

/* That it has their support function proves nothing. */
bool
gx_is_stream_call(const Node *node)
{
	static const PGFunction functions[] = {gx_search,	gpu_fuzzy,	  gpu_similar,
										   gpu_nearest, gpu_postings, gpu_posting_tids};

	for (size_t i = 0; node != NULL && IsA(node, FuncExpr) && i < lengthof(functions); i++)
		if (gx_function_is(((const FuncExpr *) node)->funcid, functions[i]))
			return true;
	return false;
}

/* The value of an argument, if the planner can estimate it. */
static const Const *
estimated_argument(PlannerInfo *root, const FuncExpr *call, int number)
{
	const Const *value = (Const *) estimate_expression_value(root, list_nth(call->args, number));

	return IsA(value, Const) && !value->constisnull ? value : NULL;
}

/* Whether a call has k as its third argument, and so returns query_no and rank first. */
static bool
is_top_k(const FuncExpr *call)
{
	return list_length(call->args) > 2 && exprType(lthird(call->args)) == INT4OID;
}

/* Estimates a row, or k rows, for each element of the second argument. */
Datum
gx_batch_support(PG_FUNCTION_ARGS)
{
	SupportRequestRows *request = (SupportRequestRows *) PG_GETARG_POINTER(0);
	const Const *queries;

	if (!IsA(request, SupportRequestRows) || request->root == NULL ||
		!gx_is_stream_call(request->node))
		PG_RETURN_POINTER(NULL);
	queries = estimated_argument(request->root, (FuncExpr *) request->node, 1);
	request->rows = UNKNOWN_QUERIES;
	if (queries != NULL && queries->consttype != TEXTOID)
	{
		const ArrayType *array = DatumGetArrayTypeP(queries->constvalue);

		request->rows = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	}
	if (is_top_k((FuncExpr *) request->node))
	{
		const Const *k = estimated_argument(request->root, (FuncExpr *) request->node, 2);

		request->rows *= k != NULL ? DatumGetInt32(k->constvalue) : UNKNOWN_K;
	}
	PG_RETURN_POINTER(request);
}

static FuncExpr *
call_of(const RangeTblEntry *entry)
{
	return (FuncExpr *) linitial_node(RangeTblFunction, entry->functions)->funcexpr;
}

/* The function's columns that the query mentions. */
static List *
wanted_columns(const RelOptInfo *rel)
{
	List *mentioned =
		pull_var_clause((Node *) list_make2(rel->reltarget->exprs,
											extract_actual_clauses(rel->baserestrictinfo, false)),
						PVC_RECURSE_PLACEHOLDERS);
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, mentioned)
		if (lfirst_node(Var, cell)->varno == (int) rel->relid)
			columns = list_append_unique(columns, lfirst(cell));
	return columns;
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	CustomScan *scan = gx_scan_plan(path, tlist, path->custom_private, &gx_batch_scan_methods);

	scan->scan.plan.qual = extract_actual_clauses(clauses, false);
	scan->custom_exprs = list_make1(call_of(root->simple_rte_array[rel->relid]));
	scan->custom_private = NIL;
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = "GpuIndexBatch",
											   .PlanCustomPath = make_plan};

/* The order of the rows, by query_no and rank, as far as the query has a use for it. */
static List *
batch_order(PlannerInfo *root, RelOptInfo *rel)
{
	List *order = NIL;

	for (AttrNumber column = 1; column <= 2 && list_length(order) == column - 1; column++)
	{
		Expr *key = (Expr *) makeVar((int) rel->relid, column, INT4OID, -1, InvalidOid, 0);

		order = list_concat_unique_ptr(
			order, gx_expression_pathkey(root, key, Int4LessOperator, rel->relids));
	}
	return order;
}

/* The ctid of a row in a shard is NULL, so that a join by it would quietly find nothing. */
static void
check_sharded_joins(PlannerInfo *root, const RelOptInfo *rel, const FuncExpr *call)
{
	if (is_top_k(call) && IsA(estimate_expression_value(root, linitial(call->args)), Const) &&
		bms_overlap(rel->attr_needed[CTID_COLUMN - rel->min_attr],
					bms_difference(root->all_baserels, rel->relids)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot join by ctid to the rows of a distributed table"),
				errhint("Join by id."));
}

void
gx_add_batch_path(PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *entry)
{
	const FuncExpr *call = call_of(entry);
	const Path *stored = linitial(rel->pathlist);
	CustomPath *path;
	ListCell *cell;

	if (list_length(entry->functions) != 1 || entry->funcordinality ||
		!gx_is_stream_call((Node *) call) || IS_DUMMY_REL(rel) ||
		contain_volatile_functions((Node *) call) || contain_subplans((Node *) call))
		return;
	if (gx_call_may_be_sharded(root, call))
	{
		check_sharded_joins(root, rel, call);
		return;
	}
	path = gx_scan_path(root, rel, &path_methods);
	path->custom_private = wanted_columns(rel);

	/* Row locks ask for the whole row, which only a function scan can replay for a recheck. */
	foreach(cell, path->custom_private)
		if (lfirst_node(Var, cell)->varattno == 0)
			return;
	path->path.rows = stored->rows;
	path->path.startup_cost = stored->startup_cost;
	path->path.total_cost = stored->total_cost;
	path->path.pathkeys = is_top_k(call) ? batch_order(root, rel) : NIL;
	rel->pathlist = list_make1(path);
}
