/*
 * expand.c
 *	  Writes a query's count as a sum of counts of homomorphisms.
 *
 * In a factor graph only adjacent vertices differ, and only adjacent ones constrain each other.
 * So an absent edge between others becomes 1 less the edge, and vertices that must differ go by
 * Möbius inversion over the partitions of the pattern, as in Curticapean, Dell and Marx,
 * "Homomorphisms are a good basis for counting small subgraphs".
 */
#include "core/graph/count/steps.h"
#include "core/graph/factor/formula.h"
#include "core/graph/plan/terms.h"

#include <math.h>

#define MAX_ABSENT 10
#define MAX_JOINED 128
#define UNKNOWN INT32_MIN

/* So many times a factor graph. */
typedef struct Multiple
{
	GxFactorGraph graph;
	uint64_t fingerprint;
	uint32_t present; /* a bit for each absent link that it has as an edge */
	int64_t times;
	uint8_t merged_into[GX_FACTOR_VERTICES];
} Multiple;

typedef struct Multiples
{
	Multiple *list;
	int count;
} Multiples;

typedef struct Expansion
{
	GxFormula *formula;
	GxPatternQuery query;
	int root;
	int nabsent;
	int absent[MAX_ABSENT]; /* links between vertices that are not adjacent */
	Multiples quotients;

	/* The variant whose partitions are being listed. */
	const Multiple *variant;
	GxVertexSet adjacent[GX_FACTOR_VERTICES];
	GxVertexSet distinct[GX_FACTOR_VERTICES];
	int32_t weights[1 << GX_FACTOR_VERTICES]; /* of blocks */
	GxPermutation merged_into;
} Expansion;

static GxFactor
route_factor(GxFormula *formula, int number, GxLinkKind kind)
{
	const GxEdgeRoute *route = &formula->run->query.routes[number];

	if (kind == GX_LINK_PRESENT && route->direction == GX_EITHER &&
		gx_same_edges(route->edges, formula->edges))
		return GX_ONE;
	return gx_factor_atom(formula, GX_FACTOR_ROUTE, number, kind);
}

static void
add_link(GxFormula *formula, GxFactorGraph *graph, GxLink link)
{
	GxLinkKind kind = link.kind;

	if (kind == GX_LINK_MULTIPLIES && formula->run->adjacencies[link.route]->rows_before == NULL)
		kind = GX_LINK_PRESENT;
	if (link.from == link.to && kind <= GX_LINK_ABSENT)
		graph->vertex[link.from] =
			gx_factor_multiply(formula, graph->vertex[link.from],
							   gx_factor_atom(formula, GX_FACTOR_LOOP, link.route, kind));
	else if (link.from != link.to)
		gx_factor_link(formula, graph, link.from, link.to,
					   kind <= GX_LINK_ABSENT
						   ? route_factor(formula, link.route, kind)
						   : gx_factor_atom(formula, GX_FACTOR_KEY_ORDER, 0, kind));
}

/* A link of a variant, between the vertices that its ends go into. Returns false if it has none. */
static bool
variant_link(const Expansion *work, uint32_t present, const uint8_t *into, int number, GxLink *link)
{
	*link = work->query.links[number];
	link->from = into[link->from];
	link->to = into[link->to];
	for (int i = 0; i < work->nabsent; i++)
		if (work->absent[i] == number)
		{
			link->kind = GX_LINK_PRESENT;
			return GX_HAS(present, i);
		}
	return true;
}

/* The factor graph of a variant in which vertices are merged. */
static GxFactorGraph
quotient_of(const Expansion *work, uint32_t present, const uint8_t *merged_into)
{
	const GxPatternQuery *query = &work->query;
	GxFormula *formula = work->formula;
	GxFactorGraph graph = {.nmarked = work->root >= 0,
						   .marked = {merged_into[GX_MAX(work->root, 0)]}};
	GxLink link;

	for (int vertex = 0; vertex < query->nvertices; vertex++)
	{
		graph.vertices |= GX_ONLY(merged_into[vertex]);
		graph.vertex[vertex] = GX_ONE;
	}
	for (int i = 0; i < query->ntests; i++)
		gx_for_each_vertex(vertex, query->tests[i].vertices)
			graph.vertex[merged_into[vertex]] =
				gx_factor_multiply(formula, graph.vertex[merged_into[vertex]],
								   gx_factor_atom(formula, GX_FACTOR_TEST, i, GX_LINK_PRESENT));
	for (int i = 0; i < query->nlinks; i++)
		if (variant_link(work, present, merged_into, i, &link))
			add_link(formula, &graph, link);
	return graph;
}

