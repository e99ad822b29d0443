/*
 * count.c
 *	  Recognizes shapes, and turns the devices' counts of cliques, triangles and wedges into theirs.
 */
#include "core/graph/csr_device.h"

/* A core larger than SMALL_CORE_BYTES must be this dense: a sparser one is slower than lists. */
#define CORE_BYTES_PER_ENTRY 8
#define SMALL_CORE_BYTES (2 << 20)
#define MAX_CORE_VERTICES 32768

GxTotal *
gx_total_begin(GxCsrDevice *device)
{
	return gx_csr_zeros(device, sizeof(GxTotal));
}

uint64_t
gx_total_end(GxCsrDevice *device, const GxTotal *total)
{
	GxTotal fetched;
	uint64_t sum;

	device->fetch(device, &fetched, total, sizeof(fetched));
	sum = fetched.saturated > 0 ? GX_SATURATED : 0;
	for (int i = 0; i < GX_TOTAL_STRIPES; i++)
		sum = gx_saturating_add(sum, fetched.stripes[i]);
	return sum;
}

/* Whether all but two vertices hang on those two alone. Fills in the book that they would make. */
static bool
hangs_on_pair(const uint32_t *neighbours, uint32_t nvertices, uint32_t a, uint32_t b,
			  GxShape *shape)
{
	*shape = (GxShape){.kind = GX_SHAPE_BOOK};
	for (uint32_t v = 0; v < nvertices; v++)
	{
		if (v == a || v == b)
			continue;
		if (neighbours[v] == (1u << a | 1u << b))
			shape->size++;
		else if (neighbours[v] == 1u << a || neighbours[v] == 1u << b)
			shape->leaves[neighbours[v] == 1u << b]++;
		else
			return false;
	}
	return true;
}

bool
gx_shape_of(const uint32_t *neighbours, uint32_t nvertices, GxShape *shape)
{
	bool complete = nvertices >= 3;

	for (uint32_t v = 0; v < nvertices; v++)
		complete &= (uint32_t) gx_popcount(neighbours[v]) == nvertices - 1;
	*shape = (GxShape){.kind = GX_SHAPE_CLIQUE, .size = nvertices};
	if (complete)
		return true;
	for (uint32_t a = 0; a < nvertices; a++)
		for (uint32_t b = 0; b < a; b++)
		{
			if (!hangs_on_pair(neighbours, nvertices, a, b, shape))
				continue;
			if ((neighbours[a] >> b & 1) != 0)
			{
				if (shape->size > 0 || (shape->leaves[0] > 0 && shape->leaves[1] > 0))
					return true;
			}
			else if (shape->size >= 2 && shape->size == nvertices - 2)
			{
				shape->kind = GX_SHAPE_BICLIQUE;
				return true;
			}
		}
	return false;
}

typedef struct CoreBuild
{
	GxCsrDevice *device;
	const GxAdjacency *lists;
	bool entries;
} CoreBuild;

static uint32_t
core_vertices(const CoreBuild *build)
{
	GxCsrDevice *device = build->device;
	size_t room = device->room(device) / 8;

	for (uint32_t vertices = GX_MIN(build->lists->vertices, MAX_CORE_VERTICES);;
		 vertices = vertices * 7 / 8)
	{
		size_t bytes = gx_core_row(vertices) * sizeof(uint32_t);

		if (bytes <= room && (bytes <= SMALL_CORE_BYTES ||
							  bytes / CORE_BYTES_PER_ENTRY <=
								  gx_csr_fetch(device, &build->lists->offsets[vertices])))
			return vertices;
	}
}

static void *
build_core(GxDerived *into, void *arg)
{
	const CoreBuild *build = arg;
	GxCsrDevice *device = build->device;
	GxCore *core = gx_derived_alloc(into, sizeof(GxCore));
	GxCoreFilling work = {.lists = *build->lists};
	size_t mark = device->mark(device);
	uint32_t words;

	core->vertices = core_vertices(build);
	words = gx_core_row(core->vertices);
	core->bits = work.bits = GX_RESIDENT(device, into, uint32_t, words);
	if (build->entries)
		core->entries = work.entries = GX_RESIDENT(device, into, uint32_t, words);
	device->zero(device, work.bits, words * sizeof(uint32_t));
	device->run(device, GX_STEP_fill_core, &work, core->vertices * GX_CORE_ROW_PARTS);

	work.reach = gx_csr_zeros(device, sizeof(core->reach));
	device->run(device, GX_STEP_class_tasks, &work, work.lists.level_start[GX_LEVEL_WARP]);
	device->fetch(device, core->reach, work.reach, sizeof(core->reach));
	for (int c = GX_LENGTH_CLASSES - 2; c >= 0; c--)
		core->reach[c] = GX_MAX(core->reach[c], core->reach[c + 1]);
	device->release(device, mark);
	return core;
}

/* Sets up a count of cliques, which may need to know the entries of their edges. */
static GxCliqueCount
prepare_cliques(GxCsr *csr, const GxAdjacency *lists, uint32_t size, bool entries)
{
	CoreBuild build = {csr->device, lists, entries};
	GxDerivedKey key = lists->key;
	GxCliqueCount work = {.lists = *lists, .size = size};

	key.kind = entries ? "indexed core" : "core";
	work.core = *(const GxCore *) gx_derive(csr->job, &key, build_core, &build);
	work.one_level = (csr->request->flags & GX_GRAPH_WHOLE_LISTS) != 0;
	return work;
}

