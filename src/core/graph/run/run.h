/*
 * run.h
 *	  The driver of a graph job, from request to reply.
 *
 * It opens the graph, has filter/ find candidates and plan/ choose joins, and hands each join to
 * the device as a program.
 */
#ifndef GX_CORE_GRAPH_RUN_RUN_H
#define GX_CORE_GRAPH_RUN_RUN_H

#include "core/graph/join/executor.h"

GX_BEGIN_C

/* The most cells in a piece, whatever the request allows. */
#define GX_MAX_CELLS (16 << 20)

/* About what the filters cost. */
#define GX_FILTER_STEPS 10

/* Answers a job's request. */
extern void gx_graph_run_on(GxJob *job, const GxRunDevice *device);

/* Starts a run of another query on the same graph. */
extern void gx_run_start_variant(const GxRun *whole, GxPatternQuery query, GxRun *run);

/* Opens the graph, filters and plans. Returns false if there can be no match. */
extern bool gx_run_plan(GxRun *run);

/* Only plans, from the facts as they are. */
extern void gx_run_plan_join(GxRun *run);

/*
 * formula.c: plans a count, by groups of a root unless that is -1. Returns a formula if that is
 * cheaper than a join. Otherwise *possible is what gx_run_plan has returned.
 */
extern struct GxFormula *gx_run_choose_formula(GxRun *run, int root, bool *possible);

/* formula.c: whether the count of a query whose graph is open has a formula below some cost. */
extern bool gx_run_has_formula(GxRun *run, double cost);

/* formula.c: plans a join after all, as gx_run_plan does. */
extern bool gx_run_drop_formula(GxRun *run);

/* count.c: plans a count, and unless that is all, counts. */
extern uint64_t gx_run_count(GxRun *run);

/* graph.c: finds the query's adjacencies, tests and arcs, and estimates the facts. */
extern void gx_run_open_graph(GxRun *run);

/* graph.c: whether the snapshot sees a loop among some edges. */
extern bool gx_run_has_loops(const GxRun *run, GxEdgeSet edges);

/* How a plan gets the lists that the snapshot sees. */
typedef enum GxMerging
{
	GX_MERGE_OVERLAY,
	GX_MERGE_COPY,
	GX_MERGE_PAID_COPY /* which even a tentative job makes */
} GxMerging;

/* reads.c: chooses that for a plan without filters. */
extern GxMerging gx_run_choose_merging(GxRun *run, double graph_size);

/* reads.c: whether a bound query is one edge, whose list is merged sooner than a copy is found. */
extern bool gx_run_reads_one_list(const GxRun *run);

/* reads.c: notes, when a join has ended, the time that an overlay has cost it. */
extern void gx_run_charge_join(const GxRun *run);

/* reads.c: a flag for each route. A directed link has one each way, and a plan mostly reads one. */
extern const bool *gx_run_unread_routes(const GxRun *run);

/* rows.c: appends the rows of a planned listing to the reply. */
extern void gx_run_listing(GxRun *run, GxGraphReply *reply);

/* groups.c: plans a count by groups, and unless that is all, appends its rows. */
extern void gx_run_groups(GxRun *run, GxGraphReply *reply);

GX_END_C

#endif
