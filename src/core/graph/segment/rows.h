/*
 * rows.h
 *	  Builds graph segments in memory from rows rather than records.
 */
#ifndef GX_CORE_GRAPH_SEGMENT_ROWS_H
#define GX_CORE_GRAPH_SEGMENT_ROWS_H

#include "core/graph/segment/segment.h"

/* Starts as all zero but for the schema. */
typedef struct GxRowCollector
{
	GxGraphSchema schema;
	uint32_t rows;
	void *builder;

} GxRowCollector;

/* Adds a row. strings has the values of its columns of strings. */
extern void gx_collector_add(GxRowCollector *collector, const GxGraphRow *row,
							 const GxGraphString *strings);

/* Makes a segment of the rows added since the last one, of which there is at least one. */
extern GxSegment gx_collector_finish(GxRowCollector *collector, GxId id);

#endif
