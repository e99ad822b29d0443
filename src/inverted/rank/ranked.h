/*
 * ranked.h
 *	  Streams the rows of a ranked search in the order of an ORDER BY, NULL scores included.
 */
#ifndef GX_RANK_RANKED_H
#define GX_RANK_RANKED_H

#include "inverted/search.h"

typedef struct GxRankedCursor
{
	GxCursor cursor;
	void *later; /* the request to run once the rows with NULL scores have been given */
	bool nulls_first;
} GxRankedCursor;

/*
 * Takes a request with one query, whose limit is the size of the first piece. Without nulls_first
 * it may be for GX_INV_ROWS too.
 */
extern void gx_ranked_open(GxRankedCursor *ranked, GxSearcher *searcher, void *request, size_t size,
						   bool nulls_first);

/* As gx_cursor_next. */
extern size_t gx_ranked_next(GxRankedCursor *ranked, GxInvHit **hits);

/* Whether any live row of the index has a NULL in a column. */
extern bool gx_column_has_nulls(GxSearcher *searcher, int column);

/* How many hits to ask for in order to get this many visible rows, most of the time. */
static inline uint64
gx_hits_for(uint64 rows)
{
	return rows + rows / 16 + 2;
}

#endif
