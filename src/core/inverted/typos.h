/*
 * typos.h
 *	  Tells how many edits a word is from what was typed, a character at a time.
 *
 * An edit adds, drops or replaces a character, or swaps two neighbours (the optimal string
 * alignment distance). This is the bit-parallel automaton of Wu and Manber, with Hyyrö's swaps:
 * bit i of level k says that the word so far is within k edits of the first i typed characters.
 */
#ifndef GX_INVERTED_TYPOS_H
#define GX_INVERTED_TYPOS_H

#include "core/inverted/regex.h"
#include "core/inverted/verify.h"

GX_BEGIN_C

/* The distance of a word that has too many edits. */
#define GX_INV_TOO_FAR (GX_INV_MAX_TYPOS + 1)

typedef struct GxInvAutomaton
{
	GxInvText typed;
	uint32_t typos;
	bool prefix;	   /* what was typed need only be near the word's start */
	GxInvRegex *regex; /* unless NULL, this decides instead, and typed is how its matches start */

	/* The rest is set only if typos is not 0. */
	uint32_t length;
	uint32_t characters[GX_INV_MAX_TYPED];
	uint64_t ascii[128]; /* bit i + 1 is set if typed character i is this one */
} GxInvAutomaton;

typedef struct GxInvTypoState
{
	uint64_t levels[GX_INV_MAX_TYPOS + 1];
	uint64_t swaps[GX_INV_MAX_TYPOS]; /* where the next level arrives if a swap is completed */
} GxInvTypoState;

/* The automaton of a pattern that goes by spellings. It points into the pattern's text. */
extern void gx_inv_automaton_init(GxInvAutomaton *automaton, const GxInvPattern *pattern);

GX_INLINE GxInvTypoState
gx_inv_typo_start(const GxInvAutomaton *automaton)
{
	uint64_t all = UINT64_MAX >> (63 - automaton->length);
	GxInvTypoState state = {{1, 3 & all, 7 & all}, {0, 0}};

	return state;
}

GX_INLINE uint64_t
gx_inv_typed_at(const GxInvAutomaton *automaton, uint32_t character)
{
	uint64_t places = 0;

	if (character < 128)
		return automaton->ascii[character];
	for (uint32_t i = 0; i < automaton->length; i++)
		places |= (uint64_t) (automaton->characters[i] == character) << (i + 1);
	return places;
}

/* The state after a character that was typed at some places. */
GX_INLINE GxInvTypoState
gx_inv_typo_step(const GxInvAutomaton *automaton, const GxInvTypoState *state, uint64_t places)
{
	uint64_t all = UINT64_MAX >> (63 - automaton->length);
	GxInvTypoState next;

	next.levels[0] = state->levels[0] << 1 & places;
	for (int k = 0; k < GX_INV_MAX_TYPOS; k++)
	{
		uint64_t edited = state->levels[k] | (state->levels[k] | next.levels[k]) << 1;

		next.levels[k + 1] =
			(state->levels[k + 1] << 1 & places) | (edited & all) | (state->swaps[k] & places << 1);
		next.swaps[k] = state->levels[k] << 2 & places;
	}
	return next;
}

/* Whether any word that starts so can be near enough. */
GX_INLINE bool
gx_inv_typo_alive(const GxInvAutomaton *automaton, const GxInvTypoState *state)
{
	return state->levels[automaton->typos] != 0;
}

/* The distance of a word that ends here. */
GX_INLINE uint32_t
gx_inv_typo_distance(const GxInvAutomaton *automaton, const GxInvTypoState *state)
{
	uint32_t distance = GX_INV_TOO_FAR;

	for (int k = 0; k <= GX_INV_MAX_TYPOS; k++)
		distance -= (uint32_t) (state->levels[k] >> automaton->length);
	return distance <= automaton->typos ? distance : GX_INV_TOO_FAR;
}

/* The distance of a word, given the state after its first so many bytes. */
GX_INLINE uint32_t
gx_inv_typo_finish(const GxInvAutomaton *automaton, GxInvTypoState state, GxInvText word,
				   uint32_t done)
{
	uint32_t nearest = GX_INV_TOO_FAR;

	while (done < word.size && gx_inv_typo_alive(automaton, &state))
	{
		uint32_t character = gx_inv_next_character(word.bytes, word.size, &done);

		if (automaton->prefix)
			nearest = GX_MIN(nearest, gx_inv_typo_distance(automaton, &state));
		state = gx_inv_typo_step(automaton, &state, gx_inv_typed_at(automaton, character));
	}
	return GX_MIN(nearest, gx_inv_typo_distance(automaton, &state));
}

/* The distance of a whole word. No empty one is near. */
static inline uint32_t
gx_inv_word_distance(const GxInvAutomaton *automaton, GxInvText word)
{
	if (automaton->regex != NULL)
		return gx_inv_regex_matches(automaton->regex, word) ? 0 : GX_INV_TOO_FAR;
	if (automaton->typos > 0)
		return word.size == 0 || word.size + automaton->typos < automaton->length
				   ? GX_INV_TOO_FAR
				   : gx_inv_typo_finish(automaton, gx_inv_typo_start(automaton), word, 0);
	if (automaton->prefix)
		word.size = GX_MIN(word.size, automaton->typed.size);
	return word.size == automaton->typed.size && word.bytes[0] == automaton->typed.bytes[0] &&
				   memcmp(word.bytes, automaton->typed.bytes, word.size) == 0
			   ? 0
			   : GX_INV_TOO_FAR;
}

GX_END_C

#endif
