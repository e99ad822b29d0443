/*
 * elementary.h
 *	  Logarithms, exponentials and the calendar, with the same bits on host and device.
 *
 * The C library and CUDA round log and exp differently, and a reply may not depend on the device.
 * These use only the operations that IEEE 754 rounds one way.
 */
#ifndef GX_COLUMNS_ELEMENTARY_H
#define GX_COLUMNS_ELEMENTARY_H

#include <math.h>

#include "core/columns/interval.h"

GX_BEGIN_C

/* How many floats may lie between these results and the true ones, or the C library's. */
#define GX_ELEMENTARY_ULPS 4096

#define GX_LEAST_NORMAL ((int64_t) 1 << 52) /* as an ordinal */
#define GX_MAX_EXPONENT 700.0				/* of e, well short of overflow and underflow */
#define GX_LN2 0.6931471805599453

/* For a positive normal number m * 2^e, with m near 1: ln m is 2 artanh((m - 1) / (m + 1)). */
GX_INLINE double
gx_ln(double x)
{
	int64_t bits = gx_float8_ordinal(x);
	int64_t exponent = (bits - gx_float8_ordinal(0.7071067811865476)) >> 52;
	double m = gx_float8_of(bits - exponent * GX_LEAST_NORMAL);
	double s = (m - 1) / (m + 1);
	double z = s * s;
	double tail = 1.0 / 9 + z * (1.0 / 11 + z * (1.0 / 13 + z * (1.0 / 15 + z * (1.0 / 17))));

	return (double) exponent * GX_LN2 +
		   2 * s * (1 + z * (1.0 / 3 + z * (1.0 / 5 + z * (1.0 / 7 + z * tail))));
}

/* For |x| up to GX_MAX_EXPONENT: 2^k e^r with a small r, and e^r by its Taylor series. */
GX_INLINE double
gx_exp(double x)
{
	double k = rint(x * (1 / GX_LN2));
	double r = x - k * GX_LN2;
	double tail = 1.0 / 362880 + r * (1.0 / 3628800 + r * (1.0 / 39916800 + r * (1.0 / 479001600)));

	tail = 1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040 + r * (1.0 / 40320 + r * tail)));
	return (1 + r * (1 + r * (0.5 + r * (1.0 / 6 + r * (1.0 / 24 + r * tail))))) *
		   gx_float8_of(((int64_t) k + 1023) * GX_LEAST_NORMAL);
}

/* For a positive divisor. */
GX_INLINE int64_t
gx_floor_divide(int64_t a, int64_t divisor)
{
	return a / divisor - (a % divisor < 0);
}

/* Days and months count from January 2000, in the Gregorian calendar, up to this many each way. */
#define GX_MAX_CALENDAR ((int64_t) 1 << 32)

/* Years are taken to start in March, so that a leap day is the last of its year. */
GX_INLINE int64_t
gx_first_day_of_month(int64_t month)
{
	int64_t year = gx_floor_divide(month - 2, 12);
	int64_t leap_days =
		gx_floor_divide(year, 4) - gx_floor_divide(year, 100) + gx_floor_divide(year, 400);

	return 60 + 365 * year + leap_days + (153 * (month - 2 - 12 * year) + 2) / 5;
}

/* 4,800 months have 146,097 days, and none starts 15 days from where that average puts it. */
GX_INLINE int64_t
gx_month_of_day(int64_t day)
{
	int64_t month = gx_floor_divide((day + 15) * 4800, 146097);

	return month - (gx_first_day_of_month(month) > day);
}

GX_END_C

#endif
