/*
 * ranking.c
 *	  The terms that one <#> scores, with their weights.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "inverted/analysis/skim.h"
#include "inverted/rank/ranking.h"

#define ST_SORT sort_terms
#define ST_ELEMENT_TYPE GxInvText
#define ST_COMPARE(a, b) gx_inv_text_compare(*(a), *(b))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* A ranking while its terms are collected and weighed. */
typedef struct Weighing
{
	GxRanking *ranking;
	uint32 capacity;
	GxStatistics *statistics;
	int column;
	TSQuery tree;
	GxInvText prefix; /* that is being completed */
} Weighing;

/* Sorts the terms and drops repeats. */
static void
make_distinct(GxRanking *ranking)
{
	uint32 count = 0;

	sort_terms(ranking->terms, ranking->nterms);
	for (uint32 i = 0; i < ranking->nterms; i++)
		if (count == 0 || gx_inv_text_compare(ranking->terms[count - 1], ranking->terms[i]) != 0)
			ranking->terms[count++] = ranking->terms[i];
	ranking->nterms = count;
}

static void
add_term(Weighing *weighing, GxInvText term)
{
	GxRanking *ranking = weighing->ranking;

	if (ranking->nterms == weighing->capacity)
	{
		make_distinct(ranking);
		weighing->capacity = Max(weighing->capacity, 2 * ranking->nterms);
		ranking->terms = repalloc(ranking->terms, weighing->capacity * sizeof(GxInvText));
	}
	ranking->terms[ranking->nterms++] = term;
}

static uint64 *
count_terms(const Weighing *weighing, const GxInvText *texts, uint32 count)
{
	GxGroupTerm *terms = GX_NEW(GxGroupTerm, count);
	GxTermGroup *groups = GX_NEW(GxTermGroup, count);
	uint64 *dfs = GX_NEW(uint64, count);

	for (uint32 i = 0; i < count; i++)
	{
		terms[i] = (GxGroupTerm){texts[i], weighing->column};
		groups[i] = (GxTermGroup){&terms[i], 1};
	}
	gx_statistics_count(weighing->statistics, groups, count, dfs);
	return dfs;
}

/* Adds the words that start with the prefix, and that some visible row holds. */
static void
add_completions(const GxInvReader *readers, int count, void *arg)
{
	Weighing *weighing = arg;

	for (int i = 0; i < count; i++)
	{
		int column = gx_statistics_column(weighing->statistics, i, weighing->column);
		GxInvSpan span = gx_inv_find(&readers[i], column, weighing->prefix, true);
		GxInvText *terms = GX_NEW(GxInvText, span.count);
		const uint64 *dfs;

		for (uint32 j = 0; j < span.count; j++)
			(void) gx_inv_entry(&readers[i], column, span.first + j, &terms[j]);
		dfs = count_terms(weighing, terms, span.count);
		for (uint32 j = 0; j < span.count; j++)
		{
			terms[j].bytes = memcpy(palloc(terms[j].size), terms[j].bytes, terms[j].size);
			if (dfs[j] > 0)
				add_term(weighing, terms[j]);
		}
	}
}

/* Adds the words of a subtree that lie under an even number of NOTs. */
static void
add_words(Weighing *weighing, const QueryItem *item, bool negated)
{
	GxInvText word;

	check_stack_depth();
	if (item->type == QI_OPR)
	{
		add_words(weighing, item + 1, negated != (item->qoperator.oper == OP_NOT));
		if (item->qoperator.oper != OP_NOT)
			add_words(weighing, item + item->qoperator.left, negated);
		return;
	}
	if (negated)
		return;
	word.bytes = (const uint8 *) GETOPERAND(weighing->tree) + item->qoperand.distance;
	word.size = item->qoperand.length;
	weighing->prefix = word;
	if (item->qoperand.prefix)
		gx_statistics_read(weighing->statistics, add_completions, weighing);
	else
		add_term(weighing, word);
}

static int compare_terms(const void *a, const void *b);

/* Multiplies each term's idf by how often the tree has it. */
static void
count_repeats(const GxRanking *ranking, TSQuery tree, double *idfs)
{
	uint32 *counts = palloc0(ranking->nterms * sizeof(uint32));

	for (const QueryItem *item = GETQUERY(tree); item < GETQUERY(tree) + tree->size; item++)
	{
		const GxInvText *term =
			item->type != QI_VAL
				? NULL
				: bsearch(&(GxInvText){(const uint8 *) GETOPERAND(tree) + item->qoperand.distance,
									   item->qoperand.length},
						  ranking->terms, ranking->nterms, sizeof(GxInvText), compare_terms);

		if (term != NULL)
			counts[term - ranking->terms]++;
	}
	for (uint32 i = 0; i < ranking->nterms; i++)
		idfs[i] *= Max(counts[i], 1);
}

