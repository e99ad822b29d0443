/*
 * walks.h
 *	  Sums a factor graph that is a tree without its root, such as a cycle, by walks that meet.
 *
 * The walks from a group of consecutive roots go on together, as in multi-source breadth-first
 * search: a vertex has a row with a cell for each root, and a flag if any walk has reached it. The
 * first two edges are pushed, since they reach few vertices. Each further one is a product of a
 * sparse and a dense matrix, in which a warp owns a row and a lane some roots. Bound by the cache.
 */
#ifndef GX_CORE_GRAPH_FACTOR_WALKS_H
#define GX_CORE_GRAPH_FACTOR_WALKS_H

#include "core/graph/factor/matrix.h"

#define GX_GROUP_ROOTS 64
#define GX_LANE_ROOTS (GX_GROUP_ROOTS / GX_LANES)

#define GX_MAX_SIDES GX_FACTOR_VERTICES

/* The walks of some length that end at each vertex, by group and then by vertex. */
typedef struct GxWalkEnds
{
	uint64_t *cells;
	uint8_t *reached;
} GxWalkEnds;

/* A frontier, or the one that follows from it. */
typedef struct GxWalkSide
{
	GxWalkEnds frontier;
	GxMatrix back; /* unless it has no offsets, from a vertex to those before it on the walks */
	int copies;
} GxWalkSide;

/* One stage. It starts walks, or multiplies the sides that meet at a vertex of the tree. */
typedef struct GxWalks
{
	uint32_t vertices;
	GxRange roots; /* of some groups */
	bool anchored; /* walks pass only vertices after their root */
	GxMatrix first_edges;
	GxMatrix second_edges; /* no offsets for walks of one edge */
	int nsides;
	GxWalkSide sides[GX_MAX_SIDES];
	const uint64_t *weights; /* of the vertex that the walks reach; NULL if all are 1 */
	uint32_t times;			 /* 0 to clear the next frontier */
	GxWalkEnds next;
	uint64_t *by_root; /* unless NULL, it gets the sums in place of that */
} GxWalks;

/* Of one frontier, for one group of roots. */
static inline double
gx_frontier_bytes(uint32_t vertices)
{
	return (double) vertices * (GX_GROUP_ROOTS * sizeof(uint64_t) + 1);
}

/* The first vertex that a root's walks may pass. */
GX_INLINE uint32_t
gx_walks_floor(const GxWalks *work, uint32_t root)
{
	return work->anchored ? root + 1 : 0;
}

/* The most that the wedges along one side of a 4-cycle, through one of its vertices, add up to. */
static inline double
gx_largest_tally(const GxFormula *formula, const GxFactorGraph *graph, const uint8_t *cycle,
				 int middle)
{
	return formula->nodes[graph->edge[cycle[0]][cycle[middle]]].largest *
		   formula->nodes[graph->edge[cycle[2]][cycle[middle]]].largest *
		   formula->nodes[graph->vertex[cycle[middle]]].largest * formula->either->max_degree;
}

/* Whether either side fits the counters of count/wedges.c. */
static inline bool
gx_wedges_can_tally(const GxFormula *formula, const GxFactorGraph *graph, const uint8_t *cycle)
{
	return gx_largest_tally(formula, graph, cycle, 1) < UINT32_MAX ||
		   gx_largest_tally(formula, graph, cycle, 3) < UINT32_MAX;
}

GX_TEAM_INLINE void
gx_add_walks(const GxWalks *work, uint32_t root, uint32_t end, uint64_t walks)
{
	size_t row = (size_t) ((root - work->roots.begin) / GX_GROUP_ROOTS) * work->vertices + end;

	if (walks == 0)
		return;
	work->next.reached[row] = true;
	gx_atomic_add_wide(&work->next.cells[row * GX_GROUP_ROOTS + root % GX_GROUP_ROOTS], walks);
}

