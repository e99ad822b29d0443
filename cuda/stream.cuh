/*
 * stream.cuh
 *	  What kernels' host code uses: a stream, working memory, cached memory and launches.
 *
 * Failures unwind with gx_fail, so host code holds no object with a destructor. All device
 * memory comes from here and counts against gpu_index.memory_limit. Where the limit leaves no
 * room, pinned host memory stands in: slow, but the same pointers work.
 */
#ifndef GX_STREAM_CUH
#define GX_STREAM_CUH

#include <cuda_runtime.h>

#include "gpu.h"

#define GX_WARP 32
#define GX_ALL_LANES 0xffffffffu

struct GxCudaStream
{
	cudaStream_t handle;
	int multiprocessors;
	size_t shared_limit; /* most dynamic shared memory that a block can be granted */
	bool starts_early;	 /* kernels have the instructions behind gx_follow */

	/* In device memory; becomes nonzero when the job is canceled. Long kernels poll it. */
	const volatile int *canceled;
};

void gx_cuda_check(cudaError_t status, const char *call);

#define GX_CUDA(call) gx_cuda_check((call), #call)

/*
 * Waits for the kernel before, and lets the next one start if that was launched EARLY. In a chain
 * of short kernels, this hides the microseconds that each takes to start.
 */
static __device__ __forceinline__ void
gx_follow()
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
	asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/* Launches on the stream. An empty grid is skipped. If EARLY, the kernel begins with gx_follow. */
template <bool EARLY = false, typename... Params, typename... Args>
static inline void
gx_launch(GxCudaStream *stream, void (*kernel)(Params...), uint64_t blocks, int threads,
		  size_t shared, Args... args)
{
	cudaLaunchConfig_t config = {};

	if (blocks == 0)
		return;
	if (shared > 32 * 1024)
	{
		cudaFuncAttributes attributes;

		/* Always the most allowed, because streams launch the same kernel with different sizes. */
		GX_CUDA(cudaFuncGetAttributes(&attributes, kernel));
		GX_CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
									 (int) (stream->shared_limit - attributes.sharedSizeBytes)));
	}
	config.gridDim = dim3((unsigned) blocks);
	config.blockDim = dim3((unsigned) threads);
	config.dynamicSmemBytes = shared;
	config.stream = stream->handle;
#ifdef __CUDACC__
	cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};

	early.val.programmaticStreamSerializationAllowed = 1;
	config.attrs = &early;
	config.numAttrs = EARLY && stream->starts_early;
#endif
	GX_CUDA(cudaLaunchKernelEx(&config, kernel, args...));
}

/* The block's dynamic shared memory, aligned to 16. The emulator has its own. */
#ifdef __CUDACC__
static __device__ __forceinline__ void *
gx_shared_memory()
{
	extern __shared__ uint4 gx_shared_words[];

	return gx_shared_words;
}
#endif

/* Waits for the stream, and fails if the job was canceled meanwhile. */
void gx_sync(GxCudaStream *stream);

/* An asynchronous copy between any two kinds of memory. */
static inline void
gx_copy(GxCudaStream *stream, void *to, const void *from, size_t size)
{
	GX_CUDA(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream->handle));
}

static inline void
gx_fill(GxCudaStream *stream, void *memory, int byte, size_t size)
{
	GX_CUDA(cudaMemsetAsync(memory, byte, size, stream->handle));
}

/*
 * Working memory, uninitialized and aligned to 256, from stacks that the stream keeps between
 * jobs. Scratch is on the device. Staging is pinned host memory that kernels can also read and
 * write. Both are released when the executor returns, or by going back to a mark. For scratch that
 * is safe while earlier kernels on the stream still use it.
 */
void *gx_scratch_bytes(GxCudaStream *stream, size_t size);
void *gx_staging_bytes(GxCudaStream *stream, size_t size);
size_t gx_scratch_mark(GxCudaStream *stream);
void gx_scratch_release(GxCudaStream *stream, size_t mark);
size_t gx_staging_mark(GxCudaStream *stream);
void gx_staging_release(GxCudaStream *stream, size_t mark);

/* How much more scratch a job should plan on, when it can choose: at least a megabyte. */
size_t gx_scratch_room(GxCudaStream *stream);

/* How much more it could have at the expense of idle streams and of migrated partitions. */
size_t gx_scratch_utmost(GxCudaStream *stream);

/* Makes one large stretch of scratch ready, from which the next allocations can be served. */
void gx_scratch_reserve(GxCudaStream *stream, size_t size);

template <typename T>
static inline T *
gx_scratch(GxCudaStream *stream, size_t count)
{
	return (T *) gx_scratch_bytes(stream, count * sizeof(T));
}

template <typename T>
static inline T *
gx_staging(GxCudaStream *stream, size_t count)
{
	return (T *) gx_staging_bytes(stream, count * sizeof(T));
}

/*
 * Uninitialized device memory that lives as long as a derived structure (job.h). The body that
 * fills it calls gx_sync before it returns, since other streams will read it.
 */
void *gx_resident_bytes(GxCudaStream *stream, GxDerived *into, size_t size);

template <typename T>
static inline T *
gx_resident(GxCudaStream *stream, GxDerived *into, size_t count)
{
	return (T *) gx_resident_bytes(stream, into, count * sizeof(T));
}

/* The same for arrays that are seldom read: on the device only while memory is plentiful. */
void *gx_resident_cold_bytes(GxCudaStream *stream, GxDerived *into, size_t size);

/*
 * Bulk data (posting lists, adjacency) is paged: it lies whole on the device if it fits, and
 * otherwise in pinned host memory, from which partitions migrate when enough of them is read.
 */
#define GX_PARTITION_OVERLAP 8192

struct GxPaged;

struct GxPagedView
{
	const uint8_t *whole;			  /* always valid, though perhaps across the bus */
	const uint8_t *const *partitions; /* NULL when whole is on the device */

	/* The fastest copy of the GX_PARTITION_OVERLAP bytes that start at offset. */
	__device__ __forceinline__ const uint8_t *at(uint64_t offset) const
	{
		if (partitions == nullptr)
			return whole + offset;
		return partitions[offset >> GX_PARTITION_SHIFT] +
			   (offset & ((1 << GX_PARTITION_SHIFT) - 1));
	}
};

/* Like gx_resident_bytes. The body fills *bytes, with kernels or copies. */
GxPaged *gx_paged_create(GxCudaStream *stream, GxDerived *into, size_t size, uint8_t **bytes);

/* Whether the data lies whole on the device, so that activity need not be worked out. */
bool gx_paged_fits(const GxPaged *paged);

/* Accounts for bytes of data that does not fit, which the caller has copied to its scratch. */
void gx_paged_note(GxCudaStream *stream, GxPaged *paged, uint64_t migrated_bytes);

/* How many partitions can be on the device at once, for data that does not fit. */
uint32_t gx_paged_frames(GxCudaStream *stream, GxPaged *paged);

/*
 * Places the partitions for the launches that follow, until the next call for the same data.
 * They are copied while the previous launches run, if the frames suffice for both.
 * active[p], in host memory, is about how many bytes they will read from partition p, repeated
 * reads included. NULL means that they will read all of it many times.
 */
GxPagedView gx_paged_prepare(GxCudaStream *stream, GxPaged *paged, const uint64_t *active);

#endif
