/*
 * run.c
 *	  Takes a graph job through its stages, on whichever device.
 */
#include "core/graph/run.h"

#include <math.h>

#include "core/graph/count.h"

/* A bound pattern skips the filters while its plan visits fewer rows than this share of the graph.
 */
#define UNFILTERED_SHARE 0.25
#define UNFILTERED_ROWS 2000

static void
prewarm(GxRun *run)
{
	const GxRelation *relations = GX_SPAN(GxRelation, run->request, run->request->relations);

	for (GxEdgeSet all = {0}; all.relation < run->request->relations.count; all.relation++)
		for (GxDirection direction = relations[all.relation].vertices ? GX_LOOPS : GX_OUT;
			 direction <= GX_LOOPS; direction++)
			gx_csr_adjacency(run->csr, all, direction);
}

/* Counts with a shape's own counter, if there is one. */
static bool
count_shape(GxRun *run, GxGraphReply *reply)
{
	const GxGraphRequest *request = run->request;
	int64_t start = gx_now();
	GxShape shape;

	if (gx_graph_planned_action(request) != GX_GRAPH_COUNT ||
		!gx_count_query(run->csr, &run->query, &run->group, &shape,
						request->action == GX_GRAPH_COUNT ? &reply->count : NULL))
		return false;
	run->report.join_ms = gx_milliseconds_since(start);
	run->report.method = shape.kind == GX_SHAPE_CLIQUE ? GX_METHOD_CLIQUES
						 : shape.kind == GX_SHAPE_BOOK ? GX_METHOD_TRIANGLES
													   : GX_METHOD_WEDGES;
	return true;
}

/* The order that a resumed listing must keep, or NULL. */
static const uint8_t *
resumed_order(const GxRun *run)
{
	const GxGraphCursor *cursor = &run->request->cursor;
	GxVertexSet seen = 0;

	if (!cursor->started)
		return NULL;
	for (int depth = 0; depth < run->query.nvertices; depth++)
		if (cursor->order[depth] < GX_PATTERN_MAX_VERTICES &&
			cursor->last[depth] < run->facts.vertices)
			seen |= GX_ONLY(cursor->order[depth]);
	if (seen != GX_FIRST_VERTICES(run->query.nvertices))
		gx_fail(GX_ERROR_INVALID, "malformed graph request: cursor");
	return cursor->order;
}

static void
make_plan(GxRun *run, GxPlan *plan)
{
	const GxGraphRequest *request = run->request;
	int64_t start = gx_now();

	if (gx_graph_planned_action(request) == GX_GRAPH_LIST)
		gx_plan_listing(plan, &run->query, &run->facts, resumed_order(run));
	else if (gx_graph_planned_action(request) == GX_GRAPH_COUNT_GROUPS)
		gx_plan_groups(plan, &run->query, &run->facts,
					   *GX_SPAN(uint8_t, request, request->outputs));
	else
		gx_plan_count(plan, &run->query, &run->facts);
	run->report.plan_ms += gx_milliseconds_since(start);
}

/* Plans a bound pattern without filtering. Returns false if the filters would pay. */
static bool
plan_unfiltered(GxRun *run, GxPlan *plan)
{
	double graph = run->facts.vertices;
	double rows = 0;

	if (gx_tested_vertices(&run->query, GX_TEST_BOUND) == 0 ||
		gx_run_has_flag(run, GX_GRAPH_AS_IF_HUGE))
		return false;
	make_plan(run, plan);
	for (int i = 0; i < run->narcs; i++)
		graph = GX_MAX(graph, run->arcs[i].lists.entries);
	for (int i = 0; i < plan->terms[0].nnodes; i++)
		rows += plan->terms[0].nodes[i].visits;
	for (int vertex = 0; vertex < run->query.nvertices; vertex++)
		run->report.steps[vertex].screened = run->report.steps[vertex].refined =
			(uint64_t) ceil(run->facts.candidates[vertex]);
	return rows * plan->nterms <= GX_MAX(UNFILTERED_SHARE * graph, UNFILTERED_ROWS);
}

