/*
 * ranking.h
 *	  The terms that one <#> scores, with their weights.
 *
 * An index scan writes a ranking into its request and a sequential scan applies it to a document,
 * with the same arithmetic (core/inverted/score.h).
 */
#ifndef GX_RANK_RANKING_H
#define GX_RANK_RANKING_H

#include "inverted/analyze.h"
#include "inverted/rank/statistics.h"

typedef struct GxRanking
{
	GxInvPart part;
	GxInvPattern *terms; /* distinct; for text, as gx_pattern_compare orders them */
	float *weights;
	uint32 nterms;
	uint32 nwhole;		   /* for text: the first so many are no patterns */
	bool follows_settings; /* as its statistics do */
} GxRanking;

/*
 * BM25 of a search's words, with the statistics of a column. A pattern scores as one word.
 * The result is in the current memory context, and points into the search.
 */
extern void gx_ranking_of_search(GxRanking *ranking, GxStatistics *statistics, int column,
								 const GxPackedSearch *search);

/* The statistics that it takes from the column, unless the search has its own. */
extern GxGiven gx_search_statistics(GxStatistics *statistics, int column,
									const GxPackedSearch *search);

/* The ranking for the right operand of <#>, in the statement that has this memory context. */
extern void gx_ranking_of_query(GxRanking *ranking, const GxTextQuery *query,
								MemoryContext statement);

/* One point for each distinct element of an array. */
extern void gx_ranking_of_array(GxRanking *ranking, const GxColumn *column, Datum array);

/* Adds the ranking as a part of the writer's open query, on a column of the index searched. */
extern void gx_ranking_write(const GxRanking *ranking, int column, double factor, bool null_is_zero,
							 GxInvWriter *writer);

/* The score of a text, a text[] or a tsvector. */
extern double gx_ranking_score(const GxRanking *ranking, Oid config, Oid type, Datum value);

/* The functions behind the gpu_query forms of @@@ and <#>. */
extern PGDLLEXPORT Datum gx_text_matches(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gx_text_matches_across(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gx_text_rank(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gx_text_unbound(PG_FUNCTION_ARGS);

#endif
