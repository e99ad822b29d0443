/*
 * watch.c
 *	  Tells which of many tables may look different to a later snapshot, without opening them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"

#include "store/visibility/tracker.h"
#include "store/visibility/watch.h"

/* Opening a table and its index costs about as much as reading so much WAL. */
#define TABLE_WAL_BYTES ((uint64) 16 * 1024)

static bool
follow_feed(GxWatch *watch, int ntables, Snapshot snapshot, GxBuffer *files)
{
	if (!gx_horizon_precedes(watch->horizon, snapshot) || !gx_feed_holds(watch->mark))
		return false;

	/* The feed reads only flushed WAL, which may lack asynchronous commits and our own writes. */
	if (!RecoveryInProgress())
		XLogFlush(gx_horizon_needed_lsn(watch->horizon, snapshot, gx_wal_end()));
	return gx_feed_advance(gx_wal_readable(), ntables * TABLE_WAL_BYTES) &&
		   gx_feed_collect_files(&watch->mark, files);
}

GxNews
gx_watch_advance(GxWatch *watch, MemoryContext context, int ntables, Snapshot snapshot,
				 GxBuffer *files)
{
	/* Under SERIALIZABLE, reading a table takes locks and finds conflicts. */
	bool usable = watch->horizon != NULL && !IsolationIsSerializable();
	GxWatch next = *watch;
	MemoryContext caller;
	bool followed;

	if (usable && gx_horizon_equals(watch->horizon, snapshot))
		return GX_NEWS_NONE;
	followed = usable && follow_feed(&next, ntables, snapshot, files);
	if (!followed)
		next.mark = gx_feed_mark();
	caller = MemoryContextSwitchTo(context);
	next.horizon = gx_horizon_of(snapshot);
	MemoryContextSwitchTo(caller);
	gx_free(watch->horizon);
	*watch = next;
	return followed ? GX_NEWS_FILES : GX_NEWS_UNKNOWN;
}

bool
gx_table_is_settled(const GxView *view, Relation heap, Snapshot snapshot)
{
	/* The state at hand may be for this snapshot, yet older than writes that the watch has passed.
	 */
	const GxMaskState *state =
		RelationNeedsWAL(heap) ? gx_tracker_update(view, heap, snapshot, true) : NULL;

	return state != NULL && state->progress.nunsettled == 0;
}
