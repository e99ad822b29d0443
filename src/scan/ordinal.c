/*
 * ordinal.c
 *	  Values of fixed width as ordinals, and back.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/float.h"
#include "utils/lsyscache.h"

#include "core/columns/interval.h"
#include "scan/ordinal.h"

bool
gx_is_dimension(Oid type)
{
	static const Oid types[] = {BOOLOID, INT2OID,	   INT4OID,		   INT8OID,	  DATEOID,
								TIMEOID, TIMESTAMPOID, TIMESTAMPTZOID, FLOAT4OID, FLOAT8OID};

	for (size_t i = 0; i < lengthof(types); i++)
		if (types[i] == type)
			return true;
	return false;
}

bool
gx_has_ordinals(Oid type)
{
	return gx_is_dimension(type) || type == OIDOID || type_is_enum(type);
}

int64
gx_value_ordinal(Oid type, Datum value)
{
	switch (type)
	{
		case BOOLOID:
			return DatumGetBool(value);
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
		case DATEOID:
			return DatumGetInt32(value);
		case INT8OID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return DatumGetInt64(value);
		case FLOAT4OID:
			return gx_float4_ordinal(DatumGetFloat4(value));
		case FLOAT8OID:
			return gx_float8_ordinal(DatumGetFloat8(value));
		default:
			return DatumGetObjectId(value);
	}
}

Datum
gx_ordinal_value(Oid type, int64 ordinal)
{
	switch (type)
	{
		case FLOAT4OID:
			return Float4GetDatum(ordinal > GX_FLOAT4_INFINITY ? get_float4_nan()
															   : gx_float4_of(ordinal));
		case FLOAT8OID:
			return Float8GetDatum(ordinal > GX_FLOAT8_INFINITY ? get_float8_nan()
															   : gx_float8_of(ordinal));
		case INT8OID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return Int64GetDatum(ordinal);
		default:
			/* Only OIDs and enums reach past int32, and their datums are not sign-extended. */
			return ordinal < 0 ? Int32GetDatum((int32) ordinal) : UInt32GetDatum((uint32) ordinal);
	}
}
