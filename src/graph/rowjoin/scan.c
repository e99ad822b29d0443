/*
 * scan.c
 *	  The custom scan of a row join. It always runs below a switch, which starts it.
 */
#include "postgres.h"

#include <math.h>

#include "executor/executor.h"

#include "graph/exec/scan.h"
#include "graph/rowjoin/scan.h"
#include "scan/scan.h"

/* The engine may try so many candidates for each match that may be checked; more under a LIMIT. */
#define WORK_PER_CHECK 8
#define WORK_PER_WANTED 32

List *
gx_row_open_inputs(List *relations, GxQueryInput *inputs)
{
	List *opened = NIL;
	ListCell *cell;

	foreach(cell, relations)
		inputs[foreach_current_index(cell)] =
			(GxQueryInput){gx_join_open_leaves(linitial(lfirst(cell)), &opened),
						   .reversed = lsecond(lfirst(cell))};
	return opened;
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	GxRowJoinScan *scan = (GxRowJoinScan *) node;
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	const GxRowSpec *spec = scan->spec = gx_scan_unpack(gx_row_item(scan, GX_ROW_SPEC));
	int first = spec->narguments + GX_ROW_BOUNDS;
	int nrechecks = list_length(plan->custom_exprs) - first - spec->nchecks;
	ListCell *cell;

	scan->given_specs = gx_scan_unpack(gx_row_item(scan, GX_ROW_ARRAYS));
	scan->sets = (const GxGroupSet *) (scan->given_specs + spec->ngiven);
	foreach(cell, plan->custom_plans)
		node->custom_ps = lappend(node->custom_ps, ExecInitNode(lfirst(cell), estate, flags));
	scan->opened = gx_row_open_inputs(gx_row_item(scan, GX_ROW_RELATIONS), scan->inputs);
	scan->arguments =
		ExecInitExprList(list_truncate(list_copy(plan->custom_exprs), first), &node->ss.ps);
	scan->rechecks = ExecInitQual(
		list_truncate(list_copy_tail(plan->custom_exprs, first), nrechecks), &node->ss.ps);
	scan->checks =
		ExecInitQual(list_copy_tail(plan->custom_exprs, first + nrechecks), &node->ss.ps);
	for (const GxRowField *field = spec->fields; field < spec->fields + spec->nfields; field++)
		if (field->fetched && scan->readers[field->table] == NULL)
			scan->readers[field->table] =
				gx_leaf_readers(scan->inputs[spec->tables[field->table].source].tree);
	scan->pass_context =
		AllocSetContextCreate(estate->es_query_cxt, "GpuRowJoin pass", ALLOCSET_DEFAULT_SIZES);
	if (estate->es_instrument != 0)
		scan->profile = palloc0(sizeof(GxQueryProfile));
}

static void
end_pass(GxRowJoinScan *scan)
{
	if (scan->query != NULL)
		gx_query_end(scan->query);
	scan->query = NULL;
	scan->replies = NIL;
	scan->read = scan->rewinds = false;
	MemoryContextReset(scan->pass_context);
}

static void
ask_for_rows(GxRowJoinScan *scan)
{
	GxRowJoin *join = gx_row_request(scan);

	join->end = GX_END_ROWS;
	join->max_work = 0;
	gx_query_repeat(scan->query);
}

/* Whether the rows that a LIMIT wants pass their checks soon enough. They are then read again. */
static bool
finds_wanted_rows(GxRowJoinScan *scan)
{
	uint32 found = 0;

	scan->checks_left = scan->spec->max_checks;
	while (found < scan->spec->rows_wanted && gx_row_next_row(scan, scan->base.ss.ss_ScanTupleSlot))
		found++;
	return found == scan->spec->rows_wanted ||
		   (scan->checks_left >= 0 && gx_row_verdict(scan->query->reply) != GX_ROW_DECLINED);
}

