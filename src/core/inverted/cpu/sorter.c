/*
 * sorter.c
 *	  Keeps a sorted search on the CPU from evaluating its keys for most rows.
 *
 * The inputs of the rows that may enter the best lie in a box. Whenever it takes more to enter, the
 * box is shaved: a slice is cut off a side if the column program shows that no row in it can enter.
 * What is left of a column is then a filter, and what is left of the score is MaxScore's threshold.
 *
 * Say that the key is score * ln(2 + price), the tenth best is 90, and prices reach 10,000. The
 * slice of scores below 9.7 cannot enter whatever the price, so only rows above that are looked at.
 */
#include "core/inverted/cpu/sorter.h"
#include "core/inverted/cpu/filter.h"

/* The steps of one bisection. A wider range is cut further the next time. */
#define CODE_STEPS 16
#define SCORE_STEPS 10

/* Of so many rows spread over a segment, this many must beat the one before. */
#define SAMPLES 16
#define LEAST_ASCENTS 12

static const GxInvFilter in_range = {.nranges = 1, .test = GX_INV_IN};

static bool
may_enter(const GxInvSorter *sorter)
{
	GxInvRank rank;

	return gx_inv_box_rank(&sorter->box, &rank) &&
		   gx_inv_best_admits(sorter->best, sorter->scope, sorter->row, rank);
}

/* The same for a slice of the box, which this leaves in it. */
static bool
slice_may_enter(GxInvSorter *sorter, uint32_t input, uint64_t one, uint64_t other)
{
	gx_inv_box_set(&sorter->box, sorter->scope->reader, input,
				   (GxInvRange){GX_MIN(one, other), GX_MAX(one, other)}, false);
	return may_enter(sorter);
}

/* Moves one end of an input's codes towards the other, past codes with which no row can enter. */
static uint64_t
shave_side(GxInvSorter *sorter, uint32_t input, uint64_t end, uint64_t other)
{
	if (end == other || slice_may_enter(sorter, input, end, end))
		return end;
	for (int step = 0; step < CODE_STEPS && end != other; step++)
	{
		uint64_t middle = end < other ? end + (other - end) / 2 : end - (end - other) / 2;

		if (slice_may_enter(sorter, input, end, middle))
			other = middle;
		else
			end = end < other ? middle + 1 : middle - 1;
	}
	return end;
}

static void
shave_column(GxInvSorter *sorter, uint32_t input)
{
	const GxInvReader *reader = sorter->scope->reader;
	GxInvRange before = sorter->box.codes[input];
	GxInvRange codes = {1, 0};
	bool was_null = (sorter->box.inputs[input].may & GX_MAY_BE_NULL) != 0;
	bool null;

	gx_inv_box_set(&sorter->box, reader, input, codes, true);
	null = was_null && may_enter(sorter);
	if (before.low <= before.high && slice_may_enter(sorter, input, before.low, before.high))
	{
		codes.low = shave_side(sorter, input, before.low, before.high);
		codes.high = shave_side(sorter, input, before.high, codes.low);
	}
	gx_inv_box_set(&sorter->box, reader, input, codes, null);
	if (codes.low != before.low || codes.high != before.high || null != was_null)
		sorter->screens |= 1u << input;
	sorter->empty = sorter->box.inputs[input].may == 0;
}

static void
shave_score(GxInvSorter *sorter)
{
	double enough = sorter->highest;

	for (int step = 0; step < SCORE_STEPS; step++)
	{
		double middle = (sorter->threshold + enough) / 2;

		gx_inv_box_score(&sorter->box, middle);
		if (may_enter(sorter))
			enough = middle;
		else
			sorter->threshold = middle;
	}
	gx_inv_box_score(&sorter->box, sorter->highest);
}

