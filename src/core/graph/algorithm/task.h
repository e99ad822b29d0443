/*
 * task.h
 *	  The state of a job that runs an algorithm, and what the algorithms share.
 */
#ifndef GX_CORE_GRAPH_ALGORITHM_TASK_H
#define GX_CORE_GRAPH_ALGORITHM_TASK_H

#include "core/graph/algorithm/device.h"
#include "core/graph/algorithm/routes.h"
#include "core/graph/csr/changes.h"

/* Distinct vertices in ascending order, on the host. */
typedef struct GxVertexList
{
	uint32_t *vertices;
	uint32_t count;
} GxVertexList;

/* What a search by steps on the CPU needs in order to do without copies of the lists. */
typedef struct GxSearchChanges
{
	GxAdjacency base; /* of the pushes */
	GxListChanges forward;
	const uint64_t *losing; /* from gx_lost_neighbours */
} GxSearchChanges;

typedef struct GxAlgorithmTask
{
	GxCsr *csr;
	const GxAlgorithmDevice *device;
	const GxAlgorithm *algorithm;
	GxDirection forward;
	GxDirection backward;
	GxEdgeSet edges;
	GxVertexList targets; /* vertices is NULL if every row is wanted */
	GxRoutes routes;

	/* Zeros on the device, which are cleared many at a time. */
	uint64_t *counters;
	uint32_t counters_left;
} GxAlgorithmTask;

/* The lists that the snapshot sees. A tentative job gives way rather than copy large ones. */
extern const GxAdjacency *gx_task_adjacency(GxAlgorithmTask *task, GxDirection direction);

/*
 * The same with a patch, if one will do, and with weights if they are wanted. Those are NULL if one
 * is bad.
 */
extern GxPatchedLists gx_task_patched(GxAlgorithmTask *task, GxDirection direction, bool weighted);

/*
 * What a search in rounds reads. Each round reads all of a patch, so the CPU takes none for a
 * graph without hubs, where there may be thousands.
 */
extern GxPatchedLists gx_task_searched(GxAlgorithmTask *task, GxDirection direction);

/* The vertex of each of some ids of the request, or GX_NO_VERTEX, on the device. */
extern const uint32_t *gx_task_number(GxAlgorithmTask *task, GxSpan ids);

/* The vertices that have some of the request's ids. */
extern GxVertexList gx_task_find(GxAlgorithmTask *task, GxSpan ids);

/* Narrows results that have a slot for each vertex to the targets, if there are any. */
extern void gx_task_choose_targets(GxAlgorithmTask *task, GxResults *results);

/* Whether the reply has a field, or is ordered by it. */
extern bool gx_task_wants(const GxAlgorithmTask *task, GxAlgorithmField field);

extern GxIdOrder gx_task_id_order(GxAlgorithmTask *task);

/* That order, without its table, for a job on the CPU that compares few ids. */
extern bool gx_task_id_before(const GxAlgorithmTask *task, uint32_t one, uint32_t other);

/* A zero in the device's memory. It lasts until the next. */
extern uint64_t *gx_task_counter(GxAlgorithmTask *task);

static inline void
gx_task_run(GxAlgorithmTask *task, GxAlgorithmStep step, const void *arguments, uint32_t items)
{
	task->device->run(task->csr->device, step, arguments, items, NULL);
}

/* The same, but waits for the sum of what the items return. */
extern uint64_t gx_task_sum(GxAlgorithmTask *task, GxAlgorithmStep step, const void *arguments,
							uint32_t items);

/* Each algorithm has a file. */
extern GxResults gx_find_components(GxAlgorithmTask *task);
extern GxResults gx_rank_pages(GxAlgorithmTask *task);
extern GxResults gx_search_in_rounds(GxAlgorithmTask *task, uint32_t source);
extern GxResults gx_reach_in_rounds(GxAlgorithmTask *task);

/* On one thread of the CPU. Two of these return false if the search grows too wide for that. */
extern GxResults gx_search_pair(GxAlgorithmTask *task, uint32_t source, uint32_t target);
extern bool gx_search_nearby(GxAlgorithmTask *task, GxResults *results);
extern bool gx_search_dijkstra(GxAlgorithmTask *task, uint32_t source, GxResults *results);

/* The lists and weights that the last of those reads. */
extern GxPatchedLists gx_dijkstra_lists(GxAlgorithmTask *task, GxDirection direction);

/* results.c */
extern void gx_report_results(GxAlgorithmTask *task, GxResults results, GxGraphReply *reply);

#endif
