/*
 * columns_test.c
 *	  The column program's functions against the C library's, and its bounds against its values.
 *
 * The statement test compares whole expressions with PostgreSQL's.
 */
#include <time.h>

#include "core/columns/program.h"
#include "unit.h"

#define ROUNDS (20000 * unit_scale())

static bool
holds(GxInterval outer, GxInterval inner)
{
	GxInterval hull = gx_hull(outer, inner);

	return hull.may == outer.may &&
		   (!(outer.may & GX_MAY_BE_VALUE) || (hull.low == outer.low && hull.high == outer.high));
}

static GxInterval
number(double x)
{
	return gx_exactly(gx_float8_ordinal(x));
}

static double
uniform(double low, double high)
{
	return low + (high - low) * ldexp((double) unit_random((uint64_t) 1 << 53), -53);
}

static void
check_bound(const char *name, double x, GxInterval bound, double truth)
{
	CHECK(bound.may == GX_MAY_BE_VALUE && holds(bound, number(truth)), "%s(%a) is out", name, x);
	CHECK(gx_float8_of(bound.high) - gx_float8_of(bound.low) <= 1e-8 * fmax(fabs(truth), 1),
		  "%s(%a) is loose", name, x);
}

static void
functions_enclose_the_c_librarys(void)
{
	for (int i = 0; i < ROUNDS; i++)
	{
		double x = i % 2 ? exp(uniform(-700, 700)) : 1 + ldexp(uniform(-1, 1), -(i % 50) - 1);
		double y = ldexp(uniform(-700, 700), -(i % 40));
		double base = uniform(0.01, 1000), power = uniform(-20, 20);

		check_bound("ln", x, gx_float_ln(number(x)), log(x));
		check_bound("exp", y, gx_float_exp(number(y)), exp(y));
		check_bound("pow", base, gx_float_power(number(base), number(power)), pow(base, power));
	}
}

static void
calendar_is_the_c_librarys(void)
{
	for (int64_t day = -800000; day < 3000000; day += 1 + (int64_t) unit_random(20))
	{
		time_t seconds = (day + 10957) * 86400;
		struct tm date;
		int64_t month;

		gmtime_r(&seconds, &date);
		month = (int64_t) (date.tm_year - 100) * 12 + date.tm_mon;
		CHECK(gx_month_of_day(day) == month, "month of day %ld", day);
		CHECK(gx_first_day_of_month(month) == day - date.tm_mday + 1, "start of month %ld", month);
	}
}

static GxInterval
any_value(uint32_t op)
{
	static const int64_t extremes[] = {INT64_MIN, INT64_MAX, INT32_MIN, GX_FLOAT8_INFINITY};
	bool floats = (op >= GX_OP_TO_INTEGER && op <= GX_OP_EXP) || op >= GX_OP_FLOAT_ADD;

	if (unit_random(10) == 0)
		return gx_null();
	if (op == GX_OP_AND || op == GX_OP_NOT || op == GX_OP_CHOOSE)
		return gx_exactly((int64_t) unit_random(2));
	if (op == GX_OP_WIDEN)
		return gx_exactly(gx_float4_ordinal((float) uniform(-9, 9)));
	if (unit_random(20) == 0)
		return gx_exactly(floats ? GX_FLOAT8_INFINITY + (int64_t) unit_random(2)
								 : extremes[unit_random(4)]);
	if (floats)
		return number(unit_random(2) ? rint(uniform(-3, 9)) : uniform(-3, 9));
	return gx_exactly((int64_t) unit_random(41) - 20);
}

/* Each instruction, on one row and on the hull of that row and another. */
static void
wider_inputs_give_wider_results(void)
{
	for (int i = 0; i < 10 * ROUNDS; i++)
	{
		uint32_t op = GX_OP_IS_NULL + (uint32_t) unit_random(GX_OPCODES - GX_OP_IS_NULL);
		GxInstruction code[6];
		GxInterval row[3], range[3];
		uint32_t length = 0;

		for (; (int) length < gx_op_operands(op); length++)
		{
			code[length] = (GxInstruction){GX_OP_INPUT, length};
			row[length] = any_value(op);
			range[length] = gx_hull(row[length], any_value(op));
		}
		code[length++] =
			(GxInstruction){op, 2, op == GX_OP_FLOOR_DIVIDE ? 7 : INT64_MIN, INT64_MAX};
		if (op == GX_OP_STEP || op == GX_OP_ADD_STEP)
		{
			code[length++] = (GxInstruction){.arg = GX_MAY_BE_VALUE, INT64_MIN, 5};
			code[length++] = (GxInstruction){.arg = GX_MAY_BE_VALUE, 3, -5};
		}
		CHECK(gx_program_is_valid(code, length, 3), "operation %u is refused", op);
		CHECK(
			holds(gx_program_evaluate(code, length, range), gx_program_evaluate(code, length, row)),
			"operation %u, round %d", op, i);
		CHECK(!gx_program_is_exact(code, length) ||
				  (gx_program_evaluate(code, length, range).may & GX_MAY_FAIL) != 0 ||
				  gx_is_certain(gx_program_evaluate(code, length, row)),
			  "operation %u is not exact in round %d", op, i);
	}
}

static void
broken_expressions_are_refused(void)
{
	const GxInstruction input = {GX_OP_INPUT}, sum = {GX_OP_ADD};
	const GxInstruction broken[][2] = {
		{input, input},
		{input, sum},
		{{GX_OP_INPUT, 1}, {GX_OP_NOT}},
		{{GX_OP_CONSTANT, GX_MAY_BE_VALUE, 2, 1}, {GX_OP_NOT}},
		{input, {GX_OP_FLOOR_DIVIDE}},
		{input, {GX_OP_STEP, 1}},
		{input, {GX_OPCODES}},
	};
	GxInstruction deep[2 * GX_PROGRAM_MAX_DEPTH + 1];

	for (size_t i = 0; i < sizeof(broken) / sizeof(*broken); i++)
		CHECK(!gx_program_is_valid(broken[i], 2, 1), "case %zu", i);
	for (int i = 0; i <= 2 * GX_PROGRAM_MAX_DEPTH; i++)
		deep[i] = i <= GX_PROGRAM_MAX_DEPTH ? input : sum;
	CHECK(!gx_program_is_valid(deep, 2 * GX_PROGRAM_MAX_DEPTH + 1, 1), "too deep");
	CHECK(gx_program_is_valid(deep + 1, 2 * GX_PROGRAM_MAX_DEPTH - 1, 1), "just deep enough");
}

int
main(void)
{
	RUN(functions_enclose_the_c_librarys);
	RUN(calendar_is_the_c_librarys);
	RUN(wider_inputs_give_wider_results);
	RUN(broken_expressions_are_refused);
	return unit_finish();
}
