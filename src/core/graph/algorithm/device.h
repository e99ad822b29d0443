/*
 * device.h
 *	  What the algorithms ask of a device, beside a GxCsrDevice's memory and scans.
 */
#ifndef GX_CORE_GRAPH_ALGORITHM_DEVICE_H
#define GX_CORE_GRAPH_ALGORITHM_DEVICE_H

#include "core/graph/algorithm/components.h"
#include "core/graph/algorithm/pagerank.h"
#include "core/graph/algorithm/search.h"
#include "core/graph/csr/device.h"

GX_BEGIN_C

/* Unlike the builder's, each of these steps takes one item, and returns a number to be added up. */
#define GX_ALGORITHM_STEPS(STEP)                                                                   \
	STEP(find_vertices, GxNaming)                                                                  \
	STEP(name_vertices, GxNaming)                                                                  \
	STEP(link_first, GxComponents)                                                                 \
	STEP(link_second, GxComponents)                                                                \
	STEP(find_roots, GxComponents)                                                                 \
	STEP(link_rest, GxComponents)                                                                  \
	STEP(link_loose, GxComponents)                                                                 \
	STEP(offer_names, GxComponents)                                                                \
	STEP(take_names, GxComponents)                                                                 \
	STEP(assign_roles, GxPageRank)                                                                 \
	STEP(mark_seeds, GxPageRank)                                                                   \
	STEP(divide_ranks, GxPageRank)                                                                 \
	STEP(finish_ranks, GxPageRank)                                                                 \
	STEP(start_search, GxSearch)                                                                   \
	STEP(forget_sources, GxSearch)                                                                 \
	STEP(fix_costs, GxSearch)                                                                      \
	STEP(sample_costs, GxSearch)                                                                   \
	STEP(take_parents, GxSearch)                                                                   \
	STEP(clear_standings, GxReporting)                                                             \
	STEP(note_standings, GxReporting)                                                              \
	STEP(tally_classes, GxReporting)                                                               \
	STEP(count_rows, GxReporting)                                                                  \
	STEP(write_rows, GxReporting)

typedef enum GxAlgorithmStep
{
	GX_ALGORITHM_STEPS(GX_STEP_CONSTANT)
} GxAlgorithmStep;

/* Work is queued in order with that of the GxCsrDevice. */
typedef struct GxAlgorithmDevice
{
	/* Runs a step. Unless total is NULL, adds to it what the items return. */
	void (*run)(GxCsrDevice *device, GxAlgorithmStep step, const void *arguments, uint32_t items,
				uint64_t *total);

	/* Lists for the rest of the job, with as much as fits of any that lie in host memory. */
	GxLists (*place)(GxCsrDevice *device, const GxAdjacency *adjacency);

	/* Makes a search's move for so many entries of its frontier, or items to pick from. */
	void (*advance)(GxCsrDevice *device, const GxSearch *search, uint32_t items);

	/* Adds up the shares in each task of the lists. */
	void (*sum_shares)(GxCsrDevice *device, GxPageRank *work);
} GxAlgorithmDevice;

extern const GxAlgorithmDevice gx_algorithms_cpu;
extern const GxAlgorithmDevice gx_algorithms_gpu;

/* Appends the rows of a job that asks for an algorithm to its reply. */
extern void gx_algorithm_run(GxCsr *csr, const GxAlgorithmDevice *device, GxGraphReply *reply);

/* The number of rows that a GX_ALGORITHM_REACH would have, for a job that counts a pattern. */
extern uint64_t gx_count_reach(GxCsr *csr, const GxAlgorithmDevice *device,
							   const GxAlgorithm *algorithm, GxEdgeSet edges);

GX_END_C

#endif
