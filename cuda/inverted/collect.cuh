/*
 * collect.cuh
 *	  The pieces in which the rows of match.cu are listed (collect.cu) and grouped (groups.cu).
 */
#ifndef GX_INVERTED_COLLECT_CUH
#define GX_INVERTED_COLLECT_CUH

#include <cub/warp/warp_scan.cuh>

#include "inverted/batch.cuh"

#define GX_INV_COLLECT_WARPS 4 /* in a block */

/*
 * A slot of a table of groups. A direct table has one for each code, and a last one for NULL. In a
 * hash table a row stands for its value, so that 32 bits claim a slot.
 */
struct GxInvGroupSlot
{
	uint32_t row_plus_one; /* 0 if the slot is free, or the table direct */
	uint32_t count;
};

/* What is wanted from one segment for one search. */
struct GxInvPiece
{
	uint32_t search;
	uint32_t segment;
	uint32_t window_end; /* the windows of the pieces up to this one */
	uint32_t windows;
	uint32_t nhits;
	uint32_t nslots;
	size_t first_slot;
	bool direct;
	GxInvHit *hits; /* in staging */
};

/* Calls visit(search, piece, window, rows) for this warp's window of a piece. rows is its own. */
template <typename Visit>
static __device__ __forceinline__ void
gx_inv_visit_piece(const GxInvSearch *searches, const GxInvPiece *pieces, uint32_t npieces,
				   Visit visit)
{
	__shared__ uint16_t all_rows[GX_INV_COLLECT_WARPS][GX_INV_WARP_ROWS];
	uint32_t item = blockIdx.x * GX_INV_COLLECT_WARPS + threadIdx.x / GX_WARP;
	const GxInvPiece *piece =
		pieces + gx_first_where(npieces, [&](uint32_t i) { return pieces[i].window_end > item; });

	if (piece < pieces + npieces)
		visit(searches[piece->search], *piece, item - (piece->window_end - piece->windows),
			  all_rows[threadIdx.x / GX_WARP]);
}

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

static __device__ inline GxInvGroup
gx_inv_group_in(const GxInvDeviceSegment &segment, const GxInvArray &array, uint32_t row)
{
	bool null = segment.null(array, row);

	return gx_inv_share_group(null, null ? 0 : segment.code(array, row), 1);
}

static __device__ inline GxInvGroup
gx_inv_group_of(const GxInvSearch &search, uint32_t s, uint32_t row)
{
	return gx_inv_group_in(search.segments[s],
						   search.segments[s].values(search.header.group_column), row);
}

/* groups.cu: sizes a piece's table, if it has rows to group. */
void gx_inv_plan_slots(const GxInvPass *pass, const GxInvSearch *search, GxInvPiece *piece);

/* Queues the counting of some pieces, of which last is the host's copy. Returns their tables. */
const GxInvGroupSlot *gx_inv_launch_groups(GxInvWave *wave, const GxInvPiece *pieces,
										   uint32_t npieces, const GxInvPiece *last);

/* Gives a share the groups in its piece's table. */
void gx_inv_read_groups(const GxInvReader *reader, const GxInvSearch *search,
						const GxInvPiece *piece, const GxInvGroupSlot *slots, GxInvShare *share);

#endif
