/*
 * reach.c
 *	  Finds where the paths and the wedges from one source end, on one CPU thread.
 *
 * A path takes its least number of hops exactly, and then spreads breadth first. Where it need
 * reach only one vertex, a second search comes to meet it, and the narrower one makes each hop.
 */
#include "core/graph/join/cursor.h"

/* A narrower hop is made without a look at what it will cost. */
#define FORESEEN_WIDTH 4

/* A search from one end of a path. Its next hop starts from the vertices from first on. */
typedef struct Side
{
	const GxLists *lists;
	GxReach *reach;
	uint64_t *visited;
	size_t first;
	size_t count;
} Side;

static void
reserve(GxReach *reach, size_t count)
{
	if (count <= reach->capacity)
		return;
	reach->capacity = 2 * count + 64;
	reach->vertices = gx_realloc(reach->vertices, reach->capacity * sizeof(uint32_t));
}

static Side
start_side(GxJoinCursor *cursor, bool backward, GxReach *reach, int route, uint32_t vertex)
{
	if (cursor->visited[backward] == NULL)
		cursor->visited[backward] =
			GX_NEW_ZERO(uint64_t, GX_BITMAP_WORDS(cursor->program.vertices.count));
	reserve(reach, 1);
	reach->vertices[0] = vertex;
	gx_bit_set(cursor->visited[backward], vertex);
	return (Side){&cursor->run->lists[route], reach, cursor->visited[backward], 0, 1};
}

static void
unvisit(const Side *side)
{
	for (size_t i = 0; i < side->count; i++)
		side->visited[side->reach->vertices[i] / 64] = 0;
}

/* Appends the unvisited neighbours of one vertex. */
static inline void
visit_neighbours(GxJoinCursor *cursor, Side *side, const GxLists *lists, uint32_t from)
{
	GxRange range = gx_lists_range(lists, from);
	const uint32_t *entries = gx_lists_array(lists, range.begin) + range.begin;
	uint32_t degree = range.end - range.begin;
	uint64_t *visited = side->visited;
	uint32_t *next;

	gx_join_cursor_spend(cursor, 2 + degree / 2);
	reserve(side->reach, side->count + degree);
	next = side->reach->vertices + side->count;
	for (uint32_t i = 0; i < degree; i++)
		if (!gx_bit_test(visited, entries[i]))
			gx_bit_set(visited, *next++ = entries[i]);
	side->count = next - side->reach->vertices;
}

/* Makes one hop. An exact one keeps only the vertices that it reaches itself. */
static void
hop(GxJoinCursor *cursor, Side *side, bool exact)
{
	GxLists plain = {.offsets = side->lists->offsets, .neighbours = side->lists->neighbours};
	size_t before = side->count;

	if (exact)
		unvisit(side);

	/* Plain lists get a loop of their own, without the tests for an overlay. */
	if (plain.offsets != NULL)
		for (size_t i = side->first; i < before; i++)
			visit_neighbours(cursor, side, &plain, side->reach->vertices[i]);
	else
		for (size_t i = side->first; i < before; i++)
			visit_neighbours(cursor, side, side->lists, side->reach->vertices[i]);
	side->first = exact ? 0 : before;
	if (exact)
	{
		side->count -= before;
		memmove(side->reach->vertices, side->reach->vertices + before,
				side->count * sizeof(uint32_t));
	}
}

static bool
may_hop(const GxEdgeRoute *path, uint32_t hops)
{
	return hops < path->max_length || path->max_length == GX_PATH_UNBOUNDED;
}

static inline bool
vertex_before(const void *one, const void *other, const void *arg)
{
	return *(const uint32_t *) one < *(const uint32_t *) other;
}

/* Sorts the visited vertices, from their bitmap if they are many. */
static void
sort_visited(const Side *side, uint32_t vertices)
{
	size_t words = GX_BITMAP_WORDS(vertices);
	uint32_t *next = side->reach->vertices;

	if (side->count * 64 < words)
		gx_merge_sort(GX_ITEMS(uint32_t, vertex_before, NULL), next, (uint32_t) side->count);
	else
		for (size_t word = 0; word < words; word++)
			for (uint64_t bits = side->visited[word]; bits != 0; bits &= bits - 1)
				*next++ = (uint32_t) (word * 64 + gx_lowest_bit(bits));
}

/* About the entries that the next hop reads. Each takes a nanosecond at least. */
static int64_t
entries_ahead(const Side *side, const GxAdjacency *adjacency)
{
	int64_t entries = 0;

	for (size_t i = side->first; i < side->count; i++)
		if (side->reach->vertices[i] < adjacency->vertices)
			entries += gx_degree(adjacency, side->reach->vertices[i]);
	return entries;
}

/* Lists all the ends of a path. */
static size_t
spread(GxJoinCursor *cursor, GxReach *reach, int route)
{
	const GxEdgeRoute *path = &cursor->run->query.routes[route];
	Side side = start_side(cursor, false, reach, route, reach->source);

	for (uint32_t hops = 0; side.first < side.count && may_hop(path, hops); hops++)
	{
		cursor->deepest = GX_MAX(cursor->deepest, hops);
		if (cursor->run->job->tentative && side.count - side.first > FORESEEN_WIDTH)
			gx_join_cursor_foresee(cursor, entries_ahead(&side, cursor->run->adjacencies[route]));
		hop(cursor, &side, hops < path->min_length);
	}
	sort_visited(&side, cursor->program.vertices.count);
	unvisit(&side);
	return side.count;
}

