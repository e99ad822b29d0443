/*
 * class.c
 *	  The operator classes for vectors: pgvector's vector, halfvec and sparsevec, and real[].
 *
 * This library links nothing of pgvector's. It knows how those types lie on disk, which cannot
 * change, and reaches their distance functions through the classes' support functions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "utils/lsyscache.h"

#include "inverted/class/value.h"
#include "inverted/field.h"
#include "inverted/plan/operand.h"
#include "inverted/vectors/array.h"
#include "inverted/vectors/class.h"

/* What precedes the elements of a vector or a halfvec. */
typedef struct DenseHeader
{
	int32 vl_len_;
	int16 dimensions;
	int16 unused;
} DenseHeader;

/* What precedes the indices of a sparsevec. */
typedef struct SparseHeader
{
	int32 vl_len_;
	int32 dimensions;
	int32 count;
	int32 unused; /* where a stored vector, which has no other header, has its dimensions */
} SparseHeader;

/* Where a value's stored bytes start. */
static size_t
header_size(const GxVectorClass *class)
{
	if (class->is_array)
		return ARR_OVERHEAD_NONULLS(1);
	return class->type == GX_VEC_SPARSE ? offsetof(SparseHeader, unused) : sizeof(DenseHeader);
}

GxStoredVector
gx_vector_to_stored(const GxVectorClass *class, Datum value)
{
	bool sparse = class->type == GX_VEC_SPARSE;
	void *flat = sparse ? PG_DETOAST_DATUM_COPY(value) : PG_DETOAST_DATUM(value);
	GxInvText bytes = {(uint8 *) flat + header_size(class), VARSIZE(flat) - header_size(class)};
	SparseHeader *header = flat;

	if (class->is_array)
	{
		GxVector vector = gx_array_elements(flat);

		return (GxStoredVector){{(const uint8 *) vector.elements, vector.count * sizeof(float)},
								vector.count};
	}
	if (!sparse)
		return (GxStoredVector){bytes, ((DenseHeader *) flat)->dimensions};
	header->unused = header->dimensions;
	return (GxStoredVector){bytes, header->dimensions};
}

Datum
gx_vector_from_stored(const GxVectorClass *class, uint32 size, void **bytes)
{
	char *flat = palloc(header_size(class) + size);

	memset(flat, 0, header_size(class));
	SET_VARSIZE(flat, header_size(class) + size);
	*bytes = flat + header_size(class);
	return PointerGetDatum(flat);
}

void
gx_vector_complete(const GxVectorClass *class, Datum value)
{
	void *flat = DatumGetPointer(value);
	int count = (int) ((VARSIZE(flat) - header_size(class)) / gx_vec_element_size(class->type));
	SparseHeader *sparse = flat;
	ArrayType *array = flat;

	if (class->is_array)
	{
		array->ndim = 1;
		array->elemtype = FLOAT4OID;
		ARR_DIMS(array)[0] = count;
		ARR_LBOUND(array)[0] = 1;
	}
	else if (class->type == GX_VEC_SPARSE)
		*sparse = (SparseHeader){sparse->vl_len_, sparse->unused, count, 0};
	else
		((DenseHeader *) flat)->dimensions = (int16) count;
}

static void
encode_vector(const GxColumn *column, Datum value, StringInfo record)
{
	const GxVectorClass *class = (const GxVectorClass *) column->class;
	GxStoredVector vector = gx_vector_to_stored(class, value);

	if (class->is_array && vector.dimensions > GX_VEC_MAX_ELEMENTS)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("array is too long for an index of vectors"),
						errdetail("It has %u elements, and the limit is %d.", vector.dimensions,
								  GX_VEC_MAX_ELEMENTS)));
	gx_field_length(record, vector.dimensions);
	gx_field_bytes(record, (GxTermBytes){vector.bytes.bytes, vector.bytes.size});
}

/* A sequential scan would fail on any row of another length, which an index would seldom reach. */
static void
describe_vectors(GxColumn *column)
{
	if (!((const GxVectorClass *) column->class)->is_array && column->typmod < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("column does not have dimensions"),
						errhint("Give the column a type such as vector(768), or index a cast.")));
}

#define VECTOR_CLASS(name, ...)                                                                    \
	static const GxVectorClass name = {                                                            \
		{.kind = GX_INV_STORED, .describe = describe_vectors, .encode = encode_vector},            \
		__VA_ARGS__};                                                                              \
	GX_CLASS_FUNCTION(name)

VECTOR_CLASS(gx_array_l2_class, GX_VEC_FLOAT, GX_VEC_EUCLIDEAN, true);
VECTOR_CLASS(gx_array_cosine_class, GX_VEC_FLOAT, GX_VEC_COSINE, true);
VECTOR_CLASS(gx_vector_l2_class, GX_VEC_FLOAT, GX_VEC_EUCLIDEAN);
VECTOR_CLASS(gx_vector_ip_class, GX_VEC_FLOAT, GX_VEC_PRODUCT);
VECTOR_CLASS(gx_vector_cosine_class, GX_VEC_FLOAT, GX_VEC_COSINE);
VECTOR_CLASS(gx_halfvec_l2_class, GX_VEC_HALF, GX_VEC_EUCLIDEAN);
VECTOR_CLASS(gx_halfvec_ip_class, GX_VEC_HALF, GX_VEC_PRODUCT);
VECTOR_CLASS(gx_halfvec_cosine_class, GX_VEC_HALF, GX_VEC_COSINE);
VECTOR_CLASS(gx_sparsevec_ip_class, GX_VEC_SPARSE, GX_VEC_PRODUCT);

const GxVectorClass *
gx_vector_class(const GxColumn *column)
{
	if (column->class == &gx_position_class && column->type == FLOAT4OID)
		return &gx_array_l2_class;
	return column->class->encode == encode_vector ? (const GxVectorClass *) column->class : NULL;
}

static PGFunction
array_function(int metric)
{
	return metric == GX_VEC_COSINE ? gpu_cosine_distance : gpu_euclidean_distance;
}

int
gx_vector_metric(const GxColumn *column, Oid family, Oid function)
{
	for (int metric = 0; metric < GX_VEC_METRICS; metric++)
	{
		if (gx_vector_class(column)->is_array
				? gx_function_is(function, array_function(metric))
				: function == get_opfamily_proc(family, column->type, column->type,
												(int16) (GX_DISTANCE_PROC + metric)))
			return metric;
	}
	return -1;
}

double
gx_vector_distance(Relation index, const GxColumn *column, GxVecMetric metric, Datum row,
				   Datum needle)
{
	if (gx_vector_class(column)->is_array)
		return DatumGetFloat8(DirectFunctionCall2(array_function(metric), row, needle));
	return DatumGetFloat8(FunctionCall2(
		index_getprocinfo(index, (AttrNumber) (column->number + 1), GX_DISTANCE_PROC + metric), row,
		needle));
}
