/*
 * inverted_query_test.c
 *	  Runs random batches over random tables on every executor, against brute force.
 */
#include <stdio.h>

#include "core/inverted/cpu/schedule.h"
#include "core/inverted/verify.h"
#include "engine/host.h"
#include "inverted_model.h"

/* Jobs that reach the GPU together. */
#define JOBS 3

static GxInvOutput output;

/* Copies exactly the bytes asked for, so that reading any others shows. */
static void
fill_range(const GxBlob *blob, uint64_t offset, uint64_t size)
{
	for (uint64_t i = offset; i < offset + size; i++)
		__atomic_store_n((uint8_t *) blob->bytes + i, ((const uint8_t *) blob->source)[i],
						 __ATOMIC_RELAXED);
}

static void
make_lazy(GxBlob *blob)
{
	blob->source = (void *) blob->bytes;
	blob->bytes = memset(gx_alloc(blob->size + GX_BLOB_SLACK), 0xA5, blob->size + GX_BLOB_SLACK);
	blob->fill = fill_range;
}

/* Runs a job on some schedule and, as a backend does, on segments that are read on demand. */
static void
check_lazily(const ModelTable *table, ModelBatch *batch)
{
	GxInvSchedule schedule = {1 + (uint32_t) unit_random(4), 1, 1};
	GxSegment segments[MODEL_MAX_SEGMENTS];

	for (int i = 0; i < table->nsegments; i++)
	{
		segments[i] = table->segments[i];
		make_lazy(&segments[i].data);
		make_lazy(&segments[i].tombstones);
	}
	batch->job.segments = segments;
	if (gx_inv_is_ranked(batch->header.output) && model_chance(2))
	{
		schedule.band += (uint32_t) unit_random(GX_INV_MAX_BAND);
		schedule.ntiles += (uint32_t) unit_random(4);
	}
	gx_inv_run_scheduled(&batch->job, &schedule);
	CHECK(gx_inv_cost(segments, table->nsegments, batch->job.request, batch->job.request_size) > 0,
		  "a request costs nothing");
	batch->job.segments = table->segments;
	model_check(table, batch);
	for (int i = 0; i < table->nsegments; i++)
	{
		gx_free((void *) segments[i].data.bytes);
		gx_free((void *) segments[i].tombstones.bytes);
	}
}

/* Runs the jobs again as the engine does, and expects the same bytes. */
static void
check_engine(struct GxCudaStream *stream, const ModelTable *table, ModelBatch **batches)
{
	GxBuffer expected[JOBS];
	GxJob *jobs[JOBS];

	for (int i = 0; i < JOBS; i++)
	{
		jobs[i] = &batches[i]->job;
		expected[i] = jobs[i]->reply;
		gx_buffer_init(&jobs[i]->reply);
	}
	CHECK(unit_execute(stream, jobs, JOBS) == GX_OK, "%s", unit_message);
	for (int i = 0; i < JOBS; i++)
	{
		if (jobs[i]->reply.sink.size == expected[i].sink.size &&
			memcmp(jobs[i]->reply.bytes, expected[i].bytes, expected[i].sink.size) == 0)
			continue;
		printf("# job %d, of output %u over %u rows, differs on the %s\n", i,
			   batches[i]->header.output, table->nrows, stream == NULL ? "CPU" : "GPU");
		model_check(table, batches[i]);
		CHECK(false, "the replies differ, though both are right");
	}
}

static void
check_table(uint32_t nrows, uint32_t words_per_row, uint32_t most_queries, bool mixed)
{
	ModelTable *table = model_table(nrows, words_per_row);
	ModelBatch *batches[JOBS];

	for (int round = 0; round < (mixed ? 2 : 1); round++)
	{
		for (int i = 0; i < JOBS; i++)
		{
			GxInvOutput kind = mixed ? (GxInvOutput) (round * JOBS + i) : output;

			batches[i] = model_batch(
				table, kind, model_chance(4) ? 1 : 1 + (uint32_t) unit_random(most_queries));
			check_lazily(table, batches[i]);
		}
		check_engine(NULL, table, batches);
		if (unit_stream() != NULL)
			check_engine(unit_stream(), table, batches);
	}
}

