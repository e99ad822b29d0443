/*
 * stream.cu
 *	  Streams, their stacks of working memory, and waiting for them.
 */
#include <pthread.h>
#include <stdlib.h>

#include "core/clock.h"
#include "memory.cuh"

#define MAX_STREAMS 64
#define MAX_CHUNKS 128

/* A mark is a chunk's number and an offset in it. */
#define MARK_SHIFT 48

/* A stream gives back its pinned host memory after a job that took more than this. */
#define LASTING_STAGING ((size_t) 512 << 20)

/* A wait polls this long before it starts to sleep between looks. */
#define SPIN_TIME (3 * GX_MILLISECOND)

/* Chunks stay between jobs, so a job like the last one allocates nothing. */
struct Stack
{
	GxUse use;
	GxBlock chunks[MAX_CHUNKS];
	int count;
	int top;	 /* the chunk being filled */
	size_t used; /* of that chunk */

	/*
	 * The chunk of the latest gx_scratch_reserve. It serves a later job only if that reserves too:
	 * in use for anything else, it would keep most of the memory from the structures being built.
	 */
	const uint8_t *reserve;
	bool reserved; /* by this job */
};

struct Stream
{
	GxCudaStream shown;
	pthread_mutex_t busy;
	int64_t idle_since;
	Stack scratch;
	Stack staging;
	GxPaging paging;
	int *one; /* pinned */
	bool flagged;
};

static pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static Stream *streams[MAX_STREAMS];
static int nstreams;

static size_t
bytes_held(const Stack *stack, int first, bool on_host)
{
	size_t held = 0;

	for (int i = first; i < stack->count; i++)
		held += stack->chunks[i].on_host == on_host ? stack->chunks[i].size : 0;
	return held;
}

static void
free_chunks(Stack *stack, int kept)
{
	while (stack->count > kept)
	{
		GxBlock chunk = stack->chunks[--stack->count];

		if (chunk.bytes == stack->reserve)
			stack->reserve = nullptr;
		gx_block_free(chunk);
		if (chunk.on_host)
			gx_count_pinned(-(int64_t) chunk.size);
	}
}

/* Adds a chunk for size bytes. Chunks grow with the stack, where memory is plentiful. */
static void
grow(Stream *stream, Stack *stack, size_t size, int in_use)
{
	bool staging = stack->use == GX_USE_STAGING;
	size_t usual = GX_MAX(bytes_held(stack, 0, staging) / 2, (size_t) (staging ? 1 : 16) << 20);

	/* Spare chunks that proved too small go, when memory or the table is short. */
	if (stack->count > in_use &&
		(stack->count > MAX_CHUNKS / 4 || (!staging && size > gx_memory_free())))
	{
		GX_CUDA(cudaStreamSynchronize(stream->shown.handle));
		GX_CUDA(cudaStreamSynchronize(stream->paging.copier));
		free_chunks(stack, in_use);
	}
	if (stack->count == MAX_CHUNKS)
		gx_fail(GX_ERROR_MEMORY, "a job needs too much working memory");
	if (!staging)
		usual = GX_MIN(usual, GX_MAX(gx_memory_free() / 8, (size_t) 1 << 20));
	if (!staging && size > gx_memory_free())
		usual = GX_MAX(usual, bytes_held(stack, 0, true) / 2);
	stack->chunks[stack->count] = gx_block(GX_MAX(size, usual), stack->use);
	stack->count++;
}

static void *
push(Stream *stream, Stack *stack, size_t size)
{
	size = GX_ROUND_UP(GX_MAX(size, 1), 256);
	/* A chunk that spilled to the host serves only what the device has no room for. */
	auto serves = [&](int chunk, size_t used)
	{
		return used + size <= stack->chunks[chunk].size &&
			   (stack->reserved || stack->chunks[chunk].bytes != stack->reserve) &&
			   (stack->use == GX_USE_STAGING || !stack->chunks[chunk].on_host ||
				size + ((size_t) 2 << 20) > gx_memory_free());
	};

	if (stack->top == stack->count || !serves(stack->top, stack->used))
	{
		int next = stack->top + (stack->used > 0);
		int best = -1;

		for (int i = next; i < stack->count; i++)
			if (serves(i, 0) && (best < 0 || stack->chunks[i].size < stack->chunks[best].size))
				best = i;
		if (best < 0)
		{
			grow(stream, stack, size, next);
			best = stack->count - 1;
		}

		GxBlock chosen = stack->chunks[best];

		stack->chunks[best] = stack->chunks[next];
		stack->chunks[next] = chosen;
		stack->top = next;
		stack->used = 0;
	}
	stack->used += size;
	return stack->chunks[stack->top].bytes + stack->used - size;
}

