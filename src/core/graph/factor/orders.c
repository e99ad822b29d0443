/*
 * orders.c
 *	  Takes comparisons between twins out of a query, since a factor cannot span them.
 *
 * Joins in SQL say a.src < b.src to find each pair once. If k twins are compared in a row, exactly
 * one of the k! ways to exchange them passes. So they need only differ, and the count is divided.
 */
#include "core/graph/factor/formula.h"

bool
gx_joins_ends(const GxPatternQuery *query, const GxLink *link)
{
	for (const GxLink *other = query->links; other < query->links + query->nlinks; other++)
		if (gx_link_joins(other) && (GX_ONLY(other->from) | GX_ONLY(other->to)) ==
										(GX_ONLY(link->from) | GX_ONLY(link->to)))
			return true;
	return false;
}

/* Drops the comparisons of vertices that are not adjacent, and notes their transitive closure. */
static bool
drop_orders(GxPatternQuery *query, GxVertexSet *above)
{
	const GxPatternQuery whole = *query;

	query->links = GX_NEW(GxLink, whole.nlinks);
	query->nlinks = 0;
	for (const GxLink *link = whole.links; link < whole.links + whole.nlinks; link++)
		if (link->kind == GX_LINK_LESS && !gx_joins_ends(&whole, link))
			above[link->from] |= GX_ONLY(link->to);
		else
			query->links[query->nlinks++] = *link;
	for (int via = 0; via < query->nvertices; via++)
		for (int vertex = 0; vertex < query->nvertices; vertex++)
			if (GX_HAS(above[vertex], via))
				above[vertex] |= above[via];
	return query->nlinks < whole.nlinks;
}

uint32_t
gx_unorder_twins(GxPatternQuery *query, int root)
{
	GxVertexSet above[GX_FACTOR_VERTICES] = {0};
	GxVertexSet compared[GX_FACTOR_VERTICES] = {0};
	GxColoring coloring;
	uint32_t orders = 1;

	if (!drop_orders(query, above))
		return orders;
	for (int a = 0; a < query->nvertices; a++)
		gx_for_each_vertex(b, above[a])
		{
			compared[a] |= GX_ONLY(a) | GX_ONLY(b);
			compared[b] |= GX_ONLY(a) | GX_ONLY(b);
			query->apart[a] |= GX_ONLY(b);
			query->apart[b] |= GX_ONLY(a);
		}

	/* In a bipartite graph, two vertices that differ can have one id. */
	if ((query->request->flags & GX_GRAPH_BIPARTITE) != 0 || (root >= 0 && compared[root] != 0))
		return 0;
	gx_color_pattern(&coloring, query);
	for (int a = 0; a < query->nvertices; a++)
	{
		gx_for_each_vertex(b, above[a])
			if ((int) b == a || compared[a] != compared[b] || !gx_are_twins(&coloring, a, (int) b))
				return 0;
		orders *= gx_popcount(above[a]) + 1;
	}
	return orders;
}
