/*
 * segment.c
 *	  Reads and verifies graph segments.
 */
#include "core/graph/segment/write.h"

static void
require(bool sound, const char *part)
{
	if (!sound)
		gx_fail(GX_ERROR_CORRUPT, "a graph segment's %s is damaged", part);
}

static uint32_t
block_count(uint32_t rows)
{
	return GX_CEIL_DIV(rows, GX_GRAPH_BLOCK_ROWS);
}

void
gx_graph_open(GxGraphReader *reader, const GxSegment *segment)
{
	const GxBlob *blob = &segment->data;
	GxGraphFooter *footer = &reader->footer;
	uint64_t blocks = block_count(segment->rows);
	uint64_t tail = blocks * sizeof(GxGraphEntry) +
					GX_CEIL_DIV(blocks, GX_GRAPH_SUMMARY_BLOCKS) * sizeof(GxKey) + sizeof(*footer);

	require(blob->size >= tail && blob->size % 8 == 0, "size");
	reader->segment = segment;
	memcpy(footer, gx_blob_at(blob, blob->size - sizeof(*footer), sizeof(*footer)),
		   sizeof(*footer));
	require(footer->magic == GX_GRAPH_MAGIC && footer->rows == segment->rows &&
				footer->edges <= footer->rows && footer->directory == blob->size - tail &&
				footer->offsets % 8 == 0 && footer->offsets < footer->directory &&
				footer->strings < (footer->directory - footer->offsets) / 8 &&
				footer->schema.columns >= 2 && footer->schema.columns <= GX_GRAPH_COLUMNS &&
				footer->schema.strings >> footer->schema.columns == 0 &&
				footer->included.count <= GX_GRAPH_MAX_INCLUDED &&
				footer->included.strings >> footer->included.count == 0,
			"footer");
}

static const GxGraphEntry *
directory_entries(const GxGraphReader *reader, uint32_t first, uint32_t count)
{
	return gx_blob_at(&reader->segment->data,
					  reader->footer.directory + first * sizeof(GxGraphEntry),
					  count * sizeof(GxGraphEntry));
}

/* The first count sources of the directory's summary. */
static const GxKey *
summary(const GxGraphReader *reader, uint32_t count)
{
	return gx_blob_at(&reader->segment->data,
					  reader->footer.directory +
						  block_count(reader->footer.rows) * sizeof(GxGraphEntry),
					  count * sizeof(GxKey));
}

GX_HOT const GxGraphBlock *
gx_graph_block(const GxGraphReader *reader, uint32_t number)
{
	const GxBlob *blob = &reader->segment->data;
	uint64_t offset;
	const GxGraphBlock *block;
	bool sound;

	require(number < block_count(reader->footer.rows), "row count");
	offset = directory_entries(reader, number, 1)->offset;
	require(offset % 8 == 0, "directory");
	block = gx_blob_at(blob, offset, sizeof(GxGraphBlock));
	sound = (block->runs[0] & 1) != 0;
	for (int field = 0; field < GX_GRAPH_FIELDS; field++)
		sound &= block->width[field] <= 64;
	require(sound, "block");
	gx_blob_at(blob, offset + sizeof(GxGraphBlock), gx_graph_fields_size(block));
	return block;
}

const GxIncludedBlock *
gx_graph_included_block(const GxGraphReader *reader, uint32_t number, int column)
{
	const GxBlob *blob = &reader->segment->data;
	const GxGraphBlock *block = gx_graph_block(reader, number);
	uint64_t offset =
		(uint64_t) ((const uint8_t *) (block + 1) - blob->bytes) + gx_graph_fields_size(block);

	require(column < reader->footer.included.count, "list of columns");
	for (;;)
	{
		const GxIncludedBlock *included = gx_blob_at(blob, offset, sizeof(GxIncludedBlock));
		uint64_t size = sizeof(GxIncludedBlock) + included->width * (GX_GRAPH_BLOCK_ROWS / 8);

		require(included->width <= 64, "block");
		if (column-- == 0)
			return gx_blob_at(blob, offset, size);
		offset += size;
	}
}

