/*
 * cliques.cu
 *	  Launches a count of cliques, or of the triangles on each edge.
 *
 * A launch is a row of units, each the work of one block: a block-level task, or as many tasks of
 * a lower level as the block has warps or threads. team.cuh says what bounds their speed.
 */
#include "graph/count/team.cuh"
#include "graph/count/thread.cuh"

#define MAX_BLOCK_THREADS 1024

/* Plain counts gain more from a full multiprocessor than from registers. */
#if __CUDA_ARCH__ >= 800
#define MIN_BLOCKS(goal) ((goal) >= DIRECTED ? 2 : 1)
#else
#define MIN_BLOCKS(goal) 1
#endif

/* So few blocks write their counts across the bus, which saves a fill and a copy. */
#define MAX_DIRECT_BLOCKS 2048

/* A large clique's units can take seconds, so one multiprocessor in this many stays free. */
#define SPARED_SHARE 16

/* A large clique's tasks are sliced while that leaves at most so many units; for 5, an eighth. */
#define MAX_SLICED_UNITS (1 << 19)
#define MAX_SLICES 8

struct Queue
{
	uint32_t next; /* unit */
	uint32_t workers;
};

struct Launch
{
	Job job;
	uint32_t *slabs;  /* a workspace for each unit, where shared memory is too small */
	uint64_t *direct; /* a count for each block, instead of the job's total */
	uint32_t first_task;
	uint32_t task_units;
	uint32_t warp_units;
	uint32_t units;
	uint32_t slices; /* units that share a block-level task's rows */
	uint32_t floor;	 /* block-level tasks have more members than this, and at most capacity */
	uint32_t capacity;
};

template <Goal goal, bool whole_block>
static __device__ __forceinline__ uint64_t
run_team_task(const Launch &launch, GxTask task, uint32_t slice, uint32_t *space, Layout layout)
{
	const Job &job = launch.job;
	uint32_t first = job.work.lists.offsets[task.vertex];
	uint32_t count = gx_task_end(&job.work.lists, task) - first;
	Team<goal, whole_block> team = {job, space, layout, first, count};

	if (count < job.size<goal>() - 1 ||
		(whole_block && (count <= launch.floor || count > launch.capacity)))
		return 0;
	return team.run(task, slice, whole_block ? launch.slices : 1);
}

/* Returns this thread's share of a unit's count. */
template <Goal goal, bool in_slabs>
static __device__ __forceinline__ uint64_t
run_unit(const Launch &launch, uint32_t unit)
{
	const GxAdjacency &lists = launch.job.work.lists;
	uint32_t *shared = (uint32_t *) gx_shared_memory();
	uint32_t warp = threadIdx.x / GX_WARP;
	uint32_t task;

	if (in_slabs || unit < launch.task_units)
	{
		Layout layout = lay_out(launch.capacity, blockDim.x / GX_WARP, launch.job.size<goal>());

		return run_team_task<goal, true>(
			launch, lists.tasks[launch.first_task + unit / launch.slices], unit % launch.slices,
			in_slabs ? launch.slabs + (size_t) unit * layout.words : shared, layout);
	}
	unit -= launch.task_units;
	if (unit < launch.warp_units)
	{
		Layout layout = lay_out(GX_WARP_TASK, 1, launch.job.size<goal>());

		task = lists.level_start[GX_LEVEL_WARP] + unit * (blockDim.x / GX_WARP) + warp;
		if (task >= lists.level_start[GX_LEVEL_THREAD])
			return 0;
		return run_team_task<goal, false>(launch, lists.tasks[task], 0,
										  shared + warp * layout.words, layout);
	}
	task =
		lists.level_start[GX_LEVEL_THREAD] + (unit - launch.warp_units) * blockDim.x + threadIdx.x;
	return task < lists.level_start[GX_LEVELS]
			   ? run_thread_task<goal>(launch.job, lists.tasks[task])
			   : 0;
}