/* A check may cost a heap fetch, so with any the first request only tells whether to go on. */
static GxRowStart
judge_reply(GxRowJoinScan *scan)
{
	const GxGraphReply *reply = scan->query->reply;

	if (scan->query->cold)
		return GX_START_COLD;
	if (gx_row_verdict(reply) == GX_ROW_DECLINED)
		return scan->spec->nchecks > 0 ? GX_START_TOO_LARGE : GX_START_UNDECIDED;
	if (gx_row_request(scan)->max_work == 0 || reply->count == 0)
		return GX_START_DONE;
	if (scan->spec->rows_wanted > 0)
		return finds_wanted_rows(scan) ? GX_START_DONE : GX_START_TOO_LARGE;
	return (double) GX_SPAN(uint64, reply, reply->cells)[1] <= scan->spec->max_checks
			   ? GX_START_DONE
			   : GX_START_TOO_LARGE;
}

static void
describe_with_bound(GxQuery *query, void *arg)
{
	GxRowJoinScan *scan = arg;
	GxRowJoin *join;

	gx_row_describe(query, scan);
	join = gx_row_request(scan);
	if (scan->spec->nchecks == 0 || gx_device == GX_DEVICE_GPU)
		return;
	join->end = scan->spec->rows_wanted > 0 ? GX_END_ROWS : GX_END_GROUPS;
	join->max_work =
		(uint64) fmin(1 + (scan->spec->rows_wanted > 0 ? WORK_PER_WANTED : WORK_PER_CHECK) *
							  scan->spec->max_checks,
					  1e18);
}

static GxRowStart
run_query(GxRowJoinScan *scan, double patience)
{
	Snapshot snapshot = scan->base.ss.ps.state->es_snapshot;
	GxRowStart outcome;

	for (int i = 0; i < scan->spec->nrelations; i++)
		gx_join_lock_leaves(scan->inputs[i].tree, snapshot);
	scan->query = palloc(sizeof(GxQuery));
	*scan->query = (GxQuery){.inputs = scan->inputs,
							 .ninputs = scan->spec->nrelations,
							 .snapshot = snapshot,
							 .action = GX_GRAPH_LIST,
							 .rows_wanted = scan->spec->rows_wanted,
							 .patience = gx_device == GX_DEVICE_GPU ? 0 : patience,
							 .profile = scan->profile,
							 .describe = describe_with_bound,
							 .arg = scan};
	gx_query_start(scan->query);
	outcome = judge_reply(scan);
	scan->checks_left = INFINITY;
	scan->listing = scan->spec->nsets == 0;
	if (outcome == GX_START_COLD)
		gx_row_warm_up(scan);
	else if (outcome == GX_START_DONE && scan->spec->nsets > 0)
		gx_row_gather_cells(scan);
	else if (outcome == GX_START_DONE && gx_row_request(scan)->max_work > 0)
		ask_for_rows(scan);
	return outcome;
}

GxRowStart
gx_row_scan_start(GxRowJoinScan *scan, Bitmapset *changed, double patience)
{
	MemoryContext caller;
	GxRowStart outcome;
	ListCell *cell;

	end_pass(scan);

	/* Even a child that has not run must learn of changes, since others may have filled its CTE. */
	foreach(cell, scan->started || changed != NULL ? scan->base.custom_ps : NIL)
	{
		UpdateChangedParamSet(lfirst(cell), changed);
		ExecReScan(lfirst(cell));
	}
	scan->started = true;
	caller = MemoryContextSwitchTo(scan->pass_context);
	outcome = gx_given_collect(scan) ? run_query(scan, patience) : GX_START_TOO_LARGE;
	MemoryContextSwitchTo(caller);
	return outcome;
}

