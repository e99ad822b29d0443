/*
 * included.c
 *	  How a graph index stores the value of an included column.
 */
#include "postgres.h"

#include <math.h>

#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "compat.h"
#include "graph/included.h"
#include "scan/ordinal.h"

static int8
readable_scale(int32 typmod)
{
	int precision = (typmod - VARHDRSZ) >> 16 & 0xFFFF;

	/* A negative scale reads as a large one. */
	int scale = (typmod - VARHDRSZ) & 0x7FF;

	return (int8) (typmod >= VARHDRSZ && Max(precision, scale) <= GX_NUMERIC_DIGITS ? scale : -1);
}

static GxStoredType
describe(Oid type, int32 typmod, int16 length, bool by_value)
{
	Oid base = type < FirstGenbkiObjectId ? type : getBaseTypeAndTypmod(type, &typmod);

	return (GxStoredType){base, length, by_value, base >= FirstGenbkiObjectId && type_is_enum(base),
						  (int8) (base == NUMERICOID ? readable_scale(typmod) : 0)};
}

GxStoredType
gx_stored_type(Oid type, int32 typmod)
{
	int16 length;
	bool by_value;

	get_typlenbyval(type, &length, &by_value);
	return describe(type, typmod, length, by_value);
}

GxStoredType
gx_stored_type_of(Form_pg_attribute attribute)
{
	return describe(attribute->atttypid, attribute->atttypmod, attribute->attlen,
					attribute->attbyval);
}

/* Only a column whose values are never read back can hold one that does not fit. That gives 0. */
static GxKey
numeric_digits(Datum value)
{
	const char *text = DatumGetCString(DirectFunctionCall1(numeric_out, value));
	GxKey digits = 0;

	if (*text == 'N')
		return GX_NUMERIC_NAN;
	for (const char *at = text; *at != '\0'; at++)
		if (isdigit((unsigned char) *at))
		{
			if (digits > INT64_MAX / 10 - 1)
				return 0;
			digits = digits * 10 + (*at - '0');
		}
	return *text == '-' ? -digits : digits;
}

GxKey
gx_included_integer(GxStoredType type, Datum value)
{
	if (type.base == NUMERICOID)
		return numeric_digits(value);
	if (gx_is_stored_as_float(type))
	{
		double number = type.base == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);

		return number == 0 && signbit(number) ? GX_MINUS_ZERO : gx_value_ordinal(type.base, value);
	}

	/* For the types that have ordinals of their own, but OIDs, this gives those. */
	if (type.is_enum)
		return gx_value_ordinal(type.base, value);
	if (type.length == sizeof(int64))
		return DatumGetInt64(value);
	if (type.length == sizeof(int32))
		return DatumGetInt32(value);
	return type.length == sizeof(int16) ? DatumGetInt16(value) : DatumGetUInt8(value);
}

Datum
gx_integer_datum(GxStoredType type, GxKey stored)
{
	Assert(type.scale >= 0);
	if (type.base == NUMERICOID && stored == GX_NUMERIC_NAN)
		return DirectFunctionCall1(float8_numeric, Float8GetDatum(NAN));

	/* Early releases of PostgreSQL 15 overflow in the faster function. */
	if (type.base == NUMERICOID && (stored > INT64_MAX / 1000 || stored < INT64_MIN / 1000))
		return DirectFunctionCall3(
			numeric_in, CStringGetDatum(psprintf(INT64_FORMAT "e-%d", stored, type.scale)),
			ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	if (type.base == NUMERICOID)
		return NumericGetDatum(int64_div_fast_to_numeric(stored, type.scale));
	if (gx_is_stored_as_float(type) && stored == GX_MINUS_ZERO)
		return type.base == FLOAT4OID ? Float4GetDatum(-0.0F) : Float8GetDatum(-0.0);
	if (gx_is_stored_as_float(type))
		return gx_ordinal_value(type.base, stored);

	/* Each Datum must be as reading a tuple would give it. */
	return type.length == sizeof(char) ? CharGetDatum((char) stored) : Int64GetDatum(stored);
}

GxGraphString
gx_included_string(GxStoredType type, Datum value)
{
	const struct varlena *bytes;

	if (type.length > 0)
		return (GxGraphString){DatumGetPointer(value), (uint32) type.length};
	bytes = PG_DETOAST_DATUM_PACKED(value);
	return (GxGraphString){VARDATA_ANY(bytes), (uint32) VARSIZE_ANY_EXHDR(bytes)};
}

Datum
gx_string_datum(GxStoredType type, GxGraphString stored)
{
	Size header = type.length > 0 ? 0 : VARHDRSZ;
	char *bytes = palloc0(header + Max((int64) stored.length, type.length));

	if (header > 0)
		SET_VARSIZE(bytes, header + stored.length);
	memcpy(bytes + header, stored.bytes, stored.length);
	return PointerGetDatum(bytes);
}

GxIncludedSchema
gx_included_schema(Relation index)
{
	int first = IndexRelationGetNumberOfKeyAttributes(index);
	int count = IndexRelationGetNumberOfAttributes(index) - first;
	GxIncludedSchema schema = {(uint8) count};

	if (count > GX_GRAPH_MAX_INCLUDED)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("a gpu_graph index includes at most %d columns", GX_GRAPH_MAX_INCLUDED));
	for (int column = 0; column < count; column++)
	{
		GxStoredType type =
			gx_stored_type_of(TupleDescAttr(RelationGetDescr(index), first + column));

		schema.strings |= gx_is_stored_as_string(type) << column;
		schema.floats |= gx_is_stored_as_float(type) << column;
	}
	return schema;
}

int
gx_condition_input(GxEdgeCondition *condition, int place, Oid type)
{
	uint32 input = 0;

	while (input < condition->ninputs && condition->columns[input] != place)
		input++;
	if (place < 0 || input == GX_PROGRAM_MAX_INPUTS)
		return -1;
	condition->columns[input] = (uint8) place;
	condition->floats |= (uint32) (type == FLOAT4OID || type == FLOAT8OID) << input;
	condition->ninputs = Max(condition->ninputs, input + 1);
	return (int) input;
}
