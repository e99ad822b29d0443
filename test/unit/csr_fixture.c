/*
 * csr_fixture.c
 *	  Stores given rows as segments, tombstones and masks, and opens them on each device.
 */
#include "csr_fixture.h"
#include "engine/cache.h"
#include "gpu.h"
#include "graph_rows.h"
#include "unit.h"

#define ROWS_PER_PAGE 50
#define MAX_PART_SEGMENTS 5

/* A stream always reports a megabyte of room. Under a lower limit, the builder hears the truth. */
#define SCANT_LIMIT (1 << 20)

void
fixture_add(FixtureRelation *relation, GxKey source, GxKey target, bool hidden)
{
	uint32_t row = relation->count++;

	if ((row & (row - 1)) == 0)
	{
		relation->rows = gx_realloc(relation->rows, (2 * row + 1) * sizeof(GxGraphRow));
		relation->hidden = gx_realloc(relation->hidden, 2 * row + 1);
	}
	relation->rows[row] = (GxGraphRow){{source, target}};
	relation->hidden[row] = hidden;
	relation->schema.columns = GX_MAX(relation->schema.columns, 2);
}

/* A segment of some of a partition's rows, in which those marked dead have tombstones. */
static GxSegment
make_segment(const GxGraphRow *rows, uint32_t count, const FixtureRelation *relation,
			 const bool *dead)
{
	GxSegment segment =
		(relation->includes_label ? unit_graph_segment_including
								  : unit_graph_segment_of)(rows, count, relation->schema);
	size_t size = GX_BITMAP_WORDS(count) * sizeof(uint64_t);
	GxTid *tids = GX_NEW(GxTid, count);
	GxBuffer bitmap;

	gx_buffer_init(&bitmap);
	memset(gx_buffer_extend(&bitmap, size), 0, size);
	gx_graph_format.tids(&segment, 0, count, tids);
	for (uint32_t i = 0; i < count; i++)
		if (dead[GX_TID_BLOCK(tids[i]) * ROWS_PER_PAGE + GX_TID_OFFSET(tids[i]) - 1])
		{
			gx_bit_set((uint64_t *) bitmap.bytes, i);
			segment.dead++;
		}
	if (segment.dead > 0)
		segment.tombstones = unit_blob(&bitmap);
	return segment;
}

/* A bit for each offset of a page whose row has a flag. */
static uint64_t
bits_of_page(const bool *flags, uint32_t count, uint32_t block)
{
	uint64_t bits = 0;

	for (uint32_t i = 0; i < ROWS_PER_PAGE && block * ROWS_PER_PAGE + i < count; i++)
		bits |= (uint64_t) flags[block * ROWS_PER_PAGE + i] << (i + 1);
	return bits;
}

/* Rows at the end of the table that are all alike lie past the part's last page. */
static GxSettledMask *
make_settled(const bool *masked, uint32_t count)
{
	uint32_t blocks = GX_CEIL_DIV(count, ROWS_PER_PAGE);
	GxSettledMask *mask =
		gx_alloc_zero(sizeof(GxSettledMask) + (3 * blocks + 2) * sizeof(uint64_t));
	uint64_t *uncertain = (uint64_t *) (mask + 1);
	uint32_t shown = count;
	bool open_ended = count % 2;
	uint64_t words;

	while (shown > 0 && masked[shown - 1] != open_ended)
		shown--;
	mask->blocks = GX_CEIL_DIV(shown, ROWS_PER_PAGE);
	mask->shown = open_ended ? GX_ALL_PAGES : count % 4 == 0 ? 0 : mask->blocks;
	mask->page_words = 1;
	words = GX_BITMAP_WORDS(mask->blocks);
	for (uint32_t block = 0; block < mask->blocks; block++)
	{
		uint64_t hidden = bits_of_page(masked, count, block);

		if (block % 64 == 0)
			uncertain[words + block / 64] = mask->nuncertain;
		if (block < mask->shown ? hidden != 0 : gx_popcount(hidden) < ROWS_PER_PAGE)
		{
			gx_bit_set(uncertain, block);
			uncertain[2 * words + mask->nuncertain++] = ~hidden;
		}
	}
	mask->size = sizeof(GxSettledMask) +
				 (mask->nuncertain == 0 ? 0 : 2 * words + mask->nuncertain) * sizeof(uint64_t);
	return mask;
}

