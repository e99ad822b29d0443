/*
 * combine.c
 *	  Groups some tuples with PostgreSQL's own Agg node, which spills beyond work_mem.
 *
 * The node is no part of the statement's plan. Only a run shows whether it is needed, and to plan
 * and start one that is not would take a good part of a search's time.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planmain.h"
#include "optimizer/tlist.h"

#include "scan/groups/combine.h"
#include "scan/scan.h"

/* About what a column takes, and a numeric sum's state. */
#define COLUMN_WIDTH 12
#define STATE_SIZE 64

/* The scan below the Agg node. */
typedef struct Feed
{
	CustomScanState base;
	bool (*next)(void *arg, TupleTableSlot *slot);
	void *arg;
} Feed;

static void
begin_feed(CustomScanState *state, EState *estate, int flags)
{
}

static TupleTableSlot *
execute_feed(CustomScanState *state)
{
	Feed *feed = (Feed *) state;
	TupleTableSlot *slot = ExecClearTuple(state->ss.ss_ScanTupleSlot);

	return feed->next(feed->arg, slot) ? ExecStoreVirtualTuple(slot) : NULL;
}

static void
leave_feed(CustomScanState *state)
{
}

static const CustomExecMethods feed_exec_methods = {.CustomName = "GpuIndexFeed",
													.BeginCustomScan = begin_feed,
													.ExecCustomScan = execute_feed,
													.EndCustomScan = leave_feed,
													.ReScanCustomScan = leave_feed};

static Node *
create_feed(CustomScan *node)
{
	return gx_scan_state(sizeof(Feed), &feed_exec_methods);
}

static const CustomScanMethods feed_methods = {"GpuIndexFeed", create_feed};

static Plan *
plan_feed(const List *columns)
{
	CustomScan *scan = makeNode(CustomScan);
	Plan *plan = &scan->scan.plan;

	scan->methods = &feed_methods;
	plan->plan_width = list_length(columns) * COLUMN_WIDTH;
	for (int number = 1; number <= list_length(columns); number++)
	{
		TargetEntry *column = makeTargetEntry(list_nth(columns, number - 1), number, NULL, false);
		TargetEntry *target = flatCopyTargetEntry(column);

		target->expr = (Expr *) makeVarFromTargetEntry(INDEX_VAR, column);
		target->ressortgroupref = number;
		scan->custom_scan_tlist = lappend(scan->custom_scan_tlist, column);
		plan->targetlist = lappend(plan->targetlist, target);
	}
	return plan;
}

static bool
number_aggregates(Node *node, void *context)
{
	int *count = context;

	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, number_aggregates, count);
	((Aggref *) node)->aggno = ((Aggref *) node)->aggtransno = (*count)++;
	return false;
}

static Plan *
plan_agg(const GxCombination *combination)
{
	List *clauses = combination->clauses;
	AggStrategy strategy = clauses == NIL		? AGG_PLAIN
						   : combination->sorts ? AGG_SORTED
												: AGG_HASHED;
	Plan *below = plan_feed(combination->columns);
	List *columns = below->targetlist;
	List *targets = NIL;
	int count = 0;
	ListCell *cell;

	(void) number_aggregates((Node *) combination->combined, &count);
	foreach(cell, combination->combined)
		targets =
			lappend(targets, makeTargetEntry(lfirst(cell), (AttrNumber) (list_length(targets) + 1),
											 NULL, false));
	if (strategy == AGG_SORTED)
		below = &make_sort_from_sortclauses(clauses, below)->plan;
	return &make_agg(targets, NIL, strategy, AGGSPLIT_SIMPLE, list_length(clauses),
					 extract_grouping_cols(clauses, columns), extract_grouping_ops(clauses),
					 extract_grouping_collations(clauses, columns), NIL, NIL,
					 Max(combination->groups, 1), (Size) count * STATE_SIZE, below)
				->plan;
}

PlanState *
gx_combiner_open(const GxCombination *combination, EState *estate)
{
	PlanState *combiner = ExecInitNode(plan_agg(combination), estate, 0);
	PlanState *lowest = combiner;

	while (outerPlanState(lowest) != NULL)
		lowest = outerPlanState(lowest);
	((Feed *) lowest)->next = combination->next;
	((Feed *) lowest)->arg = combination->arg;
	return combiner;
}

void
gx_combiner_restart(PlanState *combiner)
{
	PlanState *below = outerPlanState(combiner);

	/* An Agg node keeps its groups unless it is told that some parameter has changed below it. */
	below->chgParam = bms_add_member(below->chgParam, 0);
	ExecReScan(combiner);
}
