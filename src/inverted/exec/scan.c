/*
 * scan.c
 *	  The executor's side of a custom scan over a gpu index: starts, repeats and ends its search.
 *
 * The heap is read only if the plan above uses a column other than the id, or if the
 * conditions need a recheck. A score comes from the index, so no document is analyzed for it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "tcop/pquery.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "compat.h"
#include "scan/scan.h"
#include "inverted/exec/state.h"
#include "store/policy.h"

/* The most rows that a LIMIT makes the scan ask for at once. */
#define MAX_FIRST_PIECE (1 << 20)

static void
begin_scan(CustomScanState *state, EState *estate, int flags)
{
	GxTextScan *scan = (GxTextScan *) state;

	scan->node = (CustomScan *) state->ss.ps.plan;
	scan->plan = (GxTextPlan *) DatumGetPointer(
		linitial_node(Const, scan->node->custom_private)->constvalue);
	gx_tuple_begin(scan);
	if (scan->plan->shape == GX_SHAPE_SORTED)
		gx_sorted_begin(scan);
	if (scan->node->custom_plans != NIL &&
		((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0 || estate->es_instrument != 0))
		gx_tail_begin(scan);
}

/* The sum of LIMIT and OFFSET. */
static double
evaluate_limit(GxTextScan *scan)
{
	int count = list_length(gx_scan_expressions(scan, GX_EXPRS_LIMITS));
	const NullableDatum *limits = gx_scan_evaluate(scan, GX_EXPRS_LIMITS);
	double rows = 0;

	if (count == 0 || limits[0].isnull)
		return HUGE_VAL;
	for (int i = 0; i < count; i++)
		rows += limits[i].isnull ? 0 : (double) Max(DatumGetInt64(limits[i].value), 0);
	return rows;
}

/* How many hits to ask for at first. */
static uint64
first_piece(const GxTextScan *scan)
{
	double rows = scan->limit * scan->plan->rows_per_result;

	if (isinf(scan->limit))
		return scan->plan->first_piece;

	/* Twice the expected number of dead hits, since asking again repeats the whole search. */
	rows *= 1 + 2 * gx_searcher_surplus(scan->searchers.own);
	return gx_hits_for((uint64) Min(rows, MAX_FIRST_PIECE));
}

/* Whether WHERE CURRENT OF could ask for the TID of the scan's row, which only the heap knows. */
static bool
is_cursor(const EState *estate)
{
	return ActivePortal != NULL && ActivePortal->visible && ActivePortal->name[0] != '\0' &&
		   ActivePortal->queryDesc != NULL && ActivePortal->queryDesc->estate == estate;
}

static GxSearcher *
open_searcher(const GxTextScan *scan, Oid oid)
{
	EState *estate = scan->base.ss.ps.state;
	Relation table = scan->base.ss.ss_currentRelation;
	Relation index =
		index_open(oid, exec_rt_fetch(scan->node->scan.scanrelid, estate)->rellockmode);
	GxLeaf leaf = {index, table};

	if (OidIsValid(scan->plan->policy.table))
		leaf.policy =
			gx_policy(scan->plan->policy.table, scan->plan->policy.reader, estate->es_query_cxt);
	gx_predicate_lock(table, index, estate->es_snapshot);
	return gx_searcher_open(leaf, estate->es_snapshot);
}

static void
open_searchers(GxTextScan *scan)
{
	const GxPlannedOrder *order = &scan->plan->order;

	scan->searchers.own = open_searcher(scan, scan->plan->index);
	for (int i = 0; i < order->nparts; i++)
		scan->searchers.of_part[i] = order->parts[i].index == scan->plan->index
										 ? scan->searchers.own
										 : open_searcher(scan, order->parts[i].index);
	scan->context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index scan", ALLOCSET_DEFAULT_SIZES);
}

/* The searcher for a part if that is on another index, or for part -1 the scan's own; else NULL. */
static GxSearcher *
distinct_searcher(const GxTextScan *scan, int part)
{
	if (part < 0)
		return scan->searchers.own;
	return scan->searchers.of_part[part] != scan->searchers.own ? scan->searchers.of_part[part]
																: NULL;
}

static void
start_run(GxTextScan *scan)
{
	EState *estate = scan->base.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	GxTextArguments arguments = {.statement = estate->es_query_cxt};

	if (scan->searchers.own == NULL)
		open_searchers(scan);

	/* A search for vectors has a reply of its own, without stored ids. */
	scan->uses_table |= scan->uses_covered_attribute && scan->plan->order.is_distance &&
						scan->searchers.own->description->id_column > 0;
	MemoryContextSwitchTo(scan->context);
	scan->limit = evaluate_limit(scan);
	arguments.keys = gx_scan_evaluate(scan, GX_EXPRS_ARGUMENTS);
	arguments.want_cells = scan->plan->shape == GX_SHAPE_COUNT &&
						   (!gx_operands_may_fail(scan) ||
							gx_text_has_matches(scan->plan, &arguments, scan->searchers.own));
	if (arguments.want_cells)
		arguments.operands = gx_scan_evaluate(scan, GX_EXPRS_OPERANDS);
	arguments.planned = list_copy_tail(scan->node->custom_private, 1);
	arguments.first_piece = first_piece(scan);
	arguments.want_ids = scan->uses_covered_attribute && !scan->uses_table;
	if (gx_shape_is_ordered(scan->plan->shape) || scan->uses_computed)
	{
		arguments.queries = gx_scan_evaluate(scan, GX_EXPRS_QUERIES);
		arguments.factors = gx_scan_evaluate(scan, GX_EXPRS_FACTORS);
	}
	pgstat_count_index_scan(scan->searchers.own->index);
	if (scan->plan->shape == GX_SHAPE_SORTED)
		gx_sorted_start(scan, &arguments);
	else
		gx_text_run(&scan->run, scan->plan, &arguments, &scan->searchers);
	scan->reads_heap = scan->uses_table || scan->run.recheck || is_cursor(estate);
	scan->running = true;
	MemoryContextSwitchTo(caller);
}

/* The rows that are in no cell come first. */
static TupleTableSlot *
next_count(GxTextScan *scan)
{
	GxCells *cells = scan->run.cells;
	TupleTableSlot *row =
		cells->nhits > 0 || scan->fetching || scan->nready > 0 ? gx_next_hit(scan) : NULL;

	return row != NULL ? row : gx_tuple_from_cell(scan, cells);
}

/* Whether the executor is rechecking a concurrently updated row, and supplies this table's. */
static bool
row_is_supplied(const GxTextScan *scan)
{
	const EPQState *recheck = scan->base.ss.ps.state->es_epq_active;
	Index table = scan->node->scan.scanrelid - 1;

	return recheck != NULL &&
		   (recheck->relsubs_done[table] || recheck->relsubs_slot[table] != NULL ||
			recheck->relsubs_rowmark[table] != NULL);
}

static TupleTableSlot *
next_supplied(GxTextScan *scan)
{
	EPQState *state = scan->base.ss.ps.state->es_epq_active;
	Index table = scan->node->scan.scanrelid - 1;
	TupleTableSlot *row = state->relsubs_slot[table];

	if (state->relsubs_done[table])
		return NULL;
	state->relsubs_done[table] = true;
	gx_scan_open_heap(scan);
	if (row == NULL && EvalPlanQualFetchRowMark(state, table + 1, scan->row))
		row = scan->row;
	return TupIsNull(row) ? NULL : gx_tuple_from_row(scan, row, NULL, true);
}

static TupleTableSlot *
next_tuple(CustomScanState *state)
{
	GxTextScan *scan = (GxTextScan *) state;

	if (row_is_supplied(scan))
		return next_supplied(scan);
	if (!scan->running)
		start_run(scan);
	if (scan->plan->shape == GX_SHAPE_SORTED)
		return gx_next_sorted(scan);
	if (scan->run.yield == GX_YIELD_COUNTS)
		return next_count(scan);
	return scan->plan->shape == GX_SHAPE_RANKED ? gx_next_ranked(scan) : gx_next_hit(scan);
}

/* The next result. A row's score may raise an error only if the result holds it. */
static TupleTableSlot *
next_result(GxTextScan *scan)
{
	TupleTableSlot *result = gx_scan_next(&scan->base, next_tuple);

	if (result != NULL && scan->run.nulls_may_fail && scan->uses_computed)
		gx_tuple_confirm_null(scan);
	return result;
}

/* Long lists of ids are common, and go straight to the result without a projection. */
static TupleTableSlot *
execute_scan(CustomScanState *state)
{
	GxTextScan *scan = (GxTextScan *) state;
	TupleTableSlot *result = state->ss.ps.ps_ResultTupleSlot;
	NullableDatum id;

	if (!scan->lists_ids || scan->nready == 0)
		return next_result(scan);
	scan->nready--;
	id = gx_hit_id(scan, scan->ready++);
	ExecClearTuple(result);
	result->tts_values[0] = id.value;
	result->tts_isnull[0] = id.isnull;
	return ExecStoreVirtualTuple(result);
}

static void
end_run(GxTextScan *scan)
{
	gx_sorted_end(scan);
	if (scan->sorter != NULL)
		tuplesort_end(scan->sorter);
	if (scan->fetcher != NULL)
		gx_fetcher_start(scan->fetcher, NULL, 0);
	scan->sorter = NULL;
	scan->merge = NULL;
	scan->running = scan->fetching = scan->tail.running = false;
	scan->nunchecked = scan->nready = 0;
}

static void
rescan(CustomScanState *state)
{
	GxTextScan *scan = (GxTextScan *) state;

	ExecScanReScan(&state->ss);
	end_run(scan);
	if (scan->tail.plan != NULL && state->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(scan->tail.plan, state->ss.ps.chgParam);
	if (scan->context != NULL)
		MemoryContextReset(scan->context);
}

static void
end_scan(CustomScanState *state)
{
	GxTextScan *scan = (GxTextScan *) state;

	end_run(scan);
	ExecEndNode(scan->tail.plan);
	for (int part = -1; part < scan->plan->order.nparts; part++)
	{
		GxSearcher *searcher = distinct_searcher(scan, part);
		Relation index = searcher != NULL ? searcher->index : NULL;

		if (searcher == NULL)
			continue;
		gx_searcher_close(searcher);
		index_close(index, NoLock);
	}
}

/* The names of the indexes that the scan reads. */
static char *
index_names(const GxTextPlan *plan)
{
	List *named = list_make1_oid(plan->index);
	char *names = get_rel_name(plan->index);

	for (int i = 0; i < plan->order.nparts; i++)
	{
		Oid index = plan->order.parts[i].index;

		if (!list_member_oid(named, index))
			names = psprintf("%s, %s", names, get_rel_name(index));
		named = lappend_oid(named, index);
	}
	return names;
}

/* Only the values of a policy's settings and subqueries decide this. */
static const char *
policy_method(const GxSearcher *searcher)
{
	if (searcher == NULL)
		return "on";
	if (searcher->policy == NULL)
		return "all rows";
	return searcher->description->policy != NULL ? "in the search" : "mask";
}

static void
explain_scan(CustomScanState *state, List *ancestors, ExplainState *es)
{
	GxTextScan *scan = (GxTextScan *) state;
	const GxTextPlan *plan = scan->plan;
	GxCallStats stats = {0};

	ExplainPropertyText("Index", index_names(plan), es);
	gx_scan_explain(state, "Index Cond", (Node *) gx_scan_expressions(scan, GX_EXPRS_CONDITIONS),
					ancestors, es);
	if (plan->shape == GX_SHAPE_RANKED || (plan->shape == GX_SHAPE_ROWS && scan->uses_computed))
		gx_scan_explain(state, plan->shape == GX_SHAPE_RANKED ? "Rank By" : "Score",
						(Node *) llast_node(TargetEntry, scan->node->custom_scan_tlist)->expr,
						ancestors, es);
	if (OidIsValid(plan->policy.table))
		ExplainPropertyText("Row Security", policy_method(scan->searchers.own), es);
	if (plan->shape == GX_SHAPE_SORTED)
		gx_sorted_explain(scan, ancestors, es);
	if (!es->analyze || scan->searchers.own == NULL)
		return;
	if (state->ss.ps.instrument->nfiltered2 > 0)
		ExplainPropertyFloat("Rows Removed by Index Recheck", NULL,
							 state->ss.ps.instrument->nfiltered2, 0, es);
	ExplainPropertyUInteger("Heap Fetches", NULL,
							scan->fetcher != NULL ? gx_fetcher_count(scan->fetcher) : 0, es);
	for (int part = -1; part < plan->order.nparts; part++)
		if (distinct_searcher(scan, part) != NULL)
			gx_searcher_add_stats(distinct_searcher(scan, part), &stats);
	gx_call_explain(&stats, es);
}

static const CustomExecMethods exec_methods = {.CustomName = "GpuIndex",
											   .BeginCustomScan = begin_scan,
											   .ExecCustomScan = execute_scan,
											   .EndCustomScan = end_scan,
											   .ReScanCustomScan = rescan,
											   .ExplainCustomScan = explain_scan};

static Node *
create_state(CustomScan *node)
{
	return gx_scan_state(sizeof(GxTextScan), &exec_methods);
}

const CustomScanMethods gx_text_scan_methods[GX_SHAPES] = {
	[GX_SHAPE_ROWS] = {"GpuIndexRows", create_state},
	[GX_SHAPE_RANKED] = {"GpuIndexRank", create_state},
	[GX_SHAPE_SORTED] = {"GpuIndexSort", create_state},
	[GX_SHAPE_COUNT] = {"GpuIndexCount", create_state}};
