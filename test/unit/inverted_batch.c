/*
 * inverted_batch.c
 *	  Makes a random batch of queries over a model table, and writes its request.
 */
#include "inverted_model.h"

static const ModelRow *
any_row(const ModelTable *table)
{
	return &table->rows[unit_random(table->nrows)];
}

static ModelNode
plain_term(const ModelTable *table, int column)
{
	ModelNode node = {GX_INV_TERM, column, table->words[model_word(table)]};

	if (model_chance(30))
		node.text = (GxInvText){(const uint8_t *) "sevenlyabsent", 1 + (uint32_t) unit_random(13)};
	return node;
}

static ModelNode
random_term(const ModelTable *table, int column)
{
	ModelNode node = plain_term(table, column);

	node.kind = model_chance(6) ? GX_INV_PREFIX : GX_INV_WHOLE;
	if (node.kind == GX_INV_PREFIX && node.text.size > 0 && model_chance(2))
		node.text.size -= 1 + (uint32_t) unit_random(node.text.size);
	if (model_chance(8))
		node.weights = (int) unit_random(16);
	return node;
}

/* The start of some spelling, with a few edits, and perhaps a term after it. */
static ModelNode
random_pattern(const ModelTable *table, int column)
{
	ModelToken token = {model_word(table), .ending = (uint32_t) unit_random(7)};
	GxInvText own = table->words[model_chance(2) ? token.word : model_word(table)];
	uint8_t *text = gx_alloc_zero(2 * MODEL_MAX_SPELLING);
	ModelNode node = {GX_INV_TERM, column, model_spelling(table, token, text),
					  model_chance(3) ? GX_INV_SPELLING_PREFIX : GX_INV_SPELLING,
					  (int) unit_random(GX_INV_MAX_TYPOS + 1)};
	uint32_t size = GX_MIN((uint32_t) strlen((const char *) text), GX_INV_MAX_TYPED - 2);

	if (size > 0 && node.kind == GX_INV_SPELLING_PREFIX)
		size -= (uint32_t) unit_random(size);
	for (int edits = (int) unit_random(3); edits > 0 || size == 0; edits--)
	{
		uint32_t at = size - (uint32_t) unit_random(GX_MIN(size, 6) + 1);
		uint8_t swapped = text[at];

		if (at + 1 < size && model_chance(2))
		{
			text[at] = text[at + 1];
			text[at + 1] = swapped;
			continue;
		}
		text[at] = (uint8_t) "xys"[unit_random(3)];
		size += at == size;
	}
	text[size] = '\0';
	memcpy(text + size + 1, own.bytes, own.size);
	node.text.size = model_chance(2) ? size : size + 1 + own.size;
	return node;
}

static ModelNode
new_operator(GxInvOp op, int column, uint32_t count)
{
	return (ModelNode){op, column, .operands = GX_NEW(ModelNode, count), .count = count};
}

/* A subtree of a phrase. A plain one has no operator but the phrase. */
static ModelNode
random_positional(const ModelTable *table, int column, GxInvOp op, int depth, bool plain)
{
	static const GxInvOp ops[] = {GX_INV_TERM,	 GX_INV_TERM, GX_INV_TERM, GX_INV_PHRASE,
								  GX_INV_PHRASE, GX_INV_NOT,  GX_INV_NOT,  GX_INV_AND,
								  GX_INV_OR,	 GX_INV_OR};
	ModelNode node = new_operator(op, column, op == GX_INV_NOT ? 1 : 2);

	if (op == GX_INV_TERM || depth == 0)
		return column <= TITLE && model_chance(24) ? random_pattern(table, column)
												   : random_term(table, column);
	node.distance = model_chance(3) ? (uint32_t) unit_random(4) : 1;
	for (uint32_t i = 0; i < node.count; i++)
		node.operands[i] =
			random_positional(table, column, ops[unit_random(plain ? 4 : 10)], depth - 1, plain);
	return node;
}

