/*
 * path.h
 *	  A search of one gpu index, while the planner works it out.
 */
#ifndef GX_INVERTED_PLAN_PATH_H
#define GX_INVERTED_PLAN_PATH_H

#include "inverted/plan/cost.h"
#include "inverted/exec/scan.h"

/*
 * A prepared statement is planned anew at each execution until its generic plan looks no dearer
 * than the plans for known values, and planning takes longer than most searches. So a scan that is
 * best whatever the values are has these bounds on its estimates while they are unknown.
 */
#define GX_GENERIC_COST (100 * cpu_tuple_cost)
#define GX_GENERIC_ROWS 100

/* A tie-break reads on to the end of the last tie, and to ask twice would cost a second search. */
#define GX_TIED_ROWS 2.5f

/* Enough of a discount that the planner does not take two costs to be equal. */
#define GX_REPLACING_SHARE 0.98

/* How an index can serve a table's restrictions. */
typedef struct GxTextSearch
{
	PlannerInfo *root;
	IndexOptInfo *index;
	const GxDescription *description;
	ParamPathInfo *join; /* for the inner side of a nested loop, whose clauses count too; or NULL */
	const struct GxTextOrder *order; /* the query's first sort key, if the index can deliver it */
	List *keys;						 /* of GxPlannedKey */
	List *arguments;				 /* of each key */
	List *clauses;					 /* the RestrictInfos that the keys stand for */
	List *term_clauses;				 /* those of them on columns with terms */
	List *residual;					 /* the RestrictInfos that remain */
	bool exact;						 /* the keys will probably need no recheck */
	bool unknown;					 /* an argument of term_clauses is known only at run time */
	bool beyond_class;				 /* some key is one that no index scan can have */
	Cost predicate_cost;			 /* of the dictionaries that are read before the search */
	GxPlannedPolicy policy;
	List *policed;	  /* the RestrictInfos that the policy stands for, which are in no other list */
	Cost policy_cost; /* of its mask */
} GxTextSearch;

/* A score that the index can compute, and the order in which it is wanted. */
typedef struct GxTextOrder
{
	GxPlannedOrder planned;
	Expr *score; /* a sum of <#>, of which the sort key is a monotone function */
	List *queries;
	List *factors;
	List *operators; /* the <#> of each part */
	List *keys;		 /* of a sorted scan, which has no score but hands over each <#> */
} GxTextOrder;

/* clause.c */

/* Sorts a table's restrictions. Returns NULL if no custom scan may use the index. */
extern GxTextSearch *gx_text_search(PlannerInfo *root, IndexOptInfo *index, ParamPathInfo *join);

/* False if it searches no terms, and would make the query fail because its index needs REINDEX. */
extern bool gx_search_may_be_read(const GxTextSearch *search);

/* Adds a key for a clause that the residual ones imply, if there is an exact one. */
extern bool gx_add_bound(GxTextSearch *search, Node *clause);

/* Whether the operand of a clause or a sort key can be evaluated once, before the scan. */
extern bool gx_is_scan_constant(Node *expression);

/* Whether a column can answer a query: any can, but text only in its own configuration. */
extern bool gx_column_serves(PlannerInfo *root, const GxColumn *column, Node *query);

/* operator.c: reads one of pg_trgm's distances or similarities, nearest first; else NULL. */
extern GxTextOrder *gx_read_similarity(const GxTextSearch *search, Node *node, bool descending);

/* score.c */

/* A call of an operator or a function. */
typedef struct GxOperation
{
	Oid function; /* invalid for any other expression */
	Oid collation;
	Node *first;
	Node *second; /* the last, and so the first again if there is only one */
} GxOperation;

extern GxOperation gx_as_operation(Node *node);

/* The value of a finite constant of type double precision, or NaN. */
extern double gx_constant_value(const Node *node);

/* Reads a distance, or a sum with some part on the search's own index; else returns NULL. */
extern GxTextOrder *gx_read_score(const GxTextSearch *search, Node *node, bool descending);

/* Whether an expression is a distance between vectors, which an index can deliver as a score. */
extern bool gx_is_distance(Node *node);

/* The first score within some expressions that the index alone can compute, or NULL. */
extern GxTextOrder *gx_find_score(const GxTextSearch *search, List *expressions);

/* A copy of an expression, no part of which setrefs.c will take for the scan's own score. */
extern Node *gx_score_from_row(Node *expression);

/* order.c */

/* Reads the query's first sort key. Returns NULL if the index cannot deliver it. */
extern GxTextOrder *gx_text_order(const GxTextSearch *search);

/* Those of some clauses that, once a ranked row fails them, all later rows fail too. */
extern List *gx_score_thresholds(const GxTextOrder *order, List *clauses);

/* path.c */

/*
 * A path that yields target. The caller sets its rows and costs, and may change the plan. order is
 * NULL if the scan has no score.
 */
