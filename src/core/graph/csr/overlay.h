/*
 * overlay.h
 *	  The lists that a snapshot sees, without a copy of the adjacency.
 *
 * A list that no change touches is the base's own. Any other is merged from the base's list and
 * its changes when the job first asks for it, and lasts until the job ends. So a job pays for the
 * lists that it reads, whatever the size of the graph. An overlay serves one thread of the CPU.
 */
#ifndef GX_CORE_GRAPH_CSR_OVERLAY_H
#define GX_CORE_GRAPH_CSR_OVERLAY_H

#include "core/graph/csr/changes.h"
#include "core/graph/csr/lists.h"

/* Lays changes over the base's lists for GX_OUT, GX_IN, GX_EITHER or GX_LOOPS. */
extern GxOverlay *gx_overlay_open(const GxChanges *changes, const GxAdjacency *base,
								  GxEdgeSet edges, GxDirection direction);

/* How many loops the changes add to some edges; negative if they take more away. */
extern int64_t gx_changed_loops(const GxChanges *changes, GxEdgeSet edges);

#endif
