/*
 * inverted_groups.c
 *	  Random sets of keys and measures for the model's tables, and their cells by brute force.
 */
#include <stdlib.h>

#include "inverted_model.h"

/* The expressions. Their floats are small whole numbers, which add up alike in any order. */
enum
{
	QUOTIENT, /* of the lengths of the body and the title */
	AS_FLOAT8,
	AS_FLOAT4
};

static void
write_expressions(GxInvWriter *writer)
{
	GxInstruction quotient[] = {
		{GX_OP_INPUT, 0}, {GX_OP_INPUT, 1}, {GX_OP_DIVIDE, 0, INT64_MIN, INT64_MAX}};
	GxInstruction length[] = {{GX_OP_INPUT, 0}, {GX_OP_TO_FLOAT}, {GX_OP_NARROW}};

	gx_inv_write_input(writer, (GxInvInput){GX_INV_INPUT_CODE, BODY});
	gx_inv_write_input(writer, (GxInvInput){GX_INV_INPUT_CODE, TITLE});
	gx_inv_write_expression(writer, quotient, 3);
	gx_inv_write_expression(writer, length, 2);
	gx_inv_write_expression(writer, length, 3);
}

static GxMeasure
random_measure(const GxInvGroupInput *inputs, uint32_t ninputs)
{
	GxMeasure measure = {(uint8_t) unit_random(GX_MEASURE_KINDS), (uint8_t) unit_random(ninputs),
						 (uint8_t) unit_random(ninputs)};
	const GxInvGroupInput *input = &inputs[measure.input];

	if (gx_inv_origin_is_string(inputs[measure.filter].origin) || !model_chance(3))
		measure.filter = GX_NO_INPUT;
	if (input->origin == GX_INV_FROM_EXPRESSION && input->number != QUOTIENT && model_chance(2))
		measure.kind = input->number == AS_FLOAT4 ? GX_MEASURE_SUM_FLOAT4 : GX_MEASURE_SUM_FLOAT8;
	else if (gx_measure_is_float(measure.kind) ||
			 (gx_inv_origin_is_string(input->origin) && !gx_measure_is_extreme(measure.kind)))
		measure.kind = GX_MEASURE_SKIPPED;
	if (measure.kind == GX_MEASURE_SKIPPED && model_chance(4))
		measure.input = GX_NO_INPUT;
	return measure;
}

void
model_write_groups(GxInvWriter *writer)
{
	static const GxInvGroupInput choices[] = {{GX_INV_FROM_KEY, CATEGORY},
											  {GX_INV_FROM_VALUE, PRICE},
											  {GX_INV_FROM_VALUE, TITLE},
											  {GX_INV_FROM_VALUE, BODY, 3, 5},
											  {GX_INV_FROM_ID},
											  {GX_INV_FROM_ELEMENT, TAGS},
											  {GX_INV_FROM_EXPRESSION, QUOTIENT},
											  {GX_INV_FROM_EXPRESSION, AS_FLOAT8, 0, 1},
											  {GX_INV_FROM_EXPRESSION, AS_FLOAT4}};
	GxInvGroupInput inputs[GX_GROUP_MAX_INPUTS];
	uint32_t ninputs = 0;

	write_expressions(writer);
	while (ninputs == 0)
		for (size_t i = 0; i < sizeof(choices) / sizeof(choices[0]); i++)
			if (model_chance(3))
				gx_inv_write_group_input(writer, inputs[ninputs++] = choices[i]);
	for (uint64_t sets = 1 + unit_random(4); sets > 0; sets--)
	{
		GxGroupSet set = {(uint16_t) unit_random(model_chance(20) ? GX_GROUP_MAX_KEYS + 1 : 3),
						  (uint16_t) unit_random(model_chance(20) ? GX_GROUP_MAX_MEASURES + 1 : 5)};

		for (uint32_t i = 0; i < set.nkeys; i++)
			set.keys[i] = (uint8_t) unit_random(ninputs);
		for (uint32_t i = 0; i < set.nmeasures; i++)
			set.measures[i] = random_measure(inputs, ninputs);
		gx_inv_write_set(writer, &set);
	}
}

