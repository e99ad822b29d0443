/*
 * analyze.h
 *	  Turns text into to_tsvector's lexemes, and queries into websearch_to_tsquery's trees.
 *
 * Unlike a tsvector, a document keeps every position of every word, and in the extension's own
 * configurations the pairs of stop words.
 */
#ifndef GX_ANALYZE_H
#define GX_ANALYZE_H

#include "inverted/analysis/dictionary.h"
#include "inverted/analysis/parsed.h"

/* A distinct lexeme of a document. */
typedef struct GxDocumentTerm
{
	const char *bytes;
	uint32 size;
	uint32 count;			 /* term frequency, at least 1 */
	const uint32 *positions; /* count of them, ascending, from 1 */
	bool stop;				 /* two stop words, which only a quoted phrase asks for */
} GxDocumentTerm;

typedef struct GxDocument
{
	const GxDocumentTerm *terms; /* in order of first appearance */
	uint32 nterms;
	const struct GxLexemeList *lexemes;
	uint32 length; /* the sum of the counts, less the uncounted lexemes: BM25's dl */
} GxDocument;

/* Analyzes text. The result lasts until other text is analyzed or parsed. */
extern const GxDocument *gx_analyze(Oid config, const char *text, size_t size);

/* The lexemes of a text[], a tsvector or else a text. They last as long. */
extern const GxLexemeList *gx_value_lexemes(Oid config, Oid type, Datum value);

/* A document from lexemes. If those are a skim's, so is the length. */
extern const GxDocument *gx_document_of(const GxLexemeList *list);

/* The term with these bytes in the document that was made last, or NULL. */
extern const GxDocumentTerm *gx_document_find(const GxDocument *document, const char *bytes,
											  size_t size);

/* A pattern's frequency in a document. Unless positions is NULL, they are appended, ascending. */
extern uint32 gx_document_count(const GxDocument *document, const GxInvPattern *pattern,
								GxBuffer *positions);

/* What the @@ operator would say of the text's tsvector, were its positions unlimited. */
extern bool gx_matches(Oid config, const char *text, size_t size, const GxParsed *search);

/* The same for lexemes. */
extern bool gx_lexemes_match(const GxLexemeList *list, const GxParsed *search);

/* Refuses a search whose text has too many bytes. */
extern void gx_check_search_size(size_t size);

/* websearch_to_tsquery without its notices, allocated in the current memory context. */
extern TSQuery gx_websearch(Oid config, const char *text, size_t size);

/*
 * The same tree with a number for each word or quoted phrase. take gives it, or -1 to leave that
 * out like a stop word.
 */
typedef int (*GxUnitTaker)(const char *text, size_t size, void *arg);
extern TSQuery gx_websearch_outline(Oid config, const char *text, GxUnitTaker take, void *arg);

#endif
