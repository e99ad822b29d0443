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
	if (unit_lane() == NULL)
	{
		printf("1..0 # SKIP there is no GPU\n");
		return 0;
	}
	RUN(beyond_the_memory_limit);
	return unit_finish();
}
