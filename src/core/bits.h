/*
 * bits.h
 *	  Bit counting, bitmaps, bit-packed arrays and integer mixing, for host and device.
 */
#ifndef GX_BITS_H
#define GX_BITS_H

#include "core/base.h"

#define GX_BITMAP_WORDS(bits) GX_CEIL_DIV((uint64_t) (bits), 64)

GX_INLINE int
gx_popcount(uint64_t word)
{
#ifdef __CUDA_ARCH__
	return __popcll(word);
#else
	return __builtin_popcountll(word);
#endif
}

/* The position of the lowest set bit of a word that is not zero. */
GX_INLINE int
gx_lowest_bit(uint64_t word)
{
#ifdef __CUDA_ARCH__
	return __ffsll((long long) word) - 1;
#else
	return __builtin_ctzll(word);
#endif
}

/* The number of bits needed to write value; 0 for 0. */
GX_INLINE int
gx_bit_width(uint64_t value)
{
#ifdef __CUDA_ARCH__
	return 64 - __clzll((long long) value);
#else
	return value == 0 ? 0 : 64 - __builtin_clzll(value);
#endif
}

GX_INLINE bool
gx_bit_test(const uint64_t *bitmap, uint64_t bit)
{
	return (bitmap[bit / 64] >> (bit % 64) & 1) != 0;
}

GX_INLINE void
gx_bit_set(uint64_t *bitmap, uint64_t bit)
{
	bitmap[bit / 64] |= (uint64_t) 1 << (bit % 64);
}

/* Reads width bits, 0 to 64, starting at a bit offset. Touches only the words that hold them. */
GX_INLINE uint64_t
gx_bits_get(const uint64_t *words, uint64_t bit, int width)
{
	int shift = (int) (bit % 64);
	uint64_t value;

	if (width == 0)
		return 0;
	value = words[bit / 64] >> shift;
	if (shift + width > 64)
		value |= words[bit / 64 + 1] << (64 - shift);
	return value & (~(uint64_t) 0 >> (64 - width));
}

/* Writes a value that fits in width bits into words that are still zero there. */
GX_INLINE void
gx_bits_put(uint64_t *words, uint64_t bit, int width, uint64_t value)
{
	int shift = (int) (bit % 64);

	if (width == 0)
		return;
	words[bit / 64] |= value << shift;
	if (shift + width > 64)
		words[bit / 64 + 1] |= value >> (64 - shift);
}

/* A bijection that spreads every input bit over the output (the SplitMix64 finalizer). */
GX_INLINE uint64_t
gx_mix(uint64_t value)
{
	value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9ull;
	value = (value ^ (value >> 27)) * 0x94D049BB133111EBull;
	return value ^ (value >> 31);
}

/* Folds one more word into a 128-bit digest. */
GX_INLINE GxId
gx_id_extend(GxId id, uint64_t word)
{
	GxId next;

	next.high = gx_mix(id.high ^ word) + id.low;
	next.low = gx_mix(id.low + 0x9E3779B97F4A7C15ull + word) ^ gx_mix(next.high);
	return next;
}

/* Folds in a string, and its size. */
static inline GxId
gx_id_of_bytes(GxId id, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size; done += sizeof(uint64_t))
	{
		uint64_t word = 0;

		if (size - done >= sizeof(word))
			memcpy(&word, (const char *) bytes + done, sizeof(word));
		else
			memcpy(&word, (const char *) bytes + done, size - done);
		id = gx_id_extend(id, word);
	}
	return gx_id_extend(id, size);
}

/* Folds another digest, or an id, into a digest. */
GX_INLINE GxId
gx_id_join(GxId id, GxId other)
{
	return gx_id_extend(gx_id_extend(id, other.high), other.low);
}

#define GX_DIGEST_CHAINS 4

/*
 * Folds in a long string. Its words go to several digests, which the processor overlaps. Each
 * starts from the id, so that where that is secret, nobody can work out two strings that collide.
 */
static inline GxId
gx_id_of_long_bytes(GxId id, const void *bytes, size_t size)
{
	GxId chains[GX_DIGEST_CHAINS] = {id, id, id, id};
	uint64_t words[GX_DIGEST_CHAINS];
	size_t done = 0;

	for (; size - done >= sizeof(words); done += sizeof(words))
	{
		memcpy(words, (const char *) bytes + done, sizeof(words));
		for (int chain = 0; chain < GX_DIGEST_CHAINS; chain++)
			chains[chain] = gx_id_extend(chains[chain], words[chain]);
	}
	for (int chain = 0; done > 0 && chain < GX_DIGEST_CHAINS; chain++)
		id = gx_id_join(id, chains[chain]);
	return gx_id_of_bytes(id, (const char *) bytes + done, size - done);
}

#endif
