/*
 * parsed.h
 *	  A search as a configuration has analyzed it.
 *
 * A search is text: in websearch syntax, or a plain search, which gpu_any, gpu_all and gpu_phrase
 * make by putting a header before the user's words. So either goes wherever text does.
 */
#ifndef GX_PARSED_H
#define GX_PARSED_H

#include "tsearch/ts_type.h"

#include "compat.h"
#include "core/inverted/reader.h"
#include "inverted/analysis/given.h"

/* A varlena without pointers: a TSQuery or a plain search, perhaps with given statistics. */
typedef struct GxPackedSearch GxPackedSearch;

/* What it holds. */
typedef struct GxParsed
{
	TSQuery tree;	/* what a row must match */
	TSQuery scored; /* the words that score, unless they are negated */
	int slop;		/* of the tree, if that is a phrase; see gx_inv_set_slop */

	/* Unless 0: the tree is a chain of ORs over nwords subtrees, of which so many must match. */
	int at_least;
	int nwords;

	/* The text of a plain search, else NULL. Only there does a repeated word score again. */
	const char *plain;

	/*
	 * For columns that differ in their configuration: that of each. Any text is then in plain, and
	 * has yet to be analyzed; see across.h.
	 */
	const Oid *configs;
	int nconfigs;
} GxParsed;

/* Parses a search, into the current memory context. */
extern const GxPackedSearch *gx_search_parse(Oid config, const char *text, size_t size);

/* A search of columns with these configurations: a text, or if that is NULL a tree. */
extern GxPackedSearch *gx_search_across(const Oid *configs, int count, const char *text,
										size_t size, TSQuery tree);

struct GxPlain;
extern GxParsed gx_parse_plain(Oid config, const struct GxPlain *plain);

/* Whether text starts as a plain search does. */
extern bool gx_search_is_plain(const char *text, size_t size);

extern GxParsed gx_search_unpack(const GxPackedSearch *packed);

/* The search with these statistics in place of any that it had; with none, the search itself. */
extern const GxPackedSearch *gx_search_with_given(const GxPackedSearch *search, GxGiven given);

extern GxGiven gx_search_given(const GxPackedSearch *search);

static inline const GxPackedSearch *
gx_search_of_tree(TSQuery tree)
{
	return (const GxPackedSearch *) tree;
}

/*
 * An operand of a plain search may be a pattern that goes by spellings (request.h). Its kind and
 * typos then lie above the four bits of its weights, where no tsquery has any. A regular
 * expression has one typo too many.
 */
static inline uint8
gx_pattern_code(GxInvTermKind kind, int typos)
{
	if (kind == GX_INV_SPELLING_REGEX)
		return GX_INV_SPELLING << 4 | (GX_INV_MAX_TYPOS + 1) << 6;
	return (uint8) (kind << 4 | typos << 6);
}

static inline GxInvPattern
gx_operand_pattern(TSQuery tree, const QueryOperand *operand)
{
	GxInvText text = {(const uint8 *) GETOPERAND(tree) + operand->distance, operand->length};

	if (operand->weight == gx_pattern_code(GX_INV_SPELLING_REGEX, 0))
		return (GxInvPattern){text, GX_INV_SPELLING_REGEX};
	return (GxInvPattern){text, operand->prefix ? GX_INV_PREFIX : operand->weight >> 4 & 3,
						  operand->weight >> 6};
}

static inline int
gx_operand_weights(const QueryOperand *operand)
{
	return operand->weight & 15;
}

/* One of the nwords subtrees, counted from the last. Each takes the chain that the last left. */
static inline const QueryItem *
gx_search_next_word(const GxParsed *search, int number, const QueryItem **chain)
{
	const QueryItem *item = *chain;

	if (number == search->nwords - 1)
		return item;
	*chain += item->qoperator.left;
	return item + 1;
}

#endif
