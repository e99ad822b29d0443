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

#include "core/inverted/phrase.h"
#include "inverted/analyze.h"
#include "inverted/tsquery.h"

/* Every position of a document has the default weight, D. */
#define DEFAULT_WEIGHT_BIT 1

typedef struct Positions
{
	const uint32 *items; /* ascending */
	uint32 count;
} Positions;

/* The positions of all the terms that start with some bytes. */
typedef struct Prefix
{
	const char *bytes;
	size_t size;
	Positions positions;
} Prefix;

typedef struct Matcher
{
	const GxDocument *document;
	TSQuery query;
	int slop;
	List *prefixes; /* those found so far that the document has, since a query may repeat them */

	/* The phrase being tested, in postfix order. */
	GxInvNode *nodes;
	Positions *positions; /* of each term node */
	GxInvPhraseState *states;
	uint32 nnodes;
} Matcher;

static int
compare_positions(const void *a, const void *b)
{
	return (*(const uint32 *) a > *(const uint32 *) b) -
		   (*(const uint32 *) a < *(const uint32 *) b);
}

static Positions
prefix_positions(const GxDocument *document, const char *prefix, size_t size)
{
	GxBuffer items;
	size_t count;

	gx_buffer_init(&items);
	for (uint32 i = 0; i < document->nterms; i++)
	{
		const GxDocumentTerm *term = &document->terms[i];

		if (term->size >= size && memcmp(term->bytes, prefix, size) == 0)
			gx_sink_write(&items.sink, term->positions, term->count * sizeof(uint32));
	}
	count = items.sink.size / sizeof(uint32);
	if (count > 1)
		qsort(items.bytes, count, sizeof(uint32), compare_positions);
	return (Positions){(const uint32 *) items.bytes, (uint32) count};
}

static Positions
find_prefix(Matcher *matcher, const char *bytes, size_t size)
{
	Prefix found = {bytes, size};
	ListCell *cell;

	foreach(cell, matcher->prefixes)
	{
		const Prefix *known = lfirst(cell);

		if (known->size == size && memcmp(known->bytes, bytes, size) == 0)
			return known->positions;
	}
	found.positions = prefix_positions(matcher->document, bytes, size);
	if (found.positions.count > 0)
		matcher->prefixes =
			lappend(matcher->prefixes, memcpy(palloc(sizeof found), &found, sizeof found));
	return found.positions;
}

static Positions
find_positions(Matcher *matcher, const QueryOperand *operand)
{
	const char *bytes = GETOPERAND(matcher->query) + operand->distance;
	const GxDocumentTerm *term;

	if (operand->weight != 0 && (operand->weight & DEFAULT_WEIGHT_BIT) == 0)
		return (Positions){0};
	if (operand->prefix)
		return find_prefix(matcher, bytes, operand->length);
	term = gx_document_find(matcher->document, bytes, operand->length);
	return term != NULL ? (Positions){term->positions, term->count} : (Positions){0};
}

static uint32
next_position(void *arg, const GxInvNode *node, uint32 least)
{
	const Matcher *matcher = arg;
	Positions positions = matcher->positions[node - matcher->nodes];
	uint32 first = 0;

	CHECK_FOR_INTERRUPTS();
	for (uint32 count = positions.count; count > 0; count /= 2)
		if (positions.items[first + count / 2] < least)
			first += count - count / 2;
	return first < positions.count ? positions.items[first] : GX_INV_END;
}

