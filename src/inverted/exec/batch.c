/*
 * batch.c
 *	  Executes the custom scan that streams gpu_search, gpu_postings and the functions like them.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/clauses.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "inverted/stream.h"
#include "scan/scan.h"
#include "inverted/exec/batch.h"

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
		Assert(scan->columns[i] >= 0 && scan->columns[i] < GX_STREAM_MAX_COLUMNS);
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

	/* With a scan as its context, the function returns its stream instead of storing its rows. */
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
