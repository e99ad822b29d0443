/*
 * ranking.c
 *	  The terms that one <#> scores, with their weights.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "inverted/analysis/pattern.h"
#include "inverted/rank/ranking.h"
#include "inverted/rank/unindexed.h"

/* A term, and how much of an idf it weighs. */
typedef struct Weighed
{
	GxInvPattern pattern;
	double weight;
} Weighed;

#define ST_SORT sort_weighed
#define ST_ELEMENT_TYPE Weighed
#define ST_COMPARE(a, b) gx_pattern_compare(&(a)->pattern, &(b)->pattern)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* A word has at most so many: itself, its completions, and each number of typos. */
#define MAX_LEVELS (2 + GX_INV_MAX_TYPOS)

/* Sorts some terms and makes them distinct. With sums, repeats add their weights. */
static uint32
make_distinct(Weighed *terms, uint32 count, bool sums)
{
	uint32 kept = 0;

	sort_weighed(terms, count);
	for (uint32 i = 0; i < count; i++)
	{
		if (kept == 0 || gx_pattern_compare(&terms[kept - 1].pattern, &terms[i].pattern) != 0)
			terms[kept++] = terms[i];
		else if (sums)
			terms[kept - 1].weight += terms[i].weight;
	}
	return kept;
}

/* Lists the words of a subtree that lie under an even number of NOTs, and returns the list's end.
 */
static Weighed *
list_words(TSQuery tree, const QueryItem *item, bool negated, Weighed *out)
{
	check_stack_depth();
	for (; item->type == QI_OPR; item += item->qoperator.left)
	{
		if (item->qoperator.oper == OP_NOT)
			return list_words(tree, item + 1, !negated, out);
		out = list_words(tree, item + 1, negated, out);
	}
	if (!negated)
		*out++ = (Weighed){gx_operand_pattern(tree, &item->qoperand), 1};
	return out;
}

/*
 * Lists the terms by which a word scores, and returns the list's end. Each stands for all that the
 * one before does and more, and their weights add up to the word's. So the word as typed earns
 * them all, and each step away from it half as much.
 */
static Weighed *
list_levels(Weighed word, Weighed *out)
{
	GxInvPattern level = {word.pattern.text, GX_INV_WHOLE};
	bool prefix = word.pattern.kind == GX_INV_PREFIX || word.pattern.kind == GX_INV_SPELLING_PREFIX;

	if (prefix || word.pattern.typos > 0)
	{
		word.weight /= 2;
		if (word.pattern.kind == GX_INV_PREFIX || gx_inv_pattern_term(&word.pattern, &level.text))
			*out++ = (Weighed){level, word.weight};
	}
	level = word.pattern;
	for (level.typos = prefix ? 0 : 1; level.typos < word.pattern.typos; level.typos++)
		*out++ = (Weighed){level, word.weight /= 2};
	*out++ = word;
	return out;
}

/* The distinct words that score. */
static Weighed *
scored_words(const GxPackedSearch *search, uint32 *count)
{
	GxParsed parsed = gx_search_unpack(search);
	TSQuery tree = parsed.scored;
	Weighed *words = GX_NEW(Weighed, tree->size);

	*count = tree->size > 0 ? list_words(tree, GETQUERY(tree), false, words) - words : 0;
	*count = make_distinct(words, *count, parsed.plain != NULL);
	return words;
}

static GxGiven
count_rows(GxStatistics *statistics, int column, const Weighed *words, uint32 count)
{
	GxInvTotals totals = gx_statistics_totals(statistics, column);
	GxGroupTerm *terms = GX_NEW(GxGroupTerm, count);
	GxTermGroup *groups = GX_NEW(GxTermGroup, count);
	int64 *numbers = GX_NEW(int64, GX_GIVEN_WORDS + count);

	for (uint32 i = 0; i < count; i++)
	{
		terms[i] = (GxGroupTerm){words[i].pattern, column};
		groups[i] = (GxTermGroup){&terms[i], 1};
	}
	numbers[GX_GIVEN_ROWS] = (int64) totals.rows;
	numbers[GX_GIVEN_LENGTH] = (int64) totals.length;
	gx_statistics_count(statistics, groups, count, (uint64 *) numbers + GX_GIVEN_WORDS);
	return (GxGiven){numbers, (int) (GX_GIVEN_WORDS + count)};
}

GxGiven
gx_search_statistics(GxStatistics *statistics, int column, const GxPackedSearch *search)
{
	uint32 count;
	const Weighed *words = scored_words(search, &count);

	return count_rows(statistics, column, words, count);
}

/* Sets the terms, and returns their weights in an array. */
static double *
take_terms(GxRanking *ranking, const Weighed *terms, uint32 count)
{
	double *weights = palloc(count * sizeof(double));

	*ranking = (GxRanking){.terms = palloc(count * sizeof(GxInvPattern)),
						   .weights = palloc(count * sizeof(float)),
						   .nterms = count};
	for (uint32 i = 0; i < count; i++)
	{
		ranking->terms[i] = terms[i].pattern;
		ranking->nwhole += terms[i].pattern.kind == GX_INV_WHOLE;
		weights[i] = terms[i].weight;
	}
	return weights;
}

