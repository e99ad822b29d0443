/*
 * state.h
 *	  The state of a custom scan over a gpu index, shared by the files that execute it.
 */
#ifndef GX_INVERTED_EXEC_STATE_H
#define GX_INVERTED_EXEC_STATE_H

#include "utils/tuplesort.h"

#include "inverted/fetch.h"
#include "inverted/rank/merge.h"
#include "inverted/exec/sorted.h"

/* In place of an attribute number: the score, or a cell. */
#define GX_COMPUTED PG_INT16_MIN

/* The reading of the plan that gives the rows without a query word. */
typedef struct GxTail
{
	PlanState *plan; /* started when first needed */
	bool running;
	bool met_null;
	bool gives_nulls; /* in a second pass, after the rows that score 0 */
	double wanted;	  /* how many more of its rows can matter */
} GxTail;

typedef struct GxTextScan
{
	CustomScanState base;
	const GxTextPlan *plan;
	const CustomScan *node;
	AttrNumber *attributes; /* of the table, for each column of the scan's tuple */
	int last_attribute;
	int last_used;							 /* by the quals and the plan above */
	ExprState **states[GX_EXPRS_LIMITS + 1]; /* each expression's, made when first needed */

	/* What the quals and the plan above use. */
	bool uses_table;
	bool uses_covered_attribute;
	bool uses_computed;
	bool lists_ids; /* the id alone, and there are no quals */

	/* From the first row on. */
	GxSearchers searchers;
	GxSortedScan sort;
	TupleTableSlot *row; /* of the table; NULL until one is read */
	GxFetcher *fetcher;

	/* Of one run. */
	MemoryContext context;
	bool running;
	double limit; /* the rows that LIMIT and OFFSET add up to; infinite if unknown */
	GxTextRun run;
	bool reads_heap;
	GxInvHit *unchecked; /* what remains of the piece */
	size_t nunchecked;
	bool fetching;		   /* the fetcher has the current hits */
	const GxInvHit *ready; /* or else these are they, and visible */
	size_t nready;
	GxRankMerge *merge;
	Tuplesortstate *sorter;
	TupleTableSlot *sorted;
	GxTail tail;
} GxTextScan;

static inline List *
gx_scan_expressions(const GxTextScan *scan, GxTextExprs which)
{
	return list_nth(scan->node->custom_exprs, which);
}

/* The score in a scan's tuple. */
static inline NullableDatum
gx_tuple_score(const TupleTableSlot *tuple)
{
	int last = tuple->tts_nvalid - 1;

	Assert(last == tuple->tts_tupleDescriptor->natts - 1);
	return (NullableDatum){tuple->tts_values[last], tuple->tts_isnull[last]};
}

/* tuple.c */

/* Finds where the columns of the scan's tuple come from, and which of them are used. */
extern void gx_tuple_begin(GxTextScan *scan);

/* Evaluates a list of expressions, into the current memory context. */
extern NullableDatum *gx_scan_evaluate(GxTextScan *scan, GxTextExprs which);

/* If so, they must wait for a row: PostgreSQL would raise their errors no sooner. */
extern bool gx_operands_may_fail(const GxTextScan *scan);

/* The value of one of them for the scan's tuple, in the memory of that tuple. */
extern NullableDatum gx_tuple_value(GxTextScan *scan, GxTextExprs which, int number);

/* Whether some of these expressions is false of the scan's tuple, or with null_fails, not true. */
extern bool gx_tuple_fails(GxTextScan *scan, GxTextExprs which, bool null_fails);

/* Fills the scan's tuple from the index alone. The columns that this leaves NULL are not used. */
extern TupleTableSlot *gx_tuple_from_index(GxTextScan *scan, NullableDatum covered,
										   NullableDatum computed);

/* Fills it with the next cell, and the columns that the quals read. Returns NULL at the end. */
extern TupleTableSlot *gx_tuple_from_cell(GxTextScan *scan, GxCells *cells);

/*
 * Fills it from a row of the table. If computed is NULL, the row's documents are scored. Returns
 * NULL if the row fails a recheck.
 */
extern TupleTableSlot *gx_tuple_from_row(GxTextScan *scan, TupleTableSlot *row,
										 const NullableDatum *computed, bool recheck);

/* The same for a row version that the snapshot has seen, which is scored. */
extern TupleTableSlot *gx_tuple_at(GxTextScan *scan, GxTid tid);

/* If the score in the scan's tuple is NULL, raises any error that computing it would. */
extern void gx_tuple_confirm_null(GxTextScan *scan);

/* Makes the slot for the table's rows, and the fetcher, unless they exist. */
extern void gx_scan_open_heap(GxTextScan *scan);

/* hits.c: the tuple of the next hit of the scan's cursor, or NULL. */
extern TupleTableSlot *gx_next_hit(GxTextScan *scan);

static inline NullableDatum
gx_hit_id(const GxTextScan *scan, const GxInvHit *hit)
{
	return (NullableDatum){gx_id_datum(scan->searchers.own->description, hit->id),
						   (hit->tagged & GX_INV_NULL_ID) != 0};
}

/* combine.c: the next tuple of a ranked scan, or NULL. */
extern TupleTableSlot *gx_next_ranked(GxTextScan *scan);

/* sorted.c: called once for a sorted scan; at the start and the end of each run; for each row. */
extern void gx_sorted_begin(GxTextScan *scan);
extern void gx_sorted_start(GxTextScan *scan, const GxTextArguments *arguments);
extern void gx_sorted_end(GxTextScan *scan);
extern TupleTableSlot *gx_next_sorted(GxTextScan *scan);

extern void gx_sorted_explain(GxTextScan *scan, List *ancestors, struct ExplainState *es);

/* source.c */

#define GX_LAST_RANK ((GxInvRank){-HUGE_VAL, 0})

/* Starts a sorted scan's search; or starts it again, where it is, without the groups it has seen.
 */
extern void gx_source_open(GxTextScan *scan, bool ranked);
extern void gx_source_skip_seen(GxTextScan *scan);

/* Moves on by at most so many hits, and returns how many. */
extern uint64 gx_source_advance(GxTextScan *scan, uint64 most);

/* Puts the next of their rows that passes the quals in the scan's tuple. Returns its hit, or NULL.
 */
extern const GxInvHit *gx_source_next(GxTextScan *scan);

/* No row comes before this hit's, which has these keys, unless it has a higher rank than this. */
extern GxInvRank gx_source_lowest_rank(const GxTextScan *scan, const GxInvHit *hit,
									   const Datum *values, const bool *nulls);

/* tail.c */

/* Starts the plan of a scan's tail, unless that has been done. */
extern void gx_tail_begin(GxTextScan *scan);

/* Whether the tail has a ranked tuple too, and so all that follow it. */
extern bool gx_tail_has(const GxTextScan *scan, const TupleTableSlot *tuple);

/* The tail's tuples, or NULL at its end. */
extern TupleTableSlot *gx_tail_first(GxTextScan *scan);
extern TupleTableSlot *gx_tail_next(GxTextScan *scan);

#endif
