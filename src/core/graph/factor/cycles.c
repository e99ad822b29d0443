/*
 * cycles.c
 *	  Sums a cycle whose marked vertex is before all its others: by wedges, or by longer walks.
 */
#include "core/graph/factor/device.h"

#define MAX_WALK (GX_FACTOR_VERTICES / 2)

/* Of roots, in one launch on the GPU. */
#define MAX_GROUPS 8
#define STARTING_TEAMS 1024

/* The factors along one way round a cycle, from its first vertex on. */
typedef struct Side
{
	GxFactor edges[GX_FACTOR_VERTICES];
	GxFactor vertices[GX_FACTOR_VERTICES]; /* that they lead to */
	int stored;							   /* the longest walks that have a frontier */
	GxMatrix matrices[MAX_WALK];
	const uint64_t *weights[MAX_WALK];
	GxWalkEnds frontiers[MAX_WALK]; /* by the last edge, from the second on */
} Side;

static GxWedgeSide
wedge_side(GxFormula *formula, const GxFactorGraph *graph, const uint8_t *cycle, int middle,
		   bool closing)
{
	GxFactor near = graph->edge[cycle[2]][cycle[middle]];
	GxFactor far = graph->edge[cycle[middle]][cycle[0]];
	GxWedgeSide side = {*gx_lists_of_factor(formula, &near), *gx_lists_of_factor(formula, &far)};

	if (side.far.neighbours == formula->either->neighbours)
		side.far = *formula->oriented;
	side.near_weights = gx_entry_weights(formula, &side.near, near, graph->vertex[cycle[middle]]);
	side.far_weights =
		gx_entry_weights(formula, &side.far, far, closing ? graph->vertex[cycle[0]] : GX_ONE);
	return side;
}

void
gx_sum_wedges(GxFormula *formula, const GxFactorGraph *graph, GxTotal *total)
{
	GxCsrDevice *device = gx_formula_device(formula);
	GxWedgeCount work = {.total = total, .size = 2};
	uint8_t cycle[GX_FACTOR_VERTICES + 1];
	int tallied;

	gx_follow_cycle(graph, graph->marked[0], cycle);
	tallied =
		gx_largest_tally(formula, graph, cycle, 1) <= gx_largest_tally(formula, graph, cycle, 3)
			? 1
			: 3;
	work.tallied = wedge_side(formula, graph, cycle, tallied, false);
	work.closing = wedge_side(formula, graph, cycle, 4 - tallied, true);
	work.pivot_weights = gx_vertex_weights(formula, graph->vertex[cycle[2]]);
	device->counters->wedges(device, &work);
}

static GxMatrix
matrix_of(GxFormula *formula, GxFactor edge, GxFactor target)
{
	const GxAdjacency *lists = gx_lists_of_factor(formula, &edge);

	return (GxMatrix){lists->offsets, lists->neighbours,
					  gx_entry_weights(formula, lists, edge, target)};
}

/* The matrix by which a side's walks pull themselves along one of its edges. */
static GxMatrix
matrix_back(GxFormula *formula, const Side *side, int edge)
{
	return matrix_of(formula, gx_factor_reverse(formula, side->edges[edge]), GX_ONE);
}

static void
open_side(GxFormula *formula, Side *side, size_t rows)
{
	GxCsrDevice *device = gx_formula_device(formula);

	for (int i = 0; i < side->stored; i++)
	{
		side->matrices[i] = i < 2 ? matrix_of(formula, side->edges[i], side->vertices[i])
								  : matrix_back(formula, side, i);
		if (i >= 2)
			side->weights[i] = gx_vertex_weights(formula, side->vertices[i]);
		if (i >= 1)
			side->frontiers[i] =
				(GxWalkEnds){gx_csr_zeros(device, rows * GX_GROUP_ROOTS * sizeof(uint64_t)),
							 gx_csr_zeros(device, rows)};
	}
}

static void
run_batches(const GxFormula *formula, GxTeamStep step, const GxWalks *work)
{
	gx_run_teams(
		formula, step, work,
		(GxTeams){GX_CEIL_DIV(gx_row_batches(work), GX_TEAM_THREADS / 32), GX_TEAM_THREADS});
}

