/*
 * encode_spellings.h
 *	  Numbers the spellings of the term that is being written, in the order of its occurrences.
 *
 * So the numbers depend only on the rows, a frequent spelling tends to get a low one, and one that
 * only dead rows had is left out. A source knows them by ids of its own, of which several may have
 * the same text. The id 0 stands for the term itself.
 */
#ifndef GX_INVERTED_ENCODE_SPELLINGS_H
#define GX_INVERTED_ENCODE_SPELLINGS_H

#include "core/hash.h"
#include "core/inverted/segment/encode.h"

typedef struct GxInvSpeller
{
	GxBuffer offered;  /* by id */
	GxBuffer numbered; /* by number */
	GxHashTable table; /* of those */
	GxBuffer numbers;  /* uint32_t for each of the block's occurrences; empty if all are 0 */
	GxBuffer records;  /* of the group */
} GxInvSpeller;

extern void gx_inv_speller_init(GxInvSpeller *speller);
extern void gx_inv_speller_free(GxInvSpeller *speller);

/* See gx_inv_offer_spelling. */
extern uint32_t gx_inv_speller_offer(GxInvSpeller *speller, GxInvText text);

/* Notes the spellings of a run's first count postings, after so many occurrences of the block. */
extern void gx_inv_speller_add(GxInvSpeller *speller, const GxInvPostingRun *run, uint32_t count,
							   size_t before, size_t noccurrences);

/* Appends the block's numbers to its positions, and returns their width. */
extern uint32_t gx_inv_speller_end_block(GxInvSpeller *speller, GxBuffer *positions);

/* Writes the records of the term, which has a slot in its group, and forgets its spellings. */
extern void gx_inv_speller_end_term(GxInvSpeller *speller, uint32_t slot);

/* Writes one record. Bytes that are NULL stand for the term itself. */
extern void gx_inv_speller_record(GxInvSpeller *speller, uint32_t slot, GxInvText text,
								  uint32_t rows);

extern void gx_inv_speller_end_group(GxInvSpeller *speller, GxSink *out);

#endif
