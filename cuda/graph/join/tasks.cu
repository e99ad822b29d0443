/*
 * tasks.cu
 *	  Cuts a step into tasks, and adds up what their candidates are worth.
 *
 * A block owns a group of rows while tasks are counted, and then one task. A warp owns an eighth of
 * that, and a lane one candidate at a time. Bound by the searches in the lists (group.cuh).
 */
#include "graph/join/group.cuh"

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
	uint64_t *tasks = gx_scratch<uint64_t>(join->stream, work->groups() + 1);

	gx_launch(join->stream, measure_kernel, work->groups(), THREADS, shared_bytes(*work), *work,
			  tasks, join->counters, join->answer);
	gx_sync(join->stream);
	work->tasks_before = tasks;
	return *join->answer;
}

/*
 * A block owns a task, and a warp an eighth of it. A thread keeps its own sum while it stays in
 * one row. A candidate that passes is worth 1 with a Sum of 32 bits, and the count of its one leaf
 * with 64.
 */
template <typename Sum>
static __global__ void
__launch_bounds__(THREADS, 4)
	sum_kernel(const __grid_constant__ GxStepWork work, unsigned long long *weighed)
{
	__shared__ Group group;
	__shared__ Sum sums[THREADS];
	const GxJoinStep *step = &work.program.steps[work.step];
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
		else if constexpr (sizeof(Sum) == sizeof(uint64_t))
			own += gx_join_count_direct(&work.program, step, step + 1, &place.match);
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
	bool leaf = step->end == work.step + 1;
	auto kernel = step->multiplies || (!leaf && (step[1].end < step->end || step[1].copies > 1))
					  ? sum_kernel<unsigned __int128>
				  : leaf ? sum_kernel<uint32_t>
						 : sum_kernel<unsigned long long>;

	gx_launch(join->stream, kernel, tasks, THREADS, shared_bytes(work), work,
			  join->run->steps != nullptr ? &join->counters->weighed : nullptr);
}
