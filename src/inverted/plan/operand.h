/*
 * operand.h
 *	  What the planner can tell of the right operand of @@@ or <#>.
 */
#ifndef GX_INVERTED_PLAN_OPERAND_H
#define GX_INVERTED_PLAN_OPERAND_H

#include "nodes/pathnodes.h"

#include "inverted/rank/query.h"

/* Whether a SQL function is implemented by this C function. */
extern bool gx_function_is(Oid function, PGFunction address);

/* Whether an expression refers to a parameter. */
extern bool gx_has_parameters(Node *node);

/* The value of an expression of type gpu_query, if it is a constant; else NULL. */
extern const GxTextQuery *gx_constant_query(const Node *node);

/* The same, or the constant model of a call of gpu_bind. */
extern const GxTextQuery *gx_model_of(const Node *node);

/* The constant configuration of a call of gpu_websearch; else InvalidOid. */
extern Oid gx_websearch_config(const Node *node);

/* The name, without a schema, of the index that such an expression is sure to name; else NULL. */
extern const char *gx_index_name_in(const Node *node);

/* The configuration that such an expression probably has, or InvalidOid. */
extern Oid gx_estimate_config(PlannerInfo *root, Node *expression);

#endif
