/*
 * query.c
 *	  Reduces a query to an undirected shape, where the graph allows it.
 *
 * Tables usually hold an undirected graph with each edge in both directions, or once with the
 * smaller id first. In the one a pattern's directions say nothing, and in the other they compare
 * ids. So a query is counted as if every edge were stored in the way that most are. The others are
 * odd, and the driver corrects the count by joins that start from those.
 */
#include "core/graph/count/steps.h"

/* A larger shape has more symmetries than fit in 64 bits. */
#define MAX_COMPARED_VERTICES 20

typedef struct Reduction
{
	GxCsr *csr;
	const GxPatternQuery *query;
	GxShapeCount *result;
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
		!gx_same_edges(route->edges, work->result->edges))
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

	gx_close_order(work->above, work->count);
	for (int a = 0; a < work->count; a++)
		for (int b = 0; b < a; b++)
			pairs += !GX_HAS(work->apart[a] | work->above[a], b) && !GX_HAS(work->above[b], a);
	return pairs;
}

/* Keeps adjacent vertices apart. If the query does not, the graph's loops are odd. */
static void
set_loops_aside(Reduction *work)
{
	GxOddEdges *odd = &work->result->odd;

	if (close_order(work) == 0)
		return;
	for (int v = 0; v < work->count; v++)
		work->apart[v] |= work->neighbours[v];
	odd->most = gx_csr_adjacency(work->csr, work->result->edges, GX_MEMBERS)->entries;
	odd->loops = odd->most > 0;
}

static bool
repeats_matter(const Reduction *work)
{
	return work->multiplies &&
		   gx_csr_adjacency(work->csr, work->result->edges, GX_OUT)->rows_before != NULL;
}

