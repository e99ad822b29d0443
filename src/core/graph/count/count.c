/*
 * count.c
 *	  Turns the devices' counts of cliques, triangles and wedges into counts of shapes.
 */
#include "core/graph/count/device.h"

GxTotal *
gx_total_begin(GxCsrDevice *device)
{
	return gx_csr_zeros(device, sizeof(GxTotal));
}

uint64_t
gx_total_end(GxCsrDevice *device, const GxTotal *total)
{
	GxTotal fetched;

	device->fetch(device, &fetched, total, sizeof(fetched));
	return gx_total_sum(&fetched);
}

/* Sets up a count of cliques, which may need to know the entries of their edges. */
static GxCliqueCount
prepare_cliques(GxCsr *csr, const GxAdjacency *lists, uint32_t size, bool entries)
{
	return (GxCliqueCount){.lists = *lists,
						   .core = *gx_csr_core(csr, lists, entries),
						   .size = size,
						   .one_level = (csr->request->flags & GX_GRAPH_WHOLE_LISTS) != 0};
}

static const uint32_t *
count_support(GxCsrDevice *device, GxCliqueCount triangles)
{
	size_t count = triangles.by_vertex
					   ? gx_corner_place(triangles.lists.vertices, GX_HUB_STRIPES - 1)
					   : triangles.lists.entries;

	triangles.support = gx_csr_zeros(device, count * sizeof(uint32_t));
	device->counters->cliques(device, &triangles);
	return triangles.support;
}

const uint32_t *
gx_count_support(GxCsr *csr, const GxAdjacency *lists, bool by_vertex)
{
	GxCliqueCount triangles = prepare_cliques(csr, lists, 3, !by_vertex);

	triangles.by_vertex = by_vertex;
	return count_support(csr->device, triangles);
}

void
gx_count_books_whole(GxCsrDevice *device, GxCliqueCount *triangles, GxBookCount *books)
{
	books->support = count_support(device, *triangles);
	device->counters->run(device, GX_STEP_sum_books, books,
						  GX_CEIL_DIV(books->entries, GX_BOOK_RUN));
}

static uint64_t
count_books(GxCsr *csr, GxEdgeSet edges, uint32_t pages)
{
	GxCsrDevice *device = csr->device;
	const GxAdjacency *lists = gx_csr_adjacency(csr, edges, GX_ORIENTED);
	GxBookCount books = {NULL, lists->entries, pages, gx_total_begin(device)};
	GxCliqueCount triangles = prepare_cliques(csr, lists, 3, true);

	device->counters->books(device, &triangles, &books);
	return gx_total_end(device, books.total);
}

static void
count_wedges(GxCsr *csr, GxEdgeSet edges, GxDirection near, GxDirection far, uint32_t size,
			 GxTotal *total)
{
	GxWedgeCount wedges = {.total = total, .size = size};

	wedges.tallied.far = *gx_csr_adjacency(csr, edges, far);
	wedges.tallied.near = *gx_csr_adjacency(csr, edges, near);
	csr->device->counters->wedges(csr->device, &wedges);
}

/* The first vertex of a directed 4-cycle is either one of its sources or one of its sinks. */
static uint64_t
count_bicliques(GxCsr *csr, GxEdgeSet edges, const GxShape *shape)
{
	GxTotal *total = gx_total_begin(csr->device);

	if (!shape->directed)
		count_wedges(csr, edges, GX_EITHER, shape->size == 2 ? GX_ORIENTED : GX_EITHER, shape->size,
					 total);
	if (shape->directed && (shape->size == 2 || !shape->entering))
		count_wedges(csr, edges, GX_OUT, GX_IN, shape->size, total);
	if (shape->directed && (shape->size == 2 || shape->entering))
		count_wedges(csr, edges, GX_IN, GX_OUT, shape->size, total);
	return gx_total_end(csr->device, total);
}

static bool
count_cliques(GxCsr *csr, GxEdgeSet edges, uint32_t size, uint64_t *count)
{
	const GxAdjacency *lists = gx_csr_adjacency(csr, edges, GX_ORIENTED);
	GxCliqueCount work;

	if (size > 3 && lists->max_degree > GX_MAX_CLIQUE_MEMBERS)
		return false;
	work = prepare_cliques(csr, lists, size, false);
	*count = csr->device->counters->cliques(csr->device, &work);
	return true;
}

