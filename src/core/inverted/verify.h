/*
 * verify.h
 *	  Verifies stored values, which are UTF-8: LIKE, and edit distance.
 */
#ifndef GX_INVERTED_VERIFY_H
#define GX_INVERTED_VERIFY_H

#include "core/segment.h"

GX_BEGIN_C

/* The most characters in a string whose neighbours are sought. */
#define GX_INV_MAX_NEEDLE 1024

/* A test of one value looks for a cancellation after about so many bytes. */
#define GX_INV_UNWATCHED_BYTES 4096

/*
 * Whether a kernel's flag says that the job was canceled, in which case a test may give any answer.
 * The host passes NULL, and fails instead.
 */
GX_INLINE bool
gx_inv_canceled(const volatile int *flag)
{
#ifndef __CUDA_ARCH__
	if (flag == NULL)
	{
		gx_check_cancel();
		return false;
	}
#endif
	return *flag != 0;
}

/* Reads the character at *at, which is below size, as its bytes in one number. */
GX_INLINE uint32_t
gx_inv_next_character(const uint8_t *text, uint32_t size, uint32_t *at)
{
	uint32_t character = text[(*at)++];

	while (character >= 0xC0 && *at < size && (text[*at] & 0xC0) == 0x80)
		character = character << 8 | text[(*at)++];
	return character;
}

GX_INLINE uint32_t
gx_inv_characters(const uint8_t *text, uint32_t size)
{
	uint32_t count = 0;

	for (uint32_t at = 0; at < size; count++)
		gx_inv_next_character(text, size, &at);
	return count;
}

/*
 * Two bytes that UTF-8 lacks. In a pattern, the first makes the lower-case ASCII letter after it
 * match in either case. The second makes the character after it an alternative to what follows.
 */
#define GX_INV_EITHER_CASE 0xFE
#define GX_INV_OR_ELSE 0xFF

/* Whether a character matches the choice that starts at *p, which moves to its last byte. */
GX_INLINE bool
gx_inv_like_choice(const uint8_t *pattern, uint32_t size, uint32_t *p, uint32_t character)
{
	bool matches = false;

	while (pattern[*p] == GX_INV_OR_ELSE && *p + 1 < size)
	{
		++*p;
		matches |= gx_inv_next_character(pattern, size, p) == character;
		if (*p == size)
			return false;
	}
	if (pattern[*p] == GX_INV_EITHER_CASE && *p + 1 < size)
		return ((character | 0x20) == pattern[++*p]) | matches;
	matches |= gx_inv_next_character(pattern, size, p) == character;
	--*p;
	return matches;
}

/* Matches the pattern from *p up to its next % against the text from *t, advancing both. */
GX_INLINE bool
gx_inv_like_piece(const uint8_t *pattern, uint32_t pattern_size, uint32_t *p, const uint8_t *text,
				  uint32_t size, uint32_t *t)
{
	for (; *p < pattern_size && pattern[*p] != '%'; ++*p)
	{
		if (*t == size)
			return false;
		if (pattern[*p] == '_')
		{
			gx_inv_next_character(text, size, t);
			continue;
		}
		if (pattern[*p] >= GX_INV_EITHER_CASE && *p + 1 < pattern_size)
		{
			if (!gx_inv_like_choice(pattern, pattern_size, p, gx_inv_next_character(text, size, t)))
				return false;
			continue;
		}
		*p += pattern[*p] == '\\' && *p + 1 < pattern_size;
		if (pattern[*p] != text[(*t)++])
			return false;
	}
	return true;
}

/* text LIKE pattern. Each piece between two % takes the first place at which it fits. */
GX_INLINE bool
gx_inv_like(const uint8_t *pattern, uint32_t pattern_size, const uint8_t *text, uint32_t size,
			const volatile int *canceled)
{
	uint32_t unwatched = 0;
	uint32_t p = 0;
	uint32_t t = 0;

	if (!gx_inv_like_piece(pattern, pattern_size, &p, text, size, &t))
		return false;
	while (p < pattern_size)
	{
		uint32_t piece = ++p;

		if (piece == pattern_size)
			return true;

		uint8_t fold = pattern[piece] == GX_INV_EITHER_CASE && piece + 1 < pattern_size ? 0x20 : 0;
		uint8_t first = pattern[piece + (fold != 0)];
		bool literal = first != '%' && first != '_' && first != '\\' && first != GX_INV_OR_ELSE;

		for (uint32_t start = t;; gx_inv_next_character(text, size, &start))
		{
			uint32_t from = start;
			uint32_t end = GX_MIN(size, start + GX_INV_UNWATCHED_BYTES);

			while (literal && start < end && (text[start] | fold) != first)
				start++;
			p = piece;
			t = start;
			if (gx_inv_like_piece(pattern, pattern_size, &p, text, size, &t) &&
				(p < pattern_size || t == size))
				break;
			unwatched += t - from + 1;
			if (start == size || (unwatched > GX_INV_UNWATCHED_BYTES && gx_inv_canceled(canceled)))
				return false;
			unwatched = unwatched > GX_INV_UNWATCHED_BYTES ? 0 : unwatched;
		}
	}
	return t == size;
}

/*
 * A string prepared for Myers's bit-parallel edit distance. It holds no pointers. Followed by:
 *
 *	uint64_t masks[128 + nwide + 1][nwords]		where each ASCII character, each wide one, and
 *												any other occurs in the string
 *	uint32_t wide[nwide]						its other characters, ascending; padded to 8 bytes
 */
