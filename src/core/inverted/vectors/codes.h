/*
 * codes.h
 *	  Dense vectors at 8 bits an element, and the bound on a score that follows from them.
 *
 * A row x is taken from the segment's center c and rounded: x - c = s a + e, where the codes a are
 * integers from -127 to 127. So is the needle: q - w c = t b + f. Under a cosine, both have been
 * scaled to length 1. Then by the Cauchy-Schwarz inequality
 *
 *	(x - c).(q - w c)  <=  s t (a.b) + |e| |t b| + |x - c| |f|
 *
 * and what a distance adds to that product splits into a bias of the row and an offset of the
 * needle. The whole is a bound on the row's key:
 *
 *				key					w			bias			offset
 *	euclidean	-|x - q|^2 / 2		1			-|x - c|^2 / 2	-|q - c|^2 / 2
 *	product		x.q					q.c / c.c	(x - c).c		q.c
 *	cosine		x.q - 1				the same	the same		q.c - 1
 *
 * Embeddings often share a large common part, which without the center would take up the codes'
 * range. The bound only spares work: no reply depends on it.
 */
#ifndef GX_VECTORS_CODES_H
#define GX_VECTORS_CODES_H

#include <float.h>

#include "core/inverted/vectors/measure.h"

GX_BEGIN_C

#define GX_VEC_LARGEST_CODE 127

/* Codes are padded with zeros to a multiple of this many. */
#define GX_VEC_STEP 64

/* Longer vectors could overflow the bound, which is in single precision. */
#define GX_VEC_LARGEST_SQUARE 1e36

/* More than that bound's own rounding, as a share of its terms. */
#define GX_VEC_SLACK 0x1p-19

typedef struct GxVecCenter
{
	const float *elements;
	double square;
} GxVecCenter;

/* A vector's products with itself and with the center. */
typedef struct GxVecMoments
{
	double square;
	double along;
} GxVecMoments;

/* A vector is coded as its elements times inverse, less weight times the center. */
typedef struct GxVecFit
{
	double inverse; /* 0 if the vector has no codes */
	double weight;
} GxVecFit;

/* The squared lengths of what was coded, and of what its codes leave out. */
typedef struct GxVecLoss
{
	double square;
	double error;
} GxVecLoss;

/* Kernels load a row's terms in one instruction. A backend's allocations are aligned only to 8. */
#ifdef __cplusplus
#define GX_VEC_ALIGNED alignas(16)
#else
#define GX_VEC_ALIGNED
#endif

/* A row that has no codes has an infinite error: below 0 if its score is NULL. */
typedef struct GX_VEC_ALIGNED GxVecRowTerms
{
	float scale;
	float error;
	float norm;
	float bias;
} GxVecRowTerms;

/* Each is the factor of the row's term of the same name. */
typedef GxVecRowTerms GxVecNeedleTerms;

GX_INLINE uint32_t
gx_vec_code_steps(GxVecSpace space)
{
	return GX_CEIL_DIV(space.dimensions, GX_VEC_STEP);
}

/* Floats that are at least, and at most, a number. */
GX_INLINE float
gx_vec_above(double number)
{
	if (fabs(number) > FLT_MAX / 2)
		return number > 0 ? HUGE_VALF : number == -HUGE_VAL ? -HUGE_VALF : -FLT_MAX / 2;
	return (float) (number + fabs(number) * 0x1p-22 + 0x1p-148);
}

GX_INLINE float
gx_vec_below(double number)
{
	return -gx_vec_above(-number);
}

/* Sums over the dimensions first, first + step and so on, as do the other loops here. */
GX_INLINE GxVecMoments
gx_vec_moments(GxVecSpace space, const GxVecValue *value, const float *center, uint32_t first,
			   uint32_t step)
{
	GxVecMoments moments = {value->present ? 0 : NAN, 0};

	for (uint32_t d = first; value->present && d < space.dimensions; d += step)
	{
		double element = gx_vec_element(space.type, value, d);

		moments.square += element * element;
		moments.along += element * center[d];
	}
	return moments;
}

GX_INLINE GxVecFit
gx_vec_row_fit(GxVecSpace space, GxVecMoments moments)
{
	bool cosine = space.metric == GX_VEC_COSINE;
	GxVecFit fit = {0, 1};

	if (moments.square <= GX_VEC_LARGEST_SQUARE &&
		(!cosine || moments.square >= 2 * GX_VEC_SMALLEST_SQUARE))
		fit.inverse = cosine ? 1 / sqrt(moments.square) : 1;
	return fit;
}

GX_INLINE GxVecFit
gx_vec_needle_fit(GxVecSpace space, GxVecMoments moments, double center_square)
{
	GxVecFit fit = gx_vec_row_fit(space, moments);

	if (space.metric != GX_VEC_EUCLIDEAN)
		fit.weight =
			center_square < 1e-20 ? 0 : (float) (fit.inverse * moments.along / center_square);
	return fit;
}

GX_INLINE double
gx_vec_centered(GxVecSpace space, const GxVecValue *value, const float *center, GxVecFit fit,
				uint32_t d)
{
	return gx_vec_element(space.type, value, d) * fit.inverse - fit.weight * center[d];
}

