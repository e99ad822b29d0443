/*
 * describe.c
 *	  Writes the pattern, labels and binds of gpu_match or gpu_count into a request.
 */
#include "postgres.h"

#include "graph/match.h"
#include "graph/method.h"

#define MAX_BOUND_IDS 10000000

/* What is being converted, for the context of an error. */
typedef struct Place
{
	const GxMatch *match;
	const GxParsedWord *word;
} Place;

static void
point_at_label(void *arg)
{
	const Place *place = arg;

	errcontext("label \"%s\" of the pattern", place->word->text);
	gx_match_errposition(place->match, place->word->position);
}

static void
name_bound_vertex(void *arg)
{
	errcontext("id bound to vertex \"%s\"", ((const GxParsedWord *) arg)->text);
}

static GxSpan
append_labels(GxMatch *match, GxParsedChoice choice, int input, GxGraphColumn column)
{
	GxValueKind kind = gx_graph_column_kind(match->inputs[input].tree->index, column);
	Place place = {match};
	ErrorContextCallback context = {error_context_stack, point_at_label, &place};
	GxKey *keys;

	if (choice.count == 0)
		return (GxSpan){0, 0};
	keys = palloc(choice.count * sizeof(GxKey));
	error_context_stack = &context;
	for (uint32 i = 0; i < choice.count; i++)
	{
		place.word = &match->pattern.labels[choice.first + i];
		keys[i] = gx_value_parse_key(&match->query.keys, kind, place.word->text, &match->unknown);
	}
	error_context_stack = context.previous;
	return gx_message_append(&match->query.request, keys, choice.count, sizeof(GxKey));
}

static GxSpan
append_edges(GxMatch *match)
{
	const GxParsedPattern *pattern = &match->pattern;
	GxPatternEdge *edges = palloc(pattern->nedges * sizeof(GxPatternEdge));

	for (int i = 0; i < pattern->nedges; i++)
	{
		const GxParsedEdge *edge = &pattern->edges[i];

		edges[i] = (GxPatternEdge){
			.from = edge->from,
			.to = edge->to,
			.relation = GX_MATCH_EDGES,
			.flags = edge->directed ? 0 : GX_EDGE_UNDIRECTED,
			.min_length = edge->min_length,
			.max_length = edge->max_length,
			.labels = append_labels(match, edge->labels, GX_MATCH_EDGES, GX_LABEL),
		};
	}
	return gx_message_append(&match->query.request, edges, pattern->nedges, sizeof(GxPatternEdge));
}

static GxSpan
append_label_tests(GxMatch *match)
{
	const GxParsedPattern *pattern = &match->pattern;
	GxLabelTest *tests = palloc(pattern->ntests * sizeof(GxLabelTest));

	for (int i = 0; i < pattern->ntests; i++)
		tests[i] = (GxLabelTest){
			.vertex = pattern->tests[i].vertex,
			.relation = GX_MATCH_VERTICES,
			.labels = append_labels(match, pattern->tests[i].labels, GX_MATCH_VERTICES, GX_TARGET),
		};
	return gx_message_append(&match->query.request, tests, pattern->ntests, sizeof(GxLabelTest));
}

static GxSpan
append_bound_ids(GxMatch *match, int vertex, const JsonbValue *value)
{
	GxValueKind kind = gx_match_vertex_kind(match, vertex);
	ErrorContextCallback context = {error_context_stack, name_bound_vertex,
									&match->pattern.vertices[vertex]};
	GxSpan ids;

	error_context_stack = &context;
	ids = gx_json_append(&match->query.request, &match->query.keys, kind, value, &match->unknown);
	error_context_stack = context.previous;
	return ids;
}

void
gx_match_each_bind(GxMatch *match, void (*visit)(GxMatch *, int, const JsonbValue *, void *),
				   void *arg)
{
	JsonbIterator *iterator;
	JsonbValue name;
	JsonbValue value;

	if (match->bind == NULL)
		return;
	if (!JB_ROOT_IS_OBJECT(match->bind))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("bind must be a JSON object"),
				errhint("Write it as in {\"a\": 42, \"b\": [1, 2]}."));
	iterator = JsonbIteratorInit(&match->bind->root);
	JsonbIteratorNext(&iterator, &name, true);
	while (JsonbIteratorNext(&iterator, &name, true) == WJB_KEY)
	{
		int vertex = gx_match_find_vertex(match, name.val.string.val, name.val.string.len);

		if (vertex < 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("bind names \"%.*s\", which is not a vertex of the pattern",
						   name.val.string.len, name.val.string.val));
		JsonbIteratorNext(&iterator, &value, true);
		if (value.type == jbvBinary && JsonContainerIsArray(value.val.binary.data) &&
			JsonContainerSize(value.val.binary.data) > MAX_BOUND_IDS)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("a vertex may be bound to at most %d ids", MAX_BOUND_IDS));
		visit(match, vertex, &value, arg);
	}
}

static void
add_bind(GxMatch *match, int vertex, const JsonbValue *ids, void *arg)
{
	GxBind **next = arg;

	*(*next)++ = (GxBind){.vertex = vertex, .ids = append_bound_ids(match, vertex, ids)};
}

static GxSpan
append_binds(GxMatch *match)
{
	GxBind binds[GX_PATTERN_MAX_VERTICES + GX_MATCH_MAX_PINS];
	GxBuffer *request = &match->query.request;
	GxBind *next = binds;

	gx_match_each_bind(match, add_bind, &next);
	for (const GxMatchPin *pin = match->pins; pin < match->pins + match->npins; pin++)
		*next++ = (GxBind){.vertex = pin->vertex,
						   .ids = gx_values_append(request, &match->query.keys, pin->ids)};
	return gx_message_append(request, binds, next - binds, sizeof(GxBind));
}

void
gx_match_describe(GxQuery *query, void *arg)
{
	GxMatch *match = arg;
	GxGraphRequest request = {.mode = match->mode, .nvertices = match->pattern.nvertices};

	if (match->induced)
		request.flags |= GX_GRAPH_INDUCED;
	if (gx_graph_is_bipartite(match->inputs[GX_MATCH_EDGES].tree->index))
		request.flags |= GX_GRAPH_BIPARTITE;
	request.edges = append_edges(match);
	request.label_tests = append_label_tests(match);
	request.binds = append_binds(match);
	if (query->action != GX_GRAPH_COUNT)
		request.outputs = gx_message_append(&query->request, match->outputs, match->ncolumns, 1);
	*gx_graph_request(&query->request) = request;
}
