/*
 * hits.c
 *	  Turns the hits of a custom scan's search into tuples, with or without the table.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/inverted/vectors/measure.h"
#include "inverted/exec/state.h"

/* Hits whose visibility is checked together, so that a LIMIT leaves the rest alone. */
#define VISIBILITY_STEP 1024

#define ST_SORT sort_by_tid
#define ST_ELEMENT_TYPE GxInvHit
#define ST_COMPARE(a, b)                                                                           \
	((gx_inv_tid((a)->tagged) > gx_inv_tid((b)->tagged)) -                                         \
	 (gx_inv_tid((a)->tagged) < gx_inv_tid((b)->tagged)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Whether a hit's score has to be computed from its row. */
static inline bool
lacks_score(const GxTextScan *scan, const GxInvHit *hit)
{
	return scan->run.scores == GX_SCORES_NONE ||
		   (scan->run.scores == GX_SCORES_BUT_ZERO && hit->score == 0);
}

/* What the index computed of a hit: its score. A counting scan's row has no cell. */
static inline NullableDatum
computed_for(const GxTextScan *scan, const GxInvHit *hit)
{
	double score = 0.0 - hit->score; /* unlike a negation, this makes no -0 */

	if (scan->plan->shape == GX_SHAPE_COUNT)
		return (NullableDatum){.isnull = true};
	if (scan->plan->order.is_distance)
		score = gx_vec_distance_of(hit->score);
	return (NullableDatum){Float8GetDatum(scan->plan->order.descending ? -score : score),
						   scan->run.scores == GX_SCORES_NULL || hit->score == GX_INV_NULL_SCORE};
}

static bool
must_fetch(const GxTextScan *scan, const GxInvHit *hits, size_t count)
{
	if (scan->reads_heap || scan->run.scores == GX_SCORES_NONE)
		return true;
	for (size_t i = 0; scan->run.scores == GX_SCORES_BUT_ZERO && i < count; i++)
		if (lacks_score(scan, &hits[i]))
			return true;
	for (size_t i = 0; scan->run.nulls_may_fail && i < count; i++)
		if (computed_for(scan, &hits[i]).isnull)
			return true;
	return false;
}

/* Gets more hits from the cursor. Those that came by score but need no order get the table's. */
static void
next_piece(GxTextScan *scan)
{
	if (scan->run.cells != NULL)
	{
		scan->unchecked = scan->run.cells->hits;
		scan->nunchecked = scan->run.cells->nhits;
		scan->run.cells->nhits = 0;
		return;
	}
	scan->nunchecked = gx_ranked_next(scan->run.cursors, &scan->unchecked);
	if (scan->plan->shape == GX_SHAPE_ROWS && scan->uses_computed)
		sort_by_tid(scan->unchecked, scan->nunchecked);
}

/* Hands some hits to the fetcher, or makes the visible ones ready. Returns false at the end. */
static bool
next_step(GxTextScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	GxInvHit *hits;
	size_t count;

	if (scan->nunchecked == 0)
		next_piece(scan);
	hits = scan->unchecked;
	count = Min(scan->nunchecked, VISIBILITY_STEP);
	scan->fetching = count > 0 && must_fetch(scan, hits, count);
	if (scan->fetching)
	{
		gx_scan_open_heap(scan);
		gx_fetcher_start(scan->fetcher, hits, count);
	}
	else
	{
		scan->ready = hits;
		scan->nready = gx_searcher_keep_visible(scan->searchers.own, hits, count, false);
	}
	scan->unchecked += count;
	scan->nunchecked -= count;
	MemoryContextSwitchTo(caller);
	return count > 0;
}

TupleTableSlot *
gx_next_hit(GxTextScan *scan)
{
	do
	{
		const GxInvHit *hit;

		if (scan->nready > 0)
		{
			scan->nready--;
			hit = scan->ready++;
			return gx_tuple_from_index(scan, gx_hit_id(scan, hit), computed_for(scan, hit));
		}
		while (scan->fetching && (hit = gx_fetcher_next(scan->fetcher)) != NULL)
		{
			NullableDatum computed = computed_for(scan, hit);
			TupleTableSlot *tuple = gx_tuple_from_row(
				scan, scan->row, lacks_score(scan, hit) ? NULL : &computed, scan->run.recheck);

			if (tuple != NULL)
				return tuple;
		}
		CHECK_FOR_INTERRUPTS();
	} while (next_step(scan));
	return NULL;
}
