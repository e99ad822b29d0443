/*
 * filter.c
 *	  Finds each pattern vertex's candidates before the join, and measures them for the planner.
 *
 * Screening tests labels, degrees and the signature of each vertex's neighbourhood, and lets hubs
 * pass unread. Refinement and narrowing follow where they pay.
 *
 * Lists that lie across the bus are left to the join, which reads no more of them. Otherwise only
 * narrowing depends on the device, and a listing's plan does not depend on narrowing.
 */
#include "core/graph/filter/stages.h"

/* A class with no test of its own is ignored if its candidates have this share of the entries. */
#define IGNORE_SHARE 0.7

static GxSurvey *
survey(GxFilter *filter)
{
	GxRun *run = filter->run;
	GxSurvey *surveys = GX_NEW_ZERO(GxSurvey, run->narcs + GX_PATTERN_MAX_VERTICES);
	int count = run->narcs;

	for (int i = 0; i < run->narcs; i++)
	{
		surveys[i].offsets = run->arcs[i].lists.offsets;
		surveys[i].surveyed = filter->binding[i] ? GX_ONLY(run->arcs[i].from) : 0;
	}
	gx_for_each_vertex(member, filter->classes)
		surveys[count++].surveyed = GX_ONLY(member);
	run->device->filter->survey(run, surveys, count);
	return surveys;
}

static void
share_tests(GxFilter *filter)
{
	GxRun *run = filter->run;
	GxClassTest *tests = GX_NEW(GxClassTest, run->query.ntests);

	for (int i = 0; i < run->query.ntests; i++)
	{
		const GxVertexTest *test = &run->query.tests[i];

		/* Nothing to avoid: every vertex passes. */
		if (test->kind == GX_TEST_ABSENT && run->tests[i].lists.entries == 0)
			continue;
		filter->tested |= test->vertices & filter->classes;
		if (test->kind == GX_TEST_EXISTS)
			filter->pass.must_exist = test->vertices;
		else
			tests[filter->pass.ntests++] = (GxClassTest){run->tests[i], test->vertices};
	}
	filter->pass.tests = gx_run_share(run, tests, filter->pass.ntests * sizeof(*tests));
}

/* Fills in what one route must give each class. Returns false if that is nothing. */
static bool
demand_of(GxFilter *filter, int route, GxDemand *demand)
{
	GxRun *run = filter->run;
	GxVertexSet neighbours[GX_PATTERN_MAX_VERTICES] = {0};
	bool any = false;

	memset(demand, 0, sizeof(*demand));
	for (int i = 0; i < 2 * run->query.nlinks; i++)
	{
		const GxLink *link = &run->query.links[i / 2];
		int number = run->arcs_of[i / 2][i % 2];
		const GxArc *arc = &run->arcs[number];

		if (!gx_link_is_edge(&run->query, link) || arc->route != route)
			continue;
		neighbours[i % 2 ? link->to : link->from] |= GX_ONLY(i % 2 ? link->from : link->to);
		if (GX_HAS(filter->tested, arc->from))
			demand->signature[arc->from] |= GX_ONLY(arc->to);
		demand->lists = arc->lists;
		filter->binding[number] = any = true;
	}
	gx_for_each_vertex(member, filter->classes)
		/* In a homomorphism all of a vertex's neighbours can be one. */
		demand->degree[member] =
			run->request->mode == GX_MODE_HOMOMORPHISMS || run->query.apart[member] == 0
				? neighbours[member] != 0
				: gx_popcount(neighbours[member]);
	return any;
}

static void
screen(GxFilter *filter)
{
	GxRun *run = filter->run;
	GxPass *pass = &filter->pass;
	size_t size = pass->vertices.count * sizeof(uint32_t);
	GxDemand *demands = GX_NEW(GxDemand, run->query.nroutes);
	bool held = true;

	share_tests(filter);
	for (int route = 0; route < run->query.nroutes; route++)
		if (demand_of(filter, route, &demands[pass->ndemands]))
		{
			pass->ndemands++;
			held &= run->device->holds(run->adjacencies[route]);
		}
	pass->demands = gx_run_share(run, demands, pass->ndemands * sizeof(*demands));
	pass->masks = run->masks = gx_run_allocate(run, size);
	pass->marks = gx_run_allocate(run, size);
	gx_filter_pass(filter, GX_PASS_SCREEN, filter->classes, pass->vertices.count);

	/* Only classes with tests have signatures, and those cost too much across the bus. */
	if (filter->tested == 0 || !held)
		pass->ndemands = 0;
	gx_filter_pass(filter, GX_PASS_SIGNATURE, filter->classes, pass->vertices.count);
	filter->screened = survey(filter);
}

/* Whether a class has no test and filters could add nothing to what its one edge implies. */
static bool
is_plain_leaf(const GxFilter *filter, int member)
{
	const GxPatternQuery *query = &filter->run->query;
	int links = 0;

	for (int i = 0; i < query->nlinks; i++)
		links += gx_link_joins(&query->links[i]) &&
				 (query->links[i].from == member || query->links[i].to == member);
	return links <= 1 && !GX_HAS(filter->tested, member);
}

