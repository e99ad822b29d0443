/*
 * count.c
 *	  Counts a query: by a shape's own counter, by its plan, or by way of its variants.
 *
 * An absent edge ties two vertices without narrowing the search, so an induced pattern must be
 * enumerated. But its matches are those without the condition, less those with the edge. So each
 * subset of the absent edges gives a variant that has just those edges, and no condition on the
 * rest. Variants are counted like any query, and added with alternating signs. Those that correct a
 * counter for odd edges are joined in the same way.
 */
#include "core/graph/algorithm/device.h"
#include "core/graph/count/count.h"
#include "core/graph/factor/formula.h"
#include "core/graph/run/wide.h"
#include "core/sort.h"

#define MAX_ABSENT 10
#define MAX_VARIANTS 64

/* Microseconds to tell one variant from the others, and the share of a plan's cost for that. */
#define SORTING_COST 20
#define SORTING_SHARE 0.1

/* About what a shape's counter costs, in probes for each entry. */
#define COUNTER_PROBES 20

/* The steps of a join through odd edges, and the memory that it takes to list one. */
#define ODD_STEPS 6
#define ODD_EDGE_BYTES 64

typedef struct Variant
{
	uint32_t present; /* a bit for each of the absent links */
	uint64_t fingerprint;
	int64_t coefficient;
} Variant;

typedef struct Variants
{
	GxRun *run;
	int nabsent;
	int absent[MAX_ABSENT]; /* links */
	int count;
	Variant list[MAX_VARIANTS];
} Variants;

static const GxGroup *
group_to_divide_by(const GxRun *run)
{
	return run->request->mode == GX_MODE_SUBGRAPHS ? &run->group : NULL;
}

/* Returns false if the shape's counter declines. Unless count is NULL, it counts. */
static bool
count_reduced(GxRun *run, const GxShapeCount *work, uint64_t *count)
{
	if (count != NULL && !gx_count_reduced(run->csr, work, count))
		return false;
	run->report.method = work->triads != NULL && work->triads->has_leaf ? GX_METHOD_TRIANGLES
						 : work->shape.kind == GX_SHAPE_CLIQUE			? GX_METHOD_CLIQUES
						 : work->shape.kind == GX_SHAPE_BOOK			? GX_METHOD_TRIANGLES
																		: GX_METHOD_WEDGES;
	return true;
}

/* The same for a query, if it is a shape and no edge is odd. */
static bool
count_shape(GxRun *run, GxShapeCount *work, uint64_t *count)
{
	if (gx_reduce_query(run->csr, &run->query, &run->group, work))
		return work->odd.most == 0 && count_reduced(run, work, count);
	work->odd.most = 0;
	return false;
}

/* Whether a request is one path from one bound id to any other vertex, and nothing else. */
static bool
is_reach(const GxGraphRequest *request)
{
	const GxPatternEdge *edge = GX_SPAN(GxPatternEdge, request, request->edges);

	return request->mode != GX_MODE_HOMOMORPHISMS && request->nvertices == 2 &&
		   request->edges.count == 1 && request->binds.count == 1 &&
		   GX_SPAN(GxBind, request, request->binds)->ids.count == 1 &&
		   request->relations.count == 1 &&
		   request->label_tests.count + request->comparisons.count + request->outputs.count == 0 &&
		   (request->flags & (GX_GRAPH_INDUCED | GX_GRAPH_BIPARTITE)) == 0 &&
		   (edge->flags & ~GX_EDGE_UNDIRECTED) == 0 && edge->from != edge->to &&
		   edge->min_length == 1 && edge->max_length > 1;
}

/*
 * Counts such a pattern by a search that need not list what it reaches. On the GPU that takes a
 * launch for each step, so the join keeps the graphs without hubs, whose paths are long.
 */
