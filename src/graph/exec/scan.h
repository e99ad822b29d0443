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

	uint8 outputs[GX_PATTERN_MAX_VERTICES]; /* the vertices and choices that the engine lists */
	uint8 places[GX_PATTERN_MAX_VERTICES];	/* of those in outputs */
	int noutputs;
	int nall_outputs; /* an error query lists every choice too */
	int fetched[GX_JOIN_MAX_TABLES];
	int nfetched;

	/*
	 * One pass: the scans' results, then a query for the join and one for each table with errors.
	 */
	MemoryContext pass_context;
	MemoryContext query_context;
	bool started;
	bool finished;
	GxRowValues *values; /* NULL if none are compared */
	GxQuery *query;
	int failing;		/* the table whose errors the query looks for, or GX_NO_TABLE */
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

/*
 * mask.c: runs the scan of a relation's leaf, and adds its rows to values unless that is NULL.
 * Returns them as a mask if it is given the table.
 */
extern GxPageMask *gx_join_scan_leaf(PlanState *plan, Relation masked, GxRowValues *values,
									 int relation, int leaf);

/* describe.c: the query's describe function. */
extern void gx_join_describe(GxQuery *query, void *scan);

/* run.c: the next tuple, before the scan's own filter and projection. */
extern TupleTableSlot *gx_join_next(CustomScanState *node);
extern void gx_join_end_pass(GxJoinScan *scan);

/* explain.c */
struct ExplainState;
extern void gx_join_explain(CustomScanState *node, List *ancestors, struct ExplainState *es);

#endif
