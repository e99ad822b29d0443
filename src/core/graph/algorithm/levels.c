/*
 * levels.c
 *	  Breadth-first search on one CPU thread, whose cost follows the lists that it reads.
 *
 * Between two vertices it runs from both ends.
 * The side with fewer entries ahead makes the next step, until one touches the other. The forward
 * side then goes on through the backward side's levels alone. A route is read off at the end, so
 * a side keeps nothing but a bit and a place in a level for each vertex.
 */
#include "core/graph/algorithm/task.h"
#include "core/graph/csr/overlay.h"

/* A binary search of a list costs about as much as reading so many entries in a row. */
#define SEARCH_ENTRIES 32

/* A side's bits come in pages, since clearing one for each vertex would outlast most searches. */
#define PAGE_VERTICES 1024

typedef struct Side
{
	GxLists lists;
	const GxAdjacency *base; /* whose degrees stand for those of the lists */
	uint32_t *pages; /* each one's first word in seen. Those without a bit share the first */
	GxBuffer seen;
	GxBuffer vertices; /* uint32_t, level after level */
	GxBuffer levels;   /* GxRange: each one's part of those */
	uint32_t depth;	   /* the last level */
} Side;

static GxRange
level_of(const Side *side, uint32_t depth)
{
	return ((const GxRange *) side->levels.bytes)[depth];
}

static uint32_t
vertex_at(const Side *side, uint32_t place)
{
	return ((const uint32_t *) side->vertices.bytes)[place];
}

static uint32_t
vertex_count(const Side *side)
{
	return (uint32_t) (side->vertices.sink.size / sizeof(uint32_t));
}

static void
append(Side *side, uint32_t vertex)
{
	*(uint32_t *) gx_buffer_extend(&side->vertices, sizeof(uint32_t)) = vertex;
}

static uint32_t
add_page(Side *side)
{
	memset(gx_buffer_extend(&side->seen, PAGE_VERTICES / 8), 0, PAGE_VERTICES / 8);
	return (uint32_t) ((side->seen.sink.size - PAGE_VERTICES / 8) / sizeof(uint64_t));
}

static inline uint64_t *
word_of(const Side *side, uint32_t vertex)
{
	return (uint64_t *) side->seen.bytes + side->pages[vertex / PAGE_VERTICES] +
		   vertex % PAGE_VERTICES / 64;
}

static inline bool
has_seen(const Side *side, uint32_t vertex)
{
	return gx_bit_test(word_of(side, vertex), vertex % 64);
}

/* Returns whether the vertex is new. */
static inline bool
mark(Side *side, uint32_t vertex)
{
	bool is_new = !has_seen(side, vertex);

	if (side->pages[vertex / PAGE_VERTICES] == 0)
		side->pages[vertex / PAGE_VERTICES] = add_page(side);
	gx_bit_set(word_of(side, vertex), vertex % 64);
	return is_new;
}

static void
see(Side *side, GxRange places)
{
	for (uint32_t place = places.begin; place < places.end; place++)
		mark(side, vertex_at(side, place));
}

static void
unsee(Side *side, GxRange places)
{
	for (uint32_t place = places.begin; place < places.end; place++)
		*word_of(side, vertex_at(side, place)) &= ~((uint64_t) 1 << vertex_at(side, place) % 64);
}

/* The vertices that have been appended since the last level. */
static GxRange
newcomers(const Side *side)
{
	return (GxRange){level_of(side, side->depth).end, vertex_count(side)};
}

static void
close_level(Side *side)
{
	GxRange level = newcomers(side);

	gx_sink_write(&side->levels.sink, &level, sizeof(level));
	side->depth++;
}

/* Lays the snapshot's changes over the base's lists, if that can be done. */
static Side
open_side(GxAlgorithmTask *task, GxDirection direction, GxVertexList starts)
{
	GxCsr *csr = task->csr;
	const GxChanges *changes = gx_csr_has_changes(csr) ? gx_csr_changes(csr) : NULL;
	Side side = {.pages = GX_NEW_ZERO(uint32_t, GX_CEIL_DIV(csr->vertices.count, PAGE_VERTICES))};

	side.base = changes != NULL ? gx_csr_adjacency(gx_csr_base(csr), task->edges, direction)
								: gx_task_adjacency(task, direction);
	side.lists = gx_lists_of(side.base);
	if (changes != NULL)
	{
		side.lists.offsets = NULL;
		side.lists.overlay = gx_overlay_open(changes, side.base, task->edges, direction);
	}
	gx_buffer_init(&side.seen);
	add_page(&side);
	gx_buffer_init(&side.vertices);
	gx_buffer_init(&side.levels);
	gx_sink_write(&side.vertices.sink, starts.vertices, starts.count * sizeof(uint32_t));
	gx_sink_write(&side.levels.sink, &(GxRange){0, starts.count}, sizeof(GxRange));
	see(&side, level_of(&side, 0));
	return side;
}

