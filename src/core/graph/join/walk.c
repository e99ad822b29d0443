/*
 * walk.c
 *	  Backtracks over ids, reading each vertex's rows when it first needs them.
 */
#include "core/graph/join/walk.h"

#include "core/graph/join/tally.h"
#include "core/graph/plan/symmetry.h"

#define CACHED_LISTS 64

/* What one read of a vertex's rows takes from the budget, beside the rows. */
#define READ_COST 32

/* Ids in ascending order, each once for every row. */
typedef struct Ids
{
	GxKey *keys;
	uint32_t count;
} Ids;

typedef struct CachedList
{
	GxKey source;
	Ids ids;
	int route; /* plus 1; 0 if empty */
} CachedList;

/* Where a vertex's candidates come from. */
typedef struct Stage
{
	int vertex;
	GxVertexSet known;		  /* it and the earlier ones */
	const GxVertexTest *bind; /* or else */
	const GxLink *link;
	bool checked;  /* there are other tests or links to check */
	bool leads_on; /* a link starts at the vertex, so that its rows will be read */
} Stage;

typedef struct Walk
{
	GxPatternQuery query;
	GxWalkSource *source;
	int64_t budget;
	GxVertexSet pinned; /* bound to one id */
	Stage stages[GX_PATTERN_MAX_VERTICES];
	GxKey ids[GX_PATTERN_MAX_VERTICES]; /* by vertex */
	CachedList cache[CACHED_LISTS];

	GxTally count;
	GxBuffer *reply; /* NULL for a count */
	GxBuffer weights;
	bool weighted;
} Walk;

static bool
has_label(const GxEdgeSet *edges, GxKey label)
{
	uint32_t place = gx_lower_bound_key(edges->labels, 0, edges->nlabels, label);

	return edges->nlabels == 0 || (place < edges->nlabels && edges->labels[place] == label);
}

/* Gives up at once if so many reads would exceed the budget. */
static void
expect_reads(Walk *walk, uint32_t reads)
{
	if ((int64_t) reads * READ_COST > walk->budget)
		walk->budget = -1;
}

/* Appends where a vertex's rows on a route lead. A row of labels leads back to its vertex. */
static void
append_targets(Walk *walk, const GxEdgeRoute *route, GxKey id, Ids *ids)
{
	const GxGraphRequest *request = walk->query.request;
	bool labels = GX_SPAN(GxRelation, request, request->relations)[route->edges.relation].vertices;
	const GxGraphRow *rows;
	uint32_t count;

	walk->budget -= READ_COST;
	if (walk->budget < 0 ||
		!walk->source->read(walk->source, route->edges.relation, id, walk->budget, &rows, &count))
	{
		walk->budget = -1;
		return;
	}
	walk->budget -= count;
	ids->keys = gx_realloc(ids->keys, ((size_t) ids->count + count) * sizeof(GxKey));
	for (uint32_t i = 0; i < count; i++)
		if (labels ? has_label(&route->edges, rows[i].key[GX_TARGET])
				   : route->edges.nlabels == 0 ||
						 (rows[i].nulls == 0 && has_label(&route->edges, rows[i].key[GX_LABEL])))
			ids->keys[ids->count++] = labels ? id : rows[i].key[GX_TARGET];
}

static uint32_t
times_in(Ids ids, GxKey id)
{
	uint32_t first = gx_lower_bound_key(ids.keys, 0, ids.count, id);
	uint32_t end = first;

	while (end < ids.count && ids.keys[end] == id)
		end++;
	return end - first;
}

/* Takes the least number of hops exactly, then searches breadth first, as far as any goal. */
static Ids
follow_path(Walk *walk, const GxEdgeRoute *path, GxKey id, const GxKey *goal)
{
	Ids reached = {GX_NEW(GxKey, 1), 1};
	Ids front = reached;

	reached.keys[0] = id;
	for (uint32_t hops = 0; front.count > 0 && walk->budget >= 0 &&
							(hops < path->max_length || path->max_length == GX_PATH_UNBOUNDED);
		 hops++)
	{
		Ids next = {GX_NEW(GxKey, 1), 0};
		Ids known = hops < path->min_length ? next : reached;

		expect_reads(walk, front.count);
		for (uint32_t i = 0; i < front.count && walk->budget >= 0; i++)
			append_targets(walk, path, front.keys[i], &next);
		next.count = gx_keys_sort_unique(next.keys, next.count);
		front = (Ids){next.keys, 0};
		for (uint32_t i = 0; i < next.count; i++)
			if (times_in(known, next.keys[i]) == 0)
				front.keys[front.count++] = next.keys[i];
		reached = (Ids){GX_NEW(GxKey, known.count + front.count), known.count + front.count};
		for (uint32_t i = 0; i < reached.count; i++)
			reached.keys[i] = i < known.count ? known.keys[i] : front.keys[i - known.count];
		gx_keys_sort(reached.keys, reached.count);
		walk->budget -= reached.count;
		if (goal != NULL && hops + 1 >= path->min_length && times_in(reached, *goal) > 0)
			break;
	}
	return reached;
}