typedef struct GxInvNeedle
{
	uint32_t size;	 /* bytes, arrays included */
	uint32_t length; /* characters */
	uint32_t nwords;
	uint32_t nwide;
} GxInvNeedle;

/* Appends a prepared string, of at most GX_INV_MAX_NEEDLE characters, to a buffer. */
extern GxInvNeedle *gx_inv_needle(const uint8_t *text, uint32_t size, GxBuffer *out);

GX_INLINE const uint64_t *
gx_inv_needle_masks(const GxInvNeedle *needle, uint32_t character)
{
	const uint64_t *masks = (const uint64_t *) (needle + 1);

	if (character >= 128)
	{
		const uint32_t *wide =
			(const uint32_t *) (masks + (size_t) (129 + needle->nwide) * needle->nwords);
		uint32_t at = 0;

		for (uint32_t count = needle->nwide; count > 0; count /= 2)
			at += wide[at + count / 2] < character ? count - count / 2 : 0;
		character = 128 + (at < needle->nwide && wide[at] == character ? at : needle->nwide);
	}
	return masks + (size_t) character * needle->nwords;
}

/*
 * Advances 64 cells of the distance matrix by one column. up and down mark the cells that are one
 * more, or one less, than the cell above. change is how the cell above these changed from the last
 * column; the same is returned for the cell at bit last.
 */
GX_INLINE int
gx_inv_distance_step(uint64_t equal, uint64_t *up, uint64_t *down, int change, uint32_t last)
{
	uint64_t vertical = equal | *down;
	uint64_t seeded = equal | (change < 0);
	uint64_t horizontal = (((seeded & *up) + *up) ^ *up) | seeded;
	uint64_t grown = *down | ~(horizontal | *up);
	uint64_t shrunk = *up & horizontal;
	int result = (int) (grown >> last & 1) - (int) (shrunk >> last & 1);

	grown = grown << 1 | (change > 0);
	shrunk = shrunk << 1 | (change < 0);
	*up = shrunk | ~(vertical | grown);
	*down = grown & vertical;
	return result;
}

/*
 * gx_inv_distance for a needle of 1 to 32 characters, in words that a GPU takes at full speed. The
 * last column's changes add up to the distance, so no cell is followed on the way.
 */
GX_INLINE uint32_t
gx_inv_short_distance(const GxInvNeedle *needle, const uint8_t *text, uint32_t size)
{
	const uint64_t *ascii = (const uint64_t *) (needle + 1);
	uint32_t cells = UINT32_MAX >> (32 - needle->length);
	uint32_t up = UINT32_MAX;
	uint32_t down = 0;
	uint32_t length = 0;

	for (uint32_t at = 0; at < size; length++)
	{
		uint32_t equal =
			(uint32_t) (text[at] < 128
							? ascii[text[at++]]
							: *gx_inv_needle_masks(needle, gx_inv_next_character(text, size, &at)));
		uint32_t same = (((equal & up) + up) ^ up) | equal | down;
		uint32_t grown = (down | ~(same | up)) * 2 + 1;

		up = (up & same) * 2 | ~(same | grown);
		down = grown & same;
	}
	return length + gx_popcount(up & cells) - gx_popcount(down & cells);
}

/* The Levenshtein distance, in characters, between the needle and a text. */
GX_INLINE uint32_t
gx_inv_distance(const GxInvNeedle *needle, const uint8_t *text, uint32_t size,
				const volatile int *canceled)
{
	/* The last word is kept apart, so that a short needle stays in registers. */
	uint64_t ups[GX_INV_MAX_NEEDLE / 64];
	uint64_t downs[GX_INV_MAX_NEEDLE / 64];
	uint64_t up = UINT64_MAX;
	uint64_t down = 0;
	uint32_t before = needle->nwords - 1;
	uint32_t distance = needle->length;

	if (needle->length > 0 && needle->length <= 32 && size <= GX_INV_UNWATCHED_BYTES)
		return gx_inv_short_distance(needle, text, size);
	for (uint32_t i = 0; i < before; i++)
	{
		ups[i] = UINT64_MAX;
		downs[i] = 0;
	}
	for (uint32_t at = 0, length = 1; at < size; length++)
	{
		if (length % GX_INV_UNWATCHED_BYTES == 0 && gx_inv_canceled(canceled))
			break;

		const uint64_t *masks = gx_inv_needle_masks(needle, gx_inv_next_character(text, size, &at));
		int change = 1;

		for (uint32_t i = 0; i < before; i++)
			change = gx_inv_distance_step(masks[i], &ups[i], &downs[i], change, 63);
		if (needle->length > 0)
			change =
				gx_inv_distance_step(masks[before], &up, &down, change, (needle->length - 1) % 64);
		distance += (uint32_t) change;
	}
	return distance;
}

/*
 * No closer can two strings be that have these lengths and share at most so many trigrams: a
 * string of n characters has n + 2, of which one edit spoils at most three.
 */
GX_INLINE uint32_t
gx_inv_least_distance(uint32_t length, uint32_t other_length, uint32_t shared)
{
	uint32_t longer = GX_MAX(length, other_length);
	uint32_t spoilt = longer + 2 - GX_MIN(shared, longer + 2);

	return GX_MAX(longer - GX_MIN(length, other_length), GX_CEIL_DIV(spoilt, 3));
}

/* The score of a row at some distance. It is never a negative zero. */
GX_INLINE double
gx_inv_distance_score(uint32_t distance)
{
	return (double) -(int64_t) distance;
}

GX_END_C

#endif
