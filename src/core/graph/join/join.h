/*
 * join.h
 *	  A join as the executors see it, and what they do for one partial match and one candidate.
 *
 * A program has a step for each node of a term's tree. A step extends a partial match by one
 * vertex. It opens the match, which finds the lists that must all hold the vertex and picks the
 * shortest as the pivot; then it weighs each of the pivot's entries. Only the scheduling of those
 * two differs between the devices.
 */
#ifndef GX_CORE_GRAPH_JOIN_JOIN_H
#define GX_CORE_GRAPH_JOIN_JOIN_H

#include "core/graph/csr/lists.h"
#include "core/graph/join/tally.h"
#include "core/graph/plan/symmetry.h"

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
	uint8_t first_wedged; /* of its children; 0 if none is */
	bool direct;		  /* a leaf that its parent counts, without reading a list through */
	bool wedged;		  /* a direct one with two lists */
	bool shallow;		  /* all its children are direct */
	bool memoized;
	bool must_exist;
	bool has_paths; /* or wedged children */
	bool multiplies;
	uint32_t wanted; /* bits of the filters' masks */
	GxVertexSet context;
	GxVertexSet apart;	 /* the candidate must differ from these */
	GxVertexSet listed;	 /* those of them that are sure to be in a direct leaf's list */
	GxVertexSet above;	 /* by number, or equal */
	GxVertexSet below;	 /* likewise */
	GxVertexSet unequal; /* of those two, not equal */
	GxVertexSet after;	 /* by key, or equal */
	GxVertexSet before;	 /* likewise */
	GxVertexSet strict;	 /* of those two, not equal */
	uint32_t longest;	 /* a bound on the pivot's length */
	float visits;		 /* estimated */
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
	GxVertexSet rivals; /* gx_join_rivals, if the candidate is to be weighed */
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
	/* The last step skips the match that was given. The others may have more below it. */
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

/* The interval of vertex numbers that a step may take. */
GX_INLINE GxRange
gx_join_interval(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match)
{
	GxRange interval = {0, program->vertices.count};

	if (step->depth == 0)
		interval = program->roots;

	gx_for_each_vertex(depth, step->above)
		interval.begin =
			GX_MAX(interval.begin, gx_bound(match, depth) + GX_HAS(step->unequal, depth));
	gx_for_each_vertex(depth, step->below)
		interval.end = GX_MIN(interval.end, gx_bound(match, depth) + !GX_HAS(step->unequal, depth));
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

	/* Twins that are still to come need candidates beyond this one; see GxNode. */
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

		/* Equal keys fail a strict comparison, and unequal ones the comparison that they break. */
		if (key == other ? GX_HAS(step->strict, depth)
						 : GX_HAS(key < other ? step->after : step->before, depth))
			return false;
	}
	return true;
}

/* Whether a step admits every candidate that it need not differ from. */
GX_INLINE bool
gx_join_admits_others(const GxJoinStep *step)
{
	return (step->wanted | step->after | step->before) == 0 && !step->must_exist;
}

/* The tests of a candidate that need no list. */
GX_INLINE bool
gx_join_admits(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match)
{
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

/* The only vertex that a path need reach, if one is known for each source. */
typedef struct GxGoal
{
	const uint32_t *vertex;
	bool returns; /* it is the source */
} GxGoal;

static inline GxGoal
gx_path_goal(const GxJoinStep *step, const GxCheck *checks, const GxCheck *path)
{
	const GxCheck *first = &checks[step->first_check];
	GxGoal goal = {NULL, GX_HAS(step->above & step->below, path->source)};

	/* A list with no route is a bind or a label, and this one has a single vertex. */
	if (step->nlists > 0 && first->route < 0 && first->lists.entries == 1)
		goal.vertex = first->lists.neighbours;
	return goal;
}

GX_INLINE bool
gx_goal_is_set(GxGoal goal)
{
	return goal.returns || goal.vertex != NULL;
}

GX_INLINE uint32_t
gx_goal_of(GxGoal goal, uint32_t source)
{
	return goal.returns ? source : *goal.vertex;
}

/* Packs the bindings of a memoized step's context into a number that is not 0. */
GX_INLINE uint64_t
gx_join_context_key(const GxProgram *program, const GxJoinStep *step, const GxPartialMatch *match)
{
	int width = gx_bit_width(program->vertices.count);
	uint64_t key = 0;

	GX_ASSERT(gx_popcount(step->context) * width <= 63);
	gx_for_each_vertex(depth, step->context)
		key = key << width | gx_bound(match, depth);
	return key + 1;
}

/*
 * The slot that a key tries at some attempt. Keys that differ only in their last vertex lie
 * together, so a table with a slot for each possible key has no collisions.
 */
GX_INLINE uint32_t
gx_memo_slot(const GxProgram *program, uint64_t key, uint32_t attempt, uint32_t slots)
{
	int width = gx_bit_width(program->vertices.count);
	uint64_t earlier = (key - 1) >> width;
	uint32_t last = (uint32_t) (key - 1 - (earlier << width));
	uint64_t seed = earlier * 4 + attempt;

	return ((uint32_t) (seed == 0 ? 0 : (gx_mix(seed) >> 32) * slots >> 32) + last) % slots;
}

/* How many slots to give a memoized step's table, of at most some number. */
static inline uint32_t
gx_memo_slots(const GxProgram *program, const GxJoinStep *step, uint64_t most)
{
	double wanted = GX_MAX(8.0 * step->visits, 4096.0);

	if (gx_popcount(step->context) <= 1)
		wanted = GX_MIN(4 * wanted, program->vertices.count + 1.0);
	return (uint32_t) GX_MAX(GX_MIN(wanted, (double) GX_MIN(most, 1 << 30)), 16);
}

#endif
