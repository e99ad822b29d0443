/*
 * rowjoin.cu
 *	  A stream of the GPU as a device for row joins.
 *
 * A thread owns a candidate or a few. The lanes of a warp mostly have the same parent, so they read
 *its state together and its list in order. Bound by the scattered reads of the next table's lists.
 */
#include <cub/block/block_scan.cuh>

#include "core/graph/rowjoin/steps.h"
#include "graph/csr/csr.cuh"
#include "primitives.cuh"

#define COPY_BYTES ((size_t) 64 << 20)

/* One block sums so many values sooner than CUB's two kernels are launched. */
#define SUM_THREADS 1024
#define SUM_ITEMS 16

#define MOST_TOTALED 16 /* by one thread */

/*
 * Left alone, the column program takes so many registers that a multiprocessor runs one block. A
 * plain step does without it, and fits four.
 */
template <void (*Step)(const GxRowStep *, uint32_t, uint32_t), bool Plain>
static __global__ void
__launch_bounds__(GX_STEP_THREADS, Plain ? 4 : 2)
	candidates_kernel(GxRowStep step, uint32_t items, uint32_t each)
{
	uint32_t item = (blockIdx.x * GX_STEP_THREADS + threadIdx.x) * each;

	step.plan.plain = Plain;
	if (item < items)
		Step(&step, item, GX_MIN(item + each, items));
}

template <void (*Step)(const GxRowStep *, uint32_t, uint32_t)>
static void
try_candidates(GxCudaStream *stream, const GxRowStep *step, uint32_t items, uint32_t each)
{
	gx_launch(stream,
			  step->plan.plain ? candidates_kernel<Step, true> : candidates_kernel<Step, false>,
			  GX_CEIL_DIV(items, GX_STEP_THREADS * each), GX_STEP_THREADS, 0, *step, items, each);
}

/* While there are threads to spare, each totals one candidate. Beyond that they share atomics. */
static void
run_step(GxCsrDevice *device, GxRowStepKind step, const void *arguments, uint32_t items)
{
	GxCudaStream *stream = gx_stream_of(device);
	uint32_t threads = stream->multiprocessors * 4 * GX_STEP_THREADS;

	switch (step)
	{
		case GX_STEP_extend_rows:
			try_candidates<gx_step_extend_rows>(stream, (const GxRowStep *) arguments, items, 1);
			break;
		case GX_STEP_total_rows:
			try_candidates<gx_step_total_rows>(stream, (const GxRowStep *) arguments, items,
											   GX_MIN(1 + items / threads, MOST_TOTALED));
			break;
			GX_LIGHT_ROW_STEPS(GX_LAUNCH_STEP)
	}
}

/* One block. ends is in host memory. */
static __global__ void
__launch_bounds__(SUM_THREADS)
	sum_kernel(uint64_t *values, uint32_t size, uint32_t count, uint64_t *ends)
{
	using Scan = cub::BlockScan<uint64_t, SUM_THREADS>;
	__shared__ Scan::TempStorage storage;
	uint32_t each = count / SUM_THREADS + 1;
	uint32_t first = threadIdx.x * each;
	uint64_t own[SUM_ITEMS], sum = 0;

#pragma unroll
	for (uint32_t i = 0; i < SUM_ITEMS; i++)
		sum += own[i] = i < each && first + i < count ? values[first + i] : 0;
	Scan(storage).ExclusiveSum(sum, sum);
#pragma unroll
	for (uint32_t i = 0; i < SUM_ITEMS; sum += own[i++])
	{
		if (i < each && first + i <= count)
			values[first + i] = sum;
		if (i < each && (first + i == size || first + i == count))
			ends[first + i > size] = sum;
	}
}

static void
sum(GxCsrDevice *device, uint64_t *values, uint32_t size, uint32_t parts, uint64_t *ends)
{
	GxCudaStream *stream = gx_stream_of(device);
	uint64_t *fetched = (uint64_t *) ((GxCsrGpu *) device)->fetched;
	uint32_t count = size * parts;

	if (count < SUM_THREADS * SUM_ITEMS)
		gx_launch(stream, sum_kernel, 1, SUM_THREADS, 0, values, size, count, fetched);
	else
	{
		/* This reads the last value, which is not set, but no result depends on it. */
		gx_exclusive_sum(stream, values, values, count + 1);
		for (size_t part = 0; part < parts; part++)
			gx_copy(stream, fetched + part, values + (part + 1) * size, sizeof(uint64_t));
	}
	gx_sync(stream);
	memcpy(ends, fetched, parts * sizeof(uint64_t));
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

const GxRowDevice gx_row_device_gpu = {run_step, sum, copy};
