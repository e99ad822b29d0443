/*
 * sorter.h
 *	  What a sorted search on the CPU knows of the rows that may yet enter its best.
 */
#ifndef GX_INVERTED_SORTER_H
#define GX_INVERTED_SORTER_H

#include "core/inverted/cpu/best.h"

typedef struct GxInvSorter
{
	const GxInvScope *scope;
	GxInvBest *best;
	const GxInvInput *inputs;

	GxInvBox box;	  /* holds every such row of the scope */
	uint32_t screens; /* a bit for each input of which it has been cut */
	bool empty;
	double threshold; /* no such row has a lower sum of parts */
	double highest;	  /* nor a higher one */

	uint32_t row;	/* from which on that holds */
	GxInvRank mark; /* what it took to enter when the box was last cut */
} GxInvSorter;

/* Starts on a scope's rows whose parts add up to at most highest: more than 0, unless that is 0. */
extern void gx_inv_sorter_init(GxInvSorter *sorter, const GxInvScope *scope, GxInvBest *best,
							   double highest);

/* Cuts the box down for the rows from row on, which must not descend. False if it is empty. */
extern bool gx_inv_sorter_narrow(GxInvSorter *sorter, uint32_t row);

/* No row from row up to the one returned lies in the box, as far as the zones tell. */
extern uint32_t gx_inv_sorter_next(const GxInvSorter *sorter, uint32_t row);

/* Clears the bits of the rows whose columns lie outside the box. */
extern void gx_inv_sorter_screen(const GxInvSorter *sorter, const GxInvWindow *window,
								 uint64_t *bits);

/* Ranks a row, which has these points in each part, and offers it to the best. */
extern void gx_inv_sorter_offer(const GxInvSorter *sorter, uint32_t row, const int64_t *points);

/* Whether a query's first key gets better from the start of a segment to its end. */
extern bool gx_inv_later_rows_are_better(const GxInvScope *scope, const GxInvReader *reader);

#endif
