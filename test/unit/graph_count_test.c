/*
 * graph_count_test.c
 *	  Compares the counters, on each device, with backtracking and with closed forms.
 */
#include "csr_fixture.h"
#include "gpu.h"
#include "unit.h"

#define MAX_SHAPE 7

/* A graph of small ids, as a fixture and as lists for the oracle. */
typedef struct Graph
{
	Fixture fixture;
	uint32_t size;
	bool *adjacent; /* [size * size] */
	uint32_t **lists;
	uint32_t *degrees;
} Graph;

typedef struct Pattern
{
	uint32_t size;
	uint32_t neighbours[GX_PATTERN_MAX_VERTICES];
} Pattern;

typedef struct Expected
{
	GxShape shape;
	GxMatchMode mode;
	uint64_t count;
} Expected;

static Graph
new_graph(uint32_t size)
{
	Graph graph = {{.nrelations = 1}, size, GX_NEW_ZERO(bool, (size_t) size *size)};

	graph.lists = GX_NEW_ZERO(uint32_t *, size);
	graph.degrees = GX_NEW_ZERO(uint32_t, size);
	return graph;
}

static void
list_neighbour(Graph *graph, uint32_t a, uint32_t b)
{
	graph->adjacent[(size_t) a * graph->size + b] = true;
	graph->lists[a] = gx_realloc(graph->lists[a], (graph->degrees[a] + 1) * sizeof(uint32_t));
	graph->lists[a][graph->degrees[a]++] = b;
}

static void
add_edge(Graph *graph, uint32_t a, uint32_t b, bool hidden)
{
	fixture_add(graph->fixture.relations, a, b, hidden);
	if (hidden || a == b || graph->adjacent[(size_t) a * graph->size + b])
		return;
	list_neighbour(graph, a, b);
	list_neighbour(graph, b, a);
}

/* The embeddings that extend a partial one. Each pattern vertex has an earlier neighbour. */
static uint64_t
extend(const Graph *graph, const Pattern *pattern, uint32_t *match, uint32_t next, bool ascending)
{
	uint32_t from = next == 0 ? 0 : match[gx_lowest_bit(pattern->neighbours[next])];
	uint64_t count = 0;

	for (uint32_t i = 0; i < (next == 0 ? graph->size : graph->degrees[from]); i++)
	{
		uint32_t v = match[next] = next == 0 ? i : graph->lists[from][i];
		bool fits = !ascending || next == 0 || v > match[next - 1];

		for (uint32_t p = 0; p < next && fits; p++)
			fits = match[p] != v && ((pattern->neighbours[next] >> p & 1) == 0 ||
									 graph->adjacent[(size_t) match[p] * graph->size + v]);
		if (fits)
			count +=
				next + 1 == pattern->size ? 1 : extend(graph, pattern, match, next + 1, ascending);
	}
	return count;
}

static uint64_t
embeddings(const Graph *graph, const Pattern *pattern, bool ascending)
{
	uint32_t match[GX_PATTERN_MAX_VERTICES];

	return extend(graph, pattern, match, 0, ascending);
}

static void
connect_pattern(Pattern *pattern, uint32_t a, uint32_t b)
{
	pattern->neighbours[a] |= 1u << b;
	pattern->neighbours[b] |= 1u << a;
}

static uint64_t
automorphisms(const Pattern *pattern)
{
	Graph itself = new_graph(pattern->size);

	for (uint32_t a = 0; a < pattern->size; a++)
		for (uint32_t b = 0; b < a; b++)
			add_edge(&itself, a, b, (pattern->neighbours[a] >> b & 1) == 0);
	return embeddings(&itself, pattern, false);
}

static void
check_count(GxCsr *csr, void *arg)
{
	const Expected *expected = arg;
	const GxShape *shape = &expected->shape;
	uint64_t count;

	CHECK(gx_count_shape(csr, (GxEdgeSet){0}, shape, expected->mode, &count), "declined");
	CHECK(count == expected->count, "shape %d of %u with %u and %u leaves: %llu, not %llu",
		  shape->kind, shape->size, shape->leaves[0], shape->leaves[1], (unsigned long long) count,
		  (unsigned long long) expected->count);
}

