/*
 * bounds.h
 *	  The most that a term can add to a row's score, and to its level in the accumulator.
 */
#ifndef GX_INVERTED_BOUNDS_H
#define GX_INVERTED_BOUNDS_H

#include "core/inverted/cpu/ranker.h"

/* These cover the rounding of sums, and of single precision. */
#define GX_INV_SUM_MARGIN (1 + 1e-9)
#define GX_INV_FLOAT_MARGIN 1.00001f

/* Whether a score is its points times a power of two, so that bounds need no margin. */
static inline bool
gx_inv_is_plain(const GxInvRanker *ranker)
{
	return ranker->scope.query->nparts == 1 && ranker->parts->factor == 1;
}

/*
 * The score of some points, rounded up so that sums of such scores bound the score of the summed
 * points. For a plain query those sums are exact, so that a tie with the threshold can be seen.
 */
static inline double
gx_inv_score_bound(const GxInvRanker *ranker, const GxInvScorer *scorer, float saturation)
{
	int64_t points = (int64_t) (scorer->weight * saturation);

	return gx_inv_score_add(0, scorer->part, (points + 4095) & -4096) *
		   (gx_inv_is_plain(ranker) ? 1 : GX_INV_SUM_MARGIN);
}

/* A term's level at a saturation of 1, before rounding. */
static inline float
gx_inv_whole_level(const GxInvRanker *ranker, const GxInvScorer *scorer, double scale)
{
	double level = gx_inv_score_bound(ranker, scorer, 1) * scale;

	return (float) (level < 1e30 ? level : 1e30) *
		   (gx_inv_is_plain(ranker) ? 1 : GX_INV_FLOAT_MARGIN);
}

/* Sets the levels of a block's grades, from that whole level, and returns the highest. */
static inline uint8_t
gx_inv_grade_block(const GxInvPart *part, float whole, GxInvBound bound, uint8_t *grades)
{
	float saturations[GX_INV_GRADES];
	uint8_t highest = 0;

	gx_inv_bound_saturations(part, bound, saturations);
	for (int i = 0; i < GX_INV_GRADES; i++)
	{
		grades[i] = gx_inv_level(whole * saturations[i]);
		highest = GX_MAX(highest, grades[i]);
	}
	return highest;
}

#endif
