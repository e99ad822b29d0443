/*
 * describe.c
 *	  Writes a row join into a request.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "graph/rowjoin/scan.h"
#include "scan/ordinal.h"
#include "scan/translate.h"

/* The cells of a reply take at most so many bytes. */
#define MAX_CELL_BYTES (256 << 20)

/* No column's digits reach this, except those of NaN. */
#define BEYOND_DIGITS ((int64) 1 << 62)

static Datum
key_datum(GxRowJoinScan *scan, Oid type, Datum value)
{
	return Int64GetDatum(gx_string_key(&scan->query->keys,
									   gx_value_string(getBaseType(type), value), &scan->unknown));
}

static Datum
keys_of(GxRowJoinScan *scan, Oid type, Datum value)
{
	ArrayIterator elements;
	ArrayBuildState *keys;
	bool null;

	if (!type_is_array_domain(type))
		return key_datum(scan, type, value);
	elements = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);
	keys = initArrayResult(INT8OID, CurrentMemoryContext, false);
	while (array_iterate(elements, &value, &null))
		accumArrayResult(keys, null ? 0 : key_datum(scan, get_base_element_type(type), value), null,
						 INT8OID, CurrentMemoryContext);
	return makeArrayResult(keys, CurrentMemoryContext);
}

static bool
exceeds(Datum number, int64 bound)
{
	return DatumGetBool(
		DirectFunctionCall2(numeric_gt, number, NumericGetDatum(int64_to_numeric(bound))));
}

static int64
digits_of(Datum number, GxArgumentSpec how)
{
	if (numeric_is_nan(DatumGetNumeric(number)))
		return GX_NUMERIC_NAN;
	for (int place = 0; !exceeds(number, BEYOND_DIGITS) && exceeds(number, -BEYOND_DIGITS); place++)
	{
		if (place == how.scale)
			return DatumGetInt64(DirectFunctionCall1(
				numeric_int8,
				DirectFunctionCall1(how.kind == GX_ARGUMENT_FLOOR ? numeric_floor : numeric_ceil,
									number)));
		number = DirectFunctionCall2(numeric_mul, number, NumericGetDatum(int64_to_numeric(10)));
	}
	return exceeds(number, 0) ? BEYOND_DIGITS : -BEYOND_DIGITS;
}

static int64
exact_digits_of(Datum number, uint8 scale)
{
	int64 digits = digits_of(number, (GxArgumentSpec){GX_ARGUMENT_FLOOR, scale});

	return digits == digits_of(number, (GxArgumentSpec){GX_ARGUMENT_CEILING, scale})
			   ? digits
			   : BEYOND_DIGITS;
}

/* The values of the arguments, and then of the bounds. */
static NullableDatum *
evaluate_arguments(GxRowJoinScan *scan)
{
	NullableDatum *values = palloc(list_length(scan->arguments) * sizeof(NullableDatum));
	ListCell *cell;

	foreach(cell, scan->arguments)
	{
		int number = foreach_current_index(cell);
		ExprState *state = lfirst(cell);
		NullableDatum *value = &values[number];
		GxArgumentSpec how =
			number < scan->spec->narguments ? scan->spec->arguments[number] : (GxArgumentSpec){0};

		value->value = ExecEvalExpr(state, scan->base.ss.ps.ps_ExprContext, &value->isnull);
		if (value->isnull || how.kind == GX_ARGUMENT_VALUE)
			continue;
		if (how.kind == GX_ARGUMENT_KEY)
			value->value = keys_of(scan, exprType((Node *) state->expr), value->value);
		else
			value->value = Int64GetDatum(how.kind == GX_ARGUMENT_DIGITS
											 ? exact_digits_of(value->value, how.scale)
											 : digits_of(value->value, how));
	}
	return values;
}

/* A float beyond this is left to PostgreSQL, whose sum may overflow. */
static GxInstruction
addend_check(Oid type)
{
	double most = gx_greatest_addend(type);
	int64 ordinal = type == FLOAT4OID ? gx_float4_ordinal((float) most) : gx_float8_ordinal(most);

	return (GxInstruction){GX_OP_CHECK, 0, -ordinal, ordinal};
}

static GxSpan
append_expressions(GxRowJoinScan *scan, GxBuffer *message, const NullableDatum *arguments,
				   bool values)
{
	const GxRowSpec *spec = scan->spec;
	int count = values ? spec->nvalues : spec->nconditions;
	GxRowExpression expressions[GX_ROW_MAX_CONDITIONS];

	for (int i = 0; i < count; i++)
	{
		uint32 length;
		GxInstruction *code = gx_formula_compile(
			list_nth(gx_row_item(scan, GX_ROW_FORMULAS), values ? spec->nconditions + i : i),
			arguments, &length);

		if (values && spec->value_types[i].bounded && length < GX_PROGRAM_MAX_LENGTH)
		{
			code = repalloc(code, (length + 1) * sizeof(GxInstruction));
			code[length++] = addend_check(spec->value_types[i].type);
		}
		expressions[i] = values ? spec->values[i] : spec->conditions[i];
		expressions[i].code = gx_message_append(message, code, length, sizeof(GxInstruction));
	}
	return gx_message_append(message, expressions, count, sizeof(GxRowExpression));
}

/* LIMIT plus OFFSET, or 0 if the engine cannot keep so many. */
static uint32
best_count(const NullableDatum *bounds)
{
	int64 limit = bounds[0].isnull ? -1 : DatumGetInt64(bounds[0].value);
	int64 offset = bounds[1].isnull ? 0 : DatumGetInt64(bounds[1].value);

	return limit < 0 || offset < 0 || limit > GX_ROW_MAX_BEST - offset ? 0
																	   : (uint32) (limit + offset);
}

void
gx_row_describe(GxQuery *query, void *arg)
{
	GxRowJoinScan *scan = arg;
	const GxRowSpec *spec = scan->spec;
	GxBuffer *message = &query->request;
	GxRowJoin join = {.end = spec->nsets > 0 ? GX_END_GROUPS : GX_END_ROWS, .best = spec->best};
	const NullableDatum *arguments;
	GxSpan span;

	scan->unknown = (GxUnknownStrings){0};
	arguments = evaluate_arguments(scan);
	join.tables = gx_message_append(message, spec->tables, spec->ntables, sizeof(GxRowTableRef));
	join.given = gx_given_append(scan, query);
	join.inputs = gx_message_append(message, spec->inputs, spec->ninputs, sizeof(GxRowInput));
	join.conditions = append_expressions(scan, message, arguments, false);
	join.values = append_expressions(scan, message, arguments, true);
	join.outputs = gx_message_append(message, spec->outputs, spec->noutputs, 1);
	join.best.count = best_count(arguments + spec->narguments);
	if (spec->nsets > 0)
		join.set = scan->sets[0];
	join.max_groups =
		MAX_CELL_BYTES / sizeof(uint64) / gx_cell_words(&join.set) / Max(spec->nsets, 1);
	span = gx_message_append(message, &join, 1, sizeof(join));
	gx_graph_request(message)->row_join = span;
	query->width = spec->noutputs + 1;
	scan->described = message->sink.size;
}
