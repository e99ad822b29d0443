/*
 * quotient.c
 *	  Describes a query with merged vertices, in the tables that the search for a tree reads.
 */
#include "core/graph/plan/tree.h"

#include <math.h>

static void
relate(GxVertexSet *relation, int a, int b)
{
	relation[a] |= GX_ONLY(b);
	relation[b] |= GX_ONLY(a);
}

/*
 * Keeps the shorter of parallel links' fans. The more links have led to a vertex, the likelier it
 * is a hub, so its fan grows from the mean toward the longest list.
 */
static void
note_fan(float *fans, const GxFan *fan, bool first)
{
	double steps[GX_FAN_STEPS] = {fan->mean, fan->weighted, sqrt(fan->weighted * fan->longest)};

	steps[3] = sqrt(steps[2] * fan->longest);
	for (int i = 0; i < GX_FAN_STEPS; i++)
		if (first || steps[i] < fans[i])
			fans[i] = (float) GX_MAX(steps[i], 1e-6);
}

static void
note_link(GxQuotient *quotient, const GxPatternQuery *query, int number, bool with_estimates)
{
	static const GxFan one = {1, 1, 1};
	const GxLink *link = &query->links[number];
	int from = quotient->merged_into[link->from];
	int to = quotient->merged_into[link->to];
	bool edge = gx_link_is_edge(query, link);

	if (!edge || GX_HAS(quotient->tied[from], to))
		relate(quotient->not_plain, from, to);
	relate(quotient->tied, from, to);
	if (link->kind == GX_LINK_LESS || link->kind == GX_LINK_AT_MOST)
		relate(quotient->compared, from, to);

	/*
	 * Without loops, neighbours differ by themselves: no check, and no quotient that merges them.
	 */
	if (link->kind == GX_LINK_LESS || (edge && !quotient->facts->loops))
		relate(quotient->distinct, from, to);
	if (!gx_link_joins(link) && link->kind != GX_LINK_SAME)
		return;
	if (with_estimates)
	{
		const GxFan *fans = quotient->facts->fans[number];
		bool first = !GX_HAS(quotient->joined[from], to);

		note_fan(quotient->fans[from][to], gx_link_joins(link) ? &fans[0] : &one, first);
		note_fan(quotient->fans[to][from], gx_link_joins(link) ? &fans[1] : &one, first);
	}
	relate(quotient->joined, from, to);
}

static void
note_vertex(GxQuotient *quotient, const GxPatternQuery *query, int vertex)
{
	const GxFacts *facts = quotient->facts;
	int stand_in = quotient->merged_into[vertex];
	double candidates = GX_MAX(facts->candidates[vertex], 1);

	if (stand_in == vertex || candidates < quotient->candidates[stand_in])
		quotient->candidates[stand_in] = candidates;

	/* A merged vertex needs the candidates of all its members, and a list gives those of one. */
	if (GX_HAS(facts->tested, vertex) || facts->domains[vertex] != facts->domains[stand_in])
		quotient->tested |= GX_ONLY(stand_in);
	for (int other = 0; other < query->nvertices; other++)
	{
		if (!GX_HAS(facts->overlap[vertex], other))
			quotient->distinct[stand_in] |= GX_ONLY(quotient->merged_into[other]);
		if (GX_HAS(query->apart[vertex], other))
			quotient->apart[stand_in] |= GX_ONLY(quotient->merged_into[other]);
	}
}

