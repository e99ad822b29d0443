/*
 * best.c
 *	  Keeps the best hits of a query so far, in a heap.
 *
 * Most rows that enter are displaced later, so a hit holds its segment and its row in place of its
 * TID until the search ends. Within a segment, rows order as their TIDs do.
 */
#include "core/inverted/cpu/best.h"
#include "core/sort.h"

static inline GxInvHit
waiting_hit(const GxInvScope *scope, uint32_t row, GxInvRank rank)
{
	return (GxInvHit){.tagged = (uint64_t) (scope->reader - scope->readers) << 32 | row,
					  .tie = rank.tie,
					  .score = rank.score};
}

static inline const GxInvReader *
reader_of(const GxInvScope *scope, const GxInvHit *hit)
{
	return &scope->readers[hit->tagged >> 32];
}

static inline GxTid
tid_of(const GxInvScope *scope, const GxInvHit *hit)
{
	const GxInvReader *reader = reader_of(scope, hit);

	return gx_inv_tid(gx_inv_value(reader, &reader->directory->tids, (uint32_t) hit->tagged));
}

static inline bool
better(const GxInvScope *scope, const GxInvHit *a, const GxInvHit *b)
{
	if (a->score != b->score)
		return a->score > b->score;
	if (a->tie != b->tie)
		return a->tie > b->tie;
	return (a->tagged ^ b->tagged) >> 32 == 0 ? a->tagged < b->tagged
											  : tid_of(scope, a) < tid_of(scope, b);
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

static void
meet_floor(GxInvBest *best, const GxInvScope *scope)
{
	gx_inv_floor_pool(scope->floor, best->fresh, best->nfresh);
	best->nfresh = 0;
	best->threshold = gx_inv_floor_raise(scope->floor, best->threshold);
}

GxInvRank
gx_inv_best_mark(GxInvBest *best, const GxInvScope *scope)
{
	meet_floor(best, scope);
	return (GxInvRank){best->threshold, best->full && heap_of(best)->score == best->threshold
											? heap_of(best)->tie
											: 0};
}

bool
gx_inv_best_admits(const GxInvBest *best, const GxInvScope *scope, uint32_t row, GxInvRank rank)
{
	GxInvHit hit = waiting_hit(scope, row, rank);

	return rank.score >= best->threshold && !(best->full && better(scope, heap_of(best), &hit));
}

double
gx_inv_best_threshold(GxInvBest *best, const GxInvScope *scope, uint32_t row)
{
	GxInvRank mark = gx_inv_best_mark(best, scope);

	/* Ties go to the lower TID, so from some row on a score must beat the threshold. */
	return gx_inv_best_admits(best, scope, row, mark) ? mark.score
													  : nextafter(mark.score, HUGE_VAL);
}

/* Whether a row is visible, and after the query's resume point. */
static bool
is_wanted(const GxInvScope *scope, GxInvHit hit)
{
	const GxPageMask *mask = scope->request->mask;

	if (!(scope->query->flags & GX_INV_RESUME) && gx_inv_all_visible(scope->reader, mask))
		return true;
	hit.tagged = tid_of(scope, &hit);
	return gx_inv_is_after_resume(scope->query, &hit,
								  scope->request->header.flags & GX_INV_SORTED) &&
		   (mask == NULL || gx_page_mask_test(mask, hit.tagged) != GX_HIDDEN);
}

bool
gx_inv_best_offer_rank(GxInvBest *best, const GxInvScope *scope, uint32_t row, GxInvRank rank)
{
	GxInvHit hit = waiting_hit(scope, row, rank);

	if (best->full && !better(scope, &hit, heap_of(best)))
		return false;
	if (!is_wanted(scope, hit))
		return true;
	best->fresh[best->nfresh++] = rank.score;
	if (best->nfresh == GX_INV_FRESH_SCORES)
		meet_floor(best, scope);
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
gx_inv_best_finish(GxInvBest *best, const GxInvScope *scope, GxBuffer *hits)
{
	const GxInvHit *rows = heap_of(best);
	uint64_t fetched = 0;

	meet_floor(best, scope);
	for (uint64_t i = 0; i < best->count; i++)
	{
		GxInvHit *hit;

		for (; fetched < GX_MIN(i + GX_INV_HITS_AHEAD, best->count); fetched++)
			gx_inv_prefetch_hit(scope->request, reader_of(scope, &rows[fetched]),
								(uint32_t) rows[fetched].tagged);
		if (rows[i].score < best->threshold)
			continue;
		hit = gx_buffer_extend(hits, sizeof(GxInvHit));
		gx_inv_hit(scope->request, reader_of(scope, &rows[i]), (uint32_t) rows[i].tagged, hit);
		hit->score = rows[i].score;
		if (scope->request->header.flags & GX_INV_SORTED)
			hit->tie = rows[i].tie;
	}
}
