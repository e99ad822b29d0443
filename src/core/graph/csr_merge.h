/*
 * csr_merge.h
 *	  Steps that merge sorted changes into an adjacency and cut it into tasks, for host and device.
 */
#ifndef GX_GRAPH_CSR_MERGE_H
#define GX_GRAPH_CSR_MERGE_H

#include "core/graph/csr_rows.h"

/* A first build is a merge into an empty adjacency. Sums over changes wrap where they are negative.
 */
typedef struct GxMerge
{
	GxAdjacency old;
	const uint64_t *changes;
	uint32_t nchanges;
	int bits;

	/* [nchanges + 1]: what earlier changes add to the number of entries, and of rows */
	uint32_t *entry_shift;
	uint32_t *row_shift; /* NULL if every change adds */

	/* For each change, the first old entry after it. NULL if there are no old entries. */
	uint32_t *resume;

	uint32_t *offsets;
	uint32_t *neighbours;
	uint32_t *rows_before;
	uint32_t vertices;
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

/* The rows before an old entry, once the changes before some change are made. */
GX_INLINE uint32_t
gx_merged_rows_before(const GxMerge *merge, uint32_t entry, uint32_t change)
{
	return (merge->old.rows_before == NULL ? entry : merge->old.rows_before[entry]) +
		   (merge->row_shift == NULL ? change : merge->row_shift[change]);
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
				merge->resume[change] = place.entry + place.exists;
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
		place = gx_change_place(merge, change);
		if (!gx_entry_remains(merge, change, place))
			continue;
		entry = place.entry + merge->entry_shift[change];
		merge->neighbours[entry] = place.neighbour;
		if (merge->rows_before != NULL)
			merge->rows_before[entry] =
				gx_merged_rows_before(merge, place.entry, gx_change_first(merge, change));
	}
}

/* Moves the entries that no change touches. Items are old entries. */
GX_INLINE void
gx_step_copy_unchanged(const GxMerge *merge, uint32_t begin, uint32_t end)
{
	uint32_t change = gx_lower_bound(merge->resume, 0, merge->nchanges, begin + 1);

	for (uint32_t entry = begin; entry < end; entry++)
	{
		uint32_t moved;

		while (change < merge->nchanges && merge->resume[change] <= entry)
			change++;
		if (change < merge->nchanges && merge->resume[change] == entry + 1 &&
			gx_change_place(merge, change).exists)
			continue;
		moved = entry + merge->entry_shift[change];
		merge->neighbours[moved] = merge->old.neighbours[entry];
		if (merge->rows_before != NULL)
			merge->rows_before[moved] = gx_merged_rows_before(merge, entry, change);
	}
}

/* Items are vertices, and one more. */
GX_INLINE void
gx_step_write_offsets(const GxMerge *merge, uint32_t begin, uint32_t end)
{
	const GxAdjacency *old = &merge->old;

	for (uint32_t vertex = begin; vertex < end; vertex++)
	{
		uint32_t change = gx_lower_bound_wide(merge->changes, 0, merge->nchanges,
											  gx_change(vertex, 0, merge->bits, false));
		uint32_t entry = vertex < old->vertices ? old->offsets[vertex] : old->entries;
		uint32_t offset = entry + merge->entry_shift[change];

		merge->offsets[vertex] = offset;
		if (vertex == merge->vertices && merge->rows_before != NULL)
			merge->rows_before[offset] = gx_merged_rows_before(merge, entry, change);
	}
}

typedef struct GxDegreeSummary
{
	uint64_t squares;
	uint32_t max;
} GxDegreeSummary;

typedef struct GxTaskCutting
{
	const uint32_t *offsets;
	uint32_t *before; /* [GX_LEVELS * (vertices + 1)]: tasks before a level's and vertex's */
	GxTask *tasks;
	GxDegreeSummary *summary;
	uint32_t vertices;
} GxTaskCutting;

GX_INLINE GxLevel
gx_level_of(uint32_t degree)
{
	if (degree <= GX_THREAD_TASK)
		return GX_LEVEL_THREAD;
	return degree <= GX_WARP_TASK ? GX_LEVEL_WARP : GX_LEVEL_BLOCK;
}

GX_INLINE uint32_t *
gx_tasks_before(const GxTaskCutting *work, int level, uint32_t vertex)
{
	return &work->before[(uint64_t) level * (work->vertices + 1) + vertex];
}

/* Prepares before for its scan, and sums up the degrees. Items are vertices, and one more. */
GX_INLINE void
gx_step_count_tasks(const GxTaskCutting *work, uint32_t begin, uint32_t end)
{
	uint64_t squares = 0;
	uint32_t max = 0;

	for (uint32_t vertex = begin; vertex < end; vertex++)
	{
		uint32_t degree =
			vertex == work->vertices ? 0 : work->offsets[vertex + 1] - work->offsets[vertex];

		for (int level = 0; level < GX_LEVELS; level++)
			*gx_tasks_before(work, level, vertex) =
				level == (int) gx_level_of(degree) ? GX_CEIL_DIV(degree, GX_BLOCK_TASK) : 0;
		squares += (uint64_t) degree * degree;
		max = GX_MAX(max, degree);
	}
	if (max == 0)
		return;
	gx_atomic_add_wide(&work->summary->squares, squares);
	gx_atomic_max(&work->summary->max, max);
}

/* Items are vertices. */
GX_INLINE void
gx_step_write_tasks(const GxTaskCutting *work, uint32_t begin, uint32_t end)
{
	for (uint32_t vertex = begin; vertex < end; vertex++)
	{
		uint32_t last = work->offsets[vertex + 1];
		GxTask task = {vertex, work->offsets[vertex]};
		uint32_t at = *gx_tasks_before(work, gx_level_of(last - task.begin), vertex);

		for (; task.begin < last; task.begin += GX_BLOCK_TASK)
			work->tasks[at++] = task;
	}
}

#endif
