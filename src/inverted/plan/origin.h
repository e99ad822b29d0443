/*
 * origin.h
 *	  Traces an expression of a query to the table columns that it is computed from.
 */
#ifndef GX_INVERTED_PLAN_ORIGIN_H
#define GX_INVERTED_PLAN_ORIGIN_H

#include "inverted/plan/scope.h"
#include "store/access.h"

/* An expression over one table. */
typedef struct GxOrigin
{
	Oid table;
	Node *expression; /* simplified, with Vars numbered as in an index definition */
	bool only;		  /* the query leaves out the table's children */
	Oid named;	  /* the table whose policies apply, of which a copy may make table a partition */
	Oid reader;	  /* the role that they apply to */
	bool granted; /* the statement is entitled to this expression in all rows that they pass */
	const struct GxTraceStep *step; /* the last on the way to it */
	List *levels;					/* the Query that reads the table, and those around it */
} GxOrigin;

/*
 * The origins of an expression, through joins, subqueries, views and WITH: one for each arm of a
 * set operation. NIL if any of its values come from elsewhere.
 */
extern List *gx_trace_origins(const GxQueryScope *scope, Node *expression);

/*
 * What the queries on the way to an origin demand of its rows, as a list of simplified conditions
 * with Vars numbered like its expression. If root is not NULL it supplies parameters' values.
 */
extern List *gx_origin_restrictions(const GxOrigin *origin, PlannerInfo *root);

/* The values of an origin's table that the statement proves a right to, numbered likewise. */
extern GxReadable gx_origin_readable(const GxOrigin *origin);

/*
 * The call that a column stands for, if that is a cheap function of one row in FROM; else itself.
 */
extern Expr *gx_inline_function_column(const GxQueryScope *scope, Expr *expression);

#endif
