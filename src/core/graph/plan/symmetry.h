/*
 * symmetry.h
 *	  Automorphisms and isomorphisms of patterns.
 *
 * A group is never enumerated. It is known by a chain of orbits: that of one vertex, that of the
 * next under the automorphisms that fix the first, and so on. Their sizes multiply to its order.
 */
#ifndef GX_CORE_GRAPH_PLAN_SYMMETRY_H
#define GX_CORE_GRAPH_PLAN_SYMMETRY_H

#include "core/graph/plan/query.h"

GX_BEGIN_C

/* A pattern as a complete graph with a color on each vertex and on each ordered pair. */
typedef struct GxColoring
{
	GxVertexSet vertices;
	uint64_t vertex[GX_PATTERN_MAX_VERTICES];
	uint64_t pair[GX_PATTERN_MAX_VERTICES][GX_PATTERN_MAX_VERTICES];
} GxColoring;

/* The bit of a pair's color that says that the two must differ. */
#define GX_COLOR_APART 1

typedef uint8_t GxPermutation[GX_PATTERN_MAX_VERTICES];

/*
 * Colors a query in which each vertex is merged into merged_into[vertex], which is not above it.
 * A merged vertex takes the union of its members' domains. Pairs are not yet marked as apart.
 */
extern void gx_color_query(GxColoring *coloring, const GxPatternQuery *query,
						   const uint8_t *merged_into, const GxVertexSet *domains);

/* Marks the pairs that must differ, and only those. */
extern void gx_color_apart(GxColoring *coloring, const GxVertexSet *apart);

/* Both of those, for a query as it stands. */
extern void gx_color_pattern(GxColoring *coloring, const GxPatternQuery *query);

/* Whether exchanging two vertices is an automorphism. */
extern bool gx_are_twins(const GxColoring *coloring, int a, int b);

/*
 * Where the automorphisms that fix some vertices can take another. Unless maps is NULL,
 * maps[image] receives one such automorphism for each image.
 */
extern GxVertexSet gx_orbit(const GxColoring *coloring, GxVertexSet fixed, int vertex,
							GxPermutation *maps);

/* A number that isomorphic colorings share. */
extern uint64_t gx_fingerprint(const GxColoring *coloring);
extern bool gx_isomorphic(const GxColoring *a, const GxColoring *b);

/* orders.c: above has, for each vertex, those whose ids must be larger. Makes that transitive. */
extern void gx_close_order(GxVertexSet *above, int count);

/*
 * orders.c: takes what only breaks symmetry out of a transitive order of at most 20 vertices, and
 * returns what the count must then be divided by. The coloring has no comparisons, but keeps the
 * compared pairs apart.
 */
extern uint64_t gx_drop_orders(const GxColoring *coloring, GxVertexSet *above);

/* A query's automorphisms, as the chain of orbits in vertex order. */
typedef struct GxGroup
{
	int nvertices;
	bool trivial;
	GxVertexSet orbits[GX_PATTERN_MAX_VERTICES];  /* with the earlier vertices fixed */
	GxVertexSet classes[GX_PATTERN_MAX_VERTICES]; /* with none fixed */
	GxPermutation *maps; /* [vertex * nvertices + image], for each image in the vertex's orbit */
} GxGroup;

extern void gx_group_of(GxGroup *group, const GxPatternQuery *query);

/*
 * Turns a match into the first of its class. ranks[v] orders the value bound to vertex v, and of
 * equal ranks those in later come last. Afterwards vertex v takes the value that was bound to
 * sources[v].
 */
GX_INLINE void
gx_first_of_class(const GxGroup *group, const GxKey *ranks, GxVertexSet later, uint8_t *sources)
{
	int count = group->nvertices;

	for (int vertex = 0; vertex < count; vertex++)
		sources[vertex] = (uint8_t) vertex;
	for (int vertex = 0; vertex < count; vertex++)
	{
		GxPermutation moved;
		int least = vertex;

		gx_for_each_vertex(image, group->orbits[vertex])
			if (ranks[sources[image]] < ranks[sources[least]] ||
				(ranks[sources[image]] == ranks[sources[least]] && GX_HAS(later, sources[least])))
				least = (int) image;
		if (least == vertex)
			continue;
		for (int other = vertex; other < count; other++)
			moved[other] = sources[group->maps[vertex * count + least][other]];
		for (int other = vertex; other < count; other++)
			sources[other] = moved[other];
	}
}

GX_END_C

#endif
