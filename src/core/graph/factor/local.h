/*
 * local.h
 *	  Sums a dense factor graph in the neighbourhood of one of its vertices, the root.
 *
 * A team owns a binding of the root. It finds the edges among the root's neighbours, the members,
 * as square bit matrices: a plane for each distinct factor of an edge, as in GLumin (Cao et al.).
 * A thread then owns a row and some of its words. It binds a chain of vertices to the bits that
 * its rows have in common, and counts the leaves' candidates without binding them. Bound by the
 * population counts, and by lanes whose words have fewer bits than their neighbours'.
 *
 * The chain's first vertex may instead be outer: any vertex before the root, and not only a member.
 * The rows of those are made from the root's wedges, a window of vertex numbers at a time.
 */
#ifndef GX_CORE_GRAPH_FACTOR_LOCAL_H
#define GX_CORE_GRAPH_FACTOR_LOCAL_H

#include "core/graph/factor/matrix.h"

#define GX_LOCAL_DEPTH 4
#define GX_LOCAL_LEAVES 3
#define GX_LOCAL_ROLES (GX_LOCAL_DEPTH + 2)
#define GX_LOCAL_PLANES 4
#define GX_LOCAL_MASKS 16
#define GX_NO_MASK 0xFF

typedef struct GxLocalNode
{
	uint8_t mask;					/* the members that the root's edge and its own factor allow */
	uint8_t planes[GX_LOCAL_DEPTH]; /* from each vertex of the chain before it */
	bool earlier;					/* it comes before the root */
	bool descends;					/* and before its twin, the previous vertex */
	bool weighted;
	bool beside;			 /* a leaf that is adjacent to the chain's first vertex alone */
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

#define GX_COUNT_NOTHING (-1)
#define GX_COUNT_CHAIN (-2) /* its second vertex has no weight, and nothing below it */

/* What to sum when the root stands for one vertex of the factor graph. */
typedef struct GxLocalRole
{
	uint32_t times;
	GxLocalOutput output;
	int depth; /* of the chain: at least 2 */
	int nleaves;
	int counted; /* the leaf whose bits are all there is below a chain of 2, or one of the above */
	GxTotal *total;			 /* NULL unless that is the output */
	const uint64_t *weights; /* by root; NULL if all are 1 */
	GxLocalNode chain[GX_LOCAL_DEPTH];
	GxLocalNode leaves[GX_LOCAL_LEAVES];
} GxLocalRole;

typedef struct GxLocalSum
{
	GxAdjacency members; /* GX_ORIENTED if all come before the root, or else GX_EITHER */
	GxMatrix oriented;
	GxCore core;

	/* By oriented entry, the planes that have the edge; from the earlier vertex in the high half.
	 */
	const uint8_t *types; /* NULL if the only plane has every edge */
	uint32_t nplanes;
	const uint8_t *outer_types; /* likewise, by the members' entry for an outer vertex */
	uint32_t outer_planes;
	uint32_t nmasks;
	const uint64_t *masks[GX_LOCAL_MASKS]; /* by entry of the members */
	int nroles;
	GxLocalRole roles[GX_LOCAL_ROLES];

	uint64_t *output; /* zeroed; by vertex, or a table */

	/* One launch takes the roots with more members than floor, and at most capacity. */
	GxRange tasks;
	uint32_t floor;
	uint32_t capacity;
	uint32_t space; /* in words */
} GxLocalSum;

/* One root's members, and where things lie in the team's space. The members are first. */
typedef struct GxNeighbourhood
{
	uint32_t *space;
	bool deep; /* chains may be longer than 2. A constant, which spares short ones registers */
	uint32_t root;
	uint32_t first; /* the entry of the first member */
	uint32_t count;
	uint32_t earlier; /* members before the root */
	uint32_t words;	  /* in a row */
	uint32_t masks;
	uint32_t planes;
	uint32_t plane_words;

	/* The planes with the rows of the chain's first vertex. */
	uint32_t first_planes;
	uint32_t first_plane_words;
	uint32_t first_row; /* the outer vertex of row 0 */
} GxNeighbourhood;

/* The words before the outer planes. Their cursors lie after the members. */
GX_INLINE size_t
gx_local_words(const GxLocalSum *work, size_t words)
{
	return words * ((work->outer_planes > 0 ? 64 : 32) + work->nmasks + work->nplanes * 32 * words);
}

/* Rows come in bands of 32 with their words interleaved, so lanes never meet in a bank. */
GX_TEAM_INLINE uint32_t
gx_row_place(const GxNeighbourhood *around, uint32_t row)
{
	return row / 32 * 32 * around->words + row % 32;
}

GX_TEAM_INLINE uint32_t
gx_edge_type(const GxLocalSum *work, uint32_t entry)
{
	return work->types != NULL ? work->types[entry] : 0x11;
}

GX_TEAM_INLINE void
gx_set_planes(const GxNeighbourhood *around, uint32_t start, uint32_t plane_words, uint32_t planes,
			  uint32_t row, uint32_t column)
{
	uint32_t *word = around->space + start + gx_row_place(around, row) + column / 32 * 32;

	for (; planes != 0; planes &= planes - 1)
		gx_team_set(word + gx_first_bit(planes) * plane_words, 1u << column % 32);
}

/* The types of a hub's edges to this lane's columns. The loads go in stages, to overlap. */
GX_TEAM_INLINE void
gx_probe_columns(const GxLocalSum *work, const GxNeighbourhood *around, uint32_t row,
				 uint32_t column, uint32_t *types)
{
	uint32_t start = gx_core_row(around->space[row]);
	uint32_t entries[GX_LOADS];
	uint32_t vertices[GX_LOADS];

	GX_UNROLL
	for (uint32_t i = 0; i < GX_LOADS; i++)
	{
		bool earlier = column + i * GX_LANES < row;

		vertices[i] = earlier ? around->space[column + i * GX_LANES] : 0;
		types[i] = earlier ? work->core.bits[start + vertices[i] / 32] : 0;
		entries[i] =
			earlier && work->types != NULL ? work->core.entries[start + vertices[i] / 32] : 0;
	}
	GX_UNROLL
	for (uint32_t i = 0; i < GX_LOADS; i++)
	{
		uint32_t bit = 1u << vertices[i] % 32;

		types[i] = (types[i] & bit) != 0
					   ? gx_edge_type(work, entries[i] + gx_count_bits(types[i] & (bit - 1)))
					   : 0;
	}
}

/* A warp tests a hub's row of the core against the earlier members. */
GX_TEAM_INLINE void
gx_probe_row(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
			 uint32_t row)
{
	uint32_t *words = around->space + around->planes + gx_row_place(around, row);

	for (uint32_t base = 0; base < row; base += GX_LOADS * GX_LANES)
	{
		uint32_t types[GX_LOADS];

		gx_probe_columns(work, around, row, base + gx_lane(team), types);
		GX_UNROLL
		for (uint32_t i = 0; i < GX_LOADS; i++)
		{
			uint32_t first = base + i * GX_LANES;

			gx_set_planes(around, around->planes, around->plane_words, types[i] / 16,
						  first + gx_lane(team), row);
			for (uint32_t plane = 0; plane < work->nplanes && first < row; plane++)
			{
				uint32_t bits = gx_warp_vote((types[i] >> plane & 1) != 0);

				if (gx_lane(team) == 0 && bits != 0)
					gx_team_set(words + plane * around->plane_words + first - first % 32,
								bits << first % 32);
			}
		}
	}
}

/* A warp looks the oriented list of any other member up among the earlier ones. */
GX_TEAM_INLINE void
gx_scan_row(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around, uint32_t row)
{
	const uint32_t *offsets = work->oriented.offsets + around->space[row];

	for (uint32_t entry = offsets[0] + gx_lane(team); entry < offsets[1]; entry += GX_LANES)
	{
		uint32_t vertex = work->oriented.neighbours[entry];
		uint32_t column = gx_lower_bound(around->space, 0, row, vertex);
		uint32_t type = around->space[column] == vertex ? gx_edge_type(work, entry) : 0;

		gx_set_planes(around, around->planes, around->plane_words, type % 16, row, column);
		gx_set_planes(around, around->planes, around->plane_words, type / 16, column, row);
	}
}

GX_TEAM_INLINE void
gx_fill_neighbourhood(const GxLocalSum *work, const GxTeam *team, GxNeighbourhood *around)
{
	uint32_t *space = around->space;

	gx_for_each_thread(i, team, 0, around->count)
		space[i] = work->members.neighbours[around->first + i];
	gx_for_each_thread(i, team, around->masks, (uint32_t) gx_local_words(work, around->words))
		space[i] = 0;
	gx_team_sync();
	around->earlier = gx_lower_bound(space, 0, around->count, around->root);
	for (uint32_t mask = 0; mask < work->nmasks; mask++)
		gx_for_each_thread(i, team, 0, around->count)
			if (work->masks[mask][around->first + i] != 0)
				gx_team_set(&space[around->masks + mask * around->words + i / 32], 1u << i % 32);
	gx_for_each_warp(row, team, 1, work->nplanes > 0 ? around->count : 0)
	{
		if (space[row] < work->core.vertices)
			gx_probe_row(work, team, around, row);
		else
			gx_scan_row(work, team, around, row);
	}
	gx_team_sync();
}

/* The candidates of a node, given the rows of the chain's first so many vertices. */
typedef struct GxCandidates
{
	const uint32_t *rows[GX_LOCAL_DEPTH];
	const uint32_t *mask;
	uint32_t end; /* member */
} GxCandidates;

/* Wherever depth is an argument it is a constant, so that its loops unroll into registers. */
GX_TEAM_INLINE GxCandidates
gx_candidates(const GxNeighbourhood *around, const GxLocalNode *node, const uint32_t *bound,
			  int depth)
{
	GxCandidates set = {{NULL}};

	GX_UNROLL
	for (int i = 0; i < depth; i++)
		set.rows[i] = around->space + gx_row_place(around, bound[i]) +
					  (i == 0 ? around->first_planes + node->planes[i] * around->first_plane_words
							  : around->planes + node->planes[i] * around->plane_words);
	if (node->mask != GX_NO_MASK)
		set.mask = around->space + around->masks + node->mask * around->words;
	set.end = node->descends ? bound[depth - 1] : node->earlier ? around->earlier : around->count;
	return set;
}

GX_TEAM_INLINE uint32_t
gx_whole_word(const GxCandidates *set, uint32_t word, int depth)
{
	uint32_t bits = set->mask != NULL ? set->mask[word] : ~0u;

	GX_UNROLL
	for (int i = 0; i < depth; i++)
		bits &= set->rows[i][word * 32];
	return bits;
}

GX_TEAM_INLINE uint32_t
gx_candidate_word(const GxCandidates *set, uint32_t word, int depth)
{
	return gx_whole_word(set, word, depth) &
		   (word == set->end / 32 ? (1u << set->end % 32) - 1 : ~0u);
}

GX_TEAM_INLINE uint32_t
gx_count_candidates(const GxCandidates *set, int depth)
{
	uint32_t count = 0;

	GX_UNROLL
	for (uint32_t word = 0; word < set->end / 32; word++)
		count += gx_count_bits(gx_whole_word(set, word, depth));
	if (set->end % 32 != 0)
		count += gx_count_bits(gx_candidate_word(set, set->end / 32, depth));
	return count;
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

GX_TEAM_INLINE uint64_t
gx_sum_leaf(const GxLocalSum *work, const GxNeighbourhood *around, const GxLocalNode *leaf,
			const uint32_t *bound, int depth)
{
	GxCandidates set = gx_candidates(around, leaf, bound, depth);
	uint64_t sum = 0;

	if (!leaf->weighted)
		return gx_count_candidates(&set, depth);
	for (uint32_t word = 0; word * 32 < set.end; word++)
		for (uint32_t bits = gx_candidate_word(&set, word, depth); bits != 0; bits &= bits - 1)
			sum +=
				gx_member_weight(work, around, leaf, bound, depth, word * 32 + gx_first_bit(bits));
	return sum;
}

/* The product of the leaves below the whole chain, or at depth 1 of those beside it. */
GX_TEAM_INLINE uint64_t
gx_sum_leaves(const GxLocalSum *work, const GxNeighbourhood *around, const GxLocalRole *role,
			  const uint32_t *bound, int depth)
{
	uint64_t product = 1;

	for (const GxLocalNode *leaf = role->leaves; leaf < role->leaves + role->nleaves; leaf++)
		if (leaf->beside == (depth == 1))
		{
			uint64_t sum = gx_sum_leaf(work, around, leaf, bound, depth);

			for (int copy = 0; copy < leaf->copies; copy++)
				product *= sum;
		}
	return product;
}

/* Defines the sum of all that lies below the chain's first so many vertices. */
#define GX_DEFINE_SUM_BELOW(name, bound_so_far, deeper)                                            \
	GX_TEAM_INLINE uint64_t name(const GxLocalSum *work, const GxNeighbourhood *around,            \
								 const GxLocalRole *role, uint32_t *bound)                         \
	{                                                                                              \
		const GxLocalNode *node = &role->chain[bound_so_far];                                      \
		GxCandidates set;                                                                          \
		uint64_t sum = 0;                                                                          \
                                                                                                   \
		if (!around->deep || role->depth == (bound_so_far))                                        \
			return gx_sum_leaves(work, around, role, bound, bound_so_far);                         \
		set = gx_candidates(around, node, bound, bound_so_far);                                    \
		for (uint32_t word = 0; word * 32 < set.end; word++)                                       \
			for (uint32_t bits = gx_candidate_word(&set, word, bound_so_far); bits != 0;           \
				 bits &= bits - 1)                                                                 \
			{                                                                                      \
				uint32_t member = bound[bound_so_far] = word * 32 + gx_first_bit(bits);            \
				uint64_t below = deeper;                                                           \
                                                                                                   \
				if (node->weighted)                                                                \
					below *= gx_member_weight(work, around, node, bound, bound_so_far, member);    \
				sum += below;                                                                      \
			}                                                                                      \
		return sum;                                                                                \
	}

GX_DEFINE_SUM_BELOW(gx_sum_below_three, 3, gx_sum_leaves(work, around, role, bound, 4))
GX_DEFINE_SUM_BELOW(gx_sum_below_two, 2, gx_sum_below_three(work, around, role, bound))

/* The sum below some bits of a word of the chain's second vertex, if a counted leaf is all of it.
 */
GX_TEAM_INLINE uint64_t
gx_count_below(const GxNeighbourhood *around, const GxLocalNode *leaf, uint32_t row, uint32_t word,
			   uint32_t bits)
{
	uint32_t bound[2] = {row, word * 32};
	GxCandidates band = gx_candidates(around, leaf, bound, 2);
	uint64_t sum = 0;

	for (; bits != 0; bits &= bits - 1)
	{
		GxCandidates set = band;
		uint32_t count;

		set.rows[1] += gx_first_bit(bits);
		set.end += leaf->descends ? gx_first_bit(bits) : 0;
		count = gx_count_candidates(&set, 2);
		sum += (uint64_t) count * (leaf->copies == 2 ? count : 1);
	}
	return sum;
}

/* Sums below the chain's first vertex, for the second in every step-th word from one on. */
GX_TEAM_INLINE uint64_t
gx_sum_row(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
		   const GxLocalRole *role, uint32_t row, uint32_t word, uint32_t step, uint64_t weight)
{
	const GxLocalNode *node = &role->chain[1];
	uint32_t bound[GX_LOCAL_DEPTH] = {row};
	GxCandidates set = gx_candidates(around, node, bound, 1);
	bool plain = role->counted == GX_COUNT_CHAIN;
	uint64_t sum = 0;

	for (; word * 32 < set.end && (!around->deep || !gx_thread_stops(team)); word += step)
	{
		uint32_t bits = gx_candidate_word(&set, word, 1);

		if (plain)
			sum += gx_count_bits(bits);
		else if (role->counted >= 0 && bits != 0)
			sum += gx_count_below(around, &role->leaves[role->counted], row, word, bits);
		for (; bits != 0 && !plain && role->counted < 0; bits &= bits - 1)
		{
			uint32_t member = bound[1] = word * 32 + gx_first_bit(bits);
			uint64_t below = gx_sum_below_two(work, around, role, bound);

			if (node->weighted && below != 0)
				below *= gx_member_weight(work, around, node, bound, 1, member);
			if (role->output == GX_OUTPUT_FIRST_EDGE && below != 0)
				gx_atomic_add_wide(&work->output[gx_local_cell(work, around, row, member)],
								   below * weight);
			sum += below;
		}
	}
	return sum == 0 ? 0 : sum * weight * gx_sum_leaves(work, around, role, bound, 1);
}

/* The factors of the chain's first vertex. */
GX_TEAM_INLINE uint64_t
gx_first_weight(const GxLocalSum *work, const GxNeighbourhood *around, const GxLocalNode *node,
				uint32_t row)
{
	if (node->weights != NULL)
		return node->weights[(work->outer_planes > 0 ? around->first_row : around->first) + row];
	return node->mask == GX_NO_MASK ||
		   (around->space[around->masks + node->mask * around->words + row / 32] >> row % 32 & 1) !=
			   0;
}

/* Adds a role's sum over some rows to its output. */
GX_TEAM_INLINE void
gx_sum_role(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
			const GxLocalRole *role, uint32_t rows)
{
	uint64_t times = role->times * (role->weights != NULL ? role->weights[around->root] : 1);
	const uint32_t *second =
		around->space + around->first_planes + role->chain[1].planes[0] * around->first_plane_words;
	uint32_t parts = GX_MIN(GX_MAX(4 * (team->size - 1) / rows, 1), around->words);
	uint64_t total = 0;

	gx_for_each_thread(item, team, 0, times != 0 ? rows * parts : 0)
	{
		uint32_t row = parts == 1 ? item : item % rows;
		uint32_t part = parts == 1 ? 0 : item / rows;
		uint64_t sum;

		/* A root with few members has no wedge to most outer vertices. */
		if (around->words == 1 && second[row] == 0)
			continue;
		sum = times * gx_first_weight(work, around, &role->chain[0], row);
		if (sum != 0)
			sum = gx_sum_row(work, team, around, role, row, part, parts, sum);
		if (sum != 0 && role->output == GX_OUTPUT_FIRST)
			gx_atomic_add_wide(&work->output[around->space[row]], sum);
		if (sum != 0 && (role->output == GX_OUTPUT_FROM_ROOT || role->output == GX_OUTPUT_TO_ROOT))
			gx_atomic_add_wide(&work->output[gx_table_cell(around->first + row,
														   role->output == GX_OUTPUT_TO_ROOT)],
							   sum);
		total += sum;
	}
	if ((role->output != GX_OUTPUT_ROOT && role->total == NULL) || gx_warp_vote(total != 0) == 0)
		return;
	total = gx_warp_total(total);
	if (gx_lane(team) == 0 && role->total != NULL)
		gx_total_add(role->total, around->root, total);
	else if (gx_lane(team) == 0)
		gx_atomic_add_wide(&work->output[around->root], total);
}

/* A warp sets a member's column for the outer vertices before end, and moves its cursor on. */
GX_TEAM_INLINE void
gx_fill_column(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
			   uint32_t column, uint32_t end)
{
	uint32_t *cursor = &around->space[32 * around->words + column];
	uint32_t last = work->members.offsets[around->space[column] + 1];
	uint32_t next = *cursor;

	for (uint32_t taken = GX_LANES; taken == GX_LANES; next += taken)
	{
		uint32_t entry = next + gx_lane(team);
		uint32_t vertex = entry < last ? work->members.neighbours[entry] : GX_NO_VERTEX;

		if (vertex < end)
			gx_set_planes(around, around->first_planes, around->first_plane_words,
						  work->outer_types != NULL ? work->outer_types[entry] : 1,
						  vertex - around->first_row, column);
		taken = gx_count_bits(gx_warp_vote(vertex < end));
	}
	if (gx_lane(team) == 0)
		*cursor = next;
}

/* Fills the outer planes from first_row on. Returns how many rows they have. */
GX_TEAM_INLINE uint32_t
gx_fill_window(const GxLocalSum *work, const GxTeam *team, GxNeighbourhood *around)
{
	uint32_t start = (uint32_t) gx_local_words(work, around->words);
	uint32_t most = (work->space - start) / work->outer_planes / around->words / 32 * 32;
	uint32_t rows = GX_MIN(most, around->root - around->first_row);

	around->first_planes = start;
	around->first_plane_words = GX_ROUND_UP(rows, 32) * around->words;
	gx_for_each_thread(i, team, start, start + work->outer_planes * around->first_plane_words)
		around->space[i] = 0;
	gx_for_each_thread(i, team, 0, around->first_row == 0 ? around->count : 0)
		around->space[32 * around->words + i] = work->members.offsets[around->space[i]];
	gx_team_sync();
	gx_for_each_warp(column, team, 0, around->count)
		gx_fill_column(work, team, around, column, around->first_row + rows);
	gx_team_sync();
	return rows;
}

GX_TEAM_INLINE void
gx_sum_root(const GxLocalSum *work, const GxTeam *team, uint32_t root, uint32_t first,
			uint32_t count, bool deep)
{
	GxNeighbourhood around = {team->space, deep, root, first, count, 0, GX_CEIL_DIV(count, 32)};

	around.masks = around.words * (work->outer_planes > 0 ? 64 : 32);
	around.first_planes = around.planes = around.masks + work->nmasks * around.words;
	around.first_plane_words = around.plane_words = 32 * around.words * around.words;
	gx_fill_neighbourhood(work, team, &around);
	do
	{
		uint32_t rows =
			work->outer_planes > 0 ? gx_fill_window(work, team, &around) : around.earlier;

		for (int role = 0; role < work->nroles && rows > 0; role++)
			gx_sum_role(work, team, &around, &work->roles[role], rows);
		around.first_row += rows;
	} while (work->outer_planes > 0 && around.first_row < root && !gx_team_stops(team));
}

GX_TEAM_INLINE void
gx_sum_roots(const GxLocalSum *work, const GxTeam *team, bool deep)
{
	for (uint32_t i = work->tasks.begin + team->number; i < work->tasks.end; i += team->count)
	{
		GxTask task = work->members.tasks[i];
		uint32_t count = gx_degree(&work->members, task.vertex);

		/* A root's first task stands for all of its list. The first root has no vertex before
		 * it.
		 */
		if (count <= work->floor || count > work->capacity || task.vertex == 0 ||
			task.begin != work->members.offsets[task.vertex])
			continue;
		if (gx_team_stops(team))
			break;
		gx_sum_root(work, team, task.vertex, task.begin, count, deep);
	}
}

GX_TEAM_INLINE void
gx_step_sum_locally(const GxLocalSum *work, const GxTeam *team)
{
	gx_sum_roots(work, team, false);
}

GX_TEAM_INLINE void
gx_step_sum_deeply(const GxLocalSum *work, const GxTeam *team)
{
	gx_sum_roots(work, team, true);
}

#endif
