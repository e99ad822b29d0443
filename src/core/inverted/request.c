/*
 * request.c
 *	  Checks a request, so that the executors can trust every number in it.
 */
#include "core/inverted/loader.h"
#include "core/inverted/expand.h"
#include "core/inverted/vectors/search.h"
#include "core/inverted/order.h"
#include "core/inverted/verify.h"

static void
require(bool condition)
{
	if (!condition)
		gx_fail(GX_ERROR_INVALID, "a search request is malformed");
}

static void
require_within(uint64_t first, uint64_t count, uint64_t size)
{
	require(first + count <= size);
}

static void
limit(uint64_t count, uint64_t most, const char *what)
{
	if (count > most)
		gx_fail(GX_ERROR_LIMIT, "a search may have at most %llu %s", (unsigned long long) most,
				what);
}

static void
check_string(const GxInvRequest *request, GxInvString string)
{
	require_within(string.offset, string.size, request->header.sizes[GX_INV_SECTION_BYTES]);
}

static void
check_term(const GxInvRequest *request, const GxInvTerm *term)
{
	GxInvPattern pattern;
	GxInvText typed;

	check_string(request, term->text);
	require(term->kind == GX_INV_WHOLE ||
			(term->kind <= GX_INV_SPELLING_REGEX && request->header.output != GX_INV_POSTINGS));
	require(request->header.output != GX_INV_WORDS || gx_inv_goes_by_spelling(term->kind));
	if (!gx_inv_goes_by_spelling(term->kind))
		return;
	pattern = gx_inv_term_pattern(request, term);
	typed = gx_inv_pattern_typed(&pattern);
	require(typed.size > 0 && typed.size < GX_INV_SPELLED_AS_TERM &&
			term->typos <= GX_INV_MAX_TYPOS &&
			(term->typos == 0 || gx_inv_characters(typed.bytes, typed.size) <= GX_INV_MAX_TYPED));
}

/* Checks a node's operands, and returns the depth of the deepest. */
static uint32_t
check_operands(const GxInvNode *nodes, const uint16_t *depths, uint32_t node)
{
	bool positional = nodes[node].in_phrase || nodes[node].op == GX_INV_PHRASE;
	uint32_t end = node;
	uint32_t depth = 0;

	for (uint32_t i = gx_inv_operands(&nodes[node]); i > 0; i--)
	{
		require(end > 0 && end <= node && nodes[end - 1].in_phrase == positional);
		depth = GX_MAX(depth, depths[end - 1]);
		end -= nodes[end - 1].span;
	}
	require(nodes[node].span == node + 1 - end);
	return positional ? 0 : depth;
}

static void
check_node(const GxInvRequest *request, const GxInvQuery *query, const GxInvNode *node)
{
	switch (node->op)
	{
		case GX_INV_TERM:
		case GX_INV_LIKE:
			require(node->op == GX_INV_TERM || !node->in_phrase);
			require(node->arg < query->nterms && node->weights < 16 &&
					node->column == request->terms[query->first_term + node->arg].column);
			require(!gx_inv_goes_by_spelling(request->terms[query->first_term + node->arg].kind) ||
					node->weights == 0);
			break;
		case GX_INV_PRESENT:
			require(!node->in_phrase);
			break;
		case GX_INV_TEST:
			require(!node->in_phrase && node->arg < query->ntests);
			break;
		case GX_INV_WITHIN:
			require(!node->in_phrase && node->span == node->arg + 1);
			for (const GxInvNode *leaf = node - node->arg; leaf < node; leaf++)
				require(leaf->op == GX_INV_TERM && leaf->weights == 0 &&
						request->terms[query->first_term + leaf->arg].kind == GX_INV_WHOLE);
			break;
		case GX_INV_AND:
		case GX_INV_OR:
			require(!node->in_phrase || node->arg == 2);
			break;
		case GX_INV_AT_LEAST:
			require(!node->in_phrase && node->quantity > 1);
			for (const GxInvNode *below = node + 1 - node->span; below < node; below++)
				require(below->op != GX_INV_AT_LEAST);
			break;
		case GX_INV_PHRASE:
			require(node->arg <= GX_INV_MAX_DISTANCE);
			limit(node->span, GX_INV_MAX_PHRASE_NODES, "words and operators in one phrase");
			break;
		default:
			require(node->op == GX_INV_NOT);
	}
}

