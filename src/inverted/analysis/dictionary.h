/*
 * dictionary.h
 *	  Tokens and lexemes, as PostgreSQL's parsers and dictionaries give them.
 */
#ifndef GX_DICTIONARY_H
#define GX_DICTIONARY_H

#include "nodes/pg_list.h"
#include "tsearch/ts_public.h"

#include "core/bits.h"

/* What a lexeme stands for. Only the template gpu_folding gives other than words. */
typedef enum GxLexemeRole
{
	GX_WORD,
	GX_JOINED, /* a compound written solid, as "wifi" is; it follows the compound's first part */
	GX_PAIR,   /* two characters of a script without spaces; it follows the first of them */
	GX_STOP	   /* stop words, which no tsvector has */
} GxLexemeRole;

/* One lexeme that a dictionary returned. */
typedef struct GxLexeme
{
	const char *bytes;
	const char *spelled; /* the word folded but not stemmed; the same pointer if they are equal */
	const char *source;	 /* the word in the text, unless the parser hands out copies */
	uint32 size;
	uint32 source_size;
	uint32 hash;
	uint32 position;
	uint16 spelled_size;
	uint16 variant; /* TSLexeme's nvariant */
	bool prefix;
	bool uncounted; /* adds nothing to its document's length */
	uint8 role;		/* a GxLexemeRole */
	uint8 pattern;	/* in a plain search: the operand's gx_pattern_code, or 0 */
} GxLexeme;

/* Whether a dictionary gave the same lexeme at the same position before. An index keeps the first.
 */
static inline bool
gx_lexeme_is_repeat(const GxLexeme *first, const GxLexeme *lexeme)
{
	for (const GxLexeme *at = lexeme; at > first && at[-1].position == lexeme->position; at--)
		if (at[-1].size == lexeme->size && memcmp(at[-1].bytes, lexeme->bytes, lexeme->size) == 0)
			return true;
	return false;
}

/* Lexemes in order of position. */
typedef struct GxLexemeList
{
	GxLexeme *items;
	size_t count;
	size_t capacity;
	uint32 position;	 /* the last one used, by a lexeme or a stop word */
	bool has_phrases;	 /* some position may not stand for exactly one token */
	bool has_stop_words; /* may have some with the role GX_STOP */
} GxLexemeList;

/* Token types of both the default parser and gpu_parser, and one for text yet to be split. */
#define GX_TOKEN_STRETCH 0
#define GX_TOKEN_ASCII_WORD 1
#define GX_TOKEN_BLANK 12
#define GX_TOKEN_UNSIGNED 22

/* One token, or a stretch of text that the parser treats the same in any surroundings. */
typedef struct GxToken
{
	const char *bytes;
	int size;
	int type;
} GxToken;

/* The OIDs of the dictionaries that a configuration uses, each once. */
extern List *gx_config_dictionaries(Oid config);

/* One dictionary's answer for a token, or NULL if it does not know it. */
extern TSLexeme *gx_dictionary_ask(Oid dictionary, const GxToken *token, DictSubState *state);

/* The parsers whose rules tokenize.c knows, in a configuration that ignores their blanks. */
typedef enum GxParserKind
{
	GX_PARSER_DEFAULT,
	GX_PARSER_OWN,
	GX_PARSER_OTHER
} GxParserKind;

extern GxParserKind gx_config_parser(Oid config);

/* How far a configuration's lexemes can differ from the tokens of ASCII that they come from. */
typedef enum GxSpelling
{
	GX_SPELLING_LOWERED, /* in case, and by the joints of a compound */
	GX_SPELLING_STEMMED, /* also in their endings, by the English stemmer */
	GX_SPELLING_ANY
} GxSpelling;

extern GxSpelling gx_config_spelling(Oid config);

/* Whether to_tsvector skips a token for its length. */
extern bool gx_token_too_long(size_t size);

/* The tokens of a text that have dictionaries, and then one of type 0. */
extern GxToken *gx_tokens_read(Oid config, const char *text, size_t size);

/* Appends a token's lexemes. Returns false instead if a dictionary wants to see the next token. */
extern bool gx_token_lexize(Oid config, const GxToken *token, GxLexemeList *list);

/* Appends the lexemes for the first of some tokens, and returns how many tokens they stand for. */
extern size_t gx_phrase_lexize(Oid config, const GxToken *tokens, GxLexemeList *list);

/* Makes room for more lexemes. A list stays in the context of its first allocation. */
static inline void
gx_lexemes_reserve(GxLexemeList *list, size_t more)
{
	if (unlikely(list->count + more > list->capacity))
	{
		size_t capacity = 2 * (list->count + more);
		size_t size = capacity * sizeof(GxLexeme);

		list->items = list->items == NULL ? palloc(size) : repalloc_huge(list->items, size);
		list->capacity = capacity;
	}
}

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
