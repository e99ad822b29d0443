/*
 * memory.cu
 *	  Opens the GPU, and keeps its memory under gpu_index.memory_limit.
 */
#include <pthread.h>

#include <utility>
#include <stdio.h>

#include "core/clock.h"
#include "memory.cuh"

/* Idle streams keep their working memory this long. */
#define STREAM_LINGER (10 * GX_SECOND)

static struct
{
	pthread_mutex_t lock;
	uint64_t card;		/* 0 if no GPU is open */
	uint64_t setting;	/* the limit asked for */
	uint64_t available; /* what other processes have left to this one */
	uint64_t used;
	uint64_t lasting; /* the part of used that is not scratch */
	uint64_t frames;  /* the part of lasting that is frames */
	uint64_t peak;
	int ordinal;
} memory = {PTHREAD_MUTEX_INITIALIZER};

/*
 * Freed blocks of structures, by size, that wait for reuse and still count as used. Each new
 * segment of a pending log needs a few, and cudaFree would stall every stream.
 */
#define SMALLEST_BLOCK ((size_t) 512)
#define SPARE_CLASSES 11
#define SPARE_SLOTS 1024

static struct
{
	uint8_t *blocks[SPARE_CLASSES][SPARE_SLOTS];
	int counts[SPARE_CLASSES];
	uint64_t bytes;
	int64_t taken_at; /* when one was last asked for */
} spare;

/*
 * Likewise, a few larger ones until the next tidying. A snapshot's copy of an adjacency replaces
 * the one before, and needs blocks of the same sizes.
 */
#define LARGE_SPARES 16

static GxBlock large_spares[LARGE_SPARES];

cudaDeviceProp gx_gpu_properties;

void
gx_cuda_check(cudaError_t status, const char *call)
{
	if (status == cudaSuccess)
		return;

	/* The thread keeps its last error, and CUB would report it as a later job's. */
	cudaGetLastError();
	gx_fail(GX_ERROR_DEVICE, "%s in %s", cudaGetErrorString(status), call);
}

void
gx_gpu_attach(void)
{
	cudaSetDevice(memory.ordinal);
}

/* Looks at how much of the card other processes have taken. */
static void
measure_available(void)
{
	size_t unused;
	size_t card;

	if (cudaMemGetInfo(&unused, &card) != cudaSuccess)
		return;
	pthread_mutex_lock(&memory.lock);
	memory.card = card;
	memory.available = memory.used + unused - GX_MIN(unused, (size_t) 64 << 20);
	pthread_mutex_unlock(&memory.lock);
}

/* Writes through its argument. One thread; it shows that kernels run on this GPU. */
static __global__ void
touch(int *target)
{
	if (target != nullptr)
		*target = 1;
}

static cudaError_t
run_touch(int *target)
{
	cudaLaunchConfig_t config = {};
	cudaError_t status;

	config.gridDim = config.blockDim = dim3(1);
	status = cudaLaunchKernelEx(&config, touch, target);
	return status != cudaSuccess ? status : cudaStreamSynchronize(config.stream);
}

bool
gx_gpu_open(int ordinal, char text[GX_GPU_TEXT])
{
	cudaError_t status;

	memory.ordinal = ordinal;
	if ((status = cudaSetDevice(ordinal)) != cudaSuccess ||
		(status = cudaGetDeviceProperties(&gx_gpu_properties, ordinal)) != cudaSuccess ||
		(status = run_touch(nullptr)) != cudaSuccess)
	{
		snprintf(text, GX_GPU_TEXT, "%s", cudaGetErrorString(status));
		return false;
	}
	snprintf(text, GX_GPU_TEXT, "%.*s", GX_GPU_TEXT - 1, gx_gpu_properties.name);
	measure_available();
	gx_gpu_set_limit(0);
	return true;
}

const char *
gx_gpu_fault(void)
{
	return cudaGetErrorString(run_touch((int *) sizeof(int)));
}

