/*
 * position.c
 *	  The operator class gpu_position_ops: an array as one dimension for each position.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"

#include "inverted/class/value.h"
#include "inverted/field.h"

static void
describe_positions(GxColumn *column)
{
	if (!gx_is_dimension(column->type))
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("gpu_position_ops does not accept arrays of %s",
							   format_type_be(column->type)),
						errhint("Use an array of integers, floats, booleans, dates or times.")));
}

static void
encode_positions(const GxColumn *column, Datum value, StringInfo record)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	Datum *elements;
	bool *isnull;
	int count;

	deconstruct_array(array, ARR_ELEMTYPE(array), column->typlen, column->typbyval,
					  column->typalign, &elements, &isnull, &count);
	if (count > GX_INV_MAX_ELEMENTS)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("array is too long for gpu_position_ops"),
						errdetail("It has %d elements, and the limit is %d.", count,
								  GX_INV_MAX_ELEMENTS)));
	gx_field_number(record, count);
	for (int i = 0; i < count; i++)
		if (gx_field_begin(record, isnull[i]))
			gx_field_scalar(record,
							gx_inv_from_signed(gx_value_ordinal(column->type, elements[i])));
}

/* It has no operators: gpu_similar searches it. */
const GxClass gx_position_class = {
	.kind = GX_INV_VECTOR, .describe = describe_positions, .encode = encode_positions};

GX_CLASS_FUNCTION(gx_position_class);
