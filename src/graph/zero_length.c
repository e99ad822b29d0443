/*
 * zero_length.c
 *	  Runs a call of gpu_match or gpu_count whose pattern has a path that may have no edges.
 *
 * Such a path, as in (user)-[*0..]->(group), ends where it starts. That has three consequences:
 *
 * - Vertices that such paths connect may be the same vertex, in every mode. So the engine is asked
 *   for homomorphisms in which all other pairs differ.
 * - A symmetry may then map a match to itself, which the engine's symmetry breaking does not allow
 *   for. In subgraphs mode all matches are therefore listed, and the first of each class is kept.
 * - If the pattern has nothing but such paths, it matches a bound id that no row has, as a
 *   recursive query returns its start. The engine knows only the ids in rows, so those matches are
 *   added here.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/fmgrprotos.h"

#include "core/graph/plan/symmetry.h"
#include "graph/match.h"
#include "graph/method.h"

struct GxZeroLength
{
	/* For each vertex, those that such paths connect it with, itself included. */
	GxVertexSet connected[GX_PATTERN_MAX_VERTICES];
	bool only; /* the pattern is connected, and has no other edges */

	bool picks_classes; /* the listing has every vertex, and each member of a class */
	GxGroup symmetries;

	List *isolated; /* the text of each bound id that no row has, and that is yet to be returned */
};

GxZeroLength *
gx_zero_length_open(const GxParsedPattern *pattern)
{
	GxZeroLength *state;
	int paths = 0;

	for (int i = 0; i < pattern->nedges; i++)
		paths += pattern->edges[i].min_length == 0;
	if (paths == 0)
		return NULL;
	state = palloc0(sizeof(GxZeroLength));
	for (int vertex = 0; vertex < pattern->nvertices; vertex++)
		state->connected[vertex] = GX_ONLY(vertex);
	for (const GxParsedEdge *edge = pattern->edges; edge < pattern->edges + pattern->nedges; edge++)
	{
		GxVertexSet joined = state->connected[edge->from] | state->connected[edge->to];

		gx_for_each_vertex(vertex, edge->min_length == 0 ? joined : 0)
			state->connected[vertex] = joined;
	}
	state->only =
		paths == pattern->nedges && state->connected[0] == GX_FIRST_VERTICES(pattern->nvertices);
	return state;
}

/* Turns a request for distinct vertices into one in which only those that are not connected are. */
static void
allow_repeats(const GxMatch *match, GxBuffer *request)
{
	GxComparison pairs[GX_PATTERN_MAX_VERTICES * (GX_PATTERN_MAX_VERTICES - 1) / 2];
	int count = 0;
	GxSpan span;

	for (int vertex = 0; vertex < match->pattern.nvertices; vertex++)
		gx_for_each_vertex(other,
						   GX_FIRST_VERTICES(vertex) & ~match->zero_length->connected[vertex])
			pairs[count++] = (GxComparison){other, vertex, GX_COMPARE_DIFFERENT};
	span = gx_message_append(request, pairs, count, sizeof(GxComparison));
	gx_graph_request(request)->comparisons = span;
	gx_graph_request(request)->mode = GX_MODE_HOMOMORPHISMS;
}

static void
set_outputs(GxBuffer *request, int nvertices)
{
	uint8 vertices[GX_PATTERN_MAX_VERTICES];
	GxSpan span;

	for (int vertex = 0; vertex < nvertices; vertex++)
		vertices[vertex] = (uint8) vertex;
	span = gx_message_append(request, vertices, nvertices, 1);
	gx_graph_request(request)->outputs = span;
}

