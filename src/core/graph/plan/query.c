/*
 * query.c
 *	  Brings a request's pattern into normal form.
 */
#include "core/graph/plan/query.h"

/* A sorted copy of a request's keys, without repeats. */
static const GxKey *
key_set(const GxGraphRequest *request, GxSpan span, uint32_t *count)
{
	GxKey *keys;

	*count = span.count;
	if (span.count <= 1)
		return GX_SPAN(GxKey, request, span);
	keys = GX_NEW(GxKey, span.count);
	memcpy(keys, GX_SPAN(GxKey, request, span), span.count * sizeof(GxKey));
	*count = gx_keys_sort_unique(keys, span.count);
	return keys;
}

static bool
same_keys(const GxKey *a, uint32_t na, const GxKey *b, uint32_t nb)
{
	return na == nb && (na == 0 || memcmp(a, b, na * sizeof(GxKey)) == 0);
}

/* Finds or adds a route. A directed one is added with its reverse. */
static int
route_of(GxPatternQuery *query, uint32_t relation, GxSpan labels, GxDirection direction,
		 uint16_t min_length, uint16_t max_length)
{
	GxEdgeRoute route = {
		.direction = direction, .min_length = min_length, .max_length = max_length};
	int added = query->nroutes;

	route.edges.relation = relation;

	/* Where vertices must differ, a loop can serve only as a hop of a path. */
	route.edges.loops = direction != GX_LOOPS &&
						(gx_route_is_path(&route) || query->request->mode == GX_MODE_HOMOMORPHISMS);
	route.edges.labels = key_set(query->request, labels, &route.edges.nlabels);
	for (int i = 0; i < query->nroutes; i++)
	{
		const GxEdgeRoute *known = &query->routes[i];

		if (known->direction == direction && known->edges.relation == relation &&
			known->min_length == min_length && known->max_length == max_length &&
			same_keys(known->edges.labels, known->edges.nlabels, route.edges.labels,
					  route.edges.nlabels))
			return i;
	}
	route.reverse = direction == GX_OUT ? added + 1 : added;
	query->routes[query->nroutes++] = route;
	if (direction == GX_OUT)
	{
		route.direction = GX_IN;
		route.reverse = added;
		query->routes[query->nroutes++] = route;
	}
	return added;
}

static void
add_test(GxPatternQuery *query, uint32_t vertex, GxVertexTest test)
{
	for (int i = 0; i < query->ntests; i++)
	{
		GxVertexTest *known = &query->tests[i];

		/* Equal tests are one, unless a vertex has a multiplying one twice: that counts twice. */
		if (known->kind == test.kind && known->route == test.route && known->flags == test.flags &&
			same_keys(known->ids, known->nids, test.ids, test.nids) &&
			!((test.flags & GX_EDGE_MULTIPLIES) != 0 && GX_HAS(known->vertices, vertex)))
		{
			known->vertices |= GX_ONLY(vertex);
			return;
		}
	}
	test.vertices = GX_ONLY(vertex);
	query->tests[query->ntests++] = test;
}

static void
add_link(GxPatternQuery *query, uint32_t from, uint32_t to, GxLinkKind kind, int route)
{
	GxLink link = {.from = (uint8_t) from, .to = (uint8_t) to, .kind = kind, .route = route};

	if (kind <= GX_LINK_ABSENT && query->routes[route].direction == GX_EITHER)
	{
		link.from = (uint8_t) GX_MIN(from, to);
		link.to = (uint8_t) GX_MAX(from, to);
	}
	for (int i = 0; i < query->nlinks && kind != GX_LINK_MULTIPLIES; i++)
		if (memcmp(&query->links[i], &link, sizeof(link)) == 0)
			return;
	query->links[query->nlinks++] = link;
}

