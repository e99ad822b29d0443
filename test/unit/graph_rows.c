/*
 * graph_rows.c
 *	  Graph segments for tests.
 */
#include <inttypes.h>
#include <stdio.h>

#include "core/graph/segment/rows.h"
#include "graph_rows.h"
#include "unit.h"

GxGraphString
unit_graph_string(GxKey key)
{
	static const int padding[] = {1, 1, 9, 17, 40, 150};
	char *text = gx_alloc(200);

	if (key == 0)
		return (GxGraphString){"", 0};
	return (GxGraphString){text,
						   snprintf(text, 200, "%0*" PRIx64, padding[(uint64_t) key % 6], key)};
}

GxSegment
unit_graph_segment_of(const GxGraphRow *rows, size_t count, GxGraphSchema schema)
{
	GxRowCollector collector = {schema};
	GxSegment segment;

	for (const GxGraphRow *row = rows; row < rows + count; row++)
	{
		GxGraphString strings[GX_GRAPH_COLUMNS];

		for (int column = 0; column < schema.columns; column++)
			if (gx_graph_is_string(row, schema, column))
				strings[column] = unit_graph_string(row->key[column]);
		gx_collector_add(&collector, row, strings);
	}
	segment = gx_collector_finish(&collector, (GxId){0});
	segment.data = unit_blob(
		&(GxBuffer){.sink.size = segment.data.size, .bytes = (uint8_t *) segment.data.bytes});
	return segment;
}

static void
append_column(GxBuffer *record, const GxGraphRow *row, GxGraphSchema schema, int column)
{
	GxGraphString string = unit_graph_string(row->key[column]);

	if (gx_graph_is_string(row, schema, column))
	{
		gx_sink_write(&record->sink, &string.length, sizeof(string.length));
		gx_sink_write(&record->sink, string.bytes, string.length);
	}
	else if ((row->nulls >> column & 1) == 0)
		gx_sink_write(&record->sink, &row->key[column], sizeof(GxKey));
}

GxSegment
unit_graph_segment_including(const GxGraphRow *rows, size_t count, GxGraphSchema schema)
{
	void *builder = gx_graph_format.begin(&(GxGraphLayout){schema, {1}});
	GxBuffer bytes;

	gx_buffer_init(&bytes);
	for (const GxGraphRow *row = rows; row < rows + count; row++)
	{
		gx_sink_write(&bytes.sink, &(uint8_t){row->nulls}, 1);
		for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
			append_column(&bytes, row, schema, column);
		gx_sink_write(&bytes.sink, &(uint8_t){row->nulls >> GX_LABEL}, 1);
		append_column(&bytes, row, schema, GX_LABEL);
		gx_graph_format.add(builder, row->tid, bytes.bytes, bytes.sink.size);
		bytes.sink.size = 0;
	}
	gx_graph_format.finish(builder, &bytes.sink);
	return (GxSegment){.data = unit_blob(&bytes), .rows = (uint32_t) count};
}

GxSegment
unit_graph_segment(const GxGraphRow *rows, size_t count, int columns)
{
	return unit_graph_segment_of(rows, count, (GxGraphSchema){(uint8_t) columns, 0});
}
