/*
 * core.c
 *	  Derives the core: the edges among the first vertices, as a bit matrix.
 */
#include "core/graph/count/device.h"

/* A core larger than SMALL_CORE_BYTES must be this dense: a sparser one is slower than lists. */
#define CORE_BYTES_PER_ENTRY 8
#define SMALL_CORE_BYTES (2 << 20)
#define MAX_CORE_VERTICES 32768

typedef struct CoreBuild
{
	GxCsrDevice *device;
	const GxAdjacency *lists;
	bool entries;
} CoreBuild;

/* The most vertices whose matrix has room, and is small or dense. */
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
	device->counters->run(device, GX_STEP_fill_core, &work, core->vertices * GX_CORE_ROW_PARTS);

	work.reach = gx_csr_zeros(device, sizeof(core->reach));
	device->counters->run(device, GX_STEP_class_tasks, &work,
						  work.lists.level_start[GX_LEVEL_WARP]);
	device->fetch(device, core->reach, work.reach, sizeof(core->reach));

	/* Each class has its own last task so far. It needs the last of any longer class too. */
	for (int c = GX_LENGTH_CLASSES - 2; c >= 0; c--)
		core->reach[c] = GX_MAX(core->reach[c], core->reach[c + 1]);
	device->release(device, mark);
	return core;
}

const GxCore *
gx_csr_core(GxCsr *csr, const GxAdjacency *lists, bool entries)
{
	CoreBuild build = {csr->device, lists, entries};
	GxDerivedKey key = lists->key;

	key.kind = entries ? "indexed core" : "core";

	/* A copy's replaces the base's too, which is of no use while the table has changes. */
	key.series = lists->base_id;
	return gx_derive(csr->job, &key, build_core, &build);
}