/* Links a vertex to itself by a path, through a vertex that stands in for it. */
static void
add_closed_path(GxPatternQuery *query, uint32_t vertex, GxLinkKind kind, int route)
{
	for (int i = 0; i < query->nlinks; i++)
		if (query->links[i].kind == GX_LINK_SAME && query->links[i].from == vertex)
		{
			add_link(query, vertex, query->links[i].to, kind, route);
			return;
		}
	if (query->nvertices == GX_PATTERN_MAX_VERTICES)
		gx_fail(GX_ERROR_LIMIT,
				"a pattern has at most %d vertices, and one with a path to itself counts twice",
				GX_PATTERN_MAX_VERTICES);
	add_link(query, vertex, query->nvertices, GX_LINK_SAME, 0);
	add_link(query, vertex, query->nvertices++, kind, route);
}

static void
add_edge(GxPatternQuery *query, const GxPatternEdge *edge)
{
	bool loop = edge->from == edge->to && edge->min_length == 1 && edge->max_length == 1;
	GxLinkKind kind = (edge->flags & GX_EDGE_ABSENT)	   ? GX_LINK_ABSENT
					  : (edge->flags & GX_EDGE_MULTIPLIES) ? GX_LINK_MULTIPLIES
														   : GX_LINK_PRESENT;
	GxDirection direction = (edge->flags & GX_EDGE_UNDIRECTED) ? GX_EITHER : GX_OUT;
	int route = route_of(query, edge->relation, edge->labels, loop ? GX_LOOPS : direction,
						 edge->min_length, edge->max_length);
	GxVertexTest test = {.kind = loop ? (GxTestKind) kind : GX_TEST_OPEN,
						 .flags = edge->flags & ~GX_EDGE_UNDIRECTED};

	/* An edge with an open end tests the list of its other end, which is the lesser number. */
	test.route = edge->from == GX_ANY_VERTEX ? query->routes[route].reverse : route;
	if (loop || gx_edge_is_open(edge))
		add_test(query, GX_MIN(edge->from, edge->to), test);
	else if (edge->from == edge->to)
		add_closed_path(query, edge->from, kind, route);
	else
		add_link(query, edge->from, edge->to, kind, route);
}

/* Forbids each edge, loops included, that the pattern does not have in that direction. */
static void
forbid_further_edges(GxPatternQuery *query)
{
	const GxGraphRequest *request = query->request;
	const GxPatternEdge *edges = GX_SPAN(GxPatternEdge, request, request->edges);
	GxVertexSet allowed[GX_PATTERN_MAX_VERTICES] = {0};

	for (uint32_t i = 0; i < request->edges.count; i++)
	{
		if (edges[i].relation != 0 || (edges[i].flags & GX_EDGE_ABSENT) ||
			edges[i].min_length > 1 || edges[i].max_length < 1)
			continue;
		allowed[edges[i].from] |= GX_ONLY(edges[i].to);
		if (edges[i].flags & GX_EDGE_UNDIRECTED)
			allowed[edges[i].to] |= GX_ONLY(edges[i].from);
	}
	for (uint32_t from = 0; from < request->nvertices; from++)
		gx_for_each_vertex(to, GX_FIRST_VERTICES(request->nvertices) & ~allowed[from])
		{
			GxPatternEdge absent = {.from = (uint8_t) from,
									.to = (uint8_t) to,
									.flags = GX_EDGE_ABSENT,
									.min_length = 1,
									.max_length = 1};

			if (!GX_HAS(allowed[to], from))
				absent.flags |= GX_EDGE_UNDIRECTED;
			add_edge(query, &absent);
		}
}

static void
add_comparison(GxPatternQuery *query, const GxComparison *comparison)
{
	if (comparison->kind == GX_COMPARE_DIFFERENT)
	{
		query->apart[comparison->left] |= GX_ONLY(comparison->right);
		query->apart[comparison->right] |= GX_ONLY(comparison->left);
	}
	else
		add_link(query, comparison->left, comparison->right,
				 comparison->kind == GX_COMPARE_LESS ? GX_LINK_LESS : GX_LINK_AT_MOST, 0);
}

GxVertexSet
gx_tested_vertices(const GxPatternQuery *query, GxTestKind kind)
{
	GxVertexSet vertices = 0;

	for (int i = 0; i < query->ntests; i++)
		if (query->tests[i].kind == kind)
			vertices |= query->tests[i].vertices;
	return vertices;
}

