/*
 * state.c
 *	  Makes one mask from another: changes its recent pages, or folds them into its settled part.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "store/context.h"
#include "store/visibility/map.h"
#include "store/visibility/state.h"

/* A settled part up to this size is cheaper to send with each request than to look up. */
#define MAX_ENCLOSED 512

static void
discharge(void *arg)
{
	gx_cache_bytes -= ((GxHeld *) arg)->charged;
}

/* A zeroed structure that starts with a GxHeld, in its own context. */
void *
gx_held_create(size_t size)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index mask", ALLOCSET_SMALL_SIZES);
	GxHeld *held = MemoryContextAllocZero(context, size);

	held->context = context;
	gx_on_reset(context, &held->callback, discharge, held);
	return held;
}

void
gx_held_take(GxHeld *held)
{
	if (held->holders == 0)
	{
		MemoryContextSetParent(held->context, gx_cache_context());
		held->charged = MemoryContextMemAllocated(held->context, false);
		gx_cache_bytes += held->charged;
	}
	held->holders++;
}

void
gx_held_drop(GxHeld *held)
{
	if (--held->holders == 0)
		MemoryContextDelete(held->context);
}

static void
drop_tied(void *held)
{
	gx_held_drop(held);
}

/* Holds something for as long as a memory context lasts. */
void
gx_held_tie(GxHeld *held, MemoryContext holder)
{
	MemoryContextCallback *callback = MemoryContextAlloc(holder, sizeof(MemoryContextCallback));

	gx_held_take(held);
	gx_on_reset(holder, callback, drop_tied, held);
}

/* The part under which every row is visible. It is held for good. */
GxSettledPart *
gx_part_empty(void)
{
	static const GxSettledMask empty = {.size = sizeof(GxSettledMask), .shown = GX_ALL_PAGES};
	static GxSettledPart part = {.held.holders = 1};

	if (part.mask.settled == NULL)
		part.mask = *gx_page_mask_of(&empty);
	return &part;
}

/* A state whose mask is a part alone. */
GxMaskState *
gx_state_create(GxSettledPart *part)
{
	GxMaskState *state = gx_held_create(sizeof(GxMaskState));

	gx_held_tie(&part->held, state->held.context);
	state->part = part;
	state->mask = part->mask;
	state->mask.resident = part->mask.settled->size > MAX_ENCLOSED;
	return state;
}

static void *
copy_into(const GxHeld *held, const void *bytes, size_t size)
{
	return size > 0 ? memcpy(MemoryContextAllocHuge(held->context, size), bytes, size) : NULL;
}

/* Fills in all of a new state but its mask. */
void
gx_state_describe(GxMaskState *state, const GxProgress *progress, const GxHorizon *horizon,
				  const GxUnsettledPage *unsettled)
{
	state->progress = *progress;
	state->horizon = copy_into(&state->held, horizon, gx_horizon_size(horizon));
	state->unsettled =
		copy_into(&state->held, unsettled, progress->nunsettled * sizeof(GxUnsettledPage));
}

static void
set_rows(GxPageRows *page, BlockNumber block, const uint64 *rows, uint32 words)
{
	Assert(words <= GX_PAGE_WORDS);
	page->block = block;
	for (uint32 i = 0; i < GX_PAGE_WORDS; i++)
		page->rows[i] = i < words ? rows[i] : 0;
}

static void
recent_rows(const GxPageMask *mask, uint32 place, GxPageRows *page)
{
	const uint64 *words = gx_recent_page(mask, place);

	set_rows(page, (BlockNumber) words[0], words + 1, mask->page_words);
}

/* What a state's or a part's mask says of a page. */
void
gx_mask_rows(const GxPageMask *mask, BlockNumber block, GxPageRows *page)
{
	uint32 place = gx_recent_search(mask, block);

	if (place < mask->nrecent && *gx_recent_page(mask, place) == block)
		recent_rows(mask, place, page);
	else if (gx_settled_is_uncertain(mask->settled, block))
		set_rows(page, block, gx_settled_rows(mask->settled, block), mask->settled->page_words);
	else
		set_rows(page, block, &(uint64){GX_ALL_ROWS}, 1);
}

/* The words that some changes need for a page, or at least so many. */
static uint32
words_needed(const GxPageRows *changes, size_t count, uint32 words)
{
	for (const GxPageRows *page = changes; page < changes + count; page++)
		for (uint32 i = words; i < GX_PAGE_WORDS; i++)
			if (page->rows[i] != 0)
				words = i + 1;
	return words;
}

/* Recent pages that are being written. */
typedef struct Recent
{
	uint64 *next;
	uint32 count;
	uint32 page_words;
} Recent;

static void
add_recent(Recent *recent, const GxPageRows *page)
{
	*recent->next++ = page->block;
	for (uint32 i = 0; i < recent->page_words; i++)
		*recent->next++ = page->rows[i];
	recent->count++;
}

/* Copies a mask's recent pages from *place on that come before a block, and passes over its own. */
static void
keep_recent(Recent *recent, const GxPageMask *mask, uint32 *place, BlockNumber block)
{
	for (; *place < mask->nrecent && *gx_recent_page(mask, *place) <= block; ++*place)
	{
		GxPageRows page;

		recent_rows(mask, *place, &page);
		if (page.block < block)
			add_recent(recent, &page);
	}
}

