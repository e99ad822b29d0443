/*
 * scan.h
 *	  The plan of a custom scan over a gpu index.
 *
 * The scan's tuple holds the table's columns that the query mentions, and what the index computes:
 * a score, or the cell of a counting scan. A ranked scan may have a child plan, its tail.
 */
#ifndef GX_INVERTED_EXEC_SCAN_H
#define GX_INVERTED_EXEC_SCAN_H

#include "nodes/extensible.h"

#include "inverted/describe.h"

typedef enum GxTextShape
{
	GX_SHAPE_ROWS,	 /* the matching rows */
	GX_SHAPE_RANKED, /* the same, best first */
	GX_SHAPE_SORTED, /* the same, by any sort keys; see sorted.h */
	GX_SHAPE_COUNT,	 /* cells for their groups; see groups.h */
	GX_SHAPES
} GxTextShape;

/* The members of custom_exprs, each of which is a list. */
typedef enum GxTextExprs
{
	GX_EXPRS_CONDITIONS, /* the clauses that the keys stand for */
	GX_EXPRS_ARGUMENTS,	 /* of each key */
	GX_EXPRS_QUERIES,	 /* of each part */
	GX_EXPRS_FACTORS,	 /* of each part */
	GX_EXPRS_SCORE,		 /* computes each score from a row of the table */
	GX_EXPRS_THRESHOLDS, /* quals on the score, at whose first failure the scan ends */
	GX_EXPRS_SORT_KEYS,
	GX_EXPRS_OPERANDS, /* the arguments of the formulas */
	GX_EXPRS_LIMITS	   /* LIMIT and OFFSET; may be empty */
} GxTextExprs;

/* A ScanKey without its argument. */
typedef struct GxPlannedKey
{
	int flags;
	int column;
	StrategyNumber strategy;
	Oid subtype;
	Oid collation;
} GxPlannedKey;

/* A larger factor could overflow, which SQL reports, and a smaller one underflow. */
#define GX_MAX_FACTOR 1e100
#define GX_MIN_FACTOR 1e-100

/* One <#> of a ranking. */
typedef struct GxPlannedPart
{
	Oid index;
	int column;
	bool negated; /* its factor counts with the opposite sign */
	bool null_is_zero;
	uint8 metric;	  /* of a distance */
	uint8 similarity; /* a GxSimilarity on a column of gpu_trgm_ops, as the only part; else 0 */
} GxPlannedPart;

typedef struct GxPlannedOrder
{
	bool descending; /* the score column is positive, where <#> itself is negative */
	bool nulls_first;
	bool zero_varies; /* a coalesce may give a 0 of another sign than a row without query words */
	bool is_distance; /* between vectors, as the only part */
	bool is_unread;	  /* nothing reads that distance, so any value in the same order will do */
	bool nan_first;	  /* the sort key descends, and so starts with any NaN */
	int nparts;
	GxPlannedPart parts[GX_INV_MAX_PARTS];
} GxPlannedOrder;

/* What a scan's formulas read of a row. */
typedef struct GxPlannedInputs
{
	int count;
	GxInvInput items[GX_PROGRAM_MAX_INPUTS];
} GxPlannedInputs;

/* The policy that a scan's search applies. Its table is invalid if there is none. */
typedef struct GxPlannedPolicy
{
	Oid table; /* the one that the query names */
	Oid reader;
} GxPlannedPolicy;

/* The first member of custom_private, as a bytea constant. */
typedef struct GxTextPlan
{
	int32 vl_len_;
	GxTextShape shape;
	Oid index;
	GxPlannedPolicy policy;
	AttrNumber covered_attribute; /* the table's column that needs no heap: the id */
	uint64 unread_attributes;	  /* a bit for each that the plan above carries but never reads */
	uint32 first_piece;			  /* rows to ask for at first, if there are no limits */
	float rows_per_result; /* how many of the index's rows it takes to pass the other quals */
	bool tail_is_ordered;  /* by the tie-break, so that only LIMIT's rows of it matter */
	GxPlannedOrder order;  /* has no parts if the scan's tuple has no score */
	int nkeys;
	GxPlannedKey keys[FLEXIBLE_ARRAY_MEMBER];
} GxTextPlan;

extern const CustomScanMethods gx_text_scan_methods[GX_SHAPES];

static inline bool
gx_shape_is_ordered(GxTextShape shape)
{
	return shape == GX_SHAPE_RANKED || shape == GX_SHAPE_SORTED;
}

/* Whether the parts of a score are on more than one index. */
static inline bool
gx_order_spans_indexes(const GxPlannedOrder *order)
{
	for (int i = 1; i < order->nparts; i++)
		if (order->parts[i].index != order->parts[0].index)
			return true;
	return false;
}

static inline ScanKeyData
gx_planned_scan_key(const GxPlannedKey *key)
{
	return (ScanKeyData){.sk_flags = key->flags,
						 .sk_attno = (AttrNumber) (key->column + 1),
						 .sk_strategy = key->strategy,
						 .sk_subtype = key->subtype,
						 .sk_collation = key->collation};
}

#endif
