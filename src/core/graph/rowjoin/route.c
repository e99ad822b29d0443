/*
 * route.c
 *	  Chooses the list and the window by which a table joins some others.
 */
#include <math.h>

#include "core/graph/rowjoin/planner.h"

/* A list of its own must be repaid by a window that leaves at most this share of the rows. */
#define WINDOW_SHARE 0.6
#define SCAN_WINDOW_SHARE 0.25

/* Likewise for a filter of its own. */
#define FILTER_SHARE 0.4
#define ROWS_PER_FILTER_WORD 4

/* What passes a comparison that nothing else is known of. */
#define OPEN_SHARE 0.5

static GxHostTable *
table_of(const GxRowPlanner *planner, uint32_t input)
{
	return planner->tables.tables[planner->inputs[input].table];
}

static const GxHostColumn *
base_column(GxRowPlanner *planner, uint32_t input)
{
	return gx_run_column(&planner->tables, table_of(planner, input)->runs,
						 planner->inputs[input].column);
}

static bool
has_marks(GxRowPlanner *planner, uint32_t input)
{
	GxHostTable *table = table_of(planner, input);

	for (GxHostRun *run = table->runs; run < table->runs + table->nruns; run++)
		if (gx_run_column(&planner->tables, run, planner->inputs[input].column)->column.marks !=
			NULL)
			return true;
	return false;
}

static GxKey
clamped(GxWide number)
{
	return (GxKey) GX_MAX(GX_MIN(number, INT64_MAX), INT64_MIN);
}

void
gx_row_measure(GxRowPlanner *planner)
{
	for (uint32_t input = 0; input < planner->join->inputs.count; input++)
	{
		GxWide above = *gx_most(&planner->constraints, input, GX_ZERO);
		GxWide below = *gx_most(&planner->constraints, GX_ZERO, input);

		planner->shares[input] =
			GX_MIN(above, below) == GX_UNBOUNDED
				? 1
				: gx_column_share(&planner->tables, table_of(planner, input),
								  planner->inputs[input].column, clamped(-below), clamped(above));
	}
}

/* What the known inputs say of another one. */
typedef struct Bounds
{
	GxRowTerm terms[2][GX_ROW_MAX_BOUNDS]; /* lower, then upper */
	uint8_t counts[2];
	bool equal; /* to the first of each */
	double share;
} Bounds;

static GxWide
distance(const GxRowPlanner *planner, uint32_t from, uint32_t to, bool upper)
{
	return *gx_most(&planner->constraints, upper ? from : to, upper ? to : from);
}

/* Takes a bound unless one at hand implies it, and drops those that it implies. */
static void
add_bound(const GxRowPlanner *planner, Bounds *bounds, uint32_t input, uint32_t known, bool upper)
{
	GxWide direct = distance(planner, input, known, upper);
	GxRowTerm *terms = bounds->terms[upper];
	uint8_t kept = 0;

	if (!gx_fits_key(upper ? direct : -direct))
		return;
	for (uint32_t i = 0; i < bounds->counts[upper]; i++)
		if (distance(planner, input, terms[i].input, upper) +
				distance(planner, terms[i].input, known, upper) <=
			direct)
			return;
	for (uint32_t i = 0; i < bounds->counts[upper]; i++)
		if (direct + distance(planner, known, terms[i].input, upper) >
			distance(planner, input, terms[i].input, upper))
			terms[kept++] = terms[i];
	if (kept < GX_ROW_MAX_BOUNDS)
		terms[kept++] = (GxRowTerm){(GxKey) (upper ? direct : -direct), known};
	bounds->counts[upper] = kept;
}

static Bounds
bounds_of(GxRowPlanner *planner, GxTableSet bound, uint32_t input)
{
	const GxHostColumn *column = base_column(planner, input);
	double span = (double) column->range.high - (double) column->range.low + 1;
	Bounds bounds = {.share = planner->shares[input]};
	double relative = 1;

	for (uint32_t i = 0; i <= planner->join->inputs.count; i++)
	{
		uint32_t known = i == 0 ? GX_ZERO : i - 1;
		GxWide above = distance(planner, input, known, true);
		GxWide width = above + distance(planner, input, known, false);

		if (known != GX_ZERO && !(bound >> planner->inputs[known].table & 1))
			continue;
		if (width == 0 && gx_fits_key(above))
			return (Bounds){{{{(GxKey) above, known}}, {{(GxKey) above, known}}},
							{1, 1},
							true,
							known == GX_ZERO ? bounds.share : 1 / column->distinct};
		add_bound(planner, &bounds, input, known, false);
		add_bound(planner, &bounds, input, known, true);
		if (known != GX_ZERO)
			relative = fmin(relative, (double) width / span);
	}
	for (int upper = 0; upper < 2; upper++)
		for (uint32_t i = 0; i < bounds.counts[upper]; i++)
			relative = fmin(relative, bounds.terms[upper][i].input != GX_ZERO ? OPEN_SHARE : 1);
	bounds.share = fmin(bounds.share, fmax(relative, 1 / column->distinct));
	return bounds;
}

