/*
 * graph_algorithm_test.c
 *	  Components, PageRank and shortest paths on each device, against the plainest methods.
 */
#include <math.h>

#include "core/graph/algorithm/device.h"
#include "csr_fixture.h"
#include "graph_rows.h"
#include "unit.h"

#define MAX_IDS 8

/* Ids are the numbers below count, or their strings. A row's label is its weight. */
typedef struct Graph
{
	Fixture fixture;
	int count;
	int *places; /* of the ids, in their order */
} Graph;

typedef struct Arc
{
	int from;
	int to;
	double weight;
} Arc;

/* What a vertex's row should say. */
typedef struct Expected
{
	bool exists;
	int class;
	double measure;
	int *route;
} Expected;

typedef struct Question
{
	Graph *graph;
	GxAlgorithm algorithm;
	GxGraphAction action;
	uint8_t fields[GX_ALGORITHM_FIELDS];
	uint32_t width;
	int sources[MAX_IDS];
	int targets[MAX_IDS];
	Expected *expected;
	GxKey *ranks; /* as the first device gave them */
} Question;

static bool
has_strings(const Graph *graph)
{
	return graph->fixture.relations->schema.strings != 0;
}

static void
place_ids(Graph *graph)
{
	GxGraphString *strings = GX_NEW(GxGraphString, graph->count);

	graph->places = GX_NEW_ZERO(int, graph->count);
	for (int id = 0; id < graph->count; id++)
		strings[id] = unit_graph_string(id);
	for (int id = 0; id < graph->count; id++)
		for (int other = 0; other < graph->count; other++)
			graph->places[id] += has_strings(graph)
									 ? gx_graph_string_compare(strings[other], strings[id]) < 0
									 : other < id;
}

/* Sparse or dense, with a hub or like a map; with loops, repeats, NULLs and hidden rows. */
static Graph *
random_graph(int count)
{
	Graph *graph = GX_NEW_ZERO(Graph, 1);
	FixtureRelation *relation = graph->fixture.relations;
	uint64_t shape = count > 1000 ? 0 : unit_random(3);
	uint64_t rows = shape == 0 ? 4 * (uint64_t) count : 1 + unit_random(4 * (uint64_t) count);
	uint64_t heaviest = unit_random(2) == 0 ? 3 : 1000;
	uint64_t hidden = unit_random(3) * 10;

	for (uint64_t i = 0; i < rows; i++)
	{
		GxKey from = shape == 0 && i % 2 == 0 ? 5 % count : (GxKey) unit_random(count);
		GxKey to =
			shape == 1 ? (from + (GxKey) unit_random(4)) % count : (GxKey) unit_random(count);

		fixture_add(relation, from, to, hidden > 0 && unit_random(hidden) == 0);
		relation->rows[i].key[GX_LABEL] = (GxKey) unit_random(heaviest);
		if (unit_random(20) == 0)
			relation->rows[i].nulls = 1 << unit_random(GX_GRAPH_COLUMNS);
	}
	relation->schema = (GxGraphSchema){3, unit_random(2) == 0 ? GX_GRAPH_ENDS : 0};
	relation->includes_label = true;
	graph->fixture.nrelations = 1;
	graph->count = count;
	fixture_finish(&graph->fixture);
	place_ids(graph);
	return graph;
}

static size_t
list_arcs(const Question *question, Arc **arcs)
{
	const FixtureRelation *relation = question->graph->fixture.relations;
	const GxAlgorithm *algorithm = &question->algorithm;
	size_t count = 0;

	*arcs = GX_NEW(Arc, 2 * relation->count);
	for (uint32_t i = 0; i < relation->count; i++)
	{
		const GxGraphRow *row = &relation->rows[i];
		int ends[] = {(int) row->key[GX_SOURCE], (int) row->key[GX_TARGET]};
		double weight = !gx_algorithm_is_weighted(algorithm) ? 1
						: row->nulls != 0					 ? INFINITY
										  : (double) row->key[GX_LABEL] / algorithm->weight.divisor;

		if (relation->hidden[i] || (row->nulls & GX_GRAPH_ENDS) != 0)
			continue;
		if (algorithm->heading != GX_HEADING_IN)
			(*arcs)[count++] = (Arc){ends[0], ends[1], weight};
		if (algorithm->heading != GX_HEADING_OUT)
			(*arcs)[count++] = (Arc){ends[1], ends[0], weight};
	}
	return count;
}

