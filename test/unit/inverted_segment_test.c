/*
 * inverted_segment_test.c
 *	  Tests building, merging and reading inverted segments, their statistics and their limits.
 */
#include "inverted_model.h"

static ModelTable *
random_table(int round)
{
	return model_table(1 + (uint32_t) unit_random(round % 10 == 9 ? 8000 : 400),
					   1 + (uint32_t) unit_random(15));
}

static GxSegment
build_live_rows(const ModelTable *table)
{
	const ModelRow **rows = GX_NEW(const ModelRow *, table->nrows);
	const GxInvReader *inputs = gx_inv_open(table->segments, table->nsegments);
	uint32_t count = 0;
	GxInvColumn *name;
	GxSegment built;

	for (uint32_t i = 0; i < table->nrows; i++)
	{
		if (!table->rows[i].dead)
			rows[count++] = &table->rows[i];
	}
	built = model_segment(table, rows, count);

	/* Names have no spellings. A merge goes on saying so, even if only dead rows had names. */
	name = (GxInvColumn *) &gx_inv_open(&built, 1)->columns[NAME];
	for (int i = 0; i < table->nsegments; i++)
		name->spellings = GX_MIN(name->spellings, inputs[i].columns[NAME].spellings);
	return built;
}

static void
merging_equals_building(void)
{
	for (int round = 0; round < 40 * unit_scale(); round++)
	{
		ModelTable *table = random_table(round);
		GxSegment built = build_live_rows(table);
		uint64_t digest = 0;
		GxBuffer merged;

		gx_buffer_init(&merged);
		gx_inverted_format.merge(table->segments, table->nsegments, 1 << 20, &merged.sink);
		CHECK(merged.sink.size == built.data.size &&
				  memcmp(merged.bytes, built.data.bytes, built.data.size) == 0,
			  "round %d: the merged segment differs", round);
		for (int i = 0; i < table->nsegments; i++)
			digest += gx_inverted_format.digest(&table->segments[i]);
		CHECK(digest == gx_inverted_format.digest(&built), "round %d: the digests differ", round);
	}
}

static void
joined_parts_equal_building(void)
{
	for (int round = 0; round < 40 * unit_scale(); round++)
	{
		ModelTable *table = random_table(round);
		GxSegment built = build_live_rows(table);
		int nparts = 1 + (int) unit_random(model_chance(2) ? 4 : 40);
		GxBlob *parts = GX_NEW(GxBlob, nparts);
		GxBuffer out;

		for (int part = nparts; part-- > 0;)
		{
			gx_buffer_init(&out);
			gx_inverted_format.merge_part(table->segments, table->nsegments, part, nparts,
										  &out.sink);
			parts[part] = unit_blob(&out);
		}
		gx_buffer_init(&out);
		gx_inverted_format.join_parts(table->segments, table->nsegments, parts, nparts, &out.sink);
		CHECK(out.sink.size == built.data.size &&
				  memcmp(out.bytes, built.data.bytes, built.data.size) == 0,
			  "round %d: the segment joined from %d parts differs", round, nparts);
	}
}

static void
digest_sees_every_field(void)
{
	ModelTable *table = model_table(1, 4);
	ModelToken token = {0, 5, 0};
	const ModelRow plain = {
		.tid = 1, .tokens = {&token}, .ntokens = {1}, .nelements = 1, .name = {1, (uint8_t[]){0}}};
	ModelRow rows[12];
	uint64_t digests[12];

	for (int i = 0; i < 12; i++)
		rows[i] = plain;
	rows[1].tid++;
	rows[2].id++;
	rows[3].null_id = true;
	rows[4].tokens[BODY] = &(ModelToken){1, 5, 0};
	rows[5].tokens[BODY] = &(ModelToken){0, 6, 0};
	rows[6].tokens[BODY] = &(ModelToken){0, 5, 1};
	rows[7].length[BODY]++;
	rows[8].category++;
	rows[9].price++;
	rows[10].elements[0]++;
	rows[11].null[TITLE] = true;
	for (int i = 0; i < 12; i++)
	{
		GxSegment segment = model_segment(table, (const ModelRow *[]){&rows[i]}, 1);

		digests[i] = gx_inverted_format.digest(&segment);
		for (int j = 0; j < i; j++)
			CHECK(digests[i] != digests[j], "changes %d and %d give one digest", i, j);
	}
}

static void
tids_ascend(void)
{
	ModelTable *table = model_table(3000, 1);
	uint32_t seen[MODEL_MAX_SEGMENTS] = {0};

	for (const ModelRow *row = table->rows; row < table->rows + table->nrows; row++)
	{
		GxTid tid;

		gx_inverted_format.tids(&table->segments[row->segment], seen[row->segment]++, 1, &tid);
		CHECK(tid == row->tid, "row %td has the wrong TID", row - table->rows);
	}
}

static void
check_statistics(const ModelTable *table, const GxInvReader *readers, int column)
{
	GxInvTotals totals = gx_inv_totals(readers, table->nsegments, column);
	GxInvText word = table->words[model_word(table)];
	uint64_t df = gx_inv_df(readers, table->nsegments, column, word.bytes, word.size);

	for (const ModelRow *row = table->rows; row < table->rows + table->nrows; row++)
	{
		if (row->null[column])
			continue;
		totals.rows--;
		totals.length -= row->length[column];
		df -= model_frequency(table, row, column, word) > 0;
	}
	CHECK(totals.rows == 0 && totals.length == 0 && df == 0, "column %d has wrong statistics",
		  column);
}

