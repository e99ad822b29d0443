/*
 * collect.c
 *	  Lists, counts and groups a query's matches on the CPU.
 */
#include "core/inverted/cpu/match.h"

/* Counts by group, in a hash table whose empty slots count nothing. */
typedef struct Tally
{
	GxInvArena *arena;
	GxInvGroup *slots;
	size_t nslots;
	size_t ngroups;
} Tally;

static void
add_hit(GxInvCollector *out, const GxInvHit *hit)
{
	*(GxInvHit *) gx_buffer_extend(&out->hits, sizeof(GxInvHit)) = *hit;
}

/* Matches wait here while their TIDs and ids are fetched into the cache. */
typedef struct Listing
{
	uint64_t wanted;
	GxInvCursor counted; /* the list that gives the frequencies */
	uint32_t count;
	uint32_t rows[32];
} Listing;

static inline void
prefetch_row(const GxInvReader *reader, const GxInvArray *array, uint32_t row)
{
	__builtin_prefetch(reader->segment->data.bytes + array->offset +
					   (uint64_t) row * array->width / 8);
}

static void
list_waiting_rows(const GxInvScope *scope, Listing *listing, GxInvCollector *out)
{
	for (const uint32_t *row = listing->rows; row < listing->rows + listing->count; row++)
	{
		GxInvHit hit;

		if (!gx_inv_hit(scope->request, scope->reader, *row, &hit))
			continue;
		if (gx_inv_cursor_seek(&listing->counted, *row) == *row)
			hit.score = gx_inv_cursor_frequency(&listing->counted);
		add_hit(out, &hit);
		listing->wanted--;
	}
	listing->count = 0;
}

/* Returns whether more rows are wanted. */
static inline bool
list_row(const GxInvScope *scope, Listing *listing, uint32_t row, GxInvCollector *out)
{
	listing->rows[listing->count++] = row;
	prefetch_row(scope->reader, &scope->reader->directory->tids, row);
	prefetch_row(scope->reader, &scope->reader->directory->ids, row);
	if (listing->count == GX_MIN(listing->wanted, sizeof(listing->rows) / sizeof(uint32_t)))
		list_waiting_rows(scope, listing, out);
	return listing->wanted > 0;
}

static void
list_by_row(const GxInvScope *scope, GxInvMatcher *matcher, Listing *listing, GxInvCollector *out)
{
	for (uint32_t row = gx_inv_match_next(matcher, scope->begin); row < scope->end;
		 row = gx_inv_match_next(matcher, row + 1))
	{
		if (!gx_inv_is_dead(scope->reader, row) && !list_row(scope, listing, row, out))
			return;
	}
}

GX_INV_HOT static void
list_by_window(const GxInvScope *scope, GxInvMatcher *matcher, Listing *listing,
			   GxInvCollector *out)
{
	uint64_t bits[GX_INV_WINDOW_WORDS];
	GxInvWindow window = {0};

	while (gx_inv_match_step(matcher, gx_inv_window_span(scope, matcher->rows), &window, bits))
	{
		GX_INV_EACH_BIT(offset, &window, bits)
		{
			if (!list_row(scope, listing, window.first + offset, out))
				return;
		}
	}
}

void
gx_inv_collect_rows(const GxInvScope *scope, GxInvCollector *out)
{
	bool counts =
		(scope->request->header.flags & GX_INV_WANT_FREQUENCY) && scope->query->nterms > 0;
	Listing listing = {scope->query->limit};
	GxInvMatcher matcher;

	gx_inv_matcher_init(&matcher, scope);
	gx_inv_cursor_open(&listing.counted, scope->reader,
					   counts ? gx_inv_scope_lookup(scope, 0) : (GxInvEntry){0});
	if (gx_inv_match_by_row(&matcher))
		list_by_row(scope, &matcher, &listing, out);
	else
		list_by_window(scope, &matcher, &listing, out);
	list_waiting_rows(scope, &listing, out);
}

/* Whether every row of a window is on an all-visible page. */
static bool
window_is_visible(const GxInvScope *scope, const GxInvWindow *window)
{
	const GxPageMask *mask = scope->request->mask;
	const GxInvArray *tids = &scope->reader->directory->tids;
	uint32_t last;

	if (mask == NULL ||
		(mask->suspects == 0 && GX_TID_BLOCK(tids->base + tids->max_code) < mask->blocks))
		return true;
	last = GX_TID_BLOCK(gx_inv_value(scope->reader, tids, window->end - 1));
	if (last >= mask->blocks)
		return false;
	for (uint32_t word = GX_TID_BLOCK(gx_inv_value(scope->reader, tids, window->begin)) / 64;
		 mask->suspects > 0 && word <= last / 64; word++)
	{
		if (((const uint64_t *) (mask + 1))[word] != 0)
			return false;
	}
	return true;
}

