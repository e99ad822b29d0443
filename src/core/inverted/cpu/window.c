/*
 * window.c
 *	  Lists the bits of a window's bitmap, with few branches that depend on them.
 */
#include "core/inverted/cpu/window.h"

/* So many words are skipped at once if they are all zero. */
#define STRIDE 16

/* Writes the offsets of a word's four lowest bits, of which some may be missing, and clears them.
 */
static inline uint64_t
list_four(uint64_t word, uint32_t base, uint16_t *offsets)
{
#pragma GCC unroll 4
	for (int i = 0; i < 4; i++, word &= word - 1)
		offsets[i] = (uint16_t) (base + gx_lowest_bit(word | (uint64_t) 1 << 63));
	return word;
}

GX_INV_HOT uint32_t
gx_inv_window_list(const GxInvWindow *window, const uint64_t *bits, uint16_t *offsets)
{
	uint16_t used[GX_INV_WINDOW_WORDS + 1];
	size_t nused = 0;
	uint32_t count = 0;

	for (size_t first = 0; first < window->words; first += STRIDE)
	{
		size_t end = GX_MIN(first + STRIDE, window->words);
		uint64_t any = end - first < STRIDE;

		if (!any)
		{
			for (size_t i = 0; i < STRIDE; i++)
				any |= bits[first + i];
		}
		for (size_t i = first; any != 0 && i < end; i++)
		{
			used[nused] = (uint16_t) i;
			nused += bits[i] != 0;
		}
	}
	for (size_t i = 0; i < nused; i++)
	{
		uint64_t word = bits[used[i]];
		uint16_t *out = offsets + count;

		count += gx_popcount(word);
		while ((word = list_four(word, used[i] * 64, out)) != 0)
			out += 4;
	}
	return count;
}
