/*
 * resolve.c
 *	  Adds to a mask which rows of its uncertain pages a snapshot sees.
 *
 * A page whose rows are all visible stops being uncertain, so a table that was loaded and never
 * vacuumed gets the same mask as a vacuumed one. A settled page whose LSN has not moved keeps the
 * rows that it had in the earlier mask.
 */
#include "postgres.h"

#include "compat.h"
#include "store/visibility/heap.h"
#include "store/visibility/mask.h"

#define PREFETCH_PAGES 8

typedef struct Resolver
{
	GxHeapReader reader;
	bool logged;	   /* whether every change to a page moves its LSN */
	GxSettled earlier; /* from the locked page on */
	GxSettled ahead;   /* the same, from the page that was queued last */
	GxSettled *settled;
	uint64 *rows;	   /* in the mask: GX_PAGE_WORDS for each page that stays uncertain */
	uint32 kept;	   /* such pages */
	uint32 page_words; /* the words that they use */
} Resolver;

/* The visible rows of one of a resolved mask's uncertain pages. */
static uint64 *
rows_of(const GxSettledMask *mask, size_t place)
{
	return gx_mask_uncertain(unconstify(GxSettledMask *, mask)) +
		   2 * GX_BITMAP_WORDS(mask->blocks) + place * mask->page_words;
}

/* Drops the pages before a block, and returns the one at it, if any. */
static const GxSettledPage *
advance_to(GxSettled *settled, BlockNumber block)
{
	for (; settled->count > 0 && settled->pages->block < block; settled->count--)
		settled->pages++;
	return settled->count > 0 && settled->pages->block == block ? settled->pages : NULL;
}

/* Queues a page, which if settled is likely in the buffer that it was in. */
static void
queue_page(Resolver *resolver, BlockNumber block)
{
	const GxSettledPage *known = advance_to(&resolver->ahead, block);

	if (resolver->ahead.count > PREFETCH_PAGES)
		gx_heap_prefetch(resolver->ahead.pages[PREFETCH_PAGES].buffer);
	gx_heap_queue(&resolver->reader, GX_TID(block, FirstOffsetNumber),
				  known != NULL ? known->buffer : InvalidBuffer);
}

/* Finds what the snapshot sees of the locked page. Returns its LSN if it is settled. */
static XLogRecPtr
see_page(Resolver *resolver, BlockNumber block, GxPageSight *sight)
{
	const GxSettledPage *known = advance_to(&resolver->earlier, block);
	const GxSettledMask *mask = resolver->earlier.mask;
	Buffer buffer = resolver->reader.buffer;

	if (known != NULL && known->lsn == BufferGetLSNAtomic(buffer))
	{
		*sight = (GxPageSight){.all_visible = known->place == GX_ALL_VISIBLE};
		for (uint32 i = 0; !sight->all_visible && i < mask->page_words; i++)
			sight->rows[i] = rows_of(mask, known->place)[i];
		return known->lsn;
	}

	/* In this order, since setting a hint bit can move the LSN. */
	gx_heap_survey(&resolver->reader, sight);
	return sight->settled && resolver->logged ? BufferGetLSNAtomic(buffer) : InvalidXLogRecPtr;
}

/* Resolves the next page in the queue, and returns whether it stays uncertain. */
static bool
resolve_page(Resolver *resolver, BlockNumber block)
{
	GxPageSight sight;
	XLogRecPtr lsn;

	gx_heap_next(&resolver->reader);
	lsn = see_page(resolver, block, &sight);
	gx_heap_release(&resolver->reader);

	if (!XLogRecPtrIsInvalid(lsn))
		resolver->settled->pages[resolver->settled->count++] =
			(GxSettledPage){lsn, block, sight.all_visible ? GX_ALL_VISIBLE : resolver->kept,
							resolver->reader.buffer};
	if (sight.all_visible)
		return false;
	memcpy(resolver->rows + (size_t) resolver->kept++ * GX_PAGE_WORDS, sight.rows,
		   sizeof(sight.rows));
	for (uint32 i = resolver->page_words; i < GX_PAGE_WORDS; i++)
		if (sight.rows[i] != 0)
			resolver->page_words = i + 1;
	return true;
}

/* Leaves out the words that none of the uncertain pages uses. */
static void
pack_rows(GxSettledMask *mask, const Resolver *resolver)
{
	uint64 *out = resolver->rows;

	mask->page_words = resolver->page_words;
	mask->size += (size_t) mask->nuncertain * mask->page_words * sizeof(uint64);
	for (size_t page = 0; page < mask->nuncertain; page++)
		for (uint32 i = 0; i < mask->page_words; i++)
			*out++ = resolver->rows[page * GX_PAGE_WORDS + i];
}

/* Resolves a mask that has uncertain pages. Sets *settled, whose pages the caller frees. */
GxSettledMask *
gx_mask_resolve(GxSettledMask *mask, Relation heap, Snapshot snapshot, GxSettled earlier,
				GxSettled *settled)
{
	Resolver resolver = {.reader = gx_heap_begin(heap, snapshot, mask->nuncertain),
						 .logged = RelationNeedsWAL(heap),
						 .earlier = earlier,
						 .ahead = earlier,
						 .settled = settled,
						 .page_words = 1};
	BlockNumber ahead = gx_mask_next_uncertain(mask, 0);

	*settled = (GxSettled){.pages = GX_NEW(GxSettledPage, resolver.logged ? mask->nuncertain : 0)};
	mask =
		gx_realloc(mask, mask->size + (size_t) mask->nuncertain * GX_PAGE_WORDS * sizeof(uint64));
	resolver.rows = rows_of(mask, 0);
	for (BlockNumber block = ahead; block < mask->blocks;
		 block = gx_mask_next_uncertain(mask, block + 1))
	{
		for (; ahead < mask->blocks && gx_heap_can_queue(&resolver.reader);
			 ahead = gx_mask_next_uncertain(mask, ahead + 1))
			queue_page(&resolver, ahead);
		if (!resolve_page(&resolver, block))
			gx_mask_uncertain(mask)[block / 64] &= ~((uint64) 1 << (block % 64));
	}
	gx_heap_end(&resolver.reader);

	gx_mask_recount(mask);
	if (mask->nuncertain > 0)
		pack_rows(mask, &resolver);
	settled->mask = mask;
	return mask;
}
