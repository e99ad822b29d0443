/*
 * cost.h
 *	  The planner's estimates for the access method gpu.
 */
#ifndef GX_INVERTED_PLAN_COST_H
#define GX_INVERTED_PLAN_COST_H

#include "nodes/pathnodes.h"

#include "inverted/describe.h"

/* amcostestimate */
extern void gx_text_costestimate(PlannerInfo *root, IndexPath *path, double loop_count,
								 Cost *startup_cost, Cost *total_cost, Selectivity *selectivity,
								 double *correlation, double *pages);

static inline bool
gx_is_inverted_index(const IndexOptInfo *index)
{
	return index->amcostestimate == gx_text_costestimate && !index->hypothetical;
}

extern bool gx_has_inverted_index(const RelOptInfo *rel);

/* Describes an index that the planner has locked. */
extern const GxDescription *gx_planner_describe(const IndexOptInfo *index);

/* What any search costs before it reads a posting. */
extern Cost gx_search_startup_cost(void);

/* The cost of reading the rows that pass some clauses on columns with terms; all, if NIL. */
extern Cost gx_search_run_cost(PlannerInfo *root, const IndexOptInfo *index, List *term_clauses);

/* Whether a column is searched by terms, rather than tested row by row. */
static inline bool
gx_column_has_terms(const GxColumn *column)
{
	return column->class->kind == GX_INV_TERMS || column->class->kind == GX_INV_STORED;
}

#endif