static bool
count_reach(GxRun *run, uint64_t *count)
{
	const GxGraphRequest *request = run->request;
	const GxPatternEdge *edge = GX_SPAN(GxPatternEdge, request, request->edges);
	const GxBind *bind = GX_SPAN(GxBind, request, request->binds);
	GxAlgorithm search = {GX_ALGORITHM_REACH};
	GxEdgeSet edges = {.loops = true};

	if (!is_reach(request))
		return false;
	if (run->device->csr->gpu && gx_graph_is_road_like((double) run->csr->rows, run->csr->wedges))
		return false;
	search.heading = edge->flags != 0			  ? GX_HEADING_BOTH
					 : bind->vertex == edge->from ? GX_HEADING_OUT
												  : GX_HEADING_IN;
	search.rounds = edge->max_length == GX_PATH_UNBOUNDED ? GX_ANY_STEPS : edge->max_length;
	search.sources = bind->ids;
	if (edge->labels.count > 0)
	{
		GxKey *labels =
			memcpy(GX_NEW(GxKey, edge->labels.count), GX_SPAN(GxKey, request, edge->labels),
				   edge->labels.count * sizeof(GxKey));

		edges = (GxEdgeSet){0, gx_keys_sort_unique(labels, edge->labels.count), labels, true};
	}
	run->report.method = GX_METHOD_SEARCH;
	if (count != NULL)
		*count = gx_count_reach(run->csr, run->device->algorithms, &search, edges);
	return true;
}

/* Runs the terms of the plan, and adds so many times their sum. */
static void
add_terms(GxRun *run, GxWideCount *sum, int64_t times)
{
	for (int i = 0; i < run->plan.nterms; i++)
	{
		GxProgram program;
		GxTally tally;

		gx_program_build(&program, run, &run->plan.terms[i]);
		tally = run->device->join->count(run, &program, NULL);
		gx_free(program.checks);
		gx_wide_add_term(sum, &run->plan.terms[i], tally, times);

		/* EXPLAIN reports on the steps of the first term alone. */
		run->steps = NULL;

		/* The first term counts every match, and those of every later term too. */
		if (i == 0 && tally == 0 && !run->plan.anchored)
			break;
	}
}

/* Finds the absent edges between vertices that no link joins. Returns false if too many. */
static bool
find_absent(Variants *variants)
{
	const GxPatternQuery *query = &variants->run->query;
	GxVertexSet joined[GX_PATTERN_MAX_VERTICES] = {0};

	for (int i = 0; i < query->nlinks; i++)
		if (gx_link_joins(&query->links[i]))
			joined[query->links[i].from] |= GX_ONLY(query->links[i].to);
	for (int i = 0; i < query->nlinks; i++)
	{
		const GxLink *link = &query->links[i];

		if (link->kind != GX_LINK_ABSENT || gx_route_is_path(&query->routes[link->route]) ||
			GX_HAS(joined[link->from], link->to) || GX_HAS(joined[link->to], link->from))
			continue;
		if (variants->nabsent == GX_MIN(gx_graph_tuning.variant_links, MAX_ABSENT))
			return false;
		variants->absent[variants->nabsent++] = i;
	}
	return variants->nabsent > 0;
}

/* A variant's query, with links of its own. */
static GxPatternQuery
query_of(const Variants *variants, uint32_t present)
{
	GxPatternQuery query = variants->run->query;

	query.links = memcpy(GX_NEW(GxLink, query.nlinks), query.links, query.nlinks * sizeof(GxLink));
	for (int i = variants->nabsent - 1; i >= 0; i--)
		if (GX_HAS(present, i))
			query.links[variants->absent[i]].kind = GX_LINK_PRESENT;
		else
			query.links[variants->absent[i]] = query.links[--query.nlinks];
	return query;
}

static void
color_variant(const Variants *variants, uint32_t present, GxColoring *coloring)
{
	GxPatternQuery query = query_of(variants, present);

	gx_color_pattern(coloring, &query);
	gx_free(query.links);
}

/* Adds a subset's sign to the variant that is isomorphic to it. Returns false if too many. */
static bool
add_variant(Variants *variants, uint32_t present)
{
	Variant *variant = variants->list;
	GxColoring coloring;
	GxColoring known;
	uint64_t fingerprint;

	color_variant(variants, present, &coloring);
	fingerprint = gx_fingerprint(&coloring);
	for (; variant < variants->list + variants->count; variant++)
	{
		if (variant->fingerprint != fingerprint)
			continue;
		color_variant(variants, variant->present, &known);
		if (gx_isomorphic(&coloring, &known))
			break;
	}
	if (variant == variants->list + MAX_VARIANTS)
		return false;
	if (variant == variants->list + variants->count)
		variants->list[variants->count++] = (Variant){present, fingerprint, 0};
	variant->coefficient += gx_popcount(present) % 2 == 0 ? 1 : -1;
	return true;
}

static double
cost_of_counter(const GxRun *run)
{
	const GxCosts *costs = &run->facts.costs;

	return costs->step + COUNTER_PROBES * costs->probe * run->arcs[0].lists.entries;
}

