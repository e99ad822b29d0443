/*
 * cursor.c
 *	  Walks a posting list on the host, checking each block as it is entered.
 */
#include "core/inverted/cursor.h"

/* Stands on the first posting of cursor->block, which may not lie before least. */
static inline void
enter_block(GxInvCursor *cursor, uint32_t least)
{
	const GxBlob *data = &cursor->segment->data;

	gx_inv_expect(gx_inv_block_valid(&cursor->block, cursor->segment->rows, data->size));
	cursor->shape = gx_inv_shape(cursor->block.place);

	/* A word is loaded even from a block that takes no room. */
	cursor->words = gx_blob_at(data, cursor->shape.offset, gx_inv_block_size(&cursor->shape) + 4);
	cursor->posting = 0;
	cursor->row = gx_inv_row(cursor->words, &cursor->shape, cursor->block.first_row, 0);
	gx_inv_expect(cursor->row >= least && cursor->row <= cursor->block.last_row);
	gx_inv_expect(cursor->shape.count ==
				  GX_MIN(cursor->rows - cursor->number * GX_INV_BLOCK_ROWS, GX_INV_BLOCK_ROWS));
}

void
gx_inv_cursor_enter(GxInvCursor *cursor, uint32_t number)
{
	uint32_t least = cursor->block.last_row + 1;

	cursor->number = number;
	if (number >= cursor->nblocks || cursor->table == NULL)
	{
		cursor->row = GX_INV_END;
		return;
	}
	cursor->block = cursor->table[number];
	enter_block(cursor, least);
}

void
gx_inv_cursor_open(GxInvCursor *cursor, const GxInvReader *reader, GxInvEntry entry)
{
	cursor->segment = reader->segment;
	cursor->rows = entry.rows;
	cursor->nblocks = gx_inv_list_blocks(entry.rows);
	cursor->number = 0;
	cursor->table = NULL;
	cursor->row = GX_INV_END;
	if (cursor->nblocks == 0)
		return;
	if (cursor->nblocks == 1)
		cursor->block = gx_inv_only_block(entry.place, reader->segment->rows);
	else
	{
		cursor->table = gx_inv_aligned_at(&reader->segment->data, entry.place,
										  (cursor->nblocks + 1) * sizeof(GxInvBlock));
		cursor->block = cursor->table[0];
	}
	enter_block(cursor, 0);
}

void
gx_inv_cursor_next_block(GxInvCursor *cursor)
{
	gx_inv_cursor_enter(cursor, cursor->number + 1);
}

uint32_t
gx_inv_cursor_find_block(const GxInvCursor *cursor, uint32_t from, uint32_t row)
{
	uint32_t step = 1;

	/* Gallop, then search the last stride. */
	while (from + step <= cursor->nblocks && cursor->table[from + step - 1].last_row < row)
	{
		from += step;
		step *= 2;
	}
	for (uint32_t count = GX_MIN(step - 1, cursor->nblocks - from); count > 0; count /= 2)
		from += cursor->table[from + count / 2].last_row < row ? count - count / 2 : 0;
	return from;
}

GX_INV_HOT void
gx_inv_cursor_advance(GxInvCursor *cursor, uint32_t row)
{
	if (row > cursor->block.last_row)
		gx_inv_cursor_enter(
			cursor,
			cursor->table == NULL ? 1 : gx_inv_cursor_find_block(cursor, cursor->number + 1, row));
	if (cursor->row < row)
		gx_inv_cursor_next(cursor);
	while (cursor->row < row)
		gx_inv_cursor_step_to(cursor,
							  gx_inv_search(cursor->words, &cursor->shape, cursor->block.first_row,
											cursor->posting + 1, row));
}

GX_INV_HOT void
gx_inv_cursor_decode(const GxInvCursor *cursor, uint32_t count, GxInvDecoded *out)
{
	const GxInvShape *shape = &cursor->shape;
	uint32_t first = cursor->posting / 8 * 8;
	uint32_t disorder = 0;

	if (count == cursor->posting + 1)
	{
		out->rows[cursor->posting] = cursor->row;
		out->frequencies[cursor->posting] = gx_inv_cursor_frequency(cursor);
		return;
	}
	gx_inv_unpack_values(cursor->words, shape->row_width, first, count, cursor->block.first_row, 0,
						 out->rows);
	gx_inv_unpack_frequencies(cursor->words + gx_inv_row_words(shape), shape->frequency_width,
							  first, count, out->frequencies);
	for (size_t i = cursor->posting + 1; i < count; i++)
		disorder |= out->rows[i] <= out->rows[i - 1];
	gx_inv_expect(!disorder && out->rows[count - 1] <= cursor->block.last_row);
}

