/*
 * csr.cu
 *	  A stream of the GPU as a device for building the Level-CSR.
 */
#include "blob.cuh"
#include "graph/csr/csr.cuh"
#include "primitives.cuh"

#define FETCH_BYTES 4096
#define SHARE_BYTES ((size_t) 64 << 20)

#define SIFTED_ROWS 16
#define FILTER_BITS (32 * GX_STEP_THREADS)

static void *
gpu_scratch(GxCsrDevice *device, size_t size)
{
	return gx_scratch_bytes(gx_stream_of(device), size);
}

static size_t
gpu_mark(GxCsrDevice *device)
{
	return gx_scratch_mark(gx_stream_of(device));
}

static void
gpu_release(GxCsrDevice *device, size_t mark)
{
	gx_scratch_release(gx_stream_of(device), mark);
}

static size_t
gpu_room(GxCsrDevice *device)
{
	return gx_scratch_room(gx_stream_of(device));
}

static void *
gpu_resident(GxCsrDevice *device, GxDerived *into, size_t size, bool cold)
{
	return (cold ? gx_resident_cold_bytes : gx_resident_bytes)(gx_stream_of(device), into, size);
}

static uint32_t *
gpu_paged(GxCsrDevice *device, GxDerived *into, size_t size, GxAdjacency *adjacency)
{
	uint8_t *bytes;

	adjacency->paged = gx_paged_create(gx_stream_of(device), into, size, &bytes);
	adjacency->spilled = !gx_paged_fits(adjacency->paged);
	return (uint32_t *) bytes;
}

static void
gpu_zero(GxCsrDevice *device, void *memory, size_t size)
{
	gx_fill(gx_stream_of(device), memory, 0, size);
}

/* A copy from pageable memory blocks, so a long one is cut where a cancel can get in. */
static void
gpu_copy(GxCsrDevice *device, void *to, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size; done += SHARE_BYTES)
	{
		gx_check_cancel();
		gx_copy(gx_stream_of(device), (uint8_t *) to + done, (const uint8_t *) bytes + done,
				GX_MIN(SHARE_BYTES, size - done));
	}
}

static const void *
gpu_share(GxCsrDevice *device, const void *bytes, size_t size)
{
	void *copy = gpu_scratch(device, size);

	gpu_copy(device, copy, bytes, size);
	return copy;
}

static const uint64_t *
gpu_share_dead(GxCsr *csr, const GxCsrSource *source)
{
	return gx_cache_dead(gx_stream_of(csr->device), csr->job, &csr->segments[source->segment]);
}

static const GxPageMask *
gpu_share_mask(GxCsr *csr, const GxCsrSource *source)
{
	GxCsrDevice *device = csr->device;
	const GxPageMask *mask = source->mask;
	GxPageMask *shared = GX_NEW(GxPageMask, 1);

	*shared = *mask;
	shared->settled = mask->resident ? gx_cache_settled(gx_stream_of(device), csr->job, mask)
									 : (const GxSettledMask *) gpu_share(device, mask->settled,
																		 mask->settled->size);
	shared->recent = (const uint64_t *) gpu_share(device, mask->recent, gx_recent_size(mask));
	return (const GxPageMask *) gpu_share(device, shared, sizeof(GxPageMask));
}

static const void *
gpu_stash(GxCsrDevice *device, const void *bytes, size_t size)
{
	GxCsrGpu *gpu = (GxCsrGpu *) device;
	void *copy;

	if (!gpu->stashing)
		gpu->before_stashes = gx_staging_mark(gpu->stream);
	gpu->stashing = true;
	copy = gx_staging_bytes(gpu->stream, size);
	gx_copy(gpu->stream, copy, bytes, size);
	return copy;
}

/* The bounce buffers may lie among the stashes. */
static void
gpu_drop_stashes(GxCsrDevice *device)
{
	GxCsrGpu *gpu = (GxCsrGpu *) device;

	gx_sync(gpu->stream);
	gx_staging_release(gpu->stream, gpu->before_stashes);
	gpu->stashing = false;
	gpu->bounce = NULL;
}

/* A copy straight to pageable memory would block without seeing a cancel. */
static void
gpu_fetch(GxCsrDevice *device, void *to, const void *from, size_t size)
{
	GxCsrGpu *gpu = (GxCsrGpu *) device;
	size_t mark = gx_staging_mark(gpu->stream);
	uint8_t *staging = size <= FETCH_BYTES ? gpu->fetched : gx_staging<uint8_t>(gpu->stream, size);

	if (size > 0)
		gx_copy(gpu->stream, staging, from, size);
	gx_sync(gpu->stream);
	if (size > 0)
		memcpy(to, staging, size);
	gx_staging_release(gpu->stream, mark);
}