/* A block owns one unit, which is short. */
template <Goal goal, bool in_slabs>
static __global__ void
__launch_bounds__(MAX_BLOCK_THREADS, in_slabs ? 1 : MIN_BLOCKS(goal))
	clique_kernel(const Launch launch)
{
	__shared__ unsigned long long block_count;
	uint64_t found;

	if (threadIdx.x == 0)
		block_count = 0;
	if (__syncthreads_or(threadIdx.x == 0 && *launch.job.canceled))
		return;
	found = run_unit<goal, in_slabs>(launch, blockIdx.x);
	if (launch.direct == NULL)
		return gx_report_count(launch.job.work.total, found);
	found = gx_warp_total(found);
	if (threadIdx.x % GX_WARP == 0)
		atomicAdd(&block_count, (unsigned long long) found);
	__syncthreads();
	if (threadIdx.x == 0)
		launch.direct[blockIdx.x] = block_count;
}

static __device__ __forceinline__ uint32_t
multiprocessor_number()
{
	uint32_t number = UINT32_MAX;

#ifdef __CUDA_ARCH__
	asm("mov.u32 %0, %%smid;" : "=r"(number));
#endif
	return number;
}

/*
 * A block takes unit after unit, unless it lands on a spared multiprocessor, where other jobs'
 * kernels then find room. If those kept most blocks out, it leaves the rest to a new launch.
 */
template <bool in_slabs>
static __global__ void
__launch_bounds__(MAX_BLOCK_THREADS, 1)
	large_clique_kernel(const Launch launch, Queue *queue, uint32_t multiprocessors)
{
	__shared__ uint32_t unit;
	uint64_t found = 0;

	if (threadIdx.x == 0 && multiprocessor_number() >= multiprocessors / SPARED_SHARE)
	{
		atomicAdd(&queue->workers, 1);
		unit = atomicAdd(&queue->next, 1);
	}
	else if (threadIdx.x == 0)
		unit = launch.units;
	for (__syncthreads(); unit < launch.units; __syncthreads())
	{
		found = gx_saturating_add(found, run_unit<LARGE_CLIQUES, in_slabs>(launch, unit));
		__syncthreads();
		if (threadIdx.x == 0)
			unit = *launch.job.canceled || __ldcg(&queue->workers) < multiprocessors / 2
					   ? launch.units
					   : atomicAdd(&queue->next, 1);
	}
	gx_report_count(launch.job.work.total, found);
}

template <bool in_slabs>
static void
launch_large(GxCudaStream *stream, const Launch &launch, int threads, size_t shared)
{
	Queue *queue = gx_scratch<Queue>(stream, 1);
	Queue *seen = gx_staging<Queue>(stream, 1);
	uint32_t blocks = GX_MIN(launch.units + stream->multiprocessors, 16u * stream->multiprocessors);

	for (*seen = {}; seen->next < launch.units; seen->workers = 0)
	{
		gx_copy(stream, queue, seen, sizeof(Queue));
		gx_launch(stream, large_clique_kernel<in_slabs>, blocks, threads, shared, launch, queue,
				  stream->multiprocessors);
		gx_copy(stream, seen, queue, sizeof(Queue));
		gx_sync(stream);
	}
}

