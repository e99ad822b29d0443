/*
 * count_paging.cu
 *	  Schedules a count of cliques, in one pass or, where the lists do not fit, in many.
 *
 * A triangle needs its pivot's list and one other. So a range of partitions stays on the device
 * while the later ones stream past it as pivots, and nothing is read at random across the bus.
 * A larger clique needs many lists at once: the busiest partitions migrate, and the others are
 * read zero-copy in aligned runs of 128 bytes.
 */
#include "graph/count.cuh"

#define PARTITION_ENTRIES (GX_PARTITION_SIZE / sizeof(uint32_t))
#define SAMPLES 64 /* of each partition's entries */
#define MAX_CHUNK_PARTITIONS 32
#define TASK_THREADS 256

/* With more passes than this, zero-copy reads cost less than the streaming. */
#define MAX_PASSES 32

struct Partition
{
	uint32_t first_task[GX_LEVELS];
	uint32_t first_vertex;
	unsigned long long reads; /* estimated bytes, as other pivots' members */
};

struct Schedule
{
	GxLane *lane;
	const GxCliqueCount *work;
	const Partition *partitions; /* [count + 1] */
	uint64_t *active;
	uint32_t count;
	uint32_t in_core; /* partitions whose lists the core stands in for */
};

struct Range
{
	uint32_t begin;
	uint32_t end;
};

static __device__ uint32_t
first_task_from(const GxAdjacency &lists, uint32_t begin, uint32_t end, uint32_t entry)
{
	while (begin < end)
	{
		uint32_t middle = begin + (end - begin) / 2;

		if (lists.tasks[middle].begin < entry)
			begin = middle + 1;
		else
			end = middle;
	}
	return begin;
}

/* A block owns a partition, and a thread one sample of it. Bound by the latency of the bus. */
static __global__ void
survey_kernel(const GxAdjacency lists, uint32_t core_vertices, Partition *partitions)
{
	uint32_t start =
		(uint32_t) min((uint64_t) blockIdx.x * PARTITION_ENTRIES, (uint64_t) lists.entries);
	uint32_t entry = start + threadIdx.x * (PARTITION_ENTRIES / SAMPLES);
	uint32_t vertex = entry < lists.entries ? lists.neighbours[entry] : 0;

	if (entry < lists.entries && vertex >= core_vertices)
		atomicAdd(&partitions[lists.offsets[vertex] / PARTITION_ENTRIES].reads,
				  (unsigned long long) gx_degree(&lists, vertex) * (GX_PARTITION_SIZE / SAMPLES));
	if (threadIdx.x == GX_LEVELS)
		partitions[blockIdx.x].first_vertex =
			gx_lower_bound(lists.offsets, 0, lists.vertices, start);
#pragma unroll
	for (uint32_t level = 0; level < GX_LEVELS; level++)
		if (threadIdx.x == level)
			partitions[blockIdx.x].first_task[level] = first_task_from(
				lists, lists.level_start[level], lists.level_start[level + 1], start);
}

static Schedule
survey(GxLane *lane, const GxCliqueCount *work)
{
	uint32_t count = (uint32_t) GX_CEIL_DIV(work->lists.entries, PARTITION_ENTRIES);
	Partition *found = gx_scratch<Partition>(lane, count + 1);
	Partition *partitions = gx_staging<Partition>(lane, count + 1);
	uint32_t in_core = 0;

	gx_fill(lane, found, 0, (count + 1) * sizeof(Partition));
	gx_launch(lane, survey_kernel, count + 1, SAMPLES, 0, work->lists, work->core.vertices, found);
	gx_copy(lane, partitions, found, (count + 1) * sizeof(Partition));
	gx_sync(lane);
	while (in_core < count && partitions[in_core + 1].first_vertex < work->core.vertices)
		in_core++;
	return {lane, work, partitions, GX_NEW(uint64_t, count + 1), count, in_core};
}

/* A thread owns a task. A copy would wait for the copy engine, which is busy with partitions. */
static __global__ void
fetch_tasks_kernel(const GxTask *from, Partition first, const GxAdjacency part, GxTask *to)
{
	const uint32_t *start = part.level_start;
	uint32_t task = blockIdx.x * TASK_THREADS + threadIdx.x;

#pragma unroll
	for (int level = 0; level < GX_LEVELS; level++)
		if (task >= start[level] && task < start[level + 1])
			((uint64_t *) to)[task] =
				((const uint64_t *) from)[first.first_task[level] + task - start[level]];
}

