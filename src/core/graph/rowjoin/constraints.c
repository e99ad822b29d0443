/*
 * constraints.c
 *	  Reads differences out of a join's conditions, and closes them by Floyd and Warshall's method.
 */
#include "core/graph/rowjoin/constraints.h"

/* One input less another, plus an offset from low to high. Either input may be GX_ZERO. */
typedef struct Difference
{
	uint32_t plus;
	uint32_t minus;
	GxWide low;
	GxWide high;
} Difference;

static Difference
negated(Difference a)
{
	return (Difference){a.minus, a.plus, -a.high, -a.low};
}

static bool
add(Difference *a, Difference b)
{
	if ((a->plus != GX_ZERO && b.plus != GX_ZERO) || (a->minus != GX_ZERO && b.minus != GX_ZERO))
		return false;
	*a = (Difference){GX_MIN(a->plus, b.plus), GX_MIN(a->minus, b.minus), a->low + b.low,
					  a->high + b.high};
	return true;
}

/* What a step function, such as a time zone's offset, can add. */
static bool
add_steps(Difference *a, const GxInstruction *at)
{
	GxInterval all = {0};

	for (const GxInstruction *step = at + 1; step <= at + at->arg; step++)
		if (!(step->arg & GX_MAY_FAIL))
			all = gx_hull(all, (GxInterval){step->high, step->high, step->arg});
	return all.may == GX_MAY_BE_VALUE && add(a, (Difference){GX_ZERO, GX_ZERO, all.low, all.high});
}

/* Follows the instructions before a comparison, and gives its left side less its right one. */
static bool
read_difference(const GxRowExpression *condition, const GxRowInput *inputs, const GxInstruction *at,
				const GxInstruction *end, Difference *difference)
{
	Difference stack[GX_PROGRAM_MAX_DEPTH + 1] = {{0}};
	Difference *top = stack;
	bool linear = true;

	for (; at < end && linear; at += gx_instruction_length(at))
		switch (at->op)
		{
			case GX_OP_INPUT:
				*++top = (Difference){condition->inputs[at->arg], GX_ZERO};
				linear = inputs[top->plus].scale == GX_AS_STORED;
				break;
			case GX_OP_CONSTANT:
				*++top = (Difference){GX_ZERO, GX_ZERO, at->low, at->high};
				linear = at->arg == GX_MAY_BE_VALUE;
				break;
			case GX_OP_NEGATE:
				*top = negated(*top);
				break;
			case GX_OP_ADD:
				top--;
				linear = add(top, top[1]);
				break;
			case GX_OP_ADD_STEP:
				linear = add_steps(top, at);
				break;
			default:
				linear = at->op == GX_OP_CHECK;
		}
	*difference = stack[1];
	return linear && at == end && top == stack + 2 && add(difference, negated(stack[2]));
}

GxInterval
gx_expression_range(const GxGraphRequest *request, const GxRowExpression *expression,
					const GxInterval *ranges)
{
	GxInterval inputs[GX_PROGRAM_MAX_INPUTS];

	for (uint32_t i = 0; i < expression->ninputs; i++)
		inputs[i] = ranges[expression->inputs[i]];
	return gx_program_evaluate(GX_SPAN(GxInstruction, request, expression->code),
							   expression->code.count, inputs);
}

/* Gives the differences that a condition says are at most 0, and returns how many there are. */
static int
read_condition(const GxGraphRequest *request, const GxRowJoin *join,
			   const GxRowExpression *condition, Difference *found)
{
	const GxInstruction *code = GX_SPAN(GxInstruction, request, condition->code);
	const GxInstruction *last = code + condition->code.count - 1;
	bool negation = last->op == GX_OP_NOT;

	last -= negation;
	if ((last->op != GX_OP_LESS && (last->op != GX_OP_EQUAL || negation)) ||
		!read_difference(condition, GX_SPAN(GxRowInput, request, join->inputs), code, last,
						 found) ||
		found->plus == found->minus)
		return 0;
	if (last->op == GX_OP_EQUAL)
	{
		found[1] = negated(found[0]);
		return 2;
	}
	if (negation)
		*found = negated(*found);
	else
		add(found, (Difference){GX_ZERO, GX_ZERO, 1, 1});
	return 1;
}

/* A condition that could overflow, or meet an infinity, is not the difference that it seems. */
static void
add_condition(GxConstraints *constraints, const GxGraphRequest *request, const GxRowJoin *join,
			  uint32_t number, const GxInterval *ranges)
{
	const GxRowExpression *condition = GX_SPAN(GxRowExpression, request, join->conditions) + number;
	const GxRowInput *inputs = GX_SPAN(GxRowInput, request, join->inputs);
	Difference found[2];
	int count = read_condition(request, join, condition, found);
	bool exact = true;

	if (count > 0 && (gx_expression_range(request, condition, ranges).may & GX_MAY_FAIL))
		count = 0;
	for (int i = 0; i < count; i++)
	{
		GxWide *most = gx_most(constraints, found[i].plus, found[i].minus);

		/* What ties an outer table says nothing of the inner tables by themselves. */
		if (condition->owner == GX_NO_TABLE ||
			(found[i].plus != GX_ZERO && inputs[found[i].plus].table == condition->owner) ||
			(found[i].minus != GX_ZERO && inputs[found[i].minus].table == condition->owner))
			*most = GX_MIN(*most, -found[i].low);
		exact &= found[i].low == found[i].high && gx_fits_key(-found[i].low);
		constraints->tests[number][i] =
			(GxRowTest){{(GxKey) -found[i].low, found[i].minus}, found[i].plus};
	}
	constraints->ntests[number] = (uint8_t) (exact ? count : 0);
}

static void
close_differences(GxConstraints *constraints)
{
	uint32_t size = constraints->ninputs + 1;
	GxWide *most = constraints->most;

	/* It stops at a negative cycle, around which the sums would grow without bound. */
	for (uint32_t via = 0; via < size && !constraints->contradictory; via++)
		for (uint32_t from = 0; from < size; from++)
		{
			GxWide first = most[from * size + via];

			for (uint32_t to = 0; to < size && first < GX_UNBOUNDED; to++)
				if (most[via * size + to] < GX_UNBOUNDED)
					most[from * size + to] =
						GX_MIN(most[from * size + to], first + most[via * size + to]);
			constraints->contradictory |= most[from * size + from] < 0;
		}
}

void
gx_constraints_find(GxConstraints *constraints, const GxGraphRequest *request,
					const GxRowJoin *join, const GxInterval *ranges)
{
	const GxRowExpression *conditions = GX_SPAN(GxRowExpression, request, join->conditions);
	uint32_t size = join->inputs.count + 1;
	uint8_t *memory = gx_alloc(((size_t) size * size + 1) * sizeof(GxWide));

	constraints->ninputs = join->inputs.count;
	constraints->contradictory = false;
	constraints->most = (GxWide *) (memory + (-(uintptr_t) memory & (sizeof(GxWide) - 1)));
	for (uint32_t i = 0; i < size * size; i++)
		constraints->most[i] = GX_UNBOUNDED;
	for (uint32_t i = 0; i < join->conditions.count; i++)
		if (conditions[i].owner == GX_NO_TABLE)
			add_condition(constraints, request, join, i, ranges);
	close_differences(constraints);
	for (uint32_t i = 0; i < join->conditions.count; i++)
		if (conditions[i].owner != GX_NO_TABLE)
			add_condition(constraints, request, join, i, ranges);
}