/* The classes whose candidates the join will not test. */
static GxVertexSet
ignored_classes(const GxFilter *filter)
{
	const GxRun *run = filter->run;
	GxVertexSet ignored = filter->classes & ~filter->tested;

	for (int i = 0; i < run->narcs; i++)
		/* Testing a candidate is a random read, which pays only if it drops many. */
		if (filter->binding[i] && !is_plain_leaf(filter, run->arcs[i].to) &&
			(gx_useful_share(filter, i) < IGNORE_SHARE ||
			 (filter->pass.round > 0 && filter->tested != 0)))
			ignored &= ~GX_ONLY(run->arcs[i].to);
	return ignored;
}

static GxFan
measured_fan(const GxFilter *filter, int number)
{
	const GxArc *arc = &filter->run->arcs[number];
	bool listing = gx_graph_planned_action(filter->run->request) == GX_GRAPH_LIST;

	/* Narrowing differs between devices, and a listing's order may not depend on it. */
	const GxSurvey *surveys = listing ? filter->screened : filter->refined;
	const GxSurvey *lists = &surveys[number];
	double share = arc->narrowed && !listing ? 1 : gx_useful_share(filter, number);
	double sources = (double) gx_survey_of_class(filter, surveys, arc->from)->entries;

	return (GxFan){share * (double) lists->entries / GX_MAX(sources, 1),
				   share * (double) lists->squares / GX_MAX((double) lists->entries, 1),
				   share * lists->longest};
}

static void
record_facts(GxFilter *filter, GxVertexSet ignored)
{
	GxRun *run = filter->run;
	GxFacts *facts = &run->facts;

	facts->tested = 0;
	for (int vertex = 0; vertex < run->query.nvertices; vertex++)
	{
		int member = gx_class_of(run, vertex);
		const GxSurvey *candidates = gx_survey_of_class(filter, filter->refined, member);

		/* The join lets an ignored class take any vertex, so it can equal any other. */
		GxVertexSet overlap =
			GX_HAS(ignored, member) ? filter->classes : candidates->overlap | ignored;

		facts->candidates[vertex] = (double) candidates->entries;
		facts->domains[vertex] = GX_ONLY(member) & ~ignored;
		facts->overlap[vertex] = 0;
		gx_for_each_vertex(other, overlap)
			facts->overlap[vertex] |= run->group.classes[other];
	}
	for (int i = 0; i < 2 * run->query.nlinks; i++)
	{
		int number = run->arcs_of[i / 2][i % 2];
		GxArc *arc = &run->arcs[number];

		if (!gx_link_is_edge(&run->query, &run->query.links[i / 2]))
			continue;
		facts->fans[i / 2][i % 2] = measured_fan(filter, number);
		if (!GX_HAS(ignored, arc->from))
			arc->longest = filter->refined[number].longest;
		if (!arc->narrowed && !GX_HAS(ignored, arc->to))
			facts->tested |= run->group.classes[arc->to];
	}
}

/* Puts the counts into the report, by vertex. Returns false if one is 0. */
static bool
report_candidates(GxFilter *filter)
{
	GxRun *run = filter->run;
	bool possible = true;

	for (int vertex = 0; vertex < run->query.nvertices; vertex++)
	{
		GxStepReport *report = &run->report.steps[vertex];

		report->screened =
			gx_survey_of_class(filter, filter->screened, gx_class_of(run, vertex))->entries;
		report->refined =
			gx_survey_of_class(filter, filter->refined, gx_class_of(run, vertex))->entries;
		possible &= report->refined > 0;
	}
	return possible;
}

bool
gx_filter(GxRun *run)
{
	GxFilter filter = {.run = run, .binding = GX_NEW_ZERO(bool, run->narcs)};
	int64_t start = gx_now();
	GxVertexSet ignored;
	bool changed;

	filter.pass.vertices = run->csr->vertices;
	filter.pass.presence = run->presence;
	memcpy(filter.pass.share_shift, run->device->filter->share_shift,
		   sizeof(filter.pass.share_shift));
	for (int vertex = 0; vertex < run->query.nvertices; vertex++)
		filter.classes |= GX_ONLY(gx_class_of(run, vertex));
	screen(&filter);
	filter.refined = filter.screened;
	run->report.screen_ms = gx_milliseconds_since(start);
	if (!report_candidates(&filter))
		return false;

	if (!gx_run_has_flag(run, GX_GRAPH_NO_REFINEMENT))
		gx_filter_refine(&filter);
	changed = filter.pass.round > 0;
	ignored = ignored_classes(&filter);
	gx_filter_narrow(&filter, ~ignored);
	for (int i = 0; i < run->narcs; i++)
		changed |= run->arcs[i].narrowed;

	/* A survey is a pass over all vertices, so it is made again only if it could differ. */
	if (changed)
		filter.refined = survey(&filter);
	record_facts(&filter, ignored);
	run->report.refine_ms = gx_milliseconds_since(start) - run->report.screen_ms;
	return report_candidates(&filter);
}
