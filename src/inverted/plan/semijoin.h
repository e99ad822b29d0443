/*
 * semijoin.h
 *	  Turns a searched table's joins with small ones into conditions that its index can test.
 */
#ifndef GX_INVERTED_PLAN_SEMIJOIN_H
#define GX_INVERTED_PLAN_SEMIJOIN_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"

/* Changes one level of a statement in place, before planning. parameters only serve estimates. */
extern void gx_reduce_by_semijoins(Query *query, ParamListInfo parameters);

#endif
