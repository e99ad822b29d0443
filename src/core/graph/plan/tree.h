/*
 * tree.h
 *	  The planner's inside: the search for one term's tree.
 */
#ifndef GX_CORE_GRAPH_PLAN_TREE_H
#define GX_CORE_GRAPH_PLAN_TREE_H

#include "core/graph/plan/plan.h"

/* Fans are tabulated for a vertex that has been reached by up to this many links, less one. */
#define GX_FAN_STEPS 4

/*
 * A share of the matches: those in which one vertex is the first, by number, among some others.
 * That is their largest hub, so a join that starts from it never leads on through a larger one.
 */
typedef struct GxAnchor
{
	int vertex;
	GxVertexSet later; /* the others; none if there is no anchor */
	GxVertexSet tying; /* those of them that may equal it */
	GxVertexSet loose; /* all vertices if no pair is checked, and otherwise none */
} GxAnchor;

/* A query in which some vertices are merged. Sets hold the vertices that stand for the others. */
typedef struct GxQuotient
{
	const GxFacts *facts;
	GxPermutation merged_into;
	GxColoring coloring;
	GxAnchor anchor;
	GxVertexSet tested;								/* must test each candidate that a list gives */
	GxVertexSet joined[GX_PATTERN_MAX_VERTICES];	/* by a link that can give candidates */
	GxVertexSet tied[GX_PATTERN_MAX_VERTICES];		/* by any link */
	GxVertexSet compared[GX_PATTERN_MAX_VERTICES];	/* by the order of their keys */
	GxVertexSet not_plain[GX_PATTERN_MAX_VERTICES]; /* by anything but one single edge */
	GxVertexSet distinct[GX_PATTERN_MAX_VERTICES];	/* cannot be equal anyway */
	GxVertexSet apart[GX_PATTERN_MAX_VERTICES];		/* could be, and must not */
	GxVertexSet twins[GX_PATTERN_MAX_VERTICES];		/* interchangeable and apart; itself included */
	double candidates[GX_PATTERN_MAX_VERTICES];
	float fans[GX_PATTERN_MAX_VERTICES][GX_PATTERN_MAX_VERTICES][GX_FAN_STEPS]; /* if joined */
} GxQuotient;

/* What a tree may look like. */
typedef struct GxTreeRules
{
	GxVertexSet loose;		/* two of these need not be kept apart */
	bool loose_if_memoized; /* nor on one branch, if a subtree can then be memoized */
	bool chain;				/* it has no branches */
	int root;				/* or -1 */
} GxTreeRules;

/* A tree follows from the order in which it prefers vertices. */
typedef struct GxTree
{
	GxPermutation preference;
	GxVertexSet unchecked[GX_PATTERN_MAX_VERTICES]; /* pairs that must differ, and may not here */
	double cost;									/* microseconds on the device */
	GxTerm term;
} GxTree;

/* What binding a vertex does to one partial match. */
typedef struct GxGrowth
{
	double scanned; /* candidates in the shortest list */
	double kept;	/* those that pass */
	int lists;
} GxGrowth;

/* Cuts a limit on planning to a small share of what a rival would take. */
static inline double
gx_beside_rival(const GxFacts *facts, double microseconds)
{
	return facts->rival > 0 ? GX_MIN(microseconds, facts->rival / 12) : microseconds;
}

/* Describes a query with merged vertices. Only the coloring, unless with_estimates. */
extern void gx_quotient_build(GxQuotient *quotient, const GxPatternQuery *query,
							  const GxFacts *facts, const uint8_t *merged_into, GxAnchor anchor,
							  bool with_estimates);

/* Prunes the vertices whose neighbours are a clique, which leaves the cycles that have no chord. */
extern GxVertexSet gx_cyclic_vertices(const GxQuotient *quotient);

/* The length of a list from a vertex that so many links have led to. */
extern double gx_fan_of(const GxQuotient *quotient, int from, int to, int links);

/* The share of a vertex's candidates that come after the anchor, as the known vertices do. */
extern double gx_share_after_anchor(const GxQuotient *quotient, int vertex, GxVertexSet known);

/* The most lists to the next vertex that the bindings of a vertex far from the root amount to. */
extern double gx_far_bindings(const GxQuotient *quotient, int vertex, int next);

extern GxGrowth gx_growth_of(const GxQuotient *quotient, int vertex, GxVertexSet known);

/* A first preference: from one of some roots, follow the links that multiply rows least. */
extern void gx_tree_guess(const GxQuotient *quotient, GxVertexSet roots, uint8_t *preference);

/* Grows the tree of tree->preference. */
extern void gx_tree_grow(GxTree *tree, const GxQuotient *quotient, const GxTreeRules *rules);

/*
 * Improves on tree->preference for a small share of the tree's cost, and for at most limit
 * microseconds, by a count of its work and not by a clock. Returns the microseconds that it spent.
 */
extern double gx_tree_search(GxTree *tree, const GxQuotient *quotient, const GxTreeRules *rules,
							 double limit);

/* Orders the tree's interchangeable vertices wherever it can, and records the factors. */
extern void gx_tree_break_symmetry(GxTree *tree, GxQuotient *quotient, GxVertexSet fixed);

#endif