static uint64_t
count_terms(GxRun *run, const GxPlan *plan)
{
	GxTally *tallies = GX_NEW_ZERO(GxTally, plan->nterms);

	for (int i = 0; i < plan->nterms; i++)
	{
		GxProgram program;

		gx_program_build(&program, run, &plan->terms[i]);
		tallies[i] = run->device->count(run, &program, NULL);
		gx_free(program.checks);
		run->steps = NULL;

		/* The first term counts every match, and more. */
		if (tallies[0] == 0 || tallies[0] >= GX_TALLY_HUGE)
			break;
	}
	return gx_plan_total(plan, tallies,
						 run->request->mode == GX_MODE_SUBGRAPHS ? &run->group : NULL);
}

/* Puts the report's steps, which the filters left by vertex, into a term's order. */
static void
report_steps(GxRun *run, const GxTerm *term, const GxStepReport *measured)
{
	GxGraphReport *report = &run->report;
	GxStepReport by_vertex[GX_PATTERN_MAX_VERTICES];

	memcpy(by_vertex, report->steps, sizeof(by_vertex));
	for (int i = 0; i < term->nnodes; i++)
	{
		const GxNode *node = &term->nodes[i];

		gx_for_each_vertex(vertex, node->twins & GX_FIRST_VERTICES(run->request->nvertices))
		{
			GxStepReport *step = &report->steps[report->nsteps++];

			*step = by_vertex[vertex];
			step->vertex = vertex;
			step->counted =
				node->end == i + 1 && gx_graph_planned_action(run->request) != GX_GRAPH_LIST;
			step->estimate = node->rows;
			step->rows = measured[i].rows;
			step->ms = measured[i].ms / gx_popcount(node->twins);
		}
	}
}

static void
join(GxRun *run, GxGraphReply *reply)
{
	const GxGraphRequest *request = run->request;
	GxStepReport measured[GX_PATTERN_MAX_VERTICES] = {{0}};
	bool explain = gx_run_has_flag(run, GX_GRAPH_EXPLAIN);
	int64_t start = gx_now();
	bool possible = true;
	GxPlan plan;

	gx_run_open_graph(run);
	run->report.graph_ms += gx_milliseconds_since(start);
	if (!plan_unfiltered(run, &plan))
	{
		possible = gx_filter(run);
		if (!possible && !explain)
			return;
		make_plan(run, &plan);
	}

	start = gx_now();
	run->steps = explain ? measured : NULL;
	if (possible && request->action == GX_GRAPH_COUNT)
		reply->count = count_terms(run, &plan);
	else if (possible && request->action == GX_GRAPH_LIST)
		gx_run_listing(run, &plan, reply);
	else if (possible && request->action == GX_GRAPH_COUNT_GROUPS)
		gx_run_groups(run, &plan, reply);
	run->steps = NULL;
	run->report.join_ms = gx_milliseconds_since(start);
	run->report.terms = plan.nterms;
	report_steps(run, &plan.terms[0], measured);
}

static void
match(GxRun *run, GxGraphReply *reply)
{
	gx_pattern_normalize(&run->query, run->request);
	gx_group_of(&run->group, &run->query);
	run->report.vertices = run->csr->vertices.count;
	run->report.automorphisms = 1;
	for (int vertex = 0; vertex < run->group.nvertices; vertex++)
		run->report.automorphisms *= gx_popcount(run->group.orbits[vertex]);
	if (!count_shape(run, reply))
		join(run, reply);
}

void
gx_graph_run_on(GxJob *job, const GxJoinDevice *device)
{
	GxRun run = {.job = job, .request = gx_graph_request_check(job), .device = device};
	GxGraphReply reply = {.cursor.finished = true};
	int64_t start = gx_now();

	gx_message_append(&job->reply, NULL, 1, sizeof(reply));
	run.csr = gx_csr_open(job, run.request, device->csr);
	run.report.graph_ms = gx_milliseconds_since(start);
	if (run.request->action == GX_GRAPH_PREWARM)
		prewarm(&run);
	else
		match(&run, &reply);
	if (gx_run_has_flag(&run, GX_GRAPH_EXPLAIN))
		reply.report = gx_message_append(&job->reply, &run.report, 1, sizeof(run.report));
	memcpy(job->reply.bytes, &reply, sizeof(reply));
}
