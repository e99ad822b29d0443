/*
 * cursor.c
 *	  A CPU thread's state in a join, and its intersections.
 */
#include "core/graph/join/cursor.h"

#define MERGE_RATIO 6

/* About the time that the GPU takes over a small join, and over each hop of a long path. */
#define TENTATIVE_TIME (120 * GX_MICROSECOND)
#define HOP_TIME (2 * GX_MICROSECOND)

void
gx_join_cursor_init(GxJoinCursor *cursor, const GxRun *run, const GxProgram *program)
{
	bool paths = false;

	*cursor = (GxJoinCursor){.run = run, .program = *program};

	/* The slack keeps other threads' ranges out of these cache lines. */
	cursor->ranges = GX_NEW(GxRange, program->nchecks + 16);
	for (int i = 0; i < program->nsteps; i++)
		paths |= program->steps[i].has_paths;
	if (!paths)
		return;
	cursor->program.checks = GX_NEW(GxCheck, program->nchecks);
	memcpy(cursor->program.checks, program->checks, program->nchecks * sizeof(GxCheck));
	cursor->reaches = GX_NEW_ZERO(GxReach, program->nchecks);
}

void
gx_join_cursor_foresee(const GxJoinCursor *cursor, int64_t time)
{
	if (cursor->run->job->tentative &&
		gx_thread_time() + time - cursor->run->planned_at >
			TENTATIVE_TIME + cursor->run->merge_time + cursor->deepest * HOP_TIME)
		gx_run_give_way(cursor->run);
}

void
gx_join_cursor_pause(GxJoinCursor *cursor)
{
	cursor->work = 0;
	gx_check_cancel();
	gx_join_cursor_foresee(cursor, 0);
}

void
gx_join_cursor_finish(GxJoinCursor *cursor)
{
	for (int i = 0; cursor->run->steps != NULL && i < cursor->program.nsteps; i++)
	{
		cursor->run->steps[i].rows += cursor->rows[i];
		cursor->run->steps[i].ms += (double) cursor->effort[i];
	}
	gx_free(cursor->ranges);
	if (cursor->reaches == NULL)
		return;
	for (uint32_t i = 0; i < cursor->program.nchecks; i++)
	{
		gx_free(cursor->reaches[i].vertices);
		gx_free(cursor->reaches[i].repeats);
	}
	gx_free(cursor->reaches);
	gx_free(cursor->behind.vertices);
	gx_free(cursor->visited[0]);
	gx_free(cursor->visited[1]);
	gx_free(cursor->program.checks);
}

void
gx_join_share_time(const GxRun *run, const GxProgram *program, double ms)
{
	double effort = 1;

	for (int i = 0; run->steps != NULL && i < program->nsteps; i++)
		effort += run->steps[i].ms;
	for (int i = 0; run->steps != NULL && i < program->nsteps; i++)
		run->steps[i].ms *= ms / effort;
}

/* The first position whose entry is at least a vertex, found in strides that double. */
static inline uint32_t
gallop(const uint32_t *entries, uint32_t begin, uint32_t end, uint32_t vertex)
{
	uint32_t stride = 1;

	for (; stride <= end - begin && entries[begin + stride - 1] < vertex; stride *= 2)
		begin += stride;
	return gx_lower_bound(entries, begin, begin + GX_MIN(stride - 1, end - begin), vertex);
}

