/*
 * included.h
 *	  How a graph index stores the value of an included column: as an integer or as a string.
 *
 * ALTER TABLE keeps an index when a column's new type has the same bytes, as when a numeric gets
 * more digits. So what is stored depends only on the value and on what such a change keeps.
 */
#ifndef GX_GRAPH_INCLUDED_H
#define GX_GRAPH_INCLUDED_H

#include "catalog/pg_type_d.h"
#include "utils/rel.h"

#include "core/graph/request.h"

/* A numeric is stored as its digits, without the point. Up to so many fit. */
#define GX_NUMERIC_DIGITS 18
#define GX_NUMERIC_NAN INT64_MAX

typedef struct GxStoredType
{
	Oid base;
	int16 length;
	bool by_value;
	bool is_enum;

	/* Of a numeric that is declared with few enough digits; -1 if its values cannot be read back.
	 */
	int8 scale;
} GxStoredType;

extern GxStoredType gx_stored_type(Oid type, int32 typmod);
extern GxStoredType gx_stored_type_of(Form_pg_attribute attribute);

static inline bool
gx_is_stored_as_string(GxStoredType type)
{
	return !type.by_value && type.base != NUMERICOID;
}

static inline bool
gx_is_stored_as_float(GxStoredType type)
{
	return type.base == FLOAT4OID || type.base == FLOAT8OID;
}

extern GxKey gx_included_integer(GxStoredType type, Datum value);
extern GxGraphString gx_included_string(GxStoredType type, Datum value);

/* The reverse of those, in the current memory context. */
extern Datum gx_integer_datum(GxStoredType type, GxKey stored);
extern Datum gx_string_datum(GxStoredType type, GxGraphString stored);

/* A condition's input for the column at a place, which it gains if need be; or -1, as for -1. */
extern int gx_condition_input(GxEdgeCondition *condition, int place, Oid type);

/* Refuses an index with too many included columns. */
extern GxIncludedSchema gx_included_schema(Relation index);

#endif
