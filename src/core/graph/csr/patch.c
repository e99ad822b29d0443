/*
 * patch.c
 *	  Brings the rows of each layer to the device once, and makes a snapshot's patch from them.
 */
#include "core/graph/csr/changes.h"

#define ROWS_PER_PIECE 4096

/*
 * To find the other rows of a layer's entries may take so many look-ups and rows for each of its
 * own, and so many more. Beyond that a copy, which only counts repeated rows, is the cheaper.
 */
#define SIBLINGS_PER_ROW 16
#define SPARE_SIBLINGS 16384

typedef struct Build
{
	GxCsr *csr;
	GxCsr *host; /* the same graph on the CPU, where layers are made */
	GxEdgeSet edges;
	GxDirection direction;
	const GxAlgorithm *weighing;
	const GxAdjacency *base;
} Build;

typedef struct LayerRows
{
	const GxPatchRow *rows; /* on the device */
	uint32_t count;
} LayerRows;

typedef struct Reading
{
	const Build *build;
	const GxLayer *layer;
	bool siblings; /* an entry's rows may be in any of the layer's sources */
	bool reversed; /* and may have their ends the other way round */
	GxBuffer *pieces;
	int64_t room; /* for more siblings */
} Reading;

/* Appends a row that has some number in its segment, if it is one of the edges. */
static void
append_row(const Reading *reading, const GxChangedRow *row, uint32_t number, GxBuffer *out)
{
	const Build *build = reading->build;
	int segment = reading->layer->sources[row->source]->segment;

	if (!gx_change_is_among(reading->layer, row, build->edges) ||
		(row->ends[0] == row->ends[1] && !build->edges.loops))
		return;
	*(GxPatchRow *) gx_buffer_extend(out, sizeof(GxPatchRow)) = (GxPatchRow){
		{row->ends[0], row->ends[1]},
		build->weighing != NULL ? gx_stored_weight(build->host, segment, number, build->weighing)
								: 0,
		row->tid,
		reading->layer->first_source + row->source,
		gx_graph_row_dead(&build->host->keys.readers[segment], number)};
}

/* Appends a source's rows from one vertex to another. */
static void
append_between(Reading *reading, int place, uint32_t from, uint32_t to, GxBuffer *out)
{
	const GxCsr *csr = reading->build->host;
	const GxCsrSource *source = reading->layer->sources[place];
	GxKey ids[] = {gx_vertex_id(&csr->vertices, from), gx_vertex_id(&csr->vertices, to)};
	uint32_t number;
	uint32_t count = gx_graph_keys_find_edge(&csr->keys, source->segment, ids, &number);

	if (count > 1 && __atomic_sub_fetch(&reading->room, count - 1, __ATOMIC_RELAXED) < 0)
		return;
	for (; count > 0; count--, number++)
	{
		GxChangedRow row = gx_read_change(csr, source, number);

		row.source = place;
		append_row(reading, &row, number, out);
	}
}

/* Rows go in the order of sources and then of targets, as in the segments and in most lists. */
static void
read_piece(void *arg, uint64_t begin, uint64_t end, int thread)
{
	Reading *reading = arg;
	const GxChangedRows *rows = reading->layer->rows;
	GxBuffer *out = &reading->pieces[begin / ROWS_PER_PIECE];
	uint32_t last[] = {GX_NO_VERTEX, GX_NO_VERTEX};

	gx_buffer_init(out);
	for (; begin < end; begin++)
	{
		uint64_t at = rows->by_end[0].order[begin] & (((uint64_t) 1 << rows->row_bits) - 1);
		const GxChangedRow *row = &rows->rows[at];

		if (!reading->siblings)
			append_row(reading, row, rows->numbers[at], out);
		else if (memcmp(last, row->ends, sizeof(last)) != 0)
			for (int place = 0; place < reading->layer->nsources; place++)
				for (int from = 0; from <= reading->reversed; from++)
					append_between(reading, place, row->ends[from], row->ends[!from], out);
		memcpy(last, row->ends, sizeof(last));
	}
}

static void *
build_rows(GxDerived *into, void *arg)
{
	Reading *reading = arg;
	GxCsrDevice *device = reading->build->csr->device;
	uint32_t changes = reading->layer->rows->count;
	uint32_t npieces = GX_CEIL_DIV(changes, ROWS_PER_PIECE);
	int64_t lookups = reading->siblings ? reading->layer->nsources << reading->reversed : 0;
	LayerRows *rows = gx_derived_alloc(into, sizeof(LayerRows));
	GxPatchRow *next;

	reading->room = (SIBLINGS_PER_ROW - lookups) * changes + SPARE_SIBLINGS;
	if (reading->room < 0)
		return NULL;
	reading->pieces = GX_NEW(GxBuffer, npieces);
	gx_parallel_for(changes, ROWS_PER_PIECE, read_piece, reading);
	for (uint32_t i = 0; i < npieces; i++)
		rows->count += (uint32_t) (reading->pieces[i].sink.size / sizeof(GxPatchRow));
	if (reading->room < 0 || rows->count > reading->build->csr->rows / 2 + SPARE_SIBLINGS)
		return NULL;
	rows->rows = next = GX_RESIDENT(device, into, GxPatchRow, rows->count);
	for (const GxBuffer *piece = reading->pieces; piece < reading->pieces + npieces; piece++)
	{
		device->copy(device, next, piece->bytes, piece->sink.size);
		next += piece->sink.size / sizeof(GxPatchRow);
	}
	device->fetch(device, NULL, NULL, 0);
	for (uint32_t i = 0; i < npieces; i++)
		gx_free(reading->pieces[i].bytes);
	return rows;
}