static void
check_program(const GxInvRequest *request, const GxInvQuery *query)
{
	const GxInvNode *nodes = request->nodes + query->first_node;
	uint16_t few[64] = {0};
	uint16_t *depths = query->nnodes <= 64 ? few : GX_NEW(uint16_t, query->nnodes);

	for (uint32_t i = 0; i < query->nnodes; i++)
	{
		depths[i] = (uint16_t) (check_operands(nodes, depths, i) + 1);
		limit(depths[i], GX_INV_MAX_DEPTH, "levels of nested operators");
		check_node(request, query, &nodes[i]);
	}
	require(nodes[query->nnodes - 1].span == query->nnodes && !nodes[query->nnodes - 1].in_phrase);
	if (depths != few)
		gx_free(depths);
}

/* Checks that no sum of points overflows, and that every score is finite. */
static void
check_scoring(const GxInvRequest *request, const GxInvQuery *query)
{
	const GxInvPart *parts = request->parts + query->first_part;
	double points[GX_INV_MAX_PARTS] = {0};

	for (uint32_t i = 0; i < query->nterms; i++)
	{
		const GxInvTerm *term = &request->terms[query->first_term + i];

		if (term->part == GX_INV_NO_PART)
			continue;
		require(term->part < query->nparts && term->weight >= 0 &&
				term->column == parts[term->part].column);
		points[term->part] += term->weight;
	}
	require(query->nprobes == 0 || query->nparts > 0);
	for (uint32_t i = 0; i < query->nprobes; i++)
		points[0] += fabsf(request->filters[query->first_filter + query->nfilters + i].weight);
	for (uint32_t i = 0; i < query->nparts; i++)
	{
		require(points[i] <= 0x1.8p62 && parts[i].base >= 0 && parts[i].base < 1e20 &&
				parts[i].slope >= 0 && parts[i].slope < 1e20 && parts[i].factor >= 0 &&
				parts[i].unit > 0 && parts[i].unit < 1e100);
		if (parts[i].factor > 1e150)
			gx_fail(GX_ERROR_LIMIT, "the weight of a score is too large");
	}
}

static void
check_needle(const GxInvRequest *request, const GxInvQuery *query)
{
	require(query->nparts == 1 && query->nprobes == 0);
	check_string(request, query->needle);
	limit(gx_inv_characters(request->bytes + query->needle.offset, query->needle.size),
		  GX_INV_MAX_NEEDLE, "characters in a fuzzy query");
	for (uint32_t i = 0; i < query->nterms; i++)
	{
		const GxInvTerm *term = &request->terms[query->first_term + i];

		require(term->part != 0 || term->weight <= GX_INV_MAX_NEEDLE + 2);
	}
}

static void
check_expressions(const GxInvRequest *request, const GxInvQuery *query)
{
	const uint32_t *sizes = request->header.sizes;

	require_within(query->first_input, query->ninputs,
				   sizes[GX_INV_SECTION_INPUTS] / sizeof(GxInvInput));
	require_within(query->first_expression, query->nexpressions,
				   sizes[GX_INV_SECTION_EXPRESSIONS] / sizeof(GxInvExpression));
	require(query->ninputs <= GX_PROGRAM_MAX_INPUTS);
	for (uint32_t i = 0; i < query->ninputs; i++)
	{
		const GxInvInput *input = &request->inputs[query->first_input + i];

		require(input->kind <= GX_INV_INPUT_SCORE && input->parts >> query->nparts == 0);
	}
	for (uint32_t i = 0; i < query->nexpressions; i++)
	{
		const GxInvExpression *expression = &request->expressions[query->first_expression + i];

		require_within(expression->first_instruction, expression->length,
					   sizes[GX_INV_SECTION_INSTRUCTIONS] / sizeof(GxInstruction));
		require(gx_program_is_valid(request->instructions + expression->first_instruction,
									expression->length, query->ninputs));
	}
}

