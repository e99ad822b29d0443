/*
 * loosen.h
 *	  Lets the words of a plain search stand for those that are spelled nearly so.
 */
#ifndef GX_ANALYSIS_LOOSEN_H
#define GX_ANALYSIS_LOOSEN_H

#include "inverted/analysis/dictionary.h"
#include "inverted/analysis/plain.h"

/* Copies of a search's lexemes, some of them patterns. */
typedef struct GxLoosened
{
	GxLexemeList matched;
	GxLexemeList scored;
} GxLoosened;

/* The list is that of the search's words. This may analyze text, and so end the list. */
extern GxLoosened gx_loosen_words(Oid config, const GxPlain *plain, const GxLexemeList *list);

/* A pattern for each regular expression between spaces. They point into the text. */
extern const GxLexemeList *gx_regex_words(const char *text);

/* The last word of a text as it is spelled, also if it is a stop word; empty if there is none. */
extern GxLexeme gx_last_word(Oid config, const char *text, size_t size);

#endif
