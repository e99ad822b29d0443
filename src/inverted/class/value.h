/*
 * value.h
 *	  Values as numbers or byte strings that are equal, and ordered, as the values are.
 */
#ifndef GX_VALUE_H
#define GX_VALUE_H

#include "inverted/describe.h"

extern const GxClass gx_scalar_class;
extern const GxClass gx_key_class;
extern const GxClass gx_position_class;

/* For integers, floats, dates and times, booleans, OIDs and enums; enums keep only equality. */
extern bool gx_has_ordinals(Oid type);
extern int64 gx_value_ordinal(Oid type, Datum value);

/* For text, char(n), bytea, uuid and numeric; only the last two keep their order. */
extern GxKey gx_value_key(Oid type, Datum value);

/* The term for an element, in a column of gx_array_class. */
extern GxKey gx_array_term(const GxColumn *column, Datum element);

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