/* A phrase with a slop, whose words are few enough to repeat. */
static ModelNode
random_sloppy(const ModelTable *table, uint32_t nwords)
{
	ModelNode node = new_operator(GX_INV_PHRASE, BODY, 2);

	if (nwords == 1)
		return plain_term(table, BODY);
	node.distance = 1 + model_chance(4);
	node.operands[0] = random_sloppy(table, nwords - 1);
	node.operands[0].quantity = 0;
	node.operands[1] = plain_term(table, BODY);
	node.quantity = model_chance(10) ? GX_INV_MAX_QUANTITY : 1 + (uint32_t) unit_random(5);
	return node;
}

static ModelNode
random_at_least(const ModelTable *table)
{
	ModelNode node = new_operator(GX_INV_AT_LEAST, BODY, (uint32_t) unit_random(14));

	node.quantity = 1 + (uint32_t) unit_random(model_chance(3) ? 9 : 3);
	for (uint32_t i = 0; i < node.count; i++)
		node.operands[i] = model_chance(8) ? random_positional(table, BODY, GX_INV_PHRASE, 2, false)
										   : random_term(table, BODY);
	return node;
}

static ModelNode
random_like(const ModelTable *table)
{
	ModelName from = model_name(table, true);
	ModelNode node = {GX_INV_LIKE, NAME, .pattern = {0, gx_alloc(from.length + 2)}};

	if (model_chance(2))
		node.pattern.letters[node.pattern.length++] = MODEL_ANY_RUN;
	for (uint32_t i = 0; i < from.length; i += 1 + model_chance(4))
	{
		uint8_t wildcard = model_chance(3) ? MODEL_ANY_LETTER : MODEL_ANY_RUN;

		node.pattern.letters[node.pattern.length++] = model_chance(2) ? wildcard : from.letters[i];
	}
	if (model_chance(2))
		node.pattern.letters[node.pattern.length++] = MODEL_ANY_RUN;
	return node;
}

/* Fills in distinct words, and returns how many. */
static uint32_t
distinct_words(const ModelTable *table, uint32_t tries, uint32_t *words)
{
	uint32_t count = 0;

	while (tries-- > 0)
	{
		uint32_t seen = 0;

		words[count] = model_word(table);
		while (words[seen] != words[count])
			seen++;
		count += seen == count;
	}
	return count;
}

static ModelNode
term_list(const ModelTable *table, GxInvOp op, int column, const uint32_t *words, uint32_t count)
{
	ModelNode node = new_operator(op, column, count);

	for (uint32_t i = 0; i < count; i++)
		node.operands[i] = (ModelNode){GX_INV_TERM, column, table->words[words[i]]};
	return node;
}

static ModelNode
random_within(const ModelTable *table, uint32_t *words)
{
	ModelNode node = term_list(table, GX_INV_WITHIN, TAGS, words,
							   distinct_words(table, (uint32_t) unit_random(12), words));

	node.quantity = (uint32_t) unit_random(GX_INV_OF_UNION + 1);
	node.eighths = (uint32_t) unit_random(9);
	return node;
}

static ModelNode
random_leaf(const ModelTable *table)
{
	int column = model_chance(4) ? (int) unit_random(CATEGORY + 1) : BODY;
	uint32_t words[12];

	switch (unit_random(24))
	{
		case 22:
		case 23:
			return random_pattern(table, (int) unit_random(TITLE + 1));
		case 20:
			return random_sloppy(table, 2 + (uint32_t) unit_random(MODEL_MAX_SLOPPY - 1));
		case 21:
			return random_at_least(table);
		case 0:
			return (ModelNode){GX_INV_PRESENT, (int) unit_random(MODEL_COLUMNS)};
		case 1:
			return random_like(table);
		case 2:
			return random_within(table, words);
		case 3:
		case 4:
		case 5:
			return random_positional(table, column, GX_INV_PHRASE, 3, true);
		case 6:
		case 7:
		case 8:
			return random_positional(table, column, GX_INV_PHRASE, 4, false);
		default:
			return random_term(table, column);
	}
}

static ModelFilter random_filter(const ModelTable *table, bool probe);

static ModelNode
random_test(const ModelTable *table)
{
	ModelNode node = {GX_INV_TEST, .filter = GX_NEW(ModelFilter, 1)};

	*node.filter = random_filter(table, false);
	return node;
}