void *
gx_scratch_bytes(GxCudaStream *stream, size_t size)
{
	return push((Stream *) stream, &((Stream *) stream)->scratch, size);
}

void *
gx_staging_bytes(GxCudaStream *stream, size_t size)
{
	return push((Stream *) stream, &((Stream *) stream)->staging, size);
}

static size_t
mark_of(const Stack *stack)
{
	return (size_t) stack->top << MARK_SHIFT | stack->used;
}

static void
go_back(Stack *stack, size_t mark)
{
	stack->top = (int) (mark >> MARK_SHIFT);
	stack->used = mark & (((size_t) 1 << MARK_SHIFT) - 1);
}

size_t
gx_scratch_mark(GxCudaStream *stream)
{
	return mark_of(&((Stream *) stream)->scratch);
}

void
gx_scratch_release(GxCudaStream *stream, size_t mark)
{
	go_back(&((Stream *) stream)->scratch, mark);
}

void
gx_scratch_reserve(GxCudaStream *stream, size_t size)
{
	Stack *stack = &((Stream *) stream)->scratch;
	size_t mark = mark_of(stack);

	stack->reserved = true;
	push((Stream *) stream, stack, size);
	stack->reserve = stack->chunks[stack->top].bytes;
	go_back(stack, mark);
}

size_t
gx_staging_mark(GxCudaStream *stream)
{
	return mark_of(&((Stream *) stream)->staging);
}

void
gx_staging_release(GxCudaStream *stream, size_t mark)
{
	go_back(&((Stream *) stream)->staging, mark);
}

/* The device memory that a stream holds above its top, or could have for the asking. */
static size_t
spare_scratch(GxCudaStream *stream)
{
	const Stack *stack = &((Stream *) stream)->scratch;

	return gx_memory_free() + bytes_held(stack, stack->top + (stack->used > 0), false);
}

size_t
gx_scratch_utmost(GxCudaStream *stream)
{
	while (gx_streams_trim(0))
		;
	return spare_scratch(stream) + gx_gpu_usage().frames;
}

/* Half of what could be had, which leaves some for the other streams. */
size_t
gx_scratch_room(GxCudaStream *stream)
{
	return GX_MIN(GX_MAX(spare_scratch(stream) / 2, (size_t) 1 << 20), (size_t) 8 << 30);
}

bool
gx_stream_drop_spare(GxCudaStream *stream)
{
	Stack *stack = &((Stream *) stream)->scratch;
	int in_use = stack->top + (stack->used > 0);

	if (bytes_held(stack, in_use, false) == 0)
		return false;
	gx_sync(stream);
	free_chunks(stack, in_use);
	return true;
}

GxPaging *
gx_stream_paging(GxCudaStream *stream)
{
	return &((Stream *) stream)->paging;
}

/*
 * Waits for an event or the stream, and raises the kernels' flag if the job is canceled meanwhile.
 */
static cudaError_t
drain(Stream *stream, cudaEvent_t event = nullptr)
{
	int64_t start = gx_now();
	cudaError_t status;

	while ((status = event != nullptr ? cudaEventQuery(event)
									  : cudaStreamQuery(stream->shown.handle)) == cudaErrorNotReady)
	{
		int64_t waited = gx_now() - start;

		if (!stream->flagged && gx_canceled())
		{
			stream->flagged = true;
			cudaMemcpyAsync((void *) stream->shown.canceled, stream->one, sizeof(int),
							cudaMemcpyDefault, stream->paging.copier);
		}
		if (waited > SPIN_TIME)
		{
			struct timespec nap = {0, GX_MIN(waited / 256, GX_MILLISECOND)};

			nanosleep(&nap, nullptr);
		}
		else
			for (int turn = 0; turn < 8; turn++)
				gx_spin();
	}
	return status;
}

void
gx_await(GxCudaStream *stream, cudaEvent_t event)
{
	gx_cuda_check(drain((Stream *) stream, event), "a kernel or copy");
	gx_check_cancel();
}

void
gx_sync(GxCudaStream *stream)
{
	gx_await(stream, nullptr);
}

