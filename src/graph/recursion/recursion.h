/*
 * recursion.h
 *	  WITH RECURSIVE reachability: what the planner hands to the executor.
 *
 * The scan stands above PostgreSQL's own recursive union, and passes on its rows. Once those prove
 * to be many, it has the engine find the rest. So a small recursion costs what it always did, no
 * estimate of its size is needed, and the union's tables stay in the plan for the privilege checks.
 */
#ifndef GX_GRAPH_RECURSION_RECURSION_H
#define GX_GRAPH_RECURSION_RECURSION_H

#include "nodes/extensible.h"

#include "compat.h"
#include "graph/query.h"
#include "scan/scan.h"

typedef struct GxRecursionSpec
{
	Oid type;	   /* that the ids are read and written as */
	int id;		   /* the result's column, from 0 */
	int depth;	   /* likewise; -1 if there is none */
	bool backward; /* from targets to sources */
	bool eager;	   /* a step of the union would read the whole table, so none is made */
	bool scans;	   /* the edges' filters cannot run in the engine */
	double rows;   /* of the table */

	/* If they can. */
	GxEdgeCondition condition;
	Oid label_type;
	bool label_array;
} GxRecursionSpec;

/* The items of custom_private. They belong to another query level, so none is in custom_exprs. */
typedef enum GxRecursionItem
{
	GX_RECURSION_SPEC,		 /* from gx_scan_pack */
	GX_RECURSION_INDEXES,	 /* OID list: one for each leaf */
	GX_RECURSION_FILTERS,	 /* for each leaf, a list of the conditions on its rows */
	GX_RECURSION_LABELS,	 /* an expression for the values that the label must have, or NULL */
	GX_RECURSION_FORMULA,	 /* of the other conditions, or NULL */
	GX_RECURSION_ARGUMENTS,	 /* the formula's */
	GX_RECURSION_NEXT_DEPTH, /* an expression over a row of the result, or NULL */
	GX_RECURSION_BOUNDS		 /* the conditions on a row's depth under which it leads on */
} GxRecursionItem;

extern const CustomScanMethods gx_recursion_methods;

/* The developer option gpu_index.recursion_rows: how many rows are left to PostgreSQL. */
extern int gx_recursion_rows;

/* edges.c: asks the engine what some ids lead to. */
typedef struct GxRecursionEdges
{
	GxRecursionSpec spec;
	List *items; /* custom_private */
	GxQueryInput input;
	List *opened; /* GxIndexTree */
	GxQuery query;
	GxValues sources;
	bool from_null;	  /* NULL is among them */
	bool counts;	  /* only the number of ids is wanted */
	bool skips_nulls; /* and NULL would not count */
	ExprContext *context;
} GxRecursionEdges;

/* Opens the indexes. The caller has set spec, items and context. */
extern void gx_recursion_open(GxRecursionEdges *edges);

/* Starts the query in the current context. What later queries share goes to the lasting one. */
extern void gx_recursion_ask(GxRecursionEdges *edges, GxQueryProfile *profile,
							 MemoryContext lasting);
extern void gx_recursion_close(GxRecursionEdges *edges);

/* scan.c: makes a scan only count the rows that the engine finds, and gives that count. */
extern void gx_recursion_count_only(PlanState *scan, bool skips_nulls);
extern uint64 gx_recursion_counted(const PlanState *scan);

/* rows.c: the plan and the query of a recursion, if a query level reads nothing else, and only it.
 */
extern const CustomScan *gx_lone_recursion(PlannerInfo *root, const RelOptInfo *rel,
										   const CommonTableExpr **query);
extern const CustomScanMethods gx_recursion_rows_methods;
extern void gx_recursion_offer_rows(PlannerInfo *root, RelOptInfo *rel);

/* The CTE scan below a path that was so offered; or any other path itself. */
extern Path *gx_recursion_stored_path(Path *path);

/* count.c */
extern const CustomScanMethods gx_recursion_count_methods;
extern void gx_recursion_offer_count(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output);

static inline GxRecursionSpec
gx_recursion_spec(const CustomScan *scan)
{
	GxRecursionSpec spec;

	memcpy(&spec, gx_scan_unpack(list_nth(scan->custom_private, GX_RECURSION_SPEC)), sizeof(spec));
	return spec;
}

#endif
