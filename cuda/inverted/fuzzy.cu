/*
 * fuzzy.cu
 *	  Finds the rows whose stored values are nearest to a needle by edit distance.
 *
 * The trigrams that a row shares with the needle give it a least distance, and it is measured only
 * if that is within the search's threshold. A first round takes the few rows that share most, which
 * makes the threshold tight. The second takes the rest, unless the threshold rules them all out.
 */
#include <algorithm>

#include "inverted/top.cuh"

#define THREADS GX_INV_TOP_THREADS
#define WARPS (THREADS / GX_WARP)

/* A thread's rows in a tile fit in the bits of a word. */
#define MOST_TILE_ROWS (64 * THREADS)

/* Two threads find the first and the last block that a list has in a tile. */
#define LISTS_AT_ONCE (THREADS / 2)

/* A round takes the rows that share from least up to, but not including, most trigrams. */
struct Round
{
	uint32_t least;
	uint32_t most;
};

/* How many trigrams each of the tile's rows shares. */
static __device__ uint16_t *
counters()
{
	return (uint16_t *) gx_shared_memory();
}

/* The greatest distance at which a row can still be among the best. */
static __device__ uint32_t
reach(const GxInvTop &top, uint32_t least_bin)
{
	uint32_t own = top.full ? (uint32_t) -top.hits[top.limit - 1].score : UINT32_MAX;

	return least_bin == 0 ? own : min(own, GX_INV_SCORE_BINS - 1 - least_bin);
}

/* The fewest trigrams that a row of the round shares, if it can still be among the best. */
static __device__ uint32_t
fewest_shared(const GxInvTop &top, Round round)
{
	int64_t needed = top.search.needle->length + 2 - 3 * (int64_t) reach(top, top.floor_bin());

	return (uint32_t) GX_MAX(needed, (int64_t) round.least);
}

/* A warp counts the rows that one block of a term's list has in the tile. */
static __device__ void
count_block(const GxInvSearch &search, GxInvTile tile, uint32_t term, uint32_t block)
{
	uint32_t weight = (uint32_t) search.terms[term].weight;

	gx_inv_walk_block(
		search.list(term, tile.s), block, tile.begin, tile.begin + tile.rows,
		[&](const GxInvPosting &, uint32_t row)
		{ atomicAdd((uint32_t *) counters() + (row - tile.begin) / 2, weight << row % 2 * 16); });
}

/* Counts some of the terms. The warps share out the blocks of their lists. */
static __device__ void
count_terms(const GxInvSearch &search, GxInvTile tile, uint32_t first, uint32_t count)
{
	__shared__ uint32_t ends[LISTS_AT_ONCE][2];
	uint32_t own = threadIdx.x / 2;
	uint32_t upper = threadIdx.x % 2;

	if (own < count)
	{
		const GxInvList &list = search.list(first + own, tile.s);
		bool counts = list.count > 0 && search.terms[first + own].part == 0;

		ends[own][upper] = counts ? list.block_of(tile.begin + upper * (tile.rows - 1)) + upper : 0;
	}
	__syncthreads();
	for (uint32_t i = 0, block = threadIdx.x / GX_WARP; i < count; i++)
	{
		for (; block < ends[i][1] - ends[i][0]; block += WARPS)
			count_block(search, tile, first + i, ends[i][0] + block);
		block -= ends[i][1] - ends[i][0];
	}
	__syncthreads();
}

/* Of the rows that lie THREADS apart from this thread's first, those to look at in the round. */
static __device__ uint64_t
choose_candidates(const GxInvTop &top, GxInvTile tile, Round round)
{
	uint32_t fewest = min(fewest_shared(top, round), round.most);
	uint64_t candidates = 0;

#pragma unroll 8
	for (uint32_t i = 0; i * THREADS + threadIdx.x < tile.rows; i++)
		if (counters()[i * THREADS + threadIdx.x] - fewest < round.most - fewest)
			candidates |= (uint64_t) 1 << i;
	return candidates;
}

