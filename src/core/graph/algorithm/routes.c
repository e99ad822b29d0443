/*
 * routes.c
 *	  Collects the links of routes, and picks out those that a reply needs.
 */
#include "core/graph/algorithm/routes.h"

void
gx_routes_init(GxRoutes *routes)
{
	*routes = (GxRoutes){0};
	gx_buffer_init(&routes->vertices);
	gx_buffer_init(&routes->previous);
}

uint32_t
gx_routes_add(GxRoutes *routes, uint32_t vertex, uint32_t previous)
{
	if (routes->count == GX_NO_LINK)
		gx_fail(GX_ERROR_LIMIT, "a search can follow at most %u routes", GX_NO_LINK);
	*(uint32_t *) gx_buffer_extend(&routes->vertices, sizeof(uint32_t)) = vertex;
	*(uint32_t *) gx_buffer_extend(&routes->previous, sizeof(uint32_t)) = previous;
	return routes->count++;
}

uint32_t *
gx_routes_of_parents(GxRoutes *routes, uint32_t vertices)
{
	routes->count = vertices;
	return gx_buffer_extend(&routes->previous, vertices * sizeof(uint32_t));
}

void
gx_routes_start(GxRoutes *routes, uint32_t source, uint32_t vertices)
{
	routes->by_vertex = GX_NEW(uint32_t, vertices);
	routes->by_vertex[source] = gx_routes_add(routes, source, GX_NO_LINK);
}

void
gx_routes_extend(GxRoutes *routes, const uint32_t *pairs, uint32_t count)
{
	uint32_t first = routes->count;

	/* A parent may itself get a new link in this round, which its children must not follow. */
	for (size_t i = 0; i < count; i++)
		gx_routes_add(routes, pairs[2 * i], routes->by_vertex[pairs[2 * i + 1]]);
	for (size_t i = 0; i < count; i++)
		routes->by_vertex[pairs[2 * i]] = first + (uint32_t) i;
}

/* Copies the links of a route that are not yet kept. places has 1 more than each one's copy. */
static uint32_t
keep_route(const GxRoutes *routes, uint32_t last, uint32_t *places, GxRoutes *kept)
{
	const uint32_t *vertices = (const uint32_t *) routes->vertices.bytes;
	const uint32_t *previous = (const uint32_t *) routes->previous.bytes;

	for (uint32_t link = last; link != GX_NO_LINK && places[link] == 0; link = previous[link])
	{
		uint32_t before = previous[link];

		if (before != GX_NO_LINK)
			before = places[before] > 0 ? places[before] - 1 : kept->count + 1;
		places[link] =
			gx_routes_add(kept, routes->vertices.sink.size > 0 ? vertices[link] : link, before) + 1;
	}
	return places[last] - 1;
}

GxRoutes
gx_routes_keep(const GxRoutes *routes, GxKey *slots, uint64_t count, size_t stride)
{
	uint32_t *places = GX_NEW_ZERO(uint32_t, routes->count);
	GxRoutes kept;

	gx_routes_init(&kept);
	for (GxKey *slot = slots; count > 0; count--, slot += stride)
		*slot = keep_route(routes,
						   routes->by_vertex != NULL ? routes->by_vertex[*slot] : (uint32_t) *slot,
						   places, &kept);
	gx_free(places);
	return kept;
}
