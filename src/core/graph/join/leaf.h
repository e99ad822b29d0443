/*
 * leaf.h
 *	  Counts the candidates of a leaf without reading them: by a list's length, or from wedges.
 *
 * Either count includes the ancestors that the leaf must differ from, which are then taken off.
 */
#ifndef GX_CORE_GRAPH_JOIN_LEAF_H
#define GX_CORE_GRAPH_JOIN_LEAF_H

#include "core/graph/join/join.h"

/* Whether a step is a leaf with so many lists, and no other check. */
static inline bool
gx_is_plain_leaf(const GxProgram *program, const GxJoinStep *step, int lists)
{
	return step->depth > 0 && program->steps + step->end == step + 1 && step->nlists == lists &&
		   step->nchecks == lists && !step->must_exist &&
		   (step->after | step->before | (step->above & step->below)) == 0;
}

/* The checks of a wedged step. */
enum
{
	GX_WEDGE_NEAR,	 /* from the ancestor to the leaf */
	GX_WEDGE_ONWARD, /* from the leaf to the parent */

	/*
	 * The executor's. An ancestor's list is a table of the wedges that end at each vertex. With as
	 * many words as the lists' entries say, it has a counter for each vertex. Otherwise it is
	 * hashed, and a slot has a vertex plus 1 and its wedges less 1.
	 */
	GX_WEDGE_ENDS,

	/* For wedges of three edges: from the leaf's child, which is next to the ancestor, to it. */
	GX_WEDGE_ACROSS
};

/* Whether wedges have three edges. Each has a middle edge of its own, so 32 bits count them. */
GX_INLINE bool
gx_wedges_are_long(const GxProgram *program, const GxJoinStep *leaf)
{
	return program->steps + leaf->end > leaf + 1;
}

/* Whether a neighbour of a wedged step's ancestor can be the leaf. */
GX_INLINE bool
gx_wedge_allows(const GxJoinStep *leaf, const uint32_t *masks, uint32_t start, uint32_t middle)
{
	/* The only ancestor that a middle can be ordered against is the start (plan/tree.c). */
	return (middle == start	 ? leaf->unequal
			: middle < start ? leaf->above
							 : leaf->below) == 0 &&
		   (leaf->wanted == 0 || (masks[middle] & leaf->wanted) == leaf->wanted);
}

/* The word of a hashed table at which the search for a vertex starts. */
GX_INLINE uint32_t
gx_wedge_home(GxRange table, uint32_t end)
{
	return table.begin +
		   2 * (uint32_t) ((uint64_t) (end * 0x9E3779B1u) * (table.end - table.begin) >> 33);
}

GX_INLINE uint32_t
gx_wedge_next(GxRange table, uint32_t word)
{
	return word + 2 == table.end ? table.begin : word + 2;
}

GX_INLINE uint32_t
gx_wedges_between(const GxLists *ends, uint32_t start, uint32_t end)
{
	const uint32_t *words = ends->neighbours;
	GxRange table = gx_lists_range(ends, start);

	if (table.end - table.begin == ends->entries)
		return words[table.begin + end];
	for (uint32_t word = gx_wedge_home(table, end); word < table.end && words[word] != 0;
		 word = gx_wedge_next(table, word))
		if (words[word] == end + 1)
			return words[word + 1] + 1;
	return 0;
}

/* Whether an ancestor that a leaf must differ from is bound as an earlier one is. */
GX_INLINE bool
gx_bound_before(const GxJoinStep *leaf, const GxPartialMatch *match, uint32_t depth)
{
	gx_for_each_vertex(earlier, leaf->apart & GX_FIRST_VERTICES(depth))
		if (gx_bound(match, earlier) == gx_bound(match, depth))
			return true;
	return false;
}

/*
 * The rivals among some ancestors: those that a wedged leaf must differ from, but that are middles
 * of its wedges. A wedge through a rival is in the table, and must be taken off.
 */
