/*
 * sweep.cu
 *	  Finds the best rows of any ranked search, by scoring every row.
 *
 * This serves searches with many terms, those that go on into rows without points, and those by
 * edit distance, for which the terms count shared trigrams.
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

static __device__ bool
is_nearest(const GxInvSearch &search)
{
	return search.header.output == GX_INV_NEAREST;
}

static __device__ void
add_posting(const GxInvSearch &search, const Tile &tile, const GxInvTerm &term,
			const GxInvPosting &posting, uint32_t row)
{
	unsigned long long *points = &tile.points[term.part * tile.rows + row - tile.begin];

	atomicAdd(points, is_nearest(search) ? (unsigned long long) term.weight
										 : (unsigned long long) gx_inv_posting_points(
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
			int64_t points = (int64_t) tile.points[part * tile.rows + scored->row - tile.begin];

			for (uint32_t i = 0; part == 0 && i < search.query.nprobes; i++)
				if (gx_inv_row_passes(search, tile.s, scored->row, search.query.nfilters + i))
					points += (int64_t) search.filters[search.query.nfilters + i].weight;
			return points;
		});
	return gx_inv_score_wanted(search, scored->score);
}

/* Measures a row's edit distance, unless the trigrams that it shares rule it out. */
static __device__ bool
score_distance(const GxInvTop &top, const Tile &tile, uint32_t least_bin, GxInvScored *scored)
{
	const GxInvSearch &search = top.search;
	const GxInvDeviceSegment &segment = search.segments[tile.s];
	const GxInvArray &lengths = segment.values(search.parts->column);
	uint32_t least =
		gx_inv_least_distance(search.needle->length, (uint32_t) segment.code(lengths, scored->row),
							  (uint32_t) tile.points[scored->row - tile.begin]);

	if (segment.null(lengths, scored->row) ||
		!top.within_reach(gx_inv_distance_score(least), least_bin))
		return false;

	GxInvText value = segment.stored(search.parts->column, scored->row);

	scored->score = gx_inv_distance_score(gx_inv_distance(search.needle, value.bytes, value.size));
	return true;
}

static __device__ void
offer_rows(GxInvTop *top, const Tile &tile)
{
	const GxInvSearch &search = top->search;
	uint32_t end = min(tile.begin + tile.rows, search.segments[tile.s].end_row);
	uint32_t least_bin = top->floor_bin();

	for (uint32_t first = tile.begin; first < end; first += THREADS)
	{
		GxInvScored scored = {0, tile.s, first + threadIdx.x};
		bool have = gx_inv_row_admitted(search, tile.s, scored.row) &&
					(is_nearest(search) ? score_distance(*top, tile, least_bin, &scored)
										: score_points(search, tile, &scored)) &&
					top->within_reach(scored.score, least_bin);

		top->offer(have, scored);
	}
}

/*
 * A search's blocks take its windows in turn. A block's warps add the terms' points in shared
 * memory, and then a thread finishes a row. Bound by seeking each list in each window.
 */
static __global__ void
__launch_bounds__(THREADS, GX_INV_TOP_BLOCKS)
	sweep_searches(const GxInvSearch *searches, uint32_t nsearches, const volatile int *canceled)
{
	const GxInvSearch &search = gx_inv_share_search(&searches[blockIdx.x % nsearches]);

	if (search.method != GX_INV_SWEEP)
		return;

	Tile tile = {(unsigned long long *) gx_shared_memory()};
	GxInvTop top(search, tile.points + GX_INV_WINDOW_ROWS);

	tile.rows = GX_INV_WINDOW_ROWS >> gx_bit_width(max(search.query.nparts, 1u) - 1);
	for (uint32_t window = blockIdx.x / nsearches; window < search.windows;
		 window += gridDim.x / nsearches)
	{
		tile.s = search.segment_of(window);

		uint32_t first = search.segments[tile.s].window_row(window);
		uint32_t end = min(first + GX_INV_WINDOW_ROWS, search.segments[tile.s].end_row);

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
				  wave->uploaded, wave->count, wave->lane->canceled);
}
