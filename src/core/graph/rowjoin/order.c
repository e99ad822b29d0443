/*
 * order.c
 *	  Orders the tables of a row join, as a tree.
 *
 * The root is the table from which a greedy order is expected to try the fewest candidates. Below
 * it, estimates matter less: where two tables could come next, the node gets both as children, and
 * each partial match takes the one with fewer rows. So a ring is closed from its end of lower
 * degree, and a path between two given vertices meets in the middle.
 */
#include <math.h>

#include "core/graph/rowjoin/planner.h"

/* Past so many nodes, no node gets a second child. */
#define BRANCHING_NODES 24

/* A table with about one row for a match can only narrow it, and comes next whatever the degrees.
 */
#define NARROWING_ROWS 1.5

/* A root whose range has this share of the rows scans them. */
#define SCANNED_SHARE (1.0 / 32)

static GxTableSet
tables_in_role(const GxRowPlanner *planner, GxJoinRole role)
{
	GxTableSet tables = 0;

	for (uint32_t table = 0; table < planner->join->tables.count; table++)
		tables |= (GxTableSet) (planner->refs[table].role == role) << table;
	return tables;
}

/* Gives the best routes, to at most two tables that could come next, and returns how many. */
static uint32_t
next_routes(GxRowPlanner *planner, GxTableSet bound, GxRowRoute *best)
{
	GxTableSet left = tables_in_role(planner, GX_ROLE_INNER) & ~bound;
	uint32_t count = 0;

	if (left == 0 && (left = tables_in_role(planner, GX_ROLE_OPTIONAL) & ~bound) != 0)
		left &= -left;
	for (; left != 0; left &= left - 1)
	{
		GxRowRoute route = gx_row_route(planner, bound, (uint32_t) gx_lowest_bit(left));

		if (count == 0 || route.rows < best[0].rows)
		{
			best[count > 0] = count > 0 ? best[0] : route;
			best[0] = route;
		}
		else if (count == 1 || route.rows < best[1].rows)
			best[1] = route;
		count = GX_MIN(count + 1, 2);
	}
	if (count == 2 && (best[1].id_input == GX_NO_INPUT || (best[0].candidates < NARROWING_ROWS &&
														   best[1].candidates >= NARROWING_ROWS)))
		return 1;
	return count;
}

/* The candidates that a greedy order from a table would try. */
static double
greedy_work(GxRowPlanner *planner, GxRowRoute route)
{
	GxRowRoute next[2] = {route};
	GxTableSet bound = 0;
	double matches = 1, work = 0;

	do
	{
		work += matches * (1 + next->candidates);
		matches *= next->rows;
		bound |= 1u << next->access.table;
	} while (next_routes(planner, bound, next) > 0);
	return work;
}

static GxRowRoute
root_route(GxRowPlanner *planner)
{
	GxRowRoute best = {.rows = 0};
	double least = INFINITY;

	for (GxTableSet left = tables_in_role(planner, GX_ROLE_INNER); left != 0; left &= left - 1)
	{
		GxRowRoute route = gx_row_route(planner, 0, (uint32_t) gx_lowest_bit(left));
		double work = route.candidates < least ? greedy_work(planner, route) : INFINITY;

		if (work < least || least == INFINITY)
		{
			best = route;
			least = work;
		}
	}
	return best;
}

/* Whether the conditions of an EXISTS or NOT EXISTS can be tested. */
static bool
is_ready(const GxRowPlanner *planner, GxTableSet bound, uint32_t table)
{
	const GxRowExpression *conditions =
		GX_SPAN(GxRowExpression, planner->request, planner->join->conditions);

	for (uint32_t i = 0; i < planner->join->conditions.count; i++)
		if (conditions[i].owner == table &&
			(gx_condition_tables(planner, &conditions[i]) & ~bound & ~(1u << table)) != 0)
			return false;
	return bound != 0;
}

