/*
 * digest.c
 *	  Verifies a segment, and sums a hash of everything that it says about its live rows.
 */
#include "core/inverted/cursor.h"
#include "core/inverted/numeric.h"
#include "core/inverted/segment/encode.h"

typedef struct Digest
{
	const GxInvReader *reader;
	GxBuffer occurrences;
	GxBuffer spellings;
	uint64_t sum;
} Digest;

/* Adds one fact about a row, unless the row is dead. */
static void
add_fact(Digest *digest, uint32_t row, uint64_t hash)
{
	if (!gx_inv_is_dead(digest->reader, row))
		digest->sum += gx_mix(
			hash + gx_mix(gx_inv_value(digest->reader, &digest->reader->directory->tids, row)));
}

static uint64_t
hash_text(int column, GxInvText text)
{
	return gx_mix(gx_inv_text_hash(text, gx_inv_head(text.bytes, text.size)) + column);
}

/* Adds an array's values, or only where it is not NULL, and returns the sum of the values. */
static uint64_t
add_array(Digest *digest, GxInvField field, bool with_values)
{
	const GxInvReader *reader = digest->reader;
	const GxInvArray *array = gx_inv_field_array(reader, field);
	uint64_t name = gx_mix((uint64_t) (field.column + 3) << 32 | field.element);
	uint64_t total = 0;
	uint32_t present = 0;

	for (uint32_t row = 0; row < reader->segment->rows; row++)
	{
		uint64_t value = gx_inv_value(reader, array, row);
		bool null = gx_inv_null(reader, array, row);

		gx_inv_expect(value - array->base <= (null ? 0 : array->max_code));
		if (row % 4096 == 0)
			gx_check_cancel();
		if (null)
			continue;
		add_fact(digest, row, gx_mix(name + (with_values ? value : 0)));
		total += value;
		present++;
	}
	gx_inv_expect(present == array->present);
	return total;
}

static uint64_t
hash_occurrences(uint64_t hash, const uint32_t *occurrences, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
	{
		gx_inv_expect(i == 0 || occurrences[i] >> 2 >= occurrences[i - 1] >> 2);
		hash = gx_mix(hash + occurrences[i] + 1);
	}
	return hash;
}

static void
expect_bound(const GxInvBlock *block, GxInvBound bound, uint32_t first_row, uint32_t last_row)
{
	gx_inv_expect(memcmp(&block->bound, &bound, sizeof(bound)) == 0 &&
				  block->first_row == first_row && block->last_row == last_row);
}

/* Adds the postings of the cursor's block, and widens the list's bound by them. */
static void
add_block(Digest *digest, const GxInvCursor *cursor, const GxInvColumn *column, uint32_t term,
		  uint64_t name, GxInvBound *whole)
{
	const uint32_t *occurrences = gx_inv_cursor_decode_occurrences(cursor, &digest->occurrences);
	uint32_t lengths[GX_INV_BLOCK_ROWS];
	GxInvDecoded decoded;
	GxInvBound bound;

	gx_inv_cursor_decode(cursor, cursor->shape.count, &decoded);
	for (uint32_t i = 0; i < cursor->shape.count; i++)
	{
		uint32_t value = (uint32_t) gx_inv_value(digest->reader, &column->values, decoded.rows[i]);

		gx_inv_expect(!gx_inv_null(digest->reader, &column->values, decoded.rows[i]));
		gx_inv_expect(column->kind != GX_INV_KEY || value == term);
		lengths[i] = column->kind == GX_INV_KEY ? 0 : value;
		add_fact(digest, decoded.rows[i],
				 hash_occurrences(name, occurrences, decoded.frequencies[i]));
		occurrences += decoded.frequencies[i];
	}
	bound = gx_inv_bound_of(decoded.frequencies, lengths, cursor->shape.count);
	gx_inv_bound_widen(whole, bound);
	if (cursor->table != NULL)
		expect_bound(&cursor->block, bound, cursor->row, decoded.rows[cursor->shape.count - 1]);
}

/* Each spelling's rows, as its record has them and less those that the blocks have shown. */
typedef struct Tally
{
	uint32_t rows;
	uint32_t last_row;
} Tally;

