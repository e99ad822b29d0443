/*
 * program.h
 *	  The column program: expressions over a row's stored values, for host and device.
 *
 * An expression is a run of instructions in postfix order, on a stack of intervals. Its result
 * holds whatever PostgreSQL would compute from values within the inputs. Given one row's values,
 * it is that row's value or a tight bound on it. Given the ranges of many rows, it bounds them all.
 * src/scan/translate.h writes the instructions.
 */
#ifndef GX_COLUMNS_PROGRAM_H
#define GX_COLUMNS_PROGRAM_H

#include "core/columns/arithmetic.h"

GX_BEGIN_C

#define GX_PROGRAM_MAX_INPUTS 16
#define GX_PROGRAM_MAX_DEPTH 8
#define GX_PROGRAM_MAX_LENGTH 8192 /* of one expression, with its tables */

/* They ascend by the number of operands. "Checked" results outside [low, high] are unknown. */
typedef enum GxOpcode
{
	GX_OP_INPUT,	/* number arg */
	GX_OP_CONSTANT, /* [low, high], with arg for GxInterval.may */

	GX_OP_IS_NULL,
	GX_OP_NOT,
	GX_OP_CHECK,		/* checked */
	GX_OP_NEGATE,		/* checked; also of a float */
	GX_OP_MAGNITUDE,	/* checked; also of a float */
	GX_OP_FLOOR_DIVIDE, /* by low */
	GX_OP_MONTH_OF_DAY,
	GX_OP_FIRST_DAY,

	/*
	 * A step function, whose arg steps follow in place of instructions. Each gives its high from
	 * its low up to the next one's, with its arg for GxInterval.may. The first starts at INT64_MIN.
	 */
	GX_OP_STEP,
	GX_OP_ADD_STEP, /* the operand plus such a function of it */
	GX_OP_TO_FLOAT,
	GX_OP_TO_INTEGER, /* checked; to the nearest, or the even one */
	GX_OP_WIDEN,	  /* float4 to float8, which all other operations on floats take */
	GX_OP_NARROW,
	GX_OP_LOOSEN, /* by the rounding of an operation on numeric */
	GX_OP_FLOOR,
	GX_OP_SQRT,
	GX_OP_LN,
	GX_OP_EXP,

	GX_OP_AND, /* a false first operand spares the second from failing */
	GX_OP_COALESCE,
	GX_OP_LEAST,
	GX_OP_GREATEST,
	GX_OP_LESS,
	GX_OP_EQUAL,
	GX_OP_ADD, /* this and the next three are checked */
	GX_OP_MULTIPLY,
	GX_OP_DIVIDE,
	GX_OP_MODULO,
	GX_OP_FLOAT_ADD,
	GX_OP_FLOAT_MULTIPLY,
	GX_OP_FLOAT_DIVIDE,
	GX_OP_POWER,

	GX_OP_CHOOSE, /* the second operand if the third is true, or else the first */
	GX_OPCODES
} GxOpcode;

typedef struct GxInstruction
{
	uint32_t op;
	uint32_t arg;
	int64_t low;
	int64_t high;
} GxInstruction;

GX_INLINE int
gx_op_operands(uint32_t op)
{
	return (op >= GX_OP_IS_NULL) + (op >= GX_OP_AND) + (op >= GX_OP_CHOOSE);
}

/* With the table that follows it. */
GX_INLINE uint32_t
gx_instruction_length(const GxInstruction *at)
{
	return at->op == GX_OP_STEP || at->op == GX_OP_ADD_STEP ? 1 + at->arg : 1;
}

GX_INLINE GxInterval
gx_program_step(const GxInstruction *steps, uint32_t count, GxInterval a)
{
	const GxInstruction *end = steps + count;
	GxInterval result = {0, 0, 0};

	while (count > 1)
	{
		uint32_t half = count / 2;

		steps += steps[half].low <= a.low ? half : 0;
		count -= half;
	}
	for (; steps < end && steps->low <= a.high; steps++)
	{
		GxInterval value = {steps->high, steps->high, steps->arg};

		result = gx_hull(result, value);
	}
	return result;
}

