/*
 * match_scan.c
 *	  Executes the custom scan that stands in for gpu_match, gpu_count or an algorithm.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "graph/algorithm/call.h"
#include "graph/match.h"
#include "graph/plan/match.h"
#include "graph/shared.h"
#include "scan/groups/groups.h"
#include "scan/scan.h"

typedef struct MatchScan
{
	CustomScanState base;
	GxMatchScanKind kind;
	List *arguments;   /* ExprState */
	TupleDesc columns; /* NULL for gpu_count */
	int *used; /* for each column of the scan's tuple, that of gpu_match; -1 for the whole row */
	int nused;
	bool whole_row;

	bool runs_algorithm;
	GxAlgorithmKind algorithm;

	GxSharedListing *shared; /* NULL unless it runs in parallel */
	MemoryContext context;	 /* of one pass */
	bool started;
	GxMatch *match;		   /* NULL when there are no more rows */
	GxAlgorithmCall *call; /* likewise, in its place */

	GxCell cell; /* the latest */

	/* For EXPLAIN. */
	GxQueryProfile *profile;
	char **names;
	char *index;
} MatchScan;

static void *
plan_item(const MatchScan *scan, GxMatchScanItem item)
{
	return list_nth(((CustomScan *) scan->base.ss.ps.plan)->custom_private, item);
}

static bool
gives_rows(const MatchScan *scan)
{
	return scan->kind != GX_SCAN_COUNT && scan->kind != GX_SCAN_COUNT_STAR;
}

static bool
gives_groups(const MatchScan *scan)
{
	return scan->kind == GX_SCAN_GROUPS || scan->kind == GX_SCAN_CELLS ||
		   scan->kind == GX_SCAN_TOTALS;
}

static void
note_used_columns(MatchScan *scan)
{
	List *entries = ((CustomScan *) scan->base.ss.ps.plan)->custom_scan_tlist;
	ListCell *cell;

	scan->used = palloc(list_length(entries) * sizeof(int));
	foreach(cell, gives_groups(scan) ? list_make1(linitial(entries)) : entries)
	{
		AttrNumber number = castNode(Var, lfirst_node(TargetEntry, cell)->expr)->varattno;

		scan->used[scan->nused++] = number - 1;
		scan->whole_row |= number == InvalidAttrNumber;
	}
	if (scan->whole_row)
		BlessTupleDesc(scan->columns);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	MatchScan *scan = (MatchScan *) node;
	const RangeTblFunction *list = plan_item(scan, GX_MATCH_SCAN_COLUMNS);
	Oid function = linitial_oid(plan_item(scan, GX_MATCH_SCAN_FUNCTION));

	gx_scan_check_function(function);
	scan->runs_algorithm = gx_is_algorithm(function, &scan->algorithm);
	scan->kind = intVal(plan_item(scan, GX_MATCH_SCAN_KIND));
	scan->arguments =
		ExecInitExprList(((CustomScan *) node->ss.ps.plan)->custom_exprs, &node->ss.ps);
	if (list != NULL && list->funccolnames == NIL)
		get_func_result_type(function, NULL, &scan->columns);
	else if (list != NULL)
		scan->columns = BuildDescFromLists(list->funccolnames, list->funccoltypes,
										   list->funccoltypmods, list->funccolcollations);
	if (gives_rows(scan))
		note_used_columns(scan);
	scan->context =
		AllocSetContextCreate(estate->es_query_cxt, "gpu_match", ALLOCSET_DEFAULT_SIZES);
	if (estate->es_instrument != 0 || (flags & EXEC_FLAG_EXPLAIN_ONLY) != 0)
		scan->profile = palloc0(sizeof(GxQueryProfile));
}

/* Keeps what EXPLAIN needs of the first pass that gives a plan. */
static void
remember_names(MatchScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->base.ss.ps.state->es_query_cxt);

	scan->names = gx_match_names(scan->match);
	scan->index = pstrdup(RelationGetRelationName(scan->match->inputs[GX_MATCH_EDGES].tree->index));
	MemoryContextSwitchTo(caller);
}

static int
count_arguments(const MatchScan *scan)
{
	return list_length(scan->arguments) - list_length(plan_item(scan, GX_MATCH_SCAN_PINS));
}

static void
evaluate_pins(MatchScan *scan)
{
	int first = count_arguments(scan);
	ListCell *cell;

	foreach(cell, plan_item(scan, GX_MATCH_SCAN_PINS))
	{
		GxValues ids = {lsecond_oid(lfirst(cell)), lthird_oid(lfirst(cell))};

		ids.datum = ExecEvalExpr(list_nth(scan->arguments, first + foreach_current_index(cell)),
								 scan->base.ss.ps.ps_ExprContext, &ids.null);
		if (scan->runs_algorithm)
			gx_algorithm_pin(scan->call, (int) linitial_oid(lfirst(cell)), ids);
		else
			gx_match_pin(scan->match, (int) linitial_oid(lfirst(cell)), ids);
	}
}