void
gx_count_books_whole(GxCsrDevice *device, GxCliqueCount *triangles, GxBookCount *books)
{
	books->support = triangles->support =
		gx_csr_zeros(device, books->lists.entries * sizeof(uint32_t));
	device->count_cliques(device, triangles);
	device->run(device, GX_STEP_sum_books, books, books->lists.vertices);
}

static uint64_t
count_books(GxCsr *csr, GxEdgeSet edges, const GxShape *shape)
{
	GxCsrDevice *device = csr->device;
	GxBookCount books = {.lists = *gx_csr_adjacency(csr, edges, GX_ORIENTED), .shape = *shape};
	GxCliqueCount triangles;

	if (shape->leaves[0] + shape->leaves[1] > 0)
		books.offsets = gx_csr_adjacency(csr, edges, GX_EITHER)->offsets;
	books.total = gx_total_begin(device);
	triangles = prepare_cliques(csr, &books.lists, 3, true);
	device->count_books(device, &triangles, &books);
	return gx_total_end(device, books.total);
}

static void
count_wedges(GxCsr *csr, GxEdgeSet edges, GxDirection near, GxDirection far, uint32_t size,
			 GxTotal *total)
{
	GxWedgeCount wedges = {.total = total, .size = size};

	wedges.far = *gx_csr_adjacency(csr, edges, far);
	wedges.near = *gx_csr_adjacency(csr, edges, near);
	csr->device->count_wedges(csr->device, &wedges);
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
	*count = csr->device->count_cliques(csr->device, &work);
	return true;
}

/* A hub that only small segments made comes late in the order, where its list is ruinous. */
static GxCsr *
with_hubs_first(GxCsr *csr, GxEdgeSet edges)
{
	uint32_t longest = gx_csr_adjacency(csr, edges, GX_ORIENTED)->max_degree;

	return longest > GX_MAX_CLIQUE_MEMBERS ? gx_csr_rebase(csr) : csr;
}

typedef struct SenseBuild
{
	GxCsrDevice *device;
	GxSenseFinding work;
} SenseBuild;

static void *
build_senses(GxDerived *into, void *arg)
{
	SenseBuild *build = arg;
	GxCsrDevice *device = build->device;

	build->work.senses = GX_RESIDENT(device, into, uint8_t, build->work.lists.entries);
	device->run(device, GX_STEP_find_senses, &build->work, build->work.lists.entries);
	device->fetch(device, NULL, NULL, 0);
	return build->work.senses;
}

bool
gx_count_triads(GxCsr *csr, GxEdgeSet edges, const GxTriadWeights *weights, uint64_t *count)
{
	SenseBuild build = {csr->device};
	GxDerivedKey key;
	GxCliqueCount work;

	csr = with_hubs_first(csr, edges);
	build.work.lists = *gx_csr_adjacency(csr, edges, GX_ORIENTED);
	build.work.out = *gx_csr_adjacency(csr, edges, GX_OUT);
	build.work.vertices = csr->vertices;
	if (build.work.lists.spilled || build.work.out.spilled)
		return false;
	key = build.work.lists.key;
	key.kind = "edge senses";
	work = prepare_cliques(csr, &build.work.lists, 3, true);
	work.senses = gx_derive(csr->job, &key, build_senses, &build);
	if (weights->has_leaf)
		work.leaf_offsets = gx_csr_adjacency(csr, edges, weights->leaf)->offsets;
	work.weights = csr->device->share(csr->device, weights, sizeof(*weights));
	*count = csr->device->count_cliques(csr->device, &work);
	return true;
}

/* A book is met once for each ordered pair of its vertices that can be its spine. */
static uint64_t
times_counted(const GxShape *shape)
{
	if (shape->kind != GX_SHAPE_BOOK)
		return 1;
	if (shape->size == 1 && GX_MIN(shape->leaves[0], shape->leaves[1]) == 0)
		return 2;
	return shape->leaves[0] == shape->leaves[1] ? 2 : 1;
}

static uint64_t
times_factorial(uint64_t value, uint32_t n)
{
	for (; n > 1; n--)
		value = gx_saturating_multiply(value, n);
	return value;
}

uint64_t
gx_shape_automorphisms(const GxShape *shape)
{
	uint64_t count = times_factorial(times_counted(shape), shape->size);

	if (shape->kind == GX_SHAPE_BICLIQUE)
		return gx_saturating_multiply(count, shape->size == 2 && !shape->directed ? 4 : 2);
	return times_factorial(times_factorial(count, shape->leaves[0]), shape->leaves[1]);
}

bool
gx_count_shape(GxCsr *csr, GxEdgeSet edges, const GxShape *shape, GxMatchMode mode, uint64_t *count)
{
	GxCsrDevice *device = csr->device;
	size_t mark = device->mark(device);
	bool counted = true;
	uint64_t sum = 0;

	edges.loops = false;
	csr = with_hubs_first(csr, edges);
	if (shape->kind == GX_SHAPE_CLIQUE)
		counted = count_cliques(csr, edges, shape->size, &sum);
	else if (shape->kind == GX_SHAPE_BOOK)
		sum = count_books(csr, edges, shape);
	else
		sum = count_bicliques(csr, edges, shape);
	device->release(device, mark);
	*count = gx_saturating_multiply(sum == GX_SATURATED ? sum : sum / times_counted(shape),
									mode == GX_MODE_SUBGRAPHS ? 1 : gx_shape_automorphisms(shape));
	gx_check_count(*count);
	return counted;
}
