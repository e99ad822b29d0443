/*
 * inverted_sorted_test.c
 *	  Checks ranks against the order of their keys, and sorted searches against ranking every row.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/inverted/cpu/schedule.h"
#include "core/inverted/order.h"
#include "inverted_model.h"

#define MAX_LENGTH 12

/* Each query has these inputs, and the last two only if it reads scores. */
enum
{
	PRICE_INPUT,
	ID_INPUT,
	CATEGORY_INPUT,
	SUM_INPUT,
	PART_INPUT,
	INPUTS
};

typedef struct Formula
{
	GxInstruction code[MAX_LENGTH];
	uint32_t length;
	bool is_float;
} Formula;

static void
emit(Formula *formula, GxOpcode op, uint32_t arg)
{
	formula->code[formula->length++] = (GxInstruction){op, arg, INT64_MIN + 1, INT64_MAX};
}

static void
emit_constant(Formula *formula, int64_t ordinal)
{
	formula->code[formula->length++] =
		(GxInstruction){GX_OP_CONSTANT, GX_MAY_BE_VALUE, ordinal, ordinal};
}

/* The price, less some row's or the least. */
static void
emit_offset_price(Formula *formula, const ModelTable *table)
{
	uint64_t price = table->rows[unit_random(table->nrows)].price;

	for (uint32_t i = 0, least = !model_chance(4); least && i < table->nrows; i++)
		price = GX_MIN(price, table->rows[i].price);
	emit(formula, GX_OP_INPUT, PRICE_INPUT);
	emit_constant(formula, ~gx_inv_to_signed(price) + (price > 0));
	emit(formula, GX_OP_ADD, 0);
}

static Formula
random_key(const ModelTable *table, bool scores)
{
	static const GxOpcode joints[] = {GX_OP_FLOAT_MULTIPLY, GX_OP_FLOAT_MULTIPLY, GX_OP_FLOAT_ADD,
									  GX_OP_FLOAT_DIVIDE, GX_OP_GREATEST};
	uint32_t score = model_chance(4) ? PART_INPUT : SUM_INPUT;
	Formula key = {.is_float = true};

	if (model_chance(3))
	{
		uint32_t input = scores && model_chance(2) ? score : (uint32_t) unit_random(SUM_INPUT);

		emit(&key, GX_OP_INPUT, input);
		key.is_float = input == score;
		return key;
	}
	emit_offset_price(&key, table);
	emit_constant(&key, 2 + (int64_t) unit_random(5));
	if (!scores && model_chance(2))
	{
		emit(&key, model_chance(2) ? GX_OP_MODULO : GX_OP_DIVIDE, 0);
		key.is_float = false;
		return key;
	}
	emit(&key, GX_OP_ADD, 0);
	emit(&key, GX_OP_TO_FLOAT, 0);
	emit(&key, GX_OP_LN, 0);
	if (scores)
	{
		emit(&key, GX_OP_INPUT, score);
		emit(&key, joints[unit_random(5)], 0);
	}
	return key;
}

static void
write_keys(GxInvWriter *writer, const ModelTable *table, const ModelQuery *query)
{
	bool scores = query->nparts > 0 && !model_chance(3);

	gx_inv_write_input(writer, (GxInvInput){GX_INV_INPUT_SCALAR, PRICE});
	gx_inv_write_input(writer, (GxInvInput){GX_INV_INPUT_ID});
	gx_inv_write_input(writer, (GxInvInput){GX_INV_INPUT_HEAD, CATEGORY});
	if (scores)
	{
		gx_inv_write_input(writer, (GxInvInput){GX_INV_INPUT_SCORE, 0, (1 << query->nparts) - 1});
		gx_inv_write_input(writer, (GxInvInput){GX_INV_INPUT_SCORE, 0, 1, model_chance(2)});
	}
	do
	{
		Formula key = random_key(table, scores);

		gx_inv_write_key(writer, key.code, key.length,
						 (model_chance(4) ? 0 : GX_INV_KEY_DESCENDING) |
							 (model_chance(4) ? GX_INV_KEY_NULLS_FIRST : 0) |
							 (key.is_float ? GX_INV_KEY_FLOAT : 0));
	} while (writer->query.nkeys < 4 && model_chance(2));
	if (model_chance(4))
	{
		Formula condition = {.length = 0};

		emit(&condition, GX_OP_INPUT, PRICE_INPUT);
		emit_constant(&condition, gx_inv_to_signed(table->rows[unit_random(table->nrows)].price));
		emit(&condition, GX_OP_LESS, 0);
		gx_inv_write_expression(writer, condition.code, condition.length);
	}
}

