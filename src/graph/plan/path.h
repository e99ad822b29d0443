/*
 * path.h
 *	  Offers patterns to the planner: the hooks, and the paths and costs that they share.
 */
#ifndef GX_GRAPH_PLAN_PATH_H
#define GX_GRAPH_PLAN_PATH_H

#include "graph/plan/pattern.h"

/* hooks.c */

/* Whether a query level may have patterns at all. */
extern bool gx_join_is_allowed(const PlannerInfo *root);

/* gpu_index.trace_join */
extern bool gx_trace_join;

/* Says why a join is left to PostgreSQL, if gpu_index.trace_join is on. Returns false. */
extern bool gx_join_decline(const char *format, ...) pg_attribute_printf(1, 2);

/* The query level whose joins get trees, while its order is sought. */
extern const PlannerInfo *gx_join_searching;

/* offer.c. top is the result of a join search over rels. */
extern void gx_join_offer(PlannerInfo *root, RelOptInfo *top, List *rels);
extern void gx_join_offer_groups(PlannerInfo *root, RelOptInfo *join, RelOptInfo *grouped,
								 GroupPathExtraData *extra);

/* search.c and lookup.c install their hooks. */
extern void gx_join_search_init(void);
extern void gx_join_lookup_init(void);

/* Whether a table's own conditions hold a column to values that a bind could take. */
extern bool gx_join_may_be_pinned(const RelOptInfo *rel);

/* Whether a table is best read by such a bind, for want of a B-tree. */
extern bool gx_join_is_looked_up(const RelOptInfo *rel);

/* rows.c. work is the number of rows in a good plan's intermediate results. */

/* A path that gives rel's rows by a pattern. */
extern Path *gx_join_rows_path(PlannerInfo *root, RelOptInfo *rel, GxJoinPattern *pattern,
							   double work);

/* One for count(*) over a join, in all or for each value of one id column; or NULL. */
extern Path *gx_join_count_path(PlannerInfo *root, RelOptInfo *join, RelOptInfo *grouped,
								Node *having, bool *plain);

/* Whether there is a pattern, and it is of whole tables and ids alone. No row join can beat that.
 */
extern bool gx_join_is_plain(const PlannerInfo *root, const GxJoinPattern *pattern);

/* The rows of a join that the query probably wants, or 0 for all. */
extern double gx_join_rows_wanted(const PlannerInfo *root, const RelOptInfo *rel);

/* path.c: a path for a pattern whose action is set. aggregates holds the count, if any. */
extern CustomPath *gx_join_path(PlannerInfo *root, RelOptInfo *rel, const GxJoinPattern *pattern,
								List *aggregates, double work, double matches);

/* Whether a table's path is such a path, if only behind a cache or for one partition. */
extern bool gx_join_is_pattern_path(const Path *path);

/* A path that gives a target for the rows which pass a table's clauses, from the heap. */
extern Path *gx_join_scan_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target);

/* cost.c */

/* Sets the rows and costs of a path that has its scans. */
extern void gx_join_cost(PlannerInfo *root, CustomPath *custom, const GxJoinPattern *pattern,
						 double work, double matches);

/* What a trip to the engine costs at least, over so many rows; and what a scan adds to that. */
extern Cost gx_join_least_cost(double rows, bool counted);
extern Cost gx_join_least_scan_cost(void);

/* What a walk from bound vertices costs at least, over so many tables. */
extern Cost gx_join_least_walk_cost(int tables);

#endif
