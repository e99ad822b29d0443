/*
 * graph_join_test.c
 *	  Random patterns on random graphs, in every mode and with every option, against brute force.
 */
#include <stdio.h>

#include "core/graph/join/walk.h"
#include "core/graph/tuning.h"
#include "graph_case.h"
#include "unit.h"

#define MOST_MATCHES 30000

#define CHECK_CASE(test, condition, ...)                                                           \
	CHECK((condition) || (case_describe(test), false), __VA_ARGS__)

/* Which features a random case may have. */
enum
{
	DIRECTIONS = 1,
	LABELS = 2,
	PATHS = 4,
	ODDITIES = 8,  /* loops, binds, induced, bipartite, several components */
	JOINS = 16,	   /* what plain SQL joins ask for */
	ANCHORED = 32, /* the first vertex is bound, and most edges lead away from it */
	OPEN_EDGES = 64,
	CYCLES = 128, /* the first vertices make a cycle with no chord */
	EVERYTHING = DIRECTIONS | LABELS | PATHS | ODDITIES
};

/* What the cases so far have exercised. */
static int cases_with_matches;
static int cases_overlaid;
static int cases_with_terms;
static int cases_walked;

/* NULL for most cases: the GPU takes far longer over such tiny ones. */
static struct GxCudaStream *stream;

static bool
one_in(int odds)
{
	return unit_random(odds) == 0;
}

static void
random_graph(GraphCase *test, int features)
{
	int nids = test->nids;
	int rows = one_in(50) ? 0 : (int) (nids + unit_random(nids * nids / 2));

	for (int i = 0; i < rows + (features & JOINS ? 2 * nids : 0); i++)
	{
		CaseRow row = {(int) unit_random(1 + unit_random(nids)), (int) unit_random(nids),
					   (int) unit_random(3), one_in(10)};

		if (row.from != row.to || (features & (ODDITIES | JOINS) && nids % 2 == 0))
			case_add_row(test, i < rows ? 0 : 2, row);
	}
	for (int i = 0; i < nids * 5 / 4 && features & (LABELS | JOINS); i++)
		case_add_row(test, CASE_LABELS,
					 (CaseRow){i < nids ? i : (int) unit_random(nids + 1),
							   (int) unit_random(2 + nids % 3), 0, one_in(20)});
}

static void
random_edge(GraphCase *test, int from, int to, int features)
{
	bool turned = one_in(features & ANCHORED ? 8 : 2);
	bool directed =
		features & JOINS || (features & DIRECTIONS && !one_in(features & ANCHORED ? 8 : 3));
	CaseEdge *added = case_add_edge(test, turned ? to : from, turned ? from : to,
									directed ? 0 : GX_EDGE_UNDIRECTED);
	GxPatternEdge *edge = &added->edge;

	if (features & LABELS && one_in(6))
		added->labels = 1 + unit_random(one_in(8) ? 15 : 7);
	if (features & PATHS && one_in(3))
	{
		edge->min_length = (uint16_t) unit_random(4);
		edge->max_length = one_in(5) ? GX_PATH_UNBOUNDED : edge->min_length + unit_random(3);
	}
	else if (features & JOINS)
	{
		edge->relation = from == to && one_in(2) ? CASE_LABELS : one_in(4) ? 2 : 0;
		edge->flags = one_in(7) ? GX_EDGE_ABSENT : one_in(5) ? 0 : GX_EDGE_MULTIPLIES;
	}
}

/* Repeats the pattern's last vertex, so that symmetric patterns are common. */
static void
add_twin(GraphCase *test, int vertex)
{
	for (int i = test->nedges - 1; i >= 0; i--)
	{
		CaseEdge twin = test->edges[i];

		if (twin.edge.from != vertex - 1 && twin.edge.to != vertex - 1)
			continue;
		twin.edge.from += twin.edge.from == vertex - 1;
		twin.edge.to += twin.edge.to == vertex - 1;
		test->edges[test->nedges++] = twin;
	}
	memcpy(test->labels[vertex], test->labels[vertex - 1], sizeof(test->labels[0]));
	test->bind[vertex] = test->bind[vertex - 1];
}

