/*
 * group.cuh
 *	  How a block opens a group of partial matches, and finds the candidates of its task.
 *
 * A block first opens its group, a thread to a row, into shared memory. Then a thread owns one
 * candidate at a time, and a warp 32 consecutive ones, whichever rows they belong to. Speed is
 * bound by the dependent reads of the binary searches in the lists beside the pivot.
 */
#ifndef GX_GRAPH_JOIN_GROUP_CUH
#define GX_GRAPH_JOIN_GROUP_CUH

#include <cub/block/block_scan.cuh>

#include "graph/join/join.cuh"

#define THREADS GX_GROUP_ROWS
#define WARPS (THREADS / GX_WARP)

/* How many of a step's lists keep their ranges in shared memory. */
#define KEPT_RANGES 4

using GroupScan = cub::BlockScan<uint64_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;

/* The fixed part of a block's shared memory. Ranges and bound vertices follow. */
struct Group
{
	uint64_t starts[THREADS + 1]; /* the candidates before each row */
	uint32_t entries[THREADS];	  /* each pivot's first */
	GxVertexSet rivals[THREADS];
	uint16_t pivots[THREADS];
	uint32_t number;
	uint32_t task; /* within the group */
	uint32_t tasks;
	uint32_t passed;
	bool canceled;
	GroupScan::TempStorage scan;
};

/* A thread's place among a group's candidates. It only moves forward. */
struct Place
{
	GxPartialMatch match;
	uint32_t row;
	uint32_t pivot;
	uint32_t entry;
};

static __host__ __device__ uint32_t
kept_ranges(const GxJoinStep *step)
{
	return step->nlists > 1 ? GX_MIN(step->nlists, KEPT_RANGES) : 0;
}

static inline size_t
shared_bytes(const GxStepWork &work)
{
	const GxJoinStep *step = &work.program.steps[work.step];

	return THREADS * (kept_ranges(step) * sizeof(GxRange) + step->depth * sizeof(uint32_t));
}

static __device__ __forceinline__ GxPartialMatch
match_of(const GxJoinStep *step, uint32_t row)
{
	GxRange *ranges = (GxRange *) gx_shared_memory();
	uint32_t *bound = (uint32_t *) (ranges + kept_ranges(step) * THREADS);

	return {bound + row, ranges + row, THREADS, kept_ranges(step), step->depth, 0};
}

static __device__ __forceinline__ uint32_t
first_row_of(const GxStepWork &work, uint32_t group)
{
	return work.first_row + group * THREADS;
}

/* Opens a group's rows, and returns its number of candidates. */
static __device__ __forceinline__ uint64_t
open_group(const GxStepWork &work, Group &group, uint32_t number)
{
	const GxJoinStep *step = &work.program.steps[work.step];
	uint32_t row = first_row_of(work, number) + threadIdx.x;
	GxPivot pivot = {};
	uint64_t start;
	uint64_t total;

	if (row < work.end_row && work.batch.takes_part(row))
	{
		GxPartialMatch match = match_of(step, threadIdx.x);

		work.ancestry.load(row, step->depth, work.shallowest(), (uint32_t *) match.bound, THREADS);
		pivot = gx_join_open(&work.program, step, &match);
		group.rivals[threadIdx.x] = gx_join_rivals(&work.program, step, &match);
	}
	GroupScan(group.scan)
		.ExclusiveSum((uint64_t) (pivot.range.end - pivot.range.begin), start, total);
	group.starts[threadIdx.x] = start;
	group.entries[threadIdx.x] = pivot.range.begin;
	group.pivots[threadIdx.x] = (uint16_t) pivot.list;
	if (threadIdx.x == 0)
		group.starts[THREADS] = total;
	__syncthreads();
	return total;
}

/* The last group with at most so many tasks before it. A warp searches 32 ways at once. */
static __device__ __forceinline__ uint32_t
group_of_task(const GxStepWork &work, uint64_t task)
{
	uint32_t first = 0;

	for (uint32_t count = work.groups(); count > 1;)
	{
		uint32_t stride = GX_CEIL_DIV(count, GX_WARP);
		uint32_t ahead = threadIdx.x * stride;
		bool before = ahead < count && work.tasks_before[first + ahead] <= task;
		uint32_t skipped = (__popc(__ballot_sync(GX_ALL_LANES, before)) - 1) * stride;

		first += skipped;
		count = GX_MIN(count - skipped, stride);
	}
	return first;
}

/* Opens the group of the block's task, and finds the task's share of its candidates. */
static __device__ __forceinline__ void
open_task(const GxStepWork &work, Group &group, uint64_t &begin, uint64_t &end)
{
	uint64_t task = work.first_task + blockIdx.x;
	uint64_t total;
	uint64_t share;

	if (threadIdx.x < GX_WARP)
	{
		const uint64_t *before = work.tasks_before;
		uint32_t number =
			before != nullptr ? group_of_task(work, task) : (uint32_t) task / work.splits;

		if (threadIdx.x == 0)
		{
			group.number = number;
			group.task =
				(uint32_t) (task - (before != nullptr ? before[number] : number * work.splits));
			group.tasks =
				before != nullptr ? (uint32_t) (before[number + 1] - before[number]) : work.splits;
			group.passed = 0;
			group.canceled = *work.canceled != 0;
		}
	}
	__syncthreads();
	total = group.canceled ? 0 : open_group(work, group, group.number);
	share = GX_ROUND_UP(GX_CEIL_DIV(total, group.tasks), THREADS);
	begin = GX_MIN(share * group.task, total);
	end = GX_MIN(begin + share, total);
}

/* Moves to one of the group's candidates. */
static __device__ __forceinline__ void
move_to(const GxStepWork &work, const Group &group, Place &place, uint64_t candidate)
{
	const GxJoinStep *step = &work.program.steps[work.step];

	if (candidate >= group.starts[place.row + 1])
	{
		place.row = 0;
#pragma unroll
		for (uint32_t half = THREADS / 2; half > 0; half /= 2)
			place.row += group.starts[place.row + half] <= candidate ? half : 0;
	}
	place.match = match_of(step, place.row);
	place.match.rivals = group.rivals[place.row];
	place.pivot = group.pivots[place.row];
	place.entry = group.entries[place.row] + (uint32_t) (candidate - group.starts[place.row]);
	place.match.candidate = gx_join_candidate(&work.program, step, place.pivot, place.entry);
}

static __device__ __forceinline__ bool
passes(const GxStepWork &work, const Place &place)
{
	const GxJoinStep *step = &work.program.steps[work.step];

	return gx_join_admits(&work.program, step, &place.match) &&
		   gx_join_checks_pass(&work.program, step, &place.match, 0, place.pivot);
}

static __device__ __forceinline__ GxTally
worth_of(const GxStepWork &work, const Place &place)
{
	return gx_join_worth(&work.program, &work.program.steps[work.step], &place.match, place.pivot,
						 place.entry);
}

#endif
