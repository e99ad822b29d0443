/*
 * count.c
 *	  Counts the rows that pass conditions.
 */
#include "postgres.h"

#include "inverted/search.h"

/* Below this many microseconds of work, looking up each row is cheaper than making a page mask. */
#define MAX_LISTING_COST 8

typedef struct Estimate
{
	const GxCursor *cursor;
	double cost;
} Estimate;

static void
estimate_cost(const GxView *view, void *arg)
{
	Estimate *estimate = arg;

	estimate->cost = gx_inv_cost(view->segments, view->nsegments, estimate->cursor->request,
								 estimate->cursor->size);
}

/* Runs a cursor's query for its count. */
static uint64
count_by_mask(const GxCursor *cursor)
{
	GxInvHeader *header = cursor->request;
	GxInvReply *reply;
	uint64 count;

	header->output = GX_INV_COUNT;
	reply = gx_searcher_run_masked(cursor->searcher, header, cursor->size, 1);
	count =
		gx_inv_reply_results(reply)->count +
		gx_searcher_keep_visible(cursor->searcher, unconstify(GxInvHit *, gx_inv_reply_hits(reply)),
								 reply->nhits, false);
	pfree(reply);
	return count;
}

bool
gx_search_count(GxSearcher *searcher, const ScanKeyData *keys, int nkeys, uint64 *count)
{
	GxCursor cursor;
	Estimate estimate = {&cursor};
	GxInvHit *hits;
	size_t nhits;

	if (!gx_cursor_open_rows(&cursor, searcher, keys, nkeys, 0, UINT64_MAX))
		return false;
	gx_searcher_glance(searcher, estimate_cost, &estimate);
	*count = 0;
	if (estimate.cost > MAX_LISTING_COST)
	{
		*count = count_by_mask(&cursor);
		return true;
	}
	while ((nhits = gx_cursor_next(&cursor, &hits)) > 0)
		*count += gx_searcher_keep_visible(searcher, hits, nhits, false);
	return true;
}
