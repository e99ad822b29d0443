/*
 * program.c
 *	  Checks the expressions of a column program.
 */
#include "core/columns/program.h"

static bool
flags_are_valid(uint32_t may)
{
	return may >= GX_MAY_BE_VALUE && may <= gx_unknown().may;
}

static bool
steps_are_valid(const GxInstruction *steps, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (!flags_are_valid(steps[i].arg) || (i > 0 && steps[i].low < steps[i - 1].low))
			return false;
	return count > 0 && steps[0].low == INT64_MIN;
}

/* room is the number of instructions after this one. */
static bool
instruction_is_valid(const GxInstruction *at, uint32_t room, uint32_t ninputs)
{
	switch (at->op)
	{
		case GX_OP_INPUT:
			return at->arg < GX_MIN(ninputs, GX_PROGRAM_MAX_INPUTS);
		case GX_OP_CONSTANT:
			return flags_are_valid(at->arg) && at->low <= at->high;
		case GX_OP_FLOOR_DIVIDE:
			return at->low > 0;
		case GX_OP_STEP:
		case GX_OP_ADD_STEP:
			return at->arg <= room && steps_are_valid(at + 1, at->arg);
		default:
			return at->op < GX_OPCODES;
	}
}

bool
gx_program_is_valid(const GxInstruction *code, uint32_t length, uint32_t ninputs)
{
	int depth = 0;

	if (length > GX_PROGRAM_MAX_LENGTH)
		return false;
	for (uint32_t i = 0; i < length; i += gx_instruction_length(&code[i]))
	{
		depth += 1 - gx_op_operands(code[i].op);
		if (!instruction_is_valid(&code[i], length - i - 1, ninputs) || depth < 1 ||
			depth > GX_PROGRAM_MAX_DEPTH)
			return false;
	}
	return depth == 1;
}

static bool
is_one_thing(uint32_t may)
{
	return may == GX_MAY_BE_VALUE || may == GX_MAY_BE_NULL || (may & GX_MAY_FAIL) != 0;
}

/* A product of floats is left out, since a range may hide its underflow. */
static bool
instruction_is_exact(const GxInstruction *at)
{
	if (at->op == GX_OP_CONSTANT)
		return at->low == at->high && is_one_thing(at->arg);
	for (uint32_t i = 1; i < gx_instruction_length(at); i++)
		if (!is_one_thing(at[i].arg))
			return false;
	return at->op <= GX_OP_WIDEN || (at->op >= GX_OP_AND && at->op <= GX_OP_FLOAT_ADD) ||
		   at->op == GX_OP_CHOOSE;
}

bool
gx_program_is_exact(const GxInstruction *code, uint32_t length)
{
	for (uint32_t i = 0; i < length; i += gx_instruction_length(&code[i]))
		if (!instruction_is_exact(&code[i]))
			return false;
	return true;
}

uint32_t
gx_program_inputs(const GxInstruction *code, uint32_t length)
{
	uint32_t inputs = 0;

	for (uint32_t i = 0; i < length; i += gx_instruction_length(&code[i]))
		if (code[i].op == GX_OP_INPUT)
			inputs |= (uint32_t) 1 << code[i].arg;
	return inputs;
}