static void
statistics_count_every_stored_row(void)
{
	for (int round = 0; round < 20 * unit_scale(); round++)
	{
		ModelTable *table = random_table(round);
		const GxInvReader *readers = gx_inv_open(table->segments, table->nsegments);

		for (int i = 0; i < 30; i++)
			check_statistics(table, readers, i % (TAGS + 1));
	}
}

static void
scores_follow_the_formula(void)
{
	for (int round = 0; round < 20000; round++)
	{
		uint64_t rows = 1 + unit_random((uint64_t) 1 << unit_random(32));
		uint64_t dfs[2] = {1, model_chance(2) ? rows : 1 + unit_random(rows)};
		double idfs[2] = {gx_inv_idf(rows, dfs[0]), gx_inv_idf(rows, dfs[1])};
		double k1 = (double) unit_random(40) / 10;
		double b = (double) unit_random(21) / 20;
		double avgdl = 1 + (double) unit_random(100000) / 100;
		uint32_t tf = 1 + (uint32_t) unit_random(1 << unit_random(12));
		uint32_t dl = tf + (uint32_t) unit_random((uint64_t) (20 * avgdl));
		double expected =
			(double) logl(1 + ((long double) (rows - dfs[1]) + 0.5) / ((double) dfs[1] + 0.5)) *
			tf * (k1 + 1) / (tf + k1 * (1 - b + b * dl / avgdl));
		float weights[2];
		GxInvPart part;
		double score;

		gx_inv_part_init(&part, 0, k1, b, avgdl, idfs, 2, weights);
		score = gx_inv_part_score(&part, gx_inv_points(&part, weights[1], tf, dl));
		CHECK(fabs(score / expected - 1) < 5e-6, "%.12g is not %.12g", score, expected);
	}
}

/* One row repeats a word very often, and has another at the highest position. */
static void
huge_documents_keep_their_positions(void)
{
	enum
	{
		REPEATS = 200000
	};
	ModelTable *table = model_table(1, 1);
	ModelToken *tokens = GX_NEW(ModelToken, REPEATS);
	ModelRow row = {.tid = 1, .tokens = {tokens}, .ntokens = {REPEATS}, .length = {REPEATS}};
	GxSegment segment;
	GxInvWriter writer;
	GxJob job = {GX_SERVICE_INVERTED, &segment, 1};
	const GxInvResult *results;

	for (uint32_t i = 0; i < REPEATS; i++)
		tokens[i] = (ModelToken){i == REPEATS - 1, GX_INV_MAX_POSITION - 2 * (REPEATS - 1 - i), 3};
	segment = model_segment(table, (const ModelRow *[]){&row}, 1);
	gx_inverted_format.digest(&segment);
	gx_inv_writer_init(&writer, GX_INV_COUNT, 0);
	for (uint32_t distance = 1; distance <= 2; distance++)
	{
		gx_inv_query_begin(&writer);
		for (int word = 0; word < 2; word++)
			gx_inv_write_term(&writer, BODY, table->words[word].bytes, table->words[word].size,
							  false, 8);
		gx_inv_write_operator(&writer, GX_INV_PHRASE, distance);
		gx_inv_query_end(&writer);
	}
	job.request = gx_inv_writer_finish(&writer, NULL, &job.request_size);
	CHECK(unit_execute(unit_stream(), (GxJob *[]){&job}, 1) == GX_OK, "%s", unit_message);
	results = gx_inv_reply_results((const GxInvReply *) job.reply.bytes);
	CHECK(results[0].count == 0 && results[1].count == 1, "the last positions are wrong");
}

/* Counts with a chain of so many operators over the first word, on no segment. */
static GxError
run_chain(GxInvOp op, uint32_t arg, uint32_t count)
{
	GxJob job = {GX_SERVICE_INVERTED};
	GxInvWriter writer;

	gx_inv_writer_init(&writer, GX_INV_COUNT, 0);
	gx_inv_query_begin(&writer);
	gx_inv_write_term(&writer, BODY, "word", 4, false, 0);
	while (count-- > 0)
	{
		if (op != GX_INV_NOT)
			gx_inv_write_term(&writer, BODY, &count, sizeof(count), false, 0);
		gx_inv_write_operator(&writer, op, arg);
	}
	gx_inv_query_end(&writer);
	job.request = gx_inv_writer_finish(&writer, NULL, &job.request_size);
	return unit_execute(unit_stream(), (GxJob *[]){&job}, 1);
}

static void
large_queries_meet_limits(void)
{
	CHECK(run_chain(GX_INV_OR, 2, 100000) == GX_OK, "a long chain is refused: %s", unit_message);
	CHECK(run_chain(GX_INV_NOT, 0, GX_INV_MAX_DEPTH - 1) == GX_OK, "%s", unit_message);
	CHECK(run_chain(GX_INV_NOT, 0, GX_INV_MAX_DEPTH) == GX_ERROR_LIMIT, "nesting has no limit");
	CHECK(run_chain(GX_INV_PHRASE, 1, GX_INV_MAX_PHRASE_NODES / 2 - 1) == GX_OK, "%s",
		  unit_message);
	CHECK(run_chain(GX_INV_PHRASE, 1, GX_INV_MAX_PHRASE_NODES / 2) == GX_ERROR_LIMIT,
		  "phrases have no limit");
}

int
main(void)
{
	RUN(merging_equals_building);
	RUN(joined_parts_equal_building);
	RUN(digest_sees_every_field);
	RUN(tids_ascend);
	RUN(statistics_count_every_stored_row);
	RUN(scores_follow_the_formula);
	RUN(huge_documents_keep_their_positions);
	RUN(large_queries_meet_limits);
	return unit_finish();
}