static void
start_match(MatchScan *scan, bool plan_only)
{
	bool unplanned = scan->profile != NULL && !scan->profile->reported;
	GxQuery *query = &scan->match->query;

	query->action = gives_rows(scan) ? GX_GRAPH_LIST : GX_GRAPH_COUNT;
	query->plan_only = plan_only;
	query->shared = plan_only ? NULL : scan->shared;
	query->saturates = scan->kind == GX_SCAN_DISTINCT;
	query->rows_wanted = intVal(plan_item(scan, GX_MATCH_SCAN_LIMIT));
	query->profile = scan->profile;
	if (gives_rows(scan))
		evaluate_pins(scan);
	if (!scan->whole_row)
		gx_match_keep_columns(scan->match, scan->used, scan->nused);
	if (scan->kind == GX_SCAN_DISTINCT || scan->kind == GX_SCAN_GROUPS)
		gx_match_group(scan->match);
	if (plan_item(scan, GX_MATCH_SCAN_BEST) != NIL)
		gx_match_keep_best(scan->match, linitial_int(plan_item(scan, GX_MATCH_SCAN_BEST)));
	gx_match_start(scan->match);
	if (unplanned && scan->match->cypher == NULL &&
		(scan->names == NULL || scan->profile->reported))
		remember_names(scan);
}

static void
start_algorithm(MatchScan *scan)
{
	scan->call->query.profile = scan->profile;
	evaluate_pins(scan);
	gx_algorithm_keep_best(scan->call, plan_item(scan, GX_MATCH_SCAN_BEST));
	if (!scan->whole_row)
		gx_algorithm_keep_columns(scan->call, scan->used, scan->nused);
	if (scan->kind == GX_SCAN_DISTINCT || gives_groups(scan))
		gx_algorithm_group(scan->call);
	gx_query_start(&scan->call->query);
}

static void
start_pass(MatchScan *scan, bool plan_only)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	Snapshot snapshot = scan->base.ss.ps.state->es_snapshot;
	NullableDatum *arguments = palloc(count_arguments(scan) * sizeof(NullableDatum));

	for (int i = 0; i < count_arguments(scan); i++)
		arguments[i].value = ExecEvalExpr(list_nth(scan->arguments, i),
										  scan->base.ss.ps.ps_ExprContext, &arguments[i].isnull);
	scan->started = true;
	if (scan->runs_algorithm)
		scan->call = gx_algorithm_open(scan->algorithm, arguments, scan->columns, snapshot);
	else
		scan->match = gx_match_open(arguments, scan->columns, snapshot);
	if (scan->call != NULL)
		start_algorithm(scan);
	else if (scan->match != NULL)
		start_match(scan, plan_only);
	MemoryContextSwitchTo(caller);
}

static void
end_pass(CustomScanState *node)
{
	MatchScan *scan = (MatchScan *) node;

	if (scan->match != NULL)
		gx_match_close(scan->match);
	if (scan->call != NULL)
		gx_algorithm_close(scan->call);
	scan->match = NULL;
	scan->call = NULL;
	MemoryContextReset(scan->context);
}

static TupleTableSlot *
next_count(CustomScanState *node)
{
	MatchScan *scan = (MatchScan *) node;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);

	if (scan->started)
		return NULL;
	start_pass(scan, false);
	slot->tts_values[0] =
		Int64GetDatum(scan->match != NULL  ? gx_match_count(scan->match)
					  : scan->call != NULL ? (int64) scan->call->query.reply->count
										   : 0);
	slot->tts_isnull[0] = scan->match == NULL && scan->kind == GX_SCAN_COUNT;
	end_pass(node);
	return ExecStoreVirtualTuple(slot);
}

static inline bool
next_row(MatchScan *scan, Datum *values)
{
	return scan->match != NULL ? gx_match_next(scan->match, values)
							   : gx_algorithm_next(scan->call, values);
}

static bool
next_with_whole_row(MatchScan *scan, Datum *out)
{
	Datum *values = palloc(scan->columns->natts * sizeof(Datum));
	bool *nulls = palloc0(scan->columns->natts);

	if (!next_row(scan, values))
		return false;
	for (int i = 0; i < scan->nused; i++)
		out[i] = scan->used[i] >= 0
					 ? values[scan->used[i]]
					 : HeapTupleGetDatum(heap_form_tuple(scan->columns, values, nulls));
	return true;
}

