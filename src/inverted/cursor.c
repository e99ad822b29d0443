/*
 * cursor.c
 *	  Streams the hits of one query, in pieces that each resume after the one before.
 */
#include "postgres.h"

#include "inverted/search.h"

#define PIECE_GROWTH 8
#define MAX_PIECE ((uint64) 1 << 18)

void
gx_cursor_open(GxCursor *cursor, GxSearcher *searcher, void *request, size_t size)
{
	*cursor = (GxCursor){.searcher = searcher, .request = request, .size = size};
}

void
gx_cursor_resume(GxCursor *cursor, const GxInvHit *last)
{
	GxInvQuery *query = gx_inv_request_queries(cursor->request);

	query->flags |= GX_INV_RESUME;
	query->after_score = last->score;
	query->after_tie = last->tie;
	query->after_tid = gx_inv_tid(last->tagged);
}

/* Turns the offsets of stored ids into datums, which may point into the reply. */
static void
decode_ids(const GxCursor *cursor, GxInvHit *hits)
{
	const GxDescription *description = cursor->searcher->description;
	bool by_value = description->columns[description->id_column].typbyval;

	for (GxInvHit *hit = hits; hit < hits + cursor->reply->nhits; hit++)
	{
		const Datum *stored = (const Datum *) (gx_inv_reply_bytes(cursor->reply) + hit->id);

		if (!(hit->tagged & GX_INV_NULL_ID))
			hit->id = (int64) (by_value ? *stored : PointerGetDatum(stored));
	}
}

size_t
gx_cursor_next(GxCursor *cursor, GxInvHit **hits)
{
	GxInvQuery *query = gx_inv_request_queries(cursor->request);
	size_t count;

	if (cursor->reply != NULL)
		pfree(cursor->reply);
	cursor->reply = NULL;
	if (cursor->done)
		return 0;
	gx_searcher_start(cursor->searcher, cursor->request, cursor->size);
	cursor->reply = gx_searcher_finish(cursor->searcher);
	*hits = unconstify(GxInvHit *, gx_inv_reply_hits(cursor->reply));
	count = cursor->reply->nhits;
	if (((GxInvHeader *) cursor->request)->flags & GX_INV_WANT_STORED_IDS)
		decode_ids(cursor, *hits);
	cursor->done = count < query->limit;
	if (!cursor->done)
	{
		gx_cursor_resume(cursor, &(*hits)[count - 1]);
		query->limit = Min(query->limit * PIECE_GROWTH, MAX_PIECE);
	}
	return count;
}

void
gx_cursor_skip(GxCursor *cursor, double score)
{
	GxInvQuery *query = gx_inv_request_queries(cursor->request);

	query->flags |= GX_INV_RESUME;
	query->after_score = score;
	query->after_tid = UINT64_MAX;
	cursor->done = false;
}

bool
gx_cursor_open_rows(GxCursor *cursor, GxSearcher *searcher, const ScanKeyData *keys, int nkeys,
					uint32 flags, uint64 first_piece)
{
	GxInvWriter writer;
	void *request;
	size_t size;
	bool exact;

	gx_inv_writer_init(&writer, GX_INV_ROWS, flags);
	gx_inv_query_begin(&writer);
	exact = gx_conditions_write(&writer, searcher->description, keys, nkeys);
	writer.query.limit = Min(first_piece, MAX_PIECE);
	gx_inv_query_end(&writer);
	request = gx_inv_writer_finish(&writer, NULL, &size);
	gx_cursor_open(cursor, searcher, request, size);
	return exact;
}
