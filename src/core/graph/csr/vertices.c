/*
 * vertices.c
 *	  Numbers a graph's vertices by their stored rows, which masks and tombstones do not change.
 */
#include "core/graph/csr/device.h"

/* A change holds two vertex numbers and a flag in 64 bits. */
#define MAX_VERTICES ((uint32_t) INT32_MAX)

/* A directory has a slot for every id of its range while at least one in this many is used. */
#define DIRECT_SPARSITY 4

typedef struct TableBuild
{
	GxCsr *csr;
	int tier;		  /* the table has the vertices that no earlier one has */
	GxVertices known; /* those of the earlier tiers */
} TableBuild;

/* What the footers say of one side's ids. */
typedef struct IdBounds
{
	GxKey min;
	GxKey max;
	uint32_t ends; /* of rows */
} IdBounds;

typedef struct Side
{
	GxIdSlots slots;
	GxSorter ids; /* holds none if they are tallied */
} Side;

static void
widen_bounds(IdBounds *bounds, const GxCsr *csr, const GxCsrSource *source, int column)
{
	GxKey min = source->footer->min[column];
	GxKey max = source->footer->max[column];

	if ((source->footer->schema.strings >> column & 1) != 0)
	{
		min = 0;
		max = csr->keys.start[source->segment] + source->footer->strings;
	}
	bounds->min = bounds->ends == 0 ? min : GX_MIN(bounds->min, min);
	bounds->max = GX_MAX(bounds->ends == 0 ? min : bounds->max, max);
	bounds->ends += source->rows;
}

static IdBounds
bound_side(const TableBuild *build, int side)
{
	const GxCsr *csr = build->csr;
	bool bipartite = (csr->request->flags & GX_GRAPH_BIPARTITE) != 0;
	IdBounds bounds = {0};

	for (const GxCsrSource *source = csr->sources; source < csr->sources + csr->nsources; source++)
		for (int end = 0; end < 2; end++)
			if (source->tier == build->tier && source->rows > 0 && side == (bipartite ? end : 0))
				widen_bounds(&bounds, csr, source, source->vertices ? GX_SOURCE : end);
	return bounds;
}

/* Sets which of the slots hold a distinct id, and returns how many do. */
static uint32_t
mark_slots(GxCsrDevice *device, GxIdSlots *slots, const GxSortedPiece *piece)
{
	slots->sorted = piece->values;
	slots->count = slots->tally != NULL ? (uint32_t) slots->span + 1 : piece->count;
	slots->before = GX_SCRATCH(device, uint32_t, slots->count + 1);
	device->run(device, GX_STEP_mark_ids, slots, slots->count + 1);
	device->scan(device, slots->before, slots->count + 1);
	return gx_csr_fetch(device, &slots->before[slots->count]);
}

/* Finds a side's distinct ids: by a tally over their range if that is small, or else by sorting. */
static void
gather_side(const TableBuild *build, int number, IdBounds bounds, Side *side)
{
	GxCsr *csr = build->csr;
	GxCsrDevice *device = csr->device;
	uint64_t span = (uint64_t) bounds.max - (uint64_t) bounds.min;
	GxGatherIds work = {.known = build->known, .min = bounds.min, .span = span, .side = number};

	*side = (Side){{.min = bounds.min, .span = span},
				   {device, gx_bit_width(span), 0, span, device->mark(device)}};
	if (bounds.ends == 0)
		return;
	if (span < bounds.ends)
		side->slots.tally = work.tally = gx_csr_zeros(device, (span + 1) * sizeof(uint32_t));
	gx_sorter_begin(&side->ids, &work.scan, work.tally != NULL ? 0 : bounds.ends);
	for (int i = 0; i < csr->nsources; i++)
		if (csr->sources[i].tier == build->tier)
			gx_csr_scan(csr, &csr->sources[i], GX_STEP_gather_ids, &work.scan);
	gx_sorter_finish(&side->ids, &work.scan, gx_csr_outcome(device, &work.scan).values);
	if (work.tally == NULL && side->ids.count == 0)
		return;
	for (GxSortedPiece piece = {0}; gx_sorter_next(&side->ids, &piece);)
		side->slots.distinct += mark_slots(device, &side->slots, &piece);
}

/* Writes a side's keys and what orders them. Several pieces must each be marked again. */
static void
collect_side(const Side *side, GxNumbering *work)
{
	GxCsrDevice *device = side->ids.device;

	work->slots = side->slots;
	for (GxSortedPiece piece = {0}; gx_sorter_next(&side->ids, &piece);)
	{
		uint32_t distinct = side->ids.nruns == 0 ? 0 : mark_slots(device, &work->slots, &piece);

		device->run(device, GX_STEP_collect_ids, work, work->slots.count);
		work->slots.first += distinct;
	}
}