/* The same count with only the tasks of some partitions, copied to the device. */
static GxCliqueCount
select_tasks(const Schedule &schedule, Range pivots)
{
	const uint32_t *first = schedule.partitions[pivots.begin].first_task;
	const uint32_t *end = schedule.partitions[pivots.end].first_task;
	GxCliqueCount part = *schedule.work;
	uint32_t *start = part.lists.level_start;
	GxTask *tasks;

	for (int level = 0; level < GX_LEVELS; level++)
		start[level + 1] = start[level] + end[level] - first[level];
	part.lists.tasks = tasks = gx_scratch<GxTask>(schedule.lane, start[GX_LEVELS]);
	gx_launch(schedule.lane, fetch_tasks_kernel, GX_CEIL_DIV(start[GX_LEVELS], TASK_THREADS),
			  TASK_THREADS, 0, schedule.work->lists.tasks, schedule.partitions[pivots.begin],
			  part.lists, tasks);
	for (uint32_t &reach : part.core.reach)
		reach = GX_MIN(GX_MAX(reach, first[GX_LEVEL_BLOCK]), end[GX_LEVEL_BLOCK]) -
				first[GX_LEVEL_BLOCK];
	return part;
}

/* Counts what some partitions' pivots find in some partitions' lists, which lie before them. */
static void
run_step(const Schedule &schedule, Range lists, Range pivots, bool all_migrate)
{
	const Partition *partitions = schedule.partitions;
	size_t mark = gx_scratch_mark(schedule.lane);
	GxCliquePass pass = {};

	for (uint32_t p = 0; p <= schedule.count; p++)
	{
		schedule.active[p] = p >= pivots.begin && p < pivots.end ? GX_PARTITION_SIZE : 0;
		if (p >= GX_MAX(lists.begin, schedule.in_core) && p < GX_MIN(lists.end, pivots.end))
			schedule.active[p] +=
				partitions[p].reads * (pivots.end - pivots.begin) / (schedule.count - lists.begin) +
				GX_MIGRATE_BYTES * all_migrate;
	}
	pass.entries = {gx_paged_prepare(schedule.lane, schedule.work->lists.paged, schedule.active)};
	pass.first_vertex = lists.begin == 0 ? 0 : partitions[lists.begin].first_vertex;
	pass.end_vertex =
		lists.end == schedule.count ? GX_NO_VERTEX : partitions[lists.end].first_vertex;
	pass.alignment = all_migrate ? 4 : 32;

	GxCliqueCount part = select_tasks(schedule, pivots);

	gx_count_cliques_pass(schedule.lane, &part, pass);
	gx_scratch_release(schedule.lane, mark);
}

/* Two chunks of pivots have frames beside the range: one arrives while the other is read. */
static void
run_steps(const Schedule &schedule, uint32_t frames)
{
	uint32_t count = schedule.count;
	uint32_t chunk = GX_MIN(GX_CEIL_DIV(frames, 7), MAX_CHUNK_PARTITIONS);
	uint32_t width = frames < count ? frames - GX_MIN(2 * chunk, frames) : count;
	bool blocked = schedule.work->size == 3 && (uint64_t) width * MAX_PASSES >= count;

	if (!blocked)
	{
		width = count;
		chunk = MAX_CHUNK_PARTITIONS;
	}
	for (Range lists = {0, GX_MIN(schedule.in_core + width, count)}; lists.begin < count;
		 lists = {lists.end, GX_MIN(lists.end + width, count)})
		for (uint32_t first = lists.begin; first < count; first += chunk)
			run_step(schedule, lists, {first, GX_MIN(first + chunk, count)}, blocked);
}

uint64_t
gx_count_cliques_gpu(GxCsrDevice *device, GxLane *lane, GxCliqueCount work)
{
	GxCliquePass whole = {{{(const uint8_t *) work.lists.neighbours}}, 0, GX_NO_VERTEX, 4};
	uint64_t count;

	if (!work.lists.spilled && gx_count_cliques_at_once(lane, &work, whole, &count))
		return count;
	if (work.support == NULL)
		work.total = gx_total_begin(device);
	if (work.lists.spilled)
		run_steps(survey(lane, &work), gx_paged_frames(lane, work.lists.paged));
	else
		gx_count_cliques_pass(lane, &work, whole);
	return work.support == NULL ? gx_total_end(device, work.total) : 0;
}
