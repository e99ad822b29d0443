/*
 * number.c
 *	  Translates the operators, functions and casts of integers, floats and numeric.
 *
 * Arithmetic on real is that on double precision, rounded once more, which gives the same bits.
 * Arithmetic on numeric is that on double precision, loosened: where PostgreSQL rounds a numeric,
 * it keeps 16 digits.
 */
#include "postgres.h"

#include "scan/translate/emit.h"

/* The ordinals of a type's finite values. */
static GxInterval
limits_of(Oid type)
{
	switch (type)
	{
		case INT2OID:
			return gx_between(PG_INT16_MIN, PG_INT16_MAX);
		case INT4OID:
			return gx_between(PG_INT32_MIN, PG_INT32_MAX);
		case INT8OID:
			return gx_between(INT64_MIN, INT64_MAX);
		case FLOAT4OID:
			return gx_between(1 - GX_FLOAT4_INFINITY, GX_FLOAT4_INFINITY - 1);
		default:
			return gx_between(1 - GX_FLOAT8_INFINITY, GX_FLOAT8_INFINITY - 1);
	}
}

static bool
emit_to_integer(GxEmitter *e, Oid from, Oid to)
{
	if (gx_is_integer_type(from))
		return limits_of(from).high < limits_of(to).high ||
			   gx_emit_checked(e, GX_OP_CHECK, limits_of(to));

	/* A numeric's half goes away from zero, not to the even side. Loose bounds allow for both. */
	return (from != FLOAT4OID || gx_emit_op(e, GX_OP_WIDEN)) &&
		   (from != NUMERICOID || gx_emit_op(e, GX_OP_LOOSEN)) &&
		   gx_emit_checked(e, GX_OP_TO_INTEGER, limits_of(to));
}

bool
gx_emit_number_conversion(GxEmitter *e, Oid from, Oid to)
{
	if (gx_is_integer_type(to))
		return emit_to_integer(e, from, to);

	/* That cast keeps only six digits. */
	if (from == FLOAT4OID)
		return to == FLOAT8OID && gx_emit_op(e, GX_OP_WIDEN);
	if (gx_is_integer_type(from))
		gx_emit_op(e, GX_OP_TO_FLOAT);
	if ((from == INT8OID && to != FLOAT8OID) || (from == FLOAT8OID && to == NUMERICOID))
		gx_emit_op(e, GX_OP_LOOSEN);
	return to != FLOAT4OID || gx_emit_op(e, GX_OP_NARROW);
}

static bool
emit_integer_operator(GxEmitter *e, const GxBuiltin *call, char symbol)
{
	GxOpcode op = symbol == '*'	  ? GX_OP_MULTIPLY
				  : symbol == '/' ? GX_OP_DIVIDE
				  : symbol == '%' ? GX_OP_MODULO
								  : GX_OP_ADD;

	return gx_emit(e, call->args[0]) && gx_emit(e, call->args[1]) &&
		   (symbol != '-' || gx_emit_op(e, GX_OP_NEGATE)) &&
		   gx_emit_checked(e, op, limits_of(call->result));
}

/* Pushes an operand as double precision, or as the bounds of a numeric. */
static bool
emit_wide(GxEmitter *e, const GxBuiltin *call, int operand)
{
	return gx_emit_as(e, call->args[operand], FLOAT8OID);
}

static bool
emit_rounding(GxEmitter *e, const GxBuiltin *call)
{
	return call->result == FLOAT8OID ||
		   gx_emit_op(e, call->result == FLOAT4OID ? GX_OP_NARROW : GX_OP_LOOSEN);
}

static bool
emit_float_negation(GxEmitter *e)
{
	return gx_emit_checked(e, GX_OP_NEGATE, limits_of(FLOAT8OID));
}

static bool
emit_float_operator(GxEmitter *e, const GxBuiltin *call, char symbol)
{
	GxOpcode op = symbol == '*'	  ? GX_OP_FLOAT_MULTIPLY
				  : symbol == '/' ? GX_OP_FLOAT_DIVIDE
								  : GX_OP_FLOAT_ADD;

	return symbol != '%' && emit_wide(e, call, 0) && emit_wide(e, call, 1) &&
		   (symbol != '-' || emit_float_negation(e)) && gx_emit_op(e, op) && emit_rounding(e, call);
}