static void
add_multiple(GxFormula *formula, Multiples *multiples, Multiple multiple, bool may_merge)
{
	multiple.fingerprint = gx_factor_fingerprint(formula, &multiple.graph);
	for (int i = 0; i < multiples->count && may_merge; i++)
		if (multiples->list[i].fingerprint == multiple.fingerprint &&
			gx_factor_isomorphic(formula, &multiples->list[i].graph, &multiple.graph))
		{
			multiples->list[i].times += multiple.times;
			return;
		}
	if (multiples->count % 64 == 0)
		multiples->list = gx_realloc(multiples->list, (multiples->count + 64) * sizeof(Multiple));
	multiples->list[multiples->count++] = multiple;
}

static bool
relates_within(const GxVertexSet *relation, GxVertexSet from, GxVertexSet to)
{
	gx_for_each_vertex(vertex, from)
		if ((relation[vertex] & to) != 0)
			return true;
	return false;
}

/*
 * What a block of a partition multiplies its coefficient by. Each pair that must differ is 1 less
 * an equality. This sums the signs of the sets of those equalities that connect the block, with
 * the help of its edges, which are loops there. All sets together cancel, if there is any pair.
 */
static int32_t
block_weight(Expansion *work, GxVertexSet block)
{
	const GxVertexSet *apart = work->query.apart;
	GxVertexSet others = block & (block - 1);
	int32_t weight;

	if (work->weights[block] != UNKNOWN)
		return work->weights[block];
	weight = !relates_within(apart, block, block);
	for (GxVertexSet rest = others; rest != 0; rest = (rest - 1) & others)
		if (!relates_within(apart, rest, rest) &&
			!relates_within(work->adjacent, rest, block & ~rest))
			weight -= block_weight(work, block & ~rest);
	return work->weights[block] = weight;
}

static void
add_partitions(Expansion *work, GxVertexSet open, int64_t times)
{
	GxVertexSet others;
	int first;

	if (open == 0)
	{
		Multiple quotient = {quotient_of(work, work->variant->present, work->merged_into)};

		quotient.present = work->variant->present;
		quotient.times = times;
		memcpy(quotient.merged_into, work->merged_into, sizeof(quotient.merged_into));
		add_multiple(work->formula, &work->quotients, quotient, true);
		return;
	}
	first = gx_lowest_bit(open);
	others = open & ~GX_ONLY(first) & ~work->distinct[first];
	for (GxVertexSet more = others; !work->formula->failed; more = (more - 1) & others)
	{
		GxVertexSet block = more | GX_ONLY(first);

		gx_for_each_vertex(vertex, block)
			work->merged_into[vertex] = (uint8_t) first;
		if (!relates_within(work->distinct, more, more) && block_weight(work, block) != 0)
			add_partitions(work, open & ~block, times * block_weight(work, block));
		if (more == 0)
			break;
	}
}

static void
expand_variant(Expansion *work, const Multiple *variant)
{
	const GxPatternQuery *query = &work->query;

	work->variant = variant;
	for (int vertex = 0; vertex < query->nvertices; vertex++)
	{
		work->adjacent[vertex] = gx_factor_neighbours(&variant->graph, vertex);
		work->distinct[vertex] =
			work->adjacent[vertex] & (work->formula->loops ? query->apart[vertex] : ~0u);
	}
	for (const GxLink *link = query->links; link < query->links + query->nlinks; link++)
		if (link->kind == GX_LINK_LESS)
		{
			work->distinct[link->from] |= GX_ONLY(link->to);
			work->distinct[link->to] |= GX_ONLY(link->from);
		}
	for (int block = 0; block < 1 << query->nvertices; block++)
		work->weights[block] = UNKNOWN;
	add_partitions(work, variant->graph.vertices, variant->times);
}