/* A hit that a query should have, with its parts' scores. */
typedef struct Expected
{
	GxInvHit hit;
	double scores[GX_INV_MAX_PARTS];
} Expected;

static int
compare_expected(const void *one, const void *other)
{
	const GxInvHit *a = one, *b = other;

	if (a->score != b->score)
		return a->score > b->score ? -1 : 1;
	if (a->tie != b->tie)
		return a->tie > b->tie ? -1 : 1;
	return GX_INV_ORDER(gx_inv_tid(a->tagged), gx_inv_tid(b->tagged));
}

/* Reads a row's inputs from the model. Returns false if the query does not want it. */
static bool
rank_row(const ModelTable *table, const ModelQuery *model, const GxInvRequest *request,
		 const GxInvQuery *query, const ModelRow *row, Expected *expected)
{
	const GxInvInput *inputs = request->inputs + query->first_input;
	const GxInvPart *parts = request->parts + query->first_part;
	GxInterval values[INPUTS] = {
		row->null[PRICE] ? gx_null() : gx_exactly(gx_inv_to_signed(row->price)),
		row->null_id ? gx_null() : gx_exactly(row->id),
		row->null[CATEGORY]
			? gx_null()
			: gx_inv_key_input(&inputs[CATEGORY_INPUT], table->words[row->category])};
	int64_t points[GX_INV_MAX_PARTS] = {0};
	uint32_t nulls = 0;
	double sum = 0;
	GxInvRank rank;

	for (uint32_t p = 0; p < model->nparts; p++)
	{
		points[p] = model_points(table, row, &model->parts[p]);
		nulls |= (uint32_t) row->null[parts[p].column] << p;
		expected->scores[p] = nulls >> p ? GX_INV_NULL_SCORE : (double) points[p] * parts[p].unit;
		sum = gx_inv_score_add(sum, &parts[p], points[p]);
	}
	for (uint32_t i = SUM_INPUT; i < query->ninputs; i++)
		values[i] = gx_inv_score_input(&inputs[i], parts, points, nulls);
	if ((sum == 0 && !(model->flags & GX_INV_TAIL)) ||
		!gx_inv_rank_inputs(query, request->expressions + query->first_expression,
							request->instructions, values, &rank))
		return false;
	expected->hit.score = rank.score;
	expected->hit.tie = rank.tie;
	return true;
}

/* Ranks every match of a query, and perhaps makes it resume after one. Returns those after that. */
static Expected *
expect(const ModelTable *table, const ModelBatch *batch, const GxInvRequest *request,
	   uint32_t number, uint32_t *count)
{
	GxInvQuery *query = (GxInvQuery *) &request->queries[number];
	ModelQuery *model = &batch->queries[number];
	uint32_t nmatches;
	GxInvHit *matches = model_hits(table, batch, model, &nmatches);
	Expected *all = GX_NEW(Expected, nmatches);
	const ModelRow *row = table->rows;
	uint32_t skipped;

	*count = 0;
	for (uint32_t i = 0; i < nmatches; i++)
	{
		while (row->tid < gx_inv_tid(matches[i].tagged))
			row++;
		all[*count].hit = matches[i];
		*count += rank_row(table, model, request, query, row, &all[*count]);
	}
	gx_free(matches);
	qsort(all, *count, sizeof(Expected), compare_expected);
	skipped = model_chance(3) ? (uint32_t) unit_random(*count + 1) : 0;
	if (skipped > 0)
	{
		query->flags |= GX_INV_RESUME;
		query->after_score = all[skipped - 1].hit.score;
		query->after_tie = all[skipped - 1].hit.tie;
		query->after_tid = gx_inv_tid(all[skipped - 1].hit.tagged);
	}
	*count = (uint32_t) GX_MIN(*count - skipped, query->limit);
	return all + skipped;
}

static void
check_reply(const ModelBatch *batch, Expected **expected, const uint32_t *counts, const char *where)
{
	const GxInvReply *reply = (const GxInvReply *) batch->job.reply.bytes;
	const double *scores = (const double *) gx_inv_reply_bytes(reply);

	for (uint32_t q = 0; q < batch->nqueries; q++)
	{
		const GxInvResult *result = &gx_inv_reply_results(reply)[q];
		const GxInvHit *hits = gx_inv_reply_hits(reply) + result->first_hit;

		CHECK(result->nhits == counts[q], "%s, query %u: %u hits, not %u", where, q, result->nhits,
			  counts[q]);
		for (uint32_t i = 0; i < counts[q]; i++)
		{
			const GxInvHit *wanted = &expected[q][i].hit;

			CHECK(hits[i].tagged == wanted->tagged && compare_expected(&hits[i], wanted) == 0,
				  "%s, query %u, hit %u: %" PRIx64 " at %.17g, not %" PRIx64 " at %.17g", where, q,
				  i, hits[i].tagged, hits[i].score, wanted->tagged, wanted->score);
			for (uint32_t p = 0; p < batch->queries[q].nparts; p++)
				CHECK(*scores++ == expected[q][i].scores[p], "%s, query %u: a wrong score", where,
					  q);
		}
	}
	CHECK((const uint8_t *) scores == gx_inv_reply_bytes(reply) + reply->nbytes, "stray bytes");
}

