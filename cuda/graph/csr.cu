/*
 * csr.cu
 *	  A lane of the GPU as a device for building the Level-CSR and counting on it.
 */
#include "graph/count.cuh"
#include "primitives.cuh"

#define STEP_THREADS 256
#define FETCH_BYTES 4096

/* A copy from pageable memory blocks, so a long one is cut where a cancel can get in. */
#define UPLOAD_BYTES ((size_t) 64 << 20)

/* A relation stays on the device, for later adjacencies and patches, up to this part of the limit.
 */
#define SEGMENT_SHARE 8

struct GpuDevice
{
	GxCsrDevice device;
	GxLane *lane;
	uint8_t *fetched; /* staging */
};

static GxLane *
lane_of(GxCsrDevice *device)
{
	return ((GpuDevice *) device)->lane;
}

static void *
gpu_scratch(GxCsrDevice *device, size_t size)
{
	return gx_scratch_bytes(lane_of(device), size);
}

static size_t
gpu_mark(GxCsrDevice *device)
{
	return gx_scratch_mark(lane_of(device));
}

static void
gpu_release(GxCsrDevice *device, size_t mark)
{
	gx_scratch_release(lane_of(device), mark);
}

static size_t
gpu_room(GxCsrDevice *device)
{
	return gx_scratch_room(lane_of(device));
}

static void *
gpu_resident(GxCsrDevice *device, GxDerived *into, size_t size, bool cold)
{
	return (cold ? gx_resident_cold_bytes : gx_resident_bytes)(lane_of(device), into, size);
}

static uint32_t *
gpu_paged(GxCsrDevice *device, GxDerived *into, size_t size, GxAdjacency *adjacency)
{
	uint8_t *bytes;

	adjacency->paged = gx_paged_create(lane_of(device), into, size, &bytes);
	adjacency->spilled = !gx_paged_fits(adjacency->paged);
	return (uint32_t *) bytes;
}

static void
gpu_zero(GxCsrDevice *device, void *memory, size_t size)
{
	gx_fill(lane_of(device), memory, 0, size);
}

static const void *
upload(GxLane *lane, void *to, const void *from, size_t size)
{
	for (size_t done = 0; done < size; done += UPLOAD_BYTES)
	{
		gx_check_cancel();
		gx_copy(lane, (uint8_t *) to + done, (const uint8_t *) from + done,
				GX_MIN(UPLOAD_BYTES, size - done));
	}
	return to;
}

static const void *
gpu_share(GxCsrDevice *device, const void *bytes, size_t size)
{
	return upload(lane_of(device), gpu_scratch(device, size), bytes, size);
}

/* A copy straight to pageable memory would block without seeing a cancel. */
static void
gpu_fetch(GxCsrDevice *device, void *to, const void *from, size_t size)
{
	GpuDevice *gpu = (GpuDevice *) device;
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
		gx_launch(lane_of(device), step_kernel<Arguments, gx_step_##name>,                         \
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

/* Copies a segment into a derived structure, or with none into scratch. */
static GxGraphRows
upload_rows(GxCsr *csr, int segment, GxDerived *into)
{
	GxLane *lane = lane_of(csr->device);
	GxGraphRows rows = gx_graph_rows(csr->job, &csr->keys, segment);
	auto copy = [=](const void *from, size_t size)
	{
		return upload(
			lane, into == NULL ? gx_scratch_bytes(lane, size) : gx_resident_bytes(lane, into, size),
			from, size);
	};

	if (rows.keys != NULL)
		rows.keys = (const GxKey *) copy(rows.keys, rows.footer.strings * sizeof(GxKey));
	rows.bytes =
		(const uint8_t *) copy(rows.bytes, csr->job->segments[segment].data.size + GX_BLOB_SLACK);
	return rows;
}

struct Keeping
{
	GxCsr *csr;
	int segment;
};

static void *
keep_rows(GxDerived *into, void *arg)
{
	const Keeping *work = (const Keeping *) arg;
	GxGraphRows *rows = (GxGraphRows *) gx_derived_alloc(into, sizeof(GxGraphRows));

	*rows = upload_rows(work->csr, work->segment, into);
	gx_sync(lane_of(work->csr->device));
	return rows;
}

static GxGraphRows
find_rows(GxCsr *csr, const GxCsrSource *source)
{
	int segment = source->segment;
	uint64_t bytes = 0;

	for (const GxCsrSource *other = csr->sources; other < csr->sources + csr->nsources; other++)
		if (other->relation == source->relation)
			bytes += csr->job->segments[other->segment].data.size;
	if (bytes > gx_gpu_usage().limit / SEGMENT_SHARE)
		return upload_rows(csr, segment, NULL);

	GxId *ids = GX_NEW(GxId, csr->keys.count);
	GxDerivedKey key = {"graph rows", ids, gx_graph_keys_origins(&csr->keys, segment, ids)};
	Keeping work = {csr, segment};

	return *(const GxGraphRows *) gx_derive(csr->job, &key, keep_rows, &work);
}

static void
gpu_run_rows(GxCsr *csr, const GxCsrSource *source, GxCsrStep step, GxRowScan *scan)
{
	size_t mark = gpu_mark(csr->device);

	scan->rows = find_rows(csr, source);
	gpu_run(csr->device, step, scan, source->rows);
	gpu_release(csr->device, mark);
}

static void
gpu_sort(GxCsrDevice *device, uint64_t *keys, uint32_t count, int bits)
{
	gx_sort(lane_of(device), keys, count, bits);
}

static void
gpu_scan(GxCsrDevice *device, uint32_t *values, uint64_t count)
{
	gx_exclusive_sum(lane_of(device), values, values, count);
}

static uint64_t
gpu_count_cliques(GxCsrDevice *device, const GxCliqueCount *work)
{
	return gx_count_cliques_gpu(device, lane_of(device), *work);
}

static void
gpu_count_wedges(GxCsrDevice *device, const GxWedgeCount *work)
{
	gx_count_wedges_gpu(lane_of(device), work);
}

GxCsrDevice *
gx_csr_gpu(GxLane *lane)
{
	GpuDevice *gpu = GX_NEW_ZERO(GpuDevice, 1);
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
	device->fetch = gpu_fetch;
	device->run = gpu_run;
	device->run_rows = gpu_run_rows;
	device->sort = gpu_sort;
	device->scan = gpu_scan;
	device->count_cliques = gpu_count_cliques;
	device->count_wedges = gpu_count_wedges;
	return device;
}