static cudaError_t
lower_flag(Stream *stream)
{
	stream->flagged = false;
	cudaMemsetAsync((void *) stream->shown.canceled, 0, sizeof(int), stream->paging.copier);
	return cudaStreamSynchronize(stream->paging.copier);
}

static __global__ void
do_nothing()
{
}

/* The architecture that the loaded kernels were compiled for, which may be older than the GPU. */
static int
kernel_architecture()
{
	cudaFuncAttributes attributes;

	GX_CUDA(cudaFuncGetAttributes(&attributes, do_nothing));
	return attributes.ptxVersion;
}

GxCudaStream *
gx_stream_create(bool urgent)
{
	Stream *stream = (Stream *) calloc(1, sizeof(Stream));
	int lowest;
	int highest;

	if (stream == nullptr || nstreams == MAX_STREAMS)
		gx_fail(GX_ERROR_MEMORY, "could not create a stream");
	GX_CUDA(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
	GX_CUDA(cudaStreamCreateWithPriority(&stream->shown.handle, cudaStreamNonBlocking,
										 urgent ? highest : lowest));
	GX_CUDA(cudaStreamCreateWithPriority(&stream->paging.copier, cudaStreamNonBlocking, highest));
	stream->shown.multiprocessors = gx_gpu_properties.multiProcessorCount;
	stream->shown.shared_limit = gx_gpu_properties.sharedMemPerBlockOptin;
	stream->shown.starts_early = kernel_architecture() >= 90;
	stream->shown.canceled = (int *) gx_block(sizeof(int), GX_USE_STRUCTURE).bytes;
	stream->one = (int *) gx_block(sizeof(int), GX_USE_STAGING).bytes;
	*stream->one = 1;
	GX_CUDA(lower_flag(stream));
	stream->scratch.use = GX_USE_SCRATCH;
	stream->staging.use = GX_USE_STAGING;
	pthread_mutex_init(&stream->busy, nullptr);

	pthread_mutex_lock(&streams_lock);
	streams[nstreams++] = stream;
	pthread_mutex_unlock(&streams_lock);
	return &stream->shown;
}

void
gx_stream_begin(GxCudaStream *shown, GxAccessMode mode)
{
	Stream *stream = (Stream *) shown;

	pthread_mutex_lock(&stream->busy);
	stream->paging = {mode, {}, nullptr, stream->paging.copier};
}

/* What an idle stream keeps is counted for no job, so it is a small part of the host limit. */
static size_t
lasting_staging(void)
{
	return GX_MIN(LASTING_STAGING, GX_MAX(gx_cache_host_limit() / 64, (size_t) 1 << 20));
}

const char *
gx_stream_end(GxCudaStream *shown, GxTraffic *traffic)
{
	Stream *stream = (Stream *) shown;
	cudaError_t status = drain(stream);

	if (status == cudaSuccess && stream->flagged)
		status = lower_flag(stream);
	gx_paging_end(&stream->paging);
	*traffic = stream->paging.traffic;
	if (bytes_held(&stream->scratch, 0, true) > 0)
		free_chunks(&stream->scratch, 0);
	if (bytes_held(&stream->staging, 0, true) > lasting_staging())
		free_chunks(&stream->staging, 0);
	stream->scratch.reserved = false;
	go_back(&stream->scratch, 0);
	go_back(&stream->staging, 0);
	stream->idle_since = gx_now();
	pthread_mutex_unlock(&stream->busy);
	return status != cudaSuccess ? cudaGetErrorString(status) : nullptr;
}

bool
gx_streams_trim(int64_t idle_time)
{
	bool trimmed = false;
	int count;

	pthread_mutex_lock(&streams_lock);
	count = nstreams;
	pthread_mutex_unlock(&streams_lock);
	for (int i = 0; i < count && !trimmed; i++)
	{
		Stream *stream = streams[i];

		if (pthread_mutex_trylock(&stream->busy) != 0)
			continue;
		if (gx_now() - stream->idle_since >= idle_time)
		{
			/* Unless memory is short, one small chunk stays for the next query. */
			bool lasting = idle_time > 0;
			int scratch = lasting && stream->scratch.chunks[0].size <= (size_t) 16 << 20;
			int staging = stream->staging.chunks[0].size <= (size_t) 1 << 20;

			trimmed = stream->scratch.count > scratch;
			free_chunks(&stream->scratch, scratch);
			if (lasting)
				free_chunks(&stream->staging, staging);
		}
		pthread_mutex_unlock(&stream->busy);
	}
	return trimmed;
}
