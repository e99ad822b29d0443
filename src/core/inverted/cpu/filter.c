/*
 * filter.c
 *	  Tests the values of a window's rows against a filter or a probe.
 *
 * Few candidates are tested one by one, without branches, so that their cache misses overlap. For
 * many, vector code tests every row.
 */
#include "core/inverted/cpu/filter.h"

/* So many bytes of codes are tested against a range in the time that one candidate takes. */
#define BYTES_PER_CANDIDATE 48

/* Sets up the bitmap of the codes that lie in a check's ranges, if that will pay. */
static void
tabulate_ranges(const GxInvScope *scope, GxInvCheck *check)
{
	uint64_t *inside;
	size_t words;

	if (check->nranges < 2 || check->array->width > 16 ||
		check->array->max_code > scope->end - scope->begin)
		return;
	words = ((size_t) 1 << check->array->width) / 64;
	inside = memset(GX_INV_TAKE(scope->arena, uint64_t, words), 0, words * sizeof(uint64_t));
	for (uint32_t i = 0; i < check->nranges; i++)
	{
		for (uint64_t code = check->ranges[i].low; code <= check->ranges[i].high; code++)
			gx_bit_set(inside, code);
	}
	check->inside = inside;
}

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
		tabulate_ranges(scope, &checks[i]);
		if (filter->test == GX_INV_IN && filter->element == 0 && checks[i].nranges > 0)
			checks[i].zones = gx_inv_scope_derived(scope, filter->column).zones;
	}
	return checks;
}

uint32_t
gx_inv_check_next(const GxInvScope *scope, const GxInvCheck *check, uint32_t row)
{
	for (; check->zones != NULL && row < scope->end; row = GX_ROUND_UP(row + 1, GX_INV_ZONE_ROWS))
	{
		GxInvRange zone = check->zones[row / GX_INV_ZONE_ROWS];
		const GxInvRange *range = gx_inv_last_range(check->ranges, check->nranges, zone.high);

		if (range->low <= zone.high && zone.low <= range->high)
			break;
	}
	return row;
}

/* Whether the zones show that every code of a window, but for NULLs, lies in one of the ranges. */
static inline bool
window_is_inside(const GxInvCheck *check, const GxInvWindow *window)
{
	if (check->zones == NULL)
		return false;
	for (uint32_t i = window->first / GX_INV_ZONE_ROWS; i * GX_INV_ZONE_ROWS < window->end; i++)
	{
		GxInvRange zone = check->zones[i];
		const GxInvRange *range = gx_inv_last_range(check->ranges, check->nranges, zone.low);

		if (zone.low < range->low || range->high < zone.high)
			return false;
	}
	return true;
}

/* Keeps the offsets for which a test holds, and sets count to their number. */
#define KEEP_OFFSETS(test)                                                                         \
	do                                                                                             \
	{                                                                                              \
		uint32_t kept = 0;                                                                         \
		for (uint32_t i = 0; i < count; i++)                                                       \
		{                                                                                          \
			uint16_t offset = offsets[i];                                                          \
			offsets[kept] = offset;                                                                \
			kept += (test);                                                                        \
		}                                                                                          \
		count = kept;                                                                              \
	} while (false)

/* Keeps the offsets whose codes lie in the check's ranges, or else those whose codes do not. */
static inline uint32_t
test_codes(const GxInvCheck check, const void *codes, bool wanted, uint16_t *offsets,
		   uint32_t count)
{
	GxInvRange range = check.ranges[0];

	for (uint32_t i = 0; i < GX_MIN(count, 256); i++)
		__builtin_prefetch((const uint8_t *) codes + offsets[i] * (check.array->width / 8));
	GX_INV_BY_WIDTH(check.array->width, {
		const Code *code = codes;

		if (check.nranges == 1)
			KEEP_OFFSETS((code[offset] - range.low <= range.high - range.low) == wanted);
		else if (check.inside != NULL)
			KEEP_OFFSETS(gx_bit_test(check.inside, code[offset]) == wanted);
		else
			KEEP_OFFSETS(gx_inv_in_ranges(check.ranges, check.nranges, code[offset]) == wanted);
	});
	return count;
}

