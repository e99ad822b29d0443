/*
 * graph_limits_test.c
 *	  The largest patterns and counts, against closed forms; and malformed requests.
 */
#include "graph_check.h"
#include "unit.h"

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

static GraphCase *
star_on_star(int spokes, int leaves, GxMatchMode mode)
{
	GraphCase *test = labelled_case(spokes + 1, leaves + 1, mode);

	for (int spoke = 1; spoke <= spokes; spoke++)
		case_add_row(test, 0, (CaseRow){0, spoke});
	for (int leaf = 1; leaf <= leaves; leaf++)
		case_add_undirected(test, leaf, 0);
	return test;
}

static void
stars(void)
{
	CaseRows rows;

	case_check_count(star_on_star(60, 31, GX_MODE_SUBGRAPHS), binomial(60, 31));
	case_check_count(star_on_star(31, 31, GX_MODE_EMBEDDINGS), OVERFLOWS);
	case_check_count(star_on_star(30, 31, GX_MODE_EMBEDDINGS), 0);
	case_check_count(star_on_star(5000, 31, GX_MODE_SUBGRAPHS), OVERFLOWS);
	case_check_count(star_on_star(5000, 5, GX_MODE_EMBEDDINGS), binomial(5000, 5) * 120);
	case_check_count(star_on_star(4, 31, GX_MODE_HOMOMORPHISMS), ((uint64_t) 1 << 62) + 4);
	case_check_count(star_on_star(8, 21, GX_MODE_HOMOMORPHISMS), OVERFLOWS);
	CHECK(case_list_in_pieces(star_on_star(33, 31, GX_MODE_SUBGRAPHS), 200, 1000, &rows) ==
			  binomial(33, 2),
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
			case_add_undirected(clique, from, to);
		case_add_undirected(cycle, from, (from + 1) % 32);
		case_add_row(cycle, 0, (CaseRow){from, (from + 1) % 32});
	}
	case_check_count(clique, binomial(34, 32));
	CHECK(case_list_in_pieces(clique, 300, 1000, &rows) == binomial(34, 32), "cliques of 32");
	case_check_count(cycle, 1);
	cycle->mode = GX_MODE_EMBEDDINGS;
	case_check_count(cycle, 64);
	cycle->mode = GX_MODE_HOMOMORPHISMS;
	case_check_count(cycle, 32 * (binomial(32, 16) + 2));
}

static const GxGraphReport *
plan_of(GraphCase *test)
{
	GxBuffer request = case_request(test, GX_GRAPH_PLAN, 0);
	const GxGraphReply *reply;

	gx_graph_request(&request)->flags |= GX_GRAPH_EXPLAIN;
	reply = case_answer(test, &request, unit_stream());
	return GX_SPAN(GxGraphReport, reply, reply->report);
}

/* The group of a spider permutes whole legs, so no exchange of two vertices shows it. */
static void
automorphisms_of_a_spider(void)
{
	GraphCase *test = on_complete_graph(4, 31, GX_MODE_SUBGRAPHS);

	for (int leg = 1; leg <= 15; leg++)
	{
		case_add_undirected(test, 0, leg);
		case_add_undirected(test, leg, 31 - leg);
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
				case_add_undirected(test, vertex, (int) unit_random(vertex));
		}
		if (round % 2 == 0)
			case_add_undirected(test, count - 1, (int) unit_random(count - 1));
		test->as_if_huge = true;
		case_check_count(test, expected);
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
	case_add_undirected(test, 0, 1);
	for (int leaf = 2; leaf < 8; leaf++)
		case_add_undirected(test, leaf % 2, leaf);
	case_check_count(test, OVERFLOWS);
	test->nedges--;
	test->nvertices--;
	case_check_count(test, 2 * binomial(3000, 3) * binomial(2997, 2));
}

static void
first_rows_of_very_many(void)
{
	GraphCase *test = on_complete_graph(100, 9, GX_MODE_EMBEDDINGS);
	CaseRows rows;

	for (int vertex = 1; vertex < 9; vertex++)
		case_add_undirected(test, vertex - 1, vertex);
	CHECK(case_list_in_pieces(test, 10, 40, &rows) == 40, "paths of 9 among 100");
}

/* Any byte of a request may be wrong. The job must then fail cleanly, or answer something. */
static void
malformed_requests(void)
{
	GraphCase *test = on_complete_graph(4, 3, GX_MODE_HOMOMORPHISMS);
	int refused = 0;

	case_add_undirected(test, 0, 1);
	case_add_edge(test, 1, 2, GX_EDGE_MULTIPLIES)->labels = 1;
	case_add_edge(test, 0, 2, 0)->edge.max_length = 2;
	test->bind[0] = 6;
	test->comparisons[test->ncomparisons++] = (GxComparison){0, 2, GX_COMPARE_LESS};
	for (int round = 0; round < 1000 * unit_scale(); round++)
	{
		GxBuffer request = case_request(test, unit_random(GX_GRAPH_PREWARM), 1);
		GxBuffer reply;
		GxError error;

		if (round % 10 == 0)
			request.sink.size = unit_random(request.sink.size);
		else
			request.bytes[unit_random(request.sink.size)] = unit_random(round % 2 ? 4 : 256);
		error = case_run(test, &request, round % 8 == 0 ? unit_stream() : NULL, &reply);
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
	RUN(wide_terms);
	if (unit_brief())
		return unit_finish();
	RUN(stars);
	RUN(cliques_and_cycles_of_32);
	RUN(automorphisms_of_a_spider);
	RUN(inclusion_and_exclusion);
	RUN(first_rows_of_very_many);
	RUN(malformed_requests);
	return unit_finish();
}
