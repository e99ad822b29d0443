/*
 * encode_terms.c
 *	  Writes posting lists and their dictionary.
 *
 * Only the current list's skip table and the group table grow with the segment.
 */
#include "core/inverted/cursor.h"
#include "core/inverted/segment/encode_spellings.h"

/* A long list's blocks are held back until they fill this, so that they lie together. */
#define HELD_BYTES (256 * 1024)

struct GxInvTermEncoder
{
	GxSink *out;

	/* The block being filled. */
	uint32_t count;
	uint32_t rows[GX_INV_BLOCK_ROWS];
	uint32_t frequencies[GX_INV_BLOCK_ROWS];
	uint32_t lengths[GX_INV_BLOCK_ROWS];
	GxBuffer occurrences;
	GxBuffer positions; /* the same, packed */

	/* The list. Blocks from first_held on have offsets within held. */
	GxBuffer table;
	GxBuffer held;
	uint32_t first_held;
	GxInvBound bound;

	/* The dictionary. */
	uint32_t nterms;
	GxInvEntry entries[GX_INV_GROUP_TERMS];
	GxBuffer texts;
	GxBuffer heads;
	GxBuffer offsets;
	GxInvSpeller speller;
	GxInvSpelled spelled;
};

static inline uint32_t
all_bits(const uint32_t *values, size_t count, uint32_t base)
{
	uint32_t bits = 0;

	for (size_t i = 0; i < count; i++)
		bits |= values[i] - base;
	return bits;
}

/*
 * Appends the block's rows and planes to the held blocks, packs its occurrences, and
 * returns its shape, without an offset.
 */
GX_INV_HOT static GxInvShape
pack_block(GxInvTermEncoder *encoder, uint32_t first_row)
{
	uint32_t *occurrences = (uint32_t *) encoder->occurrences.bytes;
	size_t noccurrences = encoder->occurrences.sink.size / sizeof(uint32_t);
	uint32_t used = all_bits(occurrences, noccurrences, 0);
	GxInvShape shape = {.count = encoder->count, .weighted = (used & 3) != 0};
	uint32_t shift = shape.weighted ? 0 : 2;
	uint32_t *words;

	shape.row_width = gx_bit_width(encoder->rows[shape.count - 1] - first_row);
	shape.frequency_width = gx_bit_width(all_bits(encoder->frequencies, shape.count, 1));
	shape.position_width = gx_bit_width(used >> shift | (shape.frequency_width > 0));

	words = gx_buffer_extend(&encoder->held, gx_inv_block_size(&shape));
	words += gx_inv_pack_values(encoder->rows, shape.count, first_row, 0, shape.row_width, words);
	gx_inv_pack_frequencies(encoder->frequencies, shape.count, shape.frequency_width, words);
	words = gx_buffer_extend(&encoder->positions,
							 GX_CEIL_DIV(noccurrences * shape.position_width, 32) * 4);
	gx_inv_pack_values(occurrences, noccurrences, 0, shift, shape.position_width, words);
	shape.spelling_width = gx_inv_speller_end_block(&encoder->speller, &encoder->positions);
	encoder->occurrences.sink.size = 0;
	encoder->count = 0;
	return shape;
}

/* Writes and empties a buffer. */
static void
drain(GxBuffer *buffer, GxSink *out)
{
	if (buffer->sink.size > 0)
		gx_sink_write(out, buffer->bytes, buffer->sink.size);
	buffer->sink.size = 0;
}

static uint32_t
table_blocks(const GxInvTermEncoder *encoder)
{
	return (uint32_t) (encoder->table.sink.size / sizeof(GxInvBlock));
}

static void
write_held_blocks(GxInvTermEncoder *encoder)
{
	for (; encoder->first_held < table_blocks(encoder); encoder->first_held++)
		((GxInvBlock *) encoder->table.bytes)[encoder->first_held].place += encoder->out->size / 4;
	drain(&encoder->held, encoder->out);
	gx_check_cancel();
}

