/*
 * graph_segment_test.c
 *	  Graph segments give back the rows that went in, through building, merging and damage.
 */
#include "core/graph/segment/keys.h"
#include "graph_rows.h"
#include "unit.h"

#define MAX_SEGMENTS 5

/* Some segments and their rows. A row's TID holds its place in rows. */
typedef struct Sample
{
	GxGraphSchema schema;
	GxGraphRow *rows;
	bool *dead;
	uint32_t count;
	GxSegment segments[MAX_SEGMENTS];
	int nsegments;
} Sample;

static GxJob *
job_over(const GxSegment *segments, int count)
{
	GxJob *job = GX_NEW(GxJob, 1);

	*job = (GxJob){.service = GX_SERVICE_GRAPH, .segments = segments, .nsegments = count};
	return job;
}

static GxTid
tid_of(uint32_t place)
{
	return GX_TID(place / 200 * 70001, place % 200 + 1);
}

static uint32_t
place_of(GxTid tid)
{
	return GX_TID_BLOCK(tid) / 70001 * 200 + GX_TID_OFFSET(tid) - 1;
}

static GxKey
random_key(int style, uint64_t range)
{
	uint64_t value = unit_random(4) == 0 ? unit_random(3) : unit_random(range);

	if (style == 0)
		return (GxKey) value;
	if (style == 1)
		return (GxKey) gx_mix(value);
	return value % 2 == 0 ? INT64_MIN + (GxKey) (value / 2) : INT64_MAX - (GxKey) (value / 2);
}

static Sample
random_sample(uint32_t most_rows)
{
	Sample sample = {.schema.columns = 2 + unit_random(2),
					 .nsegments = 1 + unit_random(MAX_SEGMENTS)};
	uint64_t range = 1 + unit_random(most_rows);
	int style = (int) unit_random(3);
	bool nulls = unit_random(2);

	sample.schema.strings = unit_random(2) * unit_random(1 << sample.schema.columns);
	sample.rows = GX_NEW_ZERO(GxGraphRow, (size_t) most_rows * MAX_SEGMENTS);
	sample.dead = GX_NEW_ZERO(bool, (size_t) most_rows *MAX_SEGMENTS);
	for (int i = 0; i < sample.nsegments; i++)
	{
		uint32_t count = 1 + unit_random(unit_random(4) == 0 ? 3 : most_rows);
		GxGraphRow *rows = sample.rows + sample.count;

		for (GxGraphRow *row = rows; row < rows + count; row++)
		{
			row->tid = tid_of(sample.count++);
			for (int column = 0; column < sample.schema.columns; column++)
				if (nulls && unit_random(6) == 0)
					row->nulls |= 1 << column;
				else
					row->key[column] = random_key(style, range);
		}
		sample.segments[i] = unit_graph_segment_of(rows, count, sample.schema);
	}
	return sample;
}

static GxKey
expected_key(const Sample *sample, const GxGraphKeys *keys, const GxGraphRow *row, int column)
{
	GxGraphString string;
	GxKey key;

	if (!gx_graph_is_string(row, sample->schema, column))
		return row->key[column];
	string = unit_graph_string(row->key[column]);
	key = gx_graph_key_of(keys, string);
	CHECK(gx_graph_string_compare(gx_graph_key_string(keys, key), string) == 0, "wrong string");
	return key;
}

