/*
 * rescore.c
 *	  Scores the hits of a sorted search part by part, so that the backend analyzes no document.
 *
 * Executors keep only the ranks of the many rows that they consider. The few that they return are
 * looked up again here.
 */
#include "core/inverted/expand.h"
#include "core/inverted/order.h"
#include "core/inverted/sort.h"

/* So many rows are sought in a skip table side by side. */
#define ROWS_ABREAST 16

typedef struct Rescoring
{
	const GxInvRequest *request;
	const GxInvQuery *query;
	const GxInvReader *readers;
	const GxInvReader *reader;
	GxInvKeyed *rows; /* of that segment, ascending, each with the number of its hit */
	uint32_t nrows;
	uint32_t *frequencies; /* of one term, in each of those */
	int64_t *points;	   /* for each hit, for each part */
	double *scores;		   /* the same */
} Rescoring;

static void
find_rows(Rescoring *rescoring, const GxInvHit *hits, uint32_t count)
{
	const GxInvReader *reader = rescoring->reader;

	rescoring->nrows = 0;
	for (uint32_t i = 0; i < count; i++)
	{
		GxTid tid = gx_inv_tid(hits[i].tagged);
		uint32_t after = gx_inv_row_after(reader, tid);

		if (after > 0 && gx_inv_value(reader, &reader->directory->tids, after - 1) == tid &&
			!gx_inv_is_dead(reader, after - 1))
			rescoring->rows[rescoring->nrows++] = (GxInvKeyed){after - 1, i};
	}
	gx_inv_sort(rescoring->rows, rescoring->nrows, NULL, NULL);
}

/* Finds the blocks of some rows, and starts to fetch them. No cache miss waits for another row's.
 */
static void
find_blocks(const GxInvCursor *cursor, const GxInvKeyed *rows, uint32_t count, uint32_t *blocks)
{
	memset(blocks, 0, count * sizeof(uint32_t));
	if (cursor->table == NULL)
		return;
	for (uint32_t left = cursor->nblocks - 1; left > 0; left /= 2)
		for (uint32_t i = 0; i < count; i++)
			blocks[i] += (left - left / 2) &
						 -(uint32_t) (cursor->table[blocks[i] + left / 2].last_row < rows[i].key);
	for (uint32_t i = 0; i < count; i++)
		for (size_t at = 0; at < 320; at += 64)
			__builtin_prefetch(cursor->segment->data.bytes +
							   gx_inv_shape(cursor->table[blocks[i]].place).offset + at);
}

/* Adds a list's frequencies in the rows, without decoding a block. */
static void
add_list(const Rescoring *rescoring, int column, GxInvMember member)
{
	uint32_t blocks[ROWS_ABREAST];
	GxInvCursor cursor;

	gx_inv_cursor_open(&cursor, rescoring->reader,
					   gx_inv_entry(rescoring->reader, column, member.term, NULL));
	for (uint32_t at = 0; at < rescoring->nrows && cursor.row != GX_INV_END; at++)
	{
		const GxInvKeyed *row = &rescoring->rows[at];
		uint32_t frequency;

		if (at % ROWS_ABREAST == 0)
			find_blocks(&cursor, row, GX_MIN(rescoring->nrows - at, ROWS_ABREAST), blocks);
		if (blocks[at % ROWS_ABREAST] > cursor.number)
			gx_inv_cursor_enter(&cursor, blocks[at % ROWS_ABREAST]);
		if (gx_inv_cursor_seek(&cursor, (uint32_t) row->key) != row->key)
			continue;
		frequency = gx_inv_cursor_frequency(&cursor);
		if (member.spelling != GX_INV_ANY_SPELLING)
			frequency = gx_inv_count_spelled(
				gx_inv_cursor_spelled(&cursor, cursor.posting, member.spelling), frequency);
		rescoring->frequencies[at] += frequency;
	}
}

static void
add_term(const Rescoring *rescoring, const GxInvTerm *term)
{
	const GxInvReader *reader = rescoring->reader;
	const GxInvQuery *query = rescoring->query;
	const GxInvArray *lengths = &reader->columns[term->column].values;
	GxInvExpansion lists = gx_inv_term_expansion(rescoring->request, term, rescoring->readers,
												 (uint32_t) (reader - rescoring->readers));

	memset(rescoring->frequencies, 0, rescoring->nrows * sizeof(uint32_t));
	for (uint32_t i = 0; i < rescoring->nrows; i++)
		gx_inv_prefetch(reader, lengths, (uint32_t) rescoring->rows[i].key);
	for (uint32_t i = 0; i < lists.span.count; i++)
	{
		gx_check_cancel();
		add_list(rescoring, term->column, gx_inv_member(&lists, i));
	}
	for (uint32_t i = 0; i < rescoring->nrows; i++)
		if (rescoring->frequencies[i] > 0)
			rescoring->points[(size_t) rescoring->rows[i].item * query->nparts + term->part] +=
				gx_inv_points(
					&rescoring->request->parts[query->first_part + term->part], term->weight,
					rescoring->frequencies[i],
					(uint32_t) gx_inv_value(reader, lengths, (uint32_t) rescoring->rows[i].key));
}

static void
finish_part(const Rescoring *rescoring, uint32_t number)
{
	const GxInvPart *part = &rescoring->request->parts[rescoring->query->first_part + number];
	const GxInvArray *lengths = &rescoring->reader->columns[part->column].values;

	for (const GxInvKeyed *at = rescoring->rows; at < rescoring->rows + rescoring->nrows; at++)
	{
		size_t place = (size_t) at->item * rescoring->query->nparts + number;

		gx_inv_touch(rescoring->reader, lengths, (uint32_t) at->key, (uint32_t) at->key);
		rescoring->scores[place] = gx_inv_null(rescoring->reader, lengths, (uint32_t) at->key)
									   ? GX_INV_NULL_SCORE
									   : gx_inv_part_score(part, rescoring->points[place]);
	}
}

static void
score_rows(const Rescoring *rescoring)
{
	const GxInvTerm *terms = rescoring->request->terms + rescoring->query->first_term;

	for (const GxInvTerm *term = terms; term < terms + rescoring->query->nterms; term++)
	{
		gx_check_cancel();
		if (term->part != GX_INV_NO_PART)
			add_term(rescoring, term);
	}
	for (uint32_t i = 0; i < rescoring->query->nparts; i++)
		finish_part(rescoring, i);
}

void
gx_inv_score_hits(const GxInvRequest *request, const GxInvQuery *query, const GxInvReader *readers,
				  int nsegments, const GxInvHit *hits, uint32_t count, GxBuffer *out)
{
	size_t size = (size_t) count * query->nparts * sizeof(double);
	Rescoring rescoring = {request, query, readers};

	if (size == 0)
		return;
	rescoring.rows = GX_NEW(GxInvKeyed, count);
	rescoring.frequencies = GX_NEW(uint32_t, count);
	rescoring.points = GX_NEW_ZERO(int64_t, (size_t) count * query->nparts);
	rescoring.scores = memset(gx_buffer_extend(out, size), 0, size);
	for (rescoring.reader = readers; rescoring.reader < readers + nsegments; rescoring.reader++)
	{
		find_rows(&rescoring, hits, count);
		if (rescoring.nrows > 0)
			score_rows(&rescoring);
	}
	gx_free(rescoring.rows);
	gx_free(rescoring.frequencies);
	gx_free(rescoring.points);
}