extern CustomPath *gx_text_path(const GxTextSearch *search, GxTextShape shape, PathTarget *target,
								const GxTextOrder *order, GxTextPlan **plan);

/* Adds members to its plan's custom_private, and gives it the arguments of their formulas. */
extern void gx_text_path_extend(CustomPath *path, List *private, List *operands);

/* The scores that a path can hand over, if it is such a scan. Only a sorted one has several. */
extern List *gx_scores_of_path(const Path *path);

/* The columns of the table, and the aggregates, that some expressions mention. */
extern List *gx_mentioned_columns(const GxTextSearch *search, List *expressions);

/* Whether the query needs no column but the id, given those that only the score reads. */
extern bool gx_needs_only_id(const GxTextSearch *search, List *scored);

/* Appends a table, or each partition that pruning left. */
extern List *gx_append_tables(List *tables, RelOptInfo *rel);

/* Whether the query joins nothing, so that a scan's rows go straight to its LIMIT and targets. */
extern bool gx_is_only_table(const PlannerInfo *root);

/* Whether the query's LIMIT counts rows in the order in which a scan of this shape gives them. */
extern bool gx_limit_applies(const PlannerInfo *root, GxTextShape shape);

/* LIMIT and OFFSET, if they apply and the scan may evaluate them too. */
extern List *gx_limit_expressions(const PlannerInfo *root, GxTextShape shape);

extern Selectivity gx_selectivity_of(const GxTextSearch *search, List *clauses);

/* How many of the index's rows it takes for one to pass the residual quals. */
extern float gx_rows_per_result(const GxTextSearch *search);

/* The share of an ordered path's rows to estimate with: 1, unless its LIMIT is unknown. */
extern double gx_generic_share(const GxTextSearch *search);

/* Lowers a path's costs to below another's; or to below those that would analyze the documents. */
extern void gx_undercut(Path *path, const Path *rival);
extern void gx_undercut_scoring(const GxTextSearch *search, Path *path);

/* How many of the index's rows pass the keys. */
extern double gx_candidate_rows(const GxTextSearch *search);

/* The cost of checking in the heap those of some rows whose pages are not all-visible. */
extern Cost gx_visibility_cost(const RelOptInfo *rel, double rows);

/* The cost of finding the visible rows that pass the keys, reading the heap only where needed. */
extern Cost gx_text_visible_cost(const GxTextSearch *search);

/* The cost of passing some rows through the quals. */
extern Cost gx_filter_cost(const GxTextSearch *search, double rows);

/* A cost, bounded while the search's words are unknown. */
extern Cost gx_capped_if_unknown(const GxTextSearch *search, Cost cost);

/* batch.c: replaces the paths of a function in FROM, if it is one that streams its rows. */
extern void gx_add_batch_path(PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *entry);

/* Whether an expression calls such a function. */
extern bool gx_is_stream_call(const Node *node);

/* saved.c */
extern void gx_saved_init(void);

/* rows.c */

extern void gx_add_rows_path(const GxTextSearch *search);

/* The expressions that may read scores of the matching rows: the residual quals and the results. */
extern List *gx_score_readers(const GxTextSearch *search);

/* Adds such paths in place of the access method's on the inner side of a nested loop. */
extern void gx_add_inner_paths(PlannerInfo *root, IndexOptInfo *index);

/* Whether a path is a plain or bitmap scan of the index, by clauses that the search has too. */
extern bool gx_scans_same_rows(const GxTextSearch *search, const Path *path);

/* sorted.c and distinct.c */

extern void gx_add_sorted_path(const GxTextSearch *search);

/* Adds a path for a query's DISTINCT ON; and one for a subquery's, in the order of its best rows.
 */
extern void gx_add_distinct_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *distinct);
extern void gx_add_best_groups_path(PlannerInfo *root, RelOptInfo *rel);

/* pass.c */

/* Makes the scans of one table hand their scores to the aggregates right above them. */
extern void gx_pass_scores_to_aggregates(PlannerInfo *root, RelOptInfo *grouped);

/* Makes the joins of a query carry scores to the last join, and if asked to the step above it. */
extern void gx_pass_scores_through_joins(PlannerInfo *root, RelOptInfo *joined, bool to_aggregates);

/* ranked.c, tail.c and count.c */

extern void gx_add_ranked_path(const GxTextSearch *search);

/*
 * A path to the TIDs of the table's rows, if there is one that gives a ranked scan's rows without a
 * query word for less than cost; else NULL. limit is how many of them can matter, or 0 for all. If
 * the path is in the order of the query's later sort keys, sets *ordered.
 */
extern Path *gx_tail_path(const GxTextSearch *search, double limit, Cost cost, bool *ordered);

/* Adds a path that aggregates in the index, if the grouping step allows one. */
extern void gx_add_count_path(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped,
							  const GroupPathExtraData *extra);

#endif
