/*
 * text_scan.c
 *	  Executes a custom scan over a gpu index: turns hits and counts into tuples.
 *
 * The heap is read only if the plan above uses a column other than the id or the facet, or if the
 * conditions need a recheck. A score comes from the index, so no document is analyzed for it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/tableam.h"
#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "tcop/pquery.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "plan/explain.h"
#include "plan/scan.h"
#include "plan/text_run.h"

/* The most rows that a LIMIT makes the scan ask for at once. */
#define MAX_FIRST_PIECE (1 << 20)

/* Hits whose visibility is checked together, so that a LIMIT leaves the rest alone. */
#define VISIBILITY_STEP 1024

#define PREFETCH_DISTANCE 16

/* Stands for the score or a count. */
#define COMPUTED PG_INT16_MIN

typedef struct TextScan
{
	CustomScanState base;
	const GxTextPlan *plan;
	const CustomScan *node;
	AttrNumber *attributes; /* of the table, for each column of the scan's tuple; or COMPUTED */
	List *states[GX_EXPRS_LIMITS + 1]; /* each expression's, made when first needed */
	bool uses_table;				   /* something above needs more than the free attribute */
	bool uses_free_attribute;
	bool lists_ids; /* the result is the id alone, and there are no quals */

	Relation index; /* NULL until the first row is asked for */
	GxSearcher *searcher;
	IndexFetchTableData *fetcher;
	TupleTableSlot *row; /* of the table */
	uint64 heap_fetches;
	uint64 cached_pages; /* found in shared buffers since the last that was not */

	MemoryContext context; /* of the run */
	bool running;
	bool reads_heap;
	GxTextRun run;
	GxInvHit *unchecked; /* what remains of the piece */
	size_t nunchecked;
	const GxInvHit *ready; /* visible, unless the heap is read */
	size_t nready;
	Tuplesortstate *sorter;
	TupleTableSlot *sorted;
} TextScan;

static List *
expressions(const TextScan *scan, GxTextExprs which)
{
	return list_nth(scan->node->custom_exprs, which);
}

/* Notes which of the table's columns an expression over the scan's tuple uses. */
static bool
note_used_columns(Node *node, void *context)
{
	TextScan *scan = context;
	AttrNumber attribute;

	if (node == NULL)
		return false;
	if (!IsA(node, Var))
		return expression_tree_walker(node, note_used_columns, scan);
	attribute = scan->attributes[((Var *) node)->varattno - 1];
	if (attribute > 0 && attribute == scan->plan->free_attribute)
		scan->uses_free_attribute = true;
	else if (attribute != COMPUTED)
		scan->uses_table = true;
	return false;
}

static void
begin_scan(CustomScanState *state, EState *estate, int flags)
{
	TextScan *scan = (TextScan *) state;
	List *targets = state->ss.ps.plan->targetlist;

	scan->node = (CustomScan *) state->ss.ps.plan;
	scan->plan = (GxTextPlan *) DatumGetPointer(
		linitial_node(Const, scan->node->custom_private)->constvalue);
	scan->attributes = palloc(list_length(scan->node->custom_scan_tlist) * sizeof(AttrNumber));
	for (int i = 0; i < list_length(scan->node->custom_scan_tlist); i++)
	{
		const Var *column =
			(Var *) list_nth_node(TargetEntry, scan->node->custom_scan_tlist, i)->expr;

		scan->attributes[i] = IsA(column, Var) ? column->varattno : COMPUTED;
	}
	note_used_columns((Node *) targets, scan);
	note_used_columns((Node *) scan->node->scan.plan.qual, scan);
	scan->lists_ids = scan->uses_free_attribute && state->ss.ps.qual == NULL &&
					  state->ss.ps.ps_ProjInfo != NULL && list_length(targets) == 1 &&
					  IsA(linitial_node(TargetEntry, targets)->expr, Var);
}

/* Evaluates a list of expressions, into the current memory context. */
static NullableDatum *
evaluate(TextScan *scan, GxTextExprs which)
{
	PlanState *state = &scan->base.ss.ps;
	List *list = expressions(scan, which);
	NullableDatum *values = palloc(list_length(list) * sizeof(NullableDatum));
	ListCell *cell;

	if (scan->states[which] == NIL)
	{
		MemoryContext caller = MemoryContextSwitchTo(state->state->es_query_cxt);

		foreach(cell, list)
			scan->states[which] =
				lappend(scan->states[which],
						IsA(lfirst(cell), Const) ? NULL : ExecInitExpr(lfirst(cell), state));
		MemoryContextSwitchTo(caller);
	}
	for (int i = 0; i < list_length(list); i++)
	{
		ExprState *expression = list_nth(scan->states[which], i);
		const Const *constant = list_nth(list, i);

		if (expression == NULL)
			values[i] = (NullableDatum){constant->constvalue, constant->constisnull};
		else
			values[i].value = ExecEvalExpr(expression, state->ps_ExprContext, &values[i].isnull);
	}
	return values;
}

