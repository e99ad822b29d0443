/*
 * text.h
 *	  What the planner's support for the access method gpu offers to the rest of the library.
 */
#ifndef GX_PLAN_TEXT_H
#define GX_PLAN_TEXT_H

#include "nodes/pathnodes.h"

/* amcostestimate */
extern void gx_text_costestimate(PlannerInfo *root, IndexPath *path, double loop_count,
								 Cost *startup_cost, Cost *total_cost, Selectivity *selectivity,
								 double *correlation, double *pages);

#endif
