/*
 * pagerank.h
 *	  Steps of PageRank's power iteration, for host and device.
 *
 * Ranks are fixed-point integers, so their sums do not depend on the order of addition, and every
 * device gives the same bits. A vertex's share is what it passes along each of its edges. Whatever
 * is not passed along, by damping, at a dead end or by rounding, goes to the seeds in equal parts.
 */
#ifndef GX_CORE_GRAPH_ALGORITHM_PAGERANK_H
#define GX_CORE_GRAPH_ALGORITHM_PAGERANK_H

#include "core/graph/algorithm/results.h"

/* The sum of all ranks. */
#define GX_WHOLE_RANK ((uint64_t) 1 << 62)

/* A share is read once for each edge, so it is kept in 32 bits: its leading ones, and a shift. */
#define GX_SHIFT_BITS 6

typedef enum GxRole
{
	GX_ROLE_ABSENT, /* the snapshot sees no row of the vertex */
	GX_ROLE_PRESENT,
	GX_ROLE_SEED
} GxRole;

typedef struct GxPageRank
{
	GxAdjacency in;		   /* of each vertex, those whose shares it gets */
	GxLists lists;		   /* the same, as they are best read */
	GxAdjacency out;	   /* only its degrees are read */
	uint8_t *roles;		   /* GxRole */
	uint32_t *shares;	   /* packed */
	uint64_t *sums;		   /* of the shares that a vertex has got; at the end, its rank's ordinal */
	const uint32_t *seeds; /* distinct; NULL if every vertex is one */
	double seed_part;	   /* 1 over their number */
	const uint64_t *passed; /* the sum of the sums */
	double damping;
	struct GxSumming *summing; /* the GPU's division of the work, from the first round on */
} GxPageRank;

/* Rounds down, so that no more is passed along than there is. */
GX_INLINE uint32_t
gx_share_pack(uint64_t share)
{
	int shift = GX_MAX(gx_bit_width(share) - (32 - GX_SHIFT_BITS), 0);

	return (uint32_t) (share >> shift) << GX_SHIFT_BITS | (uint32_t) shift;
}

GX_INLINE uint64_t
gx_share_unpack(uint32_t packed)
{
	return (uint64_t) (packed >> GX_SHIFT_BITS) << (packed & ((1 << GX_SHIFT_BITS) - 1));
}

/* Hands in the sum of the shares in one task of a vertex's list. */
GX_INLINE void
gx_add_shares(const GxPageRank *work, uint32_t vertex, bool whole_list, uint64_t sum)
{
	if (whole_list)
		work->sums[vertex] = sum;
	else
		gx_atomic_add_wide(&work->sums[vertex], sum);
}

GX_INLINE uint64_t
gx_rank_of(const GxPageRank *work, uint32_t vertex)
{
	/* With no damping, the rounding of doubles can pass along a little more than the whole. */
	uint64_t rest = GX_WHOLE_RANK - GX_MIN(*work->passed, GX_WHOLE_RANK);

	if (work->roles[vertex] != GX_ROLE_SEED)
		return work->sums[vertex];
	return work->sums[vertex] + (uint64_t) (int64_t) ((double) (int64_t) rest * work->seed_part);
}

/* Items are vertices, here and below. Counts the seeds, unless they are given. */
GX_INLINE uint64_t
gx_step_assign_roles(const GxPageRank *work, uint32_t vertex)
{
	bool present = gx_degree(&work->in, vertex) > 0 || gx_degree(&work->out, vertex) > 0;

	work->roles[vertex] = !present				? GX_ROLE_ABSENT
						  : work->seeds == NULL ? GX_ROLE_SEED
												: GX_ROLE_PRESENT;
	work->sums[vertex] = 0;
	return work->roles[vertex] == GX_ROLE_SEED;
}

/* Items are the given seeds. Counts those that are present. */
GX_INLINE uint64_t
gx_step_mark_seeds(const GxPageRank *work, uint32_t item)
{
	uint8_t *role = &work->roles[work->seeds[item]];

	if (*role == GX_ROLE_ABSENT)
		return 0;
	*role = GX_ROLE_SEED;
	return 1;
}

/* Adds up what will be passed along. */
GX_INLINE uint64_t
gx_step_divide_ranks(const GxPageRank *work, uint32_t vertex)
{
	uint32_t degree = gx_degree(&work->out, vertex);
	double passed = (double) (int64_t) gx_rank_of(work, vertex) * work->damping;
	uint32_t share = degree > 0 ? gx_share_pack((uint64_t) (int64_t) (passed / degree)) : 0;

	work->shares[vertex] = share;

	/* A short list's sum is stored whole. */
	if (gx_degree(&work->in, vertex) > GX_WARP_TASK)
		work->sums[vertex] = 0;
	return gx_share_unpack(share) * degree;
}

GX_INLINE uint64_t
gx_step_finish_ranks(const GxPageRank *work, uint32_t vertex)
{
	double rank = (double) (int64_t) gx_rank_of(work, vertex) / (double) GX_WHOLE_RANK;

	work->sums[vertex] = work->roles[vertex] == GX_ROLE_ABSENT ? GX_NO_MEASURE : gx_measure(rank);
	return 0;
}

#endif
