/*
 * merge.h
 *	  Steps that merge sorted changes into an adjacency, for host and device.
 */
#ifndef GX_CORE_GRAPH_CSR_MERGE_H
#define GX_CORE_GRAPH_CSR_MERGE_H

#include "core/graph/csr/rows.h"

/* The old entries in an item of the copy. They share one search among the changes. */
#define GX_COPIED_ENTRIES 4

/*
 * A first build is a merge into an empty adjacency. The changes come in pieces, each for a range
 * of vertices. Sums over changes wrap where they are negative.
 */
typedef struct GxMerge
{
	GxAdjacency old;
	const uint64_t *changes;
	uint32_t nchanges;
	int bits;

	/* Where the piece starts, and what the earlier ones add to the entries and to the rows. */
	uint32_t first_vertex;
	uint32_t first_old_entry;
	uint32_t end_old_entry;
	uint32_t earlier_entries;
	uint32_t earlier_rows;

	/* [nchanges + 1]: what earlier changes of the piece add to the entries, and to the rows */
	uint32_t *entry_shift;
	uint32_t *row_shift; /* NULL if every change adds */

	/* For each change; NULL if there are no old entries. */
	uint32_t *resume; /* the first old entry after it */
	bool *existed;	  /* whether it is to the old entry before that */

	uint32_t *offsets;
	uint32_t *neighbours;
	uint32_t *rows_before;
	uint32_t vertices;
	bool counts_rows; /* rows_before is wanted if rows repeat */
} GxMerge;

/* Where a change falls among the old entries. */
typedef struct GxChangePlace
{
	uint32_t neighbour;
	uint32_t entry;
	bool exists;
} GxChangePlace;

GX_INLINE GxChangePlace
gx_change_place(const GxMerge *merge, uint32_t change)
{
	const GxAdjacency *old = &merge->old;
	uint64_t pair = merge->changes[change] >> 1;
	uint32_t vertex = (uint32_t) (pair >> merge->bits);
	GxChangePlace place = {(uint32_t) (pair - ((uint64_t) vertex << merge->bits)), old->entries,
						   false};

	if (vertex < old->vertices)
	{
		uint32_t end = old->offsets[vertex + 1];

		place.entry = gx_lower_bound(old->neighbours, old->offsets[vertex], end, place.neighbour);
		place.exists = place.entry < end && old->neighbours[place.entry] == place.neighbour;
	}
	return place;
}

/* The same, once the changes have been weighed. */
GX_INLINE GxChangePlace
gx_weighed_place(const GxMerge *merge, uint32_t change)
{
	uint64_t neighbour = merge->changes[change] >> 1 & (((uint64_t) 1 << merge->bits) - 1);
	GxChangePlace place = {(uint32_t) neighbour, 0, false};

	if (merge->resume != NULL)
	{
		place.exists = merge->existed[change];
		place.entry = merge->resume[change] - place.exists;
	}
	return place;
}

/* The last change to an entry acts for all of them. */
GX_INLINE bool
gx_change_is_last(const GxMerge *merge, uint32_t change)
{
	return change + 1 == merge->nchanges ||
		   merge->changes[change + 1] >> 1 != merge->changes[change] >> 1;
}

/* The first change to the same entry as this one. */
GX_INLINE uint32_t
gx_change_first(const GxMerge *merge, uint32_t change)
{
	uint64_t removal = merge->changes[change] & ~(uint64_t) 1;
	uint32_t reach = 1;

	while (reach <= change && reach < 1u << 31 && merge->changes[change - reach] >= removal)
		reach *= 2;
	return gx_lower_bound_wide(
		merge->changes, reach <= change && reach < 1u << 31 ? change - reach : 0, change, removal);
}

/* Whether an entry has a visible row after its last change. */
GX_INLINE bool
gx_entry_remains(const GxMerge *merge, uint32_t change, GxChangePlace place)
{
	return (merge->changes[change] & 1) != 0 ||
		   (place.exists && change + 1 - gx_change_first(merge, change) <
								gx_multiplicity(&merge->old, place.entry));
}

