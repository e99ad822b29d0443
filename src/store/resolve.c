/*
 * resolve.c
 *	  Adds to a mask which rows of its suspect pages a snapshot sees.
 *
 * A page whose rows are all visible stops being suspect, so a table that was loaded and never
 * vacuumed gets the same mask as a vacuumed one. A settled page whose LSN has not moved keeps the
 * rows that it had in the earlier mask.
 */
#include "postgres.h"

#include "store/heap.h"
#include "store/mask.h"

typedef struct Resolver
{
	GxHeapReader reader;
	bool logged; /* whether every change to a page moves its LSN */
	GxSettled earlier;
	GxSettled *settled;
	GxBuffer rows;	   /* GX_PAGE_WORDS for each page that stays suspect */
	uint32 page_words; /* how many of them are in use */
} Resolver;

/* The visible rows of one of a resolved mask's suspect pages. */
static uint64 *
rows_of(const GxPageMask *mask, size_t place)
{
	return gx_mask_suspects(unconstify(GxPageMask *, mask)) + 2 * GX_BITMAP_WORDS(mask->blocks) +
		   place * mask->page_words;
}

/* Takes the locked page's sight from the earlier mask, if that still holds. */
static bool
recall_page(Resolver *resolver, BlockNumber block, GxPageSight *sight)
{
	GxSettled *earlier = &resolver->earlier;

	for (; earlier->count > 0 && earlier->pages->block < block; earlier->count--)
		earlier->pages++;
	if (earlier->count == 0 || earlier->pages->block != block ||
		earlier->pages->lsn != BufferGetLSNAtomic(resolver->reader.buffer))
		return false;

	*sight = (GxPageSight){.all_visible = earlier->pages->place == GX_NOT_SUSPECT};
	if (!sight->all_visible)
		memcpy(sight->rows, rows_of(earlier->mask, earlier->pages->place),
			   earlier->mask->page_words * sizeof(uint64));
	return true;
}

/* Resolves the next page in the queue, and returns whether it stays suspect. */
static bool
resolve_page(Resolver *resolver, BlockNumber block)
{
	uint32 place = resolver->rows.sink.size / (GX_PAGE_WORDS * sizeof(uint64));
	XLogRecPtr lsn = InvalidXLogRecPtr;
	GxPageSight sight;

	gx_heap_next(&resolver->reader);
	if (recall_page(resolver, block, &sight))
		lsn = resolver->earlier.pages->lsn;
	else
	{
		/* In this order, since setting a hint bit can move the LSN. */
		gx_heap_survey(&resolver->reader, &sight);
		if (sight.settled && resolver->logged)
			lsn = BufferGetLSNAtomic(resolver->reader.buffer);
	}
	gx_heap_release(&resolver->reader);

	if (!XLogRecPtrIsInvalid(lsn))
		resolver->settled->pages[resolver->settled->count++] =
			(GxSettledPage){lsn, block, sight.all_visible ? GX_NOT_SUSPECT : place};
	if (sight.all_visible)
		return false;
	gx_sink_write(&resolver->rows.sink, sight.rows, sizeof(sight.rows));
	for (uint32 i = resolver->page_words; i < GX_PAGE_WORDS; i++)
		if (sight.rows[i] != 0)
			resolver->page_words = i + 1;
	return true;
}

/* Appends the rows of the pages that stay suspect, without the words that none of them uses. */
static GxPageMask *
append_rows(GxPageMask *mask, const Resolver *resolver)
{
	const uint64 *rows = (const uint64 *) resolver->rows.bytes;
	uint64 *out;

	mask->page_words = resolver->page_words;
	mask->size += (size_t) mask->suspects * mask->page_words * sizeof(uint64);
	mask = gx_realloc(mask, mask->size);
	out = rows_of(mask, 0);
	for (size_t page = 0; page < mask->suspects; page++)
		for (uint32 i = 0; i < mask->page_words; i++)
			*out++ = rows[page * GX_PAGE_WORDS + i];
	return mask;
}

/* Resolves a mask that has suspects. Sets *settled, whose pages the caller frees. */
GxPageMask *
gx_mask_resolve(GxPageMask *mask, Relation heap, Snapshot snapshot, GxSettled earlier,
				GxSettled *settled)
{
	Resolver resolver = {.reader = gx_heap_begin(heap, snapshot, mask->suspects),
						 .logged = RelationNeedsWAL(heap),
						 .earlier = earlier,
						 .settled = settled,
						 .page_words = 1};
	BlockNumber ahead = gx_mask_next_suspect(mask, 0);

	*settled = (GxSettled){.pages = GX_NEW(GxSettledPage, resolver.logged ? mask->suspects : 0)};
	gx_buffer_init(&resolver.rows);
	for (BlockNumber block = ahead; block < mask->blocks;
		 block = gx_mask_next_suspect(mask, block + 1))
	{
		for (; ahead < mask->blocks && gx_heap_can_queue(&resolver.reader);
			 ahead = gx_mask_next_suspect(mask, ahead + 1))
			gx_heap_queue(&resolver.reader, GX_TID(ahead, FirstOffsetNumber));
		if (!resolve_page(&resolver, block))
			gx_mask_suspects(mask)[block / 64] &= ~((uint64) 1 << (block % 64));
	}
	gx_heap_end(&resolver.reader);

	gx_mask_recount(mask);
	if (mask->suspects > 0)
		mask = append_rows(mask, &resolver);
	gx_free(resolver.rows.bytes);
	settled->mask = mask;
	return mask;
}
