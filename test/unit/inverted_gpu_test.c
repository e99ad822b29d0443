/*
 * inverted_gpu_test.c
 *	  Takes the GPU executor past its own boundaries, and expects the CPU executor's replies.
 */
#include <stdio.h>

#include "engine/cache.h"
#include "engine/execute.h"
#include "inverted_model.h"

#define MEGABYTE ((uint64_t) 1 << 20)

/* A job on the GPU, and the reply that it must give. */
typedef struct Trial
{
	GxJob *job;
	GxBuffer expected;

	GxTraffic traffic;
} Trial;

static Trial
begin_trial(GxJob *job)
{
	CHECK(unit_execute(NULL, &job, 1) == GX_OK, "%s", unit_message);
	return (Trial){job, job->reply};
}

static void
run_trial(Trial *trial)
{
	GxJobBatch batch = {.stream = unit_stream(), .jobs = &trial->job, .count = 1};
	const GxBuffer *reply = &trial->job->reply;
	GxScope scope;
	bool done;
	bool same;

	gx_scope_begin(&scope, NULL);
	done = gx_execute(&scope, &batch);
	same = done && reply->sink.size == trial->expected.sink.size &&
		   memcmp(reply->bytes, trial->expected.bytes, reply->sink.size) == 0;
	gx_cache_release(&scope);
	gx_scope_end(&scope);
	CHECK(done, "%s", scope.message);
	CHECK(same, "the replies differ");
	trial->traffic = batch.traffic;
}

/* Runs the request written so far, whose first query must have some rows. */
static GxTraffic
check_request(const ModelTable *table, GxInvWriter *writer)
{
	GxJob job = {GX_SERVICE_INVERTED, table->segments, table->nsegments};
	const GxInvResult *result;
	Trial trial;

	job.request = gx_inv_writer_finish(writer, NULL, &job.request_size);
	trial = begin_trial(&job);
	result = gx_inv_reply_results((const GxInvReply *) trial.expected.bytes);
	CHECK(result->count > 0 || result->nhits > 0, "the query finds nothing");
	run_trial(&trial);
	return trial.traffic;
}

static void
write_word(GxInvWriter *writer, const ModelTable *table)
{
	GxInvText word = table->words[model_word(table)];

	gx_inv_write_term(writer, BODY, word.bytes, word.size, false, 0);
}

/* A query that ranks by count of the commonest words, from the one given. */
static void
write_ranking(GxInvWriter *writer, const ModelTable *table, uint32_t first, uint32_t count,
			  uint64_t limit)
{
	double *idfs = GX_NEW(double, count);
	float *weights = GX_NEW(float, count);
	GxInvPart part;

	for (uint32_t i = 0; i < count; i++)
		idfs[i] = 1 + (double) unit_random(100) / 10;
	gx_inv_part_init(&part, BODY, 1.2, 0.75, 6, idfs, count, weights);
	gx_inv_query_begin(writer);
	gx_inv_write_part(writer, &part);
	for (uint32_t i = 0; i < count; i++)
	{
		GxInvText word = table->words[(first + i) % table->nwords];

		gx_inv_write_scored(writer, word.bytes, word.size, weights[i]);
	}
	writer->query.limit = limit;
	writer->query.flags = GX_INV_TAIL;
	gx_inv_query_end(writer);
}

static void
many_terms_and_long_answers(void)
{
	static const uint32_t counts[] = {1, 96, 97, 300};
	static const uint64_t limits[] = {1, 1024, 1025, UINT64_MAX};
	ModelTable *table = model_table(unit_brief() ? 300 : 4000, 6);
	GxInvWriter writer;

	gx_inv_writer_init(&writer, GX_INV_TOP, GX_INV_WANT_IDS);
	for (int i = 0; i < (unit_brief() ? 8 : 16); i++)
		write_ranking(&writer, table, 0, GX_MIN(counts[i % 4], table->nwords), limits[i / 4]);
	check_request(table, &writer);
}

