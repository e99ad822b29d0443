/*
 * marks.c
 *	  Finds the words by which a text matches a search.
 *
 * A word is marked if it helps the search to hold: not under a NOT, nor in an alternative that
 * fails, nor where it stands outside the phrase that asks for it. Each subtree adds its marks as
 * it is tested, and takes them back if it fails.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "inverted/analysis/match.h"
#include "inverted/highlight/marks.h"

/* A word counts once for each word of the search that it matches. */
#define MAX_MARKS (1 << 23)

typedef struct Marker
{
	GxMatcher matcher;
	const GxLexemeList *lexemes;
	const char *text;
	const char *end;
	GxMarks marks;
	int capacity;
	uint32 first_position; /* that the next match of a phrase with a slop may take */
} Marker;

static void
add_mark(Marker *marker, const GxLexeme *lexeme, int term)
{
	/* A third-party parser may hand out copies of its tokens. */
	if (lexeme->source < marker->text || lexeme->source >= marker->end ||
		lexeme->source_size > (size_t) (marker->end - lexeme->source))
		return;
	if (marker->marks.count == MAX_MARKS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot highlight more than %d matches in a text", MAX_MARKS));
	if (marker->marks.count == marker->capacity)
		marker->marks.items =
			repalloc(marker->marks.items, (marker->capacity *= 2) * sizeof(GxMark));
	marker->marks.items[marker->marks.count++] =
		(GxMark){lexeme->source, lexeme->source + lexeme->source_size, term};
}

/* Marks what the item with this number matches at a position. */
static void
mark_position(Marker *marker, uint32 number, uint32 position)
{
	TSQuery tree = marker->matcher.query;
	const GxLexeme *end = marker->lexemes->items + marker->lexemes->count;
	const GxLexeme *at = marker->lexemes->items;

	CHECK_FOR_INTERRUPTS();
	for (size_t count = marker->lexemes->count; count > 0; count /= 2)
		if (at[count / 2].position < position)
			at += count - count / 2;
	for (; at < end && at->position == position; at++)
		if (gx_operand_matches(tree, &GETQUERY(tree)[number].qoperand, at))
			add_mark(marker, at, (int) number);
}

/* Marks the terms by which the matcher's phrase holds at the start that was just tried. */
static void
mark_occurrence(Marker *marker, int32 start)
{
	const GxMatcher *matcher = &marker->matcher;

	for (int64 i = matcher->nnodes - 1; i >= 0; i--)
	{
		const GxInvNode *node = &matcher->nodes[i];

		if (!matcher->states[i].holds || node->op == GX_INV_NOT)
			i -= node->span - 1;
		else if (node->op == GX_INV_TERM)
			mark_position(marker, node->arg, start + matcher->states[i].shift);
	}
}

static void
mark_exact_phrase(Marker *marker)
{
	GxMatcher *matcher = &marker->matcher;

	gx_inv_phrase_shift(matcher->nodes, matcher->nnodes - 1, matcher->states);
	for (int32 next = INT32_MIN; next != INT32_MAX;)
	{
		int32 start = next;

		if (gx_inv_phrase_try(matcher->nodes, matcher->nnodes - 1, matcher->states, &next,
							  gx_matcher_next_position, matcher))
			mark_occurrence(marker, start);
	}
}

static uint32
next_free_position(void *arg, const GxInvNode *node, uint32 least)
{
	Marker *marker = arg;

	return gx_matcher_next_position(&marker->matcher, node, Max(least, marker->first_position));
}

/* Marks the earliest match, then the earliest that starts after that one does, and so on. */
static void
mark_sloppy_phrase(Marker *marker)
{
	const GxMatcher *matcher = &marker->matcher;

	for (marker->first_position = 0; gx_inv_phrase_matches(
			 matcher->nodes, matcher->nnodes, matcher->states, next_free_position, marker);)
	{
		uint32 first = GX_INV_END;

		for (uint32 word = 0; word < matcher->nnodes; word++)
		{
			uint32 position = (uint32) matcher->states[word].width;

			if (!matcher->states[word].holds)
				continue;
			first = Min(first, position);
			for (uint32 i = word + 1 - matcher->nodes[word].span; i <= word; i++)
				if (matcher->nodes[i].op == GX_INV_TERM)
					mark_position(marker, matcher->nodes[i].arg, position);
		}
		marker->first_position = first + 1;
	}
}

/* Whether a word or a phrase holds. Marks it if asked. */
static bool
mark_leaf(Marker *marker, const QueryItem *item, bool wanted)
{
	GxPositions positions;

	if (item->type != QI_VAL)
	{
		if (!gx_phrase_matches(&marker->matcher, item))
			return false;
		if (wanted && marker->matcher.slop > 0)
			mark_sloppy_phrase(marker);
		else if (wanted)
			mark_exact_phrase(marker);
		return true;
	}
	positions = gx_operand_positions(&marker->matcher, &item->qoperand);
	for (uint32 i = 0; wanted && i < positions.count; i++)
		mark_position(marker, item - GETQUERY(marker->matcher.query), positions.items[i]);
	return positions.count > 0;
}

/* Whether a subtree holds or, if it is negated, fails. Only then does it leave marks. */
static bool
mark_item(Marker *marker, const QueryItem *item, bool negated)
{
	int before = marker->marks.count;
	bool right;

	check_stack_depth();
	if (item->type == QI_VAL || item->qoperator.oper == OP_PHRASE)
		return mark_leaf(marker, item, !negated) != negated;
	if (item->qoperator.oper == OP_NOT)
		return mark_item(marker, item + 1, !negated);
	right = mark_item(marker, item + 1, negated);
	if ((item->qoperator.oper == OP_OR) != negated)
		return mark_item(marker, item + item->qoperator.left, negated) || right;
	if (right && mark_item(marker, item + item->qoperator.left, negated))
		return true;
	marker->marks.count = before;
	return false;
}

static void
mark_enough_words(Marker *marker, const GxParsed *search)
{
	const QueryItem *chain = GETQUERY(search->tree);
	int count = 0;

	for (int i = 0; i < search->nwords; i++)
		count += mark_item(marker, gx_search_next_word(search, i, &chain), false);
	if (count < search->at_least)
		marker->marks.count = 0;
}

GxMarks
gx_find_marks(Oid config, const char *text, size_t size, const GxParsed *search)
{
	Marker marker = {.text = text, .end = text + size, .capacity = 32};

	if (search->tree->size == 0)
		return marker.marks;
	marker.lexemes = gx_skim_for_tree(config, text, size, search);
	marker.matcher = (GxMatcher){gx_document_of(marker.lexemes), search->tree, search->slop};
	marker.marks = (GxMarks){palloc(marker.capacity * sizeof(GxMark)), 0, search->tree->size};
	if (search->at_least > 0)
		mark_enough_words(&marker, search);
	else
		(void) mark_item(&marker, GETQUERY(search->tree), false);
	return marker.marks;
}
