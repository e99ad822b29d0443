/*
 * numeric.h
 *	  The key of a numeric, and the floats that lie around it.
 *
 * A key is a GxNumericRank. If the number is finite and not 0, there follow the biased power of ten
 * of 0.digits, high byte first; the digits, as characters; and a zero byte. All but the rank is
 * inverted if the number is negative, so that keys compare as the numbers do.
 *
 * In a column whose type does not fix the display scale, that comes last, in three digits of base
 * 64. So equal numbers may have different keys, which are neighbours. Format 1 lacks the scale.
 */
#ifndef GX_INVERTED_NUMERIC_H
#define GX_INVERTED_NUMERIC_H

#include "core/columns/arithmetic.h"

GX_BEGIN_C

typedef enum GxNumericRank
{
	GX_NUMERIC_MINUS_INFINITY,
	GX_NUMERIC_NEGATIVE,
	GX_NUMERIC_ZERO,
	GX_NUMERIC_POSITIVE,
	GX_NUMERIC_INFINITY,
	GX_NUMERIC_NAN
} GxNumericRank;

#define GX_NUMERIC_EXPONENT_BIAS 0x800000
#define GX_NUMERIC_EXPONENT_BYTES 3

/* Numbers of so many digits all have different nearest floats. */
#define GX_NUMERIC_SHORT_DIGITS 15

#define GX_NUMERIC_EXACT_POWER 22 /* the highest power of ten that is a float */
#define GX_NUMERIC_MOST_POWER 280

#define GX_NUMERIC_SCALE_BYTES 3
#define GX_NUMERIC_SCALE_DIGIT 0x40 /* is added to each; no key without a scale ends so */

/* The digits on each side of the point that gx_inv_numeric_parts can hold. */
#define GX_NUMERIC_PART_DIGITS 18

/* A key's display scale, or -1 if it has none. */
static inline int32_t
gx_inv_numeric_scale(const uint8_t *key, uint32_t size)
{
	int32_t scale = 0;

	if (size <= GX_NUMERIC_SCALE_BYTES || (key[size - 1] & 0xC0) != GX_NUMERIC_SCALE_DIGIT)
		return -1;
	for (uint32_t at = size - GX_NUMERIC_SCALE_BYTES; at < size; at++)
		scale = scale << 6 | (key[at] & 63);
	return scale;
}

/*
 * Splits a key's number exactly into a whole number and a fraction, the latter in units of 10^-18.
 * Returns false if it is not finite or has too many digits.
 */
static inline bool
gx_inv_numeric_parts(const uint8_t *key, uint32_t size, int64_t *whole, int64_t *fraction)
{
	int rank = size > 0 ? key[0] : (int) GX_NUMERIC_NAN;
	uint8_t flip = rank == GX_NUMERIC_NEGATIVE ? 0xFF : 0;
	uint32_t at = 1 + GX_NUMERIC_EXPONENT_BYTES;
	int32_t power = 0;

	*whole = *fraction = 0;
	if ((rank != GX_NUMERIC_NEGATIVE && rank != GX_NUMERIC_POSITIVE) || size < at)
		return rank == GX_NUMERIC_ZERO;
	for (int i = 1; i <= GX_NUMERIC_EXPONENT_BYTES; i++)
		power = power << 8 | (key[i] ^ flip);
	power -= GX_NUMERIC_EXPONENT_BIAS;
	for (int32_t place = GX_NUMERIC_PART_DIGITS; place > -GX_NUMERIC_PART_DIGITS; place--)
	{
		int64_t *part = place > 0 ? whole : fraction;
		int digit = place <= power && at < size && key[at] != flip ? (key[at++] ^ flip) & 15 : 0;

		*part = 10 * *part + (flip != 0 ? -digit : digit);
	}
	return power <= GX_NUMERIC_PART_DIGITS && at < size && key[at] == flip;
}

/* The magnitude of a finite key that is not 0; see gx_inv_numeric. */
GX_INLINE GxInterval
gx_inv_numeric_magnitude(const uint8_t *key, uint32_t size, uint8_t flip, bool nearest)
{
	uint64_t digits = 0;
	bool whole = true;
	int32_t power = 0;
	double scale = 1;
	int64_t ordinal;

	for (int i = 1; i <= GX_NUMERIC_EXPONENT_BYTES; i++)
		power = power << 8 | (key[i] ^ flip);
	power -= GX_NUMERIC_EXPONENT_BIAS;

	/* A formula may cast such a number to a float, which may fail. */
	if (!nearest && GX_MAX(power, -power) > GX_NUMERIC_MOST_POWER)
		return gx_unknown();
	if (power > GX_NUMERIC_MOST_POWER)
		return gx_between(gx_float8_ordinal(9e279), GX_FLOAT8_INFINITY);
	if (power < -GX_NUMERIC_MOST_POWER)
		return gx_between(0, gx_float8_ordinal(2e-281));
	for (uint32_t i = 0, at = 1 + GX_NUMERIC_EXPONENT_BYTES; at < size && key[at] != flip; i++)
	{
		uint32_t digit = (key[at++] ^ flip) & 15;

		whole &= i < GX_NUMERIC_SHORT_DIGITS || digit == 0;
		digits = i < GX_NUMERIC_SHORT_DIGITS ? 10 * digits + digit : digits;
		power -= i < GX_NUMERIC_SHORT_DIGITS;
	}
	for (int32_t i = GX_MAX(power, -power); i > 0; i--)
		scale *= 10;
	ordinal = gx_float8_ordinal(power < 0 ? (double) digits / scale : (double) digits * scale);
	if (!whole || GX_MAX(power, -power) > GX_NUMERIC_EXACT_POWER)
		return gx_loosen(gx_exactly(ordinal));
	if (nearest || (power >= 0 && (double) digits * scale < 9e15))
		return gx_exactly(ordinal);
	return gx_between(ordinal - 1, ordinal + 1);
}

/*
 * Two float8 that enclose a key's number. With nearest they enclose the float that is nearest to
 * it instead, and are equal only if that tells the number from all others for which they are.
 */
GX_INLINE GxInterval
gx_inv_numeric(const uint8_t *key, uint32_t size, bool nearest)
{
	int rank = size > 0 ? key[0] : (int) GX_NUMERIC_NAN;

	if (rank == GX_NUMERIC_POSITIVE && size > GX_NUMERIC_EXPONENT_BYTES)
		return gx_inv_numeric_magnitude(key, size, 0, nearest);
	if (rank == GX_NUMERIC_NEGATIVE && size > GX_NUMERIC_EXPONENT_BYTES)
		return gx_negate(gx_inv_numeric_magnitude(key, size, 0xFF, nearest));
	if (rank == GX_NUMERIC_MINUS_INFINITY || rank == GX_NUMERIC_INFINITY)
		return gx_exactly(rank == GX_NUMERIC_INFINITY ? GX_FLOAT8_INFINITY : -GX_FLOAT8_INFINITY);
	return gx_exactly(rank == GX_NUMERIC_ZERO ? 0 : GX_FLOAT8_INFINITY + 1);
}

GX_END_C

#endif
