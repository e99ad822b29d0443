/*
 * window.h
 *	  A window of consecutive rows, and sets of its rows as bitmaps or as lists of offsets.
 */
#ifndef GX_INVERTED_WINDOW_H
#define GX_INVERTED_WINDOW_H

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/inverted/cursor.h"

/* A byte for each row of a window stays in the first-level cache. */
#define GX_INV_WINDOW_ROWS 32768
#define GX_INV_WINDOW_WORDS (GX_INV_WINDOW_ROWS / 64)

/* The room for a list of a window's offsets, which is written a few at a time. */
#define GX_INV_WINDOW_ROOM (GX_INV_WINDOW_ROWS + 4)

/* Rows from first, a multiple of 64, up to end. Offsets, and bits, count from first. */
typedef struct GxInvWindow
{
	uint32_t first;
	uint32_t begin; /* rows before this are left out */
	uint32_t end;
	uint32_t words;
} GxInvWindow;

/* Sets the bit of every row of a window. */
static inline void
gx_inv_window_fill(const GxInvWindow *window, uint64_t *bits)
{
	memset(bits, 0xFF, window->words * sizeof(uint64_t));
	bits[0] <<= window->begin - window->first;
	bits[window->words - 1] &= UINT64_MAX >> (-window->end % 64);
}

static inline uint32_t
gx_inv_window_count(const GxInvWindow *window, const uint64_t *bits)
{
	uint32_t count = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < window->words; i++)
		count += gx_popcount(bits[i]);
	return count;
}

/* Lists the offsets of the bits that are set, and returns how many there are. */
extern uint32_t gx_inv_window_list(const GxInvWindow *window, const uint64_t *bits,
								   uint16_t *offsets);

/* Sets the bits of some offsets, and clears the others. */
static inline void
gx_inv_window_mark(const GxInvWindow *window, const uint16_t *offsets, uint32_t count,
				   uint64_t *bits)
{
	memset(bits, 0, window->words * sizeof(uint64_t));
	for (uint32_t i = 0; i < count; i++)
		gx_bit_set(bits, offsets[i]);
}

/* Loops over the offsets of the bits set in a window's bitmap. The body may clear them. */
#define GX_INV_EACH_BIT(offset, window, bits)                                                      \
	for (uint64_t word_ = 0, offset; word_ < (window)->words; word_++)                             \
		for (uint64_t left_ = (bits)[word_];                                                       \
			 left_ != 0 && ((offset) = word_ * 64 + gx_lowest_bit(left_), true);                   \
			 left_ &= left_ - 1)

/* Clears a bit unless it is to be kept. */
static inline void
gx_inv_keep_bit(uint64_t *bits, uint32_t offset, bool keep)
{
	bits[offset / 64] &= ~((uint64_t) !keep << (offset % 64));
}

/* A bit for each of count flags, a multiple of 16 up to 64. A flag is a byte of ones or zeros. */
static inline uint64_t
gx_inv_flag_bits(const void *flags, int count)
{
	uint64_t word = 0;

#ifdef __SSE2__
#pragma GCC unroll 4
	for (int i = 0; i < count; i += 16)
		word |= (uint64_t) _mm_movemask_epi8(_mm_loadu_si128((const __m128i *) flags + i / 16))
				<< i;
#else
	/* The product gathers the low bits of eight bytes in its top byte. */
	for (int i = 0; i < count; i += 8)
	{
		uint64_t eight;

		memcpy(&eight, (const uint8_t *) flags + i, sizeof(eight));
		word |= (eight & 0x0101010101010101ull) * 0x0102040810204080ull >> 56 << i;
	}
#endif
	return word;
}

/* Runs a statement with Code as the type of an array's codes, which are whole bytes. */
#define GX_INV_BY_WIDTH(width, ...)                                                                \
	switch (width)                                                                                 \
	{                                                                                              \
		GX_INV_WIDTH_CASE(case 8, uint8_t, __VA_ARGS__)                                            \
		GX_INV_WIDTH_CASE(case 16, uint16_t, __VA_ARGS__)                                          \
		GX_INV_WIDTH_CASE(case 32, uint32_t, __VA_ARGS__)                                          \
		GX_INV_WIDTH_CASE(default, uint64_t, __VA_ARGS__)                                          \
	}
#define GX_INV_WIDTH_CASE(label, type, ...)                                                        \
	label:                                                                                         \
	{                                                                                              \
		typedef type Code;                                                                         \
		__VA_ARGS__;                                                                               \
		break;                                                                                     \
	}

/* The codes of an array from a window's first row on. They have been touched. */
static inline const void *
gx_inv_window_codes(const GxInvReader *reader, const GxInvArray *array, const GxInvWindow *window)
{
	gx_inv_touch(reader, array, window->first, window->end - 1);
	return reader->segment->data.bytes + array->offset + (size_t) window->first * array->width / 8;
}

#endif
