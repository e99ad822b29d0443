/*
 * planes.h
 *	  The neighbourhood of a root as bit matrices, and the sums that are compiled to run on them.
 *
 * A team owns a binding of the root. It finds the edges among the root's neighbours, the members:
 * a plane for each distinct factor of an edge, as in GLumin (Cao et al.). A lane tests one member
 * against 32 hubs in the core, which the L2 cache bounds. A warp reads any other member's list.
 */
#ifndef GX_CORE_GRAPH_FACTOR_PLANES_H
#define GX_CORE_GRAPH_FACTOR_PLANES_H

#include "core/graph/factor/matrix.h"

#define GX_LOCAL_DEPTH 4
#define GX_LOCAL_LEAVES 3
#define GX_LOCAL_ROLES (GX_LOCAL_DEPTH + 2)
#define GX_LOCAL_PLANES 4
#define GX_LOCAL_MASKS 16
#define GX_NO_MASK 0xFF

/* So many words may be read at once, even at the end of the last row. */
#define GX_ROW_CHUNK 8

typedef struct GxLocalNode
{
	uint8_t mask;					/* the members that the root's edge and its own factor allow */
	uint8_t planes[GX_LOCAL_DEPTH]; /* from each vertex of the chain before it */
	bool earlier;					/* it comes before the root */
	bool descends;					/* and before its twin, the previous vertex */
	bool weighted;
	bool beside;			 /* a pair's leaf that is not adjacent to the chain's second vertex */
	uint8_t copies;			 /* of a leaf */
	const uint64_t *weights; /* by entry of the members, or by outer vertex */
	const uint64_t *edge_weights[GX_LOCAL_DEPTH]; /* tables */
} GxLocalNode;

typedef enum GxLocalOutput
{
	GX_OUTPUT_TOTAL,
	GX_OUTPUT_ROOT,
	GX_OUTPUT_FIRST,	 /* the chain's first vertex */
	GX_OUTPUT_FROM_ROOT, /* the edge from the root to that */
	GX_OUTPUT_TO_ROOT,	 /* the same edge, the other way */
	GX_OUTPUT_FIRST_EDGE /* from the chain's first vertex to its second */
} GxLocalOutput;

/* What to sum when the root stands for one vertex of the factor graph. */
typedef struct GxLocalRole
{
	uint32_t times;
	GxLocalOutput output;
	int depth; /* of the chain: at least 2 */
	int nleaves;
	bool counted;			 /* below the chain's first vertex, bits need only be counted */
	const uint64_t *weights; /* by root; NULL if all are 1 */
	GxLocalNode chain[GX_LOCAL_DEPTH];
	GxLocalNode leaves[GX_LOCAL_LEAVES];
} GxLocalRole;

typedef struct GxLocalSum
{
	GxAdjacency members; /* GX_ORIENTED if all come before the root, or else GX_EITHER */
	GxMatrix oriented;
	GxCore core;

	/* By oriented entry, the planes that have the edge. The high half is from the earlier end. */
	const uint8_t *types; /* NULL if the only plane has every edge */
	uint32_t nplanes;
	uint32_t nmasks;
	const uint64_t *masks[GX_LOCAL_MASKS]; /* by entry of the members */
	int nroles;
	GxLocalRole roles[GX_LOCAL_ROLES];

	/* For pairs.h. The bit after the last plane's is for the edge to the chain's second vertex. */
	const uint8_t *outer_types; /* by the members' entry for an outer vertex; NULL if all are set */
	uint32_t outer_planes;
	uint8_t outer_masks[GX_LOCAL_LEAVES]; /* by plane: the members that it has columns for */
	GxTotal *squares[2]; /* unless NULL, each gets the sum with one of two leaves taken twice */

	GxTotal *total;	  /* NULL unless that is the output */
	uint64_t *output; /* zeroed; by vertex, or a table */

	/* One launch takes the roots with more members than floor, and at most capacity. */
	GxRange tasks;
	uint32_t floor;
	uint32_t capacity;
	uint32_t most_rows; /* in a plane of any of those */
	uint32_t space;		/* in words */
} GxLocalSum;

/* One root's members, and where things lie in the team's space. The members are first. */
typedef struct GxNeighbourhood
{
	uint32_t *space;
	uint32_t root;
	uint32_t first; /* the entry of the first member */
	uint32_t count;
	uint32_t rows;	 /* of a plane: for a pair all members, or else those before the root */
	uint32_t words;	 /* in a row */
	uint32_t stride; /* from row to row. It is odd, so that lanes seldom meet in a bank */
	uint32_t masks;
	uint32_t planes;
	uint32_t plane_words;
} GxNeighbourhood;

/* The words up to the end of the planes. Each member has two: its number, and its row of the core.
 */
GX_INLINE size_t
gx_local_words(const GxLocalSum *work, size_t words, size_t rows)
{
	return words * (64 + work->nmasks) + work->nplanes * rows * (words | 1) + GX_ROW_CHUNK;
}

GX_TEAM_INLINE uint32_t *
gx_plane_row(const GxNeighbourhood *around, uint32_t plane, uint32_t row)
{
	return around->space + (around->planes + plane * around->plane_words + row * around->stride);
}

