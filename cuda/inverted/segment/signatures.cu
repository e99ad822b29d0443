/*
 * signatures.cu
 *	  Works out the signature of each stored value, for fuzzy.cu.
 *
 * A thread owns a row. Bound by reading its value byte by byte.
 */
#include "core/inverted/signature.h"
#include "inverted/segment/segment.cuh"

#define THREADS 256

struct Signing
{
	GxCudaStream *stream;
	const GxInvDeviceSegment *segment;
	uint32_t column;
};

static __global__ void
sign_values(GxInvDeviceSegment segment, uint32_t column, uint64_t *signatures,
			const volatile int *canceled)
{
	uint32_t row = blockIdx.x * THREADS + threadIdx.x;

	if (row < segment.end_row)
		signatures[row] = gx_inv_signature(segment.stored(column, row), canceled);
}

static void *
build_signatures(GxDerived *into, void *arg)
{
	const Signing *signing = (const Signing *) arg;
	uint32_t rows = signing->segment->end_row;
	uint64_t *signatures = gx_resident<uint64_t>(signing->stream, into, rows);

	gx_launch(signing->stream, sign_values, GX_CEIL_DIV(rows, THREADS), THREADS, 0,
			  *signing->segment, signing->column, signatures, signing->stream->canceled);
	gx_sync(signing->stream);
	return signatures;
}

const uint64_t *
gx_inv_cache_signatures(GxCudaStream *stream, GxJob *job, const GxInvReader *reader,
						const GxInvDeviceSegment *segment, uint32_t column)
{
	GxDerivedKey key = {"signatures on the GPU", &reader->segment->data.id, 1, {}, {0, column}};
	Signing signing = {stream, segment, column};

	return (const uint64_t *) gx_derive(job, &key, build_signatures, &signing);
}
