/*
 * graph_rows.h
 *	  Graph segments for tests.
 */
#ifndef GX_UNIT_GRAPH_ROWS_H
#define GX_UNIT_GRAPH_ROWS_H

#include "core/graph/segment/segment.h"

/* A segment of at least one row, with two or three integer columns. */
extern GxSegment unit_graph_segment(const GxGraphRow *rows, size_t count, int columns);

/* The same for any schema. In a column of strings, a key stands for unit_graph_string of it. */
extern GxSegment unit_graph_segment_of(const GxGraphRow *rows, size_t count, GxGraphSchema schema);

/* The same with three columns, whose integer label is also an included column. */
extern GxSegment unit_graph_segment_including(const GxGraphRow *rows, size_t count,
											  GxGraphSchema schema);

/* A different string for each key, of varied lengths and with long shared prefixes. */
extern GxGraphString unit_graph_string(GxKey key);

#endif
