/*
 * count_stream.cu
 *	  Cuts an adjacency into chunks, and copies them to the device in turn.
 */
#include "graph/count_stream.cuh"
#include "memory.cuh"

#define CUT_THREADS 64

/* Longer copies are no faster, and delay the first launch. */
#define MAX_CHUNK_BYTES ((size_t) 32 << 20)

/* What a vertex adds to a chunk beside its entries: an offset and a task. */
#define VERTEX_WORDS 3

/* With less scratch than this part of the lists, it is better to have some in host memory. */
#define MAX_PASSES 64
#define LEAST_BUDGET 4096

/* Sizes are rounded down, so that a count like the last one finds its scratch again. */
size_t
gx_stream_budget(GxLane *lane, const GxAdjacency *lists)
{
	size_t bytes = (lists->entries + (size_t) lists->vertices) * sizeof(uint32_t);
	size_t budget = GX_MAX(gx_scratch_utmost(lane) / 4 * 3, bytes / MAX_PASSES + LEAST_BUDGET);
	int unit = gx_bit_width(budget) - 5;

	return budget >> unit << unit;
}

bool
gx_stream_wanted(GxLane *lane, const GxAdjacency *lists)
{
	if (gx_lane_paging(lane)->mode != GX_ACCESS_ZERO_COPY)
		return lists->spilled && lists->entries > 0;
	gx_paged_prepare(lane, lists->paged, NULL);
	return false;
}

/* The first number in [begin, end) for which a test fails, given that it then keeps failing. */
template <typename Test>
static __device__ uint32_t
first_failing(uint32_t begin, uint32_t end, Test test)
{
	while (begin < end)
	{
		uint32_t middle = begin + (end - begin) / 2;

		if (test(middle))
			begin = middle + 1;
		else
			end = middle;
	}
	return begin;
}

/* A thread owns one cut. Bound by the latency of the bus. */
static __global__ void
cut_kernel(const GxAdjacency lists, uint64_t chunk_words, GxCut *cuts, uint32_t count)
{
	uint32_t cut = blockIdx.x * CUT_THREADS + threadIdx.x;

	if (cut >= count)
		return;

	uint32_t vertex =
		first_failing(0, lists.vertices,
					  [&](uint32_t v) {
						  return lists.offsets[v] + (uint64_t) VERTEX_WORDS * v < cut * chunk_words;
					  });

	cuts[cut].vertex = vertex;
	cuts[cut].entry = lists.offsets[vertex];
#pragma unroll
	for (int level = 0; level < GX_LEVELS; level++)
		cuts[cut].task[level] =
			first_failing(lists.level_start[level], lists.level_start[level + 1],
						  [&](uint32_t task) { return lists.tasks[task].vertex < vertex; });
}

/* Where a chunk's parts lie in its slot, in bytes. The entries come first. */
struct Parts
{
	uint32_t first_entry; /* rounded down, so that the entries stay aligned */
	size_t tasks;
	size_t offsets;
	size_t size;
};

static Parts
parts_of(const GxCut *cut)
{
	Parts parts = {cut[0].entry & ~3u};

	parts.tasks = (GX_ROUND_UP((size_t) cut[1].entry, 4) - parts.first_entry) * sizeof(uint32_t);
	parts.offsets = parts.tasks;
	for (int level = 0; level < GX_LEVELS; level++)
		parts.offsets += (cut[1].task[level] - cut[0].task[level]) * sizeof(GxTask);
	parts.size = parts.offsets + (cut[1].vertex - cut[0].vertex + 1) * sizeof(uint32_t);
	return parts;
}

GxStream
gx_stream_open(GxLane *lane, const GxAdjacency *lists, size_t chunk_bytes)
{
	uint64_t chunk_words = GX_MIN(chunk_bytes, MAX_CHUNK_BYTES) / sizeof(uint32_t);
	uint64_t words = lists->entries + (uint64_t) VERTEX_WORDS * lists->vertices;
	uint32_t chunks = (uint32_t) GX_CEIL_DIV(words, chunk_words);
	GxCut *cuts = gx_staging<GxCut>(lane, chunks + 1);
	GxStream stream = {lane, lists, cuts, chunks};
	size_t slot = 0;

	gx_launch(lane, cut_kernel, GX_CEIL_DIV(chunks + 1, CUT_THREADS), CUT_THREADS, 0, *lists,
			  chunk_words, cuts, chunks + 1);
	gx_sync(lane);
	for (const GxCut *cut = cuts; cut < cuts + chunks; cut++)
	{
		slot = GX_MAX(slot, GX_ROUND_UP(parts_of(cut).size, 256));
		stream.most_entries = GX_MAX(stream.most_entries, cut[1].entry - cut[0].entry);
	}
	stream.slots[0] = gx_scratch<uint8_t>(lane, 2 * slot);
	stream.slots[1] = stream.slots[0] + slot;
	return stream;
}

void
gx_stream_copy(const GxStream *stream, void *to, const void *from, size_t size)
{
	GxPaging *paging = gx_lane_paging(stream->lane);

	if (size > 0)
		GX_CUDA(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, paging->copier));
}

GxAdjacency
gx_stream_fetch(GxStream *stream, uint32_t chunk)
{
	const GxAdjacency *lists = stream->lists;
	const GxCut *cut = &stream->cuts[chunk];
	GxPaging *paging = gx_lane_paging(stream->lane);
	uint8_t *slot = stream->slots[stream->turn];
	Parts parts = parts_of(cut);
	GxTask *tasks = (GxTask *) (slot + parts.tasks);
	GxAdjacency copy = *lists;

	gx_stream_copy(stream, slot, lists->neighbours + parts.first_entry, parts.tasks);
	gx_stream_copy(stream, slot + parts.offsets, lists->offsets + cut->vertex,
				   parts.size - parts.offsets);
	for (int level = 0; level < GX_LEVELS; level++)
	{
		uint32_t count = cut[1].task[level] - cut[0].task[level];

		gx_stream_copy(stream, tasks + copy.level_start[level], lists->tasks + cut->task[level],
					   count * sizeof(GxTask));
		copy.level_start[level + 1] = copy.level_start[level] + count;
	}
	copy.neighbours = (const uint32_t *) slot - parts.first_entry;
	copy.offsets = (const uint32_t *) (slot + parts.offsets) - cut->vertex;
	copy.tasks = tasks;
	if (lists->spilled)
		gx_paged_note(stream->lane, lists->paged, parts.size);
	stream->turn ^= 1;
	GX_CUDA(cudaStreamSynchronize(paging->copier));
	gx_sync(stream->lane);
	return copy;
}
