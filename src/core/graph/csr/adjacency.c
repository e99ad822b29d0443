/*
 * adjacency.c
 *	  Builds an adjacency from all of the base's rows, and patches it to what a snapshot sees.
 */
#include "core/graph/csr/changes.h"

/* Where the number of changes is not known, a first scan has room for this many. */
#define GUESSED_CHANGES (1u << 17)

/* A patch also has room for this share of the rows to be hidden, which spares it a second scan. */
#define GUESSED_HIDDEN_SHARE 32

/* A copy of so many of a directory's slots costs as much as one look-up across the bus. */
#define IDS_PER_LOOKUP 16

typedef struct Build
{
	GxCsr *csr;
	GxEdgeSet edges;
	GxDirection direction;
	const GxAdjacency *base; /* NULL while that is being built */
} Build;

/* Whether a source's rows can change what is being built. */
static bool
has_changes(const Build *build, const GxCsrSource *source)
{
	if (source->relation != build->edges.relation)
		return false;
	if (build->base == NULL)
		return source->tier == GX_BASE;

	/* Where the base has nothing to lose, such as loops in most graphs, it need not be read. */
	if (source->tier == GX_BASE && build->base->rows == 0)
		return false;
	return gx_source_has_changes(build->csr, source);
}

/* The segments of one partition come in a row, and share their mask. */
static void
gather_sources(const Build *build, GxGatherChanges *work)
{
	GxCsr *csr = build->csr;
	GxCsrDevice *device = csr->device;
	size_t mark = device->mark(device);
	const GxPageMask *mask = NULL;

	work->mask = NULL;
	for (const GxCsrSource *source = csr->sources; source < csr->sources + csr->nsources; source++)
	{
		if (!has_changes(build, source))
			continue;
		if (build->base != NULL && source->mask != mask)
		{
			device->release(device, mark);
			mask = source->mask;
			work->mask = mask != NULL ? device->share_mask(csr, source) : NULL;
		}
		work->adds = build->base == NULL || source->tier != GX_BASE;
		work->dead = build->base != NULL ? device->share_dead(csr, source) : NULL;
		gx_csr_scan(csr, source, GX_STEP_gather_changes, &work->scan);
	}
	device->release(device, mark);
}

typedef struct LayerScan
{
	GxGatherChanges work;
	const GxLayer *layer;
	GxEdgeSet edges;
} LayerScan;

/* The same as gx_step_gather_changes, from the rows of a layer. */
static void
gather_layer(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const LayerScan *scan = arg;
	const GxGatherChanges *work = &scan->work;
	const GxLayer *layer = scan->layer;
	uint64_t found[2 * GX_STEP_RUN];
	uint32_t nfound = 0;
	uint32_t rising = 0;

	for (uint64_t i = begin; i < end; i++)
	{
		const GxChangedRow *row = &layer->rows->rows[i];
		bool loop = layer->sources[row->source]->vertices || row->ends[0] == row->ends[1];

		if (!gx_loop_wanted(work, loop) || !gx_change_is_among(layer, row, scan->edges) ||
			gx_change_effect(layer, row) == 0)
			continue;
		rising += work->direction == GX_ORIENTED && gx_vertex_id(&work->vertices, row->ends[0]) <
														gx_vertex_id(&work->vertices, row->ends[1]);
		nfound += gx_row_changes(work, row->ends[0], row->ends[1], found + nfound);
	}
	gx_append_changes(work, found, nfound, rising);
}

static void
gather_layers(const Build *build, const GxChanges *changes, const GxGatherChanges *work)
{
	LayerScan scan = {*work, changes->layers, build->edges};

	for (; scan.layer < changes->layers + changes->nlayers; scan.layer++)
	{
		scan.work.adds = scan.layer->kind == GX_LAYER_ADDED;
		gx_parallel_for(scan.layer->rows->count, GX_STEP_RUN, gather_layer, &scan);
	}
}

/* The layers that spare a patch the scan of the base, or NULL. The GPU scans faster. */
static const GxChanges *
layers_for(const Build *build)
{
	GxCsr *csr = build->csr;

	if (build->base == NULL || csr->device->gpu)
		return NULL;
	return csr->rows < gx_graph_tuning.layered_rows ? csr->changes : gx_csr_changes(csr);
}

