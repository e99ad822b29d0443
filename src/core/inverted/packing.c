/*
 * packing.c
 *	  Packs and unpacks many values at once, with the compiler's vector types.
 */
#include "core/inverted/packing.h"

GX_INV_HOT void
gx_inv_unpack_values(const uint32_t *words, uint32_t width, size_t first, size_t end, uint32_t base,
					 uint32_t shift, uint32_t *out)
{
	GxInvUnpacker unpacker;

	gx_inv_unpacker_init(&unpacker, words, width);
	for (size_t i = first; i < end; i += 8)
		gx_inv_unpack_eight(&unpacker, i, base, shift, out + i);
}

GX_INV_HOT void
gx_inv_unpack_frequencies(const uint32_t *planes, uint32_t width, uint32_t first, uint32_t end,
						  uint32_t *out)
{
	for (uint32_t i = first; i < end; i += 8)
	{
		GxInvEight bit = GX_INV_SLOTS + i % 32;
		GxInvEight extra = {0};

		for (uint32_t p = width; p-- > 0;)
			extra += extra + (planes[i / 32 * width + p] >> bit & 1);
		extra += 1;
		memcpy(out + i, &extra, sizeof(extra));
	}
}

/* Bits on their way to memory. Fewer than eight are pending between appends. */
typedef struct BitWriter
{
	uint8_t *at;
	uint64_t pending;
	uint32_t bits;
} BitWriter;

/* Appends up to 56 bits, and stores eight bytes. */
static inline void
append_bits(BitWriter *writer, uint64_t value, uint32_t width)
{
	writer->pending |= value << writer->bits;
	writer->bits += width;
	memcpy(writer->at, &writer->pending, sizeof(uint64_t));
	writer->at += writer->bits / 8;
	writer->pending >>= writer->bits & ~7u;
	writer->bits %= 8;
}

GX_INV_HOT size_t
gx_inv_pack_values(const uint32_t *values, size_t count, uint32_t base, uint32_t shift,
				   uint32_t width, uint32_t *out)
{
	BitWriter writer = {(uint8_t *) out};
	size_t i = 0;

#define CODE(at) ((uint64_t) ((values[at] - base) >> shift))
	for (; width <= 14 && i + 4 <= count; i += 4)
		append_bits(&writer,
					CODE(i) | CODE(i + 1) << width |
						(CODE(i + 2) | CODE(i + 3) << width) << 2 * width,
					4 * width);
	for (; width <= 28 && i + 2 <= count; i += 2)
		append_bits(&writer, CODE(i) | CODE(i + 1) << width, 2 * width);
	for (; i < count; i++)
		append_bits(&writer, CODE(i), width);
	append_bits(&writer, 0, 0);
	return GX_CEIL_DIV(count * width, 32);
}

GX_INV_HOT void
gx_inv_pack_frequencies(const uint32_t *frequencies, uint32_t count, uint32_t width,
						uint32_t *planes)
{
	for (uint32_t first = 0; first < count; first += 32)
	{
		uint32_t taken = GX_MIN(count - first, 32);

		for (uint32_t p = 0; p < width; p++)
		{
			uint32_t plane = 0;

			for (uint32_t i = 0; i < taken; i++)
				plane |= ((frequencies[(size_t) first + i] - 1) >> p & 1) << i;
			*planes++ = plane;
		}
	}
}