static void
one_output(void)
{
	if (unit_brief())
	{
		check_table(300, 6, 2, false);
		return;
	}
	for (int round = 0; round < unit_scale(); round++)
	{
		for (int i = 0; i < 10; i++)
			check_table(1 + (uint32_t) unit_random(i < 3 ? 5 : 300), 1 + (uint32_t) unit_random(20),
						20, false);
		check_table(5000 + (uint32_t) unit_random(8000), 6, 20, false);
	}
}

/* Enough windows for the threshold to rise, and for lists to be skipped and searched. */
static void
pruning(void)
{
	output = GX_INV_TOP;
	for (int round = 0; round < 2 * unit_scale(); round++)
		check_table(30000, 5, 50, false);
}

/* A request for groups has one query, so it takes more of them. Some have very many groups. */
static void
groups(void)
{
	for (int round = 0; round < (unit_brief() ? 3 : 8); round++)
		one_output();
	for (int round = 0; round < 2 * unit_scale() && !unit_brief(); round++)
		check_table(40000, 2, 1, false);
}

static void
long_documents(void)
{
	for (int round = 0; round < unit_scale(); round++)
		check_table(300, 150, 6, true);
}

static void
many_rows(void)
{
	for (int round = 0; round < unit_scale(); round++)
		check_table(100000, 2, 4, true);
}

/* Tests that read all of a long value: by scanning, by trying each place, and by distance. */
static void
verify_long_value(void *arg)
{
	static uint8_t value[4 * GX_INV_UNWATCHED_BYTES];
	int test = *(int *) arg;
	GxBuffer needle;

	memset(value, 'a', sizeof(value));
	gx_buffer_init(&needle);
	if (test < 2)
		CHECK(!gx_inv_like((const uint8_t *) (test == 0 ? "%bb%" : "%_b%"), 4, value, sizeof(value),
						   NULL),
			  "LIKE finds what is absent");
	else
		CHECK(gx_inv_distance(gx_inv_needle(value, test == 2 ? 3 : 100, &needle), value,
							  sizeof(value), NULL) == sizeof(value) - (test == 2 ? 3 : 100),
			  "the distance is wrong");
}

static void
one_value_can_be_canceled(void)
{
	for (int test = 0; test < 4; test++)
	{
		atomic_bool canceled = true;
		GxScope scope;

		verify_long_value(&test);
		gx_scope_begin(&scope, &canceled);
		gx_scope_run(&scope, verify_long_value, &test);
		gx_scope_end(&scope);
		CHECK(scope.error == GX_ERROR_CANCELED, "test %d ran to its end", test);
	}
}

/* A match is found wherever it lies among the stretches that are searched between polls. */
static void
like_finds_far_matches(void)
{
	uint32_t size = 2 * GX_INV_UNWATCHED_BYTES + 16;
	uint8_t *value = gx_alloc(size);

	for (uint32_t at = 0; at + 2 <= size; at += 2)
	{
		for (uint32_t i = 0; i < size; i++)
			value[i] = (i / 2 == at / 2 ? "xy" : "\xC3\xA9")[i % 2];
		CHECK(gx_inv_like((const uint8_t *) "%xy%", 4, value, size, NULL), "missed at %u", at);
	}
}

int
main(void)
{
	static const char *const names[] = {"rows", "counts", "groups", "top", "nearest", "postings"};

	for (output = GX_INV_ROWS; output <= GX_INV_POSTINGS; output++)
		unit_run(names[output], output == GX_INV_GROUPS ? groups : one_output);
	if (unit_brief())
		return unit_finish();
	RUN(pruning);
	RUN(long_documents);
	RUN(many_rows);
	RUN(one_value_can_be_canceled);
	RUN(like_finds_far_matches);
	return unit_finish();
}
