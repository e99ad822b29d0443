/*
 * plan_tree.c
 *	  Grows a join tree from a preference among vertices, prices it, and searches for a cheap one.
 *
 * Rows are estimated as in a random graph with the real degrees, with a floor on the chance that
 * an edge closes a cycle, because real graphs cluster. The search is deterministic.
 */
#include "core/graph/plan_tree.h"

#include <math.h>

#define LEAST_CLOSURE 0.03
#define MOST_CLOSURE 0.5

/* The share of a tree's cost that the search may spend, and what a trial costs per vertex. */
#define SEARCH_SHARE 0.15
#define TRIAL_MICROSECONDS 0.1

/* What a pair that is not kept apart adds to the cost, through the terms that correct for it. */
#define NEGLECT_PENALTY 0.3

/* What remembering a subtree must divide its reads by. */
#define LEAST_READ_GAIN 2

/* Finding a batch's wedges takes about so many steps. */
#define WEDGE_STEPS 8

typedef struct Grower
{
	const GxQuotient *quotient;
	const GxTreeRules *rules;
	GxTree *tree;
	uint8_t rank[GX_PATTERN_MAX_VERTICES];
	GxVertexSet held[GX_PATTERN_MAX_VERTICES]; /* those that must share a branch with each */
	GxNode *path[GX_PATTERN_MAX_VERTICES];	   /* by depth */
} Grower;

/* Where a subtree hangs. */
typedef struct Branch
{
	int depth;
	GxVertexSet known; /* the ancestors that it may depend on */
	double visits;
} Branch;

/* What binding a vertex does to one partial match. */
typedef struct Growth
{
	double scanned;
	double kept;
	int lists;
} Growth;

/* The length of a list from a vertex that so many links have led to. One after an anchor is no
 * large hub. */
static double
fan_of(const GxQuotient *quotient, int from, int to, int links)
{
	const float *fans = quotient->fans[from][to];

	links = GX_MIN(links, GX_FAN_STEPS - 1);
	return links > 0 && GX_HAS(quotient->anchor.later, from) ? sqrtf(fans[links] * fans[links - 1])
															 : fans[links];
}

