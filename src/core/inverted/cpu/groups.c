/*
 * groups.c
 *	  Groups a query's matches on the CPU: loads their inputs a batch at a time, for every set.
 */
#include "core/columns/table.h"
#include "core/inverted/cpu/match.h"

/* A direct table may have this many slots for each likely match. */
#define SLOTS_PER_MATCH 16

/* What an expression of one column gave for a code. */
typedef struct Memo
{
	int64_t ordinal;
	uint8_t may; /* as in a GxInterval, with GX_MAY_FAIL for any doubt; 0 until it is known */
} Memo;

typedef struct Grouper
{
	const GxInvScope *scope;
	const GxInvLoader *loaders;
	GxInvCollector *out;
	GxGroupTable *tables;
	Memo *memos[GX_GROUP_MAX_INPUTS];
	uint32_t unnested;
	uint32_t last_returned; /* a row with several elements is returned once */

	/* The batch. A row is in it once for each of its elements. */
	GxGroupColumn *columns;
	uint32_t rows[GX_GROUP_BATCH];
	bool doubtful[GX_GROUP_BATCH];
	uint32_t count;
} Grouper;

static void
return_row(Grouper *grouper, uint32_t row)
{
	GxInvHit *hit;

	if (row == grouper->last_returned)
		return;
	grouper->last_returned = row;
	grouper->out->count--;
	hit = gx_buffer_extend(&grouper->out->hits, sizeof(GxInvHit));
	(void) gx_inv_hit(grouper->scope->request, grouper->scope->reader, row, hit);
}

static inline void
load_array(const Grouper *grouper, const GxInvLoader *loader, GxGroupColumn *column)
{
	const GxInvReader *reader = grouper->scope->reader;
	const uint32_t *rows = grouper->rows;
	uint32_t count = grouper->count;
	uint64_t offset = loader->table == NULL ? loader->offset : 0;

	gx_inv_touch(reader, &loader->array, rows[0], rows[count - 1]);
	GX_INV_BY_WIDTH(loader->array.width, {
		const Code *codes = (const Code *) (reader->segment->data.bytes + loader->array.offset);

		for (uint32_t i = 0; i < count; i++)
			column->ordinals[i] = (int64_t) (offset + codes[rows[i]]);
	});
	for (uint32_t i = 0; loader->table != NULL && i < count; i++)
		column->ordinals[i] = gx_inv_load_code(loader, (uint64_t) column->ordinals[i]);
	column->has_nulls = loader->array.present < reader->segment->rows;
	for (uint32_t i = 0; column->has_nulls && i < count; i++)
		column->nulls[i] = gx_inv_null(reader, &loader->array, rows[i]);
}

/* Ids are packed in any number of bits, where columns have whole bytes. */
static void
load_ids(const Grouper *grouper, const GxInvLoader *loader, GxGroupColumn *column)
{
	const GxInvReader *reader = grouper->scope->reader;

	gx_inv_touch(reader, &loader->array, grouper->rows[0], grouper->rows[grouper->count - 1]);
	column->has_nulls = true;
	for (uint32_t i = 0; i < grouper->count; i++)
	{
		column->ordinals[i] =
			gx_inv_load_code(loader, gx_inv_code(reader, &loader->array, grouper->rows[i]));
		column->nulls[i] = gx_inv_null(reader, &loader->array, grouper->rows[i]);
	}
}

static const GxInvExpression *
expression_of(const GxInvScope *scope, const GxInvLoader *loader)
{
	return &scope->request->expressions[scope->query->first_expression + loader->input.number];
}

/* The inputs of the query that an expression reads, a bit each. */
static uint32_t
inputs_read(const GxInvScope *scope, const GxInvLoader *loader)
{
	const GxInvExpression *expression = expression_of(scope, loader);

	return gx_program_inputs(scope->request->instructions + expression->first_instruction,
							 expression->length);
}

static const GxInvInput *
lowest_input(const GxInvScope *scope, uint32_t inputs)
{
	return &scope->request->inputs[scope->query->first_input + gx_lowest_bit(inputs)];
}

static Memo
evaluate(const GxInvScope *scope, const GxInvLoader *loader, uint32_t read, uint32_t row)
{
	GxInterval inputs[GX_PROGRAM_MAX_INPUTS];
	GxInterval value;

	for (; read != 0; read &= read - 1)
		inputs[gx_lowest_bit(read)] =
			gx_inv_row_input(scope->reader, lowest_input(scope, read), row);
	value = gx_inv_evaluate(scope->request->instructions, expression_of(scope, loader), inputs);
	return (Memo){value.low, gx_is_certain(value) ? value.may : GX_MAY_FAIL};
}

