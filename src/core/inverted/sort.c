/*
 * sort.c
 *	  The merge sort, for keyed items.
 */
#include "core/inverted/sort.h"

void
gx_inv_sort(GxInvKeyed *items, size_t count, GxInvTieBreak tie_break, void *arg)
{
	GxInvTies ties = {tie_break, arg};

	GX_ASSERT(count <= UINT32_MAX);
	gx_merge_sort(GX_ITEMS(GxInvKeyed, gx_inv_keyed_before, &ties), items, (uint32_t) count);
}
