/*
 * positions.c
 *	  Tests the candidates of a window against a phrase, or against a term's weights.
 *
 * Candidates go in batches. The postings of each term, of which a prefix may have thousands, are
 * first sorted into a chain for each candidate, while their positions are fetched into the cache.
 */
#include "core/inverted/cpu/lists.h"
#include "core/inverted/cpu/operand.h"
#include "core/inverted/phrase.h"

#define BATCH_ROWS 1024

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
	const Link **chains; /* for each candidate of the batch */
} Leaf;

struct GxInvPositional
{
	const GxInvNode *nodes;
	uint32_t count;
	bool plain;
	Leaf *leaves; /* for each node */
	GxInvPhraseState *state;

	GxInvArena *arena;
	Link *links; /* recycled from one batch to the next */
	uint32_t nlinks;
	uint32_t capacity;

	uint32_t candidate; /* of the batch, being tested */
	uint16_t steps;		/* wraps around; one long row can take very many */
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
	leaf->chains = GX_INV_TAKE(scope->arena, const Link *, GX_MIN(scope->end, BATCH_ROWS));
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

/* Some consecutive candidates of a window. */
typedef struct Batch
{
	const GxInvWindow *window;
	uint64_t *bits;
	const uint16_t *offsets;
	uint32_t count;
	uint16_t numbers[GX_INV_WINDOW_ROWS]; /* of each in the batch, by its offset */
} Batch;

static inline void
chain_list(GxInvPositional *positional, const Batch *batch, GxInvCursor *cursor,
		   const Link **chains)
{
	uint32_t first = batch->window->first;
	GxInvFinder finder;

	if (cursor->row > first + batch->offsets[batch->count - 1])
		return;
	gx_inv_finder_init(&finder, cursor, batch->window, batch->bits, batch->offsets, batch->count);
	while (gx_inv_finder_next(&finder))
	{
		for (uint32_t i = 0; i < finder.count; i++)
		{
			const Link **chain = &chains[batch->numbers[finder.offsets[i]]];
			Link *link = new_link(positional);

			link->words = gx_inv_cursor_occurrences(cursor, finder.postings[i], &link->found);
			link->next = *chain;
			*chain = link;
			__builtin_prefetch(link->words);
		}
	}
}

static inline uint32_t
next_position(void *arg, const GxInvNode *node, uint32_t least)
{
	GxInvPositional *positional = arg;
	uint32_t lowest = GX_INV_END;

	if (++positional->steps == 0)
		gx_check_cancel();

	for (const Link *link =
			 positional->leaves[node - positional->nodes].chains[positional->candidate];
		 link != NULL; link = link->next)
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

static inline void
test_batch(GxInvPositional *positional, Batch *batch)
{
	positional->nlinks = 0;
	for (uint32_t i = 0; i < batch->count; i++)
		batch->numbers[batch->offsets[i]] = (uint16_t) i;
	for (Leaf *leaf = positional->leaves; leaf < positional->leaves + positional->count; leaf++)
	{
		if (leaf->chains != NULL)
			memset(leaf->chains, 0, batch->count * sizeof(Link *));
		for (uint32_t i = 0; i < leaf->ncursors; i++)
			chain_list(positional, batch, &leaf->cursors[i], leaf->chains);
	}
	for (positional->candidate = 0; positional->candidate < batch->count; positional->candidate++)
		gx_inv_keep_bit(batch->bits, batch->offsets[positional->candidate],
						row_matches(positional));
	gx_check_cancel();
}

GX_INV_HOT void
gx_inv_positional_window(GxInvPositional *positional, const GxInvWindow *window, uint64_t *bits)
{
	uint16_t offsets[GX_INV_WINDOW_ROOM];
	uint32_t count = gx_inv_window_list(window, bits, offsets);
	Batch batch;

	batch.window = window;
	batch.bits = bits;
	for (uint32_t done = 0; done < count; done += BATCH_ROWS)
	{
		batch.offsets = offsets + done;
		batch.count = GX_MIN(count - done, BATCH_ROWS);
		test_batch(positional, &batch);
	}
}
