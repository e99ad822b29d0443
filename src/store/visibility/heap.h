/*
 * heap.h
 *	  Reads heap pages, and tells which of their rows a snapshot sees.
 */
#ifndef GX_STORE_VISIBILITY_HEAP_H
#define GX_STORE_VISIBILITY_HEAP_H

#include "access/htup_details.h"

#include "compat.h"
#include "store/store.h"

/* Pages are pinned this far ahead of their use, so that their cache misses overlap. */
#define GX_PINS_AHEAD 4

#define GX_PAGE_WORDS GX_BITMAP_WORDS(MaxHeapTuplesPerPage + 1)

typedef struct GxHeapReader
{
	Relation heap;
	Snapshot snapshot;
	BufferAccessStrategy strategy;
	Buffer buffer; /* locked, from gx_heap_next until gx_heap_release */
	Buffer queue[GX_PINS_AHEAD];
	size_t queued;
	size_t taken;

	/* The latest inserter that the snapshot was found to see. */
	TransactionId seen_xmin;
	CommandId seen_command; /* InvalidCommandId, unless it is this transaction */
} GxHeapReader;

/* What a snapshot sees of a page. */
typedef struct GxPageSight
{
	uint64 rows[GX_PAGE_WORDS]; /* a bit for the root of each visible row */
	bool all_visible;			/* no index entry can point at another row */

	/*
	 * Later snapshots see the same until the page changes or this transaction ends. Invalid if
	 * every transaction that inserted or deleted a row here has ended.
	 */
	TransactionId awaited;
} GxPageSight;

/* Awaited in place of several transactions, or of the reader's own. */
#define GX_AWAITS_MORE FrozenTransactionId

/* The transaction that deleted or updated a row, if any. It may have rolled back. */
static inline TransactionId
gx_row_deleter(HeapTupleHeader tuple)
{
	if ((tuple->t_infomask & HEAP_XMAX_INVALID) != 0 || HEAP_XMAX_IS_LOCKED_ONLY(tuple->t_infomask))
		return InvalidTransactionId;
	return HeapTupleHeaderGetUpdateXid(tuple);
}

/* Starts to read about so many pages. */
extern GxHeapReader gx_heap_begin(Relation heap, Snapshot snapshot, size_t pages);
extern void gx_heap_end(GxHeapReader *reader);

static inline bool
gx_heap_can_queue(const GxHeapReader *reader)
{
	return reader->queued - reader->taken < GX_PINS_AHEAD;
}

/* Queues the page of a row, and starts to load its line pointer. */
extern void gx_heap_queue(GxHeapReader *reader, GxTid tid);

/* Locks the first page in the queue. */
extern void gx_heap_next(GxHeapReader *reader);
extern void gx_heap_release(GxHeapReader *reader);

/* The offset of the visible version of the row that starts at root on the locked page, or 0. */
extern OffsetNumber gx_heap_find(GxHeapReader *reader, OffsetNumber root);

/* Looks at every row of the locked page. */
extern void gx_heap_survey(GxHeapReader *reader, GxPageSight *sight);

#endif
