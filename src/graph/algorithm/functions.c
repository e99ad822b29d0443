/*
 * functions.c
 *	  The SQL functions gpu_components, gpu_pagerank and gpu_shortest_paths.
 *
 * In most queries a custom scan (plan/match.c) stands in for them, which asks the engine for no
 * more than the query needs.
 */
#include "postgres.h"

#include "funcapi.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "graph/algorithm/call.h"
#include "graph/functions.h"
#include "store/citus/shards.h"

/* The planner's guesses. */
#define TARGETS 10
#define EDGES_PER_VERTEX 8

PG_FUNCTION_INFO_V1(gpu_components);
PG_FUNCTION_INFO_V1(gpu_pagerank);
PG_FUNCTION_INFO_V1(gpu_shortest_paths);
PG_FUNCTION_INFO_V1(gpu_algorithm_support);

static bool
next_row(void *call, Datum *values)
{
	return gx_algorithm_next(call, values);
}

static Datum
store_rows(FunctionCallInfo fcinfo, GxAlgorithmKind kind, const char *second_column)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	GxAlgorithmCall *call;

	if (get_call_result_type(fcinfo, NULL, NULL) != TYPEFUNC_COMPOSITE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s needs a column definition list", get_func_name(fcinfo->flinfo->fn_oid)),
				errhint("Call it in FROM, followed by AS t(id bigint, %s).", second_column));
	if (gx_call_is_sharded(fcinfo))
		return gx_call_on_shards(fcinfo, GX_MERGE_NEVER);
	InitMaterializedSRF(fcinfo, 0);
	call = gx_algorithm_open(kind, fcinfo->args, result->setDesc, GetActiveSnapshot());
	if (call == NULL)
		PG_RETURN_VOID();
	gx_query_start(&call->query);
	gx_store_rows(result, next_row, call);
	gx_algorithm_close(call);
	PG_RETURN_VOID();
}

Datum
gpu_components(PG_FUNCTION_ARGS)
{
	return store_rows(fcinfo, GX_ALGORITHM_COMPONENTS, "component bigint");
}

Datum
gpu_pagerank(PG_FUNCTION_ARGS)
{
	return store_rows(fcinfo, GX_ALGORITHM_PAGERANK, "rank float8");
}

Datum
gpu_shortest_paths(PG_FUNCTION_ARGS)
{
	return store_rows(fcinfo, GX_ALGORITHM_PATHS, "steps int");
}

bool
gx_is_algorithm(Oid function, GxAlgorithmKind *kind)
{
	static const PGFunction bodies[] = {gpu_components, gpu_pagerank, gpu_shortest_paths};
	FmgrInfo info;

	if (!OidIsValid(get_func_support(function)))
		return false;
	fmgr_info(function, &info);
	for (size_t i = 0; i < lengthof(bodies); i++)
		if (info.fn_addr == bodies[i])
		{
			if (kind != NULL)
				*kind = (GxAlgorithmKind) i;
			return true;
		}
	return false;
}

bool
gx_is_algorithm_call(const Node *node)
{
	return node != NULL && IsA(node, FuncExpr) &&
		   gx_is_algorithm(((FuncExpr *) node)->funcid, NULL);
}

bool
gx_is_search_for_all(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;
	GxAlgorithmKind kind;

	return IsA(call, FuncExpr) && gx_is_algorithm(call->funcid, &kind) &&
		   kind == GX_ALGORITHM_PATHS && IsA(lthird(call->args), Const) &&
		   lthird_node(Const, call->args)->constisnull;
}

/* Asking this function also loads the library, and so its hooks, before any path is made. */
Datum
gpu_algorithm_support(PG_FUNCTION_ARGS)
{
	SupportRequestRows *request = (SupportRequestRows *) PG_GETARG_POINTER(0);
	GxAlgorithmKind kind;
	List *arguments;

	if (!IsA(request, SupportRequestRows) || request->root == NULL ||
		!gx_is_algorithm_call(request->node) || !gx_is_algorithm(request->funcid, &kind))
		PG_RETURN_POINTER(NULL);
	arguments = ((FuncExpr *) request->node)->args;
	if (kind == GX_ALGORITHM_PATHS && !gx_is_search_for_all(request->node))
		request->rows = TARGETS;
	else
		request->rows = gx_graph_rows_named(request->root, linitial(arguments)) / EDGES_PER_VERTEX;
	PG_RETURN_POINTER(request);
}
