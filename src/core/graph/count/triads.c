/*
 * triads.c
 *	  Works out how many matches of a directed triangle, perhaps with a leaf, each kind of triangle
 *	  in the graph stands for.
 */
#include "core/graph/count/count.h"

/* The place of a leaf, which is no vertex of the triangle. */
#define OUTSIDE 3

/* One way to lay the pattern on one kind of triangle. */
typedef struct Mapping
{
	const GxPatternQuery *query;
	int places[4]; /* by vertex of the pattern */
	int dyads[3];  /* by the sum of an edge's places, less 1 */
} Mapping;

/* Whether a link holds between two places. */
static bool
link_holds(const Mapping *mapping, const GxLink *link, int from, int to)
{
	int dyad = mapping->dyads[from + to - 1];
	int wanted = from > to ? GX_DYAD_OUT : GX_DYAD_IN;

	if (link->kind == GX_LINK_LESS)
		return ((dyad & GX_DYAD_LESS) != 0) == (from > to);
	if (mapping->query->routes[link->route].direction == GX_EITHER)
		wanted = GX_DYAD_OUT | GX_DYAD_IN;
	return ((dyad & wanted) != 0) != (link->kind == GX_LINK_ABSENT);
}

/* A leaf can be any neighbour of its stem, but for the triangle's vertices that it must avoid. */
static void
add_leaves(const Mapping *mapping, const GxLink *link, GxTriadWeight *weight)
{
	bool backward = mapping->places[link->from] == OUTSIDE;
	int leaf = backward ? link->from : link->to;
	int stem = mapping->places[backward ? link->to : link->from];

	weight->leaves[stem]++;
	gx_for_each_vertex(v, mapping->query->apart[leaf])
	{
		int place = mapping->places[v];

		if (place != stem && place != OUTSIDE &&
			link_holds(mapping, link, backward ? place : stem, backward ? stem : place))
			weight->constant--;
	}
}

static void
add_mapping(const Mapping *mapping, const GxLink *tail, GxTriadWeight *weight)
{
	const GxPatternQuery *query = mapping->query;

	for (const GxLink *link = query->links; link < query->links + query->nlinks; link++)
		if (link != tail &&
			!link_holds(mapping, link, mapping->places[link->from], mapping->places[link->to]))
			return;
	if (tail != NULL)
		add_leaves(mapping, tail, weight);
	else
		weight->constant++;
}

/* Adds the mappings with these places on every kind of triangle. */
static void
add_mappings(Mapping *mapping, const GxLink *tail, GxTriadWeights *weights)
{
	int *dyads = mapping->dyads;

	for (dyads[2] = 0; dyads[2] < GX_DYADS; dyads[2]++)
		for (dyads[1] = 0; dyads[1] < GX_DYADS; dyads[1]++)
			for (dyads[0] = 0; dyads[0] < GX_DYADS; dyads[0]++)
				add_mapping(mapping, tail, &weights->of[dyads[2]][dyads[1]][dyads[0]]);
}

bool
gx_weigh_triads(const GxPatternQuery *query, const GxVertexSet *neighbours, GxTriadWeights *weights)
{
	static const int orders[6][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
									 {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
	const GxLink *tail = NULL;
	int leaf = 0;

	while (leaf < query->nvertices && gx_popcount(neighbours[leaf]) > 1)
		leaf++;
	for (const GxLink *link = query->links; link < query->links + query->nlinks; link++)
		if (link->from == leaf || link->to == leaf)
		{
			if (tail != NULL)
				return false;
			tail = link;
			weights->has_leaf = true;
			weights->leaf = query->routes[gx_link_route(query, link, link->from == leaf)].direction;
		}
	for (int order = 0; order < 6; order++)
	{
		Mapping mapping = {query};

		for (int v = 0; v < query->nvertices; v++)
			mapping.places[v] = v == leaf ? OUTSIDE : orders[order][v - (v > leaf)];
		add_mappings(&mapping, tail, weights);
	}
	return true;
}