/* Finds the usual way to store an edge, and so drops the directions or makes them comparisons. */
static void
resolve_directions(Reduction *work)
{
	const GxAdjacency *edges = gx_csr_adjacency(work->csr, work->result->edges, GX_ORIENTED);
	GxOddEdges *odd = &work->result->odd;
	uint32_t others = GX_MIN(edges->rising_rows, edges->rows - edges->rising_rows);
	uint32_t entries = edges->entries; /* directed ones */

	odd->usual = others < edges->rising_rows ? GX_RISING : GX_FALLING;
	odd->repeats = work->multiplies;

	/* The first test spares building the lists. */
	if (others > entries / 2)
		entries = gx_csr_adjacency(work->csr, work->result->edges, GX_OUT)->entries;
	if (entries - edges->entries > edges->entries / 2)
	{
		odd->usual = GX_RISING | GX_FALLING;
		others = 2 * edges->entries - entries;
	}
	odd->most += others + (odd->repeats ? edges->rows - entries : 0);
	for (int from = 0; from < work->count; from++)
		gx_for_each_vertex(to, work->targets[from])
			if (odd->usual == GX_RISING)
				work->above[from] |= GX_ONLY(to);
			else if (odd->usual == GX_FALLING)
				work->above[to] |= GX_ONLY(from);
	work->compares |= odd->usual != (GX_RISING | GX_FALLING);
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

/* Finds the embeddings in each copy of the shape. Returns false if copies may differ in that. */
static bool
weigh_copies(Reduction *work, uint64_t *weight)
{
	GxColoring coloring;

	*weight = gx_shape_automorphisms(&work->result->shape);
	if (!work->compares)
		return *weight != GX_SATURATED || work->result->class_size == 1;
	if (work->count > MAX_COMPARED_VERTICES)
		return false;
	coloring.vertices = GX_FIRST_VERTICES(work->count);
	for (int a = 0; a < work->count; a++)
	{
		if (GX_HAS(work->above[a], a))
		{
			*weight = 0;
			return true;
		}
		coloring.vertex[a] = 0;
		for (int b = 0; b < work->count; b++)
			coloring.pair[a][b] = GX_HAS(work->neighbours[a], b);
	}
	*weight /= gx_drop_orders(&coloring, work->above);
	for (int v = 0; v < work->count; v++)
		if (work->above[v] != 0)
			return false;
	return true;
}

/* The matches of a 4-cycle in which one or both of its diagonals, so many of them, fold. */
static uint64_t
folded_cycles(const Reduction *work, int diagonals)
{
	const GxAdjacency *lists = gx_csr_adjacency(work->csr, work->result->edges, GX_EITHER);

	return diagonals * (lists->degree_squares - lists->entries) +
		   (diagonals == 2 ? lists->entries : 0);
}

static bool
read_query(Reduction *work)
{
	const GxPatternQuery *query = work->query;

	if (query->nroutes == 0 || query->ntests > 0)
		return false;
	work->result->edges = query->routes[0].edges;
	work->result->edges.loops = false;
	memcpy(work->apart, query->apart, sizeof(work->apart));
	for (int i = 0; i < query->nlinks; i++)
		if (!read_link(work, &query->links[i]))
			return false;
	return true;
}

/* Reduces to copies of the undirected shape, or of a directed biclique, if they give the answer. */
static bool
reduce_to_copies(Reduction *work)
{
	const GxGraphRequest *request = work->query->request;
	GxShapeCount *result = work->result;
	GxShape *shape = &result->shape;
	int folding;

	if (shape->kind == GX_SHAPE_BICLIQUE && !work->compares && !result->odd.loops &&
		close_order(work) == 0 && direct_biclique(work, shape))
		work->directed = false;
	if ((request->flags & GX_GRAPH_BIPARTITE) != 0 && (work->directed || work->compares))
		return false;
	if (work->directed)
		resolve_directions(work);
	folding = close_order(work);

	/* Pairs that may be equal add degenerate matches, which only the 4-cycle has a formula for. */
	if (folding > 0 && (work->compares || shape->kind != GX_SHAPE_BICLIQUE || shape->size > 2))
		return false;
	result->folded = folding > 0 ? folded_cycles(work, folding) : 0;
	result->weight = 1;
	if (request->mode == GX_MODE_SUBGRAPHS && !work->directed && !work->compares)
		return true;
	if (!weigh_copies(work, &result->weight))
		return false;
	result->weight /= result->class_size;
	return true;
}

/* Weighs each kind of triangle by its embeddings. That serves any directions, if the graph fits. */
static bool
reduce_to_triads(const Reduction *work)
{
	GxShapeCount *result = work->result;
	GxTriadWeights *weights = GX_NEW_ZERO(GxTriadWeights, 1);

	if (result->odd.loops || repeats_matter(work) ||
		gx_csr_adjacency(work->csr, result->edges, GX_ORIENTED)->spilled ||
		!gx_weigh_triads(work->query, work->neighbours, weights))
		return false;
	result->triads = weights;
	result->odd.most = 0;
	return true;
}

/* Whether a pattern is a triangle, or one with a leaf, whose edges are not all alike. */
static bool
is_triad(const Reduction *work)
{
	int ends = 0;
	int most = 0;

	for (int v = 0; v < work->count; v++)
	{
		ends += gx_popcount(work->neighbours[v]);
		most = GX_MAX(most, gx_popcount(work->neighbours[v]));
	}
	return work->count >= 3 && work->count <= 4 && ends == 2 * work->count &&
		   most == work->count - 1 && (work->directed || work->compares || work->forbids);
}

bool
gx_reduce_query(GxCsr *csr, const GxPatternQuery *query, const GxGroup *group, GxShapeCount *result)
{
	Reduction work = {.csr = csr, .query = query, .result = result, .count = query->nvertices};
	bool copies;

	*result = (GxShapeCount){.class_size = 1};
	if (!read_query(&work) || (work.forbids && work.count > 3))
		return false;
	copies = gx_shape_of(work.neighbours, work.count, &result->shape) && !work.forbids;
	if (!copies && !is_triad(&work))
		return false;
	set_loops_aside(&work);

	/* Triads and odd edges will want that, and should find the lists that are looked at here. */
	csr->counts_rows |= work.directed;
	for (int v = 0; v < group->nvertices && query->request->mode == GX_MODE_SUBGRAPHS; v++)
		result->class_size =
			gx_saturating_multiply(result->class_size, gx_popcount(group->orbits[v]));
	copies = copies && reduce_to_copies(&work);
	return (copies && result->odd.most == 0) || (is_triad(&work) && reduce_to_triads(&work)) ||
		   copies;
}

bool
gx_count_reduced(GxCsr *csr, const GxShapeCount *work, uint64_t *count)
{
	*count = 0;
	if (work->triads != NULL
			? !gx_count_triads(csr, work->edges, work->triads, count)
			: work->weight > 0 && !gx_count_shape(csr, work->edges, &work->shape, count))
		return false;
	if (work->triads == NULL)
		*count = gx_saturating_add(gx_saturating_multiply(*count, work->weight), work->folded);
	else if (*count != GX_SATURATED)
		*count /= work->class_size;
	gx_check_count(*count);
	return true;
}
