/*
 * total.h
 *	  Turns count(*) OVER () beside a page of results into a subquery that counts them.
 */
#ifndef GX_INVERTED_PLAN_TOTAL_H
#define GX_INVERTED_PLAN_TOTAL_H

#include "nodes/parsenodes.h"

/* Rewrites one level of a statement, before planning. */
extern void gx_split_total(Query *query);

#endif