static ModelNode
random_program(const ModelTable *table, int depth)
{
	static const GxInvOp ops[] = {GX_INV_NOT, GX_INV_AND, GX_INV_AND, GX_INV_OR, GX_INV_OR};
	GxInvOp op = ops[unit_random(5)];
	uint32_t count = model_chance(4) ? (uint32_t) unit_random(6) : 2;
	ModelNode node;

	if (depth == 0 || model_chance(3))
		return model_chance(10) ? random_test(table) : random_leaf(table);
	node = new_operator(op, 0, op == GX_INV_NOT ? 1 : count);
	for (uint32_t i = 0; i < node.count; i++)
		node.operands[i] = random_program(table, depth - 1);
	return node;
}

/* A value near one that the table has in a column. */
static uint64_t
random_value(const ModelTable *table, const ModelFilter *filter)
{
	if (filter->column == CATEGORY)
		return model_word(table);
	if (model_chance(10))
		return model_chance(2) ? 0 : UINT64_MAX;
	return (filter->column == PRICE
				? any_row(table)->price
				: any_row(table)->elements[(filter->element - 1) % MODEL_ELEMENTS]) +
		   model_chance(5);
}

static ModelFilter
random_filter(const ModelTable *table, bool probe)
{
	ModelFilter filter = {CATEGORY + (int) unit_random(probe ? 3 : 2),
						  .nranges = model_chance(3) ? (uint32_t) unit_random(4) : 1};

	if (!probe && model_chance(6))
		return (ModelFilter){(int) unit_random(MODEL_COLUMNS), 0,
							 model_chance(2) ? GX_INV_IS_NULL : GX_INV_NOT_IN};
	if (!probe && model_chance(5))
		filter.test = GX_INV_NOT_IN;
	if (filter.column == POINT)
		filter.element = 1 + (int) unit_random(MODEL_ELEMENTS + 1);
	for (uint32_t i = 0; i < filter.nranges; i++)
	{
		uint64_t one = random_value(table, &filter);
		uint64_t other = model_chance(3) ? one : random_value(table, &filter);

		filter.ranges[i] = model_chance(4) ? (GxInvRange){one, other}
										   : (GxInvRange){GX_MIN(one, other), GX_MAX(one, other)};
	}
	return filter;
}

static void
random_part(const ModelTable *table, const GxInvReader *readers, ModelPart *part)
{
	static const double k1s[] = {1.2, 1.2, 1.2, 0, 3};
	static const double bs[] = {0.75, 0.75, 0.75, 0, 1};
	static const double factors[] = {2, 0.3, 1e-3, 0};
	int column = model_chance(3) ? (int) unit_random(TAGS + 1) : BODY;
	GxInvTotals totals = gx_inv_totals(readers, table->nsegments, column);
	uint32_t most = model_chance(20) ? MODEL_MAX_SCORED : model_chance(10) ? 40 : 6;
	double idfs[MODEL_MAX_SCORED + MODEL_MAX_PATTERNS];

	part->count = distinct_words(table, (uint32_t) unit_random(most), part->words);
	for (uint32_t i = 0; i < part->count; i++)
	{
		GxInvText word = table->words[part->words[i]];

		idfs[i] = column == TAGS
					  ? 1
					  : gx_inv_idf(totals.rows, gx_inv_df(readers, table->nsegments, column,
														  word.bytes, word.size));
	}
	for (; part->npatterns < MODEL_MAX_PATTERNS && model_chance(4); part->npatterns++)
	{
		ModelNode *pattern = &part->patterns[part->npatterns];

		*pattern = model_chance(2) ? random_pattern(table, column) : random_term(table, column);
		pattern->kind = GX_MAX(pattern->kind, GX_INV_PREFIX);
		pattern->weights = 0;
		idfs[part->count + part->npatterns] = 0.5 + (double) unit_random(5);
	}
	gx_inv_part_init(&part->part, column, column == TAGS ? 0 : k1s[unit_random(5)],
					 bs[unit_random(5)], (double) totals.length / (double) GX_MAX(totals.rows, 1),
					 idfs, part->count + part->npatterns, part->weights);
	part->part.factor = model_chance(4) ? factors[unit_random(4)] : 1;
	part->part.null_is_zero = model_chance(4);
}