/* If the pattern has symmetries, makes the query list what is needed to tell classes apart. */
static void
list_classes(GxMatch *match)
{
	GxZeroLength *state = match->zero_length;
	GxPatternQuery normal;

	gx_pattern_normalize(&normal, gx_graph_request(&match->query.request));
	gx_group_of(&state->symmetries, &normal);
	state->picks_classes = !state->symmetries.trivial;
	if (!state->picks_classes)
		return;

	/* A listing gives ids without their sides, and so cannot tell account 7 from device 7. */
	if (gx_graph_is_bipartite(match->inputs[GX_MATCH_EDGES].tree->index))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"a symmetric pattern with a path of length 0 has no subgraphs mode on a bipartite graph"),
			errhint("Start the path's lengths at 1, or use another mode."));
	match->query.action = GX_GRAPH_LIST;
	set_outputs(&match->query.request, match->pattern.nvertices);
}

static void
describe_pattern(GxQuery *query, void *arg)
{
	GxMatch *match = arg;

	gx_match_describe(query, match);
	if (match->mode != GX_MODE_HOMOMORPHISMS)
		allow_repeats(match, &query->request);
	if (match->mode == GX_MODE_SUBGRAPHS)
		list_classes(match);
}

/* Asks for the ids that all binds allow and some row has: one vertex that has every bind. */
static void
describe_bound_ids(GxQuery *query, void *match)
{
	GxGraphRequest *request;

	gx_match_describe(query, match);
	set_outputs(&query->request, 1);
	request = gx_graph_request(&query->request);
	request->nvertices = 1;
	request->edges.count = 0;
	request->flags &= ~GX_GRAPH_INDUCED;
	for (uint32 i = 0; i < request->binds.count; i++)
		unconstify(GxBind *, GX_SPAN(GxBind, request, request->binds))[i].vertex = 0;
}

/* A set of keys, in ascending order. */
typedef struct Keys
{
	GxKey *keys;
	uint32 count;
} Keys;

static Keys
key_set(const GxKey *keys, uint32 count)
{
	GxKey *copy = memcpy(GX_NEW(GxKey, count), keys, count * sizeof(GxKey));

	return (Keys){copy, gx_keys_sort_unique(copy, count)};
}

/* Keeps those of a set's keys that another has, or else those that it lacks. */
static void
keep_keys(Keys *set, Keys other, bool shared)
{
	uint32 kept = 0;

	for (uint32 i = 0, j = 0; i < set->count; i++)
	{
		while (j < other.count && other.keys[j] < set->keys[i])
			j++;
		if ((j < other.count && other.keys[j] == set->keys[i]) == shared)
			set->keys[kept++] = set->keys[i];
	}
	set->count = kept;
}

/* Of the ids that pass every bind of a listing that has started, those that it does not give. */
static Keys
unlisted_ids(GxQuery *query)
{
	const GxGraphRequest *request = gx_graph_request(&query->request);
	const GxBind *binds = GX_SPAN(GxBind, request, request->binds);
	Keys ids = {0};
	GxBuffer listed;
	const GxKey *key;
	uint64 weight;

	for (uint32 i = 0; i < request->binds.count; i++)
	{
		Keys bound = key_set(GX_SPAN(GxKey, request, binds[i].ids), binds[i].ids.count);

		if (i == 0)
			ids = bound;
		else
			keep_keys(&ids, bound, true);
	}
	gx_buffer_init(&listed);
	gx_buffer_extend(&listed, 0);
	while ((key = gx_query_next(query, &weight)) != NULL)
		gx_sink_write(&listed.sink, key, sizeof(GxKey));
	keep_keys(&ids, key_set((const GxKey *) listed.bytes, listed.sink.size / sizeof(GxKey)), false);
	return ids;
}

/* A condition on a column makes no vertex, so pins are left out; the scan's filter applies them. */
static void
find_isolated_ids(GxMatch *match)
{
	GxQuery intended = match->query;
	int npins = match->npins;
	Keys ids;

	match->npins = 0;
	match->query.action = GX_GRAPH_LIST;
	match->query.describe = describe_bound_ids;
	match->query.profile = NULL;
	gx_query_start(&match->query);
	ids = unlisted_ids(&match->query);
	for (uint32 i = 0; i < ids.count; i++)
		match->zero_length->isolated =
			lappend(match->zero_length->isolated,
					gx_value_text(&match->query.keys, gx_match_vertex_kind(match, 0), ids.keys[i],
								  &match->unknown));
	gx_query_end(&match->query);
	match->query = intended;
	match->npins = npins;
}

