/*
 * partial.h
 *	  Turns the tuples of a supplier into partial groups; see plan.h.
 */
#ifndef GX_SCAN_GROUPS_PARTIAL_H
#define GX_SCAN_GROUPS_PARTIAL_H

#include "scan/groups/aggregate.h"

/* The columns of a partial group. The aggregates' follow the keys. */
#define GX_SET_COLUMN 0
#define GX_FIRST_KEY_COLUMN 1

typedef struct GxPartials
{
	const GxGroupPlan *plan;
	List *columns; /* as gx_aggregate_columns makes them, for the whole partial group */
	List *combined;
	int firsts[GX_MAX_AGGREGATES]; /* each aggregate's first column */
	GxDatums current;

	/* A cell has all that its group needs: each key as an input, and each aggregate's measures. */
	bool plain;
	int key_inputs[GX_MAX_GROUP_KEYS];

	/* private */
	CustomScanState *node;
	ExprContext *context;
	TupleTableSlot *inputs;
	struct GxEvaluator *of_cells;
	struct GxEvaluator *of_rows; /* made when first needed */

	TupleTableSlot *held; /* the first tuple, until it is used */
	bool ended;
	uint64 unseen; /* a bit for each grouping set that has no keys and no partial group so far */
	uint64 repeats;

	/* Of the current row. */
	GxDatums elements;
	int nelements;
	NullableDatum keys[GX_MAX_GROUP_KEYS];
	int sets_left;
} GxPartials;

/* The supplier is the node's only child. */
extern void gx_partials_init(GxPartials *partials, CustomScanState *node, const GxGroupPlan *plan);

/* Starts a run, and returns whether each of its groups has just one partial group. */
extern bool gx_partials_start(GxPartials *partials);

/* Moves to the next partial group, or returns false at the end. */
extern bool gx_partials_next(GxPartials *partials);

/* May take the place of that if the cells are plain, and each is its group's only one. */
extern const GxCell *gx_partials_next_cell(GxPartials *partials);

#endif
