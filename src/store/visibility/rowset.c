/*
 * rowset.c
 *	  Turns the rows that a scan of a table has returned into a mask.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "storage/bufmgr.h"

#include "store/visibility/map.h"
#include "store/visibility/rowset.h"

#define PAGE_BYTES (GX_PAGE_WORDS * sizeof(uint64))

typedef struct GxRowSetPage
{
	BlockNumber block;
	uint64 rows[GX_PAGE_WORDS];
} GxRowSetPage;

void
gx_row_set_init(GxRowSet *set)
{
	HASHCTL control = {.keysize = sizeof(BlockNumber),
					   .entrysize = sizeof(GxRowSetPage),
					   .hcxt = CurrentMemoryContext};

	*set = (GxRowSet){
		hash_create("gpu_index rows", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
}

void
gx_row_set_add(GxRowSet *set, GxTid tid)
{
	BlockNumber block = GX_TID_BLOCK(tid);
	bool found = true;

	if (set->latest == NULL || set->latest->block != block)
		set->latest = hash_search(set->pages, &block, HASH_ENTER, &found);
	if (!found)
		memset(set->latest->rows, 0, PAGE_BYTES);
	gx_bit_set(set->latest->rows, GX_TID_OFFSET(tid));
	set->blocks = Max(set->blocks, block + 1);
}

static uint64 *
rows_of(GxSettledMask *mask, BlockNumber block)
{
	return unconstify(uint64 *, gx_settled_rows(mask, block));
}

/* A mask of the set's row versions, with GX_PAGE_WORDS for each page. */
static GxSettledMask *
mask_versions(const GxRowSet *set)
{
	size_t size = sizeof(GxSettledMask) + 2 * GX_BITMAP_WORDS(set->blocks) * sizeof(uint64) +
				  hash_get_num_entries(set->pages) * PAGE_BYTES;
	GxSettledMask *mask = gx_alloc_zero(size);
	const GxRowSetPage *page;
	HASH_SEQ_STATUS pages;

	*mask = (GxSettledMask){size, set->blocks, .page_words = GX_PAGE_WORDS, .shown = 0};
	for (hash_seq_init(&pages, set->pages); (page = hash_seq_search(&pages)) != NULL;)
		gx_bit_set(gx_mask_uncertain(mask), page->block);
	gx_mask_recount(mask);
	for (hash_seq_init(&pages, set->pages); (page = hash_seq_search(&pages)) != NULL;)
		memcpy(rows_of(mask, page->block), page->rows, PAGE_BYTES);
	return mask;
}

static bool
are_roots(Page page, const uint64 *versions)
{
	for (uint32 word = 0; word < GX_PAGE_WORDS; word++)
		for (uint64 left = versions[word]; left != 0; left &= left - 1)
		{
			ItemId item = PageGetItemId(page, word * 64 + gx_lowest_bit(left));

			if (!ItemIdIsNormal(item) ||
				HeapTupleHeaderIsHeapOnly((HeapTupleHeader) PageGetItem(page, item)))
				return false;
		}
	return true;
}

/* An index knows a row by the root of its HOT chain, while a scan gives the version's own TID. */
static void
move_bits_to_roots(Page page, uint64 *bits)
{
	OffsetNumber roots[MaxHeapTuplesPerPage];
	uint64 versions[GX_PAGE_WORDS];

	/* The roots would take a cache miss for every row of the page. */
	if (are_roots(page, bits))
		return;
	heap_get_root_tuples(page, roots);
	memcpy(versions, bits, sizeof(versions));
	memset(bits, 0, sizeof(versions));
	for (uint32 word = 0; word < GX_PAGE_WORDS; word++)
		for (; versions[word] != 0; versions[word] &= versions[word] - 1)
			gx_bit_set(bits, roots[word * 64 + gx_lowest_bit(versions[word]) - 1]);
}

static void
move_to_roots(GxSettledMask *mask, Relation heap)
{
	GxHeapReader reader = gx_heap_begin(heap, InvalidSnapshot, mask->nuncertain);
	BlockNumber ahead = gx_mask_next_uncertain(mask, 0);

	for (uint32 i = 0; i < mask->nuncertain; i++)
	{
		for (; ahead < mask->blocks && gx_heap_can_queue(&reader);
			 ahead = gx_mask_next_uncertain(mask, ahead + 1))
			gx_heap_queue(&reader, GX_TID(ahead, FirstOffsetNumber));
		gx_heap_next(&reader);
		move_bits_to_roots(BufferGetPage(reader.buffer),
						   rows_of(mask, BufferGetBlockNumber(reader.buffer)));
		gx_heap_release(&reader);
	}
	gx_heap_end(&reader);
}

/* Leaves each page only the words that some page uses. */
static void
trim_pages(GxSettledMask *mask)
{
	uint64 *rows = gx_mask_uncertain(mask) + 2 * GX_BITMAP_WORDS(mask->blocks);
	size_t count = mask->nuncertain;
	uint32 words = 1;

	for (size_t i = 0; i < count * GX_PAGE_WORDS; i++)
		if (rows[i] != 0)
			words = Max(words, i % GX_PAGE_WORDS + 1);
	for (size_t i = 0; i < count * words; i++)
		rows[i] = rows[i / words * GX_PAGE_WORDS + i % words];
	mask->size -= count * (GX_PAGE_WORDS - words) * sizeof(uint64);
	mask->page_words = words;
}

GxPageMask *
gx_row_set_mask(GxRowSet *set, Relation heap)
{
	GxSettledMask *mask = mask_versions(set);
	GxPageMask *whole;

	move_to_roots(mask, heap);
	trim_pages(mask);
	whole = gx_page_mask_of(mask);
	hash_destroy(set->pages);
	return whole;
}
