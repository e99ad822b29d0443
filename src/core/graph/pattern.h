/*
 * pattern.h
 *	  The parser for Cypher-style patterns.
 */
#ifndef GX_GRAPH_PATTERN_H
#define GX_GRAPH_PATTERN_H

#include "core/graph/request.h"

GX_BEGIN_C

#define GX_PATTERN_MAX_LABELS 4096
#define GX_PATTERN_MAX_BYTES 1048576

/* A name or a label, without its quotes. */
typedef struct GxParsedWord
{
	const char *text; /* NULL for an anonymous vertex */
	uint32_t position;
} GxParsedWord;

/* Alternatives: labels[first] to labels[first + count - 1]. None means any. */
typedef struct GxParsedChoice
{
	uint32_t first;
	uint32_t count;
} GxParsedChoice;

/* Some consecutive properties, edges or the like. */
typedef GxParsedChoice GxParsedRange;

/* A string without its quotes and escapes; or a number, true, false or null, as written. */
typedef struct GxParsedValue
{
	GxParsedWord word;
	bool quoted;
} GxParsedValue;

/* A column must equal a value. */
typedef struct GxParsedProperty
{
	GxParsedWord column;
	GxParsedValue value;
} GxParsedProperty;

typedef struct GxParsedEdge
{
	uint8_t from; /* equal to "to" for a loop */
	uint8_t to;
	bool directed;
	uint16_t min_length; /* both 1 for a plain edge */
	uint16_t max_length; /* or GX_PATH_UNBOUNDED */
	GxParsedChoice labels;

	/* Only Cypher's meaning has a use for these. */
	bool leftward; /* "from" was written on the right */
	bool repeated; /* it has lengths, even if they are 1 to 1 */
	GxParsedWord name;
	GxParsedRange properties;
	GxParsedWord time;	  /* the column that rises along the path, if any */
	GxParsedValue window; /* the most that it rises by, if any */
} GxParsedEdge;

typedef enum GxPathSelector
{
	GX_EVERY_PATH,
	GX_ONE_SHORTEST,
	GX_ALL_SHORTEST
} GxPathSelector;

/* What stands between two commas. */
typedef struct GxParsedPath
{
	GxParsedWord name;
	GxPathSelector selector;
	uint8_t start; /* its first vertex */
	GxParsedRange edges;
} GxParsedPath;

typedef struct GxParsedMap
{
	uint8_t vertex;
	GxParsedRange properties;
} GxParsedMap;

/* A vertex must carry one of these labels. It can have several such tests. */
typedef struct GxParsedTest
{
	uint8_t vertex;
	GxParsedChoice labels;
} GxParsedTest;

/* Vertices are numbered in the order of first mention. Positions are byte offsets. */
typedef struct GxParsedPattern
{
	GxParsedWord vertices[GX_PATTERN_MAX_VERTICES];
	GxParsedEdge *edges;
	GxParsedTest *tests;
	GxParsedWord *labels;
	GxParsedPath *paths;
	GxParsedMap *maps; /* of vertices */
	GxParsedProperty *properties;
	int nvertices;
	int nedges;
	int ntests;
	int nlabels;
	int npaths;
	int nmaps;
	int nproperties;

	/* Set on failure. */
	const char *error;
	uint32_t error_position;
} GxParsedPattern;

/* Parses text in a server encoding, for the mode "cypher" or another. Returns GX_OK,
 * GX_ERROR_INVALID or GX_ERROR_LIMIT. */
extern GxError gx_pattern_parse(const char *text, size_t length, bool utf8, bool cypher,
								GxParsedPattern *pattern);

GX_END_C

#endif
