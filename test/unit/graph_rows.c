/*
 * graph_rows.c
 *	  Graph segments for tests.
 */
#include <inttypes.h>
#include <stdio.h>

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
	void *builder = gx_graph_format.begin(&schema);
	GxBuffer buffer;

	gx_buffer_init(&buffer);
	for (const GxGraphRow *row = rows; row < rows + count; row++)
	{
		*(uint8_t *) gx_buffer_extend(&buffer, 1) = row->nulls;
		for (int column = 0; column < schema.columns; column++)
			if (gx_graph_is_string(row, schema, column))
			{
				GxGraphString string = unit_graph_string(row->key[column]);

				gx_sink_write(&buffer.sink, &string.length, sizeof(string.length));
				gx_sink_write(&buffer.sink, string.bytes, string.length);
			}
			else if ((row->nulls >> column & 1) == 0)
				gx_sink_write(&buffer.sink, &row->key[column], sizeof(GxKey));
		gx_graph_format.add(builder, row->tid, buffer.bytes, buffer.sink.size);
		buffer.sink.size = 0;
	}
	gx_graph_format.finish(builder, &buffer.sink);
	return (GxSegment){.data = unit_blob(&buffer), .rows = (uint32_t) count};
}

GxSegment
unit_graph_segment(const GxGraphRow *rows, size_t count, int columns)
{
	return unit_graph_segment_of(rows, count, (GxGraphSchema){(uint8_t) columns, 0});
}
