/*
 * skim.h
 *	  Analyzes only the places of a text where some lexemes can be.
 */
#ifndef GX_ANALYSIS_SKIM_H
#define GX_ANALYSIS_SKIM_H

#include "inverted/analysis/dictionary.h"

/* To look for more costs as much as to analyze all. */
#define GX_MAX_SOUGHT 32

/* A lexeme, or the start of lexemes or of their spellings. Empty if any word may do. */
typedef struct GxSought
{
	const char *bytes;
	size_t size;
} GxSought;

/*
 * Some of what gx_lexemes gives, and every lexeme that is sought. If two of those lie at most reach
 * positions apart, their distance is kept; others stay further apart than that. Only the first
 * GX_MAX_SOUGHT words need be there.
 */
extern const GxLexemeList *gx_skim(Oid config, const char *text, size_t size, const GxSought *words,
								   int count, uint32 reach);

/* False only if a text holds none of them. Analyzes nothing. */
extern bool gx_may_hold(Oid config, const char *text, size_t size, const GxSought *words,
						int count);

#endif
