/*
 * text_run.h
 *	  One execution of a custom scan's search: from its arguments' values to hits or counts.
 */
#ifndef GX_PLAN_TEXT_RUN_H
#define GX_PLAN_TEXT_RUN_H

#include "inverted/rank/ranked.h"
#include "plan/text_scan.h"

/* The values of a plan's expressions. */
typedef struct GxTextArguments
{
	NullableDatum *keys;
	NullableDatum *queries;
	NullableDatum *factors;
	uint64 first_piece;
	MemoryContext statement; /* the executor's */
	bool want_ids;
} GxTextArguments;

typedef enum GxTextYield
{
	GX_YIELD_HITS,	   /* in the plan's order */
	GX_YIELD_UNSCORED, /* hits whose scores are all NULL */
	GX_YIELD_UNRANKED, /* hits that the index cannot rank, which the scan must score and sort */
	GX_YIELD_COUNTS
} GxTextYield;

typedef struct GxTextRun
{
	GxTextYield yield;
	bool recheck; /* hits may fail the conditions */
	GxRankedCursor hits;
	GxFacet *counts;
	size_t ncounts;
} GxTextRun;

/* Starts a search, in the current memory context. */
extern void gx_text_run(GxTextRun *run, const GxTextPlan *plan, const GxTextArguments *arguments,
						GxSearcher *searcher);

#endif
