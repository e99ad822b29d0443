/*
 * join_values.c
 *	  Turns the rows and values that a join compares into edges for the engine.
 *
 * A row's vertex is its partition and its TID. A value's vertex is a key that orders as the value
 * does: the value itself where that fits, and otherwise its rank among all the values that it may
 * be compared with.
 */
#include "postgres.h"

#include <math.h>

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"

#include "core/graph/segment_rows.h"
#include "graph/method.h"
#include "plan/join_scan.h"

/* A builder needs 64 bytes for each row, and a finished segment about 6. */
#define SEGMENT_ROWS 131072

/* The edges from rows to one of their ends, or to the values of one field. */
typedef struct Edges
{
	GxRowCollector collector;
	GxView view;
} Edges;

/* The columns of what is sorted to find ranks. */
enum
{
	SORTED_VALUE,
	SORTED_ROW,
	SORTED_FIELD,
	SORTED_COLUMNS
};

struct GxRowValues
{
	const GxJoinSpec *spec;
	GxQueryInput *inputs;
	MemoryContext context;
	Edges edges[GX_PATTERN_MAX_RELATIONS]; /* by input */
	List *fields;						   /* ExprState */
	ExprContext *computing;
	GxFailedRows failures[GX_PATTERN_MAX_VERTICES]; /* by field */

	/* By field; those that are ranked together use the first one's. */
	int pools[GX_PATTERN_MAX_VERTICES];
	Tuplesortstate *sorts[GX_PATTERN_MAX_VERTICES];
	TupleTableSlot *slots[GX_PATTERN_MAX_VERTICES];
};

/* Makes the input that a set of edges will be. It borrows the name of its relation's index. */
static void
begin_edges(GxRowValues *values, int input, int relation, bool strings, int null_ends)
{
	static GxPageMask first_page = {sizeof(GxPageMask), .blocks = 1};
	static GxPageMask *everything[] = {&first_page};
	GxIndexTree *tree = palloc0(sizeof(GxIndexTree));
	Edges *edges = &values->edges[input];

	tree->leaves = values->inputs[relation].tree->leaves;
	tree->nleaves = 1;
	edges->collector.schema = (GxGraphSchema){2, strings << GX_TARGET};
	edges->view.index = tree->leaves[0].index;
	values->inputs[input] = (GxQueryInput){
		.tree = tree, .null_ends = null_ends, .filters = everything, .made = &edges->view};
}

static void
begin_sort(GxRowValues *values, int number)
{
	GxJoinField field = values->spec->fields[number];
	TupleDesc columns = CreateTemplateTupleDesc(SORTED_COLUMNS);
	AttrNumber key = SORTED_VALUE + 1;
	bool nulls_first = false;

	TupleDescInitEntry(columns, SORTED_VALUE + 1, NULL, field.type, -1, 0);
	TupleDescInitEntry(columns, SORTED_ROW + 1, NULL, INT8OID, -1, 0);
	TupleDescInitEntry(columns, SORTED_FIELD + 1, NULL, INT4OID, -1, 0);
	values->slots[number] = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
	values->sorts[number] = tuplesort_begin_heap(columns, 1, &key, &field.less, &field.collation,
												 &nulls_first, work_mem, NULL, TUPLESORT_NONE);
}

GxRowValues *
gx_row_values_begin(const GxJoinSpec *spec, GxQueryInput *inputs, List *fields)
{
	GxRowValues *values = palloc0(sizeof(GxRowValues));

	values->spec = spec;
	values->inputs = inputs;
	values->context = CurrentMemoryContext;
	values->fields = ExecInitExprList(fields, NULL);
	values->computing = CreateStandaloneExprContext();
	for (int i = 0; i < spec->nfields; i++)
	{
		const GxJoinField *field = &spec->fields[i];
		const GxQueryInput *scanned = &inputs[field->relation];
		int *pool = &values->pools[i];

		begin_edges(values, spec->nrelations + i, field->relation, false, 0);
		for (int end = 0; end < 2; end++)
			begin_edges(values, spec->end_inputs[field->relation] + end, field->relation,
						gx_graph_column_kind(scanned->tree->leaves[0].index, end) >
							GX_VALUE_INTEGER,
						(scanned->null_ends >> end & 1) << GX_TARGET);
		while (spec->fields[*pool].type != field->type ||
			   spec->fields[*pool].collation != field->collation)
			++*pool;
		if (*pool == i && OidIsValid(field->less))
			begin_sort(values, i);
	}
	return values;
}

static void
finish_segment(Edges *edges)
{
	GxView *view = &edges->view;
	GxSegment *segments = gx_realloc(unconstify(GxSegment *, view->segments),
									 (view->nsegments + 1) * sizeof(GxSegment));
	GxId id;

	if (!pg_strong_random(&id, sizeof(id)))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR),
				errmsg("could not generate a segment's id"));
	segments[view->nsegments++] = gx_collector_finish(&edges->collector, id);
	view->segments = segments;
}

static void
add_edge(GxRowValues *values, int input, GxGraphRow row, const GxGraphString *strings)
{
	MemoryContext caller = MemoryContextSwitchTo(values->context);
	Edges *edges = &values->edges[input];

	gx_collector_add(&edges->collector, &row, strings);
	if (edges->collector.rows == SEGMENT_ROWS)
		finish_segment(edges);
	MemoryContextSwitchTo(caller);
}

