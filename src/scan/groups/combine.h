/*
 * combine.h
 *	  Groups some tuples with PostgreSQL's own Agg node, which spills beyond work_mem.
 */
#ifndef GX_SCAN_GROUPS_COMBINE_H
#define GX_SCAN_GROUPS_COMBINE_H

#include "nodes/execnodes.h"

typedef struct GxCombination
{
	List *columns;	/* an expression of the type of each */
	List *clauses;	/* SortGroupClauses, which refer to columns by number */
	List *combined; /* the result's expressions, over the columns as the outer tuple */
	bool sorts;
	double groups;

	/* Sets the slot's values and null flags, or returns false at the end. */
	bool (*next)(void *arg, TupleTableSlot *slot);
	void *arg;
} GxCombination;

/* Returns a node to execute and to end like any other. */
extern PlanState *gx_combiner_open(const GxCombination *combination, EState *estate);

/* Makes it start again, on new tuples. */
extern void gx_combiner_restart(PlanState *combiner);

#endif