void
gx_ranking_of_search(GxRanking *ranking, GxStatistics *statistics, int column,
					 const GxPackedSearch *search)
{
	GxParsed parsed = gx_search_unpack(search);
	TSQuery tree = parsed.scored;
	Weighing weighing = {ranking, tree->size + 1, statistics, column, tree};
	const GxDescription *description = gx_statistics_description(statistics);
	GxInvTotals totals = gx_statistics_totals(statistics, column);
	double average = totals.length > 0 ? (double) totals.length / (double) totals.rows : 1;
	const uint64 *dfs;
	double *idfs;

	ranking->terms = palloc(weighing.capacity * sizeof(GxInvText));
	ranking->nterms = 0;
	if (tree->size > 0)
		add_words(&weighing, GETQUERY(tree), false);
	make_distinct(ranking);
	if (ranking->nterms > GX_INV_MAX_QUERY_ITEMS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot rank by more than %u words", GX_INV_MAX_QUERY_ITEMS),
				errhint("Use a longer prefix."));

	dfs = count_terms(&weighing, ranking->terms, ranking->nterms);
	idfs = palloc(ranking->nterms * sizeof(double));
	for (uint32 i = 0; i < ranking->nterms; i++)
		idfs[i] = gx_inv_idf(totals.rows, dfs[i]);
	if (parsed.plain != NULL)
		count_repeats(ranking, tree, idfs);
	ranking->weights = palloc(ranking->nterms * sizeof(float));
	gx_inv_part_init(&ranking->part, column, description->k1, description->b, average, idfs,
					 ranking->nterms, ranking->weights);
}

void
gx_ranking_of_query(GxRanking *ranking, const GxTextQuery *query, MemoryContext statement)
{
	const GxDescription *description;
	GxStatistics *statistics;
	int column = query->source.column - 1;
	int count;
	const GxStatisticsSource *sources = gx_text_query_sources(query, &count);

	if (!OidIsValid(query->source.index))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("operator <#> needs the statistics of a gpu index"),
				errhint("Name the index: <#> gpu_query('index', 'words')."));
	statistics = gx_statistics(sources, count, statement);
	description = gx_statistics_description(statistics);
	for (int i = 0; column < 0 && i < description->ncolumns; i++)
		column = description->columns[i].config == query->config ? i : -1;
	if (column < 0 || column >= description->ncolumns)
		column = gx_first_text_column(description, query->source.index);
	gx_ranking_of_search(ranking, statistics, column, gx_text_query_search(query));
}

void
gx_ranking_of_array(GxRanking *ranking, const GxColumn *column, Datum array)
{
	bool has_null;
	const GxTermBytes *keys = gx_array_terms(column, array, &ranking->nterms, &has_null);
	double *ones = palloc(ranking->nterms * sizeof(double));

	ranking->terms = palloc(ranking->nterms * sizeof(GxInvText));
	ranking->weights = palloc(ranking->nterms * sizeof(float));
	for (uint32 i = 0; i < ranking->nterms; i++)
	{
		ranking->terms[i] = (GxInvText){keys[i].bytes, keys[i].size};
		ones[i] = 1;
	}
	gx_inv_part_init(&ranking->part, column->number, 0, 0, 1, ones, ranking->nterms,
					 ranking->weights);
}

void
gx_ranking_write(const GxRanking *ranking, int column, double factor, bool null_is_zero,
				 GxInvWriter *writer)
{
	GxInvPart part = ranking->part;

	part.column = column;
	part.factor = factor;
	part.null_is_zero = null_is_zero;
	gx_inv_write_part(writer, &part);
	for (uint32 i = 0; i < ranking->nterms; i++)
		gx_inv_write_scored(writer, ranking->terms[i].bytes, ranking->terms[i].size,
							ranking->weights[i]);
}

static int
compare_terms(const void *a, const void *b)
{
	return gx_inv_text_compare(*(const GxInvText *) a, *(const GxInvText *) b);
}

/* Walks the query's terms or the document's, whichever are fewer. */
static double
score_document(const GxRanking *ranking, const GxDocument *document)
{
	bool by_query = ranking->nterms <= document->nterms;
	int64 points = 0;

	for (uint32 i = 0; i < Min(ranking->nterms, document->nterms); i++)
	{
		const GxDocumentTerm *held = &document->terms[i];
		const GxInvText *wanted = &ranking->terms[i];

		if (by_query)
			held = gx_document_find(document, (const char *) wanted->bytes, wanted->size);
		else
			wanted = bsearch(&(GxInvText){(const uint8 *) held->bytes, held->size}, ranking->terms,
							 ranking->nterms, sizeof(GxInvText), compare_terms);
		if (held != NULL && wanted != NULL)
			points += gx_inv_points(&ranking->part, ranking->weights[wanted - ranking->terms],
									held->count, document->length);
	}
	return gx_inv_part_score(&ranking->part, points);
}

/* Whether a skim shows that a text holds none of a ranking's terms. */
static bool
lacks_terms(const GxRanking *ranking, Oid config, const char *text, size_t size)
{
	GxSought words[GX_MAX_SOUGHT];

	for (uint32 i = 0; i < Min(ranking->nterms, GX_MAX_SOUGHT); i++)
		words[i] = (GxSought){(const char *) ranking->terms[i].bytes, ranking->terms[i].size};
	return !gx_may_hold(config, text, size, words, (int) ranking->nterms);
}

double
gx_ranking_score(const GxRanking *ranking, Oid config, const char *text, size_t size)
{
	if (lacks_terms(ranking, config, text, size))
		return 0;
	return score_document(ranking, gx_analyze(config, text, size));
}
