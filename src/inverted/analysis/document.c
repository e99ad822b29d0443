/*
 * document.c
 *	  Groups a document's lexemes into terms.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "inverted/analyze.h"
#include "inverted/analysis/lexicon.h"
#include "inverted/analysis/pattern.h"

/* A document, and the hash table that finds its terms. */
typedef struct Analysis
{
	GxDocument document;
	GxDocumentTerm *terms;
	uint32 *slots; /* a term's number plus 1, or 0 */
	size_t mask;
} Analysis;

/* The slot that holds a term, or the empty one where it belongs. */
static inline uint32 *
find_slot(const Analysis *analysis, const char *bytes, size_t size, uint32 hash)
{
	for (size_t at = hash;; at++)
	{
		uint32 *slot = &analysis->slots[at & analysis->mask];

		if (*slot == 0 || (analysis->terms[*slot - 1].size == size &&
						   memcmp(analysis->terms[*slot - 1].bytes, bytes, size) == 0))
			return slot;
	}
}

/* Finds the distinct terms and how often each is listed, and numbers each lexeme's term. */
static void
count_terms(Analysis *analysis, const GxLexemeList *list, uint32 *term_of)
{
	uint32 nterms = 0;

	for (size_t i = 0; i < list->count; i++)
	{
		const GxLexeme *lexeme = &list->items[i];
		uint32 *slot = find_slot(analysis, lexeme->bytes, lexeme->size, lexeme->hash);

		if (*slot == 0)
		{
			analysis->terms[nterms] =
				(GxDocumentTerm){lexeme->bytes, lexeme->size, .stop = lexeme->role == GX_STOP};
			*slot = ++nterms;
		}
		term_of[i] = *slot - 1;
		analysis->terms[*slot - 1].count++;
	}
	analysis->document.terms = analysis->terms;
	analysis->document.nterms = nterms;
}

/* Hands each term its positions. A lexeme listed twice at one position counts once. */
static void
gather_positions(Analysis *analysis, const GxLexemeList *list, const uint32 *term_of,
				 uint32 *positions)
{
	for (uint32 i = 0; i < analysis->document.nterms; i++)
	{
		analysis->terms[i].positions = positions;
		positions += analysis->terms[i].count;
		analysis->terms[i].count = 0;
	}
	analysis->document.length = 0;
	for (size_t i = 0; i < list->count; i++)
	{
		GxDocumentTerm *term = &analysis->terms[term_of[i]];
		uint32 *own = unconstify(uint32 *, term->positions);

		if (term->count > 0 && own[term->count - 1] == list->items[i].position)
			continue;
		own[term->count++] = list->items[i].position;
		analysis->document.length += !list->items[i].uncounted;
	}
}

const GxDocument *
gx_document_of(const GxLexemeList *list)
{
	static Analysis analysis;
	MemoryContext context = GetMemoryChunkContext(list->items);
	size_t nslots = pg_nextpower2_size_t(4 * list->count + 1);
	uint32 *words = MemoryContextAllocHuge(context, (nslots + 2 * list->count) * sizeof(uint32));

	analysis.terms = MemoryContextAllocHuge(context, list->count * sizeof(GxDocumentTerm));
	analysis.slots = memset(words, 0, nslots * sizeof(uint32));
	analysis.document.lexemes = list;
	analysis.mask = nslots - 1;
	count_terms(&analysis, list, words + nslots);
	gather_positions(&analysis, list, words + nslots, words + nslots + list->count);
	return &analysis.document;
}

const GxDocument *
gx_analyze(Oid config, const char *text, size_t size)
{
	return gx_document_of(gx_lexemes(config, text, size));
}

const GxDocumentTerm *
gx_document_find(const GxDocument *document, const char *bytes, size_t size)
{
	const Analysis *analysis = (const Analysis *) document;
	uint32 number = *find_slot(analysis, bytes, size, gx_lexeme_hash(bytes, size));

	return number == 0 ? NULL : &analysis->terms[number - 1];
}

uint32
gx_document_count(const GxDocument *document, const GxInvPattern *pattern, GxBuffer *positions)
{
	const GxLexeme *first = document->lexemes->items;
	GxPatternTest test;
	uint32 count = 0;

	CHECK_FOR_INTERRUPTS();
	gx_pattern_test_init(&test, *pattern);
	for (const GxLexeme *at = first; at < first + document->lexemes->count; at++)
	{
		if (!gx_pattern_matches(&test, at) || gx_lexeme_is_repeat(first, at))
			continue;
		count++;
		if (positions != NULL)
			gx_sink_write(&positions->sink, &at->position, sizeof(at->position));
	}
	gx_pattern_test_end(&test);
	return count;
}
