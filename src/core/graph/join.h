/*
 * join.h
 *	  A join as the executors see it, and what they do for one partial match and one candidate.
 *
 * A program has a step for each node of a term's tree. A step extends a partial match by one
 * vertex. It opens the match, which finds the lists that must all hold the vertex and picks the
 * shortest as the pivot; then it weighs each of the pivot's entries. Only the scheduling of those
 * two differs between the devices.
 */
#ifndef GX_GRAPH_JOIN_H
#define GX_GRAPH_JOIN_H

#include "core/graph/join_choice.h"
#include "core/graph/join_tally.h"
#include "core/graph/plan_symmetry.h"

/* The pivot of a step that has no list: its candidates are all vertices. */
#define GX_NO_PIVOT 0xFFFF

/* Sets here hold depths. */
typedef struct GxJoinStep
{
	uint32_t first_check;
	uint16_t nlists;  /* the first checks, any of which can be the pivot */
	uint16_t nchecks; /* those included */
	uint8_t depth;
	uint8_t end;	/* the step after this one's subtree */
	uint8_t copies; /* how many of the candidates a match takes */
	int8_t reserve; /* the last so many candidates, or the first, leave too few for later steps */
	bool direct;	/* a leaf that its parent counts, without reading a list through */
	bool wedged;	/* a direct one with two lists */
	bool shallow;	/* all its children are direct */
	bool remembered;
	bool must_exist;
	bool has_paths; /* or wedged children */
	bool multiplies;
	uint32_t wanted; /* bits of the filters' masks */
	GxVertexSet context;
	GxVertexSet apart;
	GxVertexSet above; /* by number */
	GxVertexSet below;
	GxVertexSet same;
	GxVertexSet after;			/* by key, or equal */
	GxVertexSet before;			/* likewise */
	GxVertexSet strict;			/* of those two, not equal */
	uint32_t longest;			/* a bound on the pivot's length */
	float visits;				/* estimated */
	const GxChoiceStep *choice; /* unless NULL, its candidates are rows of a table */
} GxJoinStep;

typedef struct GxProgram
{
	int nsteps;
	uint32_t nchecks;
	GxCheck *checks;
	const uint32_t *masks; /* by vertex, from the filters */
	GxVertices vertices;
	GxPresence presence;
	GxRange roots; /* the first step takes only these vertices */

	/* A listing can skip the matches up to one, given by depth. */
	bool resumes;
	uint32_t last[GX_PATTERN_MAX_VERTICES];

	GxJoinStep steps[GX_PATTERN_MAX_VERTICES];
} GxProgram;

#define gx_for_each_child(child, program, step)                                                    \
	for (const GxJoinStep *child = (step) + 1; child < (program)->steps + (step)->end;             \
		 child = (program)->steps + child->end)

/* A partial match, and perhaps a candidate that extends it. */
typedef struct GxPartialMatch
{
	const uint32_t *bound; /* [depth * stride] */
	GxRange *ranges;	   /* [list * stride]: what opening found, for the first nranges lists */
	uint32_t stride;
	uint32_t nranges;
	uint32_t depth; /* of the candidate */
	uint32_t candidate;
} GxPartialMatch;

typedef struct GxPivot
{
	GxRange range;
	uint32_t list;
} GxPivot;

GX_INLINE uint32_t
gx_bound(const GxPartialMatch *match, uint32_t depth)
{
	return depth == match->depth ? match->candidate : match->bound[depth * match->stride];
}

/* Drops the candidates that lead only to matches that a resumed listing has already given. */
GX_INLINE void
gx_resume(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match,
		  GxPivot *pivot)
{
	uint32_t least = program->last[step->depth] + (step->depth + 1 == program->nsteps);
	GxRange *range = &pivot->range;

	for (uint32_t depth = 0; depth < step->depth; depth++)
		if (gx_bound(match, depth) != program->last[depth])
			return;
	range->begin =
		pivot->list == GX_NO_PIVOT
			? GX_MIN(GX_MAX(range->begin, least), range->end)
			: gx_lists_seek(&program->checks[step->first_check + pivot->list].lists, *range, least);
}