/* An operation that gives NULL for NULL, on the values of its operands. */
GX_INLINE GxInterval
gx_program_strict(const GxInstruction *at, GxInterval a, GxInterval b)
{
	switch (at->op)
	{
		case GX_OP_NOT:
			return gx_between(!gx_may_be_true(a), gx_may_be_false(a));
		case GX_OP_CHECK:
			return gx_require_within(a, at->low, at->high);
		case GX_OP_NEGATE:
			return gx_require_within(gx_negate(a), at->low, at->high);
		case GX_OP_MAGNITUDE:
			return gx_require_within(gx_magnitude(a), at->low, at->high);
		case GX_OP_FLOOR_DIVIDE:
			return gx_between(gx_floor_divide(a.low, at->low), gx_floor_divide(a.high, at->low));
		case GX_OP_MONTH_OF_DAY:
		case GX_OP_FIRST_DAY:
			if (!gx_lies_within(a, -GX_MAX_CALENDAR, GX_MAX_CALENDAR))
				return gx_unknown();
			if (at->op == GX_OP_FIRST_DAY)
				return gx_between(gx_first_day_of_month(a.low), gx_first_day_of_month(a.high));
			return gx_between(gx_month_of_day(a.low), gx_month_of_day(a.high));
		case GX_OP_STEP:
		case GX_OP_ADD_STEP:
			b = gx_program_step(at + 1, at->arg, a);
			return at->op == GX_OP_STEP || b.may != GX_MAY_BE_VALUE ? b : gx_integer_add(a, b);
		case GX_OP_TO_FLOAT:
			return gx_floats_between((double) a.low, (double) a.high);
		case GX_OP_TO_INTEGER:
			return gx_require_within(gx_float_to_integer(a), at->low, at->high);
		case GX_OP_WIDEN:
			return gx_between(gx_float8_ordinal(gx_float4_of(a.low)),
							  gx_float8_ordinal(gx_float4_of(a.high)));
		case GX_OP_NARROW:
			return gx_float_narrow(a);
		case GX_OP_LOOSEN:
			return gx_loosen(a);
		case GX_OP_FLOOR:
			return gx_floats_between(floor(gx_float8_of(a.low)), floor(gx_float8_of(a.high)));
		case GX_OP_SQRT:
			return gx_floats_between(sqrt(gx_float8_of(a.low)), sqrt(gx_float8_of(a.high)));
		case GX_OP_LN:
			return gx_float_ln(a);
		case GX_OP_EXP:
			return gx_float_exp(a);
		case GX_OP_LESS:
			return gx_between(a.high < b.low, a.low < b.high);
		case GX_OP_EQUAL:
			return gx_between(a.low >= b.high && b.low >= a.high,
							  a.low <= b.high && b.low <= a.high);
		case GX_OP_ADD:
			return gx_require_within(gx_integer_add(a, b), at->low, at->high);
		case GX_OP_MULTIPLY:
			return gx_require_within(gx_integer_multiply(a, b), at->low, at->high);
		case GX_OP_DIVIDE:
			return gx_require_within(gx_integer_divide(a, b), at->low, at->high);
		case GX_OP_MODULO:
			return gx_require_within(gx_integer_modulo(a, b), at->low, at->high);
		case GX_OP_FLOAT_ADD:
			return gx_float_add(a, b);
		case GX_OP_FLOAT_MULTIPLY:
		case GX_OP_FLOAT_DIVIDE:
			return gx_float_multiply(a, b, at->op == GX_OP_FLOAT_DIVIDE);
		default:
			return gx_float_power(a, b);
	}
}

/* The same interval, if it is known to be only some of what it may be. */
GX_INLINE GxInterval
gx_only_if(GxInterval a, bool condition, uint32_t may)
{
	a.may &= condition ? may : 0;
	return a;
}

GX_INLINE GxInterval
gx_program_and(GxInterval a, GxInterval b)
{
	GxInterval result = gx_only_if(b, gx_may_be_true(a), ~0u);

	if (a.may & GX_MAY_BE_NULL)
	{
		result.may |= (b.may & ~GX_MAY_BE_VALUE) | (gx_may_be_true(b) ? GX_MAY_BE_NULL : 0);
		result = gx_hull(result, gx_only_if(gx_exactly(0), gx_may_be_false(b), ~0u));
	}
	result.may |= a.may & GX_MAY_FAIL;
	return gx_hull(result, gx_only_if(gx_exactly(0), gx_may_be_false(a), ~0u));
}

