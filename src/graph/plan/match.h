/*
 * match.h
 *	  The custom scan that stands in for gpu_match and gpu_count, and for the algorithms.
 */
#ifndef GX_GRAPH_PLAN_MATCH_H
#define GX_GRAPH_PLAN_MATCH_H

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

#include "graph/query.h"

typedef enum GxMatchScanKind
{
	GX_SCAN_MATCHES,  /* the rows of gpu_match */
	GX_SCAN_DISTINCT, /* the same, for a query that ignores repeated rows */
	GX_SCAN_GROUPS, /* one column of those rows, and how often it occurs; a value may come twice */
	GX_SCAN_CELLS,	/* likewise for an algorithm, with a GxCell of each set in place of the count */
	GX_SCAN_TOTALS, /* an algorithm's cost or rank, and one GxCell for all rows; or those rows */
	GX_SCAN_COUNT,	/* gpu_count */
	GX_SCAN_COUNT_STAR /* count(*) over the rows of gpu_match */
} GxMatchScanKind;

/*
 * The items of custom_private. custom_exprs are the call's arguments and then the pins: values that
 * the scan's own filter requires of a column. The scan's tuple is the count, or else those of
 * gpu_match's columns that the query uses, the whole row perhaps among them.
 */
typedef enum GxMatchScanItem
{
	GX_MATCH_SCAN_KIND,		/* Integer */
	GX_MATCH_SCAN_FUNCTION, /* OID list of one */
	GX_MATCH_SCAN_LIMIT,	/* Integer: rows that the query probably wants, or 0 */
	GX_MATCH_SCAN_COLUMNS,	/* a RangeTblFunction for its column definitions, or NULL */
	GX_MATCH_SCAN_BEST,		/* what gx_algorithm_best gave; of gpu_match, the groups wanted */
	GX_MATCH_SCAN_SETS,		/* the cells' GxGroupSets, each from gx_scan_pack */
	GX_MATCH_SCAN_PINS		/* for each, an OID list: its column, type and whether it is an array */
} GxMatchScanItem;

extern const CustomScanMethods gx_match_scan_methods;
extern const CustomScanMethods gx_count_scan_methods;
extern const CustomScanMethods gx_algorithm_scan_methods;

/* Adds the plan to EXPLAIN, and with ANALYZE the device and the times. names are the vertices'. */
extern void gx_query_explain(const GxQueryProfile *profile, char *const *names,
							 struct ExplainState *es);

#endif
