/*
 * steps.c
 *	  Turns a term's tree into the steps and checks that an executor runs.
 */
#include "core/graph/join/executor.h"

typedef struct Builder
{
	GxRun *run;
	const GxTerm *term;
	GxProgram *program;
	uint8_t depth_of[GX_PATTERN_MAX_VERTICES];

	GxCheck parents_way_back; /* for wedges of three edges */

	/* The step being built. */
	const GxNode *node;
	GxJoinStep *step;
	GxVertexSet implied; /* the classes to which its lists are narrowed */
	int latest;			 /* of its arcs, one from the deepest source */
	int latest_source;
	GxVertexSet members; /* the query's vertices that it listing */
} Builder;

static GxVertexSet
depths_of(const Builder *builder, GxVertexSet vertices)
{
	GxVertexSet depths = 0;

	gx_for_each_vertex(vertex, vertices)
		depths |= GX_ONLY(builder->depth_of[vertex]);
	return depths;
}

static void
add_check(Builder *builder, GxCheck check)
{
	builder->program->checks[builder->program->nchecks++] = check;
	builder->step->nchecks++;
	builder->step->has_paths |= check.path;
	builder->step->multiplies |= check.multiplies;
}

/* Whether the step already has a check that implies an edge on some route from a source. */
static bool
has_edge(const Builder *builder, int source, int route)
{
	const GxCheck *checks = &builder->program->checks[builder->step->first_check];

	for (int i = 0; i < builder->step->nchecks; i++)
		if (checks[i].source == source && checks[i].route == route && !checks[i].absent)
			return true;
	return false;
}

/* Adds the check of a link that is followed from a depth to the step. */
static void
follow_arc(Builder *builder, const GxLink *link, const GxArc *arc, int source)
{
	const GxRun *run = builder->run;
	GxCheck check = {.lists = arc->lists, .source = source, .route = arc->route};

	GX_ASSERT(gx_run_reads(run, arc->route));
	check.absent = link->kind == GX_LINK_ABSENT;
	check.path = gx_route_is_path(&run->query.routes[arc->route]);
	check.multiplies = link->kind == GX_LINK_MULTIPLIES &&
					   gx_lists_count_rows(&check.lists, run->adjacencies[arc->route]);
	if (!check.absent && !check.multiplies && has_edge(builder, source, arc->route))
		return;
	if (!check.absent)
		builder->step->longest = GX_MIN(builder->step->longest, arc->longest);
	if (!check.absent && arc->narrowed)
		builder->implied |= GX_ONLY(arc->to);
	if (source > builder->latest_source)
	{
		builder->latest = (int) (arc - run->arcs);
		builder->latest_source = source;
	}
	add_check(builder, check);
}

static void
compare_with(GxJoinStep *step, const GxLink *link, bool backward, int depth)
{
	if (link->kind == GX_LINK_SAME)
	{
		step->above |= GX_ONLY(depth);
		step->below |= GX_ONLY(depth);
		step->longest = 1;
		return;
	}
	*(backward ? &step->before : &step->after) |= GX_ONLY(depth);
	if (link->kind == GX_LINK_LESS)
		step->strict |= GX_ONLY(depth);
}

/* Applies the links from ancestors that give lists, or else the other links from ancestors. */
static void
apply_links(Builder *builder, bool joining)
{
	const GxRun *run = builder->run;

	for (int i = 0; i < 2 * run->query.nlinks; i++)
	{
		const GxLink *link = &run->query.links[i / 2];
		bool backward = i % 2;
		int source = builder->term->merged_into[backward ? link->to : link->from];

		if (gx_link_joins(link) != joining || !GX_HAS(builder->node->context, source) ||
			!GX_HAS(builder->members, backward ? link->from : link->to))
			continue;
		if (link->kind <= GX_LINK_ABSENT)
			follow_arc(builder, link, &run->arcs[run->arcs_of[i / 2][backward]],
					   builder->depth_of[source]);
		else
			compare_with(builder->step, link, backward, builder->depth_of[source]);
	}
}

