/*
 * citus.h
 *	  Prepares <#> on a Citus table for its shards, each of which binds it to its own index.
 */
#ifndef GX_INVERTED_PLAN_CITUS_H
#define GX_INVERTED_PLAN_CITUS_H

#include "nodes/plannodes.h"

#include "inverted/rank/query.h"

/* Whether any of some origins is in a Citus table. */
extern bool gx_has_sharded_origin(List *origins);

/* The value that the right operand has in this execution; NULL to leave it to the shards. */
extern Const *gx_sharded_operand(List *origins, Expr *operand, Oid query_type);

/* That value as a gpu_query without an index, but with the statistics of a model's indexes. */
extern Const *gx_sharded_query(List *origins, const Const *bound);

/* Keeps a plan that holds such values from being used a second time. */
extern void gx_plan_for_single_use(PlannedStmt *plan);

#endif