void
gx_zero_length_start(GxMatch *match)
{
	/* A table of vertices says by itself which ids are vertices. */
	if (match->zero_length->only && match->bind != NULL && JB_ROOT_COUNT(match->bind) > 0 &&
		match->query.ninputs <= GX_MATCH_VERTICES && !match->query.plan_only)
		find_isolated_ids(match);
	match->query.describe = describe_pattern;
	gx_query_start(&match->query);
}

static int
compare_ids(const GxMatch *match, GxKey a, GxKey b)
{
	if (a == b || match->kinds[0] == GX_VALUE_INTEGER)
		return (a > b) - (a < b);
	return gx_graph_string_compare(gx_graph_key_string(&match->query.keys, a),
								   gx_graph_key_string(&match->query.keys, b));
}

/*
 * Whether a symmetry that fixes the vertices before this one turns image, which agrees with a match
 * on those, into a smaller tuple than the match. It follows the chain of orbits wherever ids tie.
 */
static bool
has_smaller_image(const GxMatch *match, const GxKey *ids, const GxKey *image, int vertex)
{
	const GxGroup *group = &match->zero_length->symmetries;
	int count = match->pattern.nvertices;
	GxKey moved[GX_PATTERN_MAX_VERTICES];

	CHECK_FOR_INTERRUPTS();
	if (vertex >= count)
		return false;
	gx_for_each_vertex(other, group->orbits[vertex] & ~GX_ONLY(vertex))
	{
		const uint8 *map = group->maps[vertex * group->nvertices + other];
		int order = compare_ids(match, image[other], ids[vertex]);

		if (order < 0)
			return true;
		if (order > 0)
			continue;
		for (int i = 0; i < count; i++)
			moved[i] = image[map[i]];

		/* Exchanging equal ids leads to the same tuples again, k! times for k of them. */
		if (memcmp(moved, image, count * sizeof(GxKey)) != 0 &&
			has_smaller_image(match, ids, moved, vertex + 1))
			return true;
	}
	if (image[vertex] != ids[vertex])
		return compare_ids(match, image[vertex], ids[vertex]) < 0;
	return has_smaller_image(match, ids, image, vertex + 1);
}

/* The engine's next row, leaving out all of a class but the first. */
static const GxKey *
next_listed(GxMatch *match)
{
	const GxKey *ids;

	do
		ids = gx_query_next(&match->query, &match->weight);
	while (ids != NULL && match->zero_length->picks_classes &&
		   has_smaller_image(match, ids, ids, 0));
	return ids;
}

bool
gx_zero_length_next(GxMatch *match, Datum *values)
{
	GxZeroLength *state = match->zero_length;
	const GxKey *ids;

	if (state->isolated != NIL)
	{
		for (int i = 0; i < match->ncolumns; i++)
			values[i] = gx_value_read(&match->writers[i], llast(state->isolated));
		state->isolated = list_delete_last(state->isolated);
		match->weight = 1;
		return true;
	}
	ids = next_listed(match);
	for (int i = 0; ids != NULL && i < match->ncolumns; i++)
		values[i] = gx_value_write(&match->writers[i], &match->query.keys,
								   ids[state->picks_classes ? match->outputs[i] : i]);
	return ids != NULL;
}

int64
gx_zero_length_count(GxMatch *match)
{
	int64 count = 0;

	if (!match->zero_length->picks_classes)
		count = (int64) match->query.reply->count;
	else
		while (next_listed(match) != NULL)
			count++;
	return DatumGetInt64(DirectFunctionCall2(
		int8pl, Int64GetDatum(count), Int64GetDatum(list_length(match->zero_length->isolated))));
}
