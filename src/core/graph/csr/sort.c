/*
 * sort.c
 *	  Makes sorted runs of a scan's values, and reads them back in pieces that fit the device.
 */
#include "core/graph/csr/device.h"

/* The device's room is half of its free memory, and a value takes 20 bytes while it is merged. */
#define WHOLE_VALUE_BYTES 10
#define PIECE_VALUE_BYTES 16

/* Each piece visits each run, so neither has fewer values than this times the root of all. */
#define LEAST_PIECE 16

/* A row gives at most so many values. */
#define ROW_VALUES 2

static uint32_t
piece_capacity(GxCsrDevice *device, uint32_t values)
{
	size_t least = (size_t) LEAST_PIECE << gx_bit_width(values) / 2;

	return (uint32_t) GX_MIN(GX_MAX(device->room(device) / PIECE_VALUE_BYTES, least), values);
}

void
gx_sorter_begin(GxSorter *sorter, GxRowScan *scan, uint32_t values)
{
	GxCsrDevice *device = sorter->device;
	bool fit = values <= device->room(device) / WHOLE_VALUE_BYTES;

	scan->capacity = fit ? values : piece_capacity(device, values);
	scan->sorter = scan->capacity < values ? sorter : NULL;
	scan->outcome = gx_csr_zeros(device, sizeof(GxScanOutcome));
	scan->values = GX_SCRATCH(device, uint64_t, scan->capacity);
}

static void
stash_run(GxSorter *sorter, const GxRowScan *scan, uint32_t count)
{
	GxCsrDevice *device = sorter->device;

	device->sort(device, scan->values, count, sorter->bits);
	sorter->runs = gx_realloc(sorter->runs, (sorter->nruns + 1) * sizeof(GxSortedKeys));
	sorter->runs[sorter->nruns++] =
		(GxSortedKeys){device->stash(device, scan->values, count * sizeof(uint64_t)), count};
	sorter->count += count;
	device->zero(device, &scan->outcome->values, sizeof(uint32_t));
}

uint32_t
gx_sorter_make_room(const GxRowScan *scan)
{
	uint32_t held = gx_csr_fetch(scan->sorter->device, &scan->outcome->values);

	if (held <= scan->capacity / 3 * 2)
		return (scan->capacity - held) / ROW_VALUES;
	stash_run(scan->sorter, scan, held);
	return scan->capacity / ROW_VALUES;
}

void
gx_sorter_finish(GxSorter *sorter, const GxRowScan *scan, uint32_t held)
{
	GxCsrDevice *device = sorter->device;

	if (sorter->nruns == 0)
	{
		device->sort(device, scan->values, held, sorter->bits);
		sorter->whole = (GxSortedKeys){scan->values, held};
		sorter->count = held;
		return;
	}
	stash_run(sorter, scan, held);
	device->fetch(device, NULL, NULL, 0);
	device->release(device, sorter->mark);
}

/* How many of a run's values are in the units up to this one. */
static uint32_t
values_up_to(const GxSorter *sorter, GxSortedKeys run, uint64_t unit)
{
	if (unit == sorter->last_unit)
		return run.count;
	return gx_lower_bound_wide(run.values, 0, run.count, (unit + 1) << sorter->shift);
}

/* Finds each run's stretch up to a unit. Returns the values in all of them. */
static uint32_t
measure_stretches(const GxSorter *sorter, const GxSortedKeys *rest, uint64_t unit, uint32_t *ends)
{
	uint32_t total = 0;

	for (uint32_t r = 0; r < sorter->nruns; r++)
		ends[r] = total += values_up_to(sorter, rest[r], unit);
	return total;
}

/* A last unit that leaves a piece more than half full, if there is one. A first one must go in. */
static uint64_t
choose_last_unit(const GxSorter *sorter, const GxSortedKeys *rest, uint64_t first, uint32_t *ends)
{
	uint32_t capacity = piece_capacity(sorter->device, sorter->count);
	uint64_t low = first;
	uint64_t high = sorter->last_unit;

	for (uint64_t guess = high; low < high; guess = high - (high - low) / 2)
	{
		uint32_t count = measure_stretches(sorter, rest, guess, ends);

		if (count > capacity)
			high = guess - 1;
		else if (count > capacity / 4 * 3)
			return guess;
		else
			low = guess;
	}
	return low;
}

/* Brings the units from the piece's first on to the device, as many as fit. */
static void
load_piece(const GxSorter *sorter, GxSortedPiece *piece)
{
	GxCsrDevice *device = sorter->device;
	GxSortedKeys *rest = GX_NEW(GxSortedKeys, sorter->nruns);
	const uint64_t **stretches = GX_NEW(const uint64_t *, sorter->nruns);
	uint32_t *ends = GX_NEW(uint32_t, sorter->nruns);
	GxRunJoining work = {.count = sorter->nruns};

	for (uint32_t r = 0; r < sorter->nruns; r++)
	{
		GxSortedKeys run = sorter->runs[r];
		uint32_t done =
			piece->first_unit == 0 ? 0 : values_up_to(sorter, run, piece->first_unit - 1);

		rest[r] = (GxSortedKeys){stretches[r] = run.values + done, run.count - done};
	}
	piece->last_unit = choose_last_unit(sorter, rest, piece->first_unit, ends);
	piece->count = measure_stretches(sorter, rest, piece->last_unit, ends);
	work.stretches = device->share(device, stretches, work.count * sizeof(*stretches));
	work.ends = device->share(device, ends, work.count * sizeof(*ends));
	piece->values = work.values = GX_SCRATCH(device, uint64_t, piece->count);
	device->run(device, GX_STEP_join_runs, &work, piece->count);
	device->sort(device, work.values, piece->count, sorter->bits);
	gx_free(rest);
	gx_free(stretches);
	gx_free(ends);
}

bool
gx_sorter_next(const GxSorter *sorter, GxSortedPiece *piece)
{
	GxCsrDevice *device = sorter->device;

	if (piece->begun && sorter->nruns > 0)
		device->release(device, piece->mark);
	if (piece->begun && piece->last_unit == sorter->last_unit)
		return false;
	*piece = (GxSortedPiece){.values = sorter->whole.values,
							 .count = sorter->whole.count,
							 .first_unit = piece->begun ? piece->last_unit + 1 : 0,
							 .last_unit = sorter->last_unit,
							 .mark = device->mark(device),
							 .begun = true};
	if (sorter->nruns > 0)
		load_piece(sorter, piece);
	return true;
}