static void
load_expression(Grouper *grouper, uint32_t number)
{
	const GxInvScope *scope = grouper->scope;
	const GxInvLoader *loader = &grouper->loaders[number];
	GxGroupColumn *column = &grouper->columns[number];
	uint32_t read = inputs_read(scope, loader);
	Memo *memos = grouper->memos[number];

	/* The column first holds the codes by which results are remembered. NULL comes after them. */
	GxInvLoader codes = {0};

	if (memos != NULL)
	{
		codes.array = *gx_inv_input_array(scope->reader, lowest_input(scope, read));
		load_array(grouper, &codes, column);
	}
	for (uint32_t i = 0; i < grouper->count; i++)
	{
		Memo fresh = {0};
		Memo *memo = &fresh;

		if (memos != NULL && column->has_nulls && column->nulls[i])
			memo = &memos[codes.array.max_code + 1];
		else if (memos != NULL)
			memo = &memos[GX_MIN((uint64_t) column->ordinals[i], codes.array.max_code)];
		if (memo->may == 0)
			*memo = evaluate(scope, loader, read, grouper->rows[i]);
		column->ordinals[i] = memo->ordinal;
		column->nulls[i] = memo->may == GX_MAY_BE_NULL;
		grouper->doubtful[i] |= memo->may == GX_MAY_FAIL;
	}
	column->has_nulls = memchr(column->nulls, true, grouper->count) != NULL;
}

static inline void
load_input(Grouper *grouper, uint32_t number)
{
	const GxInvLoader *loader = &grouper->loaders[number];
	GxGroupColumn *column = &grouper->columns[number];

	if (loader->input.origin == GX_INV_FROM_EXPRESSION)
		load_expression(grouper, number);
	else if (loader->input.origin == GX_INV_FROM_ID)
		load_ids(grouper, loader, column);
	else
		load_array(grouper, loader, column);
	for (uint32_t i = 0; loader->doubts && i < grouper->count; i++)
		grouper->doubtful[i] |= gx_inv_doubts(&loader->input, column->ordinals[i]) &&
								!(column->has_nulls && column->nulls[i]);
}

static void
return_doubtful(Grouper *grouper)
{
	uint32_t ninputs = grouper->scope->request->ngroup_inputs;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < grouper->count; i++)
	{
		if (grouper->doubtful[i])
		{
			return_row(grouper, grouper->rows[i]);
			continue;
		}
		for (GxGroupColumn *column = grouper->columns; column < grouper->columns + ninputs;
			 column++)
		{
			column->ordinals[kept] = column->ordinals[i];
			column->nulls[kept] = column->has_nulls && column->nulls[i];
		}
		kept++;
	}
	grouper->count = kept;
}

GX_HOT static void
add_batch(Grouper *grouper)
{
	const GxInvRequest *request = grouper->scope->request;

	memset(grouper->doubtful, false, grouper->count);
	for (uint32_t i = 0; i < request->ngroup_inputs; i++)
		if (i != grouper->unnested)
			load_input(grouper, i);
	for (uint32_t i = 0; grouper->unnested != GX_NO_INPUT && i < grouper->count; i++)
		grouper->doubtful[i] |=
			grouper->columns[grouper->unnested].ordinals[i] == GX_INV_NO_ELEMENT;
	if (memchr(grouper->doubtful, true, grouper->count) != NULL)
		return_doubtful(grouper);
	for (uint32_t i = 0; grouper->count > 0 && i < request->nsets; i++)
		gx_group_table_add_rows(&grouper->tables[i], grouper->columns, grouper->count);
	grouper->count = 0;
}

static inline void
add_rows(Grouper *grouper, uint32_t first, const uint16_t *offsets, uint32_t count)
{
	for (uint32_t done = 0; done < count; done += GX_GROUP_BATCH)
	{
		uint32_t taken = GX_MIN(count - done, GX_GROUP_BATCH);

		for (size_t i = 0; i < taken; i++)
			grouper->rows[i] = first + offsets[done + i];
		grouper->count = taken;
		add_batch(grouper);
	}
}

/* Each row's place in the table is asked of memory so many rows ahead, its elements half as many.
 */
#define ROWS_AHEAD 16