/* LEAST and GREATEST pass over a NULL. */
GX_INLINE GxInterval
gx_program_extreme(GxInterval a, GxInterval b, bool least)
{
	GxInterval both = least ? gx_between(GX_MIN(a.low, b.low), GX_MIN(a.high, b.high))
							: gx_between(GX_MAX(a.low, b.low), GX_MAX(a.high, b.high));

	both.may = (a.may & b.may) | ((a.may | b.may) & GX_MAY_FAIL);
	both = gx_hull(both, gx_only_if(a, b.may & GX_MAY_BE_NULL, GX_MAY_BE_VALUE));
	return gx_hull(both, gx_only_if(b, a.may & GX_MAY_BE_NULL, GX_MAY_BE_VALUE));
}

/* Applies an instruction to its operands. One that takes a single operand gets it twice. */
GX_INLINE GxInterval
gx_program_apply(const GxInstruction *at, GxInterval a, GxInterval b)
{
	GxInterval result;

	switch (at->op)
	{
		case GX_OP_IS_NULL:
			result = gx_between(!(a.may & GX_MAY_BE_VALUE), (a.may & GX_MAY_BE_NULL) != 0);
			return a.may & GX_MAY_FAIL ? gx_unknown() : result;
		case GX_OP_AND:
			return gx_program_and(a, b);
		case GX_OP_COALESCE:
			return gx_hull(gx_only_if(a, true, ~(uint32_t) GX_MAY_BE_NULL),
						   gx_only_if(b, a.may & GX_MAY_BE_NULL, ~0u));
		case GX_OP_LEAST:
		case GX_OP_GREATEST:
			return gx_program_extreme(a, b, at->op == GX_OP_LEAST);
		default:
			if ((a.may | b.may) & GX_MAY_FAIL)
				return gx_unknown();
			if (!(a.may & b.may & GX_MAY_BE_VALUE))
				return gx_null();
			result = gx_program_strict(at, gx_between(a.low, a.high), gx_between(b.low, b.high));
			result.may |= (a.may | b.may) & GX_MAY_BE_NULL;
			return result;
	}
}

GX_INLINE GxInterval
gx_program_choose(GxInterval otherwise, GxInterval then, GxInterval test)
{
	GxInterval result =
		gx_hull(gx_only_if(then, gx_may_be_true(test), ~0u),
				gx_only_if(otherwise, gx_may_be_false(test) || (test.may & GX_MAY_BE_NULL), ~0u));

	result.may |= test.may & GX_MAY_FAIL;
	return result;
}

/* Evaluates a checked expression. A result that may fail is always gx_unknown(). */
GX_INLINE GxInterval
gx_program_evaluate(const GxInstruction *code, uint32_t length, const GxInterval *inputs)
{
	GxInterval below[GX_PROGRAM_MAX_DEPTH];
	GxInterval top = gx_null();
	int depth = 0;

	for (const GxInstruction *at = code; at < code + length; at += gx_instruction_length(at))
	{
		if (at->op <= GX_OP_CONSTANT)
		{
			GxInterval constant = {at->low, at->high, at->arg};

			below[depth++] = top;
			top = at->op == GX_OP_INPUT ? inputs[at->arg] : constant;
		}
		else if (at->op == GX_OP_CHOOSE)
		{
			depth -= 2;
			top = gx_program_choose(below[depth], below[depth + 1], top);
		}
		else
			top = gx_program_apply(at, at->op < GX_OP_AND ? top : below[--depth], top);
	}
	return top.may & GX_MAY_FAIL ? gx_unknown() : top;
}

/* The input that an expression just passes on, or -1. Executors read that one directly. */
GX_INLINE int
gx_program_bare_input(const GxInstruction *code, uint32_t length)
{
	return length == 1 && code->op == GX_OP_INPUT ? (int) code->arg : -1;
}

/* Whether an expression is whole and within the limits, so that evaluating it is safe. */
extern bool gx_program_is_valid(const GxInstruction *code, uint32_t length, uint32_t ninputs);

/* Whether a checked expression takes certain inputs to a certain result, unless it may fail. */
extern bool gx_program_is_exact(const GxInstruction *code, uint32_t length);

/* The inputs that a checked expression reads, a bit each. */
extern uint32_t gx_program_inputs(const GxInstruction *code, uint32_t length);

GX_END_C

#endif
