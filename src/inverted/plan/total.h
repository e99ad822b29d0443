/*
 * total.h
 *	  Turns count(*) OVER () beside a page of results into a subquery that counts them.
 */
#ifndef GX_INVERTED_PLAN_TOTAL_H
#define GX_INVERTED_PLAN_TOTAL_H

#include "nodes/parsenodes.h"

/* Rewrites one level of a statement, before planning. */
extern void gx_split_total(Query *query);

/*
 * PostgreSQL plans each lone min and max a second time, as an ORDER BY with LIMIT 1, which takes
 * longer than the index needs to answer. A hidden count(*) beside those of a search spares that.
 */
extern void gx_count_beside_extremes(Query *query);

#endif
