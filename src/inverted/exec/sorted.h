/*
 * sorted.h
 *	  The plan and the state of a scan that returns rows in the order of any sort keys.
 *
 * The scan's tuple ends with the value of each <#>. PostgreSQL computes the keys from it and sorts
 * by them, so the order and the errors are its own. The index only chooses which rows it must see.
 */
#ifndef GX_INVERTED_EXEC_SORTED_H
#define GX_INVERTED_EXEC_SORTED_H

#include "lib/rbtree.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"
#include "utils/tuplestore.h"

#include "core/inverted/order.h"
#include "inverted/exec/run.h"

/* The most values that a column may have if PostgreSQL must sort them; see labels.c. */
#define GX_MAX_LABELS 4000

typedef struct GxPlannedSortKey
{
	Oid type; /* without domains */
	Oid order;
	Oid collation;
	uint8 flags;  /* as a GxInvExpression's */
	int8 input;	  /* if the key is a whole column; else -1 */
	bool labeled; /* it is ranked by its values' places; see labels.c */
} GxPlannedSortKey;

/*
 * The second member of custom_private, as a bytea constant. The third lists the formulas of the
 * ranked keys, and then those of the quals that the index can apply too.
 */
typedef struct GxPlannedSort
{
	int32 vl_len_;
	GxPlannedInputs inputs;
	bool defers_errors; /* of its keys, since a join above may drop their rows */
	int ngrouping;	  /* so many of the first keys do not sort, but make groups that give one row */
	int group_column; /* of the index, if it is the only such key; else -1 */
	int nranked;	  /* the index ranks by so many of the keys that follow them */
	int nkeys;
	GxPlannedSortKey keys[FLEXIBLE_ARRAY_MEMBER];
} GxPlannedSort;

/* The groups that have given their row. */
typedef struct GxSeenGroups
{
	const GxPlannedSort *plan;
	MemoryContext context;
	SortSupport comparators;
	RBTree *tree;
} GxSeenGroups;

typedef struct GxCode
{
	const GxInstruction *instructions;
	uint32 length;
} GxCode;

/* A search whose hits are being read. */
typedef struct GxSortedSource
{
	GxCursor cursor;
	bool ranked;   /* else the hits come in the table's order, and without scores */
	bool by_score; /* the only ranked key is a <#>, and the search an ordinary ranked one */
	bool recheck;
	bool exhausted;
	GxInvHit *piece;
	size_t size;
	size_t next;
	GxInvRank reached; /* no hit that is yet to be read has a higher rank */
} GxSortedSource;

typedef struct GxSorting
{
	const GxPlannedSort *plan;
	GxTextArguments arguments;
	GxSortedSource source;
	GxCode *codes;							 /* of the formulas */
	GxInvExpression fields[GX_INV_MAX_KEYS]; /* the ranked keys, as the first request fits them */
	uint64 round;							 /* how many hits to read next */

	Tuplesortstate *sorter;	 /* the rows that have been read but not returned */
	GxInvRank safest;		 /* the highest of their lowest ranks */
	Tuplestorestate *failed; /* the entries of the rows whose errors are deferred; or NULL */
	uint64 nfailed;			 /* not yet returned */
	GxSeenGroups *seen;		 /* NULL if every row counts */
	uint64 repeats;			 /* rows of such groups in this round */
} GxSorting;

/* What lasts from one run to the next. */
typedef struct GxSortedScan
{
	ExprState *qual;	   /* the plan's, which applies before the keys are computed */
	Bitmapset *kept;	   /* the columns of the scan's tuple that the plan above reads, from 1 */
	TupleTableSlot *added; /* an entry of the sorter: the tuple, its keys, its TID and its rank */
	TupleTableSlot *taken;
	GxSorting *run;
} GxSortedScan;

/* labels.c: the instructions for a labeled key. */
extern GxCode gx_label_code(GxSearcher *searcher, const GxPlannedSort *plan,
							const GxPlannedSortKey *key);

/* seen.c. A group is given by its keys' values. */

extern GxSeenGroups *gx_seen_create(const GxPlannedSort *plan);
extern bool gx_seen_has(GxSeenGroups *seen, const Datum *values, const bool *nulls);

/* Returns false if the group was there already. */
extern bool gx_seen_add(GxSeenGroups *seen, const Datum *values, const bool *nulls);
extern void gx_seen_clear(GxSeenGroups *seen);

/* Whether the groups take more memory than a hash table may. */
extern bool gx_seen_is_full(const GxSeenGroups *seen);

/* Adds filters that leave the groups out to the writer's query. The plan has a group_column. */
extern void gx_seen_exclude(const GxSeenGroups *seen, const GxDescription *description,
							GxInvWriter *writer);

#endif
