/*
 * pagemask.h
 *	  What a snapshot sees of a table, in a form that travels inside a request.
 *
 * Rows on all-visible pages are visible. Other pages are uncertain. A resolved mask also lists
 * the visible rows (HOT chain roots) of each uncertain page; with an unresolved one the executor
 * returns the TIDs that it meets there, and the backend checks those in the heap.
 */
#ifndef GX_PAGEMASK_H
#define GX_PAGEMASK_H

#include "core/bits.h"

/*
 * Followed by three arrays of 64-bit words, all absent when no page is uncertain:
 *	uncertain[GX_BITMAP_WORDS(blocks)]	a bit for each page
 *	before[GX_BITMAP_WORDS(blocks)]		uncertain pages before each word of that bitmap
 *	visible[nuncertain * page_words]		a bit for each offset on each uncertain page
 */
typedef struct GxPageMask
{
	uint64_t size;		 /* bytes, arrays included; a multiple of 8 */
	uint32_t blocks;	 /* rows on later pages are hidden */
	uint32_t nuncertain; /* number of uncertain pages */
	uint32_t page_words; /* 0 if unresolved */
	uint32_t unused;
} GxPageMask;

typedef enum GxSight
{
	GX_HIDDEN,
	GX_VISIBLE,
	GX_UNSURE
} GxSight;

GX_INLINE GxSight
gx_page_mask_test(const GxPageMask *mask, GxTid tid)
{
	const uint64_t *uncertain = (const uint64_t *) (mask + 1);
	uint64_t words = GX_BITMAP_WORDS(mask->blocks);
	uint32_t block = GX_TID_BLOCK(tid);
	uint64_t page;

	if (block >= mask->blocks)
		return GX_HIDDEN;
	if (mask->nuncertain == 0 || !gx_bit_test(uncertain, block))
		return GX_VISIBLE;
	if (mask->page_words == 0)
		return GX_UNSURE;
	if (GX_TID_OFFSET(tid) >= mask->page_words * 64)
		return GX_HIDDEN;
	page = uncertain[words + block / 64] +
		   gx_popcount(uncertain[block / 64] & (((uint64_t) 1 << (block % 64)) - 1));
	return gx_bit_test(uncertain + 2 * words + page * mask->page_words, GX_TID_OFFSET(tid))
			   ? GX_VISIBLE
			   : GX_HIDDEN;
}

#endif
