/*
 * graph_scale_test.c
 *	  Graphs too large for brute force, against closed forms.
 */
#include "core/graph/plan/query.h"
#include "gpu.h"
#include "graph_check.h"
#include "unit.h"

/* Hubs longer than a task, and more partial matches than a batch: counts must equal listings. */
static void
hubs_and_batches(void)
{
	static const int patterns[][8] = {
		{0, 1, 1, 2, 2, 0, 0, 1}, {0, 1, 1, 2, 2, 3, 3, 0}, {0, 1, 1, 2, 2, 0, 2, 3}};
	GraphCase *test = case_new(2600, 0, GX_MODE_EMBEDDINGS);

	for (int id = 1; id < test->nids; id++)
	{
		case_add_row(test, 0, (CaseRow){0, id});
		case_add_row(test, 0, (CaseRow){id, (int) unit_random(1 + unit_random(test->nids))});
		case_add_row(test, CASE_LABELS, (CaseRow){id, id % 100 == 0});
	}
	for (int round = 0; round < 6; round++)
	{
		const int *ends = patterns[round % 3];
		CaseRows rows;

		test->nedges = 0;
		test->nvertices = round % 3 == 0 ? 3 : 4;
		test->labels[3][0] = 2;
		test->as_if_huge = round < 3;
		for (int i = 0; i < 8; i += 2)
			case_add_undirected(test, ends[i], ends[i + 1]);
		if (round == 0)
		{
			test->edges[1].edge.flags = 0;
			test->edges[1].edge.max_length = 2;
		}
		case_check_count(test, case_list_in_pieces(test, 20000, UINT64_MAX, &rows));
	}
}

/* Ids run along the rows of a grid, and edges lead right and down. */
static GraphCase *
on_grid(int width, int height)
{
	GraphCase *test = case_new(width * height, 2, GX_MODE_EMBEDDINGS);

	for (int id = 0; id < test->nids; id++)
	{
		if ((id + 1) % width != 0)
			case_add_row(test, 0, (CaseRow){id, id + 1});
		if (id + width < test->nids)
			case_add_row(test, 0, (CaseRow){id, id + width});
	}
	return test;
}

static void
check_path(GraphCase *test, uint8_t flags, int min_length, int max_length, uint64_t expected)
{
	test->nedges = 0;
	case_add_edge(test, 0, 1, flags)->edge.min_length = (uint16_t) min_length;
	test->edges[0].edge.max_length = (uint16_t) max_length;
	case_check_count(test, expected);
}

/* Long and narrow searches, with and without a goal. */
static void
long_paths(void)
{
	GraphCase *test = on_grid(4, 1100);

	test->bind[0] = 1;
	check_path(test, 0, 1, GX_PATH_UNBOUNDED, test->nids - 1);
	check_path(test, GX_EDGE_UNDIRECTED, 0, 8, 9 + 8 + 7 + 6 - 1);
	check_path(test, 0, 6, 9, 4 * 4);
	test->bind[1] = (CaseKeys) 1 << 39;
	check_path(test, 0, 1, GX_PATH_UNBOUNDED, 1);
	check_path(test, 0, 3, 11, 0);
	check_path(test, 0, 12, 12, 1);
	check_path(test, GX_EDGE_UNDIRECTED, 13, 13, 0);
	check_path(test, 0, 1, 12, 1);
}

/* So many sources that their pairs are hashed, or so many pairs that they come in several turns. */
static void
paths_from_every_vertex(void)
{
	uint64_t side = 70;
	GraphCase *test = on_grid((int) side, (int) side);
	uint64_t within_two = 2 * side * (side - 1) + 2 * side * (side - 2) + (side - 1) * (side - 1);

	for (int huge = 0; huge <= 1; huge++)
	{
		test->as_if_huge = huge;
		check_path(test, 0, 1, 2, within_two);
		check_path(test, GX_EDGE_UNDIRECTED, 1, 2, 2 * (within_two + (side - 1) * (side - 1)));
	}
}

/* Few wedges among many vertices, which the GPU hashes. A cycle of 6 goes round two cells. */
static void
wedges_in_a_grid(void)
{
	uint64_t side = 60;
	GraphCase *test = on_grid((int) side, (int) side);

	test->nvertices = 6;
	test->mode = GX_MODE_SUBGRAPHS;
	test->as_if_huge = true;
	for (int vertex = 0; vertex < 6; vertex++)
		case_add_undirected(test, vertex, (vertex + 1) % 6);
	case_check_count(test, 2 * (side - 1) * (side - 2));
}

