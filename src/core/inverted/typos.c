/*
 * typos.c
 *	  Makes the automaton of typos.h.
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
	automaton->regex = NULL;
	if (pattern->kind == GX_INV_SPELLING_REGEX)
	{
		automaton->regex = gx_inv_regex_compile(typed);
		automaton->typed = gx_inv_regex_start(automaton->regex);
		automaton->typos = 0;
	}
	if (automaton->typos == 0)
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