/* How many hits to ask for at first. */
static uint64
first_piece(TextScan *scan)
{
	int count = list_length(expressions(scan, GX_EXPRS_LIMITS));
	const NullableDatum *limits = evaluate(scan, GX_EXPRS_LIMITS);
	double rows = 0;

	if (count == 0 || limits[0].isnull)
		return scan->plan->first_piece;
	for (int i = 0; i < count; i++)
		rows += limits[i].isnull ? 0 : (double) Max(DatumGetInt64(limits[i].value), 0);
	return gx_hits_for((uint64) Min(rows * scan->plan->rows_per_result, MAX_FIRST_PIECE));
}

/* Whether WHERE CURRENT OF could ask for the TID of the scan's row, which only the heap knows. */
static bool
is_cursor(const EState *estate)
{
	return ActivePortal != NULL && ActivePortal->visible && ActivePortal->name[0] != '\0' &&
		   ActivePortal->queryDesc != NULL && ActivePortal->queryDesc->estate == estate;
}

static void
open_index(TextScan *scan)
{
	EState *estate = scan->base.ss.ps.state;
	Relation table = scan->base.ss.ss_currentRelation;

	scan->index = index_open(scan->plan->index,
							 exec_rt_fetch(scan->node->scan.scanrelid, estate)->rellockmode);
	gx_predicate_lock(table, scan->index, estate->es_snapshot);
	scan->searcher = gx_searcher_open(scan->index, table, estate->es_snapshot);
	scan->context =
		AllocSetContextCreate(estate->es_query_cxt, "gpu_index scan", ALLOCSET_DEFAULT_SIZES);
}

static void
start_run(TextScan *scan)
{
	EState *estate = scan->base.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	GxTextArguments arguments = {.statement = estate->es_query_cxt};

	if (scan->index == NULL)
		open_index(scan);
	pgstat_count_index_scan(scan->index);
	MemoryContextSwitchTo(scan->context);
	arguments.keys = evaluate(scan, GX_EXPRS_ARGUMENTS);
	arguments.queries = evaluate(scan, GX_EXPRS_QUERIES);
	arguments.factors = evaluate(scan, GX_EXPRS_FACTORS);
	arguments.first_piece = first_piece(scan);
	arguments.want_ids =
		scan->uses_free_attribute && !scan->uses_table && scan->plan->shape != GX_SHAPE_COUNT;
	gx_text_run(&scan->run, scan->plan, &arguments, scan->searcher);
	scan->reads_heap = scan->uses_table || scan->run.recheck ||
					   scan->run.yield == GX_YIELD_UNRANKED || is_cursor(estate);
	scan->running = true;
	MemoryContextSwitchTo(caller);
}

/* Moves some hits to those that are ready, less any invisible ones. Returns false at the end. */
static bool
prepare_hits(TextScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	size_t step;

	if (scan->nunchecked == 0)
		scan->nunchecked = gx_ranked_next(&scan->run.hits, &scan->unchecked);
	step = Min(scan->nunchecked, VISIBILITY_STEP);
	scan->ready = scan->unchecked;
	scan->nready = step == 0 || scan->reads_heap
					   ? step
					   : gx_searcher_keep_visible(scan->searcher, scan->unchecked, step, false);
	scan->unchecked += step;
	scan->nunchecked -= step;
	MemoryContextSwitchTo(caller);
	return step > 0;
}

static TupleTableSlot *
row_slot(TextScan *scan)
{
	EState *estate = scan->base.ss.ps.state;
	MemoryContext caller;

	if (scan->row != NULL)
		return scan->row;
	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	scan->row = table_slot_create(scan->base.ss.ss_currentRelation, &estate->es_tupleTable);
	scan->fetcher = table_index_fetch_begin(scan->base.ss.ss_currentRelation);
	MemoryContextSwitchTo(caller);
	return scan->row;
}

/* Starts reading a later hit's page from disk, for as long as some pages turn out to need that. */
static void
prefetch_page(TextScan *scan, const GxInvHit *hit)
{
	BlockNumber block = GX_TID_BLOCK(gx_inv_tid(hit->tagged));

	if (block == GX_TID_BLOCK(gx_inv_tid(hit[-1].tagged)) ||
		(scan->cached_pages > PREFETCH_DISTANCE && block % PREFETCH_DISTANCE != 0))
		return;
	if (PrefetchBuffer(scan->base.ss.ss_currentRelation, MAIN_FORKNUM, block).initiated_io)
		scan->cached_pages = 0;
	else
		scan->cached_pages++;
}

