/*
 * prepare.cu
 *	  Looks up a wave's terms, and puts the lists of ranked searches in order.
 *
 * A block owns a search or a share of its lists, and a thread one term in one segment. Bound by the
 * latency of the chain from term to bucket to entry to skip table.
 */
#include <cub/block/block_scan.cuh>

#include "inverted/batch.cuh"

#define THREADS 128

/* Searches with many lists get more blocks, up to this many in a wave. */
#define MOST_BLOCKS 1024

GX_STATIC_ASSERT(GX_INV_RANK_TERMS <= THREADS);

/* Looks up one of so many shares of the lists. */
static __device__ void
find_lists(const GxInvSearch &search, size_t share, size_t shares)
{
	for (size_t i = share * THREADS + threadIdx.x;
		 i < (size_t) search.query.nterms * search.nsegments; i += shares * THREADS)
	{
		const GxInvDeviceSegment &segment = search.segments[i % search.nsegments];
		size_t t = i / search.nsegments;
		GxInvTerm term = search.terms[t];

		search.lists[i] = segment.gathered != nullptr
							  ? segment.gathered[segment.distinct[search.query.first_term + t]]
							  : gx_inv_list(segment, term.column,
											gx_inv_device_find(segment, term, search.bytes));
	}
}

static __device__ void
reset_progress(const GxInvSearch &search)
{
	for (uint32_t i = threadIdx.x; i < sizeof(GxInvProgress) / sizeof(uint32_t); i += THREADS)
		((uint32_t *) search.progress)[i] =
			i * sizeof(uint32_t) == offsetof(GxInvProgress, floor_bin)
				? search.bin(search.least_score)
				: 0;
}

/* The source of a term in a segment, without its bounds. */
static __device__ GxInvSource
open_source(const GxInvSearch &search, uint32_t t, uint32_t s)
{
	const GxInvStep *step = search.sums;

	if (search.terms[t].kind == GX_INV_WHOLE)
		return {search.list(t, s)};
	while (step->arg != t)
		step++;
	if (step->united == nullptr)
		return {};

	GxInvSum sum = search.sum(step, s);

	return {{(const uint8_t *) sum.rows, nullptr, 0, *sum.count}, sum.frequencies};
}

/* From a term's points to an estimate. */
static __device__ float
term_scale(const GxInvSearch &search, const GxInvTerm &term)
{
	return (float) (search.parts[term.part].unit * search.parts[term.part].factor * search.scale);
}

/* The most that a term adds to the estimate of a row in a segment. */
static __device__ float
source_bound(const GxInvSearch &search, const GxInvSource &source)
{
	if (source.list.count == 0)
		return 0;
	return source.weight * source.scale *
		   (source.frequencies != nullptr
				? 1
				: gx_inv_bound_saturation(&search.parts[source.part], source.list.bound()));
}

/* Lists the query's scored terms. */
static __device__ void
list_scored(const GxInvSearch &search, uint32_t *scored)
{
	__shared__ uint32_t count;

	if (threadIdx.x == 0)
		count = 0;
	__syncthreads();
	for (uint32_t t = threadIdx.x; t < search.query.nterms; t += THREADS)
		if (search.terms[t].part != GX_INV_NO_PART)
			scored[atomicAdd(&count, 1u)] = t;
	__syncthreads();
}

/*
 * Ranks the lists of some segments by how much of an estimate each posting may bring, so that
 * the long, cheap lists come last, where they are never read. A thread owns a list.
 */
static __device__ void
order_sources(const GxInvSearch &search, const uint32_t *scored, uint32_t first_segment)
{
	__shared__ float bounds[THREADS];
	__shared__ float yields[THREADS];
	uint32_t first = threadIdx.x - threadIdx.x % search.nscored;
	uint32_t s = first_segment + threadIdx.x / search.nscored;
	bool busy = s < search.nsegments && first + search.nscored <= THREADS;
	GxInvSource source = {};

	if (busy)
	{
		uint32_t t = scored[threadIdx.x - first];
		GxInvTerm term = search.terms[t];

		source = open_source(search, t, s);
		source.weight = term.weight;
		source.scale = term_scale(search, term);
		source.part = term.part;
		source.column = term.column;
		bounds[threadIdx.x] = fmaxf(source_bound(search, source), 0);
		yields[threadIdx.x] = bounds[threadIdx.x] / (float) max(source.list.count, 1u);
	}
	__syncthreads();
	if (busy)
	{
		uint32_t rank = 0;

		for (uint32_t i = first; i < first + search.nscored; i++)
		{
			if (yields[i] > yields[threadIdx.x] ||
				(yields[i] == yields[threadIdx.x] && i < threadIdx.x))
				rank++;
			else if (i != threadIdx.x)
				source.rest += bounds[i];
		}
		source.ceiling = source.rest + bounds[threadIdx.x];
		search.sources[rank * search.nsegments + s] = source;
		atomicMax(&search.progress->reach[rank], __float_as_uint(source.ceiling));
	}
	__syncthreads();
}

static __device__ void
sum_sources(const GxInvSearch &search)
{
	typedef cub::BlockScan<uint64_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS> Scan;
	__shared__ Scan::TempStorage storage;
	uint32_t count = search.nscored * search.nsegments;
	uint64_t before = 0;

	for (uint32_t first = 0; first < count; first += THREADS)
	{
		uint32_t i = first + threadIdx.x;
		uint64_t end = i < count ? search.sources[i].list.count : 0;
		uint64_t total;

		Scan(storage).InclusiveSum(end, end, total);
		if (i < count)
			search.source_ends[i] = before + end;
		before += total;
		__syncthreads();
	}
}

static __global__ void
__launch_bounds__(THREADS) prepare_searches(const GxInvSearch *searches, uint32_t shares)
{
	__shared__ uint32_t scored[GX_INV_RANK_TERMS];
	const GxInvSearch &search = gx_inv_share_search(&searches[blockIdx.x / shares]);
	uint32_t share = blockIdx.x % shares;

	if (search.method != GX_INV_COLLECT && share == 0)
		reset_progress(search);
	if (search.method != GX_INV_RANK)
		find_lists(search, share, shares);
	if (search.method != GX_INV_RANK || share > 0)
		return;
	find_lists(search, 0, 1);
	list_scored(search, scored);
	for (uint32_t s = 0; s < search.nsegments; s += THREADS / search.nscored)
		order_sources(search, scored, s);
	sum_sources(search);
}

void
gx_inv_launch_prepare(GxInvWave *wave)
{
	uint32_t shares = 1 + (uint32_t) GX_MIN(wave->most_lists / THREADS, MOST_BLOCKS / wave->count);

	gx_launch(wave->stream, prepare_searches, (uint64_t) wave->count * shares, THREADS, 0,
			  wave->uploaded, shares);
}
