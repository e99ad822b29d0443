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

#define BATCH_ROWS GX_INV_POSITIONAL_ROWS

/* The occurrences of one list's term in one row. */
typedef struct Link
{
	const uint32_t *words;
	GxInvOccurrences found;
	GxInvChosen spelled;
	const struct Link *next;
} Link;

/* The lists of one term or pattern, however often the phrase names it. */
typedef struct Leaf
{
	int column;
	GxInvExpansion lists;
	GxInvCursor *cursors;
} Leaf;

struct GxInvPhraseSpace
{
	GxInvArena *arena;
	uint32_t batch_rows;
	uint32_t most_leaves;
	const Link **chains; /* by leaf, then by candidate of the batch; NULL until the first batch */
	Link *links;		 /* recycled from one batch to the next */
	uint32_t nlinks;
	uint32_t capacity;
};

struct GxInvPositional
{
	const GxInvNode *nodes;
	uint32_t count;
	bool plain;
	Leaf *leaves;
	uint32_t nleaves;
	uint32_t *first_chains; /* for each node that is a term: where its leaf's chains begin */
	GxInvPhraseState *state;
	GxInvPhraseSpace *space;

	const Link **chains; /* the space's, offset by the candidate that is being tested */
	uint16_t steps;		 /* wraps around; one long row can take very many */
};

/* Returns the number of a term's leaf, which it opens if it is new. */
static uint32_t
find_leaf(const GxInvScope *scope, GxInvPositional *positional, const GxInvNode *node)
{
	GxInvExpansion lists = gx_inv_scope_expand(scope, node->arg);
	GxInvSpan span = lists.span;
	Leaf *leaf = positional->leaves;

	for (; leaf < positional->leaves + positional->nleaves; leaf++)
		if (leaf->lists.span.first == span.first && leaf->lists.span.count == span.count &&
			leaf->lists.members == lists.members && leaf->column == node->column)
			return (uint32_t) (leaf - positional->leaves);
	*leaf = (Leaf){node->column, lists, GX_INV_TAKE(scope->arena, GxInvCursor, span.count)};
	for (uint32_t i = 0; i < span.count; i++)
		gx_inv_cursor_open(
			&leaf->cursors[i], scope->reader,
			gx_inv_entry(scope->reader, node->column, gx_inv_member(&lists, i).term, NULL));
	gx_check_cancel();
	return positional->nleaves++;
}

GxInvPositional *
gx_inv_positional(const GxInvScope *scope, const GxInvNode *root, GxInvPhraseSpace **space)
{
	GxInvPositional *positional = GX_INV_TAKE(scope->arena, GxInvPositional, 1);
	const GxInvNode *nodes = root + 1 - root->span;

	if (*space == NULL)
	{
		*space = GX_INV_TAKE(scope->arena, GxInvPhraseSpace, 1);
		**space = (GxInvPhraseSpace){scope->arena, GX_MIN(scope->end, BATCH_ROWS)};
	}
	*positional = (GxInvPositional){
		.nodes = nodes,
		.count = root->span,
		.plain = root->op == GX_INV_PHRASE && gx_inv_phrase_is_plain(nodes, root->span),
		.leaves = GX_INV_TAKE(scope->arena, Leaf, root->span),
		.first_chains = GX_INV_TAKE(scope->arena, uint32_t, root->span),
		.state = GX_INV_TAKE(scope->arena, GxInvPhraseState, root->span),
		.space = *space};
	for (uint32_t i = 0; i < root->span; i++)
	{
		if (nodes[i].op == GX_INV_TERM)
			positional->first_chains[i] =
				find_leaf(scope, positional, &nodes[i]) * (*space)->batch_rows;
	}
	(*space)->most_leaves = GX_MAX((*space)->most_leaves, positional->nleaves);
	if (positional->plain)
		gx_inv_plain_phrase_prepare(nodes, root->span, positional->state);
	return positional;
}

