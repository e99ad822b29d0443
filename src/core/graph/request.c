/*
 * request.c
 *	  Building and checking graph requests.
 */
#include "core/graph/request_check.h"
#include "core/sort.h"

#define MAX_LABEL_TESTS 4096
#define ALL_EDGE_FLAGS (GX_EDGE_UNDIRECTED | GX_EDGE_ABSENT | GX_EDGE_MULTIPLIES)

/* With no more than one of these, a CPU tries first. */
#define FEW_IDS 128
#define FEW_ROWS 1000
#define FEW_MATCHES 1000
#define FEW_STEPS 2

/* In a graph like a road map, a row shares its source with no more than so many, on average. */
#define ROAD_DEGREE 8

/* Up to this size, one thread settles all of such a graph before the GPU has made its many rounds.
 */
#define ROAD_ROWS 1000000

void
gx_graph_request_init(GxBuffer *buffer)
{
	gx_buffer_init(buffer);
	memset(gx_buffer_extend(buffer, sizeof(GxGraphRequest)), 0, sizeof(GxGraphRequest));
}

GxSpan
gx_message_append(GxBuffer *buffer, const void *elements, size_t count, size_t size)
{
	GxSpan span;
	void *space;

	gx_sink_align(&buffer->sink, 8);
	if (count >= (GX_MESSAGE_LIMIT - buffer->sink.size) / size)
		gx_fail(GX_ERROR_LIMIT, "a pattern's request or reply exceeds 4 GB");
	span.offset = (uint32_t) buffer->sink.size;
	span.count = (uint32_t) count;
	space = gx_buffer_extend(buffer, count * size);
	if (elements != NULL && count > 0)
		memcpy(space, elements, count * size);
	return span;
}

GxSpan
gx_message_append_mask(GxBuffer *buffer, const GxPageMask *mask)
{
	GxSpan span = gx_message_append(buffer, NULL, gx_page_mask_packed_size(mask), 1);

	gx_page_mask_pack(mask, buffer->bytes + span.offset);
	return span;
}

static void
check_mask(const GxJob *job, GxSpan span)
{
	const void *packed = elements_of(job, span, 1, UINT32_MAX, "mask");

	require(!gx_page_mask_is_unresolved(gx_page_mask_unpack(job, packed, span.count)),
			"unresolved mask");
}

static bool
is_valid_condition(const GxJob *job, const GxEdgeCondition *condition)
{
	const GxInstruction *code = elements_of(job, condition->code, sizeof(GxInstruction),
											GX_PROGRAM_MAX_LENGTH, "condition");

	return condition->code.count > 0 && condition->ninputs <= GX_PROGRAM_MAX_INPUTS &&
		   gx_program_is_valid(code, condition->code.count, condition->ninputs);
}

static void
check_policy(const GxJob *job, const GxGraphRequest *request, GxSpan span)
{
	const GxEdgeCondition *policy =
		elements_of(job, span, sizeof(GxEdgeCondition), request->row_join.count == 0, "policy");

	require(span.count == 0 || is_valid_condition(job, policy), "policy");
}

static void
check_relations(const GxJob *job, const GxGraphRequest *request)
{
	const GxRelation *relations = elements_of(job, request->relations, sizeof(GxRelation),
											  GX_PATTERN_MAX_RELATIONS, "relations");

	require(request->relations.count + request->row_join.count > 0, "relations");
	for (uint32_t i = 0; i < request->relations.count; i++)
	{
		const GxRelationPart *parts =
			elements_of(job, relations[i].parts, sizeof(GxRelationPart), UINT32_MAX, "parts");

		require(relations[i].vertices <= 1, "relations");
		for (uint32_t j = 0; j < relations[i].parts.count; j++)
		{
			require((uint64_t) parts[j].first_segment + parts[j].nsegments <=
						(uint64_t) job->nsegments,
					"segments");
			check_mask(job, parts[j].mask);
			check_policy(job, request, parts[j].policy);
		}
	}
	require((request->flags & GX_GRAPH_INDUCED) == 0 ||
				(request->relations.count > 0 && !relations[0].vertices),
			"relations");
}

