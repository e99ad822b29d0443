/*
 * query.h
 *	  Runs queries on behalf of a policy.
 */
#ifndef GX_STORE_POLICY_QUERY_H
#define GX_STORE_POLICY_QUERY_H

#include "nodes/params.h"
#include "tcop/dest.h"

#include "store/policy.h"

/* Takes the rows of a query, in a memory context. */
typedef struct GxRowReceiver
{
	DestReceiver base;
	MemoryContext context;
	void (*take)(TupleTableSlot *row, void *arg);
	void *arg;
} GxRowReceiver;

/* A new query for the tableoid and ctid of the rows that pass. */
extern Query *gx_policy_query(const GxPolicy *policy);

/* Runs a rewritten query under the active snapshot. Keeps its plan in *plan, if that is given. */
extern void gx_policy_run(const GxPolicy *policy, const Query *query, PlannedStmt **plan,
						  ParamListInfo parameters, GxRowReceiver receiver);

#endif
