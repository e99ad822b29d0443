/*
 * graph_paging_test.c
 *	  Compares the GPU's counters with brute force, on graphs that are larger than its memory limit.
 */
#include <stdio.h>

#include "count_oracle.h"
#include "gpu.h"
#include "unit.h"

static void
check_spilled(GxCsr *csr, void *arg)
{
	CHECK(gx_csr_adjacency(csr, (GxEdgeSet){0}, GX_ORIENTED)->spilled, "the lists fit");
	CHECK(gx_gpu_usage().peak <= gx_gpu_usage().limit, "the limit was exceeded");
}

static Graph
random_graph(uint32_t size)
{
	Graph graph = new_graph(size);

	for (uint32_t i = 0; i < 7 * size; i++)
		add_edge(&graph, unit_random(unit_random(size)), unit_random(size), i % 20 == 0);
	return graph;
}

static void
check_paged(Graph *graph)
{
	CHECK(fixture_try(&graph->fixture, unit_stream(), check_spilled, NULL) == GX_OK, "not paged");
}

/* Several stripes and bands, and then the same counts zero-copy. */
static void
sparse_graphs(void)
{
	for (int round = 0; round < (unit_brief() ? 1 : 2 * unit_scale()); round++)
	{
		Graph graph = random_graph(unit_brief() ? 40 : 180 + unit_random(40));

		graph.fixture.mode = round % 2 == 0 ? GX_ACCESS_HYBRID : GX_ACCESS_ZERO_COPY;
		fixture_finish(&graph.fixture);
		check_cliques(&graph, 4);
		check_pairs(&graph);
		check_paged(&graph);
	}
}

/* Lists of every level, and a core that spans chunks. */
static void
clumped_graph(void)
{
	Graph graph = random_graph(300);

	for (uint32_t i = 0; i < 70 * 70; i++)
		add_edge(&graph, 50 + i % 70, 150 + i / 70, false);
	fixture_finish(&graph.fixture);
	for (uint32_t clique = 3; clique <= 5; clique++)
		check_cliques(&graph, clique);
	check_pairs(&graph);
	check_paged(&graph);
}

static void
stripes_and_bands(void)
{
	fixture_under_limit(unit_brief() ? 512 : 4096, sparse_graphs);
}

static void
every_level_in_stripes(void)
{
	fixture_under_limit(32768, clumped_graph);
}

int
main(void)
{
	if (unit_stream() == NULL)
	{
		printf("1..0 # SKIP there is no GPU\n");
		return 0;
	}
	RUN(stripes_and_bands);
	if (!unit_brief())
		RUN(every_level_in_stripes);
	return unit_finish();
}
