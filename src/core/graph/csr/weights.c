/*
 * weights.c
 *	  Derives the weights of an adjacency from an included column or a condition, in one scan of
 *	  the rows.
 */
#include "core/graph/csr/device.h"

#define BLOCKS_PER_PIECE 8192

typedef struct WeightBuild
{
	GxCsr *csr;
	const GxAlgorithm *algorithm;
	GxWeighing work;
	const GxGraphReader *reader; /* at hand */
} WeightBuild;

/* The last of the included columns that are read, or a negative number. */
static int
last_included(const GxWeighing *work)
{
	return GX_MAX(work->column.kind != GX_WEIGHT_NONE ? (int) work->column.number : -1,
				  gx_last_included(&work->condition));
}

/* A step takes the included values on trust. Finding a column checks those before it too. */
static void
check_blocks(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const WeightBuild *build = arg;
	int last = last_included(&build->work);

	for (uint64_t block = begin; block < end && last >= 0; block++)
		gx_graph_included_block(build->reader, (uint32_t) block, last);
}

static void *
check_segment(GxDerived *into, void *arg)
{
	const GxGraphReader *reader = ((const WeightBuild *) arg)->reader;

	gx_parallel_for(GX_CEIL_DIV(reader->footer.edges, GX_GRAPH_BLOCK_ROWS), BLOCKS_PER_PIECE,
					check_blocks, arg);
	return gx_derived_alloc(into, 1);
}

/* Returns false if a source lacks them, as does the one that stands in for rows with NULL ends. */
static bool
check_columns(WeightBuild *build, const GxCsrSource *source)
{
	GxCsr *csr = build->csr;
	GxDerivedKey checked = {"checked columns", &csr->segments[source->segment].data.id, 1,
							.detail = {1, last_included(&build->work)}};

	if (source->footer->included.count <= last_included(&build->work))
		return false;
	build->reader = &csr->keys.readers[source->segment];
	gx_blob_at(&build->reader->segment->data, 0, build->reader->segment->data.size);
	gx_derive(csr->job, &checked, check_segment, build);
	return true;
}

int64_t
gx_stored_weight(const GxCsr *csr, int segment, uint32_t number, const GxAlgorithm *algorithm)
{
	const GxGraphReader *reader = &csr->keys.readers[segment];
	GxWeighing work = {.column = algorithm->weight, .condition = algorithm->condition};
	int last = last_included(&work);
	GxGraphRow row;

	if (reader->footer.included.count <= last)
		return -1;
	gx_graph_keys_read(&csr->keys, segment, number, 1, &row);
	if (last >= 0)
		gx_graph_included_block(reader, number / GX_GRAPH_BLOCK_ROWS, last);
	work.rows.scan.rows = (GxGraphRows){reader->segment->data.bytes, NULL, reader->footer};
	work.code = GX_SPAN(GxInstruction, csr->request, algorithm->condition.code);
	return gx_row_weight(&work, number, &row);
}

static void
weigh_source(WeightBuild *build, const GxCsrSource *source)
{
	GxCsr *csr = build->csr;
	GxGatherChanges *rows = &build->work.rows;
	size_t mark = csr->device->mark(csr->device);

	if (!csr->base_only)
	{
		rows->mask = source->mask != NULL ? csr->device->share_mask(csr, source) : NULL;
		rows->dead = csr->device->share_dead(csr, source);
	}
	gx_csr_scan(csr, source, GX_STEP_weigh_entries, &rows->scan);
	csr->device->release(csr->device, mark);
}

static bool
is_weighed(const GxCsr *csr, int source)
{
	return !csr->base_only || csr->sources[source].tier == GX_BASE;
}

static void *
build_weights(GxDerived *into, void *arg)
{
	WeightBuild *build = arg;
	GxWeighing *work = &build->work;
	GxCsr *csr = build->csr;
	GxCsrDevice *device = csr->device;
	size_t mark = device->mark(device);
	uint32_t bad;

	for (int i = 0; i < csr->nsources; i++)
		if (is_weighed(csr, i) && !check_columns(build, &csr->sources[i]))
			return NULL;
	work->weights = GX_RESIDENT(device, into, uint64_t, work->lists.entries);
	work->code = device->share(device, GX_SPAN(GxInstruction, csr->request, work->condition.code),
							   work->condition.code.count * sizeof(GxInstruction));
	work->rows.labels =
		device->share(device, GX_SPAN(GxKey, csr->request, build->algorithm->labels),
					  work->rows.nlabels * sizeof(GxKey));
	work->rows.scan.outcome = gx_csr_zeros(device, sizeof(GxScanOutcome));
	device->run(device, GX_STEP_clear_weights, work, work->lists.entries);
	for (int i = 0; i < csr->nsources; i++)
		if (is_weighed(csr, i))
			weigh_source(build, &csr->sources[i]);
	bad = gx_csr_outcome(device, &work->rows.scan).values;
	device->release(device, mark);
	return bad == 0 ? work->weights : NULL;
}

GxId
gx_name_condition(const GxCsr *csr, const GxEdgeCondition *condition)
{
	const GxInstruction *code = GX_SPAN(GxInstruction, csr->request, condition->code);
	GxId name = {condition->floats, condition->ninputs};

	for (uint32_t i = 0; i < condition->ninputs; i++)
		name = gx_id_extend(name, condition->columns[i]);
	for (const GxInstruction *at = code; at < code + condition->code.count; at++)
		name = gx_id_extend(
			gx_id_extend(gx_id_extend(name, (uint64_t) at->op << 32 | at->arg), (uint64_t) at->low),
			(uint64_t) at->high);
	return name;
}

void
gx_name_weights(const GxCsr *csr, const GxAlgorithm *algorithm, GxDerivedKey *key)
{
	GxWeightColumn column = algorithm->weight;
	GxId name = {column.number << 8 | column.kind, (uint64_t) gx_float8_ordinal(column.divisor)};

	key->detail = gx_id_join(key->detail, name);
	if (!gx_id_equal(key->series, (GxId){0, 0}))
		key->series = gx_id_join(key->series, name);

	/* Conditions vary without end, so each replaces the one before, as a snapshot's copy does. */
	if (algorithm->condition.code.count > 0)
		key->variant = gx_id_join(key->variant, gx_name_condition(csr, &algorithm->condition));
}

const uint64_t *
gx_csr_weights(GxCsr *csr, const GxAdjacency *adjacency, GxDirection direction,
			   const GxAlgorithm *algorithm)
{
	GxGatherChanges rows = {.vertices = csr->vertices,
							.nlabels = algorithm->labels.count,
							.direction = direction,
							.loops = true};
	WeightBuild build = {
		csr, algorithm, {rows, *adjacency, algorithm->weight, algorithm->condition}};
	GxDerivedKey key = adjacency->key;

	GX_ASSERT(csr->request->relations.count == 1);
	key.kind = "edge weights";
	if (gx_id_equal(key.series, (GxId){0, 0}))
		key.series = gx_derived_id(&adjacency->key);
	gx_name_weights(csr, algorithm, &key);
	return gx_derive(csr->job, &key, build_weights, &build);
}
