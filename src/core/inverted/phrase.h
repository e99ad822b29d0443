/*
 * phrase.h
 *	  Tests a phrase against one row, with the meaning that tsvector @@ tsquery gives it.
 *
 * Below a phrase, every node stands for the set of positions at which a match of it starts, and
 * has a width: the distance from that start to the match's end. AND, OR and NOT act on those
 * sets, and left <n> right needs right to start n after left ends. So once the widths are known,
 * each term has a fixed shift from the start, and a subtree is a boolean formula over "the term
 * occurs at start + shift". Widths depend on the row, because an operand that matches nowhere
 * adds none; they are worked out from the bottom up.
 *
 * A term whose positions are unknown makes the operators above it undecided, unless they fail
 * without it. An undecided phrase does not match.
 *
 * A phrase with a slop has Lucene's meaning instead. Each of its words occurs, a repeated one as
 * often, and the starts that those imply lie at most the slop apart: a word in between costs 1, and
 * a swap of two words 2. There a word is any subtree that is no phrase, and occurs where a term
 * does.
 */
#ifndef GX_INVERTED_PHRASE_H
#define GX_INVERTED_PHRASE_H

#include "core/inverted/format.h"
#include "core/inverted/request.h"

/* gx_inv_next_position for a TERM node in the row; for a prefix, the lowest over its terms. */
typedef uint32_t (*GxInvNextPosition)(void *arg, const GxInvNode *node, uint32_t least);

typedef enum GxInvVerdict
{
	GX_INV_NOWHERE,
	GX_INV_SOMEWHERE,
	GX_INV_UNDECIDED
} GxInvVerdict;

/* Working memory for one node. */
typedef struct GxInvPhraseState
{
	int32_t width;
	int32_t shift;
	uint8_t verdict;
	bool holds; /* at the start being tried */
} GxInvPhraseState;

/* The first of a node's two operands. */
GX_INLINE uint32_t
gx_inv_left(const GxInvNode *nodes, uint32_t node)
{
	return node - 1 - nodes[node - 1].span;
}

/* Whether a phrase is only terms joined by distances, so that its shifts are constants. */
GX_INLINE bool
gx_inv_phrase_is_plain(const GxInvNode *nodes, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
	{
		if (nodes[i].op != GX_INV_TERM && nodes[i].op != GX_INV_PHRASE)
			return false;
	}
	return nodes[count - 1].quantity == 0;
}

/* Sets the shift of every node of a subtree, from the widths below its root. */
GX_INLINE void
gx_inv_phrase_shift(const GxInvNode *nodes, uint32_t root, GxInvPhraseState *state)
{
	state[root].shift = 0;
	for (uint32_t i = root; i > root + 1 - nodes[root].span; i--)
	{
		if (nodes[i].op == GX_INV_TERM)
			continue;
		state[i - 1].shift = state[i].shift;
		if (nodes[i].op != GX_INV_NOT)
			state[gx_inv_left(nodes, i)].shift = state[i].shift;
		if (nodes[i].op == GX_INV_PHRASE)
			state[i - 1].shift += state[gx_inv_left(nodes, i)].width + (int32_t) nodes[i].arg;
	}
}

/* Prepares the state of a plain phrase, which then serves every row and is only read. */
GX_INLINE void
gx_inv_plain_phrase_prepare(const GxInvNode *nodes, uint32_t count, GxInvPhraseState *state)
{
	for (uint32_t i = 0; i < count; i++)
	{
		state[i].width = 0;
		if (nodes[i].op == GX_INV_PHRASE)
			state[i].width =
				state[gx_inv_left(nodes, i)].width + (int32_t) nodes[i].arg + state[i - 1].width;
	}
	gx_inv_phrase_shift(nodes, count - 1, state);
}

