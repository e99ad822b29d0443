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

static void
run_step(GxCsrDevice *device, GxRowStepKind step, const void *arguments, uint32_t items)
{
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
