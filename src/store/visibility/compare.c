/*
 * compare.c
 *	  Finds the pages on which two masks differ, for readers that follow the changes.
 */
#include "postgres.h"

#include "store/visibility/state.h"

typedef struct Comparison
{
	const GxPageMask *one;
	const GxPageMask *other;
	BlockNumber *blocks;
	int count;
	int room;
} Comparison;

static void
compare_page(Comparison *comparison, BlockNumber block)
{
	GxPageRows one, other;

	gx_mask_rows(comparison->one, block, &one);
	gx_mask_rows(comparison->other, block, &other);
	if (memcmp(one.rows, other.rows, sizeof(one.rows)) == 0)
		return;
	if (comparison->count < comparison->room)
		comparison->blocks[comparison->count] = block;
	comparison->count++;
}

static uint64
recent_block(const GxPageMask *mask, uint32 place)
{
	return place < mask->nrecent ? *gx_recent_page(mask, place) : InvalidBlockNumber;
}

static void
compare_recent(Comparison *comparison)
{
	const GxPageMask *one = comparison->one;
	const GxPageMask *other = comparison->other;

	for (uint32 i = 0, j = 0; i < one->nrecent || j < other->nrecent;)
	{
		uint64 left = recent_block(one, i);
		uint64 right = recent_block(other, j);
		bool same = left == right && one->page_words == other->page_words;

		for (uint32 word = 1; same && word <= one->page_words; word++)
			same = gx_recent_page(one, i)[word] == gx_recent_page(other, j)[word];
		if (!same)
			compare_page(comparison, (BlockNumber) Min(left, right));
		i += left <= right;
		j += right <= left;
	}
}

/* A bit for each of the 64 pages from first on that a part calls uncertain. */
static uint64
uncertain_from(const GxSettledMask *settled, uint64 first)
{
	return first < settled->blocks && settled->nuncertain > 0
			   ? ((const uint64 *) (settled + 1))[first / 64]
			   : 0;
}

static bool
is_recent(const GxPageMask *mask, BlockNumber block)
{
	return recent_block(mask, gx_recent_search(mask, block)) == block;
}

static bool
have_same_rows(const GxSettledMask *one, const GxSettledMask *other, BlockNumber block, int pages)
{
	return one->page_words == other->page_words &&
		   memcmp(gx_settled_rows(one, block), gx_settled_rows(other, block),
				  pages * one->page_words * sizeof(uint64)) == 0;
}

/* Compares the pages that are recent in neither mask, 64 at a time where that shows them equal. */
static void
compare_settled(Comparison *comparison)
{
	const GxSettledMask *one = comparison->one->settled;
	const GxSettledMask *other = comparison->other->settled;

	for (uint64 first = 0;
		 first < Max(one->blocks, other->blocks) && comparison->count <= comparison->room;
		 first += 64)
	{
		uint64 both = uncertain_from(one, first) & uncertain_from(other, first);
		uint64 either = uncertain_from(one, first) | uncertain_from(other, first);

		if (either == 0 || (both == either && have_same_rows(one, other, first, gx_popcount(both))))
			continue;
		for (; either != 0; either &= either - 1)
		{
			BlockNumber block = first + gx_lowest_bit(either);

			if (!((both >> (block % 64) & 1) && have_same_rows(one, other, block, 1)) &&
				!is_recent(comparison->one, block) && !is_recent(comparison->other, block))
				compare_page(comparison, block);
		}
	}
}

int
gx_page_mask_compare(const GxPageMask *one, const GxPageMask *other, BlockNumber *blocks, int room)
{
	Comparison comparison = {one, other, blocks, 0, room};

	Assert(one->settled->shown == GX_ALL_PAGES && other->settled->shown == GX_ALL_PAGES);
	compare_recent(&comparison);
	if (!gx_id_equal(one->id, other->id))
		compare_settled(&comparison);
	return comparison.count <= room ? comparison.count : -1;
}

GxId
gx_page_digest(GxId digest, const GxPageMask *mask, BlockNumber block)
{
	GxPageRows page;

	gx_mask_rows(mask, block, &page);
	return gx_id_of_bytes(gx_id_extend(digest, block), page.rows, sizeof(page.rows));
}
