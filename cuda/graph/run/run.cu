/*
 * run.cu
 *	  A stream of the GPU as a device for graph jobs.
 */
#include "core/graph/algorithm/device.h"
#include "core/graph/count/device.h"
#include "core/graph/rowjoin/device.h"
#include "core/graph/run/run.h"
#include "graph/factor/team.cuh"
#include "graph/join/join.cuh"

static bool
holds(const GxAdjacency *adjacency)
{
	return adjacency->paged == nullptr || gx_paged_fits(adjacency->paged);
}

void
gx_graph_run_gpu(GxCudaStream *stream, GxJob *job)
{
	static const GxJoinDevice join = {gx_join_count_gpu, gx_join_list_gpu};
	GxRunDevice device = {};

	device.csr = gx_csr_gpu(stream);
	device.csr->counters = &gx_counters_gpu;
	device.factors = &gx_factors_gpu;
	device.filter = &gx_filter_gpu;
	device.join = &join;
	device.algorithms = &gx_algorithms_gpu;
	device.rows = &gx_row_device_gpu;
	device.stream = stream;
	device.costs = gx_graph_tuning.gpu;
	device.holds = holds;
	gx_graph_run_on(job, &device);
}
