/*
 * ends.c
 *	  Writes a row join's reply: its rows, its best rows or its groups.
 */
#include "core/graph/rowjoin/run.h"
#include "core/sort.h"

#define STRIPS_PER_BEST 16

/* A table of groups starts with at most so many slots, and the join starts over if it is too full.
 */
#define GPU_SLOTS (1 << 21)
#define CPU_SLOTS (1 << 17)
#define TENTATIVE_SLOTS 4096
#define SLOT_GROWTH 16
#define MAX_SLOTS (1 << 28)

/* Beside the verdicts: a larger table of groups would not help. */
#define REPLY_TOO_LONG UINT64_MAX

/* So many words come to the host as fast as one. */
#define SHORT_FETCH 500

static GxInterval
value_range(const GxRowPlanner *planner, uint32_t value)
{
	return gx_expression_range(
		planner->request, GX_SPAN(GxRowExpression, planner->request, planner->join->values) + value,
		planner->ranges);
}

/* A key whose range is unknown gets a share of the bits. A match beyond that is doubtful. */
static bool
set_radices(GxRowRun *run)
{
	const GxRowPlanner *planner = &run->planner;
	GxRowGoal *goal = &run->planner.goal;
	uint64_t groups = 1;

	for (uint32_t i = 0; i < goal->set.nkeys; i++)
	{
		GxInterval range = value_range(planner, goal->set.keys[i]);
		int64_t most = (int64_t) 1 << (62 / goal->set.nkeys - 2);

		if (range.may & GX_MAY_FAIL)
			range = gx_between(-most, most);
		goal->lows[i] = range.low;
		goal->radices[i] =
			range.may & GX_MAY_BE_VALUE ? (uint64_t) range.high - (uint64_t) range.low + 2 : 1;
		if (((range.may & GX_MAY_BE_VALUE) && goal->radices[i] < 2) ||
			__builtin_mul_overflow(groups, goal->radices[i], &groups))
			return false;
	}
	return true;
}

bool
gx_row_aim(GxRowRun *run)
{
	const GxRowJoin *join = run->planner.join;
	GxRowGoal *goal = &run->planner.goal;

	*goal = (GxRowGoal){join->end, join->outputs.count, .set = join->set};
	memcpy(goal->outputs, GX_SPAN(uint8_t, run->job->request, join->outputs), goal->noutputs);
	if (join->end != GX_END_DOUBTFUL_ROWS)
		goal->best = join->best;
	return join->end == GX_END_ROWS || set_radices(run);
}

/* Makes the flags, the strips and so many slots, all zero. */
static void
start_totals(GxRowRun *run, uint32_t nslots)
{
	const GxRowGoal *goal = &run->planner.goal;
	GxRowTotals *totals = &run->step.totals;

	totals->nstrips =
		goal->best.count > 0 ? 1u << gx_bit_width(STRIPS_PER_BEST * goal->best.count) : 0;
	totals->nslots = nslots;
	totals->words = nslots > 0 ? 1 + gx_group_totals(&goal->set) : 0;
	totals->flags = gx_csr_zeros(
		run->memory, (1 + totals->nstrips + (size_t) nslots * totals->words) * sizeof(uint64_t));
	totals->slots = totals->flags + 1 + totals->nstrips;
}

/* Raises the threshold to what the strips allow, and returns the flags. */
static uint64_t
read_strips(GxRowRun *run)
{
	GxRowTotals *totals = &run->step.totals;
	uint64_t *words = GX_NEW(uint64_t, 1 + totals->nstrips);
	uint64_t flags;

	run->memory->fetch(run->memory, words, totals->flags, (1 + totals->nstrips) * sizeof(uint64_t));
	flags = words[0];
	if (totals->nstrips > 0 && flags == 0)
	{
		gx_radix_sort(words + 1, totals->nstrips, 64);
		totals->threshold =
			GX_MAX(totals->threshold, words[1 + totals->nstrips - run->planner.goal.best.count]);
	}
	gx_free(words);
	return flags;
}