void
gx_graph_read_included(const GxGraphReader *reader, uint32_t first, uint32_t count,
					   GxIncludedRow *out)
{
	uint32_t slot = first % GX_GRAPH_BLOCK_ROWS;

	GX_ASSERT(slot + count <= GX_GRAPH_BLOCK_ROWS);
	for (uint32_t i = 0; i < count; i++)
		out[i].nulls = 0;
	for (int column = 0; column < reader->footer.included.count; column++)
	{
		const GxIncludedBlock *block =
			gx_graph_included_block(reader, first / GX_GRAPH_BLOCK_ROWS, column);

		for (uint32_t i = 0; i < count; i++)
		{
			out[i].nulls |= (uint64_t) gx_bit_test(block->nulls, slot + i) << column;
			out[i].values[column] = gx_included_value(block, slot + i);
		}
	}
}

/* gx_graph_block_row for consecutive slots, a field at a time. */
GX_HOT static void
unpack_rows(const GxGraphBlock *restrict block, uint32_t slot, uint32_t count,
			GxGraphRow *restrict out)
{
	uint32_t run = gx_graph_run_of(block, slot) - gx_bit_test(block->runs, slot);

	for (uint32_t i = 0; i < count; i++)
	{
		run += gx_bit_test(block->runs, slot + i);
		out[i].key[GX_SOURCE] = (GxKey) gx_graph_field(block, GX_SOURCE, run);
	}
	for (uint32_t i = 0; i < count; i++)
	{
		out[i].key[GX_TARGET] = (GxKey) gx_graph_field(block, GX_TARGET, slot + i);
		out[i].key[GX_LABEL] = (GxKey) gx_graph_field(block, GX_LABEL, slot + i);
	}
	for (uint32_t i = 0; i < count; i++)
	{
		out[i].tid = gx_graph_block_tid(block, slot + i);
		out[i].nulls = (uint8_t) gx_graph_field(block, GX_FIELD_NULLS, slot + i);
	}
}

void
gx_graph_read(const GxGraphReader *reader, uint32_t first, uint32_t count, GxGraphRow *out)
{
	while (count > 0)
	{
		uint32_t slot = first % GX_GRAPH_BLOCK_ROWS;
		uint32_t taken = GX_MIN(count, GX_GRAPH_BLOCK_ROWS - slot);

		unpack_rows(gx_graph_block(reader, first / GX_GRAPH_BLOCK_ROWS), slot, taken, out);
		first += taken;
		count -= taken;
		out += taken;
	}
}

/* How many of count ascending keys, stride apart, are below key. */
static uint32_t
count_below(const GxKey *keys, size_t stride, uint32_t count, GxKey key)
{
	uint32_t low = 0;

	while (count > 0)
	{
		uint32_t half = count / 2;
		bool below = keys[(low + half) * stride] < key;

		low += below ? half + 1 : 0;
		count = below ? count - half - 1 : half;
	}
	return low;
}

