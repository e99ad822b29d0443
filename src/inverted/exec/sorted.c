/*
 * sorted.c
 *	  Puts the rows of a sorted scan in their exact order; see sorted.h and core/inverted/order.h.
 *
 * It works in rounds, each twice as long as the one before. A round reads hits, sorts their rows by
 * their true keys, and returns them for as long as no unread hit can come first. The others go on
 * to the next round. LIMIT 10 mostly takes one round of 12 hits.
 *
 * For DISTINCT ON, the first row of each group in that order is its best. Once many rows belong to
 * groups that have had theirs, the search goes on under a filter that leaves those groups out.
 *
 * Below a join, a row whose key raises an error goes out ahead of all others. The plan above
 * computes the key again, and so raises the error only if the join keeps the row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"

#include "inverted/exec/state.h"
#include "scan/attempt.h"
#include "scan/scan.h"

/* The search is filtered anew if more than one row in this many was of a group that is done. */
#define REPEATED_SHARE 4

/* The last columns of a sorter's entry. */
enum
{
	ENTRY_TID,
	ENTRY_SCORE,
	ENTRY_TIE,
	ENTRY_EXTRAS
};

static const GxPlannedSort *
plan_of(const GxTextScan *scan)
{
	return (GxPlannedSort *) DatumGetPointer(
		lsecond_node(Const, scan->node->custom_private)->constvalue);
}

void
gx_sorted_begin(GxTextScan *scan)
{
	static const Oid extras[] = {INT8OID, FLOAT8OID, INT8OID};
	PlanState *state = &scan->base.ss.ps;
	List *read = state->plan->targetlist;
	List *columns = NIL;
	TupleDesc descriptor;
	ListCell *cell;

	/* A row that is checked again after an update comes by another way, and needs the qual too. */
	scan->sort.qual = state->qual;
	if (state->state->es_epq_active == NULL)
		state->qual = NULL;
	else
		read = list_make2(read, state->plan->qual);
	foreach(cell, pull_var_clause((Node *) read, 0))
		scan->sort.kept = bms_add_member(scan->sort.kept, lfirst_node(Var, cell)->varattno);

	foreach(cell, scan->node->custom_scan_tlist)
		columns = lappend(columns, lfirst_node(TargetEntry, cell)->expr);
	columns = list_concat(columns, gx_scan_expressions(scan, GX_EXPRS_SORT_KEYS));
	for (int i = 0; i < ENTRY_EXTRAS; i++)
		columns = lappend(columns, makeNullConst(extras[i], -1, InvalidOid));
	descriptor = ExecTypeFromExprList(columns);
	scan->sort.added = ExecInitExtraTupleSlot(state->state, descriptor, &TTSOpsVirtual);
	scan->sort.taken = ExecInitExtraTupleSlot(state->state, descriptor, &TTSOpsMinimalTuple);
}

/* Where the keys start in an entry. */
static inline int
first_key(const GxTextScan *scan)
{
	return list_length(scan->node->custom_scan_tlist);
}

static inline Datum *
extras_of(const TupleTableSlot *entry)
{
	return entry->tts_values + entry->tts_tupleDescriptor->natts - ENTRY_EXTRAS;
}

static inline GxInvRank
rank_of(const TupleTableSlot *entry)
{
	return (GxInvRank){DatumGetFloat8(extras_of(entry)[ENTRY_SCORE]),
					   DatumGetUInt64(extras_of(entry)[ENTRY_TIE])};
}

