/*
 * filter.c
 *	  Finds each pattern vertex's candidates before the join, and measures them for the planner.
 *
 * Screening tests labels, degrees and the signature of each vertex's neighbourhood, and lets hubs
 * pass unread. Refinement starts from the class with the least to read and works outward, dropping
 * vertices that no candidate of a linked class touches; a hub is read only if it is still a
 * candidate when its class has its turn. Lastly, lists are narrowed to their target's candidates,
 * which shortens intersections and lets a leaf be counted by the length of its list.
 *
 * Lists that lie across the bus are left to the join, which reads no more of them. Otherwise only
 * narrowing depends on the device, and a listing's plan does not depend on narrowing.
 */
#include "core/graph/run.h"

#include <math.h>

/* Starting a round of refinement costs about as much as reading so many entries. */
#define ROUND_ENTRIES 200000

/* A join is long if it makes this many probes for each entry that refinement would read. */
#define LONG_JOIN 100

/* Shares of an adjacency's entries: what a round reads to no sure gain, and what narrowing keeps.
 */
#define REFINE_SHARE 0.25
#define NARROW_SHARE 0.5

/* A class with no test of its own is ignored if its candidates have this share of the entries. */
#define IGNORE_SHARE 0.7

/* Guesses at how often a join reads its candidates' lists, and at the entries behind a row. */
#define READS_PER_VERTEX 4
#define READS_PER_ROW 256

typedef struct Filter
{
	GxRun *run;
	GxPass pass;
	GxVertexSet classes;
	GxVertexSet tested; /* the classes with tests of their own */
	bool thorough;		/* the join will be so long that any refinement is cheap beside it */
	bool *binding;		/* by arc: each candidate of its source needs an entry */

	/* By arc, then by class, after screening and at the end. */
	GxSurvey *screened;
	GxSurvey *refined;
} Filter;

static uint32_t
reads_of_list(const GxRun *run)
{
	return GX_MAX(run->query.nvertices - 2, 0) * READS_PER_VERTEX;
}

static void
run_pass(Filter *filter, GxPassKind kind, GxVertexSet classes, uint64_t items)
{
	filter->pass.classes = classes;
	filter->run->device->pass(filter->run, kind, &filter->pass, items);
}

static const GxSurvey *
of_class(const Filter *filter, const GxSurvey *surveys, int member)
{
	return &surveys[filter->run->narcs + gx_popcount(filter->classes & GX_FIRST_VERTICES(member))];
}

static GxSurvey *
survey(Filter *filter)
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
	run->device->survey(run, surveys, count);
	return surveys;
}

static void
share_tests(Filter *filter)
{
	GxRun *run = filter->run;
	GxClassTest *tests = GX_NEW(GxClassTest, run->query.ntests);

	for (int i = 0; i < run->query.ntests; i++)
	{
		const GxVertexTest *test = &run->query.tests[i];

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
demand_of(Filter *filter, int route, GxDemand *demand)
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
		demand->degree[member] = run->request->mode == GX_MODE_HOMOMORPHISMS
									 ? neighbours[member] != 0
									 : gx_popcount(neighbours[member]);
	return any;
}

static void
screen(Filter *filter)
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
	run_pass(filter, GX_PASS_SCREEN, filter->classes, pass->vertices.count);

	/* Only classes with tests have signatures, and those cost too much across the bus. */
	if (filter->tested == 0 || !held)
		pass->ndemands = 0;
	run_pass(filter, GX_PASS_SIGNATURE, filter->classes, pass->vertices.count);
	filter->screened = survey(filter);
}

