/*
 * fuzzy.cu
 *	  Finds the rows whose stored values are nearest to a needle by edit distance.
 *
 * The trigrams that a row shares with the needle, and its signature, each give it a least distance.
 * It is measured only if both are within the search's threshold. A first round takes the few rows
 * that share most, which makes the threshold tight. The second takes the rest, unless the threshold
 * rules them all out.
 *
 * A block owns a tile at a time. A warp counts a block of postings, and then a thread measures a
 * row. Bound by the latency of the lists' blocks, or for a needle far from every row by measuring.
 */
#include <algorithm>

#include "core/inverted/signature.h"
#include "inverted/top.cuh"

#define THREADS GX_INV_TOP_THREADS
#define WARPS (THREADS / GX_WARP)

/* A thread's rows in a tile fit in the bits of a word. */
#define MOST_TILE_ROWS (64 * THREADS)

/* Two threads find the first and the last block that a list has in a tile. */
#define LISTS_AT_ONCE (THREADS / 2)

/* Rows whose length and signature a thread loads before it tests them. */
#define IN_FLIGHT 8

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
reach(const GxInvTop &top)
{
	uint32_t least_bin = top.floor_bin();
	uint32_t own = top.full ? (uint32_t) -top.hits[top.limit - 1].score : UINT32_MAX;

	return least_bin == 0 ? own : min(own, GX_INV_SCORE_BINS - 1 - least_bin);
}

/* The fewest trigrams that a row of the round shares, if it can still be among the best. */
static __device__ uint32_t
fewest_shared(const GxInvTop &top, Round round)
{
	int64_t needed = top.search.needle->length + 2 - 3 * (int64_t) reach(top);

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

/* The candidates whose least distances are within a limit. */
static __device__ uint64_t
screen(const GxInvSearch &search, GxInvTile tile, uint64_t candidates, uint32_t limit)
{
	const GxInvDeviceSegment segment = search.segments[tile.s];
	GxInvArray array = segment.values(search.parts->column);
	uint32_t length = search.needle->length;

	for (uint32_t first = 0; first < 64 && candidates >> first != 0; first += IN_FLIGHT)
	{
		uint32_t group = (uint32_t) (candidates >> first) % (1u << IN_FLIGHT);
		uint32_t offset = first * THREADS + threadIdx.x;
		uint32_t lengths[IN_FLIGHT] = {};
		uint64_t signatures[IN_FLIGHT] = {};
		uint32_t far = 0;

		if (group == 0)
			continue;
#pragma unroll
		for (uint32_t i = 0, row = tile.begin + offset; i < IN_FLIGHT; i++, row += THREADS)
			if ((group >> i & 1) != 0)
			{
				lengths[i] = segment.small_code(array, row);
				signatures[i] = segment.signatures != nullptr ? __ldg(&segment.signatures[row])
															  : search.signature;
			}
#pragma unroll
		for (uint32_t i = 0; i < IN_FLIGHT; i++, offset += THREADS)
			if ((group >> i & 1) != 0 &&
				max(gx_inv_least_distance(length, lengths[i], counters()[offset]),
					(uint32_t) gx_inv_signature_distance(search.signature, signatures[i],
														 (int32_t) (lengths[i] - length))) > limit)
				far |= 1u << i;
		candidates &= ~((uint64_t) far << first);
	}
	return candidates;
}

/* Moves on to the thread's next candidate that turns out to be within a limit. */
static __device__ bool
next_row(const GxInvSearch &search, GxInvTile tile, uint32_t limit, uint64_t *candidates,
		 GxInvScored *scored, const volatile int *canceled)
{
	const GxInvDeviceSegment &segment = search.segments[tile.s];
	uint32_t column = search.parts->column;

	while (*candidates != 0)
	{
		uint32_t row = tile.begin + gx_lowest_bit(*candidates) * THREADS + threadIdx.x;
		GxInvText value = segment.stored(column, row);

		*candidates &= *candidates - 1;
		if (segment.null(segment.values(column), row) || !gx_inv_row_admitted(search, tile.s, row))
			continue;

		uint32_t distance = gx_inv_distance(search.needle, value.bytes, value.size, canceled);

		*scored = {gx_inv_distance_score(distance), tile.s, row};
		if (distance <= limit)
			return true;
	}
	return false;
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
	uint32_t limit = UINT32_MAX;

	do
	{
		if (uint32_t now = reach(*top); now < limit)
			candidates = screen(search, tile, candidates, limit = now);
	} while (top->offer(next_row(search, tile, limit, &candidates, &scored, canceled), scored));
}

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
	size_t share = GX_CEIL_DIV((size_t) wave->most_windows * GX_INV_WARP_ROWS, wave->workers);
	size_t most = MOST_TILE_ROWS / (wave->most_rows > GX_INV_TOP_ROWS / 2 ? 2 : 1);
	uint32_t rows = (uint32_t) std::min(GX_ROUND_UP(share, THREADS), most);

	for (bool first_round : {true, false})
		gx_launch(wave->stream, find_strings, (uint64_t) wave->count * wave->workers, THREADS,
				  rows * sizeof(uint16_t) + hits, wave->uploaded, wave->count, rows, first_round,
				  wave->stream->canceled);
}
