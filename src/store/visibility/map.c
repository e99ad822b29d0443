/*
 * map.c
 *	  Turns the visibility map into a mask of the pages that are not all-visible.
 */
#include "postgres.h"

#include "access/visibilitymap.h"

#include "compat.h"
#include "store/visibility/map.h"

/* A page of the visibility map has two bits for each heap block, all-visible being the lower. */
#define MAP_PAGE_BLOCKS ((BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) * 4)
#define MAP_WORD_BLOCKS 32
#define MAP_VISIBLE_BITS UINT64CONST(0x5555555555555555)

/* Packs the even bits of a word into its lower half. */
static inline uint64
even_bits(uint64 word)
{
	word &= MAP_VISIBLE_BITS;
	word = (word | word >> 1) & UINT64CONST(0x3333333333333333);
	word = (word | word >> 2) & UINT64CONST(0x0F0F0F0F0F0F0F0F);
	word = (word | word >> 4) & UINT64CONST(0x00FF00FF00FF00FF);
	word = (word | word >> 8) & UINT64CONST(0x0000FFFF0000FFFF);
	return (word | word >> 16) & UINT64CONST(0x00000000FFFFFFFF);
}

/* Adds some of the 32 blocks from first to a mask, giving it its arrays if these are the first. */
static GxSettledMask *
add_uncertain(GxSettledMask *mask, BlockNumber first, uint64 bits)
{
	if (mask->blocks - first < MAP_WORD_BLOCKS)
		bits &= ((uint64) 1 << (mask->blocks - first)) - 1;
	if (bits == 0)
		return mask;
	if (mask->size == sizeof(GxSettledMask))
	{
		mask->size += 2 * GX_BITMAP_WORDS(mask->blocks) * sizeof(uint64);
		mask = gx_realloc(mask, mask->size);
		memset(mask + 1, 0, mask->size - sizeof(GxSettledMask));
	}
	gx_mask_uncertain(mask)[first / 64] |= bits << (first % 64);
	return mask;
}

/*
 * Adds the uncertain pages of one page of the visibility map; words is NULL if it does not exist.
 */
static GxSettledMask *
add_map_page(GxSettledMask *mask, BlockNumber first, const uint64 *words)
{
	const uint32 stride = 16;
	uint32 count = GX_CEIL_DIV(Min(mask->blocks - first, MAP_PAGE_BLOCKS), MAP_WORD_BLOCKS);

	for (uint32 i = 0; i < count; i += stride)
	{
		uint64 common = 0;

		if (words != NULL && i + stride <= count)
		{
			common = MAP_VISIBLE_BITS;
			for (size_t j = 0; j < stride; j++)
				common &= (words + i)[j];
		}
		for (uint32 j = i; common != MAP_VISIBLE_BITS && j < Min(i + stride, count); j++)
			mask = add_uncertain(mask, first + j * MAP_WORD_BLOCKS,
								 even_bits(words != NULL ? ~words[j] : ~UINT64CONST(0)));
	}
	return mask;
}

/* Fills in the counts that follow from the bitmap of uncertain pages. */
void
gx_mask_recount(GxSettledMask *mask)
{
	uint64 words = GX_BITMAP_WORDS(mask->blocks);
	uint64 *uncertain = gx_mask_uncertain(mask);

	mask->nuncertain = 0;
	for (uint64 i = 0; mask->size > sizeof(GxSettledMask) && i < words; i++)
	{
		uncertain[words + i] = mask->nuncertain;
		if (uncertain[i] != 0)
			mask->nuncertain += gx_popcount(uncertain[i]);
	}
	if (mask->nuncertain == 0)
		*mask = (GxSettledMask){sizeof(GxSettledMask), mask->blocks, .shown = mask->shown};
}

/* The unresolved mask that the visibility map gives now. */
GxSettledMask *
gx_uncertain_pages(Relation heap)
{
	GxSettledMask *mask = GX_NEW_ZERO(GxSettledMask, 1);

	mask->size = sizeof(GxSettledMask);
	mask->shown = mask->blocks = RelationGetNumberOfBlocks(heap);
	for (uint64 first = 0; first < mask->blocks; first += MAP_PAGE_BLOCKS)
	{
		Buffer buffer = InvalidBuffer;

		(void) visibilitymap_get_status(heap, first, &buffer);
		if (!BufferIsValid(buffer))
		{
			mask = add_map_page(mask, first, NULL);
			continue;
		}
		mask = add_map_page(mask, first, (const uint64 *) PageGetContents(BufferGetPage(buffer)));
		ReleaseBuffer(buffer);
	}
	gx_mask_recount(mask);
	return mask;
}

/* The first uncertain page from block on; mask->blocks if there is none. */
BlockNumber
gx_mask_next_uncertain(const GxSettledMask *mask, BlockNumber block)
{
	const uint64 *uncertain = (const uint64 *) (mask + 1);

	for (uint64 at = block; mask->nuncertain > 0 && at < mask->blocks; at = (at | 63) + 1)
		if (uncertain[at / 64] >> (at % 64) != 0)
			return at + gx_lowest_bit(uncertain[at / 64] >> (at % 64));
	return mask->blocks;
}
