/*
 * list.cuh
 *	  Reads a posting list on the device: by number, by row, or a range of rows at a time.
 *
 * Postings are numbered through the list. Every block but the last is full.
 */
#ifndef GX_INVERTED_LIST_CUH
#define GX_INVERTED_LIST_CUH

#include "inverted/segment/segment.cuh"

/* How many blocks a search first tries on each side of its guess. */
#define GX_INV_GUESS_REACH 4

/* The first index below count for which test, which turns true once, holds; else count. */
template <typename Test>
static __device__ __forceinline__ uint32_t
gx_first_where(uint32_t count, Test test)
{
	uint32_t first = 0;

	for (; count > 0; count /= 2)
		first += test(first + count / 2) ? 0 : count - count / 2;
	return first;
}

/* A posting, with its block opened. */
struct GxInvPosting
{
	const uint32_t *words;
	GxInvShape shape;
	uint32_t first_row;
	uint32_t block;
	uint32_t index; /* within the block */

	__device__ uint32_t number() const
	{
		return block * GX_INV_BLOCK_ROWS + index;
	}

	__device__ uint32_t row() const
	{
		return gx_inv_row(words, &shape, first_row, index);
	}

	__device__ uint32_t frequency() const
	{
		return gx_inv_frequency(words, &shape, index);
	}
};

/* Where a term occurs in a row, ready for gx_inv_next_position. */
struct GxInvPositions
{
	const uint32_t *words;
	GxInvOccurrences found;

	__device__ uint32_t next(uint32_t weights, uint32_t least) const
	{
		return gx_inv_next_position(words, &found, weights, least);
	}
};

struct __align__(16) GxInvList
{
	const uint8_t *bytes;	  /* what the blocks' offsets count from */
	const GxInvBlock *blocks; /* the skip table; NULL for a list of one block */
	uint64_t place;			  /* of that one block; else about the first row */
	uint32_t count;			  /* 0 for a term that is absent */
	float blocks_per_row;

	__device__ GxInvPosting posting(uint32_t number) const
	{
		uint32_t block = number / GX_INV_BLOCK_ROWS;
		ulonglong2 head = {0, place};

		/* One load takes first_row, last_row and place. */
		if (blocks != nullptr)
			head = __ldg((const ulonglong2 *) &blocks[block]);

		GxInvShape shape = gx_inv_shape(head.y);

		return {(const uint32_t *) (bytes + shape.offset), shape, (uint32_t) head.x, block,
				number % GX_INV_BLOCK_ROWS};
	}

	/* The first block that reaches row, or the last. Guesses that rows are spread evenly. */
	__device__ uint32_t block_of(uint32_t row) const
	{
		if (blocks == nullptr)
			return 0;

		uint32_t last = (count - 1) / GX_INV_BLOCK_ROWS;
		uint32_t guess =
			min((uint32_t) ((float) (row - min(row, (uint32_t) place)) * blocks_per_row), last);
		uint32_t low = guess - min(guess, (uint32_t) GX_INV_GUESS_REACH);
		uint32_t high = min(guess + GX_INV_GUESS_REACH, last);
		bool before = __ldg(&blocks[low].last_row) >= row;
		bool after = __ldg(&blocks[high].last_row) < row;
		uint32_t first = before ? 0 : min((after ? high : low) + 1, last);
		uint32_t end = before ? low : after ? last : high;

		return first + gx_first_where(end - first, [&](uint32_t i)
									  { return __ldg(&blocks[first + i].last_row) >= row; });
	}

	/* Finds the first posting whose row is at least row, if there is one. */
	__device__ bool seek(uint32_t row, GxInvPosting * found) const
	{
		if (count == 0)
			return false;
		*found = posting(block_of(row) * GX_INV_BLOCK_ROWS);
		found->index = gx_inv_search(found->words, &found->shape, found->first_row, 0, row);
		return found->index < found->shape.count;
	}

	__device__ bool find(uint32_t row, GxInvPosting * found) const
	{
		return seek(row, found) && found->row() == row;
	}

	__device__ GxInvBlock block(uint32_t number) const
	{
		return blocks != nullptr ? blocks[number] : gx_inv_only_block(place, 0);
	}

	/* What bounds the scores of the whole list. */
	__device__ GxInvBound bound() const
	{
		return block(gx_inv_list_blocks(count)).bound;
	}

	/* Those of a posting's occurrences that have a spelling. */
	__device__ GxInvChosen spelled(const GxInvDeviceSegment &segment, const GxInvPosting &posting,
								   uint32_t spelling) const
	{
		const GxInvShape *shape = &posting.shape;
		uint64_t begin = block(posting.block).positions +
						 gx_inv_packed_size(posting.words, shape, shape->position_width);
		uint64_t first = gx_inv_positions_before(posting.words, shape, posting.index);
		uint32_t count = posting.frequency();
		const uint8_t *base = gx_inv_base(segment.bytes, begin,
										  begin + (first + count) * shape->spelling_width / 8 + 8);

		return gx_inv_spelled((const uint32_t *) (base + begin), shape, first, spelling);
	}

