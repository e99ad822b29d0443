/*
 * unite.cu
 *	  Adds up the lists of each pattern that scores, so that rank.cu can take it for one list. And
 *	  unites those of steps that have many, such as short prefixes, into a bitmap for match.cu.
 *
 * Seeking each of many short lists in each window would cost far more than reading them. Here each
 * block of postings is read once.
 *
 * A warp owns a share of the blocks of 32 lists in one segment, and a lane four postings of a
 * block. Bound by the atomics.
 */
#include <cub/warp/warp_scan.cuh>

#include "inverted/batch.cuh"

#define THREADS 128
#define WARPS (THREADS / GX_WARP)

/* Lists are dealt out among about this many warps, unless that leaves each fewer blocks than so. */
#define MOST_WARPS 16384
#define FEWEST_BLOCKS 16

/* The work on one step in one segment. */
struct GxInvUnion
{
	uint32_t search;
	uint32_t segment;
	uint32_t shares; /* the warps among which the blocks of a group of 32 lists are dealt out */
	const GxInvStep *step;
	uint64_t warp_end; /* the launch's warps, up to this union's */
};

static __device__ cub::WarpScan<uint32_t>
warp_scan()
{
	__shared__ cub::WarpScan<uint32_t>::TempStorage storage[WARPS];

	return cub::WarpScan<uint32_t>(storage[threadIdx.x / GX_WARP]);
}

/* The blocks of a list that hold a slice's rows. */
static __device__ GxInvSpan
slice_blocks(const GxInvDeviceSegment &segment, const GxInvList &list)
{
	if (list.count == 0 || segment.end_row - segment.first_row == segment.layout->directory.rows)
		return {0, GX_CEIL_DIV(list.count, GX_INV_BLOCK_ROWS)};

	uint32_t first = list.block_of(segment.first_row);

	return {first, list.block_of(segment.end_row - 1) + 1 - first};
}

static __device__ void
mark_block(const GxInvDeviceSegment &segment, const GxInvStepList &operand, uint32_t block,
		   const uint64_t *united)
{
	uint32_t *words = (uint32_t *) (united + (size_t) segment.first_window * GX_WARP);

	gx_inv_walk_block(operand.list, block, segment.first_row, segment.end_row,
					  [&](const GxInvPosting &posting, uint32_t row)
					  {
						  if (operand.accepts(segment, posting))
							  atomicOr(&words[(row - segment.first_row) / 32], 1u << row % 32);
					  });
}

/* The posting that first adds to a row lists it. A block takes its places there all at once. */
static __device__ void
add_block(const GxInvDeviceSegment &segment, const GxInvStepList &operand, uint32_t block,
		  GxInvSum sum)
{
	uint32_t fresh[GX_INV_BLOCK_ROWS / GX_WARP] = {GX_INV_END, GX_INV_END, GX_INV_END, GX_INV_END};
	uint32_t count = 0, place, total, first = 0;

	gx_inv_walk_block(operand.list, block, segment.first_row, segment.end_row,
					  [&](const GxInvPosting &posting, uint32_t row)
					  {
						  uint32_t frequency = operand.frequency(segment, posting);

						  if (frequency > 0 &&
							  atomicAdd(&sum.frequencies[row - segment.first_row], frequency) == 0)
							  fresh[posting.index / GX_WARP] = row;
					  });
	for (uint32_t row : fresh)
		count += row != GX_INV_END;
	warp_scan().ExclusiveSum(count, place, total);
	if (threadIdx.x % GX_WARP == 0 && total > 0)
		first = atomicAdd(sum.count, total);
	place += __shfl_sync(GX_ALL_LANES, first, 0);
	for (uint32_t row : fresh)
		if (row != GX_INV_END)
			sum.rows[place++] = row;
}