/* Fills the next frontier with the walks of one edge or two. A warp owns the first edge. */
GX_TEAM_INLINE void
gx_step_start_walks(const GxWalks *work, const GxTeam *team)
{
	const GxMatrix *first = &work->first_edges;
	const GxMatrix *second = &work->second_edges;
	uint32_t warps = team->size / GX_LANES;

	for (uint32_t near =
			 first->offsets[work->roots.begin] + team->number * warps + team->rank / GX_LANES;
		 near < first->offsets[work->roots.end]; near += team->count * warps)
	{
		uint32_t root =
			gx_lower_bound(first->offsets, work->roots.begin, work->roots.end, near + 1) - 1;
		uint32_t middle = first->neighbours[near];
		uint32_t floor = gx_walks_floor(work, root);
		uint64_t weight = middle >= floor ? gx_weight_at(first->weights, near) : 0;
		uint32_t last;

		if (second->offsets == NULL && gx_lane(team) == 0)
			gx_add_walks(work, root, middle, weight);
		if (second->offsets == NULL || weight == 0)
			continue;

		/* The later vertices are at the end of a list. */
		last = second->offsets[middle + 1];
		for (uint32_t back = gx_lane(team);
			 back < last - second->offsets[middle] && second->neighbours[last - 1 - back] >= floor;
			 back += GX_LANES)
			gx_add_walks(work, root, second->neighbours[last - 1 - back],
						 weight * gx_weight_at(second->weights, last - 1 - back));
	}
}

/* A warp's 32 rows, which lie far apart so that each warp gets some hubs. */
typedef struct GxWalkBatch
{
	size_t rows;	/* the group's first */
	uint32_t root;	/* likewise */
	uint32_t floor; /* of that root */
	uint32_t first;
	uint32_t step;
} GxWalkBatch;

GX_INLINE uint32_t
gx_batches_of_group(const GxWalks *work)
{
	return GX_CEIL_DIV(work->vertices - gx_walks_floor(work, work->roots.begin), 32);
}

GX_INLINE uint32_t
gx_walk_batches(const GxWalks *work)
{
	return gx_batches_of_group(work) *
		   GX_CEIL_DIV(work->roots.end - work->roots.begin, GX_GROUP_ROOTS);
}

GX_TEAM_INLINE GxWalkBatch
gx_walk_batch(const GxWalks *work, uint32_t number)
{
	uint32_t step = gx_batches_of_group(work);
	uint32_t root = work->roots.begin + number / step * GX_GROUP_ROOTS;
	uint32_t floor = gx_walks_floor(work, root);
	GxWalkBatch batch = {(size_t) (number / step) * work->vertices, root, floor,
						 floor + number % step, step};

	return batch;
}

GX_TEAM_INLINE bool
gx_side_reaches(const GxWalkSide *side, const GxWalkBatch *batch, uint32_t vertex)
{
	const uint8_t *reached = side->frontier.reached + batch->rows;
	const GxMatrix *back = &side->back;

	if (back->offsets == NULL)
		return reached[vertex];
	for (uint32_t entry = back->offsets[vertex + 1];
		 entry > back->offsets[vertex] && back->neighbours[entry - 1] >= batch->floor; entry--)
		if (reached[back->neighbours[entry - 1]])
			return true;
	return false;
}

/* A bit for each row of a batch that has a weight, and that all sides have reached. */
GX_TEAM_INLINE uint32_t
gx_reached_rows(const GxWalks *work, const GxTeam *team, const GxWalkBatch *batch)
{
	uint32_t rows = 0;

	for (uint32_t base = 0; base < 32; base += GX_LANES)
	{
		uint32_t vertex = batch->first + (base + gx_lane(team)) * batch->step;
		bool reached = vertex < work->vertices;

		for (int side = 0; side < work->nsides && reached; side++)
			reached = gx_side_reaches(&work->sides[side], batch, vertex);
		rows |= gx_warp_vote(reached && gx_weight_at(work->weights, vertex) != 0) << base;
	}
	return rows;
}

/* Adds the rows of some of the entries before last, a bit for each. */
GX_TEAM_INLINE void
gx_add_rows(const GxMatrix *back, const uint64_t *cells, uint32_t last, uint32_t vertex,
			uint32_t bits, uint64_t *sums)
{
	while (bits != 0)
	{
		GX_UNROLL
		for (int load = 0; load < GX_LOADS; load++)
		{
			uint32_t lane = bits != 0 ? gx_first_bit(bits) : 0;
			const uint64_t *row = cells + (size_t) gx_warp_read(vertex, lane) * GX_GROUP_ROOTS;
			uint64_t weight = bits != 0 ? gx_weight_at(back->weights, last - 1 - lane) : 0;

			for (int i = 0; i < GX_LANE_ROOTS; i++)
				sums[i] += bits != 0 ? weight * row[i] : 0;
			bits &= bits - 1;
		}
	}
}