bool
gx_inv_sorter_narrow(GxInvSorter *sorter, uint32_t row)
{
	GxInvRank mark = gx_inv_best_mark(sorter->best, sorter->scope);

	if (sorter->empty || (mark.score == sorter->mark.score && mark.tie == sorter->mark.tie))
		return !sorter->empty;
	sorter->mark = mark;
	sorter->row = row;

	/* Until the best are enough, only conditions rule rows out. */
	if (mark.score == GX_INV_NULL_SCORE &&
		sorter->box.query->nexpressions == sorter->box.query->nkeys)
		return true;
	sorter->empty = !may_enter(sorter);
	for (uint32_t i = 0; i < sorter->box.query->ninputs && !sorter->empty; i++)
		if (sorter->inputs[i].kind != GX_INV_INPUT_SCORE)
			shave_column(sorter, i);
	sorter->empty = sorter->empty || !may_enter(sorter);
	if (sorter->highest > 0 && !sorter->empty)
		shave_score(sorter);
	return !sorter->empty;
}

static const GxInvRange *
zones_of(const GxInvSorter *sorter, uint32_t input)
{
	if (sorter->inputs[input].kind == GX_INV_INPUT_ID ||
		sorter->inputs[input].kind == GX_INV_INPUT_SCORE)
		return NULL;
	return gx_inv_scope_derived(sorter->scope, sorter->inputs[input].column).zones;
}

/* Narrows an input to the codes of the scope's zones. */
static void
fit_to_zones(GxInvSorter *sorter, uint32_t input, const GxInvRange *zones)
{
	const GxInvScope *scope = sorter->scope;
	GxInvRange codes = {UINT64_MAX, 0};

	for (uint32_t i = scope->begin / GX_INV_ZONE_ROWS; i <= (scope->end - 1) / GX_INV_ZONE_ROWS;
		 i++)
		codes = (GxInvRange){GX_MIN(codes.low, zones[i].low), GX_MAX(codes.high, zones[i].high)};
	codes.low = GX_MAX(codes.low, sorter->box.codes[input].low);
	codes.high = GX_MIN(codes.high, sorter->box.codes[input].high);
	gx_inv_box_set(&sorter->box, scope->reader, input, codes,
				   (sorter->box.inputs[input].may & GX_MAY_BE_NULL) != 0);
	sorter->empty = sorter->box.inputs[input].may == 0;
}

void
gx_inv_sorter_init(GxInvSorter *sorter, const GxInvScope *scope, GxInvBest *best, double highest)
{
	sorter->scope = scope;
	sorter->best = best;
	sorter->inputs = scope->request->inputs + scope->query->first_input;
	sorter->screens = 0;
	sorter->threshold = 0;
	sorter->highest = highest;
	sorter->mark = (GxInvRank){NAN};
	sorter->empty = !gx_inv_box_open(&sorter->box, scope->request, scope->query, scope->reader);
	gx_inv_box_score(&sorter->box, highest);
	for (uint32_t i = 0; i < scope->query->ninputs && !sorter->empty; i++)
		if (zones_of(sorter, i) != NULL)
			fit_to_zones(sorter, i, zones_of(sorter, i));
}

/* What is left of an input's codes, as a filter. */
static GxInvCheck
check_of(const GxInvSorter *sorter, uint32_t input)
{
	return (GxInvCheck){
		&in_range, gx_inv_input_array(sorter->scope->reader, &sorter->inputs[input]),
		(GxInvRange *) &sorter->box.codes[input], 1, .zones = zones_of(sorter, input)};
}

uint32_t
gx_inv_sorter_next(const GxInvSorter *sorter, uint32_t row)
{
	for (uint32_t left = sorter->screens; left != 0; left &= left - 1)
	{
		GxInvCheck check = check_of(sorter, gx_lowest_bit(left));

		if (sorter->box.inputs[gx_lowest_bit(left)].may == GX_MAY_BE_VALUE)
			row = gx_inv_check_next(sorter->scope, &check, row);
	}
	return row;
}

/* gx_inv_check_window for ids, whose codes are not whole bytes. */
GX_INV_HOT static void
check_ids(const GxInvReader *reader, const GxInvCheck *check, const GxInvWindow *window,
		  uint64_t *bits)
{
	GxInvRange range = *check->ranges;

	gx_inv_touch(reader, check->array, window->first, window->end - 1);
	GX_INV_EACH_BIT(offset, window, bits)
	gx_inv_keep_bit(bits, offset,
					gx_inv_code(reader, check->array, window->first + offset) - range.low <=
						range.high - range.low);
}