/* About the entries of the last level's lists, each counted up to a cap; at least limit, if more.
 */
static uint64_t
entries_ahead(const Side *side, uint64_t cap, uint64_t limit)
{
	GxRange level = level_of(side, side->depth);
	uint64_t entries = level.end - level.begin;

	for (uint32_t place = level.begin; place < level.end && entries < limit; place++)
		if (vertex_at(side, place) < side->base->vertices)
			entries += GX_MIN(gx_degree(side->base, vertex_at(side, place)), cap);
	return entries;
}

static uint64_t
width_of(const Side *side)
{
	return level_of(side, side->depth).end - level_of(side, side->depth).begin;
}

/* Appends the neighbours of the last level that the side has not seen, but only the other's. */
GX_HOT static void
enter(Side *side, const Side *other)
{
	GxRange level = level_of(side, side->depth);

	for (uint32_t place = level.begin; place < level.end; place++)
	{
		GxRange range = gx_lists_range(&side->lists, vertex_at(side, place));
		const uint32_t *entries = gx_lists_array(&side->lists, range.begin);

		for (uint32_t entry = range.begin; entry < range.end; entry++)
			if (has_seen(other, entries[entry]) && mark(side, entries[entry]))
				append(side, entries[entry]);
	}
}

/* Makes the next level. Returns false, and makes none, as soon as it would touch any other side. */
GX_HOT static bool
spread(Side *side, const Side *other)
{
	GxRange level = level_of(side, side->depth);

	for (uint32_t place = level.begin; place < level.end; place++)
	{
		GxRange range = gx_lists_range(&side->lists, vertex_at(side, place));
		const uint32_t *entries = gx_lists_array(&side->lists, range.begin);
		uint32_t *next =
			gx_buffer_extend(&side->vertices, (range.end - range.begin) * sizeof(uint32_t));

		for (; range.begin < range.end && (other == NULL || !has_seen(other, entries[range.begin]));
			 range.begin++)
		{
			uint32_t vertex = *next = entries[range.begin];

			next += mark(side, vertex);
		}
		side->vertices.sink.size = (uint8_t *) next - side->vertices.bytes;
		if (range.begin < range.end)
		{
			unsee(side, newcomers(side));
			side->vertices.sink.size = level.end * sizeof(uint32_t);
			return false;
		}
		if (place % 1024 == 0)
			gx_check_cancel();
	}
	close_level(side);
	return true;
}

/*
 * Finds a vertex of the forward side's last level with an edge to some vertex: the one with the
 * smallest id if a task is given, or else any. Only that level can have such a vertex.
 */
static uint32_t
find_parent(const GxAlgorithmTask *task, const Side *forward, const Side *backward, uint32_t vertex)
{
	GxRange range = gx_lists_range(&backward->lists, vertex);
	bool searches = width_of(forward) * SEARCH_ENTRIES < range.end - range.begin;
	GxRange tried = searches ? level_of(forward, forward->depth) : range;
	uint32_t parent = GX_NO_VERTEX;

	for (uint32_t i = tried.begin; i < tried.end && (task != NULL || parent == GX_NO_VERTEX); i++)
	{
		uint32_t other = searches ? vertex_at(forward, i) : gx_lists_entry(&backward->lists, i);

		if ((searches ? gx_lists_find(&backward->lists, range, other) != GX_NO_ENTRY
					  : has_seen(forward, other)) &&
			(parent == GX_NO_VERTEX || gx_task_id_before(task, other, parent)))
			parent = other;
	}
	return parent;
}

/* What it costs to find a parent for each vertex of the backward side's last level. */
static uint64_t
cost_of_probes(const Side *forward, const Side *backward, uint64_t limit)
{
	return entries_ahead(backward, width_of(forward) * SEARCH_ENTRIES, limit);
}

/* Moves the forward side into the backward side's last level. Returns false if no edge leads there.
 */
