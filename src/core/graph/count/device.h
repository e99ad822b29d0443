/*
 * device.h
 *	  What counting asks of a device, and what the counters' files share.
 */
#ifndef GX_CORE_GRAPH_COUNT_DEVICE_H
#define GX_CORE_GRAPH_COUNT_DEVICE_H

#include "core/graph/count/steps.h"
#include "core/graph/csr/device.h"

GX_BEGIN_C

/* Steps like the builder's (csr/device.h). */
#define GX_COUNT_STEPS(STEP)                                                                       \
	STEP(fill_core, GxCoreFilling)                                                                 \
	STEP(class_tasks, GxCoreFilling)                                                               \
	STEP(find_dyads, GxDyadFinding)                                                                \
	STEP(find_directions, GxDyadFinding)                                                           \
	STEP(find_odd_edges, GxOddFinding)                                                             \
	STEP(list_loops, GxOddFinding)                                                                 \
	STEP(sum_books, GxBookCount)

typedef enum GxCountStep
{
	GX_COUNT_STEPS(GX_STEP_CONSTANT)
} GxCountStep;

typedef struct GxCounters
{
	void (*run)(GxCsrDevice *device, GxCountStep step, const void *arguments, uint32_t items);

	/* Returns the count, or 0 after queueing one of support. */
	uint64_t (*cliques)(GxCsrDevice *device, const GxCliqueCount *work);

	/* Queues a count of the triangles' support, and of the books on it. */
	void (*books)(GxCsrDevice *device, GxCliqueCount *triangles, GxBookCount *books);
	void (*wedges)(GxCsrDevice *device, const GxWedgeCount *work);
} GxCounters;

extern const GxCounters gx_counters_cpu;
extern const GxCounters gx_counters_gpu;

/* core.c: the core of oriented lists, if need be with the entries of its edges */
extern const GxCore *gx_csr_core(GxCsr *csr, const GxAdjacency *lists, bool entries);

/* count.c: a total in scratch, and its sum once the work is done */
extern GxTotal *gx_total_begin(GxCsrDevice *device);
extern uint64_t gx_total_end(GxCsrDevice *device, const GxTotal *total);

/* count.c: queues a count of the triangles on each oriented entry or each vertex, into scratch */
extern const uint32_t *gx_count_support(GxCsr *csr, const GxAdjacency *lists, bool by_vertex);

/* count.c: counts books with the support of all entries in scratch at once */
extern void gx_count_books_whole(GxCsrDevice *device, GxCliqueCount *triangles, GxBookCount *books);

GX_END_C

#endif
