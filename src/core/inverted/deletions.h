/*
 * deletions.h
 *	  A table that leads from a typed word to the few words that may be within one edit of it.
 */
#ifndef GX_INVERTED_DELETIONS_H
#define GX_INVERTED_DELETIONS_H

#include "core/inverted/sort.h"
#include "core/inverted/vocabulary.h"

/* The most words in a table. */
#define GX_INV_DELETIONS_WORDS (1u << 24)

typedef struct GxInvDeletions GxInvDeletions;

extern GxInvDeletions *gx_inv_deletions_make(GxDerived *into, const GxInvWord *words,
											 uint32_t count);

/* The numbers of all words within one edit, and of some others, ascending and perhaps repeated. */
extern GxInvKeyed *gx_inv_deletions_find(const GxInvDeletions *table, GxInvText typed,
										 size_t *count);

#endif