/* Gives a batch of ranked queries sort keys. Its header then asks the model for their matches. */
static ModelBatch *
sorted_batch(const ModelTable *table, uint32_t nqueries)
{
	ModelBatch *batch = model_batch(table, GX_INV_TOP, nqueries);
	void *request;
	GxInvWriter writer;

	gx_inv_writer_init(&writer, GX_INV_TOP, GX_INV_SORTED);
	batch->header = (GxInvHeader){GX_INV_ROWS};
	for (ModelQuery *query = batch->queries; query < batch->queries + nqueries; query++)
	{
		query->nprobes = 0;
		query->flags = model_chance(5) ? 0 : GX_INV_TAIL;
		query->limit =
			table->nrows > 2000 && !model_chance(10) ? 1 + unit_random(20) : query->limit;
		model_begin_query(&writer, table, query);
		write_keys(&writer, table, query);
		gx_inv_query_end(&writer);
	}
	request = gx_inv_writer_finish(&writer, batch->mask, &batch->job.request_size);
	batch->job.request = request;

	/* A field that is fitted to fewer segments is too narrow, which must do no harm. */
	gx_inv_fit_keys(request, batch->job.request_size,
					gx_inv_open(table->segments, table->nsegments),
					model_chance(4) ? 1 : table->nsegments);
	return batch;
}

static void
check_table(const ModelTable *table, uint32_t nqueries)
{
	ModelBatch *batch = sorted_batch(table, nqueries);
	Expected **expected = GX_NEW(Expected *, nqueries);
	uint32_t *counts = GX_NEW(uint32_t, nqueries);
	GxJob *job = &batch->job;
	GxInvRequest request;

	gx_inv_request_open(&request, job, job->request, job->request_size);
	for (uint32_t q = 0; q < nqueries; q++)
		expected[q] = expect(table, batch, &request, q, &counts[q]);
	gx_inv_run_scheduled(job, &(GxInvSchedule){1 + (uint32_t) unit_random(4), 1, 1});
	check_reply(batch, expected, counts, "in slices");
	gx_buffer_init(&job->reply);
	CHECK(unit_execute(NULL, &job, 1) == GX_OK, "%s", unit_message);
	check_reply(batch, expected, counts, "on the engine's CPU");
	if (unit_stream() == NULL)
		return;
	gx_buffer_init(&job->reply);
	CHECK(unit_execute(unit_stream(), &job, 1) == GX_OK, "%s", unit_message);
	check_reply(batch, expected, counts, "on the GPU");
}

static void
small_tables(void)
{
	for (int round = 0; round < (unit_brief() ? 2 : 30 * unit_scale()); round++)
		check_table(model_table(1 + (uint32_t) unit_random(round % 5 == 4 ? 5 : 400), 6), 12);
}

static void
large_tables(void)
{
	for (int round = 0; round < 3 * unit_scale(); round++)
		check_table(model_table(20000, 4), 30);
}

/* Prices rise with the rows, and the last rows may hold no word. */
static void
tables_in_order(void)
{
	for (int round = 0; round < 2 * unit_scale(); round++)
	{
		ModelTable *table = model_table(round % 2 == 0 ? 12000 : 70000, 2);
		const ModelRow **rows = GX_NEW(const ModelRow *, table->nrows);

		for (uint32_t i = 0; i < table->nrows; i++)
		{
			ModelRow *row = &table->rows[i];

			row->price = 1000 + i / 7 + unit_random(20);
			row->dead = false;
			row->segment = 0;
			for (int column = 0; round % 2 == 1 && i > 15000 && column <= TAGS; column++)
				row->ntokens[column] = 0;
			rows[i] = row;
		}
		table->segments[0] = model_segment(table, rows, table->nrows);
		table->nsegments = 1;
		check_table(table, 20);
	}
}

