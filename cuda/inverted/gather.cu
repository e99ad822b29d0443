/*
 * gather.cu
 *	  Copies the lists that a slice's searches need into scratch.
 *
 * Searches seek in their lists many times, with small reads that depend on each other, which the
 * bus serves badly. Gathered, each byte crosses it once, in a long run; or not at all, if its
 * partition has migrated.
 *
 * A warp copies a run, 16 bytes to a lane. Bound by the bus.
 */
#include <algorithm>

#include "inverted/gather.cuh"

#define THREADS 256
#define ALIGNMENT 32
#define RUN_SIZE 4096
#define CUT_GRAIN 1024

GX_STATIC_ASSERT(RUN_SIZE <= GX_PARTITION_OVERLAP);

/* Bytes to copy. All three are multiples of ALIGNMENT. */
struct Run
{
	uint64_t from;
	uint64_t to;
	uint64_t size;
};

/* The part of a list that holds a slice's rows. */
struct Cut
{
	uint32_t first_block;
	uint32_t nblocks;
	uint32_t count;
	uint32_t first_row;
	uint32_t last_row;
	uint64_t begin; /* of the blocks' bytes */
	uint64_t end;
};

struct Gathering
{
	const GxInvDemand *demand;
	const GxInvSlice *slice;
	Cut *cuts;
	GxBuffer runs;
	uint64_t size;
	uint64_t *active;
};

static __global__ void
copy_runs(GxPagedView bytes, const Run *runs, uint64_t count, uint8_t *out)
{
	uint64_t number = ((uint64_t) blockIdx.x * THREADS + threadIdx.x) / GX_WARP;

	if (number >= count)
		return;

	Run run = runs[number];
	const uint4 *__restrict__ from = (const uint4 *) bytes.at(run.from);
	uint4 *__restrict__ to = (uint4 *) (out + run.to);

#pragma unroll
	for (uint32_t i = 0; i < RUN_SIZE / sizeof(uint4); i += GX_WARP)
		if ((i + threadIdx.x % GX_WARP) * sizeof(uint4) < run.size)
			to[i + threadIdx.x % GX_WARP] = __ldg(&from[i + threadIdx.x % GX_WARP]);
}

static Cut
cut_list(const GxInvSlice *slice, GxInvEntry entry)
{
	if (entry.rows == 0)
		return {};
	if (entry.rows <= GX_INV_BLOCK_ROWS)
		return {0,
				0,
				entry.rows,
				0,
				0,
				gx_inv_shape(entry.place).offset,
				gx_inv_block_end(entry.place)};

	const GxInvBlock *blocks = gx_inv_host_blocks(slice->reader, entry);
	const GxInvBlock *all = blocks + gx_inv_list_blocks(entry.rows);
	const GxInvBlock *first = std::partition_point(
		blocks, all, [=](const GxInvBlock &block) { return block.last_row < slice->first_row; });
	const GxInvBlock *end = std::partition_point(
		first, all, [=](const GxInvBlock &block) { return block.first_row < slice->end_row; });
	uint32_t before = (uint32_t) (first - blocks);
	uint32_t nblocks = (uint32_t) (end - first);

	if (nblocks == 0)
		return {};
	return {before,
			nblocks,
			GX_MIN(nblocks * GX_INV_BLOCK_ROWS, entry.rows - before * GX_INV_BLOCK_ROWS),
			first->first_row,
			end[-1].last_row,
			gx_inv_shape(first->place).offset,
			gx_inv_block_end(end[-1].place)};
}

static void
cut_lists(void *arg, uint64_t begin, uint64_t end, int thread)
{
	Gathering *gathering = (Gathering *) arg;

	for (uint64_t d = begin; d < end; d++)
		gathering->cuts[d] = cut_list(gathering->slice, gathering->demand->entries[d]);
}

