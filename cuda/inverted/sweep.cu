/*
 * sweep.cu
 *	  Finds the best rows of any ranked search, by scoring every row.
 *
 * This serves searches with many terms, and those that go on into rows without points.
 *
 * A block owns a tile at a time. Its warps add the terms' points in shared memory, and then a
 * thread finishes a row. Bound by seeking each list in each tile.
 */
#include "inverted/top.cuh"

#define THREADS GX_INV_TOP_THREADS
#define WARPS (THREADS / GX_WARP)

/* The points of some rows in each part. The more parts there are, the fewer rows. */
struct Tile : GxInvTile
{
	__device__ unsigned long long *points(uint32_t part, uint32_t row) const
	{
		return (unsigned long long *) gx_shared_memory() + part * rows + (row - begin);
	}
};

static __device__ void
add_posting(const GxInvSearch &search, const Tile &tile, const GxInvTerm &term,
			const GxInvPosting &posting, uint32_t row)
{
	atomicAdd(tile.points(term.part, row), (unsigned long long) gx_inv_posting_points(
											   search.segments[tile.s], &search.parts[term.part],
											   term.column, term.weight, posting, row));
}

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
			{ add_posting(search, tile, search.terms[number], posting, row); });
	}
}

/* Finishes a row's score with its probes. Returns whether the row is wanted. */
static __device__ bool
score_points(const GxInvSearch &search, const Tile &tile, GxInvScored *scored)
{
	scored->score = gx_inv_row_score(
		search, tile.s, scored->row,
		[&](uint32_t part)
		{
			int64_t points = (int64_t) *tile.points(part, scored->row);

			for (uint32_t i = 0; part == 0 && i < search.query.nprobes; i++)
				if (gx_inv_row_test(search, tile.s, search.query.nfilters + i).passes(scored->row))
					points += (int64_t) search.filters[search.query.nfilters + i].weight;
			return points;
		});
	return gx_inv_score_wanted(search, scored->score);
}

static __device__ void
search_tile(GxInvTop *top, const Tile &tile)
{
	const GxInvSearch &search = top->search;
	uint32_t least_bin = top->floor_bin();

	for (uint32_t i = threadIdx.x; i < GX_INV_WARP_ROWS; i += THREADS)
		*tile.points(0, tile.begin + i) = 0;
	__syncthreads();
	add_terms(search, tile);
	__syncthreads();
	for (uint32_t first = 0; first < tile.rows; first += THREADS)
	{
		GxInvScored scored = {0, tile.s, tile.begin + first + threadIdx.x};
		bool have = gx_inv_row_admitted(search, tile.s, scored.row) &&
					score_points(search, tile, &scored) &&
					top->within_reach(scored.score, least_bin);

		top->offer(have, scored);
	}
}

static __global__ void
__launch_bounds__(THREADS, GX_INV_TOP_BLOCKS)
	sweep_searches(const GxInvSearch *searches, uint32_t nsearches, const volatile int *canceled)
{
	const GxInvSearch &search = gx_inv_share_search(&searches[blockIdx.x % nsearches]);

	if (search.method != GX_INV_SWEEP)
		return;

	GxInvTop top(search, (uint64_t *) gx_shared_memory() + GX_INV_WARP_ROWS);
	uint32_t rows = GX_INV_WARP_ROWS >> gx_bit_width(max(search.query.nparts, 1u) - 1);

	gx_inv_each_tile(search, nsearches, rows, canceled,
					 [&](GxInvTile tile) { search_tile(&top, {tile}); });
	top.hand_in();
}

void
gx_inv_launch_sweep(GxInvWave *wave)
{
	if (wave->by_method[GX_INV_SWEEP] > 0)
		gx_launch(wave->stream, sweep_searches, (uint64_t) wave->count * wave->workers, THREADS,
				  GX_INV_WARP_ROWS * sizeof(uint64_t) + gx_inv_top_size(wave->most_rows),
				  wave->uploaded, wave->count, wave->stream->canceled);
}