static void
random_probes(const ModelTable *table, ModelQuery *query)
{
	double weights[4];
	float scaled[4];

	query->nprobes = 1 + (uint32_t) unit_random(4);
	for (uint32_t i = 0; i < query->nprobes; i++)
		weights[i] = model_chance(2) ? 1 : (double) unit_random(12) / 4 - 0.5;
	gx_inv_part_init(&query->parts[0].part, POINT, 0, 0, 1, weights, query->nprobes, scaled);
	query->parts[0].part.null_is_zero = model_chance(2);
	query->nparts = 1;
	for (uint32_t i = 0; i < query->nprobes; i++)
	{
		query->filters[query->nfilters + i] = random_filter(table, true);
		query->filters[query->nfilters + i].weight = scaled[i];
	}
}

static void
random_scoring(const ModelTable *table, const GxInvReader *readers, ModelQuery *query)
{
	const ModelPart *first = &query->parts[0];

	query->flags = model_chance(2) ? GX_INV_TAIL : 0;
	if (model_chance(8))
	{
		random_probes(table, query);
		return;
	}
	query->nparts = model_chance(4) ? (uint32_t) unit_random(4) : 1;
	for (uint32_t i = 0; i < query->nparts; i++)
		random_part(table, readers, &query->parts[i]);
	if (query->program != NULL && model_chance(2))
		*query->program = term_list(table, model_chance(2) ? GX_INV_OR : GX_INV_AND,
									(int) first->part.column, first->words, first->count);
}

/* Resumes after one of the query's hits, or just before it. */
static void
random_resume(const ModelTable *table, const ModelBatch *batch, ModelQuery *query)
{
	uint32_t count;
	GxInvHit *hits = model_hits(table, batch, query, &count);

	if (count > 0)
	{
		GxInvHit hit = hits[unit_random(model_chance(2) ? GX_MIN(count, 20) : count)];

		query->flags |= GX_INV_RESUME;
		query->after_score = hit.score;
		query->after_tid = gx_inv_tid(hit.tagged) - model_chance(4);
	}
	gx_free(hits);
}

static void
random_query(const ModelTable *table, const GxInvReader *readers, const ModelBatch *batch,
			 ModelQuery *query)
{
	static const uint64_t limits[] = {1, 3, 10, 10, 10, 100, 1500, UINT64_MAX};
	uint32_t output = batch->header.output;
	bool one_term = output == GX_INV_POSTINGS || (batch->header.flags & GX_INV_WANT_FREQUENCY);

	query->limit = limits[unit_random(8)];
	if (one_term || !model_chance(gx_inv_is_ranked(output) ? 2 : 12))
	{
		query->program = GX_NEW(ModelNode, 1);
		*query->program = one_term ? plain_term(table, (int) unit_random(CATEGORY + 1))
								   : random_program(table, 3);
	}
	for (; query->nfilters < 2 && output != GX_INV_POSTINGS && model_chance(4); query->nfilters++)
		query->filters[query->nfilters] = random_filter(table, false);
	if (output == GX_INV_TOP)
		random_scoring(table, readers, query);
	if (output == GX_INV_NEAREST)
		query->needle = model_name(table, !model_chance(4));
	if ((output == GX_INV_ROWS || gx_inv_is_ranked(output)) && model_chance(4))
		random_resume(table, batch, query);
}

static GxSettledMask *
random_settled(uint32_t blocks)
{
	uint32_t uncertain_one_in = 1 << unit_random(gx_bit_width(blocks) + 1);
	GxSettledMask *mask = gx_alloc_zero(sizeof(GxSettledMask) + 4 * sizeof(uint64_t) * blocks);
	uint64_t *uncertain = (uint64_t *) (mask + 1);
	uint64_t words;

	mask->blocks = model_chance(3) ? (uint32_t) unit_random(blocks) : blocks;
	mask->page_words = model_chance(2) ? 2 : 0;
	mask->shown = model_chance(2) ? GX_ALL_PAGES : model_chance(3) ? 0 : mask->blocks;
	words = GX_BITMAP_WORDS(mask->blocks);
	for (uint32_t block = 0; block < mask->blocks; block++)
	{
		if (block % 64 == 0)
			uncertain[words + block / 64] = mask->nuncertain;
		if (!model_chance(uncertain_one_in))
			continue;
		gx_bit_set(uncertain, block);
		for (uint32_t i = 0; i < mask->page_words; i++)
			uncertain[2 * words + (uint64_t) mask->nuncertain * mask->page_words + i] =
				unit_random(UINT64_MAX);
		mask->nuncertain++;
	}
	mask->size =
		sizeof(GxSettledMask) +
		(mask->nuncertain == 0 ? 0
							   : 8 * (2 * words + (uint64_t) mask->nuncertain * mask->page_words));
	return mask;
}

