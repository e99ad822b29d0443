/*
 * plan.h
 *	  How a query is joined: the matching order, and the algebra that spares a count from listing.
 *
 * A join is a tree of the pattern's vertices in which every link runs between a vertex and one of
 * its ancestors. Once a vertex is bound its subtrees are independent, so their counts multiply. A
 * subtree that depends on few ancestors is counted once for each binding of those. A listing's
 * tree is a chain.
 *
 * A leaf that closes a cycle can be counted from the wedges that lead from an ancestor through
 * it to its parent. So can a leaf and its parent together, by wedges of three edges.
 *
 * A tree cannot keep vertices in different branches apart. The matches that it wrongly admits are
 * those of the patterns in which such vertices are merged, so a count is a sum of terms, each a
 * tree with a coefficient. The matches of a pattern with cycles may also be shared out among terms,
 * by which vertex of the cycles is the largest hub.
 */
#ifndef GX_CORE_GRAPH_PLAN_PLAN_H
#define GX_CORE_GRAPH_PLAN_PLAN_H

#include "core/graph/plan/symmetry.h"

GX_BEGIN_C

/* The lengths of the lists that a link reaches from the candidates of one end. */
typedef struct GxFan
{
	double mean;
	double weighted; /* the mean when each list counts as often as it is long */
	double longest;
} GxFan;

/* What the planner knows of the graph, once the filters have run. */
typedef struct GxFacts
{
	uint32_t vertices;
	bool loops; /* a list may hold its own vertex */
	double candidates[GX_PATTERN_MAX_VERTICES];
	GxFan (*fans)[2]; /* by link: forward, backward */

	/* Equal for vertices with the same candidates, and 0 if that is every vertex. */
	GxVertexSet domains[GX_PATTERN_MAX_VERTICES];
	GxVertexSet overlap[GX_PATTERN_MAX_VERTICES]; /* those that can share a candidate with each */
	GxVertexSet tested;							  /* their lists hold more than their candidates */
	GxCosts costs;
	double rival;	/* unless 0, the cost of another way to count, which limits planning */
	bool tentative; /* the join will be short or given up, so planning must be shorter still */
} GxFacts;

/* One vertex of a tree, or several twins that are chosen together from the same candidates. */
typedef struct GxNode
{
	uint8_t vertex;
	uint8_t parent; /* its vertex, unless the depth is 0 */
	uint8_t depth;
	uint8_t end;		 /* nodes are in preorder; this is the one after the subtree */
	int8_t reserve;		 /* twins that still need larger candidates; if negative, smaller ones */
	bool memoized;		 /* the subtree is counted once for each binding of its context */
	bool wedged;		 /* it lies between its parent and an ancestor, and is counted by wedges */
	GxVertexSet twins;	 /* the vertex included */
	GxVertexSet context; /* the ancestors on which the subtree depends */
	GxVertexSet apart;	 /* the ancestors that the vertex must differ from */
	GxVertexSet above;	 /* those whose numbers it must exceed, to break symmetry */
	GxVertexSet below;	 /* likewise, those whose numbers must exceed its own */
	GxVertexSet tying;	 /* of those above, an anchor that it may equal */
	float visits;		 /* estimated partial matches that reach the node */
	float rows;			 /* and that leave it */
} GxNode;

typedef struct GxTerm
{
	GxPermutation merged_into; /* for each of the query's vertices, the one that stands for it */
	int nnodes;
	GxNode nodes[GX_PATTERN_MAX_VERTICES];
	int64_t coefficient;

	/* These multiply to the number of matches for which the tree finds one. */
	int nfactors;
	uint8_t factors[GX_PATTERN_MAX_VERTICES];
} GxTerm;

typedef struct GxPlan
{
	GxTerm *terms; /* the first has no merged vertices */
	int nterms;
	bool anchored; /* otherwise the first term counts every match, and perhaps more */
	bool hurried;  /* a rival has cut the planning short */
	double cost;
} GxPlan;

/* Plans the count of the query's embeddings or homomorphisms. */
extern void gx_plan_count(GxPlan *plan, const GxPatternQuery *query, const GxFacts *facts);

/* The cost of the first join that comes to mind, which checks every pair. */
extern double gx_plan_guess(const GxPatternQuery *query, const GxFacts *facts);

/* Plans one term whose only root is the given vertex. */
extern void gx_plan_groups(GxPlan *plan, const GxPatternQuery *query, const GxFacts *facts,
						   int root);

/*
 * Plans a chain, in the given order unless that is NULL. For subgraphs it finds one match of each
 * class. The chain does not depend on the device.
 */
extern void gx_plan_listing(GxPlan *plan, const GxPatternQuery *query, const GxFacts *facts,
							const uint8_t *order);

GX_END_C

#endif