/* Scratch for their bitmaps runs out several times. */
static void
several_waves(void)
{
	ModelTable *table = model_table(1000, 6);
	GxInvWriter writer;

	gx_gpu_set_limit(4 * MEGABYTE);
	gx_inv_writer_init(&writer, GX_INV_ROWS, 0);
	for (int q = 0; q < 400; q++)
	{
		gx_inv_query_begin(&writer);
		for (int i = 0; i < 8; i++)
			write_word(&writer, table);
		gx_inv_write_operator(&writer, GX_INV_OR, 8);
		writer.query.limit = 3;
		gx_inv_query_end(&writer);
	}
	check_request(table, &writer);
}

/* A balanced tree needs the deepest stack for its size, and a comb is the deepest program. */
static void
write_tree(GxInvWriter *writer, const ModelTable *table, int depth, bool balanced)
{
	if (depth == 0)
	{
		write_word(writer, table);
		if (model_chance(2))
			gx_inv_write_operator(writer, GX_INV_NOT, 0);
		return;
	}
	write_tree(writer, table, balanced ? depth - 1 : 0, balanced);
	write_tree(writer, table, depth - 1, balanced);
	gx_inv_write_operator(writer, depth % 2 == 0 ? GX_INV_OR : GX_INV_AND, 2);
}

static void
large_programs(void)
{
	ModelTable *table = model_table(3000, 20);
	GxInvWriter writer;

	gx_inv_writer_init(&writer, GX_INV_COUNT, 0);
	for (int q = 0; q < 8; q++)
	{
		gx_inv_query_begin(&writer);
		write_tree(&writer, table, q % 2 == 0 ? 8 : GX_INV_MAX_DEPTH - 2, q % 2 == 0);
		if (q == 0)
		{
			gx_inv_write_present(&writer, BODY);
			gx_inv_write_operator(&writer, GX_INV_OR, 2);
		}
		gx_inv_query_end(&writer);
	}
	check_request(table, &writer);
}

/* Adds a row of count words: a prefix, and then the numbers from first on. */
static void
add_words(void *builder, uint32_t row, const char *prefix, uint32_t first, uint32_t count)
{
	uint8_t *record = gx_alloc((count + 1) * 2 * GX_RECORD_ROOM);
	uint8_t *end = gx_record_present(gx_record_null(record));
	char word[GX_RECORD_ROOM];

	for (uint32_t i = 0; i < count; i++)
		end = gx_record_token(end, word, snprintf(word, sizeof(word), "%s%u", prefix, first + i),
							  i + 1, 0);
	gx_inverted_format.add(builder, GX_TID(row, 1), record, gx_record_length(end, count) - record);
	gx_free(record);
}

static GxBlob
finish_segment(void *builder)
{
	GxBuffer buffer;

	gx_buffer_init(&buffer);
	gx_inverted_format.finish(builder, &buffer.sink);
	return unit_blob(&buffer);
}

/* The last row has more words with the prefix than a warp can chain. */
static void
a_prefix_in_a_phrase(void)
{
	static const uint32_t lengths[] = {1, 2, 3, 1500, 1500, 1500, 5000};
	GxInvSchema schema = {1, {GX_INV_TERMS}};
	void *builder = gx_inverted_format.begin(&schema);
	ModelTable table = {.nsegments = 1, .segments[0].rows = sizeof(lengths) / sizeof(lengths[0])};
	GxInvWriter writer;

	for (uint32_t row = 0; row < table.segments->rows; row++)
		add_words(builder, row, "w", 0, lengths[row]);
	table.segments->data = finish_segment(builder);
	gx_inv_writer_init(&writer, GX_INV_ROWS, 0);
	for (uint32_t distance = 1; distance < 5000; distance *= 4000)
	{
		gx_inv_query_begin(&writer);
		gx_inv_write_term(&writer, 0, "w0", 2, false, 0);
		gx_inv_write_term(&writer, 0, "w", 1, true, 0);
		gx_inv_write_operator(&writer, GX_INV_PHRASE, distance);
		writer.query.limit = UINT64_MAX;
		gx_inv_query_end(&writer);
	}
	check_request(&table, &writer);
}

