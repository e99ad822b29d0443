/*
 * team.cuh
 *	  A block as a team. core/graph/factor/team.h says what each of these does.
 */
#ifndef GX_GRAPH_FACTOR_TEAM_CUH
#define GX_GRAPH_FACTOR_TEAM_CUH

#include "graph/count/count.cuh"

#define GX_LANES GX_WARP
#define GX_TEAM_INLINE static __device__ __forceinline__
#define GX_UNROLL _Pragma("unroll 4")

#define gx_team_sync() __syncthreads()
#define gx_thread_stops(team) (*(team)->canceled != 0)
#define gx_team_stops(team) (__syncthreads_or((team)->rank == 0 && gx_thread_stops(team)) != 0)
#define gx_team_set(word, bits) atomicOr(word, bits)
#define gx_warp_vote(vote) __ballot_sync(GX_ALL_LANES, vote)
#define gx_warp_read(value, lane) __shfl_sync(GX_ALL_LANES, value, lane)
#define gx_count_bits(bits) ((uint32_t) __popc(bits))
#define gx_first_bit(bits) ((uint32_t) __ffs(bits) - 1)

/* Transposes the warp's bits, by exchanging ever smaller blocks, so that a lane has a row's word.
 */
GX_TEAM_INLINE void
gx_warp_set_column(uint32_t *rows, uint32_t stride, uint32_t column, uint32_t bits)
{
	uint32_t lane = column % 32;

#pragma unroll
	for (uint32_t width = 16, low = 0xFFFF; width > 0; width /= 2, low ^= low << width)
	{
		uint32_t other = __shfl_xor_sync(GX_ALL_LANES, bits, width);

		bits = (lane & width) == 0 ? (bits & low) | (other & low) << width
								   : (bits & ~low) | (other & ~low) >> width;
	}
	if (bits != 0)
		atomicOr(&rows[lane * stride + column / 32], bits);
}

#include "core/graph/factor/device.h"

#endif
