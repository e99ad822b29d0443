/*
 * settled.c
 *	  Decides when a copy with the settled changes is made, and lays the other changes over it.
 */
#include "core/graph/csr/settled.h"

/* Each copy that is lost, or is still being made, doubles the price of the next so many times. */
#define MOST_DOUBLINGS 16

/* A source as it would be without the recent pages of its mask. */
static GxCsrSource
settled_source(GxCsrSource source)
{
	GxPageMask *mask;

	source.mask_digest = (GxId){0, 0};
	if (source.mask == NULL || gx_settled_hides_none(source.mask->settled))
	{
		source.mask = NULL;
		return source;
	}
	mask = GX_NEW(GxPageMask, 1);
	*mask = *source.mask;
	mask->nrecent = 0;
	source.mask = mask;
	source.mask_digest = gx_page_mask_digest(mask);
	return source;
}

GxSettledGraph *
gx_settled_open(GxCsr *whole)
{
	const GxCsrSource *end = whole->sources + whole->nsources;
	GxSettledGraph *graph = GX_NEW(GxSettledGraph, 1);
	GxCsr *csr = &graph->csr;

	*graph = (GxSettledGraph){whole, *whole};
	csr->settled = csr->counts_rows = true;
	csr->changes = NULL;
	csr->ntiers = GX_BASE + 1;
	for (const GxCsrSource *source = whole->sources; source < end; source++)
		if (source->rows >= gx_graph_tuning.settled_rows)
			csr->ntiers = GX_MAX(csr->ntiers, source->tier + 1);
	csr->sources = GX_NEW(GxCsrSource, whole->nsources);
	csr->nsources = 0;
	for (const GxCsrSource *source = whole->sources; source < end; source++)
		if (source->tier < csr->ntiers)
			csr->sources[csr->nsources++] = settled_source(*source);
	if (!gx_csr_has_changes(csr))
		return NULL;
	gx_csr_number_vertices(csr);
	return graph;
}

/*
 * Whether this job is to make the copy. That at most doubles the time that the overlays have taken.
 * It empties the account, so that the other jobs go on over the base and do not wait.
 */
static bool
takes_turn(const GxCsr *csr, GxAccount *account)
{
	uint32_t copies = __atomic_load_n(&account->copies, __ATOMIC_RELAXED);
	uint64_t price = csr->rows * gx_graph_tuning.settling_work / gx_thread_count()
					 << GX_MIN(copies, MOST_DOUBLINGS);

	if (__atomic_load_n(&account->work, __ATOMIC_RELAXED) < price ||
		__atomic_exchange_n(&account->work, 0, __ATOMIC_RELAXED) < price)
		return false;
	__atomic_fetch_add(&account->copies, 1, __ATOMIC_RELAXED);
	return true;
}

static const GxAdjacency *
find_copy(GxCsr *csr, GxAccount *account, GxEdgeSet edges, GxDirection direction)
{
	const GxAdjacency *copy = NULL;

	csr->only_if_ready = true;
	if (__atomic_load_n(&account->copies, __ATOMIC_RELAXED) > 0)
		copy = gx_csr_adjacency(csr, edges, direction);
	csr->only_if_ready = false;
	return copy == NULL && takes_turn(csr, account) ? gx_csr_adjacency(csr, edges, direction)
													: copy;
}

void
gx_settled_underlay(GxSettledGraph *graph, const GxAdjacency *base, GxEdgeSet edges,
					GxDirection direction, GxLists *lists)
{
	GxAccount *account = gx_csr_account(&graph->csr, gx_id_extend(base->base_id, edges.loops));
	const GxAdjacency *copy = find_copy(&graph->csr, account, edges, direction);

	if (copy == NULL)
	{
		lists->overlay->account = &account->work;
		return;
	}
	if (graph->since == NULL)
		graph->since = gx_csr_changes_since(graph->whole, graph->csr.ntiers);
	if (graph->since == NULL)
		return;

	/* The number of entries stays the base's, which plans go by on every device. */
	lists->neighbours = copy->neighbours;
	lists->overlay = gx_overlay_open(graph->since, copy, edges, direction);
}