/* Reads the version of a hit's row that the snapshot sees, if there is one. */
static bool
fetch_row(TextScan *scan, const GxInvHit *hit)
{
	TupleTableSlot *row = row_slot(scan);
	ItemPointerData tid;
	bool again = false;

	gx_tid_to_pointer(gx_inv_tid(hit->tagged), &tid);
	scan->heap_fetches++;
	if (scan->nready > PREFETCH_DISTANCE)
		prefetch_page(scan, hit + PREFETCH_DISTANCE);
	return table_index_fetch_tuple(scan->fetcher, &tid, scan->base.ss.ps.state->es_snapshot, row,
								   &again, NULL);
}

static Datum
row_attribute(TupleTableSlot *row, AttrNumber attribute, bool *isnull)
{
	if (attribute > 0)
		return slot_getattr(row, attribute, isnull);
	if (attribute < 0)
		return slot_getsysattr(row, attribute, isnull);
	*isnull = false;
	slot_getallattrs(row);
	return PointerGetDatum(
		toast_build_flattened_tuple(row->tts_tupleDescriptor, row->tts_values, row->tts_isnull)
			->t_data);
}

/* Fills the scan's tuple from the index alone. The columns that this leaves NULL are not used. */
static inline TupleTableSlot *
store_from_index(TextScan *scan, NullableDatum free, NullableDatum computed)
{
	TupleTableSlot *tuple = ExecClearTuple(scan->base.ss.ss_ScanTupleSlot);

	for (int i = 0; i < tuple->tts_tupleDescriptor->natts; i++)
	{
		AttrNumber attribute = scan->attributes[i];

		tuple->tts_values[i] = attribute == COMPUTED ? computed.value : free.value;
		tuple->tts_isnull[i] = attribute == COMPUTED
								   ? computed.isnull
								   : free.isnull || attribute != scan->plan->free_attribute;
	}
	return ExecStoreVirtualTuple(tuple);
}

/* Fills the scan's tuple from a row of the table. */
static TupleTableSlot *
store_from_row(TextScan *scan, TupleTableSlot *row, NullableDatum computed)
{
	TupleTableSlot *tuple = store_from_index(scan, computed, computed);

	for (int i = 0; i < tuple->tts_tupleDescriptor->natts; i++)
		if (scan->attributes[i] != COMPUTED)
			tuple->tts_values[i] = row_attribute(row, scan->attributes[i], &tuple->tts_isnull[i]);
	tuple->tts_tid = row->tts_tid;
	tuple->tts_tableOid = row->tts_tableOid;
	scan->base.ss.ps.ps_ExprContext->ecxt_scantuple = tuple;
	return tuple;
}

/* Whether the scan's tuple passes the conditions. */
static bool
recheck(TextScan *scan)
{
	const NullableDatum *passed = evaluate(scan, GX_EXPRS_CONDITIONS);

	for (int i = 0; i < list_length(expressions(scan, GX_EXPRS_CONDITIONS)); i++)
		if (passed[i].isnull || !DatumGetBool(passed[i].value))
		{
			InstrCountFiltered2(scan, 1);
			return false;
		}
	return true;
}

/* Computes the score of the scan's tuple from its documents. */
static void
score_from_row(TextScan *scan)
{
	TupleTableSlot *tuple = scan->base.ss.ss_ScanTupleSlot;
	NullableDatum score = *evaluate(scan, GX_EXPRS_SCORE);

	tuple->tts_values[tuple->tts_nvalid - 1] = score.value;
	tuple->tts_isnull[tuple->tts_nvalid - 1] = score.isnull;
}

static inline NullableDatum
id_of(const TextScan *scan, const GxInvHit *hit)
{
	return (NullableDatum){gx_id_datum(scan->searcher->description, hit->id),
						   (hit->tagged & GX_INV_NULL_ID) != 0};
}

/* What the index computed of a hit: its score, or a count of one. */
static NullableDatum
computed_for(const TextScan *scan, const GxInvHit *hit)
{
	double score = 0.0 - hit->score;

	if (scan->plan->shape == GX_SHAPE_COUNT)
		return (NullableDatum){Int64GetDatum(1), false};
	return (NullableDatum){Float8GetDatum(scan->plan->order.descending ? -score : score),
						   scan->run.yield != GX_YIELD_HITS || hit->score == GX_INV_NULL_SCORE};
}

