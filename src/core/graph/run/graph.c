/*
 * graph.c
 *	  Finds what a query reads of the graph, and estimates the planner's facts from totals alone.
 *
 * Nothing here does work in proportion to the graph, once its Level-CSR is built.
 */
#include "core/graph/run/run.h"

#include <math.h>

#include "core/graph/csr/settled.h"

static GxLists
lists_over(const GxRun *run, const GxAdjacency *adjacency, GxEdgeSet edges, GxDirection direction)
{
	GxLists lists = gx_lists_of(adjacency);

	if (run->overlaid)
	{
		lists.offsets = NULL;
		lists.overlay = gx_overlay_open(run->changes, adjacency, edges, direction);
		if (run->settled != NULL && direction < GX_ORIENTED)
			gx_settled_underlay(run->settled, adjacency, edges, direction, &lists);
	}
	return lists;
}

static GxLists
open_route(GxRun *run, int number)
{
	const GxEdgeRoute *route = &run->query.routes[number];

	if (run->adjacencies[number] == NULL)
	{
		/* The base's lists can stand in for those that are not read, and cost no copy. */
		GxCsr *csr = gx_run_reads(run, number) ? run->csr : gx_csr_base(run->csr);

		run->adjacencies[number] = route->given != NULL ? route->given
								   : route->direction == GX_LOOPS
									   ? gx_csr_members(csr, route->edges)
									   : gx_csr_adjacency(csr, route->edges, route->direction);
		run->lists[number] =
			lists_over(run, run->adjacencies[number], route->edges, route->direction);
	}
	return run->lists[number];
}

bool
gx_run_has_loops(const GxRun *run, GxEdgeSet edges)
{
	int64_t changed = run->changes != NULL ? gx_changed_loops(run->changes, edges) : 0;
	GxCsr csr = *run->csr;

	csr.base_only = run->changes != NULL;
	return gx_csr_adjacency(&csr, edges, GX_MEMBERS)->rows + changed > 0;
}

/* The list of the vertices that have some ids, on either side. */
static GxLists
find_vertices(GxRun *run, const GxKey *ids, uint32_t nids)
{
	size_t count = 2 * (size_t) nids;
	uint32_t *numbers = GX_NEW(uint32_t, count);
	GxKey *sorted = GX_NEW(GxKey, count);
	GxPass pass = {.vertices = run->csr->vertices};
	GxLists lists = {0};

	pass.ids = gx_run_share(run, ids, nids * sizeof(GxKey));
	pass.numbers = gx_run_allocate(run, count * sizeof(uint32_t));
	run->device->filter->pass(run, GX_PASS_FIND, &pass, count);
	gx_run_fetch(run, numbers, pass.numbers, count * sizeof(uint32_t));
	for (size_t i = 0; i < count; i++)
		if (numbers[i] != GX_NO_VERTEX)
			sorted[lists.entries++] = numbers[i];
	lists.entries = gx_keys_sort_unique(sorted, lists.entries);
	for (uint32_t i = 0; i < lists.entries; i++)
		numbers[i] = (uint32_t) sorted[i];
	gx_free(sorted);
	lists.neighbours = gx_run_share(run, numbers, lists.entries * sizeof(uint32_t));
	return lists;
}

static GxLists
open_relation(const GxRun *run, GxEdgeSet all, GxDirection direction)
{
	return lists_over(run, gx_csr_adjacency(run->csr, all, direction), all, direction);
}

static void
open_presence(GxRun *run)
{
	const GxRelation *relations = GX_SPAN(GxRelation, run->request, run->request->relations);
	uint32_t nrelations = run->request->relations.count;
	GxLists *lists = GX_NEW(GxLists, 2 * nrelations);
	GxPresence *presence = &run->presence;

	presence->count = 0;
	for (uint32_t of_vertices = 0; of_vertices <= 1; of_vertices++)
	{
		presence->nedges = presence->count;
		for (GxEdgeSet all = {0}; all.relation < nrelations; all.relation++)
		{
			if (relations[all.relation].vertices != of_vertices)
				continue;
			lists[presence->count++] = open_relation(run, all, GX_LOOPS);
			if (!of_vertices)
				lists[presence->count++] = open_relation(run, all, GX_EITHER);
		}
	}
	presence->lists = gx_run_share(run, lists, presence->count * sizeof(*lists));
}

