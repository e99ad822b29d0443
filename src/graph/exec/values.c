/*
 * values.c
 *	  Collects the rows and values that a join compares.
 *
 * A value becomes a key that orders as it does: the value itself where that fits, and otherwise its
 * rank among all the values that it may be compared with.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"

#include "graph/exec/values.h"
#include "scan/scan.h"

/* No request can hold more, at three cells a row. */
#define MAX_ROWS (GX_MESSAGE_LIMIT / (3 * sizeof(GxKey)))

typedef struct NumberedString
{
	GxGraphString string;
	uint32 number;
	char status;
} NumberedString;

#define SH_PREFIX numbering
#define SH_ELEMENT_TYPE NumberedString
#define SH_KEY_TYPE GxGraphString
#define SH_KEY string
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) (key).bytes, (int) (key).length)
#define SH_EQUAL(table, a, b) (gx_graph_string_compare(a, b) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* The columns of what is sorted to find ranks. */
enum
{
	SORTED_VALUE,
	SORTED_ROW,
	SORTED_FIELD,
	SORTED_COLUMNS
};

typedef struct GxValueWork
{
	MemoryContext context;
	numbering_hash *numbers;
	ExprContext *computing;

	/* By field; those that are ranked together use the first one's sort and slot. */
	ExprState *expressions[GX_JOIN_MAX_VALUES];
	int pools[GX_JOIN_MAX_VALUES];
	Tuplesortstate *sorts[GX_JOIN_MAX_VALUES];
	TupleTableSlot *slots[GX_JOIN_MAX_VALUES];
} GxValueWork;

static void
begin_sort(GxValueWork *work, GxJoinField field, int number)
{
	TupleDesc columns = gx_scan_descriptor((Oid[]){field.type, INT4OID, INT4OID}, SORTED_COLUMNS);
	AttrNumber key = SORTED_VALUE + 1;
	bool nulls_first = false;

	work->slots[number] = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
	work->sorts[number] = tuplesort_begin_heap(columns, 1, &key, &field.less, &field.collation,
											   &nulls_first, work_mem, NULL, TUPLESORT_NONE);
}

static void
begin_relation(GxValuedRelation *relation, const GxQueryInput *input)
{
	Relation index = input->tree->leaves[0].index;

	gx_buffer_init(&relation->rows);
	gx_buffer_extend(&relation->rows, 0);
	relation->stride = offsetof(GxValuedRow, cells) + GX_ROW_ENDS * sizeof(GxKey);
	relation->null_ends = input->null_ends;
	for (int end = 0; end < Min(IndexRelationGetNumberOfKeyAttributes(index), 2); end++)
		relation->types[end] = index->rd_opcintype[end];
}

GxRowValues *
gx_row_values_begin(const GxJoinSpec *spec, const GxQueryInput *inputs, List *fields)
{
	GxRowValues *values = palloc0(sizeof(GxRowValues));
	GxValueWork *work = values->work = palloc0(sizeof(GxValueWork));

	values->spec = spec;
	gx_buffer_init(&values->strings);
	gx_buffer_extend(&values->strings, 0);
	work->context = CurrentMemoryContext;
	work->numbers = numbering_create(work->context, 1, NULL);
	work->computing = CreateStandaloneExprContext();
	for (int i = 0; i < spec->nfields; i++)
	{
		const GxJoinField *field = &spec->fields[i];
		GxValuedRelation *relation = &values->relations[field->relation];
		int *pool = &work->pools[i];

		if (relation->fields == 0)
			begin_relation(relation, &inputs[field->relation]);
		relation->fields |= 1 << i;
		relation->stride += sizeof(GxKey);
		work->expressions[i] = ExecInitExpr(list_nth(fields, i), NULL);
		while (spec->fields[*pool].type != field->type ||
			   spec->fields[*pool].collation != field->collation)
			++*pool;
		if (*pool == i && OidIsValid(field->less))
			begin_sort(work, *field, i);
	}
	return values;
}

static uint32
number_of_string(GxRowValues *values, GxGraphString string)
{
	bool found;
	NumberedString *entry = numbering_insert(values->work->numbers, string, &found);

	if (!found)
	{
		entry->string.bytes = memcpy(MemoryContextAlloc(values->work->context, string.length),
									 string.bytes, string.length);
		entry->number = values->work->numbers->members - 1;
		gx_sink_write(&values->strings.sink, &entry->string, sizeof(GxGraphString));
	}
	return entry->number;
}

