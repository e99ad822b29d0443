/*
 * batch.c
 *	  The custom scan that streams gpu_search, gpu_postings and the functions like them.
 *
 * A function scan would store every row first, and could not tell the function which columns
 * are used, though some are costly, such as a ctid that takes a visit to the heap.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "inverted/stream.h"
#include "scan/scan.h"
#include "inverted/exec/batch.h"
#include "inverted/plan/operand.h"

PG_FUNCTION_INFO_V1(gx_batch_support);

/* Guesses for the number of queries and for k, when the planner cannot see them. */
#define UNKNOWN_QUERIES 10
#define UNKNOWN_K 10

typedef struct BatchScan
{
	CustomScanState base;
	const FuncExpr *call;
	FmgrInfo function;
	List *arguments;
	Bitmapset *parameters; /* on which they depend */
	int *columns;		   /* of the function, from 0, for each column of the scan's tuple */
	uint32 wanted;
	MemoryContext context; /* of the run */
	bool started;
	GxStream *stream; /* NULL once it has no more rows */
	GxCallStats stats;

	/* A scan that is repeated with the same arguments keeps its rows from then on. */
	bool repeated;
	Tuplestorestate *kept;
	TupleTableSlot *kept_row;
} BatchScan;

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

	if (!IsA(request, SupportRequestRows) || request->root == NULL || !IsA(request->node, FuncExpr))
		PG_RETURN_POINTER(NULL);
	queries = estimated_argument(request->root, (FuncExpr *) request->node, 1);
	request->rows = UNKNOWN_QUERIES;
	if (queries != NULL)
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

void
gx_add_batch_path(PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *entry)
{
	const FuncExpr *call = call_of(entry);
	const Path *stored = linitial(rel->pathlist);
	CustomPath *path;
	ListCell *cell;

	if (list_length(entry->functions) != 1 || entry->funcordinality || !IsA(call, FuncExpr) ||
		call->funcid < FirstNormalObjectId ||
		!gx_function_is(get_func_support(call->funcid), gx_batch_support) || IS_DUMMY_REL(rel) ||
		contain_volatile_functions((Node *) call) || contain_subplans((Node *) call))
		return;
	path = gx_scan_path(root, rel, &path_methods);
	path->custom_private = wanted_columns(rel);
	foreach(cell, path->custom_private)
		if (lfirst_node(Var, cell)->varattno == 0)
			return;
	path->path.rows = stored->rows;
	path->path.startup_cost = stored->startup_cost;
	path->path.total_cost = stored->total_cost;
	path->path.pathkeys = is_top_k(call) ? batch_order(root, rel) : NIL;
	rel->pathlist = list_make1(path);
}

static void
begin_scan(CustomScanState *state, EState *estate, int flags)
{
	BatchScan *scan = (BatchScan *) state;
	const FuncExpr *call = linitial(((CustomScan *) state->ss.ps.plan)->custom_exprs);
	const List *columns = ((CustomScan *) state->ss.ps.plan)->custom_scan_tlist;

	gx_scan_check_function(call->funcid);
	scan->call = call;
	fmgr_info(call->funcid, &scan->function);
	fmgr_info_set_expr((Node *) call, &scan->function);
	scan->arguments = ExecInitExprList(call->args, &state->ss.ps);
	scan->parameters = pull_paramids((Expr *) call);
	scan->columns = palloc(list_length(columns) * sizeof(int));
	for (int i = 0; i < list_length(columns); i++)
	{
		scan->columns[i] = ((Var *) list_nth_node(TargetEntry, columns, i)->expr)->varattno - 1;
		scan->wanted |= 1U << scan->columns[i];
	}
	scan->context =
		AllocSetContextCreate(estate->es_query_cxt, "gpu_index scan", ALLOCSET_DEFAULT_SIZES);
}

/* Calls the function for its stream, which is NULL if there are no rows. */
static GxStream *
call_function(BatchScan *scan)
{
	short count = (short) list_length(scan->arguments);
	FunctionCallInfo info = palloc(SizeForFunctionCallInfo(count));

	InitFunctionCallInfoData(*info, &scan->function, count, scan->call->inputcollid, (Node *) scan,
							 NULL);
	for (int i = 0; i < count; i++)
	{
		NullableDatum *argument = &info->args[i];

		argument->value = ExecEvalExpr(list_nth(scan->arguments, i),
									   scan->base.ss.ps.ps_ExprContext, &argument->isnull);
		if (argument->isnull && scan->function.fn_strict)
			return NULL;
	}
	return (GxStream *) DatumGetPointer(FunctionCallInvoke(info));
}

