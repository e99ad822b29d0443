/*
 * arithmetic.h
 *	  PostgreSQL's arithmetic on intervals whose values are not NULL.
 *
 * Rounding never reverses an order, so a float result lies between the results at the corners.
 * Whatever could overflow, divide by zero or meet an infinity or a NaN gives gx_unknown().
 */
#ifndef GX_COLUMNS_ARITHMETIC_H
#define GX_COLUMNS_ARITHMETIC_H

#include "core/columns/elementary.h"

GX_BEGIN_C

GX_INLINE bool
gx_lies_within(GxInterval a, int64_t low, int64_t high)
{
	return a.low >= low && a.high <= high;
}

GX_INLINE GxInterval
gx_require_within(GxInterval a, int64_t low, int64_t high)
{
	return gx_lies_within(a, low, high) ? a : gx_unknown();
}

GX_INLINE bool
gx_spans_zero(GxInterval a)
{
	return a.low <= 0 && a.high >= 0;
}

GX_INLINE GxInterval
gx_corners(int64_t a, int64_t b, int64_t c, int64_t d)
{
	return gx_between(GX_MIN(GX_MIN(a, b), GX_MIN(c, d)), GX_MAX(GX_MAX(a, b), GX_MAX(c, d)));
}

GX_INLINE bool
gx_sum_overflows(int64_t a, int64_t b)
{
	return b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b;
}

GX_INLINE GxInterval
gx_integer_add(GxInterval a, GxInterval b)
{
	if (gx_sum_overflows(a.low, b.low) || gx_sum_overflows(a.high, b.high))
		return gx_unknown();
	return gx_between(a.low + b.low, a.high + b.high);
}

/* This and the next serve floats too, whose ordinals are symmetric about 0. */
GX_INLINE GxInterval
gx_negate(GxInterval a)
{
	return a.low == INT64_MIN ? gx_unknown() : gx_between(-a.high, -a.low);
}

GX_INLINE GxInterval
gx_magnitude(GxInterval a)
{
	if (a.low >= 0)
		return a;
	return a.high <= 0 || a.low == INT64_MIN ? gx_negate(a) : gx_between(0, GX_MAX(-a.low, a.high));
}

GX_INLINE double
gx_greatest_magnitude(GxInterval a)
{
	return fmax(-(double) a.low, (double) a.high);
}

GX_INLINE GxInterval
gx_integer_multiply(GxInterval a, GxInterval b)
{
	if (gx_greatest_magnitude(a) * gx_greatest_magnitude(b) > 9.2e18)
		return gx_unknown();
	return gx_corners(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high);
}

GX_INLINE GxInterval
gx_integer_divide(GxInterval a, GxInterval b)
{
	if (gx_spans_zero(b) || a.low == INT64_MIN)
		return gx_unknown();
	if (a.low == a.high && b.low == b.high)
		return gx_exactly(a.low / b.low);
	return gx_corners(a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high);
}

GX_INLINE GxInterval
gx_integer_modulo(GxInterval a, GxInterval b)
{
	int64_t most;

	if (gx_spans_zero(b) || a.low == INT64_MIN)
		return gx_unknown();
	if (a.low == a.high && b.low == b.high)
		return gx_exactly(a.low % b.low);
	most = b.low > 0 ? b.high - 1 : -(b.low + 1);
	return gx_between(a.low < 0 ? -most : 0, a.high > 0 ? most : 0);
}

GX_INLINE bool
gx_is_finite(GxInterval a)
{
	return gx_lies_within(a, 1 - GX_FLOAT8_INFINITY, GX_FLOAT8_INFINITY - 1);
}

GX_INLINE GxInterval
gx_require_finite(GxInterval a)
{
	return gx_is_finite(a) ? a : gx_unknown();
}

GX_INLINE GxInterval
gx_floats_between(double low, double high)
{
	GxInterval a = gx_between(gx_float8_ordinal(low), gx_float8_ordinal(high));

	/* A NaN may stand at either end. */
	return a.low <= a.high ? gx_require_finite(a) : gx_unknown();
}

/* Allows for a relative error, which leaves the sign as it is. */
GX_INLINE int64_t
gx_a_little_more(int64_t ordinal)
{
	return ordinal > 0 ? ordinal + GX_ELEMENTARY_ULPS : GX_MIN(ordinal + GX_ELEMENTARY_ULPS, 0);
}

GX_INLINE GxInterval
gx_loosen(GxInterval a)
{
	if (!gx_is_finite(a))
		return gx_unknown();
	return gx_require_finite(gx_between(-gx_a_little_more(-a.low), gx_a_little_more(a.high)));
}