/* The tuple for a row of the table, or NULL if it fails a recheck. hit is NULL if there is none. */
static TupleTableSlot *
row_tuple(TextScan *scan, TupleTableSlot *row, const GxInvHit *hit)
{
	MemoryContext scratch = scan->base.ss.ps.ps_ExprContext->ecxt_per_tuple_memory;
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TupleTableSlot *tuple;

	MemoryContextReset(scratch);
	tuple = store_from_row(scan, row, hit != NULL ? computed_for(scan, hit) : (NullableDatum){0});
	if ((hit == NULL || scan->run.recheck) && !recheck(scan))
		tuple = NULL;
	else if (hit == NULL ? scan->plan->shape == GX_SHAPE_RANKED
						 : scan->run.yield == GX_YIELD_UNRANKED)
		score_from_row(scan);
	MemoryContextSwitchTo(caller);
	return tuple;
}

static TupleTableSlot *
next_hit(TextScan *scan)
{
	for (;;)
	{
		const GxInvHit *hit;
		TupleTableSlot *tuple;

		CHECK_FOR_INTERRUPTS();
		if (scan->nready == 0)
		{
			if (!prepare_hits(scan))
				return NULL;
			continue;
		}
		scan->nready--;
		hit = scan->ready++;
		if (!scan->reads_heap)
			return store_from_index(scan, id_of(scan, hit), computed_for(scan, hit));
		if (fetch_row(scan, hit) && (tuple = row_tuple(scan, scan->row, hit)) != NULL)
			return tuple;
	}
}

/* Sorts all rows by their scores, when the index could not rank them. */
static void
sort_hits(TextScan *scan)
{
	EState *estate = scan->base.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	TupleDesc columns = scan->base.ss.ss_ScanTupleSlot->tts_tupleDescriptor;
	AttrNumber score = (AttrNumber) columns->natts;
	Oid order =
		scan->plan->order.descending ? get_commutator(Float8LessOperator) : Float8LessOperator;
	Oid collation = InvalidOid;
	bool nulls_first = scan->plan->order.nulls_first;
	TupleTableSlot *tuple;

	if (scan->sorted == NULL)
		scan->sorted = ExecInitExtraTupleSlot(estate, columns, &TTSOpsMinimalTuple);
	scan->sorter = tuplesort_begin_heap(columns, 1, &score, &order, &collation, &nulls_first,
										work_mem, NULL, TUPLESORT_NONE);
	MemoryContextSwitchTo(caller);
	while ((tuple = next_hit(scan)) != NULL)
		tuplesort_puttupleslot(scan->sorter, tuple);
	tuplesort_performsort(scan->sorter);
}

static TupleTableSlot *
next_sorted(TextScan *scan)
{
	if (scan->sorter == NULL)
		sort_hits(scan);
	if (!tuplesort_gettupleslot(scan->sorter, true, false, scan->sorted, NULL))
		return NULL;
	return ExecCopySlot(scan->base.ss.ss_ScanTupleSlot, scan->sorted);
}

static TupleTableSlot *
next_count(TextScan *scan)
{
	const GxFacet *facet;

	if (scan->run.ncounts == 0)
		return NULL;
	scan->run.ncounts--;
	facet = scan->run.counts++;
	return store_from_index(scan, (NullableDatum){facet->value, facet->isnull},
							(NullableDatum){Int64GetDatum((int64) facet->count), false});
}

/* Whether the executor is rechecking a concurrently updated row, and supplies this table's. */
static bool
row_is_supplied(const TextScan *scan)
{
	const EPQState *recheck = scan->base.ss.ps.state->es_epq_active;
	Index table = scan->node->scan.scanrelid - 1;

	return recheck != NULL &&
		   (recheck->relsubs_done[table] || recheck->relsubs_slot[table] != NULL ||
			recheck->relsubs_rowmark[table] != NULL);
}

static TupleTableSlot *
next_supplied(TextScan *scan)
{
	EPQState *state = scan->base.ss.ps.state->es_epq_active;
	Index table = scan->node->scan.scanrelid - 1;
	TupleTableSlot *row = state->relsubs_slot[table];

	if (state->relsubs_done[table])
		return NULL;
	state->relsubs_done[table] = true;
	if (row == NULL && EvalPlanQualFetchRowMark(state, table + 1, row_slot(scan)))
		row = scan->row;
	return TupIsNull(row) ? NULL : row_tuple(scan, row, NULL);
}

