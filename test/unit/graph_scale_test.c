/*
 * graph_scale_test.c
 *	  Patterns and graphs too large for brute force, against closed forms; and malformed requests.
 */
#include "core/graph/plan_query.h"
#include "gpu.h"
#include "graph_case.h"
#include "unit.h"

#define OVERFLOWS UINT64_MAX

static void
add_undirected(GraphCase *test, int from, int to)
{
	case_add_edge(test, from, to, GX_EDGE_UNDIRECTED);
}

/* Gives every id and every pattern vertex one label, which keeps the shapes' own counters out. */
static GraphCase *
labelled_case(int nids, int nvertices, GxMatchMode mode)
{
	GraphCase *test = case_new(nids, nvertices, mode);

	for (int id = 0; id < nids; id++)
		case_add_row(test, CASE_LABELS, (CaseRow){.from = id});
	for (int vertex = 0; vertex < nvertices; vertex++)
		test->labels[vertex][0] = 1;
	return test;
}

static GraphCase *
on_complete_graph(int nids, int nvertices, GxMatchMode mode)
{
	GraphCase *test = labelled_case(nids, nvertices, mode);

	for (int from = 0; from < nids; from++)
		for (int to = 0; to < from; to++)
			case_add_row(test, 0, (CaseRow){from, to});
	return test;
}

static uint64_t
choose(uint64_t count, uint64_t chosen)
{
	return chosen == 0 ? 1 : (uint64_t) ((__int128) choose(count - 1, chosen - 1) * count / chosen);
}

static const GxGraphReply *
answer(GraphCase *test, const GxBuffer *request, struct GxLane *lane)
{
	GxBuffer reply;

	CHECK(case_run(test, request, lane, &reply) == GX_OK, "%s", unit_message);
	return (const GxGraphReply *) reply.bytes;
}

static void
check_count(GraphCase *test, uint64_t expected)
{
	GxBuffer request = case_request(test, GX_GRAPH_COUNT, 0);

	for (int gpu = 0; gpu <= (unit_lane() != NULL); gpu++)
	{
		GxBuffer reply;
		GxError error = case_run(test, &request, gpu ? unit_lane() : NULL, &reply);
		uint64_t count = error == GX_OK ? ((const GxGraphReply *) reply.bytes)->count : OVERFLOWS;

		if (count != expected)
			case_describe(test);
		CHECK(error == GX_OK || error == GX_ERROR_OVERFLOW, "%s", unit_message);
		CHECK(count == expected, "the %s counts %lu, not %lu", gpu ? "GPU" : "CPU", count,
			  expected);
	}
}

/* Lists up to so many matches, changing device after each piece. Returns how many there were. */
static uint64_t
list_in_pieces(GraphCase *test, uint32_t piece, uint64_t most, CaseRows *rows)
{
	GxBuffer request = case_request(test, GX_GRAPH_LIST, test->nvertices);
	GxGraphRequest *header = gx_graph_request(&request);
	size_t listed;

	case_rows_init(rows, test->nvertices);
	header->max_rows = piece;
	for (int turn = 0; !header->cursor.finished && rows->count < most; turn++)
	{
		const GxGraphReply *reply = answer(test, &request, turn % 2 == 0 ? unit_lane() : NULL);

		for (size_t row = 0; row < reply->count; row++)
			case_rows_add(rows, GX_SPAN(GxKey, reply, reply->cells) + row * rows->columns, 1);
		header->cursor = reply->cursor;
	}
	listed = rows->count;
	case_rows_normalize(rows);
	CHECK(rows->count == listed, "a match was listed twice");
	return listed;
}

static GraphCase *
star_on_star(int spokes, int leaves, GxMatchMode mode)
{
	GraphCase *test = labelled_case(spokes + 1, leaves + 1, mode);

	for (int spoke = 1; spoke <= spokes; spoke++)
		case_add_row(test, 0, (CaseRow){0, spoke});
	for (int leaf = 1; leaf <= leaves; leaf++)
		add_undirected(test, leaf, 0);
	return test;
}

static void
stars(void)
{
	CaseRows rows;

	check_count(star_on_star(60, 31, GX_MODE_SUBGRAPHS), choose(60, 31));
	check_count(star_on_star(31, 31, GX_MODE_EMBEDDINGS), OVERFLOWS);
	check_count(star_on_star(30, 31, GX_MODE_EMBEDDINGS), 0);
	check_count(star_on_star(5000, 31, GX_MODE_SUBGRAPHS), OVERFLOWS);
	check_count(star_on_star(5000, 5, GX_MODE_EMBEDDINGS), choose(5000, 5) * 120);
	check_count(star_on_star(4, 31, GX_MODE_HOMOMORPHISMS), ((uint64_t) 1 << 62) + 4);
	check_count(star_on_star(8, 21, GX_MODE_HOMOMORPHISMS), OVERFLOWS);
	CHECK(list_in_pieces(star_on_star(33, 31, GX_MODE_SUBGRAPHS), 200, 1000, &rows) ==
			  choose(33, 2),
		  "stars of 31 leaves");
}

