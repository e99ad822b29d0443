/*
 * cypher.h
 *	  gpu_match and gpu_count with mode => 'cypher'.
 *
 * Cypher's meaning is that of a SQL join in which no two tables give the same row. So the pattern
 * is written as that join, and the planner runs it as it would any other: on the engine, if that is
 * best.
 */
#ifndef GX_GRAPH_CYPHER_CYPHER_H
#define GX_GRAPH_CYPHER_CYPHER_H

#include "access/tupdesc.h"
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"

struct GxMatch;
typedef struct GxCypher GxCypher;
typedef struct GxInlined GxInlined;

extern bool gx_is_cypher_mode(Datum mode);

/* Takes a call whose pattern and bind have been read. columns is NULL for a count. */
extern GxCypher *gx_cypher_open(struct GxMatch *match, const NullableDatum *arguments,
								TupleDesc columns);

/* The join, analyzed and rewritten: its rows have the columns, or else it gives their count. */
extern Query *gx_cypher_query(GxCypher *cypher, bool counts);

/* Replaces a statement's calls by their joins. Its plan must be told of what is returned, which is
 * NULL if there were none. */
extern GxInlined *gx_cypher_inline_calls(Query *statement);
extern void gx_cypher_note_inlined(PlannedStmt *plan, const GxInlined *inlined);

/* These do for that mode what their namesakes in match.h do. A count is a single row. */
extern void gx_cypher_keep_columns(GxCypher *cypher, const int *columns, int count);
extern void gx_cypher_start(GxCypher *cypher);
extern bool gx_cypher_next(GxCypher *cypher, Datum *values);
extern void gx_cypher_close(GxCypher *cypher);

#endif