GX_INV_HOT uint32_t
gx_inv_check_rows(const GxInvReader *reader, const GxInvCheck *check, const GxInvWindow *window,
				  uint16_t *offsets, uint32_t count)
{
	const void *codes = gx_inv_window_codes(reader, check->array, window);
	int test = check->filter->test;

	if (test == GX_INV_NULL_OR_NOT_IN && check->array->present < reader->segment->rows)
	{
		KEEP_OFFSETS(
			gx_inv_filter_passes(test, check->ranges, check->nranges,
								 gx_inv_null(reader, check->array, window->first + offset),
								 gx_inv_code(reader, check->array, window->first + offset)));
		return count;
	}
	if (test == GX_INV_IS_NULL || check->array->present < reader->segment->rows)
		KEEP_OFFSETS(gx_inv_null(reader, check->array, window->first + offset) ==
					 (test == GX_INV_IS_NULL));
	if (test == GX_INV_IS_NULL || check->nranges == 0)
		return test == GX_INV_IN ? 0 : count;
	if (window_is_inside(check, window))
		return count;
	return test_codes(*check, codes, test == GX_INV_IN, offsets, count);
}

/* Adds the bits of the rows whose codes lie in a range. The codes fill whole words. */
static inline void
mark_range(const void *codes, uint32_t width, uint32_t words, GxInvRange range, uint64_t *bits)
{
	GX_INV_BY_WIDTH(width, {
		const Code *code = codes;
		Code low = (Code) range.low;
		Code spread = (Code) (range.high - range.low);

		for (size_t word = 0; word < words; word++, code += 64)
		{
			uint8_t flags[64];

			for (size_t i = 0; i < 64; i++)
				flags[i] = -((Code) (code[i] - low) <= spread);
			bits[word] |= gx_inv_flag_bits(flags, 64);
		}
	});
}

/* Tests every row of a window, whose end is a multiple of 64 unless there are no ranges. */
static inline void
check_all_rows(const GxInvReader *reader, const GxInvCheck *check, const GxInvWindow *window,
			   uint64_t *bits)
{
	const GxInvArray *array = check->array;
	const uint64_t *nulls = (const uint64_t *) (reader->segment->data.bytes + array->nulls);
	const void *codes = gx_inv_window_codes(reader, array, window);
	uint64_t inside[GX_INV_WINDOW_WORDS];
	int test = check->filter->test;

	memset(inside, 0, window->words * sizeof(uint64_t));
	for (uint32_t i = 0; i < check->nranges; i++)
		mark_range(codes, array->width, window->words, check->ranges[i], inside);
	for (size_t i = 0; i < window->words; i++)
	{
		uint64_t null = gx_inv_array_null_word(nulls, array, window->first / 64 + i);
		uint64_t passing = test == GX_INV_IS_NULL ? 0 : test == GX_INV_IN ? inside[i] : ~inside[i];

		bits[i] &= test >= GX_INV_IS_NULL ? passing | null : passing & ~null;
	}
}

GX_INV_HOT void
gx_inv_check_window(const GxInvReader *reader, const GxInvCheck *check, const GxInvWindow *window,
					uint64_t *bits)
{
	uint64_t bytes = (uint64_t) check->nranges * window->words * check->array->width * 8;
	uint16_t offsets[GX_INV_WINDOW_ROOM];
	uint32_t count;

	if (window_is_inside(check, window) && check->array->present == reader->segment->rows)
		return;
	if (check->nranges == 0 ||
		(window->end % 64 == 0 &&
		 (uint64_t) gx_inv_window_count(window, bits) * BYTES_PER_CANDIDATE > bytes))
	{
		check_all_rows(reader, check, window, bits);
		return;
	}
	count = gx_inv_window_list(window, bits, offsets);
	count = gx_inv_check_rows(reader, check, window, offsets, count);
	gx_inv_window_mark(window, offsets, count, bits);
}
