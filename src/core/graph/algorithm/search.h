/*
 * search.h
 *	  The work of a search in rounds, for host and device.
 *
 * A round pushes from a frontier along all its edges, or picks vertices out of the whole graph.
 * Either way each item may name a vertex, and the device gathers those into the next frontier.
 */
#ifndef GX_CORE_GRAPH_ALGORITHM_SEARCH_H
#define GX_CORE_GRAPH_ALGORITHM_SEARCH_H

#include "core/graph/algorithm/results.h"
#include "core/graph/csr/patch.h"

/* A pull tries so many entries one by one, and then so many at a time. */
#define GX_PULL_SINGLY 2
#define GX_PULL_BATCH 8

/* Some vertices, with their lists laid end to end so that a push can be cut evenly. */
typedef struct GxFrontier
{
	uint32_t *vertices;
	uint32_t *starts; /* the entries of the vertices before each */
	uint32_t count;
	uint32_t entries;

	/* Beside a patch, whose loose edges must tell: by vertex, the stamp if it is among them. */
	uint32_t *stamps;
	uint32_t stamp;
} GxFrontier;

typedef enum GxMove
{
	/* Pushes. */
	GX_MOVE_STEP,  /* to the vertices not yet reached; with weights, along tight edges only */
	GX_MOVE_RELAX, /* lowers costs */
	GX_MOVE_TRACE, /* repeats the round's push, to choose the parents of the vertices it reached */

	/* Picks. */
	GX_MOVE_PULL, /* items are tasks: the vertices not yet reached that the last round can reach */
	GX_MOVE_SOURCES, /* items are sources: each, once */
	GX_MOVE_DUE		 /* items are vertices: the pending ones that cost no more than a bound */
} GxMove;

/* Arrays are by vertex. Those that a search does without are NULL. */
typedef struct GxSearch
{
	GxLists lists;
	const uint64_t *weights; /* measures, by entry. Without costs, only the infinite ones matter */
	GxAdjacency back;		 /* for a pull */
	GxPatch patch;			 /* of the lists */
	const uint32_t *struck_back;
	GxIdOrder order;
	uint32_t source;		 /* or GX_NO_VERTEX, and there are several */
	const uint32_t *sources; /* from gx_task_number */

	uint32_t *steps;
	uint64_t *costs;  /* measures: the least so far */
	uint64_t *pushed; /* what a vertex last passed on. It is pending if it now costs less */
	uint32_t *parents;

	GxMove move;
	bool loose; /* the move goes on as a pick, whose items are the patch's loose edges */
	uint32_t round;
	uint64_t bound;
	bool gathers; /* a relaxation names the vertices that it makes pending */
	GxFrontier from;
	GxFrontier to;

	/* The size of that, as gx_frontier_size gives it, so that one addition reserves both parts. */
	uint64_t *gathered;

	uint64_t *samples;
	uint32_t nsamples;
	uint32_t vertices;
	uint32_t *traced; /* pairs of a vertex and its parent */

	/* Unless NULL, the lists are the base's, and these correct them. Kernels never meet any. */
	const struct GxSearchChanges *changes;
} GxSearch;

GX_BEGIN_C
/* cpu.c: whether the snapshot sees no row behind an entry of a pull's list. */
extern bool gx_search_has_lost(const GxSearch *search, uint32_t vertex, uint32_t entry);
GX_END_C

GX_INLINE uint64_t
gx_frontier_size(const GxSearch *search, uint32_t vertex)
{
	return (uint64_t) 1 << 32 | (search->lists.offsets[vertex + 1] - search->lists.offsets[vertex]);
}

/* Puts a vertex into the next frontier, after others that have some size in all. */
GX_INLINE void
gx_frontier_put(const GxSearch *search, uint64_t before, uint32_t vertex)
{
	search->to.vertices[before >> 32] = vertex;
	search->to.starts[before >> 32] = (uint32_t) before;
	if (search->to.stamps != NULL)
		search->to.stamps[vertex] = search->to.stamp;
}

/* The place of the vertex that owns one of a frontier's entries, which is from low to high. */
GX_INLINE uint32_t
gx_frontier_owner(const GxFrontier *frontier, uint32_t low, uint32_t high, uint32_t position)
{
	return gx_lower_bound(frontier->starts, low + 1, high + 1, position + 1) - 1;
}

