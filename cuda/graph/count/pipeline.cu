/*
 * pipeline.cu
 *	  Cuts an adjacency into chunks, and copies them to the device in turn.
 *
 * A thread owns a cut between chunks, or a vertex whose tasks it writes. The copies across the bus
 * take the time.
 */
#include "graph/count/pipeline.cuh"
#include "memory.cuh"

#define CUT_THREADS 64
#define TASK_THREADS 256

/* Longer copies are no faster, and delay the first launch. */
#define MAX_CHUNK_BYTES ((size_t) 32 << 20)

/* What a vertex adds to a chunk beside its entries: an offset and a task. */
#define VERTEX_WORDS 3

/* With less scratch than this part of the lists, it is better to have some in host memory. */
#define MAX_PASSES 64

/* No count has a use for more than so many times the size of the lists. */
#define MOST_COPIES 3

/* What aligning the arrays that share a budget can add. */
#define PADDING_BYTES 4096

/* Rounding down also lets a count like the last one find its scratch again. */
size_t
gx_pipeline_reserve(GxCudaStream *stream, const GxAdjacency *lists)
{
	size_t bytes = (lists->entries + (size_t) lists->vertices) * sizeof(uint32_t);
	size_t spare = GX_MIN(gx_scratch_utmost(stream) / 8 * 7, MOST_COPIES * bytes);
	size_t size = GX_MAX(spare, bytes / MAX_PASSES + 2 * PADDING_BYTES);

	if (size > GX_DEVICE_PAGE)
		size -= size % GX_DEVICE_PAGE;
	gx_scratch_reserve(stream, size);
	return size - PADDING_BYTES;
}

bool
gx_pipeline_wanted(GxCudaStream *stream, const GxAdjacency *lists)
{
	if (gx_stream_paging(stream)->mode != GX_ACCESS_ZERO_COPY)
		return lists->spilled && lists->entries > 0;
	gx_paged_prepare(stream, lists->paged, NULL);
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
	size_t cursors; /* by level, while the tasks are written */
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
	parts.cursors = parts.offsets + (cut[1].vertex - cut[0].vertex + 1) * sizeof(uint32_t);
	parts.size = parts.cursors + GX_LEVELS * sizeof(uint32_t);
	return parts;
}

GxPipeline
gx_pipeline_open(GxCudaStream *stream, const GxAdjacency *lists, size_t chunk_bytes)
{
	uint64_t chunk_words = GX_MIN(chunk_bytes, MAX_CHUNK_BYTES) / sizeof(uint32_t);
	uint64_t words = lists->entries + (uint64_t) VERTEX_WORDS * lists->vertices;
	uint32_t chunks = (uint32_t) GX_CEIL_DIV(words, chunk_words);
	GxCut *cuts = gx_staging<GxCut>(stream, chunks + 1);
	GxPipeline pipeline = {stream, lists, cuts, chunks};
	size_t slot = 0;

	gx_launch(stream, cut_kernel, GX_CEIL_DIV(chunks + 1, CUT_THREADS), CUT_THREADS, 0, *lists,
			  chunk_words, cuts, chunks + 1);
	gx_sync(stream);
	for (const GxCut *cut = cuts; cut < cuts + chunks; cut++)
	{
		slot = GX_MAX(slot, GX_ROUND_UP(parts_of(cut).size, 256));
		pipeline.most_entries = GX_MAX(pipeline.most_entries, cut[1].entry - cut[0].entry);
	}
	pipeline.bytes = 2 * slot;
	pipeline.slots[0] = gx_scratch<uint8_t>(stream, pipeline.bytes);
	pipeline.slots[1] = pipeline.slots[0] + slot;
	return pipeline;
}

void
gx_pipeline_copy(const GxPipeline *pipeline, void *to, const void *from, size_t size)
{
	GxPaging *paging = gx_stream_paging(pipeline->stream);

	if (size > 0)
		gx_paging_copy(paging, to, from, size);
}

/* Only the block level's tasks are copied. They are few, and their order matters. */
void
gx_pipeline_send(const GxPipeline *pipeline, uint32_t chunk)
{
	const GxAdjacency *lists = pipeline->lists;
	const GxCut *cut = &pipeline->cuts[chunk];
	uint8_t *slot = pipeline->slots[chunk % 2];
	Parts parts = parts_of(cut);
	size_t tasks = (cut[1].task[GX_LEVEL_BLOCK] - cut[0].task[GX_LEVEL_BLOCK]) * sizeof(GxTask);

	gx_pipeline_copy(pipeline, slot, lists->neighbours + parts.first_entry, parts.tasks);
	gx_pipeline_copy(pipeline, slot + parts.tasks, lists->tasks + cut->task[GX_LEVEL_BLOCK], tasks);
	gx_pipeline_copy(pipeline, slot + parts.offsets, lists->offsets + cut->vertex,
					 parts.cursors - parts.offsets);
	if (lists->spilled)
		gx_paged_note(pipeline->stream, lists->paged, parts.tasks + tasks);
}

void
gx_pipeline_receive(const GxPipeline *pipeline)
{
	GX_CUDA(cudaStreamSynchronize(gx_stream_paging(pipeline->stream)->copier));
	gx_sync(pipeline->stream);
}

/*
 * Writes the tasks of the lower levels, in any order. A thread owns a vertex, and a warp takes the
 * places of each level's tasks at once. Bound by the launch.
 */
static __global__ void
short_tasks_kernel(const GxAdjacency lists, GxStretch vertices, GxTask *tasks, uint32_t *cursors)
{
	uint32_t vertex = vertices.begin + blockIdx.x * TASK_THREADS + threadIdx.x;
	uint32_t degree = vertex < vertices.end ? gx_degree(&lists, vertex) : 0;
	uint32_t lane = threadIdx.x % GX_WARP;

#pragma unroll
	for (int level = GX_LEVEL_WARP; level < GX_LEVELS; level++)
	{
		bool belongs = degree > 0 && gx_level_of(degree) == level;
		uint32_t peers = __ballot_sync(GX_ALL_LANES, belongs);
		uint32_t first = lane == 0 && peers != 0 ? atomicAdd(&cursors[level], __popc(peers)) : 0;

		first = lists.level_start[level] + __shfl_sync(GX_ALL_LANES, first, 0);
		if (belongs)
			tasks[first + __popc(peers & ((1u << lane) - 1))] = {vertex, lists.offsets[vertex]};
	}
}

GxAdjacency
gx_pipeline_chunk(const GxPipeline *pipeline, uint32_t chunk)
{
	const GxCut *cut = &pipeline->cuts[chunk];
	uint8_t *slot = pipeline->slots[chunk % 2];
	Parts parts = parts_of(cut);
	GxTask *tasks = (GxTask *) (slot + parts.tasks);
	GxAdjacency lists = *pipeline->lists;

	lists.neighbours = (const uint32_t *) slot - parts.first_entry;
	lists.offsets = (const uint32_t *) (slot + parts.offsets) - cut->vertex;
	lists.tasks = tasks;
	for (int level = 0; level < GX_LEVELS; level++)
		lists.level_start[level + 1] =
			lists.level_start[level] + cut[1].task[level] - cut[0].task[level];
	gx_fill(pipeline->stream, slot + parts.cursors, 0, parts.size - parts.cursors);
	gx_launch(pipeline->stream, short_tasks_kernel,
			  GX_CEIL_DIV(cut[1].vertex - cut[0].vertex, TASK_THREADS), TASK_THREADS, 0, lists,
			  GxStretch{cut[0].vertex, cut[1].vertex}, tasks, (uint32_t *) (slot + parts.cursors));
	return lists;
}
