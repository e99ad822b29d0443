/*
 * tail.c
 *	  Reads the rows that a ranking leaves tied at 0 from an ordinary plan; see plan/tail.c.
 *
 * That plan gives the TIDs of all rows that pass the quals. Those with a query word, which the
 * index has returned already, are told by their scores and skipped.
 */
#include "postgres.h"

#include "inverted/exec/state.h"
#include "scan/scan.h"

void
gx_tail_begin(GxTextScan *scan)
{
	EState *estate = scan->base.ss.ps.state;
	MemoryContext caller;

	if (scan->tail.plan != NULL)
		return;
	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	scan->tail.plan = ExecInitNode(linitial(scan->node->custom_plans), estate,
								   estate->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY);
	scan->base.custom_ps = list_make1(scan->tail.plan);
	MemoryContextSwitchTo(caller);
}

/* Reads the plan for the rows that score 0, and again for any whose NULL follows those. */
TupleTableSlot *
gx_tail_next(GxTextScan *scan)
{
	GxTail *tail = &scan->tail;

	while (tail->wanted > 0)
	{
		TupleTableSlot *tuple = ExecProcNode(tail->plan);
		NullableDatum score;
		bool isnull;

		if (TupIsNull(tuple))
		{
			if (tail->gives_nulls || !tail->met_null || scan->plan->order.nulls_first)
				break;
			tail->gives_nulls = true;
			ExecReScan(tail->plan);
			continue;
		}
		tuple = gx_tuple_at(scan, gx_tid_from_pointer((ItemPointer) DatumGetPointer(
									  slot_getattr(tuple, 1, &isnull))));
		score = gx_tuple_score(tuple);
		tail->met_null |= score.isnull;
		if (score.isnull ? tail->gives_nulls
						 : !tail->gives_nulls && DatumGetFloat8(score.value) == 0)
		{
			tail->wanted--;
			return tuple;
		}
	}
	tail->wanted = 0;
	return NULL;
}

bool
gx_tail_has(const GxTextScan *scan, const TupleTableSlot *tuple)
{
	NullableDatum score = gx_tuple_score(tuple);

	return score.isnull ? !scan->plan->order.nulls_first : DatumGetFloat8(score.value) == 0;
}

TupleTableSlot *
gx_tail_first(GxTextScan *scan)
{
	if (scan->tail.plan != NULL)
		ExecReScan(scan->tail.plan);
	gx_tail_begin(scan);
	scan->tail = (GxTail){.plan = scan->tail.plan,
						  .running = true,
						  .gives_nulls = scan->run.scores == GX_SCORES_NULL,
						  .wanted = scan->plan->tail_is_ordered ? scan->limit : HUGE_VAL};
	return gx_tail_next(scan);
}
