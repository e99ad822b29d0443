/*
 * map.h
 *	  Turns the visibility map into a mask of the pages that are not all-visible.
 */
#ifndef GX_STORE_VISIBILITY_MAP_H
#define GX_STORE_VISIBILITY_MAP_H

#include "store/store.h"

static inline uint64 *
gx_mask_uncertain(GxSettledMask *mask)
{
	return (uint64 *) (mask + 1);
}

extern GxSettledMask *gx_uncertain_pages(Relation heap);
extern void gx_mask_recount(GxSettledMask *mask);
extern BlockNumber gx_mask_next_uncertain(const GxSettledMask *mask, BlockNumber block);

#endif
