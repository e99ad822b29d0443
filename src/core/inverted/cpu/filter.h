/*
 * filter.h
 *	  Tests the values of a window's rows against a filter or a probe.
 */
#ifndef GX_INVERTED_FILTER_H
#define GX_INVERTED_FILTER_H

#include "core/inverted/cpu/scope.h"

/* A filter or a probe, resolved for a segment. */
typedef struct GxInvCheck
{
	const GxInvFilter *filter;
	const GxInvArray *array;
	GxInvRange *ranges;
	uint32_t nranges;
	const uint64_t *inside;	 /* with several ranges of small codes, a bit for each code */
	const GxInvRange *zones; /* of the array, if the test is GX_INV_IN; or NULL */
} GxInvCheck;

/* Resolves count of the query's filters and probes, from number first on. */
extern GxInvCheck *gx_inv_checks(const GxInvScope *scope, uint32_t first, uint32_t count);

/* No row from row up to the one returned passes a check, as far as its zones tell. */
extern uint32_t gx_inv_check_next(const GxInvScope *scope, const GxInvCheck *check, uint32_t row);

/* Keeps the offsets of the rows that pass a check, and returns how many those are. */
extern uint32_t gx_inv_check_rows(const GxInvReader *reader, const GxInvCheck *check,
								  const GxInvWindow *window, uint16_t *offsets, uint32_t count);

/* Clears the bits of the rows that fail a check. */
extern void gx_inv_check_window(const GxInvReader *reader, const GxInvCheck *check,
								const GxInvWindow *window, uint64_t *bits);

#endif
