/*
 * gather.c
 *	  The statistics of a search as a value, which shards add up so that they all score alike.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"

#include "init.h"
#include "inverted/rank/gather.h"
#include "inverted/rank/ranking.h"
#include "store/citus/shards.h"
#include "store/name.h"
#include "store/open.h"

PG_FUNCTION_INFO_V1(gx_statistics_of_search);
PG_FUNCTION_INFO_V1(gx_add_statistics);
PG_FUNCTION_INFO_V1(gx_with_statistics);

bool gx_gathers_statistics = true;

static GxGiven
given_of(Datum datum)
{
	ArrayType *array = DatumGetArrayTypeP(datum);

	if (ARR_NDIM(array) != 1 || array_contains_nulls(array))
		gx_refuse_given();
	return (GxGiven){(int64 *) ARR_DATA_PTR(array), ARR_DIMS(array)[0]};
}

static Datum
array_of(GxGiven given)
{
	return PointerGetDatum(construct_array((Datum *) given.numbers, given.count, INT8OID,
										   sizeof(int64), true, TYPALIGN_DOUBLE));
}

/* An empty sum gets its memory in a context. */
static void
add_given(GxGiven *sum, GxGiven more, MemoryContext context)
{
	if (sum->numbers == NULL)
		*sum = (GxGiven){MemoryContextAllocZero(context, more.count * sizeof(int64)), more.count};
	if (sum->count != more.count)
		gx_refuse_given();
	for (int i = 0; i < more.count; i++)
		if (pg_add_s64_overflow(sum->numbers[i], more.numbers[i], &sum->numbers[i]))
			gx_refuse_given();
}

typedef struct Gathering
{
	GxGiven *sums;
	int count;
	MemoryContext context;
} Gathering;

/* A row is a search's number, from 1, and then its statistics. */
static void
add_row(char *value, void *arg)
{
	const Gathering *gathering = arg;
	GxGiven row = given_of(OidInputFunctionCall(F_ARRAY_IN, value, INT8OID, -1));

	if (row.numbers[0] < 1 || row.numbers[0] > gathering->count)
		gx_refuse_given();
	add_given(&gathering->sums[row.numbers[0] - 1], (GxGiven){row.numbers + 1, row.count - 1},
			  gathering->context);
}

void
gx_gather_statistics(Oid index, int column, Oid array_type, Datum searches, GxGiven *sums)
{
	const ArrayType *array = DatumGetArrayTypeP(searches);
	Gathering gathering = {sums, ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)),
						   CurrentMemoryContext};

	gx_query_shards(
		index,
		psprintf("SELECT pg_catalog.array_prepend(n, %s($1::pg_catalog.text, q, %s)) "
				 "FROM pg_catalog.unnest(%s) WITH ORDINALITY u(q, n) WHERE q IS NOT NULL",
				 gx_own_function("gpu_statistics"),
				 quote_literal_cstr(get_attname(index, (AttrNumber) (column + 1), false)),
				 gx_typed_literal(array_type, (NullableDatum){searches})),
		add_row, &gathering);
}

/* The text column of an index that has this name, or else its first. */
static GxColumn
find_column(Oid index, const char *name)
{
	GxLeaf named = gx_index_open(index, &gx_inverted_method);
	GxColumn column = *gx_searchable_column(named.index, gx_describe(named.index), name);

	gx_index_close(named, NoLock);
	return column;
}

/* gpu_statistics(index, query, column_name), where the query is text or a gpu_query */
Datum
gx_statistics_of_search(PG_FUNCTION_ARGS)
{
	GxRelationName name = gx_relation_parse(TextDatumGetCString(PG_GETARG_DATUM(0)));
	GxStatisticsSource source = {gx_relation_lock(&name)};
	GxColumn column = find_column(source.index, TextDatumGetCString(PG_GETARG_DATUM(2)));
	const GxPackedSearch *search;
	Oid *types;

	(void) get_func_signature(fcinfo->flinfo->fn_oid, &types, &(int){0});
	if (types[1] == TEXTOID)
	{
		const text *words = PG_GETARG_TEXT_PP(1);

		search = gx_search_parse(column.config, VARDATA_ANY(words), VARSIZE_ANY_EXHDR(words));
	}
	else
		search = gx_text_query_search(DatumGetGxTextQuery(PG_GETARG_DATUM(1)));
	return array_of(gx_search_statistics(gx_statistics(&source, 1, fcinfo->flinfo->fn_mcxt),
										 column.number, search));
}

/* The step of gpu_sum_statistics. */
Datum
gx_add_statistics(PG_FUNCTION_ARGS)
{
	GxGiven sum = {0};

	add_given(&sum, given_of(PG_GETARG_DATUM(0)), CurrentMemoryContext);
	add_given(&sum, given_of(PG_GETARG_DATUM(1)), CurrentMemoryContext);
	return array_of(sum);
}

/* gpu_with_statistics(query, statistics) */
Datum
gx_with_statistics(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(
		gx_given_write(given_of(PG_GETARG_DATUM(1)), TextDatumGetCString(PG_GETARG_DATUM(0))));
}

static void
assign_gather_statistics(bool value, void *extra)
{
	if (value != gx_gathers_statistics)
		ResetPlanCache();
}

void
gx_gather_init(void)
{
	DefineCustomBoolVariable(
		"gpu_index.gather_statistics", "Ranks a Citus table by the statistics of all its shards.",
		"Otherwise each shard uses its own, which saves a round trip.", &gx_gathers_statistics,
		true, PGC_USERSET, 0, NULL, assign_gather_statistics, NULL);
}
