/*
 * groups.h
 *	  Merges the cells that the shares of a request found.
 */
#ifndef GX_INVERTED_GROUPS_H
#define GX_INVERTED_GROUPS_H

#include "core/inverted/reader.h"
#include "core/inverted/reply.h"

/*
 * Appends the cells and their strings to a reply, and sets their sizes in its header. Changes the
 * shares' cells. Returns false if they are more than the budget.
 * readers is NULL if the shares are replies.
 */
extern bool gx_inv_merge_groups(const GxInvRequest *request, const GxInvReader *readers,
								const GxInvShare *shares, size_t nshares, GxBuffer *reply,
								GxInvReply *header);

#endif