/* Whether a test is a short list of vertices that the step had better read than try all. */
static bool
gives_list(const Builder *builder, int number)
{
	const GxCheck *check = &builder->run->tests[number];
	GxTestKind kind = builder->run->query.tests[number].kind;

	return kind == GX_TEST_BOUND ||
		   (kind == GX_TEST_PRESENT && gx_lists_are_shared(&check->lists) &&
			builder->step->depth == 0);
}

/* Applies the tests that give lists, or else those that the masks do not stand for. */
static void
apply_tests(Builder *builder, bool as_lists)
{
	const GxRun *run = builder->run;

	for (int i = 0; i < run->query.ntests; i++)
	{
		const GxVertexTest *test = &run->query.tests[i];
		GxCheck check = run->tests[i];
		int times = gx_popcount(test->vertices & builder->members);

		if (times == 0 || gives_list(builder, i) != as_lists)
			continue;
		if (!check.multiplies)
			times = as_lists || run->masks == NULL;
		if (as_lists)
			builder->step->longest = GX_MIN(builder->step->longest, check.lists.entries);
		check.source = as_lists ? 0 : builder->step->depth;
		check.route = -1;
		if (test->kind == GX_TEST_EXISTS)
			builder->step->must_exist = times > 0;
		else
			for (; times > 0; times--)
				add_check(builder, check);
	}
}

/* Speeds up a much visited step that searches the graph's own lists. */
static void
add_hubs(Builder *builder)
{
	GxRun *run = builder->run;
	const GxJoinStep *step = builder->step;
	GxCheck *checks = &builder->program->checks[step->first_check];
	bool searches =
		step->direct ? (step->apart & ~(step->wedged ? 0 : step->listed)) != 0 : step->nchecks > 1;

	if (!searches || run->job->tentative || run->overlaid ||
		step->visits < gx_graph_tuning.hub_visits)
		return;
	for (int i = 0; i < step->nchecks; i++)
		if (checks[i].route >= 0 && !checks[i].path &&
			checks[i].lists.offsets == run->adjacencies[checks[i].route]->offsets)
			gx_add_hub_bits(run, checks[i].route, &checks[i].lists);
}

/* The check that leads from a step back to the source of its latest arc. */
static GxCheck
way_back(const Builder *builder)
{
	const GxArc *arc = &builder->run->arcs[builder->run->arcs[builder->latest].reverse];

	return (GxCheck){.lists = arc->lists, .route = arc->route};
}

/* Lays out the checks of a wedged leaf, and of a parent that is part of its wedges. */
static void
make_wedged(Builder *builder)
{
	GxProgram *program = builder->program;
	GxJoinStep *step = builder->step;
	bool longer = builder->node[-1].wedged && builder->node[-1].depth < step->depth;
	GxJoinStep *head = step - longer;
	GxCheck *checks = &program->checks[head->first_check];
	const GxCheck *own = &program->checks[step->first_check];

	if (!gx_is_plain_leaf(program, step, 2) || step->multiplies || step->has_paths ||
		(longer && (head->nchecks != 1 || head->multiplies || head->must_exist)))
		return;
	checks[GX_WEDGE_NEAR] = own[own[0].source > own[1].source];
	checks[GX_WEDGE_ONWARD] = longer ? builder->parents_way_back : way_back(builder);
	checks[GX_WEDGE_ENDS] =
		(GxCheck){.source = checks[GX_WEDGE_NEAR].source, .path = true, .route = -1};
	if (longer)
		checks[GX_WEDGE_ACROSS] = way_back(builder);
	program->nchecks = head->first_check + GX_WEDGE_ACROSS + longer;
	head->wedged = head->direct = step->direct = true;
}

/* The ancestors that the pattern's own links put into the list of the step's latest arc. */
static GxVertexSet
listed_ancestors(const Builder *builder)
{
	const GxRun *run = builder->run;
	const GxArc *own = &run->arcs[builder->latest];
	GxVertexSet listed = 0;

	for (int i = 0; i < 2 * run->query.nlinks; i++)
	{
		const GxLink *link = &run->query.links[i / 2];
		const GxArc *arc = &run->arcs[run->arcs_of[i / 2][i % 2]];
		int from = builder->term->merged_into[i % 2 ? link->to : link->from];
		int to = builder->term->merged_into[i % 2 ? link->from : link->to];

		if (gx_link_joins(link) && GX_HAS(builder->node->context, from) &&
			builder->depth_of[from] == builder->latest_source && arc->route == own->route &&
			(!own->narrowed || arc->to == own->to))
			listed |= GX_ONLY(to);
	}
	return depths_of(builder, listed & builder->node->apart);
}

