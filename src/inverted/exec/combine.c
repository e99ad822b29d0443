/*
 * combine.c
 *	  Gives the rows of a ranked scan in order, also where one search cannot.
 *
 * A sum over several indexes is merged from a search of each. Weights that the index cannot use
 * make the scan sort all rows. And the rows without a query word, which all tie, may come from an
 * ordinary plan, the tail; see tail.c. Each of these picks a TID, whose row is then read.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "core/inverted/vectors/measure.h"
#include "inverted/exec/state.h"
#include "scan/scan.h"

/* The columns of what is sorted. */
#define SORTED_SCORE 1
#define SORTED_TID 2

/* A GxRowScorer. Only the scan's own index has tested the conditions, so any row is rechecked. */
static bool
score_row(void *arg, const GxInvHit *hit, double *score, GxTid *tid)
{
	GxTextScan *scan = arg;
	const TupleTableSlot *tuple;
	NullableDatum sum;

	gx_fetcher_start(scan->fetcher, hit, 1);
	if (gx_fetcher_next(scan->fetcher) == NULL ||
		(tuple = gx_tuple_from_row(scan, scan->row, NULL, true)) == NULL)
		return false;
	sum = gx_tuple_score(tuple);
	*score = sum.isnull ? GX_INV_NULL_SCORE
						: DatumGetFloat8(sum.value) * (scan->plan->order.descending ? 1 : -1) +
							  scan->run.offset;
	*tid = gx_tid_from_pointer(&tuple->tts_tid);
	return true;
}

static TupleTableSlot *
next_merged(GxTextScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	const GxPlannedOrder *order = &scan->plan->order;
	bool found;
	GxTid tid;

	gx_scan_open_heap(scan);
	if (scan->merge == NULL)
		scan->merge =
			gx_merge_open(scan->run.cursors, order->nparts, order->nulls_first, score_row, scan);
	found = gx_merge_next(scan->merge, &tid);
	MemoryContextSwitchTo(caller);
	return found ? gx_tuple_at(scan, tid) : NULL;
}

static void
begin_sort(GxTextScan *scan)
{
	EState *estate = scan->base.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	AttrNumber key = SORTED_SCORE;
	Oid order =
		scan->plan->order.descending ? get_commutator(Float8LessOperator) : Float8LessOperator;
	Oid collation = InvalidOid;
	bool nulls_first = scan->plan->order.nulls_first;

	if (scan->sorted == NULL)
		scan->sorted = ExecInitExtraTupleSlot(
			estate, gx_scan_descriptor((Oid[]){FLOAT8OID, INT8OID}, SORTED_TID),
			&TTSOpsMinimalTuple);
	scan->sorter = tuplesort_begin_heap(scan->sorted->tts_tupleDescriptor, 1, &key, &order,
										&collation, &nulls_first, work_mem, NULL, TUPLESORT_NONE);
	MemoryContextSwitchTo(caller);
}

static void
sort_hits(GxTextScan *scan)
{
	const TupleTableSlot *tuple;

	begin_sort(scan);
	while ((tuple = gx_next_hit(scan)) != NULL)
	{
		NullableDatum score = gx_tuple_score(tuple);
		TupleTableSlot *entry = ExecClearTuple(scan->sorted);

		entry->tts_values[SORTED_SCORE - 1] = score.value;
		entry->tts_isnull[SORTED_SCORE - 1] = score.isnull;
		entry->tts_values[SORTED_TID - 1] = Int64GetDatum(gx_tid_from_pointer(&tuple->tts_tid));
		entry->tts_isnull[SORTED_TID - 1] = false;
		tuplesort_puttupleslot(scan->sorter, ExecStoreVirtualTuple(entry));
	}
	tuplesort_performsort(scan->sorter);
}

static TupleTableSlot *
next_sorted(GxTextScan *scan)
{
	bool isnull;

	if (scan->sorter == NULL)
		sort_hits(scan);
	if (!tuplesort_gettupleslot(scan->sorter, true, false, scan->sorted, NULL))
		return NULL;
	return gx_tuple_at(scan,
					   (GxTid) DatumGetInt64(slot_getattr(scan->sorted, SORTED_TID, &isnull)));
}

/*
 * NaN is greater than any number, and so is 1 - NaN. So it may fail a threshold that the rows after
 * it pass, or pass one that those before it fail. Returns the tuple with which the scan goes on.
 */
static TupleTableSlot *
past_threshold(GxTextScan *scan, TupleTableSlot *tuple)
{
	Datum *distance = &tuple->tts_values[tuple->tts_nvalid - 1];

	if (isnan(DatumGetFloat8(*distance)))
		return scan->plan->order.nan_first ? tuple : NULL;
	*distance = Float8GetDatum(NAN);
	if (scan->plan->order.nan_first || scan->run.nulls_may_fail ||
		scan->plan->order.parts->metric == GX_VEC_EUCLIDEAN ||
		gx_tuple_fails(scan, GX_EXPRS_THRESHOLDS, false))
		return NULL;
	gx_cursor_skip(&scan->run.cursors->cursor, -GX_VEC_INFINITE_SCORE);
	scan->nunchecked = scan->nready = 0;
	scan->fetching = false;
	return gx_next_hit(scan);
}

TupleTableSlot *
gx_next_ranked(GxTextScan *scan)
{
	TupleTableSlot *tuple;

	if (scan->tail.running)
		return gx_tail_next(scan);
	if (scan->run.yield == GX_YIELD_SORTED)
		tuple = next_sorted(scan);
	else
	{
		tuple = scan->run.yield == GX_YIELD_MERGED ? next_merged(scan) : gx_next_hit(scan);
		if (tuple != NULL && scan->node->custom_plans != NIL && gx_tail_has(scan, tuple))
			return gx_tail_first(scan);
	}

	/* After a score that is too low, all will be. */
	if (tuple == NULL || !gx_tuple_fails(scan, GX_EXPRS_THRESHOLDS, false))
		return tuple;
	return scan->plan->order.is_distance ? past_threshold(scan, tuple) : NULL;
}
