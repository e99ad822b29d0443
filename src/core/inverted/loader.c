/*
 * loader.c
 *	  Opens a segment's inputs of groups, and derives the tables that some of them need.
 */
#include "core/inverted/loader.h"
#include "core/inverted/cursor.h"

/* A direct table may have more slots than groups, but not many more than the request allows. */
#define SLOTS_PER_GROUP 4

/* A table, and what it tells of each origin that reads it. */
typedef struct Table
{
	const void *items;
	uint64_t size;
	uint32_t most_elements;
	bool doubts[GX_INV_DECIMAL_WORDS];
} Table;

typedef struct Derivation
{
	const GxInvReader *reader;
	int column;
} Derivation;

static void *
derive_decimals(GxDerived *into, void *arg)
{
	const Derivation *from = arg;
	const GxInvColumn *column = &from->reader->columns[from->column];
	Table *table = gx_derived_alloc(into, sizeof(Table));
	int64_t *parts;

	gx_inv_expect(column->values.max_code < GX_MAX(column->nterms, 1));
	table->size = GX_MAX(column->nterms, 1) * (GX_INV_DECIMAL_WORDS * sizeof(int64_t));
	table->items = parts = gx_derived_alloc(into, table->size);
	for (uint32_t term = 0; term < column->nterms; term++, parts += GX_INV_DECIMAL_WORDS)
	{
		GxInvText key;

		(void) gx_inv_entry(from->reader, from->column, term, &key);
		if (!gx_inv_numeric_parts(key.bytes, key.size, &parts[0], &parts[1]))
			parts[0] = parts[1] = GX_INV_NO_DECIMAL;
		parts[2] = gx_inv_numeric_scale(key.bytes, key.size);
		parts[2] = parts[2] < 0 ? GX_INV_NO_DECIMAL : parts[2];
		for (int i = 0; i < GX_INV_DECIMAL_WORDS; i++)
			table->doubts[i] |= parts[i] == GX_INV_NO_DECIMAL;
		if (term % 65536 == 0)
			gx_check_cancel();
	}
	return table;
}

/* A row while its column's lists are turned round. */
typedef struct Holder
{
	uint32_t terms;
	uint32_t elements; /* at first their number; then where the next one goes, or 0 for nowhere */
} Holder;

/* Counts each row's terms and elements; or, given the table's words, writes the elements there. */
static void
visit_postings(const Derivation *from, Holder *holders, uint32_t *words)
{
	for (uint32_t term = 0; term < from->reader->columns[from->column].nterms; term++)
	{
		GxInvCursor cursor;

		gx_check_cancel();
		gx_inv_cursor_open(&cursor, from->reader,
						   gx_inv_entry(from->reader, from->column, term, NULL));
		for (; cursor.row != GX_INV_END; gx_inv_cursor_next(&cursor))
		{
			Holder *holder = &holders[cursor.row];
			uint32_t repeats = gx_inv_cursor_frequency(&cursor);

			if (words == NULL)
			{
				gx_inv_expect(repeats <= UINT32_MAX - holder->elements);
				*holder = (Holder){holder->terms + 1, holder->elements + repeats};
			}
			for (; words != NULL && holder->elements != 0 && repeats > 0; repeats--)
				words[holder->elements++] = term;
		}
	}
}

/* A row's length counts NULL as one more term, but does not say how many elements are NULL. */
static bool
holds_null(const Derivation *from, const Holder *holders, uint32_t row)
{
	const GxInvArray *lengths = &from->reader->columns[from->column].values;

	return gx_inv_value(from->reader, lengths, row) > holders[row].terms;
}

