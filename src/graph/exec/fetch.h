/*
 * fetch.h
 *	  Reads from the heap the columns that a join needs beside its ids.
 */
#ifndef GX_GRAPH_EXEC_FETCH_H
#define GX_GRAPH_EXEC_FETCH_H

#include "graph/exec/values.h"

typedef struct GxFetches GxFetches;

/*
 * Prepares to fill the fetched columns of a scan's tuple, after its query has started. numbers is
 * the plan's GX_JOIN_FETCHES.
 */
extern GxFetches *gx_fetches_begin(const GxQuery *query, const GxJoinSpec *spec, List *numbers,
								   Datum *datums, bool *nulls);
extern void gx_fetches_end(GxFetches *fetches);

/* Says that no table is in the middle of its rows, and that their columns may be freed. */
extern void gx_fetches_release(GxFetches *fetches);

/* Goes to a table's rows with these ends. */
extern void gx_fetches_seek(GxFetches *fetches, int table, GxKey source, GxKey target);

/* Goes to one row that a scan returned. */
extern void gx_fetches_seek_row(GxFetches *fetches, int table, GxRowPlace place);

/* Fills a table's columns from its next visible row. Returns false if it has no more. */
extern bool gx_fetches_next(GxFetches *fetches, int table);

#endif
