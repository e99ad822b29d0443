/*
 * cursor.h
 *	  One thread's place in a join on the CPU: a partial match, and each step's open lists.
 */
#ifndef GX_CORE_GRAPH_JOIN_CURSOR_H
#define GX_CORE_GRAPH_JOIN_CURSOR_H

#include "core/graph/join/executor.h"

/* The vertices that a path or wedges reach from their last source. */
typedef struct GxReach
{
	uint32_t source;
	uint32_t *vertices;
	size_t count;
	size_t capacity;
	uint32_t *repeats; /* for wedges, by vertex */
} GxReach;

typedef struct GxJoinCursor
{
	const GxRun *run;
	GxProgram program; /* with its own checks if there are paths */
	uint32_t bound[GX_PATTERN_MAX_VERTICES];
	GxRange *ranges;	  /* by check */
	GxReach *reaches;	  /* by check */
	GxReach behind;		  /* of a search from a path's goal */
	uint64_t *visited[2]; /* by vertex, forward and backward; all clear between searches */
	uint64_t work;		  /* since the last pause */
	uint32_t deepest;	  /* the most hops that a path has made */
	uint64_t rows[GX_PATTERN_MAX_VERTICES];
	uint64_t effort[GX_PATTERN_MAX_VERTICES]; /* lists opened and candidates weighed */
} GxJoinCursor;

extern void gx_join_cursor_init(GxJoinCursor *cursor, const GxRun *run, const GxProgram *program);

/* Adds the cursor's share to the report on the steps, and frees its memory. */
extern void gx_join_cursor_finish(GxJoinCursor *cursor);

/* Turns the steps' effort, which finished cursors left as their time, into shares of the time. */
extern void gx_join_share_time(const GxRun *run, const GxProgram *program, double ms);

/* Lets the GPU take over now if it would after some more nanoseconds of work. */
extern void gx_join_cursor_foresee(const GxJoinCursor *cursor, int64_t time);

/* Checks for a cancel, and whether the GPU should take over. */
extern void gx_join_cursor_pause(GxJoinCursor *cursor);

/* Effort is counted in candidates. */
#define GX_OPEN_EFFORT 8
#define GX_PAUSE_EFFORT 4096

static inline void
gx_join_cursor_spend(GxJoinCursor *cursor, uint64_t effort)
{
	cursor->work += effort;
	if (cursor->work > GX_PAUSE_EFFORT)
		gx_join_cursor_pause(cursor);
}

/* reach.c: makes the lists of a step's paths, and of its children's wedges. */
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
	if (step->has_paths)
		gx_join_cursor_follow_paths(cursor, step);
	cursor->effort[step - cursor->program.steps] += GX_OPEN_EFFORT;
	gx_join_cursor_spend(cursor, GX_OPEN_EFFORT);
	return gx_join_open(&cursor->program, step, match);
}

#define GX_CURSOR_CANDIDATES 128

/* How many of up to so many ascending vertices a source's list holds. */
extern uint32_t gx_count_listed(const GxLists *lists, uint32_t source, const uint32_t *vertices,
								uint32_t count);

/*
 * Takes every so many entries off the front of a pivot, up to GX_CURSOR_CANDIDATES of them. Writes
 * the vertices that extend the match in ascending order, and returns their number.
 */
extern uint32_t gx_join_cursor_take(GxJoinCursor *cursor, const GxJoinStep *step,
									GxPartialMatch *match, GxPivot *pivot, uint32_t stride,
									uint32_t *vertices);

#endif
