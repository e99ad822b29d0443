/*
 * suggest.c
 *	  gpu_suggest: the words of the visible rows that are nearest to one that was typed.
 *
 * The dictionaries name the candidates, with an upper bound on their rows. Unless all rows are
 * visible, the statistics then count each, so a word of hidden rows alone is never returned. More
 * candidates are asked for until no other word can be among the best.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "core/inverted/words.h"
#include "inverted/analysis/loosen.h"
#include "inverted/analyze.h"
#include "inverted/rank/statistics.h"
#include "inverted/search.h"
#include "inverted/tree.h"
#include "store/citus/shards.h"

PG_FUNCTION_INFO_V1(gx_suggest);

#define MAX_SUGGESTIONS 10000

/* Each round asks for this many times more candidates. */
#define GROWTH 4

typedef struct Suggester
{
	GxIndexTree *tree;
	GxStatistics *statistics;
	GxGroupTerm terms[INDEX_MAX_KEYS]; /* what was typed, as each column spells it */
	int nterms;
	GxSearcher **searchers;
} Suggester;

typedef struct Candidates
{
	GxInvNearWord *words;
	uint32 count;
	GxInvNearWord
		bound; /* any other word comes after this; its distance is GX_INV_TOO_FAR if none */
} Candidates;

static void
add_column(Suggester *suggester, const GxColumn *column, const text *typed, int typos, bool prefix)
{
	GxLexeme word = gx_last_word(column->config, VARDATA_ANY(typed), VARSIZE_ANY_EXHDR(typed));
	GxInvText spelled = {
		(const uint8 *) pnstrdup(word.spelled_size > 0 ? word.spelled : "", word.spelled_size),
		word.spelled_size};

	if (gx_inv_characters(spelled.bytes, spelled.size) > GX_INV_MAX_TYPED)
		typos = 0;
	if (spelled.size > 0)
		suggester->terms[suggester->nterms++] = (GxGroupTerm){
			{spelled, prefix ? GX_INV_SPELLING_PREFIX : GX_INV_SPELLING, (uint8) typos},
			column->number};
}

typedef struct Listed
{
	const Suggester *suggester;
	uint64 rows;
} Listed;

static void
count_listed(const GxView *view, void *arg)
{
	Listed *listed = arg;
	const GxInvReader *readers = gx_inv_open(view->segments, view->nsegments);

	listed->rows = 0;
	for (int i = 0; i < listed->suggester->nterms; i++)
		listed->rows +=
			gx_inv_totals(readers, view->nsegments, listed->suggester->terms[i].column).rows;
}

/* A view has all rows that the snapshot sees. So if it has no more than those, it has no others. */
static bool
sees_all_rows(const Suggester *suggester)
{
	Listed listed = {suggester};
	uint64 visible = 0;

	if (suggester->tree->nleaves != 1)
		return false;
	for (int i = 0; i < suggester->nterms; i++)
		visible += gx_statistics_totals(suggester->statistics, suggester->terms[i].column).rows;
	gx_searcher_read(suggester->searchers[0], count_listed, &listed);
	return listed.rows == visible;
}

/* Takes in that a partition has further words, none of them before the last that it gave. */
static void
loosen_bound(GxInvNearWord *bound, const GxInvNearWord *last)
{
	if (last->distance < bound->distance)
		*bound = *last;
	else if (last->distance == bound->distance)
	{
		bound->rows += last->rows;
		if (gx_inv_text_compare(last->text, bound->text) < 0)
			bound->text = last->text;
	}
}

static Candidates
find_candidates(const Suggester *suggester, uint32 most)
{
	Candidates found = {.bound.distance = GX_INV_TOO_FAR};
	GxInvWriter writer;
	GxBuffer words;
	void *request;
	size_t size;

	/* A policy comes in when the words are counted, so the searcher need not make a mask of it. */
	gx_inv_writer_init(&writer, GX_INV_WORDS, GX_INV_WITH_POLICY);
	writer.header.budget = most;
	for (const GxGroupTerm *term = suggester->terms; term < suggester->terms + suggester->nterms;
		 term++)
		gx_inv_write_listed_pattern(&writer, term->column, &term->pattern);
	request = gx_inv_writer_finish(&writer, NULL, &size);
	gx_buffer_init(&words);
	for (int i = 0; i < suggester->tree->nleaves; i++)
	{
		const GxInvNearWord *own;
		GxInvWords *reply;

		gx_searcher_start(suggester->searchers[i], request, size);
		reply = gx_searcher_finish(suggester->searchers[i]);
		own = gx_inv_reply_words(reply);
		gx_sink_write(&words.sink, own, reply->count * sizeof(GxInvNearWord));
		if (reply->count == most)
			loosen_bound(&found.bound, &own[most - 1]);
	}
	found.words = (GxInvNearWord *) words.bytes;
	found.count = words.sink.size / sizeof(GxInvNearWord);
	return found;
}

