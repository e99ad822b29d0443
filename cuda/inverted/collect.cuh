/*
 * collect.cuh
 *	  Reads the rows of match.cu, to list them (collect.cu) or to group them (groups.cu).
 */
#ifndef GX_INVERTED_COLLECT_CUH
#define GX_INVERTED_COLLECT_CUH

#include <cub/warp/warp_scan.cuh>

#include "inverted/batch.cuh"

#define GX_INV_COLLECT_WARPS 4 /* in a block */

/* Writes out the rows of a bitmap's window, counted from its start. Returns their number. */
static __device__ inline uint32_t
gx_inv_unpack_window(const uint64_t *bitmap, uint32_t window, uint16_t *rows)
{
	typedef cub::WarpScan<uint32_t> Scan;
	__shared__ Scan::TempStorage storage[GX_INV_COLLECT_WARPS];
	uint32_t lane = threadIdx.x % GX_WARP;
	uint64_t word = bitmap[(size_t) window * GX_WARP + lane];
	uint32_t place;
	uint32_t count;

	__syncwarp();
	Scan(storage[threadIdx.x / GX_WARP]).ExclusiveSum(gx_popcount(word), place, count);
	for (; word != 0; word &= word - 1)
		rows[place++] = (uint16_t) (lane * 64 + gx_lowest_bit(word));
	__syncwarp();
	return count;
}

#endif