static void
add_end(GxRowValues *values, int relation, int end, GxKey row, TupleTableSlot *scanned)
{
	Relation index = values->inputs[relation].tree->leaves[0].index;
	GxValueKind kind = gx_graph_column_kind(index, end);
	Datum value = scanned->tts_values[GX_SCANNED_ENDS + end];
	GxGraphRow edge = {{row}};
	GxGraphString strings[2];

	if (kind != GX_VALUE_NONE && scanned->tts_isnull[GX_SCANNED_ENDS + end])
		edge.nulls = 1 << GX_TARGET;
	else if (kind == GX_VALUE_INTEGER)
		edge.key[GX_TARGET] = gx_value_integer(index->rd_opcintype[end], value);
	else if (kind != GX_VALUE_NONE)
		strings[GX_TARGET] = gx_value_string(index->rd_opcintype[end], value);
	add_edge(values, values->spec->end_inputs[relation] + end, edge, strings);
}

/* As in SQL, the two zeros are equal, and NaN is equal to itself and above all else. */
static GxKey
float_key(double value)
{
	GxKey bits;

	if (isnan(value))
		return INT64_MAX;
	memcpy(&bits, &value, sizeof(bits));
	return bits >= 0 ? bits : -(bits & INT64_MAX);
}

static GxKey
direct_key(Oid type, Datum value)
{
	if (type == FLOAT4OID || type == FLOAT8OID)
		return float_key(type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value));
	if (gx_value_kind(type) == GX_VALUE_INTEGER)
		return gx_value_integer(type, value);
	return type == DATEOID ? DatumGetInt32(value) : DatumGetInt64(value);
}

static void
add_value(GxRowValues *values, int number, GxKey row, Datum value)
{
	const GxJoinField *field = &values->spec->fields[number];
	TupleTableSlot *slot = values->slots[values->pools[number]];

	if (!OidIsValid(field->less))
	{
		add_edge(values, values->spec->nrelations + number,
				 (GxGraphRow){{row, direct_key(field->type, value)}}, NULL);
		return;
	}
	ExecClearTuple(slot);
	memset(slot->tts_isnull, false, SORTED_COLUMNS);
	slot->tts_values[SORTED_VALUE] = value;
	slot->tts_values[SORTED_ROW] = Int64GetDatum(row);
	slot->tts_values[SORTED_FIELD] = Int32GetDatum(number);
	tuplesort_puttupleslot(values->sorts[values->pools[number]], ExecStoreVirtualTuple(slot));
}

/* Takes the error that is being handled as a row's. */
static void
add_failure(GxRowValues *values, int number, GxKey row)
{
	GxFailedRows *failed = &values->failures[number];

	MemoryContextSwitchTo(values->context);
	if (failed->error == NULL)
		failed->error = CopyErrorData();
	FlushErrorState();
	failed->rows =
		accumArrayResult(failed->rows, Int64GetDatum(row), false, INT8OID, values->context);
	add_edge(values, values->spec->nrelations + number, (GxGraphRow){{row, 0}}, NULL);
}

/*
 * Computes a field for a row, and returns whether it has a value. Only built-in arithmetic raises
 * data exceptions here. That holds no resources, so catching them needs no subtransaction.
 */
static bool
compute_field(GxRowValues *values, int number, GxKey row, Datum *value)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool computed = false;

	PG_TRY();
	{
		bool null;

		*value =
			ExecEvalExprSwitchContext(list_nth(values->fields, number), values->computing, &null);
		computed = !null;
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		add_failure(values, number, row);
		MemoryContextSwitchTo(caller);
	}
	PG_END_TRY();
	return computed;
}

const GxFailedRows *
gx_row_values_failures(const GxRowValues *values)
{
	return values->failures;
}

void
gx_row_values_add(GxRowValues *values, int relation, GxKey row, TupleTableSlot *scanned)
{
	Datum value;

	ResetExprContext(values->computing);
	values->computing->ecxt_outertuple = scanned;
	slot_getallattrs(scanned);
	for (int end = 0; end < 2; end++)
		add_end(values, relation, end, row, scanned);
	for (int i = 0; i < values->spec->nfields; i++)
		if (values->spec->fields[i].relation == relation && compute_field(values, i, row, &value))
			add_value(values, i, row, value);
}

static void
rank_values(GxRowValues *values, int pool)
{
	TupleDesc columns = values->slots[pool]->tts_tupleDescriptor;
	TupleTableSlot *slots[] = {MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple),
							   MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple)};
	SortSupportData order = {CurrentMemoryContext, values->spec->fields[pool].collation};
	GxKey rank = 0;

	PrepareSortSupportFromOrderingOp(values->spec->fields[pool].less, &order);
	tuplesort_performsort(values->sorts[pool]);
	for (uint64 i = 0; tuplesort_gettupleslot(values->sorts[pool], true, true, slots[i % 2], NULL);
		 i++)
	{
		const Datum *sorted = slots[i % 2]->tts_values;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slots[i % 2]);
		rank += i > 0 && order.comparator(slots[1 - i % 2]->tts_values[SORTED_VALUE],
										  sorted[SORTED_VALUE], &order) != 0;
		add_edge(values, values->spec->nrelations + DatumGetInt32(sorted[SORTED_FIELD]),
				 (GxGraphRow){{DatumGetInt64(sorted[SORTED_ROW]), rank}}, NULL);
	}
	tuplesort_end(values->sorts[pool]);
}

void
gx_row_values_finish(GxRowValues *values)
{
	for (int i = 0; i < values->spec->nfields; i++)
		if (values->sorts[i] != NULL)
			rank_values(values, i);
	for (int input = values->spec->nrelations; input < values->spec->ninputs; input++)
		if (values->edges[input].collector.rows > 0)
			finish_segment(&values->edges[input]);
}
