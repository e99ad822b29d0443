/*
 * join.cu
 *	  Schedules one step of a join: cuts its work into launches, and its rows into batches.
 *
 * Cutting exactly takes a kernel and a wait. That is skipped when a bound on the lists' length
 * shows that cutting every group into the same number of tasks leaves none very long.
 */
#include "graph/join/join.cuh"

#define ROW_BYTES (3 * sizeof(uint32_t) + 2 * sizeof(GxTally))
#define MAX_LAUNCH_TASKS (1u << 17)

/* Each task opens its whole group, so tasks are long once groups alone can fill the device. */
#define LONG_TASK (8 * GX_BLOCK_TASK)
#define MANY_GROUPS 512

/* When groups are cut evenly, the number of tasks to aim for. */
#define EVEN_TASKS 2048

/* The batch that is tried first when the number of new rows is unknown. */
#define HOPEFUL_ROWS (256u << 10)

/* Whether a step is expected to make more than so many rows. */
static bool
makes_more(const GxJoinStep *step, size_t rows)
{
	return !step->shallow && step[1].visits > (float) rows;
}

/* Half of the room goes evenly to all depths, and half to the steps that will need more. */
static void
limit_batches(GxJoin *join)
{
	const GxProgram *program = &join->work.program;
	size_t half = gx_scratch_room(join->stream) / 2 / ROW_BYTES;
	size_t depths = 1;
	GxVertexSet crowded = 0;

	for (int i = 0; i < program->nsteps; i++)
		depths = GX_MAX(depths, program->steps[i].depth + (size_t) join->ordered);
	for (int i = 0; i < program->nsteps; i++)
		if (makes_more(&program->steps[i], half / depths))
			crowded |= GX_ONLY(program->steps[i].depth);
	for (int i = 0; i < program->nsteps; i++)
	{
		size_t rows = half / depths;

		if (makes_more(&program->steps[i], rows))
			rows += half / GX_MAX(gx_popcount(crowded), 1);
		rows = GX_MAX(GX_MIN(rows, gx_graph_tuning.batch_rows) / GX_BLOCK_TASK, 1) * GX_BLOCK_TASK;
		join->batch_rows[i] = join->batch_limits[i] = (uint32_t) rows;
	}
}

GxJoin *
gx_join_start(GxRun *run, const GxProgram *program, bool ordered)
{
	GxJoin *join = GX_NEW_ZERO(GxJoin, 1);
	GxCudaStream *stream = run->device->stream;
	join->run = run;
	join->stream = stream;
	join->ordered = ordered;
	join->checks = program->checks;
	join->work.program = *program;
	join->work.program.checks = gx_scratch<GxCheck>(stream, program->nchecks);
	join->work.canceled = stream->canceled;
	join->counters = gx_scratch<GxJoinCounters>(stream, 1);
	join->answer = gx_staging<uint64_t>(stream, 2);
	gx_fill(stream, join->counters, 0, sizeof(GxJoinCounters));
	gx_join_upload_checks(join);
	gx_join_start_paging(join);

	limit_batches(join);
	join->last_report = gx_now();
	return join;
}

void
gx_join_upload_checks(GxJoin *join)
{
	const GxProgram *program = &join->work.program;

	if (program->nchecks > 0)
		gx_copy(join->stream, program->checks, join->checks, program->nchecks * sizeof(GxCheck));
}

void
gx_join_report(GxJoin *join, int step, uint64_t rows)
{
	GxJoinCounters counters;

	if (join->run->steps == nullptr)
		return;
	gx_run_fetch(join->run, &counters, join->counters, sizeof(counters));
	gx_fill(join->stream, &join->counters->weighed, 0, sizeof(counters.weighed));
	join->run->steps[step].rows += rows + counters.weighed;
	join->run->steps[step].ms += gx_milliseconds_since(join->last_report);
	join->last_report = gx_now();
}

/* Points the work at the rows from some row on, as many as can be readied at once. */
static void
take_rows(GxJoin *join, int step, const GxMatchBatch *batch, uint32_t first)
{
	GxStepWork *work = &join->work;

	work->batch = *batch;
	work->step = step;
	work->first_row = first;
	work->end_row = batch->rows;
	work->tasks_before = nullptr;
	work->first_task = 0;
	if (work->program.steps[step].has_paths)
		gx_join_follow_paths(join);
	work->task_entries = GX_BLOCK_TASK;
	if (!join->ordered && work->groups() >= MANY_GROUPS)
		work->task_entries = GX_MIN(LONG_TASK, join->batch_limits[step]);
	if (join->partitions != nullptr)
		gx_join_place(join);
}

/* Cuts every group alike, and returns the number of tasks; or 0 if one could be too long. */
static uint64_t
cut_evenly(GxJoin *join)
{
	GxStepWork *work = &join->work;
	uint64_t longest = work->program.steps[work->step].longest;
	uint64_t most = GX_MIN(work->end_row - work->first_row, GX_GROUP_ROWS) * longest;

	work->splits = (uint32_t) GX_MAX(GX_MIN(most / GX_GROUP_ROWS, EVEN_TASKS / work->groups()), 1);
	if (gx_run_has_flag(join->run, GX_GRAPH_WHOLE_LISTS))
		work->splits = 1;
	else if (most / work->splits > gx_graph_tuning.even_task)
		return 0;
	return (uint64_t) work->groups() * work->splits;
}

