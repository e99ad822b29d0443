/*
 * run.h
 *	  One graph job from request to reply, and what it asks of the device that runs it.
 *
 * run.c opens the graph, has filter.c find candidates and plan.c choose joins, and hands each join
 * to the device as a program. Pointers are to the device's memory unless they are said to be the
 * host's.
 */
#ifndef GX_CORE_GRAPH_RUN_RUN_H
#define GX_CORE_GRAPH_RUN_RUN_H

#include "core/clock.h"
#include "core/graph/csr/device.h"
#include "core/graph/filter/filter.h"
#include "core/graph/join/leaf.h"
#include "core/graph/join/output.h"
#include "core/graph/plan/plan.h"

GX_BEGIN_C

typedef struct GxRun GxRun;

/* A piece of a listing, in the host's memory. */
typedef struct GxPiece
{
	uint32_t capacity;
	uint32_t rows;
	GxKey *cells;
	GxTally *weights;						/* NULL if no step multiplies */
	uint32_t last[GX_PATTERN_MAX_VERTICES]; /* the match of the last row, by depth */
} GxPiece;

typedef struct GxJoinDevice
{
	GxCsrDevice *csr;
	struct GxLane *lane;
	GxCosts costs;
	uint32_t share_shift[GX_LEVELS]; /* for GX_PASS_TOUCH */

	bool (*holds)(const GxAdjacency *adjacency); /* whole, in its own memory */

	void (*pass)(GxRun *run, GxPassKind kind, const GxPass *pass, uint64_t items);
	void (*survey)(GxRun *run, GxSurvey *host, int count);

	/* Counts a program's matches; unless by_root is NULL, adds them there from roots.begin on. */
	GxTally (*count)(GxRun *run, const GxProgram *program, GxTally *by_root);
	void (*list)(GxRun *run, const GxProgram *program, const GxOutput *output, GxPiece *piece);
} GxJoinDevice;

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
	const GxJoinDevice *device;
	GxCsr *csr;
	GxPatternQuery query;
	GxGroup group;
	const GxAdjacency **adjacencies; /* the host's, by route; for a path, of one hop */
	GxCheck *tests;					 /* the host's, by the query's tests */
	GxPresence presence;
	GxChoiceStep *row_tables; /* the host's: what the steps that pick from each table share */

	GxArc *arcs; /* the host's */
	int narcs;
	int (*arcs_of)[2]; /* by link that joins: forward, backward */

	/* NULL until the filters have run; until then the join makes the tests itself. */
	uint32_t *masks;
	GxFacts facts;
	GxPlan plan;
	int64_t planned_at;

	GxGraphReport report;
	GxStepReport measured[GX_PATTERN_MAX_VERTICES]; /* by step of the first term */
	GxStepReport *steps; /* where the device reports on the current program; NULL for nowhere */
};

/* Answers a job's request. */
extern void gx_graph_run_on(GxJob *job, const GxJoinDevice *device);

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

/* The threads that a join on the CPU may use. A tentative one ends before others would wake. */
static inline int
gx_run_threads(const GxRun *run)
{
	return run->job->tentative ? 1 : gx_thread_count();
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

static inline GxLists
gx_lists_of(const GxAdjacency *adjacency)
{
	GxLists lists = {adjacency->offsets, NULL, adjacency->neighbours, NULL, NULL,
					 adjacency->entries};

	return lists;
}

/* Opens the graph, filters and plans. Returns false if there can be no match. */
extern bool gx_run_plan(GxRun *run);

/* count.c: plans a count, and unless that is all, counts. */
extern uint64_t gx_run_count(GxRun *run);

/* graph.c: finds the query's adjacencies, tests and arcs, and estimates the facts. */
extern void gx_run_open_graph(GxRun *run);

/* graph.c: gives a route's lists a square of bits for their hubs, if they have any. */
extern void gx_run_add_hubs(GxRun *run, int route, GxLists *lists);

/* filter.c: finds candidates and measures the facts. Returns false if some vertex has none. */
extern bool gx_filter(GxRun *run);

/* join/steps.c: the program of a term, in the host's memory. */
extern void gx_program_build(GxProgram *program, GxRun *run, const GxTerm *term);

/* join/choice.c: puts the request's tables on the device, and makes a node's step pick from one. */
extern void gx_share_row_tables(GxRun *run);
extern void gx_choice_step_build(GxJoinStep *step, GxRun *run, const GxTerm *term,
								 const GxNode *node, const uint8_t *depth_of);

/* rows.c: append the rows of a listing, or of a count by groups, to the reply. */
extern void gx_run_listing(GxRun *run, GxGraphReply *reply);
extern void gx_run_groups(GxRun *run, GxGraphReply *reply);

/* join/count.c and join/list.c */
extern GxTally gx_join_count_cpu(GxRun *run, const GxProgram *program, GxTally *by_root);
extern void gx_join_list_cpu(GxRun *run, const GxProgram *program, const GxOutput *output,
							 GxPiece *piece);

GX_END_C

#endif
