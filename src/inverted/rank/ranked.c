/*
 * ranked.c
 *	  Streams the rows of a ranked search in the order of an ORDER BY, NULL scores included.
 *
 * Executors rank NULL last, but ORDER BY score DESC puts it first. So the search then runs twice:
 * resumed past every number, and from the start until it meets a NULL.
 */
#include "postgres.h"

#include <float.h>

#include "core/inverted/reader.h"
#include "inverted/rank/ranked.h"

typedef struct NullSearch
{
	int column;
	bool found;
} NullSearch;

void
gx_ranked_open(GxRankedCursor *ranked, GxSearcher *searcher, void *request, size_t size,
			   bool nulls_first)
{
	ranked->later = NULL;
	ranked->nulls_first = nulls_first;
	if (nulls_first)
	{
		GxInvQuery *query = gx_inv_request_queries(request);

		ranked->later = memcpy(gx_alloc(size), request, size);
		query->flags |= GX_INV_RESUME;
		query->after_score = -DBL_MAX;
	}
	gx_cursor_open(&ranked->cursor, searcher, request, size);
}

size_t
gx_ranked_next(GxRankedCursor *ranked, GxInvHit **hits)
{
	GxCursor *cursor = &ranked->cursor;
	size_t count = gx_cursor_next(cursor, hits);

	if (ranked->later != NULL && count == 0)
	{
		gx_cursor_open(cursor, cursor->searcher, ranked->later, cursor->size);
		ranked->later = NULL;
		count = gx_cursor_next(cursor, hits);
	}
	while (ranked->nulls_first && ranked->later == NULL && count > 0 &&
		   (*hits)[count - 1].score == GX_INV_NULL_SCORE)
	{
		cursor->done = true;
		count--;
	}
	return count;
}

static void
find_nulls(const GxView *view, void *arg)
{
	NullSearch *search = arg;
	const GxInvReader *readers = gx_inv_open(view->segments, view->nsegments);
	uint64 rows = 0;

	for (int i = 0; i < view->nsegments; i++)
		rows += view->segments[i].rows;
	search->found = gx_inv_totals(readers, view->nsegments, search->column).rows < rows;
}

bool
gx_column_has_nulls(GxSearcher *searcher, int column)
{
	NullSearch search = {column, false};

	gx_searcher_read(searcher, find_nulls, &search);
	return search.found;
}
