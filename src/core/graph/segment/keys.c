/*
 * keys.c
 *	  Translates between strings, segments' ranks and a job's keys.
 */
#include "core/graph/segment/keys.h"

#define RANKS_PER_PIECE 16384

void
gx_graph_keys_open(GxGraphKeys *keys, const GxSegment *segments, int count)
{
	GxKey start = 0;

	*keys = (GxGraphKeys){GX_NEW(GxGraphReader, count), GX_NEW_ZERO(GxKey, count), count,
						  GX_NEW(int, count)};
	for (int i = 0; i < count; i++)
	{
		int place = keys->ndictionaries;

		gx_graph_open(&keys->readers[i], &segments[i]);
		if (keys->readers[i].footer.strings == 0)
			continue;
		for (; place > 0 && segments[keys->dictionaries[place - 1]].rows < segments[i].rows;
			 place--)
			keys->dictionaries[place] = keys->dictionaries[place - 1];
		keys->dictionaries[place] = i;
		keys->ndictionaries++;
	}
	for (int place = 0; place < keys->ndictionaries; place++)
	{
		keys->start[keys->dictionaries[place]] = start;
		start += keys->readers[keys->dictionaries[place]].footer.strings;
	}
}

/* Whether there is a place-th dictionary, and it starts below a key. */
static bool
starts_below(const GxGraphKeys *keys, int place, GxKey limit)
{
	return place < keys->ndictionaries && keys->start[keys->dictionaries[place]] < limit;
}

/* The key of a string in the dictionaries that start below limit, or else absent. */
static GxKey
key_below(const GxGraphKeys *keys, GxKey limit, GxGraphString string, GxKey absent)
{
	for (int place = 0; starts_below(keys, place, limit); place++)
	{
		GxKey rank = gx_graph_rank(&keys->readers[keys->dictionaries[place]], string);

		if (rank >= 0)
			return keys->start[keys->dictionaries[place]] + rank;
	}
	return absent;
}

GxKey
gx_graph_key_of(const GxGraphKeys *keys, GxGraphString string)
{
	return key_below(keys, INT64_MAX, string, -1);
}

GxGraphString
gx_graph_key_string(const GxGraphKeys *keys, GxKey key)
{
	for (int place = 0; place < keys->ndictionaries; place++)
	{
		int segment = keys->dictionaries[place];

		if ((uint64_t) key - keys->start[segment] < keys->readers[segment].footer.strings)
			return gx_graph_string(&keys->readers[segment], key - keys->start[segment]);
	}
	gx_fail(GX_ERROR_CORRUPT, "a graph segment refers to a string that it lacks");
}

/* What a segment's column stores for a key. For a string that the segment lacks, that is -1. */
static GxKey
stored_value(const GxGraphKeys *keys, int segment, int column, GxKey key)
{
	const GxGraphReader *reader = &keys->readers[segment];

	if ((reader->footer.schema.strings >> column & 1) == 0)
		return key;
	if (key < 0 || key >= keys->start[segment] + reader->footer.strings)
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

void
gx_graph_keys_read(const GxGraphKeys *keys, int segment, uint32_t first, uint32_t count,
				   GxGraphRow *out)
{
	const GxGraphReader *reader = &keys->readers[segment];

	gx_graph_read(reader, first, count, out);
	if (keys->start[segment] == 0)
		return;
	for (GxGraphRow *row = out; row < out + count; row++)
		for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
			if (gx_graph_is_string(row, reader->footer.schema, column))
				row->key[column] =
					key_below(keys, keys->start[segment], gx_graph_string(reader, row->key[column]),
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
	for (int place = 0; starts_below(keys, place, own); place++)
	{
		int i = keys->dictionaries[place];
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

/* Walks some of a segment's ranks beside every dictionary. */
static void
place_ranks(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Translation *work = arg;
	const GxGraphKeys *keys = work->keys;

	for (int place = 0; place < keys->ndictionaries; place++)
	{
		GxKey below = 0;

		for (uint64_t rank = begin; rank < end; rank++)
		{
			below = gallop(&keys->readers[keys->dictionaries[place]], below,
						   gx_graph_string(&keys->readers[work->segment], (GxKey) rank));
			work->out[rank] = place == 0 ? gx_string_place(below, 0) : work->out[rank] + below;
		}
	}
}

/* The keys of all dictionaries but the first. */
static size_t
count_later_keys(const GxGraphKeys *keys)
{
	int last = keys->dictionaries[keys->ndictionaries - 1];

	return keys->start[last] + keys->readers[last].footer.strings -
		   keys->start[keys->dictionaries[1]];
}

static void *
derive_order(GxDerived *into, void *arg)
{
	const GxGraphKeys *keys = arg;
	GxKey *places = gx_derived_alloc(into, count_later_keys(keys) * sizeof(GxKey));
	Translation work = {keys, .out = places};

	for (int place = 1; place < keys->ndictionaries; place++)
	{
		uint32_t strings = keys->readers[work.segment = keys->dictionaries[place]].footer.strings;

		gx_parallel_for(strings, RANKS_PER_PIECE / 8, place_ranks, &work);
		work.out += strings;
	}
	return places;
}

const GxKey *
gx_graph_keys_order(GxJob *job, const GxGraphKeys *keys, size_t *count)
{
	GxId *ids = GX_NEW(GxId, keys->count);
	int last = keys->dictionaries[keys->ndictionaries - 1];
	GxDerivedKey key = {"string order", ids, gx_graph_keys_origins(keys, last, ids)};

	GX_ASSERT(keys->ndictionaries > 1);
	*count = count_later_keys(keys);
	if (*count >= UINT32_MAX)
		gx_fail(GX_ERROR_LIMIT, "a graph has too many strings to put them in order");
	key.series = ids[0];
	return gx_derive(job, &key, derive_order, (void *) keys);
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
	if (keys->start[segment] > 0)
	{
		GxId *ids = GX_NEW(GxId, keys->count);
		GxDerivedKey key = {"string keys", ids, gx_graph_keys_origins(keys, segment, ids)};
		Translation work = {keys, segment};

		rows.keys = gx_derive(job, &key, derive_translation, &work);
		gx_free(ids);
	}
	return rows;
}

int
gx_graph_keys_origins(const GxGraphKeys *keys, int segment, GxId *ids)
{
	int found = 0;

	for (; starts_below(keys, found, keys->start[segment]); found++)
		ids[found] = keys->readers[keys->dictionaries[found]].segment->data.id;
	ids[found] = keys->readers[segment].segment->data.id;
	return found + 1;
}
