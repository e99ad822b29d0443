/*
 * postings.c
 *	  gpu_postings and gpu_posting_tids: whole posting lists as arrays.
 *
 * Terms that stand for one key, as nearly all do, are fetched many to a request. One that text
 * analysis turns into several lexemes runs as a search of its own.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "inverted/analyze.h"
#include "inverted/class/value.h"
#include "inverted/field.h"
#include "inverted/policy.h"
#include "inverted/postinglist.h"
#include "inverted/stream.h"
#include "inverted/tsquery.h"
#include "inverted/tree.h"
#include "store/citus/shards.h"

/* What one request may ask for. Larger replies would leave the processor's caches. */
#define ROUND_TERMS (1 << 14)
#define ROUND_TERM_BYTES (64 << 20)
#define ROUND_POSTINGS (1 << 19)

/* Columns of the result. */
#define KEYS_COLUMN 1
#define FREQUENCIES_COLUMN 2

typedef struct Term
{
	GxTermBytes key;			 /* bytes is NULL unless the term is one key */
	const GxPackedSearch *query; /* NULL unless it is a search */
} Term;

typedef struct Lookup
{
	GxStream stream;
	GxIndexTree *tree;
	const GxColumn *column;
	bool want_ids;
	Datum *typed; /* the terms as given */
	bool *isnull;
	Term *terms;
	int nterms;
	int next_term;

	/* One for each partition; the searchers open with the first row. */
	GxSearcher **searchers;
	GxListReader *readers;

	uint64 round_size; /* lists to ask for next */
	uint64 fetched;	   /* lists left in the readers */
	MemoryContext round_context;
	MemoryContext row_context;
} Lookup;

/* The named column, or else the first that has posting lists. */
static const GxColumn *
find_term_column(Relation index, const GxDescription *description, const char *name)
{
	const GxColumn *named = *name != '\0' ? gx_column_named(index, description, name) : NULL;

	for (int i = 0; i < description->ncolumns; i++)
	{
		const GxColumn *column = &description->columns[i];

		if (column->class->kind == GX_INV_TERMS && !column->hashed &&
			(named == NULL || named == column))
			return column;
	}
	ereport(ERROR,
			(errcode(ERRCODE_WRONG_OBJECT_TYPE),
			 errmsg("index \"%s\" has no such posting lists", RelationGetRelationName(index)),
			 errdetail("They need a column of searchable text, of tsvector, or of arrays of "
					   "strings, numbers, times or UUIDs.")));
}

static Term
analyze_term(Oid config, GxTermBytes typed)
{
	const GxPackedSearch *search = gx_search_parse(config, typed.bytes, typed.size);
	GxParsed parsed = gx_search_unpack(search);
	TSQuery query = parsed.tree;
	const QueryOperand *first = &GETQUERY(query)->qoperand;

	for (const QueryItem *item = GETQUERY(query); item < GETQUERY(query) + query->size; item++)
		if (item->type == QI_VAL &&
			gx_inv_goes_by_spelling(gx_operand_pattern(query, &item->qoperand).kind))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a word with typos, a prefix or a regular expression has no posting list"),
				errhint("Search with @@@, or find the words with gpu_suggest."));
	if (query->size == 1 && !first->prefix && parsed.plain == NULL)
		return (Term){{GETOPERAND(query) + first->distance, first->length}};
	return (Term){.query = query->size > 0 ? search : NULL};
}

static void
resolve_terms(Lookup *lookup)
{
	const GxColumn *column = lookup->column;
	bool verbatim = column->class == &gx_tsvector_class || column->type == TEXTOID ||
					column->type == VARCHAROID;
	Oid function, parameter;
	FmgrInfo input;

	getTypeInputInfo(column->type, &function, &parameter);
	fmgr_info(function, &input);
	lookup->terms = GX_NEW_ZERO(Term, lookup->nterms);
	for (int i = 0; i < lookup->nterms; i++)
	{
		Datum typed = lookup->typed[i];

		CHECK_FOR_INTERRUPTS();
		if (lookup->isnull[i])
			continue;
		if (column->class == &gx_text_class)
			lookup->terms[i] = analyze_term(column->config, gx_varlena_key(typed));
		else if (verbatim)
			lookup->terms[i].key = gx_varlena_key(typed);
		else
			lookup->terms[i].key = gx_array_term(
				column, InputFunctionCall(&input, TextDatumGetCString(typed), parameter, -1));
		if (lookup->terms[i].key.size > GX_INV_MAX_TERM_SIZE)
			lookup->terms[i].key.bytes = NULL;
	}
}

