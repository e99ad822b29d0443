/*
 * join_cursor.c
 *	  A CPU thread's state in a join, its intersections, and its search for the ends of paths.
 */
#include "core/graph/join_cursor.h"

#include <stdlib.h>

#define MERGE_RATIO 6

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
	cursor->visited = GX_NEW_ZERO(uint64_t, GX_BITMAP_WORDS(program->vertices.count));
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
	gx_free(cursor->visited);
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
static uint32_t
keep_listed(const GxLists *lists, uint32_t source, GxRange *range, uint32_t *vertices,
			uint32_t count)
{
	const uint32_t *entries = lists->neighbours;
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
gx_join_cursor_take(const GxJoinCursor *cursor, const GxJoinStep *step, GxPartialMatch *match,
					GxPivot *pivot, uint32_t stride, uint32_t *vertices)
{
	const GxProgram *program = &cursor->program;
	const GxCheck *checks = &program->checks[step->first_check];
	const uint32_t *entries =
		pivot->list != GX_NO_PIVOT ? checks[pivot->list].lists.neighbours : NULL;
	GxRange range = pivot->range;
	uint32_t count = 0;
	uint32_t kept = 0;

	for (; range.begin < range.end && count < GX_CURSOR_CANDIDATES; range.begin += stride)
		vertices[count++] = entries != NULL ? entries[range.begin] : range.begin;
	pivot->range = range;
	for (uint32_t list = 0; list < step->nlists; list++)
		if (list != pivot->list)
			count = keep_listed(&checks[list].lists, cursor->bound[checks[list].source],
								&match->ranges[list], vertices, count);
	if (step->nchecks == step->nlists && gx_join_admits_all(step))
		return count;
	for (uint32_t i = 0; i < count; i++)
	{
		vertices[kept] = match->candidate = vertices[i];
		kept += gx_join_admits(program, step, match) &&
				gx_join_checks_pass(program, step, match, step->nlists, GX_NO_PIVOT);
	}
	return kept;
}

static int
compare_vertices(const void *a, const void *b)
{
	uint32_t left = *(const uint32_t *) a;
	uint32_t right = *(const uint32_t *) b;

	return (left > right) - (left < right);
}

static void
unvisit(GxJoinCursor *cursor, const uint32_t *vertices, size_t count)
{
	for (size_t i = 0; i < count; i++)
		cursor->visited[vertices[i] / 64] = 0;
}

/* Appends the unvisited neighbours of the reached vertices from first on. Returns the new count. */
static size_t
hop(GxJoinCursor *cursor, GxReach *reach, const GxAdjacency *adjacency, size_t first, size_t count)
{
	size_t end = count;

	for (size_t i = first; i < end; i++)
	{
		uint32_t from = reach->vertices[i];

		if (i % 256 == 0)
			gx_check_cancel();
		if (count + gx_degree(adjacency, from) > reach->capacity)
		{
			reach->capacity = 2 * (count + gx_degree(adjacency, from));
			reach->vertices = gx_realloc(reach->vertices, reach->capacity * sizeof(uint32_t));
		}
		for (uint32_t entry = adjacency->offsets[from]; entry < adjacency->offsets[from + 1];
			 entry++)
		{
			uint32_t to = adjacency->neighbours[entry];

			if (!gx_bit_test(cursor->visited, to))
				reach->vertices[count++] = to;
			gx_bit_set(cursor->visited, to);
		}
	}
	return count;
}

/* Sorts the visited vertices, from their bitmap if they are many, and clears the bitmap. */
static void
sort_visited(GxJoinCursor *cursor, uint32_t *vertices, size_t count)
{
	size_t words = GX_BITMAP_WORDS(cursor->program.vertices.count);
	size_t next = 0;

	if (count * 64 < words)
		qsort(vertices, count, sizeof(uint32_t), compare_vertices);
	else
		for (size_t word = 0; word < words; word++)
			for (uint64_t bits = cursor->visited[word]; bits != 0; bits &= bits - 1)
				vertices[next++] = (uint32_t) (word * 64 + gx_lowest_bit(bits));
	unvisit(cursor, vertices, count);
}

/* Takes the least number of hops exactly, then searches breadth first from where they end. */
static uint32_t
follow(GxJoinCursor *cursor, GxReach *reach, int route)
{
	const GxEdgeRoute *path = &cursor->run->query.routes[route];
	const GxAdjacency *adjacency = cursor->run->adjacencies[route];
	size_t first = 0;
	size_t count = 1;

	reach->vertices[0] = reach->source;
	gx_bit_set(cursor->visited, reach->source);
	for (uint32_t hops = 0;
		 first < count && (hops < path->max_length || path->max_length == GX_PATH_UNBOUNDED);
		 hops++)
	{
		size_t before = count;

		if (hops < path->min_length)
			unvisit(cursor, reach->vertices, count);
		count = hop(cursor, reach, adjacency, first, count);
		if (hops < path->min_length)
		{
			count -= before;
			memmove(reach->vertices, reach->vertices + before, count * sizeof(uint32_t));
		}
		else
			first = before;
	}
	sort_visited(cursor, reach->vertices, count);
	return (uint32_t) count;
}

/* Tallies the ends of a wedged step's wedges, unless they start where the last ones did. */
static void
tally_wedges(GxJoinCursor *cursor, const GxJoinStep *step)
{
	const GxProgram *program = &cursor->program;
	GxCheck *checks = &program->checks[step->first_check];
	GxReach *reach = &cursor->reaches[step->first_check + GX_WEDGE_ENDS];
	const GxLists *near = &checks[GX_WEDGE_NEAR].lists;
	const GxLists *onward = &checks[GX_WEDGE_ONWARD].lists;
	uint32_t start = cursor->bound[checks[GX_WEDGE_NEAR].source];
	size_t count = reach->count;

	if (reach->repeats == NULL)
	{
		checks[GX_WEDGE_ENDS].lists.repeats = reach->repeats =
			GX_NEW_ZERO(uint32_t, program->vertices.count);
		reach->vertices = GX_NEW(uint32_t, program->vertices.count + 1);
	}
	else if (reach->source == start)
		return;
	while (count > 0)
		reach->repeats[reach->vertices[--count]] = 0;
	for (uint32_t entry = near->offsets[start]; entry < near->offsets[start + 1]; entry++)
	{
		uint32_t middle = near->neighbours[entry];
		GxRange ends = gx_lists_range(onward, middle);

		if (entry % 64 == 0)
			gx_check_cancel();
		if (!gx_wedge_allows(program, step, start, middle))
			continue;
		for (; ends.begin < ends.end; ends.begin++)
		{
			uint32_t end = reach->vertices[count] = onward->neighbours[ends.begin];

			count += reach->repeats[end]++ == 0;
		}
	}
	reach->source = start;
	reach->count = count;
}

void
gx_join_cursor_follow_paths(GxJoinCursor *cursor, const GxJoinStep *step)
{
	gx_for_each_child(child, &cursor->program, step)
		if (child->wedged)
			tally_wedges(cursor, child);
	for (uint32_t i = step->first_check; i < step->first_check + step->nchecks; i++)
	{
		GxCheck *check = &cursor->program.checks[i];
		GxReach *reach = &cursor->reaches[i];
		uint32_t entries;

		if (!check->path || (reach->capacity > 0 && reach->source == cursor->bound[check->source]))
			continue;
		if (reach->capacity == 0)
		{
			reach->capacity = 64;
			reach->vertices = GX_NEW(uint32_t, reach->capacity);
		}
		reach->source = cursor->bound[check->source];
		entries = follow(cursor, reach, check->route);
		check->lists = (GxLists){.neighbours = reach->vertices, .entries = entries};
	}
}
