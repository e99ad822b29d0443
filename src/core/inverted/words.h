/*
 * words.h
 *	  Answers GX_INV_WORDS: the words of some columns that are nearest to what was typed.
 *
 * The request has no queries. Its terms go by spellings, one for each column, and its budget is the
 * most words to return. They are those of the dictionaries, so hidden and dead rows count too.
 */
#ifndef GX_INVERTED_WORDS_H
#define GX_INVERTED_WORDS_H

#include "core/inverted/vocabulary.h"

GX_BEGIN_C

typedef struct GxInvNearWord
{
	GxInvText text; /* in a reply, its bytes are NULL; they follow those of the words before */
	uint64_t rows;
	uint32_t distance;
	bool may_repeat; /* a row may have been counted twice */
} GxInvNearWord;

/* Followed by the words, best first, and then by their bytes. With fewer than asked, that is all.
 */
typedef struct GxInvWords
{
	uint64_t count;
} GxInvWords;

/* Nearest first, then most frequent, then by bytes; for qsort. */
extern int gx_inv_near_word_order(const void *a, const void *b);

/* The words of a reply, whose bytes this points them to. */
extern GxInvNearWord *gx_inv_reply_words(GxInvWords *reply);

extern void gx_inv_run_words(GxJob *job, const GxInvRequest *request, const GxInvReader *readers);

GX_END_C

#endif
