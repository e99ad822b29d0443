/*
 * shards.h
 *	  Runs a query, or a call of one of the extension's functions, on the shards of a Citus table.
 */
#ifndef GX_CITUS_SHARDS_H
#define GX_CITUS_SHARDS_H

#include "fmgr.h"
#include "nodes/pathnodes.h"

#include "store/citus/catalog.h"

/* How the answers of several shards make the table's. */
typedef enum GxShardMerge
{
	GX_MERGE_NEVER, /* they do not, so the table must have just one */
	GX_MERGE_SUM,
	GX_MERGE_ANY, /* they are all the same */

	/* Rows of query_no, rank, id, ctid and a value, of which each query keeps k: */
	GX_MERGE_GREATEST,
	GX_MERGE_LEAST
} GxShardMerge;

/* Whether a call's first argument, a regclass, is a Citus table or an index of one. */
static inline bool
gx_call_is_sharded(FunctionCallInfo fcinfo)
{
	return !PG_ARGISNULL(0) && gx_sharding_of(PG_GETARG_OID(0)) != GX_UNSHARDED;
}

/* Makes such a call on each shard, and returns as the function would. */
extern Datum gx_call_on_shards(FunctionCallInfo fcinfo, GxShardMerge merge);

/* Whether a planned call may turn out to be one. No custom scan can then stand in for it. */
extern bool gx_call_may_be_sharded(PlannerInfo *root, const FuncExpr *call);

/*
 * Runs a query of one text column on each shard, with $1 as the regclass that stands for a table
 * or an index there. Hands over each value, or NULL, for as long as the call lasts.
 */
typedef void (*GxTakeText)(char *value, void *arg);
extern void gx_query_shards(Oid relation, const char *query, GxTakeText take, void *arg);

/* A value as an SQL literal with its type. */
extern char *gx_typed_literal(Oid type, NullableDatum value);

/* The qualified name of one of the extension's functions. */
extern char *gx_own_function(const char *name);

#endif