/* Gives the run a new sorter, by the keys from one on, and returns the old one. */
static Tuplesortstate *
replace_sorter(GxTextScan *scan, int from)
{
	GxSorting *run = scan->sort.run;
	Tuplesortstate *old = run->sorter;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	int count = run->plan->nkeys - from;
	AttrNumber *columns = palloc(count * sizeof(AttrNumber));
	Oid *orders = palloc(count * sizeof(Oid));
	Oid *collations = palloc(count * sizeof(Oid));
	bool *nulls_first = palloc(count * sizeof(bool));

	for (int i = 0; i < count; i++)
	{
		const GxPlannedSortKey *key = &run->plan->keys[from + i];

		columns[i] = (AttrNumber) (first_key(scan) + from + i + 1);
		orders[i] = key->order;
		collations[i] = key->collation;
		nulls_first[i] = (key->flags & GX_INV_KEY_NULLS_FIRST) != 0;
	}
	run->sorter =
		tuplesort_begin_heap(scan->sort.added->tts_tupleDescriptor, count, columns, orders,
							 collations, nulls_first, work_mem, NULL, TUPLESORT_NONE);
	run->safest = GX_LAST_RANK;
	MemoryContextSwitchTo(caller);
	return old;
}

static void
put_entry(GxSorting *run, TupleTableSlot *entry)
{
	if (gx_inv_rank_reaches(rank_of(entry), run->safest))
		run->safest = rank_of(entry);
	tuplesort_puttupleslot(run->sorter, entry);
}

static bool
take_entry(GxTextScan *scan, Tuplesortstate *sorter)
{
	CHECK_FOR_INTERRUPTS();
	if (sorter == NULL || !tuplesort_gettupleslot(sorter, true, false, scan->sort.taken, NULL))
		return false;
	slot_getallattrs(scan->sort.taken);
	return true;
}

static void
compute_keys(void *arg)
{
	GxTextScan *scan = arg;
	TupleTableSlot *entry = scan->sort.added;

	for (int i = 0; i < scan->sort.run->plan->nkeys; i++)
	{
		NullableDatum key = gx_tuple_value(scan, GX_EXPRS_SORT_KEYS, i);

		entry->tts_values[first_key(scan) + i] = key.value;
		entry->tts_isnull[first_key(scan) + i] = key.isnull;
	}
}

static void
put_failed(GxTextScan *scan, TupleTableSlot *entry)
{
	GxSorting *run = scan->sort.run;
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	if (run->failed == NULL)
		run->failed = tuplestore_begin_heap(false, false, work_mem);
	MemoryContextSwitchTo(caller);
	tuplestore_puttupleslot(run->failed, entry);
	run->nfailed++;
}

static bool
take_failed(GxTextScan *scan)
{
	GxSorting *run = scan->sort.run;

	if (run->nfailed == 0)
		return false;
	run->nfailed--;
	(void) tuplestore_gettupleslot(run->failed, true, false, scan->sort.taken);
	slot_getallattrs(scan->sort.taken);
	return true;
}

/* Computes the keys of the row in the scan's tuple, and gives it to the sorter. */
static void
add_row(GxTextScan *scan, const GxInvHit *hit)
{
	GxSorting *run = scan->sort.run;
	const TupleTableSlot *tuple = scan->base.ss.ss_ScanTupleSlot;
	TupleTableSlot *entry = ExecClearTuple(scan->sort.added);
	Datum *keys = entry->tts_values + first_key(scan);
	bool *nulls = entry->tts_isnull + first_key(scan);
	GxInvRank rank = GX_LAST_RANK;
	bool failed = false;

	if (run->plan->defers_errors)
		failed = !gx_attempt_on_values(compute_keys, scan);
	else
		compute_keys(scan);
	if (run->seen != NULL && gx_seen_has(run->seen, keys, nulls))
	{
		run->repeats++;
		return;
	}
	for (int i = 0; i < first_key(scan); i++)
	{
		entry->tts_values[i] = tuple->tts_values[i];
		entry->tts_isnull[i] = tuple->tts_isnull[i] || !bms_is_member(i + 1, scan->sort.kept);
	}
	if (failed)
		memset(nulls, true, run->plan->nkeys);
	else
		rank = gx_source_lowest_rank(scan, hit, keys, nulls);
	extras_of(entry)[ENTRY_TID] = Int64GetDatum(gx_tid_from_pointer(&tuple->tts_tid));
	extras_of(entry)[ENTRY_SCORE] = Float8GetDatum(rank.score);
	extras_of(entry)[ENTRY_TIE] = UInt64GetDatum(rank.tie);
	memset(nulls + run->plan->nkeys, false, ENTRY_EXTRAS);
	if (failed)
		put_failed(scan, ExecStoreVirtualTuple(entry));
	else
		put_entry(run, ExecStoreVirtualTuple(entry));
}