/* NULL for GX_NO_MASK. */
GX_TEAM_INLINE uint32_t *
gx_mask_row(const GxNeighbourhood *around, uint32_t mask)
{
	return mask != GX_NO_MASK ? around->space + (around->masks + mask * around->words) : NULL;
}

GX_TEAM_INLINE bool
gx_mask_allows(const GxNeighbourhood *around, uint32_t mask, uint32_t member)
{
	return mask == GX_NO_MASK || (gx_mask_row(around, mask)[member / 32] >> member % 32 & 1) != 0;
}

/* The probes that a lane has in flight. */
#define GX_PROBES (GX_LANES > 1 ? 8 : 1)

/* A member's edges with some hubs, as a bit for each. */
typedef struct GxHubEdges
{
	uint32_t from_hubs;
	uint32_t to_hubs;
} GxHubEdges;

/* Tests a member against the hubs from one on and before end. The loads go in stages, to overlap.
 */
GX_TEAM_INLINE GxHubEdges
gx_probe_hubs(const GxLocalSum *work, const GxNeighbourhood *around, uint32_t plane,
			  uint32_t column, uint32_t hub, uint32_t end, bool typed)
{
	const uint32_t *starts = around->space + 32 * around->words + hub;
	uint32_t vertex = column < end ? around->space[column] : 0;
	uint32_t bit = 1u << vertex % 32;
	GxHubEdges edges = {0, 0};
	uint32_t words[GX_PROBES];
	uint32_t types[GX_PROBES];

	for (uint32_t i = 0; i < GX_PROBES; i++)
	{
		bool tested = hub + i > column && hub + i < end;
		uint32_t place = tested ? starts[i] + vertex / 32 : 0;

		words[i] = tested ? work->core.bits[place] : 0;
		types[i] = tested && typed ? work->core.entries[place] : 0;
	}
	for (uint32_t i = 0; i < GX_PROBES; i++)
	{
		uint32_t found = (words[i] & bit) != 0 ? ~0u : 0;

		/* A mask, since the CPU could not predict a branch. */
		types[i] =
			found &
			(typed ? work->types[(types[i] + gx_count_bits(words[i] & (bit - 1))) & found] : 0x11);
	}
	for (uint32_t i = 0; i < GX_PROBES; i++)
	{
		edges.from_hubs |= (types[i] >> plane & 1) << i;
		edges.to_hubs |= (types[i] >> (GX_LOCAL_PLANES + plane) & 1) << i;
	}
	return edges;
}

/* A warp finds the edges between a band of 32 hubs and a member for each lane. */
GX_TEAM_INLINE void
gx_probe_band(const GxLocalSum *work, const GxNeighbourhood *around, uint32_t plane, uint32_t band,
			  uint32_t column, uint32_t hubs)
{
	GxHubEdges edges = {0, 0};

	for (uint32_t i = 0; i < GX_MIN(hubs - band * 32, 32); i += GX_PROBES)
	{
		GxHubEdges more =
			work->types != NULL
				? gx_probe_hubs(work, around, plane, column, band * 32 + i, hubs, true)
				: gx_probe_hubs(work, around, 0, column, band * 32 + i, hubs, false);

		edges.from_hubs |= more.from_hubs << i;
		edges.to_hubs |= more.to_hubs << i;
	}
	if (column < around->rows && edges.to_hubs != 0)
		gx_team_set(gx_plane_row(around, plane, column) + band, edges.to_hubs);
	if (band * 32 < around->rows)
		gx_warp_set_column(gx_plane_row(around, plane, band * 32), around->stride, column,
						   edges.from_hubs &
							   GX_FIRST_VERTICES(GX_MIN(around->rows - band * 32, 32)));
}

/* Deals the columns before each band to the warps in turn. */
GX_TEAM_INLINE void
gx_probe_core(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
			  uint32_t hubs)
{
	uint32_t column = team->rank;

	for (uint32_t band = 0; band * 32 < hubs; band++)
	{
		uint32_t end = GX_ROUND_UP(GX_MIN(GX_MIN(band * 32 + 32, hubs), around->rows), GX_LANES);

		for (; column < end; column += team->size)
			for (uint32_t plane = 0; plane < work->nplanes; plane++)
				gx_probe_band(work, around, plane, band, column, hubs);
		column -= end;
	}
}

GX_TEAM_INLINE void
gx_set_planes(const GxNeighbourhood *around, uint32_t planes, uint32_t row, uint32_t column)
{
	for (; planes != 0 && row < around->rows; planes &= planes - 1)
		gx_team_set(gx_plane_row(around, gx_first_bit(planes), row) + column / 32,
					1u << column % 32);
}

