/*
 * pairs.h
 *	  Sums a star among the common neighbours of two vertices: the root, and an earlier outer one.
 *
 * The chain is the outer vertex and the star's centre, which make a wedge with the root. A team
 * takes a window of outer vertices at a time, and gives each a row of its neighbours among the
 * members. A warp then owns a centre, and a lane one of its wedges, for which it counts the leaves'
 * candidates. So all lanes do the same work. Bound by the population counts.
 */
#ifndef GX_CORE_GRAPH_FACTOR_PAIRS_H
#define GX_CORE_GRAPH_FACTOR_PAIRS_H

#include "core/graph/factor/planes.h"

/* Some consecutive outer vertices. Their planes lie word by word, so that lanes read side by side.
 */
typedef struct GxWindow
{
	uint32_t first;
	uint32_t rows;
	uint32_t *planes;

	/* By member: where the window starts and ends in its list, and where that ends. */
	uint32_t *begins;
	uint32_t *ends;
	uint32_t *lasts;
	uint32_t *ones; /* a row with every member */
} GxWindow;

/* The words of a window besides its planes. */
GX_INLINE size_t
gx_window_words(size_t words)
{
	return (3 * 32 + 1) * words;
}

/* Word 0 of row 0. The next word of a row lies as many on as the window has rows. */
GX_TEAM_INLINE uint32_t *
gx_outer_plane(const GxNeighbourhood *around, const GxWindow *window, uint32_t plane)
{
	return window->planes + (size_t) plane * around->words * window->rows;
}

GX_TEAM_INLINE bool
gx_has_outer_type(const GxLocalSum *work, uint32_t entry, uint32_t bit)
{
	return work->outer_types == NULL || (work->outer_types[entry] >> bit & 1) != 0;
}

/* A warp sets a member's column of the planes. Returns where the window ends in its list. */
GX_TEAM_INLINE uint32_t
gx_fill_column(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
			   const GxWindow *window, uint32_t column)
{
	uint32_t *words = window->planes + (size_t) (column / 32) * window->rows;
	uint32_t plane_words = around->words * window->rows;
	uint32_t allowed = 0;
	uint32_t last = window->lasts[column];
	uint32_t next = window->begins[column];

	for (uint32_t plane = 0; plane < work->outer_planes; plane++)
		allowed |= (uint32_t) gx_mask_allows(around, work->outer_masks[plane], column) << plane;

	/* A member that is neither a leaf nor a centre keeps an empty window. */
	if (allowed == 0 && !gx_mask_allows(around, work->roles->chain[1].mask, column))
		return next;
	for (;;)
	{
		uint32_t entry = next + gx_lane(team);
		uint32_t rows[GX_LOADS];
		uint32_t types[GX_LOADS];

		GX_UNROLL
		for (uint32_t i = 0; i < GX_LOADS; i++)
		{
			bool listed = entry + i * GX_LANES < last;

			rows[i] = listed ? work->members.neighbours[entry + i * GX_LANES] - window->first
							 : window->rows;
			types[i] =
				listed && work->outer_types != NULL ? work->outer_types[entry + i * GX_LANES] : ~0u;
		}
		GX_UNROLL
		for (uint32_t i = 0; i < GX_LOADS; i++)
		{
			uint32_t taken = gx_count_bits(gx_warp_vote(rows[i] < window->rows));

			for (uint32_t planes = rows[i] < window->rows ? allowed & types[i] : 0; planes != 0;
				 planes &= planes - 1)
				gx_team_set(&words[gx_first_bit(planes) * plane_words + rows[i]],
							1u << column % 32);
			next += taken;
			if (taken < GX_LANES)
				return next;
		}
	}
}

GX_TEAM_INLINE void
gx_fill_window(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
			   const GxWindow *window)
{
	GX_UNROLL
	gx_for_each_thread(i, team, 0, work->outer_planes * around->words * window->rows)
		window->planes[i] = 0;
	gx_for_each_thread(i, team, 0, around->count)
		window->begins[i] = window->ends[i];
	gx_team_sync();
	gx_for_each_warp(column, team, 0, around->count)
	{
		uint32_t end = gx_fill_column(work, team, around, window, column);

		if (gx_lane(team) == 0)
			window->ends[column] = end;
	}
	gx_team_sync();
}

/* A leaf's candidates are the bits that an outer row has in common with the centre's. */
typedef struct GxLeafRows
{
	const uint32_t *outer; /* row 0 */
	const uint32_t *centre;
} GxLeafRows;

GX_TEAM_INLINE GxLeafRows
gx_leaf_rows(const GxNeighbourhood *around, const GxWindow *window, const GxLocalNode *leaf,
			 uint32_t centre)
{
	return (GxLeafRows){gx_outer_plane(around, window, leaf->planes[0]),
						leaf->beside ? window->ones
									 : gx_plane_row(around, leaf->planes[1], centre)};
}

