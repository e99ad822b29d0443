/*
 * fetch.h
 *	  Reads the table's rows behind a list of hits.
 */
#ifndef GX_FETCH_H
#define GX_FETCH_H

#include "executor/tuptable.h"

#include "core/inverted/reply.h"
#include "store/store.h"

typedef struct GxFetcher GxFetcher;

/* Rows will come in slot, which is of the table's kind. The snapshot is an MVCC one. */
extern GxFetcher *gx_fetcher_open(Relation heap, Snapshot snapshot, TupleTableSlot *slot);

/* Goes on to other hits, which must last until the next start. With none it unpins all pages. */
extern void gx_fetcher_start(GxFetcher *fetcher, const GxInvHit *hits, size_t count);

/* Puts the next row that the snapshot sees in the slot, and returns its hit; NULL at the end. */
extern const GxInvHit *gx_fetcher_next(GxFetcher *fetcher);

/* How many hits it has looked up. */
extern uint64 gx_fetcher_count(const GxFetcher *fetcher);

#endif
