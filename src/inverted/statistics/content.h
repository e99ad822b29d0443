/*
 * content.h
 *	  Names the texts of the rows that a mask shows, wherever those rows lie.
 *
 * Most updates, as of a price, leave a row's text alone. They change the segments and the mask, but
 * no count of a word. So a count is also kept under a name that outlasts them.
 */
#ifndef GX_STATISTICS_CONTENT_H
#define GX_STATISTICS_CONTENT_H

#include "inverted/statistics/census.h"
#include "store/read/view.h"

typedef struct GxContent
{
	uint64 id;		/* the same only for the same texts, each as many times */
	uint32 columns; /* a bit for each that it covers */

	/* private: the view and the mask that had these texts */
	const GxPageMask *mask; /* held; NULL if nothing else is valid */
	GxId index;
	uint64 version;
	GxViewMark mark;
} GxContent;

/* That of a census without a policy. It lasts until a view is closed. */
extern const GxContent *gx_content_of(GxCensus *census);

#endif
