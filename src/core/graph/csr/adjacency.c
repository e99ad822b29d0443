/*
 * adjacency.c
 *	  Builds an adjacency from all of the base's rows, and patches it to what a snapshot sees.
 */
#include "core/graph/csr/changes.h"
#include "core/graph/csr/sieve.h"

/* Where the number of changes is not known, a first scan has room for this many. */
#define GUESSED_CHANGES (1u << 17)

/* A patch also has room for this share of the rows to be hidden, which spares it a second scan. */
#define GUESSED_HIDDEN_SHARE 32

/* A copy of so many of a directory's slots costs as much as one look-up across the bus. */
#define IDS_PER_LOOKUP 16

/* A layer of so few rows lasts for few snapshots, and is not kept on the GPU. */
#define ENCLOSED_ROWS 512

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

typedef struct Upload
{
	GxCsrDevice *device;
	const GxChangedRows *rows;
} Upload;

static void *
upload_rows(GxDerived *into, void *arg)
{
	const Upload *upload = arg;
	GxCsrDevice *device = upload->device;
	GxChangedRow *rows = GX_RESIDENT(device, into, GxChangedRow, upload->rows->count);

	device->copy(device, rows, upload->rows->rows, upload->rows->count * sizeof(*rows));
	device->fetch(device, NULL, NULL, 0);
	return rows;
}

/* A layer's rows where steps can read them. */
static const GxChangedRow *
rows_on_device(GxCsr *csr, const GxLayer *layer)
{
	GxDerivedKey key = gx_name_from_layer(layer, "changed rows", (GxId){0, 0});

	if (!csr->device->gpu)
		return layer->rows->rows;
	if (layer->rows->count <= ENCLOSED_ROWS)
		return csr->device->share(csr->device, layer->rows->rows,
								  layer->rows->count * sizeof(GxChangedRow));
	return gx_derive(csr->job, &key, upload_rows, &(Upload){csr->device, layer->rows});
}

static void
gather_layer(const Build *build, const GxLayer *layer, GxGatherLayer step)
{
	GxCsrDevice *device = build->csr->device;
	GxRowScan *scan = &step.work.scan;
	size_t mark = device->mark(device);

	/* The sources of one relation come in a row. */
	for (int place = layer->nsources - 1; place >= 0; place--)
		if (layer->sources[place]->relation == build->edges.relation)
		{
			step.first_member = place;
			step.nmembers++;
			scan->vertices = layer->sources[place]->vertices;
		}
	step.work.adds = layer->kind == GX_LAYER_ADDED;
	if (step.nmembers == 0 || (!step.work.adds && build->base->rows == 0))
		return;
	step.dead = layer->kind == GX_LAYER_DEAD;
	step.masks += layer->first_source;
	step.rows = rows_on_device(build->csr, layer);
	for (uint32_t left = layer->rows->count, count; left > 0; left -= count, step.rows += count)
	{
		count = scan->sorter != NULL ? gx_sorter_make_room(scan) : left;
		count = GX_MIN(count, left);
		device->run(device, GX_STEP_gather_layer, &step, count);
	}
	device->release(device, mark);
}

static void
gather_layers(const Build *build, const GxChanges *changes, const GxGatherChanges *work)
{
	GxCsrDevice *device = build->csr->device;
	size_t mark = device->mark(device);
	GxGatherLayer step = {*work, .masks = gx_csr_share_masks(build->csr)};

	for (int i = 0; i < changes->nlayers; i++)
		gather_layer(build, &changes->layers[i], step);
	device->release(device, mark);
}

/*
 * The layers that spare a copy the scan of the base, or NULL. The GPU scans far sooner than the CPU
 * makes the first ones, so it takes only those of a graph in use there, and none for a filter.
 */
static const GxChanges *
layers_for(const Build *build)
{
	GxCsr *csr = build->csr;
	GxCsr *host;

	if (build->base == NULL)
		return NULL;
	if (csr->rows < gx_graph_tuning.layered_rows)
		return csr->changes;
	for (int i = 0; i < csr->nsources && csr->device->gpu; i++)
		if (gx_source_is_filtered(&csr->sources[i]))
			return NULL;
	host = gx_csr_on_cpu(csr, true);
	return host != NULL ? gx_csr_changes(host) : NULL;
}

/* Room for the changes that are all but certain, and for some more. */
static uint32_t
expected_changes(const Build *build, const GxChanges *layers)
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
	if (takes_all && layers != NULL)
	{
		certain = 0;
		for (int i = 0; i < layers->nlayers; i++)
			certain += layers->layers[i].rows->count;
	}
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
	const GxChanges *layers = layers_for(build);
	GxScanOutcome outcome = {.values = expected_changes(build, layers)};

	work.labels = device->share(device, build->edges.labels, work.nlabels * sizeof(GxKey));
	*changes = (GxSorter){device, 2 * merge->bits + 1, merge->bits + 1, merge->vertices,
						  device->mark(device)};
	do
	{
		device->release(device, changes->mark);
		work.vertices = csr->vertices;
		if (layers == NULL)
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
		key.series = gx_id_extend(gx_id_extend(build->base->base_id, gx_csr_policy_slot(csr)),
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
	named->base_id = build->base != NULL ? build->base->base_id : gx_derived_id(&key);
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
