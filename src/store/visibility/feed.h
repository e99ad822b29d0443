/*
 * feed.h
 *	  Tells which heap pages have changed, from the WAL.
 */
#ifndef GX_STORE_VISIBILITY_FEED_H
#define GX_STORE_VISIBILITY_FEED_H

#include "access/xlogdefs.h"

#include "store/store.h"

/* How far a reader has followed the changes to a table. All zero if it has not. */
typedef struct GxFeedMark
{
	uint64 position; /* in the feed: it has seen the changes before this entry */
	XLogRecPtr lsn;	 /* it has seen a page whose LSN is no later than this */
} GxFeedMark;

/* The end of the WAL, written out or not. On a standby, of what has been replayed. */
extern XLogRecPtr gx_wal_end(void);

/* The end of the WAL that the feed can read. */
extern XLogRecPtr gx_wal_readable(void);

/* The mark for a reader that is about to look at every page for itself. */
extern GxFeedMark gx_feed_mark(void);

/* Whether the feed still has every entry from a mark on. */
extern bool gx_feed_holds(GxFeedMark mark);

/* The bytes of WAL up to an LSN that the feed has not read. */
extern uint64 gx_feed_lag(XLogRecPtr readable);

/*
 * Makes the feed read up to an LSN. budget is how many bytes of WAL the caller would rather read
 * than do without. Returns false, and reads nothing, until such budgets add up to the lag.
 */
extern bool gx_feed_advance(XLogRecPtr readable, uint64 budget);

/* Whether the feed hears of all changes to a table. */
extern bool gx_feed_serves(Relation heap);

/* Adds pages of a table without WAL. NULL stands for every page, and for every such table. */
extern void gx_feed_announce(Relation heap, const GxBuffer *blocks);

/*
 * Appends the numbers of a table's pages that changed since a mark, and perhaps of others, and
 * moves the mark. Returns false if the feed no longer has them all.
 */
extern bool gx_feed_collect(Relation heap, GxFeedMark *mark, GxBuffer *blocks);

/* The same for the files that those pages of any table are in, each as its table's gx_feed_file. */
extern bool gx_feed_collect_files(GxFeedMark *mark, GxBuffer *files);
extern uint32 gx_feed_file(Relation heap);

#endif
