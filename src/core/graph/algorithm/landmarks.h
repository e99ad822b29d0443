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

/* One vertex's costs, which fill a cache line. Infinite where there is no path. */
typedef struct GxLandmarkCosts
{
	float from[GX_LANDMARKS];
	float to[GX_LANDMARKS];
} GxLandmarkCosts;

/* The vertices that searches for a pair have settled in this graph, under these weights. */
extern uint64_t *gx_landmark_account(GxAlgorithmTask *task);

/* The costs by vertex, once that account has paid for them; or NULL. */
extern const GxLandmarkCosts *gx_landmarks(GxAlgorithmTask *task);

/* At most a difference of two costs, whatever their rounding. It is 0 if one is unknown. */
static inline float
gx_least_difference(float more, float less)
{
	float difference = more * (1 - 2e-6f) - less * (1 + 2e-6f) - FLT_MIN;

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
