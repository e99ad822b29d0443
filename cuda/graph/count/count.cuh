/*
 * count.cuh
 *	  What the GPU's counters share.
 */
#ifndef GX_GRAPH_COUNT_COUNT_CUH
#define GX_GRAPH_COUNT_COUNT_CUH

#include "core/graph/count/device.h"
#include "stream.cuh"

/* The blocks of 1,024 threads that fill a multiprocessor. */
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define GX_FULL_BLOCKS 2
#else
#define GX_FULL_BLOCKS 1
#endif

/* Some consecutive entries or vertices. */
struct GxStretch
{
	uint32_t begin;
	uint32_t end;
};

/* Where the pivots find their members' lists. */
struct GxCliquePass
{
	const uint32_t *neighbours;
	const uint32_t *offsets;
	uint32_t *support;
	uint32_t first_vertex; /* the pass that starts at 0 also tests the core */
	uint32_t end_vertex;
	bool distant; /* the lists are read zero-copy */

	/*
	 * NULL, or a bit for each of the pivots' entries. Triangles set it if the member's list has
	 * another member. Larger cliques then read the lists from end_vertex on that have it,
	 * zero-copy.
	 */
	uint32_t *marks;
	const uint32_t *distant_neighbours;
	const uint32_t *distant_offsets;
};

/* The alignment, in entries, at which reads across the bus are fastest. */
#define GX_DISTANT_ALIGNMENT 32

/* The members of gx_counters_gpu. */
uint64_t gx_count_cliques_gpu(GxCsrDevice *device, GxCudaStream *stream, GxCliqueCount work);
void gx_count_books_gpu(GxCsrDevice *device, GxCudaStream *stream, GxCliqueCount *triangles,
						GxBookCount *books);
void gx_count_wedges_gpu(GxCudaStream *stream, const GxWedgeCount *work);

/* Adds to work->total for the far ends from first to end. The far lists hold no others. */
void gx_count_wedges_pass(GxCudaStream *stream, const GxWedgeCount *work, uint32_t first,
						  uint32_t end);

/* Adds a pass's cliques to work->total. */
void gx_count_cliques_pass(GxCudaStream *stream, const GxCliqueCount *work, GxCliquePass pass);

/* Counts with one launch and one wait, if the work is small enough for that. */
bool gx_count_cliques_at_once(GxCudaStream *stream, const GxCliqueCount *work, GxCliquePass pass,
							  uint64_t *count);

/* The saturating sum over a warp, in every lane. */
static __device__ __forceinline__ uint64_t
gx_warp_total(uint64_t value)
{
	for (int distance = GX_WARP / 2; distance > 0; distance /= 2)
		value = gx_saturating_add(value, __shfl_xor_sync(GX_ALL_LANES, value, distance));
	return value;
}

/* Adds every thread's count to a total. Whole warps call it. */
static __device__ __forceinline__ void
gx_report_count(GxTotal *total, uint64_t count)
{
	if (!__any_sync(GX_ALL_LANES, count != 0))
		return;
	count = gx_warp_total(count);
	if (threadIdx.x % GX_WARP == 0)
		gx_total_add(total, (blockIdx.x * blockDim.x + threadIdx.x) / GX_WARP, count);
}

#endif