static void
screen_column(const GxInvSorter *sorter, uint32_t input, const GxInvWindow *window, uint64_t *bits)
{
	const GxInvReader *reader = sorter->scope->reader;
	GxInvCheck check = check_of(sorter, input);
	const uint64_t *bitmap = (const uint64_t *) (reader->segment->data.bytes + check.array->nulls);
	uint32_t may = sorter->box.inputs[input].may;
	uint32_t words = may & GX_MAY_BE_NULL ? window->words : 0;
	uint64_t nulls[GX_INV_WINDOW_WORDS];

	gx_inv_touch(reader, check.array, window->first, window->end - 1);
	for (uint32_t i = 0; i < words; i++)
		nulls[i] = bits[i] & gx_inv_array_null_word(bitmap, check.array, window->first / 64 + i);
	if (!(may & GX_MAY_BE_VALUE))
		memset(bits, 0, window->words * sizeof(uint64_t));
	else if (sorter->inputs[input].kind == GX_INV_INPUT_ID)
		check_ids(reader, &check, window, bits);
	else
		gx_inv_check_window(reader, &check, window, bits);
	for (uint32_t i = 0; i < words; i++)
		bits[i] |= nulls[i];
}

void
gx_inv_sorter_screen(const GxInvSorter *sorter, const GxInvWindow *window, uint64_t *bits)
{
	for (uint32_t left = sorter->screens; left != 0; left &= left - 1)
		screen_column(sorter, gx_lowest_bit(left), window, bits);
}

void
gx_inv_sorter_offer(const GxInvSorter *sorter, uint32_t row, const int64_t *points)
{
	const GxInvScope *scope = sorter->scope;
	const GxInvRequest *request = scope->request;
	const GxInvQuery *query = scope->query;
	const GxInvPart *parts = request->parts + query->first_part;
	GxInterval inputs[GX_PROGRAM_MAX_INPUTS];
	uint32_t nulls = 0;
	GxInvRank rank;

	for (uint32_t left = sorter->box.nulls; left != 0; left &= left - 1)
	{
		GxInvInput length = {GX_INV_INPUT_CODE, (uint8_t) parts[gx_lowest_bit(left)].column};

		if (gx_inv_row_input(scope->reader, &length, row).may == GX_MAY_BE_NULL)
			nulls |= left & -left;
	}
	for (uint32_t i = 0; i < query->ninputs; i++)
		inputs[i] = sorter->inputs[i].kind == GX_INV_INPUT_SCORE
						? gx_inv_score_input(&sorter->inputs[i], parts, points, nulls)
						: gx_inv_row_input(scope->reader, &sorter->inputs[i], row);
	if (gx_inv_rank_inputs(query, request->expressions + query->first_expression,
						   request->instructions, inputs, &rank) &&
		rank.score >= sorter->best->threshold)
		gx_inv_best_offer_rank(sorter->best, scope, row, rank);
}

bool
gx_inv_later_rows_are_better(const GxInvScope *scope, const GxInvReader *reader)
{
	const GxInvInput *inputs = scope->request->inputs + scope->query->first_input;
	const GxInvExpression *key = scope->request->expressions + scope->query->first_expression;
	GxInvBox box = {scope->request, scope->query};
	double before = HUGE_VAL;
	int ascents = 0;

	if (reader->segment->rows < 2 * GX_INV_ZONE_ROWS)
		return false;
	gx_inv_box_score(&box, 1);
	for (uint64_t sample = 0; sample < SAMPLES && sample - ascents <= SAMPLES - LEAST_ASCENTS;
		 sample++)
	{
		GxInterval value;
		double score;

		for (uint32_t i = 0; i < scope->query->ninputs; i++)
			if (inputs[i].kind != GX_INV_INPUT_SCORE)
				box.inputs[i] = gx_inv_row_input(
					reader, &inputs[i], (uint32_t) (sample * reader->segment->rows / SAMPLES));
		value = gx_inv_evaluate(scope->request->instructions, key, box.inputs);
		score = gx_inv_rank_of(key, 1, &value, true).score;
		ascents += score > before;
		before = score;
	}
	return ascents >= LEAST_ASCENTS;
}
