/*
 * typos.c
 *	  Runs the automaton of typos.h over a word.
 */
#include "core/inverted/typos.h"

void
gx_inv_automaton_init(GxInvAutomaton *automaton, const GxInvPattern *pattern)
{
	GxInvText typed = gx_inv_pattern_typed(pattern);

	automaton->typed = typed;
	automaton->typos = pattern->typos;
	automaton->prefix = pattern->kind == GX_INV_SPELLING_PREFIX;
	automaton->length = 0;
	if (pattern->typos == 0)
		return;
	memset(automaton->ascii, 0, sizeof(automaton->ascii));
	for (uint32_t at = 0; at < typed.size;)
	{
		uint32_t character = gx_inv_next_character(typed.bytes, typed.size, &at);

		GX_ASSERT(automaton->length < GX_INV_MAX_TYPED);
		automaton->characters[automaton->length++] = character;
		if (character < 128)
			automaton->ascii[character] |= (uint64_t) 1 << automaton->length;
	}
}

uint32_t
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
