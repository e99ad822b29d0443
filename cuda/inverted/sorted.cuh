/*
 * sorted.cuh
 *	  Ranks one row of a sorted search by its keys; see core/inverted/order.h.
 */
#ifndef GX_INVERTED_SORTED_CUH
#define GX_INVERTED_SORTED_CUH

#include "inverted/inputs.cuh"
#include "inverted/top.cuh"

/* Whether a row has points that count. */
static __device__ inline bool
gx_inv_row_scores(const GxInvSearch &search, const int64_t *points)
{
	double sum = 0;

	for (uint32_t p = 0; p < search.query.nparts; p++)
		sum = gx_inv_score_add(sum, &search.parts[p], points[p]);
	return sum > 0;
}

/* Gives a row its highest rank. Returns false if it fails a condition. The interpreter is large. */
static __device__ __attribute__((noinline)) bool
gx_inv_rank_row(const GxInvSearch &search, const int64_t *points, GxInvScored *scored)
{
	GxInterval inputs[GX_PROGRAM_MAX_INPUTS];
	GxInvRank rank;

	gx_inv_device_inputs(search, scored->s, scored->row, points, inputs);
	if (!gx_inv_rank_inputs(&search.query, search.expressions, search.instructions, inputs, &rank))
		return false;
	scored->score = rank.score;
	scored->tie = rank.tie;
	return true;
}

#endif
