/*
 * scan.h
 *	  The executor's side of joins as patterns.
 */
#ifndef GX_GRAPH_EXEC_SCAN_H
#define GX_GRAPH_EXEC_SCAN_H

#include "graph/exec/fetch.h"

typedef struct GxJoinScan
{
	CustomScanState base;
	GxJoinSpec spec;
	GxQueryInput inputs[GX_JOIN_MAX_TABLES];
	List *opened;							   /* GxIndexTree of each leaf */
	List *constants;						   /* ExprState */
	ExprState *checks[GX_JOIN_MAX_TABLES + 1]; /* by the number of fetched tables they need */
	GxValueWriter *writers;					   /* by column */
	GxQueryProfile *profile;

	uint8 outputs[GX_PATTERN_MAX_VERTICES]; /* the vertices that the engine lists */
	uint8 places[GX_PATTERN_MAX_VERTICES];	/* of those in outputs */
	int noutputs;
	int fetched[GX_JOIN_MAX_TABLES];
	int nfetched;

	/* One pass: the scans' results, and the query. */
	MemoryContext pass_context;
	bool finished;
	GxQuery *query;
	GxFetches *fetches; /* NULL if no table is fetched */

	/* The current row. */
	const GxKey *match;
	uint64 weight;
	uint64 repeats; /* that are left */
	int depth;		/* fetched tables that have been sought */
	Datum *datums;
	bool *nulls;
} GxJoinScan;

static inline CustomScan *
gx_join_plan(const GxJoinScan *scan)
{
	return (CustomScan *) scan->base.ss.ps.plan;
}

static inline void *
gx_join_item(const GxJoinScan *scan, GxJoinItem item)
{
	return list_nth(gx_join_plan(scan)->custom_private, item);
}

/* scan.c: opens some partitions' indexes as one tree, and adds the trees to close to a list. */
extern GxIndexTree *gx_join_open_leaves(List *indexes, List **opened);

/* run.c: makes the checks of a scan of a tree's tables, and takes its predicate locks. */
extern void gx_join_lock_leaves(const GxIndexTree *tree, Snapshot snapshot);

/* describe.c: the query's describe function. */
extern void gx_join_describe(GxQuery *query, void *scan);

/* run.c: the next tuple, before the scan's own filter and projection. */
extern TupleTableSlot *gx_join_next(CustomScanState *node);
extern void gx_join_end_pass(GxJoinScan *scan);

/* explain.c */
struct ExplainState;
extern void gx_join_explain(CustomScanState *node, List *ancestors, struct ExplainState *es);

#endif
