/*
 * components.h
 *	  Steps that find connected components, for host and device.
 *
 * A union-find forest, in which a parent has a smaller number than its child. As in Afforest, two
 * edges of each vertex first join most of the graph into one tree, whose other edges are then never
 * read. That tree is taken to be the one of vertex 0, the largest hub.
 */
#ifndef GX_CORE_GRAPH_ALGORITHM_COMPONENTS_H
#define GX_CORE_GRAPH_ALGORITHM_COMPONENTS_H

#include "core/graph/algorithm/ids.h"

typedef struct GxComponents
{
	GxAdjacency lists; /* in both directions */
	GxIdOrder order;
	uint32_t *parents;
	uint32_t *roots; /* a vertex's at some time; at the end, the vertex that names its component */
	uint32_t *names; /* by root */
} GxComponents;

/* The root of a vertex, or one that it had lately. Halves the path there. */
GX_INLINE uint32_t
gx_find_root(uint32_t *parents, uint32_t vertex)
{
	uint32_t parent = GX_PEEK(&parents[vertex]);

	for (uint32_t above; (above = GX_PEEK(&parents[parent])) != parent; parent = above)
	{
		GX_POKE(&parents[vertex], above);
		vertex = parent;
	}
	return parent;
}

/* Joins two trees, and returns a root of the result. */
GX_INLINE uint32_t
gx_unite(uint32_t *parents, uint32_t one, uint32_t other)
{
	one = gx_find_root(parents, one);
	other = gx_find_root(parents, other);
	while (one != other)
	{
		uint32_t low = GX_MIN(one, other);
		uint32_t high = GX_MAX(one, other);
		uint32_t parent = gx_atomic_replace(&parents[high], high, low);

		one = low;
		other = parent == high ? low : gx_find_root(parents, parent);
	}
	return one;
}

/* Items are vertices, here and below. A list's first entry is its smallest. */
GX_INLINE uint64_t
gx_step_link_first(const GxComponents *work, uint32_t vertex)
{
	const GxAdjacency *lists = &work->lists;
	uint32_t first =
		gx_degree(lists, vertex) > 0 ? lists->neighbours[lists->offsets[vertex]] : vertex;

	work->parents[vertex] = GX_MIN(vertex, first);
	work->names[vertex] = GX_NO_VERTEX;
	return 0;
}

GX_INLINE uint64_t
gx_step_link_second(const GxComponents *work, uint32_t vertex)
{
	const GxAdjacency *lists = &work->lists;

	if (gx_degree(lists, vertex) > 1)
		gx_unite(work->parents, vertex, lists->neighbours[lists->offsets[vertex] + 1]);
	return 0;
}

GX_INLINE uint64_t
gx_step_find_roots(const GxComponents *work, uint32_t vertex)
{
	work->roots[vertex] =
		gx_degree(&work->lists, vertex) > 0 ? gx_find_root(work->parents, vertex) : GX_NO_VERTEX;
	return 0;
}

/* Items are tasks. An edge that leaves the tree of vertex 0 is met from its other end. */
GX_INLINE uint64_t
gx_step_link_rest(const GxComponents *work, uint32_t item)
{
	GxTask task = work->lists.tasks[item];
	uint32_t root = work->roots[task.vertex];

	if (root != 0)
		for (uint32_t end = gx_task_end(&work->lists, task); task.begin < end; task.begin++)
			root = gx_unite(work->parents, root, work->lists.neighbours[task.begin]);
	return 0;
}

/* Ids mostly rise with the numbers of equally busy vertices, so few need to be offered. */
GX_INLINE uint64_t
gx_step_offer_names(const GxComponents *work, uint32_t vertex)
{
	uint32_t root = work->roots[vertex];

	if (root != GX_NO_VERTEX &&
		(vertex == 0 || work->roots[vertex - 1] != root ||
		 gx_id_place(&work->order, vertex) < gx_id_place(&work->order, vertex - 1)))
		gx_offer_vertex(&work->order, &work->names[root], vertex);
	return 0;
}

GX_INLINE uint64_t
gx_step_take_names(const GxComponents *work, uint32_t vertex)
{
	if (work->roots[vertex] != GX_NO_VERTEX)
		work->roots[vertex] = work->names[work->roots[vertex]];
	return 0;
}

#endif
