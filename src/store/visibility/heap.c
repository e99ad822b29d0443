/*
 * heap.c
 *	  Reads heap pages, and tells which of their rows a snapshot sees.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/subtrans.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "store/visibility/heap.h"

GxHeapReader
gx_heap_begin(Relation heap, Snapshot snapshot, size_t pages)
{
	GxHeapReader reader = {.heap = heap, .snapshot = snapshot, .seen_command = InvalidCommandId};

	if (pages > (size_t) NBuffers / 4 && RelationGetNumberOfBlocks(heap) > (uint32) NBuffers / 4)
		reader.strategy = GetAccessStrategy(BAS_BULKREAD);
	return reader;
}

void
gx_heap_end(GxHeapReader *reader)
{
	FreeAccessStrategy(reader->strategy);
}

void
gx_heap_queue(GxHeapReader *reader, GxTid tid)
{
	Buffer buffer;
	PageHeader page;

	CHECK_FOR_INTERRUPTS();
	buffer = ReadBufferExtended(reader->heap, MAIN_FORKNUM, GX_TID_BLOCK(tid), RBM_NORMAL,
								reader->strategy);
	reader->queue[reader->queued++ % GX_PINS_AHEAD] = buffer;
	page = (PageHeader) BufferGetPage(buffer);
	__builtin_prefetch(page);
	__builtin_prefetch(page->pd_linp + Min(GX_TID_OFFSET(tid), MaxHeapTuplesPerPage) - 1);
}

void
gx_heap_next(GxHeapReader *reader)
{
	reader->buffer = reader->queue[reader->taken++ % GX_PINS_AHEAD];
	LockBuffer(reader->buffer, BUFFER_LOCK_SHARE);
	gx_test_old_snapshot(reader->snapshot, reader->heap, BufferGetPage(reader->buffer));
}

void
gx_heap_release(GxHeapReader *reader)
{
	UnlockReleaseBuffer(reader->buffer);
}

/* Follows a HOT chain to the version that the snapshot sees, if any, and notes its inserter. */
static pg_noinline OffsetNumber
search_chain(GxHeapReader *reader, OffsetNumber root)
{
	ItemPointerData pointer;
	HeapTupleData tuple;

	ItemPointerSet(&pointer, BufferGetBlockNumber(reader->buffer), root);
	if (!heap_hot_search_buffer(&pointer, reader->heap, reader->buffer, reader->snapshot, &tuple,
								NULL, true))
		return InvalidOffsetNumber;

	if (IsMVCCSnapshot(reader->snapshot))
	{
		reader->seen_xmin = HeapTupleHeaderGetXmin(tuple.t_data);
		reader->seen_command = TransactionIdIsCurrentTransactionId(reader->seen_xmin)
								   ? HeapTupleHeaderGetCmin(tuple.t_data)
								   : InvalidCommandId;
	}
	return ItemPointerGetOffsetNumber(&pointer);
}

/*
 * Whether an item is a row that was never changed, and whose inserter either committed before
 * every transaction that the snapshot overlaps, or is that of a visible neighbor. Most rows are.
 */
static inline bool
plainly_visible(const GxHeapReader *reader, Page page, ItemId item)
{
	HeapTupleHeader tuple;

	if (!ItemIdIsNormal(item) || !TransactionIdIsValid(reader->seen_xmin))
		return false;
	tuple = (HeapTupleHeader) PageGetItem(page, item);
	if ((tuple->t_infomask & HEAP_XMAX_INVALID) == 0 || HeapTupleHeaderIsHeapOnly(tuple))
		return false;
	if (HeapTupleHeaderXminCommitted(tuple) &&
		(int32) (HeapTupleHeaderGetRawXmin(tuple) - reader->snapshot->xmin) < 0)
		return true;
	return HeapTupleHeaderGetXmin(tuple) == reader->seen_xmin &&
		   (reader->seen_command == InvalidCommandId ||
			((tuple->t_infomask & HEAP_COMBOCID) == 0 &&
			 HeapTupleHeaderGetRawCommandId(tuple) == reader->seen_command));
}

OffsetNumber
gx_heap_find(GxHeapReader *reader, OffsetNumber root)
{
	Page page = BufferGetPage(reader->buffer);
	ItemId item;

	if (root < FirstOffsetNumber || root > PageGetMaxOffsetNumber(page))
		return InvalidOffsetNumber;
	item = PageGetItemId(page, root);
	if (!PageIsAllVisible(page) || reader->snapshot->takenDuringRecovery)
		return plainly_visible(reader, page, item) ? root : search_chain(reader, root);

	/* On an all-visible page the line pointer tells, without the tuple. */
	if (ItemIdIsRedirected(item))
		return ItemIdGetRedirect(item);
	return ItemIdIsNormal(item) ? root : InvalidOffsetNumber;
}

