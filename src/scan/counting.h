/*
 * counting.h
 *	  Finds the queries that need less than every row: only counts, or only the distinct ones.
 */
#ifndef GX_SCAN_COUNTING_H
#define GX_SCAN_COUNTING_H

#include "nodes/pathnodes.h"

/*
 * The count(*) of a query that is grouped by one column or by none, which go to *keys. NULL if it
 * needs anything but that count and the keys.
 */
extern Node *gx_lone_count(PlannerInfo *root, const RelOptInfo *grouped, Node *having, List **keys);

/* Whether the query's result would be the same if a relation gave each of its rows only once. */
extern bool gx_ignores_repeats(const PlannerInfo *root, const RelOptInfo *rel);

#endif
