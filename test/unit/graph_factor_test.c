/*
 * graph_factor_test.c
 *	  Compares formulas of factors with brute force, and on larger graphs with the join.
 */
#include "graph_check.h"
#include "unit.h"

#define SMALL_IDS 8

static bool
one_in(int n)
{
	return unit_random(n) == 0;
}

/* The patterns that need each method, as pairs of digits. */
static const char *const shapes[] = {
	"01 12 20",
	"01 12 23 30",
	"01 02 03 12 13 23",
	"01 02 03 12 13 23 34",
	"01 02 03 12 13 23 04 14",
	"01 02 03 12 13 23 04 15 26",
	"01 02 03 04 12 23 34",
	"01 12 23 30 04 14",
	"01 12 23 30 04 25",
	"01 12 23 34 40",
	"01 12 23 34 40 05",
	"01 12 23 34 45 50",
	"01 12 23 34 45 56 60",
	"01 12 23 30 04 45 51",
	"02 03 12 13 04 45 51",
	"01 12 23 30 04 45 56 60",
	"02 03 04 12 13 14 25 05",
	"02 03 04 12 13 14",
	"02 03 04 12 13 14 23",
	"02 03 04 12 13 14 23 25",
	"01 12 23 30 04 14 24 34",
	"01 02 03 04 12 13 14 23 24",
	"01 02 03 04 12 13 14 23 24 34",
	"01 02 03 04 05 12 13 14 15 23 24 25 34 35",
	"01 02 03 04 05 12 13 14 15 23 24 25 34 35 45",
	"01 02 12 03 04 15 25 05 14 24 13 23",
	"01 12 23 30 04 45 52 16",
	"01 12 23 34 45 50 03 06 61",
	"01 12 20 34 45 53 03 14 25",
	"03 04 05 13 14 15 23 24 25 06",
};

#define SHAPES (sizeof(shapes) / sizeof(shapes[0]))

static void
add_edge(GraphCase *test, int a, int b, bool plain)
{
	bool back = one_in(2);
	bool multiplies = test->mode == GX_MODE_HOMOMORPHISMS && !plain && one_in(3);
	uint8_t flags = multiplies ? GX_EDGE_MULTIPLIES : plain || one_in(2) ? GX_EDGE_UNDIRECTED : 0;
	CaseEdge *edge = case_add_edge(test, back ? b : a, back ? a : b, flags);

	edge->labels = !plain && one_in(8) ? 1 : 0;
	if (!plain && one_in(12) && test->mode != GX_MODE_SUBGRAPHS && test->ncomparisons < 4)
		test->comparisons[test->ncomparisons++] =
			(GxComparison){(uint8_t) a, (uint8_t) b, (uint16_t) unit_random(3)};
}

/* One of the shapes, or with NULL a tree with some more edges. */
static void
add_pattern(GraphCase *test, const char *shape, bool plain)
{
	for (const char *pair = shape; pair != NULL; pair = strchr(pair + 1, ' '))
	{
		const char *ends = pair + (*pair == ' ');

		add_edge(test, ends[0] - '0', ends[1] - '0', plain);
		test->nvertices = GX_MAX(test->nvertices, GX_MAX(ends[0], ends[1]) - '0' + 1);
	}
	for (int b = 1; b < test->nvertices && shape == NULL; b++)
	{
		add_edge(test, (int) unit_random(b), b, plain);
		if (one_in(2))
			add_edge(test, (int) unit_random(b), b, plain);
	}
	for (int vertex = 0; vertex < test->nvertices && !plain; vertex++)
		test->labels[vertex][0] = one_in(5) ? 3 : 0;
	if (!plain && one_in(4))
		case_add_edge(test, 0, test->nvertices - 1, GX_EDGE_ABSENT);
	else if (test->nvertices <= 5 && one_in(3))
		test->flags |= GX_GRAPH_INDUCED;
	if (!plain && one_in(12))
		test->flags |= GX_GRAPH_BIPARTITE * (test->ncomparisons == 0);
}

/* The first ids are hubs. The last may have no edge, or only a loop. */
static void
add_graph(GraphCase *test, int rows, int hubs)
{
	bool loops = one_in(3);
	int ids = one_in(3) ? test->nids - test->nids / 8 : test->nids;

	hubs = GX_MIN(hubs, ids);
	if (loops)
		case_add_row(test, 0, (CaseRow){test->nids - 1, test->nids - 1});
	for (int row = 0; row < rows; row++)
	{
		int a = (int) unit_random(one_in(2) ? hubs : ids);
		int b = (int) unit_random(one_in(4) ? hubs : ids);
		bool back = one_in(2);

		if (a != b || loops)
			case_add_row(test, 0, (CaseRow){back ? b : a, back ? a : b, one_in(4), one_in(30)});
	}
	for (int id = 0; id < test->nids; id++)
		case_add_row(test, CASE_LABELS, (CaseRow){id, (int) unit_random(3)});
}

