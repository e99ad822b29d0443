/*
 * sort.h
 *	  Sorts the values that scans of rows give, however little memory the device has.
 *
 * Values that fit are sorted at once. Otherwise each deviceful is sorted and stashed in host
 * memory as a run, and a piece of the result is the runs' values in one range, sorted again.
 */
#ifndef GX_CORE_GRAPH_CSR_SORT_H
#define GX_CORE_GRAPH_CSR_SORT_H

#include "core/graph/csr/rows.h"

GX_BEGIN_C

typedef struct GxSortedKeys
{
	const uint64_t *values;
	uint32_t count;
} GxSortedKeys;

/* The caller sets the first five members, and zeroes the others. */
typedef struct GxSorter
{
	GxCsrDevice *device;
	int bits;  /* the width of a value */
	int shift; /* values that differ only in so many low bits are a unit, and never parted */
	uint64_t last_unit; /* no value lies beyond it */
	size_t mark; /* if runs are made, the scratch goes back to here when the scans are done */

	uint32_t count;
	GxSortedKeys whole; /* in scratch, if there are no runs */
	GxSortedKeys *runs;
	uint32_t nruns;
} GxSorter;

/* The sorted values of some consecutive units. */
typedef struct GxSortedPiece
{
	const uint64_t *values;
	uint32_t count;
	uint64_t first_unit;
	uint64_t last_unit;
	size_t mark;
	bool begun;
} GxSortedPiece;

/* Gives a scan its outcome, and room for so many values. If they are too many it makes runs. */
extern void gx_sorter_begin(GxSorter *sorter, GxRowScan *scan, uint32_t values);

/* How many more rows a scan that makes runs has room for, after making one if need be. */
extern uint32_t gx_sorter_make_room(const GxRowScan *scan);

/* Takes the values that the scan still holds. */
extern void gx_sorter_finish(GxSorter *sorter, const GxRowScan *scan, uint32_t held);

/*
 * Steps from a zeroed piece through those that cover all units. If there are runs, each call
 * releases the scratch that was taken since the one before.
 */
extern bool gx_sorter_next(const GxSorter *sorter, GxSortedPiece *piece);

/* Lays stretches of the runs end to end. */
typedef struct GxRunJoining
{
	const uint64_t *const *stretches;
	const uint32_t *ends; /* of each in values */
	uint32_t count;
	uint64_t *values;
} GxRunJoining;

/* Items are values. */
GX_INLINE void
gx_step_join_runs(const GxRunJoining *work, uint32_t begin, uint32_t end)
{
	for (uint32_t value = begin; value < end; value++)
	{
		uint32_t run = gx_lower_bound(work->ends, 0, work->count, value + 1);

		work->values[value] = work->stretches[run][value - (run == 0 ? 0 : work->ends[run - 1])];
	}
}

GX_END_C

#endif