/* Links already handed out stay valid when a larger array takes over. */
static Link *
new_link(GxInvPhraseSpace *space)
{
	if (space->nlinks == space->capacity)
	{
		space->capacity = 2 * space->capacity + 64;
		space->links = GX_INV_TAKE(space->arena, Link, space->capacity);
		space->nlinks = 0;
	}
	return &space->links[space->nlinks++];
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
add_link(GxInvPhraseSpace *space, const GxInvCursor *cursor, uint32_t spelling, uint32_t posting,
		 const Link **chain)
{
	Link *link = new_link(space);

	link->words = gx_inv_cursor_occurrences(cursor, posting, &link->found);
	link->spelled.numbers = NULL;
	if (spelling != GX_INV_ANY_SPELLING)
		link->spelled = gx_inv_cursor_spelled(cursor, posting, spelling);
	link->next = *chain;
	*chain = link;
	__builtin_prefetch(link->words);
}

static inline void
chain_list(GxInvPhraseSpace *space, const Batch *batch, GxInvCursor *cursor, uint32_t spelling,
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
			add_link(space, cursor, spelling, finder.postings[i],
					 &chains[batch->numbers[finder.offsets[i]]]);
	}
}

static inline uint32_t
next_position(void *arg, const GxInvNode *node, uint32_t least)
{
	GxInvPositional *positional = arg;
	uint32_t lowest = GX_INV_END;

	if (++positional->steps == 0)
		gx_check_cancel();

	for (const Link *link = positional->chains[positional->first_chains[node - positional->nodes]];
		 link != NULL; link = link->next)
	{
		uint32_t position =
			gx_inv_next_spelled(link->words, &link->found, &link->spelled, node->weights, least);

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
	GxInvPhraseSpace *space = positional->space;

	if (space->chains == NULL)
		space->chains = GX_INV_TAKE(space->arena, const Link *,
									(size_t) space->most_leaves * space->batch_rows);
	space->nlinks = 0;
	for (uint32_t i = 0; i < batch->count; i++)
		batch->numbers[batch->offsets[i]] = (uint16_t) i;
	for (size_t number = 0; number < positional->nleaves; number++)
	{
		const Leaf *leaf = &positional->leaves[number];
		const Link **chains = space->chains + number * space->batch_rows;

		memset(chains, 0, batch->count * sizeof(Link *));
		for (uint32_t i = 0; i < leaf->lists.span.count; i++)
			chain_list(space, batch, &leaf->cursors[i], gx_inv_member(&leaf->lists, i).spelling,
					   chains);
	}
	for (uint32_t i = 0; i < batch->count; i++)
	{
		positional->chains = space->chains + i;
		gx_inv_keep_bit(batch->bits, batch->offsets[i], row_matches(positional));
	}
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

static inline void
chain_rows(GxInvPhraseSpace *space, GxInvCursor *cursor, uint32_t spelling, const uint32_t *rows,
		   uint32_t count, const Link **chains)
{
	for (uint32_t i = 0; i < count; i++)
	{
		if (gx_inv_cursor_seek(cursor, rows[i]) == rows[i])
			add_link(space, cursor, spelling, cursor->posting, &chains[i]);
	}
}

GX_INV_HOT uint32_t
gx_inv_positional_rows(const GxInvScope *scope, const GxInvNode *root, uint32_t *rows,
					   uint32_t count)
{
	GxInvPhraseSpace *space = &(GxInvPhraseSpace){scope->arena, count};
	GxInvPositional *positional = gx_inv_positional(scope, root, &space);
	size_t nchains = (size_t) positional->nleaves * count;
	const Link **chains = GX_INV_TAKE(scope->arena, const Link *, nchains);
	uint32_t kept = 0;

	memset(chains, 0, nchains * sizeof(Link *));
	for (size_t number = 0; number < positional->nleaves; number++)
	{
		const Leaf *leaf = &positional->leaves[number];

		for (uint32_t i = 0; i < leaf->lists.span.count; i++)
			chain_rows(space, &leaf->cursors[i], gx_inv_member(&leaf->lists, i).spelling, rows,
					   count, chains + number * count);
		gx_check_cancel();
	}
	for (uint32_t i = 0; i < count; i++)
	{
		positional->chains = chains + i;
		rows[kept] = rows[i];
		kept += row_matches(positional);
	}
	return kept;
}
