/*
 * nearest.c
 *	  gpu_nearest: the vectors nearest to each of a batch.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "inverted/rank/batch.h"
#include "inverted/stream.h"
#include "inverted/vectors/array.h"
#include "inverted/vectors/distance.h"
#include "store/citus/shards.h"

typedef struct Needles
{
	const GxColumn *column;
	Datum *values;
} Needles;

static void
write_needle(const GxQueryBatch *batch, uint32 query, GxInvWriter *writer)
{
	const Needles *needles = batch->arg;

	gx_distance_write(writer, needles->column, gx_vector_class(needles->column)->metric,
					  needles->values[query], false);

	/* Partitions are merged by their scores. */
	if (!batch->wants_value && batch->tree->nleaves == 1)
		writer->header.flags |= GX_VEC_ORDER_ONLY;
}

static Datum
distance_of(double score)
{
	return Float8GetDatum(gx_vec_distance_of(score));
}

static const GxColumn *
find_vectors(const GxQueryBatch *batch)
{
	for (int i = 0; i < batch->description->ncolumns; i++)
		if (gx_vector_class(&batch->description->columns[i]) != NULL)
			return &batch->description->columns[i];
	ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
					errmsg("index \"%s\" has no column of vectors",
						   RelationGetRelationName(batch->tree->index)),
					errhint("Create an index USING gpu (column vector_cosine_ops).")));
}

/* The argument as an array of the column's type, by way of its text if it is anything else. */
static ArrayType *
read_array(const GxColumn *column, Datum argument, Oid type)
{
	Oid output;
	bool is_varlena;

	if (get_base_element_type(type) == column->type)
		return DatumGetArrayTypeP(argument);
	getTypeOutputInfo(type, &output, &is_varlena);
	return DatumGetArrayTypeP(OidInputFunctionCall(
		F_ARRAY_IN, OidOutputFunctionCall(output, argument), column->type, -1));
}

/* Cuts an array of real along its last dimension. */
static Datum *
split_array(const GxColumn *column, ArrayType *array, int *count)
{
	int length = ARR_NDIM(array) == 0 ? 1 : ARR_DIMS(array)[ARR_NDIM(array) - 1];
	GxVector all = ARR_NDIM(array) == 0 ? (GxVector){0} : gx_vector(array);
	Datum *values = GX_NEW(Datum, *count = all.count / length);

	for (int i = 0; i < *count; i++)
	{
		void *room;

		values[i] = gx_vector_from_stored(gx_vector_class(column), length * sizeof(float), &room);
		memcpy(room, all.elements + (size_t) i * length, length * sizeof(float));
		gx_vector_complete(gx_vector_class(column), values[i]);
	}
	return values;
}

/* Has the distance function raise its own error for a vector of the wrong length. */
static void
refuse_length(const GxQueryBatch *batch, const GxColumn *column, Datum needle)
{
	const GxVectorClass *class = gx_vector_class(column);
	bool sparse = class->type == GX_VEC_SPARSE;
	uint32 size = sparse ? sizeof(int32) : column->typmod * gx_vec_element_size(class->type);
	void *room;
	Datum zero = gx_vector_from_stored(class, size, &room);

	memset(room, 0, size);
	if (sparse)
		memcpy(room, &column->typmod, size);
	gx_vector_complete(class, zero);
	(void) gx_vector_distance(batch->tree->index, column, class->metric, zero, needle);
	elog(ERROR, "a distance function has accepted vectors of different lengths");
}

/* The arrays of a batch all have one length, which some row of each partition must have too. */
static void
check_array_length(const GxQueryBatch *batch, const GxColumn *column, Datum needle)
{
	for (int i = 0; i < batch->tree->nleaves; i++)
	{
		const GxLeaf *leaf = &batch->tree->leaves[i];
		GxSearcher *searcher = gx_searcher_open(*leaf, GetActiveSnapshot());

		if (!gx_distance_ranks(searcher, column->number, needle))
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("index \"%s\" has no vectors of %d dimensions",
								   RelationGetRelationName(leaf->index),
								   gx_array_elements(DatumGetArrayTypeP(needle)).count)));
		gx_searcher_close(searcher);
	}
}

/* A NULL vector keeps its number and finds nothing. */
static void
read_needles(GxQueryBatch *batch, ArrayType *array, Needles *needles)
{
	const GxColumn *column = needles->column;
	const GxVectorClass *class = gx_vector_class(column);
	bool *isnull = NULL;
	int32 *numbers;
	int count;

	if (class->is_array)
		needles->values = split_array(column, array, &count);
	else
		deconstruct_array(array, column->type, column->typlen, column->typbyval, column->typalign,
						  &needles->values, &isnull, &count);
	if (class->is_array && count > 0)
		check_array_length(batch, column, needles->values[0]);
	batch->numbers = numbers = GX_NEW(int32, count);
	batch->nqueries = 0;
	for (int i = 0; i < count; i++)
	{
		if (isnull != NULL && isnull[i])
			continue;
		if (!class->is_array &&
			(int32) gx_vector_to_stored(class, needles->values[i]).dimensions != column->typmod)
			refuse_length(batch, column, needles->values[i]);
		numbers[batch->nqueries] = i + 1;
		needles->values[batch->nqueries++] = needles->values[i];
	}
}

PG_FUNCTION_INFO_V1(gpu_nearest);

Datum
gpu_nearest(PG_FUNCTION_ARGS)
{
	Needles *needles = palloc(sizeof(Needles));
	GxQueryBatch *batch;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		return gx_batch_return(fcinfo, NULL);
	if (gx_call_is_sharded(fcinfo))
		return gx_call_on_shards(fcinfo, GX_MERGE_LEAST);
	batch = gx_batch_init(PG_GETARG_OID(0), PG_GETARG_INT32(2),
						  PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3));
	needles->column = find_vectors(batch);
	read_needles(
		batch,
		read_array(needles->column, PG_GETARG_DATUM(1), get_fn_expr_argtype(fcinfo->flinfo, 1)),
		needles);
	batch->output = GX_INV_DISTANCES;
	batch->write = write_needle;
	batch->value = distance_of;
	batch->arg = needles;
	return gx_batch_return(fcinfo, batch);
}
