/*
 * walks.c
 *	  Compiles a tree and its root into the stages of walks.h, and runs them for all roots.
 *
 * Walks go from the tree's leaves, which are adjacent to the root, to its centre. So they stay
 * short, and reach few vertices. Branches that are alike share their stages.
 */
#include "core/graph/factor/device.h"

#define MAX_STAGES (2 * GX_FACTOR_VERTICES)

/* Of roots, in one launch on the GPU. */
#define MAX_GROUPS 8
#define STARTING_TEAMS 1024

typedef struct Side
{
	GxFactor back; /* GX_NO_EDGE if the stage ends at the same vertex. Those sides come first */
	uint16_t stage;
} Side;

typedef struct Stage
{
	GxFactor edges[2]; /* of one that starts walks */
	GxFactor middle;
	GxFactor end; /* of the vertex that any stage ends at */
	int nsides;
	Side sides[GX_MAX_SIDES];
} Stage;

typedef struct Compiler
{
	GxFormula *formula;
	const GxFactorGraph *graph;
	int root;
	int nstages;
	Stage stages[MAX_STAGES]; /* each after those that it reads */
	GxWalks work[MAX_STAGES];
} Compiler;

static uint16_t
number_of(Compiler *compiler, const Stage *stage)
{
	int number = 0;

	while (number < compiler->nstages &&
		   memcmp(&compiler->stages[number], stage, sizeof(Stage)) != 0)
		number++;
	compiler->stages[number] = *stage;
	compiler->nstages = GX_MAX(compiler->nstages, number + 1);
	return (uint16_t) number;
}

static void
add_side(Stage *stage, Side side)
{
	int place = stage->nsides++;

	for (; place > 0 && (stage->sides[place - 1].back << 8 | stage->sides[place - 1].stage) >
							(side.back << 8 | side.stage);
		 place--)
		stage->sides[place] = stage->sides[place - 1];
	stage->sides[place] = side;
}

/* The first walks to start toward a vertex take its factor with them. */
static void
add_start(Compiler *compiler, Stage *stage, Stage start)
{
	start.end = stage->end;
	stage->end = GX_ONE;
	add_side(stage, (Side){GX_NO_EDGE, number_of(compiler, &start)});
}

/* The stage of a vertex of the tree, without its branch to the parent. */
static Stage
compile_vertex(Compiler *compiler, int vertex, int parent)
{
	const GxFactorGraph *graph = compiler->graph;
	const GxFactor *from_root = graph->edge[compiler->root];
	GxVertexSet others = ~GX_ONLY(compiler->root) & ~GX_ONLY(parent);
	Stage stage = {.end = graph->vertex[vertex]};

	if (from_root[vertex] != GX_NO_EDGE)
		add_start(compiler, &stage, (Stage){{from_root[vertex]}});
	gx_for_each_vertex(child, gx_factor_neighbours(graph, vertex) & others)
	{
		Stage below;

		if (gx_factor_neighbours(graph, (int) child) == (GX_ONLY(compiler->root) | GX_ONLY(vertex)))
		{
			add_start(
				compiler, &stage,
				(Stage){{from_root[child], graph->edge[child][vertex]}, graph->vertex[child]});
			continue;
		}
		below = compile_vertex(compiler, (int) child, vertex);
		add_side(&stage, (Side){graph->edge[vertex][child],
								below.nsides == 1 && below.sides[0].back == GX_NO_EDGE
									? below.sides[0].stage
									: number_of(compiler, &below)});
	}
	return stage;
}

/* Strips the tree's leaves until one or two vertices are left, and takes the better connected. */
static int
centre_of(const GxFactorGraph *graph, GxVertexSet tree)
{
	int centre;

	while (gx_popcount(tree) > 2)
	{
		GxVertexSet before = tree;

		gx_for_each_vertex(vertex, before)
			if (gx_popcount(gx_factor_neighbours(graph, (int) vertex) & before) == 1)
				tree &= ~GX_ONLY(vertex);
	}
	centre = gx_lowest_bit(tree);
	gx_for_each_vertex(vertex, tree)
		if (gx_popcount(gx_factor_neighbours(graph, (int) vertex)) >
			gx_popcount(gx_factor_neighbours(graph, centre)))
			centre = (int) vertex;
	return centre;
}

static GxMatrix
matrix_of(GxFormula *formula, GxFactor edge, GxFactor target)
{
	const GxAdjacency *lists;

	if (edge == GX_NO_EDGE)
		return (GxMatrix){NULL};
	lists = gx_lists_of_factor(formula, &edge);
	return (GxMatrix){lists->offsets, lists->neighbours,
					  gx_entry_weights(formula, lists, edge, target)};
}

