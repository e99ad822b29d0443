/*
 * count.c
 *	  Counts and groups a query's matches on the CPU.
 */
#include "core/hash.h"
#include "core/inverted/cpu/cost.h"
#include "core/inverted/cpu/match.h"

/* Codes are counted in an array if it has no more entries than this for each likely match. */
#define CODES_PER_MATCH 16

/* Counts by group, in such an array or else in a hash table. */
typedef struct Tally
{
	uint32_t *counts;
	uint64_t ncodes;
	GxHashTable table;
	GxInvGroup *groups; /* by the table's numbers */
} Tally;

static inline uint32_t
block_of(const GxInvReader *reader, uint32_t row)
{
	return GX_TID_BLOCK(gx_inv_value(reader, &reader->directory->tids, row));
}

/* Whether a settled part shows every row from one page to another. */
static bool
shows_pages(const GxSettledMask *settled, uint32_t first, uint32_t last)
{
	const uint64_t *uncertain = (const uint64_t *) (settled + 1);

	for (uint64_t word = first / 64;
		 settled->nuncertain > 0 && word <= last / 64 && word < GX_BITMAP_WORDS(settled->blocks);
		 word++)
		if (uncertain[word] != 0)
			return false;
	return last < settled->blocks || settled->open_ended;
}

/* Corrects a window's bitmap of hidden rows for one of the mask's recent pages. */
static void
apply_recent(const GxInvScope *scope, const GxInvWindow *window, uint32_t place, uint64_t *hidden)
{
	const GxPageMask *mask = scope->request->mask;
	const GxInvReader *reader = scope->reader;
	uint32_t block = (uint32_t) *gx_recent_page(mask, place);
	uint32_t row = block == 0 ? 0 : gx_inv_row_after(reader, GX_TID(block, 0) - 1);

	for (row = GX_MAX(row, window->begin); row < window->end; row++)
	{
		GxTid tid = gx_inv_value(reader, &reader->directory->tids, row);
		uint64_t *word = &hidden[(row - window->first) / 64];

		if (GX_TID_BLOCK(tid) != block)
			return;
		*word &= ~((uint64_t) 1 << (row % 64));
		*word |= (uint64_t) (gx_recent_test(mask, place, GX_TID_OFFSET(tid)) == GX_HIDDEN)
				 << (row % 64);
	}
}

static inline GxInvGroup
group_of(const GxInvReader *reader, const GxInvArray *values, uint32_t row)
{
	return gx_inv_share_group(gx_inv_null(reader, values, row), gx_inv_code(reader, values, row),
							  1);
}

/* Marks the matches that the settled part does not show, and makes hits of the unsure ones. */
static void
test_rows(const GxInvScope *scope, const GxInvWindow *window, const GxInvArray *values,
		  const uint64_t *bits, uint64_t *hidden, GxInvCollector *out)
{
	const GxInvReader *reader = scope->reader;
	const GxInvArray *tids = &reader->directory->tids;
	const GxPageMask *mask = scope->request->mask;
	uint16_t offsets[GX_INV_WINDOW_ROOM];
	uint32_t count = gx_inv_window_list(window, bits, offsets);
	uint32_t not_visible = 0;

	gx_inv_touch(reader, tids, window->begin, window->end - 1);
	for (uint32_t i = 0; i < count; i++)
	{
		GxTid tid = tids->base + gx_inv_code(reader, tids, window->first + offsets[i]);

		offsets[not_visible] = offsets[i];
		not_visible += gx_settled_test(mask->settled, tid) != GX_VISIBLE;
	}
	for (uint32_t i = 0; i < not_visible; i++)
	{
		uint32_t row = window->first + offsets[i];
		GxInvHit hit;

		gx_bit_set(hidden, offsets[i]);
		if (!gx_page_mask_is_unresolved(mask) || !gx_inv_hit(scope->request, reader, row, &hit))
			continue;
		gx_inv_set_group(&hit, values == NULL ? (GxInvGroup){0} : group_of(reader, values, row));
		*(GxInvHit *) gx_buffer_extend(&out->hits, sizeof(hit)) = hit;
	}
}

/* Keeps the bits of the visible rows, and makes hits of the unsure ones. values may be NULL. */
static void
keep_visible(const GxInvScope *scope, const GxInvWindow *window, const GxInvArray *values,
			 uint64_t *bits, GxInvCollector *out)
{
	const GxPageMask *mask = scope->request->mask;
	uint64_t hidden[GX_INV_WINDOW_WORDS];
	const uint64_t *derived;
	uint32_t first;
	uint32_t last;

	if (gx_inv_all_visible(scope->reader, mask))
		return;
	derived = scope->hidden[scope->reader - scope->readers];
	first = block_of(scope->reader, window->begin);
	last = block_of(scope->reader, window->end - 1);
	if (derived != NULL)
		memcpy(hidden, derived + window->first / 64, window->words * sizeof(uint64_t));
	else
		memset(hidden, 0, window->words * sizeof(uint64_t));
	if (derived == NULL && !shows_pages(mask->settled, first, last))
		test_rows(scope, window, values, bits, hidden, out);
	for (uint32_t place = gx_recent_search(mask, first);
		 place < mask->nrecent && *gx_recent_page(mask, place) <= last; place++)
		apply_recent(scope, window, place, hidden);
	for (uint32_t i = 0; i < window->words; i++)
		bits[i] &= ~hidden[i];
}