/* Checks that the segments hold exactly the sample's live rows, by each way of reading. */
static void
check_rows(GxJob *job, const Sample *sample)
{
	bool *seen = GX_NEW_ZERO(bool, sample->count);
	GxGraphKeys keys;

	gx_graph_keys_open(&keys, job->segments, job->nsegments);
	for (int i = 0; i < job->nsegments; i++)
	{
		GxGraphRows rows = gx_graph_rows(job, &keys, i);
		GxGraphRow *lazy = GX_NEW(GxGraphRow, rows.footer.rows);

		gx_graph_keys_read(&keys, i, 0, rows.footer.rows, lazy);
		for (uint32_t number = 0; number < rows.footer.rows; number++)
		{
			GxGraphRow row = gx_graph_row(&rows, number);
			uint32_t place = place_of(row.tid);
			uint32_t first;
			uint32_t count;
			GxTid tid;

			gx_graph_format.tids(&job->segments[i], number, 1, &tid);
			CHECK(tid == row.tid && memcmp(&row, &lazy[number], sizeof(row)) == 0,
				  "readers differ");
			CHECK(place < sample->count && !seen[place], "unexpected row");
			seen[place] = true;
			CHECK(row.nulls == sample->rows[place].nulls, "wrong NULLs");
			for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
				CHECK(row.key[column] == expected_key(sample, &keys, &sample->rows[place], column),
					  "wrong key in column %d", column);
			if (number >= rows.footer.edges)
				continue;
			count = gx_graph_keys_find(&keys, i, row.key[GX_SOURCE], &first);
			CHECK(number - first < count && first + count <= rows.footer.edges &&
					  lazy[first].key[GX_SOURCE] == row.key[GX_SOURCE] &&
					  lazy[first + count - 1].key[GX_SOURCE] == row.key[GX_SOURCE],
				  "wrong neighbours");
			count = gx_graph_keys_find_edge(&keys, i, row.key, &first);
			CHECK(number - first < count && lazy[first].key[GX_TARGET] == row.key[GX_TARGET] &&
					  lazy[first + count - 1].key[GX_TARGET] == row.key[GX_TARGET],
				  "wrong edge");
		}
	}
	for (uint32_t place = 0; place < sample->count; place++)
		CHECK(seen[place] != sample->dead[place], "row %u is lost or revived", place);
}

static void
delete_rows(Sample *sample, GxSegment *segment, uint64_t percent)
{
	size_t size = GX_BITMAP_WORDS(segment->rows) * 8;
	GxBuffer bitmap;

	gx_buffer_init(&bitmap);
	memset(gx_buffer_extend(&bitmap, size), 0, size);
	for (uint32_t number = 0; number < segment->rows; number++)
		if (unit_random(100) < percent)
		{
			GxTid tid;

			gx_graph_format.tids(segment, number, 1, &tid);
			sample->dead[place_of(tid)] = true;
			gx_bit_set((uint64_t *) bitmap.bytes, number);
			segment->dead++;
		}
	segment->tombstones = unit_blob(&bitmap);
}

/* Merges segments without dead rows in parts, and compares the result with a whole merge. */
static void
check_parts(const Sample *sample)
{
	int count = sample->nsegments;
	int nparts = 1 + (int) unit_random(9);
	GxSegment *inputs = GX_NEW_ZERO(GxSegment, count + nparts);
	GxBlob *parts = GX_NEW(GxBlob, nparts);
	GxSegment joined = {.rows = sample->count};
	GxSegment merged = joined;
	GxGraphReader readers[2];
	GxBuffer out;

	memcpy(inputs, sample->segments, count * sizeof(GxSegment));
	for (int part = 0; part < 2 * nparts; part++)
	{
		gx_buffer_init(&out);
		(part < nparts ? gx_graph_format.prepare_part : gx_graph_format.merge_part)(
			inputs, count, part % nparts, nparts, &out.sink);
		*(part < nparts ? &inputs[count + part].data : &parts[part - nparts]) = unit_blob(&out);
	}
	gx_buffer_init(&out);
	gx_graph_format.join_parts(inputs, count, parts, nparts, &out.sink);
	joined.data = unit_blob(&out);
	gx_buffer_init(&out);
	gx_graph_format.merge(inputs, count, 1 << 20, &out.sink);
	merged.data = unit_blob(&out);

	check_rows(job_over(&joined, 1), sample);
	CHECK(gx_graph_format.digest(&joined) == gx_graph_format.digest(&merged), "digests differ");
	gx_graph_open(&readers[0], &joined);
	gx_graph_open(&readers[1], &merged);

	/* Repeated edges may fall in other blocks, which changes their sizes. */
	readers[0].footer.directory = readers[1].footer.directory;
	CHECK(memcmp(&readers[0].footer, &readers[1].footer, sizeof(GxGraphFooter)) == 0,
		  "footers differ");
}

static void
check_build_and_merge(uint32_t most_rows)
{
	Sample sample = random_sample(most_rows);
	GxJob *job = job_over(sample.segments, sample.nsegments);
	GxSegment merged = {0};
	uint64_t digest = 0;
	GxBuffer out;

	check_rows(job, &sample);
	check_parts(&sample);
	for (int i = 0; i < sample.nsegments; i++)
	{
		delete_rows(&sample, &sample.segments[i], 50 * unit_random(3));
		digest += gx_graph_format.digest(&sample.segments[i]);
		merged.rows += sample.segments[i].rows - sample.segments[i].dead;
	}
	gx_buffer_init(&out);
	gx_graph_format.merge(sample.segments, sample.nsegments, 1 << 20, &out.sink);
	merged.data = unit_blob(&out);
	CHECK(gx_graph_format.digest(&merged) == digest, "merging changed the digest");
	check_rows(job_over(&merged, 1), &sample);
}