/* Notes a transaction that wrote on a page, unless it had ended when the snapshot was taken. */
static void
await_writer(GxPageSight *sight, TransactionId xid, Snapshot snapshot)
{
	if (!TransactionIdIsNormal(xid) || xid == sight->awaited || sight->awaited == GX_AWAITS_MORE)
		return;
	if (!TransactionIdIsCurrentTransactionId(xid))
	{
		if (!XidInMVCCSnapshot(xid, snapshot))
			return;

		/* A load that sets a savepoint for each row is still one writer. */
		xid = SubTransGetTopmostTransaction(xid);
	}
	if (TransactionIdIsCurrentTransactionId(xid) ||
		(TransactionIdIsValid(sight->awaited) && sight->awaited != xid))
		xid = GX_AWAITS_MORE;
	sight->awaited = xid;
}

static void
await_writers(GxPageSight *sight, HeapTupleHeader tuple, Snapshot snapshot)
{
	await_writer(sight, HeapTupleHeaderGetXmin(tuple), snapshot);
	await_writer(sight, gx_row_deleter(tuple), snapshot);
}

/* Corrects a sight for an item that is not plainly visible. */
static pg_noinline void
survey_item(GxHeapReader *reader, Page page, OffsetNumber root, GxPageSight *sight)
{
	ItemId item = PageGetItemId(page, root);
	bool indexed = ItemIdIsUsed(item);

	if (ItemIdIsNormal(item))
	{
		HeapTupleHeader tuple = (HeapTupleHeader) PageGetItem(page, item);

		indexed = !HeapTupleHeaderIsHeapOnly(tuple);
		await_writers(sight, tuple, reader->snapshot);
	}
	if (indexed && !ItemIdIsDead(item) && search_chain(reader, root) != InvalidOffsetNumber)
		return;
	sight->rows[root / 64] &= ~((uint64) 1 << (root % 64));
	sight->all_visible &= !indexed;
}

void
gx_heap_survey(GxHeapReader *reader, GxPageSight *sight)
{
	Page page = BufferGetPage(reader->buffer);
	Page next = reader->taken < reader->queued
					? BufferGetPage(reader->queue[reader->taken % GX_PINS_AHEAD])
					: page;
	OffsetNumber count = Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);

	/* So that the first row of our own comes to survey_item. */
	if (reader->seen_command != InvalidCommandId)
		reader->seen_xmin = InvalidTransactionId;

	*sight = (GxPageSight){.all_visible = true};
	memset(sight->rows, 0xFF, count / 64 * sizeof(uint64));
	sight->rows[count / 64] = PG_UINT64_MAX >> (63 - count % 64);
	sight->rows[0] &= ~(uint64) 1;
	for (OffsetNumber root = FirstOffsetNumber; root <= count; root++)
	{
		ItemId item = PageGetItemId(page, root);

		/* The next page's rows mostly lie where this one's do. */
		__builtin_prefetch(PageGetItemId(next, root));
		__builtin_prefetch(next + ItemIdGetOffset(item) % BLCKSZ);
		if (!plainly_visible(reader, page, item))
			survey_item(reader, page, root, sight);
	}
}

/* A pointer to TOAST stands for its value, since an update that leaves that alone keeps it. */
static GxId
digest_column(GxId digest, HeapTuple tuple, TupleDesc description, AttrNumber number)
{
	Form_pg_attribute column = TupleDescAttr(description, number - 1);
	bool isnull;
	Datum value = heap_getattr(tuple, number, description, &isnull);

	digest = gx_id_extend(digest, isnull);
	if (isnull)
		return digest;
	if (column->attbyval)
		return gx_id_extend(digest, value);
	return gx_id_of_long_bytes(digest, DatumGetPointer(value),
							   datumGetSize(value, false, column->attlen));
}

bool
gx_row_digest(Relation heap, GxTid tid, const Bitmapset *columns, GxId *digest)
{
	Buffer buffer = ReadBuffer(heap, GX_TID_BLOCK(tid));
	HeapTupleData version, last;
	ItemPointerData pointer;
	bool found = false;

	/* Earlier versions in a HOT chain may have values from before the index was made. */
	gx_tid_to_pointer(tid, &pointer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (; heap_hot_search_buffer(&pointer, heap, buffer, SnapshotAny, &version, NULL, !found);
		 found = true)
		last = version;
	for (int member = -1; found && (member = bms_next_member(columns, member)) >= 0;)
	{
		AttrNumber number = (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);

		if ((found = number > 0))
			*digest = digest_column(*digest, &last, RelationGetDescr(heap), number);
	}
	UnlockReleaseBuffer(buffer);
	return found;
}
