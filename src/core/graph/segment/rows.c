/*
 * rows.c
 *	  Builds graph segments in memory from rows rather than records.
 */
#include "core/graph/segment/rows.h"
#include "core/graph/segment/write.h"

void
gx_collector_add(GxRowCollector *collector, const GxGraphRow *row, const GxGraphString *strings)
{
	if (collector->rows++ == 0)
		collector->builder = gx_graph_build_begin(&(GxGraphLayout){collector->schema});
	gx_graph_build_row(collector->builder, row, strings);
}

GxSegment
gx_collector_finish(GxRowCollector *collector, GxId id)
{
	GxSegment segment = {.rows = collector->rows};
	GxBuffer bytes;

	gx_buffer_init(&bytes);
	gx_graph_build_finish(collector->builder, &bytes.sink);

	collector->rows = 0;
	segment.data = (GxBlob){id, bytes.sink.size, bytes.bytes};
	return segment;
}
