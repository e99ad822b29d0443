/*
 * search.c
 *	  gpu_search: the best rows by BM25 for each of many queries.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "inverted/rank/batch.h"
#include "inverted/rank/gather.h"
#include "inverted/rank/ranking.h"
#include "store/citus/shards.h"
#include "store/open.h"

PG_FUNCTION_INFO_V1(gx_search);

#define MAX_WEIGHT 1e6

typedef struct Search
{
	Datum *queries;
	bool *nulls;
	GxStatistics *statistics;
	const GxClass *class; /* of text, or if the index has none of tsvector */
	int ncolumns;		  /* that score */
	int columns[GX_INV_MAX_PARTS];
	double weights[GX_INV_MAX_PARTS];
} Search;

/* Takes statistics off the start of a query, which has them for each column that scores or for
 * none. */
static void
read_given(const Search *search, const char **text, size_t *size, GxGiven *given)
{
	for (int i = 0; i < search->ncolumns; i++)
		given[i] = gx_given_read(text, size);
	if ((given[0].numbers != NULL) != (given[search->ncolumns - 1].numbers != NULL))
		gx_refuse_given();
}

/* A NULL query has no words, and so no rows. */
static void
write_query(const GxQueryBatch *batch, uint32 query, GxInvWriter *writer)
{
	const Search *search = batch->arg;
	const text *words = search->nulls[query] ? NULL : DatumGetTextPP(search->queries[query]);
	const GxPackedSearch *parsed = NULL;
	Oid parsed_by = InvalidOid;
	const char *bytes = words ? VARDATA_ANY(words) : "";
	size_t size = words ? VARSIZE_ANY_EXHDR(words) : 0;
	GxGiven given[GX_INV_MAX_PARTS] = {0};

	read_given(search, &bytes, &size, given);
	for (int i = 0; i < search->ncolumns; i++)
	{
		Oid config = batch->description->columns[search->columns[i]].config;
		GxRanking ranking;

		if (config != parsed_by)
			parsed = gx_search_parse(config, bytes, size);
		parsed_by = config;
		gx_ranking_of_search(&ranking, search->statistics, search->columns[i],
							 gx_search_with_given(parsed, given[i]));
		gx_ranking_write(&ranking, search->columns[i], search->weights[i], true, writer);
	}
}

static int
count_columns(const GxDescription *description, const GxClass *class)
{
	int count = 0;

	for (int i = 0; i < description->ncolumns; i++)
		count += description->columns[i].class == class;
	return count;
}

/* Checks the argument that weighs the text columns, and returns its elements. */
static const double *
read_weights(const GxDescription *description, const GxClass *class, ArrayType *array)
{
	const double *weights = (const double *) ARR_DATA_PTR(array);
	int count = count_columns(description, class);
	bool valid =
		ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) == count && !array_contains_nulls(array);
	bool any = false;

	for (int i = 0; valid && i < count; i++)
	{
		valid = weights[i] == 0 || (weights[i] >= 1 / MAX_WEIGHT && weights[i] <= MAX_WEIGHT);
		any |= weights[i] > 0;
	}
	if (!valid || !any)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("weights must hold one number for each of the index's %d text columns", count),
			errdetail("Each is 0 or between %g and %g, and at least one is not 0.", 1 / MAX_WEIGHT,
					  MAX_WEIGHT));
	return weights;
}

/* Chooses the text columns whose weight is not 0. weights is NULL if all are 1. */
static void
choose_columns(Search *search, const GxDescription *description, const double *weights)
{
	for (int i = 0; i < description->ncolumns; i++)
	{
		double weight;

		if (description->columns[i].class != search->class)
			continue;
		weight = weights != NULL ? *weights++ : 1;
		if (weight == 0)
			continue;
		if (search->ncolumns == GX_INV_MAX_PARTS)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("cannot rank by more than %d text columns", GX_INV_MAX_PARTS),
					errhint("Give the others a weight of 0."));
		search->columns[search->ncolumns] = i;
		search->weights[search->ncolumns++] = weight;
	}
}

/* Reads the queries and the weights, and returns how many queries there are. */
static int
read_arguments(FunctionCallInfo fcinfo, const GxDescription *description, Search *search)
{
	int count;

	search->class = description->columns[gx_first_text_column(description, PG_GETARG_OID(0))].class;
	choose_columns(search, description,
				   PG_ARGISNULL(4)
					   ? NULL
					   : read_weights(description, search->class, PG_GETARG_ARRAYTYPE_P(4)));
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), TEXTOID, -1, false, TYPALIGN_INT, &search->queries,
					  &search->nulls, &count);
	return count;
}

/* The queries, with the statistics of all a Citus table's shards if they bring none. */
static Datum
with_gathered_statistics(FunctionCallInfo fcinfo, Search *search)
{
	GxLeaf named = gx_index_open(PG_GETARG_OID(0), &gx_inverted_method);
	int count = read_arguments(fcinfo, gx_describe(named.index), search);
	Datum *queries = memcpy(GX_NEW(Datum, count), search->queries, count * sizeof(Datum));

	gx_index_close(named, NoLock);
	for (int column = search->ncolumns - 1; column >= 0; column--)
	{
		GxGiven *sums = GX_NEW_ZERO(GxGiven, count);

		gx_gather_statistics(PG_GETARG_OID(0), search->columns[column], TEXTARRAYOID,
							 PG_GETARG_DATUM(1), sums);
		for (int i = 0; i < count; i++)
		{
			const char *own = search->nulls[i] ? NULL : TextDatumGetCString(search->queries[i]);

			if (own != NULL && gx_given_read(&own, &(size_t){strlen(own)}).numbers == NULL)
				queries[i] =
					CStringGetTextDatum(gx_given_write(sums[i], TextDatumGetCString(queries[i])));
		}
	}
	return PointerGetDatum(construct_md_array(queries, search->nulls, 1, &count, &(int){1}, TEXTOID,
											  -1, false, TYPALIGN_INT));
}

/* gpu_search(index, queries, k, filter, weights) */
Datum
gx_search(PG_FUNCTION_ARGS)
{
	Oid index = PG_GETARG_OID(0);
	Search *search = palloc0(sizeof(Search));
	GxQueryBatch *batch;
	int count;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return gx_batch_return(fcinfo, NULL);
	if (gx_gathers_statistics && gx_sharding_of(PG_GETARG_OID(0)) == GX_MANY_SHARDS)
		fcinfo->args[1].value = with_gathered_statistics(fcinfo, search);
	if (gx_call_is_sharded(fcinfo))
		return gx_call_on_shards(fcinfo, GX_MERGE_GREATEST);
	batch = gx_batch_init(index, PG_GETARG_INT32(2), PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3));
	count = read_arguments(fcinfo, batch->description, search);
	search->statistics = gx_tree_statistics(batch->tree, fcinfo->flinfo->fn_mcxt);

	batch->nqueries = (uint32) count;
	batch->write = write_query;
	batch->arg = search;
	return gx_batch_return(fcinfo, batch);
}
