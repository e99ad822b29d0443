/*
 * tuple.c
 *	  Fills the tuple of a custom scan over a gpu index, and evaluates the scan's expressions.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

#include "compat.h"
#include "inverted/exec/state.h"
#include "scan/translate.h"

/* Notes which columns an expression over the scan's tuple uses. */
static bool
note_used_columns(Node *node, void *context)
{
	GxTextScan *scan = context;
	AttrNumber attribute;

	if (node == NULL)
		return false;
	if (!IsA(node, Var))
		return expression_tree_walker(node, note_used_columns, scan);
	Assert(((Var *) node)->varno == INDEX_VAR);
	attribute = scan->attributes[((Var *) node)->varattno - 1];
	if (attribute > 0 && attribute < 64 && (scan->plan->unread_attributes >> attribute & 1) != 0)
		return false;
	scan->last_used = Max(scan->last_used, attribute);
	if (attribute == GX_COMPUTED)
		scan->uses_computed = true;
	else if (attribute > 0 && attribute == scan->plan->covered_attribute)
		scan->uses_covered_attribute = true;
	else
		scan->uses_table = true;
	return false;
}

void
gx_tuple_begin(GxTextScan *scan)
{
	const List *columns = scan->node->custom_scan_tlist;
	const PlanState *state = &scan->base.ss.ps;
	List *targets = state->plan->targetlist;

	scan->attributes = palloc(list_length(columns) * sizeof(AttrNumber));
	for (int i = 0; i < list_length(columns); i++)
	{
		const Var *column = (Var *) list_nth_node(TargetEntry, columns, i)->expr;

		scan->attributes[i] = IsA(column, Var) ? column->varattno : GX_COMPUTED;
		scan->last_attribute = Max(scan->last_attribute, scan->attributes[i]);
	}
	note_used_columns((Node *) targets, scan);
	note_used_columns((Node *) state->plan->qual, scan);
	note_used_columns((Node *) gx_scan_expressions(scan, GX_EXPRS_SORT_KEYS), scan);
	scan->lists_ids = scan->uses_covered_attribute && state->qual == NULL &&
					  scan->node->custom_plans == NIL && state->ps_ProjInfo != NULL &&
					  list_length(targets) == 1 &&
					  IsA(linitial_node(TargetEntry, targets)->expr, Var);
}

/* The value of one expression of a list. Constants need no state. */
static inline NullableDatum
value_of(GxTextScan *scan, GxTextExprs which, int number)
{
	PlanState *state = &scan->base.ss.ps;
	const List *expressions = gx_scan_expressions(scan, which);
	const Const *constant = list_nth(expressions, number);
	NullableDatum value;

	if (IsA(constant, Const))
		return (NullableDatum){constant->constvalue, constant->constisnull};
	if (scan->states[which] == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(state->state->es_query_cxt);

		scan->states[which] = palloc0(list_length(expressions) * sizeof(ExprState *));
		for (int i = 0; i < list_length(expressions); i++)
			if (!IsA(list_nth(expressions, i), Const))
				scan->states[which][i] = ExecInitExpr(list_nth(expressions, i), state);
		MemoryContextSwitchTo(caller);
	}
	value.value = ExecEvalExpr(scan->states[which][number], state->ps_ExprContext, &value.isnull);
	return value;
}

NullableDatum *
gx_scan_evaluate(GxTextScan *scan, GxTextExprs which)
{
	int count = list_length(gx_scan_expressions(scan, which));
	NullableDatum *values = count > 0 ? palloc(count * sizeof(NullableDatum)) : NULL;

	for (int i = 0; i < count; i++)
		values[i] = value_of(scan, which, i);
	return values;
}

bool
gx_operands_may_fail(const GxTextScan *scan)
{
	ListCell *cell;

	foreach(cell, gx_scan_expressions(scan, GX_EXPRS_OPERANDS))
		if (!gx_argument_cannot_fail(lfirst(cell)))
			return true;
	return false;
}

NullableDatum
gx_tuple_value(GxTextScan *scan, GxTextExprs which, int number)
{
	ExprContext *context = scan->base.ss.ps.ps_ExprContext;
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	NullableDatum value;

	context->ecxt_scantuple = scan->base.ss.ss_ScanTupleSlot;
	value = value_of(scan, which, number);
	MemoryContextSwitchTo(caller);
	return value;
}

bool
gx_tuple_fails(GxTextScan *scan, GxTextExprs which, bool null_fails)
{
	for (int i = 0; i < list_length(gx_scan_expressions(scan, which)); i++)
	{
		NullableDatum passed = gx_tuple_value(scan, which, i);

		if (passed.isnull ? null_fails : !DatumGetBool(passed.value))
			return true;
	}
	return false;
}

TupleTableSlot *
gx_tuple_from_index(GxTextScan *scan, NullableDatum covered, NullableDatum computed)
{
	TupleTableSlot *tuple = ExecClearTuple(scan->base.ss.ss_ScanTupleSlot);

	for (int i = 0; i < tuple->tts_tupleDescriptor->natts; i++)
	{
		AttrNumber attribute = scan->attributes[i];

		tuple->tts_values[i] = attribute == GX_COMPUTED ? computed.value : covered.value;
		tuple->tts_isnull[i] = attribute == GX_COMPUTED
								   ? computed.isnull
								   : covered.isnull || attribute != scan->plan->covered_attribute;
	}
	return ExecStoreVirtualTuple(tuple);
}

