/*
 * tracker.h
 *	  Keeps an index's mask between statements, in step with the other backends.
 */
#ifndef GX_STORE_VISIBILITY_TRACKER_H
#define GX_STORE_VISIBILITY_TRACKER_H

#include "store/visibility/state.h"

/* The state for a view and a snapshot if this backend has it already, or NULL. */
extern GxMaskState *gx_tracker_ready(const GxView *view, Relation heap, Snapshot snapshot);

/* Counts rows that are looked up in the heap for want of a mask. */
extern void gx_tracker_charge(const GxView *view, Relation heap, Snapshot snapshot, size_t lookups);

/*
 * Makes the state for a view and a snapshot, which lasts until the next call unless it is held.
 * Returns NULL if VACUUM has overtaken the view. Unless required, also if it would take a sweep,
 * or reading many pages again, and lookups have not yet paid for that.
 */
extern GxMaskState *gx_tracker_update(const GxView *view, Relation heap, Snapshot snapshot,
									  bool required);

#endif
