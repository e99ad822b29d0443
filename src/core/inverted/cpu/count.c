/*
 * count.c
 *	  Counts a query's visible matches on the CPU.
 */
#include "core/inverted/cpu/cost.h"
#include "core/inverted/cpu/match.h"

/* Finding a recent page's rows takes about as long as testing so many matches by the whole mask. */
#define RECENT_PAGE_TESTS 8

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
	return last < settled->shown;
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

/* Marks the matches that the settled part does not show, and makes hits of the unsure ones. */
static void
test_rows(const GxInvScope *scope, const GxInvWindow *window, const uint64_t *bits,
		  uint64_t *hidden, GxInvCollector *out)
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
		*(GxInvHit *) gx_buffer_extend(&out->hits, sizeof(hit)) = hit;
	}
}

/* Clears the bits of the matches that a resolved mask hides. */
static void
drop_hidden(const GxInvScope *scope, const GxInvWindow *window, uint64_t *bits)
{
	const GxInvReader *reader = scope->reader;

	for (uint32_t i = 0; i < window->words; i++)
		for (uint64_t left = bits[i]; left != 0; left &= left - 1)
		{
			uint32_t row = window->first + 64 * i + gx_lowest_bit(left);
			GxTid tid = gx_inv_value(reader, &reader->directory->tids, row);

			if (gx_page_mask_test(scope->request->mask, tid) == GX_HIDDEN)
				bits[i] ^= left & -left;
		}
}

GX_INV_HOT void
gx_inv_keep_visible(const GxInvScope *scope, const GxInvWindow *window, uint64_t *bits,
					GxInvCollector *out)
{
	const GxPageMask *mask = scope->request->mask;
	uint64_t hidden[GX_INV_WINDOW_WORDS];
	const uint64_t *derived;
	uint32_t first;
	uint32_t last;
	uint32_t place;
	uint32_t end;

	if (gx_inv_all_visible(scope->reader, mask))
		return;
	derived = scope->hidden[scope->reader - scope->readers];
	first = block_of(scope->reader, window->begin);
	last = block_of(scope->reader, window->end - 1);
	place = gx_recent_search(mask, first);
	end = gx_recent_search(mask, last + 1);

	/* A small segment has rows all over the table, so that its window spans most recent pages. */
	if (place < end && gx_inv_window_count(window, bits) < (end - place) * RECENT_PAGE_TESTS)
	{
		drop_hidden(scope, window, bits);
		return;
	}
	if (derived != NULL)
		memcpy(hidden, derived + window->first / 64, window->words * sizeof(uint64_t));
	else
		memset(hidden, 0, window->words * sizeof(uint64_t));
	if (derived == NULL && !shows_pages(mask->settled, first, last))
		test_rows(scope, window, bits, hidden, out);
	for (; place < end; place++)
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
		gx_inv_keep_visible(scope, &window, bits, out);
		out->count += gx_inv_window_count(&window, bits);
	}
}