static void *
derive_elements(GxDerived *into, void *arg)
{
	const Derivation *from = arg;
	uint32_t rows = from->reader->segment->rows;
	Holder *holders = GX_NEW_ZERO(Holder, rows);
	Table *table = gx_derived_alloc(into, sizeof(Table));
	uint64_t nwords = rows + 1;
	uint32_t *words;

	visit_postings(from, holders, NULL);
	for (uint32_t row = 0; row < rows; row++)
		nwords += holds_null(from, holders, row) ? 1 : holders[row].elements;
	if (nwords > UINT32_MAX)
		gx_fail(GX_ERROR_LIMIT, "a segment's arrays have too many elements to group by");
	table->size = nwords * sizeof(uint32_t);
	table->items = words = gx_derived_alloc(into, table->size);
	words[0] = rows + 1;
	for (uint32_t row = 0; row < rows; row++)
	{
		bool doubtful = holds_null(from, holders, row);

		words[row + 1] = words[row] + (doubtful ? 1 : holders[row].elements);
		holders[row].elements = doubtful ? 0 : words[row];
		if (doubtful)
			words[words[row]] = GX_INV_NO_ELEMENT;
		table->doubts[0] |= doubtful;
		table->most_elements = GX_MAX(table->most_elements, words[row + 1] - words[row]);
	}
	visit_postings(from, holders, words);
	gx_free(holders);
	return table;
}

GxDerivedKey
gx_inv_table_key(const GxInvReader *reader, const GxInvGroupInput *input)
{
	return (GxDerivedKey){input->origin == GX_INV_FROM_ELEMENT ? "elements" : "decimals",
						  &reader->segment->data.id, 1, .detail.low = input->number};
}

uint32_t
gx_inv_unnested_input(const GxInvRequest *request)
{
	for (uint32_t i = 0; i < request->ngroup_inputs; i++)
		if (request->group_inputs[i].origin == GX_INV_FROM_ELEMENT)
			return i;
	return GX_NO_INPUT;
}

const GxInvArray *
gx_inv_group_array(const GxInvReader *reader, const GxInvGroupInput *input)
{
	if (input->origin == GX_INV_FROM_ID)
		return &reader->directory->ids;
	gx_inv_expect(input->number < reader->directory->ncolumns);
	return &reader->columns[input->number].values;
}

static uint64_t
offset_of(const GxInvReader *reader, const GxInvGroupInput *input)
{
	const GxInvArray *array = gx_inv_group_array(reader, input);
	bool scalar =
		input->origin == GX_INV_FROM_ID || reader->columns[input->number].kind == GX_INV_SCALAR;

	return scalar ? (uint64_t) gx_inv_to_signed(array->base) : 0;
}

/* The range of an array's values, if any row has one. */
static GxInterval
with_nulls(const GxInvReader *reader, const GxInvArray *array, GxInterval values)
{
	if (array->present == 0)
		return gx_null();
	return array->present < reader->segment->rows ? gx_hull(values, gx_null()) : values;
}

static GxInterval
expression_range(const GxInvRequest *request, const GxInvReader *reader, uint32_t number)
{
	const GxInvQuery *query = request->queries;
	GxInterval inputs[GX_PROGRAM_MAX_INPUTS];

	for (uint32_t i = 0; i < query->ninputs; i++)
	{
		const GxInvInput *input = &request->inputs[query->first_input + i];
		const GxInvArray *array;

		gx_inv_expect(input->column < reader->directory->ncolumns);
		array = gx_inv_input_array(reader, input);
		inputs[i] = gx_null();
		if (array->present > 0)
			inputs[i] = with_nulls(
				reader, array, gx_inv_range_input(reader, input, (GxInvRange){0, array->max_code}));
	}
	return gx_inv_evaluate(request->instructions,
						   &request->expressions[query->first_expression + number], inputs);
}

/* What is known of an input without deriving anything. */
static GxInterval
range_of(const GxInvRequest *request, const GxInvReader *reader, const GxInvGroupInput *input)
{
	const GxInvArray *array;
	uint64_t offset;

	if (input->origin == GX_INV_FROM_EXPRESSION)
		return expression_range(request, reader, input->number);
	array = gx_inv_group_array(reader, input);
	if (input->origin == GX_INV_FROM_ELEMENT)
		return gx_between(0, GX_MAX(reader->columns[input->number].nterms, 1) - 1);
	if (gx_inv_origin_is_decimal(input->origin))
		return with_nulls(reader, array, gx_between(INT64_MIN, INT64_MAX));
	offset = offset_of(reader, input);
	return with_nulls(reader, array,
					  gx_between((int64_t) offset, (int64_t) (offset + array->max_code)));
}

