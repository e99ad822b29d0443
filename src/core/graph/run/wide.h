/*
 * wide.h
 *	  Exact sums of terms, which can be far wider than the count that they come to.
 */
#ifndef GX_CORE_GRAPH_RUN_WIDE_H
#define GX_CORE_GRAPH_RUN_WIDE_H

#include "core/graph/run/run.h"

#define GX_WIDE_LIMBS 10

/* An integer in two's complement. */
typedef struct GxWideCount
{
	uint32_t limbs[GX_WIDE_LIMBS];
} GxWideCount;

static inline void
gx_wide_overflow(void)
{
	gx_fail(GX_ERROR_OVERFLOW, "the number of matches is out of range for type bigint");
}

static inline void
gx_wide_add(GxWideCount *sum, const GxWideCount *value, int64_t times)
{
	__int128 carry = 0;

	for (int i = 0; i < GX_WIDE_LIMBS; i++)
	{
		carry += (__int128) value->limbs[i] * times + sum->limbs[i];
		sum->limbs[i] = (uint32_t) carry;
		carry >>= 32;
	}
}

/* Adds so many times the matches that a term's tally stands for. */
static inline void
gx_wide_add_term(GxWideCount *sum, const GxTerm *term, GxTally tally, int64_t times)
{
	GxWideCount value = {{(uint32_t) tally, (uint32_t) (tally >> 32), (uint32_t) (tally >> 64)}};

	if (tally >= GX_TALLY_HUGE)
		gx_wide_overflow();
	for (int i = 0; i < term->nfactors; i++)
		/* Adding factor - 1 times itself multiplies the value by the factor. */
		gx_wide_add(&value, &value, term->factors[i] - 1);
	gx_wide_add(sum, &value, times * term->coefficient);
}

/* A row's tally times the factors of the plan's only term, if it has one. */
static inline uint64_t
gx_tally_weight(const GxRun *run, GxTally tally)
{
	const GxTerm *term = run->plan.terms;

	for (int i = 0; run->plan.nterms > 0 && i < term->nfactors; i++)
		tally = gx_tally_multiply(tally, term->factors[i]);
	if (tally > INT64_MAX && !gx_run_has_flag(run, GX_GRAPH_SATURATE))
		gx_wide_overflow();
	return (uint64_t) GX_MIN(tally, INT64_MAX);
}

/* A sum as a bigint, divided by the order of a group unless that is NULL. */
static inline uint64_t
gx_wide_result(GxWideCount *sum, const GxGroup *group)
{
	for (int vertex = 0; group != NULL && vertex < group->nvertices; vertex++)
	{
		uint32_t divisor = gx_popcount(group->orbits[vertex]);
		uint64_t rest = 0;

		for (int i = GX_WIDE_LIMBS - 1; i >= 0 && divisor > 1; i--)
		{
			rest = rest << 32 | sum->limbs[i];
			sum->limbs[i] = (uint32_t) (rest / divisor);
			rest %= divisor;
		}

		/* The group permutes the embeddings without fixing any. */
		GX_ASSERT(rest == 0);
	}
	for (int i = 1; i < GX_WIDE_LIMBS; i++)
		if (sum->limbs[i] > (i == 1 ? INT32_MAX : 0))
			gx_wide_overflow();
	return (uint64_t) sum->limbs[1] << 32 | sum->limbs[0];
}

#endif