static void
solve_components(const Question *question, const Arc *arcs, size_t count)
{
	const int *places = question->graph->places;
	Expected *expected = question->expected;

	for (size_t i = 0; i < count; i++)
		expected[arcs[i].from] = (Expected){true, arcs[i].from};
	for (bool changed = true; changed;)
	{
		changed = false;
		for (const Arc *arc = arcs; arc < arcs + count; arc++)
			if (places[expected[arc->from].class] < places[expected[arc->to].class])
			{
				expected[arc->to].class = expected[arc->from].class;
				changed = true;
			}
	}
}

/* Drops repeated arcs, and counts the others by their start. */
static size_t
distinct_arcs(Arc *arcs, size_t count, int ids, int *degrees)
{
	uint64_t *seen = GX_NEW_ZERO(uint64_t, GX_BITMAP_WORDS((uint64_t) ids * ids));
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		if (!gx_bit_test(seen, (uint64_t) arcs[i].from * ids + arcs[i].to))
		{
			gx_bit_set(seen, (uint64_t) arcs[i].from * ids + arcs[i].to);
			degrees[(arcs[kept++] = arcs[i]).from]++;
		}
	gx_free(seen);
	return kept;
}

/* Returns their number. */
static int
mark_seeds(const Question *question, bool *seeds)
{
	int count = 0;

	for (uint32_t i = 0; i < question->algorithm.sources.count; i++)
		seeds[question->sources[i]] = true;
	for (int id = 0; id < question->graph->count; id++)
		count += seeds[id] = question->expected[id].exists &&
							 (seeds[id] || (question->algorithm.flags & GX_ALGORITHM_SEEDED) == 0);
	return count;
}

static void
solve_pagerank(const Question *question, Arc *arcs, size_t count)
{
	int ids = question->graph->count;
	Expected *expected = question->expected;
	int *degrees = GX_NEW_ZERO(int, ids);
	bool *seeds = GX_NEW_ZERO(bool, ids);
	double *got = GX_NEW_ZERO(double, ids);
	int nseeds;

	count = distinct_arcs(arcs, count, ids, degrees);
	for (size_t i = 0; i < count; i++)
		expected[arcs[i].from].exists = expected[arcs[i].to].exists = true;
	nseeds = mark_seeds(question, seeds);
	for (uint32_t round = 0; round <= question->algorithm.rounds; round++)
	{
		double left = 1;

		for (const Arc *arc = arcs; arc < arcs + count; arc++)
			got[arc->to] +=
				question->algorithm.damping * expected[arc->from].measure / degrees[arc->from];
		for (int id = 0; id < ids; id++)
			left -= got[id];
		for (int id = 0; id < ids; got[id++] = 0)
			expected[id] = (Expected){expected[id].exists && nseeds > 0, 0,
									  got[id] + (seeds[id] ? left / nseeds : 0)};
	}
}

/* Extends every path by one arc, where that is cheaper. Unless NULL, paths must cost as in least.
 */
static bool
extend_paths(const Question *question, const Arc *arcs, size_t count, const Expected *least,
			 int round)
{
	size_t size = question->graph->count * sizeof(Expected);
	Expected *before = memcpy(gx_alloc(size), question->expected, size);
	const int *places = question->graph->places;
	bool changed = false;

	for (const Arc *arc = arcs; arc < arcs + count; arc++)
	{
		Expected *to = &question->expected[arc->to];
		double cost = before[arc->from].measure + arc->weight;

		if (!before[arc->from].exists || before[arc->from].class != round - 1 || isinf(cost) ||
			(least != NULL && cost != least[arc->to].measure) ||
			(to->exists && cost >= to->measure &&
			 (cost > to->measure || to->class < round ||
			  places[arc->from] >= places[to->route[round - 1]])))
			continue;
		*to = (Expected){true, round, cost, GX_NEW(int, round + 1)};
		memcpy(to->route, before[arc->from].route, round * sizeof(int));
		to->route[round] = arc->to;
		changed = true;
	}
	gx_free(before);
	return changed;
}

/* With no limit on the steps, every start of a path is itself a cheapest one, rounding and all. */
static void
solve_paths(Question *question, const Arc *arcs, size_t count)
{
	const Expected *least = NULL;

	for (int pass = 0; pass < 1 + (question->algorithm.rounds == GX_ANY_STEPS); pass++)
	{
		question->expected = GX_NEW_ZERO(Expected, question->graph->count);
		question->expected[*question->sources] = (Expected){true, 0, 0, question->sources};
		for (uint32_t round = 1; round <= question->algorithm.rounds &&
								 extend_paths(question, arcs, count, least, (int) round);
			 round++)
			;
		least = question->expected;
	}
}