/* The rows of a layer, and for the base's all the others of their entries. NULL if too many. */
static const LayerRows *
derive_rows(const Build *build, const GxLayer *layer)
{
	Reading reading = {build, layer};
	GxId name = {build->edges.relation, build->edges.nlabels};
	GxDerivedKey key;

	reading.siblings = layer->kind != GX_LAYER_ADDED && build->base->rows_before != NULL;
	reading.reversed = reading.siblings && build->direction == GX_EITHER &&
					   (build->csr->request->flags & GX_GRAPH_BIPARTITE) == 0;
	for (uint32_t i = 0; i < build->edges.nlabels; i++)
		name = gx_id_extend(name, (uint64_t) build->edges.labels[i]);
	name = gx_id_extend(name, build->csr->device->gpu << 3 | build->edges.loops << 2 |
								  reading.reversed << 1 | reading.siblings);
	key = gx_name_from_layer(layer, "rows for patches", name);
	if (build->weighing != NULL)
		gx_name_weights(build->csr, build->weighing, &key);

	/* Rows under a condition replace those under the one before. */
	key.lingers &= build->weighing == NULL || build->weighing->condition.code.count == 0;
	return gx_derive(build->csr->job, &key, build_rows, &reading);
}

static void
allocate_patch(GxDerived *into, const Build *build, uint64_t rows, GxPatching *work)
{
	GxCsrDevice *device = build->csr->device;
	uint32_t vertices = build->csr->vertices.count;
	uint32_t words = build->base->entries / 32 + 1;

	rows <<= build->direction == GX_EITHER;
	work->struck = GX_RESIDENT(device, into, uint32_t, words);
	device->zero(device, work->struck, words * sizeof(uint32_t));
	work->loose = GX_RESIDENT(device, into, GxLooseEdge, rows);
	if (build->weighing != NULL)
		work->weights = GX_RESIDENT(device, into, uint64_t, rows);
	if (vertices == build->base->vertices)
		return;
	work->offsets = GX_RESIDENT(device, into, uint32_t, vertices + 1);
	device->run(device, GX_STEP_extend_offsets, work, vertices + 1);
}

/* A structure may not point into another, so offsets is NULL where the base's will do. */
typedef struct Patch
{
	GxPatch patch;
	const uint32_t *offsets;
} Patch;

static Patch *
apply_layers(GxDerived *into, const Build *build, const GxChanges *changes)
{
	GxCsrDevice *device = build->csr->device;
	GxPatching work = {.base = *build->base, .direction = build->direction};
	const LayerRows *rows[GX_MAX_LAYERS];
	Patch *patch = gx_derived_alloc(into, sizeof(Patch));
	GxScanOutcome outcome;
	uint64_t count = 0;

	for (int i = 0; i < changes->nlayers; i++)
	{
		if ((rows[i] = derive_rows(build, &changes->layers[i])) == NULL)
			return NULL;
		count += rows[i]->count;
	}
	if (count > INT32_MAX)
		return NULL;
	allocate_patch(into, build, count, &work);
	work.masks = gx_csr_share_masks(build->csr);
	work.outcome = gx_csr_zeros(device, sizeof(GxScanOutcome));
	for (int i = 0; i < changes->nlayers; i++)
	{
		work.rows = rows[i]->rows;
		work.strikes = changes->layers[i].kind != GX_LAYER_ADDED;
		device->run(device, GX_STEP_patch_rows, &work, rows[i]->count);
	}
	device->fetch(device, &outcome, work.outcome, sizeof(outcome));
	*patch = (Patch){{work.struck, work.loose, work.weights, outcome.values}, work.offsets};
	return outcome.damaged == 0 ? patch : NULL;
}

static void *
build_patch(GxDerived *into, void *arg)
{
	Build *build = arg;
	GxCsr *csr = build->csr;
	size_t mark = csr->device->mark(csr->device);
	Patch *patch = NULL;

	build->host = gx_csr_on_cpu(csr, false);
	if (gx_csr_changes(build->host) != NULL)
		patch = apply_layers(into, build, build->host->changes);
	csr->device->release(csr->device, mark);
	return patch;
}

bool
gx_csr_patch(GxCsr *csr, GxEdgeSet edges, GxDirection direction, const GxAlgorithm *weighing,
			 GxPatchedLists *out)
{
	Build build = {csr, NULL, edges, direction, weighing};
	GxDerivedKey key;
	const Patch *patch;

	if (!gx_csr_has_changes(csr))
		return false;
	build.base = gx_csr_adjacency(gx_csr_base(csr), edges, direction);
	*out = (GxPatchedLists){*build.base};
	key = gx_name_snapshot(csr, build.base, edges, direction);
	key.kind = "patch";
	if (weighing != NULL)
	{
		gx_name_weights(csr, weighing, &key);
		out->weights = gx_csr_weights(gx_csr_base(csr), build.base, direction, weighing);
		if (out->weights == NULL)
			return false;
	}
	if ((patch = gx_derive(csr->job, &key, build_patch, &build)) == NULL)
		return false;
	out->patch = patch->patch;
	out->lists.vertices = csr->vertices.count;
	if (patch->offsets != NULL)
		out->lists.offsets = patch->offsets;
	return true;
}