GX_INLINE GxKey
gx_choice_end(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match,
			  int end)
{
	return gx_vertex_id(&program->vertices, gx_bound(match, step->choice->ends[end]));
}

/* The interval of vertex numbers that a step may take. */
GX_INLINE GxRange
gx_join_interval(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match)
{
	GxRange interval = {0, program->vertices.count};

	if (step->depth == 0)
		interval = program->roots;

	gx_for_each_vertex(depth, step->above | step->same)
		interval.begin =
			GX_MAX(interval.begin, gx_bound(match, depth) + GX_HAS(step->above, depth));
	gx_for_each_vertex(depth, step->below | step->same)
		interval.end = GX_MIN(interval.end, gx_bound(match, depth) + !GX_HAS(step->below, depth));
	interval.end = GX_MAX(interval.end, interval.begin);
	return interval;
}

/* The entries of a check's list whose vertices lie in an interval. */
GX_INLINE GxRange
gx_check_open(const GxProgram *program, const GxCheck *check, const GxPartialMatch *match,
			  GxRange interval)
{
	GxRange range = gx_lists_range(&check->lists, gx_bound(match, check->source));

	if (interval.begin > 0)
		range.begin = gx_lists_seek(&check->lists, range, interval.begin);
	if (interval.end < program->vertices.count)
		range.end = gx_lists_seek(&check->lists, range, interval.end);
	return range;
}

/* Finds a step's lists for a partial match, and returns the shortest. */
GX_INLINE GxPivot
gx_join_open(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match)
{
	const GxCheck *checks = &program->checks[step->first_check];
	GxRange interval = gx_join_interval(program, step, match);
	GxPivot pivot = {interval, GX_NO_PIVOT};

	if (step->choice != NULL)
		pivot.range = gx_choice_open(step->choice, gx_choice_end(program, step, match, GX_SOURCE),
									 gx_choice_end(program, step, match, GX_TARGET));
	for (uint32_t list = 0; list < step->nlists && pivot.range.begin < pivot.range.end; list++)
	{
		GxRange range = gx_check_open(program, &checks[list], match, interval);

		if (list < match->nranges)
			match->ranges[list * match->stride] = range;
		if (list == 0 || range.end - range.begin < pivot.range.end - pivot.range.begin)
		{
			pivot.range = range;
			pivot.list = list;
		}
	}
	if (step->reserve >= 0)
		pivot.range.end -= GX_MIN((uint32_t) step->reserve, pivot.range.end - pivot.range.begin);
	else
		pivot.range.begin += GX_MIN((uint32_t) -step->reserve, pivot.range.end - pivot.range.begin);
	if (program->resumes)
		gx_resume(program, step, match, &pivot);
	return pivot;
}

GX_INLINE uint32_t
gx_join_candidate(const GxProgram *program, const GxJoinStep *step, uint32_t pivot, uint32_t entry)
{
	if (pivot == GX_NO_PIVOT)
		return entry;
	return gx_lists_entry(&program->checks[step->first_check + pivot].lists, entry);
}

GX_INLINE bool
gx_join_keys_agree(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match)
{
	GxKey key = gx_vertex_id(&program->vertices, match->candidate);

	gx_for_each_vertex(depth, step->after | step->before)
	{
		GxKey other = gx_vertex_id(&program->vertices, gx_bound(match, depth));

		if (key == other ? GX_HAS(step->strict, depth)
						 : GX_HAS(key < other ? step->after : step->before, depth))
			return false;
	}
	return true;
}

GX_INLINE bool
gx_join_admits_all(const GxJoinStep *step)
{
	return (step->wanted | step->apart | step->after | step->before) == 0 && !step->must_exist &&
		   step->choice == NULL;
}

/* The tests of a candidate that need no list. */
GX_INLINE bool
gx_join_admits(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match)
{
	if (step->choice != NULL)
		return gx_choice_admits(
			step->choice, match->candidate, gx_choice_end(program, step, match, GX_SOURCE),
			gx_choice_end(program, step, match, GX_TARGET), match->bound, match->stride);
	if (step->wanted != 0 && (program->masks[match->candidate] & step->wanted) != step->wanted)
		return false;
	gx_for_each_vertex(depth, step->apart)
		if (match->bound[depth * match->stride] == match->candidate)
			return false;
	if (step->must_exist &&
		!gx_vertex_exists(&program->presence, &program->vertices, match->candidate))
		return false;
	return (step->after | step->before) == 0 || gx_join_keys_agree(program, step, match);
}

