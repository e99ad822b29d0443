/*
 * cost.h
 *	  Estimates, in microseconds of one thread, that the CPU executor steers by.
 */
#ifndef GX_INVERTED_COST_H
#define GX_INVERTED_COST_H

#include "core/inverted/reader.h"

/* The rows that match, and the cost of finding them all. */
typedef struct GxInvEstimate
{
	double rows;
	double cost;
} GxInvEstimate;

/* Whether a query's count in a segment is that of all its rows, or the length of one list. */
extern bool gx_inv_counts_by_dictionary(const GxInvRequest *request, const GxInvQuery *query,
										const GxInvReader *reader);

/* Of a query's program and filters, in one segment. */
extern GxInvEstimate gx_inv_estimate_match(const GxInvRequest *request, const GxInvQuery *query,
										   const GxInvReader *readers, uint32_t segment);

/* Of ranking by so many terms, with the candidates that match. */
extern double gx_inv_matching_cost(GxInvEstimate match, uint32_t nterms);

/* The same by the accumulator, for so many postings and candidates. */
extern double gx_inv_accumulating_cost(double postings, double candidates);

/*
 * Of the part of a request's work that slices would share, not repeat. The readers must come from
 * one gx_inv_open, so that their segments lie in a row too.
 */
extern double gx_inv_shared_cost(const GxInvRequest *request, const GxInvReader *readers,
								 int nsegments);

#endif