/* Plans a copy, and returns where the bytes at begin will be. */
static uint64_t
add_runs(Gathering *gathering, uint64_t begin, uint64_t end)
{
	uint64_t place = gathering->size + begin % ALIGNMENT;

	end = GX_ROUND_UP(end, ALIGNMENT);
	for (uint64_t from = begin - begin % ALIGNMENT, next; from < end; from = next)
	{
		next = GX_MIN((from | (RUN_SIZE - 1)) + 1, end);
		*(Run *) gx_buffer_extend(&gathering->runs, sizeof(Run)) = {from, gathering->size,
																	next - from};
		gathering->size += next - from;
		gathering->active[from >> GX_PARTITION_SHIFT] += next - from;
	}
	return place;
}

/* Plans the copies of a list: its skip entries, the one that spans it, and its blocks. */
static void
plan_list(Gathering *gathering, GxInvEntry entry, const Cut *cut, uint64_t *table, uint64_t *blocks)
{
	if (cut->nblocks > 0)
	{
		uint64_t first = entry.place + cut->first_block * sizeof(GxInvBlock);
		uint64_t whole = entry.place + gx_inv_list_blocks(entry.rows) * sizeof(GxInvBlock);

		*table = add_runs(gathering, first, first + cut->nblocks * sizeof(GxInvBlock));
		add_runs(gathering, whole, whole + sizeof(GxInvBlock));
	}
	*blocks = add_runs(gathering, cut->begin, cut->end);
}

static GxInvList
gathered_list(GxInvEntry entry, const Cut *cut, const uint8_t *table, const uint8_t *blocks)
{
	if (cut->nblocks == 0)
		return {blocks - cut->begin, nullptr, entry.place, cut->count, 0};
	return {blocks - cut->begin, (const GxInvBlock *) table, cut->first_row, cut->count,
			(float) cut->count / GX_INV_BLOCK_ROWS / (float) (cut->last_row - cut->first_row + 1)};
}

static uint8_t *
take(GxCudaStream *stream, GxInvArea *area, size_t size)
{
	if (size > area->size)
		return gx_scratch<uint8_t>(stream, size);
	*area = {area->bytes + size, area->size - size};
	return area->bytes - size;
}

GxInvDeviceSegment
gx_inv_gather(GxUpload *upload, GxInvPass *pass, const GxInvDemand *demand, GxInvArea *area)
{
	GxCudaStream *stream = upload->stream;
	const GxInvSlice *slice = &pass->slices[pass->nslices];
	uint32_t count = demand->distinct->count;
	uint64_t(*places)[2] = (uint64_t(*)[2]) GX_NEW_ZERO(uint64_t, 2 * (size_t) count);
	Gathering gathering = {demand, slice, GX_NEW(Cut, count)};

	gathering.active = gx_inv_new_activity(slice->reader);
	gx_buffer_init(&gathering.runs);
	gx_parallel_for(count, CUT_GRAIN, cut_lists, &gathering);
	for (uint32_t d = 0; d < count; d++)
		plan_list(&gathering, demand->entries[d], &gathering.cuts[d], &places[d][0], &places[d][1]);
	gx_inv_add_activity(demand, slice, gathering.active);

	GxPagedView bytes =
		gx_paged_prepare(stream, pass->job->cached[slice->segment]->paged, gathering.active);
	GxInvDeviceSegment segment = gx_inv_add_slice(stream, pass, bytes);
	uint8_t *out = take(stream, area, gathering.size + GX_BLOB_SLACK);
	GxInvList *lists = gx_upload_room(upload, count, &segment.gathered);
	size_t nruns = gathering.runs.sink.size / sizeof(Run);

	for (uint32_t d = 0; d < count; d++)
		lists[d] = gathered_list(demand->entries[d], &gathering.cuts[d], out + places[d][0],
								 out + places[d][1]);
	segment.distinct = demand->distinct->uploaded;

	/* The kernel reads each run once, so they stay in staging. */
	Run *runs = gx_staging<Run>(stream, nruns);

	std::copy_n((const Run *) gathering.runs.bytes, nruns, runs);
	gx_launch(stream, copy_runs, GX_CEIL_DIV(nruns * GX_WARP, THREADS), THREADS, 0, bytes, runs,
			  nruns, out);
	gx_free(gathering.runs.bytes);
	gx_free(gathering.active);
	gx_free(gathering.cuts);
	gx_free(places);
	return segment;
}
