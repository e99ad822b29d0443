/*
 * collect.cuh
 *	  The pieces in which the rows of match.cu are listed (collect.cu) and grouped (groups.cu).
 */
#ifndef GX_INVERTED_COLLECT_CUH
#define GX_INVERTED_COLLECT_CUH

#include <cub/warp/warp_scan.cuh>

#include "inverted/batch.cuh"

#define GX_INV_COLLECT_WARPS 4 /* in a block */

/* What is wanted from one segment for one search. */
struct GxInvPiece
{
	uint32_t search;
	uint32_t segment;
	uint32_t window_end; /* the windows of the pieces up to this one */
	uint32_t windows;
	uint32_t nhits;
	bool overflowed; /* it has too many hits for groups, and lists none */
	GxInvHit *hits;	 /* in staging */
};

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

/*
 * groups.cu: adds the cells of some pieces to their jobs' shares. Returns whether there were any,
 * and so whether it has waited for the stream.
 */
bool gx_inv_group_pieces(GxInvWave *wave, const GxInvPiece *pieces, uint32_t npieces);

#endif
