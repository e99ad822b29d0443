/*
 * state.h
 *	  The state of one graph job, which the filters and the join share.
 *
 * The driver (run/) fills it in and calls those steps; they never call the driver. Pointers are to
 * the device's memory unless they are said to be the host's.
 */
#ifndef GX_CORE_GRAPH_STATE_H
#define GX_CORE_GRAPH_STATE_H

#include "core/clock.h"
#include "core/graph/csr/device.h"
#include "core/graph/csr/lists.h"
#include "core/graph/plan/plan.h"

GX_BEGIN_C

typedef struct GxRun GxRun;

/* The CPU's threads or a CUDA stream. Each step's header says what that step asks of it. */
typedef struct GxRunDevice
{
	GxCsrDevice *csr;
	const struct GxFactorDevice *factors;
	const struct GxFilterDevice *filter;
	const struct GxJoinDevice *join;
	const struct GxAlgorithmDevice *algorithms;
	const struct GxRowDevice *rows;
	struct GxCudaStream *stream; /* NULL for the CPU */
	GxCosts costs;

	bool (*holds)(const GxAdjacency *adjacency); /* whole, in its own memory */
} GxRunDevice;

/* A link followed in one direction. Links between the same classes share one. */
typedef struct GxArc
{
	uint8_t from; /* classes */
	uint8_t to;
	bool narrowed; /* the lists hold only candidates of the target */
	bool wide;	   /* a link needs the rows behind entries, so they cannot be narrowed */
	int route;
	int reverse;
	GxLists lists;
	uint32_t longest;
} GxArc;

struct GxRun
{
	GxJob *job;
	const GxGraphRequest *request;
	const GxRunDevice *device;
	GxCsr *csr;
	GxPatternQuery query;
	GxGroup group;
	const GxAdjacency **adjacencies; /* the host's, by route; for a path, of one hop */
	GxLists *lists;					 /* the host's, likewise: how the join reads them */
	const bool *unread;				 /* unless NULL, by route: the plan is known not to read it */
	GxCheck *tests;					 /* the host's, by the query's tests */
	GxPresence presence;

	/* Unless NULL, a join may lay these over the base's lists (csr/overlay.h). */
	struct GxChanges *changes;
	struct GxSettledGraph *settled; /* unless NULL, its copies may spare the overlays work */
	bool overlaid;					/* it does, and the adjacencies are the base's */
	int64_t merge_time;				/* what a tentative job thus spares the GPU */

	GxArc *arcs; /* the host's */
	int narcs;
	int (*arcs_of)[2]; /* by link that joins: forward, backward */

	/* NULL until the filters have run; until then the join makes the tests itself. */
	uint32_t *masks;
	GxFacts facts;
	GxPlan plan;
	int64_t planned_at; /* if the job is tentative, by gx_thread_time */

	GxGraphReport report;
	GxStepReport measured[GX_PATTERN_MAX_VERTICES]; /* by step of the first term */
	GxStepReport *steps; /* where the device reports on the current program; NULL for nowhere */
};

/* Uninitialized memory that lasts until the job ends. */
static inline void *
gx_run_allocate(GxRun *run, size_t size)
{
	return run->device->csr->scratch(run->device->csr, size);
}

/* Makes the host's bytes readable on the device. They must stay as they are. */
static inline void *
gx_run_share(GxRun *run, const void *host, size_t size)
{
	return (void *) run->device->csr->share(run->device->csr, host, size);
}

static inline void
gx_run_clear(GxRun *run, void *memory, size_t size)
{
	run->device->csr->zero(run->device->csr, memory, size);
}

/* Waits for the device, and copies to the host. */
static inline void
gx_run_fetch(GxRun *run, void *host, const void *memory, size_t size)
{
	run->device->csr->fetch(run->device->csr, host, memory, size);
}

/* Leaves a tentative job to the GPU. Does nothing to any other. */
static inline void
gx_run_give_way(const GxRun *run)
{
	if (run->job->tentative)
		gx_fail(GX_ERROR_SLOW, "the pattern is too much work for a CPU");
}

/*
 * The threads that a join on the CPU may use. A tentative one ends before others would wake, and
 * an overlay is not shared.
 */
static inline int
gx_run_threads(const GxRun *run)
{
	return run->job->tentative || run->overlaid ? 1 : gx_thread_count();
}

/* Whether a route's lists are the snapshot's, and not stand-ins. */
static inline bool
gx_run_reads(const GxRun *run, int route)
{
	return run->unread == NULL || !run->unread[route];
}

/* The class of a pattern vertex. */
static inline int
gx_class_of(const GxRun *run, int vertex)
{
	return gx_lowest_bit(run->group.classes[vertex]);
}

static inline bool
gx_run_has_flag(const GxRun *run, uint32_t flag)
{
	return (run->request->flags & flag) != 0;
}

GX_END_C

#endif
