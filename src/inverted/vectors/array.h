/*
 * array.h
 *	  Arrays of real as vectors, and the distances between them.
 */
#ifndef GX_VECTORS_ARRAY_H
#define GX_VECTORS_ARRAY_H

#include "utils/array.h"

typedef struct GxVector
{
	const float *elements;
	int count;
} GxVector;

/* The elements of an array, finite or not; none if one is NULL. Ignores the array's shape. */
extern GxVector gx_array_elements(ArrayType *array);

/* Whether there are any, and all are finite. */
extern bool gx_vector_is_valid(GxVector vector);

/* The elements, after raising an error unless they are valid. */
extern GxVector gx_vector(ArrayType *array);

extern PGDLLEXPORT Datum gpu_euclidean_distance(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gpu_cosine_distance(PG_FUNCTION_ARGS);

#endif
