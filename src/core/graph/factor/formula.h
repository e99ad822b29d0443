/*
 * formula.h
 *	  A count as a formula: a sum of terms, each built from factors by summing vertices out.
 *
 * A factor is a function of no vertex, of one, or of the two ends of an edge. Equal factors are
 * one, so whatever terms have in common is computed once. README.md works through an example.
 */
#ifndef GX_CORE_GRAPH_FACTOR_FORMULA_H
#define GX_CORE_GRAPH_FACTOR_FORMULA_H

#include "core/graph/state.h"

GX_BEGIN_C

#define GX_FACTOR_VERTICES 10
#define GX_MAX_PARTS 12

/* An index of a formula's nodes. On an edge, every factor is 0 unless the graph has the edge. */
typedef uint16_t GxFactor;

#define GX_NO_EDGE 0
#define GX_ONE 1

/* A pattern with a factor on each vertex and edge. It stands for the sum of their products. */
typedef struct GxFactorGraph
{
	GxVertexSet vertices;
	int nmarked;
	uint8_t marked[2]; /* the vertices that are not summed out, or that a method singles out */
	GxFactor vertex[GX_FACTOR_VERTICES];
	GxFactor edge[GX_FACTOR_VERTICES][GX_FACTOR_VERTICES];
} GxFactorGraph;

typedef enum GxFactorKind
{
	GX_FACTOR_PRODUCT,

	/* Of a vertex. */
	GX_FACTOR_TEST, /* one of the query's */
	GX_FACTOR_LOOP, /* a link from the vertex to itself */

	/* Of an edge. The orders hold if the first end is the smaller, unless they are flipped. */
	GX_FACTOR_ROUTE,
	GX_FACTOR_KEY_ORDER,
	GX_FACTOR_NUMBER_ORDER,

	/* The sums of a factor graph, by its shape. */
	GX_SUM_VERTEX,
	GX_SUM_EDGE,   /* for each binding of the marked end */
	GX_SUM_CLIQUE, /* perhaps with leaves that are adjacent to all of it */
	GX_SUM_PAIR,   /* all others are adjacent to both marked vertices, the first being the later */
	GX_SUM_WEDGES, /* a 4-cycle whose marked vertex is before the others */
	GX_SUM_CYCLE,  /* for each binding of the marked vertex, which is before the others */
	GX_SUM_TREE	   /* for each binding of the marked vertex, without which it is a tree */
} GxFactorKind;

typedef struct GxFactorNode
{
	GxFactorKind kind;
	int arity;
	int argument; /* a test or a route */
	GxLinkKind link;
	bool flipped; /* it is its reverse, with the ends exchanged */
	GxFactor reverse;
	double largest; /* a bound on its values */
	uint64_t hash;

	/* They ascend. Any factor but a product is its own only part. */
	int nparts;
	GxFactor parts[GX_MAX_PARTS];
	GxFactorGraph *graph; /* of a sum */
} GxFactorNode;

/* Its factor is of no vertex, or of the root in a count by groups. */
typedef struct GxFactorTerm
{
	GxFactor factor;
	int64_t coefficient;
} GxFactorTerm;

typedef struct GxFactorSum
{
	GxFactorTerm *terms;
	int nterms;
} GxFactorSum;

/* So many times the homomorphisms of a quotient that no sum takes. The driver joins it. */
typedef struct GxJoinedTerm
{
	GxPatternQuery query;
	int64_t coefficient;
} GxJoinedTerm;

typedef struct GxFormula
{
	GxRun *run;
	GxEdgeSet edges;			 /* holds those of every link, and no loop */
	const GxAdjacency *oriented; /* of those */
	const GxAdjacency *either;
	const GxCheck *tests; /* the run's, as they were before any filter */
	const GxLists *lists;
	bool loops;		   /* adjacent vertices may be equal */
	uint32_t vertices; /* of the graph, but for the last ones if they have no edge */

	GxFactorNode *nodes;
	int nnodes;
	GxFactorSum count;
	GxJoinedTerm *joined;
	int njoined;
	uint32_t divisor;  /* of those together */
	GxFactorSum bound; /* no less than the count; no terms if that surely fits in 64 bits */
	double cost;	   /* microseconds on the device */

	double allowed; /* microseconds of planning that are left, by a count of work */
	bool failed;

	const void **values; /* by factor, once it has been computed */

	/* Products that have been multiplied out are kept for later sums, while there is space. */
	struct GxKeptProduct *kept;
	int nkept;
	uint8_t *space;
	size_t space_left;
} GxFormula;

