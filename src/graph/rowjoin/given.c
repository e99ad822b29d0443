/*
 * given.c
 *	  Collects the rows that a row join's request carries: those of child scans, and IN lists.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/array.h"

#include "graph/rowjoin/scan.h"
#include "scan/translate.h"

/* A string that waits for its key, which depends on the segments. */
typedef struct HeldString
{
	uint32 length;
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} HeldString;

static GxKey
hold_string(GxRowJoinScan *scan, GxGraphString string)
{
	HeldString *held = MemoryContextAlloc(scan->pass_context, sizeof(HeldString) + string.length);

	held->length = string.length;
	memcpy(held->bytes, string.bytes, string.length);
	scan->held += string.length;
	return (GxKey) (uintptr_t) held;
}

/* For GX_AS_NEAREST. One beyond the floats is like NaN, which only PostgreSQL can compare. */
static GxKey
nearest_float(Datum number)
{
	GxInterval bounds = gx_formula_interval(NUMERICOID, number, false);

	return bounds.may == GX_MAY_BE_VALUE ? bounds.low + (bounds.high - bounds.low) / 2
										 : GX_NUMERIC_NAN;
}

/* Converting may leave garbage in the current memory context, so the row goes elsewhere. */
static void
add_row(GxRowJoinScan *scan, int number, const Datum *values, const bool *nulls)
{
	const GxGivenSpec *spec = &scan->given_specs[number];
	GxGivenBuffer *given = &scan->given[number];
	int width = Max(spec->ncolumns, 1);
	GxKey *cells = gx_buffer_extend(&given->values, width * sizeof(GxKey));
	uint8 *marks = gx_buffer_extend(&given->marks, width);

	given->rows++;
	for (int i = 0; i < width; i++)
	{
		GxStoredType type = spec->types[i];

		cells[i] = 0;
		marks[i] = i == spec->ncolumns || nulls[i] ? GX_MARK_NULL : 0;
		if (marks[i] != 0)
			continue;
		if (gx_is_stored_as_string(type))
			cells[i] = hold_string(scan, gx_included_string(type, values[i]));
		else
			cells[i] =
				type.scale < 0 ? nearest_float(values[i]) : gx_included_integer(type, values[i]);
		if (gx_is_stored_as_float(type) && cells[i] == GX_MINUS_ZERO)
			marks[i] = GX_MARK_MINUS_ZERO;
	}
}

static bool
add_scanned(GxRowJoinScan *scan, int number)
{
	const GxGivenSpec *spec = &scan->given_specs[number];
	PlanState *plan = list_nth(scan->base.custom_ps, spec->child);
	MemoryContext scratch = scan->base.ss.ps.ps_ExprContext->ecxt_per_tuple_memory;

	while (scan->given[number].rows <= spec->max_rows && scan->held <= scan->spec->max_held)
	{
		TupleTableSlot *slot;

		MemoryContextSwitchTo(plan->state->es_query_cxt);
		slot = ExecProcNode(plan);
		if (TupIsNull(slot))
			return true;
		slot_getsomeattrs(slot, spec->ncolumns);
		MemoryContextSwitchTo(scratch);
		add_row(scan, number, slot->tts_values, slot->tts_isnull);
		MemoryContextReset(scratch);
	}
	return false;
}

static void
add_elements(GxRowJoinScan *scan, int number)
{
	bool null;
	Datum value =
		ExecEvalExprSwitchContext(list_nth(scan->arguments, scan->given_specs[number].argument),
								  scan->base.ss.ps.ps_ExprContext, &null);
	ArrayIterator elements =
		null ? NULL : array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);

	while (elements != NULL && array_iterate(elements, &value, &null))
		add_row(scan, number, &value, &null);
}

bool
gx_given_collect(GxRowJoinScan *scan)
{
	bool fits = true;

	scan->held = 0;
	for (int i = 0; i < scan->spec->ngiven && fits; i++)
	{
		GxGivenBuffer *given = &scan->given[i];

		/* Extending allocates, and later growth stays in this memory context. */
		gx_buffer_init(&given->values);
		gx_buffer_init(&given->marks);
		gx_buffer_extend(&given->values, 0);
		gx_buffer_extend(&given->marks, 0);
		given->rows = 0;
		if (scan->given_specs[i].child < 0)
			add_elements(scan, i);
		else
			fits = add_scanned(scan, i);
		MemoryContextSwitchTo(scan->pass_context);
	}
	return fits;
}

static void
find_keys(GxRowJoinScan *scan, const GxGivenSpec *spec, const GxGivenBuffer *given, GxKey *cells)
{
	for (int column = 0; column < spec->ncolumns; column++)
		for (size_t at = column; gx_is_stored_as_string(spec->types[column]) &&
								 at < (size_t) given->rows * spec->ncolumns;
			 at += spec->ncolumns)
		{
			const HeldString *held = (const HeldString *) (uintptr_t) cells[at];

			CHECK_FOR_INTERRUPTS();
			if (held != NULL)
				cells[at] = gx_string_key(
					&scan->query->keys, (GxGraphString){held->bytes, held->length}, &scan->unknown);
		}
}

static int
compare_rows(const void *one, const void *other, void *size)
{
	return memcmp(one, other, *(size_t *) size);
}

/* Leaves each row once, and none with a NULL, which could equal nothing. Returns their number. */
static uint32
keep_distinct(GxKey *cells, uint8 *marks, uint32 rows, size_t width)
{
	size_t size = width * sizeof(GxKey);
	size_t kept = 0;

	for (size_t row = 0; row < rows; row++)
		if (memchr(marks + row * width, GX_MARK_NULL, width) == NULL)
			memmove(cells + kept++ * width, cells + row * width, size);
	qsort_interruptible(cells, kept, size, compare_rows, &size);
	memset(marks, 0, kept * width);
	return (uint32) qunique_arg(cells, kept, size, compare_rows, &size);
}

GxSpan
gx_given_append(GxRowJoinScan *scan, GxQuery *query)
{
	GxBuffer *message = &query->request;
	GxGivenRows all[GX_ROW_MAX_TABLES];

	for (int i = 0; i < scan->spec->ngiven; i++)
	{
		const GxGivenSpec *spec = &scan->given_specs[i];
		const GxGivenBuffer *given = &scan->given[i];
		GxGivenRows *rows = &all[i];
		GxKey *cells;

		*rows = (GxGivenRows){given->rows, Max(spec->ncolumns, 1)};
		rows->values =
			gx_message_append(message, given->values.bytes, given->marks.sink.size, sizeof(GxKey));
		rows->marks = gx_message_append(message, given->marks.bytes, given->marks.sink.size, 1);
		cells = (GxKey *) (message->bytes + rows->values.offset);
		find_keys(scan, spec, given, cells);
		if (spec->distinct)
			rows->rows = keep_distinct(cells, message->bytes + rows->marks.offset, rows->rows,
									   rows->columns);
		rows->values.count = rows->marks.count = rows->rows * rows->columns;
	}
	return gx_message_append(message, all, scan->spec->ngiven, sizeof(GxGivenRows));
}
