/*
 * wedges.cu
 *	  Counts wedges on the GPU.
 *
 * A block owns a pivot, and is as large as the pivot's level calls for. It tallies the far ends
 * of the pivot's wedges in shared memory, a window of vertex numbers at a time: with a counter for
 * each number where wedges are dense, as among the hubs, and in a hash table where they are few.
 * A thread finds the window in one middle's list, and a group of lanes reads it. Speed is bound
 * by atomics on shared memory.
 */
#include "graph/count/count.cuh"

#define LIST_READERS 16
#define LIST_LOADS 4 /* that a lane has in flight */

struct WedgeLaunch
{
	GxWedgeCount work;
	uint32_t first_end; /* the range of far ends */
	uint32_t last_end;
	const volatile int *canceled;
	uint32_t first_task;
	uint32_t table_words;
};

template <bool closes>
struct Pivot
{
	const WedgeLaunch &launch;
	uint32_t *table;  /* counters; or pairs of a vertex plus 1 and its counter */
	GxStretch *spans; /* one for each thread */
	unsigned long long *sum;
	GxStretch middles;
	GxStretch window;
	uint32_t slots; /* of the hash table; 0 if each number has a counter */

	/* The entries of a middle's list that lie in the window. */
	__device__ __forceinline__ GxStretch span_of(const GxWedgeSide &side, uint32_t near,
												 uint32_t end) const
	{
		if (near >= end || (closes && gx_weight_at(side.near_weights, near) == 0))
			return {0, 0};

		const uint32_t *far = side.far.neighbours;
		uint32_t middle = __ldg(side.near.neighbours + near);
		uint32_t bound = gx_wedge_bound(&launch.work, window.end, middle);
		GxStretch span = {__ldg(side.far.offsets + middle), __ldg(side.far.offsets + middle + 1)};

		if (span.begin < span.end && far[span.end - 1] >= bound)
			span.end = gx_lower_bound(far, span.begin, span.end - 1, bound);
		if (window.begin > launch.first_end)
			span.begin = gx_lower_bound(far, span.begin, span.end, window.begin);
		return span;
	}

	/* The wedges in the window. Leaves the spans of the first middles. */
	__device__ __forceinline__ uint64_t measure()
	{
		uint64_t wedges = 0;

		if (threadIdx.x == 0)
			*sum = 0;
		__syncthreads();
		for (uint32_t near = middles.begin + threadIdx.x; near < middles.end; near += blockDim.x)
		{
			GxStretch span = span_of(launch.work.tallied, near, middles.end);

			if (near - middles.begin < blockDim.x)
				spans[threadIdx.x] = span;
			wedges += span.end - span.begin;
		}
		wedges = gx_warp_total(wedges);
		if (threadIdx.x % GX_WARP == 0 && wedges > 0)
			atomicAdd(sum, (unsigned long long) wedges);
		__syncthreads();
		wedges = *sum;
		__syncthreads();
		return wedges;
	}

	/* Narrows the window until the table can hold it. Returns the words of the table in use. */
	__device__ __forceinline__ uint32_t fit_window()
	{
		uint32_t most_hashed = launch.table_words / 4;

		for (;;)
		{
			uint64_t wedges = measure();
			uint32_t width = window.end - window.begin;

			if (wedges < gx_fewest_wedges(&launch.work))
				return 0;
			slots = 0;
			if (width <= launch.table_words && width / 32 <= wedges)
				return width;
			if (wedges <= most_hashed)
			{
				slots = min((uint32_t) wedges * 4, launch.table_words / 2);
				return 2 * slots;
			}
			window.end = window.begin +
						 max((uint32_t) (0.75f * width * most_hashed / wedges), launch.table_words);
		}
	}

	__device__ __forceinline__ uint32_t home(uint32_t vertex) const
	{
		return __umulhi(vertex * 0x9E3779B1u, slots);
	}

	__device__ __forceinline__ void tally(uint32_t vertex, uint32_t wedges)
	{
		if (slots == 0)
		{
			atomicAdd(&table[vertex - window.begin], wedges);
			return;
		}
		for (uint32_t slot = home(vertex);; slot = slot + 1 == slots ? 0 : slot + 1)
		{
			uint32_t holder = atomicCAS(&table[slots + slot], 0, vertex + 1);

			if (holder == vertex + 1 || (holder == 0 && wedges != 1))
				atomicAdd(&table[slot], wedges - (holder == 0));
			if (holder == vertex + 1 || holder == 0)
				return;
		}
	}

	__device__ __forceinline__ uint32_t tally_of(uint32_t vertex) const
	{
		if (slots == 0)
			return table[vertex - window.begin];
		for (uint32_t slot = home(vertex); table[slots + slot] != 0;
			 slot = slot + 1 == slots ? 0 : slot + 1)
			if (table[slots + slot] == vertex + 1)
				return table[slot] + 1;
		return 0;
	}

