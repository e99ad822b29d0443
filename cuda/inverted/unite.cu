/*
 * unite.cu
 *	  Unites the lists of the steps that have many, such as short prefixes, into a bitmap of rows
 *	  for match.cu, or into each row's frequency for sweep.cu.
 *
 * Those seek each list in each window, which for many short lists costs far more than reading
 * them. Here each block of postings is read once.
 *
 * A warp owns a share of the blocks of 32 lists in one segment, and a lane four postings of a
 * block. Bound by the atomics.
 */
#include <algorithm>

#include "inverted/batch.cuh"

#define THREADS 128
#define WARPS (THREADS / GX_WARP)

/* Lists are dealt out among about this many warps, unless that leaves each fewer blocks than so. */
#define MOST_WARPS 65536
#define FEWEST_BLOCKS 4

struct Union
{
	uint32_t search;
	uint32_t groups;	   /* of 32 lists, in the segment that has most */
	uint32_t shares;	   /* the warps among which a group's blocks are dealt out */
	uint32_t window_words; /* of 64 bits, that the rows of a window take */
	const GxInvStep *step;
	uint64_t *rows;
};

/* The blocks of a list that hold a slice's rows. */
static __device__ GxInvSpan
slice_blocks(const GxInvDeviceSegment &segment, const GxInvList &list)
{
	if (list.count == 0 || segment.end_row - segment.first_row == segment.layout->directory.rows)
		return {0, GX_CEIL_DIV(list.count, GX_INV_BLOCK_ROWS)};

	uint32_t first = list.block_of(segment.first_row);

	return {first, list.block_of(segment.end_row - 1) + 1 - first};
}

static __global__ void
__launch_bounds__(THREADS) unite_terms(const GxInvSearch *searches, Union wanted)
{
	const GxInvSearch &search = searches[wanted.search];
	uint64_t warp = (uint64_t) blockIdx.x * WARPS + threadIdx.x / GX_WARP;
	uint32_t s = (uint32_t) (warp / wanted.shares / wanted.groups);

	if (s >= search.nsegments)
		return;

	const GxInvDeviceSegment &segment = search.segments[s];
	bool sums = wanted.step->action == GX_INV_SUM_LISTS;
	uint32_t *words =
		(uint32_t *) (wanted.rows + (size_t) segment.first_window * wanted.window_words);
	uint32_t i =
		(uint32_t) (warp / wanted.shares % wanted.groups) * GX_WARP + threadIdx.x % GX_WARP;
	GxInvStepList own = search.operand(wanted.step, s, i);
	GxInvSpan blocks = slice_blocks(segment, own.list);
	uint32_t first = blocks.first + (uint32_t) ((warp + i) % wanted.shares);
	uint32_t end = blocks.first + blocks.count;

	for (uint32_t owners = __ballot_sync(GX_ALL_LANES, first < end); owners != 0;
		 owners &= owners - 1)
	{
		int owner = gx_lowest_bit(owners);
		GxInvStepList operand = {gx_inv_list_of_lane(own.list, owner),
								 __shfl_sync(GX_ALL_LANES, own.wanted, owner)};
		uint32_t stop = __shfl_sync(GX_ALL_LANES, end, owner);

		for (uint32_t b = __shfl_sync(GX_ALL_LANES, first, owner); b < stop; b += wanted.shares)
			gx_inv_walk_block(operand.list, b, segment.first_row, segment.end_row,
							  [&](const GxInvPosting &posting, uint32_t row)
							  {
								  if (sums)
									  atomicAdd(&words[row - segment.first_row],
												operand.frequency(segment, posting));
								  else if (operand.accepts(segment, posting))
									  atomicOr(&words[(row - segment.first_row) / 32],
											   1u << row % 32);
							  });
	}
}

void
gx_inv_plan_union(GxInvWave *wave, GxInvStep *step, const GxInvStep *uploaded, uint32_t lists)
{
	const GxInvPass *pass = wave->tasks[wave->count].pass;
	uint32_t groups = GX_CEIL_DIV(lists, GX_WARP);
	uint32_t blocks = 0;
	uint32_t words = step->action == GX_INV_SUM_LISTS ? GX_INV_WARP_ROWS / 2 : GX_WARP;

	if (groups < 2 || wave->scratch + (size_t) pass->windows * words * 8 >= wave->room / 2)
		return;
	for (const GxInvSlice *slice = pass->slices; slice < pass->slices + pass->nslices; slice++)
		blocks = GX_MAX(blocks, gx_inv_list_blocks(slice->end_row - slice->first_row));

	uint64_t *rows = gx_inv_wave_scratch<uint64_t>(wave, (size_t) pass->windows * words);
	uint32_t shares = 1 + std::min(MOST_WARPS / groups / pass->nslices, blocks / FEWEST_BLOCKS);

	step->united = rows;
	*(Union *) gx_buffer_extend(&wave->unions, sizeof(Union)) = {wave->count, groups,	shares,
																 words,		  uploaded, rows};
}

void
gx_inv_launch_unions(GxInvWave *wave)
{
	const Union *unions = (const Union *) wave->unions.bytes;

	for (size_t i = 0; i < wave->unions.sink.size / sizeof(Union); i++)
	{
		const GxInvSearch *search = &wave->searches[unions[i].search];
		uint64_t warps = (uint64_t) search->nsegments * unions[i].groups * unions[i].shares;

		gx_fill(wave->stream, unions[i].rows, 0,
				(size_t) search->windows * unions[i].window_words * 8);
		gx_launch(wave->stream, unite_terms, GX_CEIL_DIV(warps, WARPS), THREADS, 0, wave->uploaded,
				  unions[i]);
	}
	gx_free(wave->unions.bytes);
}
