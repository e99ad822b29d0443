/*
 * match.h
 *	  Finds, on the CPU, the live rows that a query's program matches and its filters pass.
 */
#ifndef GX_INVERTED_MATCH_H
#define GX_INVERTED_MATCH_H

#include "core/inverted/cpu/scope.h"

/* A filter or a probe, resolved for a segment. */
typedef struct GxInvCheck
{
	const GxInvFilter *filter;
	const GxInvArray *array;
	GxInvRange *ranges;
	uint32_t nranges;
} GxInvCheck;

/* Resolves count of the query's filters and probes, from number first on. */
extern GxInvCheck *gx_inv_checks(const GxInvScope *scope, uint32_t first, uint32_t count);

/* The share of the rows that would pass a check if their values were spread evenly. */
extern double gx_inv_check_share(const GxInvReader *reader, const GxInvCheck *check);

/* Clears the bits of the rows that fail a check. */
extern void gx_inv_check_window(const GxInvReader *reader, const GxInvCheck *check,
								const GxInvWindow *window, uint64_t *bits);

/* Adds a probe's points to those of the candidates that pass it. */
extern void gx_inv_probe_window(const GxInvReader *reader, const GxInvCheck *probe,
								const GxInvWindow *window, const uint64_t *candidates,
								int64_t *points);

/* A loop of a fixed length over one type, which the compiler turns into vector code. */
#define GX_INV_TEST_CODES(type)                                                                    \
	for (int i = 0; i < 64; i++)                                                                   \
	inside[i] = (type) (((const type *) codes)[row + (size_t) i] - (type) range.low) <=            \
				(type) (range.high - range.low)

/* The bits of the 64 rows from row on whose codes lie in a range. All must be in the array. */
static inline uint64_t
gx_inv_range_word(const void *codes, uint32_t width, uint32_t row, GxInvRange range)
{
	uint8_t inside[64];
	uint64_t word = 0;

	if (width == 8)
		GX_INV_TEST_CODES(uint8_t);
	else if (width == 16)
		GX_INV_TEST_CODES(uint16_t);
	else if (width == 32)
		GX_INV_TEST_CODES(uint32_t);
	else
		GX_INV_TEST_CODES(uint64_t);

	/* The product gathers the low bits of eight bytes in its top byte. */
	for (int i = 0; i < 64; i += 8)
	{
		uint64_t eight;

		memcpy(&eight, inside + i, sizeof(eight));
		word |= eight * 0x0102040810204080ull >> 56 << i;
	}
	return word;
}

/* Adds weight to the counts of a list's rows in a window. */
extern void gx_inv_count_list(GxInvCursor *cursor, const GxInvWindow *window, uint32_t weight,
							  uint32_t *counts);

/* Tests a phrase, or a term with weights, against the positions in rows. */
typedef struct GxInvPositional GxInvPositional;

extern GxInvPositional *gx_inv_positional(const GxInvScope *scope, const GxInvNode *root);
extern void gx_inv_positional_window(GxInvPositional *positional, const GxInvWindow *window,
									 uint64_t *bits);

/* Rows and windows must be put to a matcher in ascending order. */
typedef struct GxInvMatcher
{
	const GxInvScope *scope;
	struct GxInvOperand *root; /* NULL matches every row */
	GxInvCheck *checks;
	uint32_t rows;	/* about how many the program matches in the segment */
	double passing; /* and how many of those pass the filters */
} GxInvMatcher;

extern void gx_inv_matcher_init(GxInvMatcher *matcher, const GxInvScope *scope);

/* No row from row up to the one returned matches. */
extern uint32_t gx_inv_match_next(GxInvMatcher *matcher, uint32_t row);

/* Whether the program is a few sparse lists, so that each row returned above matches unless dead.
 */
extern bool gx_inv_match_by_row(const GxInvMatcher *matcher);

/* Clears the bits of the rows that do not match. */
extern void gx_inv_match_window(GxInvMatcher *matcher, const GxInvWindow *window, uint64_t *bits);

/*
 * Moves to the next window that may hold a match, and sets the bits of its matches; false at the
 * end of the scope. The first call takes a window of zeros.
 */
extern bool gx_inv_match_step(GxInvMatcher *matcher, uint32_t span, GxInvWindow *window,
							  uint64_t *bits);

/* The terms of the segment for which a term of the query stands. */
static inline GxInvSpan
gx_inv_scope_find(const GxInvScope *scope, uint32_t number)
{
	const GxInvTerm *term = &scope->request->terms[scope->query->first_term + number];

	return gx_inv_find(scope->reader, term->column, gx_inv_request_text(scope->request, term->text),
					   term->prefix);
}

/* The posting list of a term of the query that is not a prefix. */
static inline GxInvEntry
gx_inv_scope_lookup(const GxInvScope *scope, uint32_t number)
{
	const GxInvTerm *term = &scope->request->terms[scope->query->first_term + number];

	return gx_inv_lookup(scope->reader, term->column,
						 gx_inv_request_text(scope->request, term->text));
}

#endif
