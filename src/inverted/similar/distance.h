/*
 * distance.h
 *	  Distances between vectors, and the searches that return rows in their order.
 */
#ifndef GX_DISTANCE_H
#define GX_DISTANCE_H

#include "utils/array.h"

#include "inverted/search.h"

typedef struct GxVector
{
	const float *elements;
	int count;
} GxVector;

/* Raises an error unless an array of real is a vector of finite numbers. */
extern GxVector gx_vector(ArrayType *array);

extern PGDLLEXPORT Datum gpu_euclidean_distance(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum gpu_cosine_distance(PG_FUNCTION_ARGS);

/* Whether the index can order a column by distance from an array. If not, the functions refuse. */
extern bool gx_distance_ranks(GxSearcher *searcher, int column, Datum array);

/* Makes the open query of a request for GX_INV_NEAREST go by distance from such an array. */
extern void gx_distance_write(GxInvWriter *writer, int column, Datum array, bool cosine);

#endif
