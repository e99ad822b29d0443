/*
 * cpu.c
 *	  The CPU's threads as a device for graph jobs.
 */
#include "core/graph/count/device.h"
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
						  .filter = &gx_filter_cpu,
						  .join = &join,
						  .costs = {.step = 2,
									.row = 0.02 / threads,
									.probe = 0.002 / threads,
									.wedge = 0.003 / threads,
									.merges_wedges = true},
						  .holds = holds};

	device.csr->counters = &gx_counters_cpu;
	gx_graph_run_on(job, &device);
}
