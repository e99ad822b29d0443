/*
 * anchor.c
 *	  Splits a pattern with cycles into cases, by which of the cycles' vertices is the largest hub.
 *
 * Vertices are numbered hubs first. In the 4-cycle a-b-c-d, one of the four has the smallest
 * number, so the count is the sum of four cases, each with that vertex as its anchor. A case's tree
 * starts at its anchor and takes only larger numbers for the others, so no path leads on through a
 * larger hub. This is the degree ordering of Chiba and Nishizeki's 4-cycle count, for any pattern.
 * Isomorphic cases share a term: here one term, four times.
 *
 * The cases together count just what a tree without an anchor would. They check either every pair
 * that must differ or none, so the corrections (terms.c) are quotients with no anchor.
 *
 * If a may equal c, both may have the smallest number. The tie goes to the earlier pattern vertex.
 * Cases that allow ties are seldom isomorphic, so they forbid them, and each way to tie gets a
 * small term of its own in which the tied vertices are merged. A merge cannot link a vertex to
 * itself, so where linked vertices may be equal the cases allow ties instead (GxAnchor.tying).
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

		/* A case that looks like an earlier one will share its term. This is only an estimate. */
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

	/* Pricing the cases overwrote the quotient and the tree. */
	gx_quotient_build(quotient, planner->query, planner->facts, parent->merged_into, parent->anchor,
					  true);
	planner->tree = tree;
	if (!cheaper)
		return false;
	memcpy(group_of, gx_unmerged, sizeof(group_of));
	gx_for_each_vertex(vertex, anchors)
		add_ties(planner, group_of, anchor_among(planner, anchors, (int) vertex, ties),
				 (int) vertex, ties ? 0 : anchors & ~GX_FIRST_VERTICES(vertex + 1));

	/* The tree is not used, but the caller takes the pairs to correct for from it. */
	for (int vertex = 0; vertex < GX_PATTERN_MAX_VERTICES; vertex++)
		planner->tree.unchecked[vertex] = quotient->apart[vertex] & planner->rules.loose;
	return true;
}
