/*
 * best.h
 *	  Keeps the best hits of a query so far.
 */
#ifndef GX_INVERTED_BEST_H
#define GX_INVERTED_BEST_H

#include "core/inverted/cpu/scope.h"
#include "core/inverted/order.h"

/* So many scores go to the floor at once. */
#define GX_INV_FRESH_SCORES 32

typedef struct GxInvBest
{
	GxBuffer *rows; /* once full, a heap with the worst at the top */
	uint64_t count;
	bool full;
	double threshold; /* no lower score can enter */
	uint32_t nfresh;
	double fresh[GX_INV_FRESH_SCORES];
} GxInvBest;

static inline GxInvBest
gx_inv_best(GxBuffer *rows)
{
	rows->sink.size = 0;
	return (GxInvBest){rows, 0, false, GX_INV_NULL_SCORE};
}

/*
 * The least score with which a row of the scope's segment, from row on, can enter. A tie loses to a
 * lower TID, and other slices may have found enough better rows.
 */
extern double gx_inv_best_threshold(GxInvBest *best, const GxInvScope *scope, uint32_t row);

/*
 * Offers a row, which enters if it is visible and after the query's resume point. Returns false
 * if it ranks after all of a full heap.
 */
extern bool gx_inv_best_offer_rank(GxInvBest *best, const GxInvScope *scope, uint32_t row,
								   GxInvRank rank);

static inline bool
gx_inv_best_offer(GxInvBest *best, const GxInvScope *scope, uint32_t row, double score)
{
	return gx_inv_best_offer_rank(best, scope, row, (GxInvRank){score});
}

/* No lower rank can enter, here or in another slice. */
extern GxInvRank gx_inv_best_mark(GxInvBest *best, const GxInvScope *scope);

/* Whether a row of the scope's segment, from row on, can enter with a rank. */
extern bool gx_inv_best_admits(const GxInvBest *best, const GxInvScope *scope, uint32_t row,
							   GxInvRank rank);

/* Appends the rows that are left as hits. */
extern void gx_inv_best_finish(GxInvBest *best, const GxInvScope *scope, GxBuffer *hits);

/* Each offers the rows of a slice, in all the segments, that may enter. */
extern void gx_inv_rank_top(const GxInvScope *scope, GxInvBest *best, GxBuffer *points);
extern void gx_inv_rank_nearest(const GxInvScope *scope, GxInvBest *best);

#endif
