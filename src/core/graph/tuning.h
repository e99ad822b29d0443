/*
 * tuning.h
 *	  The costs and thresholds that choose between ways to answer a pattern.
 *
 * No value here changes which matches there are. Some ways pay only on large graphs, so unit tests
 * set other values, between jobs, to take those ways on graphs that brute force can check.
 */
#ifndef GX_CORE_GRAPH_TUNING_H
#define GX_CORE_GRAPH_TUNING_H

#include "core/base.h"

GX_BEGIN_C

/* Microseconds on some device. */
typedef struct GxCosts
{
	double step;		/* starting a step */
	double row;			/* finding a partial match's lists */
	double probe;		/* one candidate in one list */
	double wedge;		/* tallying one wedge */
	double factor;		/* one unit of a formula's work */
	bool merges_wedges; /* those that meet go on as one */
} GxCosts;

typedef struct GxGraphTuning
{
	GxCosts cpu; /* on one thread */
	GxCosts gpu;

	/* A label's members get offsets once they are this share of the vertices. */
	double dense_members;

	/* From so many rows on, the changes for a copy are found in layers, and not by a scan. */
	uint64_t layered_rows;

	/*
	 * The changes in segments of so many rows are settled. A copy with the settled changes takes
	 * one thread as long, for each row, as an overlay takes over so many entries.
	 */
	uint32_t settled_rows;
	uint32_t settling_work;

	/* The filters are skipped for a plan that visits this share of the graph, or so many rows. */
	double unfiltered_share;
	double unfiltered_rows;

	/* Starting a round of refinement costs about as much as reading so many entries. */
	double round_entries;

	/* What anchors, and the variants of a pattern with absent edges, must divide its cost by. */
	double anchor_gain;
	double variant_gain;
	int variant_links; /* the most absent edges that variants are tried for */

	/* A join through some odd edges costs so many times their share of the whole. 0 forces it. */
	double odd_cost;

	/* What a formula of factors must divide the cost of a join by. */
	double factor_gain;

	/* Hubs get a bit matrix if lists are this long on weighted average, and this often visited. */
	uint32_t hub_degree;
	float hub_visits;

	/* A listing on the CPU goes parallel after this much effort that has found few rows. */
	int64_t serial_effort;

	/* A search may pull once its frontier has so many entries, and always relaxes so many at once.
	 */
	uint32_t pulled_entries;
	uint32_t relaxed_entries;

	/* One CPU thread pushes along so many entries in about the time of a round on a whole device.
	 */
	uint32_t serial_entries;

	/* Landmarks are found once searches for pairs have settled each vertex so often on average. */
	uint32_t landmark_searches;

	/* The vertices that Dijkstra's method may meet before it must show that the graph is sparse. */
	uint32_t serial_vertices;

	/* On the GPU: the most rows in a batch, and the longest task of a step that is cut evenly. */
	uint32_t batch_rows;
	uint32_t even_task;
} GxGraphTuning;

extern GxGraphTuning gx_graph_tuning;

GX_END_C

#endif
