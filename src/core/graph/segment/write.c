/*
 * write.c
 *	  Packs sorted strings and rows into a graph segment.
 */
#include "core/graph/segment/write.h"

#define MAX_BLOCK_WORDS (GX_GRAPH_FIELDS * GX_GRAPH_BLOCK_ROWS)

GxGraphWriter *
gx_graph_writer_begin(GxGraphLayout layout, GxSink *out)
{
	GxGraphWriter *writer = GX_NEW(GxGraphWriter, 1);

	memset(writer, 0, offsetof(GxGraphWriter, rows));
	writer->out = out;
	writer->footer.schema = layout.schema;
	writer->footer.included = layout.included;
	writer->footer.magic = GX_GRAPH_MAGIC;
	gx_buffer_init(&writer->offsets);
	gx_buffer_init(&writer->directory);
	return writer;
}

static void
note_offset(GxGraphWriter *writer)
{
	gx_sink_write(&writer->offsets.sink, &writer->out->size, sizeof(uint64_t));
}

void
gx_graph_write_string(GxGraphWriter *writer, GxGraphString string)
{
	note_offset(writer);
	gx_sink_write(writer->out, string.bytes, string.length);
	writer->footer.strings++;
}

static void
end_dictionary(GxGraphWriter *writer)
{
	note_offset(writer);
	gx_sink_align(writer->out, 8);
	writer->footer.offsets = writer->out->size;
	gx_sink_write(writer->out, writer->offsets.bytes, writer->offsets.sink.size);
	gx_free(writer->offsets.bytes);
}

/* Widens the footer's bounds of a column. */
static void
note_range(GxGraphWriter *writer, int column, GxKey min, GxKey max)
{
	GxGraphFooter *footer = &writer->footer;
	bool first = (writer->seen >> column & 1) == 0;

	footer->min[column] = first ? min : GX_MIN(footer->min[column], min);
	footer->max[column] = first ? max : GX_MAX(footer->max[column], max);
	writer->seen |= 1 << column;
}

/* Adds the waiting rows to the footer's counts. */
static void
count_rows(GxGraphWriter *writer)
{
	GxGraphFooter footer = writer->footer;
	uint64_t degree = writer->degree;
	GxKey source = writer->source;

	for (uint32_t i = 0; i < writer->waiting && (writer->rows[i].nulls & GX_GRAPH_ENDS) == 0; i++)
	{
		degree *= writer->rows[i].key[GX_SOURCE] == source;
		source = writer->rows[i].key[GX_SOURCE];
		footer.sources += degree == 0;
		footer.wedges += 2 * degree++ + 1;
		footer.edges++;
	}
	for (uint32_t i = footer.edges - GX_MIN(footer.edges, footer.rows); i < writer->waiting; i++)
		footer.null_ends |= 1 << (writer->rows[i].nulls & GX_GRAPH_ENDS);
	footer.rows += writer->waiting;
	writer->footer = footer;
	writer->degree = degree;
	writer->source = source;
}

/* Chooses a field's base and width, and packs its values at words. Returns the words used. */
static inline uint32_t
pack_field(GxGraphBlock *block, int field, const GxKey *values, uint32_t count, uint64_t *words,
		   GxKey *highest)
{
	GxKey min = field <= GX_FIELD_PAGE ? values[0] : 0;
	GxKey max = values[0];
	uint64_t word = 0;
	uint32_t used = 0;
	int filled = 0;
	int width;

	for (uint32_t i = 0; i < count; i++)
	{
		min = GX_MIN(min, values[i]);
		max = GX_MAX(max, values[i]);
	}
	*highest = max;
	width = gx_bit_width((uint64_t) max - (uint64_t) min);
	block->width[field] = (uint8_t) width;
	if (field <= GX_FIELD_PAGE)
		block->base[field] = (uint64_t) min;
	for (uint32_t i = 0; i < count && width > 0; i++)
	{
		uint64_t value = (uint64_t) values[i] - (uint64_t) min;

		word |= value << filled;
		filled += width;
		if (filled >= 64)
		{
			words[used++] = word;
			filled -= 64;
			word = value >> 1 >> (width - filled - 1);
		}
	}
	if (filled > 0)
		words[used++] = word;
	return used;
}

