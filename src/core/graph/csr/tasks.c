/*
 * tasks.c
 *	  Cuts an adjacency into tasks, and sums up its degrees.
 */
#include "core/graph/csr/device.h"

void
gx_csr_cut_tasks(GxCsrDevice *device, GxDerived *into, GxAdjacency *adjacency)
{
	GxTaskCutting work = {.offsets = adjacency->offsets,
						  .vertices = adjacency->vertices,
						  .groups = GX_CEIL_DIV(adjacency->vertices, GX_TASK_GROUP)};
	uint64_t counts = GX_LEVELS * ((uint64_t) work.groups + 1);
	GxDegreeSummary summary;
	uint32_t tasks;

	work.summary = gx_csr_zeros(device, sizeof(GxDegreeSummary));
	work.before = GX_SCRATCH(device, uint32_t, counts);
	device->run(device, GX_STEP_count_tasks, &work, work.groups + 1);
	device->scan(device, work.before, counts);
	tasks = gx_csr_fetch(device, &work.before[counts - 1]);
	adjacency->tasks = work.tasks =
		device->resident(device, into, tasks * sizeof(GxTask), adjacency->spilled);
	device->run(device, GX_STEP_write_tasks, &work, work.groups);
	device->fetch(device, &summary, work.summary, sizeof(summary));
	memcpy(adjacency->level_start + 1, summary.level_ends, sizeof(summary.level_ends));
	adjacency->extent = summary.extent;
	adjacency->max_degree = summary.max;
	adjacency->degree_squares = summary.squares;
}