GX_INV_HOT GxInvBound
gx_inv_bound_of(const uint32_t *frequencies, const uint32_t *lengths, uint32_t count)
{
	uint32_t once = UINT32_MAX;
	uint32_t twice = UINT32_MAX;
	uint32_t highest = 0;
	uint64_t ratio = UINT16_MAX;

	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t length = GX_MIN(lengths[i], UINT16_MAX - 1);
		uint32_t if_once = length | -(uint32_t) (frequencies[i] != 1);
		uint32_t if_twice = length | -(uint32_t) (frequencies[i] != 2);

		once = GX_MIN(once, if_once);
		twice = GX_MIN(twice, if_twice);
		highest = GX_MAX(highest, frequencies[i]);
	}
	for (uint32_t i = 0; highest > 2 && i < count; i++)
	{
		if (frequencies[i] > 2)
			ratio = GX_MIN(ratio, (uint64_t) lengths[i] * 16 / frequencies[i]);
	}
	return (GxInvBound){{(uint16_t) once, (uint16_t) twice},
						(uint16_t) ratio,
						(uint16_t) GX_MIN(highest, UINT16_MAX)};
}

/* Ends a block of a list that has several. */
static void
end_block(GxInvTermEncoder *encoder)
{
	GxInvBlock block = {
		.first_row = encoder->rows[0],
		.last_row = encoder->rows[encoder->count - 1],
		.positions = encoder->out->size,
		.bound = gx_inv_bound_of(encoder->frequencies, encoder->lengths, encoder->count)};
	uint64_t offset = encoder->held.sink.size;
	GxInvShape shape;

	gx_inv_bound_widen(&encoder->bound, block.bound);
	shape = pack_block(encoder, block.first_row);
	shape.offset = offset;
	block.place = gx_inv_place(&shape);
	gx_sink_write(&encoder->table.sink, &block, sizeof(block));
	drain(&encoder->positions, encoder->out);
	if (encoder->held.sink.size >= HELD_BYTES)
		write_held_blocks(encoder);
}

GX_INV_HOT void
gx_inv_encode_postings(GxInvTermEncoder *encoder, GxInvPostingRun *run, uint32_t count)
{
	while (count > 0)
	{
		size_t noccurrences = 0;
		uint32_t taken;

		if (encoder->count == GX_INV_BLOCK_ROWS)
			end_block(encoder);
		taken = GX_MIN(count, GX_INV_BLOCK_ROWS - encoder->count);
		memcpy(encoder->rows + encoder->count, run->rows, taken * sizeof(uint32_t));
		memcpy(encoder->lengths + encoder->count, run->lengths, taken * sizeof(uint32_t));
		memcpy(encoder->frequencies + encoder->count, run->frequencies, taken * sizeof(uint32_t));
		for (uint32_t i = 0; i < taken; i++)
			noccurrences += run->frequencies[i];
		gx_inv_speller_add(&encoder->speller, run, taken,
						   encoder->occurrences.sink.size / sizeof(uint32_t), noccurrences);
		gx_sink_write(&encoder->occurrences.sink, run->occurrences,
					  noccurrences * sizeof(uint32_t));
		encoder->count += taken;
		count -= taken;
		*run = (GxInvPostingRun){run->rows + taken,
								 run->frequencies + taken,
								 run->lengths + taken,
								 run->occurrences + noccurrences,
								 run->spellings != NULL ? run->spellings + noccurrences : NULL,
								 run->first_spelling};
	}
}

uint32_t
gx_inv_offer_spelling(GxInvTermEncoder *encoder, GxInvText text)
{
	return gx_inv_speller_offer(&encoder->speller, text);
}

void
gx_inv_note_spelled(GxInvTermEncoder *encoder, GxInvSpelled spelled)
{
	if (spelled != GX_INV_ALL_SPELLINGS)
		encoder->spelled = GX_INV_SOME_SPELLINGS;
}

/* Writes a list of one block, and returns its place. */
static uint64_t
end_short_list(GxInvTermEncoder *encoder)
{
	GxInvShape shape = pack_block(encoder, 0);

	shape.offset = encoder->out->size;
	drain(&encoder->held, encoder->out);
	drain(&encoder->positions, encoder->out);
	return gx_inv_place(&shape);
}

