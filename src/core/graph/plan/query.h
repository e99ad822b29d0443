/*
 * query.h
 *	  A request's pattern in normal form: tests on single vertices, and links between two.
 *
 * Duplicates are gone, "induced" is spelled out as absent edges, and the mode as pairs that must
 * differ. A path from a vertex back to itself ends at an added vertex that must equal it.
 */
#ifndef GX_CORE_GRAPH_PLAN_QUERY_H
#define GX_CORE_GRAPH_PLAN_QUERY_H

#include "core/graph/csr/csr.h"
#include "core/sort.h"

GX_BEGIN_C

/* A set of pattern vertices, or of the depths of a join. */
typedef uint32_t GxVertexSet;

#define GX_ONLY(vertex) ((GxVertexSet) 1 << (vertex))
#define GX_FIRST_VERTICES(count) ((GxVertexSet) (((uint64_t) 1 << (count)) - 1))
#define GX_HAS(set, vertex) (((set) >> (vertex) &1) != 0)

/* Loops over a set's members in ascending order. */
#define gx_for_each_vertex(vertex, set)                                                            \
	for (GxVertexSet vertex##_rest = (set), vertex = 0;                                            \
		 vertex##_rest != 0 && (vertex = gx_lowest_bit(vertex##_rest), true);                      \
		 vertex##_rest &= vertex##_rest - 1)

/* A way to get from one vertex to another, or with GX_LOOPS a property of one. */
typedef struct GxEdgeRoute
{
	GxEdgeSet edges; /* labels ascend */
	GxDirection direction;
	uint16_t min_length;
	uint16_t max_length;
	int reverse;			  /* the route back */
	const GxAdjacency *given; /* unless NULL, it has only these of the edges */
} GxEdgeRoute;

static inline bool
gx_route_is_path(const GxEdgeRoute *route)
{
	return route->min_length != 1 || route->max_length != 1;
}

/* Loops aside. */
static inline bool
gx_same_edges(GxEdgeSet a, GxEdgeSet b)
{
	return a.relation == b.relation && a.nlabels == b.nlabels &&
		   (a.nlabels == 0 || memcmp(a.labels, b.labels, a.nlabels * sizeof(GxKey)) == 0);
}

typedef enum GxLinkKind
{
	GX_LINK_PRESENT,
	GX_LINK_MULTIPLIES,
	GX_LINK_ABSENT,
	GX_LINK_LESS,
	GX_LINK_AT_MOST,
	GX_LINK_SAME
} GxLinkKind;

typedef struct GxLink
{
	uint8_t from;
	uint8_t to;
	uint16_t kind; /* GxLinkKind */
	int route;	   /* for the first three kinds */
} GxLink;

static inline bool
gx_link_joins(const GxLink *link)
{
	return link->kind <= GX_LINK_MULTIPLIES;
}

typedef enum GxTestKind
{
	GX_TEST_PRESENT = GX_LINK_PRESENT, /* a label or a loop */
	GX_TEST_MULTIPLIES = GX_LINK_MULTIPLIES,
	GX_TEST_ABSENT = GX_LINK_ABSENT,
	GX_TEST_OPEN, /* of the number of its rows on a route */
	GX_TEST_BOUND,
	GX_TEST_EXISTS /* the snapshot sees the vertex; only where nothing else implies that */
} GxTestKind;

typedef struct GxVertexTest
{
	GxTestKind kind;
	GxVertexSet vertices; /* those that must pass */
	int route;			  /* for the first four kinds */
	uint8_t flags;		  /* of the edge or the loop that it stands for */
	uint32_t nids;		  /* for GX_TEST_BOUND; they ascend */
	const GxKey *ids;
} GxVertexTest;

typedef struct GxPatternQuery
{
	const GxGraphRequest *request;
	int nvertices; /* the request's, then the added ones */
	int nroutes;
	int nlinks;
	int ntests;
	GxEdgeRoute *routes;
	GxLink *links;
	GxVertexTest *tests;
	GxVertexSet apart[GX_PATTERN_MAX_VERTICES]; /* the vertices that each must differ from */
	GxVertexSet alike[GX_PATTERN_MAX_VERTICES]; /* those with the same tests, itself included */
} GxPatternQuery;

/* Normalizes a checked request. */
extern void gx_pattern_normalize(GxPatternQuery *query, const GxGraphRequest *request);

/* Sets alike from the tests. */
extern void gx_find_alike(GxPatternQuery *query);

/* The vertices that must pass a test of some kind. */
extern GxVertexSet gx_tested_vertices(const GxPatternQuery *query, GxTestKind kind);

/* The route by which a link is followed from one of its ends. */
static inline int
gx_link_route(const GxPatternQuery *query, const GxLink *link, bool backward)
{
	return backward ? query->routes[link->route].reverse : link->route;
}

/* Whether a link is a single edge that must be there. */
static inline bool
gx_link_is_edge(const GxPatternQuery *query, const GxLink *link)
{
	return gx_link_joins(link) && !gx_route_is_path(&query->routes[link->route]);
}

GX_END_C

#endif
