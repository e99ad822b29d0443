/*
 * entry.cuh
 *	  Enters a row that a dense screen has let through.
 */
#ifndef GX_INVERTED_VECTORS_ENTRY_CUH
#define GX_INVERTED_VECTORS_ENTRY_CUH

#include "inverted/vectors/search.cuh"

/* A live row that may reach a needle's floor, unless the needle only fills up its team. */
struct GxVecPassed
{
	uint32_t q;
	uint32_t place;
	float reach;

	/* coded has the needles for the row's segment. */
	__device__ void enter(const GxVecWave &wave, const GxVecCoded *coded) const
	{
		if (q >= wave.count)
			return;

		const GxVecSearch &search = wave.searches[q];
		double key = reach + coded[q].offset;

		if ((search.admitted == nullptr || (search.admitted[place / 32] >> place % 32 & 1)) &&
			!(gx_vec_is_past_numbers(&search.query) && isfinite(key)))
			wave.add_entry(q, {gx_vec_above(key), place});
	}
};

#endif