/* Drops from the targets of a class's arcs on one route the vertices that it does not touch. */
static void
refine_along(Filter *filter, int source, int route, double touched, double *candidates)
{
	GxRun *run = filter->run;
	GxPass *pass = &filter->pass;
	GxVertexSet targets = 0;
	uint64_t shares = 0;

	for (int i = 0; i < run->narcs; i++)
		if (filter->binding[i] && run->arcs[i].from == source && run->arcs[i].route == route)
			targets |= GX_ONLY(run->arcs[i].to);
	if (pass->round++ == 0)
		gx_run_clear(run, pass->marks, pass->vertices.count * sizeof(uint32_t));
	pass->adjacency = *run->adjacencies[route];
	for (int level = 0; level < GX_LEVELS; level++)
		shares += gx_level_shares(pass, level);
	run_pass(filter, GX_PASS_TOUCH, GX_ONLY(source), shares);
	run_pass(filter, GX_PASS_CULL, targets, pass->vertices.count);
	gx_for_each_vertex(target, targets)
		candidates[target] = GX_MIN(candidates[target], touched);
}

/*
 * Whether it pays to touch so many entries along an arc. A vertex is dropped if none of its entries
 * is touched, and the join spends its time on vertices that have more than the mean.
 */
static bool
worth_refining(const Filter *filter, int number, double touched)
{
	const GxRun *run = filter->run;
	const GxArc *arc = &run->arcs[number];
	const GxSurvey *back = &filter->screened[arc->reverse];
	double degree = sqrt((double) back->squares /
						 (double) of_class(filter, filter->screened, arc->to)->entries);
	double spared = (double) back->entries * exp(-degree * touched / arc->lists.entries);

	if (!run->device->holds(run->adjacencies[arc->route]))
		return false;
	return (filter->thorough && touched <= REFINE_SHARE * arc->lists.entries) ||
		   gx_run_has_flag(run, GX_GRAPH_AS_IF_HUGE) ||
		   spared * reads_of_list(run) > ROUND_ENTRIES + 2.0 * run->facts.vertices + touched;
}

/* Gives a class its turn. Returns the classes next to it. */
static GxVertexSet
refine_from(Filter *filter, int source, double *candidates)
{
	GxRun *run = filter->run;
	double left = candidates[source] / (double) of_class(filter, filter->screened, source)->entries;
	GxVertexSet next = 0;
	uint32_t done = 0; /* routes, a bit for each 32nd */

	for (int i = 0; i < run->narcs; i++)
	{
		const GxArc *arc = &run->arcs[i];
		double touched = (double) filter->screened[i].entries * left;

		if (!filter->binding[i] || arc->from != source)
			continue;
		next |= GX_ONLY(arc->to);
		if (!GX_HAS(done, arc->route % 32) && worth_refining(filter, i, touched))
		{
			refine_along(filter, source, arc->route, touched, candidates);
			done |= GX_ONLY(arc->route % 32);
		}
	}
	return next;
}

static void
refine(Filter *filter)
{
	double candidates[GX_PATTERN_MAX_VERTICES]; /* estimated, as refinement goes on */
	GxVertexSet waiting = filter->classes;
	GxVertexSet reached = 0;

	gx_for_each_vertex(member, waiting)
		candidates[member] = (double) of_class(filter, filter->screened, (int) member)->entries;
	while (waiting != 0)
	{
		GxVertexSet choice = (reached & waiting) != 0 ? reached & waiting : waiting;
		int source = gx_lowest_bit(choice);

		gx_for_each_vertex(member, choice)
			if (candidates[member] < candidates[source])
				source = (int) member;
		reached |= refine_from(filter, source, candidates);
		waiting &= ~GX_ONLY(source);
	}
}

/* The share of an arc's entries that lead to a screened candidate of its target. */
static double
useful_share(const Filter *filter, int number)
{
	const GxArc *arc = &filter->run->arcs[number];

	return (double) filter->screened[arc->reverse].entries /
		   GX_MAX(filter->run->adjacencies[arc->route]->entries, 1);
}

