/*
 * groups.h
 *	  Finds how a gpu index reads the inputs of groups.
 */
#ifndef GX_INVERTED_PLAN_GROUPS_H
#define GX_INVERTED_PLAN_GROUPS_H

#include "inverted/exec/groups.h"
#include "inverted/plan/path.h"

/* What a counting scan asks of one index. */
typedef struct GxGroupSearch
{
	const GxTextSearch *search;
	GxPlannedGroups *plan;
	List *formulas;
	List *operands;						  /* their arguments */
	double distinct[GX_GROUP_MAX_INPUTS]; /* about how many values each key has; 0 until needed */
	Expr *expressions[GX_GROUP_MAX_INPUTS];
} GxGroupSearch;

/* A GxSupplies, whose supplier is a GxTextSearch. */
extern bool gx_index_supplies(GxGroupInput input, void *search);

/*
 * Plans an analysis's sets, with its inputs in terms of the search's table. The columns of the
 * residual quals become keys too. Returns NULL if the index cannot read them all.
 */
extern GxGroupSearch *gx_group_search(const GxTextSearch *search, const GxGroupAnalysis *analysis,
									  List *inputs);

/* About how many cells the index will find. */
extern double gx_estimate_cells(GxGroupSearch *groups);

#endif
