/*
 * count_cliques.cu
 *	  Counts cliques, and the triangles on each edge, on the GPU.
 *
 * A team (a thread, a warp or a block, by the task's level) finds the edges among a pivot's
 * members. For members in the core it tests bits of the core's matrix, 32 by 32 at a time; for
 * the others it reads their lists against a filter of the members. Both are bound by the L2
 * cache. Larger cliques are then counted in shared memory (count_matrix.cuh).
 */
#include "graph/count_matrix.cuh"

#define BLOCK_THREADS 256
#define MAX_BLOCK_THREADS 1024
#define WARP_FILTER_WORDS 256
#define BLOCK_FILTER_WORDS 2048
#define CORE_LOADS 8   /* that a lane has in flight */
#define LIST_READERS 8 /* lanes that share a list, 16 bytes each */

enum Goal
{
	TRIANGLES,
	SUPPORT,
	CLIQUES
};

/* What a launch counts. Its blocks take block-level, then warp-level, then thread-level tasks. */
struct Launch
{
	GxCliqueCount work;
	GxCliquePass pass;
	const volatile int *canceled;
	uint32_t *slabs; /* a workspace for each block, where shared memory is too small */
	uint32_t first_task;
	uint32_t task_blocks;
	uint32_t warp_blocks;
	uint32_t slices; /* blocks that share a block-level task's rows */
	uint32_t floor;	 /* block-level tasks have more members than this, and at most capacity */
	uint32_t capacity;
};

/* Where the parts of a team's workspace start, in words. The filter is first. */
struct Layout
{
	uint32_t members;
	uint32_t begins; /* of the members' lists */
	uint32_t ends;
	uint32_t matrix;
	uint32_t stacks;
	uint32_t stack_words; /* for each warp */
	uint32_t words;
};

/* capacity, in members, is a multiple of 32. */
GX_INLINE Layout
lay_out(uint32_t capacity, uint32_t warps, uint32_t size)
{
	Layout layout;

	layout.members = warps == 1 ? WARP_FILTER_WORDS : BLOCK_FILTER_WORDS;
	layout.begins = layout.members + capacity;
	layout.ends = layout.begins + capacity;
	layout.matrix = layout.ends + capacity;
	layout.stacks = layout.matrix + (size > 3 ? gx_matrix_row(capacity) : 0);
	layout.stack_words = size > 4 ? (size - 4) * (capacity / 32) : 0;
	layout.words = GX_ROUND_UP(layout.stacks + warps * layout.stack_words, 4);
	return layout;
}

/* A warp or a block at work on one task. */
template <Goal goal, bool whole_block>
struct Team
{
	const Launch &launch;
	uint32_t *space;
	Layout layout;
	uint32_t first;		/* the entry of the first member */
	uint32_t count;		/* of members */
	uint32_t first_row; /* whose edges are needed */
	uint32_t in_core;	/* members before those whose lists are read */
	uint32_t triangles; /* found by this thread */

	static constexpr uint32_t filter_words = whole_block ? BLOCK_FILTER_WORDS : WARP_FILTER_WORDS;

	static __device__ __forceinline__ uint32_t rank()
	{
		return whole_block ? threadIdx.x : threadIdx.x % GX_WARP;
	}

	static __device__ __forceinline__ uint32_t threads()
	{
		return whole_block ? blockDim.x : GX_WARP;
	}

	static __device__ __forceinline__ void sync()
	{
		if (whole_block)
			__syncthreads();
		else
			__syncwarp();
	}