/* A hub that only small segments made comes late in the order, where its list is ruinous. */
static GxCsr *
with_hubs_first(GxCsr *csr, GxEdgeSet edges)
{
	uint32_t longest = gx_csr_adjacency(csr, edges, GX_ORIENTED)->max_degree;

	return longest > GX_MAX_CLIQUE_MEMBERS ? gx_csr_rebase(csr) : csr;
}

typedef struct DyadBuild
{
	GxCsrDevice *device;
	GxDyadFinding work;
} DyadBuild;

static void *
build_dyads(GxDerived *into, void *arg)
{
	DyadBuild *build = arg;
	GxCsrDevice *device = build->device;

	build->work.dyads = GX_RESIDENT(device, into, uint8_t, build->work.lists.entries);
	device->counters->run(device, GX_STEP_find_dyads, &build->work, build->work.lists.entries);

	/* Waits for the step, since other streams may read the result as soon as it is returned. */
	device->fetch(device, NULL, NULL, 0);
	return build->work.dyads;
}

static void *
build_directions(GxDerived *into, void *arg)
{
	DyadBuild *build = arg;
	GxCsrDevice *device = build->device;
	uint32_t words = gx_core_row(build->work.core.vertices);

	build->work.directions = GX_RESIDENT(device, into, uint32_t, 2 * (size_t) words + 1);
	device->counters->run(device, GX_STEP_find_directions, &build->work, words);
	device->fetch(device, NULL, NULL, 0);
	return build->work.directions;
}

/* Fills in directed_weights. Returns false if ids or degrees matter too. */
static bool
pack_weights(const GxTriadWeights *weights, uint64_t *packed)
{
	for (int all = 0; all < GX_DYADS * GX_DYADS * GX_DYADS; all++)
	{
		int dyads[3] = {all % GX_DYADS, all / GX_DYADS % GX_DYADS, all / GX_DYADS / GX_DYADS};
		int ways[3] = {dyads[0] % GX_DYAD_LESS, dyads[1] % GX_DYAD_LESS, dyads[2] % GX_DYAD_LESS};
		int weight = weights->of[ways[0]][ways[1]][ways[2]].constant;

		if (weights->has_leaf || weights->of[dyads[0]][dyads[1]][dyads[2]].constant != weight)
			return false;
		packed[ways[1]] |= (uint64_t) weight << (16 * ways[0] + 4 * ways[2]);
	}
	return true;
}

bool
gx_count_triads(GxCsr *csr, GxEdgeSet edges, const GxTriadWeights *weights, uint64_t *count)
{
	DyadBuild build = {csr->device};
	GxDerivedKey key;
	GxCliqueCount work;

	/* Dyads are found from the rows behind an entry. */
	csr->counts_rows = true;
	csr = with_hubs_first(csr, edges);
	build.work.lists = *gx_csr_adjacency(csr, edges, GX_ORIENTED);
	build.work.out = *gx_csr_adjacency(csr, edges, GX_OUT);
	build.work.vertices = csr->vertices;
	if (build.work.lists.spilled || build.work.out.spilled)
		return false;
	key = build.work.lists.key;
	key.kind = "edge dyads";
	work = prepare_cliques(csr, &build.work.lists, 3, true);
	work.dyads = build.work.dyads = gx_derive(csr->job, &key, build_dyads, &build);
	if (csr->device->gpu && pack_weights(weights, work.directed_weights))
	{
		/* A core that is built again may have found more room, or less. */
		key.kind = "core directions";
		key.variant = gx_id_extend(key.variant, work.core.vertices);
		build.work.core = work.core;
		work.directions = gx_derive(csr->job, &key, build_directions, &build);
	}
	if (weights->has_leaf)
		work.leaf_offsets = gx_csr_adjacency(csr, edges, weights->leaf)->offsets;
	work.weights = csr->device->share(csr->device, weights, sizeof(*weights));
	*count = csr->device->counters->cliques(csr->device, &work);
	return true;
}

bool
gx_count_shape(GxCsr *csr, GxEdgeSet edges, const GxShape *shape, uint64_t *count)
{
	GxCsrDevice *device = csr->device;
	size_t mark = device->mark(device);
	bool counted = true;

	/* The vertices of a copy differ, so no loop is part of one. */
	edges.loops = false;
	csr = with_hubs_first(csr, edges);
	if (shape->kind == GX_SHAPE_CLIQUE)
		counted = count_cliques(csr, edges, shape->size, count);
	else if (shape->kind == GX_SHAPE_BOOK)
		*count = count_books(csr, edges, shape->size);
	else
		*count = count_bicliques(csr, edges, shape);
	device->release(device, mark);
	if (counted)
		gx_check_count(*count);
	return counted;
}
