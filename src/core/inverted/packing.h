/*
 * packing.h
 *	  Packs and unpacks many values at once, on the host.
 *
 * format.h defines the same codes one value at a time. These functions go eight at a time, so
 * every array has room for a multiple of eight, and they may load 32 bytes past what they read.
 */
#ifndef GX_INVERTED_PACKING_H
#define GX_INVERTED_PACKING_H

#include "core/base.h"

/* GX_HOT for an inner loop and the helpers that it calls. */
#define GX_INV_HOT GX_HOT __attribute__((flatten))

/* Sets out[i] to base + (value << shift), for the values from first, a multiple of 8, up to end. */
extern void gx_inv_unpack_values(const uint32_t *words, uint32_t width, size_t first, size_t end,
								 uint32_t base, uint32_t shift, uint32_t *out);

/* The same for the frequencies in a block's planes. */
extern void gx_inv_unpack_frequencies(const uint32_t *planes, uint32_t width, uint32_t first,
									  uint32_t end, uint32_t *out);

/*
 * Packs (value - base) >> shift for each value, and returns the number of words. out has room
 * for four words more.
 */
extern size_t gx_inv_pack_values(const uint32_t *values, size_t count, uint32_t base,
								 uint32_t shift, uint32_t width, uint32_t *out);

extern void gx_inv_pack_frequencies(const uint32_t *frequencies, uint32_t count, uint32_t width,
									uint32_t *planes);

#endif