/* The scale at which the codes of some dimensions fill their range. */
GX_INLINE float
gx_vec_scale(GxVecSpace space, const GxVecValue *value, const float *center, GxVecFit fit,
			 uint32_t first, uint32_t step)
{
	double peak = 0;

	for (uint32_t d = first; value->present && fit.inverse != 0 && d < space.dimensions; d += step)
	{
		double size = fabs(gx_vec_centered(space, value, center, fit, d));

		peak = GX_MAX(peak, size);
	}
	return gx_vec_above(peak / GX_VEC_LARGEST_CODE);
}

/* The code of a dimension, which may be padding. */
GX_INLINE int
gx_vec_code(GxVecSpace space, const GxVecValue *value, const float *center, GxVecFit fit,
			float scale, uint32_t d, GxVecLoss *loss)
{
	if (!value->present || fit.inverse == 0 || d >= space.dimensions)
		return 0;

	double element = gx_vec_centered(space, value, center, fit, d);
	int code = (int) (element * (1.0 / scale) + 128.5) - 128;
	double error = element - (double) code * scale;

	loss->square += element * element;
	loss->error += error * error;
	return code;
}

/* A length as a term. Its floor keeps a product with an infinite error from being NaN. */
GX_INLINE float
gx_vec_length_term(double length)
{
	return gx_vec_above(length * (1 + GX_VEC_SLACK) + 1e-24);
}

GX_INLINE GxVecRowTerms
gx_vec_row_terms(GxVecSpace space, GxVecMoments moments, double center_square, float scale,
				 GxVecLoss loss)
{
	GxVecFit fit = gx_vec_row_fit(space, moments);
	double norm = sqrt(loss.square);
	double error = sqrt(loss.error);
	GxVecRowTerms terms = {0, 0, 0, 0};

	if (fit.inverse == 0)
	{
		terms.error = moments.square < HUGE_VAL ? HUGE_VALF : -HUGE_VALF;
		return terms;
	}
	terms.scale = scale;
	terms.error = gx_vec_length_term(error + (norm + error) * GX_VEC_SLACK);
	terms.norm = gx_vec_length_term(norm);
	terms.bias =
		(float) (space.metric == GX_VEC_EUCLIDEAN ? -loss.square / 2 * (1 - GX_VEC_SLACK)
												  : fit.inverse * moments.along - center_square);
	return terms;
}

/*
 * These and the offset also cover what gx_vec_bounds adds to a product or a cosine. A needle that
 * has no codes has an infinite offset.
 */
GX_INLINE GxVecNeedleTerms
gx_vec_needle_terms(GxVecSpace space, GxVecMoments moments, double center_square, float scale,
					GxVecLoss loss, double *offset)
{
	GxVecFit fit = gx_vec_needle_fit(space, moments, center_square);
	double length = space.metric == GX_VEC_EUCLIDEAN ? 0 : sqrt(moments.square) * fit.inverse;
	double rounding = gx_vec_rounding(space.dimensions) * (1 + GX_VEC_SLACK);
	double share = GX_VEC_SLACK + (space.metric == GX_VEC_PRODUCT ? rounding : 0);
	GxVecNeedleTerms terms = {scale, gx_vec_length_term(sqrt(loss.square) + sqrt(loss.error)),
							  gx_vec_length_term(sqrt(loss.error) + share * length),
							  (float) fit.weight};

	if (fit.inverse == 0)
		*offset = HUGE_VAL;
	else if (space.metric == GX_VEC_EUCLIDEAN)
		*offset = -loss.square / 2 * (1 - GX_VEC_SLACK);
	else
		*offset = fit.inverse * moments.along + share * length * sqrt(center_square) +
				  (space.metric == GX_VEC_COSINE ? 2 * rounding + 1e-8 - 1 : 0);
	*offset += 2 * GX_VEC_UNDERFLOW;
	return terms;
}

/* Fused where that is one instruction for sure. The bound holds either way. */
#ifdef __CUDA_ARCH__
#define GX_VEC_MULTIPLY_ADD fmaf
#else
#define GX_VEC_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif

/* The bound on a row's key, less the needle's offset. product is that of their codes. */
GX_INLINE float
gx_vec_reach(GxVecRowTerms row, GxVecNeedleTerms needle, int32_t product)
{
	float sum = GX_VEC_MULTIPLY_ADD(row.norm, needle.norm, row.bias * needle.bias);

	sum = GX_VEC_MULTIPLY_ADD(row.error, needle.error, sum);
	return GX_VEC_MULTIPLY_ADD((float) product * row.scale, needle.scale, sum);
}

/* A row whose bounds reach up to a score has a key of at least this. */
GX_INLINE double
gx_vec_least_key(GxVecSpace space, double score)
{
	if (space.metric != GX_VEC_EUCLIDEAN || score > 0)
		return score;
	return (score * score + GX_VEC_UNDERFLOW) / (1 - gx_vec_rounding(space.dimensions)) * -0.5 *
		   (1 + GX_VEC_SLACK);
}

GX_END_C

#endif
