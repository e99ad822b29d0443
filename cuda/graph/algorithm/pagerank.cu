/*
 * pagerank.cu
 *	  Adds up the shares that each vertex gets in a round of PageRank.
 *
 * Bound by reading shares from L2, a sector for each. So a block stays on its multiprocessor, and
 * keeps a window of them in shared memory: those of the first vertices, the hubs, which most
 * entries name. Long tasks are split where they leave that window, and their rest is read under a
 * second one. A team of threads owns a task at a time: eight, or for the shorter four or one.
 */
#include "graph/algorithm/algorithm.cuh"

#define THREADS 1024

/* The entries that a thread loads before it looks any of them up. */
#define BATCH 8

/* Shared memory is taken from the L1 cache, which needs this much for the loads in flight. */
#define CACHE_BYTES (32 << 10)

#define WINDOWS 2

/* The threads of a team, at each level. */
#define LONG_TEAM 8
#define MIDDLE_TEAM 4

struct Summing
{
	GxPageRank work;
	uint32_t window_size;
};

/* A task or a part of one, with all that takes loads of its own. An absent one is empty. */
struct Span
{
	uint32_t vertex;
	uint32_t begin;
	uint32_t length;
	bool whole_list;
};

/* A thread owns a long task. */
static __global__ void
split_tasks_kernel(const __grid_constant__ Summing summing)
{
	const GxPageRank &work = summing.work;
	uint32_t number = blockIdx.x * blockDim.x + threadIdx.x;

	if (number >= work.in.level_start[GX_LEVEL_BLOCK + 1])
		return;

	GxTask task = work.in.tasks[number];

	work.splits[number] =
		gx_lists_seek(&work.lists, {task.begin, gx_task_end(&work.in, task)}, summing.window_size);
}

static __device__ __forceinline__ Span
span_of(const GxPageRank &work, GxLevel level, uint32_t window, uint64_t number)
{
	if (number >= work.in.level_start[level + 1])
		return {};

	GxTask task = work.in.tasks[number];

	if (level != GX_LEVEL_BLOCK)
		return {task.vertex, task.begin, gx_task_end(&work.in, task) - task.begin, true};

	uint32_t split = work.splits[number];

	if (window == 0)
		return {task.vertex, task.begin, split - task.begin};
	return {task.vertex, split, gx_task_end(&work.in, task) - split};
}

/* One thread's part of a team's sum. With WITHIN, all of the span lies in the window. */
template <int TEAM, bool PAGED, bool WITHIN>
static __device__ __forceinline__ uint64_t
sum_span(const Summing &summing, const uint32_t *shares, uint32_t window, Span span)
{
	const GxPageRank &work = summing.work;
	uint32_t first = window * summing.window_size;
	uint64_t sum = 0;

	for (uint32_t done = threadIdx.x % TEAM; done < span.length; done += TEAM * BATCH)
	{
		uint32_t loaded[BATCH];

#pragma unroll
		for (int i = 0; i < BATCH; i++)
		{
			uint32_t entry = span.begin + done + i * TEAM;

			loaded[i] = done + i * TEAM >= span.length ? GX_NO_VERTEX
						: PAGED						   ? gx_lists_entry(&work.lists, entry)
													   : __ldcs(&work.lists.neighbours[entry]);
		}
#pragma unroll
		for (int i = 0; i < BATCH; i++)
			loaded[i] = loaded[i] - first < summing.window_size ? shares[loaded[i] - first]
						: !WITHIN && loaded[i] != GX_NO_VERTEX	? __ldg(&work.shares[loaded[i]])
																: 0;
#pragma unroll
		for (int i = 0; i < BATCH; i++)
			sum += gx_share_unpack(loaded[i]);
	}
	return sum;
}

/* Tasks shorten as they go, so dealing them out in turn gives each warp about the same work. */
template <int TEAM, bool PAGED, bool WITHIN>
static __device__ __forceinline__ void
sum_level(const Summing &summing, const uint32_t *shares, uint32_t window, GxLevel level)
{
	const GxAdjacency &lists = summing.work.in;
	uint32_t end = lists.level_start[level + 1];
	uint32_t teams = gridDim.x * (THREADS / TEAM);
	uint32_t team = threadIdx.x % GX_WARP / TEAM;
	uint64_t first = lists.level_start[level] +
					 (threadIdx.x / GX_WARP * gridDim.x + blockIdx.x) * (GX_WARP / TEAM);

	for (Span next = span_of(summing.work, level, window, first + team); first < end;
		 first += teams)
	{
		Span span = next;
		uint64_t sum;

		next = span_of(summing.work, level, window, first + teams + team);
		sum = sum_span<TEAM, PAGED, WITHIN>(summing, shares, window, span);
		for (int reach = TEAM / 2; reach > 0; reach /= 2)
			sum += __shfl_xor_sync(GX_ALL_LANES, sum, reach);
		if (threadIdx.x % TEAM == 0 && span.length > 0)
			gx_add_shares(&summing.work, span.vertex, span.whole_list, sum);
	}
}

/* The first window needs little of L2 and the second much, so half the blocks start with each. */
template <bool PAGED>
static __global__ void
__launch_bounds__(THREADS, 1) sum_shares_kernel(const __grid_constant__ Summing summing)
{
	uint32_t *shares = (uint32_t *) gx_shared_memory();

	for (uint32_t turn = 0; turn < WINDOWS; turn++)
	{
		uint32_t window = (blockIdx.x + turn) % WINDOWS;
		const uint4 *source = (const uint4 *) &summing.work.shares[window * summing.window_size];

		for (uint32_t i = threadIdx.x; i < summing.window_size / 4; i += THREADS)
			((uint4 *) shares)[i] = source[i];
		__syncthreads();
		if (window == 0)
		{
			sum_level<LONG_TEAM, PAGED, true>(summing, shares, 0, GX_LEVEL_BLOCK);
			sum_level<MIDDLE_TEAM, PAGED, false>(summing, shares, 0, GX_LEVEL_WARP);
			sum_level<1, PAGED, false>(summing, shares, 0, GX_LEVEL_THREAD);
		}
		else
			sum_level<LONG_TEAM, PAGED, false>(summing, shares, 1, GX_LEVEL_BLOCK);
		__syncthreads();
	}
}

void
gx_sum_shares_gpu(GxCsrDevice *device, GxPageRank *work)
{
	GxCudaStream *stream = gx_stream_of(device);
	size_t room = (stream->shared_limit - CACHE_BYTES) / sizeof(uint32_t);
	uint64_t blocks = GX_CEIL_DIV((uint64_t) work->in.entries, THREADS * BATCH);
	uint32_t long_tasks = work->in.level_start[GX_LEVEL_BLOCK + 1];

	/* A share that is not read several times is not worth its copy. */
	Summing summing = {*work, (uint32_t) GX_MIN(room, work->in.vertices / 8) / 4 * 4};

	if (work->splits == nullptr)
	{
		summing.work.splits = work->splits = GX_SCRATCH(device, uint32_t, long_tasks);
		gx_launch(stream, split_tasks_kernel, GX_CEIL_DIV(long_tasks, GX_STEP_THREADS),
				  GX_STEP_THREADS, 0, summing);
	}
	gx_launch(stream,
			  work->lists.partitions != nullptr ? sum_shares_kernel<true>
												: sum_shares_kernel<false>,
			  GX_MIN(blocks, (uint64_t) stream->multiprocessors), THREADS,
			  summing.window_size * sizeof(uint32_t), summing);
}
