/*
 * state.h
 *	  What is known of a table's rows: a snapshot's mask, and what a later snapshot must look at.
 *
 * A page is settled if every transaction that inserted or deleted a row on it had ended at the
 * horizon. The mask holds for such a page under any later snapshot, until the page changes.
 */
#ifndef GX_STORE_VISIBILITY_STATE_H
#define GX_STORE_VISIBILITY_STATE_H

#include "compat.h"
#include "store/read/view.h"
#include "store/visibility/feed.h"
#include "store/visibility/heap.h"
#include "store/visibility/horizon.h"

/*
 * A memory context that goes with the one that made it until it is held, and then with its holders.
 */
typedef struct GxHeld
{
	MemoryContext context;
	MemoryContextCallback callback;
	int holders;
	size_t charged; /* to gx_cache_bytes */
} GxHeld;

/* A mask that has no recent pages. States share it. */
typedef struct GxSettledPart
{
	GxHeld held;
	GxPageMask mask;
} GxSettledPart;

typedef struct GxUnsettledPage
{
	BlockNumber block;
	TransactionId awaited; /* as in GxPageSight */
} GxUnsettledPage;

/* The fields of a state that are published as they are. */
typedef struct GxProgress
{
	GxId index;
	GxFile index_file; /* a copy made by SET TABLESPACE has the same id, and may be rolled back */
	GxFile heap_file;
	GxFeedMark feed;
	GxViewMark view;   /* the mask knows of every row that the index had by then */
	uint32 doubtful;   /* pages that were not all-visible at the latest sweep */
	uint32 nunsettled; /* pages */
} GxProgress;

/* Never changes once it is held. */
typedef struct GxMaskState
{
	GxHeld held;
	GxProgress progress;
	const GxHorizon *horizon;
	const GxUnsettledPage *unsettled; /* in order */
	GxSettledPart *part;
	GxPageMask mask;
} GxMaskState;

/* The visible rows of a page, as in a recent page of a mask. */
typedef struct GxPageRows
{
	BlockNumber block;
	uint64 rows[GX_PAGE_WORDS];
} GxPageRows;

/* state.c */
extern void *gx_held_create(size_t size);
extern void gx_held_take(GxHeld *held);
extern void gx_held_drop(GxHeld *held);
extern void gx_held_tie(GxHeld *held, MemoryContext holder);
extern GxSettledPart *gx_part_empty(void);
extern GxMaskState *gx_state_create(GxSettledPart *part);
extern void gx_mask_rows(const GxPageMask *mask, BlockNumber block, GxPageRows *page);
extern GxMaskState *gx_state_change(const GxMaskState *earlier, const GxPageRows *changes,
									size_t count);
extern GxMaskState *gx_state_fold(const GxMaskState *state);
extern void gx_state_describe(GxMaskState *state, const GxProgress *progress,
							  const GxHorizon *horizon, const GxUnsettledPage *unsettled);

/* update.c */
typedef struct GxUpdate
{
	const GxView *view;
	Relation heap;
	Snapshot snapshot;

	/* Set by gx_update_plan. */
	const GxMaskState *earlier;
	GxProgress progress;
	GxBuffer blocks;		  /* the pages that may have changed */
	GxSettledMask *uncertain; /* from the visibility map, once that has been needed */
	bool trusted;			  /* earlier's snapshot precedes this one */
	bool followed;			  /* blocks come from the feed, and not from a sweep */
} GxUpdate;

extern bool gx_state_precedes(const GxMaskState *state, const GxView *view, Relation heap,
							  Snapshot snapshot);
extern size_t gx_update_plan(GxUpdate *update, const GxMaskState *earlier);
extern size_t gx_update_avoidable(const GxUpdate *update);
extern GxMaskState *gx_update_apply(GxUpdate *update);

/* publish.c */
extern GxMaskState *gx_state_load(const GxView *view, bool previous, uint32 *serial);
extern bool gx_state_publish(const GxView *view, const GxMaskState *state, uint32 *serial);

/* relay.c */

/* Offers a state, whose mask is that of its snapshot for a view, to the other backends. */
extern void gx_state_relay(const GxView *view, const GxMaskState *state);

/*
 * Such a state, not yet held, if it has come further than this backend's own and has the same
 * settled part; or else NULL. Sets the version of the view that it was made for.
 */
extern GxMaskState *gx_state_relayed(const GxView *view, const GxMaskState *own, uint64 *version);

#endif