static void
make_chain(GraphCase *test, int nvertices, uint8_t flags)
{
	test->nvertices = nvertices;
	test->nedges = 0;
	for (int vertex = 1; vertex < nvertices; vertex++)
		case_add_edge(test, vertex - 1, vertex, flags);
}

/* The fewest launches that reach all the join's kernels, on a ladder of 12 rungs. */
static void
each_kernel(void)
{
	GraphCase *test = on_grid(2, 12);
	GxBuffer request;
	CaseRows rows;

	for (int id = 0; id < test->nids; id++)
		case_add_row(test, CASE_LABELS, (CaseRow){id, id % 2 + (id < 8 ? 0 : 2)});
	test->bind[0] = 1;
	check_path(test, GX_EDGE_UNDIRECTED, 0, GX_PATH_UNBOUNDED, 23);
	test->bind[1] = 1 << 3;
	check_path(test, GX_EDGE_UNDIRECTED, 2, 2, 1);

	/* The cells among the first four rungs, each from either of its left corners. */
	test->bind[0] = test->bind[1] = 0;
	test->as_if_huge = true;
	make_chain(test, 4, GX_EDGE_UNDIRECTED);
	case_add_undirected(test, 3, 0);
	test->labels[0][0] = test->labels[3][0] = 1;
	test->labels[1][0] = test->labels[2][0] = 2;
	case_check_count(test, 6);
	CHECK(case_list_in_pieces(test, 100, 100, &rows) == 6, "cells");

	/* Pairs of edges at those corners. */
	memset(test->labels, 0, sizeof(test->labels));
	make_chain(test, 3, GX_EDGE_UNDIRECTED);
	test->labels[1][0] = 1;
	case_check_count(test, 2 + 3 * 6);

	/* Every vertex starts some walk, and no walk of odd length returns. */
	test->labels[1][0] = 0;
	make_chain(test, 6, GX_EDGE_UNDIRECTED);
	test->mode = GX_MODE_HOMOMORPHISMS;
	case_add_edge(test, 0, test->nvertices++, GX_EDGE_UNDIRECTED);
	request = case_request(test, GX_GRAPH_COUNT_GROUPS, 1);
	CHECK(case_answer(test, &request, unit_stream())->count == 24, "groups");
	make_chain(test, 5, GX_EDGE_UNDIRECTED);
	case_add_undirected(test, 4, 0);
	case_check_count(test, 0);
}

/* What refinement drops for the paths that start in every sixteenth column of a grid. */
static uint64_t
dropped_by_refinement(int side)
{
	GraphCase *test = on_grid(side, side);
	const GxGraphReport *report;
	const GxGraphReply *reply;
	uint64_t dropped = 0;
	uint64_t paths = 0;
	GxBuffer request;

	for (int id = 0; id < test->nids; id += 16)
	{
		case_add_row(test, CASE_LABELS, (CaseRow){.from = id});
		for (int right = 0; right <= 5; right++)
			paths +=
				id % side + right < side && id / side + 5 - right < side ? binomial(5, right) : 0;
	}
	make_chain(test, 6, 0);
	test->labels[0][0] = 1;
	test->flags = GX_GRAPH_EXPLAIN;
	request = case_request(test, GX_GRAPH_COUNT, 0);
	reply = case_answer(test, &request, NULL);
	CHECK(reply->count == paths, "%lu paths, not %lu", reply->count, paths);
	report = GX_SPAN(GxGraphReport, reply, reply->report);
	for (uint32_t i = 0; i < report->nsteps; i++)
		dropped += report->steps[i].screened - report->steps[i].refined;
	return dropped;
}

static void
refinement_where_it_pays(void)
{
	CHECK(dropped_by_refinement(32) == 0, "a small graph was refined");
	CHECK(dropped_by_refinement(256) > 0, "a large graph was not refined");
}

