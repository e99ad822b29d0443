/*
 * team.h
 *	  Steps that some threads run together, written once for both devices.
 *
 * On the GPU a team is a block, made of warps of 32 lanes, and cuda/graph/factor/team.cuh defines
 * what this file does. On the CPU a team is one thread, which is also a warp of one lane.
 */
#ifndef GX_CORE_GRAPH_FACTOR_TEAM_H
#define GX_CORE_GRAPH_FACTOR_TEAM_H

#include "core/graph/count/steps.h"

typedef struct GxTeam
{
	uint32_t rank; /* of this thread */
	uint32_t size;
	uint32_t number; /* of the team */
	uint32_t count;
	uint32_t *space; /* the team's own */
	const volatile int *canceled;
} GxTeam;

#ifndef GX_LANES
#define GX_LANES 1
#define GX_TEAM_INLINE static inline __attribute__((always_inline))
#define GX_UNROLL _Pragma("GCC unroll 4")

GX_TEAM_INLINE void
gx_team_sync(void)
{
}

/* Whether this thread should give up. */
GX_TEAM_INLINE bool
gx_thread_stops(const GxTeam *team)
{
	gx_check_cancel();
	return false;
}

/* Waits for the team, and tells all of it alike. */
GX_TEAM_INLINE bool
gx_team_stops(const GxTeam *team)
{
	return gx_thread_stops(team);
}

/* Sets bits in the team's space. */
GX_TEAM_INLINE void
gx_team_set(uint32_t *word, uint32_t bits)
{
	*word |= bits;
}

/* Whole warps call the next three. This gives a bit for each lane. */
GX_TEAM_INLINE uint32_t
gx_warp_vote(bool vote)
{
	return vote;
}

GX_TEAM_INLINE uint32_t
gx_warp_read(uint32_t value, uint32_t lane)
{
	return value;
}

GX_TEAM_INLINE uint64_t
gx_warp_total(uint64_t value)
{
	return value;
}

/*
 * Sets a column in those of 32 rows that some bits name. Whole warps call it, with the lanes on the
 * columns of one word.
 */
GX_TEAM_INLINE void
gx_warp_set_column(uint32_t *rows, size_t stride, uint32_t column, uint32_t bits)
{
	for (; bits != 0; bits &= bits - 1)
		rows[gx_lowest_bit(bits) * stride + column / 32] |= 1u << column % 32;
}

GX_TEAM_INLINE uint32_t
gx_count_bits(uint32_t bits)
{
	return (uint32_t) gx_popcount(bits);
}

GX_TEAM_INLINE uint32_t
gx_first_bit(uint32_t bits)
{
	return (uint32_t) gx_lowest_bit(bits);
}
#endif

/* The loads that a thread has in flight, where it must see to that itself. */
#define GX_LOADS (GX_LANES > 1 ? 4 : 1)

GX_TEAM_INLINE uint32_t
gx_lane(const GxTeam *team)
{
	return team->rank % GX_LANES;
}

/* Loops over some items, each of which goes to one thread, or to one warp, of a team. */
#define gx_for_each_thread(item, team, begin, end)                                                 \
	for (uint32_t item = (begin) + (team)->rank; item < (end); item += (team)->size)
#define gx_for_each_warp(item, team, begin, end)                                                   \
	for (uint32_t item = (begin) + (team)->rank / GX_LANES; item < (end);                          \
		 item += (team)->size / GX_LANES)

/* Where the share of a team, or with 1 that of the next, starts among some items. */
GX_TEAM_INLINE uint32_t
gx_team_share(const GxTeam *team, uint32_t items, uint32_t next)
{
	return (uint32_t) ((uint64_t) items * (team->number + next) / team->count);
}

/* Adds every thread's count to a total. Whole warps call it. */
GX_TEAM_INLINE void
gx_team_report(const GxTeam *team, GxTotal *total, uint64_t count)
{
	count = gx_warp_total(count);
	if (gx_lane(team) == 0)
		gx_total_add(total, team->number * 8 + team->rank / GX_LANES, count);
}

#endif
