/*
 * local.c
 *	  Compiles a dense factor graph into roles (planes.h), and launches them.
 *
 * The root is the last by number of the vertices that are adjacent to all others, and so has the
 * fewest neighbours. Each of those vertices is a role, but symmetric ones share theirs.
 */
#include "core/graph/factor/device.h"

#define MAX_MEMBER_WEIGHTS (GX_LOCAL_ROLES * (GX_LOCAL_DEPTH + GX_LOCAL_LEAVES))

/* In words for each thread: the least space for outer rows, and what fills a multiprocessor. */
#define WINDOW_WORDS ((size_t) 32)
#define THREAD_WORDS ((size_t) 36)

#define MOST_THREADS 512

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
	for (int i = compiler->outer ? 1 : 0; i < depth; i++)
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

		/* Of a pair's centres that are otherwise alike, the best has the fewest candidates. */
		score = 4 * score + (compiler->outer ? 2 * (graph->vertex[vertex] != GX_ONE) +
												   (graph->edge[compiler->root][vertex] != GX_ONE)
											 : 0);
		if (score > most)
		{
			most = score;
			best = (int) vertex;
		}
	}
	return best;
}

/* Finds or adds the plane from outer vertices to the members that a leaf allows. */
static uint8_t
outer_plane_of(Compiler *compiler, int vertex, uint8_t mask)
{
	GxLocalSum *work = &compiler->work;
	GxFactor edge = compiler->graph->edge[vertex][compiler->chain[0]];

	for (uint32_t i = 0; i < work->outer_planes; i++)
		if (compiler->outer_planes[i] == edge && work->outer_masks[i] == mask)
			return (uint8_t) i;
	compiler->outer_planes[work->outer_planes] = edge;
	work->outer_masks[work->outer_planes] = mask;
	return (uint8_t) work->outer_planes++;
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
		if (compiler->outer)
			leaf->planes[0] = outer_plane_of(compiler, vertex, leaf->mask);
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

/* The steps count up to two copies of one leaf below a chain, and two leaves of a pair. */
static bool
is_counted(const Compiler *compiler, const GxLocalRole *role)
{
	int copies = 0;

	for (int i = 0; i < role->nleaves; i++)
	{
		if (role->leaves[i].weighted)
			return false;
		copies += role->leaves[i].copies;
	}
	if (compiler->outer)
		return copies == 2;
	for (int i = 1; i < role->depth; i++)
		if (role->chain[i].weighted)
			return false;
	return role->nleaves <= 1 && copies <= 2 && role->output != GX_OUTPUT_FIRST_EDGE;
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
	*role = (GxLocalRole){times, output_of(compiler)};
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
	role->counted = is_counted(compiler, role);
}

static GxTeams
teams_for_class(GxLocalSum *work)
{
	uint32_t members = GX_MIN(work->capacity, work->members.max_degree);
	size_t words = GX_CEIL_DIV(members, 32);
	GxTeams teams = {work->tasks.end - work->tasks.begin, GX_WARP_TASK / 2};

	work->most_rows = GX_MIN(work->most_rows, members);
	teams.space = gx_local_words(work, words, work->most_rows);
	if (work->outer_planes > 0)
	{
		size_t window;

		teams.threads = GX_MIN(work->capacity, MOST_THREADS);
		window = GX_MAX(32 * words * work->outer_planes, WINDOW_WORDS * teams.threads);
		teams.space += gx_window_words(words) + window;
	}
	else if (work->capacity > GX_WARP_TASK)
	{
		teams.threads = work->roles->depth > 2 ? 256 : 128;
		while (teams.threads < MOST_THREADS && teams.space > THREAD_WORDS * teams.threads)
			teams.threads *= 2;
	}
	work->space = (uint32_t) teams.space;
	return teams;
}

/* Roots go by classes of their degree, so that the many small ones take little space each. */
static void
launch(const GxFormula *formula, GxLocalSum *work)
{
	const uint32_t *levels = work->members.level_start;
	bool outer = work->outer_planes > 0;
	GxTeamStep step = outer					   ? GX_STEP_sum_pairs
					  : work->roles->depth > 2 ? GX_STEP_sum_deeply
											   : GX_STEP_sum_locally;

	/* A launch of their own would leave a few roots of up to 512 members running alone. */
	uint32_t second = !outer && work->members.max_degree <= 512 ? 512 : 256;

	/* The vertices of a clique differ, so a root with fewer members has none. */
	work->floor = outer ? 0 : work->roles->depth - (work->roles->nleaves == 0);
	for (; work->floor < work->members.max_degree; work->floor = work->capacity)
	{
		bool first = work->floor < GX_WARP_TASK;

		work->capacity = first ? GX_WARP_TASK : GX_MAX(2 * work->floor, second);
		work->tasks = first ? (GxRange){levels[GX_LEVEL_WARP], levels[GX_LEVELS]}
							: (GxRange){0, levels[GX_LEVEL_WARP]};
		work->most_rows = (outer ? formula->either : formula->oriented)->max_degree;
		gx_run_teams(formula, step, work, teams_for_class(work));
	}
}

static void
compile_pair(Compiler *compiler, GxTotal *const *squares)
{
	const GxFactorGraph *graph = compiler->graph;
	GxLocalSum *work = &compiler->work;

	compile_role(compiler, graph->marked[0], 1);
	compiler->outer_planes[work->outer_planes] =
		graph->edge[compiler->chain[1]][compiler->chain[0]];
	work->outer_types = gx_entry_types(compiler->formula, &work->members, compiler->outer_planes,
									   work->outer_planes + 1, false);
	for (int i = 0; i < 2 && squares != NULL; i++)
		work->squares[i] = squares[work->roles->leaves[i].beside ? 0 : 1];
}

void
gx_sum_locally(GxFormula *formula, GxFactor factor, GxTotal *total, uint64_t *values,
			   GxTotal *const *squares)
{
	Compiler *compiler = GX_NEW_ZERO(Compiler, 1);
	const GxFactorGraph *graph = compiler->graph = formula->nodes[factor].graph;
	const GxAdjacency *oriented = formula->oriented;
	GxLocalSum *work = &compiler->work;

	compiler->formula = formula;
	compiler->outer = formula->nodes[factor].kind == GX_SUM_PAIR;
	compiler->dominating = compiler->outer ? 0 : gx_dominating_vertices(graph);
	work->members = *(compiler->dominating == graph->vertices ? oriented : formula->either);
	gx_color_factors(&compiler->coloring, graph);
	if (compiler->outer)
		compile_pair(compiler, squares);
	for (GxVertexSet open = compiler->dominating; open != 0;)
	{
		GxVertexSet orbit = gx_orbit(&compiler->coloring, 0, gx_lowest_bit(open), NULL);

		compile_role(compiler, gx_lowest_bit(open), (uint32_t) gx_popcount(orbit));
		open &= ~orbit;
	}
	work->oriented = (GxMatrix){oriented->offsets, oriented->neighbours};
	work->core = *gx_csr_core(formula->run->csr, oriented, true);
	work->total = total;
	work->output = values;
	work->types = gx_entry_types(formula, oriented, compiler->planes, work->nplanes, true);
	launch(formula, work);
	gx_free(compiler);
}
