/*
 * graph_solve.c
 *	  Pattern matching by brute force, straight from the definitions.
 *
 * A vertex of the graph is a node: its id's number, plus 32 on the second side of a bipartite one.
 */
#include "graph_case.h"

#define NODES 64
#define SECOND_SIDE 32
#define MAX_AUTOMORPHISMS 40320

typedef struct Matrix
{
	uint32_t of[NODES][NODES];
} Matrix;

typedef struct Solver
{
	const GraphCase *test;
	Matrix *ways; /* by pattern edge: what it multiplies a pair of nodes by */
	Matrix any;	  /* the rows of the first relation */
	uint64_t allowed[GX_PATTERN_MAX_VERTICES];
	uint8_t (*automorphisms)[GX_PATTERN_MAX_VERTICES];
	int nautomorphisms;
	int nodes[GX_PATTERN_MAX_VERTICES];
	CaseRows *matches;
	size_t budget;
} Solver;

static bool
is_bipartite(const GraphCase *test)
{
	return (test->flags & GX_GRAPH_BIPARTITE) != 0;
}

static void
count_rows(const GraphCase *test, int relation, CaseKeys labels, bool undirected, Matrix *rows)
{
	memset(rows, 0, sizeof(*rows));
	for (int i = 0; i < test->nrows[relation]; i++)
	{
		CaseRow row = test->rows[relation][i];
		int to = relation == CASE_LABELS ? row.from : row.to + SECOND_SIDE * is_bipartite(test);

		if (row.hidden ||
			(labels != 0 && (labels >> (relation == CASE_LABELS ? row.to : row.label) & 1) == 0))
			continue;
		rows->of[row.from][to]++;
		rows->of[to][row.from] += undirected;
	}
}

/* Replaces single steps by walks of the edge's lengths. */
static void
extend_to_walks(const GxPatternEdge *edge, Matrix *ways)
{
	uint64_t steps[NODES] = {0};

	for (int pair = 0; pair < NODES * NODES; pair++)
		steps[pair / NODES] |= (uint64_t) (ways->of[pair / NODES][pair % NODES] > 0)
							   << pair % NODES;
	for (int from = 0; from < NODES; from++)
	{
		uint64_t here = (uint64_t) 1 << from;
		uint64_t reached = 0;

		for (int length = 0; length <= GX_MIN(edge->max_length, edge->min_length + NODES); length++)
		{
			uint64_t next = 0;

			reached |= length >= edge->min_length ? here : 0;
			for (; here != 0; here &= here - 1)
				next |= steps[gx_lowest_bit(here)];
			here = next;
		}
		for (int to = 0; to < NODES; to++)
			ways->of[from][to] = reached >> to & 1;
	}
}

static void
weigh_edge(const GraphCase *test, const CaseEdge *edge, Matrix *ways)
{
	uint8_t flags = edge->edge.flags;

	count_rows(test, edge->edge.relation, edge->labels, flags & GX_EDGE_UNDIRECTED, ways);
	if (gx_edge_is_open(&edge->edge))
		return;
	if ((flags & GX_EDGE_MULTIPLIES) == 0)
		extend_to_walks(&edge->edge, ways);
	for (int pair = 0; pair < NODES * NODES && (flags & GX_EDGE_ABSENT); pair++)
		ways->of[pair / NODES][pair % NODES] ^= 1;
}

/* The nodes, on both sides, of the ids with one of some labels. */
static uint64_t
labelled(const GraphCase *test, CaseKeys labels)
{
	uint64_t ids = 0;

	for (int i = 0; i < test->nrows[CASE_LABELS]; i++)
	{
		CaseRow row = test->rows[CASE_LABELS][i];

		ids |= (uint64_t) (!row.hidden && (labels >> row.to & 1)) << row.from;
	}
	return ids | ids << SECOND_SIDE;
}

static uint64_t
existing_nodes(const GraphCase *test)
{
	uint64_t nodes = 0;

	for (int relation = 0; relation < CASE_RELATIONS; relation++)
		for (int i = 0; relation != CASE_LABELS && i < test->nrows[relation]; i++)
		{
			CaseRow row = test->rows[relation][i];

			if (!row.hidden)
				nodes |= (uint64_t) 1 << row.from |
						 (uint64_t) 1 << (row.to + SECOND_SIDE * is_bipartite(test));
		}
	return nodes | (uint32_t) (labelled(test, ~(CaseKeys) 0) & ~(nodes >> SECOND_SIDE));
}

