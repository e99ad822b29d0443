/*
 * search.c
 *	  Searches for a cheap join tree, deterministically, and then breaks its symmetries.
 *
 * The search is a local search over preferences, with restarts from a greedy guess at each root.
 * Its budget is a count of trials and its random numbers come from that count, so the same facts
 * always give the same tree.
 *
 * Symmetry is broken as by Grochow and Kellis: a vertex must have the extreme number of its orbit,
 * which leaves one match of each set that the orbit permutes. The vertex is then fixed, and the
 * next is taken under the automorphisms that remain.
 */
#include "core/graph/plan/tree.h"

/* The share of a tree's cost that the search may spend, and what a trial costs per vertex. */
#define SEARCH_SHARE 0.15
#define TRIAL_MICROSECONDS 0.15

/* What a pair that is not kept apart adds to the cost, through the terms that correct for it. */
#define UNCHECKED_PENALTY 0.3

/* In trials: a guess; and for each vertex, a search that repays guesses, and an idle descent. */
#define GUESS_TRIALS 2
#define ROOTS_TRIALS 6
#define IDLE_TRIALS 6

typedef struct Search
{
	GxTree *tree;
	const GxQuotient *quotient;
	const GxTreeRules *rules;
	double limit;
	int count; /* of vertices */
	int trials;

	GxPermutation best;
	double best_score;
	double best_cost;
} Search;

static double
score_of(const GxTree *tree, GxVertexSet all)
{
	int unchecked = 0;

	gx_for_each_vertex(vertex, all)
		unchecked += gx_popcount(tree->unchecked[vertex]);

	/* Each pair was counted from both ends. */
	return tree->cost * (1 + UNCHECKED_PENALTY * unchecked / 2);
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

/* Grows the tree of its preference, which becomes the best if it is. Returns its score. */
static double
try_preference(Search *search)
{
	GxTree *tree = search->tree;
	double score;

	search->trials++;
	gx_tree_grow(tree, search->quotient, search->rules);
	score = score_of(tree, search->quotient->coloring.vertices);
	if (score < search->best_score || search->trials == 1)
	{
		search->best_score = score;
		search->best_cost = tree->cost;
		memcpy(search->best, tree->preference, sizeof(GxPermutation));
	}
	return score;
}

static bool
goes_on(const Search *search)
{
	int count = search->count;

	/* Of two vertices, the guess starts from the one with fewer candidates. */
	return search->trials < count * count * count &&
		   ((search->trials < 2 * count && count > 2) ||
			search->trials * TRIAL_MICROSECONDS * count <
				GX_MIN(SEARCH_SHARE * search->best_cost, search->limit));
}

static double
try_root(Search *search, int root)
{
	search->trials += GUESS_TRIALS;
	gx_tree_guess(search->quotient, GX_ONLY(root), search->tree->preference);
	return try_preference(search);
}

/* Moves vertices at random from the tree's preference on, until that has long gained nothing. */
static void
descend(Search *search, double score)
{
	uint8_t *preference = search->tree->preference;
	double least = score;
	GxPermutation current;

	memcpy(current, preference, sizeof(current));
	for (int idle = 0; idle < IDLE_TRIALS * search->count && goes_on(search); idle++)
	{
		uint64_t random = gx_mix(search->trials);
		double next;

		memcpy(preference, current, sizeof(current));
		move_vertex(preference, search->count, random);
		if (random >> 62 == 0)
			move_vertex(preference, search->count, gx_mix(random));
		next = try_preference(search);

		/* A slightly worse tree may lead out of a local minimum. */
		if (next > GX_MIN(score * 1.3, least * 3))
			continue;
		score = next;
		memcpy(current, preference, sizeof(current));
		idle = next < 0.95 * least ? 0 : idle;
		least = GX_MIN(least, next);
	}
}

double
gx_tree_search(GxTree *tree, const GxQuotient *quotient, const GxTreeRules *rules, double limit)
{
	GxVertexSet all = quotient->coloring.vertices;
	GxVertexSet roots = rules->root >= 0 ? GX_ONLY(rules->root) : all;
	Search search = {tree, quotient, rules,
					 quotient->facts->tentative ? 0 : gx_beside_rival(quotient->facts, limit),
					 gx_popcount(all)};

	try_preference(&search);

	/* No single move leads from one root to a good tree at another, so a long search tries each. */
	gx_for_each_vertex(root, roots)
		if (GX_MIN(SEARCH_SHARE * search.best_cost, search.limit) >
			ROOTS_TRIALS * TRIAL_MICROSECONDS * search.count * search.count)
			try_root(&search, (int) root);
	memcpy(tree->preference, search.best, sizeof(GxPermutation));
	descend(&search, search.best_score);
	while (goes_on(&search))
		gx_for_each_vertex(root, roots)
			if (goes_on(&search))
				descend(&search, try_root(&search, (int) root));

	/* The tree is that of the last trial, so grow the best again. */
	memcpy(tree->preference, search.best, sizeof(GxPermutation));
	if (search.trials > 1)
		gx_tree_grow(tree, quotient, rules);
	return search.trials * TRIAL_MICROSECONDS * search.count;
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

			/* A twin comes from the same lists, so the last few candidates would leave it none. */
			if (gx_are_twins(&quotient->coloring, node->vertex, term->nodes[i].vertex))
				node->reserve += (smallest ? -1 : 1) * gx_popcount(term->nodes[i].twins);
		}
}

void
gx_tree_break_symmetry(GxTree *tree, GxQuotient *quotient, GxVertexSet fixed)
{
	GxVertexSet kept[GX_PATTERN_MAX_VERTICES];

	/* The symmetries that matter are of what the tree counts, which lacks the unchecked pairs. */
	for (int vertex = 0; vertex < GX_PATTERN_MAX_VERTICES; vertex++)
		kept[vertex] = quotient->apart[vertex] & ~tree->unchecked[vertex];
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

			/* All of the orbit must be comparable and unequal, or the factor would be wrong. */
			if (orbit != GX_ONLY(vertex) && (orbit & ~allowed) == GX_ONLY(vertex))
			{
				order_orbit(tree, quotient, i, orbit);

				/* The steps before the first comparison save nothing. */
				tree->cost *= 0.3 + 0.7 / gx_popcount(orbit);
			}
		}

		/* Fixed even if its orbit was not ordered. Later orbits shrink, which is always safe. */
		fixed |= node->twins;
	}
}
