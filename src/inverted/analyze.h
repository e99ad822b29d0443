/*
 * analyze.h
 *	  Turns text into to_tsvector's lexemes, and queries into websearch_to_tsquery's trees.
 *
 * Unlike a tsvector, a document keeps every position of every word.
 */
#ifndef GX_ANALYZE_H
#define GX_ANALYZE_H

#include "tsearch/ts_type.h"

/* A distinct lexeme of a document. */
typedef struct GxDocumentTerm
{
	const char *bytes;
	uint32 size;
	uint32 count;			 /* term frequency, at least 1 */
	const uint32 *positions; /* count of them, ascending, from 1 */
} GxDocumentTerm;

typedef struct GxDocument
{
	const GxDocumentTerm *terms; /* in order of first appearance */
	uint32 nterms;
	uint32 length; /* the sum of the counts: BM25's dl */
} GxDocument;

/* Analyzes text. The result lasts until the next call of gx_analyze or gx_websearch. */
extern const GxDocument *gx_analyze(Oid config, const char *text, size_t size);

/* The term with these bytes in the document that gx_analyze returned last, or NULL. */
extern const GxDocumentTerm *gx_document_find(const GxDocument *document, const char *bytes,
											  size_t size);

/* What the @@ operator would say of the document's tsvector, were its positions unlimited. */
extern bool gx_document_matches(const GxDocument *document, TSQuery query);

/* websearch_to_tsquery without its notices, allocated in the current memory context. */
extern TSQuery gx_websearch(Oid config, const char *text, size_t size);

#endif
