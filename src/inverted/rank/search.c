/*
 * search.c
 *	  gpu_search: the best rows by BM25 for each of many queries.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "inverted/rank/batch.h"
#include "inverted/rank/ranking.h"

PG_FUNCTION_INFO_V1(gx_search);

#define MAX_WEIGHT 1e6

typedef struct Search
{
	Datum *queries;
	bool *nulls;
	GxStatistics *statistics;
	int ncolumns; /* that score */
	int columns[GX_INV_MAX_PARTS];
	double weights[GX_INV_MAX_PARTS];
} Search;

/* A NULL query has no words, and so no rows. */
static void
write_query(const GxQueryBatch *batch, uint32 query, GxInvWriter *writer)
{
	const Search *search = batch->arg;
	const text *words = search->nulls[query] ? NULL : DatumGetTextPP(search->queries[query]);
	const GxPackedSearch *parsed = NULL;
	Oid parsed_by = InvalidOid;

	for (int i = 0; i < search->ncolumns; i++)
	{
		Oid config = batch->description->columns[search->columns[i]].config;
		GxRanking ranking;

		if (config != parsed_by)
			parsed = gx_search_parse(config, words ? VARDATA_ANY(words) : "",
									 words ? VARSIZE_ANY_EXHDR(words) : 0);
		parsed_by = config;
		gx_ranking_of_search(&ranking, search->statistics, search->columns[i], parsed);
		gx_ranking_write(&ranking, search->columns[i], search->weights[i], true, writer);
	}
}

static int
count_text_columns(const GxDescription *description)
{
	int count = 0;

	for (int i = 0; i < description->ncolumns; i++)
		count += description->columns[i].class == &gx_text_class;
	return count;
}

/* Checks the argument that weighs the text columns, and returns its elements. */
static const double *
read_weights(const GxDescription *description, ArrayType *array)
{
	const double *weights = (const double *) ARR_DATA_PTR(array);
	int count = count_text_columns(description);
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

		if (description->columns[i].class != &gx_text_class)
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
	batch = gx_batch_init(index, PG_GETARG_INT32(2), PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3));
	(void) gx_first_text_column(batch->description, index);
	choose_columns(search, batch->description,
				   PG_ARGISNULL(4) ? NULL
								   : read_weights(batch->description, PG_GETARG_ARRAYTYPE_P(4)));
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), TEXTOID, -1, false, TYPALIGN_INT, &search->queries,
					  &search->nulls, &count);
	search->statistics = gx_tree_statistics(batch->tree, fcinfo->flinfo->fn_mcxt);

	batch->nqueries = (uint32) count;
	batch->write = write_query;
	batch->arg = search;
	return gx_batch_return(fcinfo, batch);
}
