/*
 * rival.h
 *	  PostgreSQL's own plan for a join, which the engine must beat.
 *
 * A unit of cost stands for a dozen times less time in a B-tree's probes of cached pages than in a
 * scan, and the rows that skewed probes find are anyone's guess. So only the scans that the rival
 * makes too can be weighed against it one for one.
 */
#ifndef GX_GRAPH_PLAN_RIVAL_H
#define GX_GRAPH_PLAN_RIVAL_H

#include "nodes/pathnodes.h"

#define GX_PROBE_DISCOUNT 12

/* Microseconds that may go into loading and building, rather than run the rival. */
typedef struct GxPatience
{
	double first; /* before it has run at all */
	double most;  /* if it takes as long as its whole cost says */
	bool leads;	  /* it may be done sooner than a trip to the engine, and so gets a head start */
} GxPatience;

typedef struct GxRival
{
	Cost cost;		/* 0 until the join has been offered */
	Relids scanned; /* the tables that it reads once, and not for each row of another */
	GxPatience patience;

	/*
	 * It counts on stopping early in nested loops that reread large tables. One row that leads
	 * nowhere then takes as long as their product, so its cost includes a pass over each.
	 */
	bool gambles;
} GxRival;

/* cost is what the query would pay for the path. */
extern GxRival gx_rival_of(const Path *path, Cost cost);

/* What a scan of a table beforehand adds, in the rival's terms. */
extern Cost gx_rival_scan_cost(const GxRival *rival, const RelOptInfo *table, const Path *scan);

#endif