/* Of two equalities on ends, the source is the id, so that both orders of joining share one list.
 */
static bool
is_better_id(const GxRowPlanner *planner, const Bounds *bounds, uint32_t input, uint32_t rival)
{
	const GxRowInput *inputs = planner->inputs;

	if (rival == GX_NO_INPUT)
		return true;
	if (inputs[input].column <= GX_TARGET && inputs[rival].column <= GX_TARGET)
		return inputs[input].column < inputs[rival].column;
	return bounds[input].share < bounds[rival].share;
}

GxRowRoute
gx_row_route(GxRowPlanner *planner, GxTableSet bound, uint32_t table)
{
	double rows = planner->tables.tables[table]->rows;
	GxRowRoute route = {
		{.id.input = GX_ZERO, .table = (uint8_t) table, .role = planner->refs[table].role},
		GX_NO_INPUT,
		GX_NO_INPUT,
		rows,
		rows};
	Bounds bounds[GX_ROW_MAX_INPUTS];
	uint32_t own[GX_ROW_MAX_INPUTS], count = 0;
	double window;

	for (uint32_t input = 0; input < planner->join->inputs.count; input++)
	{
		if (planner->inputs[input].table != table)
			continue;
		own[count++] = input;
		bounds[input] = bounds_of(planner, bound, input);
		route.rows *= bounds[input].share;
		if (bounds[input].equal && is_better_id(planner, bounds, input, route.id_input))
			route.id_input = input;
	}
	window = route.id_input != GX_NO_INPUT ? WINDOW_SHARE : SCAN_WINDOW_SHARE;
	for (uint32_t i = 0; i < count; i++)
		if (own[i] != route.id_input && bounds[own[i]].share < window)
			window = bounds[route.key_input = own[i]].share;
	if (route.id_input != GX_NO_INPUT)
	{
		route.access.id = bounds[route.id_input].terms[0][0];
		route.candidates *= bounds[route.id_input].share;
	}
	if (route.key_input != GX_NO_INPUT)
	{
		const Bounds *key = &bounds[route.key_input];

		memcpy(route.access.lows, key->terms[0], sizeof(route.access.lows));
		memcpy(route.access.highs, key->terms[1], sizeof(route.access.highs));
		route.access.nlows = key->counts[0];
		route.access.nhighs = key->counts[1];
		route.candidates *= window;
		route.seeks_pair = key->equal && route.id_input != GX_NO_INPUT;
	}
	return route;
}

GxRowFilter
gx_row_range(const GxRowPlanner *planner, uint32_t input)
{
	return (GxRowFilter){clamped(-*gx_most(&planner->constraints, GX_ZERO, input)),
						 clamped(*gx_most(&planner->constraints, input, GX_ZERO)),
						 .input = (uint8_t) input};
}

GxRowFilter
gx_row_filter(const GxRowPlanner *planner, const GxRowRoute *closing)
{
	uint32_t table = closing->access.table;
	GxRowFilter filter = {0};
	double share = FILTER_SHARE;

	for (uint32_t input = 0; input < planner->join->inputs.count; input++)
	{
		if (planner->inputs[input].table != table || input == closing->id_input ||
			input == closing->key_input || planner->shares[input] >= share)
			continue;
		share = planner->shares[input];
		filter = gx_row_range(planner, input);
		filter.words = 1u << gx_bit_width((uint64_t) (share * planner->tables.tables[table]->rows) /
										  ROWS_PER_FILTER_WORD);
		filter.id_input = (uint8_t) closing->id_input;
		filter.key_input = (uint8_t) closing->key_input;
	}
	return filter;
}

/* Whether each value within one of some bounds on an input passes a test. */
static bool
bounds_imply(uint32_t input, const GxRowTerm *terms, uint32_t count, bool upper, GxRowTest test)
{
	for (const GxRowTerm *term = terms; term < terms + count; term++)
		if (upper ? test.input == input && test.most.input == term->input &&
						term->offset <= test.most.offset
				  : test.most.input == input && test.input == term->input &&
						(GxWide) term->offset + test.most.offset >= 0)
			return true;
	return false;
}