static uint8_t
append_node(GxRowPlanner *planner, GxTableSet bound, const GxRowRoute *route)
{
	GxRowNode node = {gx_row_access(planner, bound, route)};
	uint32_t number = GX_COUNT_OF(GxRowNode, planner->nodes);

	GX_ASSERT(number <= UINT8_MAX);
	gx_sink_write(&planner->nodes.sink, &node, sizeof(node));
	return (uint8_t) number;
}

static GxRowNode *
node_at(const GxRowPlanner *planner, uint32_t number)
{
	return (GxRowNode *) planner->nodes.bytes + number;
}

/* Whether a child seeks one value of its parent's list, paired with one that is known before. */
static bool
is_closing(const GxRowPlanner *planner, const GxRowAccess *parent, const GxRowRoute *child)
{
	const GxRowAccess *access = &child->access;
	bool by_id = gx_access_lists(parent, access->id.input);
	uint32_t other = by_id ? access->lows->input : access->id.input;

	return child->seeks_pair && access->role == GX_ROLE_INNER &&
		   (by_id || gx_access_lists(parent, access->lows->input)) &&
		   (other == GX_ZERO || planner->inputs[other].table != parent->table);
}

static bool
is_plain(const GxRowPlanner *planner, const GxRowNode *node)
{
	const GxRowExpression *values = (const GxRowExpression *) planner->expressions.bytes;
	bool plain = node->access.checks.count == 0 && node->probes.count == 0;

	for (uint32_t i = 0; i < node->nchildren; i++)
		plain &= node_at(planner, node->children[i])->access.role != GX_ROLE_OPTIONAL;
	for (uint32_t i = 0; i < planner->join->values.count && node->nchildren == 0; i++)
	{
		uint32_t bare = gx_bare_input((const GxInstruction *) planner->code.bytes, &values[i]);

		plain &= bare != GX_NO_INPUT && planner->inputs[bare].scale == GX_AS_STORED;
	}
	return plain;
}

static uint8_t
add_subtree(GxRowPlanner *planner, GxTableSet before, const GxRowRoute *route)
{
	uint8_t number = append_node(planner, before, route);
	GxTableSet bound = before | 1u << route->access.table;
	GxTableSet probed =
		tables_in_role(planner, GX_ROLE_EXISTS) | tables_in_role(planner, GX_ROLE_NOT_EXISTS);
	GxRowRoute next[2];
	uint32_t count = next_routes(planner, bound, next);

	node_at(planner, number)->probes.first = number + 1;
	for (; probed != 0; probed &= probed - 1)
	{
		uint32_t table = (uint32_t) gx_lowest_bit(probed);
		GxRowRoute probe;

		if (!is_ready(planner, bound, table) || is_ready(planner, before, table))
			continue;
		probe = gx_row_route(planner, bound, table);
		append_node(planner, bound, &probe);
		node_at(planner, number)->probes.count++;
	}
	for (uint32_t i = 0; i < (number < BRANCHING_NODES ? count : GX_MIN(count, 1)); i++)
	{
		uint8_t child = add_subtree(planner, bound, &next[i]);
		GxRowNode *node = node_at(planner, number);

		node->children[node->nchildren++] = child;
		if (node->closing == 0 && is_closing(planner, &node->access, &next[i]))
		{
			node->closing = child;
			node->filter = gx_row_filter(planner, &next[i]);
		}
	}
	node_at(planner, number)->plain = is_plain(planner, node_at(planner, number));
	return number;
}

/*
 * A list would give a wide range's rows in no helpful order. The table has them by their ends, so
 * that neighbouring candidates read the same lists. Bounded work and best rows go by batches whose
 * sizes would not suit that.
 */
