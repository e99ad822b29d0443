/*
 * emit.c
 *	  Writes instructions, and reads the leaves of a formula.
 */
#include "postgres.h"

#include "access/transam.h"
#include "utils/lsyscache.h"

#include "scan/translate/emit.h"

bool
gx_emit_instruction(GxEmitter *e, GxOpcode op, uint32 arg, int64 low, int64 high)
{
	if (e->length == e->room)
	{
		Size size = (e->room = Max(16, 2 * e->room)) * sizeof(GxInstruction);

		e->code = e->code != NULL ? repalloc(e->code, size) : palloc(size);
	}
	e->code[e->length++] = (GxInstruction){op, arg, low, high};
	return true;
}

bool
gx_emit_checked(GxEmitter *e, GxOpcode op, GxInterval limits)
{
	return gx_emit_instruction(e, op, 0, limits.low, limits.high);
}

bool
gx_emit_op(GxEmitter *e, GxOpcode op)
{
	e->loose |= op == GX_OP_LOOSEN || op == GX_OP_LN || op == GX_OP_EXP || op == GX_OP_POWER;
	return gx_emit_instruction(e, op, 0, INT64_MIN, INT64_MAX);
}

bool
gx_emit_constant(GxEmitter *e, GxInterval value)
{
	return gx_emit_instruction(e, GX_OP_CONSTANT, value.may, value.low, value.high);
}

bool
gx_emit_with(GxEmitter *e, GxOpcode op, int64 operand)
{
	if (op == GX_OP_FLOOR_DIVIDE)
		return gx_emit_checked(e, op, gx_exactly(operand));
	return gx_emit_constant(e, gx_exactly(operand)) && gx_emit_op(e, op);
}

uint32
gx_emit_steps(GxEmitter *e, GxOpcode op, GxInterval first)
{
	uint32 steps = e->length;

	gx_emit_op(e, op);
	gx_emit_step(e, steps, INT64_MIN, first);
	return steps;
}

void
gx_emit_step(GxEmitter *e, uint32 steps, int64 from, GxInterval value)
{
	/* A step that starts where the last one did replaces it. */
	if (e->code[steps].arg > 0 && e->code[e->length - 1].low == from)
		e->length--;
	else
		e->code[steps].arg++;
	gx_emit_instruction(e, GX_OP_CONSTANT, value.may, from, value.low);
}

Oid
gx_formula_type(const Expr *expression)
{
	Oid type = exprType((const Node *) expression);

	return type < FirstGenbkiObjectId ? type : getBaseType(type);
}

static bool
is_argument(const Expr *expression)
{
	return IsA(expression, Var) && ((const Var *) expression)->varno == GX_FORMULA_ARGUMENT;
}

bool
gx_formula_is_fixed(const Expr *expression)
{
	return IsA(expression, Const) || is_argument(expression);
}

bool
gx_formula_fixed_value(const GxEmitter *e, const Expr *expression, Datum *value)
{
	NullableDatum fixed = {.isnull = true};

	if (IsA(expression, Const))
		fixed = (NullableDatum){((const Const *) expression)->constvalue,
								((const Const *) expression)->constisnull};
	else if (is_argument(expression) && !e->planning)
		fixed = e->arguments[((const Var *) expression)->varattno - 1];
	*value = fixed.value;
	return !fixed.isnull;
}

bool
gx_emit_undecided(GxEmitter *e, const Expr *operand, const Expr *fixed)
{
	return e->planning && is_argument(fixed) && gx_emit(e, operand);
}
