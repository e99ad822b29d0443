/*
 * hooks.h
 *	  What gpu indexes do before and after the planning of a whole statement.
 */
#ifndef GX_INVERTED_PLAN_HOOKS_H
#define GX_INVERTED_PLAN_HOOKS_H

#include "nodes/plannodes.h"

#include "inverted/plan/bind.h"

/* Fills in *gx_binding, and rewrites the statement into forms that the custom scans can serve. */
extern void gx_text_before_planning(Query *statement, ParamListInfo parameters);

/* Tells the plan cache what the binding found. */
extern void gx_text_after_planning(PlannedStmt *plan, const GxBinding *binding);

#endif
