/*
 * local.c
 *	  Compiles a dense factor graph into the roles of local.h, and launches them.
 *
 * The root is the last by number of the vertices that are adjacent to all others, and so has the
 * fewest neighbours. Each of those vertices is a role, but symmetric ones share theirs.
 */
#include "core/graph/factor/device.h"

#define MAX_MEMBER_WEIGHTS (GX_LOCAL_ROLES * (GX_LOCAL_DEPTH + GX_LOCAL_LEAVES))

/* The least space for outer rows, in words for each thread. */
#define WINDOW_WORDS 32

typedef struct MemberWeights
{
	GxFactor edge;
	GxFactor vertex;
	const uint64_t *values;
	uint8_t mask;
} MemberWeights;

typedef struct Compiler
{
	GxFormula *formula;
	const GxFactorGraph *graph;
	GxColoring coloring;
	GxTotal *total;
	bool outer;
	GxVertexSet dominating;
	GxLocalSum work;
	GxFactor planes[GX_LOCAL_PLANES];
	GxFactor outer_planes[GX_LOCAL_PLANES];
	int nweights;
	MemberWeights weights[MAX_MEMBER_WEIGHTS];
	const uint64_t *tables[GX_FACTOR_VERTICES][GX_FACTOR_VERTICES];

	/* The role being compiled. */
	int root;
	uint8_t chain[GX_LOCAL_DEPTH];
} Compiler;

/* Finds or adds a plane, while there are fewer than so many. Otherwise returns -1. */
static int
plane_of(GxFactor *planes, uint32_t *count, GxFactor factor, uint32_t most)
{
	for (uint32_t i = 0; i < *count; i++)
		if (planes[i] == factor)
			return (int) i;
	if (*count >= most)
		return -1;
	planes[*count] = factor;
	return (int) (*count)++;
}

static void
compile_edge(Compiler *compiler, GxLocalNode *node, int depth, int vertex)
{
	GxFormula *formula = compiler->formula;
	GxLocalSum *work = &compiler->work;
	int from = compiler->chain[depth];
	GxFactor edge = compiler->graph->edge[from][vertex];
	int plane;

	if (compiler->outer && depth == 0)
	{
		/* There are no more of these than the chain's second vertex and the leaves. */
		node->planes[0] = (uint8_t) plane_of(compiler->outer_planes, &work->outer_planes,
											 compiler->graph->edge[vertex][from], GX_LOCAL_PLANES);
		return;
	}

	/* The last plane is kept for all edges. With weights, that can stand in for any other. */
	plane = plane_of(compiler->planes, &work->nplanes, gx_factor_support(formula, edge),
					 GX_LOCAL_PLANES - 1);
	if (plane < 0)
		plane = plane_of(compiler->planes, &work->nplanes, GX_ONE, GX_LOCAL_PLANES);
	node->planes[depth] = (uint8_t) plane;
	if (compiler->planes[plane] == edge)
		return;
	gx_for_each_vertex(a, compiler->graph->vertices)
		gx_for_each_vertex(b, compiler->graph->vertices)
			if (compiler->graph->edge[a][b] == edge && compiler->tables[a][b] != NULL)
				compiler->tables[from][vertex] = compiler->tables[a][b];
	if (compiler->tables[from][vertex] == NULL)
		compiler->tables[from][vertex] = gx_edge_table(formula, edge);
	node->edge_weights[depth] = compiler->tables[from][vertex];
	node->weighted = true;
}

static const MemberWeights *
member_weights(Compiler *compiler, int vertex)
{
	GxLocalSum *work = &compiler->work;
	MemberWeights wanted = {compiler->graph->edge[compiler->root][vertex],
							compiler->graph->vertex[vertex], NULL, GX_NO_MASK};

	for (int i = 0; i < compiler->nweights; i++)
		if (compiler->weights[i].edge == wanted.edge &&
			compiler->weights[i].vertex == wanted.vertex)
			return &compiler->weights[i];
	wanted.values = gx_entry_weights(compiler->formula, &work->members, wanted.edge, wanted.vertex);
	if (wanted.values != NULL && work->nmasks < GX_LOCAL_MASKS)
	{
		wanted.mask = (uint8_t) work->nmasks;
		work->masks[work->nmasks++] = wanted.values;
		if (gx_factor_is_boolean(compiler->formula, wanted.edge) &&
			gx_factor_is_boolean(compiler->formula, wanted.vertex))
			wanted.values = NULL;
	}
	compiler->weights[compiler->nweights] = wanted;
	return &compiler->weights[compiler->nweights++];
}