static TupleTableSlot *
next_tuple(CustomScanState *node)
{
	GxRowJoinScan *scan = (GxRowJoinScan *) node;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;
	MemoryContext caller = MemoryContextSwitchTo(scan->pass_context);
	int nfields = scan->spec->nfields;
	const GxCell *cell = NULL;
	bool found;

	if (scan->rewinds && scan->listing)
		gx_query_repeat(scan->query);
	scan->rewinds = false;
	scan->read = true;
	found = scan->listing && gx_row_next_row(scan, slot);
	MemoryContextSwitchTo(node->ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	if (!found && (cell = gx_row_next_cell(scan)) != NULL)
	{
		ExecClearTuple(slot);
		memset(slot->tts_isnull, true, nfields);
		ExecStoreVirtualTuple(slot);
	}
	if (scan->spec->nsets > 0)
	{
		slot->tts_values[nfields] = PointerGetDatum(cell);
		slot->tts_isnull[nfields] = cell == NULL;
	}
	MemoryContextSwitchTo(caller);
	return found || cell != NULL ? slot : NULL;
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	return gx_scan_next(node, next_tuple);
}

static void
rewind_scan(CustomScanState *node)
{
	GxRowJoinScan *scan = (GxRowJoinScan *) node;

	scan->rewinds |= scan->read;
	scan->set = 0;
	scan->next_cell = 0;
}

static void
end_scan(CustomScanState *node)
{
	GxRowJoinScan *scan = (GxRowJoinScan *) node;
	ListCell *cell;

	end_pass(scan);
	for (int i = 0; i < scan->spec->ntables; i++)
		if (scan->readers[i] != NULL)
			gx_leaf_readers_end(scan->readers[i],
								scan->inputs[scan->spec->tables[i].source].tree->nleaves);
	foreach(cell, node->custom_ps)
		ExecEndNode(lfirst(cell));
	foreach(cell, scan->opened)
		gx_index_tree_close(lfirst(cell));
}

static void
explain_work(const GxQueryProfile *profile, char *const *names, ExplainState *es)
{
	const GxGraphReport *report = &profile->report;
	List *steps = NIL;

	for (const GxStepReport *step = report->steps; step < report->steps + report->nsteps; step++)
		steps = lappend(steps, psprintf("%s " UINT64_FORMAT, names[step->vertex], step->rows));
	if (steps != NIL)
		ExplainPropertyList("Rows Tried", steps, es);
	if (profile->reported && es->timing)
		ExplainPropertyFloat("List Time", "ms", report->graph_ms, 3, es);
	gx_call_explain(&profile->calls, es);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *es)
{
	static const char *const prefixes[] = {"", "EXISTS ", "NOT EXISTS ", "OPTIONAL "};
	const GxRowJoinScan *scan = (const GxRowJoinScan *) node;
	const GxRowSpec *spec = scan->spec;
	List *expressions = ((CustomScan *) node->ss.ps.plan)->custom_exprs;
	char *names[GX_ROW_MAX_TABLES];
	List *tables = NIL;
	List *missing = NIL;
	ListCell *cell;

	for (int i = 0; i < spec->ntables; i++)
	{
		names[i] = strVal(list_nth(gx_row_item(scan, GX_ROW_NAMES), i));
		tables = lappend(tables, psprintf("%s%s%s", prefixes[spec->tables[i].role], names[i],
										  spec->tables[i].given ? " (given)" : ""));
	}
	ExplainPropertyList("Tables", tables, es);
	foreach(cell, (List *) gx_row_item(scan, GX_ROW_MISSING))
		missing = lappend(missing, strVal(lfirst(cell)));
	if (missing != NIL)
		ExplainPropertyList("Not Included", missing, es);
	gx_scan_explain(node, "Check",
					(Node *) list_copy_tail(expressions, list_length(expressions) - spec->nchecks),
					ancestors, es);
	if (spec->has_best)
		gx_scan_explain(node, "Best", list_nth(expressions, spec->narguments), ancestors, es);
	if (scan->profile != NULL)
		explain_work(scan->profile, names, es);
}

static const CustomExecMethods execution_methods = {
	.CustomName = "GpuRowJoin",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rewind_scan,
	.ExplainCustomScan = explain_scan,
};

bool
gx_is_row_scan(const PlanState *plan)
{
	return IsA(plan, CustomScanState) &&
		   ((const CustomScanState *) plan)->methods == &execution_methods;
}

static Node *
create_state(CustomScan *plan)
{
	return gx_scan_state(sizeof(GxRowJoinScan), &execution_methods);
}

const CustomScanMethods gx_row_scan_methods = {"GpuRowJoin", create_state};
