/*
 * csr.cuh
 *	  A stream of the GPU as a GxCsrDevice, and the kernel that runs any step.
 *
 * A thread owns one item of a step; warps and blocks share nothing. Bound by memory.
 */
#ifndef GX_GRAPH_CSR_CSR_CUH
#define GX_GRAPH_CSR_CSR_CUH

#include "core/graph/csr/device.h"
#include "stream.cuh"

struct GxCsrGpu
{
	GxCsrDevice device;
	GxCudaStream *stream;
	uint8_t *fetched; /* staging */
	uint8_t *bounce;  /* staging: two buffers that take turns to carry rows; NULL until needed */
	int turn;
	bool stashing;
	size_t before_stashes; /* a mark of the staging */
};

static inline GxCudaStream *
gx_stream_of(GxCsrDevice *device)
{
	return ((GxCsrGpu *) device)->stream;
}

#define GX_STEP_THREADS 256

template <typename Arguments, void (*Step)(const Arguments *, uint32_t, uint32_t)>
static __global__ void
gx_step_kernel(const Arguments arguments, uint32_t items)
{
	uint32_t item = blockIdx.x * GX_STEP_THREADS + threadIdx.x;

	if (item < items)
		Step(&arguments, item, item + 1);
}

#define GX_LAUNCH_STEP(name, Arguments)                                                            \
	case GX_STEP_##name:                                                                           \
		gx_launch(gx_stream_of(device), gx_step_kernel<Arguments, gx_step_##name>,                 \
				  GX_CEIL_DIV((uint64_t) items, GX_STEP_THREADS), GX_STEP_THREADS, 0,              \
				  *(const Arguments *) arguments, items);                                          \
		break;

/* The open_rows and run_rows of GxCsrDevice. */
GxOpenRows gx_open_rows_gpu(GxCsr *csr, const GxCsrSource *source);
void gx_run_rows_gpu(GxCsrDevice *device, const GxOpenRows *rows, GxCsrStep step, GxRowScan *scan,
					 uint32_t count);

#endif