	/* Copies the members, and for those outside the core prepares the filter and the bounds. */
	__device__ __forceinline__ void load_members()
	{
		const uint32_t *offsets = launch.work.lists.offsets;
		uint32_t *members = space + layout.members;

		for (uint32_t i = rank(); i < count; i += threads())
		{
			uint32_t vertex = members[i] = launch.pass.entries[first + i];

			if (vertex >= max(launch.work.core.vertices, launch.pass.first_vertex) &&
				vertex < launch.pass.end_vertex)
			{
				space[layout.begins + i] = __ldg(offsets + vertex);
				space[layout.ends + i] = __ldg(offsets + vertex + 1);
			}
		}
		sync();
		if (members[count - 1] >= launch.pass.end_vertex)
			count = gx_lower_bound(members, 0, count, launch.pass.end_vertex);
		in_core = gx_lower_bound(members, 0, count,
								 max(launch.work.core.vertices, launch.pass.first_vertex));
		if (in_core == count)
			return;
		for (uint32_t i = rank(); i < filter_words / 4; i += threads())
			((uint4 *) space)[i] = make_uint4(0, 0, 0, 0);
		if (goal == CLIQUES)
			for (uint32_t i = gx_matrix_row(in_core) + rank(); i < gx_matrix_row(count);
				 i += threads())
				space[layout.matrix + i] = 0;
		sync();
		for (uint32_t i = rank(); i < count; i += threads())
			atomicOr(&space[members[i] / 32 % filter_words], 1u << members[i] % 32);
		sync();
	}

	/* A warp tests 32 rows against 32 columns. A lane owns a column, and keeps one row's word. */
	__device__ __forceinline__ void probe_tile(uint32_t band, uint32_t chunk)
	{
		const GxCore &core = launch.work.core;
		const uint32_t *members = space + layout.members;
		uint32_t lane = threadIdx.x % GX_WARP;
		uint32_t rows = min(in_core - band * 32, 32u);
		uint32_t column = chunk * 32 + lane;
		uint32_t vertex = column < in_core ? members[column] : 0;
		uint32_t bit = 1u << vertex % 32;
		uint32_t row_start = lane < rows ? gx_core_row(members[band * 32 + lane]) : 0;
		uint32_t skipped = chunk < band ? 0 : lane + 1; /* rows not after this column */
		uint32_t tested = rows > skipped ? rows - skipped : 0;
		uint32_t row_word = 0;
		uint32_t hits = 0;

		for (uint32_t base = 0; base < rows; base += CORE_LOADS)
		{
			uint32_t places[CORE_LOADS];
			uint32_t words[CORE_LOADS];

#pragma unroll
			for (uint32_t i = 0; i < CORE_LOADS; i++)
			{
				places[i] = __shfl_sync(GX_ALL_LANES, row_start, base + i) + vertex / 32;
				words[i] = base + i - skipped < tested ? __ldg(core.bits + places[i]) : 0;
			}
#pragma unroll
			for (uint32_t i = 0; i < CORE_LOADS; i++)
			{
				bool hit = (words[i] & bit) != 0;
				uint32_t word = goal == TRIANGLES ? 0 : __ballot_sync(GX_ALL_LANES, hit);

				hits += hit;
				if (lane == base + i)
					row_word = word;
				if (goal == SUPPORT && hit)
					atomicAdd(launch.work.support + __ldg(core.entries + places[i]) +
								  __popc(words[i] & (bit - 1)),
							  1);
			}
		}
		triangles += hits;
		if (goal == CLIQUES && lane < rows)
			space[layout.matrix + gx_matrix_row(band * 32 + lane) + chunk] = row_word;
		if (goal == SUPPORT && hits > 0)
			atomicAdd(launch.work.support + first + column, hits);
		if (goal == SUPPORT && row_word != 0)
			atomicAdd(launch.work.support + first + band * 32 + lane, __popc(row_word));
	}

	/* Deals the tiles of the triangle to the warps in turn. */
	__device__ __forceinline__ void probe_core()
	{
		uint32_t chunk = rank() / GX_WARP;

		for (uint32_t band = first_row / 32; band * 32 < in_core; chunk -= ++band)
			for (; chunk <= band; chunk += threads() / GX_WARP)
				probe_tile(band, chunk);
	}

	/* Looks up a vertex that passed the filter, from an entry of a row's list. */
	__device__ __forceinline__ void confirm(uint32_t row, uint32_t entry, uint32_t vertex)
	{
		const uint32_t *members = space + layout.members;
		uint32_t column = gx_lower_bound(members, 0, row, vertex);

		if (members[column] != vertex)
			return;
		triangles++;
		if (goal == CLIQUES)
			atomicOr(&space[layout.matrix + gx_matrix_row(row) + column / 32], 1u << column % 32);
		if (goal == SUPPORT)
		{
			atomicAdd(launch.work.support + first + row, 1);
			atomicAdd(launch.work.support + first + column, 1);
			atomicAdd(launch.work.support + entry, 1);
		}
	}

