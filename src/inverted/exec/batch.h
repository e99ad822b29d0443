/*
 * batch.h
 *	  The custom scan that streams gpu_search and the functions like it.
 */
#ifndef GX_INVERTED_EXEC_BATCH_H
#define GX_INVERTED_EXEC_BATCH_H

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

extern const CustomScanMethods gx_batch_scan_methods;

/* Replaces the paths of a function in FROM, if it is one of those. */
extern void gx_add_batch_path(PlannerInfo *root, RelOptInfo *rel, const RangeTblEntry *entry);

#endif
