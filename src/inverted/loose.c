/*
 * loose.c
 *	  What searches and statistics ask of a view's loose rows.
 *
 * A backend makes a brief of each such row once. Most searches need none of the rows, or one or
 * two, and only those are built into segments.
 */
#include "postgres.h"

#include "inverted/describe.h"
#include "inverted/loose.h"
#include "worker/call.h"

/* If a search needs more rows than this, the segments of all are cheaper than one for each. */
#define MOST_CHOSEN 3

typedef struct Notes
{
	bool made;
	GxInvBrief brief;
} Notes;

GxView *
gx_inverted_view(Relation index)
{
	GxView *view = gx_view_open_loose(index);

	if (view->nstored == 0 || view->nloose > GX_MOST_LOOSE_ROWS)
		gx_view_complete(view);
	return view;
}

const GxInvBrief *
gx_loose_brief(const GxView *view, int number)
{
	Notes *notes = gx_view_row_notes(view, number, sizeof(Notes));

	if (!notes->made)
	{
		const GxDescription *description = gx_describe(view->index);
		GxLooseRow row = gx_view_row(view, number);

		gx_inv_brief(&description->schema, row.record, row.size, &notes->brief);
		notes->made = true;
		pfree(unconstify(GxDescription *, description));
	}
	return &notes->brief;
}

bool
gx_loose_holds(const GxView *view, int number, int column, const GxInvPattern *pattern)
{
	const GxDescription *description = gx_describe(view->index);
	GxLooseRow row = gx_view_row(view, number);
	bool holds = gx_inv_record_holds(&description->schema, row.record, row.size, column, pattern);

	pfree(unconstify(GxDescription *, description));
	return holds;
}

/* Lists the loose rows that a request may need, and returns how many; -1 if they are too many. */
static int
choose_rows(const GxView *view, const void *bytes, size_t size, int *chosen)
{
	GxInvRequest request;
	uint64 *keys;
	int count = 0;

	gx_inv_request_open(&request, NULL, bytes, size);
	keys = GX_NEW(uint64, request.nterms);
	for (uint32 i = 0; i < request.nterms; i++)
	{
		GxInvPattern pattern = gx_inv_term_pattern(&request, &request.terms[i]);

		keys[i] = gx_inv_brief_key(request.terms[i].column, &pattern);
	}
	for (int i = 0; i < view->nloose && count >= 0; i++)
	{
		if (!gx_inv_brief_may_answer(gx_loose_brief(view, i), &request, keys))
			continue;
		if (count < MOST_CHOSEN)
			chosen[count++] = i;
		else
			count = -1;
	}
	gx_free(keys);
	return count;
}

void *
gx_search_newest(GxView *view, int first, const GxPageMask *mask, const void *request, size_t size)
{
	int chosen[MOST_CHOSEN];
	int nchosen = view->nloose > 0 ? choose_rows(view, request, size, chosen) : 0;
	GxView newest;
	GxCallInput input = {&newest, .mask = mask};
	GxCall call = {.service = GX_SERVICE_INVERTED,
				   .inputs = &input,
				   .ninputs = 1,
				   .request = request,
				   .request_size = size};
	GxSegment *segments;

	if (nchosen < 0)
		gx_view_complete(view);
	segments = GX_NEW(GxSegment, view->nsegments - first + MOST_CHOSEN);
	for (int i = first; i < view->nsegments; i++)
		segments[input.count++] = view->segments[i];
	for (int i = 0; i < nchosen; i++)
		segments[input.count++] = gx_view_row_segment(view, chosen[i]);
	newest = (GxView){view->index, view->id, segments, input.count};
	if (input.count > 0)
		gx_call_local(&call);
	gx_free(segments);
	return call.reply;
}