static void
cliques_and_cycles_of_32(void)
{
	GraphCase *clique = on_complete_graph(34, 32, GX_MODE_SUBGRAPHS);
	GraphCase *cycle = labelled_case(32, 32, GX_MODE_SUBGRAPHS);
	CaseRows rows;

	for (int from = 0; from < 32; from++)
	{
		for (int to = 0; to < from; to++)
			add_undirected(clique, from, to);
		add_undirected(cycle, from, (from + 1) % 32);
		case_add_row(cycle, 0, (CaseRow){from, (from + 1) % 32});
	}
	check_count(clique, choose(34, 32));
	CHECK(list_in_pieces(clique, 300, 1000, &rows) == choose(34, 32), "cliques of 32");
	check_count(cycle, 1);
	cycle->mode = GX_MODE_EMBEDDINGS;
	check_count(cycle, 64);
	cycle->mode = GX_MODE_HOMOMORPHISMS;
	check_count(cycle, 32 * (choose(32, 16) + 2));
}

static const GxGraphReport *
plan_of(GraphCase *test)
{
	GxBuffer request = case_request(test, GX_GRAPH_PLAN, 0);
	const GxGraphReply *reply;

	gx_graph_request(&request)->flags |= GX_GRAPH_EXPLAIN;
	reply = answer(test, &request, unit_lane());
	return GX_SPAN(GxGraphReport, reply, reply->report);
}

/* The group of a spider permutes whole legs, so no exchange of two vertices shows it. */
static void
automorphisms_of_a_spider(void)
{
	GraphCase *test = on_complete_graph(4, 31, GX_MODE_SUBGRAPHS);

	for (int leg = 1; leg <= 15; leg++)
	{
		add_undirected(test, 0, leg);
		add_undirected(test, leg, 31 - leg);
	}
	CHECK(plan_of(test)->automorphisms == 1307674368000.0, "not 15!");
}

/* Any pattern embeds in a complete graph in every injective way, far too many to list. */
static void
inclusion_and_exclusion(void)
{
	uint32_t most_terms = 0;

	for (int round = 0; round < 6 * unit_scale(); round++)
	{
		int count = 5 + (int) unit_random(3);
		GraphCase *test = on_complete_graph(14, count, GX_MODE_EMBEDDINGS);
		uint64_t expected = 1;

		for (int vertex = 0; vertex < count; vertex++)
		{
			expected *= test->nids - vertex;
			if (vertex > 0)
				add_undirected(test, vertex, (int) unit_random(vertex));
		}
		if (round % 2 == 0)
			add_undirected(test, count - 1, (int) unit_random(count - 1));
		test->flags = GX_GRAPH_AS_IF_HUGE;
		check_count(test, expected);
		most_terms = GX_MAX(most_terms, plan_of(test)->terms);
	}
	CHECK(most_terms > 1, "no count took several terms");
}

/* A term can pass 2^64 while the count of subgraphs does not. */
static void
wide_terms(void)
{
	GraphCase *test = labelled_case(3002, 8, GX_MODE_SUBGRAPHS);

	/* Two adjacent hubs with the same 3000 neighbours, and a pattern with three leaves on each. */
	case_add_row(test, 0, (CaseRow){0, 1});
	for (int id = 2; id < 2 * test->nids - 2; id++)
		case_add_row(test, 0, (CaseRow){id % 2, id / 2 + 1});
	add_undirected(test, 0, 1);
	for (int leaf = 2; leaf < 8; leaf++)
		add_undirected(test, leaf % 2, leaf);
	check_count(test, OVERFLOWS);
	test->nedges--;
	test->nvertices--;
	check_count(test, 2 * choose(3000, 3) * choose(2997, 2));
}

