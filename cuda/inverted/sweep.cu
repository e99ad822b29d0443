/*
 * sweep.cu
 *	  Finds the best rows of any ranked search, by scoring every row.
 *
 * This serves searches with many terms, with probes, or that go on into rows without points.
 */
#include "inverted/top.cuh"

#define THREADS GX_INV_TOP_THREADS
#define WARPS (THREADS / GX_WARP)

/* The points of some rows in each part. The more parts there are, the fewer rows. */
struct Tile
{
	unsigned long long *points;
	uint32_t s;
	uint32_t begin;
	uint32_t rows;
};

/* Each warp walks every WARPS-th term. */
static __device__ void
add_terms(const GxInvSearch &search, const Tile &tile)
{
	uint32_t own = threadIdx.x % GX_WARP * WARPS + threadIdx.x / GX_WARP;

	for (uint32_t first = 0; first < search.query.nterms; first += THREADS)
	{
		uint32_t t = first + own;
		bool scores = t < search.query.nterms && search.terms[t].part != GX_INV_NO_PART;

		gx_inv_walk(
			scores ? search.list(t, tile.s) : GxInvList{}, t, tile.begin, tile.begin + tile.rows,
			[&](const GxInvList &, uint32_t number, const GxInvPosting &posting, uint32_t row)
			{
				GxInvTerm term = search.terms[number];

				atomicAdd(&tile.points[term.part * tile.rows + row - tile.begin],
						  (unsigned long long) gx_inv_posting_points(
							  search.segments[tile.s], &search.parts[term.part], term.column,
							  term.weight, posting, row));
			});
	}
}

static __device__ void
offer_rows(GxInvTop *top, const Tile &tile)
{
	const GxInvSearch &search = top->search;
	uint32_t end = min(tile.begin + tile.rows, search.segments[tile.s].rows);
	uint32_t least_bin = top->floor_bin();

	for (uint32_t first = tile.begin; first < end; first += THREADS)
	{
		uint32_t row = first + threadIdx.x;
		bool have = row < end && gx_inv_row_admitted(search, tile.s, row);
		GxInvHit hit;

		if (have)
		{
			hit.score =
				gx_inv_row_score(search, tile.s, row,
								 [&](uint32_t p) {
									 return (int64_t) tile.points[p * tile.rows + row - tile.begin];
								 });
			have = ((search.query.flags & GX_INV_TAIL) != 0 ||
					(hit.score != 0 && hit.score != GX_INV_NULL_SCORE)) &&
				   top->qualifies(tile.s, row, least_bin, &hit);
		}
		top->offer(have, hit);
	}
}

/*
 * A block owns every workers-th window of a search. Its warps add the terms' points in shared
 * memory, and then a thread finishes a row. Bound by seeking each list in each window.
 */
static __global__ void
__launch_bounds__(THREADS, GX_INV_TOP_BLOCKS)
	sweep_searches(const GxInvSearch *searches, uint32_t workers, const volatile int *canceled)
{
	const GxInvSearch &search = gx_inv_share_search(&searches[blockIdx.x / workers]);

	if (search.method != GX_INV_SWEEP)
		return;

	Tile tile = {(unsigned long long *) gx_shared_memory()};
	GxInvTop top(search, tile.points + GX_INV_WINDOW_ROWS);

	tile.rows = GX_INV_WINDOW_ROWS >> gx_bit_width(max(search.query.nparts, 1u) - 1);
	for (uint32_t window = blockIdx.x % workers; window < search.windows; window += workers)
	{
		tile.s = search.segment_of(window);

		uint32_t first = (window - search.segments[tile.s].first_window) * GX_INV_WINDOW_ROWS;
		uint32_t end = min(first + GX_INV_WINDOW_ROWS, search.segments[tile.s].rows);

		for (tile.begin = first; tile.begin < end; tile.begin += tile.rows)
		{
			for (uint32_t i = threadIdx.x; i < GX_INV_WINDOW_ROWS; i += THREADS)
				tile.points[i] = 0;
			if (__syncthreads_or(threadIdx.x == 0 && *canceled != 0))
				return;
			add_terms(search, tile);
			__syncthreads();
			offer_rows(&top, tile);
		}
	}
	top.hand_in();
}

void
gx_inv_launch_sweep(GxInvWave *wave)
{
	if (wave->by_method[GX_INV_SWEEP] > 0)
		gx_launch(wave->lane, sweep_searches, (uint64_t) wave->count * wave->workers, THREADS,
				  GX_INV_WINDOW_ROWS * sizeof(uint64_t) + gx_inv_top_size(wave->most_rows),
				  wave->uploaded, wave->workers, wave->lane->canceled);
}