/* Room for the changes that are all but certain, and for some more. */
static uint32_t
expected_changes(const Build *build)
{
	const GxCsr *csr = build->csr;
	bool takes_all = build->edges.nlabels == 0 && build->direction < GX_LOOPS;
	uint64_t certain = 0;
	uint64_t possible = 0;

	for (const GxCsrSource *source = csr->sources; source < csr->sources + csr->nsources; source++)
		if (has_changes(build, source))
		{
			possible += source->rows;
			if (takes_all && (build->base == NULL || source->tier != GX_BASE))
				certain += source->rows;
		}
	if (takes_all && build->base != NULL)
		certain += possible / GUESSED_HIDDEN_SHARE;
	return (uint32_t) GX_MIN(possible, certain + GUESSED_CHANGES) *
		   (build->direction == GX_EITHER || build->direction >= GX_LOOPS ? 2 : 1);
}

/* A directory is cold memory, so a scan that will look up many ids takes a copy if it can. */
static void
share_directories(GxCsrDevice *device, GxVertexTable *table, uint32_t lookups)
{
	for (GxIdDirectory *side = table->sides; side < table->sides + 2; side++)
	{
		size_t size = (side->buckets + (size_t) 1) * sizeof(uint32_t);

		if (side->buckets > 0 && lookups > side->buckets / IDS_PER_LOOKUP &&
			size / 2 < device->room(device))
			side->slots = device->share(device, side->slots, size);
	}
}

/* Scans for the changes to a merge, and sorts them by vertex. */
static GxScanOutcome
gather_changes(const Build *build, const GxMerge *merge, GxSorter *changes)
{
	GxCsr *csr = build->csr;
	GxCsrDevice *device = csr->device;
	GxGatherChanges work = {.nlabels = build->edges.nlabels,
							.direction = build->direction,
							.bits = merge->bits,
							.loops = build->edges.loops};
	GxScanOutcome outcome = {.values = expected_changes(build)};
	const GxChanges *layers = layers_for(build);

	work.labels = device->share(device, build->edges.labels, work.nlabels * sizeof(GxKey));
	*changes = (GxSorter){device, 2 * merge->bits + 1, merge->bits + 1, merge->vertices,
						  device->mark(device)};
	do
	{
		device->release(device, changes->mark);
		work.vertices = csr->vertices;
		share_directories(device, &work.vertices.base, outcome.values);
		gx_sorter_begin(changes, &work.scan, outcome.values);
		if (layers != NULL)
			gather_layers(build, layers, &work);
		else
			gather_sources(build, &work);
		outcome = gx_csr_outcome(device, &work.scan);
	} while (outcome.values > work.scan.capacity);
	gx_sorter_finish(changes, &work.scan, outcome.values);
	return outcome;
}

/* The base's lists need their rows for any change that removes one. */
static bool
counts_rows(const Build *build)
{
	return build->base == NULL || build->csr->counts_rows;
}

/* The result has no offsets if it would equal the base. */
static void *
build_adjacency(GxDerived *into, void *arg)
{
	const Build *build = arg;
	const GxVertices *vertices = &build->csr->vertices;
	GxCsrDevice *device = build->csr->device;
	GxAdjacency *adjacency = gx_derived_alloc(into, sizeof(GxAdjacency));
	size_t mark = device->mark(device);
	GxMerge merge = {.vertices = vertices->base.count, .counts_rows = counts_rows(build)};
	GxScanOutcome outcome;
	GxSorter changes;

	if (build->base != NULL)
	{
		merge.old = *build->base;
		merge.vertices = vertices->count;
	}
	merge.bits = gx_bit_width(merge.vertices);
	if (build->direction == GX_MEMBERS)
		merge.vertices = 1;
	outcome = gather_changes(build, &merge, &changes);
	if (build->base == NULL || changes.count > 0 || merge.vertices > merge.old.vertices)
	{
		gx_csr_merge(into, &merge, &changes, outcome, build->direction < GX_LOOPS, adjacency);
		device->release(device, mark);
		gx_csr_cut_tasks(device, into, adjacency);
	}
	if (changes.nruns > 0)
		device->drop_stashes(device);
	device->release(device, mark);
	return adjacency;
}