static bool
is_even_constant(GxEmitter *e, const Expr *exponent)
{
	Datum value;
	GxInterval bounds;

	if (!gx_formula_fixed_value(e, exponent, &value))
		return false;
	bounds = gx_formula_interval(gx_formula_type(exponent), value, false);
	return gx_is_certain(bounds) && fmod(gx_float8_of(bounds.low), 2) == 0;
}

static bool
emit_power(GxEmitter *e, const GxBuiltin *call)
{
	int64 error = gx_float8_ordinal(1e-15);

	if (!emit_wide(e, call, 0))
		return false;
	if (is_even_constant(e, call->args[1]))
		gx_emit_checked(e, GX_OP_MAGNITUDE, limits_of(FLOAT8OID));
	if (!emit_wide(e, call, 1) || !gx_emit_op(e, GX_OP_POWER))
		return false;

	/* PostgreSQL 15 rounds a whole power of a numeric to 16 places, however small it is. */
	return call->result != NUMERICOID ||
		   (gx_emit_constant(e, gx_between(-error, error)) && gx_emit_op(e, GX_OP_FLOAT_ADD));
}

static bool
emit_float_function(GxEmitter *e, const GxBuiltin *call)
{
	if (gx_calls(call, "sqrt", 1) || gx_calls(call, "|/", 1))
		return gx_emit_op(e, GX_OP_SQRT);
	if (gx_calls(call, "ln", 1))
		return gx_emit_op(e, GX_OP_LN);
	if (gx_calls(call, "exp", 1))
		return gx_emit_op(e, GX_OP_EXP);
	if (gx_calls(call, "log", 1) || gx_calls(call, "log10", 1))
		return gx_emit_op(e, GX_OP_LN) &&
			   gx_emit_with(e, GX_OP_FLOAT_DIVIDE, gx_float8_ordinal(M_LN10));
	if (gx_calls(call, "floor", 1))
		return gx_emit_op(e, GX_OP_FLOOR);
	if (gx_calls(call, "ceil", 1) || gx_calls(call, "ceiling", 1))
		return emit_float_negation(e) && gx_emit_op(e, GX_OP_FLOOR) && emit_float_negation(e);
	return gx_calls(call, "round", 1) && emit_to_integer(e, call->result, INT8OID) &&
		   gx_emit_op(e, GX_OP_TO_FLOAT);
}

static bool
emit_unary(GxEmitter *e, const GxBuiltin *call)
{
	if (call->result != call->types[0] || !gx_emit(e, call->args[0]))
		return false;
	if (gx_calls(call, "-", 1))
		return gx_emit_checked(e, GX_OP_NEGATE, limits_of(call->result));
	if (gx_calls(call, "abs", 1) || gx_calls(call, "@", 1))
		return gx_emit_checked(e, GX_OP_MAGNITUDE, limits_of(call->result));
	return (call->result == FLOAT8OID || call->result == NUMERICOID) &&
		   emit_float_function(e, call) && emit_rounding(e, call);
}

bool
gx_emit_number_call(GxEmitter *e, const GxBuiltin *call)
{
	char symbol = gx_calls(call, "mod", 2) ? '%' : call->name[0];
	Datum places;

	if (call->nargs == 1)
		return emit_unary(e, call);
	if (gx_calls(call, "^", 2) || gx_calls(call, "power", 2) || gx_calls(call, "pow", 2))
		return emit_power(e, call);

	/* round(x) of a numeric arrives as round(x, 0). */
	if (gx_calls(call, "round", 2))
		return gx_formula_fixed_value(e, call->args[1], &places) && DatumGetInt32(places) == 0 &&
			   gx_emit_as(e, call->args[0], INT8OID) && gx_emit_op(e, GX_OP_TO_FLOAT);

	/* log(x) of a numeric arrives as log(10, x). */
	if (gx_calls(call, "log", 2))
		return emit_wide(e, call, 1) && gx_emit_op(e, GX_OP_LN) && emit_wide(e, call, 0) &&
			   gx_emit_op(e, GX_OP_LN) && gx_emit_op(e, GX_OP_FLOAT_DIVIDE) &&
			   emit_rounding(e, call);
	if (call->nargs != 2 || strchr("+-*/%", symbol) == NULL ||
		(symbol == call->name[0] && call->name[1] != '\0'))
		return false;
	return gx_is_integer_type(call->result) ? emit_integer_operator(e, call, symbol)
											: emit_float_operator(e, call, symbol);
}
