/*
 * groups.h
 *	  Plans a query's grouping step onto a supplier: a scan that yields cells in place of rows.
 *
 * The analysis asks which expressions the supplier can read, and states the sets that it needs
 * (core/columns/groups.h). The supplier's tuples then go to a GpuIndexGroups node, which makes the
 * query's groups of them. A tuple is a GxCell and NULLs; or NULL and the columns of one row, which
 * the supplier may yield in place of any cell, and all before the first.
 */
#ifndef GX_SCAN_GROUPS_GROUPS_H
#define GX_SCAN_GROUPS_GROUPS_H

#include "catalog/pg_type.h"
#include "nodes/pathnodes.h"

#include "core/columns/groups.h"

/* What an input must tell of its expression. */
typedef enum GxReading
{
	GX_READ_VALUE,	  /* for a key: the very value */
	GX_READ_ORDER,	  /* for a minimum or maximum: that too, by ordinals that order as values do */
	GX_READ_PRESENCE, /* whether it is NULL, and for a boolean whether it is true */
	GX_READ_ADDEND,	  /* an integer; or a float, unless its magnitude is above gx_greatest_addend */
	GX_READ_WHOLE,	  /* a numeric's whole part */
	GX_READ_FRACTION, /* the rest, in units of 10^-18 */
	GX_READ_SCALE,	  /* its display scale */
	GX_READ_ELEMENT	  /* the very value of each element of an array, which repeats the row */
} GxReading;

typedef struct GxGroupInput
{
	Expr *expression;
	GxReading reading;
	bool conditional; /* PostgreSQL evaluates it only for some rows, as under a CASE or a FILTER */
} GxGroupInput;

typedef bool (*GxSupplies)(GxGroupInput input, void *supplier);

/* The rows that are grouped: those of a relation, perhaps once for each element of an array. */
typedef struct GxGroupSource
{
	RelOptInfo *rel;
	Expr *array;   /* or NULL */
	Expr *element; /* what stands for one in the query */
	List *quals;   /* on that */
	bool no_nulls; /* in any column of the relation */
} GxGroupSource;

typedef struct GxGroupAnalysis
{
	PlannerInfo *root;
	GxGroupSource source;

	/* For the supplier. */
	PathTarget *target;
	int ninputs;
	GxGroupInput inputs[GX_GROUP_MAX_INPUTS];
	int nsets;
	GxGroupSet *sets;

	/* private */
	struct GxGroupPlan *plan;
	List *keys;
	List *aggregates;
	List *groupings;
	List *having;
} GxGroupAnalysis;

/* One cell, as the supplier hands it over. It lasts until the next tuple. */
typedef struct GxCell
{
	int set;
	bool sole; /* the supplier yields no rows, and no two cells of a set with equal keys */
	uint64 rows;
	NullableDatum inputs[GX_GROUP_MAX_INPUTS]; /* those that are keys of the set */

	/* A total, or for a minimum or maximum the value itself, if it has a row. */
	Datum measures[GX_GROUP_MAX_MEASURES];
} GxCell;

/* Floats of this type up to this magnitude add up, and square, without overflow. */
static inline double
gx_greatest_addend(Oid type)
{
	return type == FLOAT4OID ? 1e25 : 1e100;
}

/* Finds the source of a grouping step's input. Returns false if that is some other join. */
extern bool gx_group_source(PlannerInfo *root, RelOptInfo *input, const GroupPathExtraData *extra,
							GxGroupSource *source);

/* Returns NULL if the grouping step needs more than the supplier can read. */
extern GxGroupAnalysis *gx_analyze_groups(PlannerInfo *root, const GxGroupSource *source,
										  const RelOptInfo *grouped,
										  const GroupPathExtraData *extra, GxSupplies supplies,
										  void *supplier);

/* A path for the grouping step over the supplier's, which appends so many scans. */
extern Path *gx_groups_path(const GxGroupAnalysis *analysis, RelOptInfo *grouped, Path *cells,
							int nscans);

/*
 * Unless 0: if one scan has all the rows and its cells are sole, then only so many of them with the
 * most rows can reach the result, and those that tie with them.
 */
extern uint32 gx_largest_groups(const GxGroupAnalysis *analysis);

#endif