	__device__ GxInvPositions positions(const GxInvDeviceSegment &segment,
										const GxInvPosting &posting) const
	{
		GxInvOccurrences found = gx_inv_occurrences(posting.words, &posting.shape,
													block(posting.block).positions, posting.index);
		const uint8_t *base = gx_inv_base(segment.bytes, found.offset,
										  found.offset + gx_inv_occurrences_size(&found));

		return {(const uint32_t *) (base + found.offset), found};
	}
};

/* The list of a column's term, given by number; empty for GX_CUCKOO_ABSENT. */
static __device__ inline GxInvList
gx_inv_list(const GxInvDeviceSegment &segment, uint32_t column, uint32_t term)
{
	GxInvEntry entry =
		term == GX_CUCKOO_ABSENT ? GxInvEntry{} : gx_inv_device_entry(segment, column, term);

	if (entry.rows == 0)
		return {segment.bytes.whole};
	if (entry.rows <= GX_INV_BLOCK_ROWS)
	{
		uint64_t offset = gx_inv_shape(entry.place).offset;

		return {gx_inv_base(segment.bytes, offset, offset), nullptr, entry.place, entry.rows, 0};
	}

	uint32_t nblocks = gx_inv_list_blocks(entry.rows);
	const GxInvBlock *blocks =
		(const GxInvBlock *) (gx_inv_base(segment.bytes, entry.place,
										  entry.place + (nblocks + 1) * sizeof(GxInvBlock)) +
							  entry.place);
	const uint8_t *bytes = segment.bytes.whole;

	if (segment.bytes.partitions != nullptr)
		bytes = gx_inv_base(segment.bytes, gx_inv_shape(blocks[0].place).offset,
							gx_inv_shape(blocks[nblocks - 1].place).offset);
	return {bytes, blocks, 0, entry.rows,
			(float) entry.rows / GX_INV_BLOCK_ROWS / (float) segment.layout->directory.rows};
}

static __device__ inline GxInvList
gx_inv_list_of_lane(const GxInvList &list, int lane)
{
	return {(const uint8_t *) __shfl_sync(GX_ALL_LANES, (uintptr_t) list.bytes, lane),
			(const GxInvBlock *) __shfl_sync(GX_ALL_LANES, (uintptr_t) list.blocks, lane),
			__shfl_sync(GX_ALL_LANES, list.place, lane),
			__shfl_sync(GX_ALL_LANES, list.count, lane), 0};
}

/*
 * A warp calls visit(posting, row) for those postings of a block whose rows are begin to end - 1.
 */
template <typename Visit>
static __device__ __forceinline__ void
gx_inv_walk_block(const GxInvList &list, uint32_t block, uint32_t begin, uint32_t end, Visit visit)
{
	GxInvPosting posting = list.posting(block * GX_INV_BLOCK_ROWS);
	uint32_t rows[GX_INV_BLOCK_ROWS / GX_WARP];

#pragma unroll
	for (uint32_t i = 0; i < GX_INV_BLOCK_ROWS / GX_WARP; i++)
	{
		posting.index = i * GX_WARP + threadIdx.x % GX_WARP;
		rows[i] = posting.index < posting.shape.count ? posting.row() : GX_INV_END;
	}
#pragma unroll
	for (uint32_t i = 0; i < GX_INV_BLOCK_ROWS / GX_WARP; i++)
	{
		posting.index = i * GX_WARP + threadIdx.x % GX_WARP;
		if (rows[i] - begin < end - begin)
			visit(posting, rows[i]);
	}
}

/*
 * Each lane of a warp brings a list, perhaps empty, and a tag. Calls visit(list, tag, posting, row)
 * for every posting of rows begin to end - 1. The lanes seek their own lists side by side, and then
 * share the postings of one list after another.
 */
template <typename Visit>
static __device__ __forceinline__ void
gx_inv_walk(const GxInvList &own, uint32_t own_tag, uint32_t begin, uint32_t end, Visit visit)
{
	GxInvPosting start = {};
	bool any = own.seek(begin, &start) && start.row() < end;

	for (uint32_t owners = __ballot_sync(GX_ALL_LANES, any); owners != 0; owners &= owners - 1)
	{
		int owner = __ffs((int) owners) - 1;
		GxInvList list = gx_inv_list_of_lane(own, owner);
		uint32_t tag = __shfl_sync(GX_ALL_LANES, own_tag, owner);
		uint32_t number = __shfl_sync(GX_ALL_LANES, start.number(), owner) + threadIdx.x % GX_WARP;
		uint32_t row;

		do
		{
			row = end;
			if (number < list.count)
			{
				GxInvPosting posting = list.posting(number);

				row = posting.row();
				if (row < end)
					visit(list, tag, posting, row);
			}
			number += GX_WARP;
		} while (__all_sync(GX_ALL_LANES, row < end));
	}
}

#endif