GX_INLINE uint32_t
gx_search_claim(const GxSearch *search, uint32_t vertex)
{
	return GX_PEEK(&search->steps[vertex]) == GX_NO_CLASS &&
				   gx_atomic_replace(&search->steps[vertex], GX_NO_CLASS, search->round) ==
					   GX_NO_CLASS
			   ? vertex
			   : GX_NO_VERTEX;
}

/* What a path costs after one more edge. */
GX_INLINE uint64_t
gx_cost_after(uint64_t cost, uint64_t weight)
{
	double terms[2];

	/* Neither is negative or NaN, so a measure is just the bits of its number. */
	memcpy(&terms[0], &cost, sizeof(cost));
	memcpy(&terms[1], &weight, sizeof(weight));
	terms[0] += terms[1];
	memcpy(&cost, &terms[0], sizeof(cost));
	return cost;
}

GX_INLINE uint32_t
gx_search_relax(const GxSearch *search, uint32_t to, uint64_t cost)
{
	uint64_t old;

	if (cost >= GX_PEEK(&search->costs[to]) ||
		cost >= (old = gx_atomic_min_wide(&search->costs[to], cost)))
		return GX_NO_VERTEX;
	if (search->steps != NULL)
		GX_POKE(&search->steps[to], search->round);

	/* Only the first of the threads that lower a cost finds the one that was passed on. */
	return search->gathers && old == search->pushed[to] ? to : GX_NO_VERTEX;
}

/* Ends a step or a trace along one edge. */
GX_INLINE uint32_t
gx_search_arrive(const GxSearch *search, uint32_t from, uint32_t to)
{
	if (search->move != GX_MOVE_TRACE)
		return gx_search_claim(search, to);
	if (search->steps[to] == search->round)
		gx_offer_vertex(&search->order, &search->parents[to], from);
	return GX_NO_VERTEX;
}

/* Pushes along one edge. An edge is tight if the cheapest way to its end leads through it. */
GX_INLINE uint32_t
gx_search_follow(const GxSearch *search, uint32_t from, uint32_t to, uint64_t weight)
{
	if (weight == GX_NO_MEASURE)
		return GX_NO_VERTEX;
	if (search->costs != NULL)
	{
		uint64_t cost = gx_cost_after(search->pushed[from], weight);

		if (search->move == GX_MOVE_RELAX)
			return gx_search_relax(search, to, cost);
		if (cost != search->costs[to])
			return GX_NO_VERTEX;
	}
	return gx_search_arrive(search, from, to);
}

GX_INLINE uint32_t
gx_search_push(const GxSearch *search, uint32_t from, uint32_t entry)
{
	uint32_t to = gx_lists_entry(&search->lists, entry);
	uint64_t weight = search->weights != NULL ? search->weights[entry] : 0;

	return gx_is_struck(search->patch.struck, entry) ? GX_NO_VERTEX
													 : gx_search_follow(search, from, to, weight);
}

GX_INLINE uint32_t
gx_search_push_loose(const GxSearch *search, uint32_t item)
{
	const GxPatch *patch = &search->patch;
	GxLooseEdge edge = patch->loose[item];

	if (search->from.stamps[edge.from] != search->from.stamp)
		return GX_NO_VERTEX;
	return gx_search_follow(search, edge.from, edge.to,
							patch->weights != NULL ? patch->weights[item] : 0);
}

GX_INLINE bool
gx_search_is_pending(const GxSearch *search, uint32_t vertex)
{
	return search->costs[vertex] < search->pushed[vertex];
}

/*
 * Skips the batches of a pull's entries that the last round has not reached. A GPU's thread would
 * take milliseconds over a piece of a hub's list, so it stops once another piece has succeeded.
 */
GX_INLINE uint32_t
gx_search_skip(const GxSearch *search, uint32_t vertex, uint32_t entry, uint32_t end)
{
	for (; end - entry >= GX_PULL_BATCH; entry += GX_PULL_BATCH)
	{
		bool found = false;

		for (int i = 0; i < GX_PULL_BATCH; i++)
			found |=
				GX_PEEK(&search->steps[search->back.neighbours[entry + i]]) == search->round - 1;
		if (GX_PEEK((volatile uint32_t *) &search->steps[vertex]) != GX_NO_CLASS)
			return end;
		if (found)
			break;
	}
	return entry;
}