static bool
cross(Side *forward, Side *backward)
{
	GxRange level = level_of(backward, backward->depth);
	uint64_t probes = cost_of_probes(forward, backward, UINT64_MAX);

	if (entries_ahead(forward, UINT64_MAX, probes) < probes)
		enter(forward, backward);
	else
		for (uint32_t place = level.begin; place < level.end; place++)
			if (find_parent(NULL, forward, backward, vertex_at(backward, place)) != GX_NO_VERTEX)
				append(forward, vertex_at(backward, place));
	if (newcomers(forward).begin == newcomers(forward).end)
		return false;
	see(forward, newcomers(forward));
	close_level(forward);
	unsee(backward, level);
	backward->depth--;
	return true;
}

/* Spreads both sides until the forward one has crossed over. Returns false if it cannot. */
static bool
meet(Side *forward, Side *backward, uint32_t most_steps)
{
	while (forward->depth + backward->depth < most_steps && width_of(forward) > 0 &&
		   width_of(backward) > 0)
	{
		Side *narrow = width_of(forward) <= width_of(backward) ? forward : backward;
		Side *wide = narrow == forward ? backward : forward;
		uint64_t entries = entries_ahead(narrow, UINT64_MAX, UINT64_MAX);
		uint64_t others = entries_ahead(wide, UINT64_MAX, entries);
		Side *side = entries <= others ? narrow : wide;

		/* A few hubs are sooner found to be adjacent by searching their lists. */
		if (width_of(forward) * width_of(backward) * SEARCH_ENTRIES < GX_MIN(entries, others) &&
			cross(forward, backward))
			return true;
		if (!spread(side, side == forward ? backward : forward))
			return cross(forward, backward);
	}
	return false;
}

GxResults
gx_search_pair(GxAlgorithmTask *task, uint32_t source, uint32_t target)
{
	Side forward = open_side(task, task->forward, (GxVertexList){&source, 1});
	Side backward = open_side(task, task->backward, (GxVertexList){&target, 1});
	uint32_t *vertices;
	uint32_t *steps;
	uint32_t last;

	if (source != target && !meet(&forward, &backward, task->algorithm->rounds))
		return (GxResults){0};
	while (!has_seen(&forward, target))
		cross(&forward, &backward);
	last = forward.depth;
	vertices = GX_NEW(uint32_t, last + 1);
	steps = GX_NEW(uint32_t, last + 1);
	for (vertices[last] = target; forward.depth > 0;)
	{
		unsee(&forward, level_of(&forward, forward.depth--));
		vertices[forward.depth] =
			find_parent(task, &forward, &backward, vertices[forward.depth + 1]);
	}
	for (uint32_t step = 0; step <= last; step++)
		steps[step] =
			gx_routes_add(&task->routes, vertices[step], step > 0 ? step - 1 : GX_NO_LINK);
	return (GxResults){last + 1, vertices, steps, .chosen = &steps[last], .nchosen = 1};
}

/* The vertices of the levels from some depth on, with their steps. */
static GxResults
results_from(const Side *side, uint32_t depth)
{
	uint32_t first = depth <= side->depth ? level_of(side, depth).begin : vertex_count(side);
	uint32_t *steps = GX_NEW(uint32_t, vertex_count(side) - first);

	for (; depth <= side->depth; depth++)
		for (uint32_t place = level_of(side, depth).begin; place < level_of(side, depth).end;
			 place++)
			steps[place - first] = depth;
	return (GxResults){vertex_count(side) - first, (const uint32_t *) side->vertices.bytes + first,
					   steps};
}

bool
gx_search_nearby(GxAlgorithmTask *task, GxResults *results)
{
	const GxAlgorithm *algorithm = task->algorithm;
	const GxJob *job = task->csr->job;
	Side side = open_side(task, task->forward, gx_task_find(task, algorithm->sources));
	uint32_t most_steps = algorithm->rounds;
	uint64_t widest = gx_graph_tuning.serial_entries;

	if (algorithm->kind == GX_ALGORITHM_HOP)
		unsee(&side, level_of(&side, 0));
	while (side.depth < most_steps && width_of(&side) > 0)
	{
		if (entries_ahead(&side, UINT64_MAX, widest + 1) > widest)
		{
			if (job->tentative)
				gx_fail(GX_ERROR_SLOW, "the search is too wide for a CPU");
			return false;
		}
		spread(&side, NULL);
	}

	/* Only paths include their source. */
	*results = results_from(&side, algorithm->kind != GX_ALGORITHM_PATHS);
	return true;
}