static void
solve(Question *question)
{
	Arc *arcs;
	size_t count = list_arcs(question, &arcs);
	bool *targets = GX_NEW_ZERO(bool, question->graph->count);

	question->expected = GX_NEW_ZERO(Expected, question->graph->count);
	if (question->algorithm.kind == GX_ALGORITHM_COMPONENTS)
		solve_components(question, arcs, count);
	else if (question->algorithm.kind == GX_ALGORITHM_PAGERANK)
		solve_pagerank(question, arcs, count);
	else
		solve_paths(question, arcs, count);
	for (uint32_t i = 0; i < question->algorithm.targets.count; i++)
		targets[question->targets[i]] = true;
	for (int id = 0; id < question->graph->count; id++)
		question->expected[id].exists &=
			targets[id] || (question->algorithm.flags & GX_ALGORITHM_TARGETED) == 0;
}

/* As in a backend, each string that no segment has gets a negative key of its own. */
static GxKey
key_of(const Question *question, const GxCsr *csr, int id)
{
	GxKey key =
		has_strings(question->graph) ? gx_graph_key_of(&csr->keys, unit_graph_string(id)) : id;

	return key >= 0 ? key : -1 - id;
}

static int
id_of(const Question *question, const GxCsr *csr, GxKey key)
{
	GxGraphString string;
	int id = 0;

	if (key < 0 || !has_strings(question->graph))
		return (int) (key < 0 ? -1 - key : key);
	string = gx_graph_key_string(&csr->keys, key);
	for (uint32_t i = 0; i < string.length; i++)
		id = id * 16 + string.bytes[i] - (string.bytes[i] <= '9' ? '0' : 'a' - 10);
	return id;
}

static GxSpan
append_ids(const Question *question, const GxCsr *csr, GxBuffer *request, const int *ids,
		   uint32_t count)
{
	GxKey keys[MAX_IDS];

	for (uint32_t i = 0; i < count; i++)
		keys[i] = key_of(question, csr, ids[i]);
	return gx_message_append(request, keys, count, sizeof(GxKey));
}

/* Adds the question to the fixture's request, and runs that. */
static const GxGraphReply *
ask(const Question *question, GxCsr *csr)
{
	GxAlgorithm algorithm = question->algorithm;
	GxGraphRequest head = *csr->request;
	GxJob *job = memcpy(GX_NEW(GxJob, 1), csr->job, sizeof(GxJob));
	GxGraphReply reply = {0};
	GxBuffer request;

	gx_buffer_init(&request);
	gx_sink_write(&request.sink, job->request, job->request_size);
	algorithm.sources =
		append_ids(question, csr, &request, question->sources, algorithm.sources.count);
	algorithm.targets =
		append_ids(question, csr, &request, question->targets, algorithm.targets.count);
	head.action = question->action;
	head.outputs = gx_message_append(&request, question->fields, question->width, 1);
	head.algorithm = gx_message_append(&request, &algorithm, 1, sizeof(algorithm));
	job->request = memcpy(request.bytes, &head, sizeof(head));
	job->request_size = request.sink.size;
	gx_buffer_init(&job->reply);
	gx_message_append(&job->reply, NULL, 1, sizeof(reply));
	csr->job = job;
	csr->request = gx_graph_request_check(job);
	gx_algorithm_run(csr, csr->device->gpu ? &gx_algorithms_gpu : &gx_algorithms_cpu, &reply);
	return memcpy(job->reply.bytes, &reply, sizeof(reply));
}

static void
check_route(const Question *question, const GxCsr *csr, const GxGraphReply *reply, int id,
			uint32_t link)
{
	for (int step = question->expected[id].class; step >= 0; step--)
	{
		CHECK(link < reply->link_ids.count &&
				  id_of(question, csr, GX_SPAN(GxKey, reply, reply->link_ids)[link]) ==
					  question->expected[id].route[step],
			  "the route to %d differs at step %d", id, step);
		link = GX_SPAN(uint32_t, reply, reply->link_previous)[link];
	}
	CHECK(link == GX_NO_LINK, "the route to %d is too long", id);
}

static void
check_measure(const Question *question, int id, GxKey cell)
{
	double expected = question->expected[id].measure;
	double got = gx_float8_of(cell);

	if (question->algorithm.kind == GX_ALGORITHM_PATHS)
	{
		CHECK(got == expected, "%d costs %g, not %g", id, got, expected);
		return;
	}
	CHECK(fabs(got - expected) <
			  1e-6 * expected +
				  1e-6 / (question->algorithm.sources.count > 0 ? 1 : question->graph->count),
		  "%d has rank %g, not %g", id, got, expected);
	CHECK(question->ranks[id] == 0 || question->ranks[id] == cell, "the devices' ranks differ");
	question->ranks[id] = cell;
}

