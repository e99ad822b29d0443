/*
 * tally.h
 *	  Brings a sum over the visible rows of an index's large segments up to date, by the rows that
 *	  have flipped since any backend last had it.
 */
#ifndef GX_STATISTICS_TALLY_H
#define GX_STATISTICS_TALLY_H

#include "inverted/statistics/census.h"
#include "inverted/statistics/history.h"

typedef enum GxTallied
{
	GX_TALLY_ROWS,	 /* in which a column is not NULL */
	GX_TALLY_LENGTH, /* of a column */
	GX_TALLY_GROUP	 /* the rows that hold it */
} GxTallied;

typedef struct GxTally
{
	const GxCensus *census;
	const GxHistory *history; /* at the census's mask */
	GxId key;				  /* names the sum, and the policy if there is one */
	GxTallied tallied;
	int column;
	const GxTermGroup *group;
} GxTally;

/* The latest value that the memo has and the history reaches, or else one that it does not reach.
 */
extern GxDatedSum gx_tally_recall(const GxTally *tally);

/*
 * Corrects a value for the flips since, and leaves it in the memo. Returns false if the history
 * does not reach it, or if a request would be cheaper.
 */
extern bool gx_tally_update(const GxTally *tally, GxDatedSum *value);

#endif
