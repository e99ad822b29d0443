/*
 * lists.h
 *	  Sorted lists of vertices, and the test of one candidate against one of them.
 *
 * The filters and the join, on every device, read the graph only through these functions.
 */
#ifndef GX_CORE_GRAPH_CSR_LISTS_H
#define GX_CORE_GRAPH_CSR_LISTS_H

#include "core/graph/csr/csr.h"
#include "core/placement.h"

/* The entries in a partition of paged lists. */
#define GX_PARTITION_ENTRY_SHIFT (GX_PARTITION_SHIFT - 2)

#define GX_NO_ENTRY UINT32_MAX

typedef struct GxRange
{
	uint32_t begin;
	uint32_t end;
} GxRange;

/* A list for each source vertex. With neither offsets nor ranges, all share one list. */
typedef struct GxLists
{
	const uint32_t *offsets;		   /* by source */
	const GxRange *ranges;			   /* likewise, where only some sources have a list */
	const uint32_t *neighbours;		   /* by entry */
	const uint32_t *const *partitions; /* unless NULL, faster copies of the neighbours */
	const uint32_t *rows_before;	   /* unless NULL, an entry counts once for each of its rows */
	uint32_t entries;

	/* The edges among so many first vertices, the largest hubs, also as a square of bits. */
	uint32_t hubs;
	const uint32_t *hub_bits;
} GxLists;

/* Whether the square tells if a source's list holds a vertex. */
GX_INLINE bool
gx_lists_are_hubs(const GxLists *lists, uint32_t source, uint32_t vertex)
{
	return GX_MAX(source, vertex) < lists->hubs;
}

GX_INLINE bool
gx_lists_hub_bit(const GxLists *lists, uint32_t source, uint32_t vertex)
{
	return (lists->hub_bits[source * (lists->hubs / 32) + vertex / 32] >> vertex % 32 & 1) != 0;
}

GX_INLINE GxRange
gx_lists_range(const GxLists *lists, uint32_t source)
{
	GxRange range = {0, lists->entries};

	if (lists->offsets != NULL)
	{
		range.begin = lists->offsets[source];
		range.end = lists->offsets[source + 1];
	}
	else if (lists->ranges != NULL)
		range = lists->ranges[source];
	return range;
}

GX_INLINE uint32_t
gx_lists_entry(const GxLists *lists, uint32_t entry)
{
	if (lists->partitions == NULL)
		return lists->neighbours[entry];
	return lists->partitions[entry >> GX_PARTITION_ENTRY_SHIFT]
							[entry & ((1 << GX_PARTITION_ENTRY_SHIFT) - 1)];
}

/* The first entry of a range that is at least some vertex, or the range's end. */
GX_INLINE uint32_t
gx_lists_seek(const GxLists *lists, GxRange range, uint32_t vertex)
{
	if (lists->partitions == NULL)
		return gx_lower_bound(lists->neighbours, range.begin, range.end, vertex);
	while (range.begin < range.end)
	{
		uint32_t middle = range.begin + (range.end - range.begin) / 2;

		if (gx_lists_entry(lists, middle) < vertex)
			range.begin = middle + 1;
		else
			range.end = middle;
	}
	return range.begin;
}

/* How many times a range of entries counts. */
GX_INLINE uint32_t
gx_lists_weight(const GxLists *lists, uint32_t begin, uint32_t end)
{
	return lists->rows_before == NULL ? end - begin
									  : lists->rows_before[end] - lists->rows_before[begin];
}

/* The entry of a vertex within a range, or GX_NO_ENTRY. */
GX_INLINE uint32_t
gx_lists_find(const GxLists *lists, GxRange range, uint32_t vertex)
{
	uint32_t entry = gx_lists_seek(lists, range, vertex);

	return entry < range.end && gx_lists_entry(lists, entry) == vertex ? entry : GX_NO_ENTRY;
}

/* How many times a range holds a vertex. */
GX_INLINE uint32_t
gx_lists_count(const GxLists *lists, GxRange range, uint32_t vertex)
{
	uint32_t entry = gx_lists_find(lists, range, vertex);

	return entry == GX_NO_ENTRY ? 0 : gx_lists_weight(lists, entry, entry + 1);
}

/* What shows that the snapshot sees a vertex. */
typedef struct GxPresence
{
	const uint32_t *const *offsets; /* of adjacencies: those of edges, then those of labels */
	uint32_t nedges;
	uint32_t count;
} GxPresence;

GX_INLINE bool
gx_has_rows(const GxPresence *presence, uint32_t first, uint32_t end, uint32_t vertex)
{
	for (uint32_t i = first; i < end && vertex != GX_NO_VERTEX; i++)
		if (presence->offsets[i][vertex + 1] > presence->offsets[i][vertex])
			return true;
	return false;
}

/* In a bipartite graph, an id with a label and no edge is one vertex, on the first side. */
GX_INLINE bool
gx_vertex_exists(const GxPresence *presence, const GxVertices *vertices, uint32_t vertex)
{
	if (gx_has_rows(presence, 0, presence->nedges, vertex))
		return true;
	return gx_has_rows(presence, presence->nedges, presence->count, vertex) &&
		   gx_vertex_side(vertices, vertex) == 0 &&
		   !gx_has_rows(presence, 0, presence->nedges,
						gx_vertex_find(vertices, 1, gx_vertex_id(vertices, vertex)));
}

/* A candidate must be in the list of a source, or must not. */
typedef struct GxCheck
{
	GxLists lists;
	uint8_t source; /* a depth; the candidate's own for a label or a loop */
	bool absent;
	bool multiplies; /* the match counts once for each row */
	bool open;		 /* any entry of the list stands for the candidate */
	bool optional;	 /* and so does an empty list, once */
	bool path;		 /* the executor makes the lists, when it knows the sources */
	int route;
} GxCheck;

/* Whether a candidate passes a check. Unless NULL, range is where in the list it can be. */
GX_INLINE bool
gx_check_passes(const GxCheck *check, uint32_t source, const GxRange *range, uint32_t candidate)
{
	const GxLists *lists = &check->lists;

	if (gx_lists_are_hubs(lists, source, candidate))
		return gx_lists_hub_bit(lists, source, candidate) != check->absent;
	if (check->open)
		return check->optional ||
			   (lists->offsets[source + 1] > lists->offsets[source]) != check->absent;
	return (gx_lists_find(lists, range != NULL ? *range : gx_lists_range(lists, source),
						  candidate) != GX_NO_ENTRY) != check->absent;
}

/* The rows that stand behind a candidate that has passed a check. */
GX_INLINE uint32_t
gx_check_rows(const GxCheck *check, uint32_t source, uint32_t candidate)
{
	GxRange range = gx_lists_range(&check->lists, source);

	if (check->open)
		return GX_MAX(gx_lists_weight(&check->lists, range.begin, range.end), 1);
	return gx_lists_count(&check->lists, range, candidate);
}

#endif
