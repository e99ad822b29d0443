/*
 * paging.cu
 *	  Before a step over lists that the device does not hold, finds which partitions it will read.
 *
 * A thread owns one row in every so many, and reads only offsets. The shortest list is read
 * through, and the others are searched once for each of its entries. Bound by the random reads of
 * the offsets.
 */
#include <algorithm>

#include "graph/join/join.cuh"
#include "memory.cuh"

#define THREADS 256
#define SAMPLED_ROWS (64u << 10)

/* The least that one read moves across the bus. */
#define SECTOR_BYTES 32

static uint32_t
partitions_of(const GxAdjacency *adjacency)
{
	return (adjacency->entries >> GX_PARTITION_ENTRY_SHIFT) + 1;
}

/* Whether a check reads a route's own adjacency. */
static __host__ __device__ bool
reads(const GxCheck *check, const GxAdjacency *adjacency)
{
	return !check->path && check->lists.neighbours == adjacency->neighbours;
}

static __device__ uint64_t
bytes_of(GxRange range)
{
	return GX_ROUND_UP((range.end - range.begin) * sizeof(uint32_t), SECTOR_BYTES);
}

/* Spreads some bytes over the partitions of a range that is not empty. */
static __device__ void
add_activity(unsigned long long *active, GxRange range, uint64_t bytes)
{
	uint32_t first = range.begin >> GX_PARTITION_ENTRY_SHIFT;
	uint32_t last = (range.end - 1) >> GX_PARTITION_ENTRY_SHIFT;

	for (uint32_t partition = first; partition <= last; partition++)
		atomicAdd(&active[partition], bytes / (last - first + 1));
}

static __global__ void
activity_kernel(const __grid_constant__ GxStepWork work, GxAdjacency adjacency, uint32_t stride,
				unsigned long long *active)
{
	const GxJoinStep *step = &work.program.steps[work.step];
	const GxCheck *checks = &work.program.checks[step->first_check];
	uint32_t sample = blockIdx.x * THREADS + threadIdx.x;
	uint64_t row = work.first_row + (uint64_t) sample * stride + gx_mix(sample) % stride;
	uint32_t bound[GX_PATTERN_MAX_VERTICES] = {0};
	uint64_t shortest = work.program.vertices.count;

	if (row >= work.end_row || !work.batch.takes_part((uint32_t) row))
		return;
	work.ancestry.load((uint32_t) row, step->depth, work.shallowest(), bound, 1);
	for (int i = 0; i < step->nlists; i++)
	{
		GxRange range = gx_lists_range(&checks[i].lists, bound[checks[i].source]);

		shortest = GX_MIN(shortest, range.end - range.begin);
	}
	for (int i = 0; i < step->nchecks && shortest > 0; i++)
	{
		GxRange range = gx_lists_range(&checks[i].lists, bound[checks[i].source]);
		uint64_t length = range.end - range.begin;
		uint64_t bytes = GX_MIN(bytes_of(range), shortest * gx_bit_width(length) * SECTOR_BYTES);

		if (reads(&checks[i], &adjacency) && length > 0)
			add_activity(active, range, bytes * stride);
	}
}

void
gx_join_start_paging(GxJoin *join)
{
	const GxRun *run = join->run;

	for (int route = 0; route < run->query.nroutes; route++)
	{
		const GxAdjacency *adjacency = run->adjacencies[route];

		if (adjacency == nullptr || run->query.routes[route].direction == GX_LOOPS ||
			run->device->holds(adjacency))
			continue;
		if (join->partitions == nullptr)
			join->partitions = GX_NEW_ZERO(const uint32_t **, run->query.nroutes);
		join->partitions[route] =
			gx_scratch<const uint32_t *>(join->stream, partitions_of(adjacency));
	}
}

/* Whether a step's check is the first of the step to read a paged adjacency. */
static bool
first_to_page(const GxJoin *join, const GxJoinStep *step, uint32_t number)
{
	const GxCheck *check = &join->checks[number];

	if (check->route < 0 || join->partitions[check->route] == nullptr ||
		!reads(check, join->run->adjacencies[check->route]))
		return false;
	for (uint32_t earlier = step->first_check; earlier < number; earlier++)
		if (reads(&join->checks[earlier], join->run->adjacencies[check->route]))
			return false;
	return true;
}

static uint32_t
rows_of(const GxStepWork *work)
{
	return work->end_row - work->first_row;
}

/* Finds the bytes that the work will read from each partition. */
static void
survey(GxJoin *join, const GxAdjacency *adjacency, uint64_t *active)
{
	GxCudaStream *stream = join->stream;
	uint32_t stride = GX_CEIL_DIV(rows_of(&join->work), SAMPLED_ROWS);
	uint32_t samples = GX_CEIL_DIV(rows_of(&join->work), stride);
	size_t size = partitions_of(adjacency) * sizeof(*active);
	size_t mark = gx_scratch_mark(stream);
	unsigned long long *counted = (unsigned long long *) gx_scratch_bytes(stream, size);

	gx_fill(stream, counted, 0, size);
	gx_launch(stream, activity_kernel, GX_CEIL_DIV(samples, THREADS), THREADS, 0, join->work,
			  *adjacency, stride, counted);
	gx_run_fetch(join->run, active, counted, size);
	gx_scratch_release(stream, mark);
}

/* Where nothing is to be read zero-copy, leaves the work only as many rows as the frames serve. */
static void
fit_to_frames(GxJoin *join, const GxAdjacency *adjacency, uint64_t *active)
{
	uint32_t count = partitions_of(adjacency);
	uint64_t frames = gx_paged_frames(join->stream, adjacency->paged);

	for (;;)
	{
		uint64_t touched = count - std::count(active, active + count, 0);
		uint64_t rows = rows_of(&join->work);

		if (touched <= frames || frames == 0 || rows == 1)
			return;
		join->work.end_row = join->work.first_row + GX_MAX(rows * frames / touched * 7 / 8, 1);
		survey(join, adjacency, active);
	}
}

/* Places one adjacency for the work. Returns true if that has changed some check. */
static bool
place(GxJoin *join, int route)
{
	GxCudaStream *stream = join->stream;
	const GxAdjacency *adjacency = join->run->adjacencies[route];
	uint32_t count = partitions_of(adjacency);
	uint64_t *active = GX_NEW(uint64_t, count);
	bool changed = false;

	survey(join, adjacency, active);
	if (gx_stream_paging(stream)->mode == GX_ACCESS_MIGRATE)
		fit_to_frames(join, adjacency, active);
	gx_copy(stream, join->partitions[route],
			gx_paged_prepare(stream, adjacency->paged, active).partitions,
			count * sizeof(const uint32_t *));
	gx_free(active);
	for (GxCheck *check = join->checks; check < join->checks + join->work.program.nchecks; check++)
		if (reads(check, adjacency) && check->lists.partitions != join->partitions[route])
		{
			check->lists.partitions = join->partitions[route];
			changed = true;
		}
	return changed;
}

void
gx_join_place(GxJoin *join)
{
	const GxJoinStep *step = &join->work.program.steps[join->work.step];

	for (uint32_t i = step->first_check; i < step->first_check + step->nchecks; i++)
		if (first_to_page(join, step, i) && place(join, join->checks[i].route))
			gx_join_upload_checks(join);
}
