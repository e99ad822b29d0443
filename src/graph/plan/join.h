/*
 * join.h
 *	  A SQL join as a pattern: what the planner hands to the executor.
 *
 * Each table of the join is an edge between the two columns of its graph index, and columns that
 * the join makes equal are one vertex. The matches are homomorphisms, each counted once for every
 * combination of rows behind it.
 */
#ifndef GX_GRAPH_PLAN_JOIN_H
#define GX_GRAPH_PLAN_JOIN_H

#include "nodes/extensible.h"

#include "core/graph/rowjoin/request.h"

#define GX_JOIN_MAX_TABLES 32
#define GX_JOIN_MAX_CONDITIONS 128
#define GX_JOIN_MAX_COLUMNS 256

typedef struct GxJoinTable
{
	uint8 vertex[2]; /* GX_ANY_VERTEX for a free end of a table that is not inner */
	uint8 role;		 /* GxJoinRole */
	uint8 relation;	 /* tables that read the same rows share one */
	uint8 null_ends; /* the set of ends that the join allows to be NULL */
	bool fetched;	 /* some of its columns come from the heap */
	bool masked;	 /* only the rows that its relation's scan returns are edges */
} GxJoinTable;

/* An expression, evaluated once, that a vertex or a table's label must equal. */
typedef struct GxJoinConstant
{
	Oid type;	/* of the value, or of its elements */
	bool array; /* any element will do */
	bool label;
	uint8 subject; /* the vertex, or the table */
} GxJoinConstant;

/* A column of the scan's tuple: a vertex's id, or else a column of a fetched table. */
typedef struct GxJoinColumn
{
	Oid type; /* that the index has for an id; InvalidOid for a fetched column */
	uint8 subject;
} GxJoinColumn;

typedef struct GxJoinSpec
{
	GxGraphAction action;
	bool counted;  /* a count follows the columns in the scan's tuple */
	bool distinct; /* a row need not be repeated */
	uint32 rows_wanted;
	int nvertices;
	int ntables;
	int nrelations;
	int ncomparisons;
	int nconstants;
	int nchecks;
	int ncolumns;
	GxJoinTable tables[GX_JOIN_MAX_TABLES];
	GxComparison comparisons[GX_JOIN_MAX_CONDITIONS];
	GxJoinConstant constants[GX_JOIN_MAX_CONDITIONS];
	uint8 check_depths[GX_JOIN_MAX_CONDITIONS]; /* fetched tables that each check must wait for */
	GxJoinColumn columns[GX_JOIN_MAX_COLUMNS];
} GxJoinSpec;

/*
 * The items of custom_private. custom_exprs are the constants and then the checks, which are the
 * conditions that the pattern does not express.
 */
typedef enum GxJoinItem
{
	GX_JOIN_SPEC,	 /* packed */
	GX_JOIN_INDEXES, /* for each relation, the OIDs of its partitions' indexes */
	GX_JOIN_SCANS,	 /* for each relation, the first of its partitions' child plans, or -1 */
	GX_JOIN_FETCHES, /* for each column, its number in each partition if it is fetched */
	GX_JOIN_NAMES	 /* String for each vertex, then for each table */
} GxJoinItem;

extern const CustomScanMethods gx_join_scan_methods;

#endif
