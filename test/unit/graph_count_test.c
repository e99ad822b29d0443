/*
 * graph_count_test.c
 *	  Compares the counters, on each device, with backtracking and with closed forms.
 */
#include "core/graph/count/steps.h"
#include "count_oracle.h"
#include "unit.h"

#define MAX_SHAPE 7

/* Every connected pattern that is recognized must be counted as backtracking counts it. */
static void
random_shapes(void)
{
	int kinds[3] = {0};

	for (int round = 0; round < 150 * unit_scale();)
	{
		Pattern pattern = {3 + unit_random(MAX_SHAPE - 2)};
		Expected expected = {0};
		Graph graph;

		for (uint32_t v = 1; v < pattern.size; v++)
			connect_pattern(&pattern, v, unit_random(v));
		for (uint64_t extra = unit_random(unit_random(20)); extra > 0; extra--)
		{
			uint32_t v = 1 + unit_random(pattern.size - 1);

			connect_pattern(&pattern, v, unit_random(v));
		}
		if (!gx_shape_of(pattern.neighbours, pattern.size, &expected.shape))
			continue;
		graph = new_graph(4 + unit_random(10));
		for (uint64_t edges = unit_random(7 * graph.size); edges > 0; edges--)
			add_edge(&graph, unit_random(graph.size), unit_random(graph.size), unit_random(8) == 0);
		fixture_finish(&graph.fixture);
		CHECK(automorphisms(&pattern) == gx_shape_automorphisms(&expected.shape), "wrong group");
		expected.count = embeddings(&graph, &pattern, false) / automorphisms(&pattern);
		fixture_run(&graph.fixture, check_count, &expected);
		kinds[expected.shape.kind]++;
		round++;
	}
	CHECK(kinds[0] > 0 && kinds[1] > 0 && kinds[2] > 0, "a kind of shape never came up");
}

/* Adds vertices that take the core's places, by loops that no count sees. */
static void
crowd_core(Graph *graph, uint32_t vertices, uint32_t loops)
{
	for (uint32_t i = 0; i < vertices * loops; i++)
		fixture_add(graph->fixture.relations, -1 - (GxKey) (i / loops), -1 - (GxKey) (i / loops),
					false);
}

/* Pivots of every level, with members inside the core, outside it, and on both sides. */
static void
skewed_graphs(void)
{
	static const uint32_t crowding[][2] = {{0, 0}, {5200, 45}, {6000, 110}};

	for (int round = 0; round < 3 * unit_scale(); round++)
	{
		Graph graph = new_graph(500);

		crowd_core(&graph, crowding[round % 3][0], crowding[round % 3][1]);
		for (int i = 0; i < 2500; i++)
			add_edge(&graph, unit_random(unit_random(500)), unit_random(500), unit_random(20) == 0);
		for (int i = 0; i < 90 * 80; i++)
			add_edge(&graph, 100 + i % 90, 200 + i / 90, false);
		for (int i = 0; i < 900; i++)
			add_edge(&graph, 100 + unit_random(180), 100 + unit_random(180), false);
		graph.fixture.flags = round % 3 == 2 ? GX_GRAPH_WHOLE_LISTS : 0;
		fixture_finish(&graph.fixture);
		for (uint32_t size = 3; size <= 5u + round % 3; size++)
			check_cliques(&graph, size);
		check_pairs(&graph);
		check_directed_triangles(&graph);
	}
}

/* Dense graphs, and one that only pivoting can count: all pairs of 70 vertices but for three. */
static void
large_cliques(void)
{
	Graph nearly = new_graph(70);

	for (uint32_t a = 0; a < 70; a++)
		for (uint32_t b = 0; b < a - (a < 6 && a % 2 == 1); b++)
			add_edge(&nearly, a, b, false);

	/* Hidden rows put the vertices that lack an edge first, so that no set is complete. */
	for (uint32_t row = 0; row < 30; row++)
		add_edge(&nearly, row % 6, 6 + row, true);
	fixture_finish(&nearly.fixture);
	expect_subgraphs(&nearly.fixture, GX_SHAPE_CLIQUE, 14,
					 gx_choose(70, 14) - 3 * gx_choose(68, 12) + 3 * gx_choose(66, 10) -
						 gx_choose(64, 8));
	for (int round = 0; round < 2 * unit_scale(); round++)
	{
		uint32_t size = round % 2 == 0 ? 24 : 70;
		Graph graph = new_graph(size);

		for (uint32_t a = 0; a < size; a++)
			for (uint32_t b = 0; b < a; b++)
				if (unit_random(size) < (round % 2 == 0 ? 21u : 42u))
					add_edge(&graph, a, b, false);
		fixture_finish(&graph.fixture);
		for (uint32_t clique = 6; clique <= (round % 2 == 0 ? 10u : 7u); clique++)
			check_cliques(&graph, clique);
	}
}

/* A hub that only a small segment has comes last, so its list can outgrow any task or memory. */
static void
late_hubs(void)
{
	static const uint32_t degrees[] = {300, 700, 2100, 5300};

	for (int i = 0; i < 4; i++)
	{
		uint32_t hubs = degrees[i];
		Graph graph = new_graph(hubs + 2);

		for (uint32_t v = 0; v < hubs; v++)
			for (int j = 0; j < 24; j++)
				add_edge(&graph, v, j % 3 > 0 ? (v + unit_random(6)) % hubs : unit_random(hubs),
						 j > 5);
		for (uint32_t v = 0; v < 2 * hubs; v++)
			add_edge(&graph, hubs + v % 2, v / 2, false);
		add_edge(&graph, hubs, hubs + 1, false);
		graph.fixture.large = 24 * hubs;
		fixture_finish(&graph.fixture);
		for (uint32_t size = 3; size <= (hubs < 3000 ? 5 : 3); size++)
			check_cliques(&graph, size);
		if (hubs < 1000)
			check_pairs(&graph);
	}
}