static GxPageMask *
random_mask(const ModelTable *table)
{
	uint32_t blocks = GX_TID_BLOCK(table->rows[table->nrows - 1].tid) + 1;
	uint32_t recent_one_in = 2 << unit_random(gx_bit_width(blocks) + 1);
	GxPageMask *mask = gx_page_mask_of(random_settled(blocks));
	uint64_t *recent = GX_NEW(uint64_t, 2 * (size_t) blocks);
	uint32_t nrecent = 0;

	if (gx_page_mask_is_unresolved(mask))
		return mask;
	for (uint32_t block = 0; block < blocks; block++)
		if (model_chance(recent_one_in))
		{
			recent[2 * (size_t) nrecent] = block;
			recent[2 * (size_t) nrecent++ + 1] = unit_random(UINT64_MAX);
		}
	gx_page_mask_set_recent(mask, recent, nrecent, 1);
	mask->resident = model_chance(2);
	return mask;
}

static void
attach_mask(GxJob *job, const GxPageMask *mask)
{
	GxBlob *blob = GX_NEW(GxBlob, 1);

	*blob = gx_page_mask_blob(mask);
	job->masks = blob;
	job->nmasks = blob->size > 0;
}

static void
write_like(GxInvWriter *writer, ModelName pattern)
{
	GxBuffer text;

	gx_buffer_init(&text);
	for (uint8_t *letter = pattern.letters; letter < pattern.letters + pattern.length; letter++)
	{
		if (*letter >= MODEL_ANY_LETTER)
		{
			gx_sink_write(&text.sink, *letter == MODEL_ANY_RUN ? "%" : "_", 1);
			continue;
		}
		/* Any letter may be escaped, and those after the first five must be. */
		if (*letter >= 5 || model_chance(10))
			gx_sink_write(&text.sink, "\\", 1);
		model_spell((ModelName){1, letter}, &text);
	}
	gx_inv_write_like(writer, NAME, text.bytes, (uint32_t) text.sink.size);
}

static void
write_ranges(GxInvWriter *writer, const ModelTable *table, const ModelFilter *filter)
{
	for (const GxInvRange *range = filter->ranges; range < filter->ranges + filter->nranges;
		 range++)
	{
		if (filter->column == CATEGORY)
			gx_inv_write_key_range(writer, table->words[range->low].bytes,
								   table->words[range->low].size, table->words[range->high].bytes,
								   table->words[range->high].size);
		else
			gx_inv_write_range(writer, range->low, range->high);
	}
}

static void
write_node(GxInvWriter *writer, const ModelTable *table, const ModelNode *node)
{
	for (uint32_t i = 0; i < node->count; i++)
		write_node(writer, table, &node->operands[i]);
	if (node->op == GX_INV_TERM)
		gx_inv_write_pattern(writer, node->column,
							 &(GxInvPattern){node->text, node->kind, node->typos}, node->weights);
	else if (node->op == GX_INV_PRESENT)
		gx_inv_write_present(writer, node->column);
	else if (node->op == GX_INV_TEST)
	{
		gx_inv_write_filter(writer, node->filter->column, node->filter->test);
		write_ranges(writer, table, node->filter);
		gx_inv_write_test(writer);
	}
	else if (node->op == GX_INV_WITHIN)
		gx_inv_write_within(writer, node->column, node->count, node->quantity,
							(float) node->eighths / 8);
	else if (node->op == GX_INV_LIKE)
		write_like(writer, node->pattern);
	else if (node->op == GX_INV_AT_LEAST)
		gx_inv_write_at_least(writer, node->quantity, node->count);
	else
		gx_inv_write_operator(writer, node->op,
							  node->op == GX_INV_PHRASE ? node->distance : node->count);
	if (node->op == GX_INV_PHRASE)
		gx_inv_write_slop(writer, node->quantity);
}

