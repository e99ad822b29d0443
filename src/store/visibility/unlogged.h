/*
 * unlogged.h
 *	  Tells the feed which pages of unlogged and temporary tables have changed.
 */
#ifndef GX_STORE_VISIBILITY_UNLOGGED_H
#define GX_STORE_VISIBILITY_UNLOGGED_H

#include "store/store.h"

/* Whether a table, or its index, has no WAL and only writers that have this library loaded. */
extern bool gx_writers_announce(Relation table);

/*
 * Appends the numbers of a table's pages on which this transaction has deleted or updated a row.
 * Returns false if it cannot tell them all.
 */
extern bool gx_own_deletions(Relation heap, GxBuffer *blocks);

/*
 * Announces pages of an index's table, if that has no WAL; NULL stands for all. This is due before
 * new rows enter a stored segment, since readers find only those of the pending log by themselves.
 */
extern void gx_announce_pages(Relation index, const GxBuffer *blocks);

#endif