/* Leaves a quotient to the join, which takes no loop for a link, and no test twice. */
static void
add_joined(const Expansion *work, const Multiple *quotient)
{
	const GxPatternQuery *whole = &work->query;
	GxFormula *formula = work->formula;
	GxPatternQuery query = {whole->request, gx_popcount(quotient->graph.vertices), whole->nroutes,
							.ntests = whole->ntests, .routes = whole->routes};
	uint8_t numbers[GX_FACTOR_VERTICES];

	formula->failed |= work->root >= 0 || formula->loops || formula->njoined == MAX_JOINED;
	query.links = GX_NEW(GxLink, whole->nlinks);
	query.tests = GX_NEW(GxVertexTest, whole->ntests);
	for (int vertex = 0; vertex < whole->nvertices; vertex++)
		numbers[vertex] = (uint8_t) gx_popcount(quotient->graph.vertices &
												GX_FIRST_VERTICES(quotient->merged_into[vertex]));
	for (int i = 0; i < whole->nlinks; i++)
		query.nlinks +=
			variant_link(work, quotient->present, numbers, i, &query.links[query.nlinks]);
	for (int i = 0; i < whole->ntests; i++)
	{
		query.tests[i] = whole->tests[i];
		query.tests[i].vertices = 0;
		gx_for_each_vertex(vertex, whole->tests[i].vertices)
			query.tests[i].vertices |= GX_ONLY(numbers[vertex]);
		formula->failed |=
			formula->tests[i].multiplies &&
			gx_popcount(query.tests[i].vertices) < gx_popcount(whole->tests[i].vertices);
	}
	gx_find_alike(&query);
	formula->joined = gx_realloc(formula->joined, (formula->njoined + 1) * sizeof(GxJoinedTerm));
	formula->joined[formula->njoined++] = (GxJoinedTerm){query, quotient->times};
}

static void
expand(Expansion *work, GxFactorSum *sum)
{
	GxFormula *formula = work->formula;
	Multiples variants = {0};

	/* A factor graph does not say which pairs must differ, unless all must. */
	for (uint32_t present = 0; present < 1u << work->nabsent && !formula->failed; present++)
		add_multiple(formula, &variants,
					 (Multiple){quotient_of(work, present, gx_unmerged), .present = present,
								.times = gx_popcount(present) % 2 == 0 ? 1 : -1},
					 work->query.request->mode != GX_MODE_HOMOMORPHISMS);
	for (int i = 0; i < variants.count && !formula->failed; i++)
		expand_variant(work, &variants.list[i]);
	for (int i = 0; i < work->quotients.count && !formula->failed; i++)
	{
		const Multiple *quotient = &work->quotients.list[i];

		if (quotient->times != 0 && !gx_eliminate(formula, sum, quotient->graph, quotient->times))
			add_joined(work, quotient);
	}
}

/* Whether an edge that must be there joins two vertices. */
static bool
are_joined(const GxPatternQuery *query, int a, int b)
{
	for (const GxLink *link = query->links; link < query->links + query->nlinks; link++)
		if (gx_link_joins(link) &&
			(GX_ONLY(link->from) | GX_ONLY(link->to)) == (GX_ONLY(a) | GX_ONLY(b)))
			return true;
	return false;
}

/* Links the comparisons that no others imply. Returns false if one is not along an edge. */
static bool
link_orders(GxPatternQuery *query, const GxVertexSet *above)
{
	for (int a = 0; a < query->nvertices; a++)
	{
		GxVertexSet implied = 0;

		gx_for_each_vertex(via, above[a])
			implied |= above[via];
		if (GX_HAS(implied, a))
			return false;
		gx_for_each_vertex(b, above[a] & ~implied)
		{
			if (!are_joined(query, a, (int) b))
				return false;
			query->links[query->nlinks++] = (GxLink){(uint8_t) a, (uint8_t) b, GX_LINK_LESS};
		}
	}
	return true;
}

