/*
 * horizon.c
 *	  What is kept of a snapshot, so that later ones can be compared with it.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "port/atomics.h"
#include "storage/lwlock.h"
#include "utils/builtins.h"

#include "compat.h"
#include "store/visibility/horizon.h"

/* Beyond so many new transactions, their commits are not looked up one by one. */
#define MAX_LOOKED_UP 4096

/* The transactions that a snapshot lists as running. A standby's has them all in subxip. */
static const TransactionId *
running_of(Snapshot snapshot, uint32 *count)
{
	*count = snapshot->takenDuringRecovery ? (uint32) snapshot->subxcnt : snapshot->xcnt;
	return snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
}

static bool
is_writing(void)
{
	return TransactionIdIsValid(GetTopTransactionIdIfAny());
}

/* Without the lock where that is possible, since each writer waits for those who hold it. */
static FullTransactionId
next_xid(void)
{
#ifdef PG_HAVE_8BYTE_SINGLE_COPY_ATOMICITY
	return FullTransactionIdFromU64(*(volatile uint64 *) &GX_TRANSAM_VARIABLES->nextXid.value);
#else
	return ReadNextFullTransactionId();
#endif
}

GxHorizon *
gx_horizon_of(Snapshot snapshot)
{
	uint32 count;
	const TransactionId *running = running_of(snapshot, &count);
	GxHorizon *horizon = palloc0(sizeof(GxHorizon) + MAXALIGN((count + 1) * sizeof(TransactionId)));

	horizon->next_xid = next_xid();
	horizon->xmax = snapshot->xmax;
	horizon->writing = is_writing();
	for (uint32 i = 0; i < count; i++)
		horizon->running[horizon->nrunning++] = running[i];

	/* A snapshot leaves out its own transaction. */
	if (horizon->writing)
		horizon->running[horizon->nrunning++] = GetTopTransactionIdIfAny();
	qsort(horizon->running, horizon->nrunning, sizeof(TransactionId), xidComparator);
	return horizon;
}

/* XIDs wrap around, so they cannot be compared with those of a horizon that is too old. */
static bool
is_comparable(const GxHorizon *horizon)
{
	return U64FromFullTransactionId(next_xid()) - U64FromFullTransactionId(horizon->next_xid) <
		   PG_INT32_MAX / 2;
}

bool
gx_horizon_precedes(const GxHorizon *horizon, Snapshot snapshot)
{
	uint32 count;
	const TransactionId *running = running_of(snapshot, &count);

	if (TransactionIdPrecedes(snapshot->xmax, horizon->xmax))
		return false;
	for (uint32 i = 0; i < count; i++)
		if (TransactionIdPrecedes(running[i], horizon->xmax) &&
			bsearch(&running[i], horizon->running, horizon->nrunning, sizeof(TransactionId),
					xidComparator) == NULL)
			return false;
	return is_comparable(horizon);
}

bool
gx_horizon_equals(const GxHorizon *horizon, Snapshot snapshot)
{
	uint32 count;

	(void) running_of(snapshot, &count);
	return horizon->xmax == snapshot->xmax && horizon->nrunning == count && !horizon->writing &&
		   !is_writing() && gx_horizon_precedes(horizon, snapshot);
}

/*
 * An LSN no earlier than a transaction's commit if that was asynchronous and may not be flushed.
 * PostgreSQL asks the same before it sets a hint bit. Truncating the commit log flushes the WAL.
 */
static XLogRecPtr
commit_lsn(TransactionId xid)
{
	Assert(LWLockHeldByMe(XactTruncationLock));
	if (TransactionIdPrecedes(xid, GX_TRANSAM_VARIABLES->oldestClogXid))
		return InvalidXLogRecPtr;
	return TransactionIdGetCommitLSN(xid);
}

XLogRecPtr
gx_horizon_needed_lsn(const GxHorizon *horizon, Snapshot snapshot, XLogRecPtr end)
{
	XLogRecPtr needed = is_writing() ? XactLastRecEnd : InvalidXLogRecPtr;
	XLogRecPtr lsn;

	/* A parallel worker does not know where its leader's writes end. */
	if (snapshot->xmax - horizon->xmax > MAX_LOOKED_UP || (is_writing() && IsParallelWorker()))
		return end;
	LWLockAcquire(XactTruncationLock, LW_SHARED);
	for (uint32 i = 0; i < horizon->nrunning; i++)
		if ((lsn = commit_lsn(horizon->running[i])) > needed)
			needed = lsn;
	for (TransactionId xid = horizon->xmax; xid != snapshot->xmax; xid++)
		if ((lsn = commit_lsn(xid)) > needed)
			needed = lsn;
	LWLockRelease(XactTruncationLock);
	return Min(needed, end);
}
