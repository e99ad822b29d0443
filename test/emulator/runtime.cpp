/*
 * runtime.cpp
 *	  The emulated device's properties, memory, streams and events.
 */
#include <malloc.h>
#include <stdlib.h>

#include <atomic>
#include <chrono>

#include "cuda_runtime.h"

struct CUevent_st
{
	std::chrono::steady_clock::time_point time;
};

static constexpr size_t device_size = (size_t) 1 << 30;

/* Only this much of an allocation is poisoned, so that large unused reserves cost nothing. */
static constexpr size_t poisoned_size = (size_t) 8 << 20;

static std::atomic<size_t> device_used;

const char *
cudaGetErrorString(cudaError_t error)
{
	switch (error)
	{
		case cudaSuccess:
			return "no error";
		case cudaErrorMemoryAllocation:
			return "out of memory";
		case cudaErrorInvalidConfiguration:
			return "invalid configuration argument";
		default:
			return "invalid argument";
	}
}

cudaError_t
cudaGetDeviceProperties(cudaDeviceProp *properties, int device)
{
	*properties = {};
	strcpy(properties->name, "Emulated GPU");
	properties->totalGlobalMem = device_size;
	properties->sharedMemPerBlock = 48 * 1024;
	properties->sharedMemPerBlockOptin = emulator::shared_limit;
	properties->sharedMemPerMultiprocessor = emulator::shared_limit;
	properties->major = 7;
	properties->minor = 5;
	properties->multiProcessorCount = 2;
	properties->maxThreadsPerMultiProcessor = emulator::most_threads;
	properties->l2CacheSize = 1 << 20;
	properties->canUseHostPointerForRegisteredMem = 1;
	return cudaSuccess;
}

cudaError_t
cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
	*least = 0;
	*greatest = -1;
	return cudaSuccess;
}

cudaError_t
cudaMemGetInfo(size_t *free, size_t *total)
{
	*free = device_size - min(device_used.load(), device_size);
	*total = device_size;
	return cudaSuccess;
}

cudaError_t
cudaHostAlloc(void **memory, size_t size, unsigned flags)
{
	if (posix_memalign(memory, 256, size) != 0)
		return cudaErrorMemoryAllocation;
	memset(*memory, emulator::poison, min(size, poisoned_size));
	return cudaSuccess;
}

cudaError_t
cudaFreeHost(void *memory)
{
	free(memory);
	return cudaSuccess;
}

cudaError_t
cudaHostRegister(void *memory, size_t size, unsigned flags)
{
	memset(memory, emulator::poison, min(size, poisoned_size));
	return cudaSuccess;
}

cudaError_t
cudaHostUnregister(void *memory)
{
	return cudaSuccess;
}

cudaError_t
cudaMalloc(void **memory, size_t size)
{
	if (device_used + size > device_size || cudaHostAlloc(memory, size, 0) != cudaSuccess)
		return cudaErrorMemoryAllocation;
	device_used += malloc_usable_size(*memory);
	return cudaSuccess;
}

cudaError_t
cudaFree(void *memory)
{
	device_used -= malloc_usable_size(memory);
	return cudaFreeHost(memory);
}

cudaError_t
cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind, cudaStream_t stream)
{
	if (size > 0)
		memcpy(to, from, size);
	return cudaSuccess;
}

cudaError_t
cudaMemsetAsync(void *memory, int byte, size_t size, cudaStream_t stream)
{
	if (size > 0)
		memset(memory, byte, size);
	return cudaSuccess;
}

cudaError_t
cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
	*stream = nullptr;
	return cudaSuccess;
}

cudaError_t
cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
	*event = new CUevent_st();
	return cudaSuccess;
}

cudaError_t
cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
	event->time = std::chrono::steady_clock::now();
	return cudaSuccess;
}

cudaError_t
cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
	*milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
	return cudaSuccess;
}

cudaError_t
cudaEventDestroy(cudaEvent_t event)
{
	delete event;
	return cudaSuccess;
}
