/*
 * score.c
 *	  Turns BM25's statistics into the constants of a part.
 */
#include "core/inverted/score.h"

double
gx_inv_idf(uint64_t rows, uint64_t df)
{
	df = GX_MIN(df, rows);
	return log1p(((double) (rows - df) + 0.5) / ((double) df + 0.5));
}

void
gx_inv_part_init(GxInvPart *part, uint32_t column, double k1, double b, double avgdl,
				 const double *idfs, uint32_t count, float *weights)
{
	double largest = 0;
	int exponent;

	for (uint32_t i = 0; i < count; i++)
		largest = fmax(largest, fabs(idfs[i]));
	(void) frexp(largest * (k1 + 1) * count, &exponent);

	*part = (GxInvPart){.factor = 1,
						.unit = ldexp(1, GX_MAX(exponent, -900) - 62),
						.base = (float) (k1 * (1 - b)),
						.slope = avgdl > 0 ? (float) (k1 * b / avgdl) : 0,
						.column = column};
	for (uint32_t i = 0; i < count; i++)
		weights[i] = (float) (idfs[i] * (k1 + 1) / part->unit);
}