static void
add_root(GxRowPlanner *planner)
{
	const GxRowJoin *join = planner->join;
	GxRowRoute root = root_route(planner);
	uint32_t key = root.key_input;
	bool scans = root.id_input == GX_NO_INPUT && key != GX_NO_INPUT &&
				 planner->shares[key] >= SCANNED_SHARE && join->max_work == 0 &&
				 (join->best.count == 0 || join->end != GX_END_ROWS) &&
				 gx_popcount(tables_in_role(planner, GX_ROLE_INNER)) > 1;

	if (scans)
	{
		root.key_input = GX_NO_INPUT;
		root.access.nlows = root.access.nhighs = 0;
	}
	add_subtree(planner, 0, &root);
	node_at(planner, 0)->scans = scans;
	if (scans)
		node_at(planner, 0)->filter = gx_row_range(planner, key);
}

void
gx_row_add_expression(GxRowPlanner *planner, const GxRowExpression *expression)
{
	GxRowExpression copy = *expression;

	copy.code.offset = GX_COUNT_OF(GxInstruction, planner->code);
	gx_sink_write(&planner->expressions.sink, &copy, sizeof(copy));
	gx_sink_write(&planner->code.sink, GX_SPAN(GxInstruction, planner->request, expression->code),
				  expression->code.count * sizeof(GxInstruction));
}

/* Whether an instruction makes single values of single values. */
static bool
is_exact(const GxInstruction *at)
{
	return at->op != GX_OP_LOOSEN && at->op != GX_OP_LN && at->op != GX_OP_EXP &&
		   at->op != GX_OP_POWER &&
		   (at->op != GX_OP_CONSTANT || gx_is_certain((GxInterval){at->low, at->high, at->arg}));
}

bool
gx_row_ties_are_decided(const GxRowPlanner *planner)
{
	const GxRowExpression *conditions =
		GX_SPAN(GxRowExpression, planner->request, planner->join->conditions);
	bool decided = true;

	for (const GxRowExpression *tie = conditions;
		 tie < conditions + planner->join->conditions.count; tie++)
	{
		const GxInstruction *code = GX_SPAN(GxInstruction, planner->request, tie->code);

		if (tie->owner == GX_NO_TABLE)
			continue;
		decided &= !(gx_expression_range(planner->request, tie, planner->ranges).may & GX_MAY_FAIL);
		for (uint32_t i = 0; i < tie->ninputs; i++)
			decided &= planner->inputs[tie->inputs[i]].scale == GX_AS_STORED;
		for (const GxInstruction *at = code; at < code + tie->code.count;
			 at += gx_instruction_length(at))
			decided &= is_exact(at);
	}
	return decided;
}

static void
find_ranges(GxRowPlanner *planner)
{
	for (uint32_t i = 0; i < planner->join->inputs.count; i++)
	{
		GxRowInput input = planner->inputs[i];
		GxHostTable *table = planner->tables.tables[input.table];
		GxInterval range = gx_null();

		for (GxHostRun *run = table->runs; run < table->runs + table->nruns; run++)
			range = gx_hull(range, gx_run_column(&planner->tables, run, input.column)->range);
		planner->ranges[i] = gx_scaled(range, gx_input_unit(input));
	}
}

bool
gx_row_plan(GxRowPlanner *planner, GxJob *job, const GxRowJoin *join)
{
	GxBuffer *arrays[] = {&planner->nodes, &planner->lists, &planner->tests, &planner->expressions,
						  &planner->code};

	planner->request = job->request;
	planner->join = join;
	planner->refs = GX_SPAN(GxRowTableRef, job->request, join->tables);
	planner->inputs = GX_SPAN(GxRowInput, job->request, join->inputs);
	for (size_t i = 0; i < sizeof(arrays) / sizeof(GxBuffer *); i++)
		gx_buffer_init(arrays[i]);
	gx_row_tables_open(&planner->tables, job, join);
	find_ranges(planner);
	gx_constraints_find(&planner->constraints, planner->request, join, planner->ranges);
	if (planner->constraints.contradictory)
		return false;
	gx_row_measure(planner);
	for (uint32_t i = 0; i < join->values.count; i++)
		gx_row_add_expression(planner, GX_SPAN(GxRowExpression, job->request, join->values) + i);
	add_root(planner);
	return true;
}
