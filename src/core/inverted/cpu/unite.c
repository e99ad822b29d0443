/*
 * unite.c
 *	  Unites the lists for which a pattern stands, within a scope's rows.
 *
 * A pattern that scores becomes one list in the stored format, in the arena, so that ranking knows
 * nothing of patterns and prunes by that list's own bounds.
 */
#include "core/inverted/cpu/lists.h"
#include "core/inverted/cpu/unite.h"
#include "core/inverted/segment/encode.h"

static GxInvWindow
whole_scope(const GxInvScope *scope)
{
	return gx_inv_window(scope, scope->begin, GX_SEGMENT_MAX_ROWS);
}

uint64_t *
gx_inv_scope_bitmap(const GxInvScope *scope)
{
	size_t words = whole_scope(scope).words;

	return memset(GX_INV_TAKE(scope->arena, uint64_t, words), 0, words * sizeof(uint64_t));
}

uint64_t
gx_inv_mark_expansion(const GxInvScope *scope, int column, GxInvExpansion expansion,
					  uint64_t *bitmap)
{
	GxInvWindow all = whole_scope(scope);
	GxInvExpanded spelled;
	uint64_t rows = 0;

	for (uint32_t i = 0; i < expansion.span.count; i++)
	{
		GxInvMember member = gx_inv_member(&expansion, i);
		GxInvEntry entry = gx_inv_entry(scope->reader, column, member.term, NULL);
		GxInvCursor cursor;

		rows += entry.rows;
		gx_check_cancel();
		if (member.spelling == GX_INV_ANY_SPELLING)
		{
			gx_inv_cursor_open(&cursor, scope->reader, entry);
			gx_inv_mark_list(&cursor, &all, bitmap);
			continue;
		}
		gx_inv_expanded_open(&spelled, scope->reader, column, (GxInvExpansion){{0, 1}, &member},
							 all.begin, all.end);
		while (gx_inv_expanded_next(&spelled))
			for (uint32_t j = 0; j < spelled.count; j++)
				gx_bit_set(bitmap, spelled.postings.rows[j] - all.first);
	}
	return rows;
}

/* The postings of a union. */
typedef struct United
{
	uint32_t *rows;
	uint32_t *frequencies;
	uint32_t count;
} United;

typedef struct Posting
{
	uint32_t offset; /* from the scope's first word */
	uint32_t frequency;
} Posting;

/* Decodes the lists once, and marks their rows. Opening a short list costs more than all else. */
static inline const Posting *
read_lists(const GxInvScope *scope, int column, GxInvExpansion expansion, uint64_t *bitmap,
		   GxBuffer *into)
{
	GxInvWindow all = whole_scope(scope);
	GxInvExpanded lists;

	/* Room for most unions, since threads that grow their buffers wait for one another. */
	gx_buffer_init(into);
	gx_buffer_extend(into, (size_t) all.words * 8 * sizeof(Posting));
	into->sink.size = 0;
	gx_inv_expanded_open(&lists, scope->reader, column, expansion, all.begin, all.end);
	while (gx_inv_expanded_next(&lists))
	{
		Posting *postings = gx_buffer_extend(into, lists.count * sizeof(Posting));

		for (uint32_t i = 0; i < lists.count; i++)
		{
			postings[i] =
				(Posting){lists.postings.rows[i] - all.first, lists.postings.frequencies[i]};
			gx_bit_set(bitmap, postings[i].offset);
		}
	}
	return (const Posting *) into->bytes;
}

/* Once the rows are known, each posting adds to its row's place among them. */
GX_INV_HOT static United
unite(const GxInvScope *scope, int column, GxInvExpansion expansion)
{
	GxInvWindow all = whole_scope(scope);
	uint64_t *bitmap = gx_inv_scope_bitmap(scope);
	uint32_t *before = GX_INV_TAKE(scope->arena, uint32_t, all.words);
	GxBuffer buffer;
	const Posting *postings = read_lists(scope, column, expansion, bitmap, &buffer);
	size_t npostings = buffer.sink.size / sizeof(Posting);
	United united = {0};

	for (uint32_t i = 0; i < all.words; i++)
	{
		before[i] = united.count;
		united.count += gx_popcount(bitmap[i]);
	}
	united.rows = GX_INV_TAKE(scope->arena, uint32_t, united.count + 8);
	united.frequencies = memset(GX_INV_TAKE(scope->arena, uint32_t, united.count + 8), 0,
								(united.count + 8) * sizeof(uint32_t));
	for (size_t i = 0; i < npostings; i++)
	{
		uint32_t offset = postings[i].offset;
		uint32_t place = before[offset / 64] +
						 gx_popcount(bitmap[offset / 64] & (((uint64_t) 1 << offset % 64) - 1));

		united.rows[place] = all.first + offset;
		united.frequencies[place] += postings[i].frequency;
	}
	gx_free(buffer.bytes);
	return united;
}