static inline uint64_t
group_of(const GxInvReader *reader, const GxInvArray *values, uint32_t row)
{
	return gx_inv_null(reader, values, row) ? GX_INV_NULL_GROUP : gx_inv_code(reader, values, row);
}

/* Keeps the bits of the visible rows, and makes hits of the unsure ones. values may be NULL. */
static void
keep_visible(const GxInvScope *scope, const GxInvWindow *window, const GxInvArray *values,
			 uint64_t *bits, GxInvCollector *out)
{
	const GxInvReader *reader = scope->reader;
	const GxInvArray *tids = &reader->directory->tids;

	if (window_is_visible(scope, window))
		return;
	gx_inv_touch(reader, tids, window->begin, window->end - 1);
	GX_INV_EACH_BIT(offset, window, bits)
	{
		uint32_t row = window->first + offset;
		GxSight sight =
			gx_page_mask_test(scope->request->mask, tids->base + gx_inv_code(reader, tids, row));
		GxInvHit hit;

		gx_inv_keep_bit(bits, offset, sight == GX_VISIBLE);
		if (sight == GX_UNSURE && gx_inv_hit(scope->request, reader, row, &hit))
		{
			hit.group = values == NULL ? 0 : group_of(reader, values, row);
			add_hit(out, &hit);
		}
	}
}

GX_INV_HOT void
gx_inv_collect_count(const GxInvScope *scope, GxInvCollector *out)
{
	uint64_t bits[GX_INV_WINDOW_WORDS];
	GxInvWindow window = {0};
	GxInvMatcher matcher;

	gx_inv_matcher_init(&matcher, scope);
	while (gx_inv_match_step(&matcher, gx_inv_window_span(scope, matcher.rows), &window, bits))
	{
		keep_visible(scope, &window, NULL, bits, out);
		out->count += gx_inv_window_count(&window, bits);
	}
}

static inline GxInvGroup *
tally_slot(const Tally *tally, uint64_t value)
{
	size_t slot = value * 0x9E3779B97F4A7C15ull >> 32;

	while (tally->slots[slot &= tally->nslots - 1].count != 0 && tally->slots[slot].value != value)
		slot++;
	return &tally->slots[slot];
}

static void
tally_grow(Tally *tally)
{
	Tally old = *tally;

	tally->nslots = GX_MAX(2 * old.nslots, 64);
	tally->slots = GX_INV_TAKE(tally->arena, GxInvGroup, tally->nslots);
	memset(tally->slots, 0, tally->nslots * sizeof(GxInvGroup));
	for (size_t i = 0; i < old.nslots; i++)
	{
		if (old.slots[i].count != 0)
			*tally_slot(tally, old.slots[i].value) = old.slots[i];
	}
}

static inline void
tally_add(Tally *tally, uint64_t value)
{
	GxInvGroup *slot = tally_slot(tally, value);

	slot->value = value;
	if (slot->count++ == 0 && ++tally->ngroups > tally->nslots / 2)
		tally_grow(tally);
}

GX_INV_HOT void
gx_inv_collect_groups(const GxInvScope *scope, GxInvCollector *out)
{
	const GxInvArray *values = &scope->reader->columns[scope->request->header.group_column].values;
	uint64_t bits[GX_INV_WINDOW_WORDS];
	Tally tally = {scope->arena};
	GxInvWindow window = {0};
	GxInvMatcher matcher;

	tally_grow(&tally);
	gx_inv_matcher_init(&matcher, scope);
	while (gx_inv_match_step(&matcher, gx_inv_window_span(scope, matcher.rows), &window, bits))
	{
		gx_inv_touch(scope->reader, values, window.begin, window.end - 1);
		keep_visible(scope, &window, values, bits, out);
		GX_INV_EACH_BIT(offset, &window, bits)
		{
			tally_add(&tally, group_of(scope->reader, values, window.first + offset));
		}
	}
	for (size_t i = 0; i < tally.nslots; i++)
	{
		out->count += tally.slots[i].count;
		if (tally.slots[i].count != 0)
			gx_sink_write(&out->groups.sink, &tally.slots[i], sizeof(GxInvGroup));
	}
}