/* Values around the places where ranks stop telling them apart. */
static GxInterval
random_value(void)
{
	static const int64_t centres[] = {0, 0, 0, (int64_t) 1 << 53, GX_FLOAT8_INFINITY - 2};

	if (model_chance(6))
		return gx_null();
	return gx_exactly((centres[unit_random(5)] + (int64_t) unit_random(4)) *
					  (model_chance(2) ? 1 : -1));
}

static GxInterval
blurred(GxInterval value)
{
	return model_chance(4) ? gx_hull(value, random_value()) : value;
}

/* Below 0 if one row comes first. */
static int
compare_keys(const GxInvExpression *keys, uint32_t nkeys, const GxInterval *a, const GxInterval *b)
{
	for (uint32_t i = 0; i < nkeys; i++)
	{
		int order = keys[i].flags & GX_INV_KEY_DESCENDING ? GX_INV_ORDER(b[i].low, a[i].low)
														  : GX_INV_ORDER(a[i].low, b[i].low);

		if (a[i].may != b[i].may)
			return (a[i].may == GX_MAY_BE_NULL) == !(keys[i].flags & GX_INV_KEY_NULLS_FIRST) ? 1
																							 : -1;
		if (order != 0)
			return order;
	}
	return 0;
}

static void
ranks_keep_the_order(void)
{
	for (int round = 0; round < 300000 * unit_scale(); round++)
	{
		uint32_t nkeys = 1 + (uint32_t) unit_random(3);
		GxInterval a[3], b[3], known_a[3], known_b[3];
		GxInvExpression keys[3];

		for (uint32_t i = 0; i < nkeys; i++)
		{
			keys[i] = (GxInvExpression){.least = -(int64_t) unit_random(6),
										.flags = (uint8_t) unit_random(8),
										.bits = model_chance(8) ? 0 : 2 + (uint8_t) unit_random(4),
										.shift = (uint8_t) model_chance(4)};
			a[i] = random_value();
			b[i] = model_chance(2) ? a[i] : random_value();
			known_a[i] = blurred(a[i]);
			known_b[i] = blurred(b[i]);
		}
		CHECK(compare_keys(keys, nkeys, a, b) <= 0 ||
				  !gx_inv_rank_reaches(gx_inv_rank_of(keys, nkeys, known_a, false),
									   gx_inv_rank_of(keys, nkeys, known_b, true)),
			  "round %d lets a row out too early", round);
		CHECK(gx_inv_rank_reaches(gx_inv_rank_of(keys, nkeys, known_a, true),
								  gx_inv_rank_of(keys, nkeys, a, true)),
			  "round %d: wider keys rank lower", round);
	}
}

/* The key of a numeric of some digits, times a power of ten, against strtod. */
static void
numerics_are_enclosed(void)
{
	for (int round = 0; round < 100000 * unit_scale(); round++)
	{
		int power = (int) unit_random(model_chance(2) ? 30 : 700);
		uint32_t ndigits = 1 + (uint32_t) unit_random(22);
		uint8_t flip = model_chance(2) ? 0xFF : 0;
		uint8_t key[32] = {flip ? GX_NUMERIC_NEGATIVE : GX_NUMERIC_POSITIVE};
		char text[48] = {flip ? '-' : '+', '.'};
		GxInterval around, nearest;
		int64_t ordinal;

		power = model_chance(2) ? power : -power;
		for (int i = 0; i < GX_NUMERIC_EXPONENT_BYTES; i++)
			key[3 - i] = (uint8_t) ((GX_NUMERIC_EXPONENT_BIAS + power) >> 8 * i) ^ flip;
		for (uint32_t i = 0; i < ndigits; i++)
		{
			text[2 + i] = (char) ('9' - unit_random(i == 0 ? 9 : 10));
			key[4 + i] = (uint8_t) text[2 + i] ^ flip;
		}
		key[4 + ndigits] = flip;
		sprintf(text + 2 + ndigits, "e%d", power);
		ordinal = gx_float8_ordinal(strtod(text, NULL));
		around = gx_inv_numeric(key, 5 + ndigits, false);
		nearest = gx_inv_numeric(key, 5 + ndigits, true);
		CHECK(around.low <= ordinal && ordinal <= around.high && nearest.low <= ordinal &&
				  ordinal <= nearest.high,
			  "%s is not enclosed", text);
		CHECK(ndigits > 15 || abs(power - (int) ndigits) > 22 || gx_is_certain(nearest),
			  "%s is short, yet uncertain", text);
	}
}

int
main(void)
{
	RUN(small_tables);
	if (unit_brief())
		return unit_finish();
	RUN(large_tables);
	RUN(tables_in_order);
	RUN(ranks_keep_the_order);
	RUN(numerics_are_enclosed);
	return unit_finish();
}