static void
start_run(BatchScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	scan->stream = call_function(scan);
	if (scan->stream != NULL)
	{
		scan->stream->snapshot = scan->base.ss.ps.state->es_snapshot;
		scan->stream->wanted = scan->wanted;
	}
	scan->started = true;
	MemoryContextSwitchTo(caller);
}

static void
end_run(CustomScanState *state)
{
	BatchScan *scan = (BatchScan *) state;

	if (scan->stream != NULL)
		scan->stream->end(scan->stream, &scan->stats);
	scan->stream = NULL;
}

static TupleTableSlot *
next_streamed(CustomScanState *state)
{
	BatchScan *scan = (BatchScan *) state;
	TupleTableSlot *tuple = ExecClearTuple(state->ss.ss_ScanTupleSlot);
	Datum values[GX_STREAM_MAX_COLUMNS];
	bool nulls[GX_STREAM_MAX_COLUMNS];

	if (!scan->started)
		start_run(scan);
	if (scan->stream == NULL || !scan->stream->next(scan->stream, values, nulls))
	{
		end_run(state);
		return NULL;
	}
	for (int i = 0; i < tuple->tts_tupleDescriptor->natts; i++)
	{
		tuple->tts_values[i] = values[scan->columns[i]];
		tuple->tts_isnull[i] = nulls[scan->columns[i]];
	}
	return ExecStoreVirtualTuple(tuple);
}

static void
keep_rows(BatchScan *scan)
{
	EState *estate = scan->base.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	TupleTableSlot *tuple = scan->base.ss.ss_ScanTupleSlot;

	if (scan->kept_row == NULL)
		scan->kept_row =
			ExecInitExtraTupleSlot(estate, tuple->tts_tupleDescriptor, &TTSOpsMinimalTuple);
	scan->kept = tuplestore_begin_heap(false, false, work_mem);
	MemoryContextSwitchTo(caller);
	while ((tuple = next_streamed(&scan->base)) != NULL)
		tuplestore_puttupleslot(scan->kept, tuple);
}

static TupleTableSlot *
next_kept(CustomScanState *state)
{
	BatchScan *scan = (BatchScan *) state;

	if (scan->kept == NULL)
		keep_rows(scan);
	if (!tuplestore_gettupleslot(scan->kept, true, false, scan->kept_row))
		return NULL;
	return ExecCopySlot(state->ss.ss_ScanTupleSlot, scan->kept_row);
}

static TupleTableSlot *
execute_scan(CustomScanState *state)
{
	return gx_scan_next(state, ((BatchScan *) state)->repeated ? next_kept : next_streamed);
}

static void
end_scan(CustomScanState *state)
{
	BatchScan *scan = (BatchScan *) state;

	end_run(state);
	if (scan->kept != NULL)
		tuplestore_end(scan->kept);
	scan->kept = NULL;
}

static void
rescan(CustomScanState *state)
{
	BatchScan *scan = (BatchScan *) state;

	scan->repeated = scan->started && !bms_overlap(state->ss.ps.chgParam, scan->parameters);
	if (scan->repeated && scan->kept != NULL)
	{
		tuplestore_rescan(scan->kept);
		return;
	}
	end_scan(state);
	scan->started = false;
	MemoryContextReset(scan->context);
}

static void
explain_scan(CustomScanState *state, List *ancestors, ExplainState *es)
{
	BatchScan *scan = (BatchScan *) state;

	ExplainPropertyText("Function", get_func_name(scan->call->funcid), es);
	if (!es->analyze)
		return;
	end_run(state);
	gx_call_explain(&scan->stats, es);
}

static const CustomExecMethods exec_methods = {.CustomName = "GpuIndexBatch",
											   .BeginCustomScan = begin_scan,
											   .ExecCustomScan = execute_scan,
											   .EndCustomScan = end_scan,
											   .ReScanCustomScan = rescan,
											   .ExplainCustomScan = explain_scan};

static Node *
create_state(CustomScan *node)
{
	return gx_scan_state(sizeof(BatchScan), &exec_methods);
}

const CustomScanMethods gx_batch_scan_methods = {"GpuIndexBatch", create_state};
