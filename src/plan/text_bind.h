/*
 * text_bind.h
 *	  What the planner can tell of the right operand of @@@ or <#>.
 */
#ifndef GX_PLAN_TEXT_BIND_H
#define GX_PLAN_TEXT_BIND_H

#include "nodes/pathnodes.h"

#include "inverted/rank/query.h"

/* Whether a SQL function is implemented by this C function. */
extern bool gx_function_is(Oid function, PGFunction address);

/* The value of an expression of type gpu_query, if it is a constant; else NULL. */
extern const GxTextQuery *gx_constant_query(const Node *node);

/* The configuration that such an expression probably has, or InvalidOid. */
extern Oid gx_estimate_config(PlannerInfo *root, Node *expression);

/*
 * Binds each "@@@ ANY" and "@@@ ALL" of a query level, for which no support function is called.
 * The planner has just come to rel, whose columns they may search.
 */
extern void gx_bind_arrays(PlannerInfo *root, const RelOptInfo *rel);

#endif