static void
check_keys(const GxInvRequest *request, const GxInvQuery *query)
{
	const GxInvExpression *keys = request->expressions + query->first_expression;
	uint32_t bits = GX_INV_SPARE_BITS;

	require(request->header.output == GX_INV_TOP && query->nprobes == 0 &&
			!(request->header.flags & GX_INV_WANT_IDS));
	require(query->nkeys >= 1 && query->nkeys <= GX_MIN(query->nexpressions, GX_INV_MAX_KEYS));
	for (uint32_t i = 1; i < query->nkeys; i++)
	{
		bits += keys[i].bits;
		require(bits <= 64 && keys[i].bits != 1 && keys[i].shift < 64);
	}
}

static void
check_query(const GxInvRequest *request, const GxInvQuery *query)
{
	const uint32_t *sizes = request->header.sizes;
	uint64_t ntests = gx_inv_filter_places(query);

	require_within(query->first_term, query->nterms, request->nterms);
	require_within(query->first_node, query->nnodes,
				   sizes[GX_INV_SECTION_NODES] / sizeof(GxInvNode));
	require_within(query->first_filter, ntests,
				   sizes[GX_INV_SECTION_FILTERS] / sizeof(GxInvFilter));
	require_within(query->first_part, query->nparts,
				   sizes[GX_INV_SECTION_PARTS] / sizeof(GxInvPart));
	require(query->limit > 0 && !isnan(query->after_score));
	limit(GX_MAX(query->nterms, query->nnodes), GX_INV_MAX_QUERY_ITEMS, "terms and operators");
	limit(ntests, GX_INV_MAX_QUERY_ITEMS, "filters and probes");
	limit(query->nparts, GX_INV_MAX_PARTS, "scores in a sum");
	if (query->nnodes > 0)
		check_program(request, query);
	check_scoring(request, query);
	check_expressions(request, query);
	if (request->header.flags & GX_INV_SORTED)
		check_keys(request, query);
	if (request->header.output == GX_INV_NEAREST)
		check_needle(request, query);
	if (request->header.output == GX_INV_DISTANCES)
	{
		check_string(request, query->needle);
		require(gx_vec_needle_is_valid(request, query));
	}
}

static void
check_groups(const GxInvRequest *request)
{
	uint32_t unnested = 0;

	require(request->nqueries == 1 && request->ngroup_inputs <= GX_GROUP_MAX_INPUTS &&
			request->nsets <= GX_GROUP_MAX_SETS);
	for (uint32_t i = 0; i < request->queries->ninputs; i++)
		require(request->inputs[request->queries->first_input + i].kind != GX_INV_INPUT_SCORE);
	for (uint32_t i = 0; i < request->ngroup_inputs; i++)
	{
		const GxInvGroupInput *input = &request->group_inputs[i];

		unnested += input->origin == GX_INV_FROM_ELEMENT;
		require(input->origin <= GX_INV_FROM_ELEMENT && unnested <= 1);
		require(input->origin != GX_INV_FROM_EXPRESSION ||
				input->number < request->queries->nexpressions);
	}
	for (uint32_t i = 0; i < request->nsets; i++)
		require(gx_group_set_is_valid(&request->sets[i], request->ngroup_inputs));
}

