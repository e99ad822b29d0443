/*
 * choice.h
 *	  A step that picks a row between two bound vertices, and compares it with earlier rows.
 */
#ifndef GX_CORE_GRAPH_JOIN_CHOICE_H
#define GX_CORE_GRAPH_JOIN_CHOICE_H

#include "core/graph/csr/lists.h"
#include "core/graph/plan/query.h"

/* A comparison of a field of the step's row with one of the row picked at an earlier depth. */
typedef struct GxFieldTest
{
	const GxKey *others; /* [row * width] */
	uint32_t width;
	uint8_t depth;
	uint8_t cell;	/* of the step's row */
	uint8_t passes; /* bits: when the step's is less, equal, greater */
} GxFieldTest;

typedef struct GxChoiceStep
{
	const uint32_t *starts;
	const GxKey *cells;
	const GxFieldTest *tests;
	uint32_t ntests;
	uint32_t width;
	uint32_t bucket_bits;
	uint32_t longest; /* of the buckets */
	uint8_t ends[2];  /* depths */
} GxChoiceStep;

/* The rows among which are all those with two ends. */
GX_INLINE GxRange
gx_choice_open(const GxChoiceStep *choice, GxKey source, GxKey target)
{
	uint32_t bucket = gx_row_bucket(source, target, choice->bucket_bits);
	GxRange rows = {choice->starts[bucket], choice->starts[bucket + 1]};

	return rows;
}

/* Whether a row has two ends, and passes the tests against the rows at bound[depth * stride]. */
GX_INLINE bool
gx_choice_admits(const GxChoiceStep *choice, uint32_t row, GxKey source, GxKey target,
				 const uint32_t *bound, uint32_t stride)
{
	const GxKey *cells = choice->cells + (size_t) row * choice->width;

	if (cells[GX_SOURCE] != source || cells[GX_TARGET] != target)
		return false;
	for (const GxFieldTest *test = choice->tests; test < choice->tests + choice->ntests; test++)
	{
		GxKey own = cells[test->cell];
		GxKey other = test->others[(size_t) bound[test->depth * stride] * test->width];

		if (!GX_HAS(test->passes, (own >= other) + (own > other)))
			return false;
	}
	return true;
}

#endif
