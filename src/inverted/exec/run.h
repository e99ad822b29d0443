/*
 * run.h
 *	  One execution of a custom scan's search: from its arguments' values to hits or counts.
 */
#ifndef GX_INVERTED_EXEC_RUN_H
#define GX_INVERTED_EXEC_RUN_H

#include "inverted/rank/ranked.h"
#include "inverted/exec/groups.h"

/* The values of a plan's expressions. */
typedef struct GxTextArguments
{
	NullableDatum *keys;
	NullableDatum *queries; /* NULL if no score is wanted */
	NullableDatum *factors;
	NullableDatum *operands;
	List *planned; /* what follows the plan in custom_private */
	uint64 first_piece;
	MemoryContext statement; /* the executor's */
	bool want_ids;
	bool want_cells; /* else a counting scan yields only rows */
} GxTextArguments;

typedef struct GxSearchers
{
	GxSearcher *own; /* on the index that has the conditions */
	GxSearcher *of_part[GX_INV_MAX_PARTS];
} GxSearchers;

typedef enum GxTextYield
{
	GX_YIELD_HITS,	 /* in the plan's order */
	GX_YIELD_SORTED, /* hits that the index cannot rank, which the scan must sort */
	GX_YIELD_MERGED, /* a cursor for each part, whose sum the scan must rank by */
	GX_YIELD_COUNTS
} GxTextYield;

/* Which of the rows' scores the hits tell. */
typedef enum GxTextScores
{
	GX_SCORES_ALL,
	GX_SCORES_BUT_ZERO, /* whether a 0 is -0 depends on the row */
	GX_SCORES_NONE,
	GX_SCORES_NULL /* all are NULL */
} GxTextScores;

typedef struct GxTextRun
{
	GxTextYield yield;
	GxTextScores scores;
	bool recheck;		 /* hits may fail the conditions */
	bool nulls_may_fail; /* a NULL score may stand for an error, which only its row can tell */
	double offset;		 /* in a merge: what a row's score lacks to compare with the cursors' */
	GxRankedCursor *cursors;
	GxCells *cells;
} GxTextRun;

/* Whether the index alone shows that some visible row meets the keys. */
extern bool gx_text_has_matches(const GxTextPlan *plan, const GxTextArguments *arguments,
								GxSearcher *searcher);

/* Starts a search, in the current memory context. */
extern void gx_text_run(GxTextRun *run, const GxTextPlan *plan, const GxTextArguments *arguments,
						const GxSearchers *searchers);

/* Whether the index can compute every part with these arguments. */
extern bool gx_text_can_score(const GxTextPlan *plan, const GxTextArguments *arguments,
							  const GxSearchers *searchers);

/* Writes the conditions, and if asked the parts. Returns false if hits will need a recheck. */
extern bool gx_text_write(GxInvWriter *writer, const GxTextPlan *plan,
						  const GxTextArguments *arguments, const GxSearchers *searchers,
						  bool scores);

#endif
