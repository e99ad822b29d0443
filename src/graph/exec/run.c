/*
 * run.c
 *	  Turns the matches of a join's pattern into rows.
 *
 * The engine gives each distinct combination of ids once, with the number of ways in which the
 * tables that are not fetched make it. The rows of the fetched tables are then combined here,
 * depth first, and each check runs as soon as its columns are known.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "graph/exec/scan.h"
#include "store/visibility/rowset.h"

void
gx_join_lock_leaves(const GxIndexTree *tree, Snapshot snapshot)
{
	for (const GxLeaf *leaf = tree->leaves; leaf < tree->leaves + tree->nleaves; leaf++)
	{
		if (!RelationIsScannable(leaf->heap))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("materialized view \"%s\" has not been populated",
						   RelationGetRelationName(leaf->heap)));
		gx_predicate_lock(leaf->heap, leaf->index, snapshot);
	}
}

/* The rows whose TIDs a plan returns. */
static GxPageMask *
scan_mask(PlanState *plan, Relation heap)
{
	GxRowSet rows;
	MemoryContext caller;
	bool null;

	gx_row_set_init(&rows);
	caller = MemoryContextSwitchTo(plan->state->es_query_cxt);
	for (TupleTableSlot *slot = ExecProcNode(plan); !TupIsNull(slot); slot = ExecProcNode(plan))
		gx_row_set_add(&rows, gx_tid_from_pointer(
								  (ItemPointer) DatumGetPointer(slot_getattr(slot, 1, &null))));
	MemoryContextSwitchTo(caller);
	return gx_row_set_mask(&rows, heap);
}

static void
prepare_input(GxJoinScan *scan, int number)
{
	GxQueryInput *input = &scan->inputs[number];
	int first = list_nth_int(gx_join_item(scan, GX_JOIN_SCANS), number);

	gx_join_lock_leaves(input->tree, scan->base.ss.ps.state->es_snapshot);
	input->filters = first >= 0 ? palloc(input->tree->nleaves * sizeof(GxPageMask *)) : NULL;
	for (int i = 0; first >= 0 && i < input->tree->nleaves; i++)
		input->filters[i] =
			scan_mask(list_nth(scan->base.custom_ps, first + i), input->tree->leaves[i].heap);
}

static void
start_pass(GxJoinScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->pass_context);

	for (int i = 0; i < scan->spec.nrelations; i++)
		prepare_input(scan, i);
	scan->query = palloc(sizeof(GxQuery));
	*scan->query = (GxQuery){.inputs = scan->inputs,
							 .ninputs = scan->spec.nrelations,
							 .snapshot = scan->base.ss.ps.state->es_snapshot,
							 .action = scan->spec.action,
							 .saturates = !scan->spec.counted,
							 .rows_wanted = scan->spec.rows_wanted,
							 .profile = scan->profile,
							 .describe = gx_join_describe,
							 .arg = scan};
	gx_query_start(scan->query);
	for (int i = 0; i < scan->spec.ncolumns; i++)
		gx_value_writer_forget(&scan->writers[i]);
	if (scan->nfetched > 0)
		scan->fetches =
			gx_fetches_begin(scan->query, &scan->spec, gx_join_item(scan, GX_JOIN_FETCHES),
							 scan->datums, scan->nulls);
	MemoryContextSwitchTo(caller);
}

void
gx_join_end_pass(GxJoinScan *scan)
{
	if (scan->query == NULL)
		return;
	if (scan->nfetched > 0)
		gx_fetches_end(scan->fetches);
	gx_query_end(scan->query);
	MemoryContextReset(scan->pass_context);
	scan->query = NULL;
	scan->repeats = 0;
	scan->depth = 0;
	scan->finished = false;
}

/* Fills the scan's tuple. A node above may rewrite the slot's arrays, so these are only a copy. */
static inline TupleTableSlot *
publish(GxJoinScan *scan)
{
	TupleTableSlot *slot = scan->base.ss.ss_ScanTupleSlot;

	if (TTS_SHOULDFREE(slot))
		ExecClearTuple(slot);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		slot->tts_values[i] = scan->datums[i];
		slot->tts_isnull[i] = scan->nulls[i];
	}
	return TTS_EMPTY(slot) ? ExecStoreVirtualTuple(slot) : slot;
}

static inline bool
passes_checks(GxJoinScan *scan)
{
	ExprContext *context = scan->base.ss.ps.ps_ExprContext;

	if (scan->checks[scan->depth] == NULL)
		return true;
	context->ecxt_scantuple = publish(scan);
	return ExecQualAndReset(scan->checks[scan->depth], context);
}

/* Reads the next match into the id columns. Returns false at the end. */
static inline bool
read_match(GxJoinScan *scan)
{
	scan->match = gx_query_next(scan->query, &scan->weight);
	for (int i = 0; i < scan->spec.ncolumns && scan->match != NULL; i++)
	{
		GxValueWriter *writer = &scan->writers[i];
		GxKey key;

		if (!OidIsValid(scan->spec.columns[i].type))
			continue;
		key = scan->match[scan->places[scan->spec.columns[i].subject]];
		scan->nulls[i] = gx_query_is_null(scan->query, writer->kind, key);
		scan->datums[i] = scan->nulls[i] ? 0 : gx_value_write(writer, &scan->query->keys, key);
	}
	return scan->match != NULL;
}

/* Goes down to the next fetched table's rows for the current match. */
static void
descend(GxJoinScan *scan)
{
	int number = scan->fetched[scan->depth];
	const GxJoinTable *table = &scan->spec.tables[number];

	Assert(scan->depth < scan->nfetched);
	if (scan->depth++ == 0)
		gx_fetches_release(scan->fetches);
	gx_fetches_seek(scan->fetches, number, scan->match[scan->places[table->vertex[GX_SOURCE]]],
					scan->match[scan->places[table->vertex[GX_TARGET]]]);
}

/* Moves to the next combination of a match and fetched rows that passes the checks. */
static bool
advance(GxJoinScan *scan)
{
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (scan->depth > 0 && !gx_fetches_next(scan->fetches, scan->fetched[scan->depth - 1]))
		{
			scan->depth--;
			continue;
		}
		if (scan->depth == 0 && !read_match(scan))
			return false;
		if (!passes_checks(scan))
			continue;
		if (scan->depth == scan->nfetched)
			return true;
		descend(scan);
	}
}

/* Moves to the next distinct tuple. Returns false at the end. */
static bool
next_tuple(GxJoinScan *scan)
{
	const GxJoinSpec *spec = &scan->spec;

	if (scan->query == NULL)
		start_pass(scan);
	if (scan->finished)
		return false;
	if (spec->action == GX_GRAPH_COUNT)
	{
		scan->weight = scan->query->reply->count;
		scan->finished = true;
	}
	else if (!advance(scan))
	{
		scan->finished = true;
		return false;
	}

	/* The array has this spare place, which is a column of the tuple only if the scan counts. */
	scan->datums[spec->ncolumns] = Int64GetDatum(scan->weight);
	scan->repeats = spec->counted || spec->distinct ? 1 : scan->weight;
	return true;
}

TupleTableSlot *
gx_join_next(CustomScanState *node)
{
	GxJoinScan *scan = (GxJoinScan *) node;

	if (scan->repeats == 0 && !next_tuple(scan))
		return NULL;
	Assert(scan->repeats > 0);
	scan->repeats--;
	return publish(scan);
}
