/*
 * inverted_fuzz_test.c
 *	  Damages segments, records and requests at random. Any answer will do, or a clean error.
 *
 * Built with SANITIZE=1, this also finds reads out of bounds that do not crash.
 */
#include "inverted_model.h"

#define OUTPUTS (GX_INV_POSTINGS + 1)

static void
damage(uint8_t *bytes, size_t size)
{
	static const uint32_t extremes[] = {0,		1,		   127,		 128,		129,
										0xFFFF, INT32_MAX, 1u << 31, UINT32_MAX};

	for (int left = 1 << unit_random(4); left > 0 && size >= 4; left--)
	{
		/* Directories lie at the end. */
		size_t at = size - 1 - unit_random(model_chance(4) ? GX_MIN(size, 1024) : size);

		if (model_chance(2))
			bytes[at] ^= (uint8_t) (1 << unit_random(8));
		else if (model_chance(2))
			bytes[at] = (uint8_t) unit_random(256);
		else
			memcpy(bytes + GX_MIN(at, size - 4) / 4 * 4, &extremes[unit_random(9)], 4);
	}
}

static GxBlob
damaged_blob(const GxBlob *blob)
{
	GxBuffer copy = {.sink.size = blob->size, .bytes = (uint8_t *) blob->bytes};
	GxBlob damaged;

	if (model_chance(50))
		copy.sink.size = unit_random(blob->size);
	damaged = unit_blob(&copy);
	damage((uint8_t *) damaged.bytes, damaged.size);
	return damaged;
}

static void
call_digest(void *table)
{
	for (int i = 0; i < ((ModelTable *) table)->nsegments; i++)
		gx_inverted_format.digest(&((ModelTable *) table)->segments[i]);
}

static void
call_merge(void *arg)
{
	const ModelTable *table = arg;
	GxBuffer out;

	gx_buffer_init(&out);
	gx_inverted_format.merge(table->segments, table->nsegments, 1 << 20, &out.sink);
}

static void
call_statistics(void *arg)
{
	const ModelTable *table = arg;
	const GxInvReader *readers = gx_inv_open(table->segments, table->nsegments);

	gx_inv_totals(readers, table->nsegments, BODY);
	for (uint32_t i = 0; i < table->nwords; i++)
		gx_inv_df(readers, table->nsegments, BODY, table->words[i].bytes, table->words[i].size);
}

static void
call_cost(void *arg)
{
	const GxJob *job = arg;

	gx_inv_cost(job->segments, job->nsegments, job->request, job->request_size);
}

static void
expect_clean(GxError error)
{
	CHECK(error == GX_OK || error == GX_ERROR_CORRUPT || error == GX_ERROR_INVALID ||
			  error == GX_ERROR_LIMIT || error == GX_ERROR_OUTDATED,
		  "error %d: %s", error, unit_message);
}

/* Returns how the CPU ended. The stream, which may be emulated and slow, gets some of the jobs. */
static GxError
run_everywhere(GxJob job)
{
	GxError error = unit_execute(NULL, (GxJob *[]){&job}, 1);

	expect_clean(error);
	gx_free(job.reply.bytes);
	expect_clean(unit_try(call_cost, &job));
	if (model_chance(8) && unit_stream() != NULL)
	{
		gx_buffer_init(&job.reply);
		expect_clean(unit_execute(unit_stream(), (GxJob *[]){&job}, 1));
	}
	return error;
}

/* Returns whether verifying the segments finds the damage. */
static bool
use_damaged_copy(ModelTable table, ModelBatch **batches)
{
	GxSegment *segment = &table.segments[unit_random(table.nsegments)];
	GxBlob *blob = segment->dead > 0 && model_chance(8) ? &segment->tombstones : &segment->data;
	GxError verdict;

	*blob = damaged_blob(blob);
	for (int i = 0; i < OUTPUTS; i++)
	{
		GxJob job = batches[i]->job;

		job.segments = table.segments;
		run_everywhere(job);
	}
	expect_clean(unit_try(call_statistics, &table));
	expect_clean(unit_try(call_merge, &table));
	verdict = unit_try(call_digest, &table);
	expect_clean(verdict);
	return verdict != GX_OK;
}

static void
damaged_segments(void)
{
	int found = 0;

	for (int round = 0; round < 10 * unit_scale(); round++)
	{
		ModelTable *table = model_table(1 + (uint32_t) unit_random(round % 2 ? 30 : 700), 4);
		ModelBatch *batches[OUTPUTS];

		for (int i = 0; i < OUTPUTS; i++)
			batches[i] = model_batch(table, (GxInvOutput) i, 8);
		for (int i = 0; i < 30; i++)
			found += use_damaged_copy(*table, batches);
	}
	CHECK(found > 100 * unit_scale(), "verifying finds only %d damaged segments", found);
}

static void
damaged_requests(void)
{
	ModelTable *table = model_table(400, 4);
	int refused = 0;

	for (int round = 0; round < 60 * unit_scale(); round++)
	{
		const ModelBatch *batch = model_batch(table, (GxInvOutput) (round % OUTPUTS), 2);

		for (int i = 0; i < 40; i++)
		{
			GxJob job = batch->job;
			uint8_t *request;

			if (model_chance(20))
				job.request_size = unit_random(job.request_size);
			job.request = request =
				memcpy(gx_alloc(job.request_size), job.request, job.request_size);
			damage(request, job.request_size);
			refused += run_everywhere(job) != GX_OK;
			gx_free(request);
		}
	}
	CHECK(refused > 600 * unit_scale(), "only %d requests are refused", refused);
}

static void
build_damaged_record(void *arg)
{
	static const GxInvSchema schema = {3, {GX_INV_STORED, GX_INV_KEY, GX_INV_VECTOR}};
	uint8_t *record = gx_alloc(256);
	uint8_t *at = gx_record_present(gx_record_null(record));
	void *builder = gx_inverted_format.begin(&schema);
	GxBuffer out;

	for (uint32_t position = 1; position < 6; position++)
		at = gx_record_token(at, "a long word", 9 + position % 2, position, 0);
	at = gx_record_bytes(gx_record_length(at, 5), "stored", 6);
	at = gx_record_bytes(gx_record_present(at), "key", 3);
	at = gx_record_scalar(gx_record_present(gx_record_number(gx_record_present(at), 1)), 7);
	damage(record, at - record);
	gx_inverted_format.add(builder, 1, memcpy(gx_alloc(at - record), record, at - record),
						   at - record);
	gx_buffer_init(&out);
	gx_inverted_format.finish(builder, &out.sink);

	*(bool *) arg = true;
	gx_inverted_format.digest(&(GxSegment){.data = unit_blob(&out), .rows = 1});
}

static void
damaged_records(void)
{
	for (int round = 0; round < 3000 * unit_scale(); round++)
	{
		bool built = false;
		GxError error = unit_try(build_damaged_record, &built);

		expect_clean(error);
		CHECK(!built || error == GX_OK, "a record that was accepted gives an unsound segment");
	}
}

int
main(void)
{
	RUN(damaged_segments);
	RUN(damaged_requests);
	RUN(damaged_records);
	return unit_finish();
}