void
gx_row_write(GxRowRun *run, GxRowBatch batch, uint64_t count)
{
	GxRowStep *step = &run->step;
	size_t row_size = (run->planner.goal.noutputs + 1) * sizeof(GxKey);
	GxSpan cells;

	step->parents = batch;
	if (run->planner.goal.best.count > 0 && count > run->planner.goal.best.count)
	{
		read_strips(run);
		step->batch.offsets = GX_SCRATCH(run->memory, uint64_t, batch.size + 1);
		run->device->run(run->memory, GX_STEP_prune_rows, step, batch.size);
		step->parents.offsets = step->batch.offsets;
		count = gx_row_sum(run, step->parents);
	}
	if (count == 0)
		return;
	step->cells = run->memory->scratch(run->memory, count * row_size);
	run->device->run(run->memory, GX_STEP_write_matches, step, (uint32_t) count);
	cells = gx_message_append(&run->job->reply, NULL, count, row_size);
	run->memory->fetch(run->memory, run->job->reply.bytes + cells.offset, step->cells,
					   count * row_size);
	run->reply.count += count;
}

void
gx_row_list(GxRowRun *run)
{
	GxGraphReply *reply = &run->reply;

	if (run->planner.goal.best.count > 0)
		start_totals(run, 0);
	run->step.totals.threshold = gx_cursor_word(&run->planner.request->cursor, GX_ROW_MAX_TABLES);
	reply->cells = gx_message_append(&run->job->reply, NULL, 0, sizeof(GxKey));
	reply->cursor.finished = gx_row_search(run) || run->verdict == GX_ROW_DECLINED;
	reply->cursor.started = true;
	reply->cells.count = (uint32_t) (reply->count * (run->planner.goal.noutputs + 1));
	gx_cursor_set_word(&reply->cursor, GX_ROW_MAX_TABLES, run->step.totals.threshold);
}

/* Appends the used ones among some slots to the reply, as cells. */
static void
write_cells(GxRowRun *run, const uint64_t *slots, uint64_t count)
{
	const GxRowGoal *goal = &run->planner.goal;
	uint32_t totals = gx_group_totals(&goal->set);

	for (const uint64_t *slot = slots; slot < slots + count * (1 + totals); slot += 1 + totals)
	{
		uint64_t group = slot[0] - 1;
		uint64_t *cell;

		if (slot[0] == 0)
			continue;
		cell = gx_buffer_extend(&run->job->reply, gx_cell_words(&goal->set) * sizeof(uint64_t));
		cell[0] = 0;
		for (uint32_t key = goal->set.nkeys; key-- > 0; group /= goal->radices[key])
		{
			uint64_t digit = group % goal->radices[key];

			gx_cell_set_key(cell, key,
							(GxGroupValue){(int64_t) ((uint64_t) goal->lows[key] + digit),
										   digit == goal->radices[key] - 1});
		}
		memcpy(cell + 1 + goal->set.nkeys, slot + 1, totals * sizeof(uint64_t));
		run->reply.count++;
	}
}

/* Fetches the groups that reach the threshold. Returns false if they are too many. */
static bool
collect_groups(GxRowRun *run)
{
	GxRowStep *step = &run->step;
	size_t words = step->totals.words;
	size_t room = step->batch.size = GX_MIN(step->totals.nslots, run->planner.join->max_groups);
	size_t first = GX_MIN(1 + room * words, SHORT_FETCH);
	uint64_t *found = GX_NEW(uint64_t, first);
	size_t count;

	step->cells = GX_SCRATCH(run->memory, GxKey, 1 + room * words);
	run->memory->zero(run->memory, step->cells, sizeof(GxKey));
	run->device->run(run->memory, GX_STEP_collect_groups, step, step->totals.nslots);
	run->memory->fetch(run->memory, found, step->cells, first * sizeof(uint64_t));
	if ((count = found[0]) > room)
		return false;
	if (1 + count * words > first)
	{
		found = GX_NEW(uint64_t, 1 + count * words);
		run->memory->fetch(run->memory, found, step->cells, (1 + count * words) * sizeof(uint64_t));
	}
	write_cells(run, found + 1, count);
	return true;
}

