/*
 * functions.c
 *	  The SQL functions gpu_match and gpu_count.
 *
 * In most queries a custom scan (plan/match.c) stands in for them, which streams rows and
 * shows its plan in EXPLAIN.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "graph/functions.h"
#include "graph/match.h"
#include "store/citus/shards.h"

/* The planner's guesses at the number of matches. */
#define BOUND_ROWS 100
#define LEAST_UNBOUND_ROWS 1000

PG_FUNCTION_INFO_V1(gpu_match);
PG_FUNCTION_INFO_V1(gpu_count);
PG_FUNCTION_INFO_V1(gpu_match_support);

void
gx_store_rows(ReturnSetInfo *result, bool (*next)(void *arg, Datum *values), void *arg)
{
	MemoryContext row_context =
		AllocSetContextCreate(CurrentMemoryContext, "graph row", ALLOCSET_DEFAULT_SIZES);
	Datum *values = palloc(result->setDesc->natts * sizeof(Datum));
	bool *nulls = palloc0(result->setDesc->natts * sizeof(bool));
	MemoryContext caller = MemoryContextSwitchTo(row_context);

	while (next(arg, values))
	{
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
		MemoryContextReset(row_context);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
}

static bool
next_match(void *match, Datum *values)
{
	return gx_match_next(match, values);
}

Datum
gpu_match(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	GxMatch *match;

	if (get_call_result_type(fcinfo, NULL, NULL) != TYPEFUNC_COMPOSITE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("gpu_match needs a column definition list"),
				errhint("Call it as in SELECT * FROM gpu_match(...) AS m(a bigint, b bigint)."));
	if (gx_call_is_sharded(fcinfo))
		return gx_call_on_shards(fcinfo, GX_MERGE_NEVER);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	match = gx_match_open(fcinfo->args, result->setDesc, GetActiveSnapshot());
	if (match == NULL)
		PG_RETURN_VOID();
	gx_match_start(match);
	gx_store_rows(result, next_match, match);
	gx_match_close(match);
	PG_RETURN_VOID();
}

Datum
gpu_count(PG_FUNCTION_ARGS)
{
	GxMatch *match;
	int64 count;

	if (gx_call_is_sharded(fcinfo))
		return gx_call_on_shards(fcinfo, GX_MERGE_NEVER);
	match = gx_match_open(fcinfo->args, NULL, GetActiveSnapshot());
	if (match == NULL)
		PG_RETURN_NULL();
	gx_match_start(match);
	count = gx_match_count(match);
	gx_match_close(match);
	PG_RETURN_INT64(count);
}

double
gx_graph_rows_named(PlannerInfo *root, Node *graph)
{
	double rows = LEAST_UNBOUND_ROWS;
	HeapTuple tuple;

	graph = estimate_expression_value(root, graph);
	if (!IsA(graph, Const) || castNode(Const, graph)->constisnull)
		return rows;
	tuple = SearchSysCache1(RELOID, castNode(Const, graph)->constvalue);
	if (HeapTupleIsValid(tuple))
	{
		rows = Max(rows, ((Form_pg_class) GETSTRUCT(tuple))->reltuples);
		ReleaseSysCache(tuple);
	}
	return rows;
}

/* As many matches as edges, or a few if some vertex is bound. */
static double
estimate_rows(PlannerInfo *root, const FuncExpr *call)
{
	Node *bind = list_nth(call->args, GX_ARGUMENT_BIND);

	if (!IsA(bind, Const) || !castNode(Const, bind)->constisnull)
		return BOUND_ROWS;
	return gx_graph_rows_named(root, list_nth(call->args, GX_ARGUMENT_GRAPH));
}

/* Asking this function also loads the library, and so its hooks, before any path is made. */
Datum
gpu_match_support(PG_FUNCTION_ARGS)
{
	SupportRequestRows *request = (SupportRequestRows *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestRows) || request->root == NULL ||
		!gx_is_match_call(request->node))
		PG_RETURN_POINTER(NULL);
	request->rows = estimate_rows(request->root, (FuncExpr *) request->node);
	PG_RETURN_POINTER(request);
}

static bool
calls_function(const Node *node, PGFunction function)
{
	const FuncExpr *call = (const FuncExpr *) node;
	FmgrInfo info;

	if (node == NULL || !IsA(node, FuncExpr) || list_length(call->args) != GX_MATCH_ARGUMENTS ||
		!OidIsValid(get_func_support(call->funcid)))
		return false;
	fmgr_info(call->funcid, &info);
	return info.fn_addr == function;
}

bool
gx_is_match_call(const Node *node)
{
	return calls_function(node, gpu_match);
}

bool
gx_is_count_call(const Node *node)
{
	return calls_function(node, gpu_count);
}