/* Tests a plain phrase: the terms take turns to push the start on, until all agree. */
GX_INLINE bool
gx_inv_plain_phrase_matches(const GxInvNode *nodes, uint32_t count, const GxInvPhraseState *state,
							GxInvNextPosition next, void *arg)
{
	uint32_t start = 1;

	for (uint32_t i = 0, agreed = 0; agreed < count; i = i + 1 == count ? 0 : i + 1, agreed++)
	{
		if (nodes[i].op != GX_INV_TERM)
			continue;

		uint32_t wanted = start + (uint32_t) state[i].shift;
		uint32_t found = next(arg, &nodes[i], wanted);

		if (found == GX_INV_END)
			return false;
		if (found != wanted)
			agreed = 0;
		start += found - wanted;
	}

	/* One term of a prefix may lack positions while another has them. */
	for (uint32_t i = 0; i < count; i++)
	{
		if (nodes[i].op == GX_INV_TERM && next(arg, &nodes[i], 0) == 0)
			return false;
	}
	return true;
}

/* Evaluates a subtree at one start, and finds the next start at which any of its terms occurs. */
GX_INLINE bool
gx_inv_phrase_try(const GxInvNode *nodes, uint32_t root, GxInvPhraseState *state, int32_t *start,
				  GxInvNextPosition next, void *arg)
{
	int32_t following = INT32_MAX;

	for (uint32_t i = root + 1 - nodes[root].span; i <= root; i++)
	{
		if (nodes[i].op == GX_INV_TERM)
		{
			int32_t wanted = *start + state[i].shift;
			uint32_t found = next(arg, &nodes[i], (uint32_t) GX_MAX(wanted, 1));

			state[i].holds = wanted > 0 && found == (uint32_t) wanted;
			if (state[i].holds)
				found = next(arg, &nodes[i], found + 1);
			if (found != GX_INV_END)
				following = GX_MIN(following, (int32_t) found - state[i].shift);
		}
		else if (nodes[i].op == GX_INV_NOT)
			state[i].holds = !state[i - 1].holds;
		else if (nodes[i].op == GX_INV_OR)
			state[i].holds = state[i - 1].holds || state[gx_inv_left(nodes, i)].holds;
		else
			state[i].holds = state[i - 1].holds && state[gx_inv_left(nodes, i)].holds;
	}
	*start = following;
	return state[root].holds;
}

/* Tries a start so early that no term occurs there, then every start at which one does. */
GX_INLINE GxInvVerdict
gx_inv_phrase_search(const GxInvNode *nodes, uint32_t root, GxInvPhraseState *state,
					 GxInvNextPosition next, void *arg)
{
	gx_inv_phrase_shift(nodes, root, state);
	for (int32_t start = INT32_MIN; start != INT32_MAX;)
	{
		if (gx_inv_phrase_try(nodes, root, state, &start, next, arg))
			return GX_INV_SOMEWHERE;
	}
	return GX_INV_NOWHERE;
}

/* Sets an operator's width. Returns its verdict, or GX_INV_SOMEWHERE if that takes a search. */
GX_INLINE GxInvVerdict
gx_inv_phrase_combine(const GxInvNode *nodes, uint32_t node, GxInvPhraseState *state)
{
	const GxInvPhraseState *right = &state[node - 1];

	if (nodes[node].op == GX_INV_NOT)
	{
		state[node].width = right->width;
		return right->verdict == GX_INV_UNDECIDED ? GX_INV_UNDECIDED : GX_INV_SOMEWHERE;
	}

	const GxInvPhraseState *left = &state[gx_inv_left(nodes, node)];
	int failed = (left->verdict == GX_INV_NOWHERE) + (right->verdict == GX_INV_NOWHERE);
	int32_t left_width = left->verdict == GX_INV_NOWHERE ? 0 : left->width;
	int32_t right_width = right->verdict == GX_INV_NOWHERE ? 0 : right->width;

	if (failed > (nodes[node].op == GX_INV_OR ? 1 : 0))
		return GX_INV_NOWHERE;
	if (left->verdict == GX_INV_UNDECIDED || right->verdict == GX_INV_UNDECIDED)
		return GX_INV_UNDECIDED;
	state[node].width = nodes[node].op == GX_INV_PHRASE
							? left_width + (int32_t) nodes[node].arg + right_width
							: GX_MAX(left_width, right_width);
	return GX_INV_SOMEWHERE;
}

