/*
 * accumulator.h
 *	  Adds up a coarse bound on each row's score, in one byte, to find the few rows worth scoring.
 *
 * A row's level is the sum of what the terms that it holds, and the probes that it passes, add.
 * Sums stop at GX_INV_TOP_LEVEL, which stands for any higher one.
 */
#ifndef GX_INVERTED_ACCUMULATOR_H
#define GX_INVERTED_ACCUMULATOR_H

#include "core/inverted/cpu/lists.h"

#define GX_INV_TOP_LEVEL 255

/* A posting adds one level for a frequency of 1, another for 2, and a third for more. */
#define GX_INV_GRADES 3

/* Visiting more offsets than this is slower than a pass over all the levels. */
#define GX_INV_ACCUMULATOR_LOG 1024

typedef struct GxInvAccumulator
{
	/* The offsets that were added to, unless their number reaches GX_INV_ACCUMULATOR_LOG. */
	uint32_t nlogged;
	uint32_t log[GX_INV_ACCUMULATOR_LOG + GX_INV_BLOCK_ROWS];
	uint8_t levels[GX_INV_WINDOW_ROWS] __attribute__((aligned(64)));
} GxInvAccumulator;

/* The power of two that turns a positive score into a level in the upper half of the range. */
static inline double
gx_inv_level_scale(double score)
{
	int exponent;

	(void) frexp(score, &exponent);
	return ldexp(score * ldexp(1, 8 - exponent) < GX_INV_TOP_LEVEL - 1 ? 1 : 0.5, 8 - exponent);
}

/* The lowest level, from 1, that is not below a number. */
static inline uint8_t
gx_inv_level(double number)
{
	double clamped = number < GX_INV_TOP_LEVEL ? GX_MAX(number, 1) : GX_INV_TOP_LEVEL;

	return (uint8_t) ((int) clamped + ((int) clamped < clamped));
}

/* The bits of the 64 levels from some on that reach least. */
static inline uint64_t
gx_inv_reaching(const uint8_t *levels, uint8_t least)
{
	uint8_t flags[64];

	for (int i = 0; i < 64; i++)
		flags[i] = -(levels[i] >= least);
	return gx_inv_flag_bits(flags, 64);
}

/* Readies an accumulator for windows of up to so many rows, a multiple of 64. */
static inline void
gx_inv_accumulator_init(GxInvAccumulator *accumulator, uint32_t rows)
{
	accumulator->nlogged = 0;
	memset(accumulator->levels, 0, rows);
}

/*
 * Adds the postings of the cursor's block that lie in the window, and moves past them. alone says
 * that the accumulator has been given no other list.
 */
extern void gx_inv_accumulate_block(GxInvAccumulator *accumulator, GxInvCursor *cursor,
									const GxInvWindow *window, const uint8_t grades[GX_INV_GRADES],
									bool alone);

/* The same for the levels of a larger window, which the caller holds. */
extern void gx_inv_raise_levels(uint8_t *levels, GxInvCursor *cursor, const GxInvWindow *window,
								const uint8_t grades[GX_INV_GRADES]);

/* Adds a level to the rows whose codes, from the window's first row on, lie in a range. */
extern void gx_inv_accumulate_range(GxInvAccumulator *accumulator, const GxInvWindow *window,
									const void *codes, uint32_t width, GxInvRange range,
									uint8_t level);

/* Lists the rows that reach a level, with their own, and returns how many. Clears all levels. */
extern uint32_t gx_inv_accumulator_drain(GxInvAccumulator *accumulator, const GxInvWindow *window,
										 uint8_t least, uint16_t *offsets, uint8_t *levels);

#endif
