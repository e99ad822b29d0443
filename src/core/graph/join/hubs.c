/*
 * hubs.c
 *	  Derives the edges among the largest hubs as a bit matrix, which spares searches of long lists.
 */
#include <math.h>

#include "core/graph/join/executor.h"

/* The largest side of the square. */
#define MAX_HUBS 32768

typedef struct Square
{
	GxRun *run;
	const GxAdjacency *adjacency;
	uint32_t hubs;
} Square;

static void *
build_square(GxDerived *into, void *arg)
{
	const Square *square = arg;
	GxRun *run = square->run;
	GxPass pass = {.adjacency = *square->adjacency, .words = square->hubs / 32};
	size_t words = (size_t) square->hubs * pass.words;

	pass.kept = GX_RESIDENT(run->device->csr, into, uint32_t, words);
	gx_run_clear(run, pass.kept, words * sizeof(uint32_t));
	run->device->filter->pass(run, GX_PASS_SQUARE, &pass,
							  (uint64_t) GX_MIN(square->hubs, pass.adjacency.vertices) *
								  GX_CEIL_DIV(pass.words, GX_SQUARE_RUN));
	gx_csr_fetch(run->device->csr, pass.kept);
	return pass.kept;
}

void
gx_add_hub_bits(GxRun *run, int route, GxLists *lists)
{
	const GxAdjacency *adjacency = run->adjacencies[route];
	GxCsrDevice *device = run->device->csr;
	GxDerivedKey key = adjacency->key;

	/* The square takes at most four times the memory of the lists. */
	uint32_t hubs =
		GX_MIN(GX_MIN((uint32_t) sqrt(128.0 * adjacency->entries), adjacency->vertices), MAX_HUBS);
	Square square = {run, adjacency, GX_ROUND_UP(hubs, 32)};

	if (hubs == 0 || !run->device->holds(adjacency) ||
		(size_t) square.hubs * square.hubs / 8 > device->room(device) / 4 ||
		adjacency->degree_squares < (uint64_t) gx_graph_tuning.hub_degree * adjacency->entries)
		return;
	key.kind = "hub bits";
	lists->hubs = square.hubs;
	lists->hub_bits = gx_derive(run->job, &key, build_square, &square);
}