static GraphCase *
draw_case(int ids, const char *shape)
{
	GraphCase *test = case_new(ids, shape != NULL ? 0 : 3 + (int) unit_random(4), unit_random(3));

	test->flags = GX_GRAPH_EXPLAIN;
	test->as_if_huge = test->by_factors = true;
	add_pattern(test, shape, one_in(3));
	return test;
}

/* Checks the count on a device, and returns whether a formula made it. */
static bool
check_count(GraphCase *test, struct GxCudaStream *stream, uint64_t expected)
{
	GxBuffer request = case_request(test, GX_GRAPH_COUNT, 0);
	const GxGraphReply *reply = case_answer(test, &request, stream);

	if (reply->count != expected)
		case_describe(test);
	CHECK(reply->count == expected, "counted %lu, not %lu", reply->count, expected);
	return GX_SPAN(GxGraphReport, reply, reply->report)->method == GX_METHOD_FACTORS;
}

/* The best groups must be among those that come back, and every one of these must be right. */
static void
check_groups(GraphCase *test, const CaseRows *matches, struct GxCudaStream *stream)
{
	GxBuffer request = case_request(test, GX_GRAPH_COUNT_GROUPS, 1);
	bool sided = (test->flags & GX_GRAPH_BIPARTITE) != 0; /* an id may then have two groups */
	uint64_t best = gx_graph_request(&request)->best_groups = sided ? 0 : unit_random(4);
	const GxKey *rows = (const GxKey *) matches->buffer.bytes;
	GxKey expected[SMALL_IDS] = {0};
	GxKey found[SMALL_IDS] = {0};

	gx_graph_request(&request)->max_rows = one_in(2) ? SMALL_IDS : 3;
	for (size_t row = 0; row < matches->count; row++, rows += test->nvertices + 1)
		for (int id = 0; id < SMALL_IDS; id++)
			expected[id] += rows[0] == case_id(id) ? rows[test->nvertices] : 0;
	while (!gx_graph_request(&request)->cursor.finished)
	{
		const GxGraphReply *reply = case_answer(test, &request, stream);

		for (size_t row = 0; row < reply->count; row++)
			for (int id = 0; id < SMALL_IDS; id++)
				if (GX_SPAN(GxKey, reply, reply->cells)[row] == case_id(id))
					found[id] += GX_SPAN(GxKey, reply, reply->weights)[row];
		gx_graph_request(&request)->cursor = reply->cursor;
	}
	for (int id = 0; id < SMALL_IDS; id++)
	{
		uint64_t larger = 0;

		for (int other = 0; other < SMALL_IDS; other++)
			larger += expected[other] > expected[id];
		CHECK(found[id] == expected[id] || (found[id] == 0 && best > 0 && larger >= best),
			  "a group has %ld, not %ld", found[id], expected[id]);
	}
}

/* Frees the case. Returns whether it has matches, and a formula counted them. */
static bool
check_by_brute_force(GraphCase *test, bool on_gpu_too)
{
	uint64_t expected = 0;
	CaseRows matches;
	bool by_formula;

	CHECK(case_solve(test, &matches, SIZE_MAX), "too many matches");
	for (size_t row = 1; row <= matches.count; row++)
		expected += ((const uint64_t *) matches.buffer.bytes)[row * (test->nvertices + 1) - 1];
	by_formula = check_count(test, NULL, expected);
	if (on_gpu_too)
		check_count(test, unit_stream(), expected);
	if (test->mode != GX_MODE_SUBGRAPHS)
		check_groups(test, &matches, on_gpu_too ? unit_stream() : NULL);
	gx_free(matches.buffer.bytes);
	gx_free(test);
	return by_formula && expected > 0;
}

static void
small_graphs(void)
{
	int by_formula = 0;
	int rounds = unit_brief() ? (int) SHAPES : 300 * unit_scale();

	for (int round = 0; round < rounds; round++)
	{
		GraphCase *test = draw_case(SMALL_IDS, round % 4 == 3 ? NULL : shapes[round / 2 % SHAPES]);

		add_graph(test, 20 + (int) unit_random(test->nedges * 8), SMALL_IDS);
		by_formula += check_by_brute_force(test, round % 8 == 0);
	}
	CHECK(by_formula > rounds / 4, "only %d counts had a formula", by_formula);
}