/* Whether a candidate passes a step's checks from some check on, the pivot aside. */
GX_INLINE bool
gx_join_checks_pass(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match,
					uint32_t first, uint32_t pivot)
{
	for (uint32_t number = first; number < step->nchecks; number++)
	{
		const GxCheck *check = &program->checks[step->first_check + number];
		const GxRange *range =
			number < match->nranges ? &match->ranges[number * match->stride] : NULL;

		if (number != pivot &&
			!gx_check_passes(check, gx_bound(match, check->source), range, match->candidate))
			return false;
	}
	return true;
}

/* In how many ways rows stand behind a candidate. Its entry in a pivot saves a search. */
GX_INLINE GxTally
gx_join_multiplicity(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match,
					 uint32_t pivot, uint32_t entry)
{
	GxTally ways = 1;

	for (uint32_t number = 0; step->multiplies && number < step->nchecks; number++)
	{
		const GxCheck *check = &program->checks[step->first_check + number];

		if (!check->multiplies)
			continue;
		ways *= number == pivot
					? gx_lists_weight(&check->lists, entry, entry + 1)
					: gx_check_rows(check, gx_bound(match, check->source), match->candidate);
		ways = gx_tally_clamp(ways);
	}
	return ways;
}

/* The checks of a wedged step. */
enum
{
	GX_WEDGE_NEAR,	 /* from the ancestor to the leaf */
	GX_WEDGE_BACK,	 /* from the parent to the leaf */
	GX_WEDGE_ONWARD, /* from the leaf to the parent */
	GX_WEDGE_ENDS,	 /* the executor's: the end of each wedge from the ancestor, with repeats */
	GX_WEDGE_CHECKS
};

/* Whether a neighbour of a wedged step's ancestor can be the leaf. */
GX_INLINE bool
gx_wedge_allows(const GxProgram *program, const GxJoinStep *step, uint32_t start, uint32_t middle)
{
	return (step->above == 0 || middle > start) && (step->below == 0 || middle < start) &&
		   (step->wanted == 0 || (program->masks[middle] & step->wanted) == step->wanted);
}

GX_INLINE uint32_t
gx_wedges_between(const GxLists *ends, uint32_t start, uint32_t end)
{
	GxRange range;

	if (ends->repeats != NULL)
		return ends->repeats[end];
	range = gx_lists_range(ends, start);
	range.begin = gx_lists_seek(ends, range, end);
	return gx_lists_seek(ends, range, end + 1) - range.begin;
}

/* Whether an ancestor that a leaf must differ from is bound as an earlier one is. */
GX_INLINE bool
gx_bound_before(const GxJoinStep *step, const GxPartialMatch *match, uint32_t depth)
{
	gx_for_each_vertex(earlier, step->apart & GX_FIRST_VERTICES(depth))
		if (gx_bound(match, earlier) == gx_bound(match, depth))
			return true;
	return false;
}

/* The candidates of a leaf with two lists, from the wedges that join their sources. */
GX_INLINE uint32_t
gx_join_count_wedged(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match)
{
	const GxCheck *checks = &program->checks[step->first_check];
	uint32_t start = gx_bound(match, checks[GX_WEDGE_NEAR].source);
	uint32_t count = gx_wedges_between(&checks[GX_WEDGE_ENDS].lists, start, match->candidate);

	gx_for_each_vertex(depth, count > 0 ? step->apart : 0)
	{
		uint32_t vertex = gx_bound(match, depth);

		count -= gx_wedge_allows(program, step, start, vertex) &&
				 gx_check_passes(&checks[GX_WEDGE_NEAR], start, NULL, vertex) &&
				 gx_check_passes(&checks[GX_WEDGE_BACK], match->candidate, NULL, vertex) &&
				 !gx_bound_before(step, match, depth);
	}
	return count;
}

