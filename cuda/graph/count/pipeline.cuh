/*
 * pipeline.cuh
 *	  Passes an adjacency that lies in host memory through the device, a chunk at a time.
 *
 * A chunk is a range of vertices with their offsets, lists and tasks. On the device it is an
 * adjacency whose pointers are shifted, so that vertices and entries keep their numbers.
 */
#ifndef GX_GRAPH_COUNT_PIPELINE_CUH
#define GX_GRAPH_COUNT_PIPELINE_CUH

#include "graph/count/count.cuh"

/* The pipeline's two chunks each take this part of a count's memory. */
#define GX_CHUNK_SHARE 16

/* Where a chunk starts. */
struct GxCut
{
	uint32_t vertex;
	uint32_t entry;
	uint32_t task[GX_LEVELS];
};

struct GxPipeline
{
	GxCudaStream *stream;
	const GxAdjacency *lists;
	const GxCut *cuts; /* [chunks + 1] */
	uint32_t chunks;
	uint32_t most_entries; /* of a chunk */
	uint8_t *slots[2];
	size_t bytes; /* of both slots */
};

/* Makes one stretch of scratch ready for a count over these lists, and returns its size. */
size_t gx_pipeline_reserve(GxCudaStream *stream, const GxAdjacency *lists);

/*
 * Whether lists must stream. If gpu_index.access_mode forbids it, records them as read zero-copy.
 */
bool gx_pipeline_wanted(GxCudaStream *stream, const GxAdjacency *lists);

/* Waits for the stream, and cuts the lists into chunks of about so many bytes. */
GxPipeline gx_pipeline_open(GxCudaStream *stream, const GxAdjacency *lists, size_t chunk_bytes);

/* Starts a copy that is complete when the next gx_pipeline_receive returns. */
void gx_pipeline_copy(const GxPipeline *pipeline, void *to, const void *from, size_t size);

/* Starts to copy a chunk into its slot, which is its number modulo 2. */
void gx_pipeline_send(const GxPipeline *pipeline, uint32_t chunk);

/* Waits for the copies, and for the launches that read the other slot. */
void gx_pipeline_receive(const GxPipeline *pipeline);

/* A chunk that has been received, for launches on the stream. */
GxAdjacency gx_pipeline_chunk(const GxPipeline *pipeline, uint32_t chunk);

/*
 * Calls launch(chunk, lists) for the chunks from first on, each while the next one is copied.
 * send(chunk) starts that copy. All the launches have finished when it returns.
 */
template <typename Send, typename Launch>
static inline void
gx_pipeline_each(const GxPipeline *pipeline, uint32_t first, Send send, Launch launch)
{
	send(first);
	for (uint32_t chunk = first; chunk < pipeline->chunks; chunk++)
	{
		gx_pipeline_receive(pipeline);
		if (chunk + 1 < pipeline->chunks)
			send(chunk + 1);
		launch(chunk, gx_pipeline_chunk(pipeline, chunk));
	}
	gx_sync(pipeline->stream);
}

template <typename Launch>
static inline void
gx_pipeline_each(const GxPipeline *pipeline, uint32_t first, Launch launch)
{
	gx_pipeline_each(
		pipeline, first, [=](uint32_t chunk) { gx_pipeline_send(pipeline, chunk); }, launch);
}

#endif
