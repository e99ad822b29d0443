/*
 * segment_rows.c
 *	  Builds graph segments in memory from rows rather than records.
 */
#include "core/graph/segment_rows.h"

void
gx_collector_add(GxRowCollector *collector, const GxGraphRow *row, const GxGraphString *strings)
{
	GxSink *record = &collector->record.sink;

	if (collector->rows++ == 0)
	{
		collector->builder = gx_graph_format.begin(&collector->schema);
		gx_buffer_init(&collector->record);
	}
	record->size = 0;
	*(uint8_t *) gx_buffer_extend(&collector->record, 1) = row->nulls;
	for (int column = 0; column < collector->schema.columns; column++)
		if (gx_graph_is_string(row, collector->schema, column))
		{
			gx_sink_write(record, &strings[column].length, sizeof(uint32_t));
			gx_sink_write(record, strings[column].bytes, strings[column].length);
		}
		else if ((row->nulls >> column & 1) == 0)
			memcpy(gx_buffer_extend(&collector->record, sizeof(GxKey)), &row->key[column],
				   sizeof(GxKey));
	gx_graph_format.add(collector->builder, row->tid, collector->record.bytes, record->size);
}

GxSegment
gx_collector_finish(GxRowCollector *collector, GxId id)
{
	GxSegment segment = {.rows = collector->rows};
	GxBuffer bytes;

	gx_buffer_init(&bytes);
	gx_graph_format.finish(collector->builder, &bytes.sink);
	gx_free(collector->record.bytes);
	collector->rows = 0;
	segment.data = (GxBlob){id, bytes.sink.size, bytes.bytes};
	return segment;
}
