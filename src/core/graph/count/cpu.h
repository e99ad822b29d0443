/*
 * cpu.h
 *	  What the CPU's counters share.
 */
#ifndef GX_CORE_GRAPH_COUNT_CPU_H
#define GX_CORE_GRAPH_COUNT_CPU_H

#include "core/graph/count/device.h"

extern uint64_t gx_count_cliques_cpu(GxCsrDevice *device, const GxCliqueCount *work);
extern void gx_count_wedges_cpu(GxCsrDevice *device, const GxWedgeCount *work);

/* Like gx_parallel_for, over the numbers of the tasks. */
extern void gx_parallel_tasks(const GxAdjacency *lists, GxRangeBody body, void *arg);

#define GX_PREFETCH_DISTANCE 8 /* in entries */
#define GX_PREFETCHED_LINES 4

/*
 * Asks for the far lists of the neighbours that come after an entry, unless they are
 * before first_vertex, and for the offsets of later ones. Not inlined, it would be dropped as pure.
 */
static inline __attribute__((always_inline)) void
gx_prefetch_lists(const GxAdjacency *near, uint32_t entry, const GxAdjacency *far,
				  uint32_t first_vertex)
{
	uint32_t vertex;

	if (entry + 2 * GX_PREFETCH_DISTANCE >= near->entries)
		return;
	__builtin_prefetch(&far->offsets[near->neighbours[entry + 2 * GX_PREFETCH_DISTANCE]]);
	vertex = near->neighbours[entry + GX_PREFETCH_DISTANCE];
	for (size_t line = 0; line < GX_PREFETCHED_LINES && vertex >= first_vertex; line++)
		__builtin_prefetch(far->neighbours + far->offsets[vertex] + 16 * line);
}

#endif