static void
check_open_edge(const GxJob *job, const GxGraphRequest *request, const GxPatternEdge *edge)
{
	require(GX_MIN(edge->from, edge->to) < request->nvertices &&
				edge->relation < request->relations.count &&
				!GX_SPAN(GxRelation, request, request->relations)[edge->relation].vertices &&
				edge->min_length == 1 && edge->max_length == 1 &&
				request->mode == GX_MODE_HOMOMORPHISMS &&
				(edge->flags == 0 || edge->flags == GX_EDGE_ABSENT ||
				 (edge->flags & ~GX_EDGE_OPTIONAL) == GX_EDGE_MULTIPLIES) &&
				(request->flags & GX_GRAPH_INDUCED) == 0,
			"open edge");
	elements_of(job, edge->labels, sizeof(GxKey), UINT32_MAX, "labels");
}

static void
check_edge(const GxJob *job, const GxGraphRequest *request, const GxPatternEdge *edge)
{
	const GxRelation *relations = GX_SPAN(GxRelation, request, request->relations);
	bool plain = edge->min_length == 1 && edge->max_length == 1;

	require(edge->from < request->nvertices && edge->to < request->nvertices &&
				edge->relation < request->relations.count && (edge->flags & ~ALL_EDGE_FLAGS) == 0,
			"edge");
	require(!relations[edge->relation].vertices || (plain && edge->from == edge->to), "edge");
	require(edge->min_length <= edge->max_length && edge->min_length <= GX_PATH_MAX_LENGTH &&
				(edge->max_length <= GX_PATH_MAX_LENGTH || edge->max_length == GX_PATH_UNBOUNDED),
			"path length");
	require(
		(edge->flags & GX_EDGE_MULTIPLIES) == 0 ||
			(plain && edge->flags == GX_EDGE_MULTIPLIES && request->mode == GX_MODE_HOMOMORPHISMS),
		"multiplying edge");
	elements_of(job, edge->labels, sizeof(GxKey), UINT32_MAX, "labels");
}

static void
check_pattern(const GxJob *job, const GxGraphRequest *request)
{
	const GxRelation *relations = GX_SPAN(GxRelation, request, request->relations);
	const GxPatternEdge *edges =
		elements_of(job, request->edges, sizeof(GxPatternEdge), GX_PATTERN_MAX_EDGES, "edges");
	const GxLabelTest *tests =
		elements_of(job, request->label_tests, sizeof(GxLabelTest), MAX_LABEL_TESTS, "label tests");
	const GxBind *binds =
		elements_of(job, request->binds, sizeof(GxBind), GX_PATTERN_MAX_EDGES, "binds");
	const GxComparison *comparisons = elements_of(job, request->comparisons, sizeof(GxComparison),
												  GX_PATTERN_MAX_EDGES, "comparisons");

	for (uint32_t i = 0; i < request->edges.count; i++)
		if (gx_edge_is_open(&edges[i]))
			check_open_edge(job, request, &edges[i]);
		else
			check_edge(job, request, &edges[i]);
	for (uint32_t i = 0; i < request->label_tests.count; i++)
	{
		require(tests[i].vertex < request->nvertices &&
					tests[i].relation < request->relations.count &&
					relations[tests[i].relation].vertices,
				"label test");
		elements_of(job, tests[i].labels, sizeof(GxKey), UINT32_MAX, "labels");
	}
	for (uint32_t i = 0; i < request->binds.count; i++)
	{
		require(binds[i].vertex < request->nvertices, "bind");
		elements_of(job, binds[i].ids, sizeof(GxKey), UINT32_MAX, "bind");
	}
	for (uint32_t i = 0; i < request->comparisons.count; i++)
		require(comparisons[i].left < request->nvertices &&
					comparisons[i].right < request->nvertices &&
					comparisons[i].left != comparisons[i].right &&
					comparisons[i].kind <= GX_COMPARE_LESS_OR_EQUAL &&
					(comparisons[i].kind == GX_COMPARE_DIFFERENT ||
					 (request->flags & GX_GRAPH_BIPARTITE) == 0),
				"comparison");
}