/* Tests for existence wherever no row of the match would show it. */
static void
require_existence(GxPatternQuery *query)
{
	GxVertexSet shown = 0;

	/* A label row of a bipartite graph does not say which side its vertex is on. */
	if ((query->request->flags & GX_GRAPH_BIPARTITE) == 0)
		shown = gx_tested_vertices(query, GX_TEST_PRESENT) |
				gx_tested_vertices(query, GX_TEST_MULTIPLIES);
	for (int i = 0; i < query->nlinks; i++)
	{
		const GxLink *link = &query->links[i];

		if (gx_link_joins(link) && query->routes[link->route].min_length > 0)
			shown |= GX_ONLY(link->from) | GX_ONLY(link->to);
	}
	gx_for_each_vertex(vertex, GX_FIRST_VERTICES(query->request->nvertices) & ~shown)
		add_test(query, vertex, (GxVertexTest){.kind = GX_TEST_EXISTS});
}

/* An added vertex must differ from whatever its original must. */
static void
keep_added_apart(GxPatternQuery *query)
{
	for (int i = 0; i < query->nlinks; i++)
	{
		const GxLink *link = &query->links[i];

		if (link->kind != GX_LINK_SAME)
			continue;
		query->apart[link->to] = query->apart[link->from];
		gx_for_each_vertex(other, query->apart[link->from])
			query->apart[other] |= GX_ONLY(link->to);
	}
}

void
gx_find_alike(GxPatternQuery *query)
{
	GxVertexSet named =
		GX_FIRST_VERTICES(GX_MIN((int) query->request->nvertices, query->nvertices));

	for (int vertex = 0; vertex < query->nvertices; vertex++)
	{
		GxVertexSet alike =
			GX_HAS(named, vertex) ? named : GX_FIRST_VERTICES(query->nvertices) & ~named;

		for (int i = 0; i < query->ntests; i++)
			alike &= GX_HAS(query->tests[i].vertices, vertex) ? query->tests[i].vertices
															  : ~query->tests[i].vertices;
		query->alike[vertex] = alike;
	}
}

void
gx_pattern_normalize(GxPatternQuery *query, const GxGraphRequest *request)
{
	const GxLabelTest *label_tests = GX_SPAN(GxLabelTest, request, request->label_tests);
	const GxBind *binds = GX_SPAN(GxBind, request, request->binds);
	uint32_t count = request->nvertices;
	uint32_t pairs = (request->flags & GX_GRAPH_INDUCED) ? count * count : 0;
	uint32_t items = request->edges.count + request->label_tests.count;

	memset(query, 0, sizeof(*query));
	query->request = request;
	query->nvertices = (int) count;
	query->routes = GX_NEW(GxEdgeRoute, 2 * items + 4);
	query->links = GX_NEW(GxLink, 2 * request->edges.count + request->comparisons.count + pairs);
	query->tests = GX_NEW(GxVertexTest, items + request->binds.count + 2);

	for (uint32_t i = 0; i < request->edges.count; i++)
		add_edge(query, &GX_SPAN(GxPatternEdge, request, request->edges)[i]);
	for (uint32_t i = 0; i < request->label_tests.count; i++)
	{
		int route = route_of(query, label_tests[i].relation, label_tests[i].labels, GX_LOOPS, 1, 1);

		add_test(query, label_tests[i].vertex,
				 (GxVertexTest){.kind = GX_TEST_PRESENT, .route = route});
	}
	for (uint32_t i = 0; i < request->binds.count; i++)
	{
		GxVertexTest test = {.kind = GX_TEST_BOUND};

		test.ids = key_set(request, binds[i].ids, &test.nids);
		add_test(query, binds[i].vertex, test);
	}
	for (uint32_t i = 0; i < request->comparisons.count; i++)
		add_comparison(query, &GX_SPAN(GxComparison, request, request->comparisons)[i]);
	if (request->flags & GX_GRAPH_INDUCED)
		forbid_further_edges(query);
	for (uint32_t vertex = 0; vertex < count && request->mode != GX_MODE_HOMOMORPHISMS; vertex++)
		query->apart[vertex] = GX_FIRST_VERTICES(count) & ~GX_ONLY(vertex);
	keep_added_apart(query);
	require_existence(query);
	gx_find_alike(query);
}
