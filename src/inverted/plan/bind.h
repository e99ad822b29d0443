/*
 * bind.h
 *	  Binds @@@ and <#> to the indexes of their left operand.
 */
#ifndef GX_INVERTED_PLAN_BIND_H
#define GX_INVERTED_PLAN_BIND_H

#include "nodes/pathnodes.h"

/* What is known of the statement that is being planned. */
typedef struct GxBinding
{
	bool complete;			 /* it has no unbound call, and the planner cannot bring one in */
	bool needs_values;		 /* it has one that only its parameters' values can settle */
	List *dependencies;		 /* the OIDs of the relations that the first pass relied on */
	const PlannerInfo *seen; /* the level that gx_bind_level was last called for */

	/* For plan/citus.c. */
	ParamListInfo parameters;
	List *gathered;	 /* operands, each followed by itself with its statistics */
	bool single_use; /* the plan holds values that may differ at the next execution */
} GxBinding;

/* NULL if the statement's planning began before the library was loaded. */
extern GxBinding *gx_binding;

/* The first pass, over a rewritten statement. Fills in *gx_binding. */
extern void gx_bind_statement(Query *statement, ParamListInfo parameters);

/* Binds what is left in a query level whose expressions the planner has simplified. */
extern void gx_bind_level(PlannerInfo *root);

#endif
