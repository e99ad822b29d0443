/*
 * query.c
 *	  Reduces a query to an undirected shape, where the graph allows it.
 *
 * Tables usually hold an undirected graph with each edge in both directions, or once with the
 * smaller id first. In the one a pattern's directions say nothing, and in the other they compare
 * ids. Comparisons in turn, such as those that break symmetry in a SQL join, often leave every
 * copy of the shape the same number of matches, however its ids are ordered.
 */
#include "core/graph/count/steps.h"

/* Orders of ids are tried for patterns this small, and up to this many. */
#define MAX_RANKED_VERTICES 11
#define MAX_RANKINGS 5040

typedef struct Reduction
{
	GxCsr *csr;
	const GxPatternQuery *query;
	GxEdgeSet edges;
	int count; /* of vertices */
	bool directed;
	bool multiplies;
	bool compares;
	bool forbids; /* some edge */
	GxVertexSet neighbours[GX_PATTERN_MAX_VERTICES];
	GxVertexSet targets[GX_PATTERN_MAX_VERTICES]; /* of directed edges */
	GxVertexSet above[GX_PATTERN_MAX_VERTICES];	  /* the vertices whose ids must be larger */
	GxVertexSet apart[GX_PATTERN_MAX_VERTICES];
} Reduction;

/* Takes in one link. Returns false unless it is a comparison or about an edge of the one set. */
static bool
read_link(Reduction *work, const GxLink *link)
{
	const GxEdgeRoute *route = &work->query->routes[link->route];

	if (link->kind == GX_LINK_LESS)
	{
		work->above[link->from] |= GX_ONLY(link->to);
		work->compares = true;
		return true;
	}
	if (link->kind > GX_LINK_ABSENT || gx_route_is_path(route) ||
		!gx_same_edges(route->edges, work->edges))
		return false;
	if (link->kind == GX_LINK_ABSENT)
	{
		work->forbids = true;
		return true;
	}
	work->neighbours[link->from] |= GX_ONLY(link->to);
	work->neighbours[link->to] |= GX_ONLY(link->from);
	work->multiplies |= link->kind == GX_LINK_MULTIPLIES;
	if (route->direction == GX_EITHER)
		return link->kind != GX_LINK_MULTIPLIES;
	work->targets[link->from] |= GX_ONLY(link->to);
	work->directed = true;
	return true;
}

/* Makes above transitive. Returns how many pairs of vertices may still be equal. */
static int
close_order(Reduction *work)
{
	int pairs = 0;

	for (int via = 0; via < work->count; via++)
		for (int v = 0; v < work->count; v++)
			if (GX_HAS(work->above[v], via))
				work->above[v] |= work->above[via];
	for (int a = 0; a < work->count; a++)
		for (int b = 0; b < a; b++)
			pairs += !GX_HAS(work->apart[a] | work->above[a], b) && !GX_HAS(work->above[b], a);
	return pairs;
}

/* Adjacent vertices differ in a graph with no loop. Returns false if one could matter. */
static bool
rule_out_loops(Reduction *work)
{
	if (close_order(work) == 0 && work->query->ntests == 0)
		return true;
	for (int v = 0; v < work->count; v++)
		work->apart[v] |= work->neighbours[v];
	return gx_csr_adjacency(work->csr, work->edges, GX_MEMBERS)->entries == 0;
}

static bool
repeats_matter(const Reduction *work)
{
	return work->multiplies &&
		   gx_csr_adjacency(work->csr, work->edges, GX_OUT)->rows_before != NULL;
}

/* Drops the directions, or turns them into comparisons. Returns false if the graph forbids both. */
static bool
resolve_directions(Reduction *work)
{
	const GxAdjacency *edges = gx_csr_adjacency(work->csr, work->edges, GX_ORIENTED);

	/* Every row goes from the smaller id to the larger, or every row the other way. */
	if (edges->rising_rows == edges->rows || edges->rising_rows == 0)
	{
		for (int from = 0; from < work->count; from++)
			gx_for_each_vertex(to, work->targets[from])
				if (edges->rising_rows > 0)
					work->above[from] |= GX_ONLY(to);
				else
					work->above[to] |= GX_ONLY(from);
		work->compares = true;
		return !work->multiplies || edges->rows == edges->entries;
	}

	/* Or every edge is there in both directions. The first test spares building the lists. */
	return edges->rows / 2 >= edges->entries &&
		   gx_csr_adjacency(work->csr, work->edges, GX_OUT)->entries == 2 * edges->entries &&
		   !repeats_matter(work);
}

