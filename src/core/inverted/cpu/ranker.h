/*
 * ranker.h
 *	  The state of a ranked search on the CPU, which rank.c and the files that it calls share.
 */
#ifndef GX_INVERTED_RANKER_H
#define GX_INVERTED_RANKER_H

#include "core/inverted/cpu/match.h"
#include "core/inverted/cpu/accumulator.h"
#include "core/inverted/cpu/sorter.h"

/* Which rows a pass over a segment offers. */
typedef enum GxInvRankPass
{
	GX_INV_SCORED_ROWS,
	GX_INV_ZERO_ROWS,
	GX_INV_NULL_ROWS,
	GX_INV_ALL_ROWS
} GxInvRankPass;

/* A term that scores. */
typedef struct GxInvScorer
{
	GxInvCursor cursor;
	const GxInvPart *part;
	const GxInvArray *lengths;
	float weight;
} GxInvScorer;

typedef struct GxInvRanker
{
	GxInvScope scope;
	GxInvBest *best;
	GxInvSorter *sorter; /* NULL unless the search is sorted */
	const GxInvPart *parts;
	int64_t *points; /* for each part, for each row of the window that is a candidate */

	GxInvRankPass pass;
	GxInvMatcher matcher;
	GxInvScorer *scorers;
	uint32_t nscorers;
	uint32_t nullable; /* a bit for each part that makes some scores NULL */

	GxInvWindow window;
	double threshold; /* no row of the window enters with less */
	uint32_t ncandidates;
	uint16_t candidates[GX_INV_WINDOW_ROOM];
	uint64_t bits[GX_INV_WINDOW_WORDS]; /* the same */
	uint8_t levels[GX_INV_WINDOW_ROWS]; /* of the rows that came through the accumulator */
	GxInvAccumulator accumulator;
} GxInvRanker;

/* What a posting of the block on which a scorer stands earns its row. */
static inline int64_t
gx_inv_posting_points(const GxInvReader *reader, const GxInvScorer *scorer, uint32_t posting,
					  uint32_t row)
{
	gx_inv_touch(reader, scorer->lengths, row, row);
	return gx_inv_points(scorer->part, scorer->weight,
						 gx_inv_frequency(scorer->cursor.words, &scorer->cursor.shape, posting),
						 gx_inv_length(reader, scorer->lengths, row));
}

/* A candidate's score, from the points that it has so far. */
static inline double
gx_inv_candidate_score(const GxInvRanker *ranker, uint32_t offset)
{
	double score = 0;

	for (size_t i = 0; i < ranker->scope.query->nparts; i++)
		score = gx_inv_score_add(score, &ranker->parts[i],
								 ranker->points[i * GX_INV_WINDOW_ROWS + offset]);
	return score;
}

/* The least score with which a row of the scope, from row on, can enter. */
extern double gx_inv_ranker_threshold(GxInvRanker *ranker, uint32_t row);

/* Opens the lists of the terms that score in the scope's segment. */
extern void gx_inv_open_scorers(GxInvRanker *ranker);

/* Offers the scope's rows that may enter and that those lists hold. */
extern void gx_inv_rank_scored(GxInvRanker *ranker);

/* sorted.c: all of a sorted search; and gx_inv_offer_candidates for one. */
extern void gx_inv_rank_sorted(GxInvRanker *ranker);
extern void gx_inv_offer_sorted(GxInvRanker *ranker);

/* Gives the candidates no points. */
extern void gx_inv_clear_points(GxInvRanker *ranker);

/* Adds a term's points to the candidates. */
extern void gx_inv_score_candidates(GxInvRanker *ranker, GxInvScorer *scorer);

/* Offers the candidates that belong to the pass. Returns false if one was too low. */
extern bool gx_inv_offer_candidates(GxInvRanker *ranker);

/* Offers the rows of the segment that may enter by the terms that they hold. */
extern void gx_inv_rank_by_terms(GxInvRanker *ranker);

/* The same for very many short lists, where this says that it pays. */
extern bool gx_inv_sweep_pays(const GxInvRanker *ranker);
extern void gx_inv_rank_by_sweep(GxInvRanker *ranker);

#endif