GX_INLINE GxInterval
gx_float_add(GxInterval a, GxInterval b)
{
	return gx_floats_between(gx_float8_of(a.low) + gx_float8_of(b.low),
							 gx_float8_of(a.high) + gx_float8_of(b.high));
}

/* PostgreSQL raises an error on underflow, for which this gives infinity. */
GX_INLINE int64_t
gx_float_product(int64_t a, int64_t b, bool divide)
{
	double x = gx_float8_of(a), y = gx_float8_of(b);
	int64_t result = gx_float8_ordinal(divide ? x / y : x * y);

	return result == 0 && a != 0 && b != 0 ? GX_FLOAT8_INFINITY : result;
}

/*
 * Underflow is tested at the corners alone, or no range from 0 up could be multiplied. So a range
 * of inputs may hide an underflow that its row, evaluated alone, would show.
 */
GX_INLINE GxInterval
gx_float_multiply(GxInterval a, GxInterval b, bool divide)
{
	if (!gx_is_finite(a) || !gx_is_finite(b) || (divide && gx_spans_zero(b)))
		return gx_unknown();
	if (a.low >= 0 && b.low >= 0 && !divide)
	{
		int64_t low = gx_float_product(a.low, b.low, false);
		int64_t high = gx_float_product(a.high, b.high, false);

		return GX_MAX(low, high) < GX_FLOAT8_INFINITY ? gx_between(low, high) : gx_unknown();
	}
	return gx_require_finite(gx_corners(
		gx_float_product(a.low, b.low, divide), gx_float_product(a.low, b.high, divide),
		gx_float_product(a.high, b.low, divide), gx_float_product(a.high, b.high, divide)));
}

/*
 * Wider operands must give wider results, but rounding can put the logarithms or exponentials of
 * adjacent floats out of order. So both functions are taken on a grid of 36 bits.
 */
GX_INLINE GxInterval
gx_float_ln(GxInterval a)
{
	int64_t below_grid = 0xFFFF;
	double low;

	if (!gx_lies_within(a, GX_LEAST_NORMAL, GX_FLOAT8_INFINITY - 1 - below_grid))
		return gx_unknown();
	a = gx_between(a.low & ~below_grid, (a.high + below_grid) & ~below_grid);
	low = gx_ln(gx_float8_of(a.low));
	return gx_loosen(gx_floats_between(low, a.high == a.low ? low : gx_ln(gx_float8_of(a.high))));
}

GX_INLINE GxInterval
gx_float_exp(GxInterval a)
{
	int64_t most = gx_float8_ordinal(GX_MAX_EXPONENT);
	double grid = (double) ((int64_t) 1 << 36);

	if (!gx_lies_within(a, -most, most))
		return gx_unknown();
	return gx_loosen(gx_floats_between(gx_exp(floor(gx_float8_of(a.low) * grid) / grid),
									   gx_exp(ceil(gx_float8_of(a.high) * grid) / grid)));
}

/* For a base that is not negative. */
GX_INLINE GxInterval
gx_float_power(GxInterval a, GxInterval b)
{
	bool from_zero = a.low == 0 && b.low > 0 && gx_is_finite(b);
	GxInterval power;

	if (from_zero && a.high == 0)
		return a;
	power =
		gx_float_exp(gx_float_multiply(gx_float_ln(from_zero ? gx_exactly(a.high) : a), b, false));
	return from_zero && power.may == GX_MAY_BE_VALUE ? gx_between(0, power.high) : power;
}

GX_INLINE GxInterval
gx_float_to_integer(GxInterval a)
{
	int64_t most = gx_float8_ordinal(9.2e18);

	if (!gx_lies_within(a, -most, most))
		return gx_unknown();
	return gx_between((int64_t) rint(gx_float8_of(a.low)), (int64_t) rint(gx_float8_of(a.high)));
}

GX_INLINE GxInterval
gx_float_narrow(GxInterval a)
{
	GxInterval narrow = gx_between(gx_float4_ordinal((float) gx_float8_of(a.low)),
								   gx_float4_ordinal((float) gx_float8_of(a.high)));

	if ((narrow.low == 0 && a.low != 0) || (narrow.high == 0 && a.high != 0))
		return gx_unknown();
	return gx_require_within(narrow, 1 - GX_FLOAT4_INFINITY, GX_FLOAT4_INFINITY - 1);
}

GX_END_C

#endif
