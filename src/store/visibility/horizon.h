/*
 * horizon.h
 *	  What is kept of a snapshot, so that later ones can be compared with it.
 */
#ifndef GX_STORE_VISIBILITY_HORIZON_H
#define GX_STORE_VISIBILITY_HORIZON_H

#include "access/transam.h"
#include "access/xlogdefs.h"
#include "utils/snapshot.h"

/* The transactions that had ended for a snapshot: those before xmax that are not running. */
typedef struct GxHorizon
{
	FullTransactionId next_xid; /* when it was made */
	TransactionId xmax;
	uint32 nrunning;
	bool writing;			 /* its own transaction had an XID, which counts as running */
	TransactionId running[]; /* sorted by xidComparator */
} GxHorizon;

static inline size_t
gx_horizon_size(const GxHorizon *horizon)
{
	return MAXALIGN(offsetof(GxHorizon, running) + horizon->nrunning * sizeof(TransactionId));
}

extern GxHorizon *gx_horizon_of(Snapshot snapshot);

/* Whether every transaction that had ended at the horizon has for the snapshot too. */
extern bool gx_horizon_precedes(const GxHorizon *horizon, Snapshot snapshot);

/* Whether the snapshot sees just what the horizon's did, because neither has writes of its own. */
extern bool gx_horizon_equals(const GxHorizon *horizon, Snapshot snapshot);

/*
 * An LSN by which the WAL has every write that the snapshot sees and the horizon's did not, leaving
 * aside those that are known to be flushed. end is the end of the WAL. Not for a standby.
 */
extern XLogRecPtr gx_horizon_needed_lsn(const GxHorizon *horizon, Snapshot snapshot,
										XLogRecPtr end);

#endif
