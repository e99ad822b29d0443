/*
 * steps.h
 *	  The counters' inputs and their per-item logic, for host and device.
 *
 * Cliques are counted on the oriented graph, each at its last vertex, the pivot. The pivot's
 * list is short even for a hub, and the edges among its members form a small bit matrix.
 * Counts saturate at GX_SATURATED.
 */
#ifndef GX_CORE_GRAPH_COUNT_STEPS_H
#define GX_CORE_GRAPH_COUNT_STEPS_H

#include "core/graph/count/count.h"
#include "core/graph/csr/rows.h"

#define GX_SATURATED UINT64_MAX

GX_INLINE uint64_t
gx_saturating_add(uint64_t a, uint64_t b)
{
	return a + b < a ? GX_SATURATED : a + b;
}

GX_INLINE uint64_t
gx_saturating_multiply(uint64_t a, uint64_t b)
{
	return ((unsigned __int128) a * b) >> 64 != 0 ? GX_SATURATED : a * b;
}

/* Fails unless a count fits in bigint. */
static inline void
gx_check_count(uint64_t count)
{
	if (count > INT64_MAX)
		gx_fail(GX_ERROR_OVERFLOW, "the number of matches is out of range for type bigint");
}

/* The ways to choose k of n. */
GX_INLINE uint64_t
gx_choose(uint32_t n, uint32_t k)
{
	uint64_t ways = 1;

	if (k > n)
		return 0;
	if (k == 2)
		return (uint64_t) n * (n - 1) / 2;
	for (uint32_t i = 1; i <= GX_MIN(k, n - k) && ways != GX_SATURATED; i++)
	{
		uint32_t factor = n - i + 1;

		/*
		 * ways * factor / i, in two parts so that the product cannot overflow before the result
		 * does.
		 */
		ways = gx_saturating_add(gx_saturating_multiply(ways / i, factor), ways % i * factor / i);
	}
	return ways;
}

/* A sum in stripes, so that its adders seldom meet. It starts as zeros. */
#define GX_TOTAL_STRIPES 127

typedef struct GxTotal
{
	uint64_t stripes[GX_TOTAL_STRIPES];
	uint64_t saturated;
} GxTotal;

GX_INLINE void
gx_total_add(GxTotal *total, uint32_t adder, uint64_t value)
{
	/* A stripe wraps, so an adder that makes it do so records that apart. */
	if (value != 0 &&
		gx_saturating_add(gx_atomic_add_wide(&total->stripes[adder % GX_TOTAL_STRIPES], value),
						  value) == GX_SATURATED)
		gx_atomic_add_wide(&total->saturated, 1);
}

/* Of a total in the host's memory. */
static inline uint64_t
gx_total_sum(const GxTotal *total)
{
	uint64_t sum = total->saturated > 0 ? GX_SATURATED : 0;

	for (int i = 0; i < GX_TOTAL_STRIPES; i++)
		sum = gx_saturating_add(sum, total->stripes[i]);
	return sum;
}

/* Pivots' lists are classed by length in steps of this many members. */
#define GX_LENGTH_STEP 64
#define GX_LENGTH_CLASSES 64

/* The oriented edges among the first vertices, as a triangular bit matrix. */
typedef struct GxCore
{
	const uint32_t *bits;
	const uint32_t *entries; /* of each word's lowest bit; NULL unless support is counted */
	uint32_t vertices;

	/* The block-level tasks from reach[c] on have at most c * GX_LENGTH_STEP members. */
	uint32_t reach[GX_LENGTH_CLASSES];
} GxCore;

/* The word at which a vertex's row starts. Rows grow by 256 bits every 256 vertices. */
GX_INLINE uint32_t
gx_core_row(uint32_t vertex)
{
	uint32_t band = vertex / 256;

	return 8 * (band + 1) * (128 * band + vertex % 256);
}

/* The entry of an edge in the core, by the start of its row. */
GX_INLINE uint32_t
gx_core_entry(const GxCore *core, uint32_t row, uint32_t neighbour)
{
	uint32_t word = row + neighbour / 32;

	return core->entries[word] +
		   (uint32_t) gx_popcount(core->bits[word] & ((1u << neighbour % 32) - 1));
}