/* Keeps the vertices that a source's list holds, and moves its range past them. */
GX_HOT static uint32_t
keep_listed(const GxLists *lists, uint32_t source, GxRange *range, uint32_t *vertices,
			uint32_t count)
{
	const uint32_t *entries = gx_lists_array(lists, range->begin);
	GxLists square = *lists;
	uint32_t entry = range->begin;
	uint32_t end = range->end;
	uint32_t kept = 0;
	uint32_t next = 0;

	for (; next < count && gx_lists_are_hubs(&square, source, vertices[next]); next++)
	{
		uint32_t vertex = vertices[next];

		vertices[kept] = vertex;
		kept += gx_lists_hub_bit(&square, source, vertex);
	}

	if (next == count)
		return kept;
	if (next > 0)
		entry = gallop(entries, entry, end, vertices[next]);

	/* Merging has no branch to mispredict, so it beats searching unless the list is much longer. */
	bool merge = (end - entry) / MERGE_RATIO < count - next;

	while (next < count && entry < end)
	{
		uint32_t vertex = vertices[next];
		uint32_t listed;

		if (!merge && (entry = gallop(entries, entry, end, vertex)) == end)
			break;
		listed = entries[entry];
		vertices[kept] = vertex;
		kept += listed == vertex;
		next += listed >= vertex;
		entry += listed <= vertex;
	}
	range->begin = entry;
	return kept;
}

uint32_t
gx_count_listed(const GxLists *lists, uint32_t source, const uint32_t *vertices, uint32_t count)
{
	uint32_t kept[GX_CURSOR_CANDIDATES];
	GxRange range = gx_lists_range(lists, source);

	memcpy(kept, vertices, count * sizeof(*kept));
	return keep_listed(lists, source, &range, kept, count);
}

/* Takes every so many entries off the front of a range; with no entries, their numbers. */
static uint32_t
take_entries(const uint32_t *entries, GxRange *range, uint32_t stride, uint32_t *vertices)
{
	uint32_t count = GX_MIN(range->end - range->begin, GX_CURSOR_CANDIDATES);
	uint32_t entry = range->begin;

	if (entries != NULL && stride == 1)
	{
		memcpy(vertices, entries + entry, count * sizeof(*vertices));
		range->begin += count;
		return count;
	}
	for (count = 0; entry < range->end && count < GX_CURSOR_CANDIDATES; entry += stride)
		vertices[count++] = entries != NULL ? entries[entry] : entry;
	range->begin = entry;
	return count;
}

/* Drops the vertices that are bound at some depths. */
static uint32_t
drop_bound(const GxJoinCursor *cursor, GxVertexSet depths, uint32_t *vertices, uint32_t count)
{
	gx_for_each_vertex(depth, count > 0 ? depths : 0)
	{
		uint32_t bound = cursor->bound[depth];
		uint32_t place = 0;

		if (count == 0 || bound < vertices[0] || bound > vertices[count - 1])
			continue;
		for (uint32_t i = 0; i < count; i++)
			place += vertices[i] < bound;
		if (vertices[place] == bound)
			memmove(&vertices[place], &vertices[place + 1], (--count - place) * sizeof(*vertices));
	}
	return count;
}

GX_HOT uint32_t
gx_join_cursor_take(GxJoinCursor *cursor, const GxJoinStep *step, GxPartialMatch *match,
					GxPivot *pivot, uint32_t stride, uint32_t *vertices)
{
	const GxProgram *program = &cursor->program;
	const GxCheck *checks = &program->checks[step->first_check];
	const uint32_t *entries = pivot->list != GX_NO_PIVOT
								  ? gx_lists_array(&checks[pivot->list].lists, pivot->range.begin)
								  : NULL;
	uint32_t count = take_entries(entries, &pivot->range, stride, vertices);
	uint32_t kept = 0;

	cursor->effort[step - program->steps] += count;
	gx_join_cursor_spend(cursor, count);
	for (uint32_t list = 0; list < step->nlists; list++)
		if (list != pivot->list)
			count = keep_listed(&checks[list].lists, cursor->bound[checks[list].source],
								&match->ranges[list], vertices, count);
	if (step->nchecks == step->nlists && gx_join_admits_others(step))
		return drop_bound(cursor, step->apart, vertices, count);
	for (uint32_t i = 0; i < count; i++)
	{
		vertices[kept] = match->candidate = vertices[i];
		kept += gx_join_admits(program, step, match) &&
				gx_join_checks_pass(program, step, match, step->nlists, GX_NO_PIVOT);
	}
	return kept;
}
