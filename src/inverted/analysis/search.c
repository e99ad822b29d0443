/*
 * search.c
 *	  The lexemes that a search asks for, and those that a document is found by.
 *
 * Stop words are a third of all words, so an index does not keep them singly. It keeps each two
 * that stand in a row, as one lexeme (Lucene's common grams). That costs half the space, and a
 * phrase of stop words reads short posting lists instead of the longest.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "inverted/analysis/lexicon.h"
#include "inverted/analysis/unicode.h"

/* No variant of a dictionary's has this number. */
#define STOP_VARIANT PG_UINT16_MAX

/* The lexeme for two stop words: a quotation mark, which starts no other, and the words. */
static GxLexeme
make_stop_pair(const GxLexeme *first, const GxLexeme *second, MemoryContext context)
{
	uint32 size = first->size + second->size + 2;
	char *bytes = MemoryContextAlloc(context, size);

	bytes[0] = '"';
	memcpy(bytes + 1, first->bytes, first->size);
	bytes[first->size + 1] = ' ';
	memcpy(bytes + first->size + 2, second->bytes, second->size);
	return (GxLexeme){.bytes = bytes,
					  .size = size,
					  .hash = gx_lexeme_hash(bytes, size),
					  .position = first->position,
					  .variant = STOP_VARIANT,
					  .uncounted = true,
					  .role = GX_STOP,
					  .spelled = bytes,
					  .source = first->source,
					  .source_size = second->source + second->source_size - first->source};
}

GxLexemeList *
gx_pair_stop_words(GxLexemeList *list)
{
	const GxLexeme *end = list->items + list->count;
	GxLexeme *kept = list->items;

	if (!list->has_stop_words)
		return list;
	for (const GxLexeme *at = list->items; at < end; at++)
	{
		const GxLexeme *next = at + 1;

		if (at->role != GX_STOP)
		{
			*kept++ = *at;
			continue;
		}

		/* A stop word is the first lexeme at its position. */
		while (next < end && next->position == at->position)
			next++;
		if (next < end && next->role == GX_STOP && next->position == at->position + 1)
			*kept++ = make_stop_pair(at, next, GetMemoryChunkContext(list->items));
	}
	list->count = kept - list->items;
	return list;
}

const GxLexemeList *
gx_lexemes(Oid config, const char *text, size_t size)
{
	return gx_pair_stop_words(gx_word_lexemes(config, text, size));
}

/* Whether a character is part of a pair, which is listed right after it or right before. */
static bool
is_paired(const GxLexeme *at, const GxLexeme *end, uint32 last_pair)
{
	return at->role == GX_WORD &&
		   ((at + 1 < end && at[1].role == GX_PAIR && at[1].position == at->position) ||
			(last_pair != 0 && at->position == last_pair + 1));
}

const GxLexemeList *
gx_search_lexemes(Oid config, const char *text, size_t size, bool quoted)
{
	GxLexemeList *list = gx_word_lexemes(config, text, size);
	uint32 last_pair = 0;
	size_t count = 0;

	if (quoted)
		gx_pair_stop_words(list);
	for (const GxLexeme *at = list->items, *end = at + list->count; at < end; at++)
	{
		if ((at->role == GX_STOP && !quoted) || is_paired(at, end, last_pair))
			continue;
		if (at->role == GX_PAIR)
			last_pair = at->position;
		list->items[count++] = *at;
	}
	list->count = count;
	return list;
}

/* The size of the dashes here if white space or the end follows them, else 0. */
static size_t
loose_dashes(const char *start, const char *end)
{
	const char *at = start;
	GxChar next;

	while (gx_is_dash((next = gx_char_at(at, end)).code))
		at += next.size;
	return at == end || gx_is_space(next.code) ? at - start : 0;
}

char *
gx_plain_search(const char *text, size_t size)
{
	const char *end = text + size;
	char *plain = palloc(size + 1);
	char *to = plain;
	GxChar last = {' '};

	for (const char *at = text; at < end; at += last.size)
	{
		size_t dashes = gx_is_space(last.code) || last.code == '"' ? loose_dashes(at, end) : 0;

		at += dashes;
		last = gx_char_at(at, end);
		if (last.code == ' ' || last.code == '"' || last.code == '\'')
			*to++ = (char) last.code;
		else
			to = (char *) memcpy(to, at, last.size) + last.size;
	}
	*to = '\0';
	return plain;
}
