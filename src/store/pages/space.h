/*
 * space.h
 *	  The space maps, which say for each block whether it is free, used or parked.
 */
#ifndef GX_STORE_PAGES_SPACE_H
#define GX_STORE_PAGES_SPACE_H

#include "store/pages/page.h"

/* space.c */
extern BlockNumber gx_space_take(Relation index, BlockNumber from, uint32 wanted, uint32 *count,
								 BufferAccessStrategy strategy);
extern void gx_space_park(Relation index, const GxExtent *extents, uint32 count);
extern void gx_space_release(Relation index);
extern uint8 *gx_space_states(Relation index, BlockNumber *blocks);

/* audit.c */
extern void gx_reclaim_orphans(Relation index);
extern void gx_space_verify(Relation index, const GxMeta *meta);

#endif