static void
open_stage(Compiler *compiler, const Stage *stage, GxWalks *work)
{
	GxFormula *formula = compiler->formula;

	work->first_edges = matrix_of(formula, stage->edges[0],
								  stage->edges[1] != GX_NO_EDGE ? stage->middle : stage->end);
	work->second_edges = matrix_of(formula, stage->edges[1], stage->end);
	if (stage->nsides > 0)
		work->weights = gx_vertex_weights(formula, stage->end);
	for (const Side *side = stage->sides; side < stage->sides + stage->nsides; side++)
		if (side > stage->sides && side[-1].back == side->back && side[-1].stage == side->stage)
			work->sides[work->nsides - 1].copies++;
		else
			work->sides[work->nsides++] = (GxWalkSide){compiler->work[side->stage].next,
													   matrix_of(formula, side->back, GX_ONE), 1};
}

/* Whether the last stage joins two like frontiers by an edge that gives the same either way. */
static bool
is_mirrored(const Stage *last)
{
	return last->nsides == 2 && last->end == GX_ONE && last->sides[0].back == GX_NO_EDGE &&
		   last->sides[1].back == GX_ONE && last->sides[0].stage == last->sides[1].stage;
}

static void
open_stages(Compiler *compiler, GxWalks common, size_t rows, uint64_t *values)
{
	const GxAdjacency *oriented = compiler->formula->oriented;
	GxCsrDevice *device = gx_formula_device(compiler->formula);
	GxWalks *last = &compiler->work[compiler->nstages - 1];

	for (int i = 0; i < compiler->nstages; i++)
	{
		GxWalks *work = &compiler->work[i];

		*work = common;
		open_stage(compiler, &compiler->stages[i], work);
		if (work != last)
			work->next =
				(GxWalkEnds){gx_csr_zeros(device, rows * GX_GROUP_ROOTS * sizeof(uint64_t)),
							 gx_csr_zeros(device, rows)};
	}
	last->by_root = values;
	if (is_mirrored(&compiler->stages[compiler->nstages - 1]))
	{
		last->sides[1].back = (GxMatrix){oriented->offsets, oriented->neighbours};
		last->times = 2;
	}
}

static void
run_stage(const GxFormula *formula, GxWalks work, GxRange roots)
{
	GxTeams teams = {GX_MIN(formula->either->entries / 8 + 1, STARTING_TEAMS), GX_TEAM_THREADS};

	work.roots = roots;
	if (work.nsides > 0)
		teams.count = GX_CEIL_DIV(gx_walk_batches(&work), GX_TEAM_THREADS / 32);
	gx_run_teams(formula, work.nsides > 0 ? GX_STEP_meet_walks : GX_STEP_start_walks, &work, teams);
}

static void
run_roots(const Compiler *compiler, GxRange roots)
{
	gx_check_cancel();
	for (int i = 0; i < compiler->nstages; i++)
		run_stage(compiler->formula, compiler->work[i], roots);
	for (const GxWalks *work = compiler->work; work->by_root == NULL; work++)
		run_stage(compiler->formula,
				  (GxWalks){work->vertices, .anchored = work->anchored, .nsides = 1,
							.sides = {{work->next}}, .next = work->next},
				  roots);
}

void
gx_sum_walks(GxFormula *formula, const GxFactorGraph *graph, bool anchored, uint64_t *values)
{
	Compiler *compiler = GX_NEW_ZERO(Compiler, 1);
	uint32_t vertices = formula->vertices;
	int root = graph->marked[0];
	double groups = 1;
	uint32_t at_once;
	Stage last;

	compiler->formula = formula;
	compiler->graph = graph;
	compiler->root = root;
	last = compile_vertex(compiler, centre_of(graph, graph->vertices & ~GX_ONLY(root)), root);
	compiler->stages[compiler->nstages++] = last;
	if (gx_formula_device(formula)->gpu)
		groups = gx_formula_room(formula) / 2 / compiler->nstages / gx_frontier_bytes(vertices);
	groups = GX_MIN(groups, GX_MIN(MAX_GROUPS, GX_CEIL_DIV(vertices, GX_GROUP_ROOTS)));
	at_once = GX_MAX((uint32_t) groups, 1) * GX_GROUP_ROOTS;
	open_stages(compiler, (GxWalks){vertices, .anchored = anchored, .times = 1},
				(size_t) (at_once / GX_GROUP_ROOTS) * vertices, values);
	for (uint32_t first = 0; first < vertices; first += at_once)
		run_roots(compiler, (GxRange){first, GX_MIN(first + at_once, vertices)});
	gx_free(compiler);
}
