/*
 * scope.h
 *	  The scope of an expression: the query whose range table its Vars refer to, and those around
 *	  it.
 */
#ifndef GX_INVERTED_PLAN_SCOPE_H
#define GX_INVERTED_PLAN_SCOPE_H

#include "nodes/pathnodes.h"

/* Which version of a row the columns of a statement's target stand for. */
typedef enum GxRowVersion
{
	GX_ROW_FOUND,  /* the one that WHERE has tested */
	GX_ROW_WRITTEN /* perhaps the new one, as in RETURNING and WITH CHECK */
} GxRowVersion;

typedef struct GxQueryScope
{
	Query *query;
	const struct GxQueryScope *outer; /* NULL at the top, or if unknown */
	List *parameters; /* the PlannerParamItems by which the subquery being planned reads this one */
	GxRowVersion row;
	Node *check; /* the condition of the WITH CHECK that the expression is part of, or NULL */
} GxQueryScope;

typedef void (*GxVisitor)(Node *node, const GxQueryScope *scope, void *context);

/* Visits the nodes of an expression, operands first, and of the queries within it. */
extern void gx_visit(Node *expression, const GxQueryScope *scope, GxVisitor visitor, void *context);

/* The same for all of a scope's query. */
extern void gx_visit_query(const GxQueryScope *scope, GxVisitor visitor, void *context);

/* The outer query's expression that the planner has replaced by a parameter, or NULL. */
extern Node *gx_parameter_source(const GxQueryScope *scope, const Param *parameter);

/* The scope of an expression that may stand anywhere in root->parse. */
extern GxQueryScope *gx_planner_scope(const PlannerInfo *root);

/*
 * The scope of an operand that a support function was given along with root, or NULL if that is
 * not certain. is_searching tells which nodes may be, or turn into, calls of that function.
 */
extern const GxQueryScope *gx_prove_scope(const PlannerInfo *root, Node *operand,
										  bool (*is_searching)(const Node *node));

#endif