static void
random_open_edge(GraphCase *test, int vertex)
{
	static const uint8_t flags[] = {0, GX_EDGE_ABSENT, GX_EDGE_MULTIPLIES,
									GX_EDGE_MULTIPLIES | GX_EDGE_OPTIONAL};
	bool leaves = one_in(2);
	CaseEdge *added = case_add_edge(test, leaves ? vertex : GX_ANY_VERTEX,
									leaves ? GX_ANY_VERTEX : vertex, flags[unit_random(4)]);

	added->edge.relation = one_in(2) ? 2 : 0;
	added->labels = unit_random(4);
}

static void
random_vertex(GraphCase *test, int vertex, int features)
{
	bool odd = features & (ODDITIES | JOINS);

	if (vertex > 0 && !(odd && one_in(12)))
		random_edge(test, (int) unit_random(vertex), vertex, features);
	while (vertex > 1 && one_in(3))
		random_edge(test, (int) unit_random(vertex), vertex, features);
	if (odd && one_in(10))
		random_edge(test, vertex, vertex, features);
	while (features & OPEN_EDGES && one_in(3))
		random_open_edge(test, vertex);
	if (features & LABELS && !one_in(4))
		test->labels[vertex][0] = one_in(4) ? 1 + unit_random(15) : 1u << unit_random(2);
	if (test->labels[vertex][0] > 1 && one_in(10))
		test->labels[vertex][1] = 1;
	if ((odd && one_in(8)) || (features & ANCHORED && vertex == 0))
		test->bind[vertex] = one_in(2) ? (CaseKeys) 1 << unit_random(test->nids + 1)
									   : 1 + unit_random((CaseKeys) 1 << test->nids);
}

static GraphCase *
random_case(int features)
{
	GraphCase *test = case_new(3 + (int) unit_random(10), 1 + (int) unit_random(7),
							   features & JOINS ? GX_MODE_HOMOMORPHISMS : unit_random(3));
	int around = features & CYCLES ? 4 + (int) unit_random(3) : 0;

	test->nvertices = GX_MAX(test->nvertices, around);
	random_graph(test, features);
	for (int vertex = 0; vertex < around; vertex++)
		random_edge(test, vertex, (vertex + 1) % around, features);
	for (int vertex = around; vertex < test->nvertices; vertex++)
		if (vertex > 1 && one_in(4))
			add_twin(test, vertex);
		else
			random_vertex(test, vertex, features);
	while (features & JOINS && test->nvertices > 1 && test->ncomparisons < 4 && one_in(2))
	{
		int left = (int) unit_random(test->nvertices);
		int right = (left + 1 + (int) unit_random(test->nvertices - 1)) % test->nvertices;

		test->comparisons[test->ncomparisons++] = (GxComparison){left, right, unit_random(5) % 3};
	}
	if (features & ODDITIES)
		test->flags = (one_in(4) ? GX_GRAPH_INDUCED : 0) | (one_in(6) ? GX_GRAPH_BIPARTITE : 0);
	test->as_if_huge = one_in(2);
	test->flags |=
		(one_in(8) ? GX_GRAPH_NO_REFINEMENT : 0) | (one_in(8) ? GX_GRAPH_WHOLE_LISTS : 0);
	return test;
}

/* Runs a request on every device, which must agree to the byte. */
static const GxGraphReply *
run_everywhere(GraphCase *test, const GxBuffer *request)
{
	GxBuffer reply;
	GxBuffer other;

	CHECK_CASE(test, case_run(test, request, NULL, &reply) == GX_OK, "CPU: %s", unit_message);
	if (stream == NULL)
		return (const GxGraphReply *) reply.bytes;
	CHECK_CASE(test, case_run(test, request, stream, &other) == GX_OK, "GPU: %s", unit_message);
	CHECK_CASE(test,
			   reply.sink.size == other.sink.size &&
				   memcmp(reply.bytes, other.bytes, reply.sink.size) == 0,
			   "action %u: the CPU counts %lu and the GPU %lu, or their rows differ",
			   ((GxGraphRequest *) request->bytes)->action, ((GxGraphReply *) reply.bytes)->count,
			   ((GxGraphReply *) other.bytes)->count);
	gx_free(other.bytes);
	return (const GxGraphReply *) reply.bytes;
}

typedef struct Reader
{
	GxWalkSource source;
	const GraphCase *test;
	GxGraphRow rows[256];
} Reader;

