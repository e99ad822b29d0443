/*
 * rank.cu
 *	  Finds the best rows of searches with few terms, reading as few postings as it can (MaxScore).
 *
 * A row is a candidate of the first list that holds it, in the order of prepare.cu, and earns its
 * other points by probing the later lists. The lists are read one after another, so the rare terms
 * set the threshold, and the search ends where the lists that are left cannot reach it together.
 * If every match holds all the terms, it ends with the first list.
 * A pattern is one list, which unite.cu has made.
 *
 * The blocks of a search take its postings from a shared cursor, one for each thread. Those that
 * pass the screen queue up until every thread has one to score. A wave's first blocks go to
 * different searches, and later ones join the searches that are still running. Bound by the latency
 * of the probes, which mostly hit the L2 cache.
 */
#include "inverted/sorted.cuh"

#define THREADS GX_INV_TOP_THREADS
#define QUEUE_SIZE (2 * THREADS)

struct Candidate
{
	uint32_t source;
	uint32_t posting;
};

/* The row of a source's posting. This and the next set *posting only for a stored list. */
static __device__ uint32_t
source_row(const GxInvSource &source, uint32_t number, GxInvPosting *posting)
{
	if (source.frequencies != nullptr)
		return ((const uint32_t *) source.list.bytes)[number];
	*posting = source.list.posting(number);
	return posting->row();
}

static __device__ bool
source_holds(const GxInvSource &source, const GxInvDeviceSegment &segment, uint32_t row,
			 GxInvPosting *posting)
{
	if (source.frequencies != nullptr)
		return source.frequencies[row - segment.first_row] > 0;
	return source.list.find(row, posting);
}

static __device__ int64_t
source_points(const GxInvSearch &search, const GxInvSource &source, uint32_t s,
			  const GxInvPosting &posting, uint32_t row)
{
	const GxInvDeviceSegment &segment = search.segments[s];
	uint32_t frequency = source.frequencies != nullptr ? source.frequencies[row - segment.first_row]
													   : posting.frequency();

	return gx_inv_points(&search.parts[source.part], source.weight, frequency,
						 (uint32_t) segment.code(segment.values(source.column), row));
}

/* Finds the posting at a position in the search's lists, unless the search ends before it. */
static __device__ bool
locate(const GxInvSearch &search, uint64_t position, float least, Candidate *candidate)
{
	uint32_t count = search.nleading * search.nsegments;
	uint32_t source =
		gx_first_where(count, [&](uint32_t i) { return __ldg(&search.source_ends[i]) > position; });

	if (source == count ||
		__uint_as_float(__ldg(&search.progress->reach[source / search.nsegments])) < least)
		return false;
	*candidate = {source,
				  (uint32_t) (position - (source == 0 ? 0 : search.source_ends[source - 1]))};
	return true;
}

/*
 * The cheap test: whether a row is wanted, and could be among the best if it held every later term.
 */
static __device__ bool
screen(const GxInvSearch &search, Candidate candidate, float least)
{
	const GxInvSource &source = search.sources[candidate.source];
	uint32_t s = candidate.source % search.nsegments;

	if (source.ceiling < least)
		return false;

	GxInvPosting posting = {};
	uint32_t row = source_row(source, candidate.posting, &posting);

	return gx_inv_row_admitted(search, s, row) &&
		   (source.rest >= least ||
			(float) source_points(search, source, s, posting, row) * source.scale + source.rest >=
				least);
}

/* Whether one of the lists before a candidate's own holds its row. */
static __device__ bool
belongs_earlier(const GxInvSearch &search, Candidate candidate, uint32_t s, uint32_t row)
{
	GxInvPosting posting;

	for (uint32_t i = candidate.source; i >= search.nsegments;)
	{
		i -= search.nsegments;
		if (source_holds(search.sources[i], search.segments[s], row, &posting))
			return true;
	}
	return false;
}