/* This lane's cells of a side's row. */
GX_TEAM_INLINE void
gx_side_row(const GxTeam *team, const GxWalkSide *side, const GxWalkBatch *batch, uint32_t vertex,
			uint64_t *sums)
{
	const uint64_t *cells =
		side->frontier.cells + batch->rows * GX_GROUP_ROOTS + gx_lane(team) * GX_LANE_ROOTS;
	const GxMatrix *back = &side->back;
	uint32_t begin;

	for (int i = 0; i < GX_LANE_ROOTS; i++)
		sums[i] = back->offsets == NULL ? cells[(size_t) vertex * GX_GROUP_ROOTS + i] : 0;
	if (back->offsets == NULL)
		return;
	begin = back->offsets[vertex];
	for (uint32_t last = back->offsets[vertex + 1];; last -= GX_LANES)
	{
		uint32_t before =
			gx_lane(team) < last - begin ? back->neighbours[last - 1 - gx_lane(team)] : 0;
		bool later = gx_lane(team) < last - begin && before >= batch->floor;

		gx_add_rows(back, cells, last, before,
					gx_warp_vote(later && side->frontier.reached[batch->rows + before]), sums);
		if (gx_warp_vote(!later) != 0)
			break;
	}
}

/* This lane's cells of the product of all sides. */
GX_TEAM_INLINE void
gx_meet_sides(const GxWalks *work, const GxTeam *team, const GxWalkBatch *batch, uint32_t vertex,
			  uint64_t *products)
{
	uint64_t weight = work->times * gx_weight_at(work->weights, vertex);
	uint32_t root = batch->root + gx_lane(team) * GX_LANE_ROOTS;

	for (int i = 0; i < GX_LANE_ROOTS; i++)
		products[i] = vertex >= gx_walks_floor(work, root + i) ? weight : 0;
	for (int side = 0; side < work->nsides && weight != 0; side++)
	{
		uint64_t sums[GX_LANE_ROOTS];

		gx_side_row(team, &work->sides[side], batch, vertex, sums);
		for (int copy = 0; copy < work->sides[side].copies; copy++)
			for (int i = 0; i < GX_LANE_ROOTS; i++)
				products[i] *= sums[i];
	}
}

GX_TEAM_INLINE void
gx_meet_in_batch(const GxWalks *work, const GxTeam *team, GxWalkBatch batch)
{
	uint32_t first = gx_lane(team) * GX_LANE_ROOTS;
	uint64_t totals[GX_LANE_ROOTS] = {0};

	for (uint32_t rows = gx_reached_rows(work, team, &batch); rows != 0; rows &= rows - 1)
	{
		uint32_t vertex = batch.first + gx_first_bit(rows) * batch.step;
		uint64_t products[GX_LANE_ROOTS];

		gx_meet_sides(work, team, &batch, vertex, products);
		for (int i = 0; i < GX_LANE_ROOTS; i++)
			if (work->by_root != NULL)
				totals[i] += products[i];
			else
				work->next.cells[(batch.rows + vertex) * GX_GROUP_ROOTS + first + i] = products[i];
		if (work->by_root == NULL && gx_lane(team) == 0)
			work->next.reached[batch.rows + vertex] = work->times > 0;
	}
	for (int i = 0; i < GX_LANE_ROOTS; i++)
		if (totals[i] != 0)
			gx_atomic_add_wide(&work->by_root[batch.root + first + i], totals[i]);
}

GX_TEAM_INLINE void
gx_step_meet_walks(const GxWalks *work, const GxTeam *team)
{
	uint32_t end = gx_team_share(team, gx_walk_batches(work), 1);

	gx_for_each_warp(number, team, gx_team_share(team, gx_walk_batches(work), 0), end)
		gx_meet_in_batch(work, team, gx_walk_batch(work, number));
}

#endif