static inline void
add_elements(Grouper *grouper, uint32_t first, const uint16_t *offsets, uint32_t count)
{
	const GxInvLoader *loader = &grouper->loaders[grouper->unnested];
	int64_t *ordinals = grouper->columns[grouper->unnested].ordinals;
	const uint32_t *end;

	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t row = first + offsets[i];

		if (i + ROWS_AHEAD < count)
		{
			__builtin_prefetch((const uint32_t *) loader->table + first + offsets[i + ROWS_AHEAD]);
			__builtin_prefetch(
				gx_inv_load_elements(loader, first + offsets[i + ROWS_AHEAD / 2], &end));
		}
		for (const uint32_t *at = gx_inv_load_elements(loader, row, &end); at < end; at++)
		{
			ordinals[grouper->count] = *at;
			grouper->rows[grouper->count++] = row;
			if (grouper->count == GX_GROUP_BATCH)
				add_batch(grouper);
		}
	}
	if (grouper->count > 0)
		add_batch(grouper);
}

/* Room for the results of an expression that reads one column, if that has fewer codes than rows.
 */
static Memo *
make_memos(const GxInvScope *scope, const GxInvLoader *loader, uint64_t rows)
{
	uint32_t read = loader->input.origin == GX_INV_FROM_EXPRESSION ? inputs_read(scope, loader) : 0;
	uint64_t max_code;

	if (gx_popcount(read) != 1 || lowest_input(scope, read)->kind == GX_INV_INPUT_ID)
		return NULL;
	max_code = gx_inv_input_array(scope->reader, lowest_input(scope, read))->max_code;
	if (max_code >= rows)
		return NULL;
	return memset(GX_INV_TAKE(scope->arena, Memo, max_code + 2), 0, (max_code + 2) * sizeof(Memo));
}

/* matches is about how many rows of the whole segment will come. */
static Grouper *
open_grouper(const GxInvScope *scope, uint64_t matches, GxInvCollector *out)
{
	const GxInvRequest *request = scope->request;
	Grouper *grouper = GX_INV_TAKE(scope->arena, Grouper, 1);
	uint64_t rows = GX_MIN(matches, scope->reader->segment->rows) / scope->nslices;

	grouper->scope = scope;
	grouper->loaders = scope->loaders + (scope->reader - scope->readers) * request->ngroup_inputs;
	grouper->out = out;
	grouper->tables = GX_INV_TAKE(scope->arena, GxGroupTable, request->nsets);
	grouper->unnested = gx_inv_unnested_input(request);
	grouper->last_returned = GX_INV_END;
	grouper->columns = GX_INV_TAKE(scope->arena, GxGroupColumn, GX_MAX(request->ngroup_inputs, 1));
	grouper->count = 0;
	for (uint32_t i = 0; i < request->ngroup_inputs; i++)
	{
		grouper->memos[i] = make_memos(scope, &grouper->loaders[i], 2 * rows);
		grouper->columns[i].has_nulls = false;
	}
	for (uint32_t i = 0; i < request->nsets; i++)
	{
		GxGroupLayout layout = gx_inv_lay_out(request, grouper->loaders, i, rows * SLOTS_PER_MATCH);

		gx_group_table_init(&grouper->tables[i], &layout);
	}
	return grouper;
}

static bool
has_overflowed(const Grouper *grouper)
{
	uint64_t groups = 0;

	for (uint32_t i = 0; i < grouper->scope->request->nsets; i++)
		groups += grouper->tables[i].hash.count;
	return groups > grouper->scope->request->header.budget;
}

GX_HOT void
gx_inv_collect_groups(const GxInvScope *scope, GxInvCollector *out)
{
	uint64_t bits[GX_INV_WINDOW_WORDS];
	uint16_t offsets[GX_INV_WINDOW_ROOM];
	GxInvWindow window = {0};
	GxInvMatcher matcher;
	Grouper *grouper;

	gx_inv_matcher_init(&matcher, scope);
	grouper = open_grouper(scope, matcher.root.rows, out);
	while (!out->overflowed &&
		   gx_inv_match_step(&matcher, gx_inv_window_span(scope, matcher.root.rows), &window, bits))
	{
		uint32_t count;

		gx_inv_keep_visible(scope, &window, bits, out);
		count = gx_inv_window_list(&window, bits, offsets);
		out->count += count;
		if (grouper->unnested == GX_NO_INPUT)
			add_rows(grouper, window.first, offsets, count);
		else
			add_elements(grouper, window.first, offsets, count);
		out->overflowed = has_overflowed(grouper);
	}
	for (uint32_t i = 0; i < scope->request->nsets; i++)
	{
		if (!out->overflowed)
			(void) gx_group_table_cells(&grouper->tables[i], &out->cells);
		gx_group_table_free(&grouper->tables[i]);
	}
}