/* Writes the rest of a list of several blocks, and returns the offset of its skip table. */
static uint64_t
end_long_list(GxInvTermEncoder *encoder)
{
	GxInvBlock whole = {.first_row = ((GxInvBlock *) encoder->table.bytes)->first_row,
						.last_row = encoder->rows[encoder->count - 1]};
	uint64_t offset;

	end_block(encoder);
	write_held_blocks(encoder);
	whole.bound = encoder->bound;
	gx_sink_write(&encoder->table.sink, &whole, sizeof(whole));
	gx_sink_align(encoder->out, sizeof(GxInvBlock));
	offset = encoder->out->size;
	drain(&encoder->table, encoder->out);
	encoder->first_held = 0;
	encoder->bound = GX_INV_EMPTY_BOUND;
	return offset;
}

static void
end_group(GxInvTermEncoder *encoder, uint32_t count)
{
	uint64_t head = gx_inv_head(encoder->texts.bytes, encoder->entries[0].text_end);

	gx_sink_align(encoder->out, sizeof(GxInvEntry));
	gx_sink_write(&encoder->heads.sink, &head, sizeof(head));
	gx_sink_write(&encoder->offsets.sink, &encoder->out->size, sizeof(uint64_t));
	gx_sink_write(encoder->out, encoder->entries, count * sizeof(GxInvEntry));
	drain(&encoder->texts, encoder->out);
	gx_inv_speller_end_group(&encoder->speller, encoder->out);
	gx_sink_align(encoder->out, 8);
	gx_check_cancel();
}

/* Enters a term whose list has been written, and returns its number. */
static uint32_t
add_entry(GxInvTermEncoder *encoder, uint64_t place, uint32_t rows, GxInvText term)
{
	if (encoder->nterms == GX_INV_END - 1)
		gx_fail(GX_ERROR_LIMIT, "a column has too many distinct terms");
	gx_sink_write(&encoder->texts.sink, term.bytes, term.size);
	encoder->entries[encoder->nterms % GX_INV_GROUP_TERMS] =
		(GxInvEntry){place, rows, (uint32_t) encoder->texts.sink.size};
	if (++encoder->nterms % GX_INV_GROUP_TERMS == 0)
		end_group(encoder, GX_INV_GROUP_TERMS);
	return encoder->nterms - 1;
}

uint32_t
gx_inv_encode_term(GxInvTermEncoder *encoder, GxInvText term)
{
	uint32_t rows = table_blocks(encoder) * GX_INV_BLOCK_ROWS + encoder->count;

	gx_inv_speller_end_term(&encoder->speller, encoder->nterms % GX_INV_GROUP_TERMS);
	if (rows == 0)
		return GX_INV_END;
	return add_entry(encoder,
					 rows <= GX_INV_BLOCK_ROWS ? end_short_list(encoder) : end_long_list(encoder),
					 rows, term);
}

uint32_t
gx_inv_encode_lone_term(GxInvTermEncoder *encoder, GxInvText term, GxInvText spelling, uint32_t row,
						uint32_t occurrence)
{
	bool weighted = (occurrence & 3) != 0;
	uint32_t words[2] = {row, weighted ? occurrence : occurrence >> 2};
	GxInvShape shape = {encoder->out->size,		1,		 gx_bit_width(row), 0,
						gx_bit_width(words[1]), weighted};

	/* A 0 is packed into no bits. */
	gx_sink_write(encoder->out, words + (row == 0),
				  ((row > 0) + (words[1] > 0)) * sizeof(uint32_t));
	gx_inv_expect(spelling.size < GX_INV_SPELLED_AS_TERM);
	if (spelling.bytes != NULL)
		gx_inv_speller_record(&encoder->speller, encoder->nterms % GX_INV_GROUP_TERMS, spelling, 1);
	return add_entry(encoder, gx_inv_place(&shape), 1, term);
}

