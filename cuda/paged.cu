/*
 * paged.cu
 *	  Bulk data beyond the memory limit: frames on the device, and the copies that fill them.
 *
 * All paged data shares one pool of frames, which grows by slabs while the limit has room.
 * core/placement.c decides what goes where.
 */
#include <pthread.h>

#include <numeric>

#include "memory.cuh"

#define FRAME_SIZE (GX_PARTITION_SIZE + GX_PARTITION_OVERLAP)
#define SLAB_FRAMES 7
#define MAX_SLABS 32768

/* A step that reads this much repays the cudaFree and cudaMalloc that turn scratch into frames. */
#define HEAVY_STEP ((uint64_t) 32 << 20)

struct GxPaged
{
	GxHolding holding;
	GxBlock block;
	size_t size;
	GxPlaced placed;
};

/* The frames that a stream has pinned for some launches. */
struct Step
{
	GxRoute *routes;
	const uint8_t **table; /* staging; copied to the device */
	bool pinned;
};

/* A stream's latest two steps over some data: one computes while the other's partitions arrive. */
struct GxSteps
{
	GxSteps *next;
	GxPaged *paged;
	Step steps[2];
	int latest;
	cudaEvent_t older_done;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GxBlock slabs[MAX_SLABS];
static GxFrame frame_table[MAX_SLABS * SLAB_FRAMES];
static GxRanked victims[MAX_SLABS * SLAB_FRAMES];
static GxFrames frames = {frame_table, victims};

static void
release_paged(GxHolding *holding)
{
	GxPaged *paged = (GxPaged *) holding;

	pthread_mutex_lock(&lock);
	for (uint32_t p = 0; p < paged->placed.count; p++)
		if (paged->placed.partitions[p].frame >= 0)
			gx_vacate(&frame_table[paged->placed.partitions[p].frame]);
	pthread_mutex_unlock(&lock);
	gx_block_free(paged->block);
}

GxPaged *
gx_paged_create(GxCudaStream *stream, GxDerived *into, size_t size, uint8_t **bytes)
{
	uint32_t count = (uint32_t) GX_CEIL_DIV(size, GX_PARTITION_SIZE);
	GxPaged *paged = (GxPaged *) gx_derived_alloc(into, sizeof(GxPaged) + GX_PLACED_SPACE(count));

	paged->size = size + GX_BLOB_SLACK;
	paged->block = gx_lasting_block(stream, paged->size, GX_USE_BULK);
	paged->holding = gx_block_holding(paged->block, release_paged);
	if (paged->block.on_host)
	{
		gx_placed_init(&paged->placed, paged + 1, count);
		paged->holding.placed = &paged->placed;
	}
	gx_derived_hold(into, &paged->holding);
	*bytes = paged->block.bytes;
	return paged;
}

bool
gx_paged_fits(const GxPaged *paged)
{
	return !paged->block.on_host;
}

void
gx_paged_note(GxCudaStream *stream, GxPaged *paged, uint64_t migrated_bytes)
{
	gx_stream_paging(stream)->traffic.migrated_bytes += migrated_bytes;
	pthread_mutex_lock(&lock);
	paged->placed.traffic.migrated_bytes += migrated_bytes;
	pthread_mutex_unlock(&lock);
}

/* Frees something that is worth less than frames; false if there is nothing. */
static bool
make_room(GxCudaStream *stream, size_t size, bool heavy)
{
	bool scratch_is_in_the_way = gx_gpu_usage().room >= size;

	return gx_cache_evict_device(GX_EVICT_LONG_IDLE) ||
		   (scratch_is_in_the_way && heavy && (gx_streams_trim(0) || gx_stream_drop_spare(stream)));
}

/* Adds slabs until every partition of the data could have a frame, or the limit says no. */
static void
grow_pool(GxCudaStream *stream, const GxPaged *paged, bool heavy)
{
	for (;;)
	{
		uint32_t vacant = 0;
		bool enough;

		pthread_mutex_lock(&lock);
		for (int f = 0; f < frames.count; f++)
			vacant += frame_table[f].owner == nullptr;
		enough = vacant + paged->placed.resident >= paged->placed.count ||
				 frames.count >= (MAX_SLABS - 64) * SLAB_FRAMES;
		pthread_mutex_unlock(&lock);
		if (enough)
			return;

		GxBlock slab = gx_device_block(SLAB_FRAMES * FRAME_SIZE, GX_USE_FRAMES);

		if (slab.bytes == nullptr && make_room(stream, slab.size, heavy))
			continue;
		if (slab.bytes == nullptr)
			return;
		pthread_mutex_lock(&lock);
		slabs[frames.count / SLAB_FRAMES] = slab;
		frames.count += SLAB_FRAMES;
		pthread_mutex_unlock(&lock);
	}
}

/* Only the last slab can go, since routes name frames by number. */
bool
gx_frames_shrink(bool only_empty)
{
	GxBlock slab = {};
	bool unused;

	pthread_mutex_lock(&lock);
	unused = frames.count > 0;
	for (int f = only_empty ? 0 : frames.count - SLAB_FRAMES; unused && f < frames.count; f++)
		unused = frame_table[f].pins == 0 && (!only_empty || frame_table[f].owner == nullptr);
	if (unused)
	{
		for (int i = 0; i < SLAB_FRAMES; i++)
			gx_vacate(&frame_table[--frames.count]);
		slab = slabs[frames.count / SLAB_FRAMES];
	}
	pthread_mutex_unlock(&lock);
	if (unused)
		gx_block_free(slab);
	return unused;
}

static uint8_t *
frame_bytes(int frame)
{
	return slabs[frame / SLAB_FRAMES].bytes + (size_t) (frame % SLAB_FRAMES) * FRAME_SIZE;
}

uint32_t
gx_paged_frames(GxCudaStream *stream, GxPaged *paged)
{
	uint32_t count;

	grow_pool(stream, paged, true);
	pthread_mutex_lock(&lock);
	count = frames.count;
	pthread_mutex_unlock(&lock);
	return count;
}

/* Unpins a step whose launches have finished. */
static void
finish_step(const GxPaged *paged, Step *step)
{
	if (!step->pinned)
		return;
	pthread_mutex_lock(&lock);
	gx_unpin(&frames, step->routes, paged->placed.count);
	pthread_mutex_unlock(&lock);
	step->pinned = false;
}

void
gx_paging_end(GxPaging *paging)
{
	/* A job that failed may have left copies under way, into memory that it now gives up. */
	if (paging->copied)
		cudaStreamSynchronize(paging->copier);
	for (GxSteps *steps = paging->steps; steps != nullptr; steps = steps->next)
	{
		for (Step &step : steps->steps)
			finish_step(steps->paged, &step);
		cudaEventDestroy(steps->older_done);
	}
}

static GxSteps *
steps_over(GxCudaStream *stream, GxPaged *paged)
{
	GxPaging *paging = gx_stream_paging(stream);
	GxSteps *steps;

	for (steps = paging->steps; steps != nullptr; steps = steps->next)
		if (steps->paged == paged)
			return steps;
	steps = GX_NEW_ZERO(GxSteps, 1);
	steps->paged = paged;
	for (Step &step : steps->steps)
	{
		step.routes = GX_NEW(GxRoute, paged->placed.count);
		step.table = gx_staging<const uint8_t *>(stream, paged->placed.count + 1);
	}
	GX_CUDA(cudaEventCreateWithFlags(&steps->older_done, cudaEventDisableTiming));
	steps->next = paging->steps;
	paging->steps = steps;
	return steps;
}

/* Retires the step before last, and the last one too if the next needs its frames. */
static Step *
next_step(GxCudaStream *stream, GxPaged *paged, const uint64_t *active)
{
	GxSteps *steps = steps_over(stream, paged);
	Step *last = &steps->steps[steps->latest];
	Step *older = &steps->steps[1 - steps->latest];
	bool suffice;

	if (older->pinned)
		gx_await(stream, steps->older_done);
	finish_step(paged, older);
	pthread_mutex_lock(&lock);
	suffice = gx_frames_suffice(&frames, &paged->placed, active, gx_stream_paging(stream)->mode);
	pthread_mutex_unlock(&lock);
	if (last->pinned && !suffice)
	{
		gx_sync(stream);
		finish_step(paged, last);
	}
	GX_CUDA(cudaEventRecord(steps->older_done, stream->handle));
	steps->latest = 1 - steps->latest;
	return older;
}

/* Fills the step's table, and copies in its partitions while the last step's launches run. */
static void
migrate(GxPaging *paging, const GxPaged *paged, Step *step)
{
	const uint8_t *whole = paged->block.bytes;
	uint32_t count = paged->placed.count;
	bool copying = false;

	for (uint32_t p = 0; p < count; p++)
	{
		GxRoute route = step->routes[p];
		size_t offset = p * GX_PARTITION_SIZE;

		step->table[p] = route.frame >= 0 ? frame_bytes(route.frame) : whole + offset;
		if (route.copy)
			gx_paging_copy(paging, frame_bytes(route.frame), whole + offset,
						   GX_MIN(FRAME_SIZE, paged->size - offset));
		copying |= route.copy;
	}
	step->table[count] = whole + count * GX_PARTITION_SIZE;
	if (!copying)
		return;
	GX_CUDA(cudaStreamSynchronize(paging->copier));
	pthread_mutex_lock(&lock);
	gx_mark_copied(&frames, step->routes, count);
	pthread_mutex_unlock(&lock);
}

GxPagedView
gx_paged_prepare(GxCudaStream *stream, GxPaged *paged, const uint64_t *active)
{
	if (gx_paged_fits(paged))
		return {paged->block.bytes, nullptr};

	GxPaging *paging = gx_stream_paging(stream);
	const uint8_t **table = gx_scratch<const uint8_t *>(stream, paged->placed.count + 1);
	Step *step;

	if (paging->mode != GX_ACCESS_ZERO_COPY)
		grow_pool(stream, paged,
				  active == nullptr ||
					  std::accumulate(active, active + paged->placed.count, 0ull) >= HEAVY_STEP);
	step = next_step(stream, paged, active);
	pthread_mutex_lock(&lock);
	gx_place(&frames, &paged->placed, active, paging->mode, step->routes, &paging->traffic);
	pthread_mutex_unlock(&lock);
	step->pinned = true;
	migrate(paging, paged, step);
	gx_copy(stream, table, step->table, (paged->placed.count + 1) * sizeof *table);
	return {paged->block.bytes, table};
}
