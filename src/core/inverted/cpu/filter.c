/*
 * filter.c
 *	  Tests the values of a window's rows against a filter or a probe.
 */
#include "core/inverted/cpu/match.h"

GxInvCheck *
gx_inv_checks(const GxInvScope *scope, uint32_t first, uint32_t count)
{
	GxInvCheck *checks = GX_INV_TAKE(scope->arena, GxInvCheck, count);

	for (uint32_t i = 0; i < count; i++)
	{
		const GxInvFilter *filter =
			&scope->request->filters[scope->query->first_filter + first + i];
		GxInvRange *ranges = GX_INV_TAKE(scope->arena, GxInvRange, filter->nranges);

		checks[i] =
			(GxInvCheck){filter, gx_inv_filter_array(scope->reader, filter), ranges,
						 gx_inv_filter_ranges(scope->reader, scope->request, filter, ranges)};
	}
	return checks;
}

double
gx_inv_check_share(const GxInvReader *reader, const GxInvCheck *check)
{
	double present = (double) check->array->present / reader->segment->rows;
	double inside = 0;

	for (const GxInvRange *range = check->ranges; range < check->ranges + check->nranges; range++)
		inside += ((double) (range->high - range->low) + 1) / ((double) check->array->max_code + 1);
	if (check->filter->test == GX_INV_IS_NULL)
		return 1 - present;
	return present * (check->filter->test == GX_INV_IN ? inside : 1 - inside);
}

static inline bool
row_passes(const GxInvReader *reader, const GxInvCheck *check, uint32_t row)
{
	return gx_inv_filter_passes(check->filter->test, check->ranges, check->nranges,
								gx_inv_null(reader, check->array, row),
								gx_inv_code(reader, check->array, row));
}

/* The NULL bits of the 64 rows from row on. */
static inline uint64_t
null_word(const GxInvReader *reader, const GxInvArray *array, uint32_t row)
{
	return gx_inv_array_null_word((const uint64_t *) (reader->segment->data.bytes + array->nulls),
								  array, row / 64);
}

/* Those of the candidates, among the 64 rows from row on, that pass. */
static inline uint64_t
passing(const GxInvReader *reader, const GxInvCheck *check, uint32_t row, uint64_t candidates)
{
	const GxInvArray *array = check->array;
	uint64_t nulls = null_word(reader, array, row);
	uint64_t word = 0;

	if (check->filter->test == GX_INV_IS_NULL)
		return candidates & nulls;
	candidates &= ~nulls;
	if (check->nranges > 0 && (row + 64 > reader->segment->rows ||
							   (uint32_t) gx_popcount(candidates) < 4 * check->nranges))
	{
		for (; candidates != 0; candidates &= candidates - 1)
			word |= row_passes(reader, check, row + gx_lowest_bit(candidates))
						? candidates & -candidates
						: 0;
		return word;
	}
	for (uint32_t i = 0; i < check->nranges; i++)
		word |= gx_inv_range_word(reader->segment->data.bytes + array->offset, array->width, row,
								  check->ranges[i]);
	return candidates & (check->filter->test == GX_INV_IN ? word : ~word);
}

GX_INV_HOT void
gx_inv_check_window(const GxInvReader *reader, const GxInvCheck *check, const GxInvWindow *window,
					uint64_t *bits)
{
	gx_inv_touch(reader, check->array, window->first, window->end - 1);
	for (uint32_t i = 0; i < window->words; i++)
	{
		if (bits[i] != 0)
			bits[i] = passing(reader, check, window->first + 64 * i, bits[i]);
	}
}

GX_INV_HOT void
gx_inv_probe_window(const GxInvReader *reader, const GxInvCheck *probe, const GxInvWindow *window,
					const uint64_t *candidates, int64_t *points)
{
	int64_t weight = (int64_t) probe->filter->weight;
	uint64_t bits[GX_INV_WINDOW_WORDS];

	memcpy(bits, candidates, window->words * sizeof(uint64_t));
	gx_inv_check_window(reader, probe, window, bits);
	GX_INV_EACH_BIT(offset, window, bits)
	{
		points[offset] += weight;
	}
}