double
gx_inv_most_groups(const GxInvRequest *request, const GxInvReader *reader)
{
	GxInterval ranges[GX_GROUP_MAX_INPUTS];
	double groups = 0;

	for (uint32_t i = 0; i < request->ngroup_inputs; i++)
	{
		const GxInvGroupInput *input = &request->group_inputs[i];

		/* Whoever groups by an expression mostly does so to have few groups. */
		ranges[i] = input->origin == GX_INV_FROM_EXPRESSION ? gx_between(1, 100)
															: range_of(request, reader, input);
	}
	for (uint32_t i = 0; i < request->nsets; i++)
		groups += gx_group_bound(&request->sets[i], ranges);
	return fmin(groups, request->header.budget);
}

static bool
may_doubt(const GxInvGroupInput *input, GxInterval range)
{
	GxInterval magnitudes = gx_magnitude(gx_between(range.low, range.high));

	if (input->first_doubt >= input->end_doubt || !(range.may & GX_MAY_BE_VALUE))
		return false;
	return magnitudes.low < 0 || ((uint64_t) magnitudes.low < input->end_doubt &&
								  (uint64_t) magnitudes.high >= input->first_doubt);
}

/* Whether an expression has a certain result in every row, given that none can fail. */
static bool
expression_is_exact(const GxInvRequest *request, uint32_t number)
{
	const GxInvQuery *query = request->queries;
	const GxInvExpression *expression = &request->expressions[query->first_expression + number];
	const GxInstruction *code = request->instructions + expression->first_instruction;

	for (uint32_t left = gx_program_inputs(code, expression->length); left != 0; left &= left - 1)
		if (gx_inv_input_reads_key(&request->inputs[query->first_input + gx_lowest_bit(left)]))
			return false;
	return gx_program_is_exact(code, expression->length);
}

static GxInvLoader
open_loader(GxJob *job, const GxInvRequest *request, const GxInvReader *reader,
			const GxInvGroupInput *input)
{
	GxInvLoader loader = {*input, .range = range_of(request, reader, input), .most_elements = 1};
	bool elements = input->origin == GX_INV_FROM_ELEMENT;

	loader.doubts = may_doubt(input, loader.range);
	if (input->origin == GX_INV_FROM_EXPRESSION)
	{
		loader.doubts |=
			(loader.range.may & GX_MAY_FAIL) != 0 || !expression_is_exact(request, input->number);
		return loader;
	}
	loader.array = *gx_inv_group_array(reader, input);
	loader.offset = offset_of(reader, input);
	if (elements || gx_inv_origin_is_decimal(input->origin))
	{
		GxDerivedKey key = gx_inv_table_key(reader, input);
		const Table *table = gx_derive(job, &key, elements ? derive_elements : derive_decimals,
									   &(Derivation){reader, (int) input->number});

		loader.table = table->items;
		loader.table_size = table->size;
		loader.most_elements = GX_MAX(table->most_elements, 1);
		loader.doubts |= table->doubts[elements ? 0 : input->origin - GX_INV_FROM_WHOLE];
	}
	return loader;
}

GxInvLoader *
gx_inv_open_loaders(GxJob *job, const GxInvRequest *request, const GxInvReader *readers)
{
	GxInvLoader *loaders;

	if (request->header.output != GX_INV_GROUPS)
		return NULL;
	loaders = GX_NEW(GxInvLoader, (size_t) job->nsegments * request->ngroup_inputs);
	for (size_t s = 0; s < (size_t) job->nsegments; s++)
		for (uint32_t i = 0; i < request->ngroup_inputs; i++)
			loaders[s * request->ngroup_inputs + i] =
				open_loader(job, request, &readers[s], &request->group_inputs[i]);
	return loaders;
}

GxGroupLayout
gx_inv_lay_out(const GxInvRequest *request, const GxInvLoader *loaders, uint32_t set,
			   uint64_t most_slots)
{
	GxInterval ranges[GX_GROUP_MAX_INPUTS];

	for (uint32_t i = 0; i < request->ngroup_inputs; i++)
		ranges[i] = loaders[i].range;
	return gx_group_layout(request->sets, set, ranges,
						   GX_MIN(most_slots, (uint64_t) request->header.budget * SLOTS_PER_GROUP));
}
