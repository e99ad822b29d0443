/*
 * tree.c
 *	  Grows a join tree from a preference among vertices, and prices it.
 *
 * The tree is an elimination tree, or pseudo-tree as AND/OR search calls it. Take the most
 * preferred vertex; what is left falls into connected components, and each becomes a subtree in the
 * same way. Linked vertices thus end up on one branch. The ancestors that a subtree is linked to
 * are its context, and it can be memoized by them.
 */
#include "core/graph/plan/tree.h"

#include <math.h>

/* What memoizing a subtree, or longer wedges, must divide its cost by. */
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
	int parent;
	int depth;
	GxVertexSet known; /* the ancestors that it may depend on */
	double visits;
} Branch;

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

/* How many distinct bindings of a node's context its visits have, or possibly could have. */
static double
distinct_bindings(const Grower *grower, const GxNode *node, GxVertexSet context, bool possible)
{
	const GxQuotient *quotient = grower->quotient;
	GxVertexSet seen = 0;
	double bindings = 1;

	for (int depth = 0; depth < node->depth; depth++)
	{
		const GxNode *ancestor = grower->path[depth];

		if (!GX_HAS(context, ancestor->vertex))
			continue;
		if (GX_HAS(quotient->anchor.later & quotient->joined[node->vertex], ancestor->vertex) &&
			(quotient->joined[ancestor->vertex] & seen) == 0)
			bindings *= gx_far_bindings(quotient, ancestor->vertex, node->vertex);
		else
			bindings *= gx_growth_of(quotient, ancestor->vertex, seen).kept;
		if (!possible)
			bindings = GX_MIN(bindings, ancestor->rows);
		seen |= GX_ONLY(ancestor->vertex);
	}
	return bindings;
}

/* Memoizes a subtree by a context if that divides its visits by some gain, or what it reads. */
static bool
try_memoizing(Grower *grower, GxNode *node, Branch *branch, GxVertexSet context, double gain)
{
	const GxQuotient *quotient = grower->quotient;
	const GxFacts *facts = quotient->facts;
	double bindings;

	/* With every ancestor in the context no visit repeats. The table's key is one word. */
	if (context == branch->known || gx_popcount(context) * gx_bit_width(facts->vertices) > 63)
		return false;
	bindings = GX_MIN(distinct_bindings(grower, node, context, false), branch->visits);
	if (bindings * gain > branch->visits)
	{
		/* Too few repeats. It may still pay if the smaller context makes the lists shorter. */
		bindings = distinct_bindings(grower, node, context, true);
		if (bindings * gx_growth_of(quotient, node->vertex, context).scanned * LEAST_READ_GAIN >
			branch->visits * gx_growth_of(quotient, node->vertex, branch->known).scanned)
			return false;
	}

	/* Every visit looks the table up, and only the distinct ones go on. */
	grower->tree->cost += 2 * branch->visits * facts->costs.row;
	node->memoized = true;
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

	/* An ancestor that is left out of the context is not checked, which costs further terms. */
	if (grower->rules->loose_if_memoized && needed != wanted &&
		try_memoizing(grower, node, branch, needed, 4))
		return;
	/* A large subtree is memoized on suspicion, since repeats are commoner than estimated. */
	large = subtree != node->twins && branch->visits * costs->row > costs->step;
	try_memoizing(grower, node, branch, wanted, large ? 1 : 2);
}

/* Whether the candidates of a leaf can be counted from the length of one list. */
static bool
is_direct(const GxQuotient *quotient, int vertex)
{
	return gx_popcount(quotient->tied[vertex]) == 1 && quotient->not_plain[vertex] == 0 &&
		   !GX_HAS(quotient->tested, vertex);
}

/*
 * The depth from which wedges could lead through some inner vertices to a node's parent, the last
 * being the node's; or -1. They can compare those vertices only with their start.
 */
static int
wedge_start(const Grower *grower, const GxNode *node, int first, GxVertexSet inner)
{
	const GxQuotient *quotient = grower->quotient;
	int depth = 0;

	gx_for_each_vertex(vertex, inner)
		if (gx_popcount(quotient->tied[vertex]) != 2 || quotient->not_plain[vertex] != 0)
			return -1;

	/* The start is the other neighbour of the first inner vertex, and lies above the parent. */
	while (depth + 1 < node->depth && !GX_HAS(quotient->tied[first], grower->path[depth]->vertex))
		depth++;
	if (depth + 1 >= node->depth || !GX_HAS(quotient->tied[node->vertex], node->parent) ||
		(depth > 0 && (inner & quotient->anchor.later) != 0))
		return -1;
	return depth;
}

/* The cost of tallying the wedges from some depth, and of reading them at every visit to a node. */
static double
wedge_cost(const Grower *grower, const GxNode *node, int start, int first, double visits)
{
	const GxQuotient *quotient = grower->quotient;
	const GxCosts *costs = &quotient->facts->costs;
	const GxNode *from = grower->path[start];
	int vertex = node->vertex;
	int parent = node->parent;
	double middles = from->rows * gx_share_after_anchor(quotient, first, 0) *
					 gx_fan_of(quotient, from->vertex, first, start > 0);
	double wedges = middles * gx_fan_of(quotient, first, first == vertex ? parent : vertex, 1);

	if (first != vertex)
	{
		double seconds = wedges * gx_share_after_anchor(quotient, vertex, GX_ONLY(first));
		double longer = seconds * gx_fan_of(quotient, vertex, parent, 1);
		double merged = costs->merges_wedges
							? from->rows * gx_far_bindings(quotient, vertex, parent)
							: INFINITY;

		middles += GX_MIN(seconds, merged);
		wedges += GX_MIN(longer, merged * gx_fan_of(quotient, vertex, parent, 0));
	}
	return (wedges + quotient->facts->vertices) * costs->wedge + WEDGE_STEPS * costs->step +
		   (middles + visits) * costs->row;
}

