/*
 * run.c
 *	  Drives a row join: depth first over the plan's tree, a batch of candidates at a time.
 */
#include "core/graph/rowjoin/run.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/clock.h"

/* Temporary, for tuning. */
static const uint8_t no_knobs[16];
const volatile uint8_t *gx_row_knobs = no_knobs;
static __thread char trace[8192];
static __thread int traced;
static __thread int64_t trace_start;

static void
stamp(GxRowRun *run, const char *what, uint64_t size)
{
	if (gx_row_knobs[1] == 2)
		run->memory->fetch(run->memory, NULL, NULL, 0);
	if (gx_row_knobs[1] && traced < 8000)
		traced += snprintf(trace + traced, 100, " %s %llu @%d;", what, (unsigned long long) size,
						   (int) ((gx_now() - trace_start) / GX_MICROSECOND));
}

/*
 * The batches of a listing start small, for its first rows, and double. Their sizes are the same on
 * every device, since a piece resumes by making its batches again.
 */
#define FIRST_BATCH 256
#define LISTING_BATCH (1 << 17)
#define BEST_BATCH (1 << 21)

/* For groups they are as large as the device's memory or the CPU's caches have room for. */
#define GPU_BATCH (1 << 24)
#define CPU_BATCH (1 << 19)

/* A GPU tries so many candidates in the time that it takes to wait for a sieve. */
#define GPU_UNSIFTED (1 << 17)

/* About as many candidates as a CPU thread tries while a job goes to the GPU and back. */
#define TENTATIVE_WORK 3000

/* Groups start with so few, whose own candidates show early that the work is more. */
#define TENTATIVE_BATCH 32

void
gx_row_expect(GxRowRun *run, uint64_t work)
{
	if (run->job->tentative && run->work + work > TENTATIVE_WORK)
		gx_fail(GX_ERROR_SLOW, "the join is too much work for a CPU");
}

static size_t
state_size(const GxRowRun *run)
{
	return (GX_STATE_ROWS + run->step.plan.ntables) * sizeof(uint32_t);
}

/* done is the number of this node's candidates that earlier batches took. */
static uint32_t
batch_size(const GxRowRun *run, uint64_t done, uint32_t parents)
{
	const GxRowGoal *goal = &run->planner.goal;
	size_t room = run->memory->room(run->memory) / run->step.plan.ntables /
				  (state_size(run) + 3 * sizeof(uint64_t));

	if (goal->end == GX_END_GROUPS && run->job->tentative)
		return (uint32_t) GX_MAX(GX_MAX(done, parents), TENTATIVE_BATCH);
	if (goal->end == GX_END_GROUPS)
		return (uint32_t) GX_MAX(GX_MIN(room, run->memory->gpu ? GPU_BATCH : CPU_BATCH),
								 FIRST_BATCH);
	if (goal->best.count > 0)
		return BEST_BATCH;
	return (uint32_t) GX_MIN(GX_MAX(GX_MAX(done, parents), FIRST_BATCH), LISTING_BATCH);
}

static bool search(GxRowRun *run, uint32_t node, uint32_t depth, GxRowBatch parents, uint64_t begin,
				   uint64_t end);

/* Returns how many of the candidates at hand remain. A listing does the same on every device. */
static uint32_t
sift(GxRowRun *run, const GxRowNode *node)
{
	uint32_t size = (uint32_t) (run->step.end - run->step.first);
	uint32_t words = GX_CEIL_DIV(size, GX_SIEVE_BITS);
	GxCsrDevice *memory = run->memory;

	run->step.sieve.size = 0;
	if (node->closing == 0 || gx_row_knobs[2] ||
		(memory->gpu && run->planner.goal.end == GX_END_GROUPS && size < GPU_UNSIFTED))
		return size;
	run->step.sieve = (GxRowBatch){GX_SCRATCH(memory, uint32_t, words),
								   GX_SCRATCH(memory, uint64_t, words + 1), words};
	run->device->run(memory, GX_STEP_sift_rows, &run->step, words);
	stamp(run, "sift", size);
	run->device->scan(memory, run->step.sieve.offsets, words + 1);
	return (uint32_t) gx_row_fetch(run, run->step.sieve.offsets + words);
}

/* Fills a batch, and goes on with what it leads to. Returns false if the piece is full. */
static bool
extend(GxRowRun *run, const GxRowNode *node, uint32_t depth, uint32_t size)
{
	size_t counts = (size_t) GX_MAX(node->nchildren, 1) * size;
	GxCsrDevice *memory = run->memory;
	GxRowBatch batch = {memory->scratch(memory, size * state_size(run)),
						GX_SCRATCH(memory, uint64_t, counts + 1), size};
	uint64_t begin = 0;

	/* The sum reads the last word, which has no count, but no result depends on it. */
	run->step.batch = batch;
	run->device->run(memory, GX_STEP_extend_rows, &run->step, size);
	stamp(run, "extend", size);
	run->device->scan(memory, batch.offsets, counts + 1);
	stamp(run, "scan", counts);
	if (node->nchildren == 0)
		gx_row_write(run, batch, gx_row_fetch(run, batch.offsets + size));
	for (uint32_t child = 0; child < node->nchildren; child++, batch.offsets += size)
	{
		uint64_t end = gx_row_fetch(run, batch.offsets + size);

		if (!search(run, node->children[child], depth + 1, batch, begin, end))
			return false;
		begin = end;
	}
	return true;
}

