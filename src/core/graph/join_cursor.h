/*
 * join_cursor.h
 *	  One thread's place in a join on the CPU: a partial match, and each step's open lists.
 */
#ifndef GX_GRAPH_JOIN_CURSOR_H
#define GX_GRAPH_JOIN_CURSOR_H

#include "core/graph/run.h"

/* The vertices that a path or wedges reach from their last source. */
typedef struct GxReach
{
	uint32_t source;
	uint32_t *vertices;
	size_t capacity;

	/* For wedges: by vertex, and how many vertices have any. */
	uint32_t *repeats;
	size_t count;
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

/* Makes the lists of a step's paths, and of its children's wedges. */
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

#define GX_CURSOR_CANDIDATES 128

/*
 * Takes every so many entries off the front of a pivot, up to GX_CURSOR_CANDIDATES of them. Writes
 * the vertices that extend the match in ascending order, and returns their number.
 */
extern uint32_t gx_join_cursor_take(const GxJoinCursor *cursor, const GxJoinStep *step,
									GxPartialMatch *match, GxPivot *pivot, uint32_t stride,
									uint32_t *vertices);

#endif
