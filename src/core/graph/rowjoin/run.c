/*
 * run.c
 *	  Drives a row join: depth first over the plan's tree, a batch of candidates at a time.
 */
#include "core/graph/rowjoin/run.h"

#include "core/clock.h"

/*
 * The batches of a listing start small, for its first rows, and double. Their sizes are the same on
 * every device, since a piece resumes by making its batches again.
 */
#define FIRST_BATCH 256
#define LISTING_BATCH (1 << 17)
#define BEST_BATCH (1 << 21)

/* For groups they are as large as the device's memory or the CPU's caches have room for. */
#define GPU_BATCH (1 << 25)
#define CPU_BATCH (1 << 19)
#define CPU_SCAN_BATCH (1 << 22)

/* A GPU tries so many candidates in the time that it takes to wait for a sieve. */
#define GPU_UNSIFTED (1 << 17)

/* A filter takes a pass over its table, which is repaid by one candidate for so many rows. */
#define ROWS_PER_FILTERED 8

/* A join whose root has less than this share of its table's rows has no room set aside for one. */
#define FILTERING_ROOT_SHARE 256

/*
 * A CPU thread sifts or totals about so many candidates while a job goes to the GPU and back. One
 * that opens a window counts as several.
 */
#define TENTATIVE_EFFORT 3000
#define OPENING_EFFORT 4

/* Groups start with so few, whose own candidates show early that the effort is more. */
#define TENTATIVE_BATCH 16

void
gx_row_expect(GxRowRun *run, double effort)
{
	if (run->job->tentative && run->effort + effort > TENTATIVE_EFFORT)
		gx_fail(GX_ERROR_SLOW, "the join is too much work for a CPU");
}

static const GxRowNode *
node_of(const GxRowRun *run, uint32_t number)
{
	return (const GxRowNode *) run->planner.nodes.bytes + number;
}

static size_t
state_size(const GxRowRun *run)
{
	return (GX_STATE_ROWS + run->step.plan.ntables) * sizeof(uint32_t);
}

/* done is the number of this node's candidates that earlier batches took. */
static uint32_t
batch_size(const GxRowRun *run, const GxRowNode *node, uint64_t done, uint32_t parents)
{
	const GxRowGoal *goal = &run->planner.goal;
	size_t room = run->memory->room(run->memory) / run->step.plan.ntables /
				  (state_size(run) + 3 * sizeof(uint64_t));

	if (goal->end == GX_END_GROUPS && run->job->tentative)
		return (uint32_t) GX_MAX(GX_MAX(done, parents), TENTATIVE_BATCH);
	if (goal->end == GX_END_GROUPS)
		return (uint32_t) GX_MAX(GX_MIN(room, run->memory->gpu ? GPU_BATCH
											  : node->scans	   ? CPU_SCAN_BATCH
															   : CPU_BATCH),
								 FIRST_BATCH);
	if (goal->best.count > 0)
		return BEST_BATCH;
	return (uint32_t) GX_MIN(GX_MAX(GX_MAX(done, parents), FIRST_BATCH), LISTING_BATCH);
}

static bool search(GxRowRun *run, uint32_t node, uint32_t depth, GxRowBatch parents, uint64_t begin,
				   uint64_t end);

static const GxHostTable *
closing_table(const GxRowRun *run, const GxRowNode *node)
{
	return run->planner.tables.tables[node_of(run, node->closing)->access.table];
}

/* As they often are where either of two tables can close a ring. */
static bool
filters_are_same(const GxRowRun *run, const GxRowNode *one, const GxRowNode *other)
{
	const GxRowInput *inputs = run->planner.inputs;
	GxRowFilter a = one->filter, b = other->filter;

	return a.words == b.words && a.low == b.low && a.high == b.high &&
		   closing_table(run, one) == closing_table(run, other) &&
		   inputs[a.input].column == inputs[b.input].column &&
		   inputs[a.id_input].column == inputs[b.id_input].column &&
		   inputs[a.key_input].column == inputs[b.key_input].column;
}

/* A listing of all rows may be stopped early, and so makes no filters. */
static void
reserve_filters(GxRowRun *run)
{
	const GxRowPlanner *planner = &run->planner;
	uint32_t count = GX_COUNT_OF(GxRowNode, planner->nodes);
	uint32_t root_rows = planner->tables.tables[node_of(run, 0)->access.table]->rows;

	run->filters = GX_NEW_ZERO(GxFilterMemory *, count);
	if ((planner->goal.end != GX_END_GROUPS && planner->goal.best.count == 0) ||
		planner->start.offsets[1] < root_rows / FILTERING_ROOT_SHARE)
		return;
	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t words = node_of(run, i)->filter.words, twin = 0;

		if (words == 0)
			continue;
		while (!filters_are_same(run, node_of(run, twin), node_of(run, i)))
			twin++;
		run->filters[i] = twin < i ? run->filters[twin] : GX_NEW(GxFilterMemory, 1);
		if (twin == i)
			*run->filters[i] = (GxFilterMemory){GX_SCRATCH(run->memory, uint64_t, words)};
	}
}

/*
 * Has the step use its node's filter if there are enough candidates. Whether that is filled already
 * must not count, or the next piece of a listing would make other batches.
 */