/* Recent pages correct the settled part, which may say anything of a dead row. */
static GxSpan
append_mask(GxJob *job, GxBuffer *request, const FixtureRelation *relation, const FixturePart *part)
{
	uint32_t blocks = GX_CEIL_DIV(part->count, ROWS_PER_PAGE);
	GxPageMask *mask = gx_page_mask_of(make_settled(part->settled, part->count));
	uint64_t *recent = GX_NEW(uint64_t, 2 * blocks);
	uint32_t nrecent = 0;

	for (uint32_t block = 0; block < blocks; block++)
	{
		uint64_t hidden = bits_of_page(relation->hidden + part->first, part->count, block);
		uint64_t wrong = hidden ^ bits_of_page(part->settled, part->count, block);

		if ((wrong & ~bits_of_page(part->dead, part->count, block)) == 0)
			continue;
		recent[2 * nrecent] = block;
		recent[2 * nrecent++ + 1] = hidden == 0 ? GX_ALL_ROWS : ~hidden & ~GX_ALL_ROWS;
	}
	gx_page_mask_set_recent(mask, recent, nrecent, 1);
	mask->resident = part->count % 3 != 0;
	if (mask->resident)
		((GxBlob *) job->masks)[job->nmasks++] = gx_page_mask_blob(mask);
	return gx_message_append_mask(request, mask);
}

/* Makes a settled part that is right but for one row in so many, or with 0 for all. */
static void
settle(const FixtureRelation *relation, FixturePart *part, uint64_t errors)
{
	for (uint32_t i = 0; i < part->count; i++)
		part->settled[i] = part->dead[i] ? unit_random(2) == 0 && errors != 0
										 : relation->hidden[part->first + i] !=
											   (errors != 0 && unit_random(errors) == 0);
}

static FixturePart
make_part(Fixture *fixture, FixtureRelation *relation, uint32_t first, uint32_t count)
{
	GxJob *job = &fixture->job;
	FixturePart part = {{job->nsegments}, first, count, GX_NEW(bool, count), GX_NEW(bool, count)};
	GxGraphRow *rows = relation->rows + first;
	uint64_t manner = unit_random(3);

	for (uint32_t i = 0; i < count; i++)
	{
		rows[i].tid = GX_TID(i / ROWS_PER_PAGE, i % ROWS_PER_PAGE + 1);
		part.dead[i] = relation->hidden[first + i] && (manner < 2 ? manner : unit_random(2)) != 0;
	}
	settle(relation, &part, unit_random(2) * 60);
	for (uint32_t done = 0, size; done < count; done += size)
	{
		size = count - done;
		part.stored.nsegments++;
		if (fixture->large > 0)
			size = GX_MIN(size, fixture->large);
		else if (part.stored.nsegments < MAX_PART_SEGMENTS && unit_random(4) > 0)
			size -= unit_random(unit_random(3) > 0 ? size / 9 : size);
		((GxSegment *) job->segments)[job->nsegments++] =
			make_segment(rows + done, size, relation, part.dead);
	}
	return part;
}

static void
write_request(Fixture *fixture)
{
	GxRelation relations[FIXTURE_RELATIONS];
	GxBuffer request;
	GxSpan span;

	gx_graph_request_init(&request);
	fixture->job.masks = GX_NEW(GxBlob, FIXTURE_RELATIONS * FIXTURE_PARTS);
	fixture->job.nmasks = 0;
	for (uint32_t r = 0; r < fixture->nrelations; r++)
	{
		const FixtureRelation *relation = &fixture->relations[r];
		GxRelationPart parts[FIXTURE_PARTS];

		for (int p = 0; p < FIXTURE_PARTS; p++)
		{
			parts[p] = relation->parts[p].stored;
			parts[p].mask = append_mask(&fixture->job, &request, relation, &relation->parts[p]);
		}
		relations[r] =
			(GxRelation){gx_message_append(&request, parts, FIXTURE_PARTS, sizeof(GxRelationPart)),
						 relation->vertices};
	}
	span = gx_message_append(&request, relations, fixture->nrelations, sizeof(GxRelation));
	gx_graph_request(&request)->relations = span;
	gx_graph_request(&request)->flags = fixture->flags;
	fixture->job.request = request.bytes;
	fixture->job.request_size = request.sink.size;
}

