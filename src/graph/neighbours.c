/*
 * neighbours.c
 *	  Feeds a walk from bound vertices (core/graph/join/walk.h) with the rows that it touches.
 *
 * The walk first runs as if every row were visible, and the rows that it read are then checked in
 * one batch. Only if one of them is not visible does it run again, checking as it goes. Under
 * row security it does so from the start, and so never follows an edge that a policy hides.
 */
#include "postgres.h"

#include "core/graph/join/walk.h"
#include "graph/policy.h"
#include "store/policy.h"

/* A walk may do about as much work as the trip to the engine, and the mask for it, would be. */
#define TRIP_BUDGET 4000
#define UNSURE_PAGE_BUDGET 50
#define MAX_BUDGET 1000000

typedef struct Neighbours
{
	GxWalkSource source;
	GxQuery *query;
	bool hopeful;
	GxBuffer *touched; /* by the query's part: the TIDs that are yet to be checked */
	GxBuffer rows;
} Neighbours;

static size_t
count_rows(const Neighbours *neighbours)
{
	return neighbours->rows.sink.size / sizeof(GxGraphRow);
}

/* Adds a segment's live rows with a source. Returns false if that would make more than limit. */
static bool
add_rows(Neighbours *neighbours, int segment, const GxPageMask *filter, GxKey source, uint64 limit)
{
	const GxGraphKeys *keys = &neighbours->query->keys;
	uint32 first;
	uint32 count = gx_graph_keys_find(keys, segment, source, &first);
	uint32 kept = 0;
	GxGraphRow *rows;

	if (count_rows(neighbours) + count > limit)
		return false;
	rows = gx_buffer_extend(&neighbours->rows, count * sizeof(GxGraphRow));
	gx_graph_keys_read(keys, segment, first, count, rows);
	if (filter == NULL && keys->readers[segment].segment->dead == 0)
		return true;
	for (uint32 i = 0; i < count; i++)
		if (!gx_graph_row_dead(&keys->readers[segment], first + i) &&
			(filter == NULL || gx_page_mask_test(filter, rows[i].tid) == GX_VISIBLE))
			rows[kept++] = rows[i];
	neighbours->rows.sink.size -= (count - kept) * sizeof(GxGraphRow);
	return true;
}

/* Checks and forgets a part's touched rows. Returns whether each is visible, or NULL if all are. */
static bool *
check_touched(Neighbours *neighbours, int number)
{
	const GxQueryPart *part = &neighbours->query->parts[number];
	GxBuffer *touched = &neighbours->touched[number];
	size_t count = touched->sink.size / sizeof(GxTid);
	bool *visible;

	if (count == 0)
		return NULL;
	visible = palloc(count);
	if (part->policy != NULL)
		gx_policy_rows_pass(part->policy, part->view, part->heap, (const GxTid *) touched->bytes,
							count, visible);
	else
		gx_rows_visible(part->view, part->heap, neighbours->query->snapshot,
						(const GxTid *) touched->bytes, count, visible, NULL);
	touched->sink.size = 0;
	if (memchr(visible, false, count) != NULL)
		return visible;
	pfree(visible);
	return NULL;
}

/* Notes the rows from first on as touched and, unless hopeful, drops those that are not visible. */
static void
touch_rows(Neighbours *neighbours, int part, size_t first)
{
	GxGraphRow *rows = (GxGraphRow *) neighbours->rows.bytes + first;
	size_t count = count_rows(neighbours) - first;
	GxTid *tids = gx_buffer_extend(&neighbours->touched[part], count * sizeof(GxTid));
	size_t kept = 0;
	bool *visible;

	for (size_t i = 0; i < count; i++)
		tids[i] = rows[i].tid;
	if (neighbours->hopeful || (visible = check_touched(neighbours, part)) == NULL)
		return;
	for (size_t i = 0; i < count; i++)
		if (visible[i])
			rows[kept++] = rows[i];
	neighbours->rows.sink.size -= (count - kept) * sizeof(GxGraphRow);
	pfree(visible);
}

static bool
read_neighbours(GxWalkSource *source, uint32_t relation, GxKey id, uint64_t limit,
				const GxGraphRow **rows, uint32_t *count)
{
	Neighbours *neighbours = (Neighbours *) source;
	const GxQueryInput *input = &neighbours->query->inputs[relation];

	neighbours->rows.sink.size = 0;
	for (int leaf = 0; leaf < input->tree->nleaves; leaf++)
	{
		const GxQueryPart *part = &input->parts[leaf];
		const GxPageMask *filter = input->filters != NULL ? input->filters[leaf] : NULL;
		size_t first = count_rows(neighbours);

		for (int i = 0; i < gx_query_segment_count(input, leaf); i++)
			if (!add_rows(neighbours, gx_query_segment(input, leaf, i), filter, id, limit))
				return false;
		if (filter == NULL && count_rows(neighbours) > first)
			touch_rows(neighbours, (int) (part - neighbours->query->parts), first);
	}
	*rows = (const GxGraphRow *) neighbours->rows.bytes;
	*count = (uint32_t) count_rows(neighbours);
	return true;
}

/*
 * The heap pages that would be read for the masks of a trip. Masks that only need to catch up with
 * the latest writes are made, and kept for it.
 */
static uint64
pages_to_resolve(GxQuery *query)
{
	uint64 pages = 0;

	for (const GxQueryInput *input = query->inputs; input < query->inputs + query->ninputs; input++)
		for (int leaf = 0; input->filters == NULL && leaf < input->tree->nleaves; leaf++)
		{
			GxQueryPart *part = &input->parts[leaf];
			bool masked = gx_query_needs_policy_mask(query, part);
			const GxPageMask *mask;

			/* A policy's mask reads every page. */
			pages += masked ? part->heap->rd_rel->relpages : 0;
			if (masked || part->visible != NULL ||
				part->heap->rd_rel->relallvisible >= part->heap->rd_rel->relpages)
				continue;
			mask = gx_page_mask(part->view, part->heap, query->snapshot, false);
			if (mask != NULL && gx_page_mask_is_unresolved(mask))
				pages += mask->settled->nuncertain;
			else
				part->visible = mask;
		}
	return pages;
}

static const GxGraphReply *
walk_within(GxQuery *query, uint64 budget)
{
	Neighbours neighbours = {{read_neighbours}, query, .hopeful = true};
	GxBuffer reply;

	neighbours.touched = palloc(query->call.ninputs * sizeof(GxBuffer));
	for (int i = 0; i < query->call.ninputs; i++)
	{
		gx_buffer_init(&neighbours.touched[i]);
		neighbours.hopeful &= query->parts[i].policy == NULL;
	}
	gx_buffer_init(&neighbours.rows);
	gx_buffer_init(&reply);
	while (gx_graph_walk(gx_graph_request(&query->request), &neighbours.source, budget, &reply))
	{
		bool all_visible = true;

		for (int i = 0; i < query->call.ninputs; i++)
			all_visible &= check_touched(&neighbours, i) == NULL;
		if (all_visible)
			return (const GxGraphReply *) reply.bytes;
		neighbours.hopeful = false;
		reply.sink.size = 0;
	}
	return NULL;
}

const GxGraphReply *
gx_query_walk(GxQuery *query)
{
	const GxGraphReply *reply = walk_within(query, TRIP_BUDGET);
	uint64 spared = reply == NULL ? pages_to_resolve(query) * UNSURE_PAGE_BUDGET : 0;

	/* A second walk starts over, which only a much larger budget repays. */
	if (spared > TRIP_BUDGET)
		reply = walk_within(query, Min(TRIP_BUDGET + spared, MAX_BUDGET));
	return reply;
}