/*
 * A factor cannot span vertices that are not adjacent, so their comparisons must go. Returns what
 * the changed query's count is divided by, or 0 if they cannot.
 */
static uint32_t
drop_distant_orders(GxPatternQuery *query, int root)
{
	const GxPatternQuery whole = *query;
	GxVertexSet above[GX_FACTOR_VERTICES] = {0};
	bool distant = false;
	GxColoring coloring;
	uint64_t divisor;

	for (const GxLink *link = whole.links; link < whole.links + whole.nlinks; link++)
		distant |= link->kind == GX_LINK_LESS && !are_joined(&whole, link->from, link->to);

	/* In a bipartite graph, two vertices that differ can have one id. */
	if (!distant || (query->request->flags & GX_GRAPH_BIPARTITE) != 0)
		return !distant;
	query->links = GX_NEW(GxLink, 2 * whole.nlinks);
	query->nlinks = 0;
	for (const GxLink *link = whole.links; link < whole.links + whole.nlinks; link++)
		if (link->kind == GX_LINK_LESS)
			above[link->from] |= GX_ONLY(link->to);
		else
			query->links[query->nlinks++] = *link;
	gx_close_order(above, query->nvertices);
	for (int a = 0; a < query->nvertices; a++)
		gx_for_each_vertex(b, above[a])
		{
			query->apart[a] |= GX_ONLY(b);
			query->apart[b] |= GX_ONLY(a);
		}
	gx_color_pattern(&coloring, query);
	if (root >= 0)
		coloring.vertex[root] = ~coloring.vertex[root];
	divisor = gx_drop_orders(&coloring, above);
	return link_orders(query, above) ? (uint32_t) divisor : 0;
}

/* Appends the links of a depth-first spanning tree, which has few branches and so few matches. */
static GxVertexSet
span(const GxPatternQuery *query, int vertex, GxVertexSet reached, GxPatternQuery *tree)
{
	reached |= GX_ONLY(vertex);
	for (const GxLink *link = query->links; link < query->links + query->nlinks; link++)
	{
		int other = link->from == vertex ? link->to : link->to == vertex ? link->from : vertex;

		if (!gx_link_joins(link) || GX_HAS(reached, other))
			continue;
		tree->links[tree->nlinks++] = *link;
		reached = span(query, other, reached, tree);
	}
	return reached;
}

/* The tree's links are in the caller's array. Returns false if the query is not connected. */
static bool
find_tree(const GxPatternQuery *query, GxPatternQuery *tree, GxLink *links)
{
	*tree = *query;
	tree->links = links;
	tree->nlinks = 0;
	return span(query, 0, 0, tree) == GX_FIRST_VERTICES(query->nvertices);
}

bool
gx_has_factors(const GxPatternQuery *query)
{
	GxLink links[GX_FACTOR_VERTICES];
	GxPatternQuery tree;
	int nabsent = 0;

	if (query->nvertices < 3 || query->nvertices > GX_FACTOR_VERTICES ||
		(gx_tested_vertices(query, GX_TEST_BOUND) | gx_tested_vertices(query, GX_TEST_EXISTS)) !=
			0 ||
		!find_tree(query, &tree, links))
		return false;
	for (const GxLink *link = query->links; link < query->links + query->nlinks; link++)
	{
		const GxEdgeRoute *route = &query->routes[link->route];

		if (link->kind != GX_LINK_LESS && !are_joined(query, link->from, link->to) &&
			(link->kind != GX_LINK_ABSENT || ++nabsent > MAX_ABSENT))
			return false;
		if (link->kind <= GX_LINK_ABSENT &&
			(gx_route_is_path(route) ||
			 route->edges.relation != query->routes[links[0].route].edges.relation))
			return false;
	}
	return true;
}

