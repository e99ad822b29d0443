/*
 * landmarks.c
 *	  Chooses landmarks, each as far as can be from the earlier ones, and finds their costs.
 *
 * That takes a search of the whole graph for each. It is done only once searches without them have
 * cost as much, so it at most doubles the work, and a graph that keeps changing never gets any.
 */
#include "core/graph/algorithm/landmarks.h"

#include <math.h>

static GxDerivedKey
name_for(GxAlgorithmTask *task, const char *kind)
{
	GxWeightColumn column = task->algorithm->weight;
	GxId name = {column.number << 8 | column.kind, gx_measure(column.divisor)};
	const GxAdjacency *base = gx_csr_adjacency(gx_csr_base(task->csr), task->edges, task->forward);
	GxDerivedKey key = gx_csr_has_changes(task->csr)
						   ? gx_name_snapshot(task->csr, base, task->edges, task->forward)
						   : base->key;

	key.kind = kind;
	key.detail = gx_id_join(key.detail, name);
	if (!gx_id_equal(key.series, (GxId){0, 0}))
		key.series = gx_id_join(key.series, name);
	return key;
}

static void *
open_account(GxDerived *into, void *arg)
{
	return gx_derived_alloc(into, sizeof(uint64_t));
}

uint64_t *
gx_landmark_account(GxAlgorithmTask *task)
{
	GxDerivedKey key = name_for(task, "landmark account");

	return gx_derive(task->csr->job, &key, open_account, NULL);
}

/* Fills in one landmark's costs in one direction. Returns false if the graph is too dense. */
static bool
measure(const GxAlgorithmTask *task, GxLandmarkCosts *costs, int number, uint32_t landmark,
		bool backward)
{
	GxAlgorithm algorithm = {GX_ALGORITHM_PATHS, .labels = task->algorithm->labels,
							 .weight = task->algorithm->weight};
	GxAlgorithmTask whole = {task->csr, task->device, &algorithm,
							 backward ? task->backward : task->forward, .edges = task->edges};
	GxResults results;
	bool finished;

	gx_routes_init(&whole.routes);
	finished = gx_search_dijkstra(&whole, landmark, &results);
	for (uint32_t vertex = 0; vertex < task->csr->vertices.count; vertex++)
		(backward ? costs[vertex].to : costs[vertex].from)[number] = INFINITY;
	for (uint32_t slot = 0; slot < results.count; slot++)
	{
		GxLandmarkCosts *own = &costs[results.vertices[slot]];

		(backward ? own->to : own->from)[number] =
			(float) gx_float8_of((int64_t) results.measures[slot]);
	}
	gx_free(whole.routes.vertices.bytes);
	gx_free(whole.routes.previous.bytes);
	gx_free((void *) results.classes);
	gx_free((void *) results.measures);
	return finished;
}

/* The vertex whose nearest is farthest, among so many first landmarks. */
static uint32_t
farthest(const GxLandmarkCosts *costs, uint32_t vertices, int count)
{
	uint32_t found = 0;
	float most = 0;

	for (uint32_t vertex = 0; vertex < vertices; vertex++)
	{
		float nearest = INFINITY;

		for (int i = 0; i < count; i++)
			nearest = GX_MIN(nearest, costs[vertex].from[i]);
		if (nearest > most && nearest <= FLT_MAX)
		{
			most = nearest;
			found = vertex;
		}
	}
	return found;
}

/* A search from the first vertex only serves to find the rim. */
static void *
build_landmarks(GxDerived *into, void *arg)
{
	const GxAlgorithmTask *task = arg;
	uint32_t vertices = task->csr->vertices.count;
	GxLandmarkCosts *costs = gx_derived_alloc(into, vertices * sizeof(GxLandmarkCosts));
	bool symmetric = task->forward == task->backward;

	if (!measure(task, costs, 0, 0, false))
		return NULL;
	for (int number = 0; number < GX_LANDMARKS; number++)
	{
		uint32_t landmark = farthest(costs, vertices, GX_MAX(number, 1));

		if (!measure(task, costs, number, landmark, false) ||
			(!symmetric && !measure(task, costs, number, landmark, true)))
			return NULL;
	}
	for (uint32_t vertex = 0; vertex < vertices && symmetric; vertex++)
		memcpy(costs[vertex].to, costs[vertex].from, sizeof(costs->to));
	return costs;
}

const GxLandmarkCosts *
gx_landmarks(GxAlgorithmTask *task)
{
	GxDerivedKey key = name_for(task, "landmarks");

	if (GX_PEEK(gx_landmark_account(task)) <
		(uint64_t) gx_graph_tuning.landmark_searches * task->csr->vertices.count)
		return NULL;
	return gx_derive(task->csr->job, &key, build_landmarks, task);
}