static void
read_round(GxTextScan *scan)
{
	GxSorting *run = scan->sort.run;
	const GxInvHit *hit;

	if (run->source.ranked && run->source.next > 0 && run->seen != NULL &&
		run->plan->group_column >= 0 && run->repeats * REPEATED_SHARE > run->round / 2)
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->context);

		gx_source_skip_seen(scan);
		MemoryContextSwitchTo(caller);
	}
	run->repeats = 0;
	for (uint64 left = run->round; left > 0 && !run->source.exhausted;)
	{
		left -= gx_source_advance(scan, left);
		while ((hit = gx_source_next(scan)) != NULL)
			add_row(scan, hit);
	}
	run->round *= 2;
}

/* Starts a sorter with the entry that has been taken, if there is one, and all those after it. */
static void
carry_over(GxTextScan *scan, int from)
{
	Tuplesortstate *old = replace_sorter(scan, from);

	for (bool more = !TupIsNull(scan->sort.taken); more; more = take_entry(scan, old))
		put_entry(scan->sort.run, scan->sort.taken);
	if (old != NULL)
		tuplesort_end(old);
}

/* To sort is of no use until some row may go, or has repeated a group that could be left out. */
static void
sort_round(GxTextScan *scan)
{
	GxSorting *run = scan->sort.run;

	carry_over(scan, run->plan->ngrouping);
	do
		read_round(scan);
	while (!run->source.exhausted && !gx_inv_rank_reaches(run->safest, run->source.reached));
	tuplesort_performsort(run->sorter);
}

static bool
starts_group(const GxTextScan *scan)
{
	const TupleTableSlot *entry = scan->sort.taken;

	return gx_seen_add(scan->sort.run->seen, entry->tts_values + first_key(scan),
					   entry->tts_isnull + first_key(scan));
}

/*
 * With too many groups to remember, sorts all the remaining rows by group as PostgreSQL would, and
 * then the first of each by the other keys.
 */
static void
sort_remainder(GxTextScan *scan)
{
	GxSorting *run = scan->sort.run;
	Tuplesortstate *old = replace_sorter(scan, 0);

	while (take_entry(scan, old))
		if (!gx_seen_has(run->seen, scan->sort.taken->tts_values + first_key(scan),
						 scan->sort.taken->tts_isnull + first_key(scan)))
			put_entry(run, scan->sort.taken);
	tuplesort_end(old);
	while (!run->source.exhausted)
		read_round(scan);
	tuplesort_performsort(run->sorter);
	old = replace_sorter(scan, run->plan->ngrouping);
	while (take_entry(scan, old))
		if (starts_group(scan))
		{
			put_entry(run, scan->sort.taken);
			gx_seen_clear(run->seen);
			(void) starts_group(scan);
		}
	tuplesort_end(old);
	tuplesort_performsort(run->sorter);
	run->seen = NULL;
}

static TupleTableSlot *
tuple_from_entry(GxTextScan *scan)
{
	const TupleTableSlot *entry = scan->sort.taken;
	TupleTableSlot *tuple = ExecClearTuple(scan->base.ss.ss_ScanTupleSlot);

	memcpy(tuple->tts_values, entry->tts_values, first_key(scan) * sizeof(Datum));
	memcpy(tuple->tts_isnull, entry->tts_isnull, first_key(scan) * sizeof(bool));
	ExecStoreVirtualTuple(tuple);
	gx_tid_to_pointer((GxTid) DatumGetInt64(extras_of(entry)[ENTRY_TID]), &tuple->tts_tid);
	tuple->tts_tableOid = RelationGetRelid(scan->base.ss.ss_currentRelation);
	return tuple;
}

