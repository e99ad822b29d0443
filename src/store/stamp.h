/*
 * stamp.h
 *	  Tells apart the statements that run in one memory context, as PL/pgSQL's expressions do.
 */
#ifndef GX_STORE_STAMP_H
#define GX_STORE_STAMP_H

#include "utils/snapmgr.h"

typedef struct GxStatementStamp
{
	TransactionId xmin;
	TransactionId xmax;
	uint32 running;
	CommandId command;
} GxStatementStamp;

static inline GxStatementStamp
gx_statement_stamp(void)
{
	Snapshot snapshot = ActiveSnapshotSet() ? GetActiveSnapshot() : NULL;

	if (snapshot == NULL)
		return (GxStatementStamp){0};
	return (GxStatementStamp){snapshot->xmin, snapshot->xmax, snapshot->xcnt + snapshot->subxcnt,
							  snapshot->curcid};
}

static inline bool
gx_same_statement(GxStatementStamp a, GxStatementStamp b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

#endif
