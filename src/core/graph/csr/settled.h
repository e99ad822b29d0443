/*
 * settled.h
 *	  Copies of the lists with the changes that many snapshots share.
 *
 * Once a table has many changes, most long lists have some, and an overlay merges them for every
 * job. But few changes are new. The rest are the tombstones, the masks' settled parts and the
 * larger tiers, and a copy that has those leaves an overlay little to do.
 */
#ifndef GX_CORE_GRAPH_CSR_SETTLED_H
#define GX_CORE_GRAPH_CSR_SETTLED_H

#include "core/graph/csr/overlay.h"

typedef struct GxSettledGraph
{
	GxCsr *whole;
	GxCsr csr;		  /* the graph with those changes alone */
	GxChanges *since; /* the others, once they are needed */
} GxSettledGraph;

/* For a graph that gx_csr_changes has served. Returns NULL if none of its changes is settled. */
extern GxSettledGraph *gx_settled_open(GxCsr *whole);

/*
 * Puts such a copy beneath an overlay that nothing has read yet, if there is one. Otherwise the
 * overlay's work goes towards one, and the job that finds it paid for makes it.
 */
extern void gx_settled_underlay(GxSettledGraph *graph, const GxAdjacency *base, GxEdgeSet edges,
								GxDirection direction, GxLists *lists);

#endif