static TupleTableSlot *
next_in_order(GxTextScan *scan)
{
	GxSorting *run = scan->sort.run;

	if (run->seen != NULL && gx_seen_is_full(run->seen))
		sort_remainder(scan);
	while (!take_failed(scan))
	{
		bool taken = take_entry(scan, run->sorter);

		if (!run->source.exhausted &&
			(!taken || !gx_inv_rank_reaches(rank_of(scan->sort.taken), run->source.reached)))
			sort_round(scan);
		else if (!taken)
			return NULL;
		else if (run->seen == NULL || starts_group(scan))
			return tuple_from_entry(scan);
		else
			run->repeats++;
	}
	return tuple_from_entry(scan);
}

/* What comparisons and keys allocate lasts for one row. */
TupleTableSlot *
gx_next_sorted(GxTextScan *scan)
{
	MemoryContext caller =
		MemoryContextSwitchTo(scan->base.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	TupleTableSlot *tuple = next_in_order(scan);

	MemoryContextSwitchTo(caller);
	return tuple;
}

/* Whether any row passes the quals. */
static bool
has_rows(GxTextScan *scan)
{
	gx_source_open(scan, false);
	while (gx_source_advance(scan, UINT64_MAX) > 0)
		if (gx_source_next(scan) != NULL)
			return true;
	return false;
}

void
gx_sorted_start(GxTextScan *scan, const GxTextArguments *arguments)
{
	GxSorting *run = scan->sort.run = palloc0(sizeof(GxSorting));

	run->plan = plan_of(scan);
	run->arguments = *arguments;
	run->round = arguments->first_piece;
	gx_scan_open_heap(scan);

	if (gx_operands_may_fail(scan) && !has_rows(scan))
		return;
	run->arguments.operands = gx_scan_evaluate(scan, GX_EXPRS_OPERANDS);
	run->seen = run->plan->ngrouping > 0 ? gx_seen_create(run->plan) : NULL;
	gx_source_open(scan, gx_text_can_score(scan->plan, arguments, &scan->searchers));
}

void
gx_sorted_end(GxTextScan *scan)
{
	if (scan->sort.run != NULL && scan->sort.run->sorter != NULL)
	{
		ExecClearTuple(scan->sort.taken);
		tuplesort_end(scan->sort.run->sorter);
		if (scan->sort.run->failed != NULL)
			tuplestore_end(scan->sort.run->failed);
	}
	scan->sort.run = NULL;
}

static void
explain_keys(GxTextScan *scan, const char *label, int first, int end, List *ancestors,
			 ExplainState *es)
{
	List *keys = NIL;

	for (int i = first; i < end; i++)
	{
		const GxPlannedSort *plan = plan_of(scan);
		int flags = i < plan->ngrouping ? 0 : plan->keys[i].flags;
		bool descends = (flags & GX_INV_KEY_DESCENDING) != 0;
		const char *nulls = descends ? " NULLS LAST" : " NULLS FIRST";
		Node *key = list_nth(gx_scan_expressions(scan, GX_EXPRS_SORT_KEYS), i);

		keys = lappend(keys,
					   psprintf("%s%s%s", gx_scan_deparse(&scan->base, key, ancestors, es),
								descends ? " DESC" : "",
								descends == ((flags & GX_INV_KEY_NULLS_FIRST) != 0) ? "" : nulls));
	}
	if (keys != NIL)
		ExplainPropertyList(label, keys, es);
}

void
gx_sorted_explain(GxTextScan *scan, List *ancestors, ExplainState *es)
{
	const GxPlannedSort *plan = plan_of(scan);
	int ranked = plan->ngrouping + plan->nranked;

	explain_keys(scan, "Distinct On", 0, plan->ngrouping, ancestors, es);
	explain_keys(scan, "Rank By", plan->ngrouping, ranked, ancestors, es);
	explain_keys(scan, "Then Sort By", ranked, plan->nkeys, ancestors, es);
}
