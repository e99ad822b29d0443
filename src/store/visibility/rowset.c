/*
 * rowset.c
 *	  Turns the rows that a scan of a table has returned into a mask.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"

#include "store/visibility/map.h"
#include "store/visibility/rowset.h"

#define PAGE_BYTES (GX_PAGE_WORDS * sizeof(uint64))

static uint64 *
page_bits(const GxRowSet *set, BlockNumber block)
{
	return (uint64 *) set->pages.bytes + (size_t) block * GX_PAGE_WORDS;
}

void
gx_row_set_init(GxRowSet *set)
{
	gx_buffer_init(&set->pages);
	(void) memset(gx_buffer_extend(&set->pages, PAGE_BYTES), 0, PAGE_BYTES);
}

void
gx_row_set_add(GxRowSet *set, GxTid tid)
{
	size_t needed = ((size_t) GX_TID_BLOCK(tid) + 1) * PAGE_BYTES;

	if (needed > set->pages.sink.size)
	{
		size_t more = needed - set->pages.sink.size;

		memset(gx_buffer_extend(&set->pages, more), 0, more);
	}
	gx_bit_set(page_bits(set, GX_TID_BLOCK(tid)), GX_TID_OFFSET(tid));
}

/* An index knows a row by the root of its HOT chain, while a scan gives the version's own TID. */
static void
move_bits_to_roots(Relation heap, BlockNumber block, uint64 *bits)
{
	OffsetNumber roots[MaxHeapTuplesPerPage];
	uint64 versions[GX_PAGE_WORDS];
	Buffer buffer = ReadBuffer(heap, block);

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	heap_get_root_tuples(BufferGetPage(buffer), roots);
	UnlockReleaseBuffer(buffer);
	memcpy(versions, bits, sizeof(versions));
	memset(bits, 0, sizeof(versions));
	for (uint32 word = 0; word < GX_PAGE_WORDS; word++)
		for (; versions[word] != 0; versions[word] &= versions[word] - 1)
			gx_bit_set(bits, roots[word * 64 + gx_lowest_bit(versions[word]) - 1]);
}

static uint32
words_used(const uint64 *bits)
{
	uint32 words = GX_PAGE_WORDS;

	while (words > 0 && bits[words - 1] == 0)
		words--;
	return words;
}

GxPageMask *
gx_row_set_mask(GxRowSet *set, Relation heap)
{
	BlockNumber blocks = (BlockNumber) (set->pages.sink.size / PAGE_BYTES);
	uint32 page_words = 1;
	GxSettledMask *mask;
	uint64 *rows;
	size_t size;

	for (BlockNumber block = 0; block < blocks; block++)
	{
		CHECK_FOR_INTERRUPTS();
		if (words_used(page_bits(set, block)) > 0)
			move_bits_to_roots(heap, block, page_bits(set, block));
		page_words = Max(page_words, words_used(page_bits(set, block)));
	}

	/* Every page is uncertain, since any other would show all its rows. */
	size = sizeof(GxSettledMask) +
		   (2 * GX_BITMAP_WORDS(blocks) + (size_t) blocks * page_words) * sizeof(uint64);
	mask = gx_alloc_zero(size);
	*mask = (GxSettledMask){size, blocks, 0, page_words};
	rows = gx_mask_uncertain(mask) + 2 * GX_BITMAP_WORDS(blocks);
	for (BlockNumber block = 0; block < blocks; block++)
	{
		gx_bit_set(gx_mask_uncertain(mask), block);
		memcpy(rows + (size_t) block * page_words, page_bits(set, block),
			   page_words * sizeof(uint64));
	}
	gx_mask_recount(mask);
	gx_free(set->pages.bytes);
	return gx_page_mask_of(mask);
}
