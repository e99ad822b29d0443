/*
 * pattern.h
 *	  Tests a document's lexemes against a pattern, as the executors test a segment's tokens.
 */
#ifndef GX_ANALYSIS_PATTERN_H
#define GX_ANALYSIS_PATTERN_H

#include "core/inverted/typos.h"
#include "inverted/analysis/skim.h"

typedef struct GxPatternTest
{
	GxInvPattern pattern;
	GxInvText term; /* for which it stands however that is spelled; its bytes are NULL if none */
	GxInvAutomaton automaton;
} GxPatternTest;

static inline void
gx_pattern_test_init(GxPatternTest *test, GxInvPattern pattern)
{
	test->pattern = pattern;
	test->term = pattern.text;
	if (!gx_inv_goes_by_spelling(pattern.kind))
		return;
	if (!gx_inv_pattern_term(&pattern, &test->term))
		test->term.bytes = NULL;
	gx_inv_automaton_init(&test->automaton, &pattern);
}

static inline void
gx_pattern_test_end(GxPatternTest *test)
{
	if (test->pattern.kind == GX_INV_SPELLING_REGEX)
		gx_free(test->automaton.regex);
}

static inline bool
gx_pattern_matches(const GxPatternTest *test, const GxLexeme *lexeme)
{
	bool fits = test->pattern.kind == GX_INV_PREFIX ? lexeme->size >= test->term.size
													: lexeme->size == test->term.size;

	if (fits && test->term.bytes != NULL &&
		memcmp(lexeme->bytes, test->term.bytes, test->term.size) == 0)
		return true;
	return gx_inv_goes_by_spelling(test->pattern.kind) &&
		   gx_inv_word_distance(&test->automaton, (GxInvText){(const uint8 *) lexeme->spelled,
															  lexeme->spelled_size}) !=
			   GX_INV_TOO_FAR;
}

/* What all of a pattern's lexemes, or else their spellings, start with. */
static inline GxSought
gx_pattern_sought(const GxInvPattern *pattern)
{
	GxInvText typed, term;
	size_t size = 0;

	if (!gx_inv_goes_by_spelling(pattern->kind))
		return (GxSought){(const char *) pattern->text.bytes, pattern->text.size};
	if (pattern->kind == GX_INV_SPELLING_REGEX)
		return (GxSought){"", 0};
	term = typed = gx_inv_pattern_typed(pattern);
	(void) gx_inv_pattern_term(pattern, &term);
	while (pattern->typos == 0 && size < Min(typed.size, term.size) &&
		   typed.bytes[size] == term.bytes[size] && !IS_HIGHBIT_SET(typed.bytes[size]))
		size++;
	return (GxSought){(const char *) typed.bytes, size};
}

/* Orders whole terms first, by their bytes. */
static inline int
gx_pattern_compare(const GxInvPattern *a, const GxInvPattern *b)
{
	if (a->kind != b->kind || a->typos != b->typos)
		return GX_INV_ORDER(a->kind << 8 | a->typos, b->kind << 8 | b->typos);
	return gx_inv_text_compare(a->text, b->text);
}

#endif
