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

/* The words of a column, for a device to test. Their bytes lie in one run. */
typedef struct GxInvScan
{
	GxJob *job;
	const GxDerivedKey *key; /* of the words */
	const GxInvWord *words;
	uint32_t nwords;
	const GxInvAutomaton *automaton;
} GxInvScan;

typedef struct GxInvFoundWord
{
	uint32_t number;
	uint32_t distance;
} GxInvFoundWord;

#define GX_INV_MAX_SCANNED 16384

typedef struct GxInvScanner
{
	/* The accepted words in job memory, in any order. NULL if it declines, or finds too many. */
	const GxInvFoundWord *(*scan)(void *arg, const GxInvScan *scan, uint32_t *count);
	void *arg;
} GxInvScanner;

/*
 * Calls take for each word that an automaton accepts. Their bytes last as long as the job. Without
 * a job, every word is tested. The scanner may be NULL.
 */
extern void gx_inv_find_words(GxJob *job, const GxInvScanner *scanner, const GxInvReader *reader,
							  int column, const GxInvAutomaton *automaton, GxInvTakeWords take,
							  void *arg);

GX_END_C

#endif
