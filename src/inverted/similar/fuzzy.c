/*
 * fuzzy.c
 *	  gpu_fuzzy: the strings nearest to each query by edit distance.
 */
#include "postgres.h"

#include "utils/array.h"

#include "inverted/class/trigram.h"
#include "inverted/field.h"
#include "inverted/rank/batch.h"
#include "store/citus/shards.h"

typedef struct Needles
{
	const GxColumn *column;
	GxTermBytes *strings;
} Needles;

/* Padded with zeros, so that equal trigrams have equal structs. */
typedef struct Trigram
{
	uint8 bytes[GX_TRIGRAM_ROOM];
	uint32 size;
} Trigram;

static int
compare_trigrams(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(Trigram));
}

static void
write_needle(const GxQueryBatch *batch, uint32 query, GxInvWriter *writer)
{
	const Needles *needles = batch->arg;
	GxTermBytes stored = gx_stored_string(needles->strings[query]);
	GxCharacters padded = gx_characters_pad(gx_characters(needles->strings[query]));
	uint32 count = padded.count - 2;
	Trigram *trigrams = GX_NEW_ZERO(Trigram, count);
	uint32 first = 0;

	gx_inv_write_needle(writer, needles->column->number, stored.bytes, stored.size);
	for (uint32 i = 0; i < count; i++)
		trigrams[i].size = gx_trigram(needles->column, padded.items + i, 3, trigrams[i].bytes).size;
	qsort(trigrams, count, sizeof(Trigram), compare_trigrams);
	for (uint32 end = 1; end <= count; end++)
	{
		if (end < count && compare_trigrams(&trigrams[first], &trigrams[end]) == 0)
			continue;
		gx_inv_write_scored(writer, trigrams[first].bytes, trigrams[first].size,
							(float) (end - first));
		first = end;
	}
}

static Datum
distance_of(double score)
{
	return Int32GetDatum((int32) -score);
}

/* A NULL query keeps its number and finds nothing. */
static void
read_needles(GxQueryBatch *batch, ArrayType *queries, Needles *needles)
{
	Datum *elements;
	bool *isnull;
	int32 *numbers;
	int count;

	deconstruct_array(queries, TEXTOID, -1, false, TYPALIGN_INT, &elements, &isnull, &count);
	needles->strings = GX_NEW(GxTermBytes, count);
	batch->numbers = numbers = GX_NEW(int32, count);
	batch->nqueries = 0;
	for (int i = 0; i < count; i++)
	{
		if (isnull[i])
			continue;
		numbers[batch->nqueries] = i + 1;
		needles->strings[batch->nqueries++] = gx_varlena_key(elements[i]);
	}
}

PG_FUNCTION_INFO_V1(gpu_fuzzy);

Datum
gpu_fuzzy(PG_FUNCTION_ARGS)
{
	Needles *needles = palloc(sizeof(Needles));
	GxQueryBatch *batch;
	int column;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return gx_batch_return(fcinfo, NULL);
	if (gx_call_is_sharded(fcinfo))
		return gx_call_on_shards(fcinfo, GX_MERGE_LEAST);
	batch = gx_batch_init(PG_GETARG_OID(0), PG_GETARG_INT32(2),
						  PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3));
	column = gx_find_column(batch->description, &gx_trigram_class);
	if (column < 0)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("index \"%s\" has no column of gpu_trgm_ops",
							   RelationGetRelationName(batch->tree->index)),
						errhint("Create an index USING gpu (column gpu_trgm_ops).")));
	needles->column = &batch->description->columns[column];
	read_needles(batch, PG_GETARG_ARRAYTYPE_P_COPY(1), needles);
	batch->output = GX_INV_NEAREST;
	batch->write = write_needle;
	batch->value = distance_of;
	batch->arg = needles;
	return gx_batch_return(fcinfo, batch);
}
