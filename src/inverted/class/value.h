/*
 * value.h
 *	  Values as numbers or byte strings that are equal, and ordered, as the values are.
 */
#ifndef GX_VALUE_H
#define GX_VALUE_H

#include "utils/array.h"

#include "inverted/describe.h"
#include "scan/ordinal.h"

extern const GxClass gx_scalar_class;
extern const GxClass gx_key_class;
extern const GxClass gx_position_class;

/* For text, char(n), bytea, uuid and numeric; only the last two keep their order. */
extern GxTermBytes gx_value_key(Oid type, Datum value);

/* The nearest double to the numeric behind a key. */
extern double gx_numeric_key_value(GxTermBytes key);

/* Refuses a column whose collation can find different bytes equal. */
extern void gx_require_deterministic(GxColumn *column);

/* The term for an element, in a column of gx_array_class. */
extern GxTermBytes gx_array_term(const GxColumn *column, Datum element);

/* A column that stands for a function's array argument, kept in its fn_extra. */
extern const GxColumn *gx_array_argument(FunctionCallInfo fcinfo, ArrayType *array);

/* Where a constant falls among the ordinals of a type. */
typedef struct GxPlace
{
	int64 floor; /* of the greatest value that is not above it */
	bool equal;	 /* to that value */
	int64 slack; /* values this close may compare either way */
} GxPlace;

/* Places a number among the values of real or double precision. */
extern GxPlace gx_place_float(Oid type, double number);

#endif
