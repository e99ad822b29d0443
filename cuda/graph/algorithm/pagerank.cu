/*
 * pagerank.cu
 *	  Adds up the shares that each vertex gets in a round of PageRank.
 *
 * Bound by reading shares from L2, a sector for each. So a block stays on its multiprocessor, and
 * keeps a window of them in shared memory. Every block takes a turn with the first window, that of
 * the hubs, which most entries name. Each later window has only some of the blocks, and only the
 * tasks that can be expected to have several entries in it. The rest is read from L2. A team of
 * threads owns a task at a time: eight, or for the shorter four or one.
 */
#include "graph/algorithm/algorithm.cuh"

#define THREADS 1024

/* The entries that a thread loads before it looks any of them up. */
#define BATCH 8

/* Shared memory is taken from the L1 cache, which needs this much for the loads in flight. */
#define CACHE_BYTES (32 << 10)

#define MAX_WINDOWS 12

/* A visit to a task takes as long as so many of its entries. */
#define VISIT_ENTRIES 24

/* The entries that a list must expect in a window to be read under it. */
#define WINDOW_ENTRIES 8

/* The threads of a team, at each level. */
#define LONG_TEAM 8
#define MIDDLE_TEAM 4

struct Window
{
	uint64_t work;	/* in entries */
	uint32_t tasks; /* only so many first ones have entries in it */
	uint32_t end_block;
};

struct GxSumming
{
	GxPageRank work;
	uint32_t blocks;
	uint32_t window_size;
	uint32_t nwindows;
	uint32_t *splits; /* by window, then long task: the end of the entries that are read under it */
	Window windows[MAX_WINDOWS];
};

/* What is read of a task in one turn, with all that takes loads of its own. It may be empty. */
struct Span
{
	uint32_t vertex;
	GxRange within; /* entries that are known to lie in the window */
	GxRange others;
};

static __device__ __forceinline__ uint32_t *
splits_of(const GxSumming &summing, uint32_t window)
{
	return summing.splits + (size_t) window * summing.work.in.level_start[GX_LEVEL_BLOCK + 1];
}

/* The lists name a vertex as often as it has edges out. */
static __device__ __forceinline__ bool
is_worth_a_visit(const GxSumming &summing, uint32_t window, uint32_t vertex)
{
	const GxPageRank &work = summing.work;
	const uint32_t *offsets = &work.out.offsets[window * summing.window_size];

	return (uint64_t) gx_degree(&work.in, vertex) * (offsets[summing.window_size] - offsets[0]) >=
		   (uint64_t) WINDOW_ENTRIES * work.out.entries;
}

/* A thread owns a long task, and a block adds to each window's work once. Bound by latency. */
static __global__ void
__launch_bounds__(GX_STEP_THREADS)
	split_tasks_kernel(const __grid_constant__ GxSumming summing, Window *windows)
{
	const GxPageRank &work = summing.work;
	uint32_t number = blockIdx.x * GX_STEP_THREADS + threadIdx.x;
	uint32_t long_tasks = work.in.level_start[GX_LEVEL_BLOCK + 1];
	__shared__ uint32_t entries[MAX_WINDOWS];

	if (threadIdx.x < MAX_WINDOWS)
		entries[threadIdx.x] = 0;
	__syncthreads();
	if (number < long_tasks)
	{
		GxTask task = work.in.tasks[number];
		GxRange left = {task.begin, gx_task_end(&work.in, task)};

		for (uint32_t window = 0; window < summing.nwindows; window++)
		{
			uint32_t begin = left.begin;

			if (window > 0 && !is_worth_a_visit(summing, window, task.vertex))
				left.end = begin;
			left.begin = gx_lists_seek(&work.lists, left, (window + 1) * summing.window_size);
			splits_of(summing, window)[number] = left.begin;
			if (left.begin > begin)
				gx_atomic_add(&entries[window], left.begin - begin + VISIT_ENTRIES);
		}
	}
	__syncthreads();
	if (threadIdx.x >= MAX_WINDOWS || entries[threadIdx.x] == 0)
		return;
	gx_atomic_add_wide(&windows[threadIdx.x].work, entries[threadIdx.x]);
	gx_atomic_max(&windows[threadIdx.x].tasks,
				  GX_MIN((blockIdx.x + 1) * GX_STEP_THREADS, long_tasks));
}

