/*
 * ledger.h
 *	  Sums over the partitions of an index, which a backend keeps between statements.
 *
 * A sum is kept with each partition's share, so only those that have changed are read again. The
 * others are not even locked: the WAL tells of their rows, and invalidations of their definitions.
 */
#ifndef GX_STATISTICS_LEDGER_H
#define GX_STATISTICS_LEDGER_H

#include "inverted/statistics/vocabulary.h"
#include "store/visibility/watch.h"

typedef struct GxLedgerPart
{
	Oid table;
	Oid index;	  /* as last seen; REINDEX CONCURRENTLY replaces it */
	Oid parent;	  /* the partitioned index right above that */
	bool settled; /* it looks the same to later snapshots, until the watch names it */
	GxVocabulary vocabulary;

	/* private */
	bool invalidated; /* since the watch advanced */
	uint32 file;
	uint64 changed_at;
} GxLedgerPart;

typedef struct GxLedger GxLedger;

/*
 * The ledger of a partitioned index, whose table is locked, brought to the active snapshot. reader
 * is a number for the statement, which spares doing that again. It lasts until the next call.
 */
extern GxLedger *gx_ledger(Oid index, Oid table, uint64 reader);

/* The partitions that have storage, and a number that changes when their list does. */
extern GxLedgerPart *gx_ledger_partitions(const GxLedger *ledger, int *count, uint64 *listing);

/* Tells the ledger that a partition is being read, so that it can watch it from now on. */
extern void gx_ledger_note(GxLedgerPart *partition, const GxView *view, Relation heap);

/* Works out one partition's shares of some of the sums, which are given by number. */
typedef void (*GxShareCounter)(int partition, const uint32 *numbers, uint32 count, uint64 *shares,
							   void *arg);

/* Adds the sums that some keys name to an array. */
extern void gx_ledger_add(GxLedger *ledger, const GxId *keys, uint32 count, GxShareCounter counter,
						  void *arg, uint64 *sums);

#endif