/* Makes a block's Bloom filter of a mask's recent pages, with one hash: their low bits. */
static __device__ void
filter_recent(const GxPageMask *mask, uint32_t *filter)
{
	filter[threadIdx.x] = 0;
	__syncthreads();
	for (uint32_t place = threadIdx.x; place < mask->nrecent; place += GX_STEP_THREADS)
	{
		uint32_t bit = (uint32_t) *gx_recent_page(mask, place) % FILTER_BITS;

		atomicOr(&filter[bit / 32], 1u << bit % 32);
	}
	__syncthreads();
}

static __device__ bool
is_hidden(const GxGatherChanges &work, const uint32_t *filter, uint32_t item, GxTid tid)
{
	uint32_t bit = GX_TID_BLOCK(tid) % FILTER_BITS;

	if (work.dead != NULL && gx_bit_test(work.dead, work.scan.first + item))
		return true;
	if ((filter[bit / 32] >> bit % 32 & 1) != 0)
		return gx_page_mask_test(work.mask, tid) != GX_VISIBLE;
	return gx_settled_test(work.mask->settled, tid) != GX_VISIBLE;
}

/*
 * gx_step_gather_changes for the rows that a mask hides, which are few. A thread owns several rows
 * and tests them all first, so that its warp takes the long way of a hidden row once or twice, and
 * not in most rounds. Bound by the scattered reads of the mask.
 */
static __global__ void
gather_hidden(const __grid_constant__ GxGatherChanges work, uint32_t items)
{
	uint32_t first = blockIdx.x * GX_STEP_THREADS * SIFTED_ROWS + threadIdx.x;
	__shared__ uint32_t filter[FILTER_BITS / 32];
	GxTid tids[SIFTED_ROWS];
	uint32_t hidden = 0;

	filter_recent(work.mask, filter);
#pragma unroll
	for (uint32_t i = 0; i < SIFTED_ROWS; i++)
		tids[i] = gx_graph_row(&work.scan.rows,
							   work.scan.first + GX_MIN(first + i * GX_STEP_THREADS, items - 1))
					  .tid;
#pragma unroll
	for (uint32_t i = 0; i < SIFTED_ROWS; i++)
	{
		uint32_t item = first + i * GX_STEP_THREADS;

		if (item < items && is_hidden(work, filter, item, tids[i]))
			hidden |= 1u << i;
	}
	for (; hidden != 0; hidden &= hidden - 1)
	{
		uint32_t item = first + gx_lowest_bit(hidden) * GX_STEP_THREADS;

		gx_step_gather_changes(&work, item, item + 1);
	}
}

static void
gpu_run(GxCsrDevice *device, GxCsrStep step, const void *arguments, uint32_t items)
{
	const GxGatherChanges *work = (const GxGatherChanges *) arguments;

	if (step == GX_STEP_gather_changes && !work->adds && work->mask != NULL)
	{
		gx_launch(gx_stream_of(device), gather_hidden,
				  GX_CEIL_DIV((uint64_t) items, GX_STEP_THREADS * SIFTED_ROWS), GX_STEP_THREADS, 0,
				  *work, items);
		return;
	}
	switch (step)
	{
		GX_STEPS(GX_LAUNCH_STEP)
	}
}

static void
gpu_sort(GxCsrDevice *device, uint64_t *keys, uint32_t count, int bits)
{
	gx_sort(gx_stream_of(device), keys, count, bits);
}

static void
gpu_scan(GxCsrDevice *device, uint32_t *values, uint64_t count)
{
	gx_exclusive_sum(gx_stream_of(device), values, values, count);
}

GxCsrDevice *
gx_csr_gpu(GxCudaStream *stream)
{
	GxCsrGpu *gpu = GX_NEW_ZERO(GxCsrGpu, 1);
	GxCsrDevice *device = &gpu->device;

	gpu->stream = stream;
	gpu->fetched = gx_staging<uint8_t>(stream, FETCH_BYTES);
	device->gpu = true;
	device->scratch = gpu_scratch;
	device->mark = gpu_mark;
	device->release = gpu_release;
	device->room = gpu_room;
	device->resident = gpu_resident;
	device->paged = gpu_paged;
	device->zero = gpu_zero;
	device->copy = gpu_copy;
	device->share = gpu_share;
	device->stash = gpu_stash;
	device->drop_stashes = gpu_drop_stashes;
	device->fetch = gpu_fetch;
	device->run = gpu_run;
	device->share_dead = gpu_share_dead;
	device->share_mask = gpu_share_mask;
	device->open_rows = gx_open_rows_gpu;
	device->run_rows = gx_run_rows_gpu;
	device->sort = gpu_sort;
	device->scan = gpu_scan;
	return device;
}
