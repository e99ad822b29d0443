/*
 * graph_count_query_test.c
 *	  Compares the queries that reduce to shapes, and their near misses, with brute force.
 */
#include "csr_fixture.h"
#include "graph_case.h"
#include "unit.h"

#define IDS 8

typedef enum Storage
{
	SYMMETRIC,
	RISING,
	FALLING,
	ARBITRARY,
	STORAGES
} Storage;

static bool
one_in(int n)
{
	return unit_random(n) == 0;
}

/* A graph stored in one of the usual ways, and mostly spoiled by some missing or stray rows. */
static void
add_graph(GraphCase *test, Storage storage)
{
	for (int a = 0; a < IDS; a++)
		for (int b = 0; b < IDS; b++)
		{
			bool forward = storage == ARBITRARY ? one_in(2) : storage != FALLING;

			if (case_id(a) >= case_id(b) || one_in(4))
				continue;
			if (forward || (storage == ARBITRARY && one_in(3)))
				case_add_row(test, 0, (CaseRow){a, b});
			if (!forward || (storage == SYMMETRIC && !one_in(40)))
				case_add_row(test, 0, (CaseRow){b, a});
		}
	while (!one_in(3))
		case_add_row(test, 0, (CaseRow){unit_random(IDS), unit_random(IDS), 0, one_in(4)});
}

/* Whether two vertices of a clique, a book, a biclique or a triangle with leaves are adjacent. */
static bool
adjacent(int shape, int a, int b)
{
	if (shape == 3)
		return a < 3 || b == a - 2;
	return shape == 0 || (b < 2 && (a >= 2 || shape == 1));
}

static void
add_pattern(GraphCase *test)
{
	uint8_t flags = test->mode == GX_MODE_HOMOMORPHISMS && one_in(2) ? GX_EDGE_MULTIPLIES : 0;
	int shape = (int) unit_random(4);
	int manner = (int) unit_random(4);

	for (int a = 1; a < test->nvertices; a++)
		for (int b = 0; b < a; b++)
			if (adjacent(shape, a, b))
			{
				bool back = manner == 3 ? one_in(2) : manner == 2;

				case_add_edge(test, back ? b : a, back ? a : b,
							  manner == 0 || one_in(20) ? GX_EDGE_UNDIRECTED : flags);
			}
	while (test->mode != GX_MODE_SUBGRAPHS && (test->flags & GX_GRAPH_BIPARTITE) == 0 &&
		   test->ncomparisons < 4 && !one_in(3))
	{
		uint8_t left = unit_random(test->nvertices - 1);
		uint8_t right = one_in(3) ? left + 1 + unit_random(test->nvertices - left - 1) : left + 1u;

		test->comparisons[test->ncomparisons++] =
			(GxComparison){left, right, one_in(2) ? GX_COMPARE_LESS : unit_random(3)};
	}
}

/* Checks the count on a device, and returns the report. */
static const GxGraphReport *
check_count(GraphCase *test, struct GxCudaStream *stream, uint64_t expected)
{
	GxBuffer request = case_request(test, GX_GRAPH_COUNT, 0);
	const GxGraphReply *reply;
	GxBuffer bytes;

	CHECK(case_run(test, &request, stream, &bytes) == GX_OK, "%s", unit_message);
	reply = (const GxGraphReply *) bytes.bytes;
	if (reply->count != expected)
		case_describe(test);
	CHECK(reply->count == expected, "counted %lu, not %lu", reply->count, expected);
	return GX_SPAN(GxGraphReport, reply, reply->report);
}

static uint64_t
brute_force(const GraphCase *test)
{
	uint64_t count = 0;
	CaseRows matches;

	CHECK(case_solve(test, &matches, SIZE_MAX), "too many matches");
	for (size_t row = 1; row <= matches.count; row++)
		count += ((const uint64_t *) matches.buffer.bytes)[row * (test->nvertices + 1) - 1];
	gx_free(matches.buffer.bytes);
	return count;
}

static void
random_queries(void)
{
	int reduced[STORAGES][2] = {{0}}; /* without odd edges, and with them */

	for (int round = 0; round < (unit_brief() ? 40 : 1500 * unit_scale()); round++)
	{
		GraphCase *test = case_new(IDS, 3 + unit_random(3), unit_random(3));
		Storage storage = unit_random(STORAGES);
		uint64_t expected;
		const GxGraphReport *report;

		test->as_if_huge = !one_in(4);
		test->flags = GX_GRAPH_EXPLAIN | (one_in(8) ? GX_GRAPH_BIPARTITE : 0) |
					  (one_in(8) ? GX_GRAPH_INDUCED : 0);
		add_graph(test, storage);
		add_pattern(test);
		expected = brute_force(test);
		report = check_count(test, NULL, expected);
		if (report->method != GX_METHOD_JOIN && report->method < GX_METHOD_FACTORS)
		{
			reduced[storage][report->terms > 1] +=
				expected > 0 && test->edges[0].edge.flags != GX_EDGE_UNDIRECTED;
			if (round % 4 == 0)
				check_count(test, unit_stream(), expected);
		}
		gx_free(test);
	}
	for (int storage = 0; storage < STORAGES && !unit_brief(); storage++)
		CHECK(reduced[storage][0] > unit_scale() && reduced[storage][1] > unit_scale(),
			  "only %d and %d directed queries were reduced", reduced[storage][0],
			  reduced[storage][1]);
}

/* The census of triads cannot page, so the plain counter and the joins must take its place. */
static void
spilled_triangles(void)
{
	int corrected = 0;

	for (int round = 0; round < 30; round++)
	{
		GraphCase *test = case_new(IDS, 3, GX_MODE_HOMOMORPHISMS);
		const GxGraphReport *report;

		test->as_if_huge = true;
		test->flags = GX_GRAPH_EXPLAIN;
		add_graph(test, unit_random(STORAGES));
		for (int vertex = 0; vertex < 3; vertex++)
			case_add_edge(test, vertex / 2, GX_MIN(vertex + 1, 2), 0);
		report = check_count(test, unit_stream(), brute_force(test));
		corrected += report->method == GX_METHOD_CLIQUES && report->terms > 1;
		gx_free(test);
	}
	CHECK(corrected > 5, "only %d counts were corrected", corrected);
}

static void
beyond_memory(void)
{
	fixture_under_limit(16, spilled_triangles);
}

int
main(void)
{
	RUN(random_queries);
	if (unit_stream() != NULL)
		RUN(beyond_memory);
	return unit_finish();
}