static void
locate_sections(GxInvRequest *request, const GxJob *job, const uint8_t *bytes, size_t size)
{
	const void *sections[GX_INV_SECTIONS];
	const uint32_t *sizes = request->header.sizes;
	uint64_t offset = sizeof(GxInvHeader);

	require(size >= offset);
	memcpy(&request->header, bytes, sizeof(GxInvHeader));
	for (int i = 0; i < GX_INV_SECTIONS; i++)
	{
		sections[i] = bytes + offset;
		offset += GX_ROUND_UP((uint64_t) sizes[i], 8);
		require_within(offset, 8, size);
	}
	request->nqueries = sizes[GX_INV_SECTION_QUERIES] / sizeof(GxInvQuery);
	request->nterms = sizes[GX_INV_SECTION_TERMS] / sizeof(GxInvTerm);
	request->queries = sections[GX_INV_SECTION_QUERIES];
	request->terms = sections[GX_INV_SECTION_TERMS];
	request->nodes = sections[GX_INV_SECTION_NODES];
	request->filters = sections[GX_INV_SECTION_FILTERS];
	request->ranges = sections[GX_INV_SECTION_RANGES];
	request->parts = sections[GX_INV_SECTION_PARTS];
	request->inputs = sections[GX_INV_SECTION_INPUTS];
	request->expressions = sections[GX_INV_SECTION_EXPRESSIONS];
	request->instructions = sections[GX_INV_SECTION_INSTRUCTIONS];
	request->ngroup_inputs = sizes[GX_INV_SECTION_GROUP_INPUTS] / sizeof(GxInvGroupInput);
	request->group_inputs = sections[GX_INV_SECTION_GROUP_INPUTS];
	request->nsets = sizes[GX_INV_SECTION_SETS] / sizeof(GxGroupSet);
	request->sets = sections[GX_INV_SECTION_SETS];
	request->bytes = sections[GX_INV_SECTION_BYTES];
	request->mask = NULL;
	request->expansions = NULL;
	request->scanner = NULL;
	if (sizes[GX_INV_SECTION_MASK] > 0)
		request->mask =
			gx_page_mask_unpack(job, sections[GX_INV_SECTION_MASK], sizes[GX_INV_SECTION_MASK]);
}

void
gx_inv_request_open(GxInvRequest *request, const GxJob *job, const void *bytes, size_t size)
{
	const uint32_t *sizes = request->header.sizes;

	locate_sections(request, job, bytes, size);
	require(request->header.output <= GX_INV_DISTANCES);
	limit(request->nqueries, GX_INV_MAX_QUERIES, "queries in a batch");
	for (uint32_t i = 0; i < request->nterms; i++)
		check_term(request, &request->terms[i]);
	require(request->header.output != GX_INV_WORDS ||
			(request->nqueries == 0 && request->header.budget > 0));
	for (uint32_t i = 0; i < sizes[GX_INV_SECTION_FILTERS] / sizeof(GxInvFilter); i++)
	{
		require(request->filters[i].test <= GX_INV_NULL_OR_NOT_IN);
		require_within(request->filters[i].first_range, request->filters[i].nranges,
					   sizes[GX_INV_SECTION_RANGES] / sizeof(GxInvRange));
	}
	for (uint32_t i = 0; i < request->nqueries; i++)
		check_query(request, &request->queries[i]);
	if (request->header.output == GX_INV_GROUPS)
		check_groups(request);
	else
		require(request->ngroup_inputs == 0 && request->nsets == 0);
}

/* The kind of a column that the request names. */
static int
kind_of(const GxInvReader *reader, uint32_t column)
{
	require(column < reader->directory->ncolumns);
	return reader->columns[column].kind;
}

static void
check_filter_column(const GxInvRequest *request, const GxInvReader *reader,
					const GxInvFilter *filter)
{
	int kind = kind_of(reader, filter->column);

	require(filter->element == 0 || kind == GX_INV_VECTOR);
	for (uint32_t i = 0; kind == GX_INV_KEY && i < filter->nranges; i++)
	{
		check_string(request, gx_inv_range_end(request->ranges[filter->first_range + i].low));
		check_string(request, gx_inv_range_end(request->ranges[filter->first_range + i].high));
	}
}

