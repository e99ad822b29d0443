/*
 * watch.h
 *	  Tells which of many tables may look different to a later snapshot, without opening them.
 *
 * A table that is found settled after a watch has advanced looks the same to the watch's later
 * snapshots, until the watch names its file or the table gets a new one.
 */
#ifndef GX_STORE_VISIBILITY_WATCH_H
#define GX_STORE_VISIBILITY_WATCH_H

#include "store/visibility/feed.h"
#include "store/visibility/horizon.h"

/* All zero at first. */
typedef struct GxWatch
{
	GxHorizon *horizon;
	GxFeedMark mark;
} GxWatch;

typedef enum GxNews
{
	GX_NEWS_NONE,	/* the snapshot sees just what the last one did */
	GX_NEWS_FILES,	/* only unsettled tables, and the listed files, may differ */
	GX_NEWS_UNKNOWN /* any table may */
} GxNews;

/*
 * Moves a watch over so many tables, which is kept in a memory context, to a snapshot. Appends the
 * gx_feed_file of the tables that have changed, some perhaps several times.
 */
extern GxNews gx_watch_advance(GxWatch *watch, MemoryContext context, int ntables,
							   Snapshot snapshot, GxBuffer *files);

/* Whether every write to a table so far is by a transaction that has ended for the snapshot. */
extern bool gx_table_is_settled(const GxView *view, Relation heap, Snapshot snapshot);

#endif
