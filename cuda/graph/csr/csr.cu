/*
 * csr.cu
 *	  A lane of the GPU as a device for building the Level-CSR and counting on it.
 */
#include "graph/count/count.cuh"
#include "graph/csr/csr.cuh"
#include "primitives.cuh"

#define STEP_THREADS 256
#define FETCH_BYTES 4096
#define SHARE_BYTES ((size_t) 64 << 20)

static void *
gpu_scratch(GxCsrDevice *device, size_t size)
{
	return gx_scratch_bytes(gx_lane_of(device), size);
}

static size_t
gpu_mark(GxCsrDevice *device)
{
	return gx_scratch_mark(gx_lane_of(device));
}

static void
gpu_release(GxCsrDevice *device, size_t mark)
{
	gx_scratch_release(gx_lane_of(device), mark);
}

static size_t
gpu_room(GxCsrDevice *device)
{
	return gx_scratch_room(gx_lane_of(device));
}

static void *
gpu_resident(GxCsrDevice *device, GxDerived *into, size_t size, bool cold)
{
	return (cold ? gx_resident_cold_bytes : gx_resident_bytes)(gx_lane_of(device), into, size);
}

static uint32_t *
gpu_paged(GxCsrDevice *device, GxDerived *into, size_t size, GxAdjacency *adjacency)
{
	uint8_t *bytes;

	adjacency->paged = gx_paged_create(gx_lane_of(device), into, size, &bytes);
	adjacency->spilled = !gx_paged_fits(adjacency->paged);
	return (uint32_t *) bytes;
}

static void
gpu_zero(GxCsrDevice *device, void *memory, size_t size)
{
	gx_fill(gx_lane_of(device), memory, 0, size);
}

/* A copy from pageable memory blocks, so a long one is cut where a cancel can get in. */
static const void *
gpu_share(GxCsrDevice *device, const void *bytes, size_t size)
{
	uint8_t *copy = (uint8_t *) gpu_scratch(device, size);

	for (size_t done = 0; done < size; done += SHARE_BYTES)
	{
		gx_check_cancel();
		gx_copy(gx_lane_of(device), copy + done, (const uint8_t *) bytes + done,
				GX_MIN(SHARE_BYTES, size - done));
	}
	return copy;
}

static const void *
gpu_stash(GxCsrDevice *device, const void *bytes, size_t size)
{
	GxCsrGpu *gpu = (GxCsrGpu *) device;
	void *copy;

	if (!gpu->stashing)
		gpu->before_stashes = gx_staging_mark(gpu->lane);
	gpu->stashing = true;
	copy = gx_staging_bytes(gpu->lane, size);
	gx_copy(gpu->lane, copy, bytes, size);
	return copy;
}

/* The ferries may lie among the stashes. */
static void
gpu_drop_stashes(GxCsrDevice *device)
{
	GxCsrGpu *gpu = (GxCsrGpu *) device;

	gx_sync(gpu->lane);
	gx_staging_release(gpu->lane, gpu->before_stashes);
	gpu->stashing = false;
	gpu->ferries = NULL;
}

/* A copy straight to pageable memory would block without seeing a cancel. */
static void
gpu_fetch(GxCsrDevice *device, void *to, const void *from, size_t size)
{
	GxCsrGpu *gpu = (GxCsrGpu *) device;
	uint8_t *staging = size <= FETCH_BYTES ? gpu->fetched : gx_staging<uint8_t>(gpu->lane, size);

	if (size > 0)
		gx_copy(gpu->lane, staging, from, size);
	gx_sync(gpu->lane);
	if (size > 0)
		memcpy(to, staging, size);
}

/* A thread owns one item. Steps are bound by memory: streams, or look-ups of ids and changes. */
template <typename Arguments, void (*Step)(const Arguments *, uint32_t, uint32_t)>
static __global__ void
step_kernel(const Arguments arguments, uint32_t items)
{
	uint32_t item = blockIdx.x * STEP_THREADS + threadIdx.x;

	if (item < items)
		Step(&arguments, item, item + 1);
}

#define LAUNCH_STEP(name, Arguments)                                                               \
	case GX_STEP_##name:                                                                           \
		gx_launch(gx_lane_of(device), step_kernel<Arguments, gx_step_##name>,                      \
				  GX_CEIL_DIV((uint64_t) items, STEP_THREADS), STEP_THREADS, 0,                    \
				  *(const Arguments *) arguments, items);                                          \
		break;

static void
gpu_run(GxCsrDevice *device, GxCsrStep step, const void *arguments, uint32_t items)
{
	switch (step)
	{
		GX_STEPS(LAUNCH_STEP)
	}
}

static void
gpu_sort(GxCsrDevice *device, uint64_t *keys, uint32_t count, int bits)
{
	gx_sort(gx_lane_of(device), keys, count, bits);
}

static void
gpu_scan(GxCsrDevice *device, uint32_t *values, uint64_t count)
{
	gx_exclusive_sum(gx_lane_of(device), values, values, count);
}

static uint64_t
gpu_count_cliques(GxCsrDevice *device, const GxCliqueCount *work)
{
	return gx_count_cliques_gpu(device, gx_lane_of(device), *work);
}

static void
gpu_count_books(GxCsrDevice *device, GxCliqueCount *triangles, GxBookCount *books)
{
	gx_count_books_gpu(device, gx_lane_of(device), triangles, books);
}

static void
gpu_count_wedges(GxCsrDevice *device, const GxWedgeCount *work)
{
	gx_count_wedges_gpu(gx_lane_of(device), work);
}

GxCsrDevice *
gx_csr_gpu(GxLane *lane)
{
	GxCsrGpu *gpu = GX_NEW_ZERO(GxCsrGpu, 1);
	GxCsrDevice *device = &gpu->device;

	gpu->lane = lane;
	gpu->fetched = gx_staging<uint8_t>(lane, FETCH_BYTES);
	device->gpu = true;
	device->scratch = gpu_scratch;
	device->mark = gpu_mark;
	device->release = gpu_release;
	device->room = gpu_room;
	device->resident = gpu_resident;
	device->paged = gpu_paged;
	device->zero = gpu_zero;
	device->share = gpu_share;
	device->stash = gpu_stash;
	device->drop_stashes = gpu_drop_stashes;
	device->fetch = gpu_fetch;
	device->run = gpu_run;
	device->open_rows = gx_open_rows_gpu;
	device->run_rows = gx_run_rows_gpu;
	device->sort = gpu_sort;
	device->scan = gpu_scan;
	device->count_cliques = gpu_count_cliques;
	device->count_books = gpu_count_books;
	device->count_wedges = gpu_count_wedges;
	return device;
}
