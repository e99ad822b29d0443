/*
 * brief.c
 *	  Answers simple questions about one row from its record, so that it needs no segment.
 */
#include "core/inverted/brief.h"
#include "core/inverted/record_reader.h"
#include "core/inverted/segment/encode.h"

/* Each term sets so many bits, which its key gives in turn. */
#define HASHES 3

/* The key of a pattern that is no whole term. */
#define ANY_TERM 0

typedef void (*TermVisitor)(void *arg, int column, GxInvText term);

/* Steps over a field, and returns whether it has tokens. Then it sets their length. */
static inline bool
visit_field(GxInvRecordReader *input, int column, int kind, TermVisitor visit, void *arg,
			uint32_t *length)
{
	GxInvText term;

	if (*gx_record_take(input, 1) == 0)
		return false;
	if (kind == GX_INV_SCALAR)
		gx_record_take(input, sizeof(uint64_t));
	else if (kind == GX_INV_KEY)
		visit(arg, column, gx_record_take_text(input, gx_record_take_number(input)));
	else if (kind == GX_INV_VECTOR)
		for (uint32_t left = gx_record_take_number(input); left > 0; left--)
			gx_record_take(input, *gx_record_take(input, 1) == 0 ? 0 : sizeof(uint64_t));
	if (!gx_inv_has_tokens(kind))
		return false;
	for (bool spelled = input->at[-1] == GX_RECORD_SPELLED;
		 gx_record_take_term(input, spelled, &term); gx_record_take_number(input))
		visit(arg, column, term);
	*length = gx_record_take_number(input);
	if (kind == GX_INV_STORED)
		gx_record_take_text(input, gx_record_take_number(input));
	return true;
}

/* Visits the terms of the first so many columns, and returns GxInvBrief.present for them. */
static inline uint32_t
visit_record(const GxInvSchema *schema, int ncolumns, const void *record, size_t size,
			 TermVisitor visit, void *arg, uint32_t *lengths)
{
	GxInvRecordReader input = {record, (const uint8_t *) record + size};
	uint32_t present = 0;

	visit_field(&input, 0, GX_INV_SCALAR, visit, arg, lengths);
	for (int i = 0; i < ncolumns; i++)
		present |= (uint32_t) visit_field(&input, i, schema->kinds[i], visit, arg, &lengths[i])
				   << i;
	return present;
}

static uint64_t
term_key(int column, GxInvText term)
{
	return gx_inv_text_hash(term, gx_inv_head(term.bytes, term.size) ^ (uint64_t) column << 8);
}

static void
add_term(void *arg, int column, GxInvText term)
{
	GxInvBrief *brief = arg;
	uint64_t key = term_key(column, term);

	for (int i = 0; i < HASHES; i++, key /= GX_INV_BRIEF_BITS)
		gx_bit_set(brief->filter, key % GX_INV_BRIEF_BITS);
}

void
gx_inv_brief(const GxInvSchema *schema, const void *record, size_t size, GxInvBrief *brief)
{
	memset(brief, 0, sizeof(*brief));
	brief->present =
		visit_record(schema, (int) schema->ncolumns, record, size, add_term, brief, brief->lengths);
}

uint64_t
gx_inv_brief_key(int column, const GxInvPattern *pattern)
{
	return pattern->kind == GX_INV_WHOLE ? term_key(column, pattern->text) : ANY_TERM;
}

bool
gx_inv_brief_may_hold(const GxInvBrief *brief, uint64_t key)
{
	if (key == ANY_TERM)
		return true;
	for (int i = 0; i < HASHES; i++, key /= GX_INV_BRIEF_BITS)
		if (!gx_bit_test(brief->filter, key % GX_INV_BRIEF_BITS))
			return false;
	return true;
}

static bool
may_match(const GxInvBrief *brief, const GxInvNode *node, const uint64_t *keys)
{
	bool any = node->op == GX_INV_OR;

	if (node->op == GX_INV_TERM)
		return gx_inv_brief_may_hold(brief, keys[node->arg]);
	if (!any && node->op != GX_INV_AND && node->op != GX_INV_PHRASE)
		return true;
	for (uint32_t back = 1; back < node->span; back += (node - back)->span)
		if (may_match(brief, node - back, keys) == any)
			return any;
	return !any;
}

static bool
may_score(const GxInvBrief *brief, const GxInvTerm *terms, uint32_t count, const uint64_t *keys)
{
	for (uint32_t i = 0; i < count; i++)
		if (terms[i].part != GX_INV_NO_PART && gx_inv_brief_may_hold(brief, keys[i]))
			return true;
	return false;
}

bool
gx_inv_brief_may_answer(const GxInvBrief *brief, const GxInvRequest *request, const uint64_t *keys)
{
	for (const GxInvQuery *query = request->queries; query < request->queries + request->nqueries;
		 query++)
	{
		const uint64_t *own = keys + query->first_term;
		bool must_score =
			gx_inv_scores_by_terms(&request->header, query) && (query->flags & GX_INV_TAIL) == 0;

		if ((query->nnodes == 0 ||
			 may_match(brief, &request->nodes[query->first_node + query->nnodes - 1], own)) &&
			(!must_score ||
			 may_score(brief, request->terms + query->first_term, query->nterms, own)))
			return true;
	}
	return request->nqueries == 0;
}

typedef struct Sought
{
	int column;
	const GxInvPattern *pattern;
	bool found;
} Sought;

static void
compare_term(void *arg, int column, GxInvText term)
{
	Sought *sought = arg;
	GxInvText text = sought->pattern->text;

	sought->found |= column == sought->column &&
					 (sought->pattern->kind == GX_INV_PREFIX ? term.size >= text.size
															 : term.size == text.size) &&
					 (text.size == 0 || memcmp(term.bytes, text.bytes, text.size) == 0);
}

bool
gx_inv_record_holds(const GxInvSchema *schema, const void *record, size_t size, int column,
					const GxInvPattern *pattern)
{
	Sought sought = {column, pattern};
	uint32_t lengths[GX_INV_MAX_COLUMNS];

	GX_ASSERT(!gx_inv_goes_by_spelling(pattern->kind) && (uint32_t) column < schema->ncolumns);
	visit_record(schema, column + 1, record, size, compare_term, &sought, lengths);
	return sought.found;
}