/* Lists begin with hubs, which are reached early, so most pulls end at their first entry. */
GX_INLINE uint32_t
gx_search_pull(const GxSearch *search, GxTask task)
{
	const GxAdjacency *back = &search->back;

	if (GX_PEEK(&search->steps[task.vertex]) != GX_NO_CLASS)
		return GX_NO_VERTEX;
	for (uint32_t entry = task.begin, end = gx_task_end(back, task); entry < end; entry++)
	{
		if (entry == task.begin + GX_PULL_SINGLY &&
			(entry = gx_search_skip(search, task.vertex, entry, end)) == end)
			break;
		if (GX_PEEK(&search->steps[back->neighbours[entry]]) != search->round - 1 ||
			gx_is_struck(search->struck_back, entry))
			continue;
#ifndef __CUDA_ARCH__
		if (search->changes != NULL && gx_search_has_lost(search, task.vertex, entry))
			continue;
#endif
		if (gx_degree(back, task.vertex) > GX_BLOCK_TASK)
			return gx_search_claim(search, task.vertex);
		GX_POKE(&search->steps[task.vertex], search->round);
		return task.vertex;
	}
	return GX_NO_VERTEX;
}

GX_INLINE uint32_t
gx_search_pick(const GxSearch *search, uint32_t item)
{
	if (search->loose)
		return gx_search_push_loose(search, item);
	if (search->move == GX_MOVE_PULL)
		return gx_search_pull(search, search->back.tasks[item]);
	if (search->move == GX_MOVE_SOURCES)
		return search->sources[item] != GX_NO_VERTEX
				   ? gx_search_claim(search, search->sources[item])
				   : GX_NO_VERTEX;
	return gx_search_is_pending(search, item) && search->costs[item] <= search->bound
			   ? item
			   : GX_NO_VERTEX;
}

/* Items are vertices. Makes the source the frontier, and adds up its entries. */
GX_INLINE uint64_t
gx_step_start_search(const GxSearch *search, uint32_t vertex)
{
	bool is_source = vertex == search->source;

	if (search->steps != NULL)
		search->steps[vertex] = is_source ? 0 : GX_NO_CLASS;
	if (search->parents != NULL)
		search->parents[vertex] = GX_NO_VERTEX;
	if (search->move == GX_MOVE_RELAX)
	{
		search->costs[vertex] = is_source ? 0 : GX_NO_MEASURE;
		search->pushed[vertex] = GX_NO_MEASURE;
	}
	if (!is_source)
		return 0;
	gx_frontier_put(search, 0, vertex);
	return (uint32_t) gx_frontier_size(search, vertex);
}

/* Items are sources, which then count as not reached. */
GX_INLINE uint64_t
gx_step_forget_sources(const GxSearch *search, uint32_t item)
{
	if (search->sources[item] != GX_NO_VERTEX)
		GX_POKE(&search->steps[search->sources[item]], GX_NO_CLASS);
	return 0;
}

/* Items are the frontier's vertices, which are about to pass their costs on. */
GX_INLINE uint64_t
gx_step_fix_costs(const GxSearch *search, uint32_t item)
{
	uint32_t vertex = search->from.vertices[item];

	search->pushed[vertex] = search->costs[vertex];
	return 0;
}

/* Items are evenly spaced entries. Notes the cost of each one's vertex, if that is pending. */
GX_INLINE uint64_t
gx_step_sample_costs(const GxSearch *search, uint32_t item)
{
	uint32_t entry = (uint32_t) ((uint64_t) item * search->lists.entries / search->nsamples);
	uint32_t vertex = gx_lower_bound(search->lists.offsets, 0, search->vertices, entry + 1) - 1;

	search->samples[item] =
		gx_search_is_pending(search, vertex) ? search->costs[vertex] : GX_NO_MEASURE;
	return 0;
}

/* Items are the next frontier's vertices. One may be reached again, by a longer, cheaper path. */
GX_INLINE uint64_t
gx_step_take_parents(const GxSearch *search, uint32_t item)
{
	uint32_t vertex = search->to.vertices[item];

	search->traced[2 * (uint64_t) item] = vertex;
	search->traced[2 * (uint64_t) item + 1] = search->parents[vertex];
	search->parents[vertex] = GX_NO_VERTEX;
	return 0;
}

#endif
