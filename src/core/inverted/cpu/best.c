/*
 * best.c
 *	  Keeps the best hits of a query so far, in a heap.
 *
 * Most rows that enter are displaced later, so a hit holds its segment and its row in place of its
 * TID and id until the search ends. Within a segment, rows order as their TIDs do.
 */
#include "core/inverted/cpu/best.h"
#include "core/sort.h"

static inline GxInvHit
waiting_hit(const GxInvScope *scope, uint32_t row, double score)
{
	return (GxInvHit){.tagged = row, .id = scope->reader - scope->readers, .score = score};
}

static inline GxTid
tid_of(const GxInvScope *scope, const GxInvHit *hit)
{
	const GxInvReader *reader = &scope->readers[hit->id];

	return gx_inv_tid(gx_inv_value(reader, &reader->directory->tids, (uint32_t) hit->tagged));
}

static inline bool
better(const GxInvScope *scope, const GxInvHit *a, const GxInvHit *b)
{
	if (a->score != b->score)
		return a->score > b->score;
	return a->id == b->id ? a->tagged < b->tagged : tid_of(scope, a) < tid_of(scope, b);
}

static inline bool
worse(const void *one, const void *other, const void *scope)
{
	return better(scope, other, one);
}

static GxInvHit *
heap_of(const GxInvBest *best)
{
	return (GxInvHit *) best->rows->bytes;
}

double
gx_inv_best_threshold(GxInvBest *best, const GxInvScope *scope, uint32_t row)
{
	GxInvHit tie;
	double floor;

	/* A store that loses a race leaves a lower floor, which still holds. */
	__atomic_load(scope->floor, &floor, __ATOMIC_RELAXED);
	if (best->threshold > floor)
		__atomic_store(scope->floor, &best->threshold, __ATOMIC_RELAXED);
	best->threshold = GX_MAX(best->threshold, floor);

	/* Ties go to the lower TID, so from some row on a score must beat the threshold. */
	tie = waiting_hit(scope, row, best->threshold);
	return best->full && better(scope, heap_of(best), &tie) ? nextafter(tie.score, HUGE_VAL)
															: tie.score;
}

/* Whether a row is visible, and after the query's resume point. */
static bool
is_wanted(const GxInvScope *scope, const GxInvHit *hit)
{
	const GxInvQuery *query = scope->query;
	const GxPageMask *mask = scope->request->mask;

	if ((query->flags & GX_INV_RESUME) && hit->score >= query->after_score &&
		(hit->score > query->after_score || tid_of(scope, hit) <= query->after_tid))
		return false;
	return gx_inv_all_visible(scope->reader, mask) ||
		   gx_page_mask_test(mask, tid_of(scope, hit)) != GX_HIDDEN;
}

bool
gx_inv_best_offer(GxInvBest *best, const GxInvScope *scope, uint32_t row, double score)
{
	GxInvHit hit = waiting_hit(scope, row, score);

	if (best->full && !better(scope, &hit, heap_of(best)))
		return false;
	if (!is_wanted(scope, &hit))
		return true;
	GX_ASSERT(best->full == (best->count == scope->query->limit));
	if (best->full)
		gx_heap_replace(GX_ITEMS(GxInvHit, worse, scope), heap_of(best), best->count, 0, &hit);
	else
	{
		*(GxInvHit *) gx_buffer_extend(best->rows, sizeof(hit)) = hit;
		if (++best->count < scope->query->limit)
			return true;
		best->full = true;
		gx_heap_make(GX_ITEMS(GxInvHit, worse, scope), heap_of(best), best->count);
	}
	best->threshold = GX_MAX(best->threshold, heap_of(best)->score);
	return true;
}

void
gx_inv_best_finish(const GxInvBest *best, const GxInvScope *scope, GxBuffer *hits)
{
	const GxInvHit *rows = heap_of(best);
	uint64_t fetched = 0;
	double floor;

	__atomic_load(scope->floor, &floor, __ATOMIC_RELAXED);
	for (uint64_t i = 0; i < best->count; i++)
	{
		GxInvHit *hit;

		for (; fetched < GX_MIN(i + GX_INV_HITS_AHEAD, best->count); fetched++)
			gx_inv_prefetch_hit(scope->request, &scope->readers[rows[fetched].id],
								(uint32_t) rows[fetched].tagged);
		if (rows[i].score < floor)
			continue;
		hit = gx_buffer_extend(hits, sizeof(GxInvHit));
		gx_inv_hit(scope->request, &scope->readers[rows[i].id], (uint32_t) rows[i].tagged, hit);
		hit->score = rows[i].score;
	}
}