/* A NULL, like a row that a short block lacks, takes a value that widens nothing. */
static void
write_included(GxGraphWriter *writer, int column)
{
	GxKey values[GX_GRAPH_BLOCK_ROWS];
	uint64_t words[GX_GRAPH_BLOCK_ROWS];
	GxIncludedBlock included = {0};
	GxGraphBlock packing;
	GxKey spare = 0;
	uint32_t used;

	for (uint32_t i = 0; i < writer->waiting; i++)
		if ((writer->included[i].nulls >> column & 1) != 0)
			gx_bit_set(included.nulls, i);
		else
			spare = writer->included[i].values[column];
	for (uint32_t i = 0; i < GX_GRAPH_BLOCK_ROWS; i++)
		values[i] = i < writer->waiting && !gx_bit_test(included.nulls, i)
						? writer->included[i].values[column]
						: spare;
	used = pack_field(&packing, GX_LABEL, values, GX_GRAPH_BLOCK_ROWS, words, &spare);
	included.base = packing.base[GX_LABEL];
	included.width = packing.width[GX_LABEL];
	gx_sink_write(writer->out, &included, sizeof(included));
	gx_sink_write(writer->out, words, used * sizeof(uint64_t));
}

/* Notes the bounds of the waiting rows' values that are not NULL. */
static void
note_ranges(GxGraphWriter *writer)
{
	for (int column = 0; column < writer->footer.schema.columns; column++)
	{
		GxKey min = INT64_MAX;
		GxKey max = INT64_MIN;

		for (uint32_t i = 0; i < writer->waiting; i++)
			if ((writer->rows[i].nulls >> column & 1) == 0)
			{
				min = GX_MIN(min, writer->rows[i].key[column]);
				max = GX_MAX(max, writer->rows[i].key[column]);
			}
		if (min <= max)
			note_range(writer, column, min, max);
	}
}

/* Writes the waiting rows. A short block repeats its last row. */
void
gx_graph_write_block(GxGraphWriter *writer)
{
	GxKey values[GX_GRAPH_FIELDS][GX_GRAPH_BLOCK_ROWS];
	uint64_t words[MAX_BLOCK_WORDS];
	GxGraphBlock block = {0};
	GxGraphEntry entry;
	GxKey highest[GX_GRAPH_FIELDS];
	uint32_t runs = 0;
	uint32_t used = 0;

	if (writer->footer.rows == 0)
		end_dictionary(writer);
	count_rows(writer);
	for (uint32_t i = 0; i < GX_GRAPH_BLOCK_ROWS; i++)
	{
		const GxGraphRow *row = &writer->rows[GX_MIN(i, writer->waiting - 1)];
		bool starts = i == 0 || row->key[GX_SOURCE] != values[GX_SOURCE][runs - 1];

		block.runs[i / 64] |= (uint64_t) starts << i % 64;
		values[GX_SOURCE][runs] = row->key[GX_SOURCE];
		runs += starts;
		values[GX_TARGET][i] = row->key[GX_TARGET];
		values[GX_LABEL][i] = row->key[GX_LABEL];
		values[GX_FIELD_PAGE][i] = GX_TID_BLOCK((GxTid) row->tid);
		values[GX_FIELD_OFFSET][i] = GX_TID_OFFSET(row->tid);
		values[GX_FIELD_NULLS][i] = row->nulls;
	}
	for (int field = GX_TARGET; field < GX_GRAPH_FIELDS; field++)
		used += pack_field(&block, field, values[field], GX_GRAPH_BLOCK_ROWS, words + used,
						   &highest[field]);
	used +=
		pack_field(&block, GX_SOURCE, values[GX_SOURCE], runs, words + used, &highest[GX_SOURCE]);

	writer->footer.last_page = GX_MAX(writer->footer.last_page, (uint32_t) highest[GX_FIELD_PAGE]);
	if (highest[GX_FIELD_NULLS] != 0)
		note_ranges(writer);
	else
		for (int column = 0; column < writer->footer.schema.columns; column++)
			note_range(writer, column, (GxKey) block.base[column], highest[column]);

	entry.source = values[GX_SOURCE][0];
	entry.offset = writer->out->size;
	gx_sink_write(&writer->directory.sink, &entry, sizeof(entry));
	gx_sink_write(writer->out, &block, sizeof(block));
	gx_sink_write(writer->out, words, used * sizeof(uint64_t));
	for (int column = 0; column < writer->footer.included.count; column++)
		write_included(writer, column);
	writer->waiting = 0;
	gx_check_cancel();
}