GX_INLINE GxVertexSet
gx_wedge_rivals(const GxProgram *program, const GxJoinStep *leaf, const GxPartialMatch *match,
				GxVertexSet among)
{
	const GxCheck *near = &program->checks[leaf->first_check + GX_WEDGE_NEAR];
	GxVertexSet rivals = 0;

	gx_for_each_vertex(depth, leaf->apart & among)
	{
		uint32_t start = gx_bound(match, near->source);
		uint32_t vertex = gx_bound(match, depth);

		if (gx_wedge_allows(leaf, program->masks, start, vertex) &&
			gx_check_passes(near, start, NULL, vertex) && !gx_bound_before(leaf, match, depth))
			rivals |= GX_ONLY(depth);
	}
	return rivals;
}

/* A match's rivals, which hold for all the candidates of a step. */
GX_INLINE GxVertexSet
gx_join_rivals(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match)
{
	if (step->first_wedged == 0)
		return 0;
	return gx_wedge_rivals(program, &program->steps[step->first_wedged], match,
						   GX_FIRST_VERTICES(step->depth));
}

/* The candidates of a leaf with two lists, from the wedges that join their sources. */
GX_INLINE uint32_t
gx_join_count_wedged(const GxProgram *program, const GxJoinStep *leaf, const GxPartialMatch *match,
					 bool first)
{
	const GxCheck *checks = &program->checks[leaf->first_check];
	uint32_t start = gx_bound(match, checks[GX_WEDGE_NEAR].source);
	uint32_t count = gx_wedges_between(&checks[GX_WEDGE_ENDS].lists, start, match->candidate);
	GxVertexSet rivals;

	if (count == 0 || leaf->apart == 0)
		return count;

	/*
	 * For the first wedged child only the candidate is new; the other rivals came with the match.
	 */
	rivals = first ? match->rivals | gx_wedge_rivals(program, leaf, match, GX_ONLY(match->depth))
				   : gx_wedge_rivals(program, leaf, match, leaf->apart);
	GX_ASSERT(count >= (uint32_t) gx_popcount(rivals & leaf->listed));
	count -= gx_popcount(rivals & leaf->listed);
	gx_for_each_vertex(depth, rivals & ~leaf->listed)
		count -= gx_check_passes(&checks[GX_WEDGE_ONWARD], gx_bound(match, depth), NULL,
								 match->candidate);
	return count;
}

/* The candidates of a leaf with one list and no other check, from the list's length. */
GX_INLINE uint32_t
gx_join_count_listed(const GxProgram *program, const GxJoinStep *leaf, const GxPartialMatch *match)
{
	const GxCheck *check = &program->checks[leaf->first_check];
	const GxLists *lists = &check->lists;
	uint32_t source = gx_bound(match, check->source);
	GxRange interval = gx_join_interval(program, leaf, match);
	GxRange range = gx_check_open(program, check, match, interval);
	uint32_t count = gx_lists_weight(lists, range.begin, range.end);

	gx_for_each_vertex(depth, count > 0 ? leaf->apart : 0)
	{
		uint32_t vertex = gx_bound(match, depth);

		/* Two ancestors that are bound alike take up one entry between them. */
		if (vertex < interval.begin || vertex >= interval.end ||
			gx_bound_before(leaf, match, depth))
			continue;
		if (lists->rows_before != NULL)
			count -= gx_lists_count(lists, range, vertex);
		else
			count -= GX_HAS(leaf->listed, depth) || gx_check_passes(check, source, &range, vertex);
	}
	return count;
}

GX_INLINE uint32_t
gx_join_count_direct(const GxProgram *program, const GxJoinStep *parent, const GxJoinStep *leaf,
					 const GxPartialMatch *match)
{
	if (leaf->wedged)
		return gx_join_count_wedged(program, leaf, match,
									leaf == &program->steps[parent->first_wedged]);
	return gx_join_count_listed(program, leaf, match);
}

/* What a candidate that has passed is worth, before the children that are not direct. */
GX_INLINE GxTally
gx_join_worth(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match,
			  uint32_t pivot, uint32_t entry)
{
	GxTally worth = gx_join_multiplicity(program, step, match, pivot, entry);

	gx_for_each_child(child, program, step)
		if (child->direct && worth != 0)
			worth = gx_tally_multiply(
				worth,
				gx_tally_choose(gx_join_count_direct(program, step, child, match), child->copies));
	return worth;
}

#endif
