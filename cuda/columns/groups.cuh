/*
 * groups.cuh
 *	  The device's table of the groups of one set (core/columns/groups.h).
 *
 * All threads would contend for the totals of a few groups. So each block first adds its rows up in
 * a small table in shared memory, and only those that find no room there go to the large one.
 *
 * A slot of a hash table is a cell whose head and keys are marked, so that none of them is 0. Each
 * is claimed by its own compare-and-swap, and a thread that finds another value in one moves on to
 * the next slot. No thread waits for another, and a slot always ends with the keys of one of them.
 */
#ifndef GX_COLUMNS_GROUPS_CUH
#define GX_COLUMNS_GROUPS_CUH

#include "core/columns/groups.h"
#include "stream.cuh"

#define GX_GROUP_SHARED_WORDS 1536
#define GX_GROUP_SHARED_PROBES 4

/* The mark takes the place of a key's top bit, which moves to the head, after the bits for NULL. */
#define GX_GROUP_MARK ((uint64_t) 1 << 63)

typedef unsigned long long GxAtomicWord;

/* In scratch, and zeros at first. */
struct GxGroupCounters
{
	uint32_t cells; /* of a hash table */
	uint32_t extracted;
};

struct GxDeviceGroups
{
	GxGroupLayout layout;
	uint64_t *slots;
	GxGroupCounters *counters;
	uint32_t nslots;
	uint32_t most_cells; /* a hash table with more has overflowed, and its content is void */

	__host__ __device__ bool is_direct() const
	{
		return layout.nslots > 0;
	}

	__host__ __device__ uint32_t slot_words() const
	{
		return is_direct() ? gx_group_totals(&layout.set) : gx_cell_words(&layout.set);
	}
};

/* Shared memory adds only 32 bits in one instruction. For 64 it would loop on compare-and-swap. */
static __device__ __forceinline__ void
gx_add_by_halves(uint64_t *total, uint64_t other)
{
	uint32_t low = (uint32_t) other;
	uint32_t high = (uint32_t) (other >> 32) + (atomicAdd((uint32_t *) total, low) + low < low);

	if (high != 0)
		atomicAdd((uint32_t *) total + 1, high);
}

/* gx_measure_fold, in place. */
template <bool shared>
static __device__ __forceinline__ void
gx_fold_atomically(uint32_t kind, uint64_t *total, uint64_t other)
{
	if (other == 0)
		return;
	if (gx_measure_is_float(kind))
		atomicAdd((double *) total, gx_measure_float(other));
	else if (!gx_measure_is_extreme(kind) && shared)
		gx_add_by_halves(total, other);
	else if (!gx_measure_is_extreme(kind))
		atomicAdd((GxAtomicWord *) total, (GxAtomicWord) other);
	else if (other > *(volatile uint64_t *) total)
		atomicMax((GxAtomicWord *) total, (GxAtomicWord) other);
}

static __device__ inline void
gx_mark_keys(uint64_t *cell, uint32_t nkeys)
{
	cell[0] |= GX_GROUP_MARK;
	for (uint32_t i = 0; i < nkeys; i++)
	{
		cell[0] |= cell[1 + i] >> 63 << (GX_GROUP_MAX_KEYS + i);
		cell[1 + i] |= GX_GROUP_MARK;
	}
}

/* Whether a slot has these marked keys, or can be given them. *claimed is set if it was. */
static __device__ __forceinline__ bool
gx_claim_slot(uint64_t *slot, const uint64_t *keys, uint32_t nkeys, bool *claimed)
{
	for (uint32_t i = 0; i <= nkeys; i++)
	{
		uint64_t found = *(volatile uint64_t *) &slot[i];

		if (found == 0)
			found = atomicCAS((GxAtomicWord *) &slot[i], 0ull, (GxAtomicWord) keys[i]);
		if (found != 0 && found != keys[i])
			return false;
		*claimed = found == 0;
	}
	return true;
}

/* One block's way into a table. All of its threads open it, add their rows and close it. */
struct GxBlockGroups
{
	const GxDeviceGroups &table;
	uint64_t *shared; /* GX_GROUP_SHARED_WORDS of them */
	uint32_t width;
	uint32_t nslots; /* in shared memory; may be 0 */
	uint32_t copies; /* of each slot of a small direct table, among which the lanes are spread */

	__device__ GxBlockGroups(const GxDeviceGroups &table, uint64_t *shared)
		: table(table), shared(shared), width(table.slot_words()),
		  nslots(GX_GROUP_SHARED_WORDS / width), copies(1)
	{
		while (table.is_direct() && copies < GX_WARP && table.nslots <= nslots / (4 * copies))
			copies *= 2;
		if (table.is_direct())
			nslots = table.nslots <= nslots ? table.nslots : 0;
		for (uint32_t i = threadIdx.x; i < nslots * copies * width; i += blockDim.x)
			shared[i] = 0;
		__syncthreads();
	}

