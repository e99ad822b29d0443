/*
 * triads.c
 *	  Works out how many matches of a directed triangle, perhaps with a leaf, each kind of triangle
 *	  in the graph stands for.
 */
#include "core/graph/count/count.h"

/* The place of a leaf, which is no vertex of the triangle. */
#define OUTSIDE 3

/* One way to lay the pattern on one kind of triangle. */
typedef struct Laying
{
	const GxPatternQuery *query;
	int places[4]; /* by vertex of the pattern */
	int senses[3]; /* by the sum of an edge's places, less 1 */
} Laying;

/* Whether a link holds between two places. */
static bool
link_holds(const Laying *laying, const GxLink *link, int from, int to)
{
	int sense = laying->senses[from + to - 1];
	int wanted = from > to ? GX_SENSE_LEAVES : GX_SENSE_ENTERS;

	if (link->kind == GX_LINK_LESS)
		return ((sense & GX_SENSE_LESS) != 0) == (from > to);
	if (laying->query->routes[link->route].direction == GX_EITHER)
		wanted = GX_SENSE_LEAVES | GX_SENSE_ENTERS;
	return ((sense & wanted) != 0) != (link->kind == GX_LINK_ABSENT);
}

/* A leaf can be any neighbour of its stem, but for the triangle's vertices that it must avoid. */
static void
add_leaves(const Laying *laying, const GxLink *link, GxTriadWeight *weight)
{
	bool backward = laying->places[link->from] == OUTSIDE;
	int leaf = backward ? link->from : link->to;
	int stem = laying->places[backward ? link->to : link->from];

	weight->leaves[stem]++;
	gx_for_each_vertex(v, laying->query->apart[leaf])
	{
		int place = laying->places[v];

		if (place != stem && place != OUTSIDE &&
			link_holds(laying, link, backward ? place : stem, backward ? stem : place))
			weight->constant--;
	}
}

static void
add_laying(const Laying *laying, const GxLink *tail, GxTriadWeight *weight)
{
	const GxPatternQuery *query = laying->query;

	for (const GxLink *link = query->links; link < query->links + query->nlinks; link++)
		if (link != tail &&
			!link_holds(laying, link, laying->places[link->from], laying->places[link->to]))
			return;
	if (tail != NULL)
		add_leaves(laying, tail, weight);
	else
		weight->constant++;
}

/* Adds the layings with these places on every kind of triangle. */
static void
add_layings(Laying *laying, const GxLink *tail, GxTriadWeights *weights)
{
	int *senses = laying->senses;

	for (senses[2] = 0; senses[2] < GX_SENSES; senses[2]++)
		for (senses[1] = 0; senses[1] < GX_SENSES; senses[1]++)
			for (senses[0] = 0; senses[0] < GX_SENSES; senses[0]++)
				add_laying(laying, tail, &weights->of[senses[2]][senses[1]][senses[0]]);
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
		Laying laying = {query};

		for (int v = 0; v < query->nvertices; v++)
			laying.places[v] = v == leaf ? OUTSIDE : orders[order][v - (v > leaf)];
		add_layings(&laying, tail, weights);
	}
	return true;
}
