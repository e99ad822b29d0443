/*
 * pglz.c
 *	  Decodes pglz, PostgreSQL's default compression, with few branches that depend on the text.
 *
 * Each bit of a control byte tells whether the next item is a literal byte or a match: twelve bits
 * of distance back into the output, and four of length, which a third byte may add to. In prose the
 * two alternate at random, so a decoder that branches on each bit mostly recovers from
 * mispredictions. This one takes a run of literals and a match at a time. Both are copies of a
 *fixed size, whose excess later items overwrite.
 */
#include "core/pglz.h"

#include "core/bits.h"

#define ITEMS 8
#define LEAST_MATCH 3
#define EXTENDED_MATCH (LEAST_MATCH + 15)
#define SHORT_MATCH 16

GX_STATIC_ASSERT(GX_PGLZ_SLACK >= EXTENDED_MATCH + UINT8_MAX);

static inline void
copy_match(uint8_t *to, size_t distance, size_t length)
{
	if (length <= SHORT_MATCH && length <= distance)
	{
		memmove(to, to - distance, SHORT_MATCH);
		return;
	}

	/* A match may reach into its own output, which then repeats. */
	for (; length > distance; to += distance, length -= distance, distance *= 2)
		memcpy(to, to - distance, distance);
	memcpy(to, to - distance, length);
}

bool
gx_pglz_decode(const uint8_t *in, size_t in_size, uint8_t *out, size_t size)
{
	const uint8_t *end = in + in_size;
	size_t done = 0;

	/* The bit above the items' own marks their end. */
	for (uint64_t control = *in++ | 1 << ITEMS; in < end && done < size;)
	{
		size_t literals = GX_MIN((size_t) gx_lowest_bit(control), (size_t) (end - in));
		size_t distance, length;

		memcpy(out + done, in, ITEMS);
		in += literals;
		done += literals;
		control >>= literals;
		if (in == end || done >= size)
			break;
		if (control == 1)
		{
			control = *in++ | 1 << ITEMS;
			continue;
		}
		control >>= 1;
		distance = (size_t) (in[0] & 0xF0) << 4 | in[1];
		length = (in[0] & 0x0F) + LEAST_MATCH;
		in += 2;
		if (length == EXTENDED_MATCH)
			length += *in++;
		if (distance == 0 || distance > done)
			return false;
		copy_match(out + done, distance, length);
		done += length;
	}
	return in == end && done == size;
}