void
fixture_finish(Fixture *fixture)
{
	fixture->job = (GxJob){
		GX_SERVICE_GRAPH, GX_NEW(GxSegment, FIXTURE_RELATIONS * FIXTURE_PARTS * MAX_PART_SEGMENTS)};
	for (uint32_t r = 0; r < fixture->nrelations; r++)
	{
		FixtureRelation *relation = &fixture->relations[r];
		uint32_t cut = fixture->large == 0 && unit_random(4) == 0 ? unit_random(relation->count)
																  : relation->count;

		relation->parts[0] = make_part(fixture, relation, 0, cut);
		relation->parts[1] = make_part(fixture, relation, cut, relation->count - cut);
	}
	write_request(fixture);
}

static void
change_part(const Fixture *fixture, FixtureRelation *relation, FixturePart *part)
{
	bool *hidden = relation->hidden + part->first;

	if (part->stored.nsegments > 1 && unit_random(3) == 0)
	{
		uint32_t rows =
			fixture->job.segments[part->stored.first_segment + --part->stored.nsegments].rows;

		part->count -= rows;
		memset(hidden + part->count, true, rows);
	}
	for (uint64_t flips = part->count > 0 ? unit_random(6) : 0; flips > 0; flips--)
	{
		uint64_t row = unit_random(part->count);

		hidden[row] = !hidden[row] || part->dead[row];
	}
	if (unit_random(8) == 0)
		settle(relation, part, unit_random(2) * 60);
}

void
fixture_next_snapshot(Fixture *fixture)
{
	for (uint32_t r = 0; r < fixture->nrelations; r++)
		for (int p = 0; p < FIXTURE_PARTS; p++)
			change_part(fixture, &fixture->relations[r], &fixture->relations[r].parts[p]);
	write_request(fixture);
}

typedef struct Attempt
{
	GxJob *job;
	GxCudaStream *stream;
	void (*body)(GxCsr *csr, void *arg);
	void *arg;
} Attempt;

static size_t
scant_room(GxCsrDevice *device)
{
	return gx_gpu_usage().limit / 4;
}

static void
open_and_run(void *arg)
{
	Attempt *attempt = arg;
	GxCsrDevice *device = attempt->stream == NULL ? gx_csr_cpu() : gx_csr_gpu(attempt->stream);

	device->counters = attempt->stream == NULL ? &gx_counters_cpu : &gx_counters_gpu;
	if (attempt->stream != NULL && gx_gpu_usage().limit < SCANT_LIMIT)
		device->room = scant_room;
	attempt->body(gx_csr_open(attempt->job, attempt->job->request, device), attempt->arg);
}

GxError
fixture_try(Fixture *fixture, GxCudaStream *stream, void (*body)(GxCsr *csr, void *arg), void *arg)
{
	Attempt attempt = {&fixture->job, stream, body, arg};
	GxTraffic traffic;
	GxScope scope;
	bool sound;

	if (stream != NULL)
		gx_stream_begin(stream, fixture->mode);
	gx_scope_begin(&scope, NULL);
	gx_scope_run(&scope, open_and_run, &attempt);

	/* As in the engine, the stream ends first: what it has pinned is noted in the job's memory. */
	sound = stream == NULL || gx_stream_end(stream, &traffic) == NULL;
	gx_cache_release(&scope);
	gx_scope_end(&scope);
	CHECK(sound, "the GPU broke");
	return scope.error;
}

void
fixture_under_limit(size_t bytes, void (*test)(void))
{
	uint64_t limit = gx_gpu_usage().limit;

	gx_gpu_set_limit(bytes);
	gx_gpu_tidy();
	gx_gpu_set_limit(bytes); /* starts the peak afresh */
	test();
	gx_gpu_set_limit(limit);
}

void
fixture_run(Fixture *fixture, void (*body)(GxCsr *csr, void *arg), void *arg)
{
	GxError error = fixture_try(fixture, NULL, body, arg);

	CHECK(error == GX_OK, "error %d on the CPU", error);
	if (unit_stream() != NULL)
		error = fixture_try(fixture, unit_stream(), body, arg);
	CHECK(error == GX_OK, "error %d on the GPU", error);
}
