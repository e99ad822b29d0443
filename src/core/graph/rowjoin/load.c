/*
 * load.c
 *	  Puts a plan where a device can read it.
 *
 * The CPU reads the host's columns and lists. The GPU keeps a copy of each that is derived. All the
 * rest, which lasts for one job, crosses in one piece: the image.
 */
#include "core/graph/rowjoin/planner.h"

#define COPIED_BYTES_PER_MICROSECOND 8000

typedef struct Loader
{
	GxRowPlanner *planner;
	GxCsrDevice *memory;
	const GxRowDevice *device;

	/* The image is laid out twice: to learn its size, and then with its address on the device. */
	GxBuffer image;
	const uint8_t *address;
	GxRowBlock dead[GX_ROW_MAX_TABLES][GX_ROW_MAX_RUNS];
	const GxRowBlock *block; /* that is being copied */
} Loader;

static const void *
enclose(Loader *loader, const void *bytes, size_t size)
{
	size_t offset = loader->image.sink.size;

	if (loader->device->copy == NULL || size == 0)
		return bytes;
	gx_sink_write(&loader->image.sink, bytes, size);
	gx_sink_align(&loader->image.sink, 16);
	return (const void *) ((uintptr_t) loader->address + offset);
}

static void *
copy_block(GxDerived *into, void *arg)
{
	const Loader *loader = arg;
	void **kept = gx_derived_alloc(into, sizeof(void *));

	*kept = loader->memory->resident(loader->memory, into, loader->block->size, false);
	loader->device->copy(loader->memory, *kept, loader->block->bytes, loader->block->size);
	loader->memory->fetch(loader->memory, NULL, NULL, 0);
	return kept;
}

/* Where a block's bytes are for the device. */
static const uint8_t *
place(Loader *loader, const GxRowBlock *block)
{
	GxDerivedKey key = block->key;

	if (key.kind == NULL || loader->device->copy == NULL)
		return enclose(loader, block->bytes, block->size);
	if (loader->address == NULL)
		return block->bytes;
	key.detail = gx_id_extend(key.detail, 1);
	loader->block = block;
	return *(const uint8_t **) gx_row_derive(&loader->planner->tables, key,
											 (double) block->size / COPIED_BYTES_PER_MICROSECOND,
											 copy_block, loader);
}

static const void *
moved(const void *array, const GxRowBlock *block, const uint8_t *to)
{
	return array == NULL
			   ? NULL
			   : (const void *) ((uintptr_t) to + ((const uint8_t *) array - block->bytes));
}

static GxRowColumn
load_column(Loader *loader, GxHostRun *run, uint32_t column)
{
	const GxHostColumn *host = gx_run_column(&loader->planner->tables, run, column);
	const uint8_t *to = place(loader, &host->block);

	return (GxRowColumn){moved(host->column.values, &host->block, to),
						 moved(host->column.marks, &host->block, to)};
}

static const GxRowList *
load_lists(Loader *loader)
{
	const GxHostList *const *hosts = (const GxHostList *const *) loader->planner->lists.bytes;
	uint32_t count = GX_COUNT_OF(GxHostList *, loader->planner->lists);
	GxRowList *lists = GX_NEW(GxRowList, count);

	for (uint32_t i = 0; i < count; i++)
	{
		const GxRowBlock *block = &hosts[i]->block;
		GxRowList *list = &lists[i];
		uint32_t twin = 0;
		const uint8_t *to;

		while (hosts[twin] != hosts[i])
			twin++;
		*list = twin < i ? lists[twin] : hosts[i]->list;
		if (twin < i || block->bytes == NULL)
			continue;
		to = place(loader, block);
		list->starts = moved(list->starts, block, to);
		list->ids = moved(list->ids, block, to);
		list->keys = moved(list->keys, block, to);
		list->far_ends = moved(list->far_ends, block, to);
		list->rows = moved(list->rows, block, to);
		list->pairs = moved(list->pairs, block, to);
	}
	return enclose(loader, lists, count * sizeof(GxRowList));
}

static const GxInputView *
load_inputs(Loader *loader)
{
	const GxRowPlanner *planner = loader->planner;
	GxInputView *views = GX_NEW_ZERO(GxInputView, planner->join->inputs.count);

	for (uint32_t i = 0; i < planner->join->inputs.count; i++)
	{
		GxRowInput input = planner->inputs[i];
		GxHostTable *table = planner->tables.tables[input.table];

		views[i].table = input.table;
		views[i].is_place = input.column == GX_COLUMN_PLACE && table->runs->given == NULL;
		views[i].unit = gx_input_unit(input);
		for (uint32_t run = 0, end = 0; run < table->nruns; run++)
		{
			views[i].columns[run] = load_column(loader, &table->runs[run], input.column);
			views[i].ends[run] = end += table->runs[run].rows;
		}
	}
	return enclose(loader, views, planner->join->inputs.count * sizeof(GxInputView));
}