/* Each row has a word of its own, and two words in three share a prefix. */
static void
a_prefix_of_many_words(void)
{
	GxInvSchema schema = {1, {GX_INV_TERMS}};
	void *builder = gx_inverted_format.begin(&schema);
	ModelTable table = {.nsegments = 1, .segments[0].rows = 30000};
	GxInvWriter writer;

	for (uint32_t row = 0; row < table.segments->rows; row++)
		add_words(builder, row, row % 3 == 0 ? "v" : "w", row, 1);
	table.segments->data = finish_segment(builder);
	for (int streamed = 0; streamed < 2; streamed++)
	{
		gx_inv_writer_init(&writer, GX_INV_ROWS, 0);
		gx_inv_query_begin(&writer);
		gx_inv_write_term(&writer, 0, "w", 1, true, 0);
		gx_inv_write_term(&writer, 0, "v0", 2, false, 0);
		gx_inv_write_operator(&writer, GX_INV_OR, 2);
		writer.query.limit = UINT64_MAX;
		gx_inv_query_end(&writer);
		CHECK(check_request(&table, &writer).zero_copy_bytes > 0 || !streamed,
			  "nothing was streamed");
		gx_cache_clear();
		gx_gpu_set_limit(table.segments->data.size);
	}
}

/* More words than a warp seeks at once: common ones with many blocks, and some with weights. */
static void
a_union_of_many_words(void)
{
	ModelTable *table = model_table(unit_brief() ? 300 : 20000, 6);
	GxInvWriter writer;

	gx_inv_writer_init(&writer, GX_INV_ROWS, 0);
	for (uint32_t count = 32; count < 140; count += 33)
	{
		gx_inv_query_begin(&writer);
		for (uint32_t i = 0; i < count; i++)
		{
			GxInvText word = table->words[(count % 2 + i * 7) % table->nwords];

			gx_inv_write_term(&writer, BODY, word.bytes, word.size, false, i % 3 == 1 ? 10 : 0);
		}
		gx_inv_write_operator(&writer, GX_INV_OR, count);
		gx_inv_query_end(&writer);
	}
	check_request(table, &writer);
}

/* Probes whose weights have so many bits, between values that rows have. */
static void
write_probes(GxInvWriter *writer, const ModelTable *table, uint32_t count, int bits)
{
	double *weights = GX_NEW(double, count);
	float *scaled = GX_NEW(float, count);
	bool negatives = model_chance(2);
	GxInvPart part;

	for (uint32_t i = 0; i < count; i++)
		weights[i] = (double) (1 + unit_random((uint64_t) 1 << unit_random(bits + 1))) *
					 (negatives && model_chance(3) ? -1 : 1);
	gx_inv_part_init(&part, POINT, 0, 0, 1, weights, count, scaled);
	gx_inv_query_begin(writer);
	gx_inv_write_part(writer, &part);
	for (uint32_t i = 0; i < count; i++)
	{
		int element = (int) unit_random(MODEL_ELEMENTS + 1);
		const ModelRow *one = &table->rows[unit_random(table->nrows)];
		const ModelRow *other = &table->rows[unit_random(table->nrows)];

		gx_inv_write_probe(writer, element == 0 ? PRICE : POINT, element, scaled[i]);
		gx_inv_write_range(writer, element == 0 ? one->price : one->elements[element - 1],
						   element == 0 ? other->price : other->elements[element - 1]);
	}
	writer->query.limit = 1 + unit_random(model_chance(4) ? 1024 : 100);
	writer->query.flags = GX_INV_TAIL;
	gx_inv_query_end(writer);
}

static void
counters_of_every_width(void)
{
	ModelTable *table = model_table(unit_brief() ? 300 : 100000, 1);
	GxInvWriter writer;

	gx_inv_writer_init(&writer, GX_INV_TOP, 0);
	write_probes(&writer, table, 200, 0);
	for (int bits = 0; bits <= 48; bits += unit_brief() ? 24 : 8)
		write_probes(&writer, table, 12, bits);
	check_request(table, &writer);
}

