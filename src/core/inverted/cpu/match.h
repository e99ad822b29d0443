/*
 * match.h
 *	  Finds, on the CPU, the live rows that a query's program matches and its filters pass.
 */
#ifndef GX_INVERTED_MATCH_H
#define GX_INVERTED_MATCH_H

#include "core/inverted/cpu/operand.h"

/* Rows and windows must be put to a matcher in ascending order. */
typedef struct GxInvMatcher
{
	const GxInvScope *scope;
	GxInvOperand root;
	GxInvCheck *checks; /* one for each filter */
	uint32_t nchecks;	/* the first so many are no part of the root */
	void *spare;		/* bitmaps */
} GxInvMatcher;

extern void gx_inv_matcher_init(GxInvMatcher *matcher, const GxInvScope *scope);

/* No row from row up to the one returned matches. */
extern uint32_t gx_inv_match_next(GxInvMatcher *matcher, uint32_t row);

/* Whether the program is a few sparse lists, so that each live row returned above matches. */
extern bool gx_inv_match_by_row(const GxInvMatcher *matcher);

/* Clears the bits of the rows that do not match. */
extern void gx_inv_match_window(GxInvMatcher *matcher, const GxInvWindow *window, uint64_t *bits);

/* The same without the checks. */
extern void gx_inv_match_program(GxInvMatcher *matcher, const GxInvWindow *window, uint64_t *bits);

/*
 * Moves to the next window that may hold a match, and sets the bits of its matches; false at the
 * end of the scope. The first call takes a window of zeros.
 */
extern bool gx_inv_match_step(GxInvMatcher *matcher, uint32_t span, GxInvWindow *window,
							  uint64_t *bits);

#endif