/* Whether a class has no test and filters could add nothing to what its one edge implies. */
static bool
is_plain_leaf(const Filter *filter, int member)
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
ignored_classes(const Filter *filter)
{
	const GxRun *run = filter->run;
	GxVertexSet ignored = filter->classes & ~filter->tested;

	for (int i = 0; i < run->narcs; i++)
		if (filter->binding[i] && !is_plain_leaf(filter, run->arcs[i].to) &&
			(useful_share(filter, i) < IGNORE_SHARE ||
			 (filter->pass.round > 0 && filter->tested != 0)))
			ignored &= ~GX_ONLY(run->arcs[i].to);
	return ignored;
}

/* Builds one route's lists for each of some targets. */
static void
narrow_to(Filter *filter, int route, GxVertexSet targets, size_t entries)
{
	GxRun *run = filter->run;
	GxPass *pass = &filter->pass;
	size_t places = (size_t) gx_popcount(targets) * pass->words;
	size_t offsets = (size_t) gx_popcount(targets) * (pass->vertices.count + 1);

	pass->kept = gx_run_allocate(run, places * sizeof(uint32_t));
	pass->counts = gx_run_allocate(run, places * sizeof(uint32_t));
	pass->offsets = gx_run_allocate(run, offsets * sizeof(uint32_t));
	pass->numbers = gx_run_allocate(run, entries * sizeof(uint32_t));
	run_pass(filter, GX_PASS_SIFT, targets, pass->words);
	run->csr->device->scan(run->csr->device, pass->counts, places);
	run_pass(filter, GX_PASS_NARROW, targets, places);
	run_pass(filter, GX_PASS_OFFSETS, targets, offsets);
	for (int i = 0; i < run->narcs; i++)
	{
		GxArc *arc = &run->arcs[i];
		size_t position = gx_popcount(targets & GX_FIRST_VERTICES(arc->to));

		if (!filter->binding[i] || arc->wide || arc->route != route || !GX_HAS(targets, arc->to))
			continue;
		arc->narrowed = true;
		arc->lists.offsets = pass->offsets + position * (pass->vertices.count + 1);
		arc->lists.neighbours = pass->numbers;
	}
}

/* Narrows a route's lists for the selective targets, as far as half of the free memory goes. */
static void
narrow(Filter *filter, int route, GxVertexSet wanted)
{
	GxRun *run = filter->run;
	GxPass *pass = &filter->pass;
	uint64_t room =
		GX_MIN(run->csr->device->room(run->csr->device) / 2 / sizeof(uint32_t), UINT32_MAX);
	GxVertexSet targets = 0;
	uint64_t entries = 0;

	pass->adjacency = *run->adjacencies[route];
	pass->words = pass->adjacency.entries / 32 + 1;
	for (int i = 0; i < run->narcs; i++)
	{
		const GxArc *arc = &run->arcs[i];
		uint64_t kept = filter->screened[arc->reverse].entries;
		uint64_t needed = kept + 2 * (uint64_t) pass->words + pass->vertices.count + 1;

		if (!filter->binding[i] || arc->wide || arc->route != route ||
			!GX_HAS(wanted & ~targets, arc->to) || useful_share(filter, i) > NARROW_SHARE ||
			needed > room)
			continue;
		targets |= GX_ONLY(arc->to);
		entries += kept;
		room -= needed;
	}
	if (targets != 0)
		narrow_to(filter, route, targets, entries);
}

/* Narrowing reads a whole adjacency, which a join that reads little of it does not repay. */
static bool
worth_narrowing(const Filter *filter, int route)
{
	const GxRun *run = filter->run;
	const GxAdjacency *adjacency = run->adjacencies[route];
	uint64_t read = 0;

	for (int i = 0; i < run->narcs; i++)
		read += run->arcs[i].route == route ? filter->screened[i].entries : 0;
	read *= reads_of_list(run);
	if (run->request->action == GX_GRAPH_LIST)
		read = GX_MIN(read, (uint64_t) run->request->max_rows * READS_PER_ROW);
	return read > 0 && read > adjacency->entries && run->device->holds(adjacency);
}

