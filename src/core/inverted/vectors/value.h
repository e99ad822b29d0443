/*
 * value.h
 *	  How a vector lies in a segment or in a request, and how one of its elements is read.
 *
 * A column of vectors is a GX_INV_STORED column without terms, whose length is the number of
 * dimensions. A column of GX_INV_VECTOR, which has an array for each position, serves as well.
 */
#ifndef GX_VECTORS_VALUE_H
#define GX_VECTORS_VALUE_H

#include "core/inverted/format.h"

GX_BEGIN_C

/* Of a dense vector; and the most elements that a sparse one may list. */
#define GX_VEC_MAX_ELEMENTS 16000

typedef enum GxVecType
{
	GX_VEC_FLOAT,
	GX_VEC_HALF,  /* IEEE 754 binary16, finite */
	GX_VEC_SPARSE /* the number of dimensions, the ascending indices, and then their floats */
} GxVecType;

typedef enum GxVecMetric
{
	GX_VEC_EUCLIDEAN,
	GX_VEC_PRODUCT, /* minus the inner product */
	GX_VEC_COSINE,
	GX_VEC_METRICS
} GxVecMetric;

/* Where a distance that is not a number ranks. It is first in a descending order of similarity. */
typedef enum GxVecNan
{
	GX_VEC_NAN_LAST, /* but before NULL */
	GX_VEC_NAN_FIRST,
	GX_VEC_NAN_AS_NULL
} GxVecNan;

/* What is searched, and by which distance. */
typedef struct GxVecSpace
{
	uint32_t dimensions; /* a row that has another number counts as NULL */
	uint8_t column;
	uint8_t type;
	uint8_t metric;
	uint8_t nan;
} GxVecSpace;

typedef struct GxVecValue
{
	const uint8_t *bytes;	  /* the elements or the indices; with positions, the segment */
	const GxInvArray *arrays; /* of the positions, or NULL */
	uint32_t row;			  /* in those */
	uint32_t count;			  /* of elements */
	bool present;			  /* not NULL, and of the space's dimensions */
} GxVecValue;

GX_INLINE uint32_t
gx_vec_element_size(int type)
{
	return type == GX_VEC_HALF ? 2 : type == GX_VEC_FLOAT ? 4 : 8;
}

/* The vector in some stored bytes. */
GX_INLINE GxVecValue
gx_vec_stored_value(GxVecSpace space, const uint8_t *bytes, uint32_t size)
{
	GxVecValue value = {bytes, NULL, 0, size / gx_vec_element_size(space.type), false};

	if ((uintptr_t) bytes % (space.type == GX_VEC_HALF ? 2 : 4) != 0)
		return value;
	if (space.type != GX_VEC_SPARSE)
		value.present = value.count == space.dimensions;
	else if (size % 8 == 4)
	{
		value.present = *(const uint32_t *) bytes == space.dimensions;
		value.bytes += 4;
	}
	return value;
}

GX_INLINE float
gx_vec_float_of(uint32_t bits)
{
	float number;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

/* With its bits in a float's places, a half lacks only the difference of the exponents' biases. */
GX_INLINE float
gx_vec_half(uint32_t half)
{
	return gx_vec_float_of((half & 0x8000) << 16 | (half & 0x7FFF) << 13) * 0x1p112f;
}

/* The float at a position of a row, or NaN for NULL. Negative floats have negative ordinals. */
GX_INLINE float
gx_vec_position(const uint8_t *segment, const GxInvArray *array, uint32_t row)
{
	const uint64_t *words = (const uint64_t *) (segment + array->offset);
	uint32_t ordinal = (uint32_t) (array->base + gx_inv_array_code(words, array, row));

	if (gx_inv_array_null((const uint64_t *) (segment + array->nulls), array, row))
		return NAN;
	return gx_vec_float_of((int32_t) ordinal < 0 ? 0x80000000u - ordinal : ordinal);
}

/* An element of a dense vector. */
GX_INLINE float
gx_vec_element(int type, const GxVecValue *value, uint32_t dimension)
{
	if (value->arrays != NULL)
		return gx_vec_position(value->bytes, &value->arrays[dimension], value->row);
	return type == GX_VEC_HALF ? gx_vec_half(((const uint16_t *) value->bytes)[dimension])
							   : ((const float *) value->bytes)[dimension];
}

GX_INLINE const uint32_t *
gx_vec_indices(const GxVecValue *sparse)
{
	return (const uint32_t *) sparse->bytes;
}

GX_INLINE const float *
gx_vec_weights(const GxVecValue *sparse)
{
	return (const float *) sparse->bytes + sparse->count;
}

/* An element of a sparse vector, by binary search. */
GX_INLINE float
gx_vec_sparse_element(const GxVecValue *sparse, uint32_t index)
{
	const uint32_t *indices = gx_vec_indices(sparse);
	uint32_t at = 0;

	for (uint32_t count = sparse->count; count > 1; count -= count / 2)
		at += indices[at + count / 2] <= index ? count / 2 : 0;
	return sparse->count > 0 && indices[at] == index ? gx_vec_weights(sparse)[at] : 0;
}

GX_END_C

#endif
