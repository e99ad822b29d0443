/*
 * nearest.c
 *	  Finds, on the CPU, the rows whose stored values are nearest to a string by edit distance.
 *
 * Counting shared trigrams gives each row a least distance, and only rows whose least distance
 * is within that of the worst hit so far are verified. The first round takes the rows that share
 * most, which makes that limit tight; the second widens to the rest, unless the limit rules them
 * all out.
 */
#include "core/inverted/cpu/best.h"
#include "core/inverted/cpu/match.h"
#include "core/inverted/verify.h"

typedef struct Search
{
	GxInvScope scope;
	GxInvBest best;
	const GxInvNeedle *needle;
	int column;

	/* The round takes the rows that share from least up to, but not including, most. */
	uint32_t least;
	uint32_t most;

	GxInvWindow window;
	uint64_t bits[GX_INV_WINDOW_WORDS];
	uint32_t shared[GX_INV_WINDOW_ROWS];
} Search;

/* The greatest distance at which a row can still enter. */
static uint32_t
reach(const Search *search)
{
	return search->best.full ? (uint32_t) -search->best.threshold : UINT32_MAX;
}

/* The fewest trigrams that a row of the round shares, if it can still enter. */
static uint32_t
fewest_shared(const Search *search)
{
	int64_t needed = search->needle->length + 2 - 3 * (int64_t) reach(search);

	return (uint32_t) GX_MAX(needed, (int64_t) search->least);
}

/* Keeps the window's rows that belong to the round and whose least distance is in reach. */
GX_INV_HOT static void
choose_candidates(Search *search, const GxInvArray *lengths)
{
	const GxInvWindow *window = &search->window;
	uint32_t fewest = fewest_shared(search);
	uint32_t limit = reach(search);

	for (uint32_t i = 0; i < window->words; i++)
		search->bits[i] &=
			gx_inv_range_word(search->shared, 32, 64 * i, (GxInvRange){fewest, search->most - 1});
	GX_INV_EACH_BIT(offset, window, search->bits)
	{
		uint32_t length = gx_inv_length(search->scope.reader, lengths, window->first + offset);

		gx_inv_keep_bit(
			search->bits, offset,
			gx_inv_least_distance(search->needle->length, length, search->shared[offset]) <= limit);
	}
}

GX_INV_HOT static void
verify_candidates(Search *search, const GxInvArray *lengths)
{
	const GxInvReader *reader = search->scope.reader;

	GX_INV_EACH_BIT(offset, &search->window, search->bits)
	{
		uint32_t row = search->window.first + offset;
		GxInvText value;
		uint32_t distance;

		if (gx_inv_null(reader, lengths, row))
			continue;
		value = gx_inv_stored(reader, search->column, row);
		distance = gx_inv_distance(search->needle, value.bytes, value.size);
		if (distance <= reach(search))
			gx_inv_best_offer(&search->best, &search->scope, row, gx_inv_distance_score(distance));
		if (value.size > 1024)
			gx_check_cancel();
	}
}

static void
search_segment(Search *search, const GxInvReader *reader)
{
	GxInvScope *scope = &search->scope;
	const GxInvTerm *terms = &scope->request->terms[scope->query->first_term];
	const GxInvArray *lengths = &reader->columns[search->column].values;
	GxInvCursor *cursors = GX_INV_TAKE(scope->arena, GxInvCursor, scope->query->nterms);
	GxInvMatcher matcher;

	scope->reader = reader;
	scope->end = reader->segment->rows;
	for (uint32_t i = 0; i < scope->query->nterms; i++)
		gx_inv_cursor_open(&cursors[i], reader,
						   terms[i].part == 0 ? gx_inv_scope_lookup(scope, i) : (GxInvEntry){0});
	gx_inv_matcher_init(&matcher, scope);
	search->window = (GxInvWindow){0};
	while (fewest_shared(search) < search->most &&
		   gx_inv_match_step(&matcher, GX_INV_WINDOW_ROWS, &search->window, search->bits))
	{
		memset(search->shared, 0, (size_t) search->window.words * 64 * sizeof(uint32_t));
		for (uint32_t i = 0; i < scope->query->nterms; i++)
			gx_inv_count_list(&cursors[i], &search->window, (uint32_t) terms[i].weight,
							  search->shared);
		gx_inv_touch(reader, lengths, search->window.first, search->window.end - 1);
		choose_candidates(search, lengths);
		verify_candidates(search, lengths);
	}
}

void
gx_inv_collect_nearest(const GxInvScope *scope, int nsegments, GxInvCollector *out)
{
	GxInvText text = gx_inv_request_text(scope->request, scope->query->needle);
	GxBuffer needle;
	Search search;

	gx_buffer_init(&needle);
	search.scope = *scope;
	search.best = gx_inv_best(out);
	search.needle = gx_inv_needle(text.bytes, text.size, &needle);
	search.column = (int) scope->request->parts[scope->query->first_part].column;
	search.least = (search.needle->length + 5) / 3;
	search.most = UINT32_MAX;
	for (int round = 0; round < 2; round++)
	{
		for (int i = 0; i < nsegments && fewest_shared(&search) < search.most; i++)
		{
			search_segment(&search, scope->reader + i);
			gx_inv_arena_reset(scope->arena);
		}
		search.most = search.least;
		search.least = 0;
	}
	gx_free(needle.bytes);
}