/* The ids that a route reaches from one, going forward only. */
static Ids
list_of(Walk *walk, int number, GxKey id)
{
	const GxEdgeRoute *route = &walk->query.routes[number];
	CachedList *cached = &walk->cache[gx_mix((uint64_t) id + number) % CACHED_LISTS];

	if (cached->route == number + 1 && cached->source == id)
		return cached->ids;
	*cached = (CachedList){.source = id, .route = number + 1};
	if (gx_route_is_path(route))
		cached->ids = follow_path(walk, route, id, NULL);
	else
	{
		append_targets(walk, route, id, &cached->ids);
		gx_keys_sort(cached->ids.keys, cached->ids.count);
	}
	return cached->ids;
}

/* What a link or a test of some kind multiplies a match by, given its rows. */
static uint32_t
weight_of(GxLinkKind kind, uint32_t rows)
{
	return kind == GX_LINK_MULTIPLIES ? rows : (rows > 0) != (kind == GX_LINK_ABSENT);
}

static uint32_t
weigh_link(Walk *walk, const GxLink *link)
{
	const GxEdgeRoute *route = &walk->query.routes[link->route];
	GxKey from = walk->ids[link->from];
	GxKey to = walk->ids[link->to];
	uint32_t rows;

	if (link->kind > GX_LINK_ABSENT)
		return link->kind == GX_LINK_LESS ? from < to : from <= to;
	if (gx_route_is_path(route) && GX_HAS(walk->pinned, link->to))
		return weight_of(link->kind, times_in(follow_path(walk, route, from, &to), to));
	rows = times_in(list_of(walk, link->route, from), to);
	if (rows == 0 && route->direction == GX_EITHER)
		rows = times_in(list_of(walk, link->route, to), from);
	return weight_of(link->kind, rows);
}

static uint32_t
weigh_test(Walk *walk, const GxVertexTest *test, GxKey id)
{
	if (test->kind == GX_TEST_BOUND)
		return times_in((Ids){(GxKey *) test->ids, test->nids}, id);
	return weight_of((GxLinkKind) test->kind, times_in(list_of(walk, test->route, id), id));
}

static bool
must_check_test(const Stage *stage, const GxVertexTest *test)
{
	return test != stage->bind && GX_HAS(test->vertices, stage->vertex);
}

static bool
must_check_link(const Stage *stage, const GxLink *link)
{
	GxVertexSet ends = GX_ONLY(link->from) | GX_ONLY(link->to);

	return link != stage->link && GX_HAS(ends, stage->vertex) && (ends & ~stage->known) == 0;
}

/* Multiplies a weight by all that a stage's vertex must pass, beside what gave it. */
static GxTally
weigh_stage(Walk *walk, const Stage *stage, GxTally weight)
{
	const GxPatternQuery *query = &walk->query;
	GxKey id = walk->ids[stage->vertex];

	gx_for_each_vertex(other, query->apart[stage->vertex] & stage->known)
		if (walk->ids[other] == id)
			return 0;
	for (int i = 0; stage->checked && i < query->nlinks && weight != 0; i++)
		if (must_check_link(stage, &query->links[i]))
			weight = gx_tally_clamp(weight * weigh_link(walk, &query->links[i]));
	for (int i = 0; stage->checked && i < query->ntests && weight != 0; i++)
		if (must_check_test(stage, &query->tests[i]))
			weight = gx_tally_clamp(weight * weigh_test(walk, &query->tests[i], id));
	return weight;
}

static void
add_row(Walk *walk, GxTally weight)
{
	const GxGraphRequest *request = walk->query.request;
	const uint8_t *outputs = GX_SPAN(uint8_t, request, request->outputs);
	GxKey *cells = gx_buffer_extend(walk->reply, request->outputs.count * sizeof(GxKey));
	uint64_t times = (uint64_t) weight;

	for (uint32_t column = 0; column < request->outputs.count; column++)
		cells[column] = walk->ids[outputs[column]];
	if (walk->weighted)
		gx_sink_write(&walk->weights.sink, &times, sizeof(times));
	if (weight > INT64_MAX)
		walk->budget = -1;
}

static void
extend(Walk *walk, int depth, GxTally weight)
{
	const Stage *stage = &walk->stages[depth];
	Ids ids = stage->bind != NULL ? (Ids){(GxKey *) stage->bind->ids, stage->bind->nids}
								  : list_of(walk, stage->link->route, walk->ids[stage->link->from]);
	bool multiplies = stage->bind == NULL && stage->link->kind == GX_LINK_MULTIPLIES;

	gx_check_cancel();
	walk->budget -= ids.count;
	if (stage->leads_on)
		expect_reads(walk, ids.count);
	for (uint32_t first = 0, end = 0; first < ids.count && walk->budget >= 0; first = end)
	{
		GxTally extended;

		while (end < ids.count && ids.keys[end] == ids.keys[first])
			end++;
		walk->ids[stage->vertex] = ids.keys[first];
		extended =
			weigh_stage(walk, stage, multiplies ? gx_tally_clamp(weight * (end - first)) : weight);
		if (extended == 0)
			continue;
		if (depth + 1 < walk->query.nvertices)
			extend(walk, depth + 1, extended);
		else if (walk->reply == NULL)
			walk->count = gx_tally_clamp(walk->count + extended);
		else
		{
			walk->count++;
			add_row(walk, extended);
		}
	}
}

