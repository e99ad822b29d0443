/*
 * request.c
 *	  Checks the request for a row join.
 */
#include "core/graph/rowjoin/request.h"

#include "core/graph/request_check.h"

typedef struct Checking
{
	const GxJob *job;
	const GxRowJoin *join;
	const GxRowTableRef *tables;
	const GxGivenRows *given;
	const GxRowInput *inputs;
} Checking;

#define ELEMENTS(Type, checking, span, limit)                                                      \
	((const Type *) elements_of((checking)->job, span, sizeof(Type), limit, #span))

static void
check_tables(const Checking *checking)
{
	const GxGraphRequest *request = checking->job->request;
	const GxRowJoin *join = checking->join;

	for (const GxGivenRows *given = checking->given; given < checking->given + join->given.count;
		 given++)
	{
		ELEMENTS(GxKey, checking, given->values, INT32_MAX);
		ELEMENTS(uint8_t, checking, given->marks, INT32_MAX);
		require(given->columns > 0 && given->columns <= GX_ROW_MAX_INPUTS &&
					given->marks.count == given->values.count &&
					given->values.count == (uint64_t) given->rows * given->columns,
				"given rows");
	}
	require(join->tables.count > 0 && checking->tables->role == GX_ROLE_INNER, "tables");
	for (const GxRowTableRef *table = checking->tables;
		 table < checking->tables + join->tables.count; table++)
		require(table->role <= GX_ROLE_OPTIONAL &&
					table->source < (table->given ? join->given.count : request->relations.count),
				"tables");
}

static void
check_inputs(const Checking *checking)
{
	for (const GxRowInput *input = checking->inputs;
		 input < checking->inputs + checking->join->inputs.count; input++)
	{
		const GxRowTableRef *table = &checking->tables[input->table];

		require(input->table < checking->join->tables.count &&
					input->column < (table->given ? checking->given[table->source].columns
												  : GX_ROW_MAX_COLUMNS) &&
					(input->scale >= GX_AS_NEAREST || input->scale <= GX_ROW_MAX_DIGITS),
				"inputs");
	}
}

/* Whether a whole match has a row, or NULLs, for an input. */
static bool
is_in_match(const Checking *checking, uint32_t input, bool inner)
{
	uint32_t role = checking->tables[checking->inputs[input].table].role;

	return role == GX_ROLE_INNER || (role == GX_ROLE_OPTIONAL && !inner);
}

static void
check_expression(const Checking *checking, const GxRowExpression *expression, bool condition)
{
	const GxInstruction *code = ELEMENTS(GxInstruction, checking, expression->code, UINT32_MAX);

	require(expression->ninputs <= GX_PROGRAM_MAX_INPUTS &&
				gx_program_is_valid(code, expression->code.count, expression->ninputs),
			"expression");
	require(expression->owner == GX_NO_TABLE ||
				(condition && expression->owner < checking->join->tables.count &&
				 checking->tables[expression->owner].role != GX_ROLE_INNER),
			"owner");
	for (const uint8_t *input = expression->inputs;
		 input < expression->inputs + expression->ninputs; input++)
		require(*input < checking->join->inputs.count &&
					(checking->inputs[*input].table == expression->owner ||
					 is_in_match(checking, *input, condition)),
				"expression's inputs");
}

static void
check_end(const Checking *checking)
{
	const GxRowJoin *join = checking->join;
	const uint8_t *outputs = ELEMENTS(uint8_t, checking, join->outputs, GX_ROW_MAX_INPUTS);

	for (uint32_t i = 0; i < join->outputs.count; i++)
		require(outputs[i] < join->inputs.count && is_in_match(checking, outputs[i], false),
				"outputs");
	require(join->end <= GX_END_DOUBTFUL_ROWS && join->best.count <= GX_ROW_MAX_BEST, "end");
	if (join->end == GX_END_ROWS)
		require(join->best.count == 0 || join->values.count > 0, "best rows");
	else
		require(gx_group_set_is_valid(&join->set, join->values.count) &&
					join->best.total < gx_group_totals(&join->set),
				"groups");
}

const GxRowJoin *
gx_row_join_check(const GxJob *job)
{
	Checking state = {job}, *checking = &state;
	const GxRowJoin *join =
		ELEMENTS(GxRowJoin, checking, ((const GxGraphRequest *) job->request)->row_join, 1);
	const GxRowExpression *conditions =
		ELEMENTS(GxRowExpression, checking, join->conditions, GX_ROW_MAX_CONDITIONS);
	const GxRowExpression *values =
		ELEMENTS(GxRowExpression, checking, join->values, GX_GROUP_MAX_INPUTS);

	state =
		(Checking){job, join, ELEMENTS(GxRowTableRef, checking, join->tables, GX_ROW_MAX_TABLES),
				   ELEMENTS(GxGivenRows, checking, join->given, GX_ROW_MAX_TABLES),
				   ELEMENTS(GxRowInput, checking, join->inputs, GX_ROW_MAX_INPUTS)};
	check_tables(checking);
	check_inputs(checking);
	for (uint32_t i = 0; i < join->conditions.count; i++)
		check_expression(checking, &conditions[i], true);
	for (uint32_t i = 0; i < join->values.count; i++)
		check_expression(checking, &values[i], false);
	check_end(checking);
	return join;
}