static void
choose_filter(GxRowRun *run, const GxRowNode *node, uint64_t candidates)
{
	const GxHostTable *table = closing_table(run, node);
	GxFilterMemory *filter = run->filters[run->step.node];
	bool repaid = filter != NULL && candidates >= table->rows / ROWS_PER_FILTERED;

	run->step.filter = repaid ? filter->words : NULL;
	if (!repaid || filter->filled)
		return;
	run->memory->zero(run->memory, filter->words, node->filter.words * sizeof(uint64_t));
	for (run->step.run = 0; run->step.run < table->nruns; run->step.run++)
		run->device->run(run->memory, GX_STEP_filter_pairs, &run->step,
						 table->runs[run->step.run].rows);
	filter->filled = true;
}

/* Returns how many of the candidates at hand remain. A listing does the same on every device. */
static uint32_t
sift(GxRowRun *run, const GxRowNode *node, uint64_t candidates)
{
	uint32_t size = (uint32_t) (run->step.end - run->step.first);
	uint32_t words = GX_CEIL_DIV(size, GX_SIEVE_BITS);
	GxCsrDevice *memory = run->memory;

	run->step.sieve.size = 0;
	if ((node->closing == 0 && !node->scans) ||
		(memory->gpu && run->planner.goal.end == GX_END_GROUPS && size < GPU_UNSIFTED))
		return size;
	if (!node->scans)
		choose_filter(run, node, candidates);
	run->step.sieve = (GxRowBatch){GX_SCRATCH(memory, uint32_t, words),
								   GX_SCRATCH(memory, uint64_t, words + 1), words};
	run->device->run(memory, node->scans ? GX_STEP_sift_scan : GX_STEP_sift_rows, &run->step,
					 words);
	return (uint32_t) gx_row_sum(run, run->step.sieve);
}

/* Fills a batch, and goes on with what it leads to. Returns false if the piece is full. */
static bool
extend(GxRowRun *run, const GxRowNode *node, uint32_t depth, uint32_t size)
{
	uint32_t parts = GX_MAX(node->nchildren, 1);
	GxCsrDevice *memory = run->memory;
	GxRowBatch batch = {memory->scratch(memory, size * state_size(run)),
						GX_SCRATCH(memory, uint64_t, (size_t) parts * size + 1), size};
	uint64_t ends[3] = {0};

	run->step.batch = batch;
	run->device->run(memory, GX_STEP_extend_rows, &run->step, size);
	run->device->sum(memory, batch.offsets, size, parts, ends + 1);
	if (node->nchildren == 0)
		gx_row_write(run, batch, ends[1]);
	for (uint32_t child = 0; child < node->nchildren; child++, batch.offsets += size)
		if (!search(run, node->children[child], depth + 1, batch, ends[child], ends[child + 1]))
			return false;
	return true;
}

/* Tries a node's candidates from begin to end, or from where the request resumes. */
static bool
search(GxRowRun *run, uint32_t number, uint32_t depth, GxRowBatch parents, uint64_t begin,
	   uint64_t end)
{
	const GxRowNode *node = node_of(run, number);
	const GxGraphRequest *request = run->planner.request;
	bool grouping = run->planner.goal.end == GX_END_GROUPS;
	uint64_t at = run->resuming ? GX_MAX(gx_cursor_word(&request->cursor, depth), begin) : begin;
	double effort = node->nchildren > 0 && node->closing == 0 ? OPENING_EFFORT : 1;
	double earlier = run->effort;

	for (uint32_t size, kept; at < end; at += size)
	{
		size_t mark = run->memory->mark(run->memory);
		bool totals = grouping && node->nchildren == 0;
		bool going = true;

		size = (uint32_t) GX_MIN(
			end - at, totals ? GPU_BATCH : batch_size(run, node, at - begin, parents.size));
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
		gx_row_expect(run, effort * (double) (grouping ? end - at : size));
		if (grouping && at > begin)
			gx_row_expect(run,
						  (run->effort - earlier) / (double) (at - begin) * (double) (end - at));
		run->effort += effort * size;
		gx_check_cancel();
		run->work += size;
		run->report.steps[node->access.table].rows += size;
		run->step.node = number;
		run->step.plan.plain = node->plain;
		run->step.parents = parents;
		run->step.first = at;
		run->step.end = at + size;
		if (totals)
			run->device->run(run->memory, GX_STEP_total_rows, &run->step, size);
		else if ((kept = sift(run, node, end - begin)) > 0)
			going = extend(run, node, depth, kept);
		run->memory->release(run->memory, mark);
		if (!going)
			return false;
	}
	return true;
}

bool
gx_row_search(GxRowRun *run)
{
	GxRowOrigin *start = run->step.plan.start;

	reserve_filters(run);
	return search(run, 0, 0, (GxRowBatch){start->state, start->offsets, 1}, 0,
				  run->planner.start.offsets[1]);
}

/* Puts the report's steps, which were counted by table, in the order of the first children. */
static void
report_order(GxRowRun *run)
{
	const GxRowNode *nodes = node_of(run, 0);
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
		run->step.plan = gx_row_load(&run->planner, run->memory, run->device);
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

	run->job = job;
	run->memory = memory;
	run->device = device;
	run->reply.cursor.finished = true;
	run->resuming = request->cursor.started;
	if (gx_row_plan(&run->planner, job, gx_row_join_check(job)))
		answer(run, start);
	run->reply.weights = gx_message_append(&job->reply, &run->verdict, 1, sizeof(run->verdict));
	if (request->flags & GX_GRAPH_EXPLAIN)
		run->reply.report = gx_message_append(&job->reply, &run->report, 1, sizeof(run->report));
	memcpy(job->reply.bytes, &run->reply, sizeof(GxGraphReply));
}
