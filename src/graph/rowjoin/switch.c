/*
 * switch.c
 *	  A plan node that runs a plan with a row join, or else PostgreSQL's own.
 *
 * The planner cannot know whether the engine holds the join's lists, or how many matches there are
 * to check. So the switch starts the row join before it returns any row, and that may decline.
 *
 * If it does because the lists are cold, a worker builds them while PostgreSQL's plan runs, for a
 * time that no estimate can tell. So the two race: the switch holds back that plan's first rows,
 * tries the row join again now and then, and abandons the plan once the row join has started.
 *
 * Nor can an estimate tell whether PostgreSQL's probes find anything. If they find little, its plan
 * is done sooner than a trip to the engine. So a cheap one has a head start in such a race.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/tlist.h"
#include "utils/tuplestore.h"

#include "core/clock.h"
#include "graph/rowjoin/race.h"
#include "graph/rowjoin/scan.h"
#include "graph/rowjoin/switch.h"
#include "scan/scan.h"
#include "worker/settings.h"

#define MOST_HELD_ROWS 10000

/* Tries may build for this part of a race's time, and take up about as much. */
#define TRYING_SHARE 16

/* A worker is seldom done sooner. */
#define LEAST_PAUSE (10 * GX_MILLISECOND)

/* So long that the trip adds little to a plan that would have ended just after it. */
#define HEAD_START (2 * GX_MILLISECOND)

/* The clock is read after so many calls between nodes. */
#define HEAD_START_CALLS 4
#define RACE_CALLS 128

int gx_head_start = -1;

