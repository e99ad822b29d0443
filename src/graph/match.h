/*
 * match.h
 *	  One call of gpu_match or gpu_count.
 */
#ifndef GX_GRAPH_MATCH_H
#define GX_GRAPH_MATCH_H

#include "access/tupdesc.h"
#include "nodes/primnodes.h"
#include "utils/jsonb.h"

#include "core/graph/pattern.h"
#include "graph/cypher/cypher.h"
#include "graph/query.h"
#include "graph/zero_length.h"

typedef enum GxMatchArgument
{
	GX_ARGUMENT_GRAPH,
	GX_ARGUMENT_PATTERN,
	GX_ARGUMENT_VERTICES,
	GX_ARGUMENT_MODE,
	GX_ARGUMENT_INDUCED,
	GX_ARGUMENT_BIND,
	GX_MATCH_ARGUMENTS
} GxMatchArgument;

#define GX_MATCH_MAX_PINS 4

/* The inputs of the query. */
#define GX_MATCH_EDGES 0
#define GX_MATCH_VERTICES 1

/* Ids to which the caller narrows a vertex, beside the bind argument. */
typedef struct GxMatchPin
{
	int vertex;
	GxValues ids;
} GxMatchPin;

typedef struct GxMatch
{
	GxQuery query; /* the caller may set its action, plan_only, rows_wanted and profile */
	GxQueryInput inputs[2];
	const char *text;
	GxParsedPattern pattern;
	GxMatchMode mode;
	bool induced;
	Jsonb *bind; /* may be NULL */
	GxMatchPin pins[GX_MATCH_MAX_PINS];
	int npins;
	GxUnknownStrings unknown;
	GxCypher *cypher;		   /* in that mode, it does all the work */
	GxZeroLength *zero_length; /* NULL unless the pattern has a path that may have no edges */

	/* Of each vertex's id. GX_VALUE_NONE where the pattern leaves two kinds possible. */
	GxValueKind kinds[GX_PATTERN_MAX_VERTICES];

	int ncolumns;
	uint8 *outputs; /* the vertex of each column */
	GxValueWriter *writers;
	uint64 weight; /* the matches that the latest row stands for; 1 unless they are grouped */
} GxMatch;

/*
 * Checks the arguments and opens the indexes, ready for gx_match_start. columns are the outputs of
 * a listing, and NULL for a count. Returns NULL if a required argument is NULL.
 */
extern GxMatch *gx_match_open(const NullableDatum *arguments, TupleDesc columns, Snapshot snapshot);
extern void gx_match_close(GxMatch *match);

/* Tells a listing, before it starts, that only rows with one of some ids in a column count. */
extern void gx_match_pin(GxMatch *match, int column, GxValues ids);

/* Narrows a listing, before it starts, to some of its columns. */
extern void gx_match_keep_columns(GxMatch *match, const int *columns, int count);

/* Lets a listing of one column, before it starts, give each id once, where that is faster. */
extern void gx_match_group(GxMatch *match);

/* Lets it then leave out the groups that so many others exceed in count. */
extern void gx_match_keep_best(GxMatch *match, int groups);

/* Runs the query, up to its count or its first piece. */
extern void gx_match_start(GxMatch *match);

/* The result of a count that has been started. */
extern int64 gx_match_count(GxMatch *match);

/* Gives the next match's columns, allocated in the current context. Returns false at the end. */
static inline bool
gx_match_next(GxMatch *match, Datum *values)
{
	const GxKey *keys;

	if (unlikely(match->cypher != NULL))
		return gx_cypher_next(match->cypher, values);
	if (unlikely(match->zero_length != NULL))
		return gx_zero_length_next(match, values);
	keys = gx_query_next(&match->query, &match->weight);
	for (int i = 0; keys != NULL && i < match->ncolumns; i++)
		values[i] = gx_value_write(&match->writers[i], &match->query.keys, keys[i]);
	return keys != NULL;
}

/* The vertices' names for EXPLAIN, with numbers for anonymous ones. */
extern char **gx_match_names(const GxMatch *match);

/* The number of the vertex with a name, or -1. */
extern int gx_match_find_vertex(const GxMatch *match, const char *name, int length);

/* The kind of a vertex's id. Raises an error if the pattern does not settle it. */
extern GxValueKind gx_match_vertex_kind(const GxMatch *match, int vertex);

/* Points at a place in the pattern, within ereport. */
extern int gx_match_errposition(const GxMatch *match, uint32 position);

/* Calls visit for each vertex in the bind argument, with its id or array of ids. */
extern void gx_match_each_bind(GxMatch *match,
							   void (*visit)(GxMatch *match, int vertex, const JsonbValue *ids,
											 void *arg),
							   void *arg);

/* The query's describe function. */
extern void gx_match_describe(GxQuery *query, void *match);

/* Whether an expression calls gpu_match, or gpu_count. */
extern bool gx_is_match_call(const Node *node);
extern bool gx_is_count_call(const Node *node);

#endif
