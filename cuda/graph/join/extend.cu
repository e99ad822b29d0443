/*
 * extend.cu
 *	  Makes the rows that extend a batch by one step.
 *
 * A block owns a task. For each GX_BLOCK_TASK of its candidates it finds those that pass, reserves
 * rows for them, and writes those in order. A warp owns a share of them, and a lane one at a time.
 * Bound by the searches in the lists (group.cuh).
 */
#include "graph/join/group.cuh"
#include "primitives.cuh"

/* Where a launch's new rows go. */
struct Destination
{
	GxMatchBatch batch;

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
write_row(const GxStepWork &work, const Group &group, const Place &place, const GxMatchBatch &batch,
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
gx_tasks_extend(GxJoin *join, uint64_t tasks, const GxMatchBatch *into)
{
	GxCudaStream *stream = join->stream;
	const GxStepWork &work = join->work;
	Destination to = {*into, &join->counters->rows, join->rows_made};
	uint32_t rows;

	if (join->ordered)
	{
		to.by_task = gx_scratch<uint32_t>(stream, tasks + 1);
		to.counting = true;
		gx_fill(stream, to.by_task, 0, (tasks + 1) * sizeof(uint32_t));
		gx_launch(stream, extend_kernel, tasks, THREADS, shared_bytes(work), work, to);
		gx_exclusive_sum(stream, to.by_task, to.by_task, tasks + 1);
		to.counting = false;
	}
	gx_launch(stream, extend_kernel, tasks, THREADS, shared_bytes(work), work, to);
	gx_run_fetch(join->run, &rows, join->ordered ? to.by_task + tasks : to.counter, sizeof(rows));
	if (join->ordered)
		return rows;
	join->rows_made = rows;
	return rows - to.counted;
}
