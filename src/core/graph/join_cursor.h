/*
 * join_cursor.h
 *	  One thread's place in a join on the CPU: a partial match, and each step's open lists.
 */
#ifndef GX_GRAPH_JOIN_CURSOR_H
#define GX_GRAPH_JOIN_CURSOR_H

#include "core/graph/run.h"

/* The vertices that a path reaches from its last source. */
typedef struct GxReach
{
	uint32_t source;
	uint32_t *vertices;
	size_t capacity;
} GxReach;

typedef struct GxJoinCursor
{
	const GxRun *run;
	GxProgram program; /* with its own checks if there are paths */
	uint32_t bound[GX_PATTERN_MAX_VERTICES];
	GxRange *ranges;   /* by check */
	GxReach *reaches;  /* by check */
	uint64_t *visited; /* by vertex; all clear between searches */
	uint64_t work;	   /* since the last check for a cancel */
	uint64_t rows[GX_PATTERN_MAX_VERTICES];
	uint64_t effort[GX_PATTERN_MAX_VERTICES]; /* lists opened and candidates weighed */
} GxJoinCursor;

extern void gx_join_cursor_init(GxJoinCursor *cursor, const GxRun *run, const GxProgram *program);

/* Adds the cursor's share to the report on the steps, and frees its memory. */
extern void gx_join_cursor_finish(GxJoinCursor *cursor);

/* Turns the steps' effort, which finished cursors left as their time, into shares of the time. */
extern void gx_join_share_time(const GxRun *run, const GxProgram *program, double ms);

/* Makes the lists of a step's paths. */
extern void gx_join_cursor_follow_paths(GxJoinCursor *cursor, const GxJoinStep *step);

static inline GxPartialMatch
gx_join_cursor_match(GxJoinCursor *cursor, const GxJoinStep *step)
{
	return (GxPartialMatch){.bound = cursor->bound,
							.ranges = &cursor->ranges[step->first_check],
							.stride = 1,
							.nranges = step->nlists,
							.depth = step->depth};
}

/* Opens a step for the cursor's partial match. */
static inline GxPivot
gx_join_cursor_open(GxJoinCursor *cursor, const GxJoinStep *step, const GxPartialMatch *match)
{
	GxPivot pivot;
	uint64_t effort;

	if (step->has_paths)
		gx_join_cursor_follow_paths(cursor, step);
	pivot = gx_join_open(&cursor->program, step, match);
	effort = 4 + (uint64_t) (pivot.range.end - pivot.range.begin);
	cursor->effort[step - cursor->program.steps] += effort;
	cursor->work += effort;
	if (cursor->work > 16384)
	{
		cursor->work = 0;
		gx_check_cancel();
	}
	return pivot;
}

/* Moves a range's start up to a vertex, in strides that double. Returns whether it is there. */
static inline bool
gx_join_cursor_advance(const uint32_t *entries, GxRange *range, uint32_t vertex)
{
	uint32_t begin = range->begin;
	uint32_t stride = 1;

	if (begin < range->end && entries[begin] < vertex)
	{
		for (; stride < range->end - begin && entries[begin + stride] < vertex; stride *= 2)
			begin += stride;
		begin =
			gx_lower_bound(entries, begin + 1, begin + GX_MIN(stride, range->end - begin), vertex);
		range->begin = begin;
	}
	return begin < range->end && entries[begin] == vertex;
}

/* Whether an entry of the pivot extends the match. Entries must come in ascending order. */
static inline bool
gx_join_cursor_accepts(const GxJoinCursor *cursor, const GxJoinStep *step, GxPartialMatch *match,
					   uint32_t pivot, uint32_t entry)
{
	const GxProgram *program = &cursor->program;
	const GxCheck *checks = &program->checks[step->first_check];

	match->candidate = gx_join_candidate(program, step, pivot, entry);
	for (uint32_t list = 0; list < step->nlists; list++)
	{
		const GxLists *lists = &checks[list].lists;
		uint32_t source = cursor->bound[checks[list].source];

		if (list != pivot && !(gx_lists_are_hubs(lists, source, match->candidate)
								   ? gx_lists_hub_bit(lists, source, match->candidate)
								   : gx_join_cursor_advance(lists->neighbours, &match->ranges[list],
															match->candidate)))
			return false;
	}
	return gx_join_admits(program, step, match) &&
		   gx_join_checks_pass(program, step, match, step->nlists, pivot);
}

#endif
