/*
 * race.c
 *	  Runs one of PostgreSQL's plans, and can abandon it before it is done.
 *
 * A join can run for minutes within one call of ExecProcNode. So the calls between its nodes are
 * intercepted, and a jump leaves them all at once. At such a call PostgreSQL's own nodes hold
 * nothing that ExecEndNode does not release. Ending their input early instead would have them
 * compute wrong rows, which could raise errors.
 */
#include "postgres.h"

#include <setjmp.h>

#include "executor/executor.h"
#include "executor/execPartition.h"
#include "nodes/nodeFuncs.h"
#include "utils/tuplestore.h"

#include "graph/rowjoin/race.h"

typedef struct Race
{
	GxRaceJudge judge;
	void *arg;
	int calls_left; /* until the next question */
	sigjmp_buf exit;
} Race;

/* The innermost. A function in a plan can run a query with another. */
static Race *current;

static TupleTableSlot *
intercept(PlanState *plan)
{
	TupleTableSlot *slot;

	if (--current->calls_left <= 0)
	{
		current->calls_left = current->judge(current->arg);
		if (current->calls_left == 0)
			siglongjmp(current->exit, 1);
	}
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
visit_racers(PlanState *plan, void (*visit)(PlanState *plan))
{
	if (plan == NULL)
		return;
	visit(plan);
	switch (nodeTag(plan))
	{
		case T_AppendState:
			for (int i = 0; i < ((AppendState *) plan)->as_nplans; i++)
				visit_racers(((AppendState *) plan)->appendplans[i], visit);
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
			visit_racers(outerPlanState(plan), visit);
			visit_racers(innerPlanState(plan), visit);
			break;
		default:
			break;
	}
}

/*
 * A Gather must have workers in all of its passes or in none. So it loses them for good, in a copy
 * of its plan node, and the statement's parallel mode stays as it is for every other Gather.
 */
static void
enter_race(PlanState *plan)
{
	plan->ExecProcNode = intercept;
	if (IsA(plan, GatherState) && plan->state->es_use_parallel_mode)
	{
		plan->plan = memcpy(palloc(sizeof(Gather)), plan->plan, sizeof(Gather));
		((Gather *) plan->plan)->num_workers = 0;
	}
	else if (IsA(plan, GatherMergeState) && plan->state->es_use_parallel_mode)
	{
		plan->plan = memcpy(palloc(sizeof(GatherMerge)), plan->plan, sizeof(GatherMerge));
		((GatherMerge *) plan->plan)->num_workers = 0;
	}
}

static void
leave_race(PlanState *plan)
{
	ExecSetExecProcNode(plan, plan->ExecProcNodeReal);
}

/* The jump has left timers running, which ExecShutdownNode would complain of. */
static void
drop_instrument(PlanState *plan)
{
	plan->instrument = NULL;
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

/*
 * Copies of a hashed subplan share the note that its parameters have changed. In older minor
 * releases the first to rebuild its table clears that, so two plans may not take turns.
 */
static bool
hashes_by_parameters(PlanState *plan, void *context)
{
	ListCell *cell;

	foreach(cell, plan->subPlan)
	{
		const SubPlanState *below = lfirst(cell);

		if (below->subplan->useHashTable && below->planstate->plan->extParam != NULL)
			return true;
	}
	return planstate_tree_walker(plan, hashes_by_parameters, context);
}

bool
gx_may_race(PlanState *plan)
{
	return !prunes_twice(plan, NULL) && !hashes_by_parameters(plan, NULL);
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
gx_race(PlanState *plan, Tuplestorestate *rows, int most, GxRaceJudge judge, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile GxRaceEnd end = GX_RACE_ABANDONED;
	Race race = {judge, arg};
	Race *outer = current;

	visit_racers(plan, enter_race);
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
	visit_racers(plan, end == GX_RACE_ABANDONED ? drop_instrument : leave_race);
	return end;
}
