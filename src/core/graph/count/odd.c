/*
 * odd.c
 *	  Derives the lists of the edges that are not stored as most are.
 */
#include "core/graph/count/device.h"

typedef struct OddBuild
{
	GxCsrDevice *device;
	GxOddFinding work;
	uint32_t loops;
} OddBuild;

static void *
build_odd_edges(GxDerived *into, void *arg)
{
	OddBuild *build = arg;
	GxCsrDevice *device = build->device;
	GxOddFinding *work = &build->work;
	GxAdjacency *adjacency = gx_derived_alloc(into, sizeof(GxAdjacency));
	GxMerge merge = {.vertices = work->graph.vertices.count, .bits = work->bits};
	GxSorter ends = {device, 2 * merge.bits + 1, merge.bits + 1, merge.vertices,
					 device->mark(device)};
	GxScanOutcome outcome;

	work->scan.capacity = 2 * work->odd.most;
	work->scan.outcome = gx_csr_zeros(device, sizeof(GxScanOutcome));
	work->scan.values = GX_SCRATCH(device, uint64_t, work->scan.capacity);
	if (work->odd.usual != 0)
		device->counters->run(device, GX_STEP_find_odd_edges, work, work->graph.lists.entries);
	device->counters->run(device, GX_STEP_list_loops, work, build->loops);
	outcome = gx_csr_outcome(device, &work->scan);
	GX_ASSERT(outcome.values <= work->scan.capacity);
	gx_sorter_finish(&ends, &work->scan, outcome.values);
	gx_csr_merge(into, &merge, &ends, outcome, true, adjacency);
	device->release(device, ends.mark);
	gx_csr_cut_tasks(device, into, adjacency);
	device->release(device, ends.mark);
	return adjacency;
}

const GxAdjacency *
gx_odd_adjacency(GxCsr *csr, GxEdgeSet edges, GxOddEdges odd)
{
	const GxAdjacency *loops = gx_csr_adjacency(csr, edges, GX_MEMBERS);
	OddBuild build = {
		csr->device, {.odd = odd, .loops = loops->neighbours}, odd.loops ? loops->entries : 0};
	GxAdjacency *named = GX_NEW(GxAdjacency, 1);
	GxDerivedKey key;

	build.work.graph.lists = *gx_csr_adjacency(csr, edges, GX_ORIENTED);
	if (odd.usual != 0)
		build.work.graph.out = *gx_csr_adjacency(csr, edges, GX_OUT);
	build.work.graph.vertices = csr->vertices;
	build.work.bits = gx_bit_width(csr->vertices.count);

	/* A change to the loops alone leaves the other lists the base's. */
	key = build.work.graph.lists.key;
	key.kind = "odd edges";
	key.detail = gx_id_extend(key.detail, odd.usual << 2 | odd.repeats << 1 | odd.loops);
	if (odd.loops)
		key.variant = gx_id_join(key.variant, gx_derived_id(&loops->key));
	*named = *(const GxAdjacency *) gx_derive(csr->job, &key, build_odd_edges, &build);
	named->key = key;
	return named;
}
