/*
 * algorithm.c
 *	  Chooses the method for a job's algorithm, and completes its reply.
 */
#include "core/graph/algorithm/task.h"

/* Replaces the slots in the reply's column of routes by links, and appends those. */
static void
report_routes(GxAlgorithmTask *task, GxGraphReply *reply)
{
	const GxGraphRequest *request = task->csr->request;
	const uint8_t *fields = GX_SPAN(uint8_t, request, request->outputs);
	const uint8_t *column = memchr(fields, GX_FIELD_ROUTE, request->outputs.count);
	GxCsrDevice *device = task->csr->device;
	GxBuffer *message = &task->csr->job->reply;
	GxNaming work = {task->csr->vertices};
	GxRoutes kept;

	if (column == NULL || reply->count == 0)
		return;
	kept = gx_routes_keep(&task->routes,
						  (GxKey *) (message->bytes + reply->cells.offset) + (column - fields),
						  reply->count, request->outputs.count);
	reply->link_previous =
		gx_message_append(message, kept.previous.bytes, kept.count, sizeof(uint32_t));
	reply->link_ids = gx_message_append(message, NULL, kept.count, sizeof(GxKey));
	work.numbers = (uint32_t *) device->share(device, kept.vertices.bytes, kept.vertices.sink.size);
	work.ids = GX_SCRATCH(device, GxKey, kept.count);
	gx_task_run(task, GX_STEP_name_vertices, &work, kept.count);
	device->fetch(device, message->bytes + reply->link_ids.offset, work.ids,
				  kept.count * sizeof(GxKey));
}

/* A source that no row names reaches only itself, just as if the snapshot saw none of its rows. */
static void
report_lone_source(const GxAlgorithmTask *task, GxGraphReply *reply)
{
	const GxGraphRequest *request = task->csr->request;
	const GxAlgorithm *algorithm = task->algorithm;
	const GxKey *source = GX_SPAN(GxKey, request, algorithm->sources);
	GxBuffer *message = &task->csr->job->reply;
	GxKey cells[GX_ALGORITHM_FIELDS];

	reply->count = task->targets.vertices == NULL;
	for (uint32_t i = 0; i < algorithm->targets.count; i++)
		reply->count |= GX_SPAN(GxKey, request, algorithm->targets)[i] == *source;
	if ((algorithm->flags & GX_ALGORITHM_BOUNDED) != 0 &&
		(algorithm->flags & GX_ALGORITHM_DESCENDING) != 0 && algorithm->bound > 0)
		reply->count = 0;
	for (uint32_t i = 0; i < request->outputs.count; i++)
		cells[i] = GX_SPAN(uint8_t, request, request->outputs)[i] == GX_FIELD_ID ? *source : 0;
	reply->cells =
		gx_message_append(message, cells, reply->count * request->outputs.count, sizeof(GxKey));
	reply->link_ids = gx_message_append(message, source, 1, sizeof(GxKey));
	reply->link_previous = gx_message_append(message, &(uint32_t){GX_NO_LINK}, 1, sizeof(uint32_t));
}

static bool
tries_dijkstra(const GxAlgorithmTask *task)
{
	return !task->csr->device->gpu && gx_algorithm_is_weighted(task->algorithm) &&
		   task->algorithm->rounds == GX_ANY_STEPS;
}

static GxResults
search_from(GxAlgorithmTask *task, uint32_t source)
{
	bool weighted = gx_algorithm_is_weighted(task->algorithm);
	GxResults results;

	if (task->csr->device->gpu)
		return gx_search_in_rounds(task, source);
	if (!weighted && task->targets.count == 1)
		return gx_search_pair(task, source, task->targets.vertices[0]);
	if (!weighted && task->targets.vertices == NULL && !gx_task_wants(task, GX_FIELD_ROUTE) &&
		gx_search_nearby(task, &results))
		return results;
	if (tries_dijkstra(task) && gx_search_dijkstra(task, source, &results))
		return results;
	if (tries_dijkstra(task) && task->csr->job->tentative)
		gx_fail(GX_ERROR_SLOW, "the search is too wide for a CPU");
	gx_routes_init(&task->routes);
	return gx_search_in_rounds(task, source);
}

static void
check_weights(GxAlgorithmTask *task)
{
	if ((tries_dijkstra(task) ? gx_dijkstra_lists : gx_task_searched)(task, task->forward)
			.weights == NULL)
		gx_fail(GX_ERROR_INVALID, "an edge has a weight that is negative, NaN or above %g",
				GX_MAX_WEIGHT);
}

static void
find_reach(GxAlgorithmTask *task, GxGraphReply *reply)
{
	bool conditional = task->algorithm->condition.code.count > 0;
	GxResults results;

	if (conditional && gx_task_searched(task, task->forward).weights == NULL)
	{
		reply->undecided = true;
		return;
	}
	if (conditional || task->csr->device->gpu || !gx_search_nearby(task, &results))
		results = gx_reach_in_rounds(task);
	gx_report_results(task, results, reply);
}

static void
find_paths(GxAlgorithmTask *task, GxGraphReply *reply)
{
	GxVertexList source = gx_task_find(task, task->algorithm->sources);

	/* A bad weight is an error even if the search would not come to it. */
	if (gx_algorithm_is_weighted(task->algorithm))
		check_weights(task);
	if (source.count == 0)
	{
		report_lone_source(task, reply);
		return;
	}
	gx_routes_init(&task->routes);
	gx_report_results(task, search_from(task, source.vertices[0]), reply);
	report_routes(task, reply);
}

static GxAlgorithmTask
task_for(GxCsr *csr, const GxAlgorithmDevice *device, const GxAlgorithm *algorithm, GxEdgeSet edges)
{
	static const GxDirection directions[] = {GX_OUT, GX_IN, GX_EITHER};
	static const GxDirection reverses[] = {GX_IN, GX_OUT, GX_EITHER};

	return (GxAlgorithmTask){
		csr,  device, algorithm, directions[algorithm->heading], reverses[algorithm->heading],
		edges};
}

uint64_t
gx_count_reach(GxCsr *csr, const GxAlgorithmDevice *device, const GxAlgorithm *algorithm,
			   GxEdgeSet edges)
{
	GxAlgorithmTask task = task_for(csr, device, algorithm, edges);
	GxGraphReply reply = {0};

	GX_ASSERT(algorithm->kind == GX_ALGORITHM_REACH && csr->request->outputs.count == 0);
	if (csr->vertices.count > 0)
		find_reach(&task, &reply);
	return reply.count;
}

void
gx_algorithm_run(GxCsr *csr, const GxAlgorithmDevice *device, GxGraphReply *reply)
{
	const GxAlgorithm *algorithm = gx_graph_algorithm(csr->request);
	GxEdgeSet edges = {0, algorithm->labels.count, GX_SPAN(GxKey, csr->request, algorithm->labels),
					   .loops = true};
	GxAlgorithmTask task = task_for(csr, device, algorithm, edges);
	GxResults results;

	if ((algorithm->flags & GX_ALGORITHM_TARGETED) != 0)
		task.targets = gx_task_find(&task, algorithm->targets);
	if (algorithm->kind == GX_ALGORITHM_PATHS)
		find_paths(&task, reply);
	else if (csr->vertices.count > 0 && algorithm->kind > GX_ALGORITHM_PATHS)
		find_reach(&task, reply);
	else if (csr->vertices.count > 0)
	{
		results = algorithm->kind == GX_ALGORITHM_COMPONENTS ? gx_find_components(&task)
															 : gx_rank_pages(&task);
		gx_task_choose_targets(&task, &results);
		gx_report_results(&task, results, reply);
	}
}
