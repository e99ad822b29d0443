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

/* The first lane whose end is beyond a place. They ascend, and the last one's is. */
static __device__ uint32_t
lane_beyond(uint32_t end, uint32_t place)
{
	uint32_t lane = 0;

	for (uint32_t step = GX_WARP / 2; step > 0; step /= 2)
		lane += __shfl_sync(GX_ALL_LANES, end, (int) (lane + step - 1)) <= place ? step : 0;
	return lane;
}

/*
 * As gx_step_sift_rows. A warp owns a word of the sieve for each lane. Its lanes each read one of
 * the next parents, and then each test one of those parents' next candidates, so that lists are
 * read in order and no lane waits for another's parent. Bound by the scattered reads of the filter.
 */
static __global__ void
__launch_bounds__(GX_STEP_THREADS) sift_kernel(const GxRowStep step, uint32_t words)
{
	uint32_t word = blockIdx.x * GX_STEP_THREADS + threadIdx.x, lane = threadIdx.x % GX_WARP;
	uint64_t first = step.first + (uint64_t) (word - lane) * GX_SIEVE_BITS;
	uint64_t end = GX_MAX(GX_MIN(first + GX_WARP * GX_SIEVE_BITS, step.end), first);
	const GxSifter sifter = gx_sifter_of(&step);
	uint32_t kept = 0;

	for (uint32_t done = 0, parent = 0; first + done < end;)
	{
		GxSiftedParent own = {0, 0, 0};
		uint32_t own_parent, own_end, reach;

		parent = gx_batch_parent(&step.parents, parent, first + done);
		own_parent = GX_MIN(parent + lane, step.parents.size - 1);
		own_end = (uint32_t) (GX_MIN(step.parents.offsets[own_parent + 1], end) - first);
		if (step.parents.offsets[own_parent] < first + own_end)
			own = gx_sifted_parent(&step, &sifter, own_parent);
		reach = __shfl_sync(GX_ALL_LANES, own_end, GX_WARP - 1);
		for (uint32_t turn = done / GX_SIEVE_BITS; turn * GX_SIEVE_BITS < reach; turn++)
		{
			uint32_t place = turn * GX_SIEVE_BITS + lane;
			int owner = (int) lane_beyond(own_end, place);
			GxSiftedParent sifted = {__shfl_sync(GX_ALL_LANES, own.known, owner),
									 __shfl_sync(GX_ALL_LANES, own.run_end, owner),
									 __shfl_sync(GX_ALL_LANES, own.to_entry, owner)};
			uint32_t bits =
				__ballot_sync(GX_ALL_LANES, place >= done && place < reach &&
												gx_sifter_keeps(&sifter, sifted, first + place));

			kept |= lane == turn ? bits : 0;
		}
		done = reach;
		parent = GX_MIN(parent + GX_WARP, step.parents.size) - 1;
	}
	if (word >= words)
		return;
	step.sieve.states[word] = kept;
	step.sieve.offsets[word] = gx_popcount(kept);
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
		case GX_STEP_sift_rows:
			gx_launch(stream, sift_kernel, GX_CEIL_DIV(items, GX_STEP_THREADS), GX_STEP_THREADS, 0,
					  *(const GxRowStep *) arguments, items);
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
