/*
 * window.c
 *	  Lists the bits of a window's bitmap, with few branches that depend on them.
 */
#include "core/inverted/cpu/window.h"

/*
 * Writes the offsets of a word's four lowest bits, of which some may be missing, and clears them.
 */
static inline uint64_t
list_four(uint64_t word, uint32_t base, uint16_t *offsets)
{
#pragma GCC unroll 4
	for (int i = 0; i < 4; i++, word &= word - 1)
		offsets[i] = (uint16_t) (base + gx_lowest_bit(word | (uint64_t) 1 << 63));
	return word;
}

/* A bit for each of up to 64 words that is not zero. */
static inline uint64_t
used_words(const uint64_t *words, size_t count)
{
	uint8_t flags[64];
	uint64_t used = 0;

	if (count < 64)
	{
		for (size_t i = 0; i < count; i++)
			used |= (uint64_t) (words[i] != 0) << i;
		return used;
	}
	for (size_t i = 0; i < 64; i++)
		flags[i] = -(((uint32_t) words[i] | (uint32_t) (words[i] >> 32)) != 0);
	return gx_inv_flag_bits(flags, 64);
}

GX_INV_HOT uint32_t
gx_inv_window_list(const GxInvWindow *window, const uint64_t *bits, uint16_t *offsets)
{
	uint32_t count = 0;

	for (uint32_t first = 0; first < window->words; first += 64)
	{
		for (uint64_t used = used_words(bits + first, window->words - first); used != 0;
			 used &= used - 1)
		{
			uint32_t number = first + gx_lowest_bit(used);
			uint64_t word = bits[number];
			uint16_t *out = offsets + count;

			count += gx_popcount(word);
			while ((word = list_four(word, number * 64, out)) != 0)
				out += 4;
		}
	}
	return count;
}