/* The first of a block's slots from low to high - 1 whose source is not below source. */
GX_HOT static uint32_t
search_block(const GxGraphBlock *block, uint32_t low, uint32_t high, GxKey source)
{
	while (low < high)
	{
		uint32_t middle = (low + high) / 2;

		if ((GxKey) gx_graph_field(block, GX_SOURCE, gx_graph_run_of(block, middle)) < source)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The first edge from row start on, within its block, whose source is not below source. */
static uint32_t
search_rows(const GxGraphReader *reader, uint32_t start, GxKey source)
{
	uint32_t slot = start % GX_GRAPH_BLOCK_ROWS;
	uint32_t slots = GX_MIN(GX_GRAPH_BLOCK_ROWS, reader->footer.edges - (start - slot));

	return start - slot +
		   search_block(gx_graph_block(reader, start / GX_GRAPH_BLOCK_ROWS), slot, slots, source);
}

/* The number of edges whose source is below source. */
static uint32_t
edges_below(const GxGraphReader *reader, GxKey source)
{
	uint32_t blocks = block_count(reader->footer.edges);
	uint32_t groups = GX_CEIL_DIV(blocks, GX_GRAPH_SUMMARY_BLOCKS);
	uint32_t group = count_below(summary(reader, groups), 1, groups, source);
	uint32_t first;
	uint32_t count;
	uint32_t below;

	if (group == 0)
		return 0;
	first = (group - 1) * GX_GRAPH_SUMMARY_BLOCKS;
	count = GX_MIN(GX_GRAPH_SUMMARY_BLOCKS, blocks - first);
	below = count_below(&directory_entries(reader, first, count)->source, 2, count, source);
	require(below > 0, "directory");
	return search_rows(reader, (first + below - 1) * GX_GRAPH_BLOCK_ROWS, source);
}

uint32_t
gx_graph_find(const GxGraphReader *reader, GxKey source, uint32_t *first)
{
	const GxGraphFooter *footer = &reader->footer;
	uint32_t end = footer->edges;

	*first = 0;
	if (source < footer->min[GX_SOURCE] || source > footer->max[GX_SOURCE])
		return 0;
	*first = edges_below(reader, source);
	if (*first < end && source < footer->max[GX_SOURCE])
	{
		end = search_rows(reader, *first, source + 1);
		if (end % GX_GRAPH_BLOCK_ROWS == 0 && end > *first)
			end = edges_below(reader, source + 1);
	}
	require(end >= *first, "order");
	return end - *first;
}

/* The first of some rows of one source whose target is not below a key, or if beyond is above it.
 */
GX_HOT static uint32_t
search_targets(const GxGraphReader *reader, uint32_t low, uint32_t high, GxKey key, bool beyond)
{
	const GxGraphBlock *block = NULL;
	uint32_t number = 0;

	while (low < high)
	{
		uint32_t middle = (low + high) / 2;
		GxKey target;

		if (block == NULL || number != middle / GX_GRAPH_BLOCK_ROWS)
			block = gx_graph_block(reader, number = middle / GX_GRAPH_BLOCK_ROWS);
		target = (GxKey) gx_graph_field(block, GX_TARGET, middle % GX_GRAPH_BLOCK_ROWS);
		if (target < key || (beyond && target == key))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint32_t
gx_graph_narrow(const GxGraphReader *reader, GxKey target, uint32_t *first, uint32_t count)
{
	uint32_t end = *first + count;
	uint32_t near;
	uint32_t last;

	/* Few rows repeat, so the end is first sought in the same block. */
	*first = search_targets(reader, *first, end, target, false);
	near = GX_MIN(end, GX_ROUND_UP(*first + 1, GX_GRAPH_BLOCK_ROWS));
	last = search_targets(reader, *first, near, target, true);
	return (last < near ? last : search_targets(reader, near, end, target, true)) - *first;
}

GxGraphString
gx_graph_string(const GxGraphReader *reader, GxKey rank)
{
	const GxBlob *blob = &reader->segment->data;
	const uint64_t *offsets;
	uint64_t length;

	require((uint64_t) rank < reader->footer.strings, "dictionary");
	offsets =
		gx_blob_at(blob, reader->footer.offsets + rank * sizeof(uint64_t), 2 * sizeof(uint64_t));
	length = offsets[1] - offsets[0];
	require(length <= INT32_MAX, "dictionary");
	return (GxGraphString){gx_blob_at(blob, offsets[0], length), (uint32_t) length};
}

GxKey
gx_graph_rank(const GxGraphReader *reader, GxGraphString string)
{
	GxKey low = 0;
	GxKey high = reader->footer.strings;

	while (low < high)
	{
		GxKey middle = (low + high) / 2;
		int order = gx_graph_string_compare(gx_graph_string(reader, middle), string);

		if (order == 0)
			return middle;
		if (order < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return -1;
}

static void
read_tids(const GxSegment *segment, uint32_t first, uint32_t count, GxTid *restrict out)
{
	GxGraphReader reader;

	gx_graph_open(&reader, segment);
	for (uint32_t row = first; row < first + count;)
	{
		const GxGraphBlock *restrict block = gx_graph_block(&reader, row / GX_GRAPH_BLOCK_ROWS);

		do
			*out++ = gx_graph_block_tid(block, row++ % GX_GRAPH_BLOCK_ROWS);
		while (row % GX_GRAPH_BLOCK_ROWS != 0 && row < first + count);
	}
}

/* Checks the dictionary's order, and returns a hash of each string. */
static GxKey *
verify_dictionary(const GxGraphReader *reader)
{
	GxKey *hashes = GX_NEW(GxKey, reader->footer.strings);

	for (uint32_t rank = 0; rank < reader->footer.strings; rank++)
	{
		GxGraphString string = gx_graph_string(reader, rank);

		require(rank == 0 || gx_graph_string_compare(gx_graph_string(reader, rank - 1), string) < 0,
				"dictionary");
		hashes[rank] = (GxKey) gx_graph_string_hash(string);
		gx_check_cancel();
	}
	return hashes;
}

/* Checks a row against the footer and the row before it. */
static void
verify_row(const GxGraphReader *reader, uint32_t number, const GxGraphRow *row,
		   const GxGraphRow *previous)
{
	const GxGraphFooter *footer = &reader->footer;
	bool edge = (row->nulls & GX_GRAPH_ENDS) == 0;

	require(GX_TID_BLOCK((GxTid) row->tid) <= footer->last_page, "range");
	require(edge == (number < footer->edges), "order");
	require(edge || (footer->null_ends >> (row->nulls & GX_GRAPH_ENDS) & 1) != 0, "footer");
	require(!edge || number == 0 || !gx_graph_row_before(row->key, previous->key), "order");
	for (int column = 0; column < footer->schema.columns; column++)
	{
		GxKey key = row->key[column];

		require((row->nulls >> column & 1) != 0 ||
					(key >= footer->min[column] && key <= footer->max[column]),
				"range");
		require(!gx_graph_is_string(row, footer->schema, column) ||
					(uint64_t) key < footer->strings,
				"dictionary");
	}
}

/* Checks that the directory and its summary have a block's first source. */
static void
verify_entry(const GxGraphReader *reader, uint32_t block, GxKey source)
{
	require(directory_entries(reader, block, 1)->source == source, "directory");
	require(block % GX_GRAPH_SUMMARY_BLOCKS != 0 ||
				summary(reader, block / GX_GRAPH_SUMMARY_BLOCKS +
									1)[block / GX_GRAPH_SUMMARY_BLOCKS] == source,
			"directory");
}

/* Adds a row's included values to its hash. */
static uint64_t
hash_included(const GxGraphFooter *footer, const GxIncludedRow *row, const GxKey *hashes,
			  uint64_t hash)
{
	for (int column = 0; column < footer->included.count; column++)
	{
		GxKey value = row->values[column];
		bool string = gx_included_is_string(row, footer->included, column);

		require(!string || (uint64_t) value < footer->strings, "dictionary");
		hash = gx_mix(gx_mix(hash + row->nulls) + (uint64_t) (string ? hashes[value] : value));
	}
	return hash;
}

static uint64_t
digest(const GxSegment *segment)
{
	const uint64_t *dead = gx_segment_dead(segment);
	GxGraphRow rows[GX_GRAPH_BLOCK_ROWS];
	GxIncludedRow included[GX_GRAPH_BLOCK_ROWS];
	GxGraphRow previous = {0};
	GxGraphReader reader;
	GxKey *hashes;
	uint64_t sum = 0;

	gx_graph_open(&reader, segment);
	hashes = verify_dictionary(&reader);
	for (uint32_t number = 0; number < segment->rows; number++)
	{
		GxGraphRow *row = &rows[number % GX_GRAPH_BLOCK_ROWS];
		uint64_t hash;

		if (row == rows)
		{
			uint32_t count = GX_MIN(GX_GRAPH_BLOCK_ROWS, segment->rows - number);

			gx_check_cancel();
			gx_graph_read(&reader, number, count, rows);
			gx_graph_read_included(&reader, number, count, included);
			verify_entry(&reader, number / GX_GRAPH_BLOCK_ROWS, rows->key[GX_SOURCE]);
		}
		verify_row(&reader, number, row, &previous);
		previous = *row;
		if (dead != NULL && gx_bit_test(dead, number))
			continue;
		gx_graph_translate(row, reader.footer.schema, hashes, reader.footer.strings);
		hash = gx_mix((uint64_t) row->tid << 8 | row->nulls);
		for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
			hash = gx_mix(hash + (uint64_t) row->key[column]);
		sum += hash_included(&reader.footer, &included[row - rows], hashes, hash);
	}
	gx_free(hashes);
	return sum;
}

const GxFormat gx_graph_format = {
	.begin = gx_graph_build_begin,
	.add = gx_graph_build_add,
	.finish = gx_graph_build_finish,
	.merge = gx_graph_merge,
	.prepare_part = gx_graph_prepare_part,
	.merge_part = gx_graph_merge_part,
	.join_parts = gx_graph_join_parts,
	.tids = read_tids,
	.digest = digest,
};
