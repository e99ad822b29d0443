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

/* What the accessors see of an overlay (overlay.h). Kernels never meet one. */
typedef struct GxOverlay
{
	uint32_t first;				/* the entries from this one on are the overlay's own */
	const uint32_t *neighbours; /* by entry, for those */
	bool counts_rows;			/* set before any list is read, if gx_overlay_rows will be called */
	uint64_t *account;			/* unless NULL, it adds its work to this too */
} GxOverlay;

GX_BEGIN_C
extern GxRange gx_overlay_range(GxOverlay *overlay, uint32_t vertex);
extern uint32_t gx_overlay_rows(const GxOverlay *overlay, uint32_t begin, uint32_t end);
GX_END_C

/* A list for each source vertex. With no offsets, ranges or overlay, all share one list. */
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

	GxOverlay
		*overlay; /* unless NULL, it gives the ranges; neighbours and entries are the base's */
} GxLists;

static inline GxLists
gx_lists_of(const GxAdjacency *adjacency)
{
	GxLists lists = {adjacency->offsets, NULL, adjacency->neighbours, NULL, NULL,
					 adjacency->entries};

	return lists;
}

static inline bool
gx_lists_are_shared(const GxLists *lists)
{
	return lists->offsets == NULL && lists->ranges == NULL && lists->overlay == NULL;
}

/* Makes an entry count once for each of its rows in an adjacency. Returns whether that matters. */
static inline bool
gx_lists_count_rows(GxLists *lists, const GxAdjacency *adjacency)
{
	lists->rows_before = adjacency->rows_before;
	if (lists->overlay != NULL)
	{
		/* Changes can repeat an entry even if the base has no repeats. Any address says so. */
		lists->overlay->counts_rows = true;
		lists->rows_before = &lists->overlay->first;
	}
	return lists->rows_before != NULL;
}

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
#ifndef __CUDA_ARCH__
	else if (lists->overlay != NULL)
		range = gx_overlay_range(lists->overlay, source);
#endif
	return range;
}

/* For lists that have offsets or an overlay. */
GX_INLINE bool
gx_lists_have_any(const GxLists *lists, uint32_t source)
{
#ifndef __CUDA_ARCH__
	if (lists->overlay != NULL)
	{
		GxRange range = gx_overlay_range(lists->overlay, source);

		return range.end > range.begin;
	}
#endif
	return lists->offsets[source + 1] > lists->offsets[source];
}

/* The array, by entry, that holds the whole list of an entry. It lasts until the job ends. */
GX_INLINE const uint32_t *
gx_lists_array(const GxLists *lists, uint32_t entry)
{
#ifndef __CUDA_ARCH__
	if (lists->overlay != NULL && entry >= lists->overlay->first)
		return lists->overlay->neighbours;
#endif
	return lists->neighbours;
}

/* Only the GPU pages lists. */
GX_INLINE bool
gx_lists_are_paged(const GxLists *lists)
{
#ifdef __cplusplus
	return lists->partitions != NULL;
#else
	return false;
#endif
}

GX_INLINE uint32_t
gx_lists_entry(const GxLists *lists, uint32_t entry)
{
	if (!gx_lists_are_paged(lists))
		return gx_lists_array(lists, entry)[entry];
	return lists->partitions[entry >> GX_PARTITION_ENTRY_SHIFT]
							[entry & ((1 << GX_PARTITION_ENTRY_SHIFT) - 1)];
}

/* The first entry of a range that is at least some vertex, or the range's end. */
GX_INLINE uint32_t
gx_lists_seek(const GxLists *lists, GxRange range, uint32_t vertex)
{
	if (!gx_lists_are_paged(lists))
		return gx_lower_bound(gx_lists_array(lists, range.begin), range.begin, range.end, vertex);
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
	if (lists->rows_before == NULL)
		return end - begin;
#ifndef __CUDA_ARCH__
	if (lists->overlay != NULL)
		return gx_overlay_rows(lists->overlay, begin, end);
#endif
	return lists->rows_before[end] - lists->rows_before[begin];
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
	const GxLists *lists; /* those of edges, then those of labels */
	uint32_t nedges;
	uint32_t count;
} GxPresence;

GX_INLINE bool
gx_has_rows(const GxPresence *presence, uint32_t first, uint32_t end, uint32_t vertex)
{
	for (uint32_t i = first; i < end && vertex != GX_NO_VERTEX; i++)
		if (gx_lists_have_any(&presence->lists[i], vertex))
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
		return check->optional || gx_lists_have_any(lists, source) != check->absent;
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