static void
expect_subgraphs(Fixture *fixture, GxShapeKind kind, uint32_t size, uint64_t count)
{
	fixture_run(fixture, check_count, &(Expected){{kind, size}, GX_MODE_SUBGRAPHS, count});
}

static void
check_cliques(Graph *graph, uint32_t size)
{
	Pattern clique = {size};

	for (uint32_t a = 0; a < size; a++)
		for (uint32_t b = 0; b < a; b++)
			connect_pattern(&clique, a, b);
	expect_subgraphs(&graph->fixture, GX_SHAPE_CLIQUE, size, embeddings(graph, &clique, true));
}

/* Checks diamonds and K(2, n) against the common neighbours of every pair. */
static void
check_pairs(Graph *graph)
{
	uint32_t *common = GX_NEW(uint32_t, graph->size);
	uint64_t diamonds = 0;
	uint64_t twos = 0;
	uint64_t threes = 0;

	for (uint32_t a = 0; a < graph->size; a++)
	{
		memset(common, 0, graph->size * sizeof(uint32_t));
		for (uint32_t i = 0; i < graph->degrees[a]; i++)
			for (uint32_t middle = graph->lists[a][i], j = 0; j < graph->degrees[middle]; j++)
				common[graph->lists[middle][j]]++;
		for (uint32_t b = 0; b < a; b++)
		{
			uint64_t n = common[b];

			diamonds += graph->adjacent[(size_t) a * graph->size + b] ? n * (n - 1) / 2 : 0;
			twos += n * (n - 1) / 2;
			threes += n * (n - 1) * (n - 2) / 6;
		}
	}
	expect_subgraphs(&graph->fixture, GX_SHAPE_BOOK, 2, diamonds);
	expect_subgraphs(&graph->fixture, GX_SHAPE_BICLIQUE, 2, twos / 2);
	expect_subgraphs(&graph->fixture, GX_SHAPE_BICLIQUE, 3, threes);
}

typedef struct Triads
{
	GxTriadWeights cycles; /* 1 for each way round */
	uint64_t expected;
} Triads;

static void
count_triads(GxCsr *csr, void *arg)
{
	const Triads *triads = arg;
	uint64_t count;

	CHECK(gx_count_triads(csr, (GxEdgeSet){0}, &triads->cycles, &count) &&
			  count == triads->expected,
		  "wrong number of directed triangles");
}

static void
check_directed_triangles(Graph *graph)
{
	const FixtureRelation *rows = graph->fixture.relations;
	bool *leads = GX_NEW_ZERO(bool, (size_t) graph->size * graph->size);
	size_t size = graph->size;
	Triads triads = {0};

	for (int a = 0; a < GX_SENSES; a++)
		for (int b = 0; b < GX_SENSES; b++)
			for (int c = 0; c < GX_SENSES; c++)
				triads.cycles.of[a][b][c].constant =
					(int8_t) (((a & c & GX_SENSE_LEAVES) && (b & GX_SENSE_ENTERS)) +
							  ((a & c & GX_SENSE_ENTERS) && (b & GX_SENSE_LEAVES)));
	for (uint32_t i = 0; i < rows->count; i++)
		if (rows->rows[i].key[GX_SOURCE] >= 0 && !rows->hidden[i])
			leads[rows->rows[i].key[GX_SOURCE] * size + rows->rows[i].key[GX_TARGET]] = true;
	for (size_t a = 0; a < size; a++)
		for (uint32_t i = 0; i < graph->degrees[a]; i++)
			for (size_t b = graph->lists[a][i], j = 0; b > a && j < graph->degrees[b]; j++)
			{
				size_t c = graph->lists[b][j];

				triads.expected +=
					c > a && leads[a * size + b] && leads[b * size + c] && leads[c * size + a];
			}
	fixture_run(&graph->fixture, count_triads, &triads);
}

