/*
 * count.cu
 *	  Counts a program's matches on the GPU.
 *
 * Each row carries its worth: the product of the counts of the subtrees below it that are done.
 * When all are, the worths add up in the rows that they extend. Of the rows that reach a memoized
 * step with the same context, one counts the subtree into a table and the others read it there.
 *
 * In each kernel here a thread owns a row, and memory bounds the speed. tasks.cu and extend.cu read
 * the lists.
 */
#include "graph/join/join.cuh"

#define THREADS 256
#define PROBES 4

/* A table that has seen this many rows for each slot is emptied, unless it holds every key. */
#define ROWS_PER_SLOT 4

struct Memo
{
	GxTally *counts;
	unsigned long long *keys; /* they follow the counts */
	uint32_t slots;
	uint64_t rows_seen;
};

struct Counter
{
	GxTally *by_root;
	Memo memos[GX_PATTERN_MAX_VERTICES];
};

/* A thread owns a row, and finds or claims the slot of its context. Bound by random reads. */
static __global__ void
claim_kernel(const __grid_constant__ GxStepWork work, Memo memo)
{
	const GxJoinStep *step = &work.program.steps[work.step];
	uint32_t row = blockIdx.x * THREADS + threadIdx.x;
	uint32_t *bound = (uint32_t *) gx_shared_memory() + threadIdx.x;
	GxPartialMatch match = {bound, nullptr, THREADS, 0, step->depth, 0};
	uint32_t found = GX_NO_SLOT;

	if (row >= work.batch.rows)
		return;
	if (work.batch.worths[row] == 0)
	{
		work.batch.slots[row] = GX_NO_SLOT | GX_FOLLOWER;
		return;
	}
	work.ancestry.load(row, step->depth, work.shallowest(), bound, THREADS);

	unsigned long long key = gx_join_context_key(&work.program, step, &match);

	for (uint32_t probe = 0; probe < PROBES && found == GX_NO_SLOT; probe++)
	{
		uint32_t slot = gx_memo_slot(&work.program, key, probe, memo.slots);
		unsigned long long held = memo.keys[slot];

		if (held == 0)
			held = atomicCAS(&memo.keys[slot], 0ull, key);
		if (held == 0 || held == key)
			found = held == 0 ? slot : slot | GX_FOLLOWER;
	}
	work.batch.slots[row] = found;
}

static __device__ __forceinline__ GxTally
shuffle_down(GxTally tally, int distance)
{
	unsigned long long low = __shfl_down_sync(GX_ALL_LANES, (unsigned long long) tally, distance);
	unsigned long long high =
		__shfl_down_sync(GX_ALL_LANES, (unsigned long long) (tally >> 64), distance);

	return (GxTally) high << 64 | low;
}

/* Adds a warp's worths to their parents' sums, once for each run of rows with one parent. */
static __device__ __forceinline__ void
fold_into(const GxMatchBatch &parents, uint32_t parent, GxTally worth)
{
	int lane = threadIdx.x % GX_WARP;
	bool head = __shfl_up_sync(GX_ALL_LANES, parent, 1) != parent || lane == 0;
	uint64_t heads = __ballot_sync(GX_ALL_LANES, head) | (uint64_t) 1 << GX_WARP;
	int following = gx_lowest_bit(heads >> (lane + 1));

	for (int distance = 1; distance < GX_WARP; distance *= 2)
	{
		GxTally later = shuffle_down(worth, distance);

		worth += distance <= following ? later : 0;
	}
	if (head && worth != 0)
		gx_tally_add(parents.sum_of(parent), worth);
}

/*
 * A thread owns a row, and multiplies its worth by its count of a step. After a row's last step,
 * parent_of is set and the worth goes to the parent instead. Bound by memory.
 */
static __global__ void
multiply_kernel(GxMatchBatch batch, uint32_t copies, const uint32_t *parent_of,
				GxMatchBatch parents)
{
	uint32_t row = blockIdx.x * THREADS + threadIdx.x;
	GxTally worth = row < batch.rows ? batch.worths[row] : 0;

	if (worth != 0)
	{
		GxTally count = gx_tally_clamp(*batch.sum_of(row));

		worth = gx_tally_multiply(worth,
								  copies > 1 ? gx_tally_choose((uint32_t) count, copies) : count);
		if (parent_of == nullptr)
		{
			batch.worths[row] = worth;
			batch.sums[row] = 0;
		}
	}
	if (parent_of != nullptr)
		fold_into(parents, row < batch.rows ? parent_of[row] : UINT32_MAX, worth);
}

/* A thread owns a row of the first step, and files its worth under its vertex. */
static __global__ void
file_kernel(GxMatchBatch batch, const uint32_t *vertices, uint32_t first, GxMatchBatch roots)
{
	uint32_t row = blockIdx.x * THREADS + threadIdx.x;

	if (row < batch.rows)
		roots.worths[vertices[row] - first] = batch.worths[row];
}

