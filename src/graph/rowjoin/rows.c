/*
 * rows.c
 *	  Turns the listed matches of a row join into rows.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/instrument.h"
#include "miscadmin.h"

#include "graph/rowjoin/scan.h"

Datum
gx_row_datum(const GxRowJoinScan *scan, GxStoredType type, GxKey stored)
{
	if (gx_is_stored_as_string(type))
		return gx_string_datum(type, gx_key_string(&scan->query->keys, stored, &scan->unknown));
	return gx_integer_datum(type, stored);
}

static Datum
fetch_field(GxRowJoinScan *scan, int number, uint64 place, bool *null)
{
	int leaf = (int) (place >> 48);
	TupleTableSlot *row = gx_leaf_read(&scan->readers[scan->spec->fields[number].table][leaf],
									   place << 16 >> 16, scan->query->snapshot);

	if (row == NULL)
		elog(ERROR, "a row that a gpu_graph index has for the snapshot is not in its table");
	return slot_getattr(
		row, list_nth_int(list_nth(gx_row_item(scan, GX_ROW_FETCHES), number), leaf), null);
}

static void
fill_fields(GxRowJoinScan *scan, const GxKey *cells, uint64 flags, TupleTableSlot *slot)
{
	ExecClearTuple(slot);
	for (int i = 0; i < scan->spec->nfields; i++)
	{
		const GxRowField *field = &scan->spec->fields[i];

		slot->tts_isnull[i] = (flags >> field->output & 1) != 0 ||
							  (field->only_rechecked && !(flags & GX_ROW_DOUBTFUL));
		if (slot->tts_isnull[i])
			continue;
		slot->tts_values[i] =
			field->fetched
				? fetch_field(scan, i, (uint64) cells[field->output], &slot->tts_isnull[i])
				: gx_row_datum(scan, field->type, cells[field->output]);
	}
	ExecStoreVirtualTuple(slot);
}

bool
gx_row_next_row(GxRowJoinScan *scan, TupleTableSlot *slot)
{
	ExprContext *context = scan->base.ss.ps.ps_ExprContext;
	const GxKey *cells;
	uint64 weight;

	context->ecxt_scantuple = slot;
	while (--scan->checks_left >= 0 && (cells = gx_query_next(scan->query, &weight)) != NULL)
	{
		uint64 flags = (uint64) cells[scan->spec->noutputs];
		MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

		fill_fields(scan, cells, flags, slot);
		MemoryContextSwitchTo(caller);
		if (ExecQual(flags & GX_ROW_DOUBTFUL ? scan->rechecks : scan->checks, context))
			return true;
		InstrCountFiltered1(&scan->base.ss.ps, 1);
		ResetExprContext(context);
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}
