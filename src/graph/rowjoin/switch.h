/*
 * switch.h
 *	  A plan node that runs a plan with a row join, or else PostgreSQL's own.
 */
#ifndef GX_GRAPH_ROWJOIN_SWITCH_H
#define GX_GRAPH_ROWJOIN_SWITCH_H

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

/* Both paths give rel's target, in that order. The result costs what the first does. */
extern Path *gx_switch_path(PlannerInfo *root, RelOptInfo *rel, Path *joining, Path *otherwise,
							List *pathkeys);

/* Makes a grouping step that reads a switch read its other side instead. */
extern void gx_switch_bypass(Path *grouping);

/* The developer option gpu_index.head_start: calls between the rival's nodes, or -1. */
extern int gx_head_start;

extern const CustomScanMethods gx_switch_scan_methods;

#endif
