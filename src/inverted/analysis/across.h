/*
 * across.h
 *	  A search of several columns at once, in which each word or phrase may stand in any of them.
 */
#ifndef GX_ANALYSIS_ACROSS_H
#define GX_ANALYSIS_ACROSS_H

#include "inverted/analysis/dictionary.h"
#include "inverted/analysis/parsed.h"

/* A word or phrase to seek in some columns, or an operator on the steps before it. */
typedef struct GxAcrossStep
{
	GxInvOp op; /* GX_INV_TERM for either of the former */
	uint32 count;
	int quantity; /* the slop, or how many operands GX_INV_AT_LEAST wants */
	TSQuery tree;
	const QueryItem *item;
	uint32 columns; /* a bit each */
	bool found;		/* in the row that is being tested */
} GxAcrossStep;

typedef struct GxAcross
{
	int ncolumns;
	Oid configs[INDEX_MAX_KEYS];
	GxAcrossStep *steps; /* in postfix order */
	uint32 nsteps;
} GxAcross;

/* Points into the search, whose configuration this is unless it has one for each column. */
extern GxAcross *gx_across(Oid config, const GxPackedSearch *search, int ncolumns);

/* Raises an error unless a search may have so many columns. */
extern void gx_check_across_columns(int ncolumns);

/* To test a row, give each of its columns that is not NULL, and then ask. */
extern void gx_across_begin(GxAcross *across);
extern void gx_across_look(GxAcross *across, int column, const GxLexemeList *lexemes);
extern bool gx_across_matches(const GxAcross *across);

#endif
