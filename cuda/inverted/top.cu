/*
 * top.cu
 *	  Shares ranked searches out among blocks, and merges what those found.
 *
 * A block owns a search. Nearly all of its pool lies below the search's final threshold, or below
 * the best that its threads find first, so the time is a few loads and a small sort.
 */
#include "inverted/top.cuh"

/* However large a wave is, this many blocks may come to the help of its slowest search. */
#define FEWEST_WORKERS 16

/*
 * Raises the search's bar to what enough of the threads' best hits reach. Rows that tie, as by a
 * date, share a bin, and would otherwise all be sorted.
 */
static __device__ void
raise_bar(const GxInvSearch &search, uint32_t pooled)
{
	__shared__ unsigned long long leaders[GX_INV_TOP_THREADS];
	unsigned long long own = 0;
	uint32_t reached = 0;

#pragma unroll 4
	for (uint32_t i = threadIdx.x; i < pooled; i += GX_INV_TOP_THREADS)
		own = max(own, gx_inv_rank_key(search, search.pool[i], false));
	leaders[threadIdx.x] = own;
	__syncthreads();
#pragma unroll 16
	for (unsigned long long leader : leaders)
		reached += leader >= own;
	if (reached >= search.query.limit)
		atomicMax(&search.progress->bar, own);
}

static __global__ void
__launch_bounds__(GX_INV_TOP_THREADS) merge_pools(const GxInvSearch *searches)
{
	const GxInvSearch &search = gx_inv_share_search(&searches[blockIdx.x]);

	if (search.method == GX_INV_COLLECT)
		return;

	GxInvTop top(search, gx_shared_memory());
	uint32_t pooled = search.progress->pooled;
	uint32_t least_bin = search.progress->floor_bin;

	if (pooled > GX_INV_TOP_THREADS / 2 && top.limit < GX_INV_TOP_THREADS)
		raise_bar(search, pooled);
	__syncthreads();
	for (uint32_t first = 0; first < pooled; first += GX_INV_TOP_THREADS)
	{
		GxInvHit hit = search.pool[min(first + threadIdx.x, pooled - 1)];

		top.keep(first + threadIdx.x < pooled && search.bin(hit.score) >= least_bin &&
					 top.improved_by(hit) && top.clears_bar(hit),
				 hit, gx_inv_top_slack(top.limit));
	}
	top.sort_and_cut();

	/* Whole words in order, which the bus carries best. */
	uint64_t *words = (uint64_t *) search.ranking;

	for (uint32_t i = threadIdx.x; i <= top.count * sizeof(GxInvHit) / 8; i += GX_INV_TOP_THREADS)
		words[i] = i == 0 ? top.count : ((const uint64_t *) top.hits)[i - 1];
}

static uint32_t
ranked_searches(const GxInvWave *wave)
{
	return wave->count - wave->by_method[GX_INV_COLLECT];
}

/* The most rows that one of a search's workers hands in. fuzzy.cu sends each out twice. */
static size_t
pooled_rows(const GxInvSearch *search)
{
	if (search->method == GX_INV_COLLECT)
		return 0;
	return search->query.limit * (search->method == GX_INV_FUZZY ? 2 : 1);
}

void
gx_inv_assign_workers(GxInvWave *wave)
{
	size_t rows = 0;

	for (uint32_t i = 0; i < wave->count; i++)
		rows += pooled_rows(&wave->searches[i]);
	if (rows == 0)
		return;

	/* One search fills the device. Blocks that find their search finished cost little. */
	size_t workers =
		(size_t) (wave->stream->multiprocessors * GX_INV_TOP_BLOCKS / sqrt(ranked_searches(wave)));

	workers = GX_MAX(workers, FEWEST_WORKERS);
	workers = GX_MIN(workers, (size_t) wave->most_windows * GX_INV_WARP_ROWS / GX_INV_TOP_THREADS);
	wave->workers = (uint32_t) GX_MIN(workers, wave->room / 4 / (rows * sizeof(GxInvHit)) + 1);

	GxInvHit *pool = gx_inv_wave_scratch<GxInvHit>(wave, rows * wave->workers);

	for (GxInvSearch *search = wave->searches; search < wave->searches + wave->count; search++)
	{
		search->pool = pool;
		pool += pooled_rows(search) * wave->workers;
	}
}

void
gx_inv_launch_merge(GxInvWave *wave)
{
	if (ranked_searches(wave) > 0)
		gx_launch(wave->stream, merge_pools, wave->count, GX_INV_TOP_THREADS,
				  gx_inv_top_size(wave->most_rows), wave->uploaded);
}
