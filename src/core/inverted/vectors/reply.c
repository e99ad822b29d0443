/*
 * reply.c
 *	  Keeps the candidates that may be in an answer, whichever others an executor found too.
 */
#include "core/inverted/sort.h"
#include "core/inverted/vectors/search.h"

/* A reply encloses vectors up to this size. The backend reads any others from the index. */
#define ENCLOSED_BYTES ((size_t) 16 << 20)

/* Each vector misses the caches, so threads share the copying out, in pieces of about this size. */
#define PIECE_BYTES ((size_t) 256 << 10)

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

/* Gives the vectors that the backend will need their places in the reply's bytes, from *size on. */
static void
place_vectors(const GxInvRequest *request, const GxInvReader *readers, const GxInvQuery *query,
			  GxVecCandidate *candidates, size_t count, uint32_t *size)
{
	bool *unsettled = GX_NEW(bool, count);

	gx_vec_find_unsettled(candidates, count, query, request->header.flags, unsettled);
	for (size_t i = 0; i < count && *size < ENCLOSED_BYTES; i++)
	{
		GxVecCandidate *candidate = &candidates[i];

		if (!unsettled[i])
			continue;
		candidate->vector =
			(GxInvString){*size, gx_vec_size(&readers[candidate->segment], gx_vec_space(request),
											 candidate->row)};
		*size += candidate->vector.size;
	}
	gx_free(unsettled);
}

typedef struct Enclosing
{
	GxVecSpace space;
	const GxInvReader *readers;
	const GxVecCandidate *candidates;
	uint8_t *bytes;
} Enclosing;

static void
enclose(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Enclosing *enclosing = arg;

	for (uint64_t i = begin; i < end; i++)
	{
		const GxVecCandidate *candidate = &enclosing->candidates[i];

		if (candidate->vector.size > 0)
			gx_vec_copy(&enclosing->readers[candidate->segment], enclosing->space, candidate->row,
						enclosing->bytes + candidate->vector.offset);
	}
}

void
gx_vec_reply_write(GxJob *job, const GxInvRequest *request, const GxInvReader *readers,
				   GxBuffer *found)
{
	uint64_t nqueries = request->nqueries;
	uint64_t *ends = GX_NEW_ZERO(uint64_t, nqueries + 1);
	GxVecSpace space = nqueries > 0 ? gx_vec_space(request) : (GxVecSpace){0};
	uint32_t enclosed = 0;
	GxVecCandidate *candidates;
	GxVecReply *reply;
	uint64_t total, size;

	for (uint32_t q = 0; q < nqueries; q++)
	{
		GxVecCandidate *own = (GxVecCandidate *) found[q].bytes;
		double floor;
		size_t count =
			gx_vec_prune(own, found[q].sink.size / sizeof(*own), &request->queries[q], &floor);

		place_vectors(request, readers, &request->queries[q], own, count, &enclosed);
		ends[q + 1] = ends[q] + count;
	}
	total = ends[nqueries];
	size = sizeof(GxVecReply) + nqueries * sizeof(uint64_t) + total * sizeof(GxVecCandidate) +
		   enclosed;
	gx_inv_check_reply_size(size);
	reply = job->place_reply != NULL ? job->place_reply(job, size)
									 : gx_buffer_extend(&job->reply, size);
	reply->nqueries = nqueries;
	memcpy(reply->ends, ends + 1, nqueries * sizeof(uint64_t));
	candidates = gx_vec_reply_candidates(reply);
	for (uint32_t q = 0; q < nqueries; q++)
		if (ends[q + 1] > ends[q])
			memcpy(candidates + ends[q], found[q].bytes,
				   (ends[q + 1] - ends[q]) * sizeof(GxVecCandidate));
	gx_parallel_for(total, total / (enclosed / PIECE_BYTES + 1) + 1, enclose,
					&(Enclosing){space, readers, candidates, (uint8_t *) (candidates + total)});
	gx_free(ends);
}