static __global__ void
__launch_bounds__(THREADS)
	unite_terms(const GxInvSearch *searches, const GxInvUnion *unions, uint32_t nunions)
{
	uint64_t warp = (uint64_t) blockIdx.x * WARPS + threadIdx.x / GX_WARP;
	uint32_t number =
		gx_first_where(nunions, [&](uint32_t i) { return unions[i].warp_end > warp; });

	if (number == nunions)
		return;
	warp -= number > 0 ? unions[number - 1].warp_end : 0;

	GxInvUnion wanted = unions[number];
	const GxInvSearch &search = searches[wanted.search];
	uint32_t share = (uint32_t) warp % wanted.shares;
	uint32_t s = wanted.segment;
	const GxInvDeviceSegment &segment = search.segments[s];
	uint32_t i = (uint32_t) warp / wanted.shares * GX_WARP + threadIdx.x % GX_WARP;
	GxInvStepList own = search.operand(wanted.step, s, i);
	GxInvSpan blocks = slice_blocks(segment, own.list);
	uint32_t before;

	/* The group's blocks are dealt out in turn, each list's from where the last one ended. */
	warp_scan().ExclusiveSum(blocks.count % wanted.shares, before);

	uint32_t first =
		blocks.first + (share + wanted.shares - before % wanted.shares) % wanted.shares;
	uint32_t end = blocks.first + blocks.count;

	for (uint32_t owners = __ballot_sync(GX_ALL_LANES, first < end); owners != 0;
		 owners &= owners - 1)
	{
		int owner = gx_lowest_bit(owners);
		GxInvStepList operand = {gx_inv_list_of_lane(own.list, owner),
								 __shfl_sync(GX_ALL_LANES, own.wanted, owner)};
		uint32_t stop = __shfl_sync(GX_ALL_LANES, end, owner);

		for (uint32_t b = __shfl_sync(GX_ALL_LANES, first, owner); b < stop; b += wanted.shares)
			if (wanted.step->action == GX_INV_SUM_LISTS)
				add_block(segment, operand, b, search.sum(wanted.step, s));
			else
				mark_block(segment, operand, b, wanted.step->united);
	}
}

static uint32_t
count_unions(const GxBuffer *unions)
{
	return (uint32_t) (unions->sink.size / sizeof(GxInvUnion));
}

static uint64_t
count_warps(const GxBuffer *unions)
{
	uint32_t count = count_unions(unions);

	return count > 0 ? ((const GxInvUnion *) unions->bytes)[count - 1].warp_end : 0;
}

void
gx_inv_plan_union(GxInvWave *wave, GxInvStep *step, const GxInvStep *uploaded, uint32_t lists)
{
	const GxInvPass *pass = wave->tasks[wave->count].pass;
	bool sums = step->action == GX_INV_SUM_LISTS;
	size_t rows = (size_t) pass->windows * GX_INV_WARP_ROWS;
	size_t zeros = sums ? (rows + pass->nslices) * sizeof(uint32_t) : rows / 8;
	size_t size = zeros + (sums ? rows * sizeof(uint32_t) : 0);
	uint32_t groups = GX_CEIL_DIV(lists, GX_WARP);

	if (groups < (sums ? 1 : 2) || wave->scratch + size >= wave->room / 2)
		return;

	void *memory = gx_inv_wave_scratch<uint8_t>(wave, size);

	gx_fill(wave->stream, memory, 0, zeros);
	step->united = (const uint64_t *) memory;

	/* Warps go by a segment's rows. But a small one has as many lists, which should not queue up.
	 */
	uint32_t fewest = GX_MIN(MOST_WARPS / groups / pass->nslices, GX_WARP / 2);

	for (uint32_t s = 0; s < pass->nslices; s++)
	{
		uint32_t own = pass->slices[s].end_row - pass->slices[s].first_row;
		uint32_t by_rows = GX_MIN((uint32_t) ((uint64_t) MOST_WARPS * own / rows / groups),
								  gx_inv_list_blocks(own) / FEWEST_BLOCKS);
		uint32_t shares = 1 + GX_MAX(by_rows, fewest);
		uint64_t warp_end = count_warps(&wave->unions[sums]) + (uint64_t) groups * shares;

		*(GxInvUnion *) gx_buffer_extend(&wave->unions[sums], sizeof(GxInvUnion)) = {
			wave->count, s, shares, uploaded, warp_end};
	}
}

const GxInvUnion *
gx_inv_upload_unions(GxInvWave *wave, bool sums)
{
	const GxBuffer *unions = &wave->unions[sums];

	if (count_unions(unions) == 0)
		return nullptr;
	return gx_upload(&wave->upload, (const GxInvUnion *) unions->bytes, count_unions(unions));
}

void
gx_inv_launch_unions(GxInvWave *wave, bool sums, const GxInvUnion *uploaded)
{
	const GxBuffer *unions = &wave->unions[sums];

	gx_launch(wave->stream, unite_terms, GX_CEIL_DIV(count_warps(unions), WARPS), THREADS, 0,
			  wave->uploaded, uploaded, count_unions(unions));
	gx_free(unions->bytes);
}
