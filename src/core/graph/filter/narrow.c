/*
 * narrow.c
 *	  Narrows lists to their target's candidates.
 *
 * That shortens intersections, and lets a leaf be counted by the length of its list.
 */
#include "core/graph/filter/stages.h"

/* The share of an adjacency's entries that narrowing may keep. */
#define NARROW_SHARE 0.5

/* A guess at the entries that a listing reads for each row. */
#define READS_PER_ROW 256

/* Builds one route's lists for each of some targets. */
static void
narrow_to(GxFilter *filter, int route, GxVertexSet targets, size_t entries)
{
	GxRun *run = filter->run;
	GxPass *pass = &filter->pass;
	size_t places = (size_t) gx_popcount(targets) * pass->words;
	size_t offsets = (size_t) gx_popcount(targets) * (pass->vertices.count + 1);

	pass->kept = gx_run_allocate(run, places * sizeof(uint32_t));
	pass->counts = gx_run_allocate(run, places * sizeof(uint32_t));
	pass->offsets = gx_run_allocate(run, offsets * sizeof(uint32_t));
	pass->numbers = gx_run_allocate(run, entries * sizeof(uint32_t));

	/* Stream compaction: flag the entries to keep, sum the flags, and scatter. */
	gx_filter_pass(filter, GX_PASS_SIFT, targets, pass->words);
	run->csr->device->scan(run->csr->device, pass->counts, places);
	gx_filter_pass(filter, GX_PASS_NARROW, targets, places);
	gx_filter_pass(filter, GX_PASS_OFFSETS, targets, offsets);
	for (int i = 0; i < run->narcs; i++)
	{
		GxArc *arc = &run->arcs[i];
		size_t position = gx_popcount(targets & GX_FIRST_VERTICES(arc->to));

		if (!filter->binding[i] || arc->wide || arc->route != route || !GX_HAS(targets, arc->to))
			continue;
		arc->narrowed = true;
		arc->lists.offsets = pass->offsets + position * (pass->vertices.count + 1);
		arc->lists.neighbours = pass->numbers;
	}
}

/* Narrows a route's lists for the selective targets, as far as half of the free memory goes. */
static void
narrow(GxFilter *filter, int route, GxVertexSet wanted)
{
	GxRun *run = filter->run;
	GxPass *pass = &filter->pass;
	uint64_t room =
		GX_MIN(run->csr->device->room(run->csr->device) / 2 / sizeof(uint32_t), UINT32_MAX);
	GxVertexSet targets = 0;
	uint64_t entries = 0;

	pass->adjacency = *run->adjacencies[route];

	/* One word more than the entries may need, for the offset that follows the last. */
	pass->words = pass->adjacency.entries / 32 + 1;
	for (int i = 0; i < run->narcs; i++)
	{
		const GxArc *arc = &run->arcs[i];
		uint64_t kept = filter->screened[arc->reverse].entries;
		uint64_t needed = kept + 2 * (uint64_t) pass->words + pass->vertices.count + 1;

		if (!filter->binding[i] || arc->wide || arc->route != route ||
			!GX_HAS(wanted & ~targets, arc->to) || gx_useful_share(filter, i) > NARROW_SHARE ||
			needed > room)
			continue;
		targets |= GX_ONLY(arc->to);
		entries += kept;
		room -= needed;
	}
	if (targets != 0)
		narrow_to(filter, route, targets, entries);
}

/* Narrowing reads a whole adjacency, which a join that reads little of it does not repay. */
static bool
worth_narrowing(const GxFilter *filter, int route)
{
	const GxRun *run = filter->run;
	const GxAdjacency *adjacency = run->adjacencies[route];
	uint64_t read = 0;

	for (int i = 0; i < run->narcs; i++)
		read += run->arcs[i].route == route ? filter->screened[i].entries : 0;
	read *= gx_reads_of_list(run);
	if (run->request->action == GX_GRAPH_LIST)
		read = GX_MIN(read, (uint64_t) run->request->max_rows * READS_PER_ROW);
	return read > 0 && read > adjacency->entries && run->device->holds(adjacency);
}

void
gx_filter_narrow(GxFilter *filter, GxVertexSet wanted)
{
	for (int route = 0; route < filter->run->query.nroutes; route++)
		if (worth_narrowing(filter, route))
			narrow(filter, route, wanted);
}