static GxIdDirectory
fill_directory(GxCsrDevice *device, GxDerived *into, GxNumbering *work)
{
	const GxIdSlots *slots = &work->slots;
	GxIdDirectory *directory = &work->directory;

	*directory = (GxIdDirectory){.min = slots->min};
	if (slots->distinct == 0)
		return *directory;
	if (slots->span / DIRECT_SPARSITY >= slots->distinct || slots->span >= MAX_VERTICES)
		directory->shift = GX_MAX(gx_bit_width(slots->span) - gx_bit_width(slots->distinct), 1);
	directory->buckets = (uint32_t) (slots->span >> directory->shift) + 1;
	directory->slots = work->directory_slots =
		GX_RESIDENT_COLD(device, into, uint32_t, directory->buckets + 1);
	device->run(device, GX_STEP_fill_directory, work, directory->buckets + 1);
	return *directory;
}

/* Makes the host's list of added tables readable on the device. */
static GxVertices
share_vertices(GxCsrDevice *device, GxVertices vertices)
{
	if (vertices.nadded > 0)
		vertices.added =
			device->share(device, vertices.added, vertices.nadded * sizeof(GxVertexTable));
	return vertices;
}

static void *
build_table(GxDerived *into, void *arg)
{
	TableBuild *build = arg;
	GxCsrDevice *device = build->csr->device;
	GxVertexTable *table = gx_derived_alloc(into, sizeof(GxVertexTable));
	size_t mark = device->mark(device);
	GxNumbering work = {0};
	Side sides[2];

	build->known = share_vertices(device, build->known);
	table->first = build->known.count;
	for (int side = 0; side < 2; side++)
	{
		IdBounds bounds = bound_side(build, side);

		gather_side(build, side, bounds, &sides[side]);
		sides[side].slots.first = table->count;
		table->count += sides[side].slots.distinct;
		work.most_rows = GX_MAX(work.most_rows, bounds.ends);
	}

	/* Most writes add no vertex, and each step below is a launch on the GPU. */
	if (table->count == 0 && build->tier != GX_BASE)
	{
		device->release(device, mark);
		return table;
	}
	if (table->count > MAX_VERTICES - table->first)
		gx_fail(GX_ERROR_LIMIT, "a graph can have at most %u vertices", MAX_VERTICES);
	table->second_side = sides[1].slots.first;
	table->keys = work.keys = GX_RESIDENT_COLD(device, into, GxKey, table->count);
	table->numbers = work.numbers = GX_RESIDENT_COLD(device, into, uint32_t, table->count);
	table->positions = work.positions = GX_RESIDENT_COLD(device, into, uint32_t, table->count);
	work.order = GX_SCRATCH(device, uint64_t, table->count);
	work.bits = gx_bit_width(table->count);

	for (int side = 0; side < 2; side++)
		collect_side(&sides[side], &work);
	device->sort(device, work.order, table->count, work.bits + gx_bit_width(work.most_rows));
	device->run(device, GX_STEP_number_vertices, &work, table->count);
	for (int side = 0; side < 2; side++)
	{
		work.slots = sides[side].slots;
		table->sides[side] = fill_directory(device, into, &work);
	}
	device->fetch(device, NULL, NULL, 0);
	if (sides[0].ids.nruns + sides[1].ids.nruns > 0)
		device->drop_stashes(device);
	device->release(device, mark);
	return table;
}

bool
gx_csr_is_numbered(const GxCsr *csr, GxDerivedKey base_key)
{
	base_key.kind = "vertices";
	base_key.only_if_ready = true;
	return gx_derive(csr->job, &base_key, build_table, NULL) != NULL;
}

static GxVertexTable
derive_table(GxCsr *csr, int tier, GxVertices known)
{
	GxDerivedKey key = tier == GX_BASE ? csr->base_key : csr->tier_keys[tier];
	TableBuild build = {csr, tier, known};

	key.kind = tier == GX_BASE ? "vertices" : "added vertices";
	key.brief = gx_csr_is_tiny(csr, tier);
	return *(const GxVertexTable *) gx_derive(csr->job, &key, build_table, &build);
}

/* Most writes add no vertex, which the CPU finds out in a tenth of the GPU's time. */
static uint32_t
most_vertices(GxCsr *csr)
{
	const GxCsr *host =
		csr->device->gpu && csr->ntiers > GX_BASE + 1 ? gx_csr_on_cpu(csr, true) : NULL;

	return host != NULL ? host->vertices.count : UINT32_MAX;
}

void
gx_csr_number_vertices(GxCsr *csr)
{
	GxVertexTable *added = GX_NEW(GxVertexTable, csr->ntiers);
	GxVertices vertices = {.added = added};
	uint32_t most = most_vertices(csr);

	if (csr->base_key.nfrom > 0)
		vertices.base = derive_table(csr, GX_BASE, vertices);
	vertices.count = vertices.base.count;
	for (int tier = GX_BASE + 1; tier < csr->ntiers && vertices.count < most; tier++)
	{
		GxVertexTable table = derive_table(csr, tier, vertices);

		if (table.count > 0)
			added[vertices.nadded++] = table;
		vertices.count += table.count;
	}
	csr->vertices = share_vertices(csr->device, vertices);
}
