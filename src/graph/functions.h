/*
 * functions.h
 *	  What the SQL functions over a graph share.
 */
#ifndef GX_GRAPH_FUNCTIONS_H
#define GX_GRAPH_FUNCTIONS_H

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

/* Fills a materialized result. next gives a row with no NULL, or returns false at the end. */
extern void gx_store_rows(ReturnSetInfo *result, bool (*next)(void *arg, Datum *values), void *arg);

/* The planner's guess at the rows of the table or index that an argument names. */
extern double gx_graph_rows_named(PlannerInfo *root, Node *graph);

#endif
