/*
 * write.h
 *	  What building and merging graph segments share.
 */
#ifndef GX_CORE_GRAPH_SEGMENT_WRITE_H
#define GX_CORE_GRAPH_SEGMENT_WRITE_H

#include "core/graph/segment/segment.h"

/* Takes the dictionary's strings in order, and then the rows in order. */
typedef struct GxGraphWriter
{
	GxSink *out;
	GxGraphFooter footer;
	GxBuffer offsets;
	GxBuffer directory;
	uint64_t degree; /* rows so far of the latest source */
	GxKey source;
	int seen; /* the set of columns that have had a value */
	uint32_t waiting;
	GxGraphRow rows[GX_GRAPH_BLOCK_ROWS];
	GxIncludedRow
		included[GX_GRAPH_BLOCK_ROWS]; /* the caller sets a row's before it writes the row */
} GxGraphWriter;

static inline GxGraphLayout
gx_graph_layout(const GxGraphFooter *footer)
{
	return (GxGraphLayout){footer->schema, footer->included};
}

static inline bool
gx_graph_has_strings(const GxGraphFooter *footer)
{
	return (footer->schema.strings | footer->included.strings) != 0;
}

extern GxGraphWriter *gx_graph_writer_begin(GxGraphLayout layout, GxSink *out);
extern void gx_graph_write_string(GxGraphWriter *writer, GxGraphString string);
extern void gx_graph_write_block(GxGraphWriter *writer);
extern int gx_graph_writer_finish(GxGraphWriter *writer);

/* A segment that holds a part of another's strings or rows. */
typedef struct GxGraphPart
{
	const uint8_t *bytes;
	const GxGraphFooter *footer;
	int seen;
} GxGraphPart;

/* Writes a whole segment from count parts of its dictionary, and as many of its blocks. */
extern void gx_graph_write_joined(const GxGraphPart *strings, const GxGraphPart *rows, int count,
								  GxSink *out);

static inline void
gx_graph_write_row(GxGraphWriter *writer, const GxGraphRow *row)
{
	writer->rows[writer->waiting++] = *row;
	if (writer->waiting == GX_GRAPH_BLOCK_ROWS)
		gx_graph_write_block(writer);
}

/* The order of rows with both ends. Has no branch, since neither outcome is the likelier. */
static inline bool
gx_graph_row_before(const GxKey *a, const GxKey *b)
{
	return (a[GX_SOURCE] < b[GX_SOURCE]) |
		   ((a[GX_SOURCE] == b[GX_SOURCE]) & (a[GX_TARGET] < b[GX_TARGET]));
}

/* Eight bytes of a string from depth, padded with zeros, as a key that orders as they do. */
static inline GxKey
gx_graph_prefix_key(GxGraphString string, uint64_t depth)
{
	uint64_t key = 0;

	if (depth + 8 <= string.length)
	{
		memcpy(&key, string.bytes + depth, 8);
		key = __builtin_bswap64(key);
	}
	else
		for (uint64_t i = depth; i < string.length; i++)
			key |= (uint64_t) (uint8_t) string.bytes[i] << (56 - 8 * (i - depth));
	return (GxKey) (key ^ (uint64_t) 1 << 63);
}

static inline uint64_t
gx_graph_string_hash(GxGraphString string)
{
	uint64_t hash = string.length;
	uint64_t word = 0;
	uint32_t at = 0;

	for (; at + 8 <= string.length; at += 8)
	{
		memcpy(&word, string.bytes + at, 8);
		hash = gx_mix(hash ^ word);
	}
	for (word = 1; at < string.length; at++)
		word = word << 8 | (uint8_t) string.bytes[at];
	return gx_mix(hash + (word << 7));
}

/* Sorts stably by source and target. */
extern void gx_graph_sort(GxGraphRow *rows, size_t count);

/* gx_graph_build_add for a decoded row's key columns, with their strings. Returns its copy. */
extern GxGraphRow *gx_graph_build_row(void *builder, const GxGraphRow *row,
									  const GxGraphString *strings);

/* The parts of gx_graph_format. */
extern void *gx_graph_build_begin(const void *layout);
extern size_t gx_graph_build_add(void *builder, GxTid tid, const void *record, size_t size);
extern void gx_graph_build_finish(void *builder, GxSink *out);
extern void gx_graph_merge(const GxSegment *inputs, int count, size_t memory, GxSink *out);
extern void gx_graph_prepare_part(const GxSegment *segments, int count, int part, int nparts,
								  GxSink *out);
extern void gx_graph_merge_part(const GxSegment *segments, int count, int part, int nparts,
								GxSink *out);
extern void gx_graph_join_parts(const GxSegment *segments, int count, const GxBlob *parts,
								int nparts, GxSink *out);

#endif