/* Has a leaf counted by wedges if that is cheaper than intersecting its lists. Returns the cost. */
static double
try_wedges(const Grower *grower, GxNode *node, Branch branch, GxGrowth growth)
{
	const GxCosts *costs = &grower->quotient->facts->costs;
	int start = wedge_start(grower, node, node->vertex, GX_ONLY(node->vertex));
	double cost = start < 0 ? 0 : wedge_cost(grower, node, start, node->vertex, branch.visits);

	node->wedged =
		start >= 0 && cost < branch.visits * (costs->row + growth.scanned * costs->probe);
	return node->wedged ? cost : 0;
}

/*
 * Has a node and its only child counted by wedges of three edges, if that is much cheaper than they
 * are. Such wedges keep neither apart from anything.
 */
static void
try_long_wedges(Grower *grower, GxNode *node, double visits, double cost_before)
{
	const GxQuotient *quotient = grower->quotient;
	GxTree *tree = grower->tree;
	GxVertexSet inner = node[0].twins | node[1].twins;
	GxVertexSet apart = union_over(quotient->apart, inner);
	int start = wedge_start(grower, node, node[1].vertex, inner);
	double cost;

	if (start < 0 || gx_popcount(inner) != 2 ||
		!GX_HAS(quotient->tied[node->vertex], node[1].vertex) ||
		(apart != 0 && ((apart | inner) & ~grower->rules->loose) != 0))
		return;
	cost = wedge_cost(grower, node, start, node[1].vertex, visits);
	if (cost * LEAST_READ_GAIN > tree->cost - cost_before)
		return;

	/* The wedges replace both nodes' cost, and undo the checks that they were to make. */
	tree->cost = cost_before + cost;
	for (GxNode *own = node; own <= node + 1; own++)
	{
		own->wedged = true;
		own->memoized = false;
		own->apart = 0;
		tree->unchecked[own->vertex] = quotient->apart[own->vertex];
	}
	gx_for_each_vertex(other, apart)
		tree->unchecked[other] |= quotient->apart[other] & inner;
}

/* A vertex that a list leads to, if there is one. */
static int
first_vertex(const Grower *grower, GxVertexSet subtree, GxVertexSet known)
{
	const GxQuotient *quotient = grower->quotient;
	GxVertexSet reachable = union_over(quotient->joined, known) & subtree;

	return most_preferred(grower, reachable != 0 ? reachable : subtree);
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
	GxGrowth growth;
	double cost_before = tree->cost;
	double visits = branch.visits;
	double count;

	*node = (GxNode){.vertex = (uint8_t) vertex,
					 .parent = (uint8_t) branch.parent,
					 .depth = (uint8_t) branch.depth};
	node->twins = leaf ? subtree : GX_ONLY(vertex);

	/* The anchor, or nothing. */
	node->above = (GxVertexSet) GX_HAS(quotient->anchor.later, vertex) << quotient->anchor.vertex;
	node->tying = (GxVertexSet) GX_HAS(quotient->anchor.tying, vertex) << quotient->anchor.vertex;
	growth = gx_growth_of(quotient, vertex, branch.known);
	if (leaf)
		tree->cost += try_wedges(grower, node, branch, growth);
	direct |= node->wedged;
	if (!whole && !direct)
		choose_context(grower, node, &branch, subtree);

	/* Memoizing has narrowed branch.known to the context. */
	if (node->memoized)
		growth = gx_growth_of(quotient, vertex, branch.known);
	node->context = branch.known;
	GX_ASSERT(((quotient->tied[vertex] | node->above) & ~subtree & ~node->context) == 0);
	node->apart = quotient->apart[vertex] & branch.known;
	node->visits = (float) GX_MIN(branch.visits, 1e30);
	node->rows = (float) GX_MIN(branch.visits * growth.kept, 1e30);
	tree->cost += direct ? node->visits * costs->probe * (1 + gx_popcount(node->apart))
						 : costs->step + node->visits * growth.lists *
											 (costs->row + growth.scanned * costs->probe);

	/* Pairs start out unchecked. A node checks its vertices against its context and each other. */
	gx_for_each_vertex(twin, node->twins)
		tree->unchecked[twin] &= ~(branch.known | node->twins);
	gx_for_each_vertex(ancestor, node->apart)
		tree->unchecked[ancestor] &= ~node->twins;

	grower->path[branch.depth] = node;
	count = growth.kept * grow_forest(grower, subtree & ~node->twins,
									  (Branch){vertex, branch.depth + 1,
											   branch.known | GX_ONLY(vertex), node->rows});
	node->end = (uint8_t) tree->term.nnodes;
	if (!whole && tree->term.nodes + node->end == node + 2)
		try_long_wedges(grower, node, visits, cost_before);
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
	memcpy(tree->unchecked, quotient->apart, sizeof(tree->unchecked));
	memcpy(tree->term.merged_into, quotient->merged_into, sizeof(GxPermutation));
	tree->cost = 0;
	tree->term.nnodes = 0;
	tree->term.nfactors = 0;
	tree->term.coefficient = 1;
	grow_forest(&grower, all, (Branch){.visits = 1});

	/* A node counts the sets of k candidates for its k twins, and each is k! matches. */
	for (int i = 0; i < tree->term.nnodes; i++)
		for (int twins = gx_popcount(tree->term.nodes[i].twins); twins > 1; twins--)
			tree->term.factors[tree->term.nfactors++] = (uint8_t) twins;
}