/* Whether the pattern has an edge like a given one between two vertices. */
static bool
has_image(const GraphCase *test, const CaseEdge *edge, int from, int to)
{
	bool loop = from == to && edge->edge.min_length == 1 && edge->edge.max_length == 1;

	for (int i = 0; i < test->nedges; i++)
	{
		const GxPatternEdge *other = &test->edges[i].edge;
		bool turned = (other->flags & GX_EDGE_UNDIRECTED) && other->from == to && other->to == from;

		if (test->edges[i].labels == edge->labels && other->relation == edge->edge.relation &&
			((other->flags ^ edge->edge.flags) & ~(loop ? GX_EDGE_UNDIRECTED : 0)) == 0 &&
			other->min_length == edge->edge.min_length &&
			other->max_length == edge->edge.max_length &&
			(turned || (other->from == from && other->to == to)))
			return true;
	}
	return false;
}

static bool
same_tests(const GraphCase *test, int a, int b)
{
	const CaseKeys *of_a = test->labels[a];
	const CaseKeys *of_b = test->labels[b];

	return test->bind[a] == test->bind[b] && ((of_a[0] == of_b[0] && of_a[1] == of_b[1]) ||
											  (of_a[0] == of_b[1] && of_a[1] == of_b[0]));
}

static void
find_automorphisms(Solver *solver, uint8_t *map, int vertex)
{
	const GraphCase *test = solver->test;

	for (int i = 0; i < test->nedges; i++)
	{
		const GxPatternEdge *edge = &test->edges[i].edge;

		if (GX_MAX(edge->from, edge->to) == vertex - 1 &&
			!has_image(test, &test->edges[i], map[edge->from], map[edge->to]))
			return;
	}
	if (vertex == test->nvertices)
		memcpy(solver->automorphisms[solver->nautomorphisms++], map, test->nvertices);
	for (int image = 0; image < test->nvertices && vertex < test->nvertices; image++)
		if (memchr(map, image, vertex) == NULL && same_tests(test, vertex, image))
		{
			map[vertex] = (uint8_t) image;
			find_automorphisms(solver, map, vertex + 1);
		}
}

static GxKey
rank_of(int node)
{
	return 2 * case_id(node % SECOND_SIDE) + node / SECOND_SIDE;
}

static bool
is_first_of_class(const Solver *solver)
{
	for (int i = 0; i < solver->nautomorphisms; i++)
	{
		const uint8_t *map = solver->automorphisms[i];
		int vertex = 0;

		while (vertex < solver->test->nvertices && map[vertex] == vertex)
			vertex++;
		if (vertex < solver->test->nvertices &&
			rank_of(solver->nodes[map[vertex]]) < rank_of(solver->nodes[vertex]))
			return false;
	}
	return true;
}

/* Whether "induced" lets the graph have an edge from one vertex's node to another's. */
static bool
may_have_edge(const GraphCase *test, int from, int to)
{
	for (int i = 0; i < test->nedges; i++)
	{
		const GxPatternEdge *edge = &test->edges[i].edge;

		if (edge->relation == 0 && (edge->flags & GX_EDGE_ABSENT) == 0 && edge->min_length <= 1 &&
			edge->max_length >= 1 &&
			((edge->from == from && edge->to == to) ||
			 (edge->from == to && edge->to == from && (edge->flags & GX_EDGE_UNDIRECTED))))
			return true;
	}
	return (test->flags & GX_GRAPH_INDUCED) == 0;
}

static bool
compares_as(GxComparisonKind kind, GxKey difference)
{
	return difference == 0 ? kind == GX_COMPARE_LESS_OR_EQUAL
						   : difference < 0 || kind == GX_COMPARE_DIFFERENT;
}

