/*
 * upkeep.c
 *	  The inverted format as the store sees it, and what VACUUM asks of a segment.
 */
#include "core/inverted/cursor.h"
#include "core/inverted/segment/encode.h"

static void
read_tids(const GxSegment *segment, uint32_t first, uint32_t count, GxTid *out)
{
	GxInvReader *reader = gx_inv_open(segment, 1);
	const GxInvArray *tids = &reader->directory->tids;

	if (count > 0)
		gx_inv_touch(reader, tids, first, first + count - 1);
	for (uint32_t i = 0; i < count; i++)
		out[i] = tids->base + gx_inv_code(reader, tids, first + i);
	gx_free(reader);
}

/* The first dead row from row on; GX_INV_END if there is none up to last. */
static uint32_t
next_dead(const uint64_t *dead, uint32_t row, uint32_t last)
{
	uint64_t word = dead[row / 64] >> (row % 64) << (row % 64);

	for (row /= 64; word == 0; word = dead[row])
	{
		if (++row > last / 64)
			return GX_INV_END;
	}
	return row * 64 + gx_lowest_bit(word);
}

GX_INV_HOT static uint32_t
count_dead_postings(const GxInvReader *reader, GxInvEntry entry, const uint64_t *dead)
{
	GxInvCursor cursor;
	uint32_t count = 0;

	for (gx_inv_cursor_open(&cursor, reader, entry); cursor.row != GX_INV_END;
		 gx_inv_cursor_next_block(&cursor))
	{
		uint32_t last = cursor.block.last_row;

		/* Where the bitmap is shorter than the block, look there first. */
		if ((last - cursor.row) / 64 < cursor.shape.count &&
			next_dead(dead, cursor.row, last) > last)
			continue;
		for (uint32_t i = 0; i < cursor.shape.count; i++)
		{
			uint32_t row = gx_inv_row(cursor.words, &cursor.shape, cursor.block.first_row, i);

			count += gx_bit_test(dead, GX_MIN(row, last));
		}
	}
	return count;
}

static GxInvDeadColumn
describe_column(const GxInvReader *reader, int column, const uint64_t *dead, GxSink *out)
{
	const GxInvColumn *described = &reader->columns[column];
	GxInvDeadColumn totals = {.terms = out->size};

	for (uint32_t term = 0; term < described->nterms; term++)
	{
		GxInvDeadTerm lost = {
			term, count_dead_postings(reader, gx_inv_entry(reader, column, term, NULL), dead)};

		if (lost.rows > 0)
		{
			gx_sink_write(out, &lost, sizeof(lost));
			totals.nterms++;
		}
		gx_check_cancel();
	}
	for (uint32_t row = 0; row < reader->segment->rows; row++)
	{
		uint64_t value;

		if (!gx_bit_test(dead, row))
			continue;
		value = gx_inv_value(reader, &described->values, row);
		totals.present += !gx_inv_null(reader, &described->values, row);
		totals.total_length += gx_inv_has_tokens(described->kind) ? value : 0;
	}
	return totals;
}

/* Offsets are from the start of the tombstones, whether or not out has taken the bitmap. */
void
gx_inv_describe_dead(const GxSegment *segment, const uint64_t *dead, GxSink *out)
{
	GxInvReader *reader = gx_inv_open(segment, 1);
	GxInvDeadColumn columns[GX_INV_MAX_COLUMNS];
	uint64_t shift = GX_BITMAP_WORDS(segment->rows) * 8 - out->size;

	for (uint32_t i = 0; i < reader->directory->ncolumns; i++)
	{
		columns[i] = describe_column(reader, (int) i, dead, out);
		columns[i].terms += shift;
	}
	gx_sink_write(out, columns, reader->directory->ncolumns * sizeof(GxInvDeadColumn));
	gx_free(reader);
}

const GxFormat gx_inverted_format = {
	.begin = gx_inv_build_begin,
	.add = gx_inv_build_add,
	.finish = gx_inv_build_finish,
	.merge = gx_inv_merge,
	.merge_part = gx_inv_merge_part,
	.join_parts = gx_inv_join_parts,
	.tids = read_tids,
	.describe_dead = gx_inv_describe_dead,
	.digest = gx_inv_digest,
};
