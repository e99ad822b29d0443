/*
 * score.h
 *	  Scores, bit-identical in the executors and in a sequential scan.
 *
 * A part is one <#> expression. Each term that a row holds earns it a whole number of points,
 * so the points may be added in any order. The part's score is its points times a power of two,
 * chosen so that the sum stays below 2^62. A query's score is its parts' scores, each times its
 * factor, added from left to right in double precision as PostgreSQL would add them.
 *
 * With k1 = 0 a term earns its weight whatever its frequency, which is a match count.
 */
#ifndef GX_INVERTED_SCORE_H
#define GX_INVERTED_SCORE_H

#include <math.h>

#include "core/base.h"

GX_BEGIN_C

/* The score of a row whose score is NULL: below every other. */
#define GX_INV_NULL_SCORE (-HUGE_VAL)

typedef struct GxInvPart
{
	double factor; /* finite and not negative; 1 unless the caller changes it */
	double unit;   /* the score of one point */
	float base;	   /* k1 * (1 - b) */
	float slope;   /* k1 * b / avgdl */
	uint32_t column;
	uint32_t null_is_zero; /* else a NULL in the column makes the query's score NULL */
} GxInvPart;

/* BM25's inverse document frequency, of a term that df of the rows hold. */
extern double gx_inv_idf(uint64_t rows, uint64_t df);

/*
 * Sets up a part over count terms or probes, and turns their idfs (or the weights of a match
 * count) into the weights that gx_inv_points takes. The order of the terms does not matter.
 */
extern void gx_inv_part_init(GxInvPart *part, uint32_t column, double k1, double b, double avgdl,
							 const double *idfs, uint32_t count, float *weights);

/* The share of its weight that a term earns. frequency is at least 1. */
GX_INLINE float
gx_inv_saturation(const GxInvPart *part, uint32_t frequency, uint32_t length)
{
	return (float) frequency / ((float) frequency + (part->base + part->slope * (float) length));
}

GX_INLINE float
gx_inv_unrounded_points(const GxInvPart *part, float weight, uint32_t frequency, uint32_t length)
{
	return weight * gx_inv_saturation(part, frequency, length);
}

GX_INLINE int64_t
gx_inv_points(const GxInvPart *part, float weight, uint32_t frequency, uint32_t length)
{
	return (int64_t) gx_inv_unrounded_points(part, weight, frequency, length);
}

/* Minus this is the value of <#>. */
GX_INLINE double
gx_inv_part_score(const GxInvPart *part, int64_t points)
{
	return (double) points * part->unit;
}

/* Adds the next part to a query's score, which starts at 0. */
GX_INLINE double
gx_inv_score_add(double score, const GxInvPart *part, int64_t points)
{
	return score + part->factor * gx_inv_part_score(part, points);
}

/* Whether a row ranks before another: by descending score, then by TID. */
GX_INLINE bool
gx_inv_ranks_before(double score, GxTid tid, double other_score, GxTid other_tid)
{
	return score > other_score || (score == other_score && tid < other_tid);
}

GX_END_C

#endif