void
gx_gpu_set_limit(uint64_t bytes)
{
	pthread_mutex_lock(&memory.lock);
	bytes = bytes != 0 ? bytes : memory.card / 4 * 3;
	if (bytes != memory.setting || memory.peak > bytes)
		memory.peak = memory.used;
	memory.setting = bytes;
	pthread_mutex_unlock(&memory.lock);
}

static uint64_t
limit_now(void)
{
	return GX_MIN(memory.setting, memory.available);
}

/* The most lasting memory that there may be after an allocation for this use. */
static uint64_t
share_of(GxUse use)
{
	return limit_now() / 100 * (use == GX_USE_SCRATCH ? 100 : use == GX_USE_STRUCTURE ? 80 : 70);
}

GxGpuUsage
gx_gpu_usage(void)
{
	GxGpuUsage usage;

	pthread_mutex_lock(&memory.lock);
	usage.limit = limit_now();
	usage.used = memory.used;
	usage.peak = memory.peak;
	usage.frames = memory.frames;
	usage.room = share_of(GX_USE_BULK) - GX_MIN(share_of(GX_USE_BULK), memory.lasting);
	pthread_mutex_unlock(&memory.lock);
	return usage;
}

size_t
gx_memory_free(void)
{
	GxGpuUsage usage = gx_gpu_usage();

	return usage.limit - GX_MIN(usage.limit, usage.used);
}

enum Verdict
{
	GRANTED,
	OVER_LIMIT,
	OVER_SHARE,
	HOPELESS
};

static Verdict
reserve(size_t size, GxUse use)
{
	size_t lasting = use == GX_USE_SCRATCH ? 0 : size;
	Verdict verdict = GRANTED;

	pthread_mutex_lock(&memory.lock);
	if (size > share_of(use))
		verdict = HOPELESS;
	else if (memory.lasting + lasting > share_of(use))
		verdict = OVER_SHARE;
	else if (memory.used + size > limit_now())
		verdict = OVER_LIMIT;
	else
	{
		memory.used += size;
		memory.lasting += lasting;
		memory.frames += use == GX_USE_FRAMES ? size : 0;
		memory.peak = GX_MAX(memory.peak, memory.used);
	}
	pthread_mutex_unlock(&memory.lock);
	return verdict;
}

static void
unreserve(size_t size, GxUse use)
{
	pthread_mutex_lock(&memory.lock);
	memory.used -= size;
	memory.lasting -= use == GX_USE_SCRATCH ? 0 : size;
	memory.frames -= use == GX_USE_FRAMES ? size : 0;
	pthread_mutex_unlock(&memory.lock);
}

static bool
is_reusable(GxUse use)
{
	return use == GX_USE_STRUCTURE || use == GX_USE_BULK;
}

/* The class of spare blocks that serves a size, or SPARE_CLASSES or more if none does. */
static int
class_of(size_t size, GxUse use)
{
	if (!is_reusable(use))
		return SPARE_CLASSES;
	return gx_bit_width((GX_MAX(size, 1) - 1) / SMALLEST_BLOCK);
}

static uint8_t *
take_spare(int kind)
{
	uint8_t *bytes = nullptr;

	pthread_mutex_lock(&memory.lock);
	if (spare.counts[kind] > 0)
	{
		bytes = spare.blocks[kind][--spare.counts[kind]];
		spare.bytes -= SMALLEST_BLOCK << kind;
	}
	pthread_mutex_unlock(&memory.lock);
	return bytes;
}

/* Takes a large spare block of some size, or with 0 of any. Its bytes are NULL if there is none. */
static GxBlock
take_large_spare(size_t size)
{
	GxBlock block = {};

	pthread_mutex_lock(&memory.lock);

	/* The limit may have been lowered since the block was kept. */
	for (int i = 0; i < LARGE_SPARES && block.bytes == nullptr && size <= limit_now() / 64; i++)
		if (size == 0 || large_spares[i].size == size)
			std::swap(block, large_spares[i]);
	pthread_mutex_unlock(&memory.lock);
	return block;
}