static bool
read_rows(GxWalkSource *source, uint32_t relation, GxKey id, uint64_t limit,
		  const GxGraphRow **rows, uint32_t *count)
{
	Reader *reader = (Reader *) source;

	*rows = reader->rows;
	*count = 0;
	for (int i = 0; i < reader->test->nrows[relation]; i++)
	{
		CaseRow row = reader->test->rows[relation][i];

		if (!row.hidden && case_id(row.from) == id)
			reader->rows[(*count)++] = (GxGraphRow){
				.key = {id, relation == CASE_LABELS ? row.to : case_id(row.to), row.label}};
	}
	return *count <= limit;
}

/* The reply of a walk with a random budget, or NULL if it gives up. */
static const GxGraphReply *
try_walk(const GraphCase *test, GxBuffer *request)
{
	Reader reader = {.source.read = read_rows, .test = test};
	GxBuffer reply;

	gx_buffer_init(&reply);
	if (!gx_graph_walk(gx_graph_request(request), &reader.source, 1 << unit_random(24), &reply))
		return NULL;
	cases_walked++;
	return (const GxGraphReply *) reply.bytes;
}

/* Collects a listing or a count by groups, in a few pieces of random sizes. */
static void
collect(GraphCase *test, GxGraphAction action, size_t expected, CaseRows *rows)
{
	GxBuffer request = case_request(test, action, rows->columns);
	GxGraphRequest *header = gx_graph_request(&request);

	while (!header->cursor.finished)
	{
		const GxGraphReply *reply;

		header->max_rows = 1 + (uint32_t) unit_random(expected + 2);
		reply = one_in(2) ? try_walk(test, &request) : NULL;
		if (reply == NULL)
		{
			reply = run_everywhere(test, &request);
			CHECK_CASE(test, reply->count <= header->max_rows, "a piece is too large");
		}
		CHECK_CASE(test, rows->count + reply->count <= expected, "too many rows");
		for (size_t row = 0; row < reply->count; row++)
			case_rows_add(rows, GX_SPAN(GxKey, reply, reply->cells) + row * rows->columns,
						  reply->weights.count > 0 ? GX_SPAN(uint64_t, reply, reply->weights)[row]
												   : 1);
		header->cursor = reply->cursor;
		gx_free((void *) reply);
	}
}

static void
check_rows(GraphCase *test, GxGraphAction action, int columns, const CaseRows *matches)
{
	const GxKey *cells = (const GxKey *) matches->buffer.bytes;
	CaseRows expected;
	CaseRows actual;

	case_rows_init(&expected, columns);
	case_rows_init(&actual, columns);
	for (size_t row = 0; row < matches->count; row++, cells += matches->columns + 1)
		case_rows_add(&expected, cells, cells[matches->columns]);
	case_rows_normalize(&expected);
	collect(test, action, action == GX_GRAPH_LIST ? matches->count : expected.count, &actual);
	case_rows_normalize(&actual);
	CHECK_CASE(test,
			   actual.count == expected.count &&
				   (actual.count == 0 || memcmp(actual.buffer.bytes, expected.buffer.bytes,
												actual.buffer.sink.size) == 0),
			   "action %d: %zu distinct rows, not the %zu expected", action, actual.count,
			   expected.count);
	gx_free(expected.buffer.bytes);
	gx_free(actual.buffer.bytes);
}

/* A report names each vertex once, and its filters keep every vertex that some match binds. */
static void
check_report(GraphCase *test, uint64_t count)
{
	GxBuffer request = case_request(test, GX_GRAPH_COUNT, 0);
	const GxGraphReport *report;
	const GxGraphReply *reply;
	uint32_t seen = 0;
	GxBuffer bytes;

	gx_graph_request(&request)->flags |= GX_GRAPH_EXPLAIN;
	CHECK_CASE(test, case_run(test, &request, one_in(2) ? stream : NULL, &bytes) == GX_OK, "%s",
			   unit_message);
	reply = (const GxGraphReply *) bytes.bytes;
	report = GX_SPAN(GxGraphReport, reply, reply->report);
	CHECK_CASE(test, reply->count == count && reply->report.count == 1,
			   "EXPLAIN changes the count");
	for (uint32_t i = 0; i < report->nsteps; i++)
	{
		const GxStepReport *step = &report->steps[i];

		seen |= 1u << step->vertex;
		CHECK_CASE(test, step->refined <= step->screened && (step->refined > 0 || count == 0),
				   "candidates of vertex %u", step->vertex);
	}
	CHECK_CASE(test, report->method != GX_METHOD_JOIN || gx_popcount(seen) == test->nvertices,
			   "the report has %u steps", report->nsteps);
	cases_with_terms += report->terms > 1;
	cases_overlaid += report->overlaid;
}

