/*
 * plan.h
 *	  The plan of a GpuIndexGroups node.
 *
 * The supplier reads a key or an aggregate's argument whole if it can. If not, it groups by that
 * expression's leaves, the largest parts that it can read, and the node evaluates the expression
 * once for each cell. Aggregates with different leaves would multiply each other's cells, so each
 * choice of leaves is a variant, and the supplier has a set for each variant of each grouping set.
 *
 * A cell or a row becomes a partial group: the grouping set's number, the keys, and some columns
 * for each aggregate. These are combined unless each group is known to have just one.
 */
#ifndef GX_SCAN_GROUPS_PLAN_H
#define GX_SCAN_GROUPS_PLAN_H

#include "nodes/extensible.h"

#include "scan/groups/groups.h"

#define GX_MAX_GROUP_KEYS 24
#define GX_MAX_AGGREGATES 48

/* A sum of numerics has the most. */
#define GX_AGGREGATE_MEASURES 6

typedef enum GxAggregateKind
{
	GX_AGGREGATE_COUNT,
	GX_AGGREGATE_SUM_INT4, /* or of smallint */
	GX_AGGREGATE_SUM_INT8,
	GX_AGGREGATE_SUM_NUMERIC,
	GX_AGGREGATE_SUM_FLOAT4,
	GX_AGGREGATE_SUM_FLOAT8,
	GX_AGGREGATE_MIN,
	GX_AGGREGATE_MAX,
	GX_AGGREGATE_OTHER /* has no partial form: its columns are its filter and its arguments */
} GxAggregateKind;

typedef struct GxAggregate
{
	uint8 kind;
	bool mean;	   /* divides the sum by the count */
	bool repeats;  /* is given a cell once for each of its rows */
	bool measured; /* the cell's measures have the argument */
	bool filtered; /* and have applied the filter, if there is one */
	uint8 variant;
	uint8 nmeasures; /* in the order of gx_aggregate_measures */
	uint8 measures[GX_AGGREGATE_MEASURES];
	int16 scale; /* of a numeric argument; -1 if it varies */
	uint32 leaves;
} GxAggregate;

/* The first member of custom_private, as a bytea constant. The second has the keys' clauses. */
typedef struct GxGroupPlan
{
	int32 vl_len_;
	int nkeys;
	int naggregates;
	int ngroupings; /* calls of GROUPING */
	int ngrouping_sets;
	int nvariants;
	int element;  /* the input, or -1 */
	bool streams; /* the cells are the groups, if they are sole */
	bool sorts;	  /* an aggregate needs its groups one after another */
	double groups;

	/* Leaves have a bit for each input, and grouping sets one for each key. */
	uint32 qual_leaves;
	uint32 key_leaves[GX_MAX_GROUP_KEYS];
	uint32 grouping_sets[GX_GROUP_MAX_SETS];
	GxAggregate aggregates[GX_MAX_AGGREGATES];
} GxGroupPlan;

/*
 * The node's tuple has the keys, the aggregates and the calls of GROUPING. After them comes a
 * column that is never filled, and only carries expressions past setrefs.c as they are: a row of
 * these rows.
 */
typedef enum GxCarried
{
	GX_CARRIED_TAG, /* of a type that no query's own row has, so that none is taken for this one */
	GX_CARRIED_COLUMNS,
	GX_CARRIED_INPUTS,
	GX_CARRIED_KEYS,
	GX_CARRIED_QUALS,
	GX_CARRIED_ELEMENT
} GxCarried;

/* Whether a node stands for an array's element. A column's type modifier does not matter. */
static inline bool
gx_is_element(const Node *node, const Expr *element)
{
	if (element != NULL && IsA(element, Var))
		return IsA(node, Var) && ((const Var *) node)->varno == ((const Var *) element)->varno;
	return equal(node, element);
}

extern const CustomScanMethods gx_groups_scan_methods;

#endif