/* Whether a biclique's edges all leave its two vertices or all enter them. If so, notes which. */
static bool
direct_biclique(const Reduction *work, GxShape *shape)
{
	int sources = 0;
	int edges = 0;

	for (int v = 0; v < work->count; v++)
	{
		if (work->targets[v] != 0 && work->targets[v] != work->neighbours[v])
			return false;
		sources += work->targets[v] != 0;
		edges += gx_popcount(work->targets[v]);
		gx_for_each_vertex(to, work->targets[v])
			if (work->targets[to] != 0)
				return false;
	}
	if (edges != 2 * (int) shape->size || repeats_matter(work))
		return false;
	shape->directed = true;
	shape->entering = sources > 2;
	return true;
}

/* The orders of ids that the comparisons allow, each as the edges among ranks that it makes. */
typedef struct Rankings
{
	GxKey edge_sets[MAX_RANKINGS + 1];
	uint32_t count;
	int rank[MAX_RANKED_VERTICES];
} Rankings;

/* Ranks the remaining vertices, from the largest id down. */
static void
list_rankings(const Reduction *work, Rankings *rankings, GxVertexSet ranked, GxKey edge_set)
{
	int rank = gx_popcount(ranked);

	if (rank == work->count)
		rankings->edge_sets[rankings->count++] = edge_set;
	gx_for_each_vertex(v, GX_FIRST_VERTICES(work->count) & ~ranked)
	{
		GxKey edges = 0;

		if ((work->above[v] & ~ranked) != 0 || rankings->count > MAX_RANKINGS)
			continue;
		gx_for_each_vertex(other, work->neighbours[v] & ranked)
			edges |= (GxKey) 1 << (rank * (rank - 1) / 2 + rankings->rank[other]);
		rankings->rank[v] = rank;
		list_rankings(work, rankings, ranked | GX_ONLY(v), edge_set | edges);
	}
}

/* Finds the embeddings in each copy of the shape. Returns false if copies differ in that. */
static bool
weigh_copies(const Reduction *work, const GxShape *shape, uint64_t *weight)
{
	uint64_t edge_sets = 1;
	Rankings *rankings;

	*weight = gx_shape_automorphisms(shape);
	if (!work->compares)
		return *weight != GX_SATURATED;
	if (work->count > MAX_RANKED_VERTICES)
		return false;
	for (int v = 0; v < work->count; v++)
	{
		if (GX_HAS(work->above[v], v))
		{
			*weight = 0;
			return true;
		}
		edge_sets *= v + 1;
	}

	/*
	 * Ids can order a copy's vertices in n! / automorphisms ways that look different. Each of those
	 * must occur equally often among the allowed rankings.
	 */
	edge_sets = GX_MAX(edge_sets / *weight, 1);
	rankings = GX_NEW(Rankings, 1);
	rankings->count = 0;
	list_rankings(work, rankings, 0, 0);
	if (rankings->count > MAX_RANKINGS || rankings->count < edge_sets ||
		rankings->count % edge_sets != 0)
		return false;
	*weight = rankings->count / edge_sets;
	gx_keys_sort(rankings->edge_sets, rankings->count);
	for (uint32_t i = 1; i < rankings->count; i++)
		if ((rankings->edge_sets[i] == rankings->edge_sets[i - 1]) !=
			(i * edge_sets % rankings->count != 0))
			return false;
	return true;
}

/* The matches of a 4-cycle in which one or both of its diagonals, so many of them, fold. */
static uint64_t
folded_cycles(const Reduction *work, int diagonals)
{
	const GxAdjacency *lists = gx_csr_adjacency(work->csr, work->edges, GX_EITHER);

	return diagonals * (lists->degree_squares - lists->entries) +
		   (diagonals == 2 ? lists->entries : 0);
}