/* Three vertices hang on the same edge or vertex, and some pairs of them are compared. */
static void
compared_twins(void)
{
	int by_formula = 0;

	for (int round = 0; round < 100 * unit_scale(); round++)
	{
		GraphCase *test =
			case_new(SMALL_IDS, 5, one_in(2) ? GX_MODE_HOMOMORPHISMS : GX_MODE_EMBEDDINGS);
		uint8_t flags = test->mode == GX_MODE_HOMOMORPHISMS && one_in(2) ? GX_EDGE_MULTIPLIES : 0;
		bool book = one_in(2);

		test->flags = GX_GRAPH_EXPLAIN;
		test->as_if_huge = test->by_factors = true;
		case_add_edge(test, 0, 1, flags);
		for (int twin = 2; twin < test->nvertices; twin++)
			for (int end = !book; end <= 1; end++)
				case_add_edge(test, end, twin, one_in(12) ? GX_EDGE_UNDIRECTED : flags);
		for (int count = 1 + (int) unit_random(3); test->ncomparisons < count;)
		{
			uint32_t left = unit_random(3);

			test->comparisons[test->ncomparisons++] =
				(GxComparison){2 + left, 2 + (left + 1 + unit_random(2)) % 3,
							   one_in(8) ? unit_random(3) : GX_COMPARE_LESS};
		}
		add_graph(test, 50, SMALL_IDS);
		by_formula += check_by_brute_force(test, round % 16 == 0);
	}
	CHECK(by_formula > 20, "only %d counts had a formula", by_formula);
}

/* One vertex of a ring is the smallest or the largest of some others, which may break its symmetry.
 */
static void
compared_rings(void)
{
	int by_formula = 0;

	for (int round = 0; round < (unit_brief() ? 4 : 100 * unit_scale()); round++)
	{
		GraphCase *test = case_new(SMALL_IDS, 4 + (int) unit_random(2),
								   one_in(4) ? GX_MODE_HOMOMORPHISMS : GX_MODE_EMBEDDINGS);
		uint8_t flags = one_in(2) ? GX_EDGE_UNDIRECTED : 0;
		bool largest = one_in(2);

		test->flags = GX_GRAPH_EXPLAIN;
		test->as_if_huge = test->by_factors = true;
		for (int vertex = 0; vertex < test->nvertices; vertex++)
			case_add_edge(test, vertex, (vertex + 1) % test->nvertices, one_in(20) ? 0 : flags);
		for (int other = 1; other < test->nvertices; other++)
			if (!one_in(8))
				test->comparisons[test->ncomparisons++] =
					(GxComparison){largest ? other : 0, largest ? 0 : other, GX_COMPARE_LESS};
		if (test->ncomparisons < 4 && one_in(2))
			test->comparisons[test->ncomparisons++] = (GxComparison){1, 3, unit_random(3)};
		add_graph(test, 50, SMALL_IDS);
		by_formula += check_by_brute_force(test, round % 16 == 0);
	}
	CHECK(by_formula > 8 || unit_brief(), "only %d counts had a formula", by_formula);
}

/* Frees the case. Returns whether it has matches, and a formula counted them. */
static bool
check_by_join(GraphCase *test)
{
	GxBuffer request = case_request(test, GX_GRAPH_COUNT, 0);
	uint64_t expected;
	bool by_formula;

	test->by_factors = false;
	expected = case_answer(test, &request, NULL)->count;
	test->by_factors = true;
	by_formula = check_count(test, NULL, expected) && check_count(test, unit_stream(), expected);
	gx_free(test);
	return by_formula && expected > 0;
}

/* Rows of several words, many groups of roots, and more than one window of outer vertices. */
static void
larger_graphs(void)
{
	for (size_t round = 0; round < (unit_brief() ? 1 : unit_scale()) * SHAPES; round++)
	{
		GraphCase *test = draw_case(150, shapes[round % SHAPES]);

		add_graph(test, test->nvertices > 5 ? 500 : 1200, 5);
		check_by_join(test);
	}
}

/* An induced K(2, 3) needs all three plain pairs, which are summed in one pass. */
static void
plain_pairs(void)
{
	for (int round = 0; round < 4; round++)
	{
		GraphCase *test = case_new(150, 0, GX_MODE_EMBEDDINGS);

		test->as_if_huge = true;
		add_pattern(test, round % 2 == 0 ? "02 03 04 12 13 14" : "02 03 04 12 13 14 34", true);
		test->flags = GX_GRAPH_EXPLAIN | GX_GRAPH_INDUCED;
		for (int row = 0; row < 1000; row++)
		{
			int a = (int) unit_random(149);

			case_add_row(test, 0, (CaseRow){a + 1, (int) unit_random(unit_random(a + 1) + 1)});
		}
		CHECK(check_by_join(test), "no formula counted");
	}
}

/*
 * The last two ids are adjacent to most others, and yet come after them, since hidden rows count
 * towards a number. The others are sparse, but for a dense sixteenth. No row repeats.
 */
