/*
 * mark.c
 *	  Marks heap pages all-visible during a build, by VACUUM's rule and with its WAL record.
 *
 * Without this, every count on a freshly loaded table would read the whole heap until autovacuum
 * came round. A build's lock on the table keeps VACUUM away, and no row is pruned or frozen.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "miscadmin.h"

#include "store/internal.h"

/* Whether a version is live, and its insert is known to be durable. */
static bool
is_live(Relation heap, Buffer buffer, OffsetNumber offset, HeapTupleHeader header,
		TransactionId horizon)
{
	const uint16 hinted = HEAP_XMIN_COMMITTED | HEAP_XMAX_INVALID;
	HeapTupleData tuple = {.t_tableOid = RelationGetRelid(heap), .t_data = header};

	if ((header->t_infomask & hinted) == hinted)
		return true;
	ItemPointerSet(&tuple.t_self, BufferGetBlockNumber(buffer), offset);
	return HeapTupleSatisfiesVacuum(&tuple, horizon, buffer) == HEAPTUPLE_LIVE &&
		   HeapTupleHeaderXminCommitted(header);
}

/* Whether every snapshot sees every row of a locked page. Sets *newest to the latest inserter. */
static bool
everyone_sees(Relation heap, Buffer buffer, TransactionId horizon, TransactionId *newest)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber count = PageGetMaxOffsetNumber(page);

	*newest = InvalidTransactionId;
	for (OffsetNumber offset = FirstOffsetNumber; offset <= count; offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		HeapTupleHeader header;
		TransactionId xmin;

		if (ItemIdIsDead(item))
			return false;
		if (!ItemIdIsNormal(item))
			continue;
		header = (HeapTupleHeader) PageGetItem(page, item);
		if (!is_live(heap, buffer, offset, header, horizon))
			return false;
		xmin = HeapTupleHeaderGetXmin(header);
		if (xmin == *newest || !TransactionIdIsNormal(xmin))
			continue;
		if (!TransactionIdPrecedes(xmin, horizon))
			return false;
		if (TransactionIdFollows(xmin, *newest))
			*newest = xmin;
	}
	return true;
}

/*
 * Marks those of some blocks whose rows were all inserted before horizon, and never deleted.
 * Returns whether every row in the blocks is such a row.
 */
bool
gx_mark_visible(Relation heap, BlockNumber first, BlockNumber count, TransactionId horizon,
				BufferAccessStrategy strategy)
{
	Buffer map = InvalidBuffer;
	bool all_visible = true;

	for (BlockNumber block = first; block < first + count; block++)
	{
		TransactionId newest;
		Buffer buffer;

		if (VM_ALL_VISIBLE(heap, block, &map))
			continue;
		CHECK_FOR_INTERRUPTS();
		visibilitymap_pin(heap, block, &map);
		buffer = ReadBufferExtended(heap, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		if (!everyone_sees(heap, buffer, horizon, &newest))
			all_visible = false;
		else if (!PageIsEmpty(BufferGetPage(buffer)))
		{
			PageSetAllVisible(BufferGetPage(buffer));
			MarkBufferDirty(buffer);
			visibilitymap_set(heap, block, buffer, InvalidXLogRecPtr, map, newest,
							  VISIBILITYMAP_ALL_VISIBLE);
		}
		UnlockReleaseBuffer(buffer);
	}
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	return all_visible;
}
