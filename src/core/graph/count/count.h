/*
 * count.h
 *	  Counting the copies of some shapes without listing them.
 */
#ifndef GX_CORE_GRAPH_COUNT_COUNT_H
#define GX_CORE_GRAPH_COUNT_COUNT_H

#include "core/graph/plan/symmetry.h"

GX_BEGIN_C

typedef enum GxShapeKind
{
	/* size vertices, at least 3, all adjacent */
	GX_SHAPE_CLIQUE,

	/*
	 * An edge, size common neighbours of its ends, and leaves on either end: the diamond, the
	 * tailed triangle, the bull, the path of four vertices and the like.
	 */
	GX_SHAPE_BOOK,

	/* two vertices and size common neighbours, at least 2: the 4-cycle and K(2, size) */
	GX_SHAPE_BICLIQUE
} GxShapeKind;

typedef struct GxShape
{
	GxShapeKind kind;
	uint32_t size;
	uint32_t leaves[2];
	bool directed; /* only a biclique: its edges all leave the two vertices, or all enter them */
	bool entering;
} GxShape;

/* Recognizes an undirected shape. neighbours[v] has a bit for each neighbour of vertex v. */
extern bool gx_shape_of(const uint32_t *neighbours, uint32_t nvertices, GxShape *shape);

/*
 * Counts a shape's embeddings or subgraphs, not induced, on the graph's device. Fails with
 * GX_ERROR_OVERFLOW past INT64_MAX. Returns false, on every device alike, in the rare case that
 * the graph does not suit the method; the general join must then count.
 */
extern bool gx_count_shape(GxCsr *csr, GxEdgeSet edges, const GxShape *shape, GxMatchMode mode,
						   uint64_t *count);

/* The type of a dyad: how an edge's later vertex, by number, stands to its earlier one. */
#define GX_DYAD_OUT 1  /* it is the source of a row */
#define GX_DYAD_IN 2   /* it is the target of one */
#define GX_DYAD_LESS 4 /* its id is the smaller */
#define GX_DYADS 8

/*
 * A triangle's weight is a constant, plus so many times each vertex's degree if the pattern has a
 * leaf. Its vertices are 0, 1 and 2 by number.
 */
typedef struct GxTriadWeight
{
	int16_t constant;
	uint8_t leaves[3];
} GxTriadWeight;

/* The weights by the dyads of a triangle's edges. */
typedef struct GxTriadWeights
{
	GxTriadWeight of[GX_DYADS][GX_DYADS][GX_DYADS]; /* [2 to 1][2 to 0][1 to 0] */
	bool has_leaf;
	GxDirection leaf; /* in which the degrees are taken */
} GxTriadWeights;

/*
 * Fills zeroed weights for a query that is a triangle, or one with a leaf, in a graph whose loops
 * do not matter. Returns false if more than one link meets the leaf.
 */
extern bool gx_weigh_triads(const GxPatternQuery *query, const GxVertexSet *neighbours,
							GxTriadWeights *weights);

/* Sums the weights of the triangles. Returns false if the lists do not fit on the device. */
extern bool gx_count_triads(GxCsr *csr, GxEdgeSet edges, const GxTriadWeights *weights,
							uint64_t *count);

/* How often a shape's counter meets each copy. */
extern uint64_t gx_shape_times_counted(const GxShape *shape);

/* The order of a shape's group, or UINT64_MAX if it is larger. */
extern uint64_t gx_shape_automorphisms(const GxShape *shape);

/*
 * Finds a shape whose copies give a query's count on this graph, and unless count is NULL counts.
 * Returns false if there is none.
 */
extern bool gx_count_query(GxCsr *csr, const GxPatternQuery *query, const GxGroup *group,
						   GxShape *shape, uint64_t *count);

GX_END_C

#endif