/* Finds a source for a vertex's candidates, and returns how good it is; 0 if there is none. */
static int
find_source(const GxPatternQuery *query, Stage *stage)
{
	int priority = 0;

	for (int i = 0; i < query->ntests; i++)
		if (query->tests[i].kind == GX_TEST_BOUND &&
			GX_HAS(query->tests[i].vertices, stage->vertex))
		{
			stage->bind = &query->tests[i];
			priority = query->tests[i].nids <= 1 ? 2 * GX_PATTERN_MAX_EDGES : 1;
		}
	for (int i = 0; i < query->nlinks; i++)
	{
		const GxLink *link = &query->links[i];

		if (!gx_link_joins(link) || link->to != stage->vertex ||
			!GX_HAS(stage->known, link->from) || query->routes[link->route].direction != GX_OUT)
			continue;
		priority += 2;
		if (stage->link == NULL || gx_link_is_edge(query, link))
			stage->link = link;
	}
	if (stage->link != NULL && stage->bind != NULL && stage->bind->nids > 1)
		stage->bind = NULL;
	if (stage->bind != NULL)
		stage->link = NULL;
	return priority;
}

/* Takes single bound vertices first, then those with the most edges from known ones. */
static bool
order_stages(Walk *walk)
{
	const GxPatternQuery *query = &walk->query;
	GxVertexSet known = 0;

	for (int depth = 0; depth < query->nvertices; depth++)
	{
		Stage *chosen = &walk->stages[depth];
		int best = 0;

		gx_for_each_vertex(vertex, GX_FIRST_VERTICES(query->nvertices) & ~known)
		{
			Stage stage = {.vertex = (int) vertex, .known = known | GX_ONLY(vertex)};
			int priority = find_source(query, &stage);

			if (priority > best)
			{
				best = priority;
				*chosen = stage;
			}
		}
		if (best == 0)
			return false;
		known = chosen->known;
		if (chosen->bind != NULL && chosen->bind->nids == 1)
			walk->pinned |= GX_ONLY(chosen->vertex);
		for (int i = 0; i < query->nlinks; i++)
		{
			chosen->checked |= must_check_link(chosen, &query->links[i]);
			chosen->leads_on |=
				query->links[i].from == chosen->vertex && gx_link_joins(&query->links[i]);
		}
		for (int i = 0; i < query->ntests; i++)
			chosen->checked |= must_check_test(chosen, &query->tests[i]);
	}
	return true;
}

/* Whether forward rows are all that the query needs. */
static bool
suits_walk(Walk *walk)
{
	const GxPatternQuery *query = &walk->query;
	GxGroup group = {.trivial = true};

	for (int i = 0; i < query->nroutes; i++)
		if (query->routes[i].direction == GX_EITHER && gx_route_is_path(&query->routes[i]))
			return false;
	if (query->nvertices > (int) query->request->nvertices ||
		gx_tested_vertices(query, GX_TEST_EXISTS) != 0 ||
		gx_tested_vertices(query, GX_TEST_OPEN) != 0 || !order_stages(walk))
		return false;
	if (query->request->mode == GX_MODE_SUBGRAPHS)
		gx_group_of(&group, query);
	return group.trivial;
}

bool
gx_graph_walk(const GxGraphRequest *request, GxWalkSource *source, uint64_t budget, GxBuffer *reply)
{
	Walk walk = {.source = source, .budget = (int64_t) GX_MIN(budget, INT32_MAX)};
	GxGraphReply header = {.cursor.finished = true};

	if (request->action > GX_GRAPH_LIST || request->binds.count == 0 || request->cursor.started ||
		(request->flags & GX_GRAPH_BIPARTITE) != 0)
		return false;
	gx_pattern_normalize(&walk.query, request);
	if (!suits_walk(&walk))
		return false;
	for (uint32_t i = 0; i < request->edges.count; i++)
		walk.weighted |=
			(GX_SPAN(GxPatternEdge, request, request->edges)[i].flags & GX_EDGE_MULTIPLIES) != 0;
	walk.reply = request->action == GX_GRAPH_LIST ? reply : NULL;
	gx_buffer_init(&walk.weights);
	gx_message_append(reply, NULL, 1, sizeof(header));
	extend(&walk, 0, 1);
	if (walk.budget < 0 || walk.count > INT64_MAX)
	{
		reply->sink.size = 0;
		return false;
	}
	header.count = (uint64_t) walk.count;
	if (walk.reply != NULL)
		header.cells = (GxSpan){sizeof(header), (uint32_t) header.count * request->outputs.count};
	header.weights = gx_message_append(reply, walk.weights.bytes,
									   walk.weights.sink.size / sizeof(uint64_t), sizeof(uint64_t));
	memcpy(reply->bytes, &header, sizeof(header));
	return true;
}
