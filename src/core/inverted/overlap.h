/*
 * overlap.h
 *	  Tests how much of a set of terms a row holds, for GX_INV_WITHIN.
 */
#ifndef GX_INVERTED_OVERLAP_H
#define GX_INVERTED_OVERLAP_H

#include "core/inverted/request.h"

/*
 * The share of the node's terms and the row's that they have in common. It is rounded once, as
 * pg_trgm's similarity is, and is 0 if there are none.
 */
GX_INLINE float
gx_inv_overlap(const GxInvNode *node, uint32_t shared, uint32_t length)
{
	uint32_t whole = node->quantity == GX_INV_OF_ROW	 ? length
					 : node->quantity == GX_INV_OF_QUERY ? node->arg
														 : node->arg + length - shared;

	return (float) shared / (float) GX_MAX(whole, 1);
}

/* Whether a row passes that holds so many of the node's terms, and has so many in all. */
GX_INLINE bool
gx_inv_overlaps(const GxInvNode *node, uint32_t shared, uint32_t length)
{
	if (node->quantity == GX_INV_WHOLE_ROW)
		return shared == length;
	return gx_inv_overlap(node, shared, length) >= node->least;
}

/* No row passes that holds fewer of the terms; one more than all if none can. */
GX_INLINE uint32_t
gx_inv_fewest_shared(const GxInvNode *node)
{
	uint32_t shared = 0;

	while (shared <= node->arg && !gx_inv_overlaps(node, shared, shared))
		shared++;
	return shared;
}

#endif