/* A state, not yet described, with an earlier one's mask but for some pages, which are in order. */
GxMaskState *
gx_state_change(const GxMaskState *earlier, const GxPageRows *changes, size_t count)
{
	GxMaskState *state = gx_state_create(earlier->part);
	const GxPageMask *mask = &earlier->mask;
	uint32 words = words_needed(changes, count, Max(mask->page_words, 1));
	uint64 *pages = MemoryContextAllocHuge(state->held.context,
										   (mask->nrecent + count) * (1 + words) * sizeof(uint64));
	Recent recent = {pages, 0, words};
	uint32 place = 0;

	for (const GxPageRows *change = changes; change < changes + count; change++)
	{
		GxPageRows settled;

		keep_recent(&recent, mask, &place, change->block);
		gx_mask_rows(&state->part->mask, change->block, &settled);
		if (memcmp(settled.rows, change->rows, sizeof(settled.rows)) != 0)
			add_recent(&recent, change);
	}
	keep_recent(&recent, mask, &place, InvalidBlockNumber);
	gx_page_mask_set_recent(&state->mask, pages, recent.count, words);
	return state;
}

static bool
is_wholly_visible(const uint64 *recent_page)
{
	return (recent_page[1] & GX_ALL_ROWS) != 0;
}

/* A part with the pages that are uncertain in a whole mask, and room for their rows. */
static GxSettledMask *
fold_pages(const GxPageMask *mask)
{
	const GxSettledMask *earlier = mask->settled;
	BlockNumber blocks = Max(earlier->blocks, *gx_recent_page(mask, mask->nrecent - 1) + 1);
	uint32 page_words = Max(earlier->page_words, mask->page_words);
	size_t size = sizeof(GxSettledMask) + 2 * GX_BITMAP_WORDS(blocks) * sizeof(uint64);
	size_t page_size = page_words * sizeof(uint64);
	GxSettledMask *settled =
		gx_alloc_zero(size + ((size_t) earlier->nuncertain + mask->nrecent) * page_size);
	uint64 *uncertain = gx_mask_uncertain(settled);

	*settled = (GxSettledMask){size, blocks, 0, page_words, GX_ALL_PAGES};
	if (earlier->nuncertain > 0)
		memcpy(uncertain, earlier + 1, GX_BITMAP_WORDS(earlier->blocks) * sizeof(uint64));
	for (uint32 i = 0; i < mask->nrecent; i++)
	{
		const uint64 *page = gx_recent_page(mask, i);

		gx_bit_set(uncertain, *page);
		uncertain[*page / 64] ^= (uint64) is_wholly_visible(page) << (*page % 64);
	}
	gx_mask_recount(settled);
	settled->size += settled->nuncertain * page_size;
	return settled;
}

/* How many of a part's uncertain pages come before a block. */
static uint32
pages_before(const GxSettledMask *settled, uint64 block)
{
	if (block >= settled->blocks || settled->nuncertain == 0)
		return settled->nuncertain;
	return (uint32) gx_settled_place(settled, (uint32) block);
}

static uint64 *
rows_at(const GxSettledMask *settled, uint32 place)
{
	return gx_mask_uncertain(unconstify(GxSettledMask *, settled)) +
		   2 * GX_BITMAP_WORDS(settled->blocks) + (size_t) place * settled->page_words;
}

/* Copies the rows of so many pages into zeroed ones that may be wider, and returns their end. */
static uint64 *
copy_pages(uint64 *out, uint32 out_words, const uint64 *rows, uint32 words, size_t count)
{
	if (words == out_words)
		memcpy(out, rows, count * words * sizeof(uint64));
	for (size_t i = 0; words < out_words && i < count; i++)
		memcpy(out + i * out_words, rows + i * words, words * sizeof(uint64));
	return out + count * out_words;
}

static void
fold_rows(const GxPageMask *mask, GxSettledMask *settled)
{
	const GxSettledMask *earlier = mask->settled;
	uint32 words = settled->page_words;
	uint64 *out = rows_at(settled, 0);
	uint32 from = 0;

	for (uint32 i = 0; i < mask->nrecent; i++)
	{
		const uint64 *page = gx_recent_page(mask, i);
		uint32 to = pages_before(earlier, *page);

		out = copy_pages(out, words, rows_at(earlier, from), earlier->page_words, to - from);
		from = to + gx_settled_is_uncertain(earlier, *page);
		if (!is_wholly_visible(page))
			out = copy_pages(out, words, page + 1, mask->page_words, 1);
	}
	Assert(out == rows_at(settled, settled->nuncertain - (earlier->nuncertain - from)));
	(void) copy_pages(out, words, rows_at(earlier, from), earlier->page_words,
					  earlier->nuncertain - from);
}

static GxSettledPart *
fold(const GxPageMask *mask)
{
	GxSettledPart *part = gx_held_create(sizeof(GxSettledPart));
	MemoryContext outer = MemoryContextSwitchTo(part->held.context);
	GxSettledMask *settled = fold_pages(mask);

	MemoryContextSwitchTo(outer);
	if (settled->nuncertain == 0)
		return gx_part_empty();
	fold_rows(mask, settled);
	part->mask = *gx_page_mask_of(settled);
	return part;
}

/* A state that says the same as another, and has no recent pages. */
GxMaskState *
gx_state_fold(const GxMaskState *state)
{
	GxMaskState *folded =
		gx_state_create(state->mask.nrecent > 0 ? fold(&state->mask) : state->part);

	gx_state_describe(folded, &state->progress, state->horizon, state->unsettled);
	return folded;
}