static void
check_input_column(const GxInvReader *reader, const GxInvInput *input)
{
	int kind = kind_of(reader, input->column);

	require(input->kind != GX_INV_INPUT_SCALAR || kind == GX_INV_SCALAR);
	require(!gx_inv_input_reads_key(input) || kind == GX_INV_KEY);
}

static void
check_group_column(const GxInvReader *reader, const GxInvGroupInput *input)
{
	int kind;

	if (input->origin == GX_INV_FROM_ID || input->origin == GX_INV_FROM_EXPRESSION)
		return;
	kind = kind_of(reader, input->number);
	if (input->origin == GX_INV_FROM_VALUE)
		require(kind == GX_INV_SCALAR || gx_inv_has_tokens(kind));
	else
		require(kind == (input->origin == GX_INV_FROM_ELEMENT ? GX_INV_TERMS : GX_INV_KEY));
}

static void
check_columns(const GxInvRequest *request, const GxInvReader *reader)
{
	const uint32_t *sizes = request->header.sizes;

	for (uint32_t i = 0; i < request->nterms; i++)
	{
		int kind = kind_of(reader, request->terms[i].column);

		require(request->terms[i].part == GX_INV_NO_PART ? gx_inv_has_terms(kind)
														 : gx_inv_has_tokens(kind));
	}
	for (uint32_t i = 0; i < sizes[GX_INV_SECTION_NODES] / sizeof(GxInvNode); i++)
	{
		int kind = kind_of(reader, request->nodes[i].column);

		require(request->nodes[i].op != GX_INV_LIKE || kind == GX_INV_STORED);
		require(request->nodes[i].op != GX_INV_WITHIN || gx_inv_has_tokens(kind));
	}
	for (uint32_t i = 0; i < sizes[GX_INV_SECTION_PARTS] / sizeof(GxInvPart); i++)
		require(request->parts[i].column < reader->directory->ncolumns);
	for (const GxInvQuery *query = request->queries;
		 request->header.output == GX_INV_NEAREST && query < request->queries + request->nqueries;
		 query++)
		require(kind_of(reader, request->parts[query->first_part].column) == GX_INV_STORED);
	if (request->header.flags & GX_INV_WANT_STORED_IDS)
		require(!(request->header.flags & (GX_INV_WANT_IDS | GX_INV_SORTED)) &&
				(request->header.output == GX_INV_ROWS || request->header.output == GX_INV_TOP) &&
				kind_of(reader, request->header.id_column) == GX_INV_STORED);
	if (request->header.output == GX_INV_DISTANCES && request->nqueries > 0)
	{
		GxVecSpace space = gx_vec_space(request);
		int kind = kind_of(reader, space.column);

		require(kind == GX_INV_STORED || (kind == GX_INV_VECTOR && space.type == GX_VEC_FLOAT));
	}
	for (uint32_t i = 0; i < sizes[GX_INV_SECTION_FILTERS] / sizeof(GxInvFilter); i++)
		check_filter_column(request, reader, &request->filters[i]);
	for (uint32_t i = 0; i < sizes[GX_INV_SECTION_INPUTS] / sizeof(GxInvInput); i++)
		check_input_column(reader, &request->inputs[i]);
	for (uint32_t i = 0; i < request->ngroup_inputs; i++)
		check_group_column(reader, &request->group_inputs[i]);
}

GxInvReader *
gx_inv_job_open(GxJob *job, const struct GxInvScanner *scanner, GxInvRequest *request)
{
	GxInvReader *readers = gx_inv_open(job->segments, job->nsegments);

	gx_inv_request_open(request, job, job->request, job->request_size);
	if (job->nsegments > 0)
		check_columns(request, &readers[0]);
	request->scanner = scanner;
	if (request->header.output != GX_INV_WORDS)
		gx_inv_expand_request(job, request, readers);
	return readers;
}