static void
check_outputs(const GxJob *job, const GxGraphRequest *request)
{
	const uint8_t *outputs = elements_of(job, request->outputs, 1, UINT16_MAX, "outputs");
	GxGraphAction action = gx_graph_planned_action(request);

	require(action <= GX_GRAPH_COUNT_GROUPS, "action");
	for (uint32_t i = 0; i < request->outputs.count; i++)
		require(outputs[i] < request->nvertices, "outputs");
	require(action != GX_GRAPH_COUNT_GROUPS ||
				(request->outputs.count == 1 && request->mode != GX_MODE_SUBGRAPHS),
			"groups");
	if (request->action == GX_GRAPH_LIST || request->action == GX_GRAPH_COUNT_GROUPS)
		require(request->max_rows > 0 && !request->cursor.finished, "piece");
}

void
gx_algorithm_set_labels(GxAlgorithm *algorithm, GxBuffer *request, GxSpan labels)
{
	labels.count = gx_keys_sort_unique((GxKey *) (request->bytes + labels.offset), labels.count);
	algorithm->labels = labels;
	if (labels.count == 0)
		algorithm->rounds = 0;
}

/* The set of the fields that an algorithm's rows have. */
static uint32_t
fields_of(GxAlgorithmKind kind)
{
	static const uint32_t own[] = {1 << GX_FIELD_COMPONENT, 1 << GX_FIELD_MEASURE,
								   1 << GX_FIELD_STEPS | 1 << GX_FIELD_MEASURE |
									   1 << GX_FIELD_ROUTE};

	return 1 << GX_FIELD_ID | (kind <= GX_ALGORITHM_PATHS ? own[kind] : 0);
}

static void
check_edges_of(const GxJob *job, const GxAlgorithm *algorithm)
{
	const GxEdgeCondition *condition = &algorithm->condition;
	const GxKey *labels = elements_of(job, algorithm->labels, sizeof(GxKey), UINT32_MAX, "labels");

	for (uint32_t i = 1; i < algorithm->labels.count; i++)
		require(labels[i - 1] < labels[i], "labels");
	require(condition->code.count > 0
				? algorithm->kind > GX_ALGORITHM_PATHS && is_valid_condition(job, condition)
				: condition->ninputs == 0,
			"condition");
	require(algorithm->kind != GX_ALGORITHM_HOP || algorithm->rounds <= 1, "rounds");
	require(algorithm->kind == GX_ALGORITHM_PATHS || !gx_algorithm_is_weighted(algorithm),
			"weight");
}

static void
check_algorithm(const GxJob *job, const GxGraphRequest *request)
{
	const GxAlgorithm *algorithm =
		elements_of(job, request->algorithm, sizeof(GxAlgorithm), 1, "algorithm");
	const uint8_t *outputs = elements_of(job, request->outputs, 1, GX_ALGORITHM_FIELDS, "outputs");
	uint32_t fields;

	require(algorithm->kind <= GX_ALGORITHM_HOP && algorithm->heading <= GX_HEADING_BOTH &&
				algorithm->damping >= 0 && algorithm->damping <= 1 &&
				algorithm->weight.kind <= GX_WEIGHT_FLOAT8 &&
				algorithm->weight.number < GX_GRAPH_MAX_INCLUDED &&
				(algorithm->kind != GX_ALGORITHM_PATHS || algorithm->sources.count == 1) &&
				request->action <= GX_GRAPH_COUNT_GROUPS && request->relations.count == 1 &&
				!GX_SPAN(GxRelation, request, request->relations)->vertices &&
				(request->flags & GX_GRAPH_BIPARTITE) == 0,
			"algorithm");
	elements_of(job, algorithm->sources, sizeof(GxKey), UINT32_MAX, "sources");
	elements_of(job, algorithm->targets, sizeof(GxKey), UINT32_MAX, "targets");
	check_edges_of(job, algorithm);
	fields = fields_of(algorithm->kind);
	require(algorithm->order == GX_FIELD_ID
				? (algorithm->flags & GX_ALGORITHM_BOUNDED) == 0
				: (algorithm->order == GX_FIELD_STEPS || algorithm->order == GX_FIELD_MEASURE) &&
					  (fields >> algorithm->order & 1) != 0 && algorithm->bound >= 0,
			"order");
	for (uint32_t i = 0; i < request->outputs.count; fields &= ~(1u << outputs[i++]))
		require(outputs[i] < GX_ALGORITHM_FIELDS && (fields >> outputs[i] & 1) != 0, "outputs");
	require(request->action != GX_GRAPH_COUNT_GROUPS ||
				(request->outputs.count == 1 &&
				 (*outputs == GX_FIELD_COMPONENT || *outputs == GX_FIELD_STEPS)),
			"groups");
}