/* Writes entries of the directory, with their offsets moved, and adds to its summary. */
static void
write_entries(GxGraphWriter *writer, const GxGraphEntry *entries, uint32_t count, uint64_t shift,
			  GxBuffer *summary)
{
	uint64_t before = (writer->out->size - writer->footer.directory) / sizeof(GxGraphEntry);

	for (uint32_t i = 0; i < count; i++)
	{
		GxGraphEntry entry = {entries[i].source, entries[i].offset + shift};

		gx_sink_write(writer->out, &entry, sizeof(entry));
		if ((before + i) % GX_GRAPH_SUMMARY_BLOCKS == 0)
			gx_sink_write(&summary->sink, &entry.source, sizeof(GxKey));
	}
}

/* Writes the summary and the footer, and frees the writer. */
static void
end_segment(GxGraphWriter *writer, GxBuffer *summary)
{
	if (summary->sink.size > 0)
		gx_sink_write(writer->out, summary->bytes, summary->sink.size);
	gx_sink_write(writer->out, &writer->footer, sizeof(GxGraphFooter));
	gx_free(summary->bytes);
	gx_free(writer->directory.bytes);
	gx_free(writer);
}

/* Completes the segment, frees the writer, and returns the set of columns that had a value. */
int
gx_graph_writer_finish(GxGraphWriter *writer)
{
	GxBuffer summary;
	int seen;

	if (writer->waiting > 0)
		gx_graph_write_block(writer);
	if (writer->footer.rows == 0)
		end_dictionary(writer);
	seen = writer->seen;
	gx_buffer_init(&summary);
	writer->footer.directory = writer->out->size;
	write_entries(writer, (const GxGraphEntry *) writer->directory.bytes,
				  GX_CEIL_DIV(writer->footer.rows, GX_GRAPH_BLOCK_ROWS), 0, &summary);
	end_segment(writer, &summary);
	return seen;
}

/* The start of each of a part's strings, and then the end of the last. */
static const uint64_t *
offsets_of(const GxGraphPart *part)
{
	return (const uint64_t *) (part->bytes + part->footer->offsets);
}

static void
join_strings(GxGraphWriter *writer, const GxGraphPart *parts, int count)
{
	uint64_t shift = 0;

	for (const GxGraphPart *part = parts; part < parts + count; part++)
		gx_sink_write(writer->out, part->bytes, offsets_of(part)[part->footer->strings]);
	gx_sink_align(writer->out, 8);
	writer->footer.offsets = writer->out->size;
	for (const GxGraphPart *part = parts; part < parts + count; part++)
	{
		for (uint32_t i = 0; i < part->footer->strings; i++)
			gx_sink_write(writer->out, &(uint64_t){offsets_of(part)[i] + shift}, sizeof(uint64_t));
		shift += offsets_of(part)[part->footer->strings];
		writer->footer.strings += part->footer->strings;
	}
	gx_sink_write(writer->out, &shift, sizeof(shift));
}

/* Copies a part's blocks, adds its counts to the footer, and returns how far the blocks moved. */
static uint64_t
join_blocks(GxGraphWriter *writer, const GxGraphPart *part)
{
	GxGraphFooter *footer = &writer->footer;
	uint64_t start = part->footer->offsets + sizeof(uint64_t);
	uint64_t shift = writer->out->size - start;

	gx_sink_write(writer->out, part->bytes + start, part->footer->directory - start);
	for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
		if ((part->seen >> column & 1) != 0)
			note_range(writer, column, part->footer->min[column], part->footer->max[column]);
	footer->wedges += part->footer->wedges;
	footer->rows += part->footer->rows;
	footer->edges += part->footer->edges;
	footer->sources += part->footer->sources;
	footer->last_page = GX_MAX(footer->last_page, part->footer->last_page);
	footer->null_ends |= part->footer->null_ends;
	return shift;
}

void
gx_graph_write_joined(const GxGraphPart *strings, const GxGraphPart *rows, int count, GxSink *out)
{
	GxGraphWriter *writer = gx_graph_writer_begin(gx_graph_layout(rows->footer), out);
	uint64_t *shifts = GX_NEW(uint64_t, count);
	GxBuffer summary;

	join_strings(writer, strings, count);
	for (int i = 0; i < count; i++)
		shifts[i] = join_blocks(writer, &rows[i]);
	gx_buffer_init(&summary);
	writer->footer.directory = out->size;
	for (int i = 0; i < count; i++)
		write_entries(writer, (const GxGraphEntry *) (rows[i].bytes + rows[i].footer->directory),
					  GX_CEIL_DIV(rows[i].footer->rows, GX_GRAPH_BLOCK_ROWS), shifts[i], &summary);
	end_segment(writer, &summary);
	gx_free(shifts);
}