/* Fills a side's frontiers for some roots, or clears them again. */
static void
walk(const GxFormula *formula, const Side *side, GxWalks work, bool clear)
{
	work.first_edges = side->matrices[0];
	work.second_edges = side->matrices[1];
	work.times = !clear;
	for (int i = 1; i < side->stored; i++)
	{
		work.next = side->frontiers[i];
		work.weights = side->weights[i];
		work.sides[0] = clear ? (GxWalkSide){work.next}
							  : (GxWalkSide){side->frontiers[i - 1], side->matrices[i]};
		if (i == 1 && !clear)
			gx_run_teams(formula, GX_STEP_start_walks, &work,
						 (GxTeams){GX_MIN(formula->either->entries / 8 + 1, STARTING_TEAMS),
								   GX_TEAM_THREADS});
		else
			run_batches(formula, GX_STEP_extend_walks, &work);
	}
}

static bool
agree(const Side *sides, int edges)
{
	return memcmp(sides[0].edges, sides[1].edges, edges * sizeof(GxFactor)) == 0 &&
		   memcmp(sides[0].vertices, sides[1].vertices, edges * sizeof(GxFactor)) == 0;
}

/*
 * The stored walks of both sides leave one edge of an odd cycle between them, and two of an even
 * one. Those of a 4-cycle would be too short, so they meet, and the second has no last weight.
 */
static void
plan_meeting(GxFormula *formula, const Side *sides, const Side *second, int length, GxWalks *work)
{
	int stored = sides->stored;
	GxFactor last = sides[1].edges[stored];

	work->sides[0].frontier = sides[0].frontiers[stored - 1];
	work->sides[1].frontier = second->frontiers[stored - 1];
	work->symmetric = length % 2 == 0 && agree(sides, length / 2);
	work->times = 1;
	if (length == 4)
		return;
	if (length % 2 == 0)
	{
		work->sides[0].back = matrix_back(formula, &sides[0], stored);
		work->weights = gx_vertex_weights(formula, sides[0].vertices[stored]);
	}
	if (length % 2 == 1 && second == sides && last == GX_ONE)
	{
		/* The last edge gives the same either way. */
		work->sides[1].back = (GxMatrix){formula->oriented->offsets, formula->oriented->neighbours};
		work->times = 2;
	}
	else if (!work->symmetric)
		work->sides[1].back = matrix_back(formula, &sides[1], stored);
}

void
gx_sum_walks(GxFormula *formula, const GxFactorGraph *graph, uint64_t *values)
{
	GxWalks work = {formula->oriented->vertices, .by_root = values};
	uint8_t cycle[GX_FACTOR_VERTICES + 1];
	int length = gx_follow_cycle(graph, graph->marked[0], cycle);
	Side sides[2] = {{.stored = GX_MAX((length - 1) / 2, 2)}, {.stored = sides[0].stored}};
	double room = gx_formula_room(formula) / 2 / gx_frontier_bytes(work.vertices, length);
	uint32_t groups = gx_formula_device(formula)->gpu ? (uint32_t) GX_MIN(room, MAX_GROUPS) : 1;
	int nsides;

	for (int i = 0; i < length; i++)
	{
		sides[0].edges[i] = graph->edge[cycle[i]][cycle[i + 1]];
		sides[0].vertices[i] = graph->vertex[cycle[i + 1]];
		sides[1].edges[i] = graph->edge[cycle[length - i]][cycle[length - i - 1]];
		sides[1].vertices[i] =
			length == 4 && i == 1 ? GX_ONE : graph->vertex[cycle[length - i - 1]];
	}
	groups = GX_MAX(GX_MIN(groups, GX_CEIL_DIV(work.vertices, GX_GROUP_ROOTS)), 1);
	nsides = agree(sides, sides->stored) ? 1 : 2;
	for (int side = 0; side < nsides; side++)
		open_side(formula, &sides[side], (size_t) groups * work.vertices);
	plan_meeting(formula, sides, &sides[nsides - 1], length, &work);
	while (work.roots.end < work.vertices)
	{
		gx_check_cancel();
		work.roots.begin = work.roots.end;
		work.roots.end = GX_MIN(work.roots.begin + groups * GX_GROUP_ROOTS, work.vertices);
		for (int side = 0; side < nsides; side++)
			walk(formula, &sides[side], work, false);
		run_batches(formula, GX_STEP_meet_walks, &work);
		for (int side = 0; side < nsides; side++)
			walk(formula, &sides[side], work, true);
	}
}
