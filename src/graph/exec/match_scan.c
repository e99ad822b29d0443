/*
 * match_scan.c
 *	  Executes the custom scan that stands in for gpu_match and gpu_count.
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
#include "graph/match.h"
#include "graph/plan/match.h"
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

	MemoryContext context; /* of one pass */
	bool started;
	GxMatch *match; /* NULL when there are no more rows */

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

static void
note_used_columns(MatchScan *scan)
{
	List *entries = ((CustomScan *) scan->base.ss.ps.plan)->custom_scan_tlist;
	ListCell *cell;

	scan->used = palloc(list_length(entries) * sizeof(int));
	foreach(cell, scan->kind == GX_SCAN_GROUPS ? list_make1(linitial(entries)) : entries)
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

	gx_scan_check_function(linitial_oid(plan_item(scan, GX_MATCH_SCAN_FUNCTION)));
	scan->kind = intVal(plan_item(scan, GX_MATCH_SCAN_KIND));
	scan->arguments =
		ExecInitExprList(((CustomScan *) node->ss.ps.plan)->custom_exprs, &node->ss.ps);
	if (list != NULL)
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

static void
evaluate_pins(MatchScan *scan)
{
	ListCell *cell;

	foreach(cell, plan_item(scan, GX_MATCH_SCAN_PINS))
	{
		GxValues ids = {lsecond_oid(lfirst(cell)), lthird_oid(lfirst(cell))};

		ids.datum = ExecEvalExpr(
			list_nth(scan->arguments, GX_MATCH_ARGUMENTS + foreach_current_index(cell)),
			scan->base.ss.ps.ps_ExprContext, &ids.null);
		gx_match_pin(scan->match, (int) linitial_oid(lfirst(cell)), ids);
	}
}

static void
start_pass(MatchScan *scan, bool plan_only)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	NullableDatum arguments[GX_MATCH_ARGUMENTS];
	bool unplanned = scan->profile != NULL && !scan->profile->reported;

	for (int i = 0; i < GX_MATCH_ARGUMENTS; i++)
		arguments[i].value = ExecEvalExpr(list_nth(scan->arguments, i),
										  scan->base.ss.ps.ps_ExprContext, &arguments[i].isnull);
	scan->started = true;
	scan->match = gx_match_open(arguments, scan->columns, scan->base.ss.ps.state->es_snapshot);
	if (scan->match != NULL)
	{
		GxQuery *query = &scan->match->query;

		query->action = gives_rows(scan) ? GX_GRAPH_LIST : GX_GRAPH_COUNT;
		query->plan_only = plan_only;
		query->saturates = scan->kind == GX_SCAN_DISTINCT;
		query->rows_wanted = intVal(plan_item(scan, GX_MATCH_SCAN_LIMIT));
		query->profile = scan->profile;
		if (gives_rows(scan))
			evaluate_pins(scan);
		if (!scan->whole_row)
			gx_match_keep_columns(scan->match, scan->used, scan->nused);
		if (scan->kind == GX_SCAN_DISTINCT || scan->kind == GX_SCAN_GROUPS)
			gx_match_group(scan->match);
		gx_match_start(scan->match);
		if (unplanned && (scan->names == NULL || scan->profile->reported))
			remember_names(scan);
	}
	MemoryContextSwitchTo(caller);
}

static void
end_pass(CustomScanState *node)
{
	MatchScan *scan = (MatchScan *) node;

	if (scan->match != NULL)
		gx_match_close(scan->match);
	scan->match = NULL;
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
	slot->tts_values[0] = Int64GetDatum(scan->match != NULL ? gx_match_count(scan->match) : 0);
	slot->tts_isnull[0] = scan->match == NULL && scan->kind == GX_SCAN_COUNT;
	end_pass(node);
	return ExecStoreVirtualTuple(slot);
}

static bool
next_with_whole_row(MatchScan *scan, Datum *out)
{
	Datum *values = palloc(scan->columns->natts * sizeof(Datum));
	bool *nulls = palloc0(scan->columns->natts);

	if (!gx_match_next(scan->match, values))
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
	if (scan->match == NULL)
		return NULL;

	/* No id is NULL, but a node above may have stored its own row here, as a trigger's is. */
	memset(slot->tts_isnull, false, slot->tts_tupleDescriptor->natts);
	caller = MemoryContextSwitchTo(node->ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	found = scan->whole_row ? next_with_whole_row(scan, slot->tts_values)
							: gx_match_next(scan->match, slot->tts_values);
	MemoryContextSwitchTo(caller);
	if (scan->kind == GX_SCAN_GROUPS)
		slot->tts_values[1] = Int64GetDatum(scan->match->weight);
	if (found)
		return ExecStoreVirtualTuple(slot);
	end_pass(node);
	return NULL;
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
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
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	MatchScan *scan = (MatchScan *) node;
	List *arguments = ((CustomScan *) node->ss.ps.plan)->custom_exprs;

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

static const CustomExecMethods execution_methods = {
	.CustomName = "GpuMatch",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.EndCustomScan = end_pass,
	.ReScanCustomScan = restart_scan,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_state(CustomScan *plan)
{
	return gx_scan_state(sizeof(MatchScan), &execution_methods);
}

const CustomScanMethods gx_match_scan_methods = {"GpuMatch", create_state};
const CustomScanMethods gx_count_scan_methods = {"GpuCount", create_state};
