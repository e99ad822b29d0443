/*
 * graph_plan_test.c
 *	  Checks the example in src/core/graph/plan/README.md against the planner.
 *
 * A change of costs may change these plans without being wrong. Then rework the example.
 */
#include <math.h>

#include "core/graph/plan/plan.h"
#include "unit.h"

#define LENGTH 5 /* of the path, in vertices */
#define CLIQUE 5 /* the vertices of the graph in which terms are evaluated */

static void
describe_example(GxPatternQuery *query, GxFacts *facts)
{
	GxPatternEdge edges[LENGTH - 1];
	GxBuffer request;
	GxSpan span;

	*facts = (GxFacts){.vertices = 10000, .costs = gx_graph_tuning.cpu};
	facts->fans = gx_alloc((LENGTH - 1) * sizeof(*facts->fans));
	for (int i = 0; i < LENGTH - 1; i++)
	{
		edges[i] = (GxPatternEdge){
			.from = i, .to = i + 1, .flags = GX_EDGE_UNDIRECTED, .min_length = 1, .max_length = 1};
		facts->fans[i][0] = facts->fans[i][1] = (GxFan){10, 40, 400};
	}
	for (int vertex = 0; vertex < LENGTH; vertex++)
	{
		facts->candidates[vertex] = facts->vertices;
		facts->overlap[vertex] = GX_FIRST_VERTICES(LENGTH);
	}
	gx_buffer_init(&request);
	gx_message_append(&request, NULL, 1, sizeof(GxGraphRequest));
	span = gx_message_append(&request, edges, LENGTH - 1, sizeof(*edges));
	*gx_graph_request(&request) =
		(GxGraphRequest){.mode = GX_MODE_EMBEDDINGS, .nvertices = LENGTH, .edges = span};
	gx_pattern_normalize(query, gx_graph_request(&request));
}

/* Whether a binding passes a node's checks. Twins are a set, so they are taken in one order. */
static bool
node_admits(const GxNode *node, const int *bound)
{
	int last = -1;

	gx_for_each_vertex(twin, node->twins)
	{
		if (bound[twin] <= last)
			return false;
		last = bound[twin];
		for (int other = 0; other < LENGTH; other++)
			if ((GX_HAS(node->apart, other) && last == bound[other]) ||
				(GX_HAS(node->above, other) && last <= bound[other]) ||
				(GX_HAS(node->below, other) && last >= bound[other]))
				return false;
	}
	return true;
}

/* A term's count times its factors in a complete graph, by trying every binding. */
static int64_t
value_of(const GxTerm *term)
{
	int64_t value = 0;

	for (int code = 0; code < (int) pow(CLIQUE, LENGTH); code++)
	{
		int bound[LENGTH];
		bool matches = true;

		for (int vertex = 0, rest = code; vertex < LENGTH; vertex++, rest /= CLIQUE)
		{
			bound[vertex] = rest % CLIQUE;
			matches &= bound[vertex] == bound[term->merged_into[vertex]] &&
					   (vertex == 0 || bound[vertex] != bound[vertex - 1]);
		}
		for (int i = 0; i < term->nnodes; i++)
			matches &= node_admits(&term->nodes[i], bound);
		value += matches;
	}
	for (int i = 0; i < term->nfactors; i++)
		value *= term->factors[i];
	return value;
}

static void
terms_of_a_path(void)
{
	static const int expected[][2] = {{1, 720}, {-1, 120}, {-2, 120}, {-4, 50},
									  {-1, 60}, {1, 60},   {-2, 30},  {1, 20}};
	GxPatternQuery query;
	GxFacts facts;
	GxPlan plan;
	int64_t sum = 0;

	describe_example(&query, &facts);
	gx_plan_count(&plan, &query, &facts);
	CHECK(plan.nterms == 8 && lround(plan.cost / 1000) == 45, "%d terms cost %g", plan.nterms,
		  plan.cost);
	for (int i = 0; i < plan.nterms; i++)
	{
		int64_t value = value_of(&plan.terms[i]);

		CHECK(plan.terms[i].coefficient == expected[i][0] && value == expected[i][1], "term %d", i);
		sum += plan.terms[i].coefficient * value;
	}
	CHECK(sum == 120, "the terms sum to %lld", (long long) sum);
}

static void
chain_of_a_path(void)
{
	static const float rows[] = {1e4f, 1e5f, 3.9e6f, 1.521e8f};
	GxPatternQuery query;
	GxFacts facts;
	GxPlan plan;

	describe_example(&query, &facts);
	gx_plan_listing(&plan, &query, &facts, NULL);
	for (int depth = 0; depth < LENGTH - 1; depth++)
	{
		const GxNode *node = &plan.terms[0].nodes[depth];

		CHECK('a' + node->vertex == "bcda"[depth] && node->rows == rows[depth], "depth %d", depth);
	}
	CHECK(value_of(&plan.terms[0]) == 120, "the chain miscounts");
}

int
main(void)
{
	RUN(terms_of_a_path);
	RUN(chain_of_a_path);
	return unit_finish();
}
