/*
 * planner.h
 *	  What the planner code of both access methods shares.
 */
#ifndef GX_PLANNER_H
#define GX_PLANNER_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"

#include "nodes/primnodes.h"

/*
 * Whether the statement that is being planned is a cursor's, which the path hooks cannot tell.
 * False also if it began before the library was loaded.
 */
extern bool gx_planning_cursor;

/* Whether it has the join of a Cypher pattern. */
extern bool gx_planning_cypher;

/* An expression without the casts at its top that change no bytes. */
static inline Node *
gx_strip_relabels(Node *expression)
{
	while (IsA(expression, RelabelType))
		expression = (Node *) ((RelabelType *) expression)->arg;
	return expression;
}

/*
 * Plans a query without this extension's rewrites. Other extensions' hooks must still run: Citus's
 * hook for paths crashes unless its hook for the statement has come first.
 */
extern PlannedStmt *gx_plan_as_written(Query *query, ParamListInfo parameters);

#endif
