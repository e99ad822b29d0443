/*
 * bind.h
 *	  Binds @@@ and <#> to the index of their left operand.
 */
#ifndef GX_INVERTED_PLAN_BIND_H
#define GX_INVERTED_PLAN_BIND_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/*
 * Binds each "@@@ ANY" and "@@@ ALL" of a query level, for which no support function is called.
 * The planner has just come to rel, whose columns they may search.
 */
extern void gx_bind_arrays(PlannerInfo *root, const RelOptInfo *rel);

/* Fixes the statistics of the indexes that a plan ranks by, for a statement that is starting. */
extern void gx_fix_statistics(const PlannedStmt *plan, MemoryContext statement);

#endif
