/*
 * join_tasks.cu
 *	  The kernels that open a group of partial matches and weigh the candidates of one task.
 *
 * In each, a block first opens its group, a thread to a row, into shared memory. Then a thread
 * owns one candidate at a time, and a warp 32 consecutive ones, whichever rows they belong to.
 * Speed is bound by the dependent reads of the binary searches in the lists beside the pivot.
 */
#include <cub/block/block_scan.cuh>

#include "graph/join.cuh"
#include "primitives.cuh"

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

static size_t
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

/* Turns the groups' numbers of tasks into the tasks before each. One block does it. */
static __device__ void
add_up_tasks(Group &group, volatile uint64_t *tasks, uint32_t groups, uint64_t *answer)
{
	uint32_t share = GX_CEIL_DIV(groups, THREADS);
	uint32_t begin = GX_MIN(threadIdx.x * share, groups);
	uint32_t end = GX_MIN(begin + share, groups);
	uint64_t before = 0;
	uint64_t total;

	for (uint32_t i = begin; i < end; i++)
		before += tasks[i];
	GroupScan(group.scan).ExclusiveSum(before, before, total);
	for (uint32_t i = begin; i < end; i++)
	{
		uint64_t own = tasks[i];

		tasks[i] = before;
		before += own;
	}
	if (threadIdx.x == 0)
		tasks[groups] = *answer = total;
}

/* A block owns a group and counts its tasks. The last block to finish adds them up. */
static __global__ void
__launch_bounds__(THREADS) measure_kernel(const __grid_constant__ GxStepWork work, uint64_t *tasks,
										  GxJoinCounters *counters, uint64_t *answer)
{
	__shared__ Group group;
	uint64_t total = open_group(work, group, blockIdx.x);
	bool last = false;

	if (threadIdx.x == 0)
	{
		tasks[blockIdx.x] = GX_CEIL_DIV(total, work.task_entries);
		__threadfence();
		last = atomicInc(&counters->finished_groups, gridDim.x - 1) == gridDim.x - 1;
	}
	if (__syncthreads_or(last))
		add_up_tasks(group, tasks, gridDim.x, answer);
}

uint64_t
gx_tasks_measure(GxJoin *join)
{
	GxStepWork *work = &join->work;
	uint64_t *tasks = gx_scratch<uint64_t>(join->lane, work->groups() + 1);

	gx_launch(join->lane, measure_kernel, work->groups(), THREADS, shared_bytes(*work), *work,
			  tasks, join->counters, join->answer);
	gx_sync(join->lane);
	work->tasks_before = tasks;
	return *join->answer;
}

/*
 * A block owns a task, and a warp an eighth of it. A thread keeps its own sum while it stays in
 * one row. With Sum = uint32_t each candidate that passes is worth 1.
 */
template <typename Sum>
static __global__ void
__launch_bounds__(THREADS, 4)
	sum_kernel(const __grid_constant__ GxStepWork work, unsigned long long *weighed)
{
	__shared__ Group group;
	__shared__ Sum sums[THREADS];
	Place place = {};
	uint32_t passed = 0;
	Sum own = 0;
	uint64_t begin;
	uint64_t end;
	auto hand_in = [&](uint32_t row)
	{
		if constexpr (sizeof(Sum) == sizeof(GxTally))
			gx_tally_add((GxTally *) &sums[row], own);
		else if (own != 0)
			atomicAdd(&sums[row], own);
		own = 0;
	};

	sums[threadIdx.x] = 0;
	open_task(work, group, begin, end);
	uint64_t share = GX_ROUND_UP(end - begin, THREADS) / WARPS;

	begin += threadIdx.x / GX_WARP * share;
	end = GX_MIN(end, begin + share);
	for (uint64_t candidate = begin + threadIdx.x % GX_WARP; candidate < end; candidate += GX_WARP)
	{
		uint32_t row = place.row;

		move_to(work, group, place, candidate);
		if (place.row != row)
			hand_in(row);
		if (!passes(work, place))
			continue;
		passed++;
		if constexpr (sizeof(Sum) == sizeof(GxTally))
			own += worth_of(work, place);
		else
			own++;
	}
	hand_in(place.row);
	if (weighed != nullptr)
		atomicAdd(&group.passed, passed);
	__syncthreads();
	if (weighed != nullptr && threadIdx.x == 0)
		atomicAdd(weighed, group.passed);
	if (sums[threadIdx.x] != 0)
		gx_tally_add(work.batch.sum_of(first_row_of(work, group.number) + threadIdx.x),
					 sums[threadIdx.x]);
}

void
gx_tasks_sum(GxJoin *join, uint64_t tasks)
{
	const GxStepWork &work = join->work;
	const GxJoinStep *step = &work.program.steps[work.step];
	bool plain = step->end == work.step + 1 && !step->multiplies;

	gx_launch(join->lane, plain ? sum_kernel<uint32_t> : sum_kernel<unsigned __int128>, tasks,
			  THREADS, shared_bytes(work), work,
			  join->run->steps != nullptr ? &join->counters->weighed : nullptr);
}

/* Where a launch's new rows go. */
struct Destination
{
	GxBatch batch;

	/* In any order: a counter of rows, and its value before the launch. */
	uint32_t *counter;
	uint32_t counted;

