/*
 * components.c
 *	  Gives each vertex the smallest id in its connected component.
 */
#include "core/graph/algorithm/task.h"

GxResults
gx_find_components(GxAlgorithmTask *task)
{
	GxCsrDevice *device = task->csr->device;
	uint32_t vertices = task->csr->vertices.count;
	GxPatchedLists patched = gx_task_patched(task, GX_EITHER, false);
	GxComponents work = {patched.lists, patched.patch};

	work.order = gx_task_id_order(task);
	work.parents = GX_SCRATCH(device, uint32_t, vertices);
	work.roots = GX_SCRATCH(device, uint32_t, vertices);
	work.names = GX_SCRATCH(device, uint32_t, vertices);
	gx_task_run(task, GX_STEP_link_first, &work, vertices);
	gx_task_run(task, GX_STEP_link_second, &work, vertices);
	gx_task_run(task, GX_STEP_find_roots, &work, vertices);
	gx_task_run(task, GX_STEP_link_rest, &work, work.lists.level_start[GX_LEVELS]);
	gx_task_run(task, GX_STEP_link_loose, &work, work.patch.nloose);
	gx_task_run(task, GX_STEP_find_roots, &work, vertices);
	gx_task_run(task, GX_STEP_offer_names, &work, vertices);
	gx_task_run(task, GX_STEP_take_names, &work, vertices);
	return (GxResults){.count = vertices, .classes = work.roots};
}
