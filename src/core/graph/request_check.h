/*
 * request_check.h
 *	  For the files that check the parts of a graph request.
 */
#ifndef GX_GRAPH_REQUEST_CHECK_H
#define GX_GRAPH_REQUEST_CHECK_H

#include "core/graph/request.h"

static inline void
require(bool test, const char *what)
{
	if (!test)
		gx_fail(GX_ERROR_INVALID, "malformed graph request: %s", what);
}

/* Returns a span's elements, once they are known to lie inside the request. */
static inline const void *
elements_of(const GxJob *job, GxSpan span, size_t size, uint32_t limit, const char *what)
{
	require(span.count <= limit && span.offset % 8 == 0 && span.offset <= job->request_size &&
				span.count <= (job->request_size - span.offset) / size,
			what);
	return GX_SPAN(uint8_t, job->request, span);
}

#endif