	/* Otherwise in order, in two launches: by task, its rows; and then the rows before it. */
	uint32_t *by_task;
	bool counting;
};

/* What passed among up to GX_BLOCK_TASK candidates. */
struct Verdicts
{
	uint32_t passed[GX_BLOCK_TASK / GX_WARP];
	uint32_t warp_rows[WARPS];
	uint32_t first_row;
	uint8_t rows[GX_BLOCK_TASK];
};

/* Reserves rows for all that passed, and returns the first of the calling warp's. */
static __device__ __forceinline__ uint32_t
reserve_rows(const Destination &to, Verdicts &verdicts)
{
	uint32_t before = 0;
	uint32_t total = 0;

	__syncthreads();
	for (uint32_t warp = 0; warp < WARPS; warp++)
	{
		before += warp < threadIdx.x / GX_WARP ? verdicts.warp_rows[warp] : 0;
		total += verdicts.warp_rows[warp];
	}
	if (threadIdx.x == 0 && to.counting)
		to.by_task[blockIdx.x] = total;
	else if (threadIdx.x == 0 && total > 0)
		verdicts.first_row = to.by_task != nullptr ? to.by_task[blockIdx.x]
												   : atomicAdd(to.counter, total) - to.counted;
	__syncthreads();
	return total > 0 && !to.counting ? verdicts.first_row + before : UINT32_MAX;
}

static __device__ __forceinline__ void
write_row(const GxStepWork &work, const Group &group, const Place &place, const GxBatch &batch,
		  uint32_t row)
{
	int depth = work.program.steps[work.step].depth;
	uint32_t parent = first_row_of(work, group.number) + place.row;

	work.ancestry.parents[depth][row] = parent;
	work.ancestry.vertices[depth][row] = place.match.candidate;
	if (batch.worths == nullptr)
		return;
	batch.worths[row] = worth_of(work, place);

	/* A count multiplies from the leaves up, and a listing from the root down. */
	if (batch.sums != nullptr)
		batch.sums[row] = 0;
	else
		batch.worths[row] = gx_tally_multiply(batch.worths[row], work.batch.worths[parent]);
}

/*
 * A block owns a task. For each GX_BLOCK_TASK of its candidates it finds those that pass, reserves
 * rows for them, and writes those in order.
 */
static __global__ void
__launch_bounds__(THREADS, 4)
	extend_kernel(const __grid_constant__ GxStepWork work, const __grid_constant__ Destination to)
{
	__shared__ Group group;
	__shared__ Verdicts verdicts;
	uint32_t lane = threadIdx.x % GX_WARP;
	Place place = {};
	uint64_t begin;
	uint64_t end;

	for (open_task(work, group, begin, end); begin < end; begin += GX_BLOCK_TASK)
	{
		uint32_t count = (uint32_t) GX_MIN(end - begin, GX_BLOCK_TASK);
		uint32_t share = GX_ROUND_UP(count, THREADS) / WARPS;
		uint32_t first = threadIdx.x / GX_WARP * share;
		uint32_t row = 0;

		for (uint32_t i = first + lane; i < first + share; i += GX_WARP)
		{
			if (i < count)
				move_to(work, group, place, begin + i);

			uint32_t passed = __ballot_sync(GX_ALL_LANES, i < count && passes(work, place));

			if (lane == 0)
				verdicts.passed[i / GX_WARP] = passed;
			verdicts.rows[i] = (uint8_t) place.row;
			row += __popc(passed);
		}
		if (lane == 0)
			verdicts.warp_rows[threadIdx.x / GX_WARP] = row;
		row = reserve_rows(to, verdicts);
		for (uint32_t i = first + lane; i < first + share && row < to.batch.rows; i += GX_WARP)
		{
			uint32_t passed = verdicts.passed[i / GX_WARP];
			uint32_t own = row + __popc(passed & ((1u << lane) - 1));

			row += __popc(passed);
			if (!GX_HAS(passed, lane) || own >= to.batch.rows)
				continue;
			place.row = verdicts.rows[i];
			move_to(work, group, place, begin + i);
			write_row(work, group, place, to.batch, own);
		}
		__syncthreads();
	}
}

uint32_t
gx_tasks_extend(GxJoin *join, uint64_t tasks, const GxBatch *into)
{
	GxLane *lane = join->lane;
	const GxStepWork &work = join->work;
	Destination to = {*into, &join->counters->rows, join->rows_made};
	uint32_t rows;

	if (join->ordered)
	{
		to.by_task = gx_scratch<uint32_t>(lane, tasks + 1);
		to.counting = true;
		gx_fill(lane, to.by_task, 0, (tasks + 1) * sizeof(uint32_t));
		gx_launch(lane, extend_kernel, tasks, THREADS, shared_bytes(work), work, to);
		gx_exclusive_sum(lane, to.by_task, to.by_task, tasks + 1);
		to.counting = false;
	}
	gx_launch(lane, extend_kernel, tasks, THREADS, shared_bytes(work), work, to);
	gx_run_fetch(join->run, &rows, join->ordered ? to.by_task + tasks : to.counter, sizeof(rows));
	if (join->ordered)
		return rows;
	join->rows_made = rows;
	return rows - to.counted;
}