/* Writes a request for the keys of the terms from first on, at most limit of them. */
static void *
write_round(const Lookup *lookup, int first, uint64 limit, uint32 *nlists, size_t *size)
{
	GxInvWriter writer;
	size_t bytes = 0;

	gx_inv_writer_init(&writer, GX_INV_POSTINGS, lookup->want_ids ? GX_INV_WANT_IDS : 0);
	writer.header.budget = Max(ROUND_POSTINGS / lookup->tree->nleaves, 1);
	*nlists = 0;
	for (int i = first; i < lookup->nterms && *nlists < limit && bytes < ROUND_TERM_BYTES; i++)
	{
		GxTermBytes key = lookup->terms[i].key;

		if (key.bytes == NULL)
			continue;
		gx_inv_write_list(&writer, lookup->column->number, key.bytes, key.size);
		bytes += key.size;
		++*nlists;
	}
	return gx_inv_writer_finish(&writer, NULL, size);
}

/* Fetches the next lists from every partition, as many as all of them answer. */
static void
fetch_round(Lookup *lookup)
{
	MemoryContext outer = MemoryContextSwitchTo(lookup->round_context);

	MemoryContextReset(lookup->round_context);
	lookup->fetched = lookup->round_size;

	for (int i = 0; i < lookup->tree->nleaves; i++)
	{
		uint32 nlists;
		size_t size;
		void *request = write_round(lookup, lookup->next_term, lookup->fetched, &nlists, &size);
		GxInvPostings *reply = gx_searcher_run_masked(lookup->searchers[i], request, size, nlists);

		gx_list_reader_open(&lookup->readers[i], lookup->searchers[i], reply, lookup->want_ids);
		lookup->fetched = reply->nlists;
	}
	lookup->round_size = Min(2 * lookup->fetched, ROUND_TERMS);
	MemoryContextSwitchTo(outer);
}

/* Adds the rows that match a search, with the frequency of its first word. */
static void
add_matches(const Lookup *lookup, GxSearcher *searcher, const Term *term, GxPostingList *list)
{
	GxInvWriter writer;
	GxCursor cursor;
	GxInvHit *hits;
	size_t size, count;
	void *request;

	gx_inv_writer_init(&writer, GX_INV_ROWS,
					   GX_INV_WANT_FREQUENCY | (lookup->want_ids ? GX_INV_WANT_IDS : 0));
	gx_inv_query_begin(&writer);
	if (term->query != NULL)
		gx_search_write(&writer, lookup->column->number, term->query);
	else
		gx_inv_write_term(&writer, lookup->column->number, term->key.bytes, term->key.size, false,
						  0);
	(void) gx_conditions_write(&writer, searcher->description, NULL, 0);
	writer.query.limit = 1 << 16;
	gx_inv_query_end(&writer);
	request = gx_inv_writer_finish(&writer, NULL, &size);
	gx_cursor_open(&cursor, searcher, request, size);
	while ((count = gx_cursor_next(&cursor, &hits)) > 0)
		gx_list_add_hits(list, hits,
						 gx_searcher_keep_visible(searcher, hits, count, !lookup->want_ids),
						 lookup->want_ids);
}

