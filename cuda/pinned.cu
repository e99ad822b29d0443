/*
 * pinned.cu
 *	  Host memory that kernels can read and write at its own address.
 */
#include <sys/mman.h>

#include "memory.cuh"

#define LARGE ((size_t) 8 << 20)

/* Registering huge pages is several times faster than cudaHostAlloc, which pins small ones. */
static bool
takes_huge_pages(size_t size)
{
	return size >= LARGE && gx_gpu_properties.canUseHostPointerForRegisteredMem;
}

uint8_t *
gx_pinned_alloc(size_t size)
{
	void *bytes;

	if (!takes_huge_pages(size))
		return cudaHostAlloc(&bytes, size, cudaHostAllocMapped) == cudaSuccess ? (uint8_t *) bytes
																			   : nullptr;
	bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (bytes == MAP_FAILED)
		return nullptr;
	madvise(bytes, size, MADV_HUGEPAGE);
	gx_touch_pages(bytes, size);
	if (cudaHostRegister(bytes, size, cudaHostRegisterMapped) == cudaSuccess)
		return (uint8_t *) bytes;
	munmap(bytes, size);
	return nullptr;
}

void
gx_pinned_free(uint8_t *bytes, size_t size)
{
	if (!takes_huge_pages(size))
	{
		cudaFreeHost(bytes);
		return;
	}
	cudaHostUnregister(bytes);
	munmap(bytes, size);
}