const GxGraphRequest *
gx_graph_request_check(const GxJob *job)
{
	const GxGraphRequest *request = job->request;

	require(job->request_size >= sizeof(GxGraphRequest), "size");
	require(request->action <= GX_GRAPH_PREWARM && request->mode <= GX_MODE_HOMOMORPHISMS,
			"action");
	check_relations(job, request);
	if (request->algorithm.count > 0)
		check_algorithm(job, request);
	if (request->algorithm.count + request->row_join.count > 0 ||
		request->action == GX_GRAPH_PREWARM)
		return request;
	require(request->nvertices > 0 && request->nvertices <= GX_PATTERN_MAX_VERTICES, "vertices");
	check_pattern(job, request);
	check_outputs(job, request);
	return request;
}

double
gx_graph_local_cost(const GxGraphRequest *request, double rows)
{
	/* A backend keeps no Level-CSR, so it sorts the rows before it joins them. */
	double build = 50 + rows * 0.1;
	double edges = request->edges.count;

	/* What lies before a row join in its request is mostly given rows. */
	if (request->row_join.count > 0)
		return build / 2 + request->row_join.offset * 0.005;
	if (request->algorithm.count > 0)
		return 2 * build;
	if (request->action == GX_GRAPH_PLAN || request->binds.count > 0)
		return build;
	return build + rows * 0.02 * edges * edges * edges;
}

bool
gx_graph_is_road_like(double rows, double wedges)
{
	return wedges <= ROAD_DEGREE * rows;
}

/* Whether a search is likely to be small, or to have a narrow frontier for many rounds. */
static bool
is_narrow_search(const GxAlgorithm *algorithm, double rows, double wedges)
{
	bool pair = (algorithm->flags & GX_ALGORITHM_TARGETED) != 0 && algorithm->targets.count == 1;
	bool weighted = gx_algorithm_is_weighted(algorithm);
	bool ends_early = (algorithm->flags & GX_ALGORITHM_TARGETED) != 0 || algorithm->best > 0;
	bool road_like =
		gx_graph_is_road_like(rows, wedges) && (!weighted || ends_early || rows <= ROAD_ROWS);

	if (algorithm->kind != GX_ALGORITHM_PATHS)
		return algorithm->kind > GX_ALGORITHM_PATHS && algorithm->condition.code.count == 0 &&
			   algorithm->sources.count <= FEW_MATCHES;
	if (algorithm->rounds <= FEW_STEPS)
		return !weighted;
	return road_like || (pair && (!weighted || algorithm->rounds == GX_ANY_STEPS));
}

bool
gx_graph_prefers_cpu(const GxGraphRequest *request, double rows, double wedges)
{
	/* A row join knows its work before each step, and so gives way at little cost. */
	if (request->row_join.count > 0)
		return request->action != GX_GRAPH_PREWARM && !request->cursor.started;
	if (request->algorithm.count > 0)
		return rows <= FEW_ROWS || is_narrow_search(gx_graph_algorithm(request), rows, wedges);
	for (uint32_t i = 0; i < request->binds.count; i++)
		if (GX_SPAN(GxBind, request, request->binds)[i].ids.count <= FEW_IDS)
			return true;
	return rows <= FEW_ROWS ||
		   (request->action == GX_GRAPH_LIST && request->max_rows <= FEW_MATCHES);
}