/* The first position, from least on, of a word of a phrase with a slop. */
GX_INLINE uint32_t
gx_inv_word_position(const GxInvNode *word, uint32_t least, GxInvNextPosition next, void *arg)
{
	uint32_t lowest = GX_INV_END;

	for (const GxInvNode *node = word + 1 - word->span; node <= word; node++)
	{
		uint32_t found = node->op == GX_INV_TERM ? next(arg, node, least) : GX_INV_END;

		lowest = GX_MIN(lowest, found);
	}
	return lowest;
}

/* Whether two of its words are one, as far as the row shows. */
GX_INLINE bool
gx_inv_same_word(const GxInvNode *word, const GxInvNode *other, GxInvNextPosition next, void *arg)
{
	for (uint32_t found = 0; found != GX_INV_END;)
	{
		uint32_t least = found + 1;

		found = gx_inv_word_position(word, least, next, arg);
		if (found != gx_inv_word_position(other, least, next, arg))
			return false;
	}
	return true;
}

/*
 * Tests a phrase with a slop. Each word takes its first free position that the earliest start
 * allows; one that lies too far pushes that start on. holds marks the words, and once the shifts
 * are known, width is the position taken.
 */
GX_INLINE bool
gx_inv_sloppy_phrase_matches(const GxInvNode *nodes, uint32_t count, GxInvPhraseState *state,
							 GxInvNextPosition next, void *arg)
{
	int64_t slop = nodes[count - 1].quantity;
	int64_t start = INT32_MIN;
	int64_t previous = 0; /* the position of the word before */

	gx_inv_plain_phrase_prepare(nodes, count, state);
	for (uint32_t i = count, word_start = count; i-- > 0;)
	{
		state[i].holds = i < word_start && nodes[i].op != GX_INV_PHRASE;
		word_start = state[i].holds ? i + 1 - nodes[i].span : word_start;
	}
	for (uint32_t i = 0; i < count; i++)
	{
		if (!state[i].holds)
			continue;

		int64_t least = nodes[count - 1].in_order ? previous + 1 : 1;
		uint32_t found = gx_inv_word_position(
			&nodes[i], (uint32_t) GX_MAX(start + state[i].shift, least), next, arg);

		for (uint32_t earlier = 0; earlier < i; earlier++)
			if (state[earlier].holds && (uint32_t) state[earlier].width == found &&
				gx_inv_same_word(&nodes[i], &nodes[earlier], next, arg))
				found = gx_inv_word_position(&nodes[i], found + 1, next, arg);
		if (found == GX_INV_END)
			return false;
		state[i].width = (int32_t) found;
		previous = found;
		if ((int64_t) found - state[i].shift > start + slop)
		{
			start = (int64_t) found - state[i].shift - slop;
			previous = 0;
			i = UINT32_MAX; /* begins again with the first word */
		}
	}
	return true;
}

/* Tests any phrase. nodes are its count nodes, and state has room for as many. */
GX_INLINE bool
gx_inv_phrase_matches(const GxInvNode *nodes, uint32_t count, GxInvPhraseState *state,
					  GxInvNextPosition next, void *arg)
{
	if (nodes[count - 1].quantity > 0)
		return gx_inv_sloppy_phrase_matches(nodes, count, state, next, arg);
	for (uint32_t i = 0; i < count; i++)
	{
		GxInvVerdict verdict;

		state[i].width = 0;
		if (nodes[i].op == GX_INV_TERM)
		{
			uint32_t first = next(arg, &nodes[i], 0);

			verdict = first == 0 ? GX_INV_UNDECIDED : GX_INV_SOMEWHERE;
			if (first == GX_INV_END)
				verdict = GX_INV_NOWHERE;
		}
		else if ((verdict = gx_inv_phrase_combine(nodes, i, state)) == GX_INV_SOMEWHERE)
			verdict = gx_inv_phrase_search(nodes, i, state, next, arg);
		state[i].verdict = (uint8_t) verdict;
	}
	return state[count - 1].verdict == GX_INV_SOMEWHERE;
}

#endif
