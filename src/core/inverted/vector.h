/*
 * vector.h
 *	  Distances between vectors of floats, bit-identical in the executors and in a sequential scan.
 *
 * Sums are in double precision, dimension after dimension. They cannot overflow, so they are
 * finite exactly if every element is.
 */
#ifndef GX_INVERTED_VECTOR_H
#define GX_INVERTED_VECTOR_H

#include "core/inverted/score.h"

GX_BEGIN_C

/* The float whose ordinal is the low half of a scalar. Negative floats have negative ordinals. */
GX_INLINE float
gx_inv_float(uint32_t ordinal)
{
	uint32_t bits = (int32_t) ordinal < 0 ? 0x80000000u - ordinal : ordinal;
	float number;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

/* An element of a vector in the bytes of a request, which are not aligned. */
GX_INLINE float
gx_inv_needle_element(const uint8_t *needle, uint32_t dimension)
{
	float number;

	memcpy(&number, needle + dimension * sizeof(float), sizeof(number));
	return number;
}

/* Adds a dimension to the two sums of a vector and a needle. Only a cosine needs the product. */
GX_INLINE void
gx_inv_vector_add(bool cosine, double element, double needle, double *square, double *product)
{
	double side = cosine ? element : element - needle;

	*square += side * side;
	if (cosine)
		*product += element * needle;
}

/* The sum of the squares of a needle's elements. */
GX_INLINE double
gx_inv_needle_square(const uint8_t *needle, uint32_t ndimensions)
{
	double square = 0;

	for (uint32_t d = 0; d < ndimensions; d++)
		gx_inv_vector_add(false, gx_inv_needle_element(needle, d), 0, &square, NULL);
	return square;
}

/* Minus the distance; GX_INV_NULL_SCORE if an element is not finite or there is no angle. */
GX_INLINE double
gx_inv_vector_score(bool cosine, double square, double product, double needle_square)
{
	double squares = cosine ? square * needle_square : square;

	if (!(squares < HUGE_VAL) || (cosine && squares == 0))
		return GX_INV_NULL_SCORE;
	return 0.0 - (cosine ? 1 - fmax(-1.0, fmin(product / sqrt(squares), 1.0)) : sqrt(squares));
}

GX_END_C

#endif