static int
class_in(const Question *question, const GxCsr *csr, GxKey cell)
{
	return question->algorithm.kind == GX_ALGORITHM_COMPONENTS ? id_of(question, csr, cell)
															   : (int) cell;
}

/* Whether so many rows are clearly better than a vertex's that it may be left out. */
static bool
may_be_left_out(const Question *question, int id)
{
	const GxAlgorithm *algorithm = &question->algorithm;
	const Expected *expected = question->expected;
	double doubt = algorithm->kind == GX_ALGORITHM_PAGERANK ? 1e-6 : 0;
	uint32_t better = 0;

	for (int other = 0; algorithm->best > 0 && other < question->graph->count; other++)
	{
		double lead = algorithm->order == GX_FIELD_STEPS
						  ? expected[id].class - expected[other].class
						  : expected[id].measure - expected[other].measure;

		better += expected[other].exists && other != id &&
				  ((algorithm->flags & GX_ALGORITHM_DESCENDING) != 0 ? -lead : lead) > -doubt;
	}
	return algorithm->best > 0 && better >= algorithm->best;
}

/* The first field is the id. */
static void
check_rows(const Question *question, const GxCsr *csr, const GxGraphReply *reply)
{
	bool *seen = GX_NEW_ZERO(bool, question->graph->count);

	for (uint64_t row = 0; row < reply->count; row++)
	{
		const GxKey *cells = GX_SPAN(GxKey, reply, reply->cells) + row * question->width;
		int id = id_of(question, csr, cells[0]);

		CHECK(id < question->graph->count && question->expected[id].exists && !seen[id],
			  "a row too many, for %d", id);
		seen[id] = true;
		for (uint32_t i = 1; i < question->width; i++)
			if (question->fields[i] == GX_FIELD_ROUTE)
				check_route(question, csr, reply, id, (uint32_t) cells[i]);
			else if (question->fields[i] == GX_FIELD_MEASURE)
				check_measure(question, id, cells[i]);
			else
				CHECK(class_in(question, csr, cells[i]) == question->expected[id].class,
					  "%d is not of class %d", id, question->expected[id].class);
	}
	for (int id = 0; id < question->graph->count; id++)
		CHECK(seen[id] || !question->expected[id].exists || may_be_left_out(question, id),
			  "no row for %d", id);
}

/* A count is a single group. */
static void
check_groups(const Question *question, const GxCsr *csr, const GxGraphReply *reply)
{
	int64_t *counts = GX_NEW_ZERO(int64_t, question->graph->count);

	for (int id = 0; id < question->graph->count; id++)
		counts[question->width > 0 ? question->expected[id].class : 0] +=
			question->expected[id].exists;
	for (uint64_t row = 0; row < reply->count; row++)
		counts[question->width > 0
				   ? class_in(question, csr, GX_SPAN(GxKey, reply, reply->cells)[row])
				   : 0] -=
			reply->weights.count > 0 ? GX_SPAN(int64_t, reply, reply->weights)[row] : 1;
	for (int class = 0; class < question->graph->count; class ++)
		CHECK(counts[class] == 0, "group %d lacks %d rows", class, (int) counts[class]);
}

static void
check_answer(GxCsr *csr, void *arg)
{
	const Question *question = arg;

	(question->action == GX_GRAPH_LIST ? check_rows : check_groups)(question, csr,
																	ask(question, csr));
}

static void
choose_outputs(Question *question)
{
	GxAlgorithm *algorithm = &question->algorithm;
	bool paths = algorithm->kind == GX_ALGORITHM_PATHS;
	GxAlgorithmField class = paths ? GX_FIELD_STEPS : GX_FIELD_COMPONENT;
	uint64_t end = unit_random(6);

	question->action = end == 0 ? GX_GRAPH_COUNT : GX_GRAPH_LIST;
	if (end == 1 && algorithm->kind != GX_ALGORITHM_PAGERANK)
	{
		question->action = GX_GRAPH_COUNT_GROUPS;
		question->fields[question->width++] = class;
	}
	if (question->action != GX_GRAPH_LIST)
		return;
	question->fields[question->width++] = GX_FIELD_ID;
	if (paths && unit_random(4) > 0)
		question->fields[question->width++] = GX_FIELD_ROUTE;
	if (algorithm->kind != GX_ALGORITHM_PAGERANK && unit_random(4) > 0)
		question->fields[question->width++] = class;
	if (algorithm->kind == GX_ALGORITHM_COMPONENTS)
		return;
	question->fields[question->width++] = GX_FIELD_MEASURE;
	algorithm->best = end == 2 ? 1 + (uint32_t) unit_random(5) : 0;
	algorithm->order = paths && unit_random(3) == 0 ? GX_FIELD_STEPS : GX_FIELD_MEASURE;
	algorithm->flags |= unit_random(2) * GX_ALGORITHM_DESCENDING;
}