static void
small_segments_keep_their_rows(void)
{
	for (int round = 0; round < 100 * unit_scale(); round++)
		check_build_and_merge(400);
}

static void
large_segments_keep_their_rows(void)
{
	for (int round = 0; round < 2 * unit_scale(); round++)
		check_build_and_merge(50000);
}

static void
keys_do_not_depend_on_smaller_segments(void)
{
	static const GxGraphRow rows[] = {{{1, 2}}, {{2, 3}}, {{3, 4}}, {{4, 5}}, {{9, 5}}, {{8, 7}}};
	GxGraphSchema schema = {2, GX_GRAPH_ENDS};
	GxSegment large = unit_graph_segment_of(rows, 3, schema);
	GxSegment medium = unit_graph_segment_of(rows + 3, 2, schema);
	GxSegment segments[] = {unit_graph_segment_of(rows + 5, 1, schema), large, medium};
	GxGraphKeys with;
	GxGraphKeys without;
	GxId ids[3];

	gx_graph_keys_open(&with, segments, 3);
	gx_graph_keys_open(&without, segments + 1, 2);
	CHECK(gx_graph_key_of(&with, unit_graph_string(9)) ==
			  gx_graph_key_of(&without, unit_graph_string(9)),
		  "a key moved");
	CHECK(gx_graph_keys_origins(&with, 2, ids) == 2, "wrong sources");
}

static void
random_edges_take_under_seven_bytes(void)
{
	uint32_t count = 200000;
	GxGraphRow *rows = GX_NEW_ZERO(GxGraphRow, count);
	uint64_t size;

	for (uint32_t i = 0; i < count; i++)
		rows[i] = (GxGraphRow){{unit_random(count / 16), unit_random(1 << 22)},
							   GX_TID(unit_random(300000), 1 + unit_random(226))};
	size = unit_graph_segment(rows, count, 2).data.size;
	CHECK(size < 7 * count, "%.2f bytes a row", (double) size / count);
}

static void
read_everything(void *arg)
{
	Sample *sample = arg;
	GxJob *job = job_over(sample->segments, sample->nsegments);
	volatile GxKey sum = 0;
	GxGraphKeys keys;
	GxBuffer out;

	gx_graph_keys_open(&keys, sample->segments, sample->nsegments);
	for (int i = 0; i < sample->nsegments; i++)
	{
		GxGraphRows rows = gx_graph_rows(job, &keys, i);

		for (uint32_t number = 0, first; number < rows.footer.rows; number++)
			sum ^= gx_graph_keys_find(&keys, i, gx_graph_row(&rows, number).key[GX_SOURCE], &first);
	}
	gx_buffer_init(&out);
	gx_graph_format.merge(sample->segments, sample->nsegments, 1 << 20, &out.sink);
	for (int i = 0; i < sample->nsegments; i++)
		gx_graph_format.digest(&sample->segments[i]);
}

static void
damage_is_reported_or_harmless(void)
{
	int reported = 0;

	for (int round = 0; round < 600 * unit_scale(); round++)
	{
		Sample sample = random_sample(200);
		GxBlob *blob = &sample.segments[unit_random(sample.nsegments)].data;
		uint64_t reach = unit_random(2) ? blob->size : GX_MIN(blob->size, 160);
		GxBuffer copy;
		GxError error;

		gx_buffer_init(&copy);
		gx_sink_write(&copy.sink, blob->bytes, blob->size);
		for (uint64_t flips = 1 + unit_random(4); flips > 0; flips--)
			copy.bytes[blob->size - 1 - unit_random(reach)] ^= 1 + unit_random(255);
		*blob = unit_blob(&copy);
		error = unit_try(read_everything, &sample);
		CHECK(error == GX_OK || error == GX_ERROR_CORRUPT, "error %d", error);
		reported += error == GX_ERROR_CORRUPT;
	}
	CHECK(reported > 200, "only %d were reported", reported);
}

int
main(void)
{
	RUN(small_segments_keep_their_rows);
	RUN(large_segments_keep_their_rows);
	RUN(keys_do_not_depend_on_smaller_segments);
	RUN(random_edges_take_under_seven_bytes);
	RUN(damage_is_reported_or_harmless);
	return unit_finish();
}
