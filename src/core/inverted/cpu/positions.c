/*
 * positions.c
 *	  Tests the candidates of a window against a phrase, or against a term's weights.
 *
 * A term with one list is searched as each row is tested. A prefix may have thousands, so their
 * postings in the window are first sorted into a chain for each candidate.
 */
#include "core/inverted/cpu/match.h"
#include "core/inverted/phrase.h"

/* The occurrences of one list's term in one row. */
typedef struct Link
{
	const uint32_t *words;
	GxInvOccurrences found;
	const struct Link *next;
} Link;

typedef struct Leaf
{
	GxInvCursor *cursors;
	uint32_t ncursors;
	const Link **chains; /* with several lists, for each row of the window */

	const Link *chain; /* of the row being tested */
	Link only;
} Leaf;

struct GxInvPositional
{
	const GxInvNode *nodes;
	uint32_t count;
	bool plain;
	Leaf *leaves; /* for each node */
	GxInvPhraseState *state;

	GxInvArena *arena;
	Link *links; /* recycled from one window to the next */
	uint32_t nlinks;
	uint32_t capacity;

	uint16_t steps; /* wraps around; one long row can take very many */
};

static void
open_leaf(const GxInvScope *scope, const GxInvNode *node, Leaf *leaf)
{
	GxInvSpan span = gx_inv_scope_find(scope, node->arg);

	leaf->ncursors = span.count;
	leaf->cursors = GX_INV_TAKE(scope->arena, GxInvCursor, span.count);
	for (uint32_t i = 0; i < span.count; i++)
		gx_inv_cursor_open(&leaf->cursors[i], scope->reader,
						   gx_inv_entry(scope->reader, node->column, span.first + i, NULL));
	if (span.count > 1)
		leaf->chains = GX_INV_TAKE(scope->arena, const Link *, GX_INV_WINDOW_ROWS);
}

GxInvPositional *
gx_inv_positional(const GxInvScope *scope, const GxInvNode *root)
{
	GxInvPositional *positional = GX_INV_TAKE(scope->arena, GxInvPositional, 1);
	const GxInvNode *nodes = root + 1 - root->span;

	*positional =
		(GxInvPositional){nodes,
						  root->span,
						  root->op == GX_INV_PHRASE && gx_inv_phrase_is_plain(nodes, root->span),
						  GX_INV_TAKE(scope->arena, Leaf, root->span),
						  GX_INV_TAKE(scope->arena, GxInvPhraseState, root->span),
						  scope->arena};
	memset(positional->leaves, 0, root->span * sizeof(Leaf));
	for (uint32_t i = 0; i < root->span; i++)
	{
		if (nodes[i].op == GX_INV_TERM)
			open_leaf(scope, &nodes[i], &positional->leaves[i]);
	}
	if (positional->plain)
		gx_inv_plain_phrase_prepare(nodes, root->span, positional->state);
	return positional;
}

/* Links already handed out stay valid when a larger array takes over. */
static Link *
new_link(GxInvPositional *positional)
{
	if (positional->nlinks == positional->capacity)
	{
		positional->capacity = 2 * positional->capacity + 64;
		positional->links = GX_INV_TAKE(positional->arena, Link, positional->capacity);
		positional->nlinks = 0;
	}
	return &positional->links[positional->nlinks++];
}

static void
chain_postings(GxInvPositional *positional, Leaf *leaf, const GxInvWindow *window,
			   const uint64_t *bits)
{
	GX_INV_EACH_BIT(offset, window, bits)
	{
		leaf->chains[offset] = NULL;
	}
	for (GxInvCursor *cursor = leaf->cursors; cursor < leaf->cursors + leaf->ncursors; cursor++)
	{
		for (gx_inv_cursor_seek(cursor, window->begin); cursor->row < window->end;
			 gx_inv_cursor_next(cursor))
		{
			uint32_t offset = cursor->row - window->first;
			Link *link;

			if (!gx_bit_test(bits, offset))
				continue;
			link = new_link(positional);
			link->words = gx_inv_cursor_occurrences(cursor, &link->found);
			link->next = leaf->chains[offset];
			leaf->chains[offset] = link;
		}
	}
}

static inline void
find_chain(Leaf *leaf, const GxInvWindow *window, uint32_t offset)
{
	leaf->chain = NULL;
	if (leaf->ncursors > 1)
		leaf->chain = leaf->chains[offset];
	else if (leaf->ncursors == 1 &&
			 gx_inv_cursor_seek(leaf->cursors, window->first + offset) == window->first + offset)
	{
		leaf->only.words = gx_inv_cursor_occurrences(leaf->cursors, &leaf->only.found);
		leaf->chain = &leaf->only;
	}
}

static inline uint32_t
next_position(void *arg, const GxInvNode *node, uint32_t least)
{
	GxInvPositional *positional = arg;
	uint32_t lowest = GX_INV_END;

	if (++positional->steps == 0)
		gx_check_cancel();

	for (const Link *link = positional->leaves[node - positional->nodes].chain; link != NULL;
		 link = link->next)
	{
		uint32_t position = gx_inv_next_position(link->words, &link->found, node->weights, least);

		lowest = GX_MIN(lowest, position);
	}
	return lowest;
}

static inline bool
row_matches(GxInvPositional *positional)
{
	const GxInvNode *nodes = positional->nodes;

	if (positional->count == 1)
		return next_position(positional, nodes, 0) != GX_INV_END;
	if (positional->plain)
		return gx_inv_plain_phrase_matches(nodes, positional->count, positional->state,
										   next_position, positional);
	return gx_inv_phrase_matches(nodes, positional->count, positional->state, next_position,
								 positional);
}

GX_INV_HOT void
gx_inv_positional_window(GxInvPositional *positional, const GxInvWindow *window, uint64_t *bits)
{
	Leaf *end = positional->leaves + positional->count;

	positional->nlinks = 0;
	for (Leaf *leaf = positional->leaves; leaf < end; leaf++)
	{
		if (leaf->ncursors > 1)
			chain_postings(positional, leaf, window, bits);
	}
	GX_INV_EACH_BIT(offset, window, bits)
	{
		for (Leaf *leaf = positional->leaves; leaf < end; leaf++)
			find_chain(leaf, window, offset);
		gx_inv_keep_bit(bits, offset, row_matches(positional));
	}
}