/* The node of a vertex that is adjacent to so many of the chain. */
static GxLocalNode
compile_node(Compiler *compiler, int vertex, int depth)
{
	const MemberWeights *weights = member_weights(compiler, vertex);
	GxLocalNode node = {weights->mask, .copies = 1, .weights = weights->values};

	node.weighted = node.weights != NULL;
	node.earlier = GX_HAS(compiler->dominating, vertex);
	for (int i = 0; i < depth; i++)
		compile_edge(compiler, &node, i, vertex);
	return node;
}

/* Marked vertices go first, then weighted ones, and twins stay together. */
static int
next_vertex(const Compiler *compiler, GxVertexSet open, int previous)
{
	const GxFactorGraph *graph = compiler->graph;
	int best = 0;
	int most = -1;

	for (int i = 0; i < graph->nmarked; i++)
		if (GX_HAS(open, graph->marked[i]))
			return graph->marked[i];
	gx_for_each_vertex(vertex, open)
	{
		int score = 64 * gx_popcount(gx_factor_neighbours(graph, (int) vertex)) +
					32 * gx_are_twins(&compiler->coloring, previous, (int) vertex);

		gx_for_each_vertex(other, graph->vertices)
			score += !gx_factor_is_boolean(compiler->formula, vertex == other
																  ? graph->vertex[vertex]
																  : graph->edge[vertex][other]);
		if (score > most)
		{
			most = score;
			best = (int) vertex;
		}
	}
	return best;
}

static void
compile_leaves(Compiler *compiler, GxLocalRole *role, GxVertexSet open)
{
	while (open != 0)
	{
		int vertex = gx_lowest_bit(open);
		bool beside = compiler->graph->edge[compiler->chain[1]][vertex] == GX_NO_EDGE;
		GxLocalNode *leaf = &role->leaves[role->nleaves++];

		*leaf = compile_node(compiler, vertex, beside ? 1 : role->depth);
		leaf->beside = beside;
		open &= open - 1;
		gx_for_each_vertex(twin, open)
			if (gx_are_twins(&compiler->coloring, vertex, (int) twin))
			{
				leaf->copies++;
				open &= ~GX_ONLY(twin);
			}
	}
}

static GxLocalOutput
output_of(const Compiler *compiler)
{
	const GxFactorGraph *graph = compiler->graph;

	if (compiler->outer || graph->nmarked == 0)
		return GX_OUTPUT_TOTAL;
	if (graph->nmarked == 1)
		return graph->marked[0] == compiler->root ? GX_OUTPUT_ROOT : GX_OUTPUT_FIRST;
	return graph->marked[0] == compiler->root	? GX_OUTPUT_FROM_ROOT
		   : graph->marked[1] == compiler->root ? GX_OUTPUT_TO_ROOT
												: GX_OUTPUT_FIRST_EDGE;
}

static int
counted_leaf(const GxLocalRole *role)
{
	int counted = GX_COUNT_CHAIN;

	if (role->depth > 2 || role->chain[1].weighted || role->output == GX_OUTPUT_FIRST_EDGE)
		return GX_COUNT_NOTHING;
	for (int i = 0; i < role->nleaves; i++)
	{
		const GxLocalNode *leaf = &role->leaves[i];

		if (leaf->beside)
			continue;
		if (counted >= 0 || leaf->weighted || leaf->copies > 2)
			return GX_COUNT_NOTHING;
		counted = i;
	}
	return counted;
}

static void
compile_role(Compiler *compiler, int root, uint32_t times)
{
	const GxFactorGraph *graph = compiler->graph;
	GxLocalRole *role = &compiler->work.roles[compiler->work.nroles++];
	GxVertexSet open = graph->vertices & ~GX_ONLY(root);
	int length = compiler->outer ? 2 : gx_popcount(open & compiler->dominating);
	uint32_t twins = 1;

	compiler->root = root;
	*role = (GxLocalRole){times, output_of(compiler), .total = compiler->total};
	role->weights = gx_vertex_weights(compiler->formula, graph->vertex[root]);

	/* A clique's last vertex is its leaf. */
	role->depth = compiler->dominating == graph->vertices ? GX_MAX(length - 1, 2) : length;
	for (int depth = 0, previous = root; depth < length; depth++)
	{
		int vertex = next_vertex(compiler, open, previous);
		GxLocalNode *node =
			depth < role->depth ? &role->chain[depth] : &role->leaves[role->nleaves++];

		if (compiler->outer && depth == 0)
			*node = (GxLocalNode){
				GX_NO_MASK, .weights = gx_vertex_weights(compiler->formula, graph->vertex[vertex])};
		else
			*node = compile_node(compiler, vertex, depth);
		node->descends =
			!compiler->outer && depth > 0 && gx_are_twins(&compiler->coloring, previous, vertex);
		twins = node->descends ? twins + 1 : 1;
		role->times *= twins;
		if (depth < role->depth)
			compiler->chain[depth] = (uint8_t) vertex;
		open &= ~GX_ONLY(vertex);
		previous = vertex;
	}
	compile_leaves(compiler, role, open);
	role->counted = counted_leaf(role);
}