static double
cost_of_variant(const Variants *variants, const Variant *variant)
{
	const GxRun *whole = variants->run;
	GxShapeCount shape;
	GxRun run;

	gx_run_start_variant(whole, query_of(variants, variant->present), &run);
	if (count_shape(&run, &shape, NULL))
		return cost_of_counter(whole);
	return GX_FILTER_STEPS * whole->facts.costs.step + (gx_run_plan(&run) ? run.plan.cost : 0);
}

/* Lists the query's variants, and returns whether they are cheaper than its own plan. */
static bool
choose_variants(Variants *variants)
{
	GxRun *run = variants->run;
	GxCsrDevice *device = run->device->csr;
	size_t mark = device->mark(device);
	double left = run->plan.cost / gx_graph_tuning.variant_gain;

	if (run->job->tentative || !find_absent(variants) ||
		SORTING_COST << variants->nabsent > SORTING_SHARE * run->plan.cost)
		return false;
	for (uint32_t present = 0; present < 1u << variants->nabsent; present++)
		if (!add_variant(variants, present))
			return false;
	for (int i = 0; i < variants->count && left > 0; i++)
	{
		left -= cost_of_variant(variants, &variants->list[i]);
		device->release(device, mark);
	}
	return left > 0;
}

/* A counter has divided by the query's group, and the sum is of embeddings. */
static void
add_matches(const GxRun *run, GxWideCount *sum, uint64_t count, int64_t times)
{
	GxTerm classes = {.coefficient = 1};

	for (int vertex = 0; group_to_divide_by(run) != NULL && vertex < run->group.nvertices; vertex++)
		classes.factors[classes.nfactors++] = (uint8_t) gx_popcount(run->group.orbits[vertex]);
	gx_wide_add_term(sum, &classes, count, times);
}

static void
add_variant_count(const GxRun *whole, GxPatternQuery query, GxWideCount *sum, int64_t times)
{
	GxCsrDevice *device = whole->device->csr;
	size_t mark = device->mark(device);
	GxShapeCount shape;
	uint64_t count;
	GxRun run;

	gx_run_start_variant(whole, query, &run);
	if (count_shape(&run, &shape, &count))
		add_matches(&run, sum, count, times);
	else if (gx_run_plan(&run))
	{
		run.steps = NULL;
		add_terms(&run, sum, times);
	}
	device->release(device, mark);
}

/*
 * The matches that have an odd edge for one link, where the links from another on take each edge
 * as if it were stored in the usual way.
 */
static GxPatternQuery
query_through(const GxPatternQuery *whole, const GxShapeCount *shape, const GxAdjacency *odd,
			  int through, int first_usual)
{
	GxPatternQuery query = *whole;
	GxLink link = whole->links[through];
	GxVertexSet ends = GX_ONLY(link.from) | GX_ONLY(link.to);
	int either = query.nroutes++;
	int given = query.nroutes++;

	query.routes = memcpy(GX_NEW(GxEdgeRoute, query.nroutes), whole->routes,
						  whole->nroutes * sizeof(GxEdgeRoute));
	query.routes[either] = (GxEdgeRoute){shape->edges, GX_EITHER, 1, 1, either};
	query.routes[given] = (GxEdgeRoute){shape->edges, GX_EITHER, 1, 1, given, odd};
	query.routes[given].edges.loops = shape->odd.loops;
	query.links = GX_NEW(GxLink, 2 * whole->nlinks + 1);
	query.links[0] = (GxLink){link.from, link.to, GX_LINK_PRESENT, given};
	query.nlinks = 1;
	for (int i = 0; i < whole->nlinks; i++)
	{
		link = query.links[query.nlinks++] = whole->links[i];
		if (i < first_usual || !gx_link_joins(&link))
			continue;
		query.links[query.nlinks - 1] = (GxLink){link.from, link.to, GX_LINK_PRESENT, either};
		if (whole->routes[link.route].direction == GX_OUT && shape->odd.usual == GX_RISING)
			query.links[query.nlinks++] = (GxLink){link.from, link.to, GX_LINK_LESS};
		if (whole->routes[link.route].direction == GX_OUT && shape->odd.usual == GX_FALLING)
			query.links[query.nlinks++] = (GxLink){link.to, link.from, GX_LINK_LESS};
	}

	/* The link implies this test, which tells the planner that few vertices pass. */
	query.tests = GX_NEW(GxVertexTest, 1);
	query.tests[query.ntests++] = (GxVertexTest){GX_TEST_OPEN, ends, given};
	gx_find_alike(&query);
	return query;
}

