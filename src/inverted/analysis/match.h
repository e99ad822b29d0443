/*
 * match.h
 *	  The steps by which a search is tested against a text, which highlighting takes too.
 */
#ifndef GX_ANALYSIS_MATCH_H
#define GX_ANALYSIS_MATCH_H

#include "core/inverted/phrase.h"
#include "inverted/analysis/skim.h"
#include "inverted/analyze.h"

typedef struct GxPositions
{
	const uint32 *items; /* ascending */
	uint32 count;
} GxPositions;

typedef struct GxMatcher
{
	const GxDocument *document;
	TSQuery query;
	int slop;
	List *patterns; /* those found so far that the document has, since a query may repeat them */

	/* The phrase being tested, in postfix order. A term's arg is the number of its item. */
	GxInvNode *nodes;
	GxPositions *positions; /* of each term node */
	GxInvPhraseState *states;
	uint32 nnodes;
} GxMatcher;

/* What a skim must look for to find every lexeme that an operand matches. */
extern GxSought gx_operand_sought(TSQuery tree, const QueryOperand *operand);

/* Weights aside. */
extern bool gx_operand_matches(TSQuery tree, const QueryOperand *operand, const GxLexeme *lexeme);

/* The lexemes of a text that a search's outcome depends on, and perhaps others. */
extern const GxLexemeList *gx_skim_for_tree(Oid config, const char *text, size_t size,
											const GxParsed *search);

extern GxPositions gx_operand_positions(GxMatcher *matcher, const QueryOperand *operand);

/* Tests a phrase, and leaves it in the matcher. */
extern bool gx_phrase_matches(GxMatcher *matcher, const QueryItem *item);

/* The GxInvNextPosition of that phrase. The argument is the matcher. */
extern uint32 gx_matcher_next_position(void *arg, const GxInvNode *node, uint32 least);

/* Whether any subtree of the matcher's query holds. */
extern bool gx_item_matches(GxMatcher *matcher, const QueryItem *item);

#endif
