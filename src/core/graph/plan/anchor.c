/*
 * anchor.c
 *	  Shares the matches of a pattern with cycles out among terms, by their largest hub.
 *
 * Such terms keep all pairs apart or none, as the rules' loose vertices say, so the corrections are
 * free of the anchor. Terms that allow ties with the anchor are seldom isomorphic. So each way to
 * tie gets a small term of its own, unless that would link a vertex to itself.
 */
#include "core/graph/plan/terms.h"

/* The matches in which one of some vertices comes first. Of equals, the lowest does. */
static GxAnchor
anchor_among(const GxPlanner *planner, GxVertexSet vertices, int vertex, bool ties)
{
	return (GxAnchor){vertex, vertices & ~GX_ONLY(vertex),
					  ties ? vertices & ~GX_FIRST_VERTICES(vertex + 1) : 0, planner->rules.loose};
}

/* What the parent's trees would cost under each of some anchors, or more than a bound. */
static double
anchored_cost(GxPlanner *planner, GxVertexSet anchors, bool ties, double bound)
{
	GxKey fingerprints[GX_PATTERN_MAX_VERTICES];
	double cost = 0;
	uint32_t count = 0;

	gx_for_each_vertex(vertex, anchors)
	{
		GxAnchor anchor = anchor_among(planner, anchors, (int) vertex, ties);
		uint32_t known = count;

		gx_quotient_build(&planner->child, planner->query, planner->facts,
						  planner->parent->merged_into, anchor, false);
		fingerprints[count] = (GxKey) gx_fingerprint(&planner->child.coloring);
		count = gx_keys_sort_unique(fingerprints, count + 1);
		if (count == known || cost > bound)
			continue;
		gx_plan_find_tree(planner, planner->parent, anchor, GX_LATER_SEARCH_LIMIT);
		cost += planner->tree.cost;
	}
	return cost;
}

/* Adds a merger for each set of open vertices that can equal an anchor, as part of it. */
static void
add_ties(GxPlanner *planner, uint8_t *group_of, GxAnchor anchor, int latest, GxVertexSet open)
{
	const GxQuotient *quotient = &planner->quotient;

	gx_plan_add_merger(planner, group_of, anchor, planner->parent->coefficient);
	open &= ~(quotient->distinct[latest] | (quotient->apart[latest] & ~anchor.loose));
	gx_for_each_vertex(vertex, open)
	{
		GxAnchor wider = anchor;

		if (planner->failed)
			return;
		wider.later &= ~GX_ONLY(vertex);
		group_of[vertex] = (uint8_t) anchor.vertex;
		add_ties(planner, group_of, wider, (int) vertex, open & ~GX_FIRST_VERTICES(vertex + 1));
		group_of[vertex] = (uint8_t) vertex;
	}
}

bool
gx_plan_share_out(GxPlanner *planner)
{
	const GxMerger *parent = planner->parent;
	GxQuotient *quotient = &planner->quotient;
	GxVertexSet anchors = gx_cyclic_vertices(quotient);
	GxTree tree = planner->tree;
	GxPermutation group_of;
	bool ties = false;
	bool cheaper;

	if (anchors == 0 || !gx_plan_repays(planner, tree.cost, gx_popcount(anchors)))
		return false;
	gx_for_each_vertex(vertex, anchors)
		ties |= (quotient->tied[vertex] & anchors & ~quotient->distinct[vertex]) != 0;
	cheaper = anchored_cost(planner, anchors, ties, tree.cost) * planner->anchor_gain < tree.cost;
	gx_quotient_build(quotient, planner->query, planner->facts, parent->merged_into, parent->anchor,
					  true);
	planner->tree = tree;
	if (!cheaper)
		return false;
	memcpy(group_of, gx_unmerged, sizeof(group_of));
	gx_for_each_vertex(vertex, anchors)
		add_ties(planner, group_of, anchor_among(planner, anchors, (int) vertex, ties),
				 (int) vertex, ties ? 0 : anchors & ~GX_FIRST_VERTICES(vertex + 1));
	for (int vertex = 0; vertex < GX_PATTERN_MAX_VERTICES; vertex++)
		planner->tree.unchecked[vertex] = quotient->apart[vertex] & planner->rules.loose;
	return true;
}