/* Copies a list of one block, with the positions that follow it, and returns its place. */
static uint64_t
copy_short_list(GxSink *out, const GxInvCursor *cursor)
{
	GxInvShape shape = cursor->shape;
	uint64_t size = gx_inv_block_size(&shape) +
					gx_inv_packed_size(cursor->words, &shape, shape.position_width) +
					gx_inv_packed_size(cursor->words, &shape, shape.spelling_width);

	gx_sink_write(out, gx_blob_at(&cursor->segment->data, shape.offset, size), size);
	shape.offset = out->size - size;
	return gx_inv_place(&shape);
}

/* Copies a longer list, which lies from its first positions to its last block, and its table. */
static uint64_t
copy_long_list(GxSink *out, const GxInvCursor *cursor)
{
	GxInvShape last = gx_inv_shape(cursor->table[cursor->nblocks - 1].place);
	uint64_t from = cursor->table[0].positions;
	uint64_t size = last.offset + gx_inv_block_size(&last) - from;
	uint64_t to = out->size;

	gx_sink_write(out, gx_blob_at(&cursor->segment->data, from, size), size);
	gx_sink_align(out, sizeof(GxInvBlock));
	for (uint32_t i = 0; i < cursor->nblocks; i++)
	{
		GxInvBlock block = cursor->table[i];

		block.place += to / 4 - from / 4;
		block.positions += to - from;
		gx_sink_write(out, &block, sizeof(block));
	}
	gx_sink_write(out, &cursor->table[cursor->nblocks], sizeof(GxInvBlock));
	return out->size - ((uint64_t) cursor->nblocks + 1) * sizeof(GxInvBlock);
}

void
gx_inv_copy_term(GxInvTermEncoder *encoder, GxInvSpellings *term)
{
	GxInvSpelling spelling;
	GxInvCursor cursor;

	while (!term->implied && gx_inv_spellings_next(term, &spelling))
		gx_inv_speller_record(&encoder->speller, encoder->nterms % GX_INV_GROUP_TERMS,
							  gx_inv_offered_text(term, spelling), spelling.rows);
	gx_inv_cursor_open(&cursor, term->reader, term->entry);
	add_entry(encoder,
			  cursor.table == NULL ? copy_short_list(encoder->out, &cursor)
								   : copy_long_list(encoder->out, &cursor),
			  term->entry.rows, term->text);
}

GxInvTermEncoder *
gx_inv_terms_begin(GxSink *out)
{
	GxInvTermEncoder *encoder = GX_NEW_ZERO(GxInvTermEncoder, 1);

	encoder->out = out;
	encoder->bound = GX_INV_EMPTY_BOUND;
	gx_buffer_init(&encoder->occurrences);
	gx_buffer_init(&encoder->positions);
	gx_buffer_init(&encoder->table);
	gx_buffer_init(&encoder->held);
	gx_buffer_init(&encoder->texts);
	gx_buffer_init(&encoder->heads);
	gx_buffer_init(&encoder->offsets);
	gx_inv_speller_init(&encoder->speller);
	encoder->spelled = GX_INV_ALL_SPELLINGS;
	return encoder;
}

void
gx_inv_terms_end(GxInvTermEncoder *encoder, GxInvColumn *column)
{
	if (encoder->nterms % GX_INV_GROUP_TERMS != 0)
		end_group(encoder, encoder->nterms % GX_INV_GROUP_TERMS);
	column->nterms = encoder->nterms;
	column->spellings = (uint8_t) encoder->spelled;
	column->groups = encoder->out->size;
	drain(&encoder->heads, encoder->out);
	drain(&encoder->offsets, encoder->out);

	gx_free(encoder->occurrences.bytes);
	gx_free(encoder->positions.bytes);
	gx_free(encoder->table.bytes);
	gx_free(encoder->held.bytes);
	gx_free(encoder->texts.bytes);
	gx_free(encoder->heads.bytes);
	gx_free(encoder->offsets.bytes);
	gx_inv_speller_free(&encoder->speller);
	gx_free(encoder);
}
