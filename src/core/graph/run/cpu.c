/*
 * cpu.c
 *	  The CPU's threads as a device for graph jobs.
 */
#include "core/graph/algorithm/device.h"
#include "core/graph/factor/device.h"
#include "core/graph/rowjoin/device.h"
#include "core/graph/run/run.h"

static bool
holds(const GxAdjacency *adjacency)
{
	return true;
}

void
gx_graph_run(GxJob *job)
{
	static const GxJoinDevice join = {gx_join_count_cpu, gx_join_list_cpu};
	double threads = job->tentative ? 1 : gx_thread_count();
	GxRunDevice device = {.csr = gx_csr_cpu(),
						  .factors = &gx_factors_cpu,
						  .filter = &gx_filter_cpu,
						  .join = &join,
						  .algorithms = &gx_algorithms_cpu,
						  .rows = &gx_row_device_cpu,
						  .costs = gx_graph_tuning.cpu,
						  .holds = holds};

	device.costs.row /= threads;
	device.costs.probe /= threads;
	device.costs.wedge /= threads;
	device.costs.factor /= threads;
	device.csr->counters = &gx_counters_cpu;
	gx_graph_run_on(job, &device);
}
