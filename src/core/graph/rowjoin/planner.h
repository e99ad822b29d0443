/*
 * planner.h
 *	  Chooses a row join's order and lists, and hands the plan to a device.
 */
#ifndef GX_GRAPH_ROWJOIN_PLANNER_H
#define GX_GRAPH_ROWJOIN_PLANNER_H

#include "core/graph/rowjoin/constraints.h"
#include "core/graph/rowjoin/steps.h"
#include "core/graph/rowjoin/tables.h"

/* A bit for each table. */
typedef uint32_t GxTableSet;

/* The plan depends on the request and its segments alone, so each piece of a listing has the same.
 */
typedef struct GxRowPlanner
{
	const GxGraphRequest *request;
	const GxRowJoin *join;
	const GxRowTableRef *refs;
	const GxRowInput *inputs;
	GxHostTables tables;
	GxInterval ranges[GX_ROW_MAX_INPUTS];
	double shares[GX_ROW_MAX_INPUTS]; /* of its table's rows, those within an input's constant
										 bounds */
	GxConstraints constraints;

	/* The arrays of the GxRowPlan so far. */
	GxBuffer nodes;
	GxBuffer lists; /* pointers to GxHostList */
	GxBuffer tests;
	GxBuffer expressions;
	GxBuffer code;
	GxRowGoal goal;
	GxRowOrigin start;
} GxRowPlanner;

#define GX_COUNT_OF(Type, buffer) ((uint32_t) ((buffer).sink.size / sizeof(Type)))

/* As in GxInputView. */
static inline double
gx_input_unit(GxRowInput input)
{
	if (input.scale >= GX_AS_NEAREST)
		return input.scale == GX_AS_NEAREST ? -1 : 0;
	return pow(10, -(double) input.scale);
}

/* A way to find a table's rows once some others have one. */
typedef struct GxRowRoute
{
	GxRowAccess access; /* with its window alone */
	uint32_t id_input;	/* or GX_NO_INPUT */
	uint32_t key_input;
	double candidates; /* for each partial match */
	double rows;	   /* those that pass */
	bool seeks_pair;   /* the window has an id and just one key */
} GxRowRoute;

/* route.c */
extern void gx_row_measure(GxRowPlanner *planner);
extern GxRowRoute gx_row_route(GxRowPlanner *planner, GxTableSet bound, uint32_t table);
extern GxRowFilter gx_row_range(const GxRowPlanner *planner, uint32_t input);
extern GxRowFilter gx_row_filter(const GxRowPlanner *planner, const GxRowRoute *closing);

/* Completes a route with its lists and its conditions. */
extern GxRowAccess gx_row_access(GxRowPlanner *planner, GxTableSet bound, const GxRowRoute *route);

/* The tables that a condition reads. */
extern GxTableSet gx_condition_tables(const GxRowPlanner *planner,
									  const GxRowExpression *condition);

/* order.c: returns false if there can be no match. */
extern bool gx_row_plan(GxRowPlanner *planner, GxJob *job, const GxRowJoin *join);

/* Whether the conditions of the tables that are not inner are certain for every row. */
extern bool gx_row_ties_are_decided(const GxRowPlanner *planner);

/* Appends an expression and its code. */
extern void gx_row_add_expression(GxRowPlanner *planner, const GxRowExpression *expression);

/* load.c: the plan as a device reads it, until its scratch is released. */
extern GxRowPlan gx_row_load(GxRowPlanner *planner, GxCsrDevice *memory, const GxRowDevice *device);

#endif
