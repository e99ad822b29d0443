/*
 * groups.c
 *	  Checks a set of keys and measures, lays out its direct table, and reads that table.
 */
#include "core/columns/groups.h"

/* Slots are numbered in 32 bits, with room for their totals. */
#define MAX_SLOTS (UINT32_MAX / GX_GROUP_MAX_WORDS)

bool
gx_group_set_is_valid(const GxGroupSet *set, uint32_t ninputs)
{
	bool valid = set->nkeys <= GX_GROUP_MAX_KEYS && set->nmeasures <= GX_GROUP_MAX_MEASURES;

	for (uint32_t i = 0; valid && i < set->nkeys; i++)
		valid = set->keys[i] < ninputs;
	for (const GxMeasure *at = set->measures; valid && at < set->measures + set->nmeasures; at++)
		valid =
			at->kind < GX_MEASURE_KINDS && (at->filter < ninputs || at->filter == GX_NO_INPUT) &&
			(at->input < ninputs || (at->input == GX_NO_INPUT && at->kind == GX_MEASURE_SKIPPED));
	return valid;
}

/* The rows of a cell that a measure takes, or more if no other counts those that it skips. */
static uint64_t
rows_taken(const GxGroupSet *set, const uint64_t *totals, GxMeasure measure)
{
	for (uint32_t i = 0; i < set->nmeasures; i++)
		if (set->measures[i].kind == GX_MEASURE_SKIPPED &&
			set->measures[i].input == measure.input && set->measures[i].filter == measure.filter)
			return totals[0] - totals[1 + i];
	return totals[0];
}

bool
gx_cell_lacks_sign(const GxGroupSet *set, const uint64_t *cell)
{
	const uint64_t *totals = cell + 1 + set->nkeys;

	for (uint32_t i = 0; i < set->nmeasures; i++)
		if (set->measures[i].signs && gx_measure_float(totals[1 + i]) == 0 &&
			rows_taken(set, totals, set->measures[i]) > 0)
			return true;
	return false;
}

/* NULL counts as one. */
static double
values_in(GxInterval range)
{
	if (!(range.may & GX_MAY_BE_VALUE))
		return 1;
	return (double) ((uint64_t) range.high - (uint64_t) range.low) + 1 +
		   ((range.may & GX_MAY_BE_NULL) != 0);
}

double
gx_group_bound(const GxGroupSet *set, const GxInterval *ranges)
{
	double groups = 1;

	for (uint32_t i = 0; i < set->nkeys; i++)
		groups *= values_in(ranges[set->keys[i]]);
	return groups;
}

GxGroupLayout
gx_group_layout(const GxGroupSet *sets, uint32_t number, const GxInterval *ranges,
				uint64_t most_slots)
{
	GxGroupLayout layout = {sets[number], number};
	double groups = gx_group_bound(&layout.set, ranges);

	if (groups > 1 && groups > (double) GX_MIN(most_slots, MAX_SLOTS))
		return layout;
	layout.nslots = (uint32_t) groups;
	for (uint32_t i = 0; i < layout.set.nkeys; i++)
	{
		GxInterval range = ranges[layout.set.keys[i]];

		layout.nullable |= (uint32_t) ((range.may & GX_MAY_BE_NULL) != 0) << i;
		layout.radices[i] = (uint32_t) values_in(range);
		layout.lows[i] = range.low;
	}
	return layout;
}

uint32_t
gx_group_used_slots(const GxGroupLayout *layout, const uint64_t *slots)
{
	size_t ntotals = gx_group_totals(&layout->set);
	uint32_t used = 0;

	for (size_t slot = 0; slot < layout->nslots; slot++)
		used += slots[slot * ntotals] != 0;
	return used;
}

static inline void
write_keys(const GxGroupLayout *layout, const uint32_t *digits, uint64_t *cell)
{
	cell[0] = (uint64_t) layout->number << 32;
	for (uint32_t i = 0; i < layout->set.nkeys; i++)
	{
		bool null = (layout->nullable >> i & 1) != 0 && digits[i] == layout->radices[i] - 1;

		gx_cell_set_key(cell, i,
						(GxGroupValue){(int64_t) ((uint64_t) layout->lows[i] + digits[i]), null});
	}
}

/* Moves on to the digits of the next slot, which spares dividing its number. */
static inline void
count_up(const GxGroupLayout *layout, uint32_t *digits)
{
	for (uint32_t i = layout->set.nkeys; i-- > 0 && ++digits[i] == layout->radices[i];)
		digits[i] = 0;
}

uint64_t *
gx_group_cells(const GxGroupLayout *layout, const uint64_t *slots, uint64_t *cells)
{
	uint32_t ntotals = gx_group_totals(&layout->set);
	uint32_t digits[GX_GROUP_MAX_KEYS] = {0};

	for (uint32_t slot = 0; slot < layout->nslots;
		 slot++, slots += ntotals, count_up(layout, digits))
	{
		if (slots[0] == 0)
			continue;
		write_keys(layout, digits, cells);
		cells += 1 + layout->set.nkeys;
		for (uint32_t i = 0; i < ntotals; i++)
			*cells++ = slots[i];
	}
	return cells;
}