/* Parts are few beside their segments, so the latest mask is mostly the one wanted. */
static const GxPageMask *
load_mask(Loader *loader, const GxPageMask *mask, const GxPageMask **latest)
{
	GxCsr graph = {.job = loader->planner->tables.job, .device = loader->memory};
	GxCsrSource source = {.mask = mask};

	if (mask == NULL || (loader->device->copy != NULL && loader->address == NULL))
		return NULL;
	if (mask != latest[0])
	{
		latest[0] = mask;
		latest[1] = loader->memory->share_mask(&graph, &source);
	}
	return latest[1];
}

static void
load_runs(Loader *loader, uint32_t number, GxRunView *views, GxBuffer *members)
{
	GxHostTable *table = loader->planner->tables.tables[number];
	const GxPageMask *latest[2] = {NULL, NULL};

	for (uint32_t i = 0, first = 0; i < table->nruns; first = views[i++].end)
	{
		GxHostRun *run = &table->runs[i];
		bool hides = false;

		views[i] = (GxRunView){first, first + run->rows, GX_COUNT_OF(GxMemberView, *members)};
		for (const GxRunMember *member = run->members; member < run->members + run->nmembers;
			 member++)
		{
			GxMemberView view = {load_mask(loader, member->mask, latest), member->part};

			gx_sink_write(&members->sink, &view, sizeof(view));
			hides |= member->mask != NULL;
		}
		if (loader->address == NULL)
			loader->dead[number][i] = gx_run_dead(&loader->planner->tables, run);
		if (loader->dead[number][i].bytes != NULL)
			views[i].dead = (const uint64_t *) place(loader, &loader->dead[number][i]);
		if (hides)
			views[i].places = load_column(loader, run, GX_COLUMN_PLACE).values;
	}
}

static GxRowPlan
lay_out(Loader *loader)
{
	const GxRowPlanner *planner = loader->planner;
	GxRowPlan plan = {.ntables = planner->join->tables.count};
	GxRunView(*runs)[GX_ROW_MAX_RUNS] = gx_alloc_zero(plan.ntables * sizeof(*runs));
	GxBuffer members;

	gx_buffer_init(&members);
	for (uint32_t table = 0; table < plan.ntables; table++)
	{
		uint32_t twin = 0;

		while (planner->tables.tables[twin] != planner->tables.tables[table])
			twin++;
		if (twin < table)
			memcpy(runs[table], runs[twin], sizeof(*runs));
		else
			load_runs(loader, table, runs[table], &members);
	}
	plan.runs = enclose(loader, runs, plan.ntables * sizeof(*runs));
	plan.members = enclose(loader, members.bytes, members.sink.size);
	plan.nodes = enclose(loader, planner->nodes.bytes, planner->nodes.sink.size);
	plan.tests = enclose(loader, planner->tests.bytes, planner->tests.sink.size);
	plan.expressions = enclose(loader, planner->expressions.bytes, planner->expressions.sink.size);
	plan.code = enclose(loader, planner->code.bytes, planner->code.sink.size);
	plan.goal = enclose(loader, &planner->goal, sizeof(GxRowGoal));
	plan.start = (GxRowOrigin *) enclose(loader, &planner->start, sizeof(GxRowOrigin));
	plan.lists = load_lists(loader);
	plan.inputs = load_inputs(loader);
	return plan;
}

/* The root's window is made of constants, so the host's lists are all that it takes. */
static GxRowOrigin
open_root(const GxRowPlanner *planner)
{
	const GxRowNode *root = (const GxRowNode *) planner->nodes.bytes;
	GxRowList lists[GX_ROW_MAX_RUNS];
	GxInputView no_input = {0};
	GxRowPlan plan = {.lists = lists, .inputs = &no_input};
	uint32_t no_rows[GX_ROW_MAX_TABLES] = {0};
	GxRowMatch match = gx_match_of(no_rows);
	GxRowOpening opening;

	GX_ASSERT(root->access.lists.first == 0 && root->access.role == GX_ROLE_INNER);
	for (uint32_t run = 0; run < root->access.lists.count; run++)
		lists[run] = ((const GxHostList *const *) planner->lists.bytes)[run]->list;
	opening = gx_match_open(&plan, &match, &root->access);
	return (GxRowOrigin){{0, opening.count}, {opening.base.begin, opening.base.count}};
}

GxRowPlan
gx_row_load(GxRowPlanner *planner, GxCsrDevice *memory, const GxRowDevice *device)
{
	Loader *loader = GX_NEW_ZERO(Loader, 1);
	GxRowPlan plan;
	void *address;

	*loader = (Loader){planner, memory, device};
	planner->start = open_root(planner);
	gx_buffer_init(&loader->image);
	plan = lay_out(loader);
	if (device->copy == NULL)
		return plan;
	loader->address = address = memory->scratch(memory, loader->image.sink.size);
	loader->image.sink.size = 0;
	plan = lay_out(loader);
	device->copy(memory, address, loader->image.bytes, loader->image.sink.size);
	return plan;
}
