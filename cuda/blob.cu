/*
 * blob.cu
 *	  Copies tombstones and settled masks to the device, once for all jobs.
 */
#include "blob.cuh"

struct LoadingBytes
{
	GxCudaStream *stream;
	const GxBlob *blob;
	uint64_t size; /* of the blob's start, which is what goes to the device */
};

static void *
load_bytes(GxDerived *into, void *arg)
{
	LoadingBytes *loading = (LoadingBytes *) arg;
	uint8_t *bytes = gx_resident<uint8_t>(loading->stream, into, loading->size);

	gx_copy(loading->stream, bytes, gx_blob_at(loading->blob, 0, loading->size), loading->size);
	gx_sync(loading->stream);
	return bytes;
}

const uint64_t *
gx_cache_dead(GxCudaStream *stream, GxJob *job, const GxSegment *segment)
{
	GxDerivedKey key = {"tombstones", &segment->tombstones.id, 1};
	LoadingBytes loading = {stream, &segment->tombstones,
							GX_BITMAP_WORDS(segment->rows) * sizeof(uint64_t)};

	if (segment->dead == 0)
		return nullptr;
	return (const uint64_t *) gx_derive(job, &key, load_bytes, &loading);
}

const GxSettledMask *
gx_cache_settled(GxCudaStream *stream, GxJob *job, const GxPageMask *mask)
{
	GxBlob blob = gx_page_mask_blob(mask);
	GxDerivedKey key = {"page mask", &mask->id, 1};
	LoadingBytes loading = {stream, &blob, blob.size};

	return (const GxSettledMask *) gx_derive(job, &key, load_bytes, &loading);
}
