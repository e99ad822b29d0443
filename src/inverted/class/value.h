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

/* The key of a value of any type but an array. Values that have the same key are equal. */
extern GxTermBytes gx_value_key(Oid type, Datum value);

/* The value behind a key; a char(n) lacks its padding. Not for numeric and interval. */
extern Datum gx_key_value(const GxColumn *column, GxTermBytes key);

/* The same for a column, whose keys may hold more; and back, if gx_keys_are_values. */
extern GxTermBytes gx_column_key(const GxColumn *column, Datum value);
extern Datum gx_column_value(const GxColumn *column, GxTermBytes key);

/* Whether a column's keys tell its very values. If they should have scales, those that do. */
extern bool gx_keys_are_values(const GxColumn *column);
extern bool gx_keys_have_scales(const GxColumn *column);

/* The greatest key that any column may have for the value of a gx_value_key. */
extern GxTermBytes gx_last_equal_key(Oid type, GxTermBytes key);

/* Whether values that are equal in a collation have the same key, but for its scale. */
extern bool gx_keys_are_unique(Oid type, Oid collation);

/* Whether, besides, memcmp orders the keys as the type's default B-tree class does the values. */
extern bool gx_keys_are_ordered(Oid type, Oid collation);

/* The strategy by which keys decide a comparison between two values of a type, or none. */
extern StrategyNumber gx_key_strategy(Oid type, Oid opno, Oid collation);

/* The nearest double to the numeric behind a key. */
extern double gx_numeric_key_value(GxTermBytes key);

/* The OIDs of an enum's labels, in no order. */
extern List *gx_enum_labels(Oid type);

/* Refuses a column whose collation can find different bytes equal. */
extern void gx_require_deterministic(GxColumn *column);

/* The strategies of gx_array_class have the same numbers as GIN's. */
#define GX_OVERLAP_STRATEGY 1
#define GX_CONTAINS_STRATEGY 2
#define GX_CONTAINED_STRATEGY 3
#define GX_ARRAY_EQUAL_STRATEGY 4

/* The first three plus this are intarray's, which refuse NULL elements. The last is its @@. */
#define GX_INTARRAY_STRATEGIES 8
#define GX_QUERY_INT_STRATEGY 12

/* The term for an element, in a column of gx_array_class. */
extern GxTermBytes gx_array_term(const GxColumn *column, Datum element);

/* The element behind a term, if a column's terms tell its very elements. */
extern bool gx_terms_are_elements(const GxColumn *column);
extern Datum gx_array_element(const GxColumn *column, GxTermBytes term);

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
