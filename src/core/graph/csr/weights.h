/*
 * weights.h
 *	  Steps that give each entry of an adjacency the least weight of its rows, for host and device.
 */
#ifndef GX_CORE_GRAPH_CSR_WEIGHTS_H
#define GX_CORE_GRAPH_CSR_WEIGHTS_H

#include "core/columns/interval.h"
#include "core/graph/csr/rows.h"

/* No path adds up so many of these that its cost overflows. */
#define GX_MAX_WEIGHT 1e298

typedef struct GxWeighing
{
	GxGatherChanges rows; /* the values in its scan's outcome count the bad rows */
	GxAdjacency lists;
	GxWeightColumn column;
	GxEdgeCondition condition;
	const GxInstruction *code; /* the condition's */
	uint64_t *weights;
} GxWeighing;

/* The ordinal of a stored weight as a float8, or a negative number if it is bad. */
GX_INLINE int64_t
gx_weight_of(GxWeightColumn column, GxKey stored)
{
	double weight = (double) stored / column.divisor;

	if (column.kind == GX_WEIGHT_DECIMAL && stored == INT64_MAX)
		return -1;
	if (column.kind == GX_WEIGHT_FLOAT4 || column.kind == GX_WEIGHT_FLOAT8)
	{
		int64_t infinity =
			column.kind == GX_WEIGHT_FLOAT4 ? GX_FLOAT4_INFINITY : GX_FLOAT8_INFINITY;

		if (stored == GX_MINUS_ZERO || stored >= infinity)
			return stored == GX_MINUS_ZERO ? 0 : stored == infinity ? GX_FLOAT8_INFINITY : -1;
		weight = column.kind == GX_WEIGHT_FLOAT4 ? gx_float4_of(stored) : gx_float8_of(stored);
	}
	return weight <= GX_MAX_WEIGHT ? gx_float8_ordinal(weight) : -1;
}

/* Items are entries. */
GX_INLINE void
gx_step_clear_weights(const GxWeighing *work, uint32_t begin, uint32_t end)
{
	for (uint32_t entry = begin; entry < end; entry++)
		work->weights[entry] = GX_FLOAT8_INFINITY;
}

GX_INLINE void
gx_weigh_entry(const GxWeighing *work, uint32_t from, uint32_t to, int64_t weight)
{
	const GxAdjacency *lists = &work->lists;
	uint32_t entry =
		gx_lower_bound(lists->neighbours, lists->offsets[from], lists->offsets[from + 1], to);

	GX_ASSERT(entry < lists->offsets[from + 1] && lists->neighbours[entry] == to);
	gx_atomic_min_wide(&work->weights[entry], (uint64_t) weight);
}

/* A row's value in one of a GxEdgeCondition's columns. */
GX_INLINE GxInterval
gx_row_input(const GxGraphRows *rows, uint32_t number, const GxGraphRow *row, uint32_t column)
{
	const GxIncludedBlock *block;
	GxKey value;

	if (column < GX_GRAPH_COLUMNS)
		return (row->nulls >> column & 1) != 0 ? gx_null() : gx_exactly(row->key[column]);
	block = gx_graph_included(rows, number, column - GX_GRAPH_COLUMNS);
	if (gx_bit_test(block->nulls, number % GX_GRAPH_BLOCK_ROWS))
		return gx_null();
	value = gx_included_value(block, number % GX_GRAPH_BLOCK_ROWS);
	if (rows->keys != NULL &&
		(rows->footer.included.strings >> (column - GX_GRAPH_COLUMNS) & 1) != 0)
		value = rows->keys[GX_MIN((uint64_t) value, rows->footer.strings - 1)];
	return gx_exactly(value);
}

/* The last included column that a condition reads, or -1. */
static inline int
gx_last_included(const GxEdgeCondition *condition)
{
	int last = -1;

	for (uint32_t i = 0; i < condition->ninputs; i++)
		last = GX_MAX(last, condition->columns[i] - GX_GRAPH_COLUMNS);
	return last;
}

/* What a condition with this code says of a row. */
GX_INLINE GxInterval
gx_row_test(const GxEdgeCondition *condition, const GxInstruction *code, const GxGraphRows *rows,
			uint32_t number, const GxGraphRow *row)
{
	GxInterval inputs[GX_PROGRAM_MAX_INPUTS];

	for (uint32_t i = 0; i < condition->ninputs; i++)
	{
		inputs[i] = gx_row_input(rows, number, row, condition->columns[i]);
		if ((condition->floats >> i & 1) != 0 && inputs[i].low == GX_MINUS_ZERO)
			inputs[i] = gx_exactly(0);
	}
	return gx_program_evaluate(code, condition->code.count, inputs);
}

/* The ordinal of a row's weight, or a negative number if it is bad. */
GX_INLINE int64_t
gx_row_weight(const GxWeighing *work, uint32_t number, const GxGraphRow *row)
{
	const GxGraphRows *rows = &work->rows.scan.rows;
	GxInterval value;

	if (work->column.kind != GX_WEIGHT_NONE)
	{
		value = gx_row_input(rows, number, row, GX_GRAPH_COLUMNS + work->column.number);
		return value.may == GX_MAY_BE_NULL ? GX_FLOAT8_INFINITY
										   : gx_weight_of(work->column, value.low);
	}
	value = gx_row_test(&work->condition, work->code, rows, number, row);
	return !gx_may_be_true(value) ? GX_FLOAT8_INFINITY : gx_is_certain(value) ? 0 : -1;
}

/* Items are rows. */
GX_INLINE void
gx_step_weigh_entries(const GxWeighing *work, uint32_t begin, uint32_t end)
{
	const GxRowScan *scan = &work->rows.scan;

	for (uint32_t number = scan->first + begin; number < scan->first + end; number++)
	{
		GxGraphRow row = gx_graph_row(&scan->rows, number);
		int64_t weight;
		uint32_t ends[2];

		if (!gx_row_wanted(&work->rows, &row) || !gx_row_visible(&work->rows, number) ||
			(weight = gx_row_weight(work, number, &row)) == GX_FLOAT8_INFINITY)
			continue;
		if (!gx_row_vertices(scan, &work->rows.vertices, &row, ends))
			gx_atomic_add(&scan->outcome->damaged, 1);
		else if (weight < 0)
			gx_atomic_add(&scan->outcome->values, 1);
		else
			for (int from = 0; from < 2; from++)
				if (work->rows.direction != (from == 0 ? GX_IN : GX_OUT))
					gx_weigh_entry(work, ends[from], ends[!from], weight);
	}
}

#endif
