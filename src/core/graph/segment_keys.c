/*
 * segment_keys.c
 *	  Translates between strings, segments' ranks and a job's keys.
 */
#include "core/graph/segment_keys.h"

#define RANKS_PER_PIECE 16384

void
gx_graph_keys_open(GxGraphKeys *keys, const GxSegment *segments, int count)
{
	keys->readers = GX_NEW(GxGraphReader, count);
	keys->start = GX_NEW(GxKey, count + 1);
	keys->count = count;
	keys->start[0] = 0;
	for (int i = 0; i < count; i++)
	{
		gx_graph_open(&keys->readers[i], &segments[i]);
		keys->start[i + 1] = keys->start[i] + keys->readers[i].footer.strings;
	}
}

/* The key of a string that one of the first count segments holds; otherwise absent. */
static GxKey
key_among(const GxGraphKeys *keys, int count, GxGraphString string, GxKey absent)
{
	for (int i = 0; i < count; i++)
	{
		GxKey rank = gx_graph_rank(&keys->readers[i], string);

		if (rank >= 0)
			return keys->start[i] + rank;
	}
	return absent;
}

GxKey
gx_graph_key_of(const GxGraphKeys *keys, GxGraphString string)
{
	return key_among(keys, keys->count, string, -1);
}

GxGraphString
gx_graph_key_string(const GxGraphKeys *keys, GxKey key)
{
	int i = 0;

	if (key < 0 || key >= keys->start[keys->count])
		gx_fail(GX_ERROR_CORRUPT, "a graph segment refers to a string that it lacks");
	while (key >= keys->start[i + 1])
		i++;
	return gx_graph_string(&keys->readers[i], key - keys->start[i]);
}

/* What a segment's column stores for a key. For a string that the segment lacks, that is -1. */
static GxKey
stored_value(const GxGraphKeys *keys, int segment, int column, GxKey key)
{
	const GxGraphReader *reader = &keys->readers[segment];

	if ((reader->footer.schema.strings >> column & 1) == 0)
		return key;
	if (key < 0 || key >= keys->start[segment + 1])
		return -1;
	if (key >= keys->start[segment])
		return key - keys->start[segment];
	return gx_graph_rank(reader, gx_graph_key_string(keys, key));
}

uint32_t
gx_graph_keys_find(const GxGraphKeys *keys, int segment, GxKey source, uint32_t *first)
{
	return gx_graph_find(&keys->readers[segment], stored_value(keys, segment, GX_SOURCE, source),
						 first);
}

uint32_t
gx_graph_keys_find_edge(const GxGraphKeys *keys, int segment, const GxKey *ends, uint32_t *first)
{
	uint32_t count = gx_graph_keys_find(keys, segment, ends[GX_SOURCE], first);

	if (count == 0)
		return 0;
	return gx_graph_narrow(&keys->readers[segment],
						   stored_value(keys, segment, GX_TARGET, ends[GX_TARGET]), first, count);
}

/* Whether a segment's ranks are its keys. */
static bool
ranks_are_keys(const GxGraphKeys *keys, int segment)
{
	return keys->start[segment] == 0 || keys->readers[segment].footer.strings == 0;
}

void
gx_graph_keys_read(const GxGraphKeys *keys, int segment, uint32_t first, uint32_t count,
				   GxGraphRow *out)
{
	const GxGraphReader *reader = &keys->readers[segment];

	gx_graph_read(reader, first, count, out);
	if (ranks_are_keys(keys, segment))
		return;
	for (GxGraphRow *row = out; row < out + count; row++)
		for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
			if (gx_graph_is_string(row, reader->footer.schema, column))
				row->key[column] =
					key_among(keys, segment, gx_graph_string(reader, row->key[column]),
							  keys->start[segment] + row->key[column]);
}

/* The first rank from low on whose string is not below string, found by doubling steps. */
static GxKey
gallop(const GxGraphReader *reader, GxKey low, GxGraphString string)
{
	GxKey high = low;

	for (GxKey step = 1; high < reader->footer.strings &&
						 gx_graph_string_compare(gx_graph_string(reader, high), string) < 0;
		 step *= 2)
	{
		low = high + 1;
		high = GX_MIN(high + step, (GxKey) reader->footer.strings);
	}
	while (low < high)
	{
		GxKey middle = (low + high) / 2;

		if (gx_graph_string_compare(gx_graph_string(reader, middle), string) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

typedef struct Translation
{
	const GxGraphKeys *keys;
	int segment;
	GxKey *out;
} Translation;

/* Walks some of a segment's ranks beside each earlier dictionary. */
static void
translate_ranks(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Translation *work = arg;
	const GxGraphKeys *keys = work->keys;
	GxKey own = keys->start[work->segment];

	for (uint64_t rank = begin; rank < end; rank++)
		work->out[rank] = own + (GxKey) rank;
	for (int i = 0; i < work->segment; i++)
	{
		const GxGraphReader *earlier = &keys->readers[i];
		GxKey at = 0;

		for (uint64_t rank = begin; rank < end && at < earlier->footer.strings; rank++)
		{
			GxGraphString string;

			if (work->out[rank] < own)
				continue;
			string = gx_graph_string(&keys->readers[work->segment], (GxKey) rank);
			at = gallop(earlier, at, string);
			if (at < earlier->footer.strings &&
				gx_graph_string_compare(gx_graph_string(earlier, at), string) == 0)
				work->out[rank] = keys->start[i] + at++;
		}
	}
}

static void *
derive_translation(GxDerived *into, void *arg)
{
	Translation *work = arg;
	uint32_t strings = work->keys->readers[work->segment].footer.strings;

	work->out = gx_derived_alloc(into, strings * sizeof(GxKey));
	gx_parallel_for(strings, RANKS_PER_PIECE, translate_ranks, work);
	return work->out;
}

static void
check_blocks(void *reader, uint64_t begin, uint64_t end, int thread)
{
	for (uint64_t block = begin; block < end; block++)
		gx_graph_block(reader, (uint32_t) block);
}

GxGraphRows
gx_graph_rows(GxJob *job, const GxGraphKeys *keys, int segment)
{
	GxGraphReader *reader = &keys->readers[segment];
	const GxBlob *blob = &reader->segment->data;
	GxGraphRows rows = {gx_blob_at(blob, 0, blob->size), NULL, reader->footer};

	gx_parallel_for(GX_CEIL_DIV(rows.footer.rows, GX_GRAPH_BLOCK_ROWS), 8192, check_blocks, reader);
	if (!ranks_are_keys(keys, segment))
	{
		GxId *ids = GX_NEW(GxId, keys->count);
		GxDerivedKey key = {"string keys", ids, gx_graph_keys_sources(keys, segment, 1, ids)};
		Translation work = {keys, segment};

		rows.keys = gx_derive(job, &key, derive_translation, &work);
		gx_free(ids);
	}
	return rows;
}

int
gx_graph_keys_sources(const GxGraphKeys *keys, int first, int count, GxId *ids)
{
	bool strings = keys->start[first + count] > keys->start[first];
	int found = 0;

	for (int i = 0; i < first + count; i++)
		if (i >= first || (strings && keys->readers[i].footer.strings > 0))
			ids[found++] = keys->readers[i].segment->data.id;
	return found;
}
