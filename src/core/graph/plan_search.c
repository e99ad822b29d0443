/*
 * plan_search.c
 *	  Searches for a cheap join tree, deterministically, and then breaks its symmetries.
 */
#include "core/graph/plan_tree.h"

/* The share of a tree's cost that the search may spend, and what a trial costs per vertex. */
#define SEARCH_SHARE 0.15
#define TRIAL_MICROSECONDS 0.1

/* What a pair that is not kept apart adds to the cost, through the terms that correct for it. */
#define NEGLECT_PENALTY 0.3

static double
score_of(const GxTree *tree, GxVertexSet all)
{
	int neglected = 0;

	gx_for_each_vertex(vertex, all)
		neglected += gx_popcount(tree->neglected[vertex]);
	return tree->cost * (1 + NEGLECT_PENALTY * neglected / 2);
}

/* Moves one random vertex to a random place, often the front. */
static void
move_vertex(uint8_t *preference, int count, uint64_t random)
{
	int from = (int) (random % count);
	int to = (random >> 16) % 4 == 0 ? 0 : (int) ((random >> 24) % count);
	uint8_t moved = preference[from];

	memmove(&preference[from], &preference[from + 1], count - from - 1);
	memmove(&preference[to + 1], &preference[to], count - to - 1);
	preference[to] = moved;
}

double
gx_tree_search(GxTree *tree, const GxQuotient *quotient, const GxTreeRules *rules, double limit)
{
	GxVertexSet all = quotient->coloring.vertices;
	int count = gx_popcount(all);
	double each = TRIAL_MICROSECONDS * count;
	GxPermutation current;
	GxPermutation best;
	double current_score;
	double best_score;
	double best_cost;
	int trials = 1;

	gx_tree_grow(tree, quotient, rules);
	current_score = best_score = score_of(tree, all);
	best_cost = tree->cost;
	memcpy(current, tree->preference, sizeof(current));
	memcpy(best, current, sizeof(best));
	for (; trials < count * count * count &&
		   (trials < 2 * count || trials * each < GX_MIN(SEARCH_SHARE * best_cost, limit));
		 trials++)
	{
		uint64_t random = gx_mix(trials);
		double score;

		memcpy(tree->preference, current, sizeof(current));
		move_vertex(tree->preference, count, random);
		if (random >> 62 == 0)
			move_vertex(tree->preference, count, gx_mix(random));
		gx_tree_grow(tree, quotient, rules);
		score = score_of(tree, all);

		/* A slightly worse tree may lead out of a local minimum. */
		if (score > GX_MIN(current_score * 1.3, best_score * 3))
			continue;
		current_score = score;
		memcpy(current, tree->preference, sizeof(current));
		if (score < best_score)
		{
			best_score = score;
			best_cost = tree->cost;
			memcpy(best, current, sizeof(best));
		}
	}
	memcpy(tree->preference, best, sizeof(best));
	gx_tree_grow(tree, quotient, rules);
	return trials * each;
}

/* The vertices of a node's subtree that can be compared with it. Wedges know only their start. */
static GxVertexSet
comparable_below(const GxTerm *term, const GxQuotient *quotient, int number)
{
	const GxNode *node = &term->nodes[number];
	GxVertexSet below = 0;

	for (int i = number + 1; i < node->end; i++)
	{
		const GxNode *other = &term->nodes[i];
		bool starts =
			GX_HAS(quotient->tied[other->vertex], node->vertex) && other->depth > node->depth + 1;

		if (GX_HAS(other->context, node->vertex) && (!other->wedged || starts))
			below |= other->twins;
	}
	return below;
}

/*
 * Makes a node's vertex the largest hub of its orbit, so that no path leads on through a larger
 * one. If the others are all its neighbours it becomes the smallest, whose lists are shortest.
 */
static void
order_orbit(GxTree *tree, const GxQuotient *quotient, int number, GxVertexSet orbit)
{
	GxTerm *term = &tree->term;
	GxNode *node = &term->nodes[number];
	bool smallest = (orbit & ~quotient->joined[node->vertex]) == GX_ONLY(node->vertex);

	term->factors[term->nfactors++] = (uint8_t) gx_popcount(orbit);
	for (int i = number + 1; i < node->end; i++)
		if (GX_HAS(orbit, term->nodes[i].vertex))
		{
			*(smallest ? &term->nodes[i].below : &term->nodes[i].above) |= GX_ONLY(node->vertex);
			if (gx_are_twins(&quotient->coloring, node->vertex, term->nodes[i].vertex))
				node->reserve += (smallest ? -1 : 1) * gx_popcount(term->nodes[i].twins);
		}
}

void
gx_tree_break_symmetry(GxTree *tree, GxQuotient *quotient, GxVertexSet fixed)
{
	GxVertexSet kept[GX_PATTERN_MAX_VERTICES];

	for (int vertex = 0; vertex < GX_PATTERN_MAX_VERTICES; vertex++)
		kept[vertex] = quotient->apart[vertex] & ~tree->neglected[vertex];
	gx_color_apart(&quotient->coloring, kept);
	for (int i = 0; i < tree->term.nnodes; i++)
	{
		const GxNode *node = &tree->term.nodes[i];
		int vertex = node->vertex;
		GxVertexSet allowed = comparable_below(&tree->term, quotient, i) &
							  (kept[vertex] | quotient->distinct[vertex]);

		if (allowed != 0 && !GX_HAS(fixed, vertex))
		{
			GxVertexSet orbit = gx_orbit(&quotient->coloring, fixed, vertex, NULL);

			if (orbit != GX_ONLY(vertex) && (orbit & ~allowed) == GX_ONLY(vertex))
			{
				order_orbit(tree, quotient, i, orbit);
				tree->cost *= 0.3 + 0.7 / gx_popcount(orbit);
			}
		}
		fixed |= node->twins;
	}
}
