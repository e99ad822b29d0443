/*
 * census.h
 *	  Counts the rows of one index that a snapshot sees: their lengths, and those that hold a word.
 */
#ifndef GX_STATISTICS_CENSUS_H
#define GX_STATISTICS_CENSUS_H

#include "core/inverted/reader.h"
#include "inverted/describe.h"
#include "inverted/policy.h"

typedef struct GxGroupTerm
{
	GxInvPattern pattern;
	int column;
} GxGroupTerm;

/* Terms that count as one word: a row has it if it holds any of them. */
typedef struct GxTermGroup
{
	const GxGroupTerm *terms;
	uint32 nterms;
} GxTermGroup;

static inline bool
gx_is_one_term(const GxTermGroup *group)
{
	return group->nterms == 1 && group->terms->pattern.kind == GX_INV_WHOLE;
}

typedef struct GxCensus
{
	GxView *view;  /* its index must be open for each call */
	Relation heap; /* likewise */
	int nsegments; /* and loose rows, as the view had them before any search completed it */
	int nloose;
	int shift; /* what to add to the number of a column that a caller gives */

	/* private */
	const GxPageMask *mask;
	const GxInvReader *readers; /* NULL until gx_census_readers */
	bool whole;					/* no row of its segments is dead or hidden */
	bool policed; /* a policy hides rows: by the mask, unless there is a description */
	const GxDescription *description; /* with the policy's keys; NULL if there are none */
} GxCensus;

/* Lasts until its view is closed, or the current context goes. */
extern GxCensus *gx_census_open(GxLeaf leaf, Snapshot snapshot, int shift);

/* Opens its segments, which a count that the memo has does not need. */
extern const GxInvReader *gx_census_readers(GxCensus *census);

/* Adds the index's share to a column's totals. */
extern void gx_census_totals(GxCensus *census, int column, GxInvTotals *sum);

/* Sets how many of its rows have each group. */
extern void gx_census_count(GxCensus *census, const GxTermGroup *groups, uint32 count,
							uint64 *rows);

/* A digest of a group, with a shift added to its columns. */
extern GxId gx_term_group_id(const GxTermGroup *group, int shift);

#endif