/* Whether a factor's only values are 0 and 1. */
static inline bool
gx_factor_is_boolean(const GxFormula *formula, GxFactor factor)
{
	return formula->nodes[factor].largest <= 1;
}

static inline GxVertexSet
gx_factor_neighbours(const GxFactorGraph *graph, int vertex)
{
	GxVertexSet neighbours = 0;

	gx_for_each_vertex(other, graph->vertices)
		neighbours |= (GxVertexSet) (graph->edge[vertex][other] != GX_NO_EDGE) << other;
	return neighbours;
}

/* The vertices that are adjacent to all others. */
static inline GxVertexSet
gx_dominating_vertices(const GxFactorGraph *graph)
{
	GxVertexSet found = 0;

	gx_for_each_vertex(vertex, graph->vertices)
		if ((gx_factor_neighbours(graph, (int) vertex) | GX_ONLY(vertex)) == graph->vertices)
			found |= GX_ONLY(vertex);
	return found;
}

/* Lists a cycle's vertices from one of them on, and that one again. Returns its length. */
static inline int
gx_follow_cycle(const GxFactorGraph *graph, int first, uint8_t *cycle)
{
	GxVertexSet left = graph->vertices & ~GX_ONLY(first);
	int length = 1;

	for (cycle[0] = (uint8_t) first; left != 0; left &= ~GX_ONLY(cycle[length++]))
		cycle[length] =
			(uint8_t) gx_lowest_bit(gx_factor_neighbours(graph, cycle[length - 1]) & left);
	cycle[length] = (uint8_t) first;
	return length;
}

/* formula.c. Each finds or adds a factor. When there is no room, the formula has failed. */
extern void gx_formula_init(GxFormula *formula);
extern GxFactor gx_factor_atom(GxFormula *formula, GxFactorKind kind, int argument,
							   GxLinkKind link);
extern GxFactor gx_factor_multiply(GxFormula *formula, GxFactor a, GxFactor b);
extern GxFactor gx_factor_reverse(GxFormula *formula, GxFactor factor);
extern GxFactor gx_factor_sum(GxFormula *formula, GxFactorKind kind, const GxFactorGraph *graph);

/* The product of the parts of a factor that are 0 or 1. */
extern GxFactor gx_factor_support(GxFormula *formula, GxFactor factor);

/* Multiplies the factor of an edge, which it adds if need be. */
extern void gx_factor_link(GxFormula *formula, GxFactorGraph *graph, int from, int to,
						   GxFactor factor);
extern void gx_color_factors(GxColoring *coloring, const GxFactorGraph *graph);

/* A number that isomorphic factor graphs share, and whether two of them are. */
extern uint64_t gx_factor_fingerprint(GxFormula *formula, const GxFactorGraph *graph);
extern bool gx_factor_isomorphic(GxFormula *formula, const GxFactorGraph *a,
								 const GxFactorGraph *b);

/* eliminate.c: adds so many times a factor graph to a sum, unless no sum takes it. */
extern bool gx_eliminate(GxFormula *formula, GxFactorSum *sum, GxFactorGraph graph, int64_t times);

/* cost.c: sets the cost, or fails a formula that the device has no room for. */
extern void gx_formula_estimate(GxFormula *formula);

/* expand.c: whether a query is small and connected, and all its conditions can be factors. */
extern bool gx_has_factors(const GxPatternQuery *query);

/*
 * expand.c: plans the count of the embeddings or homomorphisms of such a query, in at most so many
 * microseconds, and for each binding of a root unless that is -1. Returns NULL if it cannot.
 */
extern GxFormula *gx_formula_plan(GxRun *run, int root, double allowed);

/*
 * evaluate.c. Both return false if the count may not fit in 64 bits. *count starts as the sum of
 * the joined terms, modulo 2^64.
 */
extern bool gx_formula_count(GxFormula *formula, uint64_t *count);
extern bool gx_formula_count_groups(GxFormula *formula, uint64_t *by_root);

/* The vertex after the last whose group is at least so large. */
extern uint32_t gx_formula_last_group(GxFormula *formula, const uint64_t *by_root, uint64_t least);

GX_END_C

#endif
