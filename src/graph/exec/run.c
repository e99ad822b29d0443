/*
 * run.c
 *	  Turns the matches of a join's pattern into rows.
 *
 * The engine gives each distinct combination of ids once, with the number of ways in which the
 * tables that are not fetched make it. The rows of the fetched tables are then combined here,
 * depth first, and each check runs as soon as its columns are known.
 *
 * A compared value that overflowed must raise its error only if the answer depends on it. So the
 * join leaves such rows out, and an error query for each table lists the matches that they are in.
 * The first to pass every other comparison and every check raises the error.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "graph/exec/scan.h"

/* Takes an input's predicate locks, and runs its scans. */
static void
prepare_input(GxJoinScan *scan, int number, bool masked)
{
	GxQueryInput *input = &scan->inputs[number];
	int first = list_nth_int(gx_join_item(scan, GX_JOIN_SCANS), number);
	bool valued = scan->values != NULL && scan->values->relations[number].fields != 0;

	input->filters = masked ? palloc(input->tree->nleaves * sizeof(GxPageMask *)) : NULL;
	for (int i = 0; i < input->tree->nleaves; i++)
	{
		const GxLeaf *leaf = &input->tree->leaves[i];
		GxPageMask *mask;

		if (!RelationIsScannable(leaf->heap))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("materialized view \"%s\" has not been populated",
						   RelationGetRelationName(leaf->heap)));
		gx_predicate_lock(leaf->heap, leaf->index, scan->base.ss.ps.state->es_snapshot);
		if (first < 0)
			continue;
		mask =
			gx_join_scan_leaf(list_nth(scan->base.custom_ps, first + i), masked ? leaf->heap : NULL,
							  valued ? scan->values : NULL, number, i);
		if (masked)
			input->filters[i] = mask;
	}
}

static void
prepare_inputs(GxJoinScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->pass_context);
	const GxJoinSpec *spec = &scan->spec;

	if (spec->nfields > 0)
		scan->values = gx_row_values_begin(spec, scan->inputs, gx_join_item(scan, GX_JOIN_FIELDS));

	/* Relations are numbered in the order of their first tables. */
	for (int table = 0, relation = 0; relation < spec->nrelations; table++)
		if (spec->tables[table].relation == relation)
			prepare_input(scan, relation++, spec->tables[table].masked);
	if (scan->values != NULL)
		gx_row_values_finish(scan->values);
	MemoryContextSwitchTo(caller);
}

static void
end_query(GxJoinScan *scan)
{
	if (scan->query == NULL)
		return;
	if (scan->nfetched > 0)
		gx_fetches_end(scan->fetches);
	gx_query_end(scan->query);
	MemoryContextReset(scan->query_context);
	scan->query = NULL;
	scan->repeats = 0;
	scan->depth = 0;
}

/* Starts the join itself, or the error query for a table in whose rows some value failed. */
static void
start_query(GxJoinScan *scan, int failing)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->query_context);

	end_query(scan);
	scan->failing = failing;
	scan->query = palloc(sizeof(GxQuery));
	*scan->query = (GxQuery){.inputs = scan->inputs,
							 .ninputs = scan->spec.nrelations,
							 .snapshot = scan->base.ss.ps.state->es_snapshot,
							 .action = failing == GX_NO_TABLE ? scan->spec.action : GX_GRAPH_LIST,
							 .saturates = !scan->spec.counted || failing != GX_NO_TABLE,
							 .rows_wanted = scan->spec.rows_wanted,
							 .profile = failing == GX_NO_TABLE ? scan->profile : NULL,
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
	end_query(scan);
	MemoryContextReset(scan->pass_context);
	scan->started = scan->finished = false;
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

static const GxValuedRow *
chosen_row(const GxJoinScan *scan, const GxJoinTable *table)
{
	return gx_chosen_row(scan->values, table,
						 scan->match[scan->places[scan->spec.nvertices + table->choice]]);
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
	if (table->fields != 0)
		gx_fetches_seek_row(scan->fetches, number, chosen_row(scan, table)->place);
	else
		gx_fetches_seek(scan->fetches, number, scan->match[scan->places[table->vertex[GX_SOURCE]]],
						scan->match[scan->places[table->vertex[GX_TARGET]]]);
}

/* Whether an error query's match passes the comparisons that the engine left out. */
static bool
passes_comparisons(const GxJoinScan *scan)
{
	const GxValuedRow *rows[GX_JOIN_MAX_TABLES];

	for (int i = 0; i < scan->spec.ntables; i++)
		rows[i] = scan->spec.tables[i].fields != 0 ? chosen_row(scan, &scan->spec.tables[i]) : NULL;
	return gx_row_values_agree(scan->values, rows);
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
		if ((scan->failing != GX_NO_TABLE && !passes_comparisons(scan)) || !passes_checks(scan))
			continue;
		if (scan->depth == scan->nfetched)
			return true;
		descend(scan);
	}
}

static void
raise_failures(GxJoinScan *scan)
{
	for (int i = 0; i < scan->spec.ntables && scan->values != NULL; i++)
	{
		const GxJoinTable *table = &scan->spec.tables[i];

		if ((table->fields & scan->values->failed) == 0)
			continue;
		start_query(scan, i);
		if (advance(scan))
			ReThrowError(
				scan->values
					->errors[gx_lowest_bit(chosen_row(scan, table)->failed & table->fields)]);
	}
}

/*
 * A count would be wrong without the failed rows. Other rows come first, and may satisfy a LIMIT.
 */
static void
start_pass(GxJoinScan *scan)
{
	scan->started = true;
	prepare_inputs(scan);
	if (scan->spec.counted)
		raise_failures(scan);
	start_query(scan, GX_NO_TABLE);
}

/* Moves to the next distinct tuple. Returns false at the end. */
static bool
next_tuple(GxJoinScan *scan)
{
	const GxJoinSpec *spec = &scan->spec;

	if (!scan->started)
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
		if (!spec->counted)
			raise_failures(scan);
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