/* Where an old entry goes, once the changes before some change are made. */
GX_INLINE uint32_t
gx_merged_entry(const GxMerge *merge, uint32_t entry, uint32_t change)
{
	return entry + merge->earlier_entries + merge->entry_shift[change];
}

/* The rows before an old entry, once the changes before some change are made. */
GX_INLINE uint32_t
gx_merged_rows_before(const GxMerge *merge, uint32_t entry, uint32_t change)
{
	return (merge->old.rows_before == NULL ? entry : merge->old.rows_before[entry]) +
		   merge->earlier_rows + (merge->row_shift == NULL ? change : merge->row_shift[change]);
}

/* Prepares the shifts for their scans. Items are changes, and one more. */
GX_INLINE void
gx_step_weigh_changes(const GxMerge *merge, uint32_t begin, uint32_t end)
{
	for (uint32_t change = begin; change < end; change++)
	{
		uint32_t entries = 0;
		uint32_t rows = 0;

		if (change < merge->nchanges)
		{
			GxChangePlace place = gx_change_place(merge, change);

			if (gx_change_is_last(merge, change))
				entries = (uint32_t) gx_entry_remains(merge, change, place) - place.exists;
			rows = (merge->changes[change] & 1) != 0 ? 1 : UINT32_MAX;
			if (merge->resume != NULL)
			{
				merge->resume[change] = place.entry + place.exists;
				merge->existed[change] = place.exists;
			}
		}
		merge->entry_shift[change] = entries;
		if (merge->row_shift != NULL)
			merge->row_shift[change] = rows;
	}
}

/* Writes the entries that changes touch and leave. Items are changes. */
GX_INLINE void
gx_step_write_changed(const GxMerge *merge, uint32_t begin, uint32_t end)
{
	for (uint32_t change = begin; change < end; change++)
	{
		GxChangePlace place;
		uint32_t entry;

		if (!gx_change_is_last(merge, change))
			continue;
		place = gx_weighed_place(merge, change);
		if (!gx_entry_remains(merge, change, place))
			continue;
		entry = gx_merged_entry(merge, place.entry, change);
		merge->neighbours[entry] = place.neighbour;
		if (merge->rows_before != NULL)
			merge->rows_before[entry] =
				gx_merged_rows_before(merge, place.entry, gx_change_first(merge, change));
	}
}

/* Moves the entries that no change touches. Items are groups of the piece's old entries. */
GX_INLINE void
gx_step_copy_unchanged(const GxMerge *merge, uint32_t begin, uint32_t end)
{
	uint32_t first = merge->first_old_entry + begin * GX_COPIED_ENTRIES;
	uint32_t count = GX_MIN((end - begin) * GX_COPIED_ENTRIES, merge->end_old_entry - first);
	uint32_t change = gx_lower_bound(merge->resume, 0, merge->nchanges, first + 1);

	for (uint32_t entry = first; entry < first + count; entry++)
	{
		uint32_t moved;

		while (change < merge->nchanges && merge->resume[change] <= entry)
			change++;
		if (change < merge->nchanges && merge->resume[change] == entry + 1 &&
			merge->existed[change])
			continue;
		moved = gx_merged_entry(merge, entry, change);
		merge->neighbours[moved] = merge->old.neighbours[entry];
		if (merge->rows_before != NULL)
			merge->rows_before[moved] = gx_merged_rows_before(merge, entry, change);
	}
}

/* Items are the piece's vertices, and in the last piece one more. */
GX_INLINE void
gx_step_write_offsets(const GxMerge *merge, uint32_t begin, uint32_t end)
{
	const GxAdjacency *old = &merge->old;

	for (uint32_t vertex = merge->first_vertex + begin; vertex < merge->first_vertex + end;
		 vertex++)
	{
		uint32_t change = gx_lower_bound_wide(merge->changes, 0, merge->nchanges,
											  gx_change(vertex, 0, merge->bits, false));
		uint32_t entry = vertex < old->vertices ? old->offsets[vertex] : old->entries;
		uint32_t offset = gx_merged_entry(merge, entry, change);

		merge->offsets[vertex] = offset;
		if (vertex == merge->vertices && merge->rows_before != NULL)
			merge->rows_before[offset] = gx_merged_rows_before(merge, entry, change);
	}
}

#endif