static GxFan
measured_fan(const Filter *filter, int number)
{
	const GxArc *arc = &filter->run->arcs[number];
	bool listing = gx_graph_planned_action(filter->run->request) == GX_GRAPH_LIST;
	const GxSurvey *surveys = listing ? filter->screened : filter->refined;
	const GxSurvey *lists = &surveys[number];
	double share = arc->narrowed && !listing ? 1 : useful_share(filter, number);
	double sources = (double) of_class(filter, surveys, arc->from)->entries;

	return (GxFan){share * (double) lists->entries / GX_MAX(sources, 1),
				   share * (double) lists->squares / GX_MAX((double) lists->entries, 1),
				   share * lists->longest};
}

static void
record_facts(Filter *filter, GxVertexSet ignored)
{
	GxRun *run = filter->run;
	GxFacts *facts = &run->facts;

	facts->tested = 0;
	for (int vertex = 0; vertex < run->query.nvertices; vertex++)
	{
		int member = gx_class_of(run, vertex);
		const GxSurvey *candidates = of_class(filter, filter->refined, member);
		GxVertexSet overlap =
			GX_HAS(ignored, member) ? filter->classes : candidates->overlap | ignored;

		facts->candidates[vertex] = (double) candidates->entries;
		facts->tints[vertex] = GX_ONLY(member) & ~ignored;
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

/* Whether a count of the screened candidates would be long. */
static bool
foresees_long_join(Filter *filter)
{
	GxRun *run = filter->run;
	double rounds = gx_popcount(filter->classes) * (ROUND_ENTRIES + 2.0 * run->facts.vertices);

	if (filter->tested == 0 || gx_graph_planned_action(run->request) == GX_GRAPH_LIST)
		return false;
	record_facts(filter, ignored_classes(filter));
	return gx_plan_guess_probes(&run->query, &run->facts) > LONG_JOIN * rounds;
}

/* Puts the counts into the report, by vertex. Returns false if one is 0. */
static bool
report_candidates(Filter *filter)
{
	GxRun *run = filter->run;
	bool possible = true;

	for (int vertex = 0; vertex < run->query.nvertices; vertex++)
	{
		GxStepReport *report = &run->report.steps[vertex];

		report->screened = of_class(filter, filter->screened, gx_class_of(run, vertex))->entries;
		report->refined = of_class(filter, filter->refined, gx_class_of(run, vertex))->entries;
		possible &= report->refined > 0;
	}
	return possible;
}

bool
gx_filter(GxRun *run)
{
	Filter filter = {.run = run, .binding = GX_NEW_ZERO(bool, run->narcs)};
	int64_t start = gx_now();
	GxVertexSet ignored;
	bool changed;

	filter.pass.vertices = run->csr->vertices;
	filter.pass.presence = run->presence;
	memcpy(filter.pass.share_shift, run->device->share_shift, sizeof(filter.pass.share_shift));
	for (int vertex = 0; vertex < run->query.nvertices; vertex++)
		filter.classes |= GX_ONLY(gx_class_of(run, vertex));
	screen(&filter);
	filter.refined = filter.screened;
	run->report.screen_ms = gx_milliseconds_since(start);
	if (!report_candidates(&filter))
		return false;

	if (!gx_run_has_flag(run, GX_GRAPH_NO_REFINEMENT))
	{
		filter.thorough = foresees_long_join(&filter);
		refine(&filter);
	}
	changed = filter.pass.round > 0;
	ignored = ignored_classes(&filter);
	for (int route = 0; route < run->query.nroutes; route++)
		if (worth_narrowing(&filter, route))
			narrow(&filter, route, ~ignored);
	for (int i = 0; i < run->narcs; i++)
		changed |= run->arcs[i].narrowed;
	if (changed)
		filter.refined = survey(&filter);
	record_facts(&filter, ignored);
	run->report.refine_ms = gx_milliseconds_since(start) - run->report.screen_ms;
	return report_candidates(&filter);
}
