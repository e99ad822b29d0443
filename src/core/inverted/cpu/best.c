/*
 * best.c
 *	  Keeps the best hits of a query so far, in a heap.
 */
#include "core/inverted/cpu/best.h"

static inline bool
better(const GxInvHit *a, const GxInvHit *b)
{
	return gx_inv_ranks_before(a->score, gx_inv_tid(a->tagged), b->score, gx_inv_tid(b->tagged));
}

static void
sift_down(GxInvHit *heap, uint64_t count, uint64_t at, GxInvHit hit)
{
	for (uint64_t child = 2 * at + 1; child < count; child = 2 * at + 1)
	{
		child += child + 1 < count && better(&heap[child], &heap[child + 1]);
		if (!better(&hit, &heap[child]))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = hit;
}

static GxInvHit *
heap_of(const GxInvBest *best)
{
	return (GxInvHit *) best->hits->bytes + best->first;
}

bool
gx_inv_best_offer(GxInvBest *best, const GxInvScope *scope, uint32_t row, double score)
{
	const GxInvQuery *query = scope->query;
	bool resumes = (query->flags & GX_INV_RESUME) != 0;
	GxInvHit hit;
	GxTid tid;

	if (resumes && score > query->after_score)
		return true;
	tid = gx_inv_tid(gx_inv_value(scope->reader, &scope->reader->directory->tids, row));
	if (best->full &&
		!gx_inv_ranks_before(score, tid, best->threshold, gx_inv_tid(heap_of(best)->tagged)))
		return false;
	if ((resumes && !gx_inv_ranks_before(query->after_score, query->after_tid, score, tid)) ||
		!gx_inv_hit(scope->request, scope->reader, row, &hit))
		return true;

	hit.score = score;
	if (best->full)
		sift_down(heap_of(best), best->count, 0, hit);
	else
	{
		gx_sink_write(&best->hits->sink, &hit, sizeof(hit));
		if (++best->count < query->limit)
			return true;
		best->full = true;
		for (uint64_t at = best->count / 2; at-- > 0;)
			sift_down(heap_of(best), best->count, at, heap_of(best)[at]);
	}
	best->threshold = heap_of(best)->score;
	return true;
}