/* A few lanes look the oriented list of each other member up among the earlier ones. */
GX_TEAM_INLINE void
gx_scan_lists(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
			  uint32_t first_row)
{
	const uint32_t readers = GX_MIN(GX_LANES, 8);

	for (uint32_t row = first_row + team->rank / readers; row < around->count;
		 row += team->size / readers)
	{
		const uint32_t *offsets = work->oriented.offsets + around->space[row];
		uint32_t last = GX_MIN(row, around->rows) - 1;

		for (uint32_t entry = offsets[0] + team->rank % readers; entry < offsets[1];
			 entry += readers)
		{
			uint32_t vertex = work->oriented.neighbours[entry];
			uint32_t column = gx_lower_bound(around->space, 0, last, vertex);
			uint32_t type;

			if (around->space[column] < vertex)
				break;
			if (around->space[column] > vertex)
				continue;
			type = work->types != NULL ? work->types[entry] : 0x11;
			gx_set_planes(around, type % 16, row, column);
			gx_set_planes(around, type / 16, column, row);
		}
	}
}

GX_TEAM_INLINE void
gx_fill_masks(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around)
{
	for (uint32_t mask = 0; mask < work->nmasks; mask++)
		gx_for_each_thread(i, team, 0, GX_ROUND_UP(around->count, GX_LANES))
		{
			uint32_t bits =
				gx_warp_vote(i < around->count && work->masks[mask][around->first + i] != 0);

			if (gx_lane(team) == 0)
				gx_team_set(gx_mask_row(around, mask) + i / 32, bits << i % 32);
		}
}

GX_TEAM_INLINE void
gx_fill_neighbourhood(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around)
{
	uint32_t *space = around->space;

	gx_for_each_thread(i, team, 0, around->count)
	{
		space[i] = work->members.neighbours[around->first + i];
		space[32 * around->words + i] = gx_core_row(space[i]);
	}
	gx_for_each_thread(i, team, around->masks,
					   (uint32_t) gx_local_words(work, around->words, around->rows))
		space[i] = 0;
	gx_team_sync();
	gx_fill_masks(work, team, around);
	if (work->nplanes > 0)
	{
		uint32_t hubs = gx_lower_bound(space, 0, around->count, work->core.vertices);

		gx_probe_core(work, team, around, hubs);
		gx_scan_lists(work, team, around, GX_MAX(hubs, 1));
	}
	gx_team_sync();
}

/* Fills the planes of the team's next root, from a task on. Returns false if there is none. */
GX_TEAM_INLINE bool
gx_next_root(const GxLocalSum *work, const GxTeam *team, uint32_t *next, GxNeighbourhood *around)
{
	while (work->tasks.begin + *next < work->tasks.end)
	{
		GxTask task = work->members.tasks[work->tasks.begin + *next];
		const uint32_t *oriented = work->oriented.offsets + task.vertex;
		uint32_t count = gx_degree(&work->members, task.vertex);
		uint32_t rows = work->outer_planes > 0 ? count : oriented[1] - oriented[0];
		uint32_t words = GX_CEIL_DIV(count, 32);

		/* A root's first task stands for all of its list. No vertex comes before vertex 0. */
		*next += team->count;
		if (count <= work->floor || count > work->capacity || rows == 0 || task.vertex == 0 ||
			task.begin != work->members.offsets[task.vertex])
			continue;
		if (gx_team_stops(team))
			break;
		*around = (GxNeighbourhood){team->space, task.vertex, task.begin, count,
									rows,		 words,		  words | 1,  64 * words};
		around->planes = around->masks + work->nmasks * words;
		around->plane_words = rows * around->stride;
		gx_fill_neighbourhood(work, team, around);
		return true;
	}
	return false;
}

GX_TEAM_INLINE size_t
gx_local_cell(const GxLocalSum *work, const GxNeighbourhood *around, uint32_t from, uint32_t to)
{
	uint32_t later = around->space[GX_MAX(from, to)];
	uint32_t earlier = around->space[GX_MIN(from, to)];

	return gx_table_cell(later < work->core.vertices
							 ? gx_core_entry(&work->core, gx_core_row(later), earlier)
							 : gx_entry_between(&work->oriented, later, earlier),
						 from < to);
}

/* The factors that a node's bits do not stand for, given the chain's first so many vertices. */
GX_TEAM_INLINE uint64_t
gx_member_weight(const GxLocalSum *work, const GxNeighbourhood *around, const GxLocalNode *node,
				 const uint32_t *bound, int depth, uint32_t member)
{
	uint64_t weight = node->weights != NULL ? node->weights[around->first + member] : 1;

	GX_UNROLL
	for (int i = 0; i < depth; i++)
		if (node->edge_weights[i] != NULL)
			weight *= node->edge_weights[i][gx_local_cell(work, around, bound[i], member)];
	return weight;
}

/* The factors of a member that is bound before any other. */
GX_TEAM_INLINE uint64_t
gx_first_weight(const GxLocalSum *work, const GxNeighbourhood *around, const GxLocalNode *node,
				uint32_t member)
{
	return gx_mask_allows(around, node->mask, member)
			   ? gx_member_weight(work, around, node, NULL, 0, member)
			   : 0;
}

GX_TEAM_INLINE uint64_t
gx_root_weight(const GxNeighbourhood *around, const GxLocalRole *role)
{
	return gx_weight_at(role->weights, around->root);
}

#endif