/* Spellings are checked but not hashed, since rows that version 0.1.0 wrote have none. */
static void
check_spellings(Digest *digest, GxInvSpellings *term)
{
	GxInvSpelling spelling;
	GxInvDecoded decoded;
	GxInvCursor cursor;
	GxBuffer tallies;
	uint32_t count = 0;

	gx_buffer_init(&tallies);
	for (; gx_inv_spellings_next(term, &spelling); count++)
		gx_sink_write(&tallies.sink, &(Tally){spelling.rows, GX_INV_END}, sizeof(Tally));
	for (gx_inv_cursor_open(&cursor, digest->reader, term->entry); cursor.row != GX_INV_END;
		 gx_inv_cursor_next_block(&cursor))
	{
		const uint32_t *numbers =
			gx_inv_cursor_decode_spellings(&cursor, count, &digest->spellings);

		gx_inv_cursor_decode(&cursor, cursor.shape.count, &decoded);
		for (uint32_t i = 0; i < cursor.shape.count; i++)
			for (uint32_t j = 0; j < (numbers != NULL ? decoded.frequencies[i] : 1); j++)
			{
				Tally *tally = (Tally *) tallies.bytes + (numbers != NULL ? *numbers++ : 0);

				tally->rows -= tally->last_row != decoded.rows[i];
				tally->last_row = decoded.rows[i];
			}
	}
	for (uint32_t i = 0; i < count; i++)
		gx_inv_expect(((const Tally *) tallies.bytes)[i].rows == 0);
	gx_free(tallies.bytes);
}

/*
 * An older row's numeric may lack the scale that the table's row now gets. A segment does not know
 * its types, but a key of another that looks the same loses only its end, and does so on both
 * sides.
 */
static GxInvText
without_scale(const GxInvColumn *column, GxInvText key)
{
	if (column->kind == GX_INV_KEY && gx_inv_numeric_scale(key.bytes, key.size) >= 0 &&
		key.bytes[0] <= GX_NUMERIC_NAN)
		key.size -= GX_NUMERIC_SCALE_BYTES;
	return key;
}

static void
add_terms(Digest *digest, int number)
{
	const GxInvColumn *column = &digest->reader->columns[number];
	const uint64_t *heads = gx_blob_at(&digest->reader->segment->data, column->groups,
									   (uint64_t) gx_inv_column_groups(column) * 8);
	GxInvText previous = {NULL, 0};
	GxInvSpellings spellings = {0};

	for (uint32_t term = 0; term < column->nterms; term++)
	{
		GxInvBound whole = GX_INV_EMPTY_BOUND;
		GxInvCursor cursor;
		GxInvText text;

		gx_inv_cursor_open(&cursor, digest->reader,
						   gx_inv_entry(digest->reader, number, term, &text));
		gx_inv_expect(term == 0 || gx_inv_text_compare(previous, text) < 0);
		gx_inv_expect(term % GX_INV_GROUP_TERMS != 0 ||
					  heads[term / GX_INV_GROUP_TERMS] == gx_inv_padded_head(text));
		for (; cursor.row != GX_INV_END; gx_inv_cursor_next_block(&cursor))
		{
			add_block(digest, &cursor, column, term, hash_text(number, without_scale(column, text)),
					  &whole);
			gx_check_cancel();
		}
		if (cursor.table != NULL)
			expect_bound(&cursor.table[cursor.nblocks], whole, cursor.table[0].first_row,
						 cursor.block.last_row);
		gx_inv_spellings_move(&spellings, digest->reader, number, term);
		check_spellings(digest, &spellings);
		previous = text;
	}
}

static void
add_column(Digest *digest, int number)
{
	const GxInvColumn *column = &digest->reader->columns[number];

	/* A key's number differs from segment to segment; its posting stands for it. */
	uint64_t total = add_array(digest, (GxInvField){number, 0}, column->kind != GX_INV_KEY);

	gx_inv_expect(column->total_length == (gx_inv_has_tokens(column->kind) ? total : 0));
	add_terms(digest, number);
	for (uint32_t element = 1; element <= column->nelements; element++)
		add_array(digest, (GxInvField){number, element}, true);
	for (uint32_t row = 0; column->kind == GX_INV_STORED && row < digest->reader->segment->rows;
		 row++)
		add_fact(digest, row, ~hash_text(number, gx_inv_stored(digest->reader, number, row)));
}

static void
check_tid_order(const GxInvReader *reader)
{
	for (uint32_t row = 1; row < reader->segment->rows; row++)
		gx_inv_expect(gx_inv_value(reader, &reader->directory->tids, row - 1) <=
					  gx_inv_value(reader, &reader->directory->tids, row));
}

uint64_t
gx_inv_digest(const GxSegment *segment)
{
	GxInvReader *reader = gx_inv_open(segment, 1);
	Digest digest = {reader};

	gx_inv_expect(*(const uint64_t *) gx_blob_at(&segment->data, 0, 8) == GX_INV_MAGIC);
	gx_buffer_init(&digest.occurrences);
	check_tid_order(reader);
	add_array(&digest, (GxInvField){GX_INV_FIELD_TID, 0}, false);
	add_array(&digest, (GxInvField){GX_INV_FIELD_ID, 0}, true);
	for (uint32_t i = 0; i < reader->directory->ncolumns; i++)
		add_column(&digest, (int) i);
	gx_free(digest.occurrences.bytes);
	gx_free(digest.spellings.bytes);
	gx_free(reader);
	return digest.sum;
}
