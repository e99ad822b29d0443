/*
 * mask.h
 *	  Makes a snapshot's page mask, and remembers it for the snapshots that follow.
 */
#ifndef GX_STORE_VISIBILITY_MASK_H
#define GX_STORE_VISIBILITY_MASK_H

#include "store/store.h"

/* A page on which every transaction had ended, at an LSN. */
typedef struct GxSettledPage
{
	XLogRecPtr lsn;
	BlockNumber block;
	uint32 place;  /* among the mask's uncertain pages, or GX_ALL_VISIBLE */
	Buffer buffer; /* where it was then */
} GxSettledPage;

#define GX_ALL_VISIBLE PG_UINT32_MAX

/* A resolved mask, and the pages for which it holds under later snapshots too. */
typedef struct GxSettled
{
	const GxSettledMask *mask;
	GxSettledPage *pages; /* in order */
	size_t count;
} GxSettled;

/* map.c */
static inline uint64 *
gx_mask_uncertain(GxSettledMask *mask)
{
	return (uint64 *) (mask + 1);
}

extern GxSettledMask *gx_uncertain_pages(Relation heap);
extern void gx_mask_recount(GxSettledMask *mask);
extern BlockNumber gx_mask_next_uncertain(const GxSettledMask *mask, BlockNumber block);

/* resolve.c */
extern GxSettledMask *gx_mask_resolve(GxSettledMask *mask, Relation heap, Snapshot snapshot,
									  GxSettled earlier, GxSettled *settled);

/* memo.c */
extern const GxSettledMask *gx_memo_mask(const GxView *view, Relation heap, Snapshot snapshot);
extern GxSettled gx_memo_settled(const GxView *view, Relation heap, Snapshot snapshot);
extern void gx_memo_save(const GxView *view, Relation heap, Snapshot snapshot,
						 const GxSettled *settled);
extern bool gx_memo_charge(const GxView *view, Relation heap, Snapshot snapshot, size_t lookups);

#endif
