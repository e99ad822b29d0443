/*
 * orders.c
 *	  Takes out the comparisons that only break a pattern's symmetry.
 *
 * Joins in SQL say that a vertex has the smallest id among some, to find each copy once. If the
 * symmetries that keep those k vertices together can put any of them in its place, then one in k of
 * the matches in which they differ passes. So the comparisons can go, and the count is divided.
 */
#include "core/graph/plan/symmetry.h"

void
gx_close_order(GxVertexSet *above, int count)
{
	for (int via = 0; via < count; via++)
		for (int vertex = 0; vertex < count; vertex++)
			if (GX_HAS(above[vertex], via))
				above[vertex] |= above[via];
}

/* Takes out a vertex's comparisons with those above it, or those below. Returns the divisor. */
static uint32_t
drop_extreme(const GxColoring *coloring, GxVertexSet *above, int vertex, bool largest)
{
	GxVertexSet others = 0;
	GxColoring trial;

	gx_for_each_vertex(other, coloring->vertices)
		if (largest ? GX_HAS(above[other], vertex) : GX_HAS(above[vertex], other))
			others |= GX_ONLY(other);
	if (others == 0 || GX_HAS(others, vertex))
		return 1;
	trial.vertices = coloring->vertices;
	gx_for_each_vertex(a, trial.vertices)
	{
		trial.vertex[a] = gx_mix(coloring->vertex[a]) + GX_HAS(others | GX_ONLY(vertex), a);
		gx_for_each_vertex(b, trial.vertices)
		{
			bool dropped = largest ? (int) b == vertex : (int) a == vertex;

			trial.pair[a][b] = gx_mix(coloring->pair[a][b]) + (GX_HAS(above[a], b) && !dropped);
		}
	}
	if (gx_orbit(&trial, 0, vertex, NULL) != (others | GX_ONLY(vertex)))
		return 1;
	above[vertex] &= ~others;
	gx_for_each_vertex(other, others)
		above[other] &= ~GX_ONLY(vertex);
	return (uint32_t) gx_popcount(others) + 1;
}

uint64_t
gx_drop_orders(const GxColoring *coloring, GxVertexSet *above)
{
	uint64_t divisor = 1;

	for (uint64_t before = 0; before != divisor;)
	{
		before = divisor;
		for (int largest = 0; largest <= 1 && before == divisor; largest++)
			gx_for_each_vertex(vertex, coloring->vertices)
				divisor *= drop_extreme(coloring, above, (int) vertex, largest);
	}
	return divisor;
}
