/*
 * terms.h
 *	  The planner's inside: its state while it works out the terms of a count.
 */
#ifndef GX_CORE_GRAPH_PLAN_TERMS_H
#define GX_CORE_GRAPH_PLAN_TERMS_H

#include "core/graph/plan/tree.h"

#define GX_MAX_TERMS 1000

/* The most microseconds for planning under one set of rules, and for a first and a later tree. */
#define GX_PLANNING_LIMIT 100000.0
#define GX_FIRST_SEARCH_LIMIT 4000.0
#define GX_LATER_SEARCH_LIMIT 500.0

/* A quotient that waits to be planned, and how many times it counts so far. */
typedef struct GxMerger
{
	GxPermutation merged_into;
	GxPermutation preference; /* from the tree that called for it */
	GxAnchor anchor;
	uint64_t fingerprint;
	int64_t coefficient;
	int nvertices;
} GxMerger;

typedef struct GxPlanner
{
	const GxPatternQuery *query;
	const GxFacts *facts;
	GxTreeRules rules;
	double anchor_gain; /* what anchors must divide a cost by; 0 if there may be none */
	double spent;		/* microseconds, by a count of work */
	double allowed;
	bool hurried; /* see GxPlan */
	bool failed;  /* the rules being tried are too slow to plan, or give no cheaper plan */

	GxMerger *mergers;
	int nmergers;
	const GxMerger *parent; /* being expanded, with its quotient and tree */
	GxQuotient quotient;
	GxTree tree;
	GxQuotient child; /* being added */
	GxQuotient known; /* being compared with that */
} GxPlanner;

extern const GxPermutation gx_unmerged;

/* Each further term takes about as many steps again, and planning them takes time too. */
static inline bool
gx_plan_repays(const GxPlanner *planner, double cost, int terms)
{
	return !planner->facts->tentative &&
		   cost > terms * (4 * planner->facts->costs.step * planner->query->nvertices + 200);
}

static inline void
gx_plan_note_hurry(GxPlanner *planner, double spent)
{
	planner->hurried |= gx_beside_rival(planner->facts, spent) < spent;
}

/* terms.c */
extern void gx_plan_append(GxPlan *plan, const GxTree *tree, int64_t coefficient);

/* Replaces the best plan if the one under other rules is cheaper. */
extern void gx_plan_try_rules(GxPlanner *planner, GxPlan *best, const uint8_t *preference,
							  GxVertexSet loose, bool loose_if_memoized);

/* Adds so many times the pattern in which each vertex of the parent goes into group_of[vertex]. */
extern void gx_plan_add_merger(GxPlanner *planner, const uint8_t *group_of, GxAnchor anchor,
							   int64_t times);

/* Finds a merger's quotient and tree under some anchor, as the planner's. */
extern void gx_plan_find_tree(GxPlanner *planner, const GxMerger *merger, GxAnchor anchor,
							  double limit);

/* anchor.c: hands the parent on to a merger for each anchor, if those are cheaper. */
extern bool gx_plan_share_out(GxPlanner *planner);

#endif
