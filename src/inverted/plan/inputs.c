/*
 * inputs.c
 *	  Finds the expressions that a gpu index can supply to the column program.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"

#include "inverted/class/value.h"
#include "inverted/plan/inputs.h"

static bool
is_included_id(const GxTextSearch *search, Node *node)
{
	IndexOptInfo *index = search->index;
	Oid type = search->description->id_type;

	return (type == INT2OID || type == INT4OID || type == INT8OID) &&
		   match_index_to_operand(node, index->nkeycolumns, index);
}

static GxInvInputKind
input_kind(const GxColumn *column)
{
	if (column->class == &gx_scalar_class)
		return GX_INV_INPUT_SCALAR;
	return column->class->kind == GX_INV_KEY && column->type == NUMERICOID ? GX_INV_INPUT_NUMERIC
																		   : GX_INV_INPUT_CODE;
}

static bool
find_column(const GxTextSearch *search, Node *node, GxInvInput *input)
{
	for (int i = 0; i < search->index->nkeycolumns; i++)
	{
		const GxColumn *column = &search->description->columns[i];

		if ((column->class->kind == GX_INV_SCALAR || column->class->kind == GX_INV_KEY) &&
			match_index_to_operand(node, i, search->index))
		{
			*input = (GxInvInput){input_kind(column), (uint8) i};
			return true;
		}
	}
	*input = (GxInvInput){GX_INV_INPUT_ID};
	return is_included_id(search, node);
}

static bool
is_text(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

/* Matching a column ignores a cast between types of the same form, which may order otherwise. */
bool
gx_column_input(const GxTextSearch *search, Node *node, GxInvInput *input)
{
	Oid wanted;
	Oid held;

	if (!find_column(search, node, input))
		return false;
	wanted = getBaseType(exprType(node));
	held = input->kind == GX_INV_INPUT_ID ? search->description->id_type
										  : search->description->columns[input->column].type;
	return wanted == held || (is_text(wanted) && is_text(held));
}

int
gx_input_number(GxPlannedInputs *inputs, GxInvInput input)
{
	for (int i = 0; i < inputs->count; i++)
		if (memcmp(&inputs->items[i], &input, sizeof(input)) == 0)
			return i;
	if (inputs->count == GX_PROGRAM_MAX_INPUTS)
		return -1;
	inputs->items[inputs->count] = input;
	return inputs->count++;
}
