/*
 * landmarks.c
 *	  Chooses landmarks, each as far as can be from the earlier ones, and finds their costs.
 *
 * That takes a search of the whole graph for each. It is done only once searches without them have
 * cost as much, so it at most doubles the work.
 *
 * The base's landmarks also serve a patched graph. An edge that is gone or heavier keeps their
 * bounds true, and a loose edge can break one by no more than it undercuts the difference of its
 * ends' costs. A snapshot gets landmarks of its own only if those gains spoil the bounds.
 */
#include "core/graph/algorithm/landmarks.h"

#include <math.h>

/* The base's landmarks are used while a patch leaves this share of their bound for a pair. */
#define USEFUL_SHARE 0.8

/* A chain of so many new vertices gets costs, in whatever order its edges come. */
#define NEW_VERTEX_PASSES 3

static GxDerivedKey
name_for(GxAlgorithmTask *task, const char *kind)
{
	GxWeightColumn column = task->algorithm->weight;
	GxId name = {column.number << 8 | column.kind, gx_measure(column.divisor)};
	const GxAdjacency *base = gx_csr_adjacency(gx_csr_base(task->csr), task->edges, task->forward);
	GxDerivedKey key = !task->csr->base_only && gx_csr_has_changes(task->csr)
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

/* The vertices that searches for a pair have settled in a graph, under the task's weights. */
static uint64_t *
account_of(GxAlgorithmTask *task)
{
	GxDerivedKey key = name_for(task, "landmark account");

	return gx_derive(task->csr->job, &key, open_account, NULL);
}

static uint32_t
count_vertices(const GxAlgorithmTask *task)
{
	return task->csr->base_only ? task->csr->vertices.base.count : task->csr->vertices.count;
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
	for (uint32_t vertex = 0; vertex < count_vertices(task); vertex++)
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
	uint32_t vertices = count_vertices(task);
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

static GxLandmarks
paid_landmarks(GxAlgorithmTask *task)
{
	GxLandmarks landmarks = {.count = count_vertices(task)};
	GxDerivedKey key = name_for(task, "landmarks");

	if (landmarks.count > 0 &&
		GX_PEEK(account_of(task)) >= (uint64_t) gx_graph_tuning.landmark_searches * landmarks.count)
		landmarks.costs = gx_derive(task->csr->job, &key, build_landmarks, task);
	return landmarks;
}

/* Any costs would keep the bounds true, since the gains are reckoned from them. These gain least.
 */
static void
cost_new_vertices(GxLandmarks *landmarks, const GxPatch *patch, uint32_t count)
{
	GxLandmarkCosts *added = landmarks->added = GX_NEW(GxLandmarkCosts, count);

	for (uint32_t vertex = 0; vertex < count; vertex++)
		for (int i = 0; i < GX_LANDMARKS; i++)
			added[vertex].from[i] = added[vertex].to[i] = INFINITY;
	for (int pass = 0; pass < NEW_VERTEX_PASSES && count > 0; pass++)
		for (uint32_t number = 0; number < patch->nloose; number++)
		{
			GxLooseEdge edge = patch->loose[number];
			const GxLandmarkCosts *start = gx_landmark_costs(landmarks, edge.from);
			const GxLandmarkCosts *end = gx_landmark_costs(landmarks, edge.to);
			float weight = (float) gx_float8_of((int64_t) patch->weights[number]);

			for (int i = 0; i < GX_LANDMARKS && edge.to >= landmarks->count; i++)
				added[edge.to - landmarks->count].from[i] =
					GX_MIN(end->from[i], start->from[i] + weight);
			for (int i = 0; i < GX_LANDMARKS && edge.from >= landmarks->count; i++)
				added[edge.from - landmarks->count].to[i] =
					GX_MIN(start->to[i], end->to[i] + weight);
		}
}

/* At least what a difference of two costs exceeds a weight by. It is 0 if the less is unknown. */
static inline double
gain_of(float more, float less, double weight)
{
	double gain = more * (1 + GX_COST_MARGIN) - less * (1 - GX_COST_MARGIN) + FLT_MIN - weight;

	return gain > 0 ? gain : 0;
}

static void
allow_for_gains(GxLandmarks *landmarks, const GxPatch *patch)
{
	GxLandmarkCosts *source = &landmarks->source;
	double from[GX_LANDMARKS] = {0};
	double to[GX_LANDMARKS] = {0};

	for (uint32_t number = 0; number < patch->nloose; number++)
	{
		const GxLandmarkCosts *start = gx_landmark_costs(landmarks, patch->loose[number].from);
		const GxLandmarkCosts *end = gx_landmark_costs(landmarks, patch->loose[number].to);
		double weight = gx_float8_of((int64_t) patch->weights[number]);

		for (int i = 0; i < GX_LANDMARKS; i++)
		{
			from[i] += gain_of(end->from[i], start->from[i], weight);
			to[i] += gain_of(start->to[i], end->to[i], weight);
		}
	}
	for (int i = 0; i < GX_LANDMARKS; i++)
	{
		source->from[i] = (float) (source->from[i] + from[i]);
		source->to[i] = (float) (source->to[i] * (1 - GX_COST_MARGIN) - to[i]);
	}
}

static GxAlgorithmTask
over_base(const GxAlgorithmTask *task)
{
	GxAlgorithmTask base = *task;

	base.csr = gx_csr_base(task->csr);
	return base;
}

/* Returns false if there are none yet, or the patch spoils them. */
static bool
adapt_landmarks(GxAlgorithmTask *task, const GxPatch *patch, uint32_t source,
				GxLandmarks *landmarks)
{
	GxAlgorithmTask base = over_base(task);
	const GxLandmarkCosts *target;
	double bound;

	*landmarks = paid_landmarks(&base);
	if (landmarks->costs == NULL)
		return false;
	cost_new_vertices(landmarks, patch, task->csr->vertices.count - landmarks->count);
	target = gx_landmark_costs(landmarks, task->targets.vertices[0]);
	landmarks->source = *gx_landmark_costs(landmarks, source);
	bound = gx_float8_of((int64_t) gx_least_cost(&landmarks->source, target));
	allow_for_gains(landmarks, patch);
	return gx_float8_of((int64_t) gx_least_cost(&landmarks->source, target)) > USEFUL_SHARE * bound;
}

GxLandmarks
gx_landmarks(GxAlgorithmTask *task, const GxPatch *patch, uint32_t source)
{
	GxLandmarks landmarks;

	if (patch->struck != NULL && adapt_landmarks(task, patch, source, &landmarks))
		return landmarks;
	landmarks = paid_landmarks(task);
	if (landmarks.costs != NULL)
		landmarks.source = landmarks.costs[source];
	return landmarks;
}

void
gx_landmarks_pay(GxAlgorithmTask *task, const GxPatch *patch, uint32_t settled)
{
	GxAlgorithmTask base = over_base(task);

	gx_atomic_add_wide(account_of(task), settled);
	if (patch->struck != NULL)
		gx_atomic_add_wide(account_of(&base), settled);
}