typedef struct GxCoreFilling
{
	GxAdjacency lists;
	uint32_t *bits; /* zeroed */
	uint32_t *entries;
	uint32_t *reach; /* zeroed; gets the last task of each class alone */
} GxCoreFilling;

/* The items that share one of the core's rows. */
#define GX_CORE_ROW_PARTS 16

/* Fills the words whose first entry is in a part of a vertex's list. */
GX_INLINE void
gx_fill_core_part(const GxCoreFilling *work, uint32_t vertex, uint32_t part)
{
	const uint32_t *neighbours = work->lists.neighbours;
	uint32_t first = work->lists.offsets[vertex];
	uint32_t last = work->lists.offsets[vertex + 1];
	uint32_t entry = first + (last - first) * part / GX_CORE_ROW_PARTS;
	uint32_t end = first + (last - first) * (part + 1) / GX_CORE_ROW_PARTS;

	while (entry > first && entry < end && neighbours[entry] / 32 == neighbours[entry - 1] / 32)
		entry++;
	while (entry < end)
	{
		uint32_t column = neighbours[entry] / 32;
		uint32_t bits = 0;

		if (work->entries != NULL)
			work->entries[gx_core_row(vertex) + column] = entry;
		for (; entry < last && neighbours[entry] / 32 == column; entry++)
			bits |= 1u << neighbours[entry] % 32;
		work->bits[gx_core_row(vertex) + column] = bits;
	}
}

/* Items are the parts of the core's rows. */
GX_INLINE void
gx_step_fill_core(const GxCoreFilling *work, uint32_t begin, uint32_t end)
{
	for (uint32_t item = begin; item < end; item++)
		gx_fill_core_part(work, item / GX_CORE_ROW_PARTS, item % GX_CORE_ROW_PARTS);
}

/* Items are block-level tasks. */
GX_INLINE void
gx_step_class_tasks(const GxCoreFilling *work, uint32_t begin, uint32_t end)
{
	for (uint32_t number = begin; number < end; number++)
	{
		GxTask task = work->lists.tasks[number];
		uint32_t members = gx_task_end(&work->lists, task) - work->lists.offsets[task.vertex];

		gx_atomic_max(&work->reach[GX_MIN((members - 1) / GX_LENGTH_STEP, GX_LENGTH_CLASSES - 1)],
					  number + 1);
	}
}

/* The longest list whose bit matrix is built. A longer one takes 134 million rows. */
#define GX_MAX_CLIQUE_MEMBERS 16384

/*
 * Cliques of four members or more are sought by pivoting (Jain and Seshadhri, "The power of
 * pivoting for exact clique counting"). A set's first member, its largest hub, is taken out, and
 * the search branches only on the members that are not adjacent to it. All the rest are, so from
 * then on it is optional: any clique counts with it and without it.
 *
 * These are the triangles with two optional members or three, beside a set of some population.
 */
GX_INLINE uint64_t
gx_optional_triangles(uint32_t optional, uint32_t population)
{
	return gx_choose(optional, 2) * (3 * population + optional - 2) / 3;
}

/*
 * A task's members are its vertex's list up to the task's end. It counts the cliques of which
 * one of its own entries is the last member.
 */
typedef struct GxCliqueCount
{
	GxAdjacency lists; /* GX_ORIENTED */
	GxCore core;
	GxTotal *total;	   /* for the device to set */
	uint32_t *support; /* if not NULL, zeroed, and gets the triangles on each entry; size is 3 */
	bool by_vertex;	   /* it gets those on vertices instead; the lists must be on the device */
	uint32_t size;
	bool one_level;		  /* for benchmarks: treats every task as one of the block level */
	const uint8_t *dyads; /* by entry; if not NULL, triangles have weights */
	const GxTriadWeights *weights;
	const uint32_t *leaf_offsets; /* NULL if the weights take no degrees */

	/*
	 * Unless NULL, the core with two bits for each pair: the GX_DYAD_OUT and GX_DYAD_IN of its
	 * edge. Those alone then give the weights, as [2 to 0] >> 16 * [2 to 1] + 4 * [1 to 0].
	 */
	const uint32_t *directions;
	uint64_t directed_weights[GX_DYAD_LESS];
} GxCliqueCount;

/* Most triangles have a corner at one of a few hubs, so the counts of those come in stripes. */
#define GX_STRIPED_HUBS 1024
#define GX_HUB_STRIPES 16

