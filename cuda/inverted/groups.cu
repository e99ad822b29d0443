/*
 * groups.cu
 *	  Counts the rows that match.cu found for each value of a column.
 *
 * A warp owns a window of a piece, and a lane one of its rows at a time. Bound by reading values.
 */
#include "inverted/collect.cuh"

/* A warp counts a table of up to this many slots in shared memory first. */
#define FEW_SLOTS 512

/* Adds to a direct table. Only a damaged code lies beyond it; the host notices the rows lost. */
static __device__ void
add_directly(const GxInvPiece &piece, uint32_t *counts, size_t stride, GxInvGroup group,
			 uint32_t count)
{
	if (group.null || group.value < piece.nslots - 1)
		atomicAdd(&counts[stride * min(group.value, (uint64_t) piece.nslots - 1)], count);
}

static __device__ bool
same_group(GxInvGroup a, GxInvGroup b)
{
	return a.value == b.value && a.null == b.null;
}

/* Adds to a hash table, which only a damaged array has enough values to fill. */
static __device__ void
add_by_hash(const GxInvSearch &search, const GxInvPiece &piece, GxInvGroupSlot *slots, uint32_t row,
			GxInvGroup group, uint32_t count)
{
	uint32_t place = (uint32_t) ((gx_mix(group.value) >> 32) * piece.nslots >> 32);

	for (uint32_t tries = 0; tries < piece.nslots; tries++)
	{
		uint32_t owner = *(volatile uint32_t *) &slots[place].row_plus_one;

		if (owner == 0)
			owner = atomicCAS(&slots[place].row_plus_one, 0u, row + 1);
		if (owner == 0 || same_group(gx_inv_group_of(search, piece.segment, owner - 1), group))
		{
			atomicAdd(&slots[place].count, count);
			return;
		}
		place = place + 1 == piece.nslots ? 0 : place + 1;
	}
}

/* Of the lanes whose rows are in one group, the first adds for all. */
static __device__ void
count_groups(const GxInvSearch &search, const GxInvPiece &piece, uint32_t begin,
			 const uint16_t *rows, uint32_t count, GxInvGroupSlot *slots)
{
	uint32_t lane = threadIdx.x % GX_WARP;

	for (uint32_t first = 0; first < count; first += GX_WARP)
	{
		uint32_t busy = __ballot_sync(GX_ALL_LANES, first + lane < count);

		if (first + lane >= count)
			break;

		uint32_t row = begin + rows[first + lane];
		GxInvGroup group = gx_inv_group_of(search, piece.segment, row);
		uint32_t nulls = __ballot_sync(busy, group.null != 0);
		uint32_t peers = __match_any_sync(busy, (unsigned long long) group.value) &
						 (group.null ? nulls : ~nulls);

		if (lane == (uint32_t) gx_lowest_bit(peers) && piece.direct)
			add_directly(piece, &slots->count, 2, group, gx_popcount(peers));
		else if (lane == (uint32_t) gx_lowest_bit(peers))
			add_by_hash(search, piece, slots, row, group, gx_popcount(peers));
	}
}

/* All warps would contend for a few slots, so each adds to them once. */
static __device__ void
count_few_groups(const GxInvSearch &search, const GxInvPiece &piece, uint32_t begin,
				 const uint16_t *rows, uint32_t count, GxInvGroupSlot *slots)
{
	__shared__ uint32_t all_counts[GX_INV_COLLECT_WARPS][FEW_SLOTS];
	uint32_t *counts = all_counts[threadIdx.x / GX_WARP];
	const GxInvDeviceSegment segment = search.segments[piece.segment];
	GxInvArray array = segment.values(search.header.group_column);
	uint32_t lane = threadIdx.x % GX_WARP;

	for (uint32_t i = lane; i < piece.nslots; i += GX_WARP)
		counts[i] = 0;
	__syncwarp();
	for (uint32_t i = lane; i < count; i += GX_WARP)
		add_directly(piece, counts, 1, gx_inv_group_in(segment, array, begin + rows[i]), 1);
	__syncwarp();
	for (uint32_t i = lane; i < piece.nslots; i += GX_WARP)
		if (counts[i] > 0)
			atomicAdd(&slots[i].count, counts[i]);
}

