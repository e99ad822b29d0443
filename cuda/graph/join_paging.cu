/*
 * join_paging.cu
 *	  Before a step over lists that the device does not hold, finds which partitions it will read.
 */
#include "graph/join.cuh"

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

/*
 * A thread owns one row in every so many, and reads only offsets. The shortest list is read
 * through, and the others are searched once for each of its entries.
 */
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
			gx_scratch<const uint32_t *>(join->lane, partitions_of(adjacency));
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

/* Places one adjacency for the work, and points every check that reads it at the new places. */
static void
place(GxJoin *join, int route)
{
	GxLane *lane = join->lane;
	const GxAdjacency *adjacency = join->run->adjacencies[route];
	uint32_t rows = join->work.end_row - join->work.first_row;
	uint32_t stride = GX_CEIL_DIV(rows, SAMPLED_ROWS);
	uint32_t count = partitions_of(adjacency);
	unsigned long long *counted = gx_scratch<unsigned long long>(lane, count);
	uint64_t *active = GX_NEW(uint64_t, count);

	gx_fill(lane, counted, 0, count * sizeof(*counted));
	gx_launch(lane, activity_kernel, GX_CEIL_DIV(GX_CEIL_DIV(rows, stride), THREADS), THREADS, 0,
			  join->work, *adjacency, stride, counted);
	gx_hand_over(lane, active, counted, count * sizeof(*active));
	gx_copy(lane, join->partitions[route],
			gx_paged_prepare(lane, adjacency->paged, active).partitions,
			count * sizeof(const uint32_t *));
	gx_free(active);
	for (uint32_t i = 0; i < join->work.program.nchecks; i++)
		if (reads(&join->checks[i], adjacency))
			join->checks[i].lists.partitions = join->partitions[route];
}

void
gx_join_place(GxJoin *join)
{
	const GxJoinStep *step = &join->work.program.steps[join->work.step];

	for (uint32_t i = step->first_check; i < step->first_check + step->nchecks; i++)
		if (first_to_page(join, step, i))
			place(join, join->checks[i].route);
	gx_join_upload_checks(join);
}
