/*
 * lexicon.h
 *	  A text search configuration with a cache of what it makes of words. Private to the analyzer.
 */
#ifndef GX_LEXICON_H
#define GX_LEXICON_H

#include "core/bits.h"

/* One lexeme that a dictionary returned. */
typedef struct GxLexeme
{
	const char *bytes;
	uint32 size;
	uint32 hash;
	uint32 position;
	uint16 variant; /* TSLexeme's nvariant */
	bool prefix;
} GxLexeme;

/* Lexemes in order of position. */
typedef struct GxLexemeList
{
	GxLexeme *items;
	size_t count;
	size_t capacity;
	uint32 position;  /* the last one used, by a lexeme or a stop word */
	bool has_phrases; /* some position may not stand for exactly one token */
} GxLexemeList;

typedef struct GxLexicon GxLexicon;

/* Token types of the default parser, and one for text that it has yet to split. */
#define GX_TOKEN_STRETCH 0
#define GX_TOKEN_ASCII_WORD 1
#define GX_TOKEN_BLANK 12
#define GX_TOKEN_UNSIGNED 22

/* Finds or makes a configuration's lexicon. Lexemes from earlier calls become invalid. */
extern GxLexicon *gx_lexicon_open(Oid config);

/* True if the configuration uses the default parser and ignores its blanks. */
extern bool gx_lexicon_is_standard(const GxLexicon *lexicon);

/* One token, or a stretch of text that the parser treats the same in any surroundings. */
typedef struct GxToken
{
	const char *bytes;
	int size;
	int type;
} GxToken;

#define GX_TOKEN_BATCH 64

/*
 * Appends the lexemes of at most GX_TOKEN_BATCH tokens. Returns false on meeting a dictionary that
 * wants to see the next token.
 */
extern bool gx_lexicon_add_tokens(GxLexicon *lexicon, const GxToken *tokens, int count,
								  GxLexemeList *list);

/* Appends the lexemes of a whole text, with any parser and any dictionaries. */
extern void gx_lexicon_add_text(GxLexicon *lexicon, const char *text, size_t size,
								GxLexemeList *list);

/* The lexemes of a text, by the fastest route. They last until the next call. */
extern const GxLexemeList *gx_lexemes(Oid config, const char *text, size_t size);

/* Hashes a short string, reading only its own bytes. */
static inline uint32
gx_lexeme_hash(const char *bytes, size_t size)
{
	uint64 state = size;
	uint64 word = 0;

	if (size >= 8)
	{
		for (size_t at = 0; at + 8 < size; at += 8)
		{
			memcpy(&word, bytes + at, 8);
			state = gx_mix(state ^ word);
		}
		memcpy(&word, bytes + size - 8, 8);
	}
	else if (size >= 4)
	{
		uint32 head, tail;

		memcpy(&head, bytes, 4);
		memcpy(&tail, bytes + size - 4, 4);
		word = (uint64) head << 32 | tail;
	}
	else if (size > 0)
		word = (uint64) (uint8) bytes[0] << 24 | (uint8) bytes[size / 2] << 16 |
			   (uint8) bytes[size - 1] << 8;
	return (uint32) gx_mix(state ^ word);
}

#endif
