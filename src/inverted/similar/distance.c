/*
 * distance.c
 *	  Distances between vectors, and the searches that return rows in their order.
 */
#include "postgres.h"

#include "core/inverted/reader.h"
#include "core/inverted/vector.h"
#include "inverted/similar/distance.h"

/* Whether some row of a column may have a vector's length, or none has a vector. */
typedef struct LengthSearch
{
	int column;
	uint64 length;
	bool fits;
} LengthSearch;

/*
 * The elements of an array, finite or not; none if one is NULL. Like the index, ignores its shape.
 */
static GxVector
elements_of(ArrayType *array)
{
	int count = array_contains_nulls(array) ? 0 : ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	return (GxVector){(const float *) ARR_DATA_PTR(array), count};
}

static bool
is_valid(GxVector vector)
{
	int others = vector.count == 0;

	for (int i = 0; i < vector.count; i++)
		others += !isfinite(vector.elements[i]);
	return others == 0;
}

GxVector
gx_vector(ArrayType *array)
{
	if (!is_valid(elements_of(array)))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("a vector must be an array of finite numbers"),
						errdetail("It may not be empty, or hold NULL, NaN or infinity.")));
	return elements_of(array);
}

/* The distance between a function's arguments. They are checked only if it has no value. */
static pg_attribute_always_inline Datum
measure(FunctionCallInfo fcinfo, bool cosine)
{
	ArrayType *first = PG_GETARG_ARRAYTYPE_P(0);
	ArrayType *second = PG_GETARG_ARRAYTYPE_P(1);
	GxVector a = elements_of(first), b = elements_of(second);
	double square = 0, product = 0, other_square = 0;
	double score;

	for (int i = 0; i < Min(a.count, b.count); i++)
	{
		gx_inv_vector_add(cosine, a.elements[i], b.elements[i], &square, &product);
		gx_inv_vector_add(false, b.elements[i], 0, &other_square, NULL);
	}
	score = gx_inv_vector_score(cosine, square, product, other_square);
	if (score != GX_INV_NULL_SCORE && a.count == b.count && a.count > 0)
		PG_RETURN_FLOAT8(0.0 - score);
	if (gx_vector(first).count != gx_vector(second).count)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the vectors have %d and %d dimensions", a.count, b.count)));
	PG_RETURN_NULL();
}

PG_FUNCTION_INFO_V1(gpu_euclidean_distance);

Datum
gpu_euclidean_distance(PG_FUNCTION_ARGS)
{
	return measure(fcinfo, false);
}

PG_FUNCTION_INFO_V1(gpu_cosine_distance);

/* One less the cosine of the angle; NULL if a vector is zero. */
Datum
gpu_cosine_distance(PG_FUNCTION_ARGS)
{
	return measure(fcinfo, true);
}

static void
find_length(const GxView *view, void *arg)
{
	LengthSearch *search = arg;
	const GxInvReader *readers = gx_inv_open(view->segments, view->nsegments);

	search->fits = gx_inv_totals(readers, view->nsegments, search->column).rows == 0;
	for (int i = 0; i < view->nsegments; i++)
	{
		const GxInvArray *lengths = &readers[i].columns[search->column].values;

		search->fits |= search->length - lengths->base <= lengths->max_code;
	}
}

bool
gx_distance_ranks(GxSearcher *searcher, int column, Datum array)
{
	GxVector vector = elements_of(DatumGetArrayTypeP(array));
	LengthSearch search = {column, vector.count};

	gx_searcher_read(searcher, find_length, &search);
	return search.fits && is_valid(vector);
}

void
gx_distance_write(GxInvWriter *writer, int column, Datum array, bool cosine)
{
	GxVector vector = elements_of(DatumGetArrayTypeP(array));

	writer->header.output = GX_INV_NEAREST;
	writer->query.flags |= GX_INV_VECTORS | (cosine ? GX_INV_COSINE : 0);
	gx_inv_write_needle(writer, column, vector.elements, vector.count * sizeof(float));
}