GX_INV_HOT const uint32_t *
gx_inv_cursor_decode_occurrences(const GxInvCursor *cursor, GxBuffer *out)
{
	const GxInvShape *shape = &cursor->shape;
	uint64_t count = gx_inv_positions_before(cursor->words, shape, shape->count);
	GxInvOccurrences all = {cursor->block.positions, (uint32_t) count, 0,
							(uint8_t) shape->position_width, (uint8_t) shape->weighted};
	const uint32_t *words =
		gx_blob_at(&cursor->segment->data, all.offset, gx_inv_occurrences_size(&all));
	uint32_t *occurrences;

	/* A block with repeats has a width, so the segment's size limits their number. */
	gx_inv_expect(count <= (shape->position_width == 0 ? shape->count : UINT32_MAX));
	out->sink.size = 0;
	occurrences = gx_buffer_extend(out, GX_ROUND_UP(count, 8) * sizeof(uint32_t));
	gx_inv_unpack_values(words, all.width, 0, count, 0, all.weighted ? 0 : 2, occurrences);
	return occurrences;
}

GX_INV_HOT uint32_t *
gx_inv_cursor_decode_spellings(const GxInvCursor *cursor, uint32_t limit, GxBuffer *out)
{
	const uint32_t *words;
	uint32_t *numbers;
	uint32_t highest = 0;
	uint64_t count;

	if (cursor->shape.spelling_width == 0)
		return NULL;
	words = gx_inv_cursor_spellings(cursor, &count);
	out->sink.size = 0;
	numbers = gx_buffer_extend(out, GX_ROUND_UP(count, 8) * sizeof(uint32_t));
	gx_inv_unpack_values(words, cursor->shape.spelling_width, 0, count, 0, 0, numbers);
	for (uint64_t i = 0; i < count; i++)
		highest = GX_MAX(highest, numbers[i]);
	gx_inv_expect(highest < limit);
	return numbers;
}

/* The searches of so many rows take each step together, so that their cache misses overlap. */
#define PROBED_ROWS 32

static inline void
probe_blocks(const GxSegment *segment, const GxInvBlock *table, uint32_t nblocks,
			 const uint32_t *rows, uint32_t count, bool *held)
{
	const GxInvBlock *blocks[PROBED_ROWS];
	const uint32_t *words[PROBED_ROWS];

	for (uint32_t i = 0; i < count; i++)
		blocks[i] = table;
	for (uint32_t left = nblocks; left > 1; left -= left / 2)
		for (uint32_t i = 0; i < count; i++)
			blocks[i] += blocks[i][left / 2].first_row <= rows[i] ? left / 2 : 0;
	for (uint32_t i = 0; i < count; i++)
	{
		GxInvShape shape = gx_inv_shape(blocks[i]->place);
		uint32_t size = 4 * gx_inv_row_words(&shape);

		words[i] = gx_blob_at(&segment->data, shape.offset, size + 4);
		for (uint32_t at = 0; at < size + 63; at += 64)
			__builtin_prefetch((const char *) words[i] + at);
	}
	for (uint32_t i = 0; i < count; i++)
	{
		GxInvShape shape = gx_inv_shape(blocks[i]->place);
		uint32_t first_row = blocks[i]->first_row;
		uint32_t posting = gx_inv_search(words[i], &shape, first_row, 0, rows[i]);

		held[i] |=
			posting < shape.count && gx_inv_row(words[i], &shape, first_row, posting) == rows[i];
	}
}

GX_INV_HOT void
gx_inv_list_probe(const GxInvReader *reader, GxInvEntry entry, const uint32_t *rows, uint32_t count,
				  bool *held)
{
	uint32_t nblocks = gx_inv_list_blocks(entry.rows);
	GxInvBlock only = gx_inv_only_block(entry.place, reader->segment->rows);
	const GxInvBlock *table = nblocks > 1 ? gx_inv_aligned_at(&reader->segment->data, entry.place,
															  nblocks * sizeof(GxInvBlock))
										  : &only;

	for (uint32_t done = 0; nblocks > 0 && done < count; done += PROBED_ROWS)
		probe_blocks(reader->segment, table, nblocks, rows + done,
					 GX_MIN(count - done, PROBED_ROWS), held + done);
}