/* Appends the nodes of a subtree of a phrase. */
static void
add_nodes(Matcher *matcher, const QueryItem *item)
{
	uint32 first = matcher->nnodes;
	GxInvNode node = {.op = GX_INV_TERM};

	check_stack_depth();
	if (item->type == QI_VAL)
		matcher->positions[first] = find_positions(matcher, &item->qoperand);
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

static bool
phrase_matches(Matcher *matcher, const QueryItem *item)
{
	if (matcher->nodes == NULL)
	{
		matcher->nodes = palloc(matcher->query->size * sizeof(GxInvNode));
		matcher->positions = palloc(matcher->query->size * sizeof(Positions));
		matcher->states = palloc(matcher->query->size * sizeof(GxInvPhraseState));
	}
	matcher->nnodes = 0;
	add_nodes(matcher, item);
	matcher->nodes[matcher->nnodes - 1].quantity = (uint8) matcher->slop;
	return gx_inv_phrase_matches(matcher->nodes, matcher->nnodes, matcher->states, next_position,
								 matcher);
}

static bool
item_matches(Matcher *matcher, const QueryItem *item)
{
	check_stack_depth();
	if (item->type == QI_VAL)
		return find_positions(matcher, &item->qoperand).count > 0;
	switch (item->qoperator.oper)
	{
		case OP_NOT:
			return !item_matches(matcher, item + 1);
		case OP_AND:
			return item_matches(matcher, item + 1) &&
				   item_matches(matcher, item + item->qoperator.left);
		case OP_OR:
			return item_matches(matcher, item + 1) ||
				   item_matches(matcher, item + item->qoperator.left);
		default:
			return phrase_matches(matcher, item);
	}
}

static bool
enough_words_match(Matcher *matcher, const GxParsed *search)
{
	const QueryItem *chain = GETQUERY(search->tree);
	int count = 0;

	for (int i = 0; i < search->nwords && count < search->at_least; i++)
		count += item_matches(matcher, gx_search_next_word(search, i, &chain));
	return count == search->at_least;
}

/* What the presence of single words settles of a subtree. */
static GxVerdict
screen_item(const GxScreen *screen, TSQuery query, const QueryItem *item, bool in_phrase)
{
	GxVerdict left, right;

	if (item->type == QI_VAL)
	{
		right = gx_screen_test(screen, GETOPERAND(query) + item->qoperand.distance,
							   item->qoperand.length, item->qoperand.prefix);
		return in_phrase || item->qoperand.weight != 0 ? Min(right, GX_MAYBE) : right;
	}
	if (item->qoperator.oper == OP_NOT)
		return in_phrase ? GX_MAYBE : GX_YES - screen_item(screen, query, item + 1, false);
	in_phrase |= item->qoperator.oper == OP_PHRASE;
	right = screen_item(screen, query, item + 1, in_phrase);
	if (right == (item->qoperator.oper == OP_OR ? GX_YES : GX_NO))
		return right;
	left = screen_item(screen, query, item + item->qoperator.left, in_phrase);
	return item->qoperator.oper == OP_OR ? Max(left, right) : Min(left, right);
}

/* Works in the document's memory, which the next analysis frees; see gx_text_matches. */
static bool
document_matches(const GxDocument *document, const GxParsed *search)
{
	MemoryContext caller =
		MemoryContextSwitchTo(GetMemoryChunkContext(unconstify(GxDocumentTerm *, document->terms)));
	Matcher matcher = {document, search->tree, search->slop};
	bool matches = search->at_least > 0 ? enough_words_match(&matcher, search)
										: item_matches(&matcher, GETQUERY(search->tree));

	MemoryContextSwitchTo(caller);
	return matches;
}

bool
gx_matches(Oid config, const char *text, size_t size, const GxParsed *search)
{
	TSQuery query = search->tree;
	GxVerdict verdict = query->size > 0 ? GX_MAYBE : GX_NO;
	GxScreen screen;

	if (verdict == GX_MAYBE && query->size < 2 * GX_SCREENED_LEXEMES &&
		gx_screen_open(&screen, config, text, size))
		verdict = screen_item(&screen, query, GETQUERY(query), false);
	if (verdict == GX_NO || (verdict == GX_YES && search->at_least == 0))
		return verdict == GX_YES;
	return document_matches(gx_analyze(config, text, size), search);
}
