/*
 * signature.h
 *	  A string's characters in one word, which bounds its edit distance from another.
 *
 * Characters fall into 32 classes. The low half of a signature has the classes that occur, and the
 * high half those that occur twice. An edit takes away at most one character and adds at most one.
 */
#ifndef GX_INVERTED_SIGNATURE_H
#define GX_INVERTED_SIGNATURE_H

#include "core/inverted/reader.h"
#include "core/inverted/verify.h"

/* canceled is as for gx_inv_canceled. */
GX_INLINE uint64_t
gx_inv_signature(GxInvText text, const volatile int *canceled)
{
	uint32_t once = 0;
	uint32_t twice = 0;

	for (uint32_t at = 0, length = 1; at < text.size; length++)
	{
		uint32_t bit = 1u << gx_inv_next_character(text.bytes, text.size, &at) % 32;

		twice |= once & bit;
		once |= bit;
		if (length % GX_INV_UNWATCHED_BYTES == 0 && gx_inv_canceled(canceled))
			break;
	}
	return once | (uint64_t) twice << 32;
}

/* No closer can two strings be, of which the second has so many characters more. */
GX_INLINE int32_t
gx_inv_signature_distance(uint64_t signature, uint64_t other, int32_t longer)
{
	return GX_MAX(gx_popcount(signature & ~other) + GX_MAX(longer, 0),
				  gx_popcount(other & ~signature) - GX_MIN(longer, 0));
}

#endif
