/*
 * vectors.cu
 *	  Finds the rows whose vectors are nearest to a needle, by measuring every one.
 *
 * Each dimension is an array over the rows, so a warp reads 128 bytes of it at a time.
 *
 * A block owns a tile at a time, and a thread one of its rows. Bound by memory bandwidth.
 */
#include "core/inverted/vector.h"
#include "inverted/top.cuh"

#define THREADS GX_INV_TOP_THREADS

/* Elements that a thread loads before it adds them. */
#define IN_FLIGHT 16

/* A tile's codes in one dimension. */
struct __align__(16) Dimension
{
	const uint32_t *words;
	uint32_t base;
	uint32_t width;
};

/* As many dimensions as a block looks up at once. */
struct Dimensions
{
	Dimension codes[THREADS];
	double needle[THREADS];
	uint32_t gaps[THREADS / 32]; /* the tile's rows that lack an element */
};

struct Sums
{
	double square;
	double product;
};

/* Each thread describes a dimension, which the segment has. */
static __device__ void
describe(const GxInvSearch &search, GxInvTile tile, uint32_t dimension, Dimensions *shared)
{
	const GxInvDeviceSegment &segment = search.segments[tile.s];
	GxInvArray array = segment.layout->columns[search.parts->column].elements[dimension];

	shared->codes[threadIdx.x] = {
		segment.at<uint32_t>(array.offset + (uint64_t) tile.begin / 8 * array.width),
		(uint32_t) array.base, array.width};
	shared->needle[threadIdx.x] =
		gx_inv_needle_element(search.bytes + search.query.needle.offset, dimension);
	for (uint32_t i = 0; array.present < segment.layout->directory.rows && i * 32 < tile.rows; i++)
		atomicOr(&shared->gaps[i],
				 (uint32_t) (segment.null_word(array, tile.begin + i * 32) >> i % 2 * 32));
}

/* The element of this thread's row. Codes are 8, 16, 32 or 64 bits wide. */
static __device__ float
load_element(const Dimension &dimension)
{
	Dimension own = dimension;
	uint32_t bit = threadIdx.x * own.width;
	uint32_t code = __ldg(&own.words[bit / 32]) >> bit % 32;

	return gx_inv_float(own.base + (code & UINT32_MAX >> (32 - own.width) % 32));
}

template <bool cosine>
static __device__ void
add_dimensions(const Dimensions *shared, uint32_t count, Sums *sums)
{
	for (uint32_t first = 0; first < count; first += IN_FLIGHT)
	{
		float elements[IN_FLIGHT];

#pragma unroll
		for (uint32_t i = 0; i < IN_FLIGHT; i++)
			elements[i] = load_element(shared->codes[min(first + i, count - 1)]);
#pragma unroll
		for (uint32_t i = 0; i < IN_FLIGHT; i++)
			if (first + i < count)
				gx_inv_vector_add(cosine, elements[i], shared->needle[first + i], &sums->square,
								  &sums->product);
	}
}

/* The score of this thread's row, if it is wanted and has the needle's length. */
static __device__ double
measure(const GxInvSearch &search, GxInvTile tile, bool wanted)
{
	__shared__ Dimensions shared;
	uint32_t ndimensions = search.query.needle.size / sizeof(float);
	bool cosine = (search.query.flags & GX_INV_COSINE) != 0;
	Sums sums = {};

	if (threadIdx.x < THREADS / 32)
		shared.gaps[threadIdx.x] = 0;
	for (uint32_t first = 0; first < ndimensions; first += THREADS)
	{
		uint32_t count = min(ndimensions - first, (uint32_t) THREADS);

		if (!__syncthreads_or(wanted))
			break;
		if (threadIdx.x < count)
			describe(search, tile, first + threadIdx.x, &shared);
		__syncthreads();
		if (wanted && cosine)
			add_dimensions<true>(&shared, count, &sums);
		else if (wanted)
			add_dimensions<false>(&shared, count, &sums);
	}
	if (!wanted || (shared.gaps[threadIdx.x / 32] >> threadIdx.x % 32 & 1) != 0)
		return GX_INV_NULL_SCORE;
	return gx_inv_vector_score(cosine, sums.square, sums.product, search.needle_square);
}

static __device__ void
search_tile(GxInvTop *top, GxInvTile tile)
{
	const GxInvSearch &search = top->search;
	const GxInvDeviceSegment &segment = search.segments[tile.s];
	const GxInvColumn &column = segment.layout->columns[search.parts->column].stored;
	uint32_t ndimensions = search.query.needle.size / sizeof(float);
	GxInvScored scored = {0, tile.s, tile.begin + threadIdx.x};
	bool admitted = gx_inv_row_admitted(search, tile.s, scored.row);

	scored.score =
		measure(search, tile,
				admitted && ndimensions <= column.nelements &&
					column.values.base + segment.code(column.values, scored.row) == ndimensions);
	top->offer(admitted && top->within_reach(scored.score, top->floor_bin()), scored);
}

static __global__ void
__launch_bounds__(THREADS, GX_INV_TOP_BLOCKS)
	measure_vectors(const GxInvSearch *searches, uint32_t nsearches, const volatile int *canceled)
{
	const GxInvSearch &search = gx_inv_share_search(&searches[blockIdx.x % nsearches]);

	if (search.method != GX_INV_MEASURE)
		return;

	GxInvTop top(search, gx_shared_memory());

	gx_inv_each_tile(search, nsearches, THREADS, canceled,
					 [&](GxInvTile tile) { search_tile(&top, tile); });
	top.hand_in();
}

void
gx_inv_launch_vectors(GxInvWave *wave)
{
	gx_inv_launch_top(wave, GX_INV_MEASURE, measure_vectors);
}
