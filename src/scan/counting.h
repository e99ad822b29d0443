/*
 * counting.h
 *	  Finds the queries that need less than every row: only counts, or only the distinct ones.
 */
#ifndef GX_SCAN_COUNTING_H
#define GX_SCAN_COUNTING_H

#include "nodes/pathnodes.h"

/*
 * Whether an expression is count(*), or a count of a constant such as count(1). *argument is what a
 * plain count(x) counts, which does as well if it is never NULL; for anything else it is NULL.
 */
extern bool gx_counts_rows(const Node *node, const Node **argument);

/*
 * The count(*) of a query that is grouped by one column or by none, which go to *keys. NULL if it
 * needs anything but that count and the keys.
 */
extern Node *gx_lone_count(PlannerInfo *root, const RelOptInfo *grouped, Node *having, List **keys);

/* Whether the query's result would be the same if a relation gave each of its rows only once. */
extern bool gx_ignores_repeats(const PlannerInfo *root, const RelOptInfo *rel);

#endif