static void
sorting_keys(void)
{
	for (int bits = 1; bits <= 64; bits += 9)
	{
		GxKey keys[1000];
		uint64_t sum = 0;

		for (int i = 0; i < 1000; i++)
			sum += gx_mix(keys[i] = (GxKey) unit_random(UINT64_MAX) >> (64 - bits));
		gx_keys_sort(keys, 1000);
		for (int i = 0; i < 1000; i++)
		{
			sum -= gx_mix(keys[i]);
			CHECK(i == 0 || keys[i - 1] <= keys[i], "keys of %d bits are out of order", bits);
		}
		CHECK(sum == 0, "keys of %d bits were changed", bits);
	}
}

/* A tentative job answers what is near at hand, and leaves the rest to the GPU. */
static void
tentative_jobs(void)
{
	GraphCase *test = on_grid(20, 1000);
	GxBuffer request;
	GxBuffer reply;

	test->tentative = true;
	case_add_edge(test, 0, 1, 0)->edge.max_length = GX_PATH_UNBOUNDED;
	request = case_request(test, GX_GRAPH_COUNT, 0);
	CHECK(case_run(test, &request, NULL, &reply) == GX_ERROR_SLOW, "all pairs were counted");
	test->edges[0].edge.max_length = 2;
	request = case_request(test, GX_GRAPH_LIST, 2);
	gx_graph_request(&request)->max_rows = 10;
	CHECK(case_answer(test, &request, NULL)->count == 10, "the first rows");
	test->bind[0] = 1;
	request = case_request(test, GX_GRAPH_COUNT, 0);
	CHECK(case_answer(test, &request, NULL)->count == 5, "two steps from a corner");
}

/* Each job merges a hub's list anew, until they have paid for a copy that the rest can share. */
static void
overlays_pay_for_a_copy(void)
{
	GraphCase *test = case_new(6002, 3, GX_MODE_EMBEDDINGS);
	GxBuffer request;
	int overlaid = 0;

	case_add_row(test, 0, (CaseRow){0, 1});
	for (int id = 2; id < test->nids; id++)
		case_add_row(test, 0, (CaseRow){1, id, 0, id == 7});
	case_add_edge(test, 0, 1, 0);
	case_add_edge(test, 1, 2, 0);
	test->bind[0] = 1;
	test->tentative = true;
	test->flags = GX_GRAPH_EXPLAIN;
	request = case_request(test, GX_GRAPH_COUNT, 0);
	for (int job = 0; job < 100; job++)
	{
		const GxGraphReply *reply = case_answer(test, &request, NULL);

		CHECK(reply->count == 5999, "job %d counts %lu", job, reply->count);
		overlaid += GX_SPAN(GxGraphReport, reply, reply->report)->overlaid;
	}
	CHECK(overlaid > 1 && overlaid < 50, "%d jobs ran over an overlay", overlaid);
}

/* Lists in host memory, in two partitions, under the filters and the join. */
static void
beyond_the_memory_limit(void)
{
	GraphCase *test = case_new(140000, 3, GX_MODE_EMBEDDINGS);
	uint64_t limit = gx_gpu_usage().limit;
	CaseRows rows;

	/* Ids 2k and 2k + 1 make a triangle with the hub. */
	for (int id = 2; id < test->nids; id++)
	{
		case_add_row(test, 0, (CaseRow){0, id});
		if (id % 2 == 0)
			case_add_row(test, 0, (CaseRow){id, id + 1});
		if (id % 1000 == 7)
			case_add_row(test, CASE_LABELS, (CaseRow){.from = id});
	}
	for (int vertex = 0; vertex < 3; vertex++)
		case_add_undirected(test, vertex, (vertex + 1) % 3);
	test->labels[0][0] = 1;
	gx_gpu_set_limit((size_t) 1 << 20);
	case_check_count(test, (uint64_t) 2 * 140);
	CHECK(case_list_in_pieces(test, 200, UINT64_MAX, &rows) == (uint64_t) 2 * 140, "listing");
	gx_gpu_set_limit(limit);
}

int
main(void)
{
	RUN(each_kernel);
	if (unit_brief())
		return unit_finish();
	RUN(hubs_and_batches);
	RUN(long_paths);
	RUN(paths_from_every_vertex);
	RUN(wedges_in_a_grid);
	RUN(refinement_where_it_pays);
	RUN(sorting_keys);
	RUN(tentative_jobs);
	RUN(overlays_pay_for_a_copy);
	if (unit_stream() != NULL)
		RUN(beyond_the_memory_limit);
	return unit_finish();
}
