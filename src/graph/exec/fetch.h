/*
 * fetch.h
 *	  Reads from the heap the columns that a join needs beside its ids.
 */
#ifndef GX_GRAPH_EXEC_FETCH_H
#define GX_GRAPH_EXEC_FETCH_H

#include "executor/tuptable.h"

#include "graph/plan/join.h"
#include "graph/query.h"

/* Reads one leaf for one table. */
typedef struct GxLeafReader
{
	Relation heap;
	MemoryContext context;
	struct IndexFetchTableData *fetch; /* NULL until it is needed */
	TupleTableSlot *slot;
	GxTid held; /* the row in the slot, or 0 */
} GxLeafReader;

/* One for each leaf, in the current memory context. */
extern GxLeafReader *gx_leaf_readers(const GxIndexTree *tree);
extern void gx_leaf_readers_end(GxLeafReader *readers, int count);

/* The version that a snapshot sees of the row that an index names, or NULL. */
extern TupleTableSlot *gx_leaf_read(GxLeafReader *reader, GxTid tid, Snapshot snapshot);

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

/* Fills a table's columns from its next visible row. Returns false if it has no more. */
extern bool gx_fetches_next(GxFetches *fetches, int table);

#endif
