/*
 * hidden.cu
 *	  Marks the rows of a segment that a page mask's settled part hides, for match.cu.
 */
#include "blob.cuh"
#include "inverted/segment/segment.cuh"

#define THREADS 256

struct Hiding
{
	GxCudaStream *stream;
	GxJob *job;
	const GxPageMask *mask;
	const GxInvDeviceSegment *segment;
};

/* A thread owns a row, and a warp half a word of the bitmap. Bound by reading the TIDs. */
static __global__ void
hide_rows(GxInvDeviceSegment segment, const GxSettledMask *settled, uint32_t *hidden)
{
	uint32_t row = blockIdx.x * THREADS + threadIdx.x;
	uint32_t bits =
		__ballot_sync(GX_ALL_LANES, row < segment.end_row &&
										gx_settled_test(settled, segment.tid(row)) == GX_HIDDEN);

	if (row % GX_WARP == 0)
		hidden[row / GX_WARP] = bits;
}

static void *
build_hidden(GxDerived *into, void *arg)
{
	const Hiding *hiding = (const Hiding *) arg;
	const GxSettledMask *settled = gx_cache_settled(hiding->stream, hiding->job, hiding->mask);
	uint32_t blocks = GX_CEIL_DIV(hiding->segment->end_row, THREADS);
	uint32_t *hidden =
		gx_resident<uint32_t>(hiding->stream, into, (size_t) blocks * THREADS / GX_WARP);

	gx_launch(hiding->stream, hide_rows, blocks, THREADS, 0, *hiding->segment, settled, hidden);
	gx_sync(hiding->stream);
	return hidden;
}

const uint64_t *
gx_inv_cache_hidden(GxCudaStream *stream, GxJob *job, const GxInvRequest *request,
					const GxInvReader *reader, const GxInvDeviceSegment *segment)
{
	GxId from[2];
	GxDerivedKey key = {"hidden rows on the GPU", from, 2};
	Hiding hiding = {stream, job, request->mask, segment};

	if (!gx_inv_wants_hidden(request, reader, from))
		return nullptr;
	return (const uint64_t *) gx_derive(job, &key, build_hidden, &hiding);
}
