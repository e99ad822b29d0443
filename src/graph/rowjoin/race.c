/*
 * race.c
 *	  Runs one of PostgreSQL's plans, and can abandon it before it is done.
 *
 * A join can run for minutes within one call of ExecProcNode. So the calls between its nodes are
 * intercepted, and a jump leaves them all at once. At such a call PostgreSQL's own nodes hold
 *nothing that ExecEndNode does not release. Ending their input early instead would have them
 *compute wrong rows, which could raise errors.
 */
#include "postgres.h"

#include <setjmp.h>

#include "executor/executor.h"
#include "executor/execPartition.h"
#include "nodes/nodeFuncs.h"
#include "utils/tuplestore.h"

#include "graph/rowjoin/race.h"

#define CALLS_PER_QUESTION 64

typedef struct Race
{
	bool (*abandons)(void *arg);
	void *arg;
	uint32 calls;
	sigjmp_buf exit;
} Race;

/* The innermost. A function in a plan can run a query with another. */
static Race *current;

static TupleTableSlot *
intercept(PlanState *plan)
{
	TupleTableSlot *slot;

	if (++current->calls % CALLS_PER_QUESTION == 0 && current->abandons(current->arg))
		siglongjmp(current->exit, 1);
	if (plan->instrument == NULL)
		return plan->ExecProcNodeReal(plan);

	/* The function that instruments a call is private, but this installs it. */
	ExecSetExecProcNode(plan, plan->ExecProcNodeReal);
	slot = plan->ExecProcNode(plan);
	plan->ExecProcNode = intercept;
	return slot;
}

/* No jump may leave a subplan, which others share, or a node of unknown kind. */
static void
set_interception(PlanState *plan, bool on)
{
	if (plan == NULL)
		return;
	if (on)
		plan->ExecProcNode = intercept;
	else
		ExecSetExecProcNode(plan, plan->ExecProcNodeReal);
	switch (nodeTag(plan))
	{
		case T_AppendState:
			for (int i = 0; i < ((AppendState *) plan)->as_nplans; i++)
				set_interception(((AppendState *) plan)->appendplans[i], on);
			break;
		case T_AggState:
		case T_GatherMergeState:
		case T_GatherState:
		case T_GroupState:
		case T_HashJoinState:
		case T_HashState:
		case T_IncrementalSortState:
		case T_MaterialState:
		case T_MemoizeState:
		case T_MergeJoinState:
		case T_NestLoopState:
		case T_ResultState:
		case T_SortState:
		case T_UniqueState:
			set_interception(outerPlanState(plan), on);
			set_interception(innerPlanState(plan), on);
			break;
		default:
			break;
	}
}

/* From PostgreSQL 18 on, each initialization would renumber such a node's partitions again. */
static bool
prunes_twice(PlanState *plan, void *context)
{
	const PartitionPruneState *pruning = NULL;

	if (IsA(plan, AppendState))
		pruning = ((AppendState *) plan)->as_prune_state;
	else if (IsA(plan, MergeAppendState))
		pruning = ((MergeAppendState *) plan)->ms_prune_state;
	return (pruning != NULL && pruning->do_initial_prune && pruning->do_exec_prune) ||
		   planstate_tree_walker(plan, prunes_twice, context);
}

bool
gx_may_race(PlanState *plan)
{
	return !prunes_twice(plan, NULL);
}

static GxRaceEnd
collect(PlanState *plan, Tuplestorestate *rows, int most)
{
	for (int count = 0; count < most; count++)
	{
		TupleTableSlot *slot = ExecProcNode(plan);

		if (TupIsNull(slot))
			return GX_RACE_FINISHED;
		tuplestore_puttupleslot(rows, slot);
	}
	return GX_RACE_FULL;
}

GxRaceEnd
gx_race(PlanState *plan, Tuplestorestate *rows, int most, bool (*abandons)(void *arg), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	bool parallel = plan->state->es_use_parallel_mode;
	volatile GxRaceEnd end = GX_RACE_ABANDONED;
	Race race = {abandons, arg};
	Race *outer = current;

	set_interception(plan, true);
	plan->state->es_use_parallel_mode = false;
	current = &race;
	PG_TRY();
	{
		if (sigsetjmp(race.exit, 0) == 0)
			end = collect(plan, rows, most);
		MemoryContextSwitchTo(caller);
	}
	PG_FINALLY();
	{
		current = outer;
	}
	PG_END_TRY();
	plan->state->es_use_parallel_mode = parallel;
	set_interception(plan, false);
	return end;
}