/* NULLs fill the ranking first. The few other rows have the same counter, but a better score. */
static void
rows_without_points_among_nulls(void)
{
	GxInvSchema schema = {1, {GX_INV_SCALAR}};
	void *builder = gx_inverted_format.begin(&schema);
	ModelTable table = {.nsegments = 1, .segments[0].rows = 4000};
	GxInvWriter writer;
	GxInvPart part;
	double weight = 1;
	float scaled;

	for (uint32_t row = 0; row < table.segments->rows; row++)
	{
		uint8_t record[3 * GX_RECORD_ROOM];
		uint8_t *end = gx_record_null(record);

		end = row % 499 == 498 ? gx_record_scalar(gx_record_present(end), 1) : gx_record_null(end);
		gx_inverted_format.add(builder, GX_TID(row, 1), record, end - record);
	}
	table.segments->data = finish_segment(builder);
	gx_inv_part_init(&part, 0, 0, 0, 1, &weight, 1, &scaled);
	gx_inv_writer_init(&writer, GX_INV_TOP, 0);
	gx_inv_query_begin(&writer);
	gx_inv_write_part(&writer, &part);
	gx_inv_write_probe(&writer, 0, 0, scaled);
	gx_inv_write_range(&writer, 2, 2);
	writer.query.limit = 10;
	writer.query.flags = GX_INV_TAIL;
	gx_inv_query_end(&writer);
	check_request(&table, &writer);
}

/* A table of common and rare words, in one segment, which does not fit on the GPU. */
static ModelTable *
oversized_table(uint32_t nrows, uint32_t words_per_row)
{
	ModelTable *table = model_table(nrows, words_per_row);
	uint32_t live = 0;
	GxBuffer buffer;

	while (table->nwords < 1000)
		table = model_table(nrows, words_per_row);

	gx_buffer_init(&buffer);
	gx_inverted_format.merge(table->segments, table->nsegments, 64 * MEGABYTE, &buffer.sink);
	for (int s = 0; s < table->nsegments; s++)
		live += table->segments[s].rows - table->segments[s].dead;
	table->segments[0] = (GxSegment){.data = unit_blob(&buffer), .rows = live};
	table->nsegments = 1;
	gx_gpu_set_limit(MEGABYTE);
	return table;
}

static void
run_streamed(GxJob *job)
{
	Trial trial = begin_trial(job);

	run_trial(&trial);
	CHECK(trial.traffic.zero_copy_bytes > 0, "nothing was streamed");
}

/* These batches read more than fits, so they search the segment in slices. */
static void
segments_beyond_the_limit(void)
{
	ModelTable *table = oversized_table(100000, 3);
	GxJob job = {GX_SERVICE_INVERTED, table->segments, 1};
	GxInvWriter writer;
	int streamed = 0;

	/* A random batch may have only rare words. */
	for (int i = 0; i < 6 * unit_scale(); i++)
	{
		Trial trial = begin_trial(&model_batch(table, i % (GX_INV_POSTINGS + 1), 12)->job);

		run_trial(&trial);
		streamed += trial.traffic.zero_copy_bytes > 0;
	}
	CHECK(streamed >= 4 * unit_scale(), "only %d batches were streamed", streamed);

	gx_inv_writer_init(&writer, GX_INV_TOP, GX_INV_WANT_IDS);
	for (uint32_t q = 0; q < 30; q++)
		write_ranking(&writer, table, q * 20, 20, 1 + 3 * q);
	job.request = gx_inv_writer_finish(&writer, NULL, &job.request_size);
	run_streamed(&job);
}

static void
run_on_gpu(const char *name, void (*test)(void))
{
	uint64_t limit = gx_gpu_usage().limit;

	unit_run(name, test);
	gx_gpu_set_limit(limit);
}

static void
open_gpu(void *arg)
{
	*(bool *) arg = unit_stream() != NULL;
}

#define RUN_ON_GPU(test) run_on_gpu(#test, test)

int
main(void)
{
	bool found = false;

	unit_try(open_gpu, &found);
	if (!found)
	{
		printf("1..0 # SKIP there is no GPU\n");
		return 0;
	}
	RUN_ON_GPU(many_terms_and_long_answers);
	RUN_ON_GPU(a_union_of_many_words);
	RUN_ON_GPU(counters_of_every_width);
	RUN_ON_GPU(rows_without_points_among_nulls);
	if (unit_brief())
		return unit_finish();
	RUN_ON_GPU(several_waves);
	RUN_ON_GPU(large_programs);
	RUN_ON_GPU(a_prefix_of_many_words);
	RUN_ON_GPU(a_prefix_in_a_phrase);
	RUN_ON_GPU(segments_beyond_the_limit);

	return unit_finish();
}