/* Scores a candidate, giving up as soon as it falls behind. Returns whether it kept up. */
template <bool sorted>
static __device__ bool
evaluate(const GxInvTop &top, Candidate candidate, uint32_t least_bin, GxInvScored *scored)
{
	const GxInvSearch &search = top.search;
	uint32_t s = candidate.source % search.nsegments;
	GxInvPosting posting = {};
	uint32_t row = source_row(search.sources[candidate.source], candidate.posting, &posting);
	float least = top.least_estimate(least_bin);
	float estimate = 0;
	int64_t points[GX_INV_MAX_PARTS];

	for (uint32_t p = 0; p < search.query.nparts; p++)
		points[p] = 0;
	for (uint32_t i = candidate.source; i < search.nscored * search.nsegments;
		 i += search.nsegments)
	{
		GxInvSource source = search.sources[i];

		if (i == candidate.source || source_holds(source, search.segments[s], row, &posting))
		{
			int64_t earned = source_points(search, source, s, posting, row);

			points[source.part] += earned;
			estimate += (float) earned * source.scale;
		}
		if (estimate + source.rest < least)
			return false;
	}
	*scored = {0, s, row};
	if (!sorted)
		scored->score = gx_inv_row_score(search, s, row, [&](uint32_t p) { return points[p]; });
	return (sorted ? gx_inv_row_scores(search, points) && gx_inv_rank_row(search, points, scored)
				   : scored->score > 0) &&
		   top.within_reach(scored->score, least_bin) &&
		   !belongs_earlier(search, candidate, s, row);
}

/* Sorted searches have a kernel of their own, so that the others spend no registers on keys. */
template <bool sorted>
static __global__ void
__launch_bounds__(THREADS, GX_INV_TOP_BLOCKS)
	rank_searches(const GxInvSearch *searches, uint32_t nsearches, const volatile int *canceled)
{
	__shared__ Candidate queue[QUEUE_SIZE];
	__shared__ uint32_t queue_end;
	__shared__ uint64_t first_position;
	const GxInvSearch &search = gx_inv_share_search(&searches[blockIdx.x % nsearches]);

	if (search.method != GX_INV_RANK || search.sorted() != sorted)
		return;

	GxInvTop top(search, gx_shared_memory());
	uint32_t queue_start = 0;
	uint32_t queued = 0;

	if (threadIdx.x == 0)
		queue_end = 0;
	for (bool more = true; more || queued > 0;)
	{
		uint32_t least_bin = top.floor_bin();

		if (more)
		{
			bool stop = threadIdx.x == GX_WARP && *canceled != 0;

			if (threadIdx.x == 0)
				first_position = atomicAdd(&search.progress->cursor, (unsigned long long) THREADS);
			__syncthreads();

			Candidate candidate;
			float least = top.least_estimate(least_bin);
			bool found = locate(search, first_position + threadIdx.x, least, &candidate);
			bool passed = found && screen(search, candidate, least);

			if (passed)
				queue[atomicAdd(&queue_end, 1u) % QUEUE_SIZE] = candidate;
			queued += __syncthreads_count(passed);
			more = __syncthreads_and(found && !stop);
		}
		if (queued >= THREADS || (queued > 0 && !more))
		{
			uint32_t taken = min(queued, (uint32_t) THREADS);
			GxInvScored scored = {};
			bool have = threadIdx.x < taken &&
						evaluate<sorted>(top, queue[(queue_start + threadIdx.x) % QUEUE_SIZE],
										 least_bin, &scored);

			top.offer(have, scored);
			queue_start += taken;
			queued -= taken;
		}
	}
	top.hand_in();
}

void
gx_inv_launch_rank(GxInvWave *wave)
{
	if (wave->sorted_by_terms < wave->by_method[GX_INV_RANK])
		gx_inv_launch_top(wave, GX_INV_RANK, rank_searches<false>);
	if (wave->sorted_by_terms > 0)
		gx_inv_launch_top(wave, GX_INV_RANK, rank_searches<true>);
}
