/*
 * vertices.h
 *	  Steps that turn gathered ids into a vertex table, for host and device.
 */
#ifndef GX_CORE_GRAPH_CSR_VERTICES_H
#define GX_CORE_GRAPH_CSR_VERTICES_H

#include "core/graph/csr/rows.h"

/* One side's ids. A slot is a place in the tally, or else in the sorted ids. */
typedef struct GxIdSlots
{
	const uint32_t *tally;
	const uint64_t *sorted; /* ids less min, once for each row */
	uint32_t *before;		/* [count + 1]: distinct ids in earlier slots */
	GxKey min;
	uint64_t span;
	uint32_t count;
	uint32_t first; /* the side's first position in the table's keys */
	uint32_t distinct;
} GxIdSlots;

/* Prepares before for its scan. Items are slots, and one more. */
GX_INLINE void
gx_step_mark_ids(const GxIdSlots *slots, uint32_t begin, uint32_t end)
{
	for (uint32_t slot = begin; slot < end; slot++)
	{
		if (slot == slots->count)
			slots->before[slot] = 0;
		else if (slots->tally != NULL)
			slots->before[slot] = slots->tally[slot] > 0;
		else
			slots->before[slot] = slot == 0 || slots->sorted[slot] != slots->sorted[slot - 1];
	}
}

typedef struct GxNumbering
{
	GxIdSlots slots; /* of the side at hand */
	GxIdDirectory directory;
	uint32_t *directory_slots;
	GxKey *keys;
	uint32_t *numbers;
	uint32_t *positions;
	uint64_t *order; /* for each position: (most_rows - its rows) << bits | position */
	uint32_t most_rows;
	int bits;
} GxNumbering;

/* Writes each distinct id and what orders it. Items are slots. */
GX_INLINE void
gx_step_collect_ids(const GxNumbering *work, uint32_t begin, uint32_t end)
{
	const GxIdSlots *slots = &work->slots;

	for (uint32_t slot = begin; slot < end; slot++)
	{
		uint32_t rank = slots->before[slot];
		uint32_t position = slots->first + rank;
		uint32_t rows;

		if (slots->before[slot + 1] == rank)
			continue;
		if (slots->tally != NULL)
			rows = slots->tally[slot];
		else
			rows = gx_lower_bound(slots->before, slot, slots->count + 1, rank + 2) - 1 - slot;
		work->keys[position] =
			(GxKey) ((uint64_t) slots->min + (slots->tally != NULL ? slot : slots->sorted[slot]));
		work->order[position] = (uint64_t) (work->most_rows - rows) << work->bits | position;
	}
}

/* Reads the numbers off the sorted order. Items are vertices. */
GX_INLINE void
gx_step_number_vertices(const GxNumbering *work, uint32_t begin, uint32_t end)
{
	for (uint32_t vertex = begin; vertex < end; vertex++)
	{
		uint32_t position = (uint32_t) (work->order[vertex] & (((uint64_t) 1 << work->bits) - 1));

		work->positions[vertex] = position;
		work->numbers[position] = vertex;
	}
}

/* Items are buckets, and one more. */
GX_INLINE void
gx_step_fill_directory(const GxNumbering *work, uint32_t begin, uint32_t end)
{
	const GxIdDirectory *directory = &work->directory;
	uint32_t last = work->slots.first + work->slots.distinct;

	for (uint32_t bucket = begin; bucket < end; bucket++)
	{
		GxKey id = (GxKey) ((uint64_t) directory->min + ((uint64_t) bucket << directory->shift));
		uint32_t position = bucket == directory->buckets
								? last
								: gx_lower_bound_key(work->keys, work->slots.first, last, id);

		if (directory->shift > 0)
			work->directory_slots[bucket] = position;
		else if (position < last && work->keys[position] == id)
			work->directory_slots[bucket] = work->numbers[position];
		else
			work->directory_slots[bucket] = GX_NO_VERTEX;
	}
}

#endif
