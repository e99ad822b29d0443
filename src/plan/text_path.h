/*
 * text_path.h
 *	  A search of one gpu index, while the planner works it out.
 */
#ifndef GX_PLAN_TEXT_PATH_H
#define GX_PLAN_TEXT_PATH_H

#include "plan/text.h"
#include "plan/text_scan.h"

/* How an index can serve a table's restrictions. */
typedef struct GxTextSearch
{
	PlannerInfo *root;
	IndexOptInfo *index;
	const GxDescription *description;
	List *keys;			/* of GxPlannedKey */
	List *arguments;	/* of each key */
	List *clauses;		/* the RestrictInfos that the keys stand for */
	List *term_clauses; /* those of them on columns with terms */
	List *leftover;		/* the RestrictInfos that remain */
	bool exact;			/* the keys will probably need no recheck */
	bool unknown;		/* an argument of term_clauses is known only at run time */
} GxTextSearch;

/* A sort key that the index can deliver. */
typedef struct GxTextOrder
{
	GxPlannedOrder planned;
	Expr *score; /* a sum of <#>, of which the sort key is a monotone function */
	List *queries;
	List *factors;
} GxTextOrder;

/* Sorts a table's restrictions. Returns NULL if no custom scan may use the index. */
extern GxTextSearch *gx_text_search(PlannerInfo *root, IndexOptInfo *index);

/* Whether the operand of a clause or a sort key can be evaluated once, before the scan. */
extern bool gx_is_scan_constant(Node *expression);

/* Whether a column can answer a query: any can, but text only in its own configuration. */
extern bool gx_column_serves(PlannerInfo *root, const GxColumn *column, Node *query);

/* Reads a sort key. Returns NULL if the index cannot deliver it. */
extern GxTextOrder *gx_text_order(const GxTextSearch *search, const PathKey *key);

/* Whether an expression is a distance between vectors, which an index can deliver as a score. */
extern bool gx_is_distance(Node *node);

/* The first score within some expressions that the index alone can compute, or NULL. */
extern GxTextOrder *gx_find_score(const GxTextSearch *search, List *expressions);

/* Those of some clauses that, once a ranked row fails them, all later rows fail too. */
extern List *gx_score_thresholds(const GxTextOrder *order, List *clauses);

/* A copy of a score that setrefs.c will not take for the scan's own column. */
extern Expr *gx_score_from_row(Expr *score);

/*
 * A path that yields target. The caller sets its rows and costs, and may change the plan. order is
 * NULL if the scan has no score.
 */
extern CustomPath *gx_text_path(const GxTextSearch *search, GxTextShape shape, PathTarget *target,
								const GxTextOrder *order, GxTextPlan **plan);

/* The cost of finding the visible rows that pass the keys, reading the heap only where needed. */
extern Cost gx_text_visible_cost(const GxTextSearch *search);

/* Whether a path is a plain or bitmap scan of the index, by clauses that the search has too. */
extern bool gx_scans_same_rows(const GxTextSearch *search, const Path *path);

/*
 * A path to the TIDs of the table's rows, if there is one that gives a ranked scan's rows without a
 * query word for less than cost; else NULL. limit is how many of them can matter, or 0 for all. If
 * the path is in the order of the query's later sort keys, sets *ordered.
 */
extern Path *gx_tail_path(const GxTextSearch *search, double limit, Cost cost, bool *ordered);

/* Adds a path that counts in the index, if the grouping step allows one. */
extern void gx_add_count_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped,
							  const GroupPathExtraData *extra);

#endif