static __device__ void
group_window(const GxInvSearch &search, const GxInvPiece &piece, uint32_t window, uint16_t *rows,
			 GxInvGroupSlot *slots)
{
	const GxInvDeviceSegment &segment = search.segments[piece.segment];
	uint32_t begin = segment.window_row(segment.first_window + window);
	uint32_t count = gx_inv_unpack_window(search.counted, segment.first_window + window, rows);

	if (piece.direct && piece.nslots <= FEW_SLOTS)
		count_few_groups(search, piece, begin, rows, count, slots);
	else
		count_groups(search, piece, begin, rows, count, slots);
}

static __global__ void
__launch_bounds__(GX_INV_COLLECT_WARPS *GX_WARP)
	group_pieces(const GxInvSearch *searches, const GxInvPiece *pieces, uint32_t npieces,
				 GxInvGroupSlot *slots)
{
	gx_inv_visit_piece(
		searches, pieces, npieces,
		[&](const GxInvSearch &search, const GxInvPiece &piece, uint32_t window, uint16_t *rows)
		{
			if (piece.nslots > 0)
				group_window(search, piece, window, rows, slots + piece.first_slot);
		});
}

const GxInvGroupSlot *
gx_inv_launch_groups(GxInvWave *wave, const GxInvPiece *pieces, uint32_t npieces,
					 const GxInvPiece *last)
{
	size_t nslots = last->first_slot + last->nslots;

	if (nslots == 0)
		return nullptr;

	GxInvGroupSlot *slots = gx_scratch<GxInvGroupSlot>(wave->stream, nslots);
	GxInvGroupSlot *staged = gx_staging<GxInvGroupSlot>(wave->stream, nslots);

	gx_fill(wave->stream, slots, 0, nslots * sizeof(GxInvGroupSlot));
	gx_launch(wave->stream, group_pieces, GX_CEIL_DIV(last->window_end, GX_INV_COLLECT_WARPS),
			  GX_INV_COLLECT_WARPS * GX_WARP, 0, wave->uploaded, pieces, npieces, slots);
	gx_copy(wave->stream, staged, slots, nslots * sizeof(GxInvGroupSlot));
	return staged;
}

/* A direct table, unless that would be larger than a hash table that stays half free. */
void
gx_inv_plan_slots(const GxInvPass *pass, const GxInvSearch *search, GxInvPiece *piece)
{
	uint64_t counted = search->totals[piece->segment] >> 32;

	if (search->header.output != GX_INV_GROUPS || counted == 0)
		return;

	uint64_t max_code =
		pass->slices[piece->segment].reader->columns[search->header.group_column].values.max_code;

	piece->direct = max_code <= 2 * counted;
	piece->nslots = (uint32_t) GX_MIN(max_code, 2 * counted) + 2;
}

static GxInvGroup
slot_group(const GxInvReader *reader, const GxInvArray *array, const GxInvPiece *piece,
		   uint32_t number, GxInvGroupSlot slot)
{
	if (piece->direct)
		return gx_inv_share_group(number == piece->nslots - 1, number, slot.count);
	return gx_inv_share_group(gx_inv_null(reader, array, slot.row_plus_one - 1),
							  gx_inv_code(reader, array, slot.row_plus_one - 1), slot.count);
}

void
gx_inv_read_groups(const GxInvReader *reader, const GxInvSearch *search, const GxInvPiece *piece,
				   const GxInvGroupSlot *slots, GxInvShare *share)
{
	const GxInvArray *array = &reader->columns[search->header.group_column].values;
	GxInvGroup *groups = GX_NEW(GxInvGroup, piece->nslots);
	uint64_t rows = 0;

	for (uint32_t i = 0; i < piece->nslots; i++)
	{
		if (slots[i].count == 0)
			continue;
		groups[share->ngroups++] = slot_group(reader, array, piece, i, slots[i]);
		rows += slots[i].count;
	}
	if (rows != share->count)
		gx_inv_corrupt();
	share->groups = groups;
}