/* A system column of a row, or for attribute 0 the whole row. */
static pg_noinline NullableDatum
special_attribute(GxTextScan *scan, TupleTableSlot *row, AttrNumber attribute)
{
	MemoryContext caller =
		MemoryContextSwitchTo(scan->base.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	NullableDatum result = {0};

	if (attribute < 0)
		result.value = slot_getsysattr(row, attribute, &result.isnull);
	else
	{
		slot_getallattrs(row);
		result.value = PointerGetDatum(
			toast_build_flattened_tuple(row->tts_tupleDescriptor, row->tts_values, row->tts_isnull)
				->t_data);
	}
	MemoryContextSwitchTo(caller);
	return result;
}

static inline void
set_column(TupleTableSlot *tuple, int number, NullableDatum datum)
{
	tuple->tts_values[number] = datum.value;
	tuple->tts_isnull[number] = datum.isnull;
}

TupleTableSlot *
gx_tuple_from_cell(GxTextScan *scan, GxCells *cells)
{
	TupleTableSlot *tuple = ExecClearTuple(scan->base.ss.ss_ScanTupleSlot);
	MemoryContext caller =
		MemoryContextSwitchTo(scan->base.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	const GxCell *cell = gx_next_cell(cells);
	int ncolumns = tuple->tts_tupleDescriptor->natts;

	MemoryContextSwitchTo(caller);
	if (cell == NULL)
		return NULL;
	Assert(scan->attributes[0] == GX_COMPUTED);
	memset(tuple->tts_isnull, true, ncolumns);
	set_column(tuple, 0, (NullableDatum){PointerGetDatum(cell), false});
	for (int i = 0; scan->base.ss.ps.qual != NULL && i < cells->plan->nvalues; i++)
		for (int column = 1; column < ncolumns; column++)
			if (scan->attributes[column] == cells->plan->values[i].attribute &&
				scan->attributes[column] > 0)
				set_column(tuple, column, cell->inputs[i]);
	return ExecStoreVirtualTuple(tuple);
}

TupleTableSlot *
gx_tuple_from_row(GxTextScan *scan, TupleTableSlot *row, const NullableDatum *computed,
				  bool recheck)
{
	TupleTableSlot *tuple = ExecClearTuple(scan->base.ss.ss_ScanTupleSlot);
	int ncolumns = tuple->tts_tupleDescriptor->natts;
	int nscores = list_length(gx_scan_expressions(scan, GX_EXPRS_SCORE));

	/* The row is deformed only as far as is needed, which for a recheck or a score is further. */
	int last =
		recheck || computed == NULL || computed->isnull ? scan->last_attribute : scan->last_used;

	ResetExprContext(scan->base.ss.ps.ps_ExprContext);
	slot_getsomeattrs(row, last);
	for (int i = 0; i < ncolumns; i++)
	{
		AttrNumber attribute = scan->attributes[i];

		if (attribute > last)
			tuple->tts_isnull[i] = true;
		else if (attribute > 0)
			set_column(
				tuple, i,
				(NullableDatum){row->tts_values[attribute - 1], row->tts_isnull[attribute - 1]});
		else if (attribute != GX_COMPUTED)
			set_column(tuple, i, special_attribute(scan, row, attribute));
		else
			set_column(tuple, i, computed != NULL ? *computed : (NullableDatum){.isnull = true});
	}
	ExecStoreVirtualTuple(tuple);

	/* WHERE CURRENT OF reads these from the scan's slot. */
	tuple->tts_tid = row->tts_tid;
	tuple->tts_tableOid = row->tts_tableOid;

	if (recheck && gx_tuple_fails(scan, GX_EXPRS_CONDITIONS, true))
	{
		InstrCountFiltered2(scan, 1);
		return NULL;
	}
	for (int i = 0; computed == NULL && i < nscores; i++)
		set_column(tuple, ncolumns - nscores + i, gx_tuple_value(scan, GX_EXPRS_SCORE, i));
	return tuple;
}

TupleTableSlot *
gx_tuple_at(GxTextScan *scan, GxTid tid)
{
	ItemPointerData pointer;

	gx_tid_to_pointer(tid, &pointer);
	gx_scan_open_heap(scan);
	if (!table_tuple_fetch_row_version(scan->base.ss.ss_currentRelation, &pointer,
									   scan->base.ss.ps.state->es_snapshot, scan->row))
		elog(ERROR, "a ranked row is no longer visible");
	return gx_tuple_from_row(scan, scan->row, NULL, false);
}

void
gx_tuple_confirm_null(GxTextScan *scan)
{
	if (gx_tuple_score(scan->base.ss.ss_ScanTupleSlot).isnull)
		(void) gx_tuple_value(scan, GX_EXPRS_SCORE, 0);
}

void
gx_scan_open_heap(GxTextScan *scan)
{
	EState *estate = scan->base.ss.ps.state;
	Relation table = scan->base.ss.ss_currentRelation;
	MemoryContext caller;

	if (scan->row != NULL)
		return;
	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	scan->row = table_slot_create(table, &estate->es_tupleTable);
	scan->fetcher = gx_fetcher_open(table, estate->es_snapshot, scan->row);
	MemoryContextSwitchTo(caller);
}
