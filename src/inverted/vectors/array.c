/*
 * array.c
 *	  Arrays of real as vectors, and the distances between them.
 *
 * Sums are in double precision, cannot overflow, and so are finite exactly if every element is.
 */
#include "postgres.h"

#include <math.h>

#include "inverted/vectors/array.h"

GxVector
gx_array_elements(ArrayType *array)
{
	int count = array_contains_nulls(array) ? 0 : ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	return (GxVector){(const float *) ARR_DATA_PTR(array), count};
}

bool
gx_vector_is_valid(GxVector vector)
{
	int others = vector.count == 0;

	for (int i = 0; i < vector.count; i++)
		others += !isfinite(vector.elements[i]);
	return others == 0;
}

GxVector
gx_vector(ArrayType *array)
{
	if (!gx_vector_is_valid(gx_array_elements(array)))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("a vector must be an array of finite numbers"),
						errdetail("It may not be empty, or hold NULL, NaN or infinity.")));
	return gx_array_elements(array);
}

/* The distance between a function's arguments. They are checked only if it has no value. */
static pg_attribute_always_inline Datum
measure(FunctionCallInfo fcinfo, bool cosine)
{
	ArrayType *first = PG_GETARG_ARRAYTYPE_P(0);
	ArrayType *second = PG_GETARG_ARRAYTYPE_P(1);
	GxVector a = gx_array_elements(first), b = gx_array_elements(second);
	double square = 0, product = 0, other_square = 0;

	for (int i = 0; i < Min(a.count, b.count); i++)
	{
		double one = a.elements[i], other = b.elements[i];
		double side = cosine ? one : one - other;

		square += side * side;
		product += one * other;
		other_square += other * other;
	}
	square *= cosine ? other_square : 1;
	if (a.count == b.count && a.count > 0 && square < HUGE_VAL && (square > 0 || !cosine))
		PG_RETURN_FLOAT8(cosine ? 1 - fmax(-1.0, fmin(product / sqrt(square), 1.0)) : sqrt(square));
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