static void
add_large_roots(GraphCase *test)
{
	for (int a = 0; a < test->nids; a++)
	{
		bool root = a >= test->nids - 2;

		for (int b = 0; b < a; b++)
		{
			bool linked = root || (a % 16 == 0 && b % 16 == 0) ? !one_in(16) : one_in(40);
			int ways = linked ? 1 + (int) unit_random(3) : 0;

			if ((ways & 1) != 0)
				case_add_row(test, 0, (CaseRow){a, b, 0});
			if ((ways & 2) != 0)
				case_add_row(test, 0, (CaseRow){b, a, 0});
		}
		for (int row = 0; row < test->nids && !root; row++)
			case_add_row(test, 0, (CaseRow){a, (a + 1) % (test->nids - 2), 0, true});
		case_add_row(test, CASE_LABELS, (CaseRow){a, (int) unit_random(3)});
	}
}

/* Dense patterns on planes of many tiles, with rows of one chunk and of two. */
static void
large_planes(void)
{
	static const char *const dense[] = {
		"01 02 03 12 13 23",
		"01 02 03 12 13 23 34",
		"01 02 03 04 12 13 14 23 24",
		"01 02 03 04 12 13 14 23 24 34",
		"01 02 03 04 12 13 14 23 24 34 45",
		"01 02 03 04 05 12 13 14 15 23 24 25 34 35",
		"01 02 03 04 05 12 13 14 15 23 24 25 34 35 45",
		"01 12 23 30 04 14 24 34",
	};
	int count = (int) (sizeof(dense) / sizeof(dense[0]));
	int rounds = (unit_brief() ? 1 : 3 * unit_scale()) * count;
	int by_formula = 0;

	for (int round = 0; round < rounds; round++)
	{
		int ids = unit_brief() && round > 0 ? 80 : round % 3 == 0 ? 300 : 120;
		GraphCase *test = case_new(ids, 0, GX_MODE_EMBEDDINGS);

		test->as_if_huge = true;
		add_pattern(test, dense[round % count], round / count % 3 == 1);
		test->flags = GX_GRAPH_EXPLAIN;
		test->ncomparisons = 0;
		for (int i = 0; i < test->nedges; i++)
			test->edges[i].labels = 0;
		add_large_roots(test);
		by_formula += check_by_join(test);
	}
	CHECK(by_formula > rounds / 2, "only %d counts had a formula", by_formula);
}

/* The groups of triangles, 4-cliques and cycles, from lists of every level. */
static void
larger_groups(void)
{
	for (size_t round = 0; round < 6; round++)
	{
		GraphCase *test = case_new(150, 0, GX_MODE_EMBEDDINGS);
		const GxGraphReply *joined;
		GxBuffer request;

		test->as_if_huge = true;
		add_pattern(test, shapes[round % 3], round < 3);
		test->flags = GX_GRAPH_EXPLAIN;
		add_graph(test, round == 0 ? 12000 : 1500, 20);
		request = case_request(test, GX_GRAPH_COUNT_GROUPS, 1);
		joined = case_answer(test, &request, NULL);
		test->by_factors = true;
		for (int gpu = 0; gpu <= 1; gpu++)
		{
			const GxGraphReply *reply = case_answer(test, &request, gpu ? unit_stream() : NULL);

			CHECK(reply->count == joined->count &&
					  memcmp(GX_SPAN(uint64_t, reply, reply->weights),
							 GX_SPAN(uint64_t, joined, joined->weights),
							 reply->count * sizeof(uint64_t)) == 0,
				  "the groups differ");
			CHECK(round >= 3 ||
					  GX_SPAN(GxGraphReport, reply, reply->report)->method == GX_METHOD_FACTORS,
				  "no formula counted");
		}
	}
}

/* In a complete graph a star of 7 leaves passes 2^64, or stays just below, before the division. */
static void
wide_counts(void)
{
	for (int ids = 250; ids <= 270; ids += 20)
	{
		GraphCase *test = case_new(ids, 8, GX_MODE_SUBGRAPHS);

		test->flags = GX_GRAPH_EXPLAIN;
		test->as_if_huge = test->by_factors = true;
		for (int a = 0; a < ids; a++)
			for (int b = 0; b < a; b++)
				case_add_row(test, 0, (CaseRow){a, b});
		for (int leaf = 1; leaf < test->nvertices; leaf++)
			case_add_undirected(test, 0, leaf);
		for (int gpu = 0; gpu <= 1; gpu++)
			CHECK(check_count(test, gpu ? unit_stream() : NULL, ids * binomial(ids - 1, 7)) ==
					  (ids < 256),
				  "the wrong method counted");
	}
}

int
main(void)
{
	RUN(plain_pairs);
	RUN(large_planes);
	RUN(small_graphs);
	RUN(compared_twins);
	RUN(compared_rings);
	RUN(larger_graphs);
	RUN(larger_groups);
	RUN(wide_counts);
	return unit_finish();
}
