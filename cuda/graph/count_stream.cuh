/*
 * count_stream.cuh
 *	  Passes an adjacency that lies in host memory through the device, a chunk at a time.
 *
 * A chunk is a range of vertices with their offsets, lists and tasks. On the device it is an
 * adjacency whose pointers are shifted, so that vertices and entries keep their numbers.
 */
#ifndef GX_GRAPH_COUNT_STREAM_CUH
#define GX_GRAPH_COUNT_STREAM_CUH

#include "graph/count.cuh"

/* The stream's two chunks each take this part of a count's memory. */
#define GX_CHUNK_SHARE 12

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
	int turn; /* the slot that the next chunk goes to */
};

/* The scratch that a count may take in all, if it keeps part of these lists there. */
size_t gx_stream_budget(GxLane *lane, const GxAdjacency *lists);

/* Whether lists must stream. If gpu_index.access_mode forbids it, records them as read zero-copy.
 */
bool gx_stream_wanted(GxLane *lane, const GxAdjacency *lists);

/* Waits for the lane, and cuts the lists into chunks of about so many bytes. */
GxStream gx_stream_open(GxLane *lane, const GxAdjacency *lists, size_t chunk_bytes);

/* Starts a copy that is complete when the next gx_stream_fetch returns. */
void gx_stream_copy(const GxStream *stream, void *to, const void *from, size_t size);

/*
 * Copies a chunk while the launches for the last one run, and then waits for those. The result
 * serves the launches up to the next call.
 */
GxAdjacency gx_stream_fetch(GxStream *stream, uint32_t chunk);

#endif