	/* Tallies a middle's wedges, or on the closing side returns the sum of their tallies. */
	template <bool closing>
	__device__ __forceinline__ uint64_t read_span(const GxWedgeSide &side, uint32_t near,
												  GxStretch span)
	{
		uint64_t weight = closes ? gx_weight_at(side.near_weights, near) : 1;
		uint64_t found = 0;

		for (uint32_t entry = span.begin + threadIdx.x % LIST_READERS; entry < span.end;
			 entry += LIST_READERS * LIST_LOADS)
		{
			uint32_t ends[LIST_LOADS];

#pragma unroll
			for (uint32_t i = 0; i < LIST_LOADS; i++)
				ends[i] = entry + i * LIST_READERS < span.end
							  ? __ldg(side.far.neighbours + entry + i * LIST_READERS)
							  : GX_NO_VERTEX;
#pragma unroll
			for (uint32_t i = 0; i < LIST_LOADS; i++)
			{
				if (ends[i] == GX_NO_VERTEX)
					continue;

				uint64_t far =
					closes ? gx_weight_at(side.far_weights, entry + i * LIST_READERS) : 1;

				if (closing)
					found += far * tally_of(ends[i]);
				else
					tally(ends[i], (uint32_t) (weight * far));
			}
		}
		return found * weight;
	}

	template <bool closing>
	__device__ __forceinline__ uint64_t read_window(const GxWedgeSide &side, GxStretch list)
	{
		uint64_t found = 0;

		for (uint32_t base = list.begin; base < list.end; base += blockDim.x)
		{
			if (closing || base > list.begin)
				spans[threadIdx.x] = span_of(side, base + threadIdx.x, list.end);
			__syncthreads();
			for (uint32_t i = threadIdx.x / LIST_READERS; i < min(list.end - base, blockDim.x);
				 i += blockDim.x / LIST_READERS)
				found += read_span<closing>(side, base + i, spans[i]);
			__syncthreads();
		}
		return found;
	}

	/* A hash slot's counter leaves out the wedge that claimed the slot. */
	__device__ __forceinline__ uint64_t sum_window(uint32_t words) const
	{
		uint32_t size = launch.work.size;
		uint64_t found = 0;

		for (uint32_t i = threadIdx.x; i < (slots == 0 ? words : slots); i += blockDim.x)
		{
			uint32_t wedges = table[i] + (slots != 0);

			if (wedges >= size)
				found = gx_saturating_add(found, gx_choose(wedges, size));
		}
		return found;
	}
};

template <bool closes>
static __global__ void __launch_bounds__(1024, GX_FULL_BLOCKS)
	wedge_kernel(const WedgeLaunch launch)
{
	const GxAdjacency &near = launch.work.tallied.near;
	const GxWedgeSide &closing = launch.work.closing;
	GxTask task = near.tasks[launch.first_task + blockIdx.x];
	uint32_t *table = (uint32_t *) gx_shared_memory();
	GxStretch *spans = (GxStretch *) (table + launch.table_words);
	Pivot<closes> pivot = {launch,
						   table,
						   spans,
						   (unsigned long long *) (spans + blockDim.x),
						   {near.offsets[task.vertex], near.offsets[task.vertex + 1]},
						   {launch.first_end, launch.first_end}};
	uint32_t last_end = min(task.vertex, launch.last_end);
	uint64_t weight = closes ? gx_weight_at(launch.work.pivot_weights, task.vertex) : 1;
	uint64_t found = 0;

	if (task.begin != pivot.middles.begin || weight == 0 ||
		pivot.middles.end - task.begin < gx_fewest_wedges(&launch.work))
		return;
	while (pivot.window.end < last_end && !__syncthreads_or(threadIdx.x == 0 && *launch.canceled))
	{
		pivot.window = {pivot.window.end, last_end};

		uint32_t words = pivot.fit_window();

		if (words == 0)
			continue;
		for (uint32_t i = threadIdx.x; i * 4 < words; i += blockDim.x)
			((uint4 *) table)[i] = make_uint4(0, 0, 0, 0);
		pivot.template read_window<false>(launch.work.tallied, pivot.middles);
		if (closes)
			found += weight * pivot.template read_window<true>(
								  closing, {closing.near.offsets[task.vertex],
											closing.near.offsets[task.vertex + 1]});
		else
			found = gx_saturating_add(found, pivot.sum_window(words));
	}
	gx_report_count(launch.work.total, found);
}

void
gx_count_wedges_pass(GxCudaStream *stream, const GxWedgeCount *work, uint32_t first, uint32_t end)
{
	const int threads[GX_LEVELS] = {1024, 256, GX_WARP};
	const size_t shared[GX_LEVELS] = {stream->shared_limit / 2 - 1024, 27 * 1024, 6 * 1024};
	WedgeLaunch launch = {*work, first, end, stream->canceled};

	for (int level = 0; level < GX_LEVELS; level++)
	{
		launch.first_task = work->tallied.near.level_start[level];
		launch.table_words = (shared[level] - (threads[level] + 1) * sizeof(GxStretch)) / 16 * 4;
		gx_launch(stream, gx_wedges_close(work) ? wedge_kernel<true> : wedge_kernel<false>,
				  work->tallied.near.level_start[level + 1] - launch.first_task, threads[level],
				  shared[level], launch);
	}
}
