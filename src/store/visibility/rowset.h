/*
 * rowset.h
 *	  Turns the rows that a scan of a table has returned into a mask.
 */
#ifndef GX_STORE_VISIBILITY_ROWSET_H
#define GX_STORE_VISIBILITY_ROWSET_H

#include "utils/hsearch.h"

#include "store/visibility/heap.h"

/* The work and the memory that it takes go by the pages that have a row in it. */
typedef struct GxRowSet
{
	HTAB *pages;
	struct GxRowSetPage *latest;
	BlockNumber blocks; /* up to the last such page */
} GxRowSet;

/* The set lives in the current context. */
extern void gx_row_set_init(GxRowSet *set);

/* Adds a row by the TID of its visible version. */
extern void gx_row_set_add(GxRowSet *set, GxTid tid);

/* A mask that shows just those rows, whose snapshot is still held. Frees the set unless it fails.
 */
extern GxPageMask *gx_row_set_mask(GxRowSet *set, Relation heap);

#endif
