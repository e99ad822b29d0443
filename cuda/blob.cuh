/*
 * blob.cuh
 *	  Keeps copies of the blobs that say which rows count on the device.
 */
#ifndef GX_BLOB_CUH
#define GX_BLOB_CUH

#include "core/pagemask.h"
#include "stream.cuh"

/* The bitmap of a segment's dead rows, or NULL if it has none. */
const uint64_t *gx_cache_dead(GxCudaStream *stream, GxJob *job, const GxSegment *segment);

/* The settled part of a mask in which that is resident. */
const GxSettledMask *gx_cache_settled(GxCudaStream *stream, GxJob *job, const GxPageMask *mask);

#endif
