/*
 * cuda_runtime.h
 *	  Stands in for CUDA, so that a C++ compiler builds the kernels and tests run them anywhere.
 *
 * Every call is synchronous. A launch runs its blocks one after another on the calling thread,
 * so a block must not wait for one that has not started. Device memory is host memory.
 * Only what the kernels use is here.
 */
#ifndef GX_EMULATOR_CUDA_RUNTIME_H
#define GX_EMULATOR_CUDA_RUNTIME_H

#include <tuple>

#include "intrinsics.h"

enum cudaError_t
{
	cudaSuccess = 0,
	cudaErrorInvalidValue = 1,
	cudaErrorMemoryAllocation = 2,
	cudaErrorInvalidConfiguration = 9,
	cudaErrorNotReady = 600
};

enum cudaMemcpyKind
{
	cudaMemcpyDefault
};

enum cudaFuncAttribute
{
	cudaFuncAttributeMaxDynamicSharedMemorySize
};

/* Flags, none of which changes anything here. */
enum
{
	cudaEventDisableTiming = 2,
	cudaHostAllocMapped = 2,
	cudaHostRegisterMapped = 2,
	cudaStreamNonBlocking = 1
};

typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;

struct cudaDeviceProp
{
	char name[256];
	size_t totalGlobalMem;
	size_t sharedMemPerBlock;
	size_t sharedMemPerBlockOptin;
	size_t sharedMemPerMultiprocessor;
	int major;
	int minor;
	int multiProcessorCount;
	int maxThreadsPerMultiProcessor;
	int l2CacheSize;
	int canUseHostPointerForRegisteredMem;
};

struct cudaFuncAttributes
{
	size_t sharedSizeBytes;
	int ptxVersion;
};

struct cudaLaunchConfig_t
{
	dim3 gridDim;
	dim3 blockDim;
	size_t dynamicSmemBytes;
	cudaStream_t stream;
};

const char *cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device);
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest);

cudaError_t cudaMemGetInfo(size_t *free, size_t *total);
cudaError_t cudaMalloc(void **memory, size_t size);
cudaError_t cudaFree(void *memory);
cudaError_t cudaHostAlloc(void **memory, size_t size, unsigned flags);
cudaError_t cudaFreeHost(void *memory);
cudaError_t cudaHostRegister(void *memory, size_t size, unsigned flags);
cudaError_t cudaHostUnregister(void *memory);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind,
							cudaStream_t stream = nullptr);
cudaError_t cudaMemsetAsync(void *memory, int byte, size_t size, cudaStream_t stream = nullptr);

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream = nullptr);
cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end);
cudaError_t cudaEventDestroy(cudaEvent_t event);

/* Calls that have nothing to do on a synchronous device. */
#define GX_EMULATED_NO_OP(name, ...)                                                               \
	inline cudaError_t name(__VA_ARGS__)                                                           \
	{                                                                                              \
		return cudaSuccess;                                                                        \
	}

GX_EMULATED_NO_OP(cudaGetLastError)
GX_EMULATED_NO_OP(cudaSetDevice, int)
GX_EMULATED_NO_OP(cudaStreamQuery, cudaStream_t)
GX_EMULATED_NO_OP(cudaStreamSynchronize, cudaStream_t)
GX_EMULATED_NO_OP(cudaStreamWaitEvent, cudaStream_t, cudaEvent_t, unsigned = 0)
GX_EMULATED_NO_OP(cudaEventQuery, cudaEvent_t)

template <typename T>
cudaError_t
cudaMalloc(T **memory, size_t size)
{
	return cudaMalloc((void **) memory, size);
}

template <typename T>
cudaError_t
cudaHostAlloc(T **memory, size_t size, unsigned flags)
{
	return cudaHostAlloc((void **) memory, size, flags);
}

inline cudaError_t
cudaEventCreate(cudaEvent_t *event)
{
	return cudaEventCreateWithFlags(event, 0);
}

template <typename Kernel>
cudaError_t
cudaFuncGetAttributes(cudaFuncAttributes *attributes, Kernel)
{
	*attributes = {};
	return cudaSuccess;
}

template <typename Kernel>
cudaError_t
cudaFuncSetAttribute(Kernel, cudaFuncAttribute, int value)
{
	return (size_t) value <= emulator::shared_limit ? cudaSuccess : cudaErrorInvalidValue;
}

template <typename... Params, typename... Args>
cudaError_t
cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Params...), Args &&...args)
{
	std::tuple<Params...> values(args...);
	auto call = [&] { std::apply(kernel, values); };

	return emulator::launch(
			   config->gridDim, config->blockDim, config->dynamicSmemBytes,
			   [](void *closure) { (*(decltype(call) *) closure)(); }, &call)
			   ? cudaSuccess
			   : cudaErrorInvalidConfiguration;
}

#endif
