/*
 * lists.h
 *	  Reads a posting list within a window: all its rows there, or only those of some candidates.
 */
#ifndef GX_INVERTED_LISTS_H
#define GX_INVERTED_LISTS_H

#include "core/inverted/cpu/window.h"

/*
 * Unpacks the offsets in a window of the rows of the cursor's block, from its posting on, and
 * returns the first posting past the window. Even in a damaged block they lie in the window.
 */
static inline uint32_t
gx_inv_read_offsets(const GxInvCursor *cursor, const GxInvWindow *window, uint32_t *offsets)
{
	GxInvUnpacker unpacker;
	uint32_t base = cursor->block.first_row - window->first;
	uint32_t last = window->end - window->first - 1;
	size_t stop = cursor->shape.count;
	size_t at = cursor->posting / 8 * 8;

	/* A list's blocks lie one after another. */
	for (size_t ahead = 512; ahead < 768; ahead += 64)
		__builtin_prefetch((const uint8_t *) cursor->words + ahead);
	gx_inv_unpacker_init(&unpacker, cursor->words, cursor->shape.row_width);
	for (; at < stop; at += 8)
	{
		uint32_t eight[8];

		gx_inv_unpack_eight(&unpacker, at, base, 0, eight);
		for (size_t i = 0; i < 8; i++)
			offsets[at + i] = GX_MIN(eight[i], last);
		if (cursor->block.last_row >= window->end && (at + 8 >= stop || eight[7] > last))
		{
			size_t end = GX_MIN(at + 8, stop);

			stop = GX_MAX(at, cursor->posting + 1);
			for (size_t i = stop; i < end; i++)
				stop += eight[i - at] <= last;
			break;
		}
	}
	return (uint32_t) stop;
}

/* The last posting of a block whose row is not above one, or the first. It takes no branch. */
static inline uint32_t
gx_inv_last_posting(const uint32_t *words, const GxInvShape *shape, uint32_t first_row,
					uint32_t row)
{
	uint32_t posting = 0;

	for (uint32_t left = shape->count; left > 1; left -= left / 2)
		posting +=
			left / 2 & -(uint32_t) (gx_inv_row(words, shape, first_row, posting + left / 2) <= row);
	return posting;
}

/* Sets the bits of a list's rows, in a window that may be larger than usual. */
extern void gx_inv_mark_list(GxInvCursor *cursor, const GxInvWindow *window, uint64_t *bits);

/* Adds one to the counts of a list's rows. */
extern void gx_inv_count_list(GxInvCursor *cursor, const GxInvWindow *window, uint32_t *counts);
extern void gx_inv_tally_list(GxInvCursor *cursor, const GxInvWindow *window, uint8_t *counts);

/* Blocks are asked of memory this many at a time. */
#define GX_INV_FINDER_BLOCKS 16

/* Finds, a block at a time, the postings of some rows of a window. */
typedef struct GxInvFinder
{
	GxInvCursor *cursor;
	const GxInvWindow *window;
	const uint64_t *bits;
	const uint16_t *next; /* the candidates that have no block yet */
	const uint16_t *end;

	/* The blocks ahead, each with its candidates. */
	uint32_t done;
	uint32_t nblocks;
	uint32_t blocks[GX_INV_FINDER_BLOCKS];
	const uint16_t *starts[GX_INV_FINDER_BLOCKS + 1];

	/* What the cursor's block holds of them. */
	uint32_t count;
	uint16_t offsets[GX_INV_BLOCK_ROWS + 1];
	uint8_t postings[GX_INV_BLOCK_ROWS + 1];
} GxInvFinder;

/* The candidates come both as a bitmap and as ascending offsets, which may be a stretch of it. */
static inline void
gx_inv_finder_init(GxInvFinder *finder, GxInvCursor *cursor, const GxInvWindow *window,
				   const uint64_t *bits, const uint16_t *offsets, uint32_t count)
{
	finder->cursor = cursor;
	finder->window = window;
	finder->bits = bits;
	finder->next = offsets;
	finder->end = cursor->row < window->end ? offsets + count : offsets;
	finder->done = finder->nblocks = 0;
}

/* Moves the cursor to the next block that holds a candidate; false if there is none. */
extern bool gx_inv_finder_next(GxInvFinder *finder);

#endif
