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

	/* an edge and size common neighbours of its ends, at least 2: the diamond and the like */
	GX_SHAPE_BOOK,

	/* two vertices and size common neighbours, at least 2: the 4-cycle and K(2, size) */
	GX_SHAPE_BICLIQUE
} GxShapeKind;

typedef struct GxShape
{
	GxShapeKind kind;
	uint32_t size;
	bool directed; /* only a biclique: its edges all leave the two vertices, or all enter them */
	bool entering;
} GxShape;

/* Recognizes an undirected shape. neighbours[v] has a bit for each neighbour of vertex v. */
extern bool gx_shape_of(const uint32_t *neighbours, uint32_t nvertices, GxShape *shape);

/*
 * Counts a shape's copies, not induced, on the graph's device. Fails with
 * GX_ERROR_OVERFLOW past INT64_MAX. Returns false, on every device alike, in the rare case that
 * the graph does not suit the method; the general join must then count.
 */
extern bool gx_count_shape(GxCsr *csr, GxEdgeSet edges, const GxShape *shape, uint64_t *count);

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

/* The order of a shape's group, or UINT64_MAX if it is larger. */
extern uint64_t gx_shape_automorphisms(const GxShape *shape);

/* The ways of an edge's rows: from the smaller id to the larger, the reverse, or both. */
#define GX_RISING 1
#define GX_FALLING 2

/* Which edges are odd. */
typedef struct GxOddEdges
{
	uint32_t most; /* a bound on their number */
	uint8_t usual; /* unless 0, those that have other ways than these */
	bool repeats;  /* and those with more than one row for a way */
	bool loops;
} GxOddEdges;

/* odd.c: their lists in both directions. Sorting them must fit in the device's room. */
extern const GxAdjacency *gx_odd_adjacency(GxCsr *csr, GxEdgeSet edges, GxOddEdges odd);

/* A query as a shape. It gives the query's count in a graph whose odd edges are made usual. */
typedef struct GxShapeCount
{
	GxEdgeSet edges;
	GxShape shape;
	GxOddEdges odd;
	uint64_t class_size;		  /* of the embeddings that count as one match */
	uint64_t weight;			  /* the matches in each copy */
	uint64_t folded;			  /* and those that are in none */
	const GxTriadWeights *triads; /* unless NULL, it stands for the last two */
} GxShapeCount;

/* Returns false if no shape gives the query's count. */
extern bool gx_reduce_query(GxCsr *csr, const GxPatternQuery *query, const GxGroup *group,
							GxShapeCount *result);

/* Fails and declines as gx_count_shape does. */
extern bool gx_count_reduced(GxCsr *csr, const GxShapeCount *work, uint64_t *count);

GX_END_C

#endif
