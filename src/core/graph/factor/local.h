/*
 * local.h
 *	  Sums a clique, perhaps with leaves, on the planes of one of its vertices, the root.
 *
 * A thread owns a row and some of its words. It binds a chain of vertices to the bits that its rows
 * have in common, and counts the leaves' candidates without binding them. Bound by lanes whose
 * words have fewer bits than their neighbours'.
 */
#ifndef GX_CORE_GRAPH_FACTOR_LOCAL_H
#define GX_CORE_GRAPH_FACTOR_LOCAL_H

#include "core/graph/factor/planes.h"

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
	GxCandidates set = {{NULL}, gx_mask_row(around, node->mask)};

	GX_UNROLL
	for (int i = 0; i < depth; i++)
		set.rows[i] = gx_plane_row(around, node->planes[i], bound[i]);
	set.end = depth > 0 && node->descends ? bound[depth - 1]
			  : node->earlier			  ? around->rows
										  : around->count;
	return set;
}

GX_TEAM_INLINE uint32_t
gx_whole_word(const GxCandidates *set, uint32_t word, int depth)
{
	uint32_t bits = set->mask != NULL ? set->mask[word] : ~0u;

	GX_UNROLL
	for (int i = 0; i < depth; i++)
		bits &= set->rows[i][word];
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

/* The product of the leaves below the whole chain. */
GX_TEAM_INLINE uint64_t
gx_sum_leaves(const GxLocalSum *work, const GxNeighbourhood *around, const GxLocalRole *role,
			  const uint32_t *bound, int depth)
{
	uint64_t product = 1;

	for (const GxLocalNode *leaf = role->leaves; leaf < role->leaves + role->nleaves; leaf++)
	{
		uint64_t sum = gx_sum_leaf(work, around, leaf, bound, depth);

		for (int copy = 0; copy < leaf->copies; copy++)
			product *= sum;
	}
	return product;
}

/* The sum below some bits of a word of the chain's last vertex, in a role that is counted. */
GX_TEAM_INLINE uint64_t
gx_count_below(const GxNeighbourhood *around, const GxLocalRole *role, uint32_t *bound, int depth,
			   uint32_t word, uint32_t bits)
{
	const GxLocalNode *leaf = role->leaves;
	GxCandidates band;
	uint64_t sum = 0;

	if (role->nleaves == 0 || bits == 0)
		return gx_count_bits(bits);
	bound[depth - 1] = word * 32;
	band = gx_candidates(around, leaf, bound, depth);
	for (; bits != 0; bits &= bits - 1)
	{
		GxCandidates set = band;
		uint32_t count;

		set.rows[depth - 1] += (size_t) gx_first_bit(bits) * around->stride;
		set.end += leaf->descends ? gx_first_bit(bits) : 0;
		count = gx_count_candidates(&set, depth);
		sum += (uint64_t) count * (leaf->copies == 2 ? count : 1);
	}
	return sum;
}

/* Defines the sum of all that lies below the chain's first so many vertices. */
#define GX_DEFINE_SUM_BELOW(name, bound_so_far, deeper)                                            \
	GX_TEAM_INLINE uint64_t name(const GxLocalSum *work, const GxNeighbourhood *around,            \
								 const GxLocalRole *role, uint32_t *bound)                         \
	{                                                                                              \
		const GxLocalNode *node = &role->chain[bound_so_far];                                      \
		bool counted = role->counted && role->depth == (bound_so_far) + 1;                         \
		GxCandidates set;                                                                          \
		uint64_t sum = 0;                                                                          \
                                                                                                   \
		if (role->depth == (bound_so_far))                                                         \
			return gx_sum_leaves(work, around, role, bound, bound_so_far);                         \
		set = gx_candidates(around, node, bound, bound_so_far);                                    \
		for (uint32_t word = 0; word * 32 < set.end; word++)                                       \
		{                                                                                          \
			uint32_t bits = gx_candidate_word(&set, word, bound_so_far);                           \
                                                                                                   \
			if (counted)                                                                           \
				sum += gx_count_below(around, role, bound, (bound_so_far) + 1, word, bits);        \
			for (; bits != 0 && !counted; bits &= bits - 1)                                        \
			{                                                                                      \
				uint32_t member = bound[bound_so_far] = word * 32 + gx_first_bit(bits);            \
				uint64_t below = deeper;                                                           \
                                                                                                   \
				if (node->weighted)                                                                \
					below *= gx_member_weight(work, around, node, bound, bound_so_far, member);    \
				sum += below;                                                                      \
			}                                                                                      \
		}                                                                                          \
		return sum;                                                                                \
	}

GX_DEFINE_SUM_BELOW(gx_sum_below_three, 3, gx_sum_leaves(work, around, role, bound, 4))
GX_DEFINE_SUM_BELOW(gx_sum_below_two, 2, gx_sum_below_three(work, around, role, bound))

/*
 * Sums below the chain's first vertex, for the second in every step-th word from one on. Whether
 * the chain is deep, or longer than 2, is a constant, which spares short ones registers.
 */
GX_TEAM_INLINE uint64_t
gx_sum_row(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
		   const GxLocalRole *role, uint32_t row, uint32_t word, uint32_t step, uint64_t weight,
		   bool deep)
{
	const GxLocalNode *node = &role->chain[1];
	uint32_t bound[GX_LOCAL_DEPTH] = {row};
	GxCandidates set = gx_candidates(around, node, bound, 1);
	bool counted = role->counted && !deep;
	uint64_t sum = 0;

	/* A poll for a cancel takes longer than the whole row of a small root. */
	for (; word * 32 < set.end && (!deep || around->words <= 2 || !gx_thread_stops(team));
		 word += step)
	{
		uint32_t bits = gx_candidate_word(&set, word, 1);

		if (counted)
			sum += gx_count_below(around, role, bound, 2, word, bits);
		for (; bits != 0 && !counted; bits &= bits - 1)
		{
			uint32_t member = bound[1] = word * 32 + gx_first_bit(bits);
			uint64_t below = deep ? gx_sum_below_two(work, around, role, bound)
								  : gx_sum_leaves(work, around, role, bound, 2);

			if (node->weighted && below != 0)
				below *= gx_member_weight(work, around, node, bound, 1, member);
			if (role->output == GX_OUTPUT_FIRST_EDGE && below != 0)
				gx_atomic_add_wide(&work->output[gx_local_cell(work, around, row, member)],
								   below * weight);
			sum += below;
		}
	}
	return sum * weight;
}

/* Adds a part of the sum below the chain's first vertex to the output, if that has a cell for it.
 */
GX_TEAM_INLINE void
gx_report_row(const GxLocalSum *work, const GxNeighbourhood *around, const GxLocalRole *role,
			  uint32_t row, uint64_t sum)
{
	if (sum != 0 && role->output == GX_OUTPUT_FIRST)
		gx_atomic_add_wide(&work->output[around->space[row]], sum);
	if (sum != 0 && (role->output == GX_OUTPUT_FROM_ROOT || role->output == GX_OUTPUT_TO_ROOT))
		gx_atomic_add_wide(
			&work->output[gx_table_cell(around->first + row, role->output == GX_OUTPUT_TO_ROOT)],
			sum);
}

/* The same for the sum of all the rows. Whole warps call it. */
GX_TEAM_INLINE void
gx_report_root(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
			   const GxLocalRole *role, uint64_t sum)
{
	if (role->output > GX_OUTPUT_ROOT || gx_warp_vote(sum != 0) == 0)
		return;
	sum = gx_warp_total(sum);
	if (gx_lane(team) == 0 && role->output == GX_OUTPUT_TOTAL)
		gx_total_add(work->total, around->root, sum);
	else if (gx_lane(team) == 0)
		gx_atomic_add_wide(&work->output[around->root], sum);
}

GX_TEAM_INLINE void
gx_sum_role(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
			const GxLocalRole *role, bool deep)
{
	uint64_t times = role->times * gx_root_weight(around, role);
	uint32_t rows = around->rows;
	uint32_t parts = GX_MIN(GX_MAX(4 * (team->size - 1) / rows, 1), GX_CEIL_DIV(rows, 32));
	uint64_t total = 0;

	gx_for_each_thread(item, team, 0, times != 0 ? rows * parts : 0)
	{
		uint32_t row = parts == 1 ? item : item % rows;
		uint32_t part = parts == 1 ? 0 : item / rows;
		uint64_t sum = times * gx_first_weight(work, around, &role->chain[0], row);

		if (sum != 0)
			sum = gx_sum_row(work, team, around, role, row, part, parts, sum, deep);
		gx_report_row(work, around, role, row, sum);
		total += sum;
	}
	gx_report_root(work, team, around, role, total);
}

GX_TEAM_INLINE void
gx_sum_roots(const GxLocalSum *work, const GxTeam *team, bool deep)
{
	GxNeighbourhood around;

	for (uint32_t next = team->number; gx_next_root(work, team, &next, &around);)
		for (int role = 0; role < work->nroles; role++)
			gx_sum_role(work, team, &around, &work->roles[role], deep);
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
