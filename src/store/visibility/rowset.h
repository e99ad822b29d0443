/*
 * rowset.h
 *	  Turns the rows that a scan of a table has returned into a mask.
 */
#ifndef GX_STORE_VISIBILITY_ROWSET_H
#define GX_STORE_VISIBILITY_ROWSET_H

#include "store/visibility/heap.h"

/* A bitmap of GX_PAGE_WORDS for each page, up to the last that has a row. */
typedef struct GxRowSet
{
	GxBuffer pages;
} GxRowSet;

extern void gx_row_set_init(GxRowSet *set);

/* Adds a row by the TID of its visible version. */
extern void gx_row_set_add(GxRowSet *set, GxTid tid);

/* A mask that shows just those rows, whose snapshot is still held. Frees the set. */
extern GxPageMask *gx_row_set_mask(GxRowSet *set, Relation heap);

#endif
