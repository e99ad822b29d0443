/*
 * nested.h
 *	  Analyzes the SQL that a pattern was written as, and runs it inside another query.
 */
#ifndef GX_GRAPH_CYPHER_NESTED_H
#define GX_GRAPH_CYPHER_NESTED_H

#include "executor/execdesc.h"

/* Returns the level for AtEOXact_GUC. An error restores the path by itself. */
extern int gx_restrict_search_path(void);

/* One SELECT, analyzed under that path and rewritten. */
extern Query *gx_nested_analyze(const char *text, const Oid *types, int count);

/* Plans and starts it, in the current context. The plan does not depend on the parameters. */
extern QueryDesc *gx_nested_start(Query *query, const char *text, ParamListInfo parameters,
								  Snapshot snapshot);

/* The next row, with all its values at hand, or NULL. */
extern TupleTableSlot *gx_nested_next(QueryDesc *running);
extern void gx_nested_end(QueryDesc *running);

#endif