static void
first_rows_of_very_many(void)
{
	GraphCase *test = on_complete_graph(100, 9, GX_MODE_EMBEDDINGS);
	CaseRows rows;

	for (int vertex = 1; vertex < 9; vertex++)
		add_undirected(test, vertex - 1, vertex);
	CHECK(list_in_pieces(test, 10, 40, &rows) == 40, "paths of 9 among 100");
}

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
		test->flags = round < 3 ? GX_GRAPH_AS_IF_HUGE : 0;
		for (int i = 0; i < 8; i += 2)
			add_undirected(test, ends[i], ends[i + 1]);
		if (round == 0)
		{
			test->edges[1].edge.flags = 0;
			test->edges[1].edge.max_length = 2;
		}
		check_count(test, list_in_pieces(test, 20000, UINT64_MAX, &rows));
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
	check_count(test, expected);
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
		test->flags = huge ? GX_GRAPH_AS_IF_HUGE : 0;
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
	test->flags = GX_GRAPH_AS_IF_HUGE;
	for (int vertex = 0; vertex < 6; vertex++)
		add_undirected(test, vertex, (vertex + 1) % 6);
	check_count(test, 2 * (side - 1) * (side - 2));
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
	test->flags = GX_GRAPH_AS_IF_HUGE;
	make_chain(test, 4, GX_EDGE_UNDIRECTED);
	add_undirected(test, 3, 0);
	test->labels[0][0] = test->labels[3][0] = 1;
	test->labels[1][0] = test->labels[2][0] = 2;
	check_count(test, 6);
	CHECK(list_in_pieces(test, 100, 100, &rows) == 6, "cells");

	/* Pairs of edges at those corners. */
	memset(test->labels, 0, sizeof(test->labels));
	make_chain(test, 3, GX_EDGE_UNDIRECTED);
	test->labels[1][0] = 1;
	check_count(test, 2 + 3 * 6);

	/* Every vertex starts some walk, and no walk of odd length returns. */
	test->labels[1][0] = 0;
	make_chain(test, 6, GX_EDGE_UNDIRECTED);
	test->mode = GX_MODE_HOMOMORPHISMS;
	case_add_edge(test, 0, test->nvertices++, GX_EDGE_UNDIRECTED);
	request = case_request(test, GX_GRAPH_COUNT_GROUPS, 1);
	CHECK(answer(test, &request, unit_lane())->count == 24, "groups");
	make_chain(test, 5, GX_EDGE_UNDIRECTED);
	add_undirected(test, 4, 0);
	check_count(test, 0);
}

/* The candidates that refinement drops from paths that start in every sixteenth column of a grid.
 */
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
				id % side + right < side && id / side + 5 - right < side ? choose(5, right) : 0;
	}
	make_chain(test, 6, 0);
	test->labels[0][0] = 1;
	test->flags = GX_GRAPH_EXPLAIN;
	request = case_request(test, GX_GRAPH_COUNT, 0);
	reply = answer(test, &request, NULL);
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
	CHECK(answer(test, &request, NULL)->count == 10, "the first rows");
	test->bind[0] = 1;
	request = case_request(test, GX_GRAPH_COUNT, 0);
	CHECK(answer(test, &request, NULL)->count == 5, "two steps from a corner");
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
		add_undirected(test, vertex, (vertex + 1) % 3);
	test->labels[0][0] = 1;
	gx_gpu_set_limit((size_t) 1 << 20);
	check_count(test, (uint64_t) 2 * 140);
	CHECK(list_in_pieces(test, 200, UINT64_MAX, &rows) == (uint64_t) 2 * 140, "listing");
	gx_gpu_set_limit(limit);
}

/* Any byte of a request may be wrong. The job must then fail cleanly, or answer something. */
static void
malformed_requests(void)
{
	GraphCase *test = on_complete_graph(4, 3, GX_MODE_HOMOMORPHISMS);
	int refused = 0;

	add_undirected(test, 0, 1);
	case_add_edge(test, 1, 2, GX_EDGE_MULTIPLIES)->labels = 1;
	case_add_edge(test, 0, 2, 0)->edge.max_length = 2;
	test->bind[0] = 6;
	test->comparisons[test->ncomparisons++] = (GxComparison){0, 2, GX_COMPARE_LESS};
	test->choices[test->nchoices++] = (GxRowChoice){0, 1, 2};
	test->choices[test->nchoices++] = (GxRowChoice){0, 1, 0};
	test->row_comparisons[test->nrow_comparisons++] =
		(GxRowComparison){0, 1, 1, 1, GX_COMPARE_LESS};
	for (int round = 0; round < 1000 * unit_scale(); round++)
	{
		GxBuffer request = case_request(test, unit_random(GX_GRAPH_PREWARM), 1);
		GxBuffer reply;
		GxError error;

		if (round % 10 == 0)
			request.sink.size = unit_random(request.sink.size);
		else
			request.bytes[unit_random(request.sink.size)] = unit_random(round % 2 ? 4 : 256);
		error = case_run(test, &request, round % 8 == 0 ? unit_lane() : NULL, &reply);
		CHECK(error == GX_OK || error == GX_ERROR_INVALID, "round %d: %s", round, unit_message);
		CHECK(error != GX_OK || round % 10 != 0, "a short request was answered");
		refused += error != GX_OK;
		gx_free(request.bytes);
	}
	CHECK(refused > 200, "only %d were refused", refused);
}

int
main(void)
{
	RUN(each_kernel);
	if (unit_brief())
		return unit_finish();
	RUN(long_paths);
	RUN(paths_from_every_vertex);
	RUN(wedges_in_a_grid);
	RUN(stars);
	RUN(cliques_and_cycles_of_32);
	RUN(automorphisms_of_a_spider);
	RUN(inclusion_and_exclusion);
	RUN(wide_terms);
	RUN(first_rows_of_very_many);
	RUN(hubs_and_batches);
	RUN(refinement_where_it_pays);
	RUN(sorting_keys);
	RUN(tentative_jobs);
	RUN(malformed_requests);
	if (unit_lane() != NULL)
		RUN(beyond_the_memory_limit);
	return unit_finish();
}
