/*
 * constraints.h
 *	  What a join's conditions say about the differences between its inputs.
 *
 * b.at > a.at and c.at < a.at + 7 are each "x - y is at most k". Their transitive closure also
 * bounds b.at from above, which makes a window of it before any row of c is known. An equality is
 * two such constraints, and a constant is a difference from the input GX_ZERO.
 */
#ifndef GX_GRAPH_ROWJOIN_CONSTRAINTS_H
#define GX_GRAPH_ROWJOIN_CONSTRAINTS_H

#include "core/graph/rowjoin/plan.h"

/* Sums of 64-bit offsets along any path fit, and stay far below GX_UNBOUNDED. */
typedef __int128 GxWide;

#define GX_UNBOUNDED ((GxWide) 1 << 100)
#define GX_ZERO GX_NO_INPUT

typedef struct GxConstraints
{
	uint32_t ninputs;
	GxWide *most; /* for each pair of inputs, with GX_ZERO last */
	bool contradictory;

	/* For each condition, the tests that together mean just the same; or none. */
	GxRowTest tests[GX_ROW_MAX_CONDITIONS][2];
	uint8_t ntests[GX_ROW_MAX_CONDITIONS];
} GxConstraints;

/* ranges has what is known of each input. */
extern void gx_constraints_find(GxConstraints *constraints, const GxGraphRequest *request,
								const GxRowJoin *join, const GxInterval *ranges);

/* What is known of an expression, given that. */
extern GxInterval gx_expression_range(const GxGraphRequest *request,
									  const GxRowExpression *expression, const GxInterval *ranges);

/* The most that one input exceeds another by in a match, or GX_UNBOUNDED. */
static inline GxWide *
gx_most(const GxConstraints *constraints, uint32_t input, uint32_t other)
{
	uint32_t count = constraints->ninputs;

	return &constraints->most[GX_MIN(input, count) * (count + 1) + GX_MIN(other, count)];
}

static inline bool
gx_fits_key(GxWide number)
{
	return number >= INT64_MIN && number <= INT64_MAX;
}

#endif
