/*
 * trigram.h
 *	  Strings as trigrams.
 *
 * A string is padded with two marks at each end, so n characters give n + 2 trigrams and one edit
 * changes at most three. Each character is folded to one that stands for all its cases.
 */
#ifndef GX_TRIGRAM_H
#define GX_TRIGRAM_H

#include "mb/pg_wchar.h"

#include "inverted/describe.h"

#define GX_TRIGRAM_MARK 0
#define GX_TRIGRAM_PADDING 2

/* Three characters of up to five bytes each. */
#define GX_TRIGRAM_ROOM 16

extern const GxClass gx_trigram_class;

typedef struct GxCharacters
{
	pg_wchar *items;
	uint32 count;
} GxCharacters;

/* The characters of a string, with room for padding on both sides. */
extern GxCharacters gx_characters(GxTermBytes string);

/* Adds the padding to the result of gx_characters. */
extern GxCharacters gx_characters_pad(GxCharacters characters);

/* The term for the first count characters, which is the start of a term if count is below 3. */
extern GxTermBytes gx_trigram(const GxColumn *column, const pg_wchar *characters, int count,
							  uint8 *room);

/* A string of the database's encoding as the index stores it: in UTF-8. */
extern GxTermBytes gx_stored_string(GxTermBytes string);

/* Writes operands that every string holding this run passes, and returns their number. */
extern uint32 gx_trigrams_write(GxInvWriter *writer, const GxColumn *column, GxCharacters run);

/* The same for every string that a valid regular expression matches, in any case. */
extern uint32 gx_regex_write(GxInvWriter *writer, const GxColumn *column, GxCharacters regex);

#endif