typedef struct Switch
{
	CustomScanState base;
	int flags;
	GxRowJoinScan *join;
	PlanState *chosen;	/* NULL until the join has been tried */
	Bitmapset *changed; /* parameters, since it was last tried */
	Bitmapset *ever_changed;
	int64 outcomes[GX_START_OUTCOMES];
	int64 switched_back;
	bool tried; /* after which there is no more head start */

	/* The latest race. */
	int64 began;
	int64 next_try;
	int calls_ahead;	   /* what remains of gx_head_start */
	bool parallel;		   /* it keeps workers from PostgreSQL's plan */
	GxRowStart outcome;	   /* of its latest try */
	Tuplestorestate *held; /* rows that come before any more of the chosen plan's; or NULL */
	TupleTableSlot *held_slot;
	bool finished; /* there are no more */

	bool restarted;
	List *abandoned; /* PlanState */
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

/*
 * The rows that the query will surely want, which may be read ahead. With 0 there is no race, and
 * with 1, as for a cursor, no head start.
 */
static int
rows_to_hold(const PlannerInfo *root, const Path *path)
{
	if (gx_may_be_volatile(root, (Node *) root->parse->jointree))
		return 0;
	if (root->tuple_fraction <= 0 || (root->sort_pathkeys != NIL && path->pathkeys == NIL))
		return MOST_HELD_ROWS;
	return (int) Max(Min(root->limit_tuples, MOST_HELD_ROWS), 1);
}

Path *
gx_switch_path(PlannerInfo *root, RelOptInfo *rel, Path *joining, Path *otherwise, List *pathkeys)
{
	CustomPath *path = gx_scan_path(root, rel, &path_methods.path);

	Assert(equal(joining->pathtarget->exprs, otherwise->pathtarget->exprs));
	path->path.rows = joining->rows;
	path->path.startup_cost = joining->startup_cost;
	path->path.total_cost = joining->total_cost;
	path->path.pathkeys = pathkeys;
	path->custom_paths = list_make2(joining, otherwise);
	path->custom_private =
		gx_scan_parts(joining->pathtarget->exprs,
					  list_make1(makeInteger(rows_to_hold(root, &path->path))), NIL, NIL);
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

		/* A CTE or a subplan that it shares may hold the rows for earlier parameters. */
		UpdateChangedParamSet(llast(node->base.custom_ps), node->ever_changed);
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

static void
try_join(Switch *node, double patience)
{
	bool first = node->outcome == GX_START_UNTRIED;
	int64 start = gx_now();
	int64 end;

	node->outcome = gx_row_scan_start(node->join, node->changed, patience);
	if (first && gx_head_start > 0 && node->outcome == GX_START_DONE)
	{
		node->outcome = GX_START_COLD;
		node->calls_ahead = gx_head_start;
	}
	node->outcomes[node->outcome] += first;
	node->tried = true;
	bms_free(node->changed);
	node->changed = NULL;
	end = gx_now();
	node->next_try =
		end + Max(TRYING_SHARE * (end - start), LEAST_PAUSE + (end - node->began) / TRYING_SHARE);
}

/* A plan is kept from its workers no longer than its cost would justify building for. */
static int
judge_race(void *arg)
{
	Switch *node = arg;
	const GxPatience *patience = &node->join->spec->patience;
	int64 now = gx_now();
	double elapsed = (double) (now - node->began) / GX_MICROSECOND;
	bool last = node->parallel && elapsed >= patience->most;
	bool open = node->outcome == GX_START_COLD || node->outcome == GX_START_UNTRIED;

	if (node->calls_ahead > 0)
	{
		node->calls_ahead--;
		return 1;
	}
	if (open && (last || now >= node->next_try || gx_head_start > 0))
		try_join(node, last ? elapsed : Max(patience->first, elapsed / TRYING_SHARE));
	if (last || node->outcome == GX_START_DONE)
		return 0;
	return node->outcome == GX_START_UNTRIED ? HEAD_START_CALLS : RACE_CALLS;
}

static void
end_race(Switch *node)
{
	if (node->held != NULL)
		tuplestore_end(node->held);
	node->held = NULL;
	node->finished = false;
}

static int
held_rows(const Switch *node)
{
	return intVal(linitial(((CustomScan *) node->base.ss.ps.plan)->custom_private));
}

static bool
may_race(Switch *node)
{
	const GxPatience *patience = &node->join->spec->patience;

	return held_rows(node) > 0 && gx_may_race(child(node, 1)) &&
		   !(node->parallel && (node->restarted || patience->first >= patience->most));
}

static void
race(Switch *node)
{
	EState *estate = node->base.ss.ps.state;
	PlanState *plan = child(node, 1);
	GxRaceEnd end;

	if (node->held_slot == NULL)
		node->held_slot =
			ExecInitExtraTupleSlot(estate, ExecGetResultType(plan), &TTSOpsMinimalTuple);
	node->held = tuplestore_begin_heap(false, false, work_mem);
	end = gx_race(plan, node->held, held_rows(node), judge_race, node);
	node->finished = end == GX_RACE_FINISHED;
	if (end != GX_RACE_ABANDONED)
		return;
	end_race(node);

	/* It is ended last, since it may own the rows of a CTE that others read. */
	node->abandoned = lappend(node->abandoned, plan);
	node->base.custom_ps = list_truncate(node->base.custom_ps, 1);
	if (estate->es_instrument != 0)
		(void) child(node, 1);
	node->switched_back += node->outcome == GX_START_DONE;
	if (node->outcome == GX_START_DONE && node->outcomes[GX_START_COLD] > 0)
		gx_row_note_warmth();
}

static bool
has_head_start(Switch *node)
{
	bool automatic = node->join->spec->patience.leads && held_rows(node) > 1 && !node->parallel &&
					 gx_device != GX_DEVICE_GPU;

	return !node->tried && (gx_head_start < 0 ? automatic : gx_head_start > 0) && may_race(node);
}

static void
choose_plan(Switch *node)
{
	MemoryContext caller = MemoryContextSwitchTo(node->base.ss.ps.state->es_query_cxt);

	node->began = gx_now();
	node->next_try = node->began + HEAD_START;
	node->calls_ahead = gx_head_start;
	node->parallel = node->base.ss.ps.state->es_use_parallel_mode;
	node->outcome = GX_START_UNTRIED;
	if (!has_head_start(node))
		try_join(node, node->join->spec->patience.first);
	if (node->outcome == GX_START_UNTRIED || (node->outcome == GX_START_COLD && may_race(node)))
		race(node);
	node->outcomes[GX_START_UNTRIED] += node->outcome == GX_START_UNTRIED;
	node->chosen = child(node, node->outcome != GX_START_DONE);
	MemoryContextSwitchTo(caller);
}

static TupleTableSlot *
next_tuple(CustomScanState *state)
{
	Switch *node = (Switch *) state;
	TupleTableSlot *slot = state->ss.ss_ScanTupleSlot;
	int count = slot->tts_tupleDescriptor->natts;
	TupleTableSlot *row;

	if (node->chosen == NULL)
		choose_plan(node);
	if (node->held != NULL && tuplestore_gettupleslot(node->held, true, false, node->held_slot))
		row = node->held_slot;
	else
		row = node->finished ? NULL : ExecProcNode(node->chosen);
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
	node->ever_changed = bms_add_members(node->ever_changed, state->ss.ps.chgParam);
	MemoryContextSwitchTo(caller);
	node->restarted |= node->chosen != NULL;
	node->chosen = NULL;
	end_race(node);
	foreach(cell, state->custom_ps)
	{
		UpdateChangedParamSet(lfirst(cell), state->ss.ps.chgParam);
		if (((PlanState *) lfirst(cell))->chgParam == NULL)
			ExecReScan(lfirst(cell));
	}
}

/* An abandoned plan's subqueries may have workers, which must end before parallel mode does. */
static void
shut_down_scan(CustomScanState *state)
{
	ListCell *cell;

	foreach(cell, ((Switch *) state)->abandoned)
		(void) ExecShutdownNode(lfirst(cell));
}

static void
end_scan(CustomScanState *state)
{
	Switch *node = (Switch *) state;
	ListCell *cell;

	end_race(node);
	gx_scan_end_children(state);
	foreach(cell, node->abandoned)
		ExecEndNode(lfirst(cell));
}

static void
explain_scan(CustomScanState *state, List *ancestors, ExplainState *es)
{
	static const char *const labels[] = {NULL, "Switched While Cold", "Switched For Size",
										 "Switched For Exactness", "Switched For Speed"};
	const Switch *node = (const Switch *) state;

	for (int outcome = GX_START_COLD; outcome < GX_START_OUTCOMES; outcome++)
		if (node->outcomes[outcome] > 0)
			ExplainPropertyInteger(labels[outcome], NULL, node->outcomes[outcome], es);
	if (node->switched_back > 0)
		ExplainPropertyInteger("Switched Back", NULL, node->switched_back, es);
}

static const CustomExecMethods execution_methods = {
	.CustomName = "GpuSwitch",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = restart_scan,
	.ShutdownCustomScan = shut_down_scan,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_state(CustomScan *plan)
{
	return gx_scan_state(sizeof(Switch), &execution_methods);
}

const CustomScanMethods gx_switch_scan_methods = {"GpuSwitch", create_state};
