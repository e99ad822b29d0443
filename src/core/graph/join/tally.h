/*
 * tally.h
 *	  Counts that saturate.
 *
 * A term can exceed bigint while the sum of the terms does not, so tallies are wider. They stop at
 * GX_TALLY_HUGE, which leaves room to add 2^32 of them, or to multiply one by 32 bits.
 */
#ifndef GX_CORE_GRAPH_JOIN_TALLY_H
#define GX_CORE_GRAPH_JOIN_TALLY_H

#include "core/bits.h"

/* Job memory is aligned to 8 only. */
typedef unsigned __int128 GxTally __attribute__((aligned(8)));

#define GX_TALLY_BITS 95
#define GX_TALLY_HUGE ((GxTally) 1 << GX_TALLY_BITS)

GX_INLINE GxTally
gx_tally_clamp(GxTally tally)
{
	return tally < GX_TALLY_HUGE ? tally : GX_TALLY_HUGE;
}

GX_INLINE int
gx_tally_width(GxTally tally)
{
	uint64_t high = (uint64_t) (tally >> 64);

	return high != 0 ? 64 + gx_bit_width(high) : gx_bit_width((uint64_t) tally);
}

GX_INLINE GxTally
gx_tally_multiply(GxTally a, GxTally b)
{
	if ((uint64_t) ((a | b) >> 64) == 0)
		return gx_tally_clamp((GxTally) (uint64_t) a * (uint64_t) b);
	if (a != 0 && b != 0 && gx_tally_width(a) + gx_tally_width(b) > 128)
		return GX_TALLY_HUGE;
	return gx_tally_clamp(a * b);
}

/* The number of ways to choose some of count things. */
GX_INLINE GxTally
gx_tally_choose(uint32_t count, uint32_t chosen)
{
	GxTally ways = count;

	if (chosen > count)
		return 0;
	for (uint32_t i = 1; i < chosen && ways < GX_TALLY_HUGE; i++)
	{
		/* Each partial product is a binomial, so the division is exact. A narrow one is faster. */
		ways *= count - i;
		if (i == 1)
			ways >>= 1;
		else
			ways = (uint64_t) (ways >> 64) == 0 ? (uint64_t) ways / (i + 1) : ways / (i + 1);
	}
	return gx_tally_clamp(ways);
}

#endif