/* Makes the check of one of the query's tests. Returns the share of all vertices that pass. */
static double
open_test(GxRun *run, int number)
{
	const GxVertexTest *test = &run->query.tests[number];
	GxCheck *check = &run->tests[number];
	bool counts_rows = (test->flags & GX_EDGE_MULTIPLIES) != 0;
	double share;

	if (test->kind == GX_TEST_EXISTS)
	{
		open_presence(run);
		return 1;
	}
	if (test->kind == GX_TEST_BOUND)
		check->lists = find_vertices(run, test->ids, test->nids);
	else
		check->lists = open_route(run, test->route);
	if (counts_rows)
		gx_lists_count_rows(&check->lists, run->adjacencies[test->route]);
	check->absent = (test->flags & GX_EDGE_ABSENT) != 0;
	check->open = test->kind == GX_TEST_OPEN;
	check->optional = (test->flags & GX_EDGE_OPTIONAL) != 0;
	check->multiplies = check->open ? counts_rows : check->lists.rows_before != NULL;
	share = (double) check->lists.entries / GX_MAX(run->csr->vertices.count, 1);
	if (check->open)
		share = check->optional ? 1 : 1 - exp(-share);
	return check->absent ? 1 - share : share;
}

static int
arc_of(GxRun *run, int from, int to, int route)
{
	GxArc arc = {.from = gx_class_of(run, from), .to = gx_class_of(run, to), .route = route};

	for (int i = 0; i < run->narcs; i++)
		if (run->arcs[i].from == arc.from && run->arcs[i].to == arc.to &&
			run->arcs[i].route == route)
			return i;
	arc.lists = open_route(run, route);
	arc.longest = gx_route_is_path(&run->query.routes[route]) ? run->csr->vertices.count
															  : run->adjacencies[route]->max_degree;
	run->arcs[run->narcs] = arc;
	return run->narcs++;
}

/* The fan of a route, into a target that takes some share of all vertices. */
static GxFan
estimate_fan(const GxRun *run, int route, double share)
{
	const GxAdjacency *adjacency = run->adjacencies[route];
	int hops = GX_MIN(run->query.routes[route].max_length, 16);
	double vertices = GX_MAX(run->csr->vertices.count, 1);
	double weighted = (double) adjacency->degree_squares / GX_MAX(adjacency->entries, 1);
	double onward = pow(GX_MAX(weighted, 1.5), hops - 1);
	GxFan fan = {adjacency->entries / vertices, weighted, adjacency->max_degree};

	fan.mean = GX_MIN(fan.mean * onward, vertices) * share;
	fan.weighted = GX_MIN(fan.weighted * onward, vertices) * share;
	fan.longest = GX_MIN(fan.longest * onward, vertices) * share;
	return fan;
}

static void
open_link(GxRun *run, int number)
{
	const GxLink *link = &run->query.links[number];
	int *arcs = run->arcs_of[number];
	GxEdgeSet edges;

	if (link->kind > GX_LINK_ABSENT)
		return;
	for (int backward = 0; backward <= 1; backward++)
	{
		int route = gx_link_route(&run->query, link, backward);
		int to = backward ? link->from : link->to;

		arcs[backward] = arc_of(run, backward ? link->to : link->from, to, route);
		run->arcs[arcs[backward]].wide |=
			link->kind == GX_LINK_MULTIPLIES && run->adjacencies[route]->rows_before != NULL;
		run->facts.fans[number][backward] =
			estimate_fan(run, route, run->facts.candidates[to] / GX_MAX(run->facts.vertices, 1));
	}
	run->arcs[arcs[0]].reverse = arcs[1];
	run->arcs[arcs[1]].reverse = arcs[0];

	edges = run->query.routes[link->route].edges;
	if (edges.loops && gx_link_is_edge(&run->query, link) && !run->facts.loops)
		run->facts.loops = gx_run_has_loops(run, edges);
}

void
gx_run_open_graph(GxRun *run)
{
	const GxPatternQuery *query = &run->query;
	GxFacts *facts = &run->facts;

	run->adjacencies = GX_NEW_ZERO(const GxAdjacency *, query->nroutes);
	run->lists = GX_NEW(GxLists, query->nroutes);
	run->narcs = 0;
	run->tests = GX_NEW_ZERO(GxCheck, query->ntests);
	run->arcs = GX_NEW(GxArc, 2 * query->nlinks);
	run->arcs_of = gx_alloc_zero(query->nlinks * sizeof(*run->arcs_of));
	facts->fans = gx_alloc_zero(query->nlinks * sizeof(*facts->fans));
	facts->vertices = run->csr->vertices.count;
	facts->costs = run->device->costs;
	facts->tentative = run->job->tentative;
	for (int vertex = 0; vertex < query->nvertices; vertex++)
	{
		facts->candidates[vertex] = facts->vertices;
		facts->overlap[vertex] = GX_FIRST_VERTICES(query->nvertices);
	}
	for (int i = 0; i < query->ntests; i++)
	{
		double share = open_test(run, i);

		facts->tested |= query->tests[i].vertices;
		gx_for_each_vertex(vertex, query->tests[i].vertices)
		{
			facts->candidates[vertex] *= share;
			facts->domains[vertex] = GX_ONLY(gx_lowest_bit(query->alike[vertex]));
		}
	}
	for (int i = 0; i < query->nlinks; i++)
		open_link(run, i);
}
