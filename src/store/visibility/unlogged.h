/*
 * unlogged.h
 *	  Finds the pages on which a transaction has deleted rows of unlogged and temporary tables.
 */
#ifndef GX_STORE_VISIBILITY_UNLOGGED_H
#define GX_STORE_VISIBILITY_UNLOGGED_H

#include "store/store.h"

/*
 * Appends the numbers of a table's pages on which this transaction has deleted or updated a row.
 * Returns false if it cannot tell them all.
 */
extern bool gx_own_deletions(Relation heap, GxBuffer *blocks);

#endif