static void
write_needle(GxInvWriter *writer, ModelName needle)
{
	GxBuffer text;

	gx_buffer_init(&text);
	model_spell(needle, &text);
	gx_inv_write_needle(writer, NAME, text.bytes, (uint32_t) text.sink.size);
	for (uint32_t i = 0; i < needle.length + 2; i++)
	{
		uint32_t trigram = model_trigram(needle, i);
		uint32_t earlier = 0;
		uint32_t count = 0;

		for (uint32_t j = 0; j < needle.length + 2; j++)
		{
			count += model_trigram(needle, j) == trigram;
			earlier += j < i && model_trigram(needle, j) == trigram;
		}
		if (earlier == 0)
			gx_inv_write_scored(writer, &trigram, 3, (float) count);
	}
}

void
model_begin_query(GxInvWriter *writer, const ModelTable *table, const ModelQuery *query)
{
	gx_inv_query_begin(writer);
	if (query->program != NULL)
		write_node(writer, table, query->program);
	for (const ModelPart *part = query->parts; part < query->parts + query->nparts; part++)
	{
		gx_inv_write_part(writer, &part->part);
		for (uint32_t i = 0; i < part->count; i++)
			gx_inv_write_scored(writer, table->words[part->words[i]].bytes,
								table->words[part->words[i]].size, part->weights[i]);
		for (const ModelNode *node = part->patterns; node < part->patterns + part->npatterns;
			 node++)
			gx_inv_write_scored_pattern(writer,
										&(GxInvPattern){node->text, node->kind, node->typos},
										part->weights[part->count + (node - part->patterns)]);
	}
	if (writer->header.output == GX_INV_NEAREST)
		write_needle(writer, query->needle);
	for (uint32_t i = 0; i < query->nfilters + query->nprobes; i++)
	{
		const ModelFilter *filter = &query->filters[i];

		if (i < query->nfilters)
			gx_inv_write_filter(writer, filter->column, filter->test);
		else
			gx_inv_write_probe(writer, filter->column, filter->element, filter->weight);
		write_ranges(writer, table, filter);
	}
	writer->query.flags = query->flags;
	writer->query.limit = query->limit;
	writer->query.after_score = query->after_score;
	writer->query.after_tid = query->after_tid;
	if (writer->header.output == GX_INV_GROUPS)
		model_write_groups(writer);
}

ModelBatch *
model_batch(const ModelTable *table, GxInvOutput output, uint32_t nqueries)
{
	const GxInvReader *readers = gx_inv_open(table->segments, table->nsegments);
	ModelBatch *batch = GX_NEW_ZERO(ModelBatch, 1);
	uint32_t flags = (model_chance(2) ? GX_INV_WANT_IDS : 0) |
					 (output == GX_INV_ROWS && model_chance(8) ? GX_INV_WANT_FREQUENCY : 0);
	GxInvWriter writer;

	gx_inv_writer_init(&writer, output, flags);
	nqueries = output == GX_INV_GROUPS ? 1 : nqueries;
	if (model_chance(2))
		writer.header.budget = (uint32_t) unit_random(table->nrows);
	*batch = (ModelBatch){writer.header, GX_NEW_ZERO(ModelQuery, nqueries), nqueries,
						  model_chance(2) ? random_mask(table) : NULL};
	for (ModelQuery *query = batch->queries; query < batch->queries + nqueries; query++)
	{
		random_query(table, readers, batch, query);
		if (output == GX_INV_POSTINGS)
			gx_inv_write_list(&writer, query->program->column, query->program->text.bytes,
							  query->program->text.size);
		else
		{
			model_begin_query(&writer, table, query);
			gx_inv_query_end(&writer);
		}
	}
	batch->job = (GxJob){GX_SERVICE_INVERTED, table->segments, table->nsegments};
	batch->job.request = gx_inv_writer_finish(&writer, batch->mask, &batch->job.request_size);
	attach_mask(&batch->job, batch->mask);
	gx_buffer_init(&batch->job.reply);
	return batch;
}