	/* The totals for some marked keys in the large hash table; NULL once that has overflowed. */
	__device__ uint64_t *find(const uint64_t *keys) const
	{
		uint32_t nkeys = table.layout.set.nkeys;
		uint32_t place = (uint32_t) ((gx_cell_hash(keys, nkeys) >> 32) * table.nslots >> 32);
		bool claimed;

		/* A full table has overflowed, though those who filled it may not have counted yet. */
		for (uint32_t left = table.nslots;
			 !gx_claim_slot(table.slots + (size_t) place * width, keys, nkeys, &claimed);
			 place = place + 1 == table.nslots ? 0 : place + 1)
			if (--left == 0 || *(volatile uint32_t *) &table.counters->cells > table.most_cells)
				return nullptr;
		if (claimed)
			atomicAdd(&table.counters->cells, 1u);
		return table.slots + (size_t) place * width + 1 + nkeys;
	}

	template <bool in_shared, typename Load>
	__device__ __forceinline__ void fold_row(uint64_t *totals, Load load) const
	{
		const GxGroupSet &set = table.layout.set;
		GxGroupValue value = {};
		uint32_t loaded = GX_NO_INPUT;

		gx_fold_atomically<in_shared>(GX_MEASURE_SUM, totals, 1);
		for (uint32_t i = 0; i < set.nmeasures; i++)
		{
			GxMeasure measure = set.measures[i];
			GxGroupValue filter =
				measure.filter == GX_NO_INPUT ? GxGroupValue{1} : load(measure.filter);

			if (measure.input != loaded)
				value = measure.input == GX_NO_INPUT ? GxGroupValue{} : load(measure.input);
			loaded = measure.input;
			gx_fold_atomically<in_shared>(
				measure.kind, totals + 1 + i,
				gx_measure_row(measure.kind, value.ordinal,
							   !value.null && !filter.null && filter.ordinal > 0));
		}
	}

	template <typename Load>
	__device__ __forceinline__ void add_directly(Load load) const
	{
		const GxGroupLayout &layout = table.layout;
		uint32_t slot = 0;

		for (uint32_t i = 0; i < layout.set.nkeys; i++)
			slot = slot * layout.radices[i] +
				   gx_group_digit(layout.lows[i], layout.radices[i], load(layout.set.keys[i]));
		if (nslots > 0)
			fold_row<true>(shared + (slot * copies + (threadIdx.x & (copies - 1))) * width, load);
		else
			fold_row<false>(table.slots + (size_t) slot * width, load);
	}

	template <typename Load>
	__device__ __forceinline__ void add_by_hash(Load load) const
	{
		uint32_t nkeys = table.layout.set.nkeys;
		uint64_t keys[1 + GX_GROUP_MAX_KEYS];
		bool claimed;

		keys[0] = (uint64_t) table.layout.number << 32;
		for (uint32_t i = 0; i < nkeys; i++)
			gx_cell_set_key(keys, i, load(table.layout.set.keys[i]));
		gx_mark_keys(keys, nkeys);

		uint32_t hash = (uint32_t) gx_cell_hash(keys, nkeys);

		for (uint32_t probe = 0; probe < GX_GROUP_SHARED_PROBES; probe++)
		{
			uint64_t *slot = shared + (hash + probe) % nslots * width;

			if (gx_claim_slot(slot, keys, nkeys, &claimed))
				return fold_row<true>(slot + 1 + nkeys, load);
		}
		if (uint64_t *totals = find(keys))
			fold_row<false>(totals, load);
	}

	/* load(input) gives a GxGroupValue of the row. */
	template <typename Load>
	__device__ __forceinline__ void add(Load load) const
	{
		if (table.is_direct())
			add_directly(load);
		else
			add_by_hash(load);
	}

	__device__ void close() const
	{
		const GxGroupSet &set = table.layout.set;

		__syncthreads();
		for (uint32_t i = threadIdx.x; table.is_direct() && i < nslots * width; i += blockDim.x)
		{
			uint32_t kind = gx_total_kind(&set, i % width);
			uint64_t total = 0;

			for (uint32_t copy = 0; copy < copies; copy++)
				total = gx_measure_fold(kind, total,
										shared[(i / width * copies + copy) * width + i % width]);
			gx_fold_atomically<false>(kind, table.slots + i, total);
		}
		for (uint32_t i = threadIdx.x; !table.is_direct() && i < nslots; i += blockDim.x)
		{
			const uint64_t *cell = shared + i * width;
			uint64_t *totals = cell[0] != 0 ? find(cell) : nullptr;

			for (uint32_t j = 0; totals != nullptr && j < gx_group_totals(&set); j++)
				gx_fold_atomically<false>(gx_total_kind(&set, j), totals + j,
										  cell[1 + set.nkeys + j]);
		}
	}
};

/* The tables that one launch fills, on the host. */
struct GxGroupTables
{
	GxCudaStream *stream;
	GxDeviceGroups *tables;
	uint32_t count;

	/* private */
	uint64_t *scratch;
	uint64_t *fetched; /* in staging: a copy of the counters and the direct tables */
	size_t fetched_words;
	uint64_t **extracted; /* in staging: the first cells of each hash table */
};

/* A table for a layout, in which more than so many cells are too many. It has no memory yet. */
GxDeviceGroups gx_device_groups(const GxGroupLayout *layout, uint64_t most_cells);

/* Gives the tables their memory, and queues its clearing. */
void gx_clear_group_tables(GxGroupTables *tables);

/* Queues their way back to the host, after the launch that fills them. */
void gx_fetch_group_tables(GxGroupTables *tables);

/* Once the stream has got that far: a table's cells, in any order; NULL if it has overflowed. */
uint64_t *gx_read_group_table(const GxGroupTables *tables, uint32_t number, uint32_t *ncells);

#endif
