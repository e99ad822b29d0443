/*
 * filter.cu
 *	  The kernels of the filters.
 *
 * In a pass a thread owns a vertex, a word of entries or a share of a task. In a survey a block
 * reduces a run of vertices. Both are bound by memory.
 */
#include <cub/block/block_reduce.cuh>

#include "core/graph/filter/filter.h"
#include "stream.cuh"

#define PASS_THREADS 256
#define SURVEY_VERTICES 4096 /* to a block */

/* A thread owns one item. Passes are bound by memory: scans, and random reads of the masks. */
template <GxPassKind Kind>
static __global__ void
pass_kernel(const __grid_constant__ GxPass pass, uint64_t items)
{
	uint64_t item = (uint64_t) blockIdx.x * PASS_THREADS + threadIdx.x;

	if (item < items)
		gx_pass_item(&pass, Kind, item);
}

static void
run_pass(GxRun *run, GxPassKind kind, const GxPass *pass, uint64_t items)
{
	static void (*const kernels[])(GxPass, uint64_t) = {
		pass_kernel<GX_PASS_FIND>,	 pass_kernel<GX_PASS_IDENTIFY>,	 pass_kernel<GX_PASS_SQUARE>,
		pass_kernel<GX_PASS_SCREEN>, pass_kernel<GX_PASS_SIGNATURE>, pass_kernel<GX_PASS_TOUCH>,
		pass_kernel<GX_PASS_CULL>,	 pass_kernel<GX_PASS_SIFT>,		 pass_kernel<GX_PASS_NARROW>,
		pass_kernel<GX_PASS_OFFSETS>};

	gx_launch(run->device->stream, kernels[kind], GX_CEIL_DIV(items, PASS_THREADS), PASS_THREADS, 0,
			  *pass, items);
}

struct MergeSurveys
{
	__device__ GxSurvey operator()(const GxSurvey &a, const GxSurvey &b) const
	{
		return gx_survey_merge(a, b);
	}
};

/* A block owns one survey of a run of vertices. Bound by reading the masks and offsets. */
static __global__ void
survey_kernel(GxSurvey *surveys, uint32_t count, const uint32_t *masks, uint32_t vertices)
{
	using Reduce = cub::BlockReduce<GxSurvey, PASS_THREADS>;
	__shared__ Reduce::TempStorage storage;
	GxSurvey *total = &surveys[blockIdx.x % count];
	GxSurvey own = {total->offsets, total->surveyed};
	uint32_t first = blockIdx.x / count * SURVEY_VERTICES;

	for (uint32_t i = threadIdx.x; i < SURVEY_VERTICES; i += PASS_THREADS)
		if (first + i < vertices)
			gx_survey_add(&own, masks, first + i);
	own = Reduce(storage).Reduce(own, MergeSurveys());
	if (threadIdx.x == 0 && own.overlap != 0)
	{
		atomicOr(&total->overlap, own.overlap);
		atomicAdd((unsigned long long *) &total->entries, own.entries);
		atomicAdd((unsigned long long *) &total->squares, own.squares);
		atomicMax(&total->longest, own.longest);
	}
}

static void
survey(GxRun *run, GxSurvey *results, int count)
{
	size_t size = count * sizeof(GxSurvey);
	GxSurvey *surveys = (GxSurvey *) gx_run_share(run, results, size);
	uint64_t blocks = GX_CEIL_DIV((uint64_t) run->facts.vertices, SURVEY_VERTICES) * count;

	gx_launch(run->device->stream, survey_kernel, blocks, PASS_THREADS, 0, surveys, count,
			  run->masks, run->facts.vertices);
	gx_run_fetch(run, results, surveys, size);
}

/* 64 threads share a task of the block level, and 8 one of the warp level. */
const GxFilterDevice gx_filter_gpu = {run_pass, survey, {6, 3, 0}};
