/*
 * loose.h
 *	  What searches and statistics ask of a view's loose rows.
 */
#ifndef GX_INVERTED_LOOSE_H
#define GX_INVERTED_LOOSE_H

#include "core/inverted/brief.h"
#include "store/store.h"

/* Beyond so many, their segments are cheaper than asking them one by one. */
#define GX_MOST_LOOSE_ROWS 128

/* Opens a view that has no more loose rows than that. */
extern GxView *gx_inverted_view(Relation index);

extern const GxInvBrief *gx_loose_brief(const GxView *view, int number);

/* Whether a loose row has a term for which a pattern stands, which does not go by spellings. */
extern bool gx_loose_holds(const GxView *view, int number, int column, const GxInvPattern *pattern);

/*
 * Runs a request in this backend, over a view's segments from first on and its loose rows. May
 * complete the view. Returns NULL if there was nothing to search.
 */
extern void *gx_search_newest(GxView *view, int first, const GxPageMask *mask, const void *request,
							  size_t size);

#endif
