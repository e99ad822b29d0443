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

/* Answers a job's request. */
extern void gx_graph_run_on(GxJob *job, const GxRunDevice *device);

/* Opens the graph, filters and plans. Returns false if there can be no match. */
extern bool gx_run_plan(GxRun *run);

/* count.c: plans a count, and unless that is all, counts. */
extern uint64_t gx_run_count(GxRun *run);

/* graph.c: finds the query's adjacencies, tests and arcs, and estimates the facts. */
extern void gx_run_open_graph(GxRun *run);

/* rows.c: append the rows of a listing, or of a count by groups, to the reply. */
extern void gx_run_listing(GxRun *run, GxGraphReply *reply);
extern void gx_run_groups(GxRun *run, GxGraphReply *reply);

GX_END_C

#endif
