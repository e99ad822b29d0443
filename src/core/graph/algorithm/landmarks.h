/*
 * landmarks.h
 *	  Lower bounds on the cost between two vertices, from their costs to and from a few far ones.
 *
 * These guide an A* search (ALT, of Goldberg and Harrelson). They change no answer.
 */
#ifndef GX_CORE_GRAPH_ALGORITHM_LANDMARKS_H
#define GX_CORE_GRAPH_ALGORITHM_LANDMARKS_H

#include <float.h>

#include "core/graph/algorithm/task.h"

#define GX_LANDMARKS 8

/* More than the share by which rounding changes a cost. */
#define GX_COST_MARGIN 2e-6

/* One vertex's costs, which fill a cache line. Infinite where there is no path. */
typedef struct GxLandmarkCosts
{
	float from[GX_LANDMARKS];
	float to[GX_LANDMARKS];
} GxLandmarkCosts;

/* What bounds the cost from one source to any vertex. */
typedef struct GxLandmarks
{
	const GxLandmarkCosts *costs; /* by vertex; NULL if there are none */
	uint32_t count;
	GxLandmarkCosts *added; /* of the later vertices, which only a patch has */
	GxLandmarkCosts source; /* as if it were nearer by all that a patch may have gained */
} GxLandmarks;

/* Notes that a search for a pair has settled so many vertices without landmarks. */
extern void gx_landmarks_pay(GxAlgorithmTask *task, const GxPatch *patch, uint32_t settled);

/* Those for a source and the task's target, once searches have paid for them. */
extern GxLandmarks gx_landmarks(GxAlgorithmTask *task, const GxPatch *patch, uint32_t source);

static inline const GxLandmarkCosts *
gx_landmark_costs(const GxLandmarks *landmarks, uint32_t vertex)
{
	return vertex < landmarks->count ? &landmarks->costs[vertex]
									 : &landmarks->added[vertex - landmarks->count];
}

/* At most a difference of two costs, whatever their rounding. It is 0 if one is unknown. */
static inline float
gx_least_difference(float more, float less)
{
	float difference =
		more * (float) (1 - GX_COST_MARGIN) - less * (float) (1 + GX_COST_MARGIN) - FLT_MIN;

	return difference > 0 && difference <= FLT_MAX ? difference : 0;
}

/* A measure that no path from one vertex to another costs less than, by the triangle inequality. */
static inline uint64_t
gx_least_cost(const GxLandmarkCosts *start, const GxLandmarkCosts *end)
{
	float least = 0;

	for (int i = 0; i < GX_LANDMARKS; i++)
	{
		float behind = gx_least_difference(end->from[i], start->from[i]);
		float beyond = gx_least_difference(start->to[i], end->to[i]);

		least = GX_MAX(least, GX_MAX(behind, beyond));
	}
	return gx_measure(least);
}

#endif
