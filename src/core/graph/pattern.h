/*
 * pattern.h
 *	  The parser for Cypher-style patterns.
 */
#ifndef GX_GRAPH_PATTERN_H
#define GX_GRAPH_PATTERN_H

#include "core/base.h"

GX_BEGIN_C

#define GX_PATTERN_MAX_VERTICES 32
#define GX_PATTERN_MAX_EDGES 1024
#define GX_PATTERN_MAX_LABELS 4096
#define GX_PATTERN_MAX_HOPS 1000
#define GX_PATTERN_MAX_BYTES (1 << 20)

/* The upper bound of a path written without one. */
#define GX_PATTERN_UNBOUNDED UINT32_MAX

/* A name or a label, without its quotes. */
typedef struct GxPatternWord
{
	const char *text; /* NULL for an anonymous vertex */
	uint32_t position;
} GxPatternWord;

/* Alternatives: labels[first] to labels[first + count - 1]. None means any. */
typedef struct GxPatternChoice
{
	uint32_t first;
	uint32_t count;
} GxPatternChoice;

typedef struct GxPatternEdge
{
	uint8_t from; /* equal to "to" for a loop */
	uint8_t to;
	bool directed;
	uint32_t min_hops; /* both 1 for a plain edge */
	uint32_t max_hops;
	GxPatternChoice labels;
	uint32_t position;
} GxPatternEdge;

/* A vertex must carry one of these labels. It can have several such tests. */
typedef struct GxPatternTest
{
	uint8_t vertex;
	GxPatternChoice labels;
} GxPatternTest;

/* Vertices are numbered in the order of first mention. Positions are byte offsets. */
typedef struct GxParsedPattern
{
	GxPatternWord vertices[GX_PATTERN_MAX_VERTICES];
	GxPatternEdge *edges;
	GxPatternTest *tests;
	GxPatternWord *labels;
	int nvertices;
	int nedges;
	int ntests;
	int nlabels;

	/* Set on failure. */
	const char *error;
	uint32_t error_position;
} GxParsedPattern;

/* Parses text in a server encoding. Returns GX_OK, GX_ERROR_INVALID or GX_ERROR_LIMIT. */
extern GxError gx_pattern_parse(const char *text, size_t length, bool utf8,
								GxParsedPattern *pattern);

GX_END_C

#endif