/* Tries a node's candidates from begin to end, or from where the request resumes. */
static bool
search(GxRowRun *run, uint32_t number, uint32_t depth, GxRowBatch parents, uint64_t begin,
	   uint64_t end)
{
	const GxRowNode *node = (const GxRowNode *) run->planner.nodes.bytes + number;
	const GxGraphRequest *request = run->planner.request;
	bool grouping = run->planner.goal.end == GX_END_GROUPS;
	uint64_t at = run->resuming ? GX_MAX(gx_cursor_word(&request->cursor, depth), begin) : begin;

	for (uint32_t size, kept; at < end; at += size)
	{
		size_t mark = run->memory->mark(run->memory);
		bool totals = grouping && node->nchildren == 0;
		bool going = true;

		size = (uint32_t) GX_MIN(end - at,
								 totals ? GPU_BATCH : batch_size(run, at - begin, parents.size));
		gx_cursor_set_word(&run->reply.cursor, depth, at);
		run->resuming &= depth < request->cursor.order[0];
		if (!grouping && run->reply.count >= request->max_rows)
		{
			run->reply.cursor.order[0] = (uint8_t) depth;
			return false;
		}
		if (run->planner.join->max_work > 0 &&
			run->work + (grouping ? end - at : 0) > run->planner.join->max_work)
		{
			run->verdict = GX_ROW_DECLINED;
			return false;
		}
		if (totals && run->may_be_direct && end - at > run->step.totals.nslots)
		{
			run->verdict = GX_GROUPS_TOO_MANY;
			return false;
		}
		gx_row_expect(run, grouping ? end - at : size);
		gx_check_cancel();
		run->work += size;
		run->report.steps[node->access.table].rows += size;
		stamp(run, "node", number);
		run->step.node = number;
		run->step.plan.plain = node->plain;
		run->step.parents = parents;
		run->step.first = at;
		run->step.end = at + size;
		if (totals)
			run->device->run(run->memory, GX_STEP_total_rows, &run->step, size);
		else if ((kept = sift(run, node)) > 0)
			going = extend(run, node, depth, kept);
		stamp(run, totals ? "total" : "back", size);
		run->memory->release(run->memory, mark);
		if (!going)
			return false;
	}
	return true;
}

bool
gx_row_search(GxRowRun *run)
{
	GxRowOpening root = gx_row_open_root(&run->planner);
	struct Start
	{
		uint64_t offsets[2];
		uint32_t state[GX_STATE_ROWS + GX_ROW_MAX_TABLES];
	} start = {{0, root.count}, {root.base.begin, root.base.count}};
	struct Start *shared = (struct Start *) run->memory->share(run->memory, &start, sizeof(start));

	return search(run, 0, 0, (GxRowBatch){shared->state, shared->offsets, 1}, 0, root.count);
}

/* Puts the report's steps, which were counted by table, in the order of the first children. */
static void
report_order(GxRowRun *run)
{
	const GxRowNode *nodes = (const GxRowNode *) run->planner.nodes.bytes;
	GxGraphReport counted = run->report;

	for (const GxRowNode *node = nodes; node != NULL;
		 node = node->nchildren > 0 ? nodes + node->children[0] : NULL)
		run->report.steps[run->report.nsteps++] = (GxStepReport){
			.vertex = node->access.table, .rows = counted.steps[node->access.table].rows};
}

static void
answer(GxRowRun *run, int64_t start)
{
	if (!gx_row_ties_are_decided(&run->planner))
		run->verdict = GX_ROW_DECLINED;
	else if (!gx_row_aim(run))
		run->verdict = GX_GROUPS_TOO_MANY;
	else
	{
		stamp(run, "planned", run->memory->gpu);
		run->step.plan = gx_row_load(&run->planner, run->memory, run->device);
		stamp(run, "loaded", 0);
		run->report.graph_ms = gx_milliseconds_since(start);
		if (run->planner.request->action == GX_GRAPH_PREWARM)
			run->memory->fetch(run->memory, NULL, NULL, 0);
		else
			(run->planner.join->end == GX_END_GROUPS ? gx_row_group : gx_row_list)(run);
	}
	run->report.join_ms = gx_milliseconds_since(start) - run->report.graph_ms;
	report_order(run);
}

void
gx_row_join_run(GxJob *job, GxCsrDevice *memory, const GxRowDevice *device)
{
	const GxGraphRequest *request = job->request;
	GxRowRun *run = GX_NEW_ZERO(GxRowRun, 1);
	int64_t start = gx_now();

	if (gx_row_knobs == no_knobs && getenv("GX_ROW_KNOBS") != NULL)
		gx_row_knobs =
			mmap(NULL, 16, PROT_READ, MAP_SHARED, open(getenv("GX_ROW_KNOBS"), O_RDONLY), 0);
	trace_start = start;
	traced = 0;
	run->job = job;
	run->memory = memory;
	run->device = device;
	run->reply.cursor.finished = true;
	run->resuming = request->cursor.started;
	if (gx_row_plan(&run->planner, job, gx_row_join_check(job)))
		answer(run, start);
	stamp(run, "end", 0);
	if (traced > 0)
		fprintf(stderr, "ROWTRACE%s\n", trace);
	run->reply.weights = gx_message_append(&job->reply, &run->verdict, 1, sizeof(run->verdict));
	if (request->flags & GX_GRAPH_EXPLAIN)
		run->reply.report = gx_message_append(&job->reply, &run->report, 1, sizeof(run->report));
	memcpy(job->reply.bytes, &run->reply, sizeof(GxGraphReply));
}