/* The share of a vertex's candidates that come after the anchor, as the known vertices do. */
static double
share_after_anchor(const GxQuotient *quotient, int vertex, GxVertexSet known)
{
	double others = gx_popcount(quotient->anchor.later & known);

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

static Growth
growth_of(const GxQuotient *quotient, int vertex, GxVertexSet known)
{
	GxVertexSet sources = quotient->joined[vertex] & known;
	Growth growth = {GX_HAS(quotient->choices, vertex) ? 1 : quotient->candidates[vertex], 0, 0};
	double fans[GX_PATTERN_MAX_VERTICES];
	int pivot = -1;

	gx_for_each_vertex(source, sources)
	{
		fans[source] =
			fan_of(quotient, (int) source, vertex, gx_popcount(quotient->joined[source] & known));
		if (pivot < 0 || fans[source] < fans[pivot])
			pivot = (int) source;
	}
	growth.kept = growth.scanned;
	if (pivot >= 0)
	{
		growth.scanned = fans[pivot];
		growth.kept =
			GX_MAX(fans[pivot] - places_taken(quotient, pivot, vertex, known), fans[pivot] / 4);
		sources &= ~GX_ONLY(pivot);
	}
	growth.kept /= 1 + gx_popcount(quotient->compared[vertex] & known);
	growth.kept *= share_after_anchor(quotient, vertex, known);
	growth.scanned *= share_after_anchor(quotient, vertex, known);
	growth.lists = 1;
	gx_for_each_vertex(source, sources)
	{
		double pairs = quotient->fans[source][vertex][0] * quotient->candidates[source];
		double closure =
			fans[source] * fan_of(quotient, vertex, (int) source, growth.lists) / pairs;

		growth.kept *= GX_MIN(GX_MAX(closure, LEAST_CLOSURE), MOST_CLOSURE);
		growth.lists++;
	}
	return growth;
}

void
gx_tree_guess(const GxQuotient *quotient, uint8_t *preference)
{
	GxVertexSet all = quotient->coloring.vertices;
	GxVertexSet known = 0;

	for (int place = 0; known != all; place++)
	{
		double least = INFINITY;
		int best = gx_lowest_bit(all & ~known);

		gx_for_each_vertex(vertex, all & ~known)
		{
			int onward = gx_popcount(quotient->joined[vertex] & ~known);
			double score = growth_of(quotient, (int) vertex, known).kept / (onward * onward + 0.01);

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

static int
most_preferred(const Grower *grower, GxVertexSet vertices)
{
	int best = gx_lowest_bit(vertices);

	gx_for_each_vertex(vertex, vertices)
		if (grower->rank[vertex] < grower->rank[best])
			best = (int) vertex;
	return best;
}

static GxVertexSet
union_over(const GxVertexSet *relation, GxVertexSet vertices)
{
	GxVertexSet related = 0;

	gx_for_each_vertex(vertex, vertices)
		related |= relation[vertex];
	return related;
}

/* The vertices among some that must share a branch with the most preferred. */
static GxVertexSet
first_component(const Grower *grower, GxVertexSet among)
{
	GxVertexSet component = 0;
	GxVertexSet reached = GX_ONLY(most_preferred(grower, among));

	while (reached != 0)
	{
		component |= reached;
		reached = union_over(grower->held, reached) & among & ~component;
	}
	return component;
}

/*
 * How many distinct bindings of a node's context a branch can have, or unless possible, how many it
 * has. Of the vertices that follow an anchor, only the few hubs have lists that matter.
 */
static double
distinct_bindings(const Grower *grower, const GxNode *node, GxVertexSet context, bool possible)
{
	const GxQuotient *quotient = grower->quotient;
	GxVertexSet seen = 0;
	double bindings = 1;

	for (int depth = 0; depth < node->depth; depth++)
	{
		const GxNode *ancestor = grower->path[depth];
		const float *fans = quotient->fans[ancestor->vertex][node->vertex];

		if (!GX_HAS(context, ancestor->vertex))
			continue;
		bindings *= growth_of(quotient, ancestor->vertex, seen).kept;
		if (GX_HAS(quotient->anchor.later & quotient->joined[node->vertex], ancestor->vertex) &&
			(quotient->joined[ancestor->vertex] & seen) == 0)
			bindings *= GX_MIN(fans[0] / fans[1], 1);
		if (!possible)
			bindings = GX_MIN(bindings, ancestor->rows);
		seen |= GX_ONLY(ancestor->vertex);
	}
	return bindings;
}

/* Remembers a subtree by a context if that divides its visits by some gain, or what it reads. */
static bool
try_remembering(Grower *grower, GxNode *node, Branch *branch, GxVertexSet context, double gain)
{
	const GxQuotient *quotient = grower->quotient;
	const GxFacts *facts = quotient->facts;
	double bindings;

	if (context == branch->known || (context & quotient->choices) != 0 ||
		gx_popcount(context) * gx_bit_width(facts->vertices) > 63)
		return false;
	bindings = GX_MIN(distinct_bindings(grower, node, context, false), branch->visits);
	if (bindings * gain > branch->visits)
	{
		bindings = distinct_bindings(grower, node, context, true);
		if (bindings * growth_of(quotient, node->vertex, context).scanned * LEAST_READ_GAIN >
			branch->visits * growth_of(quotient, node->vertex, branch->known).scanned)
			return false;
	}
	grower->tree->cost += 2 * branch->visits * facts->costs.row;
	node->remembered = true;
	branch->known = context;
	branch->visits = bindings;
	return true;
}

static void
choose_context(Grower *grower, GxNode *node, Branch *branch, GxVertexSet subtree)
{
	const GxCosts *costs = &grower->quotient->facts->costs;
	bool large;
	GxVertexSet needed = union_over(grower->held, subtree) & branch->known;
	GxVertexSet wanted = needed | (union_over(grower->quotient->apart, subtree) & branch->known);

	if (grower->rules->forgetful && needed != wanted &&
		try_remembering(grower, node, branch, needed, 4))
		return;
	/* A large subtree is remembered on suspicion, since repeats are commoner than estimated. */
	large = subtree != node->twins && branch->visits * costs->row > costs->step;
	try_remembering(grower, node, branch, wanted, large ? 1 : 2);
}

/* Whether the candidates of a leaf can be counted from the length of one list. */
static bool
is_direct(const GxQuotient *quotient, int vertex)
{
	return gx_popcount(quotient->tied[vertex]) == 1 && quotient->awkward[vertex] == 0 &&
		   !GX_HAS(quotient->tested, vertex);
}

/*
 * Has a leaf counted by wedges if that is cheaper than intersecting its two lists at every visit.
 * Returns the cost.
 */
static double
try_wedges(const Grower *grower, GxNode *node, Branch branch, Growth growth)
{
	const GxQuotient *quotient = grower->quotient;
	const GxCosts *costs = &quotient->facts->costs;
	int leaf = node->vertex;
	GxVertexSet ends = quotient->tied[leaf];
	int parent;
	int depth = 0;
	double cost;

	if (gx_popcount(ends) != 2 || quotient->awkward[leaf] != 0)
		return 0;
	parent = grower->path[branch.depth - 1]->vertex;
	while (!GX_HAS(ends, grower->path[depth]->vertex))
		depth++;
	if (!GX_HAS(ends, parent) || (depth > 0 && node->above != 0))
		return 0;
	cost = grower->path[depth]->rows * share_after_anchor(quotient, leaf, 0) *
		   fan_of(quotient, grower->path[depth]->vertex, leaf, depth > 0) *
		   fan_of(quotient, leaf, parent, 1) * costs->wedge;
	cost += WEDGE_STEPS * costs->step + quotient->facts->vertices * costs->wedge +
			branch.visits * costs->row;
	node->wedged = 2 * cost < branch.visits * 2 * (costs->row + growth.scanned * costs->probe);
	return node->wedged ? cost : 0;
}

/* A row is picked as soon as its ends are known. Otherwise, a vertex that a list leads to is next.
 */
static int
first_vertex(const Grower *grower, GxVertexSet subtree, GxVertexSet known)
{
	const GxQuotient *quotient = grower->quotient;
	GxVertexSet reachable = union_over(quotient->joined, known) & subtree;

	gx_for_each_vertex(choice, subtree & quotient->choices)
		if ((quotient->tied[choice] & ~quotient->choices & ~known) == 0)
			return (int) choice;
	return most_preferred(grower, reachable != 0 ? reachable : subtree & ~quotient->choices);
}

static double grow_forest(Grower *grower, GxVertexSet vertices, Branch branch);

/* Adds the nodes of one subtree. Returns its expected count for one partial match. */
static double
grow_subtree(Grower *grower, GxVertexSet subtree, Branch branch)
{
	const GxQuotient *quotient = grower->quotient;
	const GxCosts *costs = &quotient->facts->costs;
	GxTree *tree = grower->tree;
	GxNode *node = &tree->term.nodes[tree->term.nnodes++];
	bool forced = branch.depth == 0 && grower->rules->root >= 0;
	int vertex = forced ? grower->rules->root : first_vertex(grower, subtree, branch.known);
	bool whole = forced || grower->rules->chain;
	bool leaf = !whole && (subtree & ~quotient->twins[vertex]) == 0;
	bool direct = leaf && is_direct(quotient, vertex);
	Growth growth;
	double count;

	*node = (GxNode){.vertex = (uint8_t) vertex, .depth = (uint8_t) branch.depth};
	node->twins = leaf ? subtree : GX_ONLY(vertex);
	node->above = (GxVertexSet) GX_HAS(quotient->anchor.later, vertex) << quotient->anchor.vertex;
	node->tying = (GxVertexSet) GX_HAS(quotient->anchor.tying, vertex) << quotient->anchor.vertex;
	growth = growth_of(quotient, vertex, branch.known);
	if (leaf)
		tree->cost += try_wedges(grower, node, branch, growth);
	direct |= node->wedged;
	if (!whole && !direct)
		choose_context(grower, node, &branch, subtree);
	if (node->remembered)
		growth = growth_of(quotient, vertex, branch.known);
	node->context = branch.known;
	node->apart = quotient->apart[vertex] & branch.known;
	node->visits = (float) GX_MIN(branch.visits, 1e30);
	node->rows = (float) GX_MIN(branch.visits * growth.kept, 1e30);
	tree->cost += direct ? node->visits * costs->probe * (1 + gx_popcount(node->apart))
						 : costs->step + node->visits * growth.lists *
											 (costs->row + growth.scanned * costs->probe);
	gx_for_each_vertex(twin, node->twins)
		tree->neglected[twin] &= ~(branch.known | node->twins);
	gx_for_each_vertex(ancestor, node->apart)
		tree->neglected[ancestor] &= ~node->twins;

	grower->path[branch.depth] = node;
	count = growth.kept *
			grow_forest(grower, subtree & ~node->twins,
						(Branch){branch.depth + 1, branch.known | GX_ONLY(vertex), node->rows});
	node->end = (uint8_t) tree->term.nnodes;
	return count;
}

/* Adds a subtree for each component. One that counts nothing spares the later ones a visit. */
static double
grow_forest(Grower *grower, GxVertexSet vertices, Branch branch)
{
	bool whole = grower->rules->chain || (branch.depth == 0 && grower->rules->root >= 0);
	double product = 1;

	while (vertices != 0)
	{
		GxVertexSet subtree = whole ? vertices : first_component(grower, vertices);
		double count = grow_subtree(grower, subtree, branch);

		product *= GX_MIN(count, 1e9);
		branch.visits *= GX_MIN(count, 1);
		vertices &= ~subtree;
	}
	return product;
}

void
gx_tree_grow(GxTree *tree, const GxQuotient *quotient, const GxTreeRules *rules)
{
	Grower grower = {.quotient = quotient, .rules = rules, .tree = tree};
	GxVertexSet all = quotient->coloring.vertices;

	for (int place = 0; place < gx_popcount(all); place++)
		grower.rank[tree->preference[place]] = (uint8_t) place;
	gx_for_each_vertex(vertex, all)
		grower.held[vertex] =
			quotient->tied[vertex] | quotient->twins[vertex] |
			(quotient->apart[vertex] & ~(GX_HAS(rules->loose, vertex) ? rules->loose : 0));
	gx_for_each_vertex(vertex, quotient->anchor.later)
		grower.held[vertex] |= GX_ONLY(quotient->anchor.vertex);
	memcpy(tree->neglected, quotient->apart, sizeof(tree->neglected));
	memcpy(tree->term.merged_into, quotient->merged_into, sizeof(GxPermutation));
	tree->cost = 0;
	tree->term.nnodes = 0;
	tree->term.nfactors = 0;
	tree->term.coefficient = 1;
	grow_forest(&grower, all, (Branch){.visits = 1});

	for (int i = 0; i < tree->term.nnodes; i++)
		for (int twins = gx_popcount(tree->term.nodes[i].twins); twins > 1; twins--)
			tree->term.factors[tree->term.nfactors++] = (uint8_t) twins;
}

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
