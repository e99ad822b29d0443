/*
 * zero_length.h
 *	  Runs a call of gpu_match or gpu_count whose pattern has a path that may have no edges.
 */
#ifndef GX_GRAPH_ZERO_LENGTH_H
#define GX_GRAPH_ZERO_LENGTH_H

#include "core/graph/pattern.h"

struct GxMatch;

typedef struct GxZeroLength GxZeroLength;

/* The state for such a pattern; NULL for any other. */
extern GxZeroLength *gx_zero_length_open(const GxParsedPattern *pattern);

/* What gx_match_start, gx_match_next and gx_match_count do for it. */
extern void gx_zero_length_start(struct GxMatch *match);
extern bool gx_zero_length_next(struct GxMatch *match, Datum *values);
extern int64 gx_zero_length_count(struct GxMatch *match);

#endif