/*
 * Only a bound on the very same pair counts. What the closure says of other pairs may rest on this
 * test.
 */
static bool
is_implied(GxRowPlanner *planner, const GxRowRoute *route, GxRowTest test)
{
	const GxRowAccess *access = &route->access;

	if (route->id_input != GX_NO_INPUT &&
		(bounds_imply(route->id_input, &access->id, 1, true, test) ||
		 bounds_imply(route->id_input, &access->id, 1, false, test)))
		return true;
	return route->key_input != GX_NO_INPUT && !has_marks(planner, route->key_input) &&
		   (bounds_imply(route->key_input, access->highs, access->nhighs, true, test) ||
			bounds_imply(route->key_input, access->lows, access->nlows, false, test));
}

GxTableSet
gx_condition_tables(const GxRowPlanner *planner, const GxRowExpression *condition)
{
	GxTableSet tables = 0;

	for (uint32_t i = 0; i < condition->ninputs; i++)
		tables |= 1u << planner->inputs[condition->inputs[i]].table;
	return tables;
}

/* A condition falls to the table that owns it, or else to the last of those that it reads. */
static void
add_conditions(GxRowPlanner *planner, GxTableSet bound, const GxRowRoute *route,
			   GxRowAccess *access)
{
	const GxRowExpression *conditions =
		GX_SPAN(GxRowExpression, planner->request, planner->join->conditions);

	access->tests.first = (uint16_t) GX_COUNT_OF(GxRowTest, planner->tests);
	access->checks.first = (uint16_t) GX_COUNT_OF(GxRowExpression, planner->expressions);
	for (uint32_t i = 0; i < planner->join->conditions.count; i++)
	{
		GxTableSet missing = gx_condition_tables(planner, &conditions[i]) & ~bound;
		const GxRowTest *tests = planner->constraints.tests[i];

		if (conditions[i].owner != GX_NO_TABLE
				? conditions[i].owner != access->table
				: missing != 1u << access->table && (missing | bound) != 0)
			continue;
		if (planner->constraints.ntests[i] == 0)
			gx_row_add_expression(planner, &conditions[i]);
		for (uint32_t j = 0; j < planner->constraints.ntests[i]; j++)
			if (!is_implied(planner, route, tests[j]))
				gx_sink_write(&planner->tests.sink, &tests[j], sizeof(GxRowTest));
	}
	access->tests.count = (uint16_t) (GX_COUNT_OF(GxRowTest, planner->tests) - access->tests.first);
	access->checks.count =
		(uint16_t) (GX_COUNT_OF(GxRowExpression, planner->expressions) - access->checks.first);
}

/* The input that a list can stand in for, or GX_NO_INPUT. */
static uint8_t
input_for(GxRowPlanner *planner, uint32_t table, uint32_t column)
{
	for (uint32_t input = 0; input < planner->join->inputs.count; input++)
		if (planner->inputs[input].table == table && planner->inputs[input].column == column)
			return has_marks(planner, input) ? GX_NO_INPUT : (uint8_t) input;
	return GX_NO_INPUT;
}

GxRowAccess
gx_row_access(GxRowPlanner *planner, GxTableSet bound, const GxRowRoute *route)
{
	GxRowAccess access = route->access;
	GxHostTable *table = planner->tables.tables[access.table];
	uint32_t id =
		route->id_input != GX_NO_INPUT ? planner->inputs[route->id_input].column : GX_NO_COLUMN;
	uint32_t far = id <= GX_TARGET && table->runs->given == NULL ? GX_TARGET - id : GX_NO_COLUMN;
	uint32_t key = route->key_input != GX_NO_INPUT ? planner->inputs[route->key_input].column
												   : (far != GX_NO_COLUMN ? far : id);

	access.key_input = input_for(planner, access.table, key);
	access.far_input = key > GX_TARGET ? input_for(planner, access.table, far) : GX_NO_INPUT;
	access.lists =
		(GxRowRange){(uint16_t) GX_COUNT_OF(GxHostList *, planner->lists), (uint16_t) table->nruns};
	for (GxHostRun *run = table->runs; run < table->runs + table->nruns; run++)
		*(const GxHostList **) gx_buffer_extend(&planner->lists, sizeof(GxHostList *)) =
			gx_run_list(&planner->tables, run, id, key);
	add_conditions(planner, bound, route, &access);
	return access;
}