static bool
keep_large_spare(GxBlock block)
{
	GxBlock *vacant = nullptr;
	uint64_t bytes = block.size;
	bool kept;

	pthread_mutex_lock(&memory.lock);
	for (GxBlock &other : large_spares)
	{
		bytes += other.size;
		vacant = other.bytes == nullptr ? &other : vacant;
	}
	kept = vacant != nullptr && is_reusable(block.use) && bytes <= limit_now() / 64;
	if (kept)
		*vacant = block;
	pthread_mutex_unlock(&memory.lock);
	return kept;
}

static bool
keep_spare(GxBlock block)
{
	int kind = class_of(block.size, block.use);
	bool kept;

	if (kind >= SPARE_CLASSES)
		return keep_large_spare(block);
	pthread_mutex_lock(&memory.lock);
	kept = spare.counts[kind] < SPARE_SLOTS &&
		   spare.bytes + block.size <= GX_MIN(limit_now() / 64, (uint64_t) 64 << 20);
	if (kept)
	{
		spare.blocks[kind][spare.counts[kind]++] = block.bytes;
		spare.bytes += block.size;
	}
	pthread_mutex_unlock(&memory.lock);
	return kept;
}

static void
free_device(uint8_t *bytes, size_t size, GxUse use)
{
	cudaFree(bytes);
	unreserve(size, use);
}

/* These return false if there were none. */
static bool
free_large_spares(void)
{
	bool freed = false;

	for (GxBlock block; (block = take_large_spare(0)).bytes != nullptr; freed = true)
		free_device(block.bytes, block.size, block.use);
	return freed;
}

static bool
free_spares(void)
{
	bool freed = free_large_spares();

	for (int kind = 0; kind < SPARE_CLASSES; kind++)
		for (uint8_t *bytes; (bytes = take_spare(kind)) != nullptr; freed = true)
			free_device(bytes, SMALLEST_BLOCK << kind, GX_USE_STRUCTURE);
	return freed;
}

/* Frees something that no running job uses, cheapest to replace first; false if nothing is left. */
static bool
reclaim(Verdict verdict, GxUse use, size_t size)
{
	/* Large bulk data can be paged through the frames; a little is worth taking some away. */
	bool takes_frames = use != GX_USE_BULK || size <= limit_now() / 16;

	if (verdict == HOPELESS || use == GX_USE_FRAMES)
		return false;
	return (verdict == OVER_LIMIT && gx_streams_trim(0)) || free_spares() ||
		   gx_cache_evict_device(GX_EVICT_LONG_IDLE) || (takes_frames && gx_frames_shrink(false)) ||
		   gx_cache_evict_device(GX_EVICT_IDLE);
}

/* Returns false if the card turned out to have less than the limit allows. */
static bool
allocate(GxBlock *block)
{
	Verdict verdict;
	cudaError_t status;

	while ((verdict = reserve(block->size, block->use)) != GRANTED)
		if (!reclaim(verdict, block->use, block->size))
			return true;
	status = cudaMalloc((void **) &block->bytes, block->size);
	if (status == cudaSuccess)
		return true;
	block->bytes = nullptr;
	unreserve(block->size, block->use);
	if (status != cudaErrorMemoryAllocation)
		gx_cuda_check(status, "cudaMalloc");
	cudaGetLastError();
	measure_available();
	return false;
}

GxBlock
gx_device_block(size_t size, GxUse use)
{
	GxBlock block = {nullptr, 0, use, false};
	int kind = class_of(size, use);

	block.size = GX_ROUND_UP(size, size > GX_DEVICE_PAGE / 2 ? GX_DEVICE_PAGE : SMALLEST_BLOCK);
	if (kind < SPARE_CLASSES)
	{
		block.size = SMALLEST_BLOCK << kind;
		spare.taken_at = gx_now();
		if ((block.bytes = take_spare(kind)) != nullptr)
			return block;
	}
	else if (is_reusable(use) && (block.bytes = take_large_spare(block.size).bytes) != nullptr)
		return block;
	if (!allocate(&block))
		allocate(&block);
	return block;
}

