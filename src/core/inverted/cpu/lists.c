/*
 * lists.c
 *	  Reads a posting list within a window: all its rows there, or only those of some candidates.
 */
#include "core/inverted/cpu/lists.h"

/* A block with more candidates than this is unpacked, not searched for each. */
#define MOST_SEARCHES 6

GX_INV_HOT void
gx_inv_mark_list(GxInvCursor *cursor, const GxInvWindow *window, uint64_t *restrict bits)
{
	uint32_t offsets[GX_INV_BLOCK_ROWS];
	uint32_t masks[GX_INV_BLOCK_ROWS];
	uint32_t *words = (uint32_t *) bits;

	for (gx_inv_cursor_seek(cursor, window->begin); cursor->row < window->end;)
	{
		size_t stop = gx_inv_read_offsets(cursor, window, offsets);
		size_t first = cursor->posting;
		size_t stride = (stop - first) / 4;

		for (size_t i = first / 8 * 8; i < GX_ROUND_UP(stop, 8); i++)
		{
			masks[i] = 1u << offsets[i] % 32;
			offsets[i] /= 32;
		}

		/* Neighbours may share a word, and would wait for one another. */
		for (size_t i = first; i < first + stride; i++)
		{
#pragma GCC unroll 4
			for (size_t slot = 0; slot < 4; slot++)
				words[offsets[i + slot * stride]] |= masks[i + slot * stride];
		}
		for (size_t i = first + 4 * stride; i < stop; i++)
			words[offsets[i]] |= masks[i];
		gx_inv_cursor_step_to(cursor, stop);
	}
}

#define COUNT_ROWS(cursor, window, counts)                                                         \
	for (gx_inv_cursor_seek(cursor, (window)->begin); (cursor)->row < (window)->end;)              \
	{                                                                                              \
		uint32_t offsets[GX_INV_BLOCK_ROWS];                                                       \
		size_t stop = gx_inv_read_offsets(cursor, window, offsets);                                \
                                                                                                   \
		_Pragma("GCC unroll 4") for (size_t i = (cursor)->posting; i < stop;                       \
									 i++)(counts)[offsets[i]]++;                                   \
		gx_inv_cursor_step_to(cursor, stop);                                                       \
	}

GX_INV_HOT void
gx_inv_count_list(GxInvCursor *cursor, const GxInvWindow *window, uint32_t *restrict counts)
{
	COUNT_ROWS(cursor, window, counts);
}

GX_INV_HOT void
gx_inv_tally_list(GxInvCursor *cursor, const GxInvWindow *window, uint8_t *restrict counts)
{
	COUNT_ROWS(cursor, window, counts);
}

/* The first of some offsets, after the first, whose row lies past last; end if there is none. */
static inline const uint16_t *
skip_candidates(const uint16_t *at, const uint16_t *end, uint32_t last)
{
	if (++at == end || *at > last)
		return at;
	for (size_t count = GX_MIN(end - at, last - at[-1]); count > 0; count /= 2)
		at += (count - count / 2) & -(size_t) (at[count / 2] <= last);
	return at;
}

/* Finds the blocks of the next candidates, and starts to fetch them. */
static inline void
plan_blocks(GxInvFinder *finder)
{
	const GxInvCursor *cursor = finder->cursor;
	uint32_t first = finder->window->first;
	uint32_t count = 0;

	for (uint32_t number = cursor->number;
		 finder->next < finder->end && count < GX_INV_FINDER_BLOCKS; number++)
	{
		const GxInvBlock *block = &cursor->block;

		if (cursor->table != NULL)
		{
			number = gx_inv_cursor_find_block(cursor, number, first + *finder->next);
			block = &cursor->table[number];
		}
		if (number >= cursor->nblocks)
		{
			finder->end = finder->next;
			break;
		}
		for (size_t at = 0; at < 256; at += 64)
			__builtin_prefetch(cursor->segment->data.bytes + gx_inv_shape(block->place).offset +
							   at);
		finder->blocks[count] = number;
		finder->starts[count++] = finder->next;
		finder->next = skip_candidates(finder->next, finder->end, block->last_row - first);
	}
	finder->starts[count] = finder->next;
	finder->nblocks = count;
	finder->done = 0;
}

/* Searches the cursor's block for each candidate. No search waits for the one before. */
static inline uint32_t
search_block(GxInvFinder *finder, const uint16_t *candidate, const uint16_t *end)
{
	const GxInvCursor *cursor = finder->cursor;
	const GxInvShape shape = cursor->shape;
	uint32_t base = cursor->block.first_row;
	uint32_t count = 0;

	for (; candidate < end; candidate++)
	{
		uint32_t row = finder->window->first + *candidate;
		uint32_t posting = gx_inv_last_posting(cursor->words, &shape, base, row);

		finder->offsets[count] = *candidate;
		finder->postings[count] = (uint8_t) posting;
		count += gx_inv_row(cursor->words, &shape, base, posting) == row;
	}
	return count;
}

/* Tests each posting of the cursor's block, from one offset to another, against the bitmap. */
static inline uint32_t
scan_block(GxInvFinder *finder, uint32_t low, uint32_t high)
{
	GxInvCursor *cursor = finder->cursor;
	GxInvWindow stretch = {finder->window->first, .end = finder->window->first + high + 1};
	const uint64_t *bits = finder->bits;
	uint32_t offsets[GX_INV_BLOCK_ROWS];
	uint32_t count = 0;
	uint32_t stop;

	if (gx_inv_cursor_seek(cursor, stretch.first + low) >= stretch.end)
		return 0;
	stop = gx_inv_read_offsets(cursor, &stretch, offsets);
	for (uint32_t i = cursor->posting; i < stop; i++)
	{
		finder->postings[count] = (uint8_t) i;
		count += gx_bit_test(bits, offsets[i]);
	}
	for (uint32_t i = 0; i < count; i++)
	{
		finder->offsets[i] = (uint16_t) offsets[finder->postings[i]];
		gx_inv_expect(finder->offsets[i] >= low);
		low = finder->offsets[i] + 1;
	}
	return count;
}

GX_INV_HOT bool
gx_inv_finder_next(GxInvFinder *finder)
{
	do
	{
		const uint16_t *first, *end;

		if (finder->done == finder->nblocks)
			plan_blocks(finder);
		if (finder->nblocks == 0)
			return false;
		if (finder->blocks[finder->done] > finder->cursor->number)
			gx_inv_cursor_enter(finder->cursor, finder->blocks[finder->done]);
		first = finder->starts[finder->done];
		end = finder->starts[++finder->done];
		finder->count = end - first <= MOST_SEARCHES ? search_block(finder, first, end)
													 : scan_block(finder, *first, end[-1]);
	} while (finder->count == 0);
	return true;
}
