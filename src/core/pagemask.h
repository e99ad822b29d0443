/*
 * pagemask.h
 *	  What a snapshot sees of a table, in a form that travels with a request.
 *
 * A mask has two parts. The settled part can be as large as the table. It never changes, has an
 * id, and serves many snapshots. The recent pages are the few on which one snapshot sees other
 * rows than the settled part says, and they override it. A recent page can hide a row that the
 * settled part shows, or show one that it hides. Once the recent pages have grown to about the
 * square root of the table's, the store folds them into a new settled part.
 *
 * So an executor that derives a structure from the settled part, keyed by its id, and corrects
 * that for the recent pages, does work in proportion to what has changed.
 *
 * A row is named by the root of its HOT chain. A mask holds only for the rows of the view that it
 * was made for: a TID that is in none of the view's segments, or is dead there, may read as
 * visible. Thus a new row that the snapshot sees need not make its page recent.
 */
#ifndef GX_PAGEMASK_H
#define GX_PAGEMASK_H

#include "core/job.h"

GX_BEGIN_C

/*
 * The rows of a page are all visible or all hidden, unless the page is uncertain. A resolved part
 * lists the visible rows of each uncertain page. With an unresolved one the executor returns the
 * TIDs that it meets there, and the backend checks those in the heap.
 *
 * Followed by three arrays of 64-bit words, all absent when no page is uncertain:
 *	uncertain[GX_BITMAP_WORDS(blocks)]	a bit for each page
 *	before[GX_BITMAP_WORDS(blocks)]		uncertain pages before each word of that bitmap
 *	visible[nuncertain * page_words]		a bit for each offset on each uncertain page
 */
typedef struct GxSettledMask
{
	uint64_t size;		 /* bytes, arrays included; a multiple of 8 */
	uint32_t blocks;	 /* pages that the arrays cover */
	uint32_t nuncertain; /* number of uncertain pages */
	uint32_t page_words; /* 0 if unresolved */
	uint32_t shown;		 /* of the other pages, those before this one are the visible ones */
} GxSettledMask;

#define GX_ALL_PAGES UINT32_MAX

/* No row has offset 0. In a recent page, that bit stands for all of its rows. */
#define GX_ALL_ROWS ((uint64_t) 1)

typedef struct GxPageMask
{
	const GxSettledMask *settled;
	GxId id; /* of the settled part, if that is resolved: equal ids mean equal bytes */

	/*
	 * In ascending order, each as 1 + page_words words: its number, then a bit for each visible
	 * offset. There are none beside an unresolved part.
	 */
	const uint64_t *recent;
	uint32_t nrecent;
	uint32_t page_words;

	uint32_t clear_blocks; /* every row on a page before this one is visible */

	/*
	 * Whether the settled part is one of the job's blobs, which the engine keeps, and so may be
	 * listed in a GxDerivedKey's from. Otherwise it is small or made for one query, and each
	 * request encloses it.
	 */
	bool resident;
} GxPageMask;

typedef enum GxSight
{
	GX_HIDDEN,
	GX_VISIBLE,
	GX_UNSURE
} GxSight;

GX_INLINE bool
gx_settled_is_uncertain(const GxSettledMask *settled, uint32_t block)
{
	return block < settled->blocks && settled->nuncertain > 0 &&
		   gx_bit_test((const uint64_t *) (settled + 1), block);
}

GX_INLINE bool
gx_settled_hides_none(const GxSettledMask *settled)
{
	return settled->nuncertain == 0 && settled->shown == GX_ALL_PAGES;
}

/* How many uncertain pages come before one that the arrays cover. */
GX_INLINE uint64_t
gx_settled_place(const GxSettledMask *settled, uint32_t block)
{
	const uint64_t *uncertain = (const uint64_t *) (settled + 1);

	return uncertain[GX_BITMAP_WORDS(settled->blocks) + block / 64] +
		   gx_popcount(uncertain[block / 64] & (((uint64_t) 1 << (block % 64)) - 1));
}