	__device__ __forceinline__ uint32_t passes(uint32_t vertex) const
	{
		return space[vertex / 32 % filter_words] >> vertex % 32 & 1;
	}

	/* Groups of lanes read the lists of the members outside the core, in aligned pieces. */
	__device__ __forceinline__ void scan_lists()
	{
		uint32_t row = max(max(in_core, first_row), 1u) + rank() / LIST_READERS;

		for (; row < count; row += threads() / LIST_READERS)
		{
			uint32_t begin = space[layout.begins + row];
			uint32_t end = space[layout.ends + row];

			for (uint32_t entry =
					 (begin & ~(launch.pass.alignment - 1)) + rank() % LIST_READERS * 4;
				 entry < end; entry += LIST_READERS * 4)
			{
				uint4 four = __ldg((const uint4 *) launch.pass.entries.at(entry));
				uint32_t passed = passes(four.x) | passes(four.y) << 1 | passes(four.z) << 2 |
								  passes(four.w) << 3;

				for (; passed != 0; passed &= passed - 1)
				{
					uint32_t i = __ffs(passed) - 1;

					if (entry + i >= begin && entry + i < end)
						confirm(row, entry + i,
								i == 0	 ? four.x
								: i == 1 ? four.y
								: i == 2 ? four.z
										 : four.w);
				}
			}
		}
	}

	/* Returns this thread's share of the count. */
	__device__ __forceinline__ uint64_t run(GxTask task, uint32_t slice, uint32_t slices)
	{
		uint32_t own = task.begin - first;
		uint32_t warp = rank() / GX_WARP;

		first_row = goal == CLIQUES ? 0 : own;
		load_members();
		if (launch.pass.first_vertex == 0)
			probe_core();
		scan_lists();
		if (goal != CLIQUES)
			return goal == TRIANGLES ? triangles : 0;
		sync();

		GxMatrixSearch search = {
			space + layout.matrix, space + layout.stacks + warp * layout.stack_words,
			(layout.begins - layout.members) / 32, launch.canceled, threadIdx.x % GX_WARP};

		search.search_rows(own + warp * slices + slice, count, threads() / GX_WARP * slices,
						   launch.work.size - 2);
		return search.found;
	}
};

/* The cliques of size members in a matrix of at most 8 by 8 bits. */
static __device__ uint32_t
count_small_cliques(uint64_t matrix, uint32_t count, uint32_t size)
{
	uint32_t cliques = 0;

	if ((uint32_t) __popcll(matrix) < size * (size - 1) / 2)
		return 0;
	for (uint32_t set = 0; set < 1u << count; set++)
	{
		uint32_t missing = (uint32_t) __popc(set) != size;

		for (uint32_t row = 1; row < count && missing == 0; row++)
			if ((set >> row & 1) != 0)
				missing = set & ((1u << row) - 1) & ~(uint32_t) (matrix >> 8 * row);
		cliques += missing == 0;
	}
	return cliques;
}

/* A thread looks up each pair of its few members. */
template <Goal goal>
static __device__ __forceinline__ uint32_t
run_thread_task(const Launch &launch, GxTask task)
{
	const GxCliqueCount &work = launch.work;
	uint32_t count = work.lists.offsets[task.vertex + 1] - task.begin;
	uint64_t matrix = 0;

	for (uint32_t row = 1; row < count && count >= work.size - 1; row++)
	{
		uint32_t later = launch.pass.entries[task.begin + row];
		bool in_core = later < work.core.vertices;
		uint32_t entry = in_core ? 0 : __ldg(work.lists.offsets + later);
		uint32_t end = in_core ? 0 : __ldg(work.lists.offsets + later + 1);

		if (later < launch.pass.first_vertex || later >= launch.pass.end_vertex)
			continue;
		for (uint32_t column = 0; column < row; column++)
		{
			uint32_t vertex = launch.pass.entries[task.begin + column];
			uint32_t word = gx_core_row(later) + vertex / 32;

			entry = launch.pass.entries.lower_bound(entry, end, vertex);
			if (in_core ? (__ldg(work.core.bits + word) >> vertex % 32 & 1) == 0
						: entry == end || launch.pass.entries[entry] != vertex)
				continue;
			matrix |= (uint64_t) 1 << (8 * row + column);
			if (goal == SUPPORT)
			{
				atomicAdd(work.support + task.begin + row, 1);
				atomicAdd(work.support + task.begin + column, 1);
				atomicAdd(
					work.support + (in_core ? gx_core_entry(&work.core, word, vertex) : entry), 1);
			}
		}
	}
	if (goal == CLIQUES)
		return count_small_cliques(matrix, count, work.size - 1);
	return goal == TRIANGLES ? __popcll(matrix) : 0;
}