static void
check_case(GraphCase *test)
{
	GxBuffer request = case_request(test, GX_GRAPH_COUNT, 0);
	uint64_t expected = 0;
	CaseRows matches;

	if (case_solve(test, &matches, MOST_MATCHES))
	{
		uint64_t count = run_everywhere(test, &request)->count;
		const GxGraphReply *walked = try_walk(test, &request);

		for (size_t row = 1; row <= matches.count; row++)
			expected += ((const uint64_t *) matches.buffer.bytes)[row * (matches.columns + 1) - 1];
		CHECK_CASE(test, count == expected, "counted %lu, not %lu", count, expected);
		CHECK_CASE(test, walked == NULL || walked->count == expected, "a walk counts otherwise");
		check_report(test, count);
		check_rows(test, GX_GRAPH_LIST,
				   one_in(4) ? (int) unit_random(matches.columns) : matches.columns, &matches);
		if (test->mode != GX_MODE_SUBGRAPHS && (test->flags & GX_GRAPH_BIPARTITE) == 0)
			check_rows(test, GX_GRAPH_COUNT_GROUPS, 1, &matches);
		cases_with_matches += expected > 0;
	}
	gx_free(matches.buffer.bytes);
	gx_free(test);
}

static void
check_cases(int features)
{
	int cases = unit_brief() ? 2 : 150 * unit_scale();

	cases_with_matches = cases_with_terms = cases_walked = 0;
	for (int i = 0; i < cases; i++)
	{
		stream = i % 15 == 0 ? unit_stream() : NULL;
		check_case(random_case(features));
	}
	printf("# of %d cases, %d have matches and %d several terms\n", cases, cases_with_matches,
		   cases_with_terms);
	CHECK(unit_brief() || cases_with_matches > cases / 20, "too few cases have matches");
}

static void
undirected_patterns(void)
{
	check_cases(0);
}

static void
directed_patterns(void)
{
	check_cases(DIRECTIONS);
}

static void
labelled_patterns(void)
{
	check_cases(LABELS);
}

static void
paths(void)
{
	check_cases(DIRECTIONS | PATHS);
}

static void
loops_binds_induced_and_bipartite(void)
{
	check_cases(ODDITIES);
}

static void
everything_at_once(void)
{
	check_cases(EVERYTHING);
}

static void
sql_joins(void)
{
	check_cases(JOINS);
	check_cases(JOINS | OPEN_EDGES);
}

static void
cycles(void)
{
	check_cases(CYCLES | DIRECTIONS);
	check_cases(CYCLES | EVERYTHING);
	check_cases(CYCLES | JOINS);
}

static void
bound_patterns(void)
{
	check_cases(EVERYTHING | ANCHORED);
	check_cases(DIRECTIONS | PATHS | ANCHORED);
	check_cases(JOINS | ANCHORED);
	CHECK(cases_walked > 0, "no case was answered by a walk");
	check_cases(CYCLES | DIRECTIONS | LABELS | ANCHORED);
	check_cases(JOINS | OPEN_EDGES | ANCHORED);
	printf("# %d cases were reported as overlaid\n", cases_overlaid);
	CHECK(cases_overlaid > 0, "no case was answered over an overlay");
}

static void
bound_patterns_over_settled_copies(void)
{
	GxGraphTuning usual = gx_graph_tuning;

	gx_graph_tuning.settling_work = 0;
	check_cases(EVERYTHING | ANCHORED);
	gx_graph_tuning.settled_rows = 0;
	check_cases(JOINS | ANCHORED);
	gx_graph_tuning = usual;
}

int
main(void)
{
	RUN(everything_at_once);
	if (unit_brief())
		return unit_finish();
	RUN(undirected_patterns);
	RUN(directed_patterns);
	RUN(labelled_patterns);
	RUN(paths);
	RUN(loops_binds_induced_and_bipartite);
	RUN(cycles);
	RUN(sql_joins);
	RUN(bound_patterns);
	RUN(bound_patterns_over_settled_copies);
	return unit_finish();
}
