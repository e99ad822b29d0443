/*
 * run.cu
 *	  A lane of the GPU as a device for graph jobs, and the kernels of the filters.
 */
#include <cub/block/block_reduce.cuh>

#include "graph/join/join.cuh"

#define PASS_THREADS 256
#define SURVEY_VERTICES 4096 /* to a block */

/* A thread owns one item. Passes are bound by memory: streams, and random reads of the masks. */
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

	gx_launch(run->device->lane, kernels[kind], GX_CEIL_DIV(items, PASS_THREADS), PASS_THREADS, 0,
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

	gx_launch(run->device->lane, survey_kernel, blocks, PASS_THREADS, 0, surveys, count, run->masks,
			  run->facts.vertices);
	gx_run_fetch(run, results, surveys, size);
}

static bool
holds(const GxAdjacency *adjacency)
{
	return adjacency->paged == nullptr || gx_paged_fits(adjacency->paged);
}

void
gx_graph_run_gpu(GxLane *lane, GxJob *job)
{
	GxJoinDevice device = {};

	device.csr = gx_csr_gpu(lane);
	device.lane = lane;
	device.costs = {20, 1e-4, 1.5e-5, 1.2e-4};
	device.share_shift[GX_LEVEL_BLOCK] = 6;
	device.share_shift[GX_LEVEL_WARP] = 3;
	device.holds = holds;
	device.pass = run_pass;
	device.survey = survey;
	device.count = gx_join_count_gpu;
	device.list = gx_join_list_gpu;
	gx_graph_run_on(job, &device);
}
