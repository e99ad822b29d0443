/*
 * horizon.c
 *	  Tells when no view can read a batch of parked blocks any more.
 *
 * A view that lists a block was opened before the block was parked, by a transaction with a
 * snapshot. That snapshot's xmin is at most the XID that was next at the parking. But so is every
 * later snapshot's while some old transaction runs, as a bulk load does. So a backend also
 * remembers which transactions it has found in a batch's way: one that began since cannot be.
 */
#include "postgres.h"

#include "access/transam.h"
#include "storage/proc.h"
#include "storage/procarray.h"

#include "compat.h"
#include "store/pages/horizon.h"
#include "store/pages/page.h"

/* To forget a batch only makes it wait longer. */
#define REMEMBERED_BATCHES 64

/* The transactions that may still read a batch. */
typedef struct Readers
{
	GxParkingTag tag;
	VirtualTransactionId *transactions;
	int count;
} Readers;

static Readers remembered[REMEMBERED_BATCHES];
static uint32 oldest_remembered;

GxParkingTag
gx_parking_tag(void)
{
	return gx_random_id().high << 32 | ReadNextTransactionId();
}

static bool
holds_back(TransactionId xmin, TransactionId xid)
{
	return TransactionIdIsValid(xmin) && TransactionIdPrecedesOrEquals(xmin, xid);
}

/* Whether a standby that sends feedback, through a slot or not, has a snapshot as old as xid. */
static bool
standby_holds_back(TransactionId xid)
{
	TransactionId slot_xmin;
	bool held;

	ProcArrayGetReplicationSlotXmin(&slot_xmin, NULL);
	held = holds_back(slot_xmin, xid);

	LWLockAcquire(ProcArrayLock, LW_SHARED);
	for (uint32 i = 0; i < ProcGlobal->allProcCount && !held; i++)
	{
		const volatile PGPROC *process = &ProcGlobal->allProcs[i];

		held = (process->statusFlags & PROC_AFFECTS_ALL_HORIZONS) != 0 &&
			   holds_back(process->xmin, xid);
	}
	LWLockRelease(ProcArrayLock);
	return held;
}

/* The other transactions of this database that may have a view as old as the batch. */
static Readers *
find_readers(GxParkingTag tag)
{
	Readers found = {tag};
	Readers *readers;
	MemoryContext outer;

	for (readers = remembered; readers < remembered + REMEMBERED_BATCHES; readers++)
		if (readers->tag == tag)
			return readers;

	outer = MemoryContextSwitchTo(TopMemoryContext);
	found.transactions =
		GetCurrentVirtualXIDs((TransactionId) tag, true, false, PROC_IN_VACUUM, &found.count);
	MemoryContextSwitchTo(outer);
	readers = &remembered[oldest_remembered++ % REMEMBERED_BATCHES];
	gx_free(readers->transactions);
	*readers = found;
	return readers;
}

/* Whether any of those transactions still has such a snapshot. */
static bool
readers_remain(const Readers *readers)
{
	int count;
	VirtualTransactionId *current =
		GetCurrentVirtualXIDs((TransactionId) readers->tag, true, false, PROC_IN_VACUUM, &count);
	bool remain = false;

	for (int i = 0; i < count; i++)
		for (int j = 0; j < readers->count; j++)
			remain |= VirtualTransactionIdEquals(current[i], readers->transactions[j]);
	pfree(current);
	return remain;
}

/* The server's own horizons would count our transaction too, and so stop a bulk load's reuse. */
bool
gx_parking_expired(GxParkingTag tag)
{
	TransactionId xid = (TransactionId) tag;

	/* An XID that seems to lie ahead is so old that the counter has wrapped around. */
	if (TransactionIdFollows(xid, ReadNextTransactionId()))
		return true;
	return !readers_remain(find_readers(tag)) && !standby_holds_back(xid);
}
