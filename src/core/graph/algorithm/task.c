/*
 * task.c
 *	  Gives the algorithms their lists, ids and counters.
 */
#include "core/graph/algorithm/task.h"

#include "core/sort.h"

#define COUNTERS 256

const GxAdjacency *
gx_task_adjacency(GxAlgorithmTask *task, GxDirection direction)
{
	gx_csr_expect_copy(task->csr);
	return gx_csr_adjacency(task->csr, task->edges, direction);
}

static GxPatchedLists
copied_lists(GxAlgorithmTask *task, GxDirection direction, bool weighted)
{
	const GxAdjacency *lists = gx_task_adjacency(task, direction);

	return (GxPatchedLists){
		*lists, weighted ? gx_csr_weights(task->csr, lists, direction, task->algorithm) : NULL};
}

GxPatchedLists
gx_task_patched(GxAlgorithmTask *task, GxDirection direction, bool weighted)
{
	GxPatchedLists lists;

	gx_csr_expect_copy(task->csr);
	if (gx_csr_patch(task->csr, task->edges, direction, weighted ? task->algorithm : NULL, &lists))
		return lists;
	return copied_lists(task, direction, weighted);
}

GxPatchedLists
gx_task_searched(GxAlgorithmTask *task, GxDirection direction)
{
	bool weighted =
		gx_algorithm_is_weighted(task->algorithm) || task->algorithm->condition.code.count > 0;
	const GxCsr *csr = task->csr;

	if (!csr->device->gpu && gx_graph_is_road_like((double) csr->rows, csr->wedges))
		return copied_lists(task, direction, weighted);
	return gx_task_patched(task, direction, weighted);
}

const uint32_t *
gx_task_number(GxAlgorithmTask *task, GxSpan ids)
{
	GxCsrDevice *device = task->csr->device;
	GxNaming work = {task->csr->vertices};

	work.ids = (GxKey *) device->share(device, GX_SPAN(GxKey, task->csr->request, ids),
									   ids.count * sizeof(GxKey));
	work.numbers = GX_SCRATCH(device, uint32_t, ids.count);
	gx_task_run(task, GX_STEP_find_vertices, &work, ids.count);
	return work.numbers;
}

GxVertexList
gx_task_find(GxAlgorithmTask *task, GxSpan ids)
{
	GxCsrDevice *device = task->csr->device;
	GxVertexList list = {GX_NEW(uint32_t, ids.count)};
	GxKey *sorted = GX_NEW(GxKey, ids.count);

	device->fetch(device, list.vertices, gx_task_number(task, ids), ids.count * sizeof(uint32_t));
	for (uint32_t i = 0; i < ids.count; i++)
		if (list.vertices[i] != GX_NO_VERTEX)
			sorted[list.count++] = list.vertices[i];
	list.count = gx_keys_sort_unique(sorted, list.count);
	for (uint32_t i = 0; i < list.count; i++)
		list.vertices[i] = (uint32_t) sorted[i];
	gx_free(sorted);
	return list;
}

void
gx_task_choose_targets(GxAlgorithmTask *task, GxResults *results)
{
	GxCsrDevice *device = task->csr->device;

	if (task->targets.vertices == NULL)
		return;
	results->nchosen = task->targets.count;
	results->chosen =
		device->share(device, task->targets.vertices, task->targets.count * sizeof(uint32_t));
}

bool
gx_task_wants(const GxAlgorithmTask *task, GxAlgorithmField field)
{
	const GxGraphRequest *request = task->csr->request;

	return task->algorithm->order == field || memchr(GX_SPAN(uint8_t, request, request->outputs),
													 field, request->outputs.count) != NULL;
}

static bool
has_string_ids(const GxCsr *csr)
{
	return csr->keys.count > 0 &&
		   (csr->keys.readers[0].footer.schema.strings & 1 << GX_SOURCE) != 0;
}

GxIdOrder
gx_task_id_order(GxAlgorithmTask *task)
{
	GxCsr *csr = task->csr;
	GxIdOrder order = {csr->vertices};
	const GxKey *later;
	size_t count;

	if (!has_string_ids(csr) || csr->keys.ndictionaries < 2)
		return order;
	later = gx_graph_keys_order(csr->job, &csr->keys, &count);
	order.later = csr->device->share(csr->device, later, count * sizeof(GxKey));
	order.first_later = csr->keys.start[csr->keys.dictionaries[1]];
	return order;
}

bool
gx_task_id_before(const GxAlgorithmTask *task, uint32_t one, uint32_t other)
{
	const GxCsr *csr = task->csr;
	GxKey keys[] = {gx_vertex_id(&csr->vertices, one), gx_vertex_id(&csr->vertices, other)};

	if (!has_string_ids(csr) || csr->keys.ndictionaries < 2)
		return keys[0] < keys[1];
	return gx_graph_string_compare(gx_graph_key_string(&csr->keys, keys[0]),
								   gx_graph_key_string(&csr->keys, keys[1])) < 0;
}

uint64_t *
gx_task_counter(GxAlgorithmTask *task)
{
	GxCsrDevice *device = task->csr->device;

	if (task->counters == NULL)
		task->counters = GX_SCRATCH(device, uint64_t, COUNTERS);
	if (task->counters_left == 0)
	{
		device->zero(device, task->counters, COUNTERS * sizeof(uint64_t));
		task->counters_left = COUNTERS;
	}
	return &task->counters[--task->counters_left];
}

uint64_t
gx_task_sum(GxAlgorithmTask *task, GxAlgorithmStep step, const void *arguments, uint32_t items)
{
	GxCsrDevice *device = task->csr->device;
	uint64_t *counter = gx_task_counter(task);
	uint64_t sum;

	task->device->run(device, step, arguments, items, counter);
	device->fetch(device, &sum, counter, sizeof(sum));
	return sum;
}
