/*
 * run.c
 *	  Takes a graph job through its stages, on whichever device.
 */
#include "core/graph/run/run.h"

#include <math.h>

#include "core/graph/algorithm/device.h"
#include "core/graph/csr/settled.h"
#include "core/graph/rowjoin/device.h"

/* Only a pattern with a bound vertex, or one this selective, tries to do without the filters. */
#define RARE_SHARE (1.0 / 64)

/* About what the filters cost together, in probes for each entry. */
#define FILTER_PROBES 6

/* The most entries that a tentative job filters. */
#define TENTATIVE_ENTRIES 20000

static void
prewarm(GxRun *run)
{
	const GxRelation *relations = GX_SPAN(GxRelation, run->request, run->request->relations);

	for (GxEdgeSet all = {0}; all.relation < run->request->relations.count; all.relation++)
		for (GxDirection direction = relations[all.relation].vertices ? GX_LOOPS : GX_OUT;
			 direction <= GX_MEMBERS; direction++)
			gx_csr_adjacency(run->csr, all, direction);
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
		if (cursor->order[depth] < GX_PATTERN_MAX_VERTICES)
			seen |= GX_ONLY(cursor->order[depth]);
	if (seen != GX_FIRST_VERTICES(run->query.nvertices))
		gx_fail(GX_ERROR_INVALID, "malformed graph request: cursor");
	return cursor->order;
}

/* On a busy machine, the time that has passed says little of how long a job is. */
static void
start_clock(GxRun *run)
{
	if (run->job->tentative)
		run->planned_at = gx_thread_time();
}

void
gx_run_plan_join(GxRun *run)
{
	GxPlan *plan = &run->plan;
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
	start_clock(run);
}

static bool
has_rare_vertex(const GxRun *run)
{
	for (int vertex = 0; vertex < run->query.nvertices; vertex++)
		if (run->facts.candidates[vertex] < RARE_SHARE * run->facts.vertices)
			return true;
	return gx_tested_vertices(&run->query, GX_TEST_BOUND) != 0;
}

/* What a pass over the graph reads. */
static double
size_of_graph(const GxRun *run)
{
	double size = run->facts.vertices;

	for (int i = 0; i < run->narcs; i++)
		size = GX_MAX(size, run->arcs[i].lists.entries);
	return size;
}

/*
 * The entries that an unfiltered plan reads only to test them. Its cost leaves those out, as if the
 * lists were narrowed. The root's own lists are too few to matter.
 */
static double
tested_entries(const GxRun *run)
{
	double visits = 0;
	double length = 0;

	for (const GxTerm *term = run->plan.terms; term < run->plan.terms + run->plan.nterms; term++)
		for (const GxNode *node = term->nodes; node < term->nodes + term->nnodes; node++)
			visits += node->depth > 1 && GX_HAS(run->facts.tested, node->vertex) ? node->visits : 0;
	for (int i = 0; i < run->narcs; i++)
	{
		const GxAdjacency *lists = run->adjacencies[run->arcs[i].route];

		length = GX_MAX(length, (double) lists->degree_squares / GX_MAX(lists->entries, 1));
	}
	return visits * length;
}

/* Whether an unfiltered count would take longer than all the filters, however few its rows. */
static bool
outlasts_filters(const GxRun *run, double graph)
{
	const GxCosts *costs = &run->facts.costs;

	return run->request->binds.count == 0 &&
		   gx_graph_planned_action(run->request) != GX_GRAPH_LIST &&
		   run->plan.cost + tested_entries(run) * costs->probe >
			   GX_FILTER_STEPS * costs->step + FILTER_PROBES * costs->probe * graph;
}

/* Plans without filtering. Returns false if the filters would pay. */
static bool
plan_unfiltered(GxRun *run)
{
	const GxPlan *plan = &run->plan;
	double graph = size_of_graph(run);
	bool tentative = run->job->tentative && graph > TENTATIVE_ENTRIES;
	double rows = 0;

	if (!tentative && !has_rare_vertex(run))
		return false;
	gx_run_plan_join(run);
	for (int i = 0; i < plan->terms[0].nnodes; i++)
		rows += plan->terms[0].nodes[i].visits;

	/* These are estimates, so none may say that nothing matches. */
	for (int vertex = 0; vertex < run->query.nvertices; vertex++)
		run->report.steps[vertex].screened = run->report.steps[vertex].refined =
			(uint64_t) ceil(fmax(run->facts.candidates[vertex], 1));
	return tentative || (rows * plan->nterms <= GX_MAX(gx_graph_tuning.unfiltered_share * graph,
													   gx_graph_tuning.unfiltered_rows) &&
						 !outlasts_filters(run, graph));
}

/* Puts the report's steps, which the filters left by vertex, into a term's order. */
static void
report_steps(GxRun *run)
{
	const GxTerm *term = &run->plan.terms[0];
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
			step->rows = run->measured[i].rows;
			step->ms = run->measured[i].ms / gx_popcount(node->twins);
		}
	}
}

static void
open_graph(GxRun *run)
{
	int64_t start = gx_now();

	gx_run_open_graph(run);
	run->report.graph_ms += gx_milliseconds_since(start);
}

static bool
is_bound_and_changed(const GxRun *run)
{
	return run->request->binds.count > 0 && gx_csr_has_changes(run->csr);
}