/* Whether the total that ranks the groups cannot have wrapped around. */
static bool
ranks_are_true(const GxRowRun *run)
{
	const GxRowPlanner *planner = &run->planner;
	const GxRowGoal *goal = &planner->goal;
	GxInterval range;

	if (goal->best.total == 0 || gx_total_kind(&goal->set, goal->best.total) != GX_MEASURE_SUM)
		return true;
	range = value_range(planner, goal->set.measures[goal->best.total - 1].input);
	return fmax(fabs((double) range.low), fabs((double) range.high)) * (double) run->work < 0x1p62;
}

/* Runs the join into a table of so many slots, and writes the groups if they fit. Returns flags. */
static uint64_t
group_into(GxRowRun *run, uint32_t nslots)
{
	GxRowTotals *totals = &run->step.totals;
	uint64_t whole[SHORT_FETCH];
	size_t size;
	uint64_t flags;

	start_totals(run, nslots);
	if (!gx_row_search(run))
		return run->verdict;
	size = 1 + totals->nstrips + (size_t) nslots * totals->words;
	if (size <= SHORT_FETCH && totals->direct)
	{
		run->memory->fetch(run->memory, whole, totals->flags, size * sizeof(uint64_t));
		write_cells(run, whole + 1 + totals->nstrips, nslots);
		return whole[0];
	}
	if (totals->nstrips > 0 && ranks_are_true(run))
		run->device->run(run->memory, GX_STEP_rank_groups, &run->step, nslots);
	flags = read_strips(run);
	if (flags != GX_GROUPS_TOO_MANY && !collect_groups(run))
		return REPLY_TOO_LONG;
	return flags;
}

void
gx_row_group(GxRowRun *run)
{
	const GxRowGoal *goal = &run->planner.goal;
	size_t slot_size = 2 * (1 + gx_group_totals(&goal->set)) * sizeof(uint64_t);
	uint64_t room = GX_MIN(run->memory->room(run->memory), gx_work_room()) / 2 / slot_size;
	uint64_t slots = run->job->tentative ? TENTATIVE_SLOTS
					 : run->memory->gpu	 ? GPU_SLOTS
										 : CPU_SLOTS;
	uint64_t most = GX_MIN(GX_MAX(room, TENTATIVE_SLOTS), MAX_SLOTS);
	uint64_t groups = 1, flags = GX_GROUPS_TOO_MANY;

	for (uint32_t i = 0; i < goal->set.nkeys; i++)
		groups *= goal->radices[i];
	while (slots > most)
		slots /= 2;
	run->reply.cells = gx_message_append(&run->job->reply, NULL, 0, sizeof(uint64_t));
	for (; flags == GX_GROUPS_TOO_MANY && slots <= most; slots *= SLOT_GROWTH)
	{
		size_t mark = run->memory->mark(run->memory);

		run->step.totals.direct = groups <= slots;
		run->may_be_direct =
			groups > slots && groups <= slots * SLOT_GROWTH && slots * SLOT_GROWTH <= most;
		flags = group_into(run, (uint32_t) GX_MIN(groups, slots));
		run->memory->release(run->memory, mark);
		gx_row_expect(run, flags == GX_GROUPS_TOO_MANY ? (double) slots : 0);
	}
	run->reply.cells.count = (uint32_t) (run->reply.count * gx_cell_words(&goal->set));
	run->verdict = flags == REPLY_TOO_LONG ? GX_GROUPS_TOO_MANY : flags;
}