static bool
meets(const Side *side, const Side *other)
{
	for (size_t i = side->first; i < side->count; i++)
		if (gx_bit_test(other->visited, side->reach->vertices[i]))
			return true;
	return false;
}

/* Lists a goal if a path ends there. */
static size_t
seek(GxJoinCursor *cursor, GxReach *reach, int route, uint32_t goal)
{
	const GxEdgeRoute *path = &cursor->run->query.routes[route];
	Side sides[2] = {start_side(cursor, false, reach, route, reach->source),
					 start_side(cursor, true, &cursor->behind, path->reverse, goal)};
	bool met = path->min_length == 0 && goal == reach->source;

	for (uint32_t hops = 0; !met && may_hop(path, hops); hops++)
	{
		int turn = sides[1].count - sides[1].first < sides[0].count - sides[0].first;

		if (sides[turn].first == sides[turn].count)
			break;
		cursor->deepest = GX_MAX(cursor->deepest, hops);
		hop(cursor, &sides[turn], hops < path->min_length);
		met = hops + 1 >= path->min_length && meets(&sides[turn], &sides[!turn]);
	}
	unvisit(&sides[0]);
	unvisit(&sides[1]);
	reach->vertices[0] = goal;
	return met;
}

/* Gives a check the list of its path, which is kept while the source stays the same. */
static void
follow_path(GxJoinCursor *cursor, const GxJoinStep *step, uint32_t number)
{
	GxCheck *check = &cursor->program.checks[number];
	GxReach *reach = &cursor->reaches[number];

	if (reach->vertices == NULL || reach->source != cursor->bound[check->source])
	{
		GxGoal goal = gx_path_goal(step, cursor->program.checks, check);
		int reverse = cursor->run->query.routes[check->route].reverse;

		reach->source = cursor->bound[check->source];
		reach->count = gx_goal_is_set(goal) && gx_run_reads(cursor->run, reverse)
						   ? seek(cursor, reach, check->route, gx_goal_of(goal, reach->source))
						   : spread(cursor, reach, check->route);
	}
	check->lists = (GxLists){.neighbours = reach->vertices, .entries = (uint32_t) reach->count};
}

/* Replaces a check's tally by that of the wedges along it, from the middles that a step allows. */
static void
tally_wedges(GxJoinCursor *cursor, const GxJoinStep *step, uint32_t check, uint32_t start,
			 const GxReach *middles)
{
	const GxLists *onward = &cursor->program.checks[check].lists;
	GxReach *reach = &cursor->reaches[check];
	uint32_t vertices = cursor->program.vertices.count;
	uint32_t *next;

	if (reach->repeats == NULL)
		*reach = (GxReach){.vertices = GX_NEW(uint32_t, vertices + 1),
						   .repeats = GX_NEW_ZERO(uint32_t, vertices)};
	for (next = reach->vertices + reach->count; next > reach->vertices;)
		reach->repeats[*--next] = 0;
	for (size_t i = 0; i < middles->count; i++)
	{
		uint32_t middle = middles->vertices[i];
		uint32_t weight = middles->repeats != NULL ? middles->repeats[middle] : 1;
		uint32_t *repeats = reach->repeats;
		GxRange ends = gx_lists_range(onward, middle);
		const uint32_t *entries = gx_lists_array(onward, ends.begin);

		if (!gx_wedge_allows(step, cursor->program.masks, start, middle))
			continue;
		gx_join_cursor_spend(cursor, 2 + (ends.end - ends.begin) / 2);
		for (; ends.begin < ends.end; ends.begin++)
		{
			uint32_t end = *next = entries[ends.begin];

			next += (repeats[end] += weight) == weight;
		}
	}
	reach->source = start;
	reach->count = next - reach->vertices;
}

/* Gives a wedged leaf the table of its wedges, which is kept while their start stays the same. */
static void
follow_wedges(GxJoinCursor *cursor, const GxJoinStep *leaf)
{
	GxCheck *checks = &cursor->program.checks[leaf->first_check];
	GxReach *reaches = &cursor->reaches[leaf->first_check];
	uint32_t start = cursor->bound[checks[GX_WEDGE_NEAR].source];

	if (reaches[GX_WEDGE_ONWARD].repeats == NULL || reaches[GX_WEDGE_ONWARD].source != start)
	{
		const GxLists *near = &checks[GX_WEDGE_NEAR].lists;
		GxRange range = gx_lists_range(near, start);
		GxReach middles = {.vertices = (uint32_t *) gx_lists_array(near, range.begin) + range.begin,
						   .count = range.end - range.begin};

		if (gx_wedges_are_long(&cursor->program, leaf))
		{
			tally_wedges(cursor, leaf + 1, leaf->first_check + GX_WEDGE_ACROSS, start, &middles);
			middles = reaches[GX_WEDGE_ACROSS];
		}
		tally_wedges(cursor, leaf, leaf->first_check + GX_WEDGE_ONWARD, start, &middles);
	}
	checks[GX_WEDGE_ENDS].lists = (GxLists){.neighbours = reaches[GX_WEDGE_ONWARD].repeats,
											.entries = cursor->program.vertices.count};
}

void
gx_join_cursor_follow_paths(GxJoinCursor *cursor, const GxJoinStep *step)
{
	gx_for_each_child(child, &cursor->program, step)
		if (child->wedged)
			follow_wedges(cursor, child);
	for (uint32_t i = step->first_check; i < step->first_check + step->nchecks; i++)
		if (cursor->program.checks[i].path)
			follow_path(cursor, step, i);
}
