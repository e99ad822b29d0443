/*
 * rowjoin.cu
 *	  A stream of the GPU as a device for row joins.
 *
 * A thread owns one candidate. The lanes of a warp mostly have the same parent, so they read its
 * state together and its list in order. Bound by the scattered reads of the next table's lists.
 */
#include "core/graph/rowjoin/steps.h"
#include "graph/csr/csr.cuh"
#include "primitives.cuh"

#define COPY_BYTES ((size_t) 64 << 20)

template <void (*Step)(const GxRowStep *, uint32_t, uint32_t), int Blocks, bool Plain>
static __global__ void
__launch_bounds__(GX_STEP_THREADS, Blocks)
	row_kernel(GxRowStep arguments, uint32_t items, uint32_t each)
{
	uint32_t item = (blockIdx.x * GX_STEP_THREADS + threadIdx.x) * each;

	arguments.plan.plain = Plain;
	if (item < items)
		Step(&arguments, item, GX_MIN(item + each, items));
}

#define TRY(name, knob, blocks, is)                                                                \
	if (step == GX_STEP_##name && gx_row_knobs[is ? 3 : 0] == knob &&                              \
		is == ((const GxRowStep *) arguments)->plan.plain)                                         \
		return gx_launch(gx_stream_of(device), row_kernel<gx_step_##name, blocks, is>,             \
						 GX_CEIL_DIV((uint64_t) items, GX_STEP_THREADS * each), GX_STEP_THREADS,   \
						 0, *(const GxRowStep *) arguments, items, each);

static void
run_step(GxCsrDevice *device, GxRowStepKind step, const void *arguments, uint32_t items)
{
	uint32_t each = step != GX_STEP_total_rows
						? 1
						: GX_MIN(1 + items / (gx_stream_of(device)->multiprocessors * 1024),
								 gx_row_knobs[4] ? gx_row_knobs[4] : 16u);

	TRY(extend_rows, 0, 2, false)
	TRY(extend_rows, 4, 4, false)
	TRY(extend_rows, 0, 4, true)
	TRY(extend_rows, 6, 5, true)
	TRY(total_rows, 0, 2, false)
	TRY(total_rows, 4, 4, false)
	TRY(total_rows, 0, 4, true)
	TRY(total_rows, 6, 5, true)
	switch (step)
	{
		GX_ROW_STEPS(GX_LAUNCH_STEP)
	}
}

static void
scan(GxCsrDevice *device, uint64_t *values, uint64_t count)
{
	gx_exclusive_sum(gx_stream_of(device), values, values, count);
}

/* A copy from pageable memory blocks, so a long one is cut where a cancel can get in. */
static void
copy(GxCsrDevice *device, void *to, const void *from, size_t size)
{
	for (size_t done = 0; done < size; done += COPY_BYTES)
	{
		gx_check_cancel();
		gx_copy(gx_stream_of(device), (uint8_t *) to + done, (const uint8_t *) from + done,
				GX_MIN(COPY_BYTES, size - done));
	}
}

const GxRowDevice gx_row_device_gpu = {run_step, scan, copy};
