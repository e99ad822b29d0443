/*
 * template.h
 *	  The text search template gpu_folding.
 */
#ifndef GX_ANALYSIS_TEMPLATE_H
#define GX_ANALYSIS_TEMPLATE_H

#include "fmgr.h"

#include "inverted/analysis/dictionary.h"

typedef struct GxFoldingDictionary GxFoldingDictionary;

/* A dictionary's state if it has this template, else NULL. */
extern GxFoldingDictionary *gx_folding_dictionary(Oid dictionary);

/* The dictionary that it hands words to, or InvalidOid if it does more to ASCII than lower it. */
extern Oid gx_folding_ascii_stemmer(GxFoldingDictionary *dictionary);

/* Appends a token's lexemes, a stop word too, at one new position. False if it is unknown. */
extern bool gx_folding_analyze(GxFoldingDictionary *dictionary, const GxToken *token,
							   GxLexemeList *list);

#endif
