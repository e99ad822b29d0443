/*
 * corpus.h
 *	  The rows of one index, with its partitions or children, as one statement counts them.
 */
#ifndef GX_STATISTICS_CORPUS_H
#define GX_STATISTICS_CORPUS_H

#include "inverted/describe.h"
#include "inverted/rank/query.h"
#include "inverted/statistics/census.h"

typedef struct GxCorpus GxCorpus;

/* Checks no privilege. Lasts as long as the current context. policy may be NULL; shift is as in
 * GxCensus. */
extern GxCorpus *gx_corpus_open(const GxStatisticsSource *source, GxPolicy *policy, int shift);

extern const GxDescription *gx_corpus_description(const GxCorpus *corpus);

/* Add to a column's totals, and to the number of rows that have each group. */
extern void gx_corpus_totals(GxCorpus *corpus, int column, GxInvTotals *sum);
extern void gx_corpus_count(GxCorpus *corpus, const GxTermGroup *groups, uint32 count,
							uint64 *sums);

#endif