static GxKey
end_cell(GxRowValues *values, Oid type, Datum value)
{
	if (gx_value_kind(type) == GX_VALUE_INTEGER)
		return gx_value_integer(type, value);
	return OidIsValid(type) ? number_of_string(values, gx_value_string(type, value)) : 0;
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
add_to_sort(GxValueWork *work, int field, uint32 row, Datum value)
{
	TupleTableSlot *slot = ExecClearTuple(work->slots[work->pools[field]]);

	memset(slot->tts_isnull, false, SORTED_COLUMNS);
	slot->tts_values[SORTED_VALUE] = value;
	slot->tts_values[SORTED_ROW] = UInt32GetDatum(row);
	slot->tts_values[SORTED_FIELD] = Int32GetDatum(field);
	tuplesort_puttupleslot(work->sorts[work->pools[field]], ExecStoreVirtualTuple(slot));
}

/* Takes the error that is being handled as a field's in a row. */
static void
note_failure(GxRowValues *values, int field, GxValuedRow *row)
{
	MemoryContextSwitchTo(values->work->context);
	if (values->errors[field] == NULL)
		values->errors[field] = CopyErrorData();
	FlushErrorState();
	MemoryContextSwitchTo(values->work->computing->ecxt_per_tuple_memory);
	values->failed |= 1 << field;
	row->failed |= 1 << field;
}

/*
 * Computes a field for a row, or notes why it has no value. Only built-in arithmetic raises data
 * exceptions here. That holds no resources, so catching them needs no subtransaction.
 */
static pg_noinline void
compute_field(GxRowValues *values, int field, GxValuedRow *row, Datum *value)
{
	PG_TRY();
	{
		bool null;

		*value = ExecEvalExpr(values->work->expressions[field], values->work->computing, &null);
		row->nulls |= null << field;
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		note_failure(values, field, row);
	}
	PG_END_TRY();
}

static inline Datum
field_value(GxRowValues *values, int field, GxValuedRow *row)
{
	const Var *column = (const Var *) values->work->expressions[field]->expr;
	const TupleTableSlot *scanned = values->work->computing->ecxt_outertuple;
	Datum value = 0;

	if (!IsA(column, Var))
	{
		compute_field(values, field, row, &value);
		return value;
	}
	row->nulls |= scanned->tts_isnull[column->varattno - 1] << field;
	return scanned->tts_values[column->varattno - 1];
}

static void
add_fields(GxRowValues *values, GxValuedRelation *relation, GxValuedRow *row)
{
	GxKey *cell = &row->cells[GX_ROW_ENDS];

	for (uint32 rest = relation->fields; rest != 0; rest &= rest - 1, cell++)
	{
		int field = gx_lowest_bit(rest);
		Datum value = field_value(values, field, row);

		*cell = 0;
		if (((row->nulls | row->failed) >> field & 1) != 0)
			relation->gaps |= 1 << field;
		else if (OidIsValid(values->spec->fields[field].less))
			add_to_sort(values->work, field, relation->count, value);
		else
			*cell = direct_key(values->spec->fields[field].type, value);
	}
}

void
gx_row_values_add(GxRowValues *values, int number, GxRowPlace place, TupleTableSlot *scanned)
{
	GxValuedRelation *relation = &values->relations[number];
	ExprContext *computing = values->work->computing;
	GxValuedRow head = {place};
	GxValuedRow *row;
	MemoryContext caller;

	for (int end = 0; end < 2; end++)
		if (scanned->tts_isnull[GX_SCANNED_ENDS + end] && OidIsValid(relation->types[end]))
			head.null_ends |= 1 << end;
	if ((head.null_ends & ~relation->null_ends) != 0)
		return;
	if (relation->count == MAX_ROWS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a pattern compares the values of too many rows"),
				errhint("Run ANALYZE, or set gpu_index.enable_join to off."));
	row = gx_buffer_extend(&relation->rows, relation->stride);
	*row = head;
	if (!computing->ecxt_per_tuple_memory->isReset)
		ResetExprContext(computing);
	computing->ecxt_outertuple = scanned;
	caller = MemoryContextSwitchTo(computing->ecxt_per_tuple_memory);
	for (int end = 0; end < 2; end++)
		row->cells[end] = (head.null_ends >> end & 1) != 0
							  ? 0
							  : end_cell(values, relation->types[end],
										 scanned->tts_values[GX_SCANNED_ENDS + end]);
	add_fields(values, relation, row);
	MemoryContextSwitchTo(caller);
	relation->count++;
}

static void
rank_values(GxRowValues *values, int pool)
{
	Tuplesortstate *sort = values->work->sorts[pool];
	TupleDesc columns = values->work->slots[pool]->tts_tupleDescriptor;
	TupleTableSlot *slots[] = {MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple),
							   MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple)};
	SortSupportData order = {CurrentMemoryContext, values->spec->fields[pool].collation};
	GxKey rank = 0;

	PrepareSortSupportFromOrderingOp(values->spec->fields[pool].less, &order);
	tuplesort_performsort(sort);
	for (uint64 i = 0; tuplesort_gettupleslot(sort, true, true, slots[i % 2], NULL); i++)
	{
		const Datum *sorted = slots[i % 2]->tts_values;
		int field;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slots[i % 2]);
		rank += i > 0 && order.comparator(slots[1 - i % 2]->tts_values[SORTED_VALUE],
										  sorted[SORTED_VALUE], &order) != 0;
		field = DatumGetInt32(sorted[SORTED_FIELD]);
		gx_valued_row(&values->relations[values->spec->fields[field].relation],
					  DatumGetUInt32(sorted[SORTED_ROW]))
			->cells[GX_ROW_ENDS + gx_field_slot(values, field)] = rank;
	}
	tuplesort_end(sort);
}

void
gx_row_values_finish(GxRowValues *values)
{
	for (int i = 0; i < values->spec->nfields; i++)
		if (values->work->sorts[i] != NULL)
			rank_values(values, i);
}