/* With both_ways, the high half has the planes of each entry's reverse. */
static const uint8_t *
types_of(GxFormula *formula, const GxAdjacency *lists, const GxFactor *planes, uint32_t count,
		 bool both_ways)
{
	uint8_t *types;

	if (count == 0 || (count == 1 && planes[0] == GX_ONE))
		return NULL;
	types = gx_csr_zeros(gx_formula_device(formula), lists->entries);
	for (int plane = 0; plane < (int) count; plane++)
	{
		gx_set_types(formula, lists, planes[plane], types, plane);
		if (both_ways)
			gx_set_types(formula, lists, gx_factor_reverse(formula, planes[plane]), types,
						 GX_LOCAL_PLANES + plane);
	}
	return types;
}

/* Roots go by classes of their degree, so that the many small ones take little space each. */
static void
launch(const GxFormula *formula, GxLocalSum *work)
{
	const uint32_t *levels = work->members.level_start;
	uint32_t longest = work->members.max_degree;

	for (work->floor = 0; work->floor < longest; work->floor = work->capacity)
	{
		uint32_t words;
		GxTeams teams;

		work->capacity = work->floor == 0	 ? GX_WARP_TASK
						 : work->floor < 256 ? 4 * work->floor
											 : 2 * work->floor;
		work->tasks = work->floor == 0 ? (GxRange){levels[GX_LEVEL_WARP], levels[GX_LEVELS]}
									   : (GxRange){0, levels[GX_LEVEL_WARP]};
		words = GX_CEIL_DIV(GX_MIN(work->capacity, longest), 32);
		teams.count = work->tasks.end - work->tasks.begin;
		teams.threads =
			GX_MIN(work->outer_planes > 0 ? 2 * work->capacity : work->capacity / 2, 512);
		teams.space = gx_local_words(work, words) +
					  work->outer_planes * GX_MAX(32 * words, WINDOW_WORDS * teams.threads);
		work->space = (uint32_t) teams.space;
		gx_run_teams(formula, work->roles->depth > 2 ? GX_STEP_sum_deeply : GX_STEP_sum_locally,
					 work, teams);
	}
}

static void
compile_sum(Compiler *compiler, GxFactor factor, GxTotal *total)
{
	const GxFormula *formula = compiler->formula;
	const GxFactorGraph *graph = compiler->graph = formula->nodes[factor].graph;

	compiler->total = total;
	compiler->outer = formula->nodes[factor].kind == GX_SUM_PAIR;
	compiler->dominating = compiler->outer ? 0 : gx_dominating_vertices(graph);
	compiler->work.members =
		*(compiler->dominating == graph->vertices ? formula->oriented : formula->either);
	gx_color_factors(&compiler->coloring, graph);
	if (compiler->outer)
		compile_role(compiler, graph->marked[0], 1);
	for (GxVertexSet open = compiler->dominating; open != 0;)
	{
		GxVertexSet orbit = gx_orbit(&compiler->coloring, 0, gx_lowest_bit(open), NULL);

		compile_role(compiler, gx_lowest_bit(open), (uint32_t) gx_popcount(orbit));
		open &= ~orbit;
	}
}

void
gx_sum_locally(GxFormula *formula, const GxFactor *factors, GxTotal *const *totals, int count,
			   uint64_t *values)
{
	Compiler *compiler = GX_NEW_ZERO(Compiler, 1);
	const GxAdjacency *oriented = formula->oriented;
	GxLocalSum *work = &compiler->work;

	compiler->formula = formula;
	for (int i = 0; i < count; i++)
		compile_sum(compiler, factors[i], totals[i]);
	work->oriented = (GxMatrix){oriented->offsets, oriented->neighbours};
	work->core = *gx_csr_core(formula->run->csr, oriented, true);
	work->output = values;
	work->types = types_of(formula, oriented, compiler->planes, work->nplanes, true);
	work->outer_types =
		types_of(formula, formula->either, compiler->outer_planes, work->outer_planes, false);
	launch(formula, work);
	gx_free(compiler);
}