/* The product of any leaves of a wedge. */
GX_TEAM_INLINE uint64_t
gx_sum_wedge(const GxLocalSum *work, const GxNeighbourhood *around, const GxWindow *window,
			 uint32_t row, uint32_t centre)
{
	const GxLocalRole *role = work->roles;
	uint32_t bound[2] = {0, centre};
	uint64_t product = 1;

	for (const GxLocalNode *leaf = role->leaves; leaf < role->leaves + role->nleaves; leaf++)
	{
		GxLeafRows rows = gx_leaf_rows(around, window, leaf, centre);
		uint64_t sum = 0;

		for (uint32_t word = 0; word < around->words && product != 0; word++)
		{
			uint32_t bits = rows.outer[word * window->rows + row] & rows.centre[word];

			sum += leaf->weighted ? 0 : gx_count_bits(bits);
			for (; leaf->weighted && bits != 0; bits &= bits - 1)
				sum +=
					gx_member_weight(work, around, leaf, bound, 2, word * 32 + gx_first_bit(bits));
		}
		for (int copy = 0; copy < leaf->copies; copy++)
			product *= sum;
	}
	return product;
}

/* A lane's share of a root's sum, and of the two with one leaf taken twice. */
typedef struct GxPairSums
{
	uint64_t product;
	uint64_t squares[2];
} GxPairSums;

/* Counts two leaves, or two copies of one, in one pass. Returns their product. */
GX_TEAM_INLINE uint64_t
gx_count_wedge(const GxNeighbourhood *around, const GxWindow *window, const GxLeafRows *leaves,
			   uint32_t row, GxPairSums *sums)
{
	bool shared = leaves[0].outer == leaves[1].outer;
	uint32_t first = 0;
	uint32_t second = 0;

	GX_UNROLL
	for (uint32_t word = 0; word < around->words; word++, row += window->rows)
	{
		uint32_t bits = leaves[0].outer[row];

		first += gx_count_bits(bits & leaves[0].centre[word]);
		second += gx_count_bits((shared ? bits : leaves[1].outer[row]) & leaves[1].centre[word]);
	}
	sums->squares[0] += (uint64_t) first * first;
	sums->squares[1] += (uint64_t) second * second;
	return (uint64_t) first * second;
}

/* A warp adds the wedges from the window through one centre. */
GX_TEAM_INLINE void
gx_sum_centre(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
			  const GxWindow *window, uint32_t centre, GxPairSums *sums)
{
	const GxLocalRole *role = work->roles;
	const uint64_t *weights = role->chain[0].weights;
	uint64_t weight = gx_first_weight(work, around, &role->chain[1], centre);
	uint32_t end = weight != 0 ? window->ends[centre] : 0;
	GxLeafRows leaves[2] = {gx_leaf_rows(around, window, &role->leaves[0], centre),
							gx_leaf_rows(around, window, &role->leaves[role->nleaves - 1], centre)};
	uint64_t sum = 0;

	for (uint32_t entry = window->begins[centre] + gx_lane(team); entry < end; entry += GX_LANES)
	{
		uint32_t outer = work->members.neighbours[entry];
		uint64_t below;

		if (!gx_has_outer_type(work, entry, work->outer_planes) ||
			(weights != NULL && weights[outer] == 0))
			continue;
		below = role->counted ? gx_count_wedge(around, window, leaves, outer - window->first, sums)
							  : gx_sum_wedge(work, around, window, outer - window->first, centre);
		sum += weights != NULL ? below * weights[outer] : below;
	}
	sums->product += sum * weight;
}

GX_TEAM_INLINE void
gx_sum_pairs_of(const GxLocalSum *work, const GxTeam *team, const GxNeighbourhood *around,
				GxPairSums *sums)
{
	uint32_t start = (uint32_t) gx_local_words(work, around->words, around->rows);
	uint32_t room = work->space - start - (uint32_t) gx_window_words(around->words);
	uint32_t most = room / work->outer_planes / around->words;
	GxWindow window = {0, 0, around->space + (work->space - room), around->space + start};

	window.ends = window.begins + around->count;
	window.lasts = window.ends + around->count;
	window.ones = window.lasts + around->count;
	gx_for_each_thread(i, team, 0, around->count)
	{
		window.ends[i] = work->members.offsets[around->space[i]];
		window.lasts[i] = work->members.offsets[around->space[i] + 1];
	}
	gx_for_each_thread(i, team, 0, around->words)
		window.ones[i] = ~0u;
	do
	{
		window.rows = GX_MIN(most, around->root - window.first);
		gx_fill_window(work, team, around, &window);
		gx_for_each_warp(centre, team, 0, around->count)
			if (window.begins[centre] < window.ends[centre])
				gx_sum_centre(work, team, around, &window, centre, sums);
		window.first += window.rows;
	} while (window.first < around->root && !gx_team_stops(team));
}

GX_TEAM_INLINE void
gx_step_sum_pairs(const GxLocalSum *work, const GxTeam *team)
{
	GxNeighbourhood around;

	for (uint32_t next = team->number; gx_next_root(work, team, &next, &around);)
	{
		uint64_t weight = gx_root_weight(&around, work->roles);
		GxPairSums sums = {0};

		if (weight == 0)
			continue;
		gx_sum_pairs_of(work, team, &around, &sums);
		gx_team_report(team, work->total, sums.product * weight);
		GX_UNROLL
		for (int i = 0; i < 2; i++)
			if (work->squares[i] != NULL)
				gx_team_report(team, work->squares[i], sums.squares[i]);
	}
}

#endif
