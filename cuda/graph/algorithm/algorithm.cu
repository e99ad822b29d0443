/*
 * algorithm.cu
 *	  A stream of the GPU as a device for the algorithms.
 */
#include <cub/block/block_reduce.cuh>

#include "graph/algorithm/algorithm.cuh"

/* Additions to one total queue up, so a step with a total has at most so many blocks. */
#define SUMMING_BLOCKS 2048

/* A thread owns an item at a time, and a block adds to the total once. Bound by memory. */
template <typename Arguments, uint64_t (*Step)(const Arguments *, uint32_t)>
static __global__ void
__launch_bounds__(GX_STEP_THREADS)
	step_kernel(const __grid_constant__ Arguments arguments, uint32_t items, uint64_t *total)
{
	using Reduce = cub::BlockReduce<uint64_t, GX_STEP_THREADS>;
	__shared__ typename Reduce::TempStorage storage;
	uint64_t sum = 0;

	for (uint64_t item = blockIdx.x * GX_STEP_THREADS + threadIdx.x; item < items;
		 item += gridDim.x * GX_STEP_THREADS)
		sum += Step(&arguments, (uint32_t) item);
	if (total == nullptr)
		return;
	sum = Reduce(storage).Sum(sum);
	if (threadIdx.x == 0 && sum > 0)
		gx_atomic_add_wide(total, sum);
}

#define LAUNCH_STEP(name, Arguments)                                                               \
	case GX_STEP_##name:                                                                           \
		gx_launch(gx_stream_of(device), step_kernel<Arguments, gx_step_##name>, blocks,            \
				  GX_STEP_THREADS, 0, *(const Arguments *) arguments, items, total);               \
		break;

static void
gpu_run(GxCsrDevice *device, GxAlgorithmStep step, const void *arguments, uint32_t items,
		uint64_t *total)
{
	uint64_t blocks = GX_CEIL_DIV((uint64_t) items, GX_STEP_THREADS);

	if (total != nullptr)
		blocks = GX_MIN(blocks, SUMMING_BLOCKS);
	switch (step)
	{
		GX_ALGORITHM_STEPS(LAUNCH_STEP)
	}
}

static GxLists
gpu_place(GxCsrDevice *device, const GxAdjacency *adjacency)
{
	GxLists lists = gx_lists_of(adjacency);

	lists.partitions =
		(const uint32_t *const *) gx_paged_prepare(gx_stream_of(device), adjacency->paged, nullptr)
			.partitions;
	return lists;
}

const GxAlgorithmDevice gx_algorithms_gpu = {gpu_run, gpu_place, gx_advance_gpu, gx_sum_shares_gpu};
