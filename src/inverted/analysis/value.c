/*
 * value.c
 *	  The lexemes of any value that can be searched: a text, an array of texts, or a tsvector.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "utils/array.h"

#include "inverted/analysis/lexicon.h"
#include "inverted/analyze.h"

/* The positions between two elements, which are more than any slop. */
#define ELEMENT_GAP (GX_INV_MAX_QUANTITY + 1)

/* The elements are analyzed as the lines of one text, and then moved apart. */
static const GxLexemeList *
array_lexemes(Oid config, Datum array)
{
	StringInfoData lines;
	GxLexemeList *list;
	Datum *elements;
	bool *nulls;
	int *ends;
	int count, element = 0;
	uint32 gap = 0;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &elements,
					  &nulls, &count);
	ends = palloc(count * sizeof(int));
	initStringInfo(&lines);
	for (int i = 0; i < count; i++)
	{
		if (!nulls[i])
			appendBinaryStringInfo(&lines, VARDATA_ANY(DatumGetPointer(elements[i])),
								   (int) VARSIZE_ANY_EXHDR(DatumGetPointer(elements[i])));
		appendStringInfoChar(&lines, '\n');
		ends[i] = lines.len;
	}
	list = gx_word_lexemes(config, lines.data, lines.len);
	for (GxLexeme *at = list->items; at < list->items + list->count; at++)
	{
		/* A third-party parser may hand out copies, which tell nothing of their place. */
		uintptr_t offset = (uintptr_t) at->source - (uintptr_t) lines.data;
		int before = element;

		while (offset < (uintptr_t) lines.len && offset >= (uintptr_t) ends[element])
			element++;
		gap += element > before ? ELEMENT_GAP : 0;
		at->position += gap;
		if (at->position > GX_INV_MAX_POSITION)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("array has too many elements to be searched"));
	}
	return gx_pair_stop_words(list);
}

/* They serve only to score, so their positions are made up. */
static const GxLexemeList *
tsvector_lexemes(TSVector vector)
{
	GxLexemeList *list = palloc0(sizeof(GxLexemeList));

	gx_lexemes_reserve(list, vector->size + 1);
	for (WordEntry *entry = ARRPTR(vector); entry < ARRPTR(vector) + vector->size; entry++)
	{
		const char *bytes = STRPTR(vector) + entry->pos;
		GxLexeme lexeme = {bytes, bytes, .size = entry->len, .spelled_size = entry->len,
						   .hash = gx_lexeme_hash(bytes, entry->len)};
		int count = Max(POSDATALEN(vector, entry), 1);

		gx_lexemes_reserve(list, count);
		for (int i = 0; i < count; i++)
		{
			lexeme.position = ++list->position;
			list->items[list->count++] = lexeme;
		}
	}
	return list;
}

const GxLexemeList *
gx_value_lexemes(Oid config, Oid type, Datum value)
{
	text *body;

	if (type == TEXTARRAYOID)
		return array_lexemes(config, value);
	if (type == TSVECTOROID)
		return tsvector_lexemes(DatumGetTSVector(value));
	body = DatumGetTextPP(value);
	return gx_lexemes(config, VARDATA_ANY(body), VARSIZE_ANY_EXHDR(body));
}