/* Finds the query's vertices that the step binds, and the classes of its candidates. */
static void
find_members(Builder *builder)
{
	const GxRun *run = builder->run;
	const GxNode *node = builder->node;
	GxJoinStep *step = builder->step;

	builder->members = 0;
	for (int vertex = 0; vertex < run->query.nvertices; vertex++)
		if (builder->term->merged_into[vertex] == node->vertex)
		{
			builder->members |= GX_ONLY(vertex);
			step->wanted |= run->masks != NULL ? run->facts.domains[vertex] : 0;
		}

	/* Terms must agree on which classes they ignore, but a lone one can always use its root's. */
	if (run->masks != NULL && run->plan.nterms == 1 && node->depth == 0)
		step->wanted |= GX_ONLY(gx_class_of(run, node->vertex));
}

static void
build_step(Builder *builder, int number)
{
	GxRun *run = builder->run;
	const GxNode *node = builder->node = &builder->term->nodes[number];
	GxJoinStep *step = builder->step = &builder->program->steps[number];

	builder->depth_of[node->vertex] = node->depth;
	*step = (GxJoinStep){.first_check = builder->program->nchecks,
						 .depth = node->depth,
						 .end = node->end,
						 .copies = gx_popcount(node->twins),
						 .reserve = node->reserve,
						 .context = depths_of(builder, node->context),
						 .apart = depths_of(builder, node->apart & ~(node->above | node->below)),
						 .above = depths_of(builder, node->above),
						 .below = depths_of(builder, node->below),
						 .unequal = depths_of(builder, (node->above | node->below) & ~node->tying),
						 .longest = run->facts.vertices,
						 .visits = node->visits};
	builder->implied = 0;
	builder->latest_source = -1;
	find_members(builder);
	apply_tests(builder, true);
	apply_links(builder, true);
	step->nlists = step->nchecks;
	apply_tests(builder, false);
	apply_links(builder, false);
	if (!node->wedged)
	{
		step->wanted &= ~builder->implied;
		step->direct = gx_graph_planned_action(run->request) != GX_GRAPH_LIST &&
					   gx_is_plain_leaf(builder->program, step, 1) && step->wanted == 0 &&
					   !step->has_paths;
	}
	else if (node->end == number + 1)
		make_wedged(builder);
	else
		builder->parents_way_back = way_back(builder);
	step->memoized = node->memoized && !step->direct;
	if (step->direct && builder->latest_source >= 0)
		step->listed = listed_ancestors(builder);
	add_hubs(builder);
}

void
gx_program_build(GxProgram *program, GxRun *run, const GxTerm *term)
{
	Builder builder = {.run = run, .term = term, .program = program};
	size_t checks = run->query.nlinks + 2 * term->nnodes;

	for (int i = 0; i < run->query.ntests; i++)
		checks += gx_popcount(run->query.tests[i].vertices);
	memset(program, 0, sizeof(*program));
	program->nsteps = term->nnodes;
	program->checks = GX_NEW(GxCheck, checks);
	program->masks = run->masks;
	program->vertices = run->csr->vertices;
	program->presence = run->presence;
	program->roots.end = program->vertices.count;
	for (int i = 0; i < term->nnodes; i++)
		build_step(&builder, i);
	for (int i = 0; i < term->nnodes; i++)
	{
		GxJoinStep *step = &program->steps[i];

		step->shallow = true;
		gx_for_each_child(child, program, step)
		{
			step->shallow &= child->direct;
			step->has_paths |= child->wedged;
			if (child->wedged && step->first_wedged == 0)
				step->first_wedged = (uint8_t) (child - program->steps);
		}
	}
}