/* The candidates of a leaf with one list and no other check, from the list's length. */
GX_INLINE uint32_t
gx_join_count_listed(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match)
{
	const GxCheck *check = &program->checks[step->first_check];
	const GxLists *lists = &check->lists;
	uint32_t source = gx_bound(match, check->source);
	GxRange interval = gx_join_interval(program, step, match);
	GxRange range = gx_check_open(program, check, match, interval);
	uint32_t count = gx_lists_weight(lists, range.begin, range.end);

	gx_for_each_vertex(depth, count > 0 ? step->apart : 0)
	{
		uint32_t vertex = gx_bound(match, depth);
		uint32_t times = lists->rows_before == NULL && gx_lists_are_hubs(lists, source, vertex)
							 ? vertex >= interval.begin && vertex < interval.end &&
								   gx_lists_hub_bit(lists, source, vertex)
							 : gx_lists_count(lists, range, vertex);

		if (times > 0 && !gx_bound_before(step, match, depth))
			count -= times;
	}
	return count;
}

/* What a candidate that has passed is worth, before the children that are not direct. */
GX_INLINE GxTally
gx_join_worth(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match,
			  uint32_t pivot, uint32_t entry)
{
	GxTally worth = gx_join_multiplicity(program, step, match, pivot, entry);

	gx_for_each_child(child, program, step)
		if (child->direct && worth != 0)
		{
			uint32_t count = child->wedged ? gx_join_count_wedged(program, child, match)
										   : gx_join_count_listed(program, child, match);

			worth = gx_tally_multiply(worth, gx_tally_choose(count, child->copies));
		}
	return worth;
}

/* Packs the bindings of a remembered step's context into a number that is not 0. */
GX_INLINE uint64_t
gx_join_context_key(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match)
{
	int width = gx_bit_width(program->vertices.count);
	uint64_t key = 0;

	gx_for_each_vertex(depth, step->context)
		key = key << width | gx_bound(match, depth);
	return key + 1;
}

/* Where a key's search starts. A table with a slot for each possible key has no collisions. */
GX_INLINE uint32_t
gx_memo_home(uint64_t key, uint32_t slots)
{
	return key <= slots ? (uint32_t) key - 1 : (uint32_t) ((gx_mix(key) >> 32) * slots >> 32);
}

/* How many slots to give a remembered step's table, of at most some number. */
static inline uint32_t
gx_memo_slots(const GxProgram *program, const GxJoinStep *step, uint64_t most)
{
	double wanted = GX_MAX(8.0 * step->visits, 4096.0);

	if (gx_popcount(step->context) <= 1)
		wanted = GX_MIN(4 * wanted, program->vertices.count + 1.0);
	return (uint32_t) GX_MAX(GX_MIN(wanted, (double) GX_MIN(most, 1 << 30)), 16);
}

/* How a listing turns matches into rows. */
typedef struct GxOutput
{
	uint32_t ncolumns;
	const uint8_t *columns; /* the pattern vertex of each */
	GxPermutation depth_of; /* by pattern vertex */
	GxVertexSet choices;
	GxGroup group; /* trivial unless each match must become the first of its class */
} GxOutput;

/* Writes the ids of a whole match, given by depth. */
GX_INLINE void
gx_output_row(const GxOutput *output, const GxVertices *vertices, const uint32_t *bound,
			  GxKey *cells)
{
	GxKey ids[GX_PATTERN_MAX_VERTICES];
	GxPermutation sources;
	GxVertexSet second_side = 0;

	if (output->group.trivial)
	{
		for (uint32_t column = 0; column < output->ncolumns; column++)
		{
			int vertex = output->columns[column];
			uint32_t number = bound[output->depth_of[vertex]];

			cells[column] =
				GX_HAS(output->choices, vertex) ? number : gx_vertex_id(vertices, number);
		}
		return;
	}
	for (int vertex = 0; vertex < output->group.nvertices; vertex++)
	{
		uint32_t number = bound[output->depth_of[vertex]];

		ids[vertex] = gx_vertex_id(vertices, number);
		second_side |= (GxVertexSet) gx_vertex_side(vertices, number) << vertex;
	}
	gx_first_of_class(&output->group, ids, second_side, sources);
	for (uint32_t column = 0; column < output->ncolumns; column++)
		cells[column] = ids[sources[output->columns[column]]];
}

#endif