void
gx_join_sum(GxJoin *join, int step, const GxMatchBatch *batch)
{
	GxStepWork *work = &join->work;
	size_t mark = gx_scratch_mark(join->stream);

	for (uint32_t first = 0; first < batch->rows; first = work->end_row)
	{
		uint64_t tasks;

		take_rows(join, step, batch, first);
		tasks = cut_evenly(join);
		if (tasks == 0)
			tasks = gx_tasks_measure(join);
		for (; work->first_task < tasks; work->first_task += MAX_LAUNCH_TASKS)
		{
			if (work->first_task > 0)
				gx_sync(join->stream);
			gx_tasks_sum(join, GX_MIN(tasks - work->first_task, MAX_LAUNCH_TASKS));
		}
		gx_scratch_release(join->stream, mark);
	}
	gx_join_report(join, step, 0);
}

/* Room for rows that extend the work's. */
static GxMatchBatch
new_batch(GxJoin *join, uint32_t rows)
{
	GxStepWork *work = &join->work;
	int depth = work->program.steps[work->step].depth;
	GxMatchBatch batch = {rows};

	work->ancestry.parents[depth] = gx_scratch<uint32_t>(join->stream, rows);
	work->ancestry.vertices[depth] = gx_scratch<uint32_t>(join->stream, rows);
	if (work->batch.worths != nullptr)
		batch.worths = gx_scratch<GxTally>(join->stream, rows);
	if (work->batch.sums != nullptr)
		batch.sums = gx_scratch<GxTally>(join->stream, rows);
	return batch;
}

/* Runs some tasks into a batch, and has it consumed unless it overflows. Returns their rows. */
static uint32_t
try_batch(GxJoin *join, uint64_t tasks, uint32_t capacity, GxConsumer consume)
{
	size_t mark = gx_scratch_mark(join->stream);
	GxMatchBatch batch = new_batch(join, capacity);
	uint32_t rows = gx_tasks_extend(join, tasks, &batch);

	if (rows > 0 && rows <= capacity)
	{
		GxStepWork saved = join->work;

		batch.rows = rows;
		gx_join_report(join, saved.step, rows);
		consume(join, saved.step, &saved.batch, &batch);
		join->work = saved;
	}
	gx_scratch_release(join->stream, mark);
	return rows;
}

/* Tries to make all of the work's rows in one batch, without measuring. */
static bool
extend_at_once(GxJoin *join, GxConsumer consume)
{
	const GxStepWork *work = &join->work;
	uint64_t rows = work->end_row - work->first_row;
	uint64_t most = rows * work->program.steps[work->step].longest;
	uint32_t limit = join->batch_limits[work->step];
	uint64_t capacity = GX_MIN(GX_MIN(most, GX_MAX(4 * rows, HOPEFUL_ROWS)), limit);
	uint64_t tasks = join->ordered || most > UINT32_MAX ? 0 : cut_evenly(join);

	if (tasks == 0)
		return false;
	rows = try_batch(join, tasks, (uint32_t) capacity, consume);
	if (rows > capacity && rows <= limit)
		try_batch(join, tasks, (uint32_t) rows, consume);
	return rows <= limit;
}

/* Makes batch after batch, each from as many tasks as the last one suggests will nearly fill it. */
static void
extend_in_batches(GxJoin *join, GxConsumer consume)
{
	GxStepWork *work = &join->work;
	uint32_t *batch_rows = &join->batch_rows[work->step];
	uint64_t total = gx_tasks_measure(join);
	uint64_t tasks = 0;

	while (work->first_task < total && !join->stopped)
	{
		uint32_t capacity;
		uint32_t rows;

		tasks = GX_MIN(GX_MAX(tasks, *batch_rows / work->task_entries), total - work->first_task);
		capacity = (uint32_t) GX_MIN(tasks * work->task_entries, *batch_rows);
		rows = try_batch(join, tasks, capacity, consume);
		if (rows <= capacity)
		{
			work->first_task += tasks;
			*batch_rows = GX_MIN(4 * *batch_rows, join->batch_limits[work->step]);
		}
		tasks = GX_MIN(tasks * *batch_rows / GX_MAX(rows, 1) * 3 / 4,
					   GX_MIN(16 * tasks, MAX_LAUNCH_TASKS));
	}
}

void
gx_join_extend(GxJoin *join, int step, const GxMatchBatch *batch, GxConsumer consume)
{
	size_t mark = gx_scratch_mark(join->stream);

	for (uint32_t first = 0; first < batch->rows && !join->stopped; first = join->work.end_row)
	{
		take_rows(join, step, batch, first);
		if (!extend_at_once(join, consume))
			extend_in_batches(join, consume);
		gx_scratch_release(join->stream, mark);
	}
	gx_join_report(join, step, 0);
}