/* What an open edge multiplies a node by. */
static uint64_t
weigh_open_edge(const GxPatternEdge *edge, const Matrix *rows, int node)
{
	uint64_t count = 0;

	for (int other = 0; other < NODES; other++)
		count += edge->to == GX_ANY_VERTEX ? rows->of[node][other] : rows->of[other][node];
	if (edge->flags & GX_EDGE_MULTIPLIES)
		return GX_MAX(count, (edge->flags & GX_EDGE_OPTIONAL) != 0);
	return (count > 0) != ((edge->flags & GX_EDGE_ABSENT) != 0);
}

/* What the conditions between a vertex and the earlier ones multiply a match by. */
static uint64_t
weigh_vertex(const Solver *solver, int vertex)
{
	const GraphCase *test = solver->test;
	const int *nodes = solver->nodes;
	uint64_t weight = 1;

	for (int i = 0; i < test->nedges; i++)
	{
		const GxPatternEdge *edge = &test->edges[i].edge;

		if (GX_MAX(edge->from, edge->to) == vertex)
			weight *= solver->ways[i].of[nodes[edge->from]][nodes[edge->to]];
		else if (gx_edge_is_open(edge) && GX_MIN(edge->from, edge->to) == vertex)
			weight *= weigh_open_edge(edge, &solver->ways[i], nodes[vertex]);
	}
	for (int other = 0; other <= vertex && weight > 0; other++)
		if ((other < vertex && nodes[other] == nodes[vertex] &&
			 test->mode != GX_MODE_HOMOMORPHISMS) ||
			(solver->any.of[nodes[other]][nodes[vertex]] > 0 &&
			 !may_have_edge(test, other, vertex)) ||
			(solver->any.of[nodes[vertex]][nodes[other]] > 0 &&
			 !may_have_edge(test, vertex, other)))
			return 0;
	for (int i = 0; i < test->ncomparisons; i++)
	{
		GxComparison comparison = test->comparisons[i];
		GxKey difference = case_id(nodes[comparison.left]) - case_id(nodes[comparison.right]);

		if (GX_MAX(comparison.left, comparison.right) == vertex &&
			!compares_as(comparison.kind, difference))
			return 0;
	}
	return weight;
}

static void
extend(Solver *solver, int vertex, uint64_t weight)
{
	GxKey ids[GX_PATTERN_MAX_VERTICES];

	if (vertex < solver->test->nvertices)
	{
		for (uint64_t rest = solver->allowed[vertex]; rest != 0 && solver->budget > 0;
			 rest &= rest - 1)
		{
			uint64_t times;

			solver->nodes[vertex] = gx_lowest_bit(rest);
			times = weigh_vertex(solver, vertex);
			if (times > 0)
				extend(solver, vertex + 1, weight * times);
		}
		return;
	}
	solver->budget--;
	for (int i = 0; i < vertex; i++)
		ids[i] = case_id(solver->nodes[i] % SECOND_SIDE);
	if (is_first_of_class(solver))
		case_rows_add(solver->matches, ids, weight);
}

bool
case_solve(const GraphCase *test, CaseRows *matches, size_t limit)
{
	Solver solver = {.test = test, .matches = matches, .budget = limit};
	uint8_t map[GX_PATTERN_MAX_VERTICES];

	solver.ways = GX_NEW(Matrix, test->nedges);
	for (int i = 0; i < test->nedges; i++)
		weigh_edge(test, &test->edges[i], &solver.ways[i]);
	count_rows(test, 0, 0, false, &solver.any);
	for (int vertex = 0; vertex < test->nvertices; vertex++)
	{
		CaseKeys bind = test->bind[vertex];

		solver.allowed[vertex] = existing_nodes(test);
		for (int i = 0; i < 2; i++)
			if (test->labels[vertex][i] != 0)
				solver.allowed[vertex] &= labelled(test, test->labels[vertex][i]);
		if (bind != 0)
			solver.allowed[vertex] &= bind | bind << SECOND_SIDE;
	}
	solver.automorphisms = gx_alloc(MAX_AUTOMORPHISMS * sizeof(*solver.automorphisms));
	if (test->mode == GX_MODE_SUBGRAPHS)
		find_automorphisms(&solver, map, 0);
	case_rows_init(matches, test->nvertices);
	extend(&solver, 0, 1);
	gx_free(solver.automorphisms);
	gx_free(solver.ways);
	return solver.budget > 0 && matches->count <= limit;
}