/* Whether a shape's counter and the joins through its odd edges beat the query's other methods. */
static bool
has_few_odd_edges(GxRun *run, const GxShapeCount *shape)
{
	GxCsrDevice *device = run->device->csr;
	double edges = gx_csr_adjacency(run->csr, shape->edges, GX_ORIENTED)->entries;
	double share = shape->odd.most / GX_MAX(edges, 1) * gx_graph_tuning.odd_cost;
	double join;
	double cost = 0;

	if (run->job->tentative || share > 1 ||
		(double) shape->odd.most * ODD_EDGE_BYTES > (double) device->room(device))
		return false;
	gx_run_open_graph(run);
	join = gx_plan_guess(&run->query, &run->facts);
	for (const GxLink *link = run->query.links; link < run->query.links + run->query.nlinks; link++)
		if (gx_link_joins(link))
			cost += 2 * (ODD_STEPS * run->facts.costs.step + share * join);
	cost += cost_of_counter(run);
	return gx_graph_tuning.odd_cost == 0 || (cost < join && !gx_run_has_formula(run, cost));
}

/*
 * Turns the usual graph's count into the stored one's, a link at a time. Each step changes only the
 * matches that have an odd edge for that link. Returns false if the counter declines.
 */
static bool
count_with_odd_edges(GxRun *run, const GxShapeCount *shape, uint64_t *count)
{
	const GxPatternQuery *query = &run->query;
	GxWideCount sum = {{0}};
	const GxAdjacency *odd;

	if (!count_reduced(run, shape, count))
		return false;
	odd = gx_odd_adjacency(run->csr, shape->edges, shape->odd);
	run->report.terms = 1;
	for (int i = 0; i < query->nlinks; i++)
		for (int stored = 0; stored <= 1 && gx_link_joins(&query->links[i]); stored++)
		{
			run->report.terms++;
			if (count != NULL)
				add_variant_count(run, query_through(query, shape, odd, i, i + stored), &sum,
								  stored ? 1 : -1);
		}
	if (count != NULL)
	{
		add_matches(run, &sum, *count, 1);
		*count = gx_wide_result(&sum, group_to_divide_by(run));
	}
	return true;
}

/* Returns false if the count may be too large for the formula. */
static bool
count_by_formula(const GxRun *run, GxFormula *formula, uint64_t *count)
{
	GxWideCount joined = {{0}};

	for (int i = 0; i < formula->njoined; i++)
		add_variant_count(run, formula->joined[i].query, &joined, formula->joined[i].coefficient);
	*count = (uint64_t) joined.limbs[1] << 32 | joined.limbs[0];
	return gx_formula_count(formula, count);
}

uint64_t
gx_run_count(GxRun *run)
{
	bool counting = run->request->action == GX_GRAPH_COUNT;
	Variants variants = {.run = run};
	GxWideCount sum = {{0}};
	uint64_t count = 0;
	uint64_t *wanted = counting ? &count : NULL;
	GxShapeCount shape;
	GxFormula *formula;
	bool possible;

	if (count_reach(run, wanted) || count_shape(run, &shape, wanted) ||
		(shape.odd.most > 0 && has_few_odd_edges(run, &shape) &&
		 count_with_odd_edges(run, &shape, wanted)))
		return count;
	formula = gx_run_choose_formula(run, -1, &possible);
	if (formula != NULL && (!counting || count_by_formula(run, formula, &count)))
	{
		gx_wide_add_term(&sum, &(GxTerm){.coefficient = 1}, count, 1);
		return gx_wide_result(&sum, group_to_divide_by(run));
	}
	if (!possible || (formula != NULL && !gx_run_drop_formula(run)))
		return 0;
	if (choose_variants(&variants))
	{
		run->report.method = GX_METHOD_VARIANTS;
		run->report.terms = variants.count;
		run->plan.nterms = 0;
		for (int i = 0; i < variants.count && counting; i++)
			add_variant_count(run, query_of(&variants, variants.list[i].present), &sum,
							  variants.list[i].coefficient);
	}
	else if (counting)
		add_terms(run, &sum, 1);
	return gx_wide_result(&sum, group_to_divide_by(run));
}
