/*
 * groups.h
 *	  Merges the groups that the shares of a query counted.
 */
#ifndef GX_INVERTED_GROUPS_H
#define GX_INVERTED_GROUPS_H

#include "core/inverted/reader.h"
#include "core/inverted/reply.h"

typedef struct GxInvGroupMerger
{
	const GxInvReader *readers;
	int column;

	/* Of the reply. */
	GxBuffer groups;
	GxBuffer bytes;
} GxInvGroupMerger;

/*
 * Appends a query's groups and returns how many there are. hits are a copy of all the shares', and
 * each is given the number of its group.
 */
extern uint32_t gx_inv_merge_groups(GxInvGroupMerger *merger, const GxInvShare *shares,
									size_t nshares, GxInvHit *hits);

#endif