static TupleTableSlot *
next_match(CustomScanState *node)
{
	MatchScan *scan = (MatchScan *) node;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	MemoryContext caller;
	bool found;

	if (!scan->started)
		start_pass(scan, false);
	if (scan->match == NULL && scan->call == NULL)
		return NULL;

	/* No id is NULL, but a node above may have stored its own row here, as a trigger's is. */
	memset(slot->tts_isnull, false, slot->tts_tupleDescriptor->natts);
	caller = MemoryContextSwitchTo(node->ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	found = scan->whole_row ? next_with_whole_row(scan, slot->tts_values)
							: next_row(scan, slot->tts_values);
	MemoryContextSwitchTo(caller);
	if (scan->kind == GX_SCAN_GROUPS)
		slot->tts_values[1] =
			Int64GetDatum(scan->match != NULL ? scan->match->weight : scan->call->weight);
	if (found)
		return ExecStoreVirtualTuple(slot);
	end_pass(node);
	return NULL;
}

/* Gives each group once for each set. Its column is the cells' only input, if they have any. */
static TupleTableSlot *
next_cell(CustomScanState *node)
{
	MatchScan *scan = (MatchScan *) node;
	TupleTableSlot *slot = next_match(node);

	if (slot == NULL)
		return NULL;
	scan->cell.set = scan->call->repeats ? scan->cell.set + 1 : 0;
	scan->call->repeats = scan->cell.set + 1 < list_length(plan_item(scan, GX_MATCH_SCAN_SETS));
	scan->cell.rows = scan->call->weight;
	scan->cell.inputs[0].value = slot->tts_values[0];
	slot->tts_values[1] = PointerGetDatum(&scan->cell);
	return slot;
}

static TupleTableSlot *
next_total(CustomScanState *node)
{
	MatchScan *scan = (MatchScan *) node;
	const List *sets = plan_item(scan, GX_MATCH_SCAN_SETS);
	TupleTableSlot *slot;

	if (!scan->started)
	{
		start_pass(scan, false);
		if (scan->call != NULL &&
			gx_algorithm_total(scan->call, gx_scan_unpack(linitial(sets)), &scan->cell))
		{
			slot = ExecStoreAllNullTuple(node->ss.ss_ScanTupleSlot);
			slot->tts_values[1] = PointerGetDatum(&scan->cell);
			slot->tts_isnull[1] = false;
			return slot;
		}
	}
	if ((slot = next_match(node)) != NULL)
		slot->tts_isnull[1] = true;
	return slot;
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	if (((MatchScan *) node)->kind == GX_SCAN_TOTALS)
		return gx_scan_next(node, next_total);
	if (((MatchScan *) node)->kind == GX_SCAN_CELLS)
		return gx_scan_next(node, next_cell);
	if (!gives_rows((MatchScan *) node))
		return gx_scan_next(node, next_count);
	return gx_scan_next(node, next_match);
}

static void
restart_scan(CustomScanState *node)
{
	end_pass(node);
	((MatchScan *) node)->started = false;
}

static bool
needs_execution(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, Param) || IsA(node, SubPlan) ||
		   expression_tree_walker(node, needs_execution, context);
}

/* Whether EXPLAIN without ANALYZE may evaluate an expression. */
static bool
known_before_execution(Node *expression)
{
	return !needs_execution(expression, NULL) && !contain_volatile_functions(expression);
}

static void
explain_algorithm(MatchScan *scan, ExplainState *es)
{
	List *choices = plan_item(scan, GX_MATCH_SCAN_BEST);
	List *best = choices != NIL ? linitial(choices) : NIL;
	int rows = best != NIL ? intVal(list_nth(best, GX_BEST_ROWS)) : 0;

	ExplainPropertyText("Function",
						get_func_name(linitial_oid(plan_item(scan, GX_MATCH_SCAN_FUNCTION))), es);
	if (rows > 0)
		ExplainPropertyInteger("Best Rows", NULL, rows, es);
	if (scan->profile != NULL)
		gx_call_explain(&scan->profile->calls, es);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	MatchScan *scan = (MatchScan *) node;
	List *arguments = ((CustomScan *) node->ss.ps.plan)->custom_exprs;

	if (scan->runs_algorithm)
	{
		explain_algorithm(scan, es);
		return;
	}
	gx_scan_explain(node, "Pattern", list_nth(arguments, GX_ARGUMENT_PATTERN), ancestors, es);
	if (scan->profile == NULL)
		return;
	if (!es->analyze && !scan->started && known_before_execution((Node *) arguments))
		start_pass(scan, true);
	if (scan->names == NULL)
		return;
	ExplainPropertyText("Index", scan->index, es);
	gx_query_explain(scan->profile, scan->names, es);
}

static Size
shared_size(CustomScanState *node, ParallelContext *context)
{
	return sizeof(GxSharedListing);
}

static void
share_listing(CustomScanState *node, ParallelContext *context, void *shared)
{
	gx_shared_listing_init(((MatchScan *) node)->shared = shared);
}

static void
join_listing(CustomScanState *node, shm_toc *contents, void *shared)
{
	((MatchScan *) node)->shared = shared;
}

static const CustomExecMethods execution_methods = {
	.CustomName = "GpuMatch",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.EndCustomScan = end_pass,
	.ReScanCustomScan = restart_scan,
	.EstimateDSMCustomScan = shared_size,
	.InitializeDSMCustomScan = share_listing,
	.ReInitializeDSMCustomScan = share_listing,
	.InitializeWorkerCustomScan = join_listing,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_state(CustomScan *plan)
{
	return gx_scan_state(sizeof(MatchScan), &execution_methods);
}

const CustomScanMethods gx_match_scan_methods = {"GpuMatch", create_state};
const CustomScanMethods gx_count_scan_methods = {"GpuCount", create_state};
const CustomScanMethods gx_algorithm_scan_methods = {"GpuAlgorithm", create_state};
