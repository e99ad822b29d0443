/*
 * spec.h
 *	  A SQL join as a row join (core/graph/rowjoin): what the planner hands to the executor.
 */
#ifndef GX_GRAPH_ROWJOIN_SPEC_H
#define GX_GRAPH_ROWJOIN_SPEC_H

#include "nodes/extensible.h"

#include "core/graph/rowjoin/request.h"
#include "graph/included.h"
#include "graph/plan/rival.h"
#include "scan/groups/groups.h"

#define GX_ROW_MAX_ARGUMENTS 128
#define GX_ROW_MAX_FIELDS 128

/* A sum that ranks the groups may need one more than the grouping step has. */
#define GX_ROW_MAX_VALUES GX_GROUP_MAX_INPUTS

/* Where given rows come from: a child plan, or the elements of an array. */
typedef struct GxGivenSpec
{
	int16 child; /* or -1 */
	int16 argument;
	bool distinct;
	uint8 ncolumns;
	GxStoredType types[GX_ROW_MAX_INPUTS];
	double max_rows;
} GxGivenSpec;

/* How an argument's value becomes what its formula reads. */
typedef enum GxArgumentKind
{
	GX_ARGUMENT_VALUE,
	GX_ARGUMENT_KEY,   /* a string's key, or an array of those */
	GX_ARGUMENT_FLOOR, /* a numeric, as the digits of a column with some scale */
	GX_ARGUMENT_CEILING,
	GX_ARGUMENT_DIGITS /* or digits that no column has, if it would have to be rounded */
} GxArgumentKind;

typedef struct GxArgumentSpec
{
	uint8 kind;
	uint8 scale;
} GxArgumentSpec;

/* A column of the scan's tuple. It is an output, or is fetched from the place that one gives. */
typedef struct GxRowField
{
	GxStoredType type;
	uint8 output;
	uint8 table;
	bool fetched;
	bool only_rechecked; /* needed only in a doubtful row */
} GxRowField;

/* An input of the grouping step. */
typedef struct GxValueSpec
{
	Oid type;
	bool stored;  /* it is a column as stored, of the type below */
	bool bounded; /* a float addend */
	GxStoredType column;
} GxValueSpec;

/* Expressions have their inputs and owner here, and their formulas in custom_private. */
typedef struct GxRowSpec
{
	int ntables;
	int nrelations;
	int ngiven;
	int ninputs;
	int nconditions;
	int nvalues;
	int noutputs;
	int narguments;
	int nfields;
	int nchecks;
	int nsets; /* 0 if the scan gives rows */
	uint32 rows_wanted;
	GxPatience patience;
	double max_checks; /* matches that may be checked, if there are checks */
	double max_held;   /* bytes in the strings of given rows */
	bool has_best;
	GxRowBest best;
	GxRowTableRef tables[GX_ROW_MAX_TABLES];
	GxRowInput inputs[GX_ROW_MAX_INPUTS];
	GxRowExpression conditions[GX_ROW_MAX_CONDITIONS];
	GxRowExpression values[GX_ROW_MAX_VALUES];
	GxValueSpec value_types[GX_ROW_MAX_VALUES];
	uint8 outputs[GX_ROW_MAX_INPUTS];
	GxArgumentSpec arguments[GX_ROW_MAX_ARGUMENTS];
	GxRowField fields[GX_ROW_MAX_FIELDS];
} GxRowSpec;

/* The items of custom_private. */
typedef enum GxRowItem
{
	GX_ROW_SPEC,	  /* packed */
	GX_ROW_ARRAYS,	  /* likewise: a GxGivenSpec for each, and then a GxGroupSet for each */
	GX_ROW_RELATIONS, /* for each, its leaves' index OIDs, and for each whether it is reversed */
	GX_ROW_FORMULAS,  /* of the conditions, and then of the values */
	GX_ROW_FETCHES,	  /* for each field, its number in each leaf if it is fetched */
	GX_ROW_NAMES,	  /* String for each table */
	GX_ROW_MISSING	  /* String for each column that is not included */
} GxRowItem;

/*
 * custom_exprs are the arguments, the LIMIT and the OFFSET, the clauses that a doubtful row must
 * pass, and last those that any other row must.
 */
#define GX_ROW_BOUNDS 2

extern const CustomScanMethods gx_row_scan_methods;

#endif
