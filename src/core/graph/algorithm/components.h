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
#include "core/graph/csr/patch.h"

typedef struct GxComponents
{
	GxAdjacency lists; /* in both directions */
	GxPatch patch;
	GxIdOrder order;
	uint32_t *parents;

	/*
	 * A vertex's at some time, or GX_NO_VERTEX if it has no edge. At the end, the vertex that
	 * names its component.
	 */
	uint32_t *roots;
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

/* The first neighbour of a vertex from some place in its list on, or GX_NO_VERTEX. */
GX_INLINE uint32_t
gx_neighbour_from(const GxComponents *work, uint32_t vertex, uint32_t place)
{
	const GxAdjacency *lists = &work->lists;

	for (uint32_t entry = lists->offsets[vertex] + place; entry < lists->offsets[vertex + 1];
		 entry++)
		if (!gx_is_struck(work->patch.struck, entry))
			return lists->neighbours[entry];
	return GX_NO_VERTEX;
}

/* Items are vertices, here and below. A list's first entry is its smallest. */
GX_INLINE uint64_t
gx_step_link_first(const GxComponents *work, uint32_t vertex)
{
	uint32_t first = gx_neighbour_from(work, vertex, 0);

	work->parents[vertex] = GX_MIN(vertex, first);
	work->roots[vertex] = first;
	work->names[vertex] = GX_NO_VERTEX;
	return 0;
}

GX_INLINE uint64_t
gx_step_link_second(const GxComponents *work, uint32_t vertex)
{
	uint32_t second = gx_neighbour_from(work, vertex, 1);

	if (second != GX_NO_VERTEX)
		gx_unite(work->parents, vertex, second);
	return 0;
}

GX_INLINE uint64_t
gx_step_find_roots(const GxComponents *work, uint32_t vertex)
{
	if (work->roots[vertex] != GX_NO_VERTEX)
		work->roots[vertex] = gx_find_root(work->parents, vertex);
	return 0;
}

/* Items are the patch's loose edges, which come in both directions. */
GX_INLINE uint64_t
gx_step_link_loose(const GxComponents *work, uint32_t item)
{
	GxLooseEdge edge = work->patch.loose[item];
	uint32_t root = GX_PEEK(&work->roots[edge.from]);

	if (root == GX_NO_VERTEX)
		GX_POKE(&work->roots[edge.from], edge.from);
	if (root != 0)
		gx_unite(work->parents, edge.from, edge.to);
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
			if (!gx_is_struck(work->patch.struck, task.begin))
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
