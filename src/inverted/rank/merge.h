/*
 * merge.h
 *	  Ranks rows by a sum of scores that separate searches give, as when they have separate indexes.
 */
#ifndef GX_RANK_MERGE_H
#define GX_RANK_MERGE_H

#include "inverted/rank/ranked.h"

typedef struct GxRankMerge GxRankMerge;

/*
 * Computes the whole sum for a hit's row, and gives the TID by which to return it. Returns false
 * to leave the row out.
 */
typedef bool (*GxRowScorer)(void *arg, const GxInvHit *hit, double *score, GxTid *tid);

/*
 * Takes a cursor for each term of the sum, in the order of addition. Each must come to every
 * wanted row in the end. The merge lasts as long as the current memory context.
 */
extern GxRankMerge *gx_merge_open(GxRankedCursor *cursors, int count, bool nulls_first,
								  GxRowScorer scorer, void *arg);

/* Gives the best row that remains. Returns false if there is none. */
extern bool gx_merge_next(GxRankMerge *merge, GxTid *tid);

#endif
