/*
 * interval.h
 *	  What is known of a value: a range of ordinals, and whether it may be NULL.
 *
 * An ordinal is a signed 64-bit integer that compares as the value does. That of an integer, a
 * boolean, a date or a time is PostgreSQL's own representation. Adjacent floats have adjacent
 * ordinals, both zeros have 0, and NaN follows infinity.
 */
#ifndef GX_COLUMNS_INTERVAL_H
#define GX_COLUMNS_INTERVAL_H

#include "core/base.h"

GX_BEGIN_C

#define GX_MAY_BE_VALUE 1 /* between low and high, which otherwise mean nothing */
#define GX_MAY_BE_NULL 2
#define GX_MAY_FAIL 4 /* only PostgreSQL can tell: an error, NULL or any value */

typedef struct GxInterval
{
	int64_t low;
	int64_t high;
	uint32_t may;
} GxInterval;

GX_INLINE GxInterval
gx_between(int64_t low, int64_t high)
{
	GxInterval interval = {low, high, GX_MAY_BE_VALUE};

	return interval;
}

GX_INLINE GxInterval
gx_exactly(int64_t ordinal)
{
	return gx_between(ordinal, ordinal);
}

GX_INLINE GxInterval
gx_null(void)
{
	GxInterval interval = {0, 0, GX_MAY_BE_NULL};

	return interval;
}

GX_INLINE GxInterval
gx_unknown(void)
{
	GxInterval interval = {INT64_MIN, INT64_MAX, GX_MAY_BE_VALUE | GX_MAY_BE_NULL | GX_MAY_FAIL};

	return interval;
}

/* Whether it is NULL for sure, or one value for sure. */
GX_INLINE bool
gx_is_certain(GxInterval a)
{
	return a.may == GX_MAY_BE_NULL || (a.may == GX_MAY_BE_VALUE && a.low == a.high);
}

/* The least interval that holds both. One that may be nothing at all adds nothing. */
GX_INLINE GxInterval
gx_hull(GxInterval a, GxInterval b)
{
	GxInterval hull = a.may & GX_MAY_BE_VALUE ? a : b;

	if (a.may & b.may & GX_MAY_BE_VALUE)
		hull = gx_between(GX_MIN(a.low, b.low), GX_MAX(a.high, b.high));
	hull.may = a.may | b.may;
	return hull;
}

/* For a boolean. */
GX_INLINE bool
gx_may_be_true(GxInterval a)
{
	return (a.may & GX_MAY_BE_VALUE) && a.high > 0;
}

GX_INLINE bool
gx_may_be_false(GxInterval a)
{
	return (a.may & GX_MAY_BE_VALUE) && a.low <= 0;
}

#define GX_FLOAT8_INFINITY ((int64_t) 0x7FF << 52)
#define GX_FLOAT4_INFINITY ((int64_t) 0xFF << 23)

GX_INLINE int64_t
gx_float8_ordinal(double number)
{
	int64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	if ((bits & INT64_MAX) > GX_FLOAT8_INFINITY)
		return GX_FLOAT8_INFINITY + 1;
	return bits < 0 ? -(bits & INT64_MAX) : bits;
}

GX_INLINE double
gx_float8_of(int64_t ordinal)
{
	uint64_t bits =
		ordinal < 0 ? (0 - (uint64_t) ordinal) | (uint64_t) 1 << 63 : (uint64_t) ordinal;
	double number;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

GX_INLINE int64_t
gx_float4_ordinal(float number)
{
	int32_t bits;

	memcpy(&bits, &number, sizeof(bits));
	if ((bits & INT32_MAX) > GX_FLOAT4_INFINITY)
		return GX_FLOAT4_INFINITY + 1;
	return bits < 0 ? -(bits & INT32_MAX) : bits;
}

GX_INLINE float
gx_float4_of(int64_t ordinal)
{
	uint32_t bits =
		ordinal < 0 ? (0 - (uint32_t) ordinal) | (uint32_t) 1 << 31 : (uint32_t) ordinal;
	float number;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

GX_END_C

#endif
