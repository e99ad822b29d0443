/*
 * measure.h
 *	  Bounds on the distance that a SQL function will compute, the same bits on host and device.
 *
 * pgvector sums in single precision, in an order that depends on its compiler and the processor, so
 * only its own function can tell the last bits. In any order, a sum of n products is off by at most
 * n u / (1 - n u) times the sum of their magnitudes, where u is 2^-24 (Higham, "Accuracy and
 * Stability of Numerical Algorithms", section 3.1). The sums here are in double precision, which
 * makes them exact by comparison, and keeps them finite exactly if every element is.
 */
#ifndef GX_VECTORS_MEASURE_H
#define GX_VECTORS_MEASURE_H

#include "core/inverted/vectors/value.h"

GX_BEGIN_C

/* A score is minus a distance. With either sign, these stand for those that are not finite. */
#define GX_VEC_INFINITE_SCORE 1e300
#define GX_VEC_NAN_SCORE 2e300

/* A sum of magnitudes up to this cannot overflow in single precision. */
#define GX_VEC_LARGEST_SUM 1e37

/* What a sum can lose to underflow; and a sum of squares beside which that is negligible. */
#define GX_VEC_UNDERFLOW 1e-33
#define GX_VEC_SMALLEST_SQUARE 1e-24

/* Element i goes to partial sum i % GX_VEC_PARTIALS. Those are then added as a binary tree. */
#define GX_VEC_PARTIALS 32

typedef struct GxVecSums
{
	double product;
	double magnitude; /* of the products */
	double square;	  /* of the row; for GX_VEC_EUCLIDEAN, of its difference from the needle */
} GxVecSums;

/* A row's score lies between these. If they are equal, it is known. */
typedef struct GxVecBounds
{
	double low;
	double high;
} GxVecBounds;

GX_INLINE double
gx_vec_nan_score(GxVecSpace space)
{
	if (space.nan == GX_VEC_NAN_AS_NULL)
		return GX_INV_NULL_SCORE;
	return space.nan == GX_VEC_NAN_FIRST ? GX_VEC_NAN_SCORE : -GX_VEC_NAN_SCORE;
}

GX_INLINE double
gx_vec_score_of(GxVecSpace space, double distance)
{
	if (distance != distance)
		return gx_vec_nan_score(space);
	return fmax(fmin(-distance, GX_VEC_INFINITE_SCORE), -GX_VEC_INFINITE_SCORE);
}

GX_INLINE double
gx_vec_distance_of(double score)
{
	if (fabs(score) == GX_VEC_NAN_SCORE)
		return NAN;
	return fabs(score) == GX_VEC_INFINITE_SCORE ? -score * HUGE_VAL : -score;
}

/* The relative error of a sum of so many products, with some to spare for the steps around it. */
GX_INLINE double
gx_vec_rounding(uint32_t count)
{
	return (count + 4) * 0x1.03p-24;
}

GX_INLINE void
gx_vec_add(int metric, double element, double needle, double *product, double *magnitude,
		   double *square)
{
	double side = metric == GX_VEC_EUCLIDEAN ? element - needle : element;

	if (metric != GX_VEC_PRODUCT)
		*square += side * side;
	if (metric != GX_VEC_EUCLIDEAN)
	{
		*product += element * needle;
		*magnitude += fabs(element * needle);
	}
}

GX_INLINE GxVecBounds
gx_vec_between(double low, double high)
{
	GxVecBounds bounds = {low, high};

	return bounds;
}

GX_INLINE GxVecBounds
gx_vec_known(double score)
{
	return gx_vec_between(score, score);
}

/* Where sums in single precision may overflow or vanish. */
GX_INLINE GxVecBounds
gx_vec_unknown(void)
{
	return gx_vec_between(-GX_VEC_NAN_SCORE, GX_VEC_NAN_SCORE);
}

GX_INLINE GxVecBounds
gx_vec_euclidean_bounds(double square, double rounding)
{
	double least = fmin(square, GX_VEC_LARGEST_SUM) * (1 - rounding) - GX_VEC_UNDERFLOW;

	if (square == 0)
		return gx_vec_known(0);
	return gx_vec_between(square > GX_VEC_LARGEST_SUM
							  ? -GX_VEC_INFINITE_SCORE
							  : -sqrt(square * (1 + rounding) + GX_VEC_UNDERFLOW),
						  -sqrt(fmax(least, 0.0)));
}

/*
 * Each addition is off by at most u times its result, and no result passes the sum of the positive
 * products, or that of the negative ones. So the larger of those can stand for the magnitude, which
 * is at most twice as much: that adds two roundings, for the products themselves.
 */
GX_INLINE double
gx_vec_product_error(GxVecSums sums, double rounding)
{
	return (sums.magnitude + fabs(sums.product)) / 2 * rounding;
}

GX_INLINE GxVecBounds
gx_vec_product_bounds(GxVecSums sums, double rounding)
{
	double error = gx_vec_product_error(sums, rounding) + GX_VEC_UNDERFLOW;

	if (sums.magnitude == 0)
		return gx_vec_known(0);
	if (sums.magnitude > GX_VEC_LARGEST_SUM)
		return gx_vec_unknown();
	return gx_vec_between(sums.product - error, sums.product + error);
}

/* Each of the two norms is off by half the rounding. */
GX_INLINE GxVecBounds
gx_vec_cosine_bounds(GxVecSums sums, double needle_square, double rounding)
{
	double norms = sqrt(sums.square * needle_square);
	double error = gx_vec_product_error(sums, rounding) + fabs(sums.product) * rounding;

	if (fmin(sums.square, needle_square) < GX_VEC_SMALLEST_SQUARE ||
		fmax(sums.square, needle_square) > GX_VEC_LARGEST_SUM)
		return gx_vec_unknown();

	/* The constant covers underflow, and the rounding of one less the cosine. */
	return gx_vec_between(fmax((sums.product - error) / norms - 1 - 2e-9, -2.0),
						  fmin((sums.product + error) / norms - 1 + 2e-9, 0.0));
}

/* The bounds of a row that is present. needle_count is the needle's number of elements. */
GX_INLINE GxVecBounds
gx_vec_bounds(GxVecSpace space, GxVecSums sums, double needle_square, uint32_t needle_count)
{
	double rounding = gx_vec_rounding(needle_count);

	if (!(sums.square + sums.magnitude < HUGE_VAL))
		return gx_vec_known(GX_INV_NULL_SCORE);
	if (space.metric == GX_VEC_EUCLIDEAN)
		return gx_vec_euclidean_bounds(sums.square, rounding);
	if (space.metric == GX_VEC_PRODUCT)
		return gx_vec_product_bounds(sums, rounding);
	if (sums.square == 0 || needle_square == 0)
		return gx_vec_known(gx_vec_nan_score(space));
	return gx_vec_cosine_bounds(sums, needle_square, rounding);
}

GX_END_C

#endif