/* Replaces the dictionaries' counts by those of the visible rows, where they may differ. */
static void
count_rows(const Suggester *suggester, Candidates *found, bool all_visible)
{
	GxGroupTerm *terms = GX_NEW(GxGroupTerm, (size_t) found->count * suggester->nterms);
	GxTermGroup *groups = GX_NEW(GxTermGroup, found->count);
	uint64 *rows = GX_NEW(uint64, found->count);
	uint32 count = 0;

	for (GxInvNearWord *word = found->words; word < found->words + found->count; word++)
	{
		word->may_repeat |= !all_visible;
		if (!word->may_repeat)
			continue;
		groups[count++] = (GxTermGroup){terms, suggester->nterms};
		for (int i = 0; i < suggester->nterms; i++)
			*terms++ = (GxGroupTerm){{word->text, GX_INV_SPELLING}, suggester->terms[i].column};
	}
	gx_statistics_count(suggester->statistics, groups, count, rows);
	for (GxInvNearWord *word = found->words; word < found->words + found->count; word++)
		word->rows = word->may_repeat ? *rows++ : word->rows;
}

/* Leaves the distinct words that have rows and are sure of their place, best first. */
static void
keep_certain(Candidates *found)
{
	uint32 kept = 0;

	if (found->count > 1)
		qsort(found->words, found->count, sizeof(GxInvNearWord), gx_inv_near_word_order);
	for (const GxInvNearWord *word = found->words; word < found->words + found->count; word++)
		if (word->rows > 0 && gx_inv_near_word_order(word, &found->bound) <= 0 &&
			(kept == 0 || gx_inv_near_word_order(word, &found->words[kept - 1]) != 0))
			found->words[kept++] = *word;
	found->count = kept;
}

static Candidates
find_best(Suggester *suggester, uint32 k)
{
	const GxIndexTree *tree = suggester->tree;
	Candidates found;

	suggester->searchers = palloc(tree->nleaves * sizeof(GxSearcher *));
	for (int i = 0; i < tree->nleaves; i++)
	{
		suggester->searchers[i] = gx_searcher_open(tree->leaves[i], GetActiveSnapshot());
		pgstat_count_index_scan(tree->leaves[i].index);
	}

	/* Counting moves words back, so a few more are likely to be needed. */
	for (uint32 most = suggester->nterms == 1 && sees_all_rows(suggester) ? k : 2 * k;;
		 most *= GROWTH)
	{
		CHECK_FOR_INTERRUPTS();
		found = find_candidates(suggester, most);
		count_rows(suggester, &found, sees_all_rows(suggester));
		keep_certain(&found);
		if (found.count >= k || found.bound.distance == GX_INV_TOO_FAR)
			break;
	}
	for (int i = 0; i < tree->nleaves; i++)
		gx_searcher_close(suggester->searchers[i]);
	found.count = Min(found.count, k);
	return found;
}

/* gpu_suggest(index, word, k, typos, prefix, column_name) */
static Datum
suggest_here(FunctionCallInfo fcinfo)
{
	Oid index = PG_GETARG_OID(0);
	int k = gx_checked_argument("k", PG_GETARG_INT32(2), 0, MAX_SUGGESTIONS);
	int typos = gx_checked_argument("typos", PG_GETARG_INT32(3), 0, GX_INV_MAX_TYPOS);
	const char *name = text_to_cstring(PG_GETARG_TEXT_PP(5));
	Suggester suggester = {gx_inverted_tree_open(index)};
	const GxDescription *description = gx_describe_tree(suggester.tree);
	const GxColumn *first = gx_searchable_column(suggester.tree->index, description, name);
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Candidates best = {0};

	gx_check_search_size(VARSIZE_ANY_EXHDR(PG_GETARG_TEXT_PP(1)));
	for (const GxColumn *column = description->columns;
		 column < description->columns + description->ncolumns; column++)
		if (*name != '\0' ? column == first : column->class == first->class)
			add_column(&suggester, column, PG_GETARG_TEXT_PP(1), typos, PG_GETARG_BOOL(4));
	suggester.statistics = gx_tree_statistics(suggester.tree, fcinfo->flinfo->fn_mcxt);
	if (k > 0 && suggester.nterms > 0)
		best = find_best(&suggester, k);
	gx_index_tree_close(suggester.tree);

	InitMaterializedSRF(fcinfo, 0);
	for (const GxInvNearWord *word = best.words; word < best.words + best.count; word++)
		tuplestore_putvalues(
			result->setResult, result->setDesc,
			(Datum[]){PointerGetDatum(cstring_to_text_with_len((const char *) word->text.bytes,
															   (int) word->text.size)),
					  Int32GetDatum((int32) word->distance), Int64GetDatum((int64) word->rows)},
			(bool[3]){0});
	return (Datum) 0;
}

Datum
gx_suggest(PG_FUNCTION_ARGS)
{
	return gx_call_is_sharded(fcinfo) ? gx_call_on_shards(fcinfo, GX_MERGE_NEVER)
									  : suggest_here(fcinfo);
}
