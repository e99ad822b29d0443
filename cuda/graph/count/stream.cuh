/*
 * stream.cuh
 *	  Passes an adjacency that lies in host memory through the device, a chunk at a time.
 *
 * A chunk is a range of vertices with their offsets, lists and tasks. On the device it is an
 * adjacency whose pointers are shifted, so that vertices and entries keep their numbers.
 */
#ifndef GX_GRAPH_COUNT_STREAM_CUH
#define GX_GRAPH_COUNT_STREAM_CUH

#include "graph/count/count.cuh"

/* The stream's two chunks each take this part of a count's memory. */
#define GX_CHUNK_SHARE 16

/* Where a chunk starts. */
struct GxCut
{
	uint32_t vertex;
	uint32_t entry;
	uint32_t task[GX_LEVELS];
};

struct GxStream
{
	GxLane *lane;
	const GxAdjacency *lists;
	const GxCut *cuts; /* [chunks + 1] */
	uint32_t chunks;
	uint32_t most_entries; /* of a chunk */
	uint8_t *slots[2];
	size_t bytes; /* of both slots */
};

/* Makes one stretch of scratch ready for a count over these lists, and returns its size. */
size_t gx_stream_reserve(GxLane *lane, const GxAdjacency *lists);

/*
 * Whether lists must stream. If gpu_index.access_mode forbids it, records them as read zero-copy.
 */
bool gx_stream_wanted(GxLane *lane, const GxAdjacency *lists);

/* Waits for the lane, and cuts the lists into chunks of about so many bytes. */
GxStream gx_stream_open(GxLane *lane, const GxAdjacency *lists, size_t chunk_bytes);

/* Starts a copy that is complete when the next gx_stream_receive returns. */
void gx_stream_copy(const GxStream *stream, void *to, const void *from, size_t size);

/* Starts to copy a chunk into its slot, which is its number modulo 2. */
void gx_stream_send(const GxStream *stream, uint32_t chunk);

/* Waits for the copies, and for the launches that read the other slot. */
void gx_stream_receive(const GxStream *stream);

/* A chunk that has been received, for launches on the lane. */
GxAdjacency gx_stream_chunk(const GxStream *stream, uint32_t chunk);

/*
 * Calls launch(chunk, lists) for the chunks from first on, each while the next one is copied.
 * send(chunk) starts that copy. All the launches have finished when it returns.
 */
template <typename Send, typename Launch>
static inline void
gx_stream_each(const GxStream *stream, uint32_t first, Send send, Launch launch)
{
	send(first);
	for (uint32_t chunk = first; chunk < stream->chunks; chunk++)
	{
		gx_stream_receive(stream);
		if (chunk + 1 < stream->chunks)
			send(chunk + 1);
		launch(chunk, gx_stream_chunk(stream, chunk));
	}
	gx_sync(stream->lane);
}

template <typename Launch>
static inline void
gx_stream_each(const GxStream *stream, uint32_t first, Launch launch)
{
	gx_stream_each(
		stream, first, [=](uint32_t chunk) { gx_stream_send(stream, chunk); }, launch);
}

#endif