/* Where an adder counts the triangles on a vertex. Any other vertex than a hub has one place. */
GX_INLINE uint32_t
gx_corner_place(uint32_t vertex, uint32_t adder)
{
	return vertex + (vertex < GX_STRIPED_HUBS ? adder % GX_HUB_STRIPES : GX_HUB_STRIPES - 1) *
						GX_STRIPED_HUBS;
}

GX_INLINE uint32_t
gx_corners_at(const uint32_t *counts, uint32_t vertex)
{
	uint32_t sum = 0;

	for (uint32_t stripe = 0; stripe < (vertex < GX_STRIPED_HUBS ? GX_HUB_STRIPES : 1); stripe++)
		sum += counts[gx_corner_place(vertex, stripe)];
	return sum;
}

/* The weight of a triangle, by the pivot's entries for its other vertices and the entry between. */
GX_INLINE uint64_t
gx_triad_weight(const GxCliqueCount *work, uint32_t pivot, uint32_t later, uint32_t earlier,
				uint32_t between)
{
	const uint8_t *dyads = work->dyads;
	const GxTriadWeight *weight = &work->weights->of[dyads[later]][dyads[earlier]][dyads[between]];
	const uint32_t *offsets = work->leaf_offsets;
	int64_t sum = weight->constant;

	for (int place = 0; place < 3 && offsets != NULL; place++)
		if (weight->leaves[place] > 0)
		{
			uint32_t vertex =
				place == 2 ? pivot : work->lists.neighbours[place == 1 ? later : earlier];

			sum += (int64_t) weight->leaves[place] * (offsets[vertex + 1] - offsets[vertex]);
		}
	return (uint64_t) sum;
}

typedef struct GxDyadFinding
{
	GxAdjacency lists; /* GX_ORIENTED */
	GxAdjacency out;
	GxVertices vertices;
	uint8_t *dyads;
	GxCore core;
	uint32_t *directions;
} GxDyadFinding;

GX_INLINE bool
gx_has_entry(const GxAdjacency *lists, uint32_t vertex, uint32_t neighbour)
{
	uint32_t end = lists->offsets[vertex + 1];
	uint32_t entry = gx_lower_bound(lists->neighbours, lists->offsets[vertex], end, neighbour);

	return entry < end && lists->neighbours[entry] == neighbour;
}

/* The dyad of an entry. The list that holds it is *later's or one after that, which becomes *later.
 */
GX_INLINE int
gx_dyad_of(const GxDyadFinding *work, uint32_t *later, uint32_t entry)
{
	const GxAdjacency *lists = &work->lists;
	uint32_t earlier = lists->neighbours[entry];
	int dyad;

	while (lists->offsets[*later + 1] <= entry)
		++*later;
	dyad = gx_has_entry(&work->out, *later, earlier) ? GX_DYAD_OUT : GX_DYAD_IN;

	/* Both directions take two rows, so a single row spares the second search. */
	if (gx_multiplicity(lists, entry) > 1 && gx_has_entry(&work->out, earlier, *later))
		dyad |= GX_DYAD_IN;
	if (gx_vertex_id(&work->vertices, *later) < gx_vertex_id(&work->vertices, earlier))
		dyad |= GX_DYAD_LESS;
	return dyad;
}

/* Items are entries. */
GX_INLINE void
gx_step_find_dyads(const GxDyadFinding *work, uint32_t begin, uint32_t end)
{
	uint32_t later = gx_lower_bound(work->lists.offsets, 0, work->lists.vertices, begin + 1) - 1;

	for (uint32_t entry = begin; entry < end; entry++)
		work->dyads[entry] = (uint8_t) gx_dyad_of(work, &later, entry);
}

typedef struct GxOddFinding
{
	GxDyadFinding graph;
	GxOddEdges odd;
	const uint32_t *loops;
	GxRowScan scan; /* it gets a change for each end of an odd edge */
	int bits;
} GxOddFinding;

