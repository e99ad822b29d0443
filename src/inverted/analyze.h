/*
 * analyze.h
 *	  Turns text into to_tsvector's lexemes, and queries into websearch_to_tsquery's trees.
 *
 * Unlike a tsvector, a document keeps every position of every word, and in the extension's own
 * configurations the pairs of stop words.
 */
#ifndef GX_ANALYZE_H
#define GX_ANALYZE_H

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
	uint32 length; /* the sum of the counts, but for stop words: BM25's dl */
} GxDocument;

/* Analyzes text. The result lasts until other text is analyzed, screened or parsed. */
extern const GxDocument *gx_analyze(Oid config, const char *text, size_t size);

/* The term with these bytes in the document that gx_analyze returned last, or NULL. */
extern const GxDocumentTerm *gx_document_find(const GxDocument *document, const char *bytes,
											  size_t size);

/* What the @@ operator would say of the text's tsvector, were its positions unlimited. */
extern bool gx_matches(Oid config, const char *text, size_t size, const GxParsed *search);

/* A screen costs less than analysis for about this many lexemes. */
#define GX_SCREENED_LEXEMES 16

/* A text in which single lexemes are looked for, without analyzing all of it. */
typedef struct GxScreen
{
	Oid config;
	const char *text;
	const char *end;
	bool stemmed;
} GxScreen;

/* Ordered, so that AND is the least of two and OR the greatest. */
typedef enum GxVerdict
{
	GX_NO,
	GX_MAYBE,
	GX_YES
} GxVerdict;

/* Returns false if the configuration or the text allows no screen. */
extern bool gx_screen_open(GxScreen *screen, Oid config, const char *text, size_t size);

/* Whether the text holds a lexeme or, with prefix, one that starts so. */
extern GxVerdict gx_screen_test(const GxScreen *screen, const char *lexeme, size_t size,
								bool prefix);

/* Refuses a search whose text has too many bytes. */
extern void gx_check_search_size(size_t size);

/* websearch_to_tsquery without its notices, allocated in the current memory context. */
extern TSQuery gx_websearch(Oid config, const char *text, size_t size);

#endif
