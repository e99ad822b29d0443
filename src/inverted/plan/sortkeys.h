/*
 * sortkeys.h
 *	  Finds how a gpu index can rank rows by a query's sort keys.
 */
#ifndef GX_INVERTED_PLAN_SORTKEYS_H
#define GX_INVERTED_PLAN_SORTKEYS_H

#include "inverted/exec/sorted.h"
#include "inverted/plan/path.h"

typedef struct GxSortSearch
{
	GxTextSearch search; /* with bounds from row comparisons among its keys */
	GxPlannedSort *plan;
	GxTextOrder order; /* has every <#> that the scan hands over, and the keys' expressions */
	int nscores;	   /* the separate sums that they make */
	double labels;	   /* how many values of columns PostgreSQL must sort first */
	List *pathkeys;	   /* the order of the scan's rows */
	List *formulas;
	List *operands;
	List *applied; /* those of the residual RestrictInfos that the index applies too */
} GxSortSearch;

/*
 * Reads as many of some path keys as a scan of the table can compute. The first ngrouping of them
 * make groups. Returns NULL if the index can neither rank by the next, nor give more scores
 * than a scan in no order would.
 */
extern GxSortSearch *gx_sort_search(const GxTextSearch *search, List *pathkeys, int ngrouping);

/* sorted.c */

/* An estimate of the different values that some of the keys have together, in so many rows. */
extern double gx_distinct_keys(const GxSortSearch *sort, int first, int count, double rows);

/* A path that reads a share of the rows that pass. The caller sets its rows. */
extern CustomPath *gx_sorted_path(const GxSortSearch *sort, PathTarget *target, double share,
								  GxTextPlan **plan);

#endif
