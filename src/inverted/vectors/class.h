/*
 * class.h
 *	  The operator classes for vectors, and the conversions between their values and stored bytes.
 */
#ifndef GX_VECTORS_CLASS_H
#define GX_VECTORS_CLASS_H

#include "core/inverted/vectors/search.h"
#include "inverted/describe.h"

/* A class for one of pgvector's types names its distance functions from here on, by GxVecMetric. */
#define GX_DISTANCE_PROC 3
#define GX_LAST_DISTANCE_PROC (GX_DISTANCE_PROC + GX_VEC_METRICS - 1)

/* Every class serves all the distances of its type. */
typedef struct GxVectorClass
{
	GxClass base;
	GxVecType type;
	GxVecMetric metric; /* that of gpu_nearest and gpu_prewarm */
	bool is_array;		/* of real, which has no fixed length; or else one of pgvector's types */
} GxVectorClass;

/* NULL unless a column holds vectors, as one of real[] under gpu_position_ops does too. */
extern const GxVectorClass *gx_vector_class(const GxColumn *column);

/* The metric that a function computes for a column of vectors, or -1. */
extern int gx_vector_metric(const GxColumn *column, Oid family, Oid function);

/* A value as it is stored, in memory of the current context or of the datum. */
typedef struct GxStoredVector
{
	GxInvText bytes;
	uint32 dimensions; /* 0 for an array that holds a NULL */
} GxStoredVector;

extern GxStoredVector gx_vector_to_stored(const GxVectorClass *class, Datum value);

/* A new value, with room at *bytes for the caller to put a stored vector of this size. */
extern Datum gx_vector_from_stored(const GxVectorClass *class, uint32 size, void **bytes);

/* Completes such a value once it has its bytes. */
extern void gx_vector_complete(const GxVectorClass *class, Datum value);

/* The distance between two values, by the function that a sequential scan would call. */
extern double gx_vector_distance(Relation index, const GxColumn *column, GxVecMetric metric,
								 Datum row, Datum needle);

#endif
