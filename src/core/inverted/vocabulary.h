/*
 * vocabulary.h
 *	  Finds the words of a segment's column, as they are spelled, that are near what was typed.
 */
#ifndef GX_INVERTED_VOCABULARY_H
#define GX_INVERTED_VOCABULARY_H

#include "core/inverted/typos.h"

GX_BEGIN_C

/* One spelling of one term. */
typedef struct GxInvWord
{
	const uint8_t *bytes;
	uint16_t size;
	uint16_t common; /* the bytes with which all the term's spellings start; UINT16_MAX for one */
	uint32_t term;
	uint32_t spelling;
	uint32_t rows;
} GxInvWord;

/*
 * Takes some words, all at one distance. Any other word of the column that has the same first so
 * many bytes is taken too, in this call or in another.
 */
typedef void (*GxInvTakeWords)(void *arg, const GxInvWord *words, uint32_t count, uint32_t distance,
							   uint32_t shared);

/*
 * Calls take for each word that an automaton accepts. Their bytes last as long as the job. Without
 * a job, every word is tested.
 */
extern void gx_inv_find_words(GxJob *job, const GxInvReader *reader, int column,
							  const GxInvAutomaton *automaton, GxInvTakeWords take, void *arg);

GX_END_C

#endif
