/*
 * count_oracle.c
 *	  Counts shapes by backtracking and by common neighbours, and compares the counters with that.
 */
#include "count_oracle.h"
#include "unit.h"

Graph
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

void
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

uint64_t
embeddings(const Graph *graph, const Pattern *pattern, bool ascending)
{
	uint32_t match[GX_PATTERN_MAX_VERTICES];

	return extend(graph, pattern, match, 0, ascending);
}

void
connect_pattern(Pattern *pattern, uint32_t a, uint32_t b)
{
	pattern->neighbours[a] |= 1u << b;
	pattern->neighbours[b] |= 1u << a;
}

uint64_t
automorphisms(const Pattern *pattern)
{
	Graph itself = new_graph(pattern->size);

	for (uint32_t a = 0; a < pattern->size; a++)
		for (uint32_t b = 0; b < a; b++)
			add_edge(&itself, a, b, (pattern->neighbours[a] >> b & 1) == 0);
	return embeddings(&itself, pattern, false);
}

void
check_count(GxCsr *csr, void *arg)
{
	const Expected *expected = arg;
	const GxShape *shape = &expected->shape;
	uint64_t count;

	CHECK(gx_count_shape(csr, (GxEdgeSet){0}, shape, &count), "declined");
	CHECK(count == expected->count, "shape %d of %u: %llu, not %llu", shape->kind, shape->size,
		  (unsigned long long) count, (unsigned long long) expected->count);
}

void
expect_subgraphs(Fixture *fixture, GxShapeKind kind, uint32_t size, uint64_t count)
{
	fixture_run(fixture, check_count, &(Expected){{kind, size}, count});
}

void
check_cliques(Graph *graph, uint32_t size)
{
	Pattern clique = {size};

	for (uint32_t a = 0; a < size; a++)
		for (uint32_t b = 0; b < a; b++)
			connect_pattern(&clique, a, b);
	expect_subgraphs(&graph->fixture, GX_SHAPE_CLIQUE, size, embeddings(graph, &clique, true));
}

void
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

void
check_directed_triangles(Graph *graph)
{
	const FixtureRelation *rows = graph->fixture.relations;
	bool *leads = GX_NEW_ZERO(bool, (size_t) graph->size * graph->size);
	size_t size = graph->size;
	Triads triads = {0};

	for (int a = 0; a < GX_DYADS; a++)
		for (int b = 0; b < GX_DYADS; b++)
			for (int c = 0; c < GX_DYADS; c++)
				triads.cycles.of[a][b][c].constant =
					(int16_t) (((a & c & GX_DYAD_OUT) && (b & GX_DYAD_IN)) +
							   ((a & c & GX_DYAD_IN) && (b & GX_DYAD_OUT)));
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