static void
choose_arguments(Question *question)
{
	static const double dampings[] = {0.85, 0.85, 0.3, 0, 1};
	GxAlgorithm *algorithm = &question->algorithm;

	for (int i = 0; i < MAX_IDS; i++)
	{
		question->sources[i] = (int) unit_random(question->graph->count);
		question->targets[i] = (int) unit_random(question->graph->count);
	}
	algorithm->heading =
		algorithm->kind == GX_ALGORITHM_COMPONENTS ? GX_HEADING_BOTH : unit_random(3);
	if (unit_random(algorithm->kind == GX_ALGORITHM_PATHS ? 2 : 6) == 0)
	{
		algorithm->flags |= GX_ALGORITHM_TARGETED;
		algorithm->targets.count = unit_random(3) > 0 ? 1 : unit_random(MAX_IDS);
	}
	if (algorithm->kind == GX_ALGORITHM_PAGERANK)
	{
		algorithm->damping = dampings[unit_random(5)];
		algorithm->rounds = unit_random(5);
		algorithm->sources.count = unit_random(2) * unit_random(MAX_IDS);
		algorithm->flags |= algorithm->sources.count > 0 ? GX_ALGORITHM_SEEDED : 0;
	}
	else if (algorithm->kind == GX_ALGORITHM_PATHS)
	{
		algorithm->sources.count = 1;
		algorithm->rounds = unit_random(3) > 0 ? GX_ANY_STEPS : unit_random(6);

		/* Sums of tenths depend on their order. */
		if (unit_random(2) == 0)
			algorithm->weight =
				(GxWeightColumn){GX_WEIGHT_DECIMAL, 0, unit_random(2) == 0 ? 1 : 10};
	}
}

/* Half the time, thresholds are such that a small graph takes a large one's ways. */
static void
check_questions(Graph *graph, int count)
{
	GxGraphTuning usual = gx_graph_tuning;

	for (int i = 0; i < count; i++)
	{
		Question question = {graph, {GX_MIN(i % 6, GX_ALGORITHM_PATHS)}};

		if (unit_random(2) == 0)
		{
			gx_graph_tuning.pulled_entries = 0;
			gx_graph_tuning.relaxed_entries = 1;
			gx_graph_tuning.serial_entries = unit_random(2) * 8;
			gx_graph_tuning.serial_vertices = unit_random(2) * 4;
		}
		gx_graph_tuning.landmark_searches *= unit_random(2);
		choose_arguments(&question);
		choose_outputs(&question);
		solve(&question);
		question.ranks = GX_NEW_ZERO(GxKey, graph->count);
		fixture_run(&graph->fixture, check_answer, &question);
		gx_graph_tuning = usual;
	}
}

/* The emulator is slow. */
static int
rounds(int on_cpu)
{
	return unit_brief() ? 2
						: unit_scale() * (unit_stream() != NULL ? GX_CEIL_DIV(on_cpu, 8) : on_cpu);
}

static void
small_graphs_in_several_snapshots(void)
{
	for (int round = rounds(400); round > 0; round--)
	{
		Graph *graph = random_graph(1 + (int) unit_random(unit_random(3) == 0 ? 8 : 120));

		check_questions(graph, 12);
		fixture_next_snapshot(&graph->fixture);
		check_questions(graph, 6);
	}
}

/* Its hub's list is several tasks, and its frontiers are several tiles. */
static void
a_graph_with_a_hub(void)
{
	for (int round = GX_CEIL_DIV(rounds(4), 2); round > 0; round--)
		check_questions(random_graph(3500), unit_brief() ? 6 : 24);
}

static void
lists_in_host_memory(void)
{
	Graph *graph = random_graph(1500);

	for (GxAccessMode mode = 0; mode <= GX_ACCESS_ZERO_COPY; mode++)
	{
		graph->fixture.mode = mode;
		check_questions(graph, 6);
	}
}

static void
beyond_the_memory_limit(void)
{
	if (unit_stream() != NULL)
		fixture_under_limit(16 << 10, lists_in_host_memory);
}

int
main(void)
{
	RUN(small_graphs_in_several_snapshots);
	RUN(a_graph_with_a_hub);
	RUN(beyond_the_memory_limit);
	return unit_finish();
}
