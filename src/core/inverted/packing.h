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

typedef uint32_t GxInvEight __attribute__((vector_size(32)));

#define GX_INV_SLOTS ((GxInvEight){0, 1, 2, 3, 4, 5, 6, 7})

/* Slot i of the result is slot at[i] of from. */
#ifdef __clang__
#define GX_INV_PICK(from, at)                                                                      \
	((GxInvEight){(from)[(at)[0]], (from)[(at)[1]], (from)[(at)[2]], (from)[(at)[3]],              \
				  (from)[(at)[4]], (from)[(at)[5]], (from)[(at)[6]], (from)[(at)[7]]})
#else
#define GX_INV_PICK(from, at) __builtin_shuffle(from, at)
#endif

/* Eight values take width whole bytes, so each eight lie at the same bits of one load. */
typedef struct GxInvUnpacker
{
	GxInvEight low; /* the word in which each starts */
	GxInvEight bit;
	const uint8_t *bytes;
	uint32_t width;
} GxInvUnpacker;

static inline void
gx_inv_unpacker_init(GxInvUnpacker *unpacker, const uint32_t *words, uint32_t width)
{
	GxInvEight start = GX_INV_SLOTS * width;

	*unpacker = (GxInvUnpacker){start / 32, start % 32, (const uint8_t *) words, width};
}

/* Gives base + (value << shift) for the eight values from first, a multiple of 8. */
static inline void
gx_inv_unpack_eight(const GxInvUnpacker *unpacker, size_t first, uint32_t base, uint32_t shift,
					uint32_t *out)
{
	uint32_t mask = (uint32_t) (((uint64_t) 1 << unpacker->width) - 1);
	GxInvEight high = (unpacker->low + 1) % 8;
	GxInvEight values;

	memcpy(&values, unpacker->bytes + first / 8 * unpacker->width, sizeof(values));
	values = GX_INV_PICK(values, unpacker->low) >> unpacker->bit | GX_INV_PICK(values, high)
																	   << 1 << (31 - unpacker->bit);
	values = base + ((values & mask) << shift);
	memcpy(out, &values, sizeof(values));
}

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
