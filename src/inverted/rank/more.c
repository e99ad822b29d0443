/*
 * more.c
 *	  gpu_more_like: a search for the words that best set a text apart from an index's other rows.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "inverted/analysis/plain.h"
#include "inverted/analyze.h"
#include "inverted/rank/statistics.h"
#include "inverted/tree.h"

PG_FUNCTION_INFO_V1(gx_more_like);

#define MAX_WORDS 1000

typedef struct Word
{
	char *spelled; /* as at its first appearance */
	GxGroupTerm term;
	double weight;
} Word;

static int
compare_words(const void *a, const void *b)
{
	const Word *one = a;
	const Word *other = b;

	if (one->weight != other->weight)
		return GX_INV_ORDER(other->weight, one->weight);
	return strcmp(one->spelled, other->spelled);
}

/* The distinct words of a text, each weighing its frequency. */
static Word *
list_words(const GxColumn *column, const text *body, uint32 *count)
{
	const GxDocument *document =
		gx_analyze(column->config, VARDATA_ANY(body), VARSIZE_ANY_EXHDR(body));
	const GxLexeme *lexemes = document->lexemes->items;
	Word *words = GX_NEW(Word, document->nterms);
	bool *seen = GX_NEW_ZERO(bool, document->nterms);

	*count = 0;
	for (const GxLexeme *at = lexemes; at < lexemes + document->lexemes->count; at++)
	{
		const GxDocumentTerm *term = gx_document_find(document, at->bytes, at->size);

		if (at->role == GX_STOP || seen[term - document->terms])
			continue;
		seen[term - document->terms] = true;
		words[(*count)++] =
			(Word){pnstrdup(at->spelled, at->spelled_size),
				   {{{(uint8 *) pnstrdup(at->bytes, at->size), at->size}}, column->number},
				   term->count};
	}
	return words;
}

/* Multiplies each weight by the word's idf, or by 0 if fewer rows have it. */
static void
weigh_words(GxStatistics *statistics, int column, Word *words, uint32 count, uint64 least_rows)
{
	uint64 rows = gx_statistics_totals(statistics, column).rows;
	GxTermGroup *groups = GX_NEW(GxTermGroup, count);
	uint64 *dfs = GX_NEW(uint64, count);

	for (uint32 i = 0; i < count; i++)
		groups[i] = (GxTermGroup){&words[i].term, 1};
	gx_statistics_count(statistics, groups, count, dfs);
	for (uint32 i = 0; i < count; i++)
		words[i].weight *= dfs[i] < least_rows ? 0 : gx_inv_idf(rows, dfs[i]);
}

/* gpu_more_like(index, document, words, least_rows, column_name) */
Datum
gx_more_like(PG_FUNCTION_ARGS)
{
	Oid index = PG_GETARG_OID(0);
	uint32 most = gx_checked_argument("words", PG_GETARG_INT32(2), 1, MAX_WORDS);
	int least_rows = gx_checked_argument("least_rows", PG_GETARG_INT32(3), 1, PG_INT32_MAX);
	GxIndexTree *tree = gx_inverted_tree_open(index);
	const GxColumn *column = gx_searchable_column(tree->index, gx_describe_tree(tree),
												  text_to_cstring(PG_GETARG_TEXT_PP(4)));
	uint32 count;
	Word *words = list_words(column, PG_GETARG_TEXT_PP(1), &count);
	StringInfoData search;

	weigh_words(gx_tree_statistics(tree, CurrentMemoryContext), column->number, words, count,
				least_rows);
	gx_index_tree_close(tree);
	qsort(words, count, sizeof(Word), compare_words);
	initStringInfo(&search);
	for (uint32 i = 0; i < Min(count, most) && words[i].weight > 0; i++)
		appendStringInfo(&search, i > 0 ? " %s" : "%s", words[i].spelled);
	return gx_plain_text((GxPlain){GX_PLAIN_ANY, 1}, cstring_to_text(search.data));
}
