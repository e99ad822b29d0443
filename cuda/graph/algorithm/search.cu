/*
 * search.cu
 *	  One move of a search in rounds.
 *
 * A block owns a tile of items, which for a push are consecutive entries, so a hub is many tiles.
 * A thread owns a few of them, and the block reserves room in the next frontier with one addition.
 * Bound by random reads of the steps or costs, which mostly lie in the L2 cache.
 */
#include <cub/block/block_scan.cuh>

#include "graph/algorithm/algorithm.cuh"

#define THREADS 256
#define THREAD_ITEMS 4
#define TILE (THREADS * THREAD_ITEMS)

static __device__ __forceinline__ uint64_t
item_of(int turn)
{
	return (uint64_t) blockIdx.x * TILE + turn * THREADS + threadIdx.x;
}

/* Puts the vertices that a block's threads have named into the next frontier. */
static __device__ __forceinline__ void
gather(const GxSearch &search, const uint32_t (&named)[THREAD_ITEMS])
{
	using Scan = cub::BlockScan<uint64_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
	__shared__ typename Scan::TempStorage storage;
	__shared__ uint64_t reserved;
	uint64_t sizes[THREAD_ITEMS];
	uint64_t before = 0;
	uint64_t total;

	for (int turn = 0; turn < THREAD_ITEMS; turn++)
		before += sizes[turn] =
			named[turn] != GX_NO_VERTEX ? gx_frontier_size(&search, named[turn]) : 0;
	if (!__syncthreads_or(before > 0))
		return;
	Scan(storage).ExclusiveSum(before, before, total);
	if (threadIdx.x == 0)
		reserved = gx_atomic_add_wide(search.gathered, total);
	__syncthreads();
	before += reserved;
	for (int turn = 0; turn < THREAD_ITEMS; before += sizes[turn++])
		if (sizes[turn] > 0)
			gx_frontier_put(&search, before, named[turn]);
}

/* The owner of one of the frontier's entries. A warp tries 32 places at once. */
static __device__ __forceinline__ uint32_t
find_owner(const GxFrontier &from, uint32_t position)
{
	uint32_t low = 0;

	for (uint32_t count = from.count; count > 1;)
	{
		uint32_t stride = GX_CEIL_DIV(count, GX_WARP);
		uint32_t offset = threadIdx.x % GX_WARP * stride;
		bool reached = offset < count && from.starts[low + offset] <= position;
		uint32_t passed = (__popc(__ballot_sync(GX_ALL_LANES, reached)) - 1) * stride;

		low += passed;
		count = GX_MIN(stride, count - passed);
	}
	return low;
}

static __global__ void
__launch_bounds__(THREADS) push_kernel(const __grid_constant__ GxSearch search)
{
	const GxFrontier &from = search.from;
	uint32_t first = blockIdx.x * TILE;
	__shared__ uint32_t owners[2]; /* of the tile's first and last entries */
	uint32_t named[THREAD_ITEMS];

	if (threadIdx.x < 2 * GX_WARP)
	{
		uint32_t end = threadIdx.x / GX_WARP;
		uint32_t owner = find_owner(from, first + end * (GX_MIN(from.entries - first, TILE) - 1));

		if (threadIdx.x % GX_WARP == 0)
			owners[end] = owner;
	}
	__syncthreads();
#pragma unroll
	for (int turn = 0; turn < THREAD_ITEMS; turn++)
	{
		named[turn] = GX_NO_VERTEX;
		if (item_of(turn) >= from.entries)
			continue;

		uint32_t position = (uint32_t) item_of(turn);
		uint32_t owner = gx_frontier_owner(&from, owners[0], owners[1], position);
		uint32_t vertex = from.vertices[owner];

		named[turn] = gx_search_push(
			&search, vertex, search.lists.offsets[vertex] + (position - from.starts[owner]));
	}
	gather(search, named);
}

/*
 * A pull's long tasks come first, and one whose vertex is out of reach is read to its end. So here
 * a thread's items lie far apart, and it seldom has more than one of those.
 */
static __global__ void
__launch_bounds__(THREADS) pick_kernel(const __grid_constant__ GxSearch search, uint32_t items)
{
	uint32_t named[THREAD_ITEMS];

#pragma unroll
	for (int turn = 0; turn < THREAD_ITEMS; turn++)
	{
		uint64_t item = ((uint64_t) turn * gridDim.x + blockIdx.x) * THREADS + threadIdx.x;

		named[turn] = item < items ? gx_search_pick(&search, (uint32_t) item) : GX_NO_VERTEX;
	}
	gather(search, named);
}

void
gx_advance_gpu(GxCsrDevice *device, const GxSearch *search, uint32_t items)
{
	uint64_t tiles = GX_CEIL_DIV((uint64_t) items, TILE);

	if (search->move < GX_MOVE_PULL && !search->loose)
		gx_launch(gx_stream_of(device), push_kernel, tiles, THREADS, 0, *search);
	else
		gx_launch(gx_stream_of(device), pick_kernel, tiles, THREADS, 0, *search, items);
}