static void
make_arrays(Lookup *lookup, const Term *term, Datum *keys, Datum *frequencies)
{
	/* A request for whole lists has no conditions, so it would need the policy's mask. */
	bool listed = term->key.bytes != NULL &&
				  gx_policy_keys(lookup->tree->policy, lookup->tree->index) == NULL;
	GxPostingList list = {0};

	if (listed)
	{
		if (lookup->fetched == 0)
			fetch_round(lookup);
		lookup->fetched--;
		if (lookup->tree->nleaves == 1 && gx_list_copy_next(lookup->readers, keys, frequencies))
			return;
	}
	for (int i = 0; i < lookup->tree->nleaves; i++)
	{
		if (listed)
			gx_list_add_next(&list, &lookup->readers[i]);
		else if (term->query != NULL || term->key.bytes != NULL)
			add_matches(lookup, lookup->searchers[i], term, &list);
	}
	gx_list_arrays(&list, lookup->want_ids, keys, frequencies);
}

static bool
next_row(GxStream *stream, Datum *values, bool *nulls)
{
	Lookup *lookup = (Lookup *) stream;
	const GxLeaf *leaves = lookup->tree->leaves;
	int number = lookup->next_term;
	MemoryContext outer;

	if (number == lookup->nterms)
		return false;
	CHECK_FOR_INTERRUPTS();
	outer = MemoryContextSwitchTo(GetMemoryChunkContext(lookup));
	for (int i = 0; number == 0 && i < lookup->tree->nleaves; i++)
	{
		lookup->searchers[i] = gx_searcher_open(leaves[i], stream->snapshot);
		pgstat_count_index_scan(leaves[i].index);
	}
	MemoryContextReset(lookup->row_context);
	MemoryContextSwitchTo(lookup->row_context);
	values[0] = lookup->typed[number];
	nulls[0] = lookup->isnull[number];
	nulls[KEYS_COLUMN] = nulls[FREQUENCIES_COLUMN] = false;
	make_arrays(lookup, &lookup->terms[number], &values[KEYS_COLUMN], &values[FREQUENCIES_COLUMN]);
	lookup->next_term++;
	MemoryContextSwitchTo(outer);
	return true;
}

static void
end_rows(GxStream *stream, GxCallStats *stats)
{
	Lookup *lookup = (Lookup *) stream;

	for (int i = 0; i < lookup->tree->nleaves && lookup->searchers[i] != NULL; i++)
	{
		gx_searcher_add_stats(lookup->searchers[i], stats);
		gx_searcher_close(lookup->searchers[i]);
	}
	gx_index_tree_close(lookup->tree);
}

static Datum
look_up(FunctionCallInfo fcinfo, bool want_ids)
{
	GxIndexTree *tree = gx_inverted_tree_open(PG_GETARG_OID(0));
	const GxDescription *description = gx_describe_tree(tree);
	Lookup *lookup = palloc(sizeof(Lookup));

	*lookup = (Lookup){.stream = {next_row, end_rows},
					   .tree = tree,
					   .column = find_term_column(tree->index, description,
												  TextDatumGetCString(PG_GETARG_DATUM(2))),
					   .want_ids = want_ids,
					   .searchers = GX_NEW_ZERO(GxSearcher *, tree->nleaves),
					   .readers = GX_NEW(GxListReader, tree->nleaves),
					   .round_size = ROUND_TERMS};
	if (want_ids && !OidIsValid(description->id_type))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("index \"%s\" includes no integer id",
							   RelationGetRelationName(tree->index)),
						errhint("Use gpu_posting_tids, or create the index with INCLUDE (id).")));
	deconstruct_array(PG_GETARG_ARRAYTYPE_P_COPY(1), TEXTOID, -1, false, TYPALIGN_INT,
					  &lookup->typed, &lookup->isnull, &lookup->nterms);
	resolve_terms(lookup);
	lookup->round_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_postings round", ALLOCSET_DEFAULT_SIZES);
	lookup->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_postings row", ALLOCSET_DEFAULT_SIZES);
	return gx_stream_return(fcinfo, &lookup->stream);
}

PG_FUNCTION_INFO_V1(gpu_postings);

Datum
gpu_postings(PG_FUNCTION_ARGS)
{
	if (gx_call_is_sharded(fcinfo))
		return gx_call_on_shards(fcinfo, GX_MERGE_NEVER);
	return look_up(fcinfo, true);
}

PG_FUNCTION_INFO_V1(gpu_posting_tids);

Datum
gpu_posting_tids(PG_FUNCTION_ARGS)
{
	return look_up(fcinfo, false);
}
