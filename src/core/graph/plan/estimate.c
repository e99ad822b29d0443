/*
 * estimate.c
 *	  Estimates what binding a vertex does to the number of partial matches.
 *
 * The model is a random graph with the real degrees, with a floor on the chance that an edge closes
 * a cycle, because real graphs cluster.
 */
#include "core/graph/plan/tree.h"

#include <math.h>

#define LEAST_CLOSURE 0.03
#define MOST_CLOSURE 0.5

/* A vertex that follows an anchor is less of a hub than its links would make it. */
double
gx_fan_of(const GxQuotient *quotient, int from, int to, int links)
{
	const float *fans = quotient->fans[from][to];

	links = GX_MIN(links, GX_FAN_STEPS - 1);
	return links > 0 && GX_HAS(quotient->anchor.later, from) ? sqrtf(fans[links] * fans[links - 1])
															 : fans[links];
}

double
gx_share_after_anchor(const GxQuotient *quotient, int vertex, GxVertexSet known)
{
	double others = gx_popcount(quotient->anchor.later & known);

	/* The chance that the least of k + 1 numbers is still the least with one more. */
	return GX_HAS(quotient->anchor.later, vertex) ? (others + 1) / (others + 2) : 1;
}

/* The known vertices that are sure to take up places in a source's list for a vertex. */
static int
places_taken(const GxQuotient *quotient, int source, int vertex, GxVertexSet known)
{
	const GxColoring *coloring = &quotient->coloring;
	int taken = 0;

	gx_for_each_vertex(other, quotient->joined[source] & known & quotient->apart[vertex])
		taken += coloring->vertex[other] == coloring->vertex[vertex] &&
				 coloring->pair[source][other] == coloring->pair[source][vertex];
	return taken;
}

/* Of the vertices that follow an anchor, only the few hubs have lists that matter. */
double
gx_far_bindings(const GxQuotient *quotient, int vertex, int next)
{
	const float *fans = quotient->fans[vertex][next];
	double bindings = quotient->candidates[vertex] * gx_share_after_anchor(quotient, vertex, 0);

	return GX_HAS(quotient->anchor.later, vertex) ? bindings * GX_MIN(fans[0] / fans[1], 1)
												  : bindings;
}

GxGrowth
gx_growth_of(const GxQuotient *quotient, int vertex, GxVertexSet known)
{
	GxVertexSet sources = quotient->joined[vertex] & known;
	GxGrowth growth = {quotient->candidates[vertex], 0, 0};
	double fans[GX_PATTERN_MAX_VERTICES];
	int pivot = -1;

	gx_for_each_vertex(source, sources)
	{
		fans[source] = gx_fan_of(quotient, (int) source, vertex,
								 gx_popcount(quotient->joined[source] & known));
		if (pivot < 0 || fans[source] < fans[pivot])
			pivot = (int) source;
	}

	/* Candidates come from the shortest list, or without a list from all that the filters left. */
	growth.kept = growth.scanned;
	if (pivot >= 0)
	{
		growth.scanned = fans[pivot];
		growth.kept =
			GX_MAX(fans[pivot] - places_taken(quotient, pivot, vertex, known), fans[pivot] / 4);
		sources &= ~GX_ONLY(pivot);
	}

	/* A given order among k + 1 keys leaves about one place in k + 1. */
	growth.kept /= 1 + gx_popcount(quotient->compared[vertex] & known);
	growth.kept *= gx_share_after_anchor(quotient, vertex, known);
	growth.scanned *= gx_share_after_anchor(quotient, vertex, known);
	growth.lists = 1;
	gx_for_each_vertex(source, sources)
	{
		/*
		 * Two vertices are adjacent with the product of their degrees over the number of entries.
		 */
		double pairs = quotient->fans[source][vertex][0] * quotient->candidates[source];
		double closure =
			fans[source] * gx_fan_of(quotient, vertex, (int) source, growth.lists) / pairs;

		growth.kept *= GX_MIN(GX_MAX(closure, LEAST_CLOSURE), MOST_CLOSURE);
		growth.lists++;
	}
	return growth;
}

void
gx_tree_guess(const GxQuotient *quotient, GxVertexSet roots, uint8_t *preference)
{
	GxVertexSet all = quotient->coloring.vertices;
	GxVertexSet known = 0;

	for (int place = 0; known != all; place++)
	{
		double least = INFINITY;
		int best = gx_lowest_bit(all & ~known);

		gx_for_each_vertex(vertex, place == 0 ? roots : all & ~known)
		{
			int onward = gx_popcount(quotient->joined[vertex] & ~known);
			double score =
				gx_growth_of(quotient, (int) vertex, known).kept / (onward * onward + 0.01);

			if (score < least)
			{
				least = score;
				best = (int) vertex;
			}
		}
		preference[place] = (uint8_t) best;
		known |= GX_ONLY(best);
	}
}