/* Twins can be chosen together unless their rows multiply. */
static void
find_twins(GxQuotient *quotient, const GxPatternQuery *query)
{
	GxVertexSet multiplied =
		gx_tested_vertices(query, GX_TEST_MULTIPLIES) | gx_tested_vertices(query, GX_TEST_OPEN);

	for (int i = 0; i < query->nlinks; i++)
		if (query->links[i].kind == GX_LINK_MULTIPLIES)
			multiplied |= GX_ONLY(query->links[i].from) | GX_ONLY(query->links[i].to);
	gx_for_each_vertex(vertex, multiplied)
		multiplied |= GX_ONLY(quotient->merged_into[vertex]);
	gx_for_each_vertex(vertex, quotient->coloring.vertices)
	{
		quotient->twins[vertex] = GX_ONLY(vertex);
		gx_for_each_vertex(other, quotient->apart[vertex] & ~quotient->tied[vertex] & ~multiplied)
			if (!GX_HAS(multiplied, vertex) &&
				gx_are_twins(&quotient->coloring, (int) vertex, (int) other))
				quotient->twins[vertex] |= GX_ONLY(other);
	}
}

/* Describes the anchor by the vertices that stand for the query's. */
static void
note_anchor(GxQuotient *quotient, GxAnchor anchor)
{
	int vertex = quotient->merged_into[anchor.vertex];
	GxVertexSet unequal = (quotient->apart[vertex] & ~anchor.loose) | quotient->distinct[vertex];
	GxVertexSet later = 0;

	gx_for_each_vertex(member, anchor.later)
	{
		later |= GX_ONLY(quotient->merged_into[member]) & ~GX_ONLY(vertex);
		if (!GX_HAS(anchor.tying, member))
			unequal |= GX_ONLY(quotient->merged_into[member]);
	}
	gx_for_each_vertex(other, later & unequal)
		relate(quotient->distinct, vertex, (int) other);
	quotient->anchor = (GxAnchor){vertex, later, later & ~unequal};
}

static void
color_anchor(GxColoring *coloring, GxAnchor anchor)
{
	gx_for_each_vertex(vertex, anchor.later)
		coloring->vertex[vertex] =
			gx_mix(gx_mix(coloring->vertex[vertex]) + 1 + GX_HAS(anchor.tying, vertex));
	if (anchor.later != 0)
		coloring->vertex[anchor.vertex] = gx_mix(gx_mix(coloring->vertex[anchor.vertex]) + 3);
}

void
gx_quotient_build(GxQuotient *quotient, const GxPatternQuery *query, const GxFacts *facts,
				  const uint8_t *merged_into, GxAnchor anchor, bool with_estimates)
{
	quotient->facts = facts;
	memcpy(quotient->merged_into, merged_into, sizeof(GxPermutation));

	/* Only the sets. The fans are large, and are written before they are read. */
	memset(&quotient->tested, 0, offsetof(GxQuotient, fans) - offsetof(GxQuotient, tested));
	for (int i = 0; i < query->nlinks; i++)
		note_link(quotient, query, i, with_estimates);
	for (int vertex = 0; vertex < query->nvertices; vertex++)
		note_vertex(quotient, query, vertex);
	note_anchor(quotient, anchor);
	for (int vertex = 0; vertex < query->nvertices; vertex++)
		quotient->apart[vertex] &= ~(quotient->distinct[vertex] | GX_ONLY(vertex) | anchor.loose);

	/* The colors include the anchor, so that only like cases are isomorphic. */
	gx_color_query(&quotient->coloring, query, merged_into, facts->domains);
	color_anchor(&quotient->coloring, quotient->anchor);
	gx_color_apart(&quotient->coloring, quotient->apart);
	if (with_estimates)
		find_twins(quotient, query);
}

static bool
is_clique(const GxQuotient *quotient, GxVertexSet vertices)
{
	gx_for_each_vertex(vertex, vertices)
		if ((vertices & ~quotient->joined[vertex]) != GX_ONLY(vertex))
			return false;
	return true;
}

GxVertexSet
gx_cyclic_vertices(const GxQuotient *quotient)
{
	GxVertexSet left = quotient->coloring.vertices;

	for (GxVertexSet before = 0; before != left;)
	{
		before = left;
		gx_for_each_vertex(vertex, before)
			if (is_clique(quotient, quotient->joined[vertex] & left))
				left &= ~GX_ONLY(vertex);
	}
	return left;
}