static void
claim_slots(GxJoin *join, int number, GxMatchBatch *batch)
{
	Memo *memo = &((Counter *) join->owner)->memos[number];
	GxStepWork *work = &join->work;
	const GxJoinStep *step = &work->program.steps[number];
	bool complete = gx_popcount(step->context) <= 1 && memo->slots > work->program.vertices.count;

	if (memo->rows_seen == 0 ||
		(!complete && memo->rows_seen > (uint64_t) ROWS_PER_SLOT * memo->slots))
	{
		gx_fill(join->stream, memo->counts, 0,
				memo->slots * (sizeof(GxTally) + sizeof(*memo->keys)));
		memo->rows_seen = 0;
	}
	memo->rows_seen += batch->rows;
	batch->slots = gx_scratch<uint32_t>(join->stream, batch->rows);
	batch->memoized = memo->counts;
	work->batch = *batch;
	work->step = number;
	gx_launch(join->stream, claim_kernel, GX_CEIL_DIV(batch->rows, THREADS), THREADS,
			  (size_t) step->depth * THREADS * sizeof(uint32_t), *work, *memo);
}

static void count_below(GxJoin *join, int number, const GxMatchBatch *from, GxMatchBatch *made);

/* The first step from some step on, among siblings, that is not direct. */
static int
skip_direct(const GxProgram *program, int number, int end)
{
	while (number < end && program->steps[number].direct)
		number = program->steps[number].end;
	return number;
}

/* Multiplies a batch's worths by the subtrees from first to end, and adds them to any parents. */
static void
count_subtrees(GxJoin *join, int first, int end, GxMatchBatch batch, const GxMatchBatch *parents)
{
	const GxProgram *program = &join->work.program;
	bool files_roots = ((Counter *) join->owner)->by_root != nullptr;

	for (int number = skip_direct(program, first, end); number < end;)
	{
		const GxJoinStep *step = &program->steps[number];
		size_t mark = gx_scratch_mark(join->stream);
		int next = skip_direct(program, step->end, end);
		bool folds = next == end && parents != nullptr;

		batch.slots = nullptr;
		if (step->memoized)
			claim_slots(join, number, &batch);
		if (step->shallow && !(number == 0 && files_roots))
			gx_join_sum(join, number, &batch);
		else
			gx_join_extend(join, number, &batch, count_below);
		gx_launch(join->stream, multiply_kernel, GX_CEIL_DIV(batch.rows, THREADS), THREADS, 0,
				  batch, step->copies,
				  folds ? join->work.ancestry.parents[step->depth - 1] : nullptr,
				  folds ? *parents : batch);
		gx_scratch_release(join->stream, mark);
		number = next;
	}
}

static void
count_below(GxJoin *join, int number, const GxMatchBatch *from, GxMatchBatch *made)
{
	const GxStepWork *work = &join->work;
	GxTally *by_root = number == 0 ? ((Counter *) join->owner)->by_root : nullptr;

	count_subtrees(join, number + 1, work->program.steps[number].end, *made,
				   by_root == nullptr ? from : nullptr);
	if (by_root != nullptr)
		gx_launch(join->stream, file_kernel, GX_CEIL_DIV(made->rows, THREADS), THREADS, 0, *made,
				  work->ancestry.vertices[0], work->program.roots.begin, GxMatchBatch{0, by_root});
}

static void
make_memos(GxCudaStream *stream, const GxProgram *program, Memo *memos)
{
	size_t slot_bytes = sizeof(GxTally) + sizeof(*memos->keys);
	size_t count = 0;
	size_t most;

	for (int i = 0; i < program->nsteps; i++)
		count += program->steps[i].memoized;
	most = gx_scratch_room(stream) / 2 / slot_bytes / GX_MAX(count, 1);
	for (int i = 0; i < program->nsteps; i++)
		if (program->steps[i].memoized)
		{
			memos[i].slots = gx_memo_slots(program, &program->steps[i], most);
			memos[i].counts = (GxTally *) gx_scratch_bytes(stream, memos[i].slots * slot_bytes);
			memos[i].keys = (unsigned long long *) (memos[i].counts + memos[i].slots);
		}
}

GxTally
gx_join_count_gpu(GxRun *run, const GxProgram *program, GxTally *by_root)
{
	GxCudaStream *stream = run->device->stream;
	size_t mark = gx_scratch_mark(stream);
	GxTally empty_match[2] = {1, 0};
	GxTally *root = (GxTally *) gx_run_share(run, empty_match, sizeof(empty_match));
	Counter counter = {by_root};
	GxJoin *join;

	make_memos(stream, program, counter.memos);
	join = gx_join_start(run, program, false);
	join->owner = &counter;
	count_subtrees(join, 0, program->nsteps, {1, root, root + 1}, nullptr);
	gx_run_fetch(run, empty_match, root, sizeof(GxTally));
	gx_scratch_release(stream, mark);
	gx_free(join);
	return empty_match[0];
}
