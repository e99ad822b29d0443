/*
 * merge.c
 *	  Merges sorted changes into an adjacency, a piece at a time.
 */
#include "core/graph/csr/device.h"

/* Sets a piece's shifts. Returns the entries that it adds. */
static uint32_t
weigh_piece(GxCsrDevice *device, GxMerge *merge, const GxSortedPiece *piece, bool removes)
{
	uint32_t count = piece->count;

	merge->changes = piece->values;
	merge->nchanges = count;
	merge->entry_shift = GX_SCRATCH(device, uint32_t, count + 1);
	merge->row_shift = removes ? GX_SCRATCH(device, uint32_t, count + 1) : NULL;
	merge->resume = merge->old.entries == 0 ? NULL : GX_SCRATCH(device, uint32_t, count);
	merge->existed = merge->old.entries == 0 ? NULL : GX_SCRATCH(device, bool, count);
	device->run(device, GX_STEP_weigh_changes, merge, count + 1);
	device->scan(device, merge->entry_shift, count + 1);
	if (removes)
		device->scan(device, merge->row_shift, count + 1);
	return gx_csr_fetch(device, &merge->entry_shift[count]);
}

/* Writes the lists of a piece that has been weighed. */
static void
write_piece(GxCsrDevice *device, GxMerge *merge, const GxSortedPiece *piece)
{
	const GxAdjacency *old = &merge->old;
	uint32_t end = (uint32_t) piece->last_unit + 1;

	merge->end_old_entry =
		end < old->vertices ? gx_csr_fetch(device, &old->offsets[end]) : old->entries;
	merge->first_vertex = (uint32_t) piece->first_unit;
	device->run(device, GX_STEP_write_changed, merge, merge->nchanges);
	device->run(device, GX_STEP_copy_unchanged, merge,
				GX_CEIL_DIV(merge->end_old_entry - merge->first_old_entry, GX_COPIED_ENTRIES));
	device->run(device, GX_STEP_write_offsets, merge, end - merge->first_vertex);
	merge->first_old_entry = merge->end_old_entry;
}

/* Sets of vertices are read at random, and not paged. */
static void
allocate_lists(GxCsrDevice *device, GxDerived *into, GxMerge *merge, bool paged, GxAdjacency *out)
{
	size_t size = GX_ROUND_UP((size_t) out->entries + 1, 4) * sizeof(uint32_t);

	out->offsets = merge->offsets = GX_RESIDENT(device, into, uint32_t, out->vertices + 1);
	out->neighbours = merge->neighbours = paged ? device->paged(device, into, size, out)
												: device->resident(device, into, size, false);
	if (merge->counts_rows && out->rows != out->entries)
		out->rows_before = merge->rows_before =
			GX_RESIDENT_COLD(device, into, uint32_t, out->entries + 1);
}

/* The size of the lists must be known first, so several pieces are each weighed twice. */
void
gx_csr_merge(GxDerived *into, GxMerge *merge, const GxSorter *changes, GxScanOutcome outcome,
			 bool paged, GxAdjacency *out)
{
	GxCsrDevice *device = changes->device;
	bool removes = outcome.removals > 0;

	out->vertices = merge->vertices;
	out->rows = merge->old.rows + changes->count - 2 * outcome.removals;
	out->rising_rows = merge->old.rising_rows + outcome.rising;
	out->entries = merge->old.entries;
	for (GxSortedPiece piece = {0}; gx_sorter_next(changes, &piece);)
		out->entries += weigh_piece(device, merge, &piece, removes);
	allocate_lists(device, into, merge, paged, out);
	for (GxSortedPiece piece = {0}; gx_sorter_next(changes, &piece);)
	{
		uint32_t added = changes->nruns == 0 ? 0 : weigh_piece(device, merge, &piece, removes);

		write_piece(device, merge, &piece);
		if (piece.last_unit == changes->last_unit)
			continue;
		merge->earlier_entries += added;
		merge->earlier_rows +=
			removes ? gx_csr_fetch(device, &merge->row_shift[piece.count]) : piece.count;
	}
}
