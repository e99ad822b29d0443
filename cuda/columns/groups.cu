/*
 * groups.cu
 *	  Gives tables of groups their memory, and brings their cells to the host.
 *
 * A direct table is copied whole, which keeps its order. A hash table is mostly empty, so a kernel
 * picks out its cells: a thread owns a slot, and it is bound by reading them all.
 */
#include "columns/groups.cuh"

#define THREADS 256

/* Room is made for so many cells before their number is known. More take a second trip. */
#define LIKELY_CELLS 16384u

#define MAX_CELLS (1u << 30)

GxDeviceGroups
gx_device_groups(const GxGroupLayout *layout, uint64_t most_cells)
{
	GxDeviceGroups table = {*layout};

	table.most_cells = (uint32_t) GX_MIN(most_cells, MAX_CELLS);
	table.nslots = table.is_direct() ? layout->nslots : 2 * table.most_cells + 1;
	return table;
}

static size_t
words_of(const GxDeviceGroups *table)
{
	return (size_t) table->nslots * table->slot_words();
}

void
gx_clear_group_tables(GxGroupTables *tables)
{
	GxDeviceGroups *end = tables->tables + tables->count;
	size_t next[2] = {0, tables->count}; /* for hash tables and for direct ones */

	GX_STATIC_ASSERT(sizeof(GxGroupCounters) == sizeof(uint64_t));
	tables->fetched_words = tables->count;
	for (const GxDeviceGroups *table = tables->tables; table < end; table++)
		(table->is_direct() ? tables->fetched_words : next[0]) += words_of(table);

	size_t words = tables->fetched_words + next[0];

	tables->scratch = gx_scratch<uint64_t>(tables->stream, words);
	next[0] = tables->fetched_words;
	for (GxDeviceGroups *table = tables->tables; table < end; table++)
	{
		table->counters = (GxGroupCounters *) tables->scratch + (table - tables->tables);
		table->slots = tables->scratch + next[table->is_direct()];
		next[table->is_direct()] += words_of(table);
	}
	gx_fill(tables->stream, tables->scratch, 0, words * sizeof(uint64_t));
}

/* Writes a hash table's cells without their marks, unless there are more than room. */
static __global__ void
extract_cells(GxDeviceGroups table, uint64_t *cells, uint32_t room)
{
	uint32_t number = blockIdx.x * THREADS + threadIdx.x;
	uint32_t nkeys = table.layout.set.nkeys;
	uint32_t width = table.slot_words();
	const uint64_t *slot = table.slots + (size_t) number * width;

	if (number >= table.nslots || table.counters->cells > room || slot[0] == 0)
		return;

	uint64_t *cell = cells + (size_t) atomicAdd(&table.counters->extracted, 1u) * width;

	cell[0] = (uint64_t) table.layout.number << 32 | (slot[0] & ((1u << nkeys) - 1));
	for (uint32_t i = 0; i < nkeys; i++)
		cell[1 + i] = (slot[1 + i] & ~GX_GROUP_MARK) | slot[0] >> (GX_GROUP_MAX_KEYS + i) << 63;
	for (uint32_t i = 1 + nkeys; i < width; i++)
		cell[i] = slot[i];
}

static void
extract(GxCudaStream *stream, const GxDeviceGroups *table, uint64_t *cells, uint32_t room)
{
	gx_launch(stream, extract_cells, GX_CEIL_DIV(table->nslots, THREADS), THREADS, 0, *table, cells,
			  room);
}

void
gx_fetch_group_tables(GxGroupTables *tables)
{
	tables->fetched = gx_staging<uint64_t>(tables->stream, tables->fetched_words);
	tables->extracted = GX_NEW_ZERO(uint64_t *, tables->count);
	gx_copy(tables->stream, tables->fetched, tables->scratch,
			tables->fetched_words * sizeof(uint64_t));
	for (uint32_t i = 0; i < tables->count; i++)
	{
		const GxDeviceGroups *table = &tables->tables[i];
		uint32_t room = GX_MIN(table->most_cells, LIKELY_CELLS);

		if (table->is_direct())
			continue;
		tables->extracted[i] =
			gx_staging<uint64_t>(tables->stream, (size_t) room * table->slot_words());
		extract(tables->stream, table, tables->extracted[i], room);
	}
}

/* So many cells cross the bus faster in one copy than word by word. */
static uint64_t *
extract_many(GxCudaStream *stream, const GxDeviceGroups *table, uint32_t ncells)
{
	size_t words = (size_t) ncells * table->slot_words();
	uint64_t *cells = gx_scratch<uint64_t>(stream, words);
	uint64_t *staged = gx_staging<uint64_t>(stream, words);

	extract(stream, table, cells, ncells);
	gx_copy(stream, staged, cells, words * sizeof(uint64_t));
	gx_sync(stream);
	return staged;
}

uint64_t *
gx_read_group_table(const GxGroupTables *tables, uint32_t number, uint32_t *ncells)
{
	const GxDeviceGroups *table = &tables->tables[number];

	if (table->is_direct())
	{
		const uint64_t *slots = tables->fetched + (table->slots - tables->scratch);
		uint64_t *cells;

		*ncells = gx_group_used_slots(&table->layout, slots);
		cells = GX_NEW(uint64_t, (size_t) *ncells * gx_cell_words(&table->layout.set));
		gx_group_cells(&table->layout, slots, cells);
		return cells;
	}
	*ncells = ((const GxGroupCounters *) tables->fetched)[number].cells;
	if (*ncells > table->most_cells)
		return nullptr;
	return *ncells <= LIKELY_CELLS ? tables->extracted[number]
								   : extract_many(tables->stream, table, *ncells);
}
