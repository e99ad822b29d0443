/*
 * writer.c
 *	  Writes a request, and puts each query into the form that the executors expect.
 */
#include "core/inverted/reader.h"

/* A repeated term is shared if it is among this many of its query's first. */
#define SHARED_TERMS 128

/* A term of at least this weight earns points in any row. */
#define SURE_WEIGHT 0x1p30f

#define ITEMS(writer, name, type) ((type *) (writer)->sections[GX_INV_SECTION_##name].bytes)
#define COUNT(writer, name, type)                                                                  \
	((uint32_t) ((writer)->sections[GX_INV_SECTION_##name].sink.size / sizeof(type)))
#define APPEND(writer, name, type) ((type *) extend(writer, GX_INV_SECTION_##name, sizeof(type)))

static void
fail_too_large(void)
{
	gx_fail(GX_ERROR_LIMIT, "a batch of searches must be smaller than 4 GB");
}

static void *
extend(GxInvWriter *writer, GxInvSection section, size_t size)
{
	if (writer->sections[section].sink.size + size >= GX_MESSAGE_LIMIT)
		fail_too_large();
	return gx_buffer_extend(&writer->sections[section], size);
}

static GxInvString
add_string(GxInvWriter *writer, const void *bytes, uint32_t size)
{
	GxInvString string = {COUNT(writer, BYTES, uint8_t), size};
	void *room = extend(writer, GX_INV_SECTION_BYTES, size);

	if (size > 0)
		memcpy(room, bytes, size);
	return string;
}

static GxInvText
string_text(const GxInvWriter *writer, GxInvString string)
{
	return (GxInvText){ITEMS(writer, BYTES, uint8_t) + string.offset, string.size};
}

void
gx_inv_writer_init(GxInvWriter *writer, GxInvOutput output, uint32_t flags)
{
	*writer = (GxInvWriter){.header = {.output = output, .flags = flags, .budget = 1 << 22}};
	for (int i = 0; i < GX_INV_SECTIONS; i++)
		gx_buffer_init(&writer->sections[i]);
	gx_buffer_init(&writer->tests);
}

void
gx_inv_write_list(GxInvWriter *writer, int column, const void *term, uint32_t size)
{
	GxInvString text = add_string(writer, term, size);

	*APPEND(writer, TERMS, GxInvTerm) =
		(GxInvTerm){.text = text, .column = (uint8_t) column, .part = GX_INV_NO_PART};
}

void
gx_inv_query_begin(GxInvWriter *writer)
{
	writer->query = (GxInvQuery){.first_term = COUNT(writer, TERMS, GxInvTerm),
								 .first_node = COUNT(writer, NODES, GxInvNode),
								 .first_filter = COUNT(writer, FILTERS, GxInvFilter),
								 .first_part = COUNT(writer, PARTS, GxInvPart),
								 .first_input = COUNT(writer, INPUTS, GxInvInput),
								 .first_expression = COUNT(writer, EXPRESSIONS, GxInvExpression),
								 .limit = UINT64_MAX};
}

static GxInvTerm *
query_term(const GxInvWriter *writer, uint32_t number)
{
	return ITEMS(writer, TERMS, GxInvTerm) + writer->query.first_term + number;
}

static GxInvNode *
query_nodes(const GxInvWriter *writer)
{
	return ITEMS(writer, NODES, GxInvNode) + writer->query.first_node;
}

void
gx_inv_write_listed_pattern(GxInvWriter *writer, int column, const GxInvPattern *pattern)
{
	GxInvTerm *term;

	gx_inv_write_list(writer, column, pattern->text.bytes, pattern->text.size);
	term = &ITEMS(writer, TERMS, GxInvTerm)[COUNT(writer, TERMS, GxInvTerm) - 1];
	term->kind = pattern->kind;
	term->typos = pattern->typos;
}

/* Finds or adds a term of the query. One that is to score must not score already. */
static uint32_t
add_term(GxInvWriter *writer, int column, const GxInvPattern *pattern, bool scores)
{
	const uint8_t *bytes = pattern->text.bytes;
	uint32_t size = pattern->text.size;

	for (uint32_t i = 0; i < GX_MIN(writer->query.nterms, SHARED_TERMS); i++)
	{
		const GxInvTerm *term = query_term(writer, i);

		if (term->text.size == size && term->column == column && term->kind == pattern->kind &&
			term->typos == pattern->typos && (!scores || term->part == GX_INV_NO_PART) &&
			(size == 0 || memcmp(string_text(writer, term->text).bytes, bytes, size) == 0))
			return i;
	}
	gx_inv_write_listed_pattern(writer, column, pattern);
	return writer->query.nterms++;
}

static void
add_node(GxInvWriter *writer, GxInvNode node)
{
	uint32_t count = writer->query.nnodes;

	node.span = 1;
	for (uint32_t i = gx_inv_operands(&node); i > 0; i--)
	{
		if (node.span > count)
			gx_fail(GX_ERROR_INVALID, "a search operator lacks an operand");
		node.span += query_nodes(writer)[count - node.span].span;
	}
	*APPEND(writer, NODES, GxInvNode) = node;
	writer->query.nnodes++;
}

void
gx_inv_write_term(GxInvWriter *writer, int column, const void *term, uint32_t size, bool prefix,
				  int weights)
{
	gx_inv_write_pattern(writer, column,
						 &(GxInvPattern){{term, size}, prefix ? GX_INV_PREFIX : GX_INV_WHOLE},
						 weights);
}

void
gx_inv_write_pattern(GxInvWriter *writer, int column, const GxInvPattern *pattern, int weights)
{
	add_node(writer, (GxInvNode){.op = GX_INV_TERM,
								 .column = (uint8_t) column,
								 .weights = (uint8_t) (weights == 15 ? 0 : weights),
								 .arg = add_term(writer, column, pattern, false)});
}

void
gx_inv_write_present(GxInvWriter *writer, int column)
{
	add_node(writer, (GxInvNode){.op = GX_INV_PRESENT, .column = (uint8_t) column});
}

void
gx_inv_write_operator(GxInvWriter *writer, GxInvOp op, uint32_t arg)
{
	if (arg != 1 || (op != GX_INV_AND && op != GX_INV_OR))
		add_node(writer, (GxInvNode){.op = (uint8_t) op, .arg = arg});
}

void
gx_inv_write_at_least(GxInvWriter *writer, uint32_t least, uint32_t count)
{
	GX_ASSERT(least == count || (least >= 1 && least <= GX_INV_MAX_QUANTITY));
	if (least == 1 || least == count)
		gx_inv_write_operator(writer, least == 1 ? GX_INV_OR : GX_INV_AND, count);
	else
		add_node(writer,
				 (GxInvNode){.op = GX_INV_AT_LEAST, .quantity = (uint8_t) least, .arg = count});
}

void
gx_inv_write_slop(GxInvWriter *writer, uint32_t slop)
{
	GxInvNode *last = &query_nodes(writer)[writer->query.nnodes - 1];

	if (last->op == GX_INV_PHRASE)
		gx_inv_set_slop(last, slop);
}

void
gx_inv_write_within(GxInvWriter *writer, int column, uint32_t count, GxInvShareOf whole,
					float least)
{
	add_node(writer, (GxInvNode){.op = GX_INV_WITHIN,
								 .column = (uint8_t) column,
								 .quantity = (uint8_t) whole,
								 .arg = count,
								 .least = least});
}

void
gx_inv_write_like(GxInvWriter *writer, int column, const void *pattern, uint32_t size)
{
	add_node(writer,
			 (GxInvNode){.op = GX_INV_LIKE,
						 .column = (uint8_t) column,
						 .arg = add_term(writer, column, &(GxInvPattern){{pattern, size}}, false)});
}

static GxInvFilter *
add_filter(GxInvWriter *writer, int column, GxInvTest test)
{
	GxInvFilter *filter = APPEND(writer, FILTERS, GxInvFilter);

	*filter = (GxInvFilter){.first_range = COUNT(writer, RANGES, GxInvRange),
							.column = (uint8_t) column,
							.test = (uint8_t) test};
	return filter;
}

void
gx_inv_write_filter(GxInvWriter *writer, int column, GxInvTest test)
{
	if (writer->query.nprobes > 0)
		gx_fail(GX_ERROR_INVALID, "a search's filters must come before its probes");
	add_filter(writer, column, test);
	writer->query.nfilters++;
}

void
gx_inv_write_test(GxInvWriter *writer)
{
	GX_ASSERT(writer->query.nfilters > 0 && writer->query.nprobes == 0);
	writer->sections[GX_INV_SECTION_FILTERS].sink.size -= sizeof(GxInvFilter);
	writer->query.nfilters--;
	gx_sink_write(&writer->tests.sink,
				  ITEMS(writer, FILTERS, GxInvFilter) + COUNT(writer, FILTERS, GxInvFilter),
				  sizeof(GxInvFilter));
	add_node(writer, (GxInvNode){.op = GX_INV_TEST, .arg = writer->query.ntests++});
}

void
gx_inv_write_probe(GxInvWriter *writer, int column, int element, float weight)
{
	GxInvFilter *probe = add_filter(writer, column, GX_INV_IN);

	probe->element = (uint16_t) GX_MIN(element, UINT16_MAX);
	probe->weight = weight;
	writer->query.nprobes++;
}

static void
add_range(GxInvWriter *writer, uint64_t low, uint64_t high)
{
	*APPEND(writer, RANGES, GxInvRange) = (GxInvRange){low, high};
	ITEMS(writer, FILTERS, GxInvFilter)[COUNT(writer, FILTERS, GxInvFilter) - 1].nranges++;
}

void
gx_inv_write_range(GxInvWriter *writer, uint64_t low, uint64_t high)
{
	if (low <= high)
		add_range(writer, low, high);
}

void
gx_inv_write_key_range(GxInvWriter *writer, const void *low, uint32_t low_size, const void *high,
					   uint32_t high_size)
{
	GxInvString from = add_string(writer, low, low_size);
	GxInvString to =
		low == high && low_size == high_size ? from : add_string(writer, high, high_size);

	add_range(writer, gx_inv_string_end(from), gx_inv_string_end(to));
}

void
gx_inv_write_keys_below(GxInvWriter *writer, const void *key, uint32_t size)
{
	add_range(writer, 0, gx_inv_string_end(add_string(writer, key, size)) | GX_INV_OPEN_END);
}

void
gx_inv_write_keys_from(GxInvWriter *writer, const void *key, uint32_t size)
{
	add_range(writer, gx_inv_string_end(add_string(writer, key, size)), GX_INV_NO_END);
}

void
gx_inv_write_part(GxInvWriter *writer, const GxInvPart *part)
{
	*APPEND(writer, PARTS, GxInvPart) = *part;
	writer->query.nparts++;
}

void
gx_inv_write_needle(GxInvWriter *writer, int column, const void *text, uint32_t size)
{
	writer->query.needle = add_string(writer, text, size);
	gx_inv_write_part(writer, &(GxInvPart){.factor = 1, .unit = 1, .column = column});
}

void
gx_inv_write_scored(GxInvWriter *writer, const void *term, uint32_t size, float weight)
{
	gx_inv_write_scored_pattern(writer, &(GxInvPattern){{term, size}}, weight);
}

void
gx_inv_write_scored_pattern(GxInvWriter *writer, const GxInvPattern *pattern, float weight)
{
	int column = (int) ITEMS(writer, PARTS, GxInvPart)[COUNT(writer, PARTS, GxInvPart) - 1].column;
	GxInvTerm *scored = query_term(writer, add_term(writer, column, pattern, true));

	scored->part = (uint8_t) (writer->query.nparts - 1);
	scored->weight = weight;
}

uint32_t
gx_inv_write_input(GxInvWriter *writer, GxInvInput input)
{
	*APPEND(writer, INPUTS, GxInvInput) = input;
	return writer->query.ninputs++;
}

uint32_t
gx_inv_write_expression(GxInvWriter *writer, const GxInstruction *code, uint32_t length)
{
	size_t size = length * sizeof(GxInstruction);

	*APPEND(writer, EXPRESSIONS, GxInvExpression) =
		(GxInvExpression){COUNT(writer, INSTRUCTIONS, GxInstruction), length};
	memcpy(extend(writer, GX_INV_SECTION_INSTRUCTIONS, size), code, size);
	return writer->query.nexpressions++;
}

void
gx_inv_write_key(GxInvWriter *writer, const GxInstruction *code, uint32_t length, int flags)
{
	uint32_t number =
		writer->query.first_expression + gx_inv_write_expression(writer, code, length);

	ITEMS(writer, EXPRESSIONS, GxInvExpression)[number].flags = (uint8_t) flags;
	writer->query.nkeys++;
}

void
gx_inv_write_group_input(GxInvWriter *writer, GxInvGroupInput input)
{
	*APPEND(writer, GROUP_INPUTS, GxInvGroupInput) = input;
}

void
gx_inv_write_set(GxInvWriter *writer, const GxGroupSet *set)
{
	*APPEND(writer, SETS, GxGroupSet) = *set;
}

/* Joins the operands that no operator has taken. */
static void
join_leftovers(GxInvWriter *writer)
{
	uint32_t count = 0;

	for (uint32_t end = writer->query.nnodes; end > 0; end -= query_nodes(writer)[end - 1].span)
		count++;
	if (count > 1)
		gx_inv_write_operator(writer, GX_INV_AND, count);
}

static void
mark_phrases(GxInvNode *nodes, uint32_t count)
{
	uint32_t phrase_start = count;

	for (uint32_t i = count; i-- > 0;)
	{
		nodes[i].in_phrase = i >= phrase_start;
		if (!nodes[i].in_phrase && nodes[i].op == GX_INV_PHRASE)
			phrase_start = i + 1 - nodes[i].span;
	}
}

/* Lets an AND or OR take over the operands of others of its kind below it. */
static void
flatten(GxInvWriter *writer)
{
	GxInvNode *nodes = query_nodes(writer);
	uint32_t count = writer->query.nnodes;
	bool changed = false;

	/* An absorbed node keeps its span for the walk, and is marked by its weights. */
	for (uint32_t i = 0; i < count; i++)
	{
		if (nodes[i].in_phrase || (nodes[i].op != GX_INV_AND && nodes[i].op != GX_INV_OR))
			continue;
		for (uint32_t end = i; end > i + 1 - nodes[i].span; end -= nodes[end - 1].span)
		{
			if (nodes[end - 1].op != nodes[i].op)
				continue;
			nodes[i].arg += nodes[end - 1].arg - 1;
			nodes[end - 1].weights = UINT8_MAX;
			changed = true;
		}
	}
	if (!changed)
		return;

	/* The buffer only shrinks, so it stays where it is. */
	writer->sections[GX_INV_SECTION_NODES].sink.size -= count * sizeof(GxInvNode);
	writer->query.nnodes = 0;
	for (uint32_t i = 0; i < count; i++)
	{
		if (nodes[i].weights != UINT8_MAX ||
			(nodes[i].op != GX_INV_AND && nodes[i].op != GX_INV_OR))
			add_node(writer, nodes[i]);
	}
}

/* Whether the program matches exactly the rows that score. */
static bool
matches_what_scores(const GxInvWriter *writer)
{
	const GxInvQuery *query = &writer->query;
	const GxInvNode *nodes = query_nodes(writer);
	uint32_t nleaves = query->nnodes - (nodes[query->nnodes - 1].op == GX_INV_OR);
	bool matched[SHARED_TERMS] = {false};

	if (query->nparts != 1 || query->nprobes > 0 || query->nterms > SHARED_TERMS ||
		ITEMS(writer, PARTS, GxInvPart)[query->first_part].factor < 1e-100)
		return false;
	for (uint32_t i = 0; i < nleaves; i++)
	{
		if (nodes[i].op != GX_INV_TERM || nodes[i].weights != 0)
			return false;
		matched[nodes[i].arg] = true;
	}
	for (uint32_t i = 0; i < query->nterms; i++)
	{
		if (!matched[i] || query_term(writer, i)->weight < SURE_WEIGHT)
			return false;
	}
	return true;
}

/* Whether every row that a node matches earns points that count. */
static bool
surely_scores(const GxInvWriter *writer, const GxInvNode *node, uint32_t depth)
{
	bool needs_all = node->op == GX_INV_AND || node->op == GX_INV_PHRASE;

	if (node->op == GX_INV_TERM)
	{
		const GxInvTerm *term = query_term(writer, node->arg);

		return term->part != GX_INV_NO_PART && term->weight >= SURE_WEIGHT &&
			   ITEMS(writer, PARTS, GxInvPart)[writer->query.first_part + term->part].factor >=
				   1e-100;
	}
	if ((!needs_all && node->op != GX_INV_OR) || depth == GX_INV_MAX_DEPTH)
		return false;
	for (uint32_t back = 1; back < node->span; back += (node - back)->span)
		if (surely_scores(writer, node - back, depth + 1) == needs_all)
			return needs_all;
	return !needs_all;
}

static bool
ranks_by_scores(const GxInvWriter *writer)
{
	const GxInvInput *inputs = ITEMS(writer, INPUTS, GxInvInput);

	for (uint32_t i = 0; i < writer->query.ninputs; i++)
		if (inputs[writer->query.first_input + i].kind == GX_INV_INPUT_SCORE)
			return writer->header.output == GX_INV_TOP;
	return writer->header.output == GX_INV_TOP && !(writer->header.flags & GX_INV_SORTED);
}

void
gx_inv_query_end(GxInvWriter *writer)
{
	GxInvQuery *query = &writer->query;

	if (query->nnodes > 0)
	{
		join_leftovers(writer);
		mark_phrases(query_nodes(writer), query->nnodes);
		flatten(writer);
		if (ranks_by_scores(writer) && matches_what_scores(writer))
		{
			writer->sections[GX_INV_SECTION_NODES].sink.size -= query->nnodes * sizeof(GxInvNode);
			query->nnodes = 0;
			query->flags &= ~GX_INV_TAIL;
		}
		else if (ranks_by_scores(writer) &&
				 ((writer->header.flags & GX_INV_SORTED) ||
				  (query->nparts == 1 && query->nprobes == 0)) &&
				 surely_scores(writer, &query_nodes(writer)[query->nnodes - 1], 0))
			query->flags &= ~GX_INV_TAIL;
	}
	for (uint32_t i = 0; i < query->ntests; i++)
		*APPEND(writer, FILTERS, GxInvFilter) = ((const GxInvFilter *) writer->tests.bytes)[i];
	writer->tests.sink.size = 0;
	*APPEND(writer, QUERIES, GxInvQuery) = *query;
}

void *
gx_inv_writer_finish(GxInvWriter *writer, const GxPageMask *mask, size_t *size)
{
	uint8_t *request;
	uint8_t *at;

	if (mask != NULL)
		gx_page_mask_pack(mask,
						  extend(writer, GX_INV_SECTION_MASK, gx_page_mask_packed_size(mask)));
	*size = sizeof(GxInvHeader) + 8;
	for (int i = 0; i < GX_INV_SECTIONS; i++)
	{
		writer->header.sizes[i] = (uint32_t) writer->sections[i].sink.size;
		gx_sink_align(&writer->sections[i].sink, 8);
		*size += writer->sections[i].sink.size;
	}
	if (*size >= GX_MESSAGE_LIMIT)
		fail_too_large();

	request = gx_alloc(*size);
	memcpy(request, &writer->header, sizeof(GxInvHeader));
	at = request + sizeof(GxInvHeader);
	for (int i = 0; i < GX_INV_SECTIONS; i++)
	{
		if (writer->sections[i].sink.size > 0)
			memcpy(at, writer->sections[i].bytes, writer->sections[i].sink.size);
		at += writer->sections[i].sink.size;
		gx_free(writer->sections[i].bytes);
	}
	gx_free(writer->tests.bytes);
	memset(at, 0, 8);
	return request;
}
