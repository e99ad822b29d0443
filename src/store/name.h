/*
 * name.h
 *	  Names of indexes and tables that stay good when REINDEX CONCURRENTLY changes an OID.
 */
#ifndef GX_STORE_NAME_H
#define GX_STORE_NAME_H

#include "fmgr.h"

/* A value of the type gpu_relation. */
typedef struct GxRelationName
{
	Oid oid; /* invalid if nothing had the name when it was read */
	NameData schema;
	NameData name;
} GxRelationName;

/* Reads a name or an OID. A name without a schema must exist. */
extern GxRelationName gx_relation_parse(const char *input);

/* The name that a relation has now. */
extern GxRelationName gx_relation_identify(Oid relation);

/* The relation that had the name, or once that is gone or replaced, its holder; or InvalidOid. */
extern Oid gx_relation_find(const GxRelationName *name);

/* The same, but it must exist, and its table is locked so that it stays fit to be read. */
extern Oid gx_relation_lock(const GxRelationName *name);

/* Whether an index was valid when gx_relation_lock returned it a moment ago. */
extern bool gx_index_was_valid(Oid index);

/* The body of every function that takes a gpu_relation, until the planner replaces the call. */
extern PGDLLEXPORT Datum gx_relation_unplanned(PG_FUNCTION_ARGS);

#endif