/*
 * Plans a bound query without filters from the totals of the base, which is all that an overlay
 * knows. A device that will merge a copy does the same, so that its listing has the same order.
 */
static bool
plan_from_base(GxRun *run)
{
	GxCsr *whole = run->csr;
	GxMerging merging;
	bool planned;

	run->csr = gx_csr_base(whole);
	run->overlaid =
		run->changes != NULL && (run->changes->nlayers > 0 || whole->vertices.nadded > 0);
	run->settled = run->overlaid && !gx_run_reads_one_list(run) ? gx_settled_open(whole) : NULL;
	open_graph(run);
	planned = plan_unfiltered(run);
	run->csr = whole;

	/* Often the changes turn out to be none, as when a page is uncertain but hides nothing. */
	if (run->changes != NULL && !run->overlaid)
		return planned;
	merging = planned ? gx_run_choose_merging(run, size_of_graph(run)) : GX_MERGE_COPY;
	if (merging == GX_MERGE_OVERLAY)
		return true;
	if (merging == GX_MERGE_COPY)
		gx_csr_expect_copy(run->csr);
	run->overlaid = false;
	run->unread = planned ? gx_run_unread_routes(run) : NULL;
	open_graph(run);
	start_clock(run);
	return planned;
}

static bool
plan_from_totals(GxRun *run)
{
	if (is_bound_and_changed(run))
		return plan_from_base(run);
	open_graph(run);
	return plan_unfiltered(run);
}

bool
gx_run_plan(GxRun *run)
{
	bool possible;

	run->steps = gx_run_has_flag(run, GX_GRAPH_EXPLAIN) ? run->measured : NULL;
	if (plan_from_totals(run))
		return true;
	possible = gx_filter(run);
	if (possible || run->steps != NULL)
		gx_run_plan_join(run);
	return possible;
}

void
gx_run_start_variant(const GxRun *whole, GxPatternQuery query, GxRun *run)
{
	*run = (GxRun){.job = whole->job,
				   .request = whole->request,
				   .device = whole->device,
				   .csr = whole->csr,
				   .changes = whole->changes};
	run->query = query;
	gx_group_of(&run->group, &run->query);
}

/* Drops the test that "induced" makes of every vertex for a loop, if the graph has none. */
static void
drop_idle_tests(GxRun *run)
{
	GxPatternQuery *query = &run->query;

	for (int i = query->ntests - 1; i >= 0; i--)
	{
		const GxVertexTest *test = &query->tests[i];

		if (test->kind == GX_TEST_ABSENT && test->vertices == GX_FIRST_VERTICES(query->nvertices) &&
			!gx_run_has_loops(run, query->routes[test->route].edges))
			query->tests[i] = query->tests[--query->ntests];
	}
}

static void
match(GxRun *run, GxGraphReply *reply)
{
	GxGraphReport *report = &run->report;
	GxGraphAction action = gx_graph_planned_action(run->request);
	int64_t start;

	gx_pattern_normalize(&run->query, run->request);
	drop_idle_tests(run);
	gx_group_of(&run->group, &run->query);
	report->vertices = run->csr->vertices.count;
	report->automorphisms = 1;
	for (int vertex = 0; vertex < run->group.nvertices; vertex++)
		report->automorphisms *= gx_popcount(run->group.orbits[vertex]);

	start = gx_now();
	report->join_ms = report->graph_ms;
	if (action == GX_GRAPH_COUNT)
		reply->count = gx_run_count(run);
	else if (action == GX_GRAPH_COUNT_GROUPS)
		gx_run_groups(run, reply);
	else if (gx_run_plan(run) && run->request->action == action)
		gx_run_listing(run, reply);
	report->join_ms += gx_milliseconds_since(start) - report->graph_ms - report->screen_ms -
					   report->refine_ms - report->plan_ms;
	gx_run_charge_join(run);
	report->terms += run->plan.nterms;
	report->overlaid = run->overlaid;
	if (run->plan.nterms > 0)
		report_steps(run);
}

void
gx_graph_run_on(GxJob *job, const GxRunDevice *device)
{
	GxRun run = {.job = job, .request = gx_graph_request_check(job), .device = device};
	GxGraphReply reply = {.cursor.finished = true};
	int64_t start = gx_now();

	gx_message_append(&job->reply, NULL, 1, sizeof(reply));
	if (run.request->row_join.count > 0)
	{
		gx_row_join_run(job, device->csr, device->rows);
		return;
	}
	run.csr = gx_csr_open(job, run.request, device->csr);
	if (run.csr == NULL)
	{
		reply.undecided = 1;
		memcpy(job->reply.bytes, &reply, sizeof(reply));
		return;
	}
	if (!device->csr->gpu && is_bound_and_changed(&run))
		run.changes = gx_csr_changes(run.csr);
	if (run.changes == NULL && run.request->algorithm.count == 0)
		gx_csr_expect_copy(run.csr);
	run.report.graph_ms = gx_milliseconds_since(start);
	if (run.request->action == GX_GRAPH_PREWARM)
		prewarm(&run);
	else if (run.request->algorithm.count > 0)
		gx_algorithm_run(run.csr, device->algorithms, &reply);
	else
		match(&run, &reply);
	if (gx_run_has_flag(&run, GX_GRAPH_EXPLAIN))
		reply.report = gx_message_append(&job->reply, &run.report, 1, sizeof(run.report));
	memcpy(job->reply.bytes, &reply, sizeof(reply));
}