GxBlock
gx_block(size_t size, GxUse use)
{
	GxBlock block = use != GX_USE_STAGING ? gx_device_block(size, use) : GxBlock{};

	if (block.bytes != nullptr)
		return block;
	block = {nullptr, GX_ROUND_UP(GX_MAX(size, 1), 512), use, true};
	gx_count_pinned((int64_t) block.size);
	if ((block.bytes = gx_pinned_alloc(block.size)) == nullptr)
	{
		cudaGetLastError();
		gx_fail(GX_ERROR_MEMORY, "the engine could not pin %zu bytes of host memory", size);
	}
	return block;
}

/* A failure here means a broken GPU, which the next gx_stream_end reports. */
void
gx_block_free(GxBlock block)
{
	gx_gpu_attach();
	if (block.on_host)
		gx_pinned_free(block.bytes, block.size);
	else if (!keep_spare(block))
		free_device(block.bytes, block.size, block.use);
}

static bool
is_over_limit(void)
{
	GxGpuUsage usage = gx_gpu_usage();

	return usage.used > usage.limit;
}

/* Structures are laid out for the limit that they were built under, so if one must go, all do. */
static void
obey_lowered_limit(void)
{
	while (is_over_limit() && (gx_streams_trim(0) || free_spares() || gx_frames_shrink(false)))
		;
	if (is_over_limit())
		while (gx_cache_evict_device(GX_EVICT_ANY) || free_spares())
			;
}

void
gx_gpu_tidy(void)
{
	if (memory.card == 0)
		return;
	gx_gpu_attach();
	while (gx_streams_trim(STREAM_LINGER) || gx_frames_shrink(true))
		;
	free_large_spares();
	if (gx_now() - spare.taken_at > STREAM_LINGER)
		free_spares();
	if (memory.available < memory.setting)
		measure_available();
	obey_lowered_limit();
}

GxHolding
gx_block_holding(GxBlock block, void (*release)(GxHolding *holding))
{
	GxHolding holding = {};

	/* From here on it counts as the cache's. */
	if (block.on_host)
		gx_count_pinned(-(int64_t) block.size);
	holding.release = release;
	holding.spilled = block.on_host && block.use != GX_USE_STAGING;
	(block.on_host ? holding.host_bytes : holding.device_bytes) = block.size;
	return holding;
}

struct Resident
{
	GxHolding holding;
	GxBlock block;
};

static void
release_resident(GxHolding *holding)
{
	gx_block_free(((Resident *) holding)->block);
}

GxBlock
gx_lasting_block(GxCudaStream *stream, size_t size, GxUse use)
{
	if (use != GX_USE_STAGING && size > gx_memory_free())
		gx_stream_drop_spare(stream);
	return gx_block(size, use);
}

static void *
hold_block(GxCudaStream *stream, GxDerived *into, size_t size, GxUse use)
{
	Resident *resident = (Resident *) gx_derived_alloc(into, sizeof(Resident));

	resident->block = gx_lasting_block(stream, size, use);
	resident->holding = gx_block_holding(resident->block, release_resident);
	gx_derived_hold(into, &resident->holding);
	return resident->block.bytes;
}

void *
gx_resident_bytes(GxCudaStream *stream, GxDerived *into, size_t size)
{
	return hold_block(stream, into, size, GX_USE_STRUCTURE);
}

void *
gx_resident_cold_bytes(GxCudaStream *stream, GxDerived *into, size_t size)
{
	bool plentiful = size <= gx_gpu_usage().room / 32;

	return hold_block(stream, into, size, plentiful ? GX_USE_STRUCTURE : GX_USE_STAGING);
}
