/*
 * memory.cuh
 *	  Memory under the limit, for the code that manages streams and pages data.
 */
#ifndef GX_MEMORY_CUH
#define GX_MEMORY_CUH

#include "stream.cuh"

/* The driver maps large allocations in pages of this size. */
#define GX_DEVICE_PAGE ((size_t) 2 << 20)

/*
 * What memory is for. Each use may take the lasting memory, that is all but scratch, up to a
 * share of the limit, so that bulk data leaves room for small structures and both for scratch.
 */
enum GxUse
{
	GX_USE_BULK,
	GX_USE_FRAMES, /* takes only what is free */
	GX_USE_STRUCTURE,
	GX_USE_SCRATCH,
	GX_USE_STAGING /* always on the host */
};

struct GxBlock
{
	uint8_t *bytes;
	size_t size;
	GxUse use;
	bool on_host;
};

extern cudaDeviceProp gx_gpu_properties;

/* Pinned host memory; NULL if there is none. Nothing may still use it when it is freed. */
uint8_t *gx_pinned_alloc(size_t size);
void gx_pinned_free(uint8_t *bytes, size_t size);

/* Device memory, after evicting what it must; bytes is NULL if there is none to be had. */
GxBlock gx_device_block(size_t size, GxUse use);

/* The same, or else pinned host memory. */
GxBlock gx_block(size_t size, GxUse use);
void gx_block_free(GxBlock block);

/*
 * gx_block for a structure that a running stream builds. Its spare scratch goes first if need be.
 */
GxBlock gx_lasting_block(GxCudaStream *stream, size_t size, GxUse use);

/* The device memory that scratch can have without evicting anything. */
size_t gx_memory_free(void);

/* Describes a block that a derived structure is to hold. */
GxHolding gx_block_holding(GxBlock block, void (*release)(GxHolding *holding));

/* Frees the working memory of one stream that has been idle this long; false if none has any. */
bool gx_streams_trim(int64_t idle_time);

/* Frees the scratch that a running stream holds above its top; false if there is none. */
bool gx_stream_drop_spare(GxCudaStream *stream);

/* A stream's use of paged data during one executor call. */
struct GxPaging
{
	GxAccessMode mode;
	GxTraffic traffic;
	struct GxSteps *steps;
	cudaStream_t copier; /* for copies that overlap with the stream's launches */
	bool copied;		 /* the copier has been used */
};

static inline void
gx_paging_copy(GxPaging *paging, void *to, const void *from, size_t size)
{
	paging->copied = true;
	GX_CUDA(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, paging->copier));
}

GxPaging *gx_stream_paging(GxCudaStream *stream);

/* Like gx_sync, but only as far as an event. */
void gx_await(GxCudaStream *stream, cudaEvent_t event);

void gx_paging_end(GxPaging *paging);

/* Frees some frames that no step uses; false if there are none. */
bool gx_frames_shrink(bool only_empty);

#endif
