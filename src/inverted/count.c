/*
 * count.c
 *	  Counts the rows that pass conditions, in all or for each value of a column.
 */
#include "postgres.h"

#include <math.h>

#include "access/tableam.h"

#include "inverted/fetch.h"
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

/* Runs a cursor's query for another output. The reply's hits are the visible ones among them. */
static GxInvReply *
tally(const GxCursor *cursor, GxInvOutput output, int column)
{
	GxInvHeader *header = cursor->request;
	GxInvReply *reply;

	header->output = output;
	header->group_column = column;
	reply = gx_searcher_run_masked(cursor->searcher, header, cursor->size, 1);
	unconstify(GxInvResult *, gx_inv_reply_results(reply))->nhits = gx_searcher_keep_visible(
		cursor->searcher, unconstify(GxInvHit *, gx_inv_reply_hits(reply)), reply->nhits, false);
	return reply;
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
	gx_searcher_read(searcher, estimate_cost, &estimate);
	*count = 0;
	if (estimate.cost > MAX_LISTING_COST)
	{
		GxInvReply *reply = tally(&cursor, GX_INV_COUNT, 0);

		*count = gx_inv_reply_results(reply)->count + gx_inv_reply_results(reply)->nhits;
		pfree(reply);
		return true;
	}
	while ((nhits = gx_cursor_next(&cursor, &hits)) > 0)
		*count += gx_searcher_keep_visible(searcher, hits, nhits, false);
	return true;
}

static Datum
group_value(const GxColumn *column, const GxInvReply *reply, const GxInvGroup *group)
{
	GxInvString string = gx_inv_range_end(column->class->kind == GX_INV_KEY ? group->value : 0);

	return column->class->decode(
		column, group->value,
		(GxTermBytes){gx_inv_reply_bytes(reply) + string.offset, string.size});
}

static double
float_value(const GxColumn *column, Datum value)
{
	return column->type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
}

/* The index keeps a float's -0 as 0, so the table says how many of a facet's rows hold that. */
static GxFacet
negative_zeros(GxSearcher *searcher, const ScanKeyData *keys, int nkeys, const GxColumn *column,
			   Datum zero)
{
	ScanKeyData *narrowed = memcpy(GX_NEW(ScanKeyData, nkeys + 1), keys, nkeys * sizeof(*keys));
	AttrNumber attribute = searcher->index->rd_index->indkey.values[column->number];
	TupleTableSlot *row = table_slot_create(searcher->heap, NULL);
	GxFetcher *fetcher = gx_fetcher_open(searcher->heap, searcher->snapshot, row);
	GxFacet facet = {column->type == FLOAT4OID ? Float4GetDatum(-0.0f) : Float8GetDatum(-0.0)};
	GxCursor cursor;
	GxInvHit *hits = NULL;
	size_t count;
	bool isnull;

	narrowed[nkeys] = (ScanKeyData){.sk_attno = (AttrNumber) (column->number + 1),
									.sk_strategy = BTEqualStrategyNumber,
									.sk_subtype = column->type,
									.sk_argument = zero};
	(void) gx_cursor_open_rows(&cursor, searcher, narrowed, nkeys + 1, 0, UINT64_MAX);
	do
	{
		count = gx_cursor_next(&cursor, &hits);
		gx_fetcher_start(fetcher, hits, count);
		while (gx_fetcher_next(fetcher) != NULL)
			facet.count += signbit(float_value(column, slot_getattr(row, attribute, &isnull))) != 0;
	} while (count > 0);
	ExecDropSingleTupleTableSlot(row);
	return facet;
}

/* Splits the facet of a float's zeros, if there is one. There is room for another. */
static void
split_zeros(GxSearcher *searcher, const ScanKeyData *keys, int nkeys, const GxColumn *column,
			GxFacet *facets, size_t *nfacets)
{
	GxFacet *zero = facets;
	GxFacet negative;

	while (zero < facets + *nfacets && (zero->isnull || float_value(column, zero->value) != 0))
		zero++;
	if (zero == facets + *nfacets)
		return;
	negative = negative_zeros(searcher, keys, nkeys, column, zero->value);
	zero->count -= negative.count;
	if (negative.count > 0)
		*(zero->count == 0 ? zero : &facets[(*nfacets)++]) = negative;
}

bool
gx_search_facets(GxSearcher *searcher, const ScanKeyData *keys, int nkeys, int column,
				 GxFacet **facets, size_t *nfacets)
{
	const GxColumn *described = &searcher->description->columns[column];
	GxCursor cursor;
	GxInvReply *reply;
	GxInvGroup *groups;

	if (!gx_cursor_open_rows(&cursor, searcher, keys, nkeys, 0, UINT64_MAX))
		return false;
	Assert(described->class->decode != NULL);
	reply = tally(&cursor, GX_INV_GROUPS, column);
	groups = unconstify(GxInvGroup *, gx_inv_reply_groups(reply));

	/* The hits are the rows that only the heap could show to be visible. */
	for (uint32 i = 0; i < gx_inv_reply_results(reply)->nhits; i++)
		groups[gx_inv_reply_hits(reply)[i].group].count++;
	*facets = GX_NEW(GxFacet, reply->ngroups + 1);
	*nfacets = 0;
	for (const GxInvGroup *group = groups; group < groups + reply->ngroups; group++)
	{
		GxFacet facet = {.isnull = group->null != 0, .count = group->count};

		if (group->count == 0)
			continue;
		if (!facet.isnull)
			facet.value = group_value(described, reply, group);
		(*facets)[(*nfacets)++] = facet;
	}
	pfree(reply);
	if (described->type == FLOAT4OID || described->type == FLOAT8OID)
		split_zeros(searcher, keys, nkeys, described, *facets, nfacets);
	return true;
}