typedef struct Value
{
	bool null;
	bool doubtful;
	int64_t number;
	GxInvText text;
} Value;

/* A row, with one of its tags if those are an input. */
typedef struct Item
{
	const ModelRow *row;
	uint32_t tag;
} Item;

/* What the comparison for qsort needs. */
static const ModelTable *table;
static GxInvRequest request;
static const GxGroupSet *set;

static Value
expression_value(const ModelRow *row, uint32_t number)
{
	uint32_t body = row->length[BODY];
	uint32_t title = row->length[TITLE];

	if (row->null[BODY] || (number == QUOTIENT && row->null[TITLE]))
		return (Value){true};
	if (number == QUOTIENT)
		return (Value){false, title == 0, title == 0 ? 0 : body / title};
	return (Value){.number = number == AS_FLOAT8 ? gx_float8_ordinal(body)
												 : gx_float4_ordinal((float) body)};
}

static Value
value_of(Item item, uint32_t number)
{
	const GxInvGroupInput *input = &request.group_inputs[number];
	const ModelRow *row = item.row;
	Value value = {input->origin == GX_INV_FROM_ID ? row->null_id : row->null[input->number]};

	if (input->origin == GX_INV_FROM_EXPRESSION)
		value = expression_value(row, input->number);
	else if (input->origin == GX_INV_FROM_ID)
		value.number = row->id;
	else if (input->origin == GX_INV_FROM_VALUE)
		value.number =
			input->number == PRICE ? gx_inv_to_signed(row->price) : row->length[input->number];
	else
		value.text = table->words[input->number == TAGS ? item.tag : row->category];
	value.doubtful |= !value.null && value.number >= (int64_t) input->first_doubt &&
					  value.number < (int64_t) input->end_doubt;
	return value;
}

static int
compare_values(Value a, Value b)
{
	if (a.null || b.null)
		return a.null - b.null;
	return a.text.bytes != NULL && b.text.bytes != NULL ? gx_inv_text_compare(a.text, b.text)
														: GX_INV_ORDER(a.number, b.number);
}

static int
compare_items(const void *a, const void *b)
{
	int order = 0;

	for (uint32_t i = 0; i < set->nkeys && order == 0; i++)
		order = compare_values(value_of(*(const Item *) a, set->keys[i]),
							   value_of(*(const Item *) b, set->keys[i]));
	return order;
}

static Value
reply_value(const GxInvReply *reply, uint32_t input, uint64_t word, bool null)
{
	GxInvString string = gx_inv_range_end(word);

	if (null || !gx_inv_origin_is_string(request.group_inputs[input].origin))
		return (Value){null, .number = (int64_t) word};
	return (Value){.text = {gx_inv_reply_bytes(reply) + string.offset, string.size}};
}

static bool
takes(GxMeasure measure, Item item)
{
	Value filter =
		measure.filter == GX_NO_INPUT ? (Value){.number = 1} : value_of(item, measure.filter);

	return !filter.null && filter.number > 0 &&
		   (measure.input == GX_NO_INPUT || !value_of(item, measure.input).null);
}

static bool
measure_is_right(const GxInvReply *reply, GxMeasure measure, const Item *item, const Item *end,
				 uint64_t total)
{
	int sign = measure.kind == GX_MEASURE_MIN ? -1 : 1;
	Value best = {true};
	uint64_t sum = 0;

	for (; item < end; item++)
	{
		if (measure.kind == GX_MEASURE_SKIPPED)
			sum += !takes(measure, *item);
		if (measure.kind == GX_MEASURE_SKIPPED || !takes(measure, *item))
			continue;

		Value value = value_of(*item, measure.input);

		best = best.null || sign * compare_values(value, best) > 0 ? value : best;
		sum += gx_measure_is_float(measure.kind)	 ? item->row->length[BODY]
			   : measure.kind == GX_MEASURE_SUM_HIGH ? (uint64_t) (value.number >> 32)
													 : (uint64_t) value.number;
	}
	if (gx_measure_is_float(measure.kind))
		return gx_measure_float(total) == (double) sum;
	if (!gx_measure_is_extreme(measure.kind))
		return total == sum;
	if (best.null)
		return total == 0;
	return compare_values(best, reply_value(reply, measure.input,
											gx_measure_extreme(measure.kind, total), false)) == 0;
}

