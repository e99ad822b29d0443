/*
 * rows.c
 *	  Lists a query's matches on the CPU, in TID order.
 */
#include "core/inverted/cpu/match.h"

/* Matches wait here while their TIDs and ids are fetched into the cache. */
typedef struct Listing
{
	uint64_t wanted;
	GxInvCursor counted; /* the list that gives the frequencies */
	uint32_t count;
	uint32_t rows[256];
} Listing;

GX_INV_HOT static void
list_waiting_rows(const GxInvScope *scope, Listing *listing, GxInvCollector *out)
{
	GxInvHit *hits = gx_buffer_extend(&out->hits, listing->count * sizeof(GxInvHit));
	uint32_t kept = 0;

	for (uint32_t i = 0; i < GX_MIN(listing->count, GX_INV_HITS_AHEAD); i++)
		gx_inv_prefetch_hit(scope->request, scope->reader, listing->rows[i]);
	for (uint32_t i = 0; i < listing->count; i++)
	{
		uint32_t row = listing->rows[i];
		bool visible = gx_inv_hit(scope->request, scope->reader, row, &hits[kept]);

		if (i + GX_INV_HITS_AHEAD < listing->count)
			gx_inv_prefetch_hit(scope->request, scope->reader,
								listing->rows[i + GX_INV_HITS_AHEAD]);
		if (gx_inv_cursor_seek(&listing->counted, row) == row)
			hits[kept].score = gx_inv_cursor_frequency(&listing->counted);
		kept += visible;
	}
	out->hits.sink.size -= (listing->count - kept) * sizeof(GxInvHit);
	listing->wanted -= kept;
	listing->count = 0;
}

/* Returns whether more rows are wanted. */
static inline bool
list_row(const GxInvScope *scope, Listing *listing, uint32_t row, GxInvCollector *out)
{
	listing->rows[listing->count++] = row;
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

/* Windows start small if few rows are wanted. */
static void
list_by_window(const GxInvScope *scope, GxInvMatcher *matcher, Listing *listing,
			   GxInvCollector *out)
{
	uint32_t widest = gx_inv_window_span(scope, matcher->root.rows);
	uint64_t bits[GX_INV_WINDOW_WORDS];
	uint16_t offsets[GX_INV_WINDOW_ROOM];
	GxInvWindow window = {0};

	for (uint32_t span = 64 * (uint32_t) GX_MIN(listing->wanted, widest / 64);
		 gx_inv_match_step(matcher, span, &window, bits); span = GX_MIN(2 * span, widest))
	{
		uint32_t count = gx_inv_window_list(&window, bits, offsets);

		for (uint32_t i = 0; i < count; i++)
		{
			if (!list_row(scope, listing, window.first + offsets[i], out))
				return;
		}
	}
}

void
gx_inv_collect_rows(const GxInvScope *scope, GxInvCollector *out)
{
	bool counts =
		(scope->request->header.flags & GX_INV_WANT_FREQUENCY) && scope->query->nterms > 0;
	GxInvMatcher matcher;
	Listing listing;

	listing.wanted = scope->query->limit;
	listing.count = 0;
	gx_inv_matcher_init(&matcher, scope);
	gx_inv_cursor_open(&listing.counted, scope->reader,
					   counts ? gx_inv_scope_lookup(scope, 0) : (GxInvEntry){0});
	if (gx_inv_match_by_row(&matcher))
		list_by_row(scope, &matcher, &listing, out);
	else
		list_by_window(scope, &matcher, &listing, out);
	if (listing.count > 0)
		list_waiting_rows(scope, &listing, out);
}