/* Finds the absent links, and widens the edges to hold every link's. Returns false if any spill. */
static bool
read_links(Expansion *work)
{
	const GxPatternQuery *query = &work->query;
	GxFormula *formula = work->formula;

	for (int i = 0; i < query->nlinks; i++)
	{
		const GxLink *link = &query->links[i];

		if (!are_joined(query, link->from, link->to))
			work->absent[work->nabsent++] = i;
		if (link->kind > GX_LINK_ABSENT)
			continue;
		if (!formula->run->device->holds(formula->run->adjacencies[link->route]))
			return false;
		if (!gx_same_edges(query->routes[link->route].edges, formula->edges))
			formula->edges.nlabels = 0;
	}
	return true;
}

static bool
open_edges(GxFormula *formula)
{
	GxRun *run = formula->run;

	formula->loops =
		formula->edges.loops && gx_csr_adjacency(run->csr, formula->edges, GX_MEMBERS)->entries > 0;
	formula->edges.loops = false;
	formula->oriented = gx_csr_adjacency(run->csr, formula->edges, GX_ORIENTED);
	formula->either = gx_csr_adjacency(run->csr, formula->edges, GX_EITHER);
	formula->vertices = formula->loops ? formula->either->vertices : formula->either->extent;
	return run->device->holds(formula->oriented) && run->device->holds(formula->either) &&
		   formula->oriented->entries > 0 && formula->oriented->max_degree <= GX_MAX_CLIQUE_MEMBERS;
}

/* A bound on what repeated rows multiply a match by. */
static double
most_repeats(const GxFormula *formula)
{
	const GxPatternQuery *query = &formula->run->query;
	double repeats = 1;

	for (const GxLink *link = query->links; link < query->links + query->nlinks; link++)
	{
		const GxAdjacency *lists = formula->run->adjacencies[link->route];

		if (link->kind == GX_LINK_MULTIPLIES && lists->rows_before != NULL)
			repeats *= lists->rows - lists->entries + 1.0;
	}
	return repeats;
}

/*
 * Terms are summed modulo 2^64, so the count must be known to be less. No connected pattern has
 * more homomorphisms than the star (Sidorenko). Where that says too little, a spanning tree's are
 * counted first.
 */
static void
plan_bound(GxFormula *formula, GxPatternQuery tree)
{
	const GxAdjacency *lists = formula->either;
	double repeats = most_repeats(formula);
	double star = ((double) lists->degree_squares + 2.0 * lists->entries + lists->vertices) *
				  pow(lists->max_degree + 1.0, tree.nvertices - 3);
	Expansion work = {formula, tree, .root = -1};

	for (int i = 0; i < tree.ntests; i++)
		if (formula->tests[i].multiplies)
			star = INFINITY;
	if (star * repeats < 0x1p63)
		return;
	for (int i = 0; i < tree.nlinks; i++)
		tree.links[i].kind = GX_LINK_PRESENT;
	memset(work.query.apart, 0, sizeof(work.query.apart));
	formula->failed |= repeats >= 0x1p40;
	expand(&work, &formula->bound);
	for (int i = 0; i < formula->bound.nterms && !formula->failed; i++)
		formula->bound.terms[i].coefficient *= (int64_t) repeats;
}

GxFormula *
gx_formula_plan(GxRun *run, int root, double allowed)
{
	GxFormula *formula = GX_NEW(GxFormula, 1);
	Expansion work = {formula, run->query, root};
	GxLink links[GX_FACTOR_VERTICES] = {0};
	GxPatternQuery tree;

	*formula = (GxFormula){run, .tests = run->tests, .lists = run->lists, .allowed = allowed};
	formula->divisor = drop_distant_orders(&work.query, root);
	if (formula->divisor == 0 || !find_tree(&run->query, &tree, links))
		return NULL;
	formula->edges = tree.routes[links[0].route].edges;
	if (!read_links(&work) || !open_edges(formula))
		return NULL;
	gx_formula_init(formula);
	expand(&work, &formula->count);
	if (!formula->failed)
		plan_bound(formula, tree);
	if (!formula->failed)
		gx_formula_estimate(formula);
	return formula->failed ? NULL : formula;
}