static void
check_cell(const GxInvReply *reply, const uint64_t *cell, const Item *first, const Item *end)
{
	CHECK(cell < gx_inv_reply_cells(reply) + reply->nwords &&
			  gx_cell_set(cell) == set - request.sets,
		  "a cell is missing");
	for (uint32_t i = 0; i < set->nkeys; i++)
		CHECK(compare_values(
				  value_of(*first, set->keys[i]),
				  reply_value(reply, set->keys[i], cell[1 + i], gx_cell_key(cell, i).null)) == 0,
			  "a cell has the wrong key %u", i);
	CHECK(cell[1 + set->nkeys] == (uint64_t) (end - first), "a cell has the wrong rows");
	for (uint32_t i = 0; i < set->nmeasures; i++)
		CHECK(measure_is_right(reply, set->measures[i], first, end, cell[2 + set->nkeys + i]),
			  "a measure of kind %u is wrong", set->measures[i].kind);
}

/* Appends a row's items, and returns false instead if it is doubtful. */
static bool
add_items(const ModelRow *row, GxBuffer *items)
{
	uint32_t count = 1;
	bool doubtful = false;
	bool unnested = false;

	for (uint32_t i = 0; i < request.ngroup_inputs; i++)
	{
		doubtful |= value_of((Item){row}, i).doubtful;
		unnested |= request.group_inputs[i].origin == GX_INV_FROM_ELEMENT;
	}
	count = unnested ? row->ntokens[TAGS] : count;
	for (uint32_t i = 0; i < count && !doubtful; i++)
		gx_sink_write(&items->sink, &(Item){row, unnested ? row->tokens[TAGS][i].word : 0},
					  sizeof(Item));
	return !doubtful || count == 0;
}

static void
check_cells(const GxInvReply *reply, Item *items, size_t nitems)
{
	const uint64_t *cell = gx_inv_reply_cells(reply);
	uint64_t ncells = 0;

	for (set = request.sets; set < request.sets + request.nsets && nitems > 0; set++)
	{
		qsort(items, nitems, sizeof(Item), compare_items);
		for (const Item *first = items, *end = first; first < items + nitems; first = end)
		{
			while (end < items + nitems && compare_items(first, end) == 0)
				end++;
			ncells++;
			if (reply->overflowed)
				continue;
			check_cell(reply, cell, first, end);
			cell += gx_cell_words(set);
		}
	}
	CHECK(cell == gx_inv_reply_cells(reply) + reply->nwords, "there are too many cells");
	CHECK(reply->overflowed == (ncells > request.header.budget), "the budget is not kept to");
}

void
model_check_groups(const ModelTable *checked, const ModelBatch *batch, GxInvHit *hits,
				   uint32_t count)
{
	const ModelRow *row = checked->rows;
	GxBuffer items;

	table = checked;
	gx_inv_request_open(&request, NULL, batch->job.request, batch->job.request_size);
	gx_buffer_init(&items);
	for (GxInvHit *hit = hits; hit < hits + count; hit++)
	{
		while (row->tid != gx_inv_tid(hit->tagged))
			row++;
		if ((hit->tagged & GX_INV_UNSURE) == 0 && !add_items(row, &items))
			hit->tagged |= MODEL_DOUBTFUL;
	}
	check_cells((const GxInvReply *) batch->job.reply.bytes, (Item *) items.bytes,
				items.sink.size / sizeof(Item));
	gx_free(items.bytes);
}
