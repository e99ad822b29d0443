/*
 * stamp.c
 *	  Tells apart the statements that run in one memory context, as PL/pgSQL's expressions do.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "store/stamp.h"

static uint32 rollbacks;

static void
count_rollback(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB && TransactionIdIsValid(GetCurrentTransactionIdIfAny()))
		rollbacks++;
}

GxStatementStamp
gx_statement_stamp(void)
{
	static bool registered = false;
	Snapshot snapshot = ActiveSnapshotSet() ? GetActiveSnapshot() : NULL;

	if (!registered)
		RegisterSubXactCallback(count_rollback, NULL);
	registered = true;
	if (snapshot == NULL)
		return (GxStatementStamp){0};

	/* Below one xmax, transactions only end. A primary lists later subtransactions too. */
	return (GxStatementStamp){
		snapshot->xmax, snapshot->takenDuringRecovery ? (uint32) snapshot->subxcnt : snapshot->xcnt,
		snapshot->curcid, rollbacks};
}
