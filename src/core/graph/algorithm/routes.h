/*
 * routes.h
 *	  The routes that a search has found, on the host.
 *
 * A route is its last link. A link is a vertex and the link before it, so routes share their
 * starts.
 */
#ifndef GX_CORE_GRAPH_ALGORITHM_ROUTES_H
#define GX_CORE_GRAPH_ALGORITHM_ROUTES_H

#include "core/graph/request.h"

GX_BEGIN_C

/* Each array has a uint32_t for each link. */
typedef struct GxRoutes
{
	GxBuffer vertices; /* empty if they are the links' numbers */
	GxBuffer previous; /* GX_NO_LINK at the source */
	uint32_t count;
	uint32_t *by_vertex; /* its latest link. If NULL, each slot of the results is a link */
} GxRoutes;

extern void gx_routes_init(GxRoutes *routes);

/* Returns the new link. */
extern uint32_t gx_routes_add(GxRoutes *routes, uint32_t vertex, uint32_t previous);

/* Makes each vertex the link of its own number. The caller fills in their parents. */
extern uint32_t *gx_routes_of_parents(GxRoutes *routes, uint32_t vertices);

/* Or, for a search in rounds: its source, and then each round's pairs of a vertex and its parent.
 */
extern void gx_routes_start(GxRoutes *routes, uint32_t source, uint32_t vertices);
extern void gx_routes_extend(GxRoutes *routes, const uint32_t *pairs, uint32_t count);

/* Keeps only the routes of some slots, which are stride apart, and puts their links in place. */
extern GxRoutes gx_routes_keep(const GxRoutes *routes, GxKey *slots, uint64_t count, size_t stride);

GX_END_C

#endif
