/*
 * unindexed.h
 *	  BM25's statistics of a text[] whose index has its elements, but not its words.
 */
#ifndef GX_RANK_UNINDEXED_H
#define GX_RANK_UNINDEXED_H

#include "core/inverted/request.h"
#include "inverted/analysis/given.h"
#include "inverted/rank/query.h"

/* Reads the source's column in every row that the user may see. */
extern GxGiven gx_count_unindexed(const GxStatisticsSource *source, Oid config,
								  const GxInvPattern *words, uint32 count);

#endif