/* A hub too large to come last makes the counters number the graph again. */
static void
huge_late_hub(void)
{
	const uint64_t spokes = GX_MAX_CLIQUE_MEMBERS + 1;
	Fixture wheel = {.nrelations = 1, .large = 9 * spokes};

	for (uint64_t i = 0; i < 10 * spokes; i++)
		fixture_add(wheel.relations, i % spokes, i < wheel.large ? (i + 1) % spokes : spokes,
					false);
	fixture_finish(&wheel);
	expect_subgraphs(&wheel, GX_SHAPE_CLIQUE, 3, spokes);
	expect_subgraphs(&wheel, GX_SHAPE_CLIQUE, 4, 0);
	expect_subgraphs(&wheel, GX_SHAPE_BOOK, 2, spokes);
}

/* A ring with a late hub, and a clump. It reaches every level, inside the core and outside it. */
static Graph
wheel_of(uint32_t size)
{
	Graph graph = new_graph(size + 1);

	for (uint32_t a = 0; a < 70; a++)
		for (uint32_t b = 0; b < 12; b++)
			add_edge(&graph, a, b < 10 ? unit_random(70) : (a + 70 * b - 630) % size, false);
	crowd_core(&graph, 5600, 11);
	for (uint32_t v = 0; v < size; v++)
		add_edge(&graph, v, (v + 1) % size, false);
	graph.fixture.large = graph.fixture.relations[0].count;
	for (uint32_t v = 0; v < size; v++)
		add_edge(&graph, v, size, false);
	fixture_finish(&graph.fixture);
	return graph;
}

static void
every_level(void)
{
	Graph graph = wheel_of(140);

	for (uint32_t clique = 3; clique <= (unit_brief() ? 5 : 6); clique++)
		check_cliques(&graph, clique);
	check_pairs(&graph);
	check_directed_triangles(&graph);
}

/* The hub's matrix fits in no shared memory. */
static void
longest_list(void)
{
	Graph graph = wheel_of(1800);

	check_cliques(&graph, 4);
	check_cliques(&graph, 5);
}

static void
grid(void)
{
	Fixture fixture = {.nrelations = 1};
	const uint64_t side = 90;

	for (uint64_t v = 0; v < side * side; v++)
	{
		if (v % side > 0)
			fixture_add(fixture.relations, v, v - 1, false);
		if (v >= side)
			fixture_add(fixture.relations, v, v - side, false);
		if (v >= side && v % side > 0)
			fixture_add(fixture.relations, v - side - 1, v, false);
	}
	fixture_finish(&fixture);
	expect_subgraphs(&fixture, GX_SHAPE_CLIQUE, 3, 2 * (side - 1) * (side - 1));
	expect_subgraphs(&fixture, GX_SHAPE_CLIQUE, 4, 0);
	expect_subgraphs(&fixture, GX_SHAPE_BOOK, 2, (side - 1) * (3 * side - 5));
	expect_subgraphs(&fixture, GX_SHAPE_BICLIQUE, 2, (side - 1) * (3 * side - 5));
}

static void
expect_overflow(Fixture *fixture, GxShape shape)
{
	Expected expected = {shape};

	CHECK(fixture_try(fixture, NULL, check_count, &expected) == GX_ERROR_OVERFLOW &&
			  fixture_try(fixture, unit_stream(), check_count, &expected) == GX_ERROR_OVERFLOW,
		  "shape %d of %u did not overflow", shape.kind, shape.size);
}

/* C(67, 29) is the last binomial of 67 that fits in bigint. */
static void
counts_at_the_edge_of_bigint(void)
{
	Fixture complete = {.nrelations = 1};
	Fixture book = {.nrelations = 1};

	for (int a = 0; a < 67; a++)
	{
		for (int b = 0; b < a; b++)
			fixture_add(complete.relations, a, b, false);
		fixture_add(book.relations, a, -1, false);
		fixture_add(book.relations, -2, a, false);
	}
	fixture_add(book.relations, -1, -2, false);
	fixture_finish(&complete);
	fixture_finish(&book);
	expect_subgraphs(&complete, GX_SHAPE_CLIQUE, 29, 7886597962249166160);
	expect_subgraphs(&book, GX_SHAPE_BOOK, 29, 7886597962249166160);
	expect_subgraphs(&book, GX_SHAPE_BICLIQUE, 29, 7886597962249166160);
	expect_overflow(&complete, (GxShape){GX_SHAPE_CLIQUE, 30});
	expect_overflow(&complete, (GxShape){GX_SHAPE_BICLIQUE, 29});
	expect_overflow(&book, (GxShape){GX_SHAPE_BOOK, 30});
	expect_overflow(&book, (GxShape){GX_SHAPE_BICLIQUE, 30});
}

int
main(void)
{
	RUN(every_level);
	RUN(longest_list);
	RUN(large_cliques);
	if (unit_brief())
		return unit_finish();
	RUN(random_shapes);
	RUN(skewed_graphs);
	RUN(late_hubs);
	RUN(huge_late_hub);
	RUN(grid);
	RUN(counts_at_the_edge_of_bigint);
	return unit_finish();
}