/* Items are entries. */
GX_INLINE void
gx_step_find_odd_edges(const GxOddFinding *work, uint32_t begin, uint32_t end)
{
	const GxAdjacency *lists = &work->graph.lists;
	uint32_t later = gx_lower_bound(lists->offsets, 0, lists->vertices, begin + 1) - 1;

	for (uint32_t entry = begin; entry < end; entry++)
	{
		int dyad = gx_dyad_of(&work->graph, &later, entry);
		int rising = (dyad & GX_DYAD_LESS) != 0 ? GX_DYAD_OUT : GX_DYAD_IN;
		int ways = ((dyad & rising) != 0 ? GX_RISING : 0) |
				   (dyad % GX_DYAD_LESS != rising ? GX_FALLING : 0);
		uint64_t ends[2] = {gx_change(later, lists->neighbours[entry], work->bits, true),
							gx_change(lists->neighbours[entry], later, work->bits, true)};

		if (ways != work->odd.usual ||
			(work->odd.repeats && gx_multiplicity(lists, entry) > (uint32_t) gx_popcount(ways)))
			gx_scan_append(&work->scan, ends, 2);
	}
}

/* Items are the vertices with a loop. */
GX_INLINE void
gx_step_list_loops(const GxOddFinding *work, uint32_t begin, uint32_t end)
{
	for (const uint32_t *loop = work->loops + begin; loop < work->loops + end; loop++)
	{
		uint64_t change = gx_change(*loop, *loop, work->bits, true);

		gx_scan_append(&work->scan, &change, 1);
	}
}

/* Items are the core's words. */
GX_INLINE void
gx_step_find_directions(const GxDyadFinding *work, uint32_t begin, uint32_t end)
{
	for (size_t word = begin; word < end; word++)
	{
		uint32_t bits = work->core.bits[word];
		uint64_t pairs = 0;

		for (uint32_t entry = bits != 0 ? work->core.entries[word] : 0; bits != 0; bits &= bits - 1)
			pairs |= (uint64_t) (work->dyads[entry++] % GX_DYAD_LESS) << 2 * gx_lowest_bit(bits);
		work->directions[2 * word] = (uint32_t) pairs;
		work->directions[2 * word + 1] = (uint32_t) (pairs >> 32);
	}
}

typedef struct GxWedgeSide
{
	GxAdjacency near; /* from the pivot to the middles */
	GxAdjacency far;  /* from a middle to the far ends */

	/* By entry; NULL if all are 1. A wedge counts as the product of its two. */
	const uint64_t *near_weights;
	const uint64_t *far_weights;
} GxWedgeSide;

GX_INLINE uint64_t
gx_weight_at(const uint64_t *weights, uint32_t index)
{
	return weights != NULL ? weights[index] : 1;
}

/*
 * Sums, over pairs of vertices, the ways to choose size of their wedges. The pivot is the pair's
 * later vertex. For 4-cycles only wedges whose middle comes after the far end count, which finds
 * each cycle once and keeps hubs out of the middle.
 *
 * If the closing side has lists, a 4-cycle is instead any wedge of that with any tallied one. Only
 * then are there weights. The tallies must fit in 32 bits, and all lists on the device.
 */
typedef struct GxWedgeCount
{
	GxWedgeSide tallied;
	GxWedgeSide closing;
	const uint64_t *pivot_weights;
	GxTotal *total;
	uint32_t size;
} GxWedgeCount;

GX_INLINE bool
gx_wedges_close(const GxWedgeCount *work)
{
	return work->closing.near.offsets != NULL;
}

/* The fewest tallied wedges that can count. */
GX_INLINE uint32_t
gx_fewest_wedges(const GxWedgeCount *work)
{
	return gx_wedges_close(work) ? 1 : work->size;
}

/* The far ends of a pivot's wedges through a middle are below this. */
GX_INLINE uint32_t
gx_wedge_bound(const GxWedgeCount *work, uint32_t pivot, uint32_t middle)
{
	return work->size == 2 ? GX_MIN(pivot, middle) : pivot;
}

typedef struct GxBookCount
{
	const uint32_t *support;
	uint32_t entries;
	uint32_t pages;
	GxTotal *total;
} GxBookCount;

#define GX_BOOK_RUN 32

/* Items are runs of entries. */
GX_INLINE void
gx_step_sum_books(const GxBookCount *work, uint32_t begin, uint32_t end)
{
	uint64_t sum = 0;

	for (uint32_t entry = begin * GX_BOOK_RUN; entry < GX_MIN(end * GX_BOOK_RUN, work->entries);
		 entry++)
		sum = gx_saturating_add(sum, gx_choose(work->support[entry], work->pages));
	gx_total_add(work->total, begin, sum);
}

#endif
