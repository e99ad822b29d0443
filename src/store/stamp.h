/*
 * stamp.h
 *	  Tells apart the statements that run in one memory context, as PL/pgSQL's expressions do.
 */
#ifndef GX_STORE_STAMP_H
#define GX_STORE_STAMP_H

typedef struct GxStatementStamp
{
	TransactionId xmax;
	uint32 running;
	CommandId command;
	uint32 rollbacks; /* of subtransactions that wrote, which need not change the snapshot */
} GxStatementStamp;

extern GxStatementStamp gx_statement_stamp(void);

/* If not, the earlier statement is over. A cursor keeps its snapshot, and outlives rollbacks. */
static inline bool
gx_same_snapshot(GxStatementStamp a, GxStatementStamp b)
{
	return a.xmax == b.xmax && a.running == b.running && a.command == b.command;
}

/* Whether what was read under one stamp holds under another. */
static inline bool
gx_same_statement(GxStatementStamp a, GxStatementStamp b)
{
	return gx_same_snapshot(a, b) && a.rollbacks == b.rollbacks;
}

#endif
