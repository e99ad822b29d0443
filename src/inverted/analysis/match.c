/*
 * match.c
 *	  Tests a tsquery against a text, for plans that do not read the index.
 *
 * PostgreSQL's own TS_execute cannot serve, because its positions stop at 16,383.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/memutils.h"

#include "inverted/analysis/match.h"
#include "inverted/analysis/pattern.h"
#include "inverted/tsquery.h"

/* Every position of a document has the default weight, D. */
#define DEFAULT_WEIGHT_BIT 1

/* The positions of the tokens for which a pattern stands. */
typedef struct Found
{
	GxInvPattern pattern;
	GxPositions positions;
} Found;

static GxPositions
pattern_positions(GxMatcher *matcher, GxInvPattern pattern)
{
	Found found = {pattern};
	GxBuffer positions;
	ListCell *cell;

	foreach(cell, matcher->patterns)
		if (gx_pattern_compare(&((const Found *) lfirst(cell))->pattern, &pattern) == 0)
			return ((const Found *) lfirst(cell))->positions;
	gx_buffer_init(&positions);
	found.positions.count = gx_document_count(matcher->document, &pattern, &positions);
	found.positions.items = (const uint32 *) positions.bytes;
	if (found.positions.count > 0)
		matcher->patterns =
			lappend(matcher->patterns, memcpy(palloc(sizeof found), &found, sizeof found));
	return found.positions;
}

GxSought
gx_operand_sought(TSQuery tree, const QueryOperand *operand)
{
	GxInvPattern pattern = gx_operand_pattern(tree, operand);

	return gx_pattern_sought(&pattern);
}

bool
gx_operand_matches(TSQuery tree, const QueryOperand *operand, const GxLexeme *lexeme)
{
	GxPatternTest test;
	bool matches;

	gx_pattern_test_init(&test, gx_operand_pattern(tree, operand));
	matches = gx_pattern_matches(&test, lexeme);
	gx_pattern_test_end(&test);
	return matches;
}

GxPositions
gx_operand_positions(GxMatcher *matcher, const QueryOperand *operand)
{
	GxInvPattern pattern = gx_operand_pattern(matcher->query, operand);
	const GxDocumentTerm *term;

	if (gx_operand_weights(operand) != 0 && (operand->weight & DEFAULT_WEIGHT_BIT) == 0)
		return (GxPositions){0};
	if (pattern.kind != GX_INV_WHOLE)
		return pattern_positions(matcher, pattern);
	term =
		gx_document_find(matcher->document, (const char *) pattern.text.bytes, pattern.text.size);
	return term != NULL ? (GxPositions){term->positions, term->count} : (GxPositions){0};
}

uint32
gx_matcher_next_position(void *arg, const GxInvNode *node, uint32 least)
{
	const GxMatcher *matcher = arg;
	GxPositions positions = matcher->positions[node - matcher->nodes];
	uint32 first = 0;

	CHECK_FOR_INTERRUPTS();
	for (uint32 count = positions.count; count > 0; count /= 2)
		if (positions.items[first + count / 2] < least)
			first += count - count / 2;
	return first < positions.count ? positions.items[first] : GX_INV_END;
}

/* Appends the nodes of a subtree of a phrase. */
static void
add_nodes(GxMatcher *matcher, const QueryItem *item)
{
	uint32 first = matcher->nnodes;
	GxInvNode node = {.op = GX_INV_TERM};

	check_stack_depth();
	if (item->type == QI_VAL)
	{
		matcher->positions[first] = gx_operand_positions(matcher, &item->qoperand);
		node.arg = (uint32) (item - GETQUERY(matcher->query));
	}
	else
	{
		node.op = gx_tsquery_operator(&item->qoperator, &node.arg);
		if (node.op != GX_INV_NOT)
			add_nodes(matcher, item + item->qoperator.left);
		add_nodes(matcher, item + 1);
	}
	node.span = matcher->nnodes - first + 1;
	matcher->nodes[matcher->nnodes++] = node;
}

bool
gx_phrase_matches(GxMatcher *matcher, const QueryItem *item)
{
	if (matcher->nodes == NULL)
	{
		matcher->nodes = palloc(matcher->query->size * sizeof(GxInvNode));
		matcher->positions = palloc(matcher->query->size * sizeof(GxPositions));
		matcher->states = palloc(matcher->query->size * sizeof(GxInvPhraseState));
	}
	matcher->nnodes = 0;
	add_nodes(matcher, item);
	gx_inv_set_slop(&matcher->nodes[matcher->nnodes - 1], matcher->slop);
	return gx_inv_phrase_matches(matcher->nodes, matcher->nnodes, matcher->states,
								 gx_matcher_next_position, matcher);
}

bool
gx_item_matches(GxMatcher *matcher, const QueryItem *item)
{
	check_stack_depth();
	if (item->type == QI_VAL)
		return gx_operand_positions(matcher, &item->qoperand).count > 0;
	switch (item->qoperator.oper)
	{
		case OP_NOT:
			return !gx_item_matches(matcher, item + 1);
		case OP_AND:
			return gx_item_matches(matcher, item + 1) &&
				   gx_item_matches(matcher, item + item->qoperator.left);
		case OP_OR:
			return gx_item_matches(matcher, item + 1) ||
				   gx_item_matches(matcher, item + item->qoperator.left);
		default:
			return gx_phrase_matches(matcher, item);
	}
}

static bool
enough_words_match(GxMatcher *matcher, const GxParsed *search)
{
	const QueryItem *chain = GETQUERY(search->tree);
	int count = 0;

	for (int i = 0; i < search->nwords && count < search->at_least; i++)
		count += gx_item_matches(matcher, gx_search_next_word(search, i, &chain));
	return count == search->at_least;
}

const GxLexemeList *
gx_skim_for_tree(Oid config, const char *text, size_t size, const GxParsed *search)
{
	const QueryItem *items = GETQUERY(search->tree);
	GxSought words[GX_MAX_SOUGHT];
	uint32 reach = search->slop;
	bool stop_words = false;
	int count = 0;

	for (const QueryItem *item = items; item < items + search->tree->size; item++)
	{
		if (item->type == QI_OPR && item->qoperator.oper == OP_PHRASE)
			reach += (uint16) item->qoperator.distance;
		if (item->type != QI_VAL || ++count > GX_MAX_SOUGHT)
			continue;
		words[count - 1] = gx_operand_sought(search->tree, &item->qoperand);
		stop_words |= words[count - 1].size > 0 && words[count - 1].bytes[0] == '"';
	}
	return gx_skim(config, text, size, words, count, reach + stop_words);
}

/* Works in the lexemes' memory, which the next analysis frees; see gx_text_matches. */
bool
gx_lexemes_match(const GxLexemeList *list, const GxParsed *search)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(list->items));
	GxMatcher matcher = {gx_document_of(list), search->tree, search->slop};
	bool matches = search->tree->size > 0 &&
				   (search->at_least > 0 ? enough_words_match(&matcher, search)
										 : gx_item_matches(&matcher, GETQUERY(search->tree)));

	MemoryContextSwitchTo(caller);
	return matches;
}

bool
gx_matches(Oid config, const char *text, size_t size, const GxParsed *search)
{
	return search->tree->size > 0 &&
		   gx_lexemes_match(gx_skim_for_tree(config, text, size, search), search);
}
