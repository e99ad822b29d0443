/*
 * verify.c
 *	  Prepares a string for edit distances.
 */
#include "core/inverted/verify.h"

/* Adds a character to an ascending set. */
static void
add_wide(uint32_t *wide, uint32_t *count, uint32_t character)
{
	uint32_t at = 0;

	while (at < *count && wide[at] < character)
		at++;
	if (at < *count && wide[at] == character)
		return;
	memmove(wide + at + 1, wide + at, (*count - at) * sizeof(uint32_t));
	wide[at] = character;
	++*count;
}

GxInvNeedle *
gx_inv_needle(const uint8_t *text, uint32_t size, GxBuffer *out)
{
	uint32_t wide[GX_INV_MAX_NEEDLE];
	GxInvNeedle header = {0};
	GxInvNeedle *needle;
	size_t masks_size;

	for (uint32_t at = 0; at < size; header.length++)
	{
		uint32_t character = gx_inv_next_character(text, size, &at);

		if (character >= 128)
			add_wide(wide, &header.nwide, character);
	}
	header.nwords = GX_MAX(GX_CEIL_DIV(header.length, 64), 1);
	masks_size = (size_t) (129 + header.nwide) * header.nwords * sizeof(uint64_t);
	header.size =
		(uint32_t) (sizeof(header) + masks_size + GX_ROUND_UP(header.nwide * sizeof(uint32_t), 8));

	needle = memset(gx_buffer_extend(out, header.size), 0, header.size);
	*needle = header;
	memcpy((uint8_t *) (needle + 1) + masks_size, wide, header.nwide * sizeof(uint32_t));
	for (uint32_t at = 0, i = 0; at < size; i++)
		gx_bit_set((uint64_t *) gx_inv_needle_masks(needle, gx_inv_next_character(text, size, &at)),
				   i);
	return needle;
}