static GxDerivedKey
name_adjacency(const Build *build)
{
	const GxCsr *csr = build->csr;
	GxDerivedKey key = build->base == NULL ? csr->base_key : csr->tier_keys[csr->ntiers - 1];

	key.kind = build->base == NULL ? "adjacency"
			   : csr->settled	   ? "settled adjacency"
								   : "patched adjacency";
	key.only_if_ready = build->base != NULL && csr->only_if_ready;

	/* The base can stand in for a settled copy, so that goes when it is idle even without masks. */
	if (build->base != NULL && csr->settled)
		key.variant = gx_id_extend(key.variant, 1);
	if (build->base != NULL)
		key.series = gx_id_extend(gx_derived_id(&build->base->key),
								  counts_rows(build) << 1 | build->edges.loops);
	key.detail = gx_id_extend(key.detail, (uint64_t) build->direction << 2 |
											  counts_rows(build) << 1 | build->edges.loops);
	key.detail = gx_id_extend(key.detail, build->edges.nlabels);
	for (uint32_t i = 0; i < build->edges.nlabels; i++)
		key.detail = gx_id_extend(key.detail, (uint64_t) build->edges.labels[i]);
	for (const GxCsrSource *source = csr->sources; source < csr->sources + csr->nsources; source++)
	{
		bool member = source->relation == build->edges.relation;
		bool masked = member && build->base != NULL && source->mask != NULL;

		if (build->base == NULL && source->tier != GX_BASE)
			continue;
		key.detail = gx_id_extend(key.detail, (uint64_t) member << 1 | masked);
		if (masked)
			key.variant = gx_id_join(key.variant, source->mask_digest);
	}
	return key;
}

GxDerivedKey
gx_name_snapshot(GxCsr *csr, const GxAdjacency *base, GxEdgeSet edges, GxDirection direction)
{
	return name_adjacency(&(Build){csr, edges, direction, base});
}

static const GxAdjacency *
derive_adjacency(Build *build)
{
	GxDerivedKey key = name_adjacency(build);
	const GxAdjacency *derived = gx_derive(build->csr->job, &key, build_adjacency, build);
	GxAdjacency *named;

	if (derived == NULL)
		return NULL;
	if (derived->offsets == NULL)
		return build->base;
	named = GX_NEW(GxAdjacency, 1);
	*named = *derived;
	named->key = key;
	named->key.only_if_ready = false;
	return named;
}

/* If the base has no loops, one adjacency serves with them and without. */
static const GxAdjacency *
base_adjacency(GxCsr *csr, GxEdgeSet edges, GxDirection direction)
{
	Build build = {csr, edges, GX_MEMBERS, NULL};

	/* The look-up of the loops needs the flag clear. */
	build.edges.loops = false;
	build.edges.loops = edges.loops && derive_adjacency(&build)->entries > 0;
	build.direction = direction;
	return derive_adjacency(&build);
}

const GxAdjacency *
gx_csr_adjacency(GxCsr *csr, GxEdgeSet edges, GxDirection direction)
{
	Build build = {csr, edges, direction, NULL};
	bool patch = csr->vertices.nadded > 0;

	build.edges.loops &= direction < GX_ORIENTED;
	build.base = base_adjacency(csr, build.edges, direction);
	for (int i = 0; i < csr->nsources; i++)
		patch |= has_changes(&build, &csr->sources[i]);
	return patch && !csr->base_only ? derive_adjacency(&build) : build.base;
}

const GxAdjacency *
gx_csr_members(GxCsr *csr, GxEdgeSet edges)
{
	GxAdjacency *list = GX_NEW(GxAdjacency, 1);

	*list = *gx_csr_adjacency(csr, edges, GX_MEMBERS);
	if (list->entries > csr->vertices.base.count * gx_graph_tuning.dense_members)
		return gx_csr_adjacency(csr, edges, GX_LOOPS);
	list->offsets = NULL;
	return list;
}
