/*
 * switch.c
 *	  A plan node that runs a plan with a row join, or else PostgreSQL's own.
 *
 * The planner cannot know whether the engine holds the join's lists, or how many matches there are
 * to check. So the switch starts the row join before it returns any row, and that may decline.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"

#include "graph/rowjoin/scan.h"
#include "graph/rowjoin/switch.h"
#include "scan/scan.h"

typedef struct Switch
{
	CustomScanState base;
	int flags;
	GxRowJoinScan *join;
	PlanState *chosen;	/* NULL until the join has been tried */
	Bitmapset *changed; /* parameters, since it was last tried */
	int64 outcomes[GX_START_OUTCOMES];
} Switch;

static const GxScanMethods path_methods = {
	{.CustomName = "GpuSwitch", .PlanCustomPath = gx_scan_assemble}, &gx_switch_scan_methods};

/* Where a path of a grouping step has its input, or NULL. */
static Path **
input_of(Path *path)
{
	if (IsA(path, AggPath))
		return &((AggPath *) path)->subpath;
	if (IsA(path, GroupPath))
		return &((GroupPath *) path)->subpath;
	if (IsA(path, GroupingSetsPath))
		return &((GroupingSetsPath *) path)->subpath;
	if (IsA(path, SortPath))
		return &((SortPath *) path)->subpath;
	return IsA(path, ProjectionPath) ? &((ProjectionPath *) path)->subpath : NULL;
}

void
gx_switch_bypass(Path *grouping)
{
	for (Path **input = input_of(grouping); input != NULL; input = input_of(*input))
		if (IsA(*input, CustomPath) && ((CustomPath *) *input)->methods == &path_methods.path)
			*input = lsecond(((CustomPath *) *input)->custom_paths);
}

Path *
gx_switch_path(PlannerInfo *root, RelOptInfo *rel, Path *joining, Path *otherwise)
{
	CustomPath *path = gx_scan_path(root, rel, &path_methods.path);

	Assert(equal(joining->pathtarget->exprs, otherwise->pathtarget->exprs));
	path->path.rows = joining->rows;
	path->path.startup_cost = joining->startup_cost;
	path->path.total_cost = joining->total_cost;
	path->path.pathkeys = joining->pathkeys;
	path->custom_paths = list_make2(joining, otherwise);
	path->custom_private = gx_scan_parts(joining->pathtarget->exprs, NIL, NIL, NIL);
	return &path->path;
}

static const CustomExecMethods execution_methods;

/* Any other row join below has a switch of its own. */
static bool
find_join(PlanState *plan, void *context)
{
	if (gx_is_row_scan(plan))
		((Switch *) context)->join = (GxRowJoinScan *) plan;
	if (IsA(plan, CustomScanState) && ((CustomScanState *) plan)->methods == &execution_methods)
		return false;
	return gx_is_row_scan(plan) || planstate_tree_walker(plan, find_join, context);
}

static PlanState *
child(Switch *node, int number)
{
	PlanState *plan = &node->base.ss.ps;

	if (number == list_length(node->base.custom_ps))
	{
		MemoryContext caller = MemoryContextSwitchTo(plan->state->es_query_cxt);

		node->base.custom_ps =
			lappend(node->base.custom_ps,
					ExecInitNode(list_nth(((CustomScan *) plan->plan)->custom_plans, number),
								 plan->state, node->flags));
		MemoryContextSwitchTo(caller);
	}
	return list_nth(node->base.custom_ps, number);
}

/* Setting up PostgreSQL's plan can take as long as a whole row join, so it waits until needed. */
static void
begin_scan(CustomScanState *state, EState *estate, int flags)
{
	Switch *node = (Switch *) state;

	node->flags = flags;
	if (!find_join(child(node, 0), node))
		elog(ERROR, "a GpuSwitch has no row join");
	if (estate->es_instrument != 0 || (flags & EXEC_FLAG_EXPLAIN_ONLY) != 0)
		(void) child(node, 1);
}

static TupleTableSlot *
next_tuple(CustomScanState *state)
{
	Switch *node = (Switch *) state;
	TupleTableSlot *slot = state->ss.ss_ScanTupleSlot;
	int count = slot->tts_tupleDescriptor->natts;
	TupleTableSlot *row;

	if (node->chosen == NULL)
	{
		GxRowStart outcome = gx_row_scan_start(node->join, node->changed);

		bms_free(node->changed);
		node->changed = NULL;
		node->outcomes[outcome]++;
		node->chosen = child(node, outcome != GX_START_DONE);
	}
	row = ExecProcNode(node->chosen);
	if (TupIsNull(row))
		return NULL;
	slot_getsomeattrs(row, count);
	ExecClearTuple(slot);
	memcpy(slot->tts_values, row->tts_values, count * sizeof(Datum));
	memcpy(slot->tts_isnull, row->tts_isnull, count);
	return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *
execute_scan(CustomScanState *state)
{
	return gx_scan_next(state, next_tuple);
}

static void
restart_scan(CustomScanState *state)
{
	Switch *node = (Switch *) state;
	MemoryContext caller = MemoryContextSwitchTo(state->ss.ps.state->es_query_cxt);
	ListCell *cell;

	node->changed = bms_add_members(node->changed, state->ss.ps.chgParam);
	MemoryContextSwitchTo(caller);
	node->chosen = NULL;
	foreach(cell, state->custom_ps)
	{
		UpdateChangedParamSet(lfirst(cell), state->ss.ps.chgParam);
		if (((PlanState *) lfirst(cell))->chgParam == NULL)
			ExecReScan(lfirst(cell));
	}
}

static void
end_scan(CustomScanState *state)
{
	ListCell *cell;

	foreach(cell, state->custom_ps)
		ExecEndNode(lfirst(cell));
}

static void
explain_scan(CustomScanState *state, List *ancestors, ExplainState *es)
{
	static const char *const labels[] = {NULL, "Switched While Cold", "Switched For Size",
										 "Switched For Exactness"};
	const Switch *node = (const Switch *) state;

	for (int outcome = GX_START_COLD; outcome < GX_START_OUTCOMES; outcome++)
		if (node->outcomes[outcome] > 0)
			ExplainPropertyInteger(labels[outcome], NULL, node->outcomes[outcome], es);
}

static const CustomExecMethods execution_methods = {
	.CustomName = "GpuSwitch",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = restart_scan,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_state(CustomScan *plan)
{
	return gx_scan_state(sizeof(Switch), &execution_methods);
}

const CustomScanMethods gx_switch_scan_methods = {"GpuSwitch", create_state};