static __device__ __forceinline__ Span
span_of(const GxSumming &summing, GxLevel level, uint32_t window, uint32_t number)
{
	const GxAdjacency &lists = summing.work.in;
	GxTask task = lists.tasks[number];

	if (level != GX_LEVEL_BLOCK)
		return {task.vertex, {}, {task.begin, gx_task_end(&lists, task)}};
	if (window > 0)
		return {task.vertex,
				{splits_of(summing, window - 1)[number], splits_of(summing, window)[number]}};
	return {task.vertex,
			{task.begin, splits_of(summing, 0)[number]},
			{splits_of(summing, summing.nwindows - 1)[number], gx_task_end(&lists, task)}};
}

/* One thread's part of a team's sum. With WITHIN, all of the range lies in the window. */
template <int TEAM, bool PAGED, bool WITHIN>
static __device__ __forceinline__ uint64_t
sum_range(const GxSumming &summing, const uint32_t *shares, uint32_t window, GxRange range)
{
	const GxPageRank &work = summing.work;
	uint32_t first = window * summing.window_size;
	uint32_t length = range.end - range.begin;
	uint64_t sum = 0;

	for (uint32_t done = threadIdx.x % TEAM; done < length; done += TEAM * BATCH)
	{
		uint32_t loaded[BATCH];

#pragma unroll
		for (int i = 0; i < BATCH; i++)
		{
			uint32_t entry = range.begin + done + i * TEAM;

			loaded[i] = done + i * TEAM >= length ? GX_NO_VERTEX
						: PAGED					  ? gx_lists_entry(&work.lists, entry)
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
template <int TEAM, bool PAGED>
static __device__ __forceinline__ void
sum_level(const GxSumming &summing, const uint32_t *shares, uint32_t window, GxLevel level)
{
	const GxAdjacency &lists = summing.work.in;
	uint32_t first_block = window > 0 ? summing.windows[window - 1].end_block : 0;
	uint32_t blocks = window > 0 ? summing.windows[window].end_block - first_block : gridDim.x;
	uint32_t end = window > 0 ? summing.windows[window].tasks : lists.level_start[level + 1];
	uint32_t teams = blocks * (THREADS / TEAM);
	uint32_t team = threadIdx.x % GX_WARP / TEAM;
	uint32_t first = lists.level_start[level] +
					 (threadIdx.x / GX_WARP * blocks + blockIdx.x - first_block) * (GX_WARP / TEAM);
	auto span_at = [&](uint32_t number)
	{ return number < end ? span_of(summing, level, window, number) : Span{}; };

	for (Span next = span_at(first + team); first < end; first += teams)
	{
		Span span = next;
		uint64_t sum;

		next = span_at(first + teams + team);
		sum = sum_range<TEAM, PAGED, true>(summing, shares, window, span.within) +
			  sum_range<TEAM, PAGED, false>(summing, shares, window, span.others);
		for (int reach = TEAM / 2; reach > 0; reach /= 2)
			sum += __shfl_xor_sync(GX_ALL_LANES, sum, reach);
		if (threadIdx.x % TEAM == 0 &&
			(level == GX_LEVEL_BLOCK ? sum > 0 : span.others.begin < span.others.end))
			gx_add_shares(&summing.work, span.vertex, level != GX_LEVEL_BLOCK, sum);
	}
}

/* Only the turn with the first window needs much of L2, so half the blocks start with the other. */
template <bool PAGED>
static __global__ void
__launch_bounds__(THREADS, 1) sum_shares_kernel(const __grid_constant__ GxSumming summing)
{
	uint32_t *shares = (uint32_t *) gx_shared_memory();
	uint32_t own = 1;

	while (own < summing.nwindows && summing.windows[own].end_block <= blockIdx.x)
		own++;
	for (uint32_t turn = 0; turn < 2; turn++)
	{
		uint32_t window = (blockIdx.x + turn) % 2 == 0 ? 0 : own;
		const uint4 *source = (const uint4 *) &summing.work.shares[window * summing.window_size];

		if (window == summing.nwindows)
			continue;
		for (uint32_t i = threadIdx.x; i < summing.window_size / 4; i += THREADS)
			((uint4 *) shares)[i] = source[i];
		__syncthreads();
		if (window == 0)
		{
			sum_level<LONG_TEAM, PAGED>(summing, shares, 0, GX_LEVEL_BLOCK);
			sum_level<MIDDLE_TEAM, PAGED>(summing, shares, 0, GX_LEVEL_WARP);
			sum_level<1, PAGED>(summing, shares, 0, GX_LEVEL_THREAD);
		}
		else
			sum_level<LONG_TEAM, PAGED>(summing, shares, window, GX_LEVEL_BLOCK);
		__syncthreads();
	}
}

/* Each later window that has work gets one block, and the other blocks go by that work. */
static void
deal_blocks(GxSumming *summing)
{
	Window *windows = summing->windows;
	uint64_t total = 0;
	uint64_t before = 0;

	while (summing->nwindows > 1 && windows[summing->nwindows - 1].work == 0)
		summing->nwindows--;
	for (uint32_t window = 1; window < summing->nwindows; window++)
		total += windows[window].work;
	for (uint32_t window = 1; window < summing->nwindows; window++)
	{
		before += windows[window].work;
		windows[window].end_block =
			window + (uint32_t) (before * (summing->blocks - (summing->nwindows - 1)) / total);
	}
}

static GxSumming *
plan_summing(GxCsrDevice *device, const GxPageRank *work)
{
	GxCudaStream *stream = gx_stream_of(device);
	size_t room = (stream->shared_limit - CACHE_BYTES) / sizeof(uint32_t);
	uint32_t long_tasks = work->in.level_start[GX_LEVEL_BLOCK + 1];
	GxSumming *summing = GX_NEW_ZERO(GxSumming, 1);
	Window *windows = (Window *) gx_csr_zeros(device, sizeof(summing->windows));

	summing->work = *work;
	summing->blocks = (uint32_t) GX_MIN(GX_CEIL_DIV((uint64_t) work->in.entries, THREADS * BATCH),
										(uint64_t) stream->multiprocessors);

	/* A share that is not read several times is not worth its copy. */
	summing->window_size = (uint32_t) GX_MIN(room, work->in.vertices / 8) / 4 * 4;
	summing->nwindows = GX_MIN(GX_MIN(MAX_WINDOWS, summing->blocks + 1),
							   work->in.vertices / GX_MAX(summing->window_size, 1));
	summing->splits = GX_SCRATCH(device, uint32_t, (size_t) summing->nwindows * long_tasks);
	gx_launch(stream, split_tasks_kernel, GX_CEIL_DIV(long_tasks, GX_STEP_THREADS), GX_STEP_THREADS,
			  0, *summing, windows);
	device->fetch(device, summing->windows, windows, sizeof(summing->windows));
	deal_blocks(summing);
	return summing;
}

void
gx_sum_shares_gpu(GxCsrDevice *device, GxPageRank *work)
{
	GxSumming *summing = work->summing;

	if (summing == nullptr)
		summing = work->summing = plan_summing(device, work);
	gx_launch(gx_stream_of(device),
			  work->lists.partitions != nullptr ? sum_shares_kernel<true>
												: sum_shares_kernel<false>,
			  summing->blocks, THREADS, summing->window_size * sizeof(uint32_t), *summing);
}