/* The page_words words of an uncertain page of a resolved part. */
GX_INLINE const uint64_t *
gx_settled_rows(const GxSettledMask *settled, uint32_t block)
{
	uint64_t place = gx_settled_place(settled, block);

	/* The bound spares each job a check of the whole part. */
	place = GX_MIN(place, (uint64_t) settled->nuncertain - 1);
	return (const uint64_t *) (settled + 1) + 2 * GX_BITMAP_WORDS(settled->blocks) +
		   place * settled->page_words;
}

GX_INLINE GxSight
gx_offset_test(const uint64_t *rows, uint32_t page_words, uint32_t offset)
{
	return offset < page_words * 64 && gx_bit_test(rows, offset) ? GX_VISIBLE : GX_HIDDEN;
}

/* What the settled part alone says of a row. */
GX_INLINE GxSight
gx_settled_test(const GxSettledMask *settled, GxTid tid)
{
	uint32_t block = GX_TID_BLOCK(tid);

	if (!gx_settled_is_uncertain(settled, block))
		return block < settled->shown ? GX_VISIBLE : GX_HIDDEN;
	if (settled->page_words == 0)
		return GX_UNSURE;
	return gx_offset_test(gx_settled_rows(settled, block), settled->page_words, GX_TID_OFFSET(tid));
}

/* The words of a recent page, by its place in the list. */
GX_INLINE const uint64_t *
gx_recent_page(const GxPageMask *mask, uint32_t place)
{
	return mask->recent + (uint64_t) place * (1 + mask->page_words);
}

GX_INLINE uint64_t
gx_recent_size(const GxPageMask *mask)
{
	return (uint64_t) mask->nrecent * (1 + mask->page_words) * sizeof(uint64_t);
}

/* The place of the first recent page from block on; nrecent if there is none. */
GX_INLINE uint32_t
gx_recent_search(const GxPageMask *mask, uint32_t block)
{
	uint32_t low = 0;

	for (uint32_t high = mask->nrecent; low < high;)
	{
		uint32_t middle = low + (high - low) / 2;

		if (*gx_recent_page(mask, middle) < block)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

GX_INLINE GxSight
gx_recent_test(const GxPageMask *mask, uint32_t place, uint32_t offset)
{
	const uint64_t *rows = gx_recent_page(mask, place) + 1;

	return (rows[0] & GX_ALL_ROWS) != 0 ? GX_VISIBLE
										: gx_offset_test(rows, mask->page_words, offset);
}

GX_INLINE GxSight
gx_page_mask_test(const GxPageMask *mask, GxTid tid)
{
	uint32_t place = gx_recent_search(mask, GX_TID_BLOCK(tid));

	if (place < mask->nrecent && *gx_recent_page(mask, place) == GX_TID_BLOCK(tid))
		return gx_recent_test(mask, place, GX_TID_OFFSET(tid));
	return gx_settled_test(mask->settled, tid);
}

/* Whether some rows are GX_UNSURE. */
GX_INLINE bool
gx_page_mask_is_unresolved(const GxPageMask *mask)
{
	return mask->settled->nuncertain > 0 && mask->settled->page_words == 0;
}

/* A mask, in job memory, that is this part alone and encloses it. Reads all of a resolved one. */
extern GxPageMask *gx_page_mask_of(const GxSettledMask *settled);

/* Gives a mask recent pages, which must last as long as it. */
extern void gx_page_mask_set_recent(GxPageMask *mask, const uint64_t *recent, uint32_t nrecent,
									uint32_t page_words);

/* Names all that a resolved mask says, recent pages included. */
extern GxId gx_page_mask_digest(const GxPageMask *mask);

/* The blob of a resident part, which belongs among the masks of the job. Else its size is 0. */
extern GxBlob gx_page_mask_blob(const GxPageMask *mask);

/* A mask's bytes in a request, a multiple of 8. */
extern size_t gx_page_mask_packed_size(const GxPageMask *mask);
extern void gx_page_mask_pack(const GxPageMask *mask, void *out);

/*
 * Checks such bytes, and returns a mask in job memory that points into them and into the job's
 * blobs. Without a job, which suits an estimate, a resident part is NULL.
 */
extern const GxPageMask *gx_page_mask_unpack(const GxJob *job, const void *bytes, size_t size);

GX_END_C

#endif
