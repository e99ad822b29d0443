/*
 * unicode.h
 *	  The characters of the database's encoding as Unicode sees them, whatever the locale.
 */
#ifndef GX_ANALYSIS_UNICODE_H
#define GX_ANALYSIS_UNICODE_H

#include "mb/pg_wchar.h"

typedef enum GxCharClass
{
	GX_CHAR_BLANK,
	GX_CHAR_MARK, /* belongs to the character before it: an accent, a soft hyphen, a skin tone */
	GX_CHAR_LETTER,
	GX_CHAR_DIGIT,
	GX_CHAR_UNSPACED, /* a letter of a script in which spaces do not set off every word */
	GX_CHAR_SYMBOL,	  /* an emoji, or a character newer than the Unicode version that is used */
	GX_CHAR_FLAG	  /* half of a country's flag */
} GxCharClass;

typedef struct GxChar
{
	pg_wchar code; /* ASCII for a typographic or wide quote, space, hyphen, sign or digit */
	uint8 size;	   /* bytes; 0 at the end of the text, which is blank */
	uint8 class;   /* a GxCharClass */
} GxChar;

extern GxChar gx_wide_char_at(const char *at, const char *end);

static inline GxChar
gx_char_at(const char *at, const char *end)
{
	uint8 code = at < end ? *at : 0;

	if (IS_HIGHBIT_SET(code))
		return gx_wide_char_at(at, end);
	if ((uint8) ((code | 0x20) - 'a') <= 'z' - 'a')
		return (GxChar){code, 1, GX_CHAR_LETTER};
	return (GxChar){code, at < end, (uint8) (code - '0') <= 9 ? GX_CHAR_DIGIT : GX_CHAR_BLANK};
}

static inline bool
gx_is_space(pg_wchar code)
{
	return code == ' ' || (code >= '\t' && code <= '\r');
}

extern bool gx_is_dash(pg_wchar code);

/* How one language's words are folded. */
typedef struct GxFolding
{
	const uint16 *letters; /* those of its alphabet that keep their accents, and then 0 */
	bool dotless_i;		   /* I is the capital of ı */
} GxFolding;

/* A word without differences of case, width and composition, and then also without accents. */
typedef struct GxFolded
{
	char *accented;
	char *plain; /* the same pointer if they are equal */
} GxFolded;

extern GxFolded gx_fold(const GxFolding *folding, const char *word, size_t size);

/* A hash of every character's class and folded forms, or if quick of the tables' version. */
extern uint64 gx_unicode_fingerprint(bool quick);

#endif
