/*
 * reply.c
 *	  Keeps the candidates that may be in an answer, whichever others an executor found too.
 */
#include "core/inverted/sort.h"
#include "core/inverted/vectors/search.h"

/* A reply encloses vectors up to this size. The backend reads any others from the index. */
#define ENCLOSED_BYTES ((size_t) 16 << 20)

static inline GxTid
tid_of(const GxVecCandidate *candidate)
{
	return gx_inv_tid(candidate->hit.tagged);
}

static bool
lower_tid(void *candidates, uint32_t one, uint32_t other)
{
	return tid_of((GxVecCandidate *) candidates + one) <
		   tid_of((GxVecCandidate *) candidates + other);
}

static void
sort_by_low(GxVecCandidate *candidates, size_t count)
{
	GxVecCandidate *unsorted;
	GxInvKeyed *order;

	if (count < 2)
		return;
	unsorted = gx_alloc(count * (sizeof(GxVecCandidate) + sizeof(GxInvKeyed)));
	order = (GxInvKeyed *) (unsorted + count);
	memcpy(unsorted, candidates, count * sizeof(GxVecCandidate));

	/* Adding 0 makes a -0 tie with 0. */
	for (uint32_t i = 0; i < count; i++)
		order[i] = (GxInvKeyed){~gx_inv_double_key(unsorted[i].bounds.low + 0.0), i};
	gx_inv_sort(order, count, lower_tid, unsorted);
	for (size_t i = 0; i < count; i++)
		candidates[i] = unsorted[order[i].item];
	gx_free(unsorted);
}

static inline bool
is_new(const GxInvQuery *query, const GxVecCandidate *candidate, double score)
{
	return gx_vec_is_new(query, score, tid_of(candidate));
}

size_t
gx_vec_prune(GxVecCandidate *candidates, size_t count, const GxInvQuery *query, double *floor)
{
	GxTid last_tid = UINT64_MAX;
	uint64_t sure = 0;
	size_t kept = 0;

	sort_by_low(candidates, count);
	*floor = GX_INV_NULL_SCORE;
	for (size_t i = 0; i < count; i++)
	{
		GxVecCandidate candidate = candidates[i];

		if (!is_new(query, &candidate, candidate.bounds.low) ||
			gx_inv_ranks_before(*floor, last_tid, candidate.bounds.high, tid_of(&candidate)))
			continue;
		candidates[kept++] = candidate;
		if (is_new(query, &candidate, candidate.bounds.high) && ++sure == query->limit)
		{
			*floor = candidate.bounds.low;
			last_tid = tid_of(&candidate);
		}
	}
	return kept;
}

/*
 * Bounds that overlap no others already give a row its place. A score that is known to be 0 is
 * still computed for those who read it, since it has a sign.
 */
void
gx_vec_find_unsettled(const GxVecCandidate *candidates, size_t count, const GxInvQuery *query,
					  uint32_t flags, bool *unsettled)
{
	double later_high = GX_INV_NULL_SCORE;

	for (size_t i = count; i-- > 0;)
	{
		GxVecBounds bounds = candidates[i].bounds;
		bool overlaps = later_high >= bounds.low ||
						(i > 0 && bounds.high >= candidates[i - 1].bounds.low) ||
						!is_new(query, &candidates[i], bounds.high);

		unsettled[i] = flags & GX_VEC_ORDER_ONLY ? overlaps && bounds.low != bounds.high
												 : bounds.low != bounds.high || bounds.low == 0;
		later_high = GX_MAX(later_high, bounds.high);
	}
}

/* Appends the vectors that the backend will need, from the reply's candidate first on. */
static void
enclose(GxJob *job, const GxInvRequest *request, const GxInvReader *readers, uint32_t query,
		size_t first, size_t count)
{
	const GxVecReply *reply = (GxVecReply *) job->reply.bytes;
	size_t start = gx_vec_reply_bytes(reply) - job->reply.bytes;
	bool *unsettled = GX_NEW(bool, count);

	gx_vec_find_unsettled(gx_vec_reply_candidates(reply) + first, count, &request->queries[query],
						  request->header.flags, unsettled);
	for (size_t i = 0; i < count && job->reply.sink.size - start < ENCLOSED_BYTES; i++)
	{
		GxVecCandidate candidate =
			gx_vec_reply_candidates((GxVecReply *) job->reply.bytes)[first + i];
		GxInvString vector;

		if (!unsettled[i])
			continue;
		vector = gx_vec_copy(&readers[candidate.segment], gx_vec_space(request), candidate.row,
							 &job->reply);
		vector.offset -= (uint32_t) start;
		gx_vec_reply_candidates((GxVecReply *) job->reply.bytes)[first + i].vector = vector;
	}
	gx_free(unsettled);
}

void
gx_vec_reply_write(GxJob *job, const GxInvRequest *request, const GxInvReader *readers,
				   GxBuffer *found)
{
	uint64_t nqueries = request->nqueries;
	uint64_t *ends = GX_NEW_ZERO(uint64_t, nqueries + 1);

	for (uint32_t q = 0; q < nqueries; q++)
	{
		double floor;

		ends[q + 1] = ends[q] + gx_vec_prune((GxVecCandidate *) found[q].bytes,
											 found[q].sink.size / sizeof(GxVecCandidate),
											 &request->queries[q], &floor);
	}
	gx_inv_check_reply_size(ends[nqueries] * sizeof(GxVecCandidate) + 2 * ENCLOSED_BYTES);
	gx_sink_write(&job->reply.sink, &nqueries, sizeof(nqueries));
	gx_sink_write(&job->reply.sink, ends + 1, nqueries * sizeof(uint64_t));
	for (uint32_t q = 0; q < nqueries; q++)
		gx_sink_write(&job->reply.sink, found[q].bytes,
					  (ends[q + 1] - ends[q]) * sizeof(GxVecCandidate));
	for (uint32_t q = 0; q < nqueries; q++)
		enclose(job, request, readers, q, ends[q], ends[q + 1] - ends[q]);
	gx_free(ends);
}
