/*
 * nulls.h
 *	  Lets rows with a NULL end take part in a SQL join that does not join on that end.
 */
#ifndef GX_GRAPH_NULLS_H
#define GX_GRAPH_NULLS_H

#include "core/graph/segment/keys.h"
#include "store/store.h"

/* Stands for NULL among strings. */
extern const GxGraphString gx_null_string;

/* An integer that no live row of the segments has as an end. */
extern GxKey gx_unused_id(const GxGraphKeys *keys);

/*
 * Builds a segment of the view's rows whose NULL ends are all in a set, with null_id or
 * gx_null_string in their place. Returns false if there are no such rows.
 */
extern bool gx_null_segment(const GxView *view, int ends, GxKey null_id, GxSegment *segment);

#endif
