/*
 * pagerank.cu
 *	  Adds up the shares that each vertex gets in a round of PageRank.
 *
 * A block stays on its multiprocessor, and keeps the shares of the first vertices in shared memory:
 * they are the hubs, which most entries name. A team of threads owns a task at a time: a warp for a
 * long one, eight threads or one for the shorter. Bound by reading the other shares from L2.
 */
#include "graph/algorithm/algorithm.cuh"

#define THREADS 1024

/* The entries that a thread loads before it looks any of them up. */
#define BATCH 8

/* Shared memory is taken from the L1 cache, through which the lists stream. */
#define SHARED_EIGHTHS 6

struct Summing
{
	GxPageRank work;
	uint32_t nhubs;
};

/* A task, with all that takes loads of its own. An absent one is empty. */
struct Span
{
	uint32_t vertex;
	uint32_t begin;
	uint32_t length;
	bool whole_list;
};

static __device__ __forceinline__ Span
span_of(const GxAdjacency &lists, uint64_t number, uint32_t end)
{
	if (number >= end)
		return {};

	GxTask task = lists.tasks[number];

	return {task.vertex, task.begin, gx_task_end(&lists, task) - task.begin,
			gx_degree(&lists, task.vertex) <= GX_BLOCK_TASK};
}

/* One thread's part of a team's sum. */
template <int TEAM, bool PAGED>
static __device__ __forceinline__ uint64_t
sum_span(const Summing &summing, const uint32_t *hubs, Span span)
{
	const GxPageRank &work = summing.work;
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
			loaded[i] = loaded[i] < summing.nhubs	? hubs[loaded[i]]
						: loaded[i] != GX_NO_VERTEX ? __ldg(&work.shares[loaded[i]])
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
sum_level(const Summing &summing, const uint32_t *hubs, GxLevel level)
{
	const GxAdjacency &lists = summing.work.in;
	uint32_t end = lists.level_start[level + 1];
	uint32_t teams = gridDim.x * (THREADS / TEAM);
	uint32_t team = threadIdx.x % GX_WARP / TEAM;
	uint64_t first = lists.level_start[level] +
					 (threadIdx.x / GX_WARP * gridDim.x + blockIdx.x) * (GX_WARP / TEAM);

	for (Span next = span_of(lists, first + team, end); first < end; first += teams)
	{
		Span span = next;
		uint64_t sum;

		next = span_of(lists, first + teams + team, end);
		sum = sum_span<TEAM, PAGED>(summing, hubs, span);
		for (int reach = TEAM / 2; reach > 0; reach /= 2)
			sum += __shfl_xor_sync(GX_ALL_LANES, sum, reach);
		if (threadIdx.x % TEAM == 0 && span.length > 0)
			gx_add_shares(&summing.work, span.vertex, span.whole_list, sum);
	}
}

template <bool PAGED>
static __global__ void
__launch_bounds__(THREADS, 1) sum_shares_kernel(const __grid_constant__ Summing summing)
{
	uint32_t *hubs = (uint32_t *) gx_shared_memory();

	for (uint32_t vertex = threadIdx.x; vertex < summing.nhubs; vertex += THREADS)
		hubs[vertex] = summing.work.shares[vertex];
	__syncthreads();
	sum_level<GX_WARP, PAGED>(summing, hubs, GX_LEVEL_BLOCK);
	sum_level<GX_WARP_TASK / BATCH, PAGED>(summing, hubs, GX_LEVEL_WARP);
	sum_level<GX_THREAD_TASK / BATCH, PAGED>(summing, hubs, GX_LEVEL_THREAD);
}

void
gx_sum_shares_gpu(GxCsrDevice *device, const GxPageRank *work)
{
	GxCudaStream *stream = gx_stream_of(device);
	size_t room = stream->shared_limit / 8 * SHARED_EIGHTHS / sizeof(uint32_t);
	uint64_t blocks = GX_CEIL_DIV((uint64_t) work->in.entries, THREADS * BATCH);

	/* A hub's share that is not read several times is not worth its copy. */
	Summing summing = {*work, (uint32_t) GX_MIN(room, work->in.vertices / 8)};

	gx_launch(stream,
			  work->lists.partitions != nullptr ? sum_shares_kernel<true>
												: sum_shares_kernel<false>,
			  GX_MIN(blocks, (uint64_t) stream->multiprocessors), THREADS,
			  summing.nhubs * sizeof(uint32_t), summing);
}
