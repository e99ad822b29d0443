/*
 * lexicon.h
 *	  A text search configuration with a cache of what it makes of words.
 */
#ifndef GX_LEXICON_H
#define GX_LEXICON_H

#include "inverted/analysis/dictionary.h"

typedef struct GxLexicon GxLexicon;

/* A number, never 0, that grows whenever a text search object may have changed. */
extern uint64 gx_text_catalog_version(void);

/* Finds or makes a configuration's lexicon. Lexemes from earlier calls become invalid. */
extern GxLexicon *gx_lexicon_open(Oid config);

/* gx_config_parser and gx_config_spelling, from the cache. */
extern GxParserKind gx_lexicon_parser(const GxLexicon *lexicon);
extern GxSpelling gx_lexicon_spelling(const GxLexicon *lexicon);

#define GX_TOKEN_BATCH 64

/*
 * Appends the lexemes of at most GX_TOKEN_BATCH tokens. Returns false on meeting a dictionary that
 * wants to see the next token. If they lie in one text, limit may be its end; else it is NULL.
 */
extern bool gx_lexicon_add_tokens(GxLexicon *lexicon, const GxToken *tokens, int count,
								  const char *limit, GxLexemeList *list);

/* Appends the lexemes of a whole text, with any parser and any dictionaries. */
extern void gx_lexicon_add_text(GxLexicon *lexicon, const char *text, size_t size,
								GxLexemeList *list);

/*
 * The lexemes of a text, by the fastest route. With gpu_folding, each stop word is one of them.
 * They last until the next call of this or of a function below.
 */
extern GxLexemeList *gx_word_lexemes(Oid config, const char *text, size_t size);

/* The same in steps, for pieces of text between spaces, unless the spelling is GX_SPELLING_ANY. */
extern GxLexemeList *gx_lexemes_begin(void);
extern void gx_add_spaced_text(GxLexicon *lexicon, const char *at, const char *end,
							   GxLexemeList *list);

/* Replaces each stop word by the pair that it begins, if any. */
extern GxLexemeList *gx_pair_stop_words(GxLexemeList *list);

/* The lexemes that an index keeps of a document: stop words only as pairs. */
extern const GxLexemeList *gx_lexemes(Oid config, const char *text, size_t size);

/* Those that a search asks for: stop words only if it is quoted, and no character of a pair. */
extern const GxLexemeList *gx_search_lexemes(Oid config, const char *text, size_t size,
											 bool quoted);

/* A search with plain quotes and spaces for typographic ones, and no dash that stands alone. */
extern char *gx_plain_search(const char *text, size_t size);

#endif