/* Every connected pattern that is recognized must be counted as backtracking counts it. */
static void
random_shapes(void)
{
	int kinds[3] = {0};

	for (int round = 0; round < 150 * unit_scale();)
	{
		Pattern pattern = {3 + unit_random(MAX_SHAPE - 2)};
		Expected expected = {.mode = unit_random(2) ? GX_MODE_SUBGRAPHS : GX_MODE_EMBEDDINGS};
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
		expected.count = embeddings(&graph, &pattern, false);
		if (expected.mode == GX_MODE_SUBGRAPHS)
			expected.count /= GX_MAX(automorphisms(&pattern), 1);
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

/* One small graph that reaches every level, inside the core and outside it, and a long list. */
static void
every_level(void)
{
	const uint32_t size = 1800;
	Graph graph = new_graph(size + 1);

	for (uint32_t a = 0; a < 70; a++)
		for (uint32_t b = 0; b < 12; b++)
			add_edge(&graph, a, b < 10 ? unit_random(70) : a + 70 * b - 630, false);
	crowd_core(&graph, 5600, 11);
	for (uint32_t v = 0; v < size; v++)
		add_edge(&graph, v, (v + 1) % size, false);
	graph.fixture.large = graph.fixture.relations[0].count;
	for (uint32_t v = 0; v < size; v++)
		add_edge(&graph, v, size, false);
	fixture_finish(&graph.fixture);
	for (uint32_t clique = 3; clique <= (unit_brief() ? 5 : 6); clique++)
		check_cliques(&graph, clique);
	check_pairs(&graph);
	check_directed_triangles(&graph);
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
expect_overflow(Fixture *fixture, GxShape shape, GxMatchMode mode)
{
	Expected expected = {shape, mode};

	CHECK(fixture_try(fixture, NULL, check_count, &expected) == GX_ERROR_OVERFLOW &&
			  fixture_try(fixture, unit_lane(), check_count, &expected) == GX_ERROR_OVERFLOW,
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
	expect_overflow(&complete, (GxShape){GX_SHAPE_CLIQUE, 30}, GX_MODE_SUBGRAPHS);
	expect_overflow(&complete, (GxShape){GX_SHAPE_CLIQUE, 11}, GX_MODE_EMBEDDINGS);
	expect_overflow(&complete, (GxShape){GX_SHAPE_BOOK, 10, {10, 10}}, GX_MODE_SUBGRAPHS);
	expect_overflow(&complete, (GxShape){GX_SHAPE_BICLIQUE, 29}, GX_MODE_SUBGRAPHS);
	expect_overflow(&book, (GxShape){GX_SHAPE_BOOK, 30}, GX_MODE_SUBGRAPHS);
	expect_overflow(&book, (GxShape){GX_SHAPE_BICLIQUE, 30}, GX_MODE_SUBGRAPHS);
}

static void
check_spilled(GxCsr *csr, void *arg)
{
	CHECK(gx_csr_adjacency(csr, (GxEdgeSet){0}, GX_ORIENTED)->spilled, "the lists fit");
	CHECK(gx_gpu_usage().peak <= gx_gpu_usage().limit, "the limit was exceeded");
}

/* Lists of every level, in several stripes and bands, against a core that spans chunks. */
static void
streamed_graphs(void)
{
	for (int round = 0; round < (unit_brief() ? 1 : 3 * unit_scale()); round++)
	{
		uint32_t size = unit_brief() ? 40 : 300 + unit_random(100);
		Graph graph = new_graph(size);

		for (uint32_t i = 0; i < 7 * size; i++)
			add_edge(&graph, unit_random(unit_random(size)), unit_random(size), i % 20 == 0);
		for (uint32_t i = 0; i < 70 * 70 && !unit_brief(); i++)
			add_edge(&graph, 50 + i % 70, 150 + i / 70, false);
		graph.fixture.mode = (GxAccessMode) (round % 3);
		fixture_finish(&graph.fixture);
		for (uint32_t clique = unit_brief() ? 4 : 3; clique <= 4u + (round % 3 == 1); clique++)
			check_cliques(&graph, clique);
		check_pairs(&graph);
		CHECK(fixture_try(&graph.fixture, unit_lane(), check_spilled, NULL) == GX_OK, "not paged");
	}
}

static void
beyond_the_memory_limit(void)
{
	fixture_under_limit(unit_brief() ? 512 : 8192, streamed_graphs);
}

int
main(void)
{
	RUN(every_level);
	if (unit_lane() != NULL)
		RUN(beyond_the_memory_limit);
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
