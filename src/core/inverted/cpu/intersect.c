/*
 * intersect.c
 *	  Intersects lists outright, when the rarest has too few rows to be worth a window's bitmaps.
 *
 * The rarest list's rows are the candidates, and each other list in turn is searched for those that
 * are left (small versus small). No search has a branch or waits for the one before.
 */
#include "core/inverted/cpu/lists.h"
#include "core/inverted/cpu/operand.h"

#define BATCH_ROWS 1024

/* A block with more candidates than this is unpacked before it is searched. */
#define MOST_SEARCHES 4

typedef uint32_t Four __attribute__((vector_size(16), aligned(4), may_alias));

static inline bool
sixteen_hold(const uint32_t *rows, uint32_t sought)
{
	const Four *fours = (const Four *) rows;
	Four equal = (Four) ((fours[0] == sought) | (fours[1] == sought) | (fours[2] == sought) |
						 (fours[3] == sought));

	return gx_inv_flag_bits(&equal, 16) != 0;
}

/* Keeps those of some rows, up to the last of the cursor's block, that it holds. */
static inline const uint32_t *
search_packed(const GxInvCursor *cursor, const uint32_t *row, const uint32_t *end, uint32_t **kept)
{
	uint32_t base = cursor->block.first_row;

	for (; row < end && *row <= cursor->block.last_row; row++)
	{
		uint32_t sought = *row;
		uint32_t posting = gx_inv_last_posting(cursor->words, &cursor->shape, base, sought);

		**kept = sought;
		*kept += gx_inv_row(cursor->words, &cursor->shape, base, posting) == sought;
	}
	return row;
}

static inline const uint32_t *
search_unpacked(const GxInvCursor *cursor, const uint32_t *row, const uint32_t *end,
				uint32_t **kept)
{
	uint32_t block[GX_INV_BLOCK_ROWS];
	uint32_t last_row = cursor->block.last_row;
	uint32_t *out = *kept;
	GxInvUnpacker unpacker;

	gx_inv_unpacker_init(&unpacker, cursor->words, cursor->shape.row_width);
	for (size_t at = 0; at < cursor->shape.count; at += 8)
		gx_inv_unpack_eight(&unpacker, at, cursor->block.first_row, 0, block + at);
	for (size_t at = cursor->shape.count; at < GX_INV_BLOCK_ROWS; at++)
		block[at] = GX_INV_END;
	for (; row < end && *row <= last_row; row++)
	{
		uint32_t sought = *row;
		const uint32_t *group = block;

#pragma GCC unroll 4
		for (size_t step = GX_INV_BLOCK_ROWS / 2; step >= 16; step /= 2)
			group += step & -(size_t) (group[step] <= sought);
		*out = sought;
		out += sixteen_hold(group, sought);
	}
	*kept = out;
	return row;
}

/* Keeps the rows that a list holds, and returns how many those are. */
static inline uint32_t
keep_listed(GxInvCursor *cursor, uint32_t *rows, uint32_t count)
{
	const uint32_t *end = rows + count;
	uint32_t *kept = rows;

	for (const uint32_t *row = rows; row < end && cursor->row != GX_INV_END;)
	{
		if (*row > cursor->block.last_row)
			gx_inv_cursor_enter(cursor, gx_inv_cursor_find_block(cursor, cursor->number + 1, *row));
		else if (end - row > MOST_SEARCHES && row[MOST_SEARCHES] <= cursor->block.last_row)
			row = search_unpacked(cursor, row, end, &kept);
		else
			row = search_packed(cursor, row, end, &kept);
	}
	return (uint32_t) (kept - rows);
}

/* Reads about BATCH_ROWS of a list's next rows in the scope. */
static inline uint32_t
read_rows(const GxInvScope *scope, GxInvCursor *cursor, uint32_t *rows)
{
	GxInvWindow all = {.end = scope->end};
	uint32_t count = 0;

	while (count < BATCH_ROWS && cursor->row < scope->end)
	{
		uint32_t block[GX_INV_BLOCK_ROWS];
		uint32_t stop = gx_inv_read_offsets(cursor, &all, block);

		memcpy(rows + count, block + cursor->posting, (stop - cursor->posting) * sizeof(uint32_t));
		count += stop - cursor->posting;
		gx_inv_cursor_step_to(cursor, stop);
	}
	return count;
}

GX_INV_HOT GxInvOperand
gx_inv_intersect(const GxInvScope *scope, const GxInvOperand *lists, uint32_t nlists)
{
	uint32_t *found = GX_INV_TAKE(scope->arena, uint32_t, lists->cursor->rows);
	uint32_t total = 0;

	for (gx_inv_cursor_seek(lists->cursor, scope->begin); lists->cursor->row < scope->end;)
	{
		uint32_t rows[BATCH_ROWS + GX_INV_BLOCK_ROWS];
		uint32_t count = read_rows(scope, lists->cursor, rows);

		for (uint32_t i = 1; i < nlists; i++)
			count = keep_listed(lists[i].cursor, rows, count);
		for (uint32_t i = 0; i < count; i++, total++)
		{
			gx_inv_expect(total == 0 ? rows[i] >= scope->begin : rows[i] > found[total - 1]);
			found[total] = rows[i];
		}
		gx_check_cancel();
	}
	return gx_inv_rows_operand(scope, found, total);
}

GxInvOperand
gx_inv_rows_operand(const GxInvScope *scope, uint32_t *rows, uint32_t count)
{
	uint64_t all = scope->reader->segment->rows;

	if (count == 0)
		return (GxInvOperand){GX_INV_OPERAND_OR};
	return (GxInvOperand){GX_INV_OPERAND_ROWS,
						  (uint32_t) (count * all / (scope->end - scope->begin)), count,
						  .found = rows};
}

uint32_t
gx_inv_rows_before(const GxInvOperand *operand, uint32_t row)
{
	uint32_t before = 0;

	for (uint32_t count = operand->count; count > 0; count /= 2)
		before += (count - count / 2) & -(uint32_t) (operand->found[before + count / 2] < row);
	return before;
}

void
gx_inv_mark_rows(const GxInvOperand *operand, const GxInvWindow *window, uint64_t *bits)
{
	for (uint32_t i = gx_inv_rows_before(operand, window->begin);
		 i < operand->count && operand->found[i] < window->end; i++)
		gx_bit_set(bits, operand->found[i] - window->first);
}