template <Goal goal, bool whole_block>
static __device__ __forceinline__ uint64_t
run_team_task(const Launch &launch, GxTask task, uint32_t *space, Layout layout)
{
	uint32_t first = launch.work.lists.offsets[task.vertex];
	uint32_t count = gx_task_end(&launch.work.lists, task) - first;
	Team<goal, whole_block> team = {launch, space, layout, first, count};

	if (count < launch.work.size - 1)
		return 0;
	if (!whole_block)
		return team.run(task, 0, 1);
	if (count <= launch.floor || count > launch.capacity)
		return 0;
	return team.run(task, blockIdx.x % launch.slices, launch.slices);
}

template <Goal goal, bool in_slabs>
static __global__ void
__launch_bounds__(MAX_BLOCK_THREADS) clique_kernel(const Launch launch)
{
	const GxAdjacency &lists = launch.work.lists;
	uint32_t size = goal == CLIQUES ? launch.work.size : 3;
	uint32_t *shared = (uint32_t *) gx_shared_memory();
	uint64_t found = 0;

	if (__syncthreads_or(threadIdx.x == 0 && *launch.canceled))
		return;
	if (in_slabs || blockIdx.x < launch.task_blocks)
	{
		Layout layout = lay_out(launch.capacity, blockDim.x / GX_WARP, size);

		found = run_team_task<goal, true>(
			launch, lists.tasks[launch.first_task + blockIdx.x / launch.slices],
			in_slabs ? launch.slabs + (size_t) blockIdx.x * layout.words : shared, layout);
	}
	else if (blockIdx.x - launch.task_blocks < launch.warp_blocks)
	{
		Layout layout = lay_out(GX_WARP_TASK, 1, size);
		uint32_t warp = threadIdx.x / GX_WARP;
		uint32_t task = lists.level_start[GX_LEVEL_WARP] +
						(blockIdx.x - launch.task_blocks) * (BLOCK_THREADS / GX_WARP) + warp;

		if (task < lists.level_start[GX_LEVEL_THREAD])
			found = run_team_task<goal, false>(launch, lists.tasks[task],
											   shared + warp * layout.words, layout);
	}
	else
	{
		uint32_t task = lists.level_start[GX_LEVEL_THREAD] + threadIdx.x +
						(blockIdx.x - launch.task_blocks - launch.warp_blocks) * BLOCK_THREADS;

		if (task < lists.level_start[GX_LEVELS])
			found = run_thread_task<goal>(launch, lists.tasks[task]);
	}
	gx_report_count(launch.work.total, found);
}

template <bool in_slabs>
static void
launch_cliques(GxLane *lane, const Launch &launch, uint64_t blocks, int threads, size_t shared)
{
	auto kernel = launch.work.support != NULL ? clique_kernel<SUPPORT, in_slabs>
				  : launch.work.size == 3	  ? clique_kernel<TRIANGLES, in_slabs>
											  : clique_kernel<CLIQUES, in_slabs>;

	gx_launch(lane, kernel, blocks, threads, shared, launch);
}

static size_t
workspace_bytes(uint32_t capacity, int threads, uint32_t size)
{
	return lay_out(capacity, threads / GX_WARP, size).words * sizeof(uint32_t);
}