/* Counts the live rows of a query of one term, or of none, by the dictionary; false for others. */
static bool
count_by_dictionary(const GxInvScope *scope, uint64_t *count)
{
	const GxInvReader *reader = scope->reader;
	GxInvSpan span;
	int column;

	if (!gx_inv_counts_by_dictionary(scope->request, scope->query, reader))
		return false;
	if (scope->begin > 0)
		return true;
	if (scope->query->nnodes == 0)
	{
		*count = reader->segment->rows - reader->segment->dead;
		return true;
	}
	column = scope->request->nodes[scope->query->first_node].column;
	span = gx_inv_scope_find(scope, scope->request->nodes[scope->query->first_node].arg);
	if (span.count > 0)
		*count = gx_inv_entry(reader, column, span.first, NULL).rows;
	return true;
}

GX_INV_HOT void
gx_inv_collect_count(const GxInvScope *scope, GxInvCollector *out)
{
	uint64_t bits[GX_INV_WINDOW_WORDS];
	GxInvWindow window = {0};
	GxInvMatcher matcher;

	if (count_by_dictionary(scope, &out->count))
		return;
	gx_inv_matcher_init(&matcher, scope);
	while (gx_inv_match_step(&matcher, gx_inv_window_span(scope, matcher.root.rows), &window, bits))
	{
		keep_visible(scope, &window, NULL, bits, out);
		out->count += gx_inv_window_count(&window, bits);
	}
}

typedef struct Sought
{
	const GxInvGroup *groups;
	uint64_t value;
} Sought;

static inline bool
is_group(const void *arg, uint32_t number)
{
	const Sought *sought = arg;

	return sought->groups[number].value == sought->value;
}

static inline void
tally_add(Tally *tally, uint64_t value)
{
	Sought sought = {tally->groups, value};
	uint32_t number;

	if (gx_hash_find(&tally->table, (uint32_t) gx_mix(value), is_group, &sought, &number))
	{
		tally->groups[number].count++;
		return;
	}
	if ((number & (number - 1)) == 0)
		tally->groups =
			gx_realloc(tally->groups, 2 * (size_t) GX_MAX(number, 32) * sizeof(GxInvGroup));
	tally->groups[number] = (GxInvGroup){value, 1};
}

static void
add_group(GxInvCollector *out, bool null, uint64_t code, uint64_t count)
{
	if (count != 0)
		*(GxInvGroup *) gx_buffer_extend(&out->groups, sizeof(GxInvGroup)) =
			gx_inv_share_group(null, code, count);
	out->count += count;
}

/* Counts the codes of a window's matches, which are not NULL. */
static inline void
tally_window(Tally *tally, const GxInvWindow *window, const uint64_t *bits, const void *codes,
			 uint32_t width)
{
	uint16_t offsets[GX_INV_WINDOW_ROOM];
	uint32_t count = gx_inv_window_list(window, bits, offsets);
	uint32_t *counts = tally->counts;
	uint64_t last = tally->ncodes - 1;

	GX_INV_BY_WIDTH(width, {
		const Code *code = codes;

		for (uint32_t i = 0; counts == NULL && i < count; i++)
			tally_add(tally, code[offsets[i]]);
		for (uint32_t i = 0; counts != NULL && i < count; i++)
			counts[GX_MIN(code[offsets[i]], last)]++;
	});
}

/* Clears the bits of the rows that are NULL, and returns how many those are. */
static inline uint32_t
take_nulls(const GxInvReader *reader, const GxInvArray *values, const GxInvWindow *window,
		   uint64_t *bits)
{
	const uint64_t *nulls = (const uint64_t *) (reader->segment->data.bytes + values->nulls);
	uint32_t count = 0;

	for (uint32_t i = 0; values->present < reader->segment->rows && i < window->words; i++)
	{
		uint64_t null = bits[i] & gx_inv_array_null_word(nulls, values, window->first / 64 + i);

		count += gx_popcount(null);
		bits[i] ^= null;
	}
	return count;
}

GX_INV_HOT void
gx_inv_collect_groups(const GxInvScope *scope, GxInvCollector *out)
{
	const GxInvArray *values = &scope->reader->columns[scope->request->header.group_column].values;
	uint64_t bits[GX_INV_WINDOW_WORDS];
	Tally tally = {NULL};
	GxInvWindow window = {0};
	GxInvMatcher matcher;
	uint64_t nulls = 0;

	gx_inv_matcher_init(&matcher, scope);
	if (values->max_code < GX_MIN((uint64_t) matcher.root.rows * CODES_PER_MATCH / scope->nslices,
								  scope->reader->segment->rows))
	{
		tally.ncodes = values->max_code + 1;
		tally.counts = memset(GX_INV_TAKE(scope->arena, uint32_t, tally.ncodes), 0,
							  tally.ncodes * sizeof(uint32_t));
	}
	else
		gx_hash_grow(&tally.table);
	while (gx_inv_match_step(&matcher, gx_inv_window_span(scope, matcher.root.rows), &window, bits))
	{
		const void *codes = gx_inv_window_codes(scope->reader, values, &window);

		keep_visible(scope, &window, values, bits, out);
		nulls += take_nulls(scope->reader, values, &window, bits);
		tally_window(&tally, &window, bits, codes, values->width);
	}
	for (uint64_t code = 0; code < tally.ncodes; code++)
		add_group(out, false, code, tally.counts[code]);
	for (uint32_t i = 0; i < tally.table.count; i++)
		add_group(out, false, tally.groups[i].value, tally.groups[i].count);
	add_group(out, true, 0, nulls);
	gx_free(tally.table.slots);
	gx_free(tally.groups);
}