/* Whether a tuple's score is too low, as all that follow will be. */
static bool
below_threshold(TextScan *scan, TupleTableSlot *tuple)
{
	ExprContext *context = scan->base.ss.ps.ps_ExprContext;
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	const NullableDatum *passed;
	bool below = false;

	context->ecxt_scantuple = tuple;
	passed = evaluate(scan, GX_EXPRS_THRESHOLDS);
	for (int i = 0; i < list_length(expressions(scan, GX_EXPRS_THRESHOLDS)); i++)
		below |= !passed[i].isnull && !DatumGetBool(passed[i].value);
	MemoryContextSwitchTo(caller);
	return below;
}

static TupleTableSlot *
next_tuple(CustomScanState *state)
{
	TextScan *scan = (TextScan *) state;
	TupleTableSlot *tuple;

	if (row_is_supplied(scan))
		return next_supplied(scan);
	if (!scan->running)
		start_run(scan);
	if (scan->run.yield == GX_YIELD_COUNTS)
		return next_count(scan);
	tuple = scan->run.yield == GX_YIELD_UNRANKED ? next_sorted(scan) : next_hit(scan);
	if (tuple != NULL && expressions(scan, GX_EXPRS_THRESHOLDS) != NIL &&
		below_threshold(scan, tuple))
		return NULL;
	return tuple;
}

/* Long lists of ids are common, and go straight to the result without a projection. */
static TupleTableSlot *
execute_scan(CustomScanState *state)
{
	TextScan *scan = (TextScan *) state;
	TupleTableSlot *result = state->ss.ps.ps_ResultTupleSlot;
	NullableDatum id;

	if (!scan->lists_ids || scan->nready == 0 || scan->reads_heap)
		return gx_scan_next(state, next_tuple);
	scan->nready--;
	id = id_of(scan, scan->ready++);
	ExecClearTuple(result);
	result->tts_values[0] = id.value;
	result->tts_isnull[0] = id.isnull;
	return ExecStoreVirtualTuple(result);
}

static void
end_run(TextScan *scan)
{
	if (scan->sorter != NULL)
		tuplesort_end(scan->sorter);
	scan->sorter = NULL;
	scan->running = false;
	scan->nunchecked = scan->nready = 0;
}

static void
rescan(CustomScanState *state)
{
	TextScan *scan = (TextScan *) state;

	ExecScanReScan(&state->ss);
	end_run(scan);
	if (scan->context != NULL)
		MemoryContextReset(scan->context);
}

static void
end_scan(CustomScanState *state)
{
	TextScan *scan = (TextScan *) state;

	end_run(scan);
	if (scan->fetcher != NULL)
		table_index_fetch_end(scan->fetcher);
	if (scan->index != NULL)
	{
		gx_searcher_close(scan->searcher);
		index_close(scan->index, NoLock);
	}
}

static void
explain_scan(CustomScanState *state, List *ancestors, ExplainState *es)
{
	TextScan *scan = (TextScan *) state;
	const GxTextPlan *plan = scan->plan;

	ExplainPropertyText("Index", get_rel_name(plan->index), es);
	gx_scan_explain(state, "Index Cond", (Node *) expressions(scan, GX_EXPRS_CONDITIONS), ancestors,
					es);
	if (plan->shape == GX_SHAPE_RANKED)
		gx_scan_explain(state, "Rank By",
						(Node *) llast_node(TargetEntry, scan->node->custom_scan_tlist)->expr,
						ancestors, es);
	if (!es->analyze || scan->searcher == NULL)
		return;
	if (state->ss.ps.instrument->nfiltered2 > 0)
		ExplainPropertyFloat("Rows Removed by Index Recheck", NULL,
							 state->ss.ps.instrument->nfiltered2, 0, es);
	ExplainPropertyUInteger("Heap Fetches", NULL, scan->heap_fetches, es);
	gx_call_explain(&scan->searcher->stats, es);
}

static const CustomExecMethods exec_methods = {.CustomName = "GpuIndex",
											   .BeginCustomScan = begin_scan,
											   .ExecCustomScan = execute_scan,
											   .EndCustomScan = end_scan,
											   .ReScanCustomScan = rescan,
											   .ExplainCustomScan = explain_scan};

static Node *
create_state(CustomScan *node)
{
	return gx_scan_state(sizeof(TextScan), &exec_methods);
}

const CustomScanMethods gx_text_scan_methods[GX_SHAPES] = {
	[GX_SHAPE_ROWS] = {"GpuIndexRows", create_state},
	[GX_SHAPE_RANKED] = {"GpuIndexRank", create_state},
	[GX_SHAPE_COUNT] = {"GpuIndexCount", create_state}};