/* The most members, up to what any task has, whose workspace fits in so many bytes. */
static uint32_t
capacity_within(const GxCliqueCount *work, size_t bytes, int threads)
{
	uint32_t capacity = GX_LENGTH_STEP;

	while (capacity < work->lists.max_degree &&
		   workspace_bytes(capacity + GX_LENGTH_STEP, threads, work->size) <= bytes)
		capacity += GX_LENGTH_STEP;
	return capacity;
}

/* How many block-level tasks to look through for those with more members than floor. */
static uint32_t
tasks_above(const GxCliqueCount *work, uint32_t floor)
{
	return work->core.reach[GX_MIN(floor / GX_LENGTH_STEP, GX_LENGTH_CLASSES - 1)];
}

/* All the smaller levels, and the block-level tasks that need no more memory than they do. */
static void
launch_short_tasks(GxLane *lane, Launch &launch)
{
	const GxCliqueCount *work = &launch.work;
	const uint32_t *start = work->lists.level_start;
	size_t shared = workspace_bytes(GX_WARP_TASK, GX_WARP, work->size) * (BLOCK_THREADS / GX_WARP);
	uint32_t thread_blocks = GX_CEIL_DIV(start[GX_LEVELS] - start[GX_LEVEL_THREAD], BLOCK_THREADS);

	launch.capacity = capacity_within(work, shared, BLOCK_THREADS);
	launch.task_blocks = start[work->one_level ? GX_LEVELS : GX_LEVEL_WARP] * launch.slices;
	launch.warp_blocks =
		GX_CEIL_DIV(start[GX_LEVEL_THREAD] - start[GX_LEVEL_WARP], BLOCK_THREADS / GX_WARP);
	launch_cliques<false>(lane, launch,
						  launch.task_blocks +
							  (work->one_level ? 0 : (uint64_t) launch.warp_blocks + thread_blocks),
						  BLOCK_THREADS, shared);
}

/* The tasks that are left, as far as they fit in so much shared memory. */
static void
launch_long_tasks(GxLane *lane, Launch &launch, int threads, size_t shared)
{
	const GxCliqueCount *work = &launch.work;
	uint32_t capacity = capacity_within(work, shared, threads);

	if (capacity <= launch.capacity)
		return;
	launch.floor = launch.capacity;
	launch.capacity = capacity;
	launch.task_blocks = tasks_above(work, launch.floor) * launch.slices;
	launch_cliques<false>(lane, launch, launch.task_blocks, threads,
						  workspace_bytes(capacity, threads, work->size));
}

/* The tasks that no shared memory holds, as many at a time as the scratch has room for. */
static void
launch_in_slabs(GxLane *lane, Launch &launch)
{
	const GxCliqueCount *work = &launch.work;
	uint32_t tasks = tasks_above(work, launch.capacity);
	size_t mark = gx_scratch_mark(lane);

	launch.floor = launch.capacity;
	launch.capacity = GX_ROUND_UP(work->lists.max_degree, 32);
	launch.slices = 1;

	size_t slab = workspace_bytes(launch.capacity, MAX_BLOCK_THREADS, work->size);
	size_t batch = GX_MIN(GX_MAX(gx_scratch_room(lane) / 2 / slab, 1), GX_MIN(tasks, 1024));

	launch.slabs = (uint32_t *) gx_scratch_bytes(lane, batch * slab);
	for (; launch.first_task < tasks; launch.first_task += batch)
		launch_cliques<true>(lane, launch, GX_MIN(batch, tasks - launch.first_task),
							 MAX_BLOCK_THREADS, 0);
	gx_scratch_release(lane, mark);
}

void
gx_count_cliques_pass(GxLane *lane, const GxCliqueCount *work, GxCliquePass pass)
{
	Launch launch = {*work, pass, lane->canceled};

	launch.slices = work->size <= 5 ? 1 : 8;
	launch_short_tasks(lane, launch);
	launch_long_tasks(lane, launch, 2 * BLOCK_THREADS, lane->shared_limit / 4);
	launch_long_tasks(lane, launch, MAX_BLOCK_THREADS, lane->shared_limit);
	if (launch.capacity < work->lists.max_degree)
		launch_in_slabs(lane, launch);
}