/* Packs count postings from first on, and returns the offset that follows them. */
static uint64_t
pack_block(United united, uint32_t first, uint32_t count, uint8_t *bytes, uint64_t offset,
		   GxInvBlock *block)
{
	GxInvShape shape = {offset, count, (uint32_t) gx_bit_width(block->last_row - block->first_row)};
	uint32_t *words = (uint32_t *) (bytes + offset);
	uint32_t used = 0;

	for (uint32_t i = first; i < first + count; i++)
		used |= united.frequencies[i] - 1;
	gx_inv_expect(used <= INT32_MAX);
	shape.frequency_width = (uint32_t) gx_bit_width(used);
	words +=
		gx_inv_pack_values(united.rows + first, count, block->first_row, 0, shape.row_width, words);
	gx_inv_pack_frequencies(united.frequencies + first, count, shape.frequency_width, words);
	block->place = gx_inv_place(&shape);
	return offset + gx_inv_block_size(&shape);
}

/* Writes the skip table and then the blocks, and returns the list's entry. */
GX_INV_HOT static GxInvEntry
pack_list(const GxInvScope *scope, int column, United united, GxBlob *data)
{
	const GxInvArray *values = &scope->reader->columns[column].values;
	uint32_t nblocks = gx_inv_list_blocks(united.count);
	size_t table_size = (nblocks + 1) * sizeof(GxInvBlock);
	GxInvBlock *table = gx_inv_arena_alloc(
		scope->arena, table_size + (size_t) 8 * GX_ROUND_UP(united.count, 32) + GX_BLOB_SLACK);

	*data = (GxBlob){.size = table_size, .bytes = (const uint8_t *) table};
	table[nblocks] = (GxInvBlock){.bound = GX_INV_EMPTY_BOUND};
	for (uint32_t b = 0; b < nblocks; b++)
	{
		uint32_t first = b * GX_INV_BLOCK_ROWS;
		uint32_t count = GX_MIN(united.count - first, GX_INV_BLOCK_ROWS);
		const uint32_t *rows = united.rows + first;
		uint32_t lengths[GX_INV_BLOCK_ROWS];

		gx_inv_touch(scope->reader, values, rows[0], rows[count - 1]);
		gx_inv_lengths(scope->reader, values, rows, count, lengths);
		table[b] =
			(GxInvBlock){nblocks > 1 ? rows[0] : 0, rows[count - 1],
						 .bound = gx_inv_bound_of(united.frequencies + first, lengths, count)};
		gx_inv_bound_widen(&table[nblocks].bound, table[b].bound);
		data->size = pack_block(united, first, count, (uint8_t *) table, data->size, &table[b]);
	}

	/* A cursor loads a word past a block. */
	data->size += sizeof(uint32_t);
	return (GxInvEntry){nblocks == 1 ? table->place : 0, united.count};
}

void
gx_inv_open_united(GxInvCursor *cursor, const GxInvScope *scope, int column,
				   GxInvExpansion expansion)
{
	GxSegment *segment = GX_INV_TAKE(scope->arena, GxSegment, 1);
	GxInvReader own = {segment};
	GxInvEntry entry = {0};

	*segment = (GxSegment){.rows = scope->reader->segment->rows};
	if (expansion.span.count == 1 && gx_inv_member(&expansion, 0).spelling == GX_INV_ANY_SPELLING)
	{
		own = *scope->reader;
		entry = gx_inv_entry(&own, column, gx_inv_member(&expansion, 0).term, NULL);
	}
	else if (expansion.span.count > 0)
		entry = pack_list(scope, column, unite(scope, column, expansion), &segment->data);
	gx_inv_cursor_open(cursor, &own, entry);
}