/* Moves on to the thread's next candidate that turns out to be within reach. */
static __device__ bool
next_row(const GxInvTop &top, GxInvTile tile, uint64_t *candidates, GxInvScored *scored,
		 const volatile int *canceled)
{
	const GxInvSearch &search = top.search;
	const GxInvDeviceSegment &segment = search.segments[tile.s];
	const GxInvArray &lengths = segment.values(search.parts->column);
	bool found = false;

	for (; *candidates != 0 && !found; *candidates &= *candidates - 1)
	{
		uint32_t offset = gx_lowest_bit(*candidates) * THREADS + threadIdx.x;
		uint32_t row = tile.begin + offset;
		uint32_t limit = reach(top, top.floor_bin());
		uint32_t length = (uint32_t) segment.code(lengths, row);
		GxInvText value = segment.stored(search.parts->column, row);

		if (gx_inv_least_distance(search.needle->length, length, counters()[offset]) > limit ||
			segment.null(lengths, row) || !gx_inv_row_admitted(search, tile.s, row))
			continue;

		uint32_t distance = gx_inv_distance(search.needle, value.bytes, value.size, canceled);

		*scored = {gx_inv_distance_score(distance), tile.s, row};
		found = distance <= limit;
	}
	return found;
}

static __device__ void
search_tile(GxInvTop *top, GxInvTile tile, Round round, const volatile int *canceled)
{
	const GxInvSearch &search = top->search;
	GxInvScored scored = {};

	for (uint32_t i = threadIdx.x; i * sizeof(uint4) < tile.rows * sizeof(uint16_t); i += THREADS)
		((uint4 *) counters())[i] = {};
	if (__syncthreads_or(fewest_shared(*top, round) >= round.most))
		return;
	for (uint32_t first = 0; first < search.query.nterms; first += LISTS_AT_ONCE)
		count_terms(search, tile, first,
					min(search.query.nterms - first, (uint32_t) LISTS_AT_ONCE));

	uint64_t candidates = choose_candidates(*top, tile, round);

	while (top->offer(next_row(*top, tile, &candidates, &scored, canceled), scored))
		;
}

/*
 * A block owns a tile at a time. A warp counts a block of postings, and then a thread measures a
 * row. Bound by the latency of the lists' blocks, or for a needle far from every row by measuring.
 */
static __global__ void
__launch_bounds__(THREADS, GX_INV_TOP_BLOCKS)
	find_strings(const GxInvSearch *searches, uint32_t nsearches, uint32_t tile_rows,
				 bool first_round, const volatile int *canceled)
{
	const GxInvSearch &search = gx_inv_share_search(&searches[blockIdx.x % nsearches]);

	if (search.method != GX_INV_FUZZY)
		return;

	GxInvTop top(search, counters() + tile_rows);
	uint32_t many = (search.needle->length + 5) / 3;
	Round round = first_round ? Round{many, UINT16_MAX + 1} : Round{0, many};

	gx_inv_each_tile(search, nsearches, tile_rows, canceled,
					 [&](GxInvTile tile) { search_tile(&top, tile, round, canceled); });
	top.hand_in();
}

void
gx_inv_launch_fuzzy(GxInvWave *wave)
{
	if (wave->by_method[GX_INV_FUZZY] == 0)
		return;

	/* Tiles as large as leaves work for every block, and room for the hits on any device. */
	size_t hits = gx_inv_top_size(wave->most_rows);
	size_t share = GX_CEIL_DIV((size_t) wave->most_windows * GX_INV_WINDOW_ROWS, wave->workers);
	size_t most = MOST_TILE_ROWS / (wave->most_rows > GX_INV_TOP_ROWS / 2 ? 2 : 1);
	uint32_t rows = (uint32_t) std::min(GX_ROUND_UP(share, THREADS), most);

	for (bool first_round : {true, false})
		gx_launch(wave->lane, find_strings, (uint64_t) wave->count * wave->workers, THREADS,
				  rows * sizeof(uint16_t) + hits, wave->uploaded, wave->count, rows, first_round,
				  wave->lane->canceled);
}