template <bool in_slabs>
static void
launch_units(GxCudaStream *stream, const Launch &launch, int threads, size_t shared)
{
	const GxCliqueCount &work = launch.job.work;
	auto kernel = work.by_vertex			? clique_kernel<CORNERS, in_slabs>
				  : work.support != NULL	? clique_kernel<SUPPORT, in_slabs>
				  : work.directions != NULL ? clique_kernel<DIRECTED, in_slabs>
				  : work.dyads != NULL		? clique_kernel<TRIADS, in_slabs>
				  : work.size == 3			? clique_kernel<TRIANGLES, in_slabs>
											: clique_kernel<FOUR_CLIQUES, in_slabs>;

	if (work.size > 4)
		launch_large<in_slabs>(stream, launch, threads, shared);
	else
		gx_launch(stream, kernel, launch.units, threads, shared, launch);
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

static int
short_task_threads(const GxCliqueCount *work)
{
	return work->size > 4 || (work->core.entries != NULL && work->directions == NULL) ? 256 : 128;
}

/* The warp level's workspaces, which a block-level task can have too. */
static size_t
short_task_bytes(const GxCliqueCount *work)
{
	return workspace_bytes(GX_WARP_TASK, GX_WARP, work->size) *
		   (short_task_threads(work) / GX_WARP);
}

/* A launch for the lower levels, and for the block-level tasks that need no more memory. */
static Launch
plan_short_tasks(GxCudaStream *stream, const GxCliqueCount *work, GxCliquePass pass)
{
	Launch launch = {{*work, pass, stream->canceled}};
	uint32_t *start = launch.job.work.lists.level_start;
	uint32_t sliced_units = work->size < 5 ? 0 : MAX_SLICED_UNITS / (work->size == 5 ? 8 : 1);
	int threads = short_task_threads(work);

	if (work->one_level)
		start[GX_LEVEL_THREAD] = start[GX_LEVELS];
	if (work->one_level || start[GX_LEVEL_THREAD] < sliced_units / MAX_SLICES)
		start[GX_LEVEL_WARP] = start[GX_LEVEL_THREAD];
	launch.slices = GX_MIN(GX_MAX(sliced_units / (start[GX_LEVEL_WARP] + 1), 1), MAX_SLICES);
	launch.capacity = capacity_within(work, short_task_bytes(work), threads);
	launch.task_units = start[GX_LEVEL_WARP] * launch.slices;
	launch.warp_units =
		GX_CEIL_DIV(start[GX_LEVEL_THREAD] - start[GX_LEVEL_WARP], threads / GX_WARP);
	launch.units = launch.task_units + launch.warp_units +
				   GX_CEIL_DIV(start[GX_LEVELS] - start[GX_LEVEL_THREAD], threads);
	return launch;
}

/* The tasks that are left, as far as they fit in so much shared memory. */
static void
launch_long_tasks(GxCudaStream *stream, Launch &launch, int threads, size_t shared)
{
	const GxCliqueCount *work = &launch.job.work;
	uint32_t capacity = capacity_within(work, shared, threads);

	if (capacity <= launch.capacity)
		return;
	launch.floor = launch.capacity;
	launch.capacity = capacity;
	launch.units = launch.task_units = tasks_above(work, launch.floor) * launch.slices;
	launch_units<false>(stream, launch, threads, workspace_bytes(capacity, threads, work->size));
}

/* The tasks that no shared memory holds, as many at a time as the scratch has room for. */
static void
launch_in_slabs(GxCudaStream *stream, Launch &launch)
{
	const GxCliqueCount *work = &launch.job.work;
	uint32_t tasks = tasks_above(work, launch.capacity);

	launch.floor = launch.capacity;
	launch.capacity = GX_ROUND_UP(work->lists.max_degree, 32);
	launch.slices = 1;

	size_t slab = workspace_bytes(launch.capacity, MAX_BLOCK_THREADS, work->size);
	uint32_t batch = GX_MIN(GX_MAX(gx_scratch_room(stream) / 2 / slab, 1), GX_MIN(tasks, 1024));

	launch.slabs = (uint32_t *) gx_scratch_bytes(stream, batch * slab);
	for (; launch.first_task < tasks; launch.first_task += batch)
	{
		launch.units = GX_MIN(batch, tasks - launch.first_task);
		launch_units<true>(stream, launch, MAX_BLOCK_THREADS, 0);
	}
}

void
gx_count_cliques_pass(GxCudaStream *stream, const GxCliqueCount *work, GxCliquePass pass)
{
	Launch launch = plan_short_tasks(stream, work, pass);
	size_t mark = gx_scratch_mark(stream);

	launch_units<false>(stream, launch, short_task_threads(work), short_task_bytes(work));
	launch_long_tasks(stream, launch, 2 * short_task_threads(work), stream->shared_limit / 4);
	launch_long_tasks(stream, launch, MAX_BLOCK_THREADS, stream->shared_limit - 1024);
	if (launch.capacity < work->lists.max_degree)
		launch_in_slabs(stream, launch);
	gx_scratch_release(stream, mark);
}

bool
gx_count_cliques_at_once(GxCudaStream *stream, const GxCliqueCount *work, GxCliquePass pass,
						 uint64_t *count)
{
	Launch launch = plan_short_tasks(stream, work, pass);

	if (work->size > 4 || work->support != NULL || launch.units > MAX_DIRECT_BLOCKS ||
		launch.capacity < work->lists.max_degree)
		return false;
	launch.direct = gx_staging<uint64_t>(stream, launch.units);
	launch_units<false>(stream, launch, short_task_threads(work), short_task_bytes(work));
	gx_sync(stream);
	*count = 0;
	for (uint32_t block = 0; block < launch.units; block++)
		*count += launch.direct[block];
	return true;
}
