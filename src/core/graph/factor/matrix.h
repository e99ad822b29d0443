/*
 * matrix.h
 *	  The steps that multiply factors out, on each vertex or on each entry of some lists.
 *
 * A thread owns a vertex or an entry. Bound by memory. Their arithmetic saturates, so that a tree's
 * count can show that other sums do not wrap.
 */
#ifndef GX_CORE_GRAPH_FACTOR_MATRIX_H
#define GX_CORE_GRAPH_FACTOR_MATRIX_H

#include "core/graph/factor/formula.h"
#include "core/graph/factor/team.h"

/* A factor of an edge as a sparse matrix. */
typedef struct GxMatrix
{
	const uint32_t *offsets;
	const uint32_t *neighbours;
	const uint64_t *weights; /* by entry; NULL if all are 1 */
} GxMatrix;

/* A factor that has been summed onto edges has two values for each oriented entry. */
GX_INLINE size_t
gx_table_cell(uint32_t entry, bool from_earlier)
{
	return 2 * (size_t) entry + from_earlier;
}

/* The oriented entry of an edge. */
GX_INLINE uint32_t
gx_entry_between(const GxMatrix *oriented, uint32_t a, uint32_t b)
{
	const uint32_t *offsets = oriented->offsets + GX_MAX(a, b);

	return gx_lower_bound(oriented->neighbours, offsets[0], offsets[1], GX_MIN(a, b));
}

typedef struct GxVertexPass
{
	uint32_t vertices;
	int nparts;
	const uint64_t *parts[GX_MAX_PARTS];
	bool tests;
	GxCheck check;
	const uint32_t *offsets; /* unless NULL, the degree is a part too */
	const uint32_t *counts;	 /* or the triangles that these corners add up to */

	GxTotal *total;		  /* unless NULL, it gets the products */
	uint64_t *products;	  /* or else this does */
	uint64_t coefficient; /* unless 0, so many times each is added there, modulo 2^64 */
	uint32_t divisor;	  /* unless 0, what is there is only divided by this */

	/* Unless NULL, this gets the vertex after the last whose product is at least so large. */
	uint32_t *end;
	uint64_t least;
} GxVertexPass;

GX_TEAM_INLINE uint64_t
gx_check_value(const GxCheck *check, uint32_t source, uint32_t candidate)
{
	if (!gx_check_passes(check, source, NULL, candidate))
		return 0;
	return check->multiplies ? gx_check_rows(check, source, candidate) : 1;
}

GX_TEAM_INLINE void
gx_step_pass_vertices(const GxVertexPass *work, const GxTeam *team)
{
	uint32_t end = gx_team_share(team, work->vertices, 1);
	uint64_t sum = 0;
	uint32_t last = 0;

	gx_for_each_thread(vertex, team, gx_team_share(team, work->vertices, 0), end)
	{
		uint64_t value = work->tests ? gx_check_value(&work->check, vertex, vertex) : 1;

		if (work->offsets != NULL)
			value = work->offsets[vertex + 1] - work->offsets[vertex];
		else if (work->counts != NULL)
			value = gx_corners_at(work->counts, vertex);
		for (int i = 0; i < work->nparts; i++)
			value = gx_saturating_multiply(value, work->parts[i][vertex]);
		if (work->total != NULL)
			sum = gx_saturating_add(sum, value);
		else if (work->end != NULL)
			last = value >= work->least ? vertex + 1 : last;
		else if (work->divisor != 0)
			work->products[vertex] /= work->divisor;
		else if (work->coefficient != 0)
			work->products[vertex] += work->coefficient * value;
		else
			work->products[vertex] = value;
	}
	if (work->total != NULL)
		gx_team_report(team, work->total, sum);
	if (last > 0)
		gx_atomic_max(work->end, last);
}

/* A part of a factor of an edge. */
typedef struct GxEdgePart
{
	GxFactorKind kind;
	GxLinkKind link;
	bool flipped;
	GxCheck check;			 /* of a route */
	const uint32_t *support; /* of plain triangles: by oriented entry */
	const uint64_t *table;	 /* of any other sum */
} GxEdgePart;

typedef struct GxEntryPass
{
	GxMatrix lists;
	uint32_t entries;
	GxMatrix oriented;
	GxVertices vertices;
	int nparts;
	GxEdgePart parts[GX_MAX_PARTS];
	const uint64_t *targets; /* unless NULL, a factor of the entry's vertex */

	/* One of these gets the products. */
	uint64_t *weights; /* at every stride-th place */
	uint32_t stride;
	uint8_t *types; /* the bit, where they are not 0 */
	uint8_t bit;
	uint64_t *sums; /* zeroed; by source */
} GxEntryPass;

GX_TEAM_INLINE uint64_t
gx_edge_part_value(const GxEntryPass *work, const GxEdgePart *part, uint32_t from, uint32_t to,
				   uint32_t entry)
{
	if (part->kind == GX_FACTOR_ROUTE)
		return gx_check_value(&part->check, from, to);
	if (part->kind == GX_FACTOR_NUMBER_ORDER)
		return (from < to) != part->flipped;
	if (part->kind == GX_FACTOR_KEY_ORDER)
	{
		GxKey first = gx_vertex_id(&work->vertices, from);
		GxKey second = gx_vertex_id(&work->vertices, to);

		return first == second ? part->link == GX_LINK_AT_MOST : (first < second) != part->flipped;
	}
	if (work->lists.neighbours != work->oriented.neighbours)
		entry = gx_entry_between(&work->oriented, from, to);
	if (part->support != NULL)
		return part->support[entry];
	return part->table[gx_table_cell(entry, (from < to) != part->flipped)];
}

/* Whoever wraps a cell saturates it again, and so does every later adder. */
GX_TEAM_INLINE void
gx_saturating_atomic_add(uint64_t *cell, uint64_t value)
{
	if (value != 0 && gx_saturating_add(gx_atomic_add_wide(cell, value), value) == GX_SATURATED)
		*(volatile uint64_t *) cell = GX_SATURATED;
}

GX_TEAM_INLINE void
gx_step_pass_entries(const GxEntryPass *work, const GxTeam *team)
{
	const uint32_t *offsets = work->lists.offsets;
	uint32_t end = gx_team_share(team, work->entries, 1);
	uint32_t from = 0;
	uint64_t sum = 0;

	gx_for_each_thread(entry, team, gx_team_share(team, work->entries, 0), end)
	{
		uint32_t to = work->lists.neighbours[entry];
		uint64_t value = work->targets != NULL ? work->targets[to] : 1;

		if (offsets[from + 1] <= entry)
		{
			if (sum != 0)
				gx_saturating_atomic_add(&work->sums[from], sum);
			sum = 0;
			from = offsets[from + 2] > entry
					   ? from + 1
					   : gx_lower_bound(offsets, 0, work->vertices.count, entry + 1) - 1;
		}
		for (int i = 0; i < work->nparts && value != 0; i++)
			value = gx_saturating_multiply(
				value, gx_edge_part_value(work, &work->parts[i], from, to, entry));
		if (work->weights != NULL)
			work->weights[(size_t) entry * work->stride] = value;
		else if (work->types != NULL)
			work->types[entry] |= value != 0 ? work->bit : 0;
		else
			sum = gx_saturating_add(sum, value);
	}
	if (sum != 0)
		gx_saturating_atomic_add(&work->sums[from], sum);
}

#endif