/* Counts for itself if no statistics are given. */
static void
weigh_words(GxRanking *ranking, GxStatistics *statistics, int column, const GxPackedSearch *search,
			GxGiven given)
{
	const GxDescription *description = gx_statistics_description(statistics);
	uint32 count;
	const Weighed *words = scored_words(search, &count);
	Weighed *terms = GX_NEW(Weighed, (size_t) count * MAX_LEVELS);
	Weighed *end = terms;
	const double *weights;
	int64 rows, length;
	double average;

	if (given.numbers == NULL)
		given = count_rows(statistics, column, words, count);
	if (given.count != GX_GIVEN_WORDS + (int) count)
		gx_refuse_given();
	rows = given.numbers[GX_GIVEN_ROWS];
	length = given.numbers[GX_GIVEN_LENGTH];
	average = length > 0 ? (double) length / (double) rows : 1;
	for (uint32 i = 0; i < count; i++)
	{
		double idf = gx_inv_idf(rows, given.numbers[GX_GIVEN_WORDS + i]);

		end = list_levels((Weighed){words[i].pattern, words[i].weight * idf}, end);
	}
	weights = take_terms(ranking, terms, make_distinct(terms, end - terms, true));
	gx_inv_part_init(&ranking->part, column, description->k1, description->b, average, weights,
					 ranking->nterms, ranking->weights);
}

void
gx_ranking_of_search(GxRanking *ranking, GxStatistics *statistics, int column,
					 const GxPackedSearch *search)
{
	weigh_words(ranking, statistics, column, search, gx_search_given(search));
}

static GxGiven
count_unindexed(const GxStatisticsSource *source, const GxTextQuery *query)
{
	uint32 count;
	const Weighed *words = scored_words(gx_text_query_search(query), &count);
	GxInvPattern *patterns = GX_NEW(GxInvPattern, count);

	for (uint32 i = 0; i < count; i++)
		patterns[i] = words[i].pattern;
	return gx_count_unindexed(source, query->config, patterns, count);
}

void
gx_ranking_of_query(GxRanking *ranking, const GxTextQuery *query, MemoryContext statement)
{
	const GxDescription *description;
	GxStatistics *statistics;
	GxGiven given = gx_search_given(gx_text_query_search(query));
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
		if (description->columns[i].class == &gx_text_class &&
			description->columns[i].config == query->config)
			column = i;
	if (column < 0 || column >= description->ncolumns)
		column = gx_first_text_column(description, query->source.index);
	if (given.numbers == NULL && description->columns[column].class == &gx_array_class)
		given = count_unindexed(sources, query);
	weigh_words(ranking, statistics, column, gx_text_query_search(query), given);
	ranking->follows_settings = gx_statistics_follow_settings(statistics);
}

void
gx_ranking_of_array(GxRanking *ranking, const GxColumn *column, Datum array)
{
	bool has_null;
	const GxTermBytes *keys = gx_array_terms(column, array, &ranking->nterms, &has_null);
	double *ones = palloc(ranking->nterms * sizeof(double));

	ranking->terms = palloc(ranking->nterms * sizeof(GxInvPattern));
	ranking->weights = palloc(ranking->nterms * sizeof(float));
	for (uint32 i = 0; i < ranking->nterms; i++)
	{
		ranking->terms[i] = (GxInvPattern){{keys[i].bytes, keys[i].size}};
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
		gx_inv_write_scored_pattern(writer, &ranking->terms[i], ranking->weights[i]);
}

static int
compare_terms(const void *a, const void *b)
{
	return gx_pattern_compare(a, b);
}

static int64
points_of(const GxRanking *ranking, const GxInvPattern *term, uint32 frequency,
		  const GxDocument *document)
{
	if (term == NULL || frequency == 0)
		return 0;
	return gx_inv_points(&ranking->part, ranking->weights[term - ranking->terms], frequency,
						 document->length);
}

/* Of whole terms, this walks the query's or the document's, whichever are fewer. */
static double
score_document(const GxRanking *ranking, const GxDocument *document)
{
	bool by_query = ranking->nwhole <= document->nterms;
	int64 points = 0;

	for (uint32 i = 0; i < Min(ranking->nwhole, document->nterms); i++)
	{
		const GxDocumentTerm *held = &document->terms[i];
		const GxInvPattern *wanted = &ranking->terms[i];

		if (by_query)
			held = gx_document_find(document, (const char *) wanted->text.bytes, wanted->text.size);
		else
			wanted = bsearch(&(GxInvPattern){{(const uint8 *) held->bytes, held->size}},
							 ranking->terms, ranking->nwhole, sizeof(GxInvPattern), compare_terms);
		points += points_of(ranking, wanted, held != NULL ? held->count : 0, document);
	}
	for (uint32 i = ranking->nwhole; i < ranking->nterms; i++)
		points += points_of(ranking, &ranking->terms[i],
							gx_document_count(document, &ranking->terms[i], NULL), document);
	return gx_inv_part_score(&ranking->part, points);
}

/* Whether a skim shows that a text holds none of a ranking's terms. */
static bool
lacks_terms(const GxRanking *ranking, Oid config, const char *text, size_t size)
{
	GxSought words[GX_MAX_SOUGHT];

	for (uint32 i = 0; i < Min(ranking->nterms, GX_MAX_SOUGHT); i++)
		words[i] = gx_pattern_sought(&ranking->terms[i]);
	return !gx_may_hold(config, text, size, words, (int) ranking->nterms);
}

double
gx_ranking_score(const GxRanking *ranking, Oid config, Oid type, Datum value)
{
	if (type == TEXTOID)
	{
		text *body = DatumGetTextPP(value);

		if (lacks_terms(ranking, config, VARDATA_ANY(body), VARSIZE_ANY_EXHDR(body)))
			return 0;
		value = PointerGetDatum(body);
	}
	return score_document(ranking, gx_document_of(gx_value_lexemes(config, type, value)));
}
