/*
 * weights.c
 *	  Derives the weights of an adjacency from an included column, in one scan of the rows.
 */
#include "core/graph/csr/device.h"

#define BLOCKS_PER_PIECE 8192

typedef struct WeightBuild
{
	GxCsr *csr;
	GxWeighing work;
	const GxGraphReader *reader; /* at hand */
} WeightBuild;

/* A step takes the included values on trust. */
static void
check_blocks(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const WeightBuild *build = arg;

	for (uint64_t block = begin; block < end; block++)
		gx_graph_included_block(build->reader, (uint32_t) block, (int) build->work.column.number);
}

static void
weigh_source(WeightBuild *build, const GxCsrSource *source)
{
	GxCsr *csr = build->csr;
	GxGatherChanges *rows = &build->work.rows;
	size_t mark = csr->device->mark(csr->device);

	build->reader = &csr->keys.readers[source->segment];
	gx_blob_at(&build->reader->segment->data, 0, build->reader->segment->data.size);
	gx_parallel_for(GX_CEIL_DIV(source->rows, GX_GRAPH_BLOCK_ROWS), BLOCKS_PER_PIECE, check_blocks,
					build);
	rows->mask = source->mask != NULL ? csr->device->share_mask(csr, source) : NULL;
	rows->dead = csr->device->share_dead(csr, source);
	gx_csr_scan(csr, source, GX_STEP_weigh_entries, &rows->scan);
	csr->device->release(csr->device, mark);
}

/* Returns NULL if a weight is bad. */
static void *
build_weights(GxDerived *into, void *arg)
{
	WeightBuild *build = arg;
	GxWeighing *work = &build->work;
	GxCsr *csr = build->csr;
	GxCsrDevice *device = csr->device;
	size_t mark = device->mark(device);
	uint32_t bad;

	work->weights = GX_RESIDENT(device, into, uint64_t, work->lists.entries);
	work->rows.scan.outcome = gx_csr_zeros(device, sizeof(GxScanOutcome));
	device->run(device, GX_STEP_clear_weights, work, work->lists.entries);
	for (int i = 0; i < csr->nsources; i++)
		weigh_source(build, &csr->sources[i]);
	bad = gx_csr_outcome(device, &work->rows.scan).values;
	device->release(device, mark);
	return bad == 0 ? work->weights : NULL;
}

const uint64_t *
gx_csr_weights(GxCsr *csr, const GxAdjacency *adjacency, GxDirection direction,
			   GxWeightColumn column)
{
	WeightBuild build = {csr,
						 {{.vertices = csr->vertices, .direction = direction}, *adjacency, column}};
	GxId name = {column.number << 8 | column.kind, (uint64_t) gx_float8_ordinal(column.divisor)};
	GxDerivedKey key = adjacency->key;
	const uint64_t *weights;

	GX_ASSERT(csr->request->relations.count == 1 && !csr->base_only);
	key.kind = "edge weights";
	key.detail = gx_id_join(key.detail, name);
	if (!gx_id_equal(key.series, (GxId){0, 0}))
		key.series = gx_id_join(key.series, name);
	weights = gx_derive(csr->job, &key, build_weights, &build);
	if (weights == NULL)
		gx_fail(GX_ERROR_INVALID, "an edge has a weight that is negative, NaN or above %g",
				GX_MAX_WEIGHT);
	return weights;
}