static bool
count_weighted(const Reduction *work, const GxShape *shape, uint64_t weight, int folding,
			   uint64_t *count)
{
	if (count == NULL)
		return true;
	*count = 0;
	if (weight > 0 && !gx_count_shape(work->csr, work->edges, shape, GX_MODE_SUBGRAPHS, count))
		return false;
	*count = gx_saturating_add(gx_saturating_multiply(*count, weight),
							   folding > 0 ? folded_cycles(work, folding) : 0);
	gx_check_count(*count);
	return true;
}

static bool
read_query(Reduction *work, GxShape *shape)
{
	const GxPatternQuery *query = work->query;

	if (query->nroutes == 0)
		return false;
	work->edges = query->routes[0].edges;
	work->edges.loops = false;
	memcpy(work->apart, query->apart, sizeof(work->apart));
	for (const GxVertexTest *test = query->tests; test < query->tests + query->ntests; test++)
		if (test->kind != GX_TEST_ABSENT ||
			!gx_same_edges(query->routes[test->route].edges, work->edges))
			return false;
	for (int i = 0; i < query->nlinks; i++)
		if (!read_link(work, &query->links[i]))
			return false;
	return gx_shape_of(work->neighbours, work->count, shape);
}

/* Counts copies of the undirected shape, or of a directed biclique, if they give the answer. */
static bool
count_copies(Reduction *work, GxShape *shape, uint64_t class_size, uint64_t *count)
{
	const GxGraphRequest *request = work->query->request;
	uint64_t weight;
	int folding;

	if (shape->kind == GX_SHAPE_BICLIQUE && !work->compares && close_order(work) == 0 &&
		direct_biclique(work, shape))
		work->directed = false;
	if (((request->flags & GX_GRAPH_BIPARTITE) != 0 && (work->directed || work->compares)) ||
		(work->directed && !resolve_directions(work)))
		return false;
	folding = close_order(work);

	/* Pairs that may be equal add degenerate matches, which only the 4-cycle has a formula for. */
	if (folding > 0 && (work->compares || shape->kind != GX_SHAPE_BICLIQUE || shape->size > 2))
		return false;
	if (folding == 0 && !work->directed && !work->compares && !shape->directed)
		return count == NULL || gx_count_shape(work->csr, work->edges, shape, request->mode, count);
	return weigh_copies(work, shape, &weight) &&
		   count_weighted(work, shape, weight / class_size, folding, count);
}

/* Weighs each kind of triangle by its embeddings, which serves any directions in any graph. */
static bool
count_triads(const Reduction *work, const GxShape *shape, uint64_t class_size, uint64_t *count)
{
	bool tailed = shape->kind == GX_SHAPE_BOOK && shape->size == 1 && work->count == 4;
	GxTriadWeights weights = {0};

	if ((work->count != 3 && !tailed) ||
		!gx_weigh_triads(work->query, work->neighbours, &weights) || repeats_matter(work))
		return false;
	if (count == NULL)
		return true;
	if (!gx_count_triads(work->csr, work->edges, &weights, count))
		return false;
	*count = *count == GX_SATURATED ? *count : *count / class_size;
	gx_check_count(*count);
	return true;
}

bool
gx_count_query(GxCsr *csr, const GxPatternQuery *query, const GxGroup *group, GxShape *shape,
			   uint64_t *count)
{
	Reduction work = {.csr = csr, .query = query, .count = query->nvertices};
	uint64_t class_size = 1; /* of the embeddings that count as one match */

	if (!read_query(&work, shape) || (work.forbids && work.count > 3) || !rule_out_loops(&work))
		return false;

	/* Triads will want that, and should find the lists that the other method has looked at. */
	csr->counts_rows |= work.directed;
	for (int v = 0; v < group->nvertices && query->request->mode == GX_MODE_SUBGRAPHS; v++)
		class_size = gx_saturating_multiply(class_size, gx_popcount(group->orbits[v]));
	return (!work.forbids && count_copies(&work, shape, class_size, count)) ||
		   count_triads(&work, shape, class_size, count);
}
