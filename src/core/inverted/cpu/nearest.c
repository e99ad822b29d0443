/*
 * nearest.c
 *	  Finds, on the CPU, the rows whose stored values are nearest to a string by edit distance.
 *
 * The trigrams that a row shares, and its signature, each give it a least distance. Only rows whose
 * least distance is within that of the worst hit so far are verified. The first round takes the
 * rows that share most, which makes that limit tight; the second widens to the rest, unless the
 * limit rules them all out.
 */
#include "core/inverted/cpu/best.h"
#include "core/inverted/cpu/match.h"
#include "core/inverted/cpu/accumulator.h"
#include "core/inverted/signature.h"

/* The reach of a search that has too few hits. */
#define ANY_DISTANCE (INT32_MAX / 4)

typedef struct Search
{
	GxInvScope scope;
	GxInvBest *best;
	const GxInvNeedle *needle;
	uint64_t signature;
	int column;

	/* The round takes the rows that share from least up to, but not including, most. */
	int32_t least;
	int32_t most;

	const uint64_t *signatures; /* of the segment's rows, or NULL */
	const GxInvArray *lengths;
	GxInvWindow window;
	int32_t reach; /* the greatest distance at which a row of the window can enter */
	uint64_t bits[GX_INV_WINDOW_WORDS];
	uint16_t candidates[GX_INV_WINDOW_ROOM];
	uint8_t shared[GX_INV_WINDOW_ROWS];
	GxInvAccumulator accumulator;
} Search;

static int32_t
reach_of(double threshold)
{
	return (int32_t) floor(fmin(-threshold, ANY_DISTANCE));
}

/* The fewest trigrams that a row of the round shares, if it is within a reach. */
static int32_t
fewest_shared(const Search *search, int32_t reach)
{
	int32_t needed = (int32_t) search->needle->length + 2 - 3 * reach;

	return GX_MAX(GX_MIN(needed, GX_INV_TOP_LEVEL), search->least);
}

static void
count_shared(Search *search, GxInvCursor *cursors)
{
	const GxInvScope *scope = &search->scope;

	for (uint32_t i = 0; i < scope->query->nterms; i++)
	{
		uint8_t grades[GX_INV_GRADES];

		memset(grades, gx_inv_level(scope->request->terms[scope->query->first_term + i].weight),
			   sizeof(grades));
		for (gx_inv_cursor_seek(&cursors[i], search->window.begin);
			 cursors[i].row < search->window.end;)
			gx_inv_accumulate_block(&search->accumulator, &cursors[i], &search->window, grades,
									false);
	}
}

static inline bool
signature_in_reach(const Search *search, uint32_t offset, uint32_t length)
{
	return search->signatures == NULL ||
		   gx_inv_signature_distance(search->signature,
									 search->signatures[search->window.first + offset],
									 (int32_t) GX_MIN(length, ANY_DISTANCE) -
										 (int32_t) search->needle->length) <= search->reach;
}

/* Lists the rows that lack few enough of the needle's characters. */
static inline uint32_t
scan_signatures(Search *search)
{
	const uint64_t *signatures = search->signatures + search->window.first;
	size_t rows = search->window.end - search->window.first;
	uint64_t signature = search->signature;
	const void *codes = gx_inv_window_codes(search->scope.reader, search->lengths, &search->window);
	int32_t length = (int32_t) search->needle->length;
	int32_t reach = search->reach;
	int8_t allowed[GX_INV_WINDOW_ROWS];
	uint32_t count = 0;

	/* Each character by which a row is longer takes an edit of its own. */
	GX_INV_BY_WIDTH(search->lengths->width, {
		for (size_t i = 0; i < rows; i++)
		{
			int32_t longer =
				(int32_t) GX_MIN((uint32_t) ((const Code *) codes)[i], ANY_DISTANCE) - length;

			allowed[i] = (int8_t) GX_MAX(GX_MIN(reach - GX_MAX(longer, 0), 64), -1);
		}
	});
#pragma GCC unroll 4
	for (size_t i = 0; i < rows; i++)
	{
		search->candidates[count] = (uint16_t) i;
		count += gx_popcount(signature & ~signatures[i]) <= allowed[i];
	}
	return count;
}

/* Lists the rows of the window that share enough trigrams, or that may be near with none. */
static inline uint32_t
list_candidates(Search *search)
{
	int32_t fewest = fewest_shared(search, search->reach);
	size_t size = (size_t) search->window.words * 64;

	if (fewest > 0)
		return gx_inv_accumulator_drain(&search->accumulator, &search->window, (uint8_t) fewest,
										search->candidates, search->shared);
	memcpy(search->shared, search->accumulator.levels, size);
	gx_inv_accumulator_init(&search->accumulator, (uint32_t) size);
	if (search->signatures == NULL)
		return gx_inv_window_list(&search->window, search->bits, search->candidates);
	return scan_signatures(search);
}

/* Lists the window's matches that belong to the round and whose least distances are in reach. */
GX_INV_HOT static uint32_t
choose_candidates(Search *search)
{
	uint32_t count = list_candidates(search);
	uint32_t kept = 0;

	gx_inv_touch(search->scope.reader, search->lengths, search->window.first,
				 search->window.end - 1);
	for (uint32_t i = 0; i < count; i++)
	{
		uint16_t offset = search->candidates[i];
		uint32_t length =
			gx_inv_length(search->scope.reader, search->lengths, search->window.first + offset);
		uint8_t shared = search->shared[offset];
		uint32_t least = gx_inv_least_distance(search->needle->length, length,
											   shared == GX_INV_TOP_LEVEL ? UINT32_MAX : shared);

		search->candidates[kept] = offset;
		kept += gx_bit_test(search->bits, offset) & (shared < search->most) &
				((int32_t) GX_MIN(least, ANY_DISTANCE) <= search->reach) &
				signature_in_reach(search, offset, length);
	}
	return kept;
}

GX_INV_HOT static void
verify_candidates(Search *search, uint32_t count)
{
	const GxInvReader *reader = search->scope.reader;

	for (uint32_t done = 0; done < count; done += GX_INV_STORED_BATCH)
	{
		uint32_t taken = GX_MIN(count - done, GX_INV_STORED_BATCH);
		GxInvText values[GX_INV_STORED_BATCH];

		gx_inv_stored_batch(reader, search->column, search->window.first, search->candidates + done,
							taken, values);
		for (uint32_t i = 0; i < taken; i++)
		{
			uint32_t row = search->window.first + search->candidates[done + i];
			double score = gx_inv_distance_score(
				gx_inv_distance(search->needle, values[i].bytes, values[i].size, NULL));

			if (score >= search->best->threshold && !gx_inv_null(reader, search->lengths, row))
				gx_inv_best_offer(search->best, &search->scope, row, score);
			if (values[i].size > 1024)
				gx_check_cancel();
		}
	}
}

static void
search_segment(Search *search)
{
	GxInvScope *scope = &search->scope;
	const GxInvTerm *terms = &scope->request->terms[scope->query->first_term];
	GxInvCursor *cursors = GX_INV_TAKE(scope->arena, GxInvCursor, scope->query->nterms);
	GxInvMatcher matcher;

	for (uint32_t i = 0; i < scope->query->nterms; i++)
		gx_inv_cursor_open(&cursors[i], scope->reader,
						   terms[i].part == 0 ? gx_inv_scope_lookup(scope, i) : (GxInvEntry){0});
	gx_inv_matcher_init(&matcher, scope);
	gx_inv_accumulator_init(&search->accumulator, gx_inv_widest_window(scope));
	search->lengths = &scope->reader->columns[search->column].values;
	search->signatures = gx_inv_scope_derived(scope, search->column).signatures;
	search->window = (GxInvWindow){0};
	for (uint32_t span = search->best->full ? GX_INV_WINDOW_ROWS : 256;
		 gx_inv_match_step(&matcher, span, &search->window, search->bits);
		 span = GX_MIN(2 * span, GX_INV_WINDOW_ROWS))
	{
		search->reach = reach_of(gx_inv_best_threshold(search->best, scope, search->window.begin));
		if (search->reach < 0 || fewest_shared(search, search->reach) >= search->most)
			return;
		count_shared(search, cursors);
		verify_candidates(search, choose_candidates(search));
	}
}

void
gx_inv_rank_nearest(const GxInvScope *scope, GxInvBest *best)
{
	GxInvText text = gx_inv_request_text(scope->request, scope->query->needle);
	GxBuffer needle;
	Search search;

	gx_buffer_init(&needle);
	search.scope = *scope;
	search.best = best;
	search.needle = gx_inv_needle(text.bytes, text.size, &needle);
	search.signature = gx_inv_signature(text, NULL);
	search.column = (int) scope->request->parts[scope->query->first_part].column;
	search.least = GX_MIN(((int32_t) search.needle->length + 5) / 3, GX_INV_TOP_LEVEL);
	search.most = INT32_MAX;
	for (int round = 0; round < 2; round++)
	{
		for (int i = 0; i < scope->nsegments; i++)
		{
			if (fewest_shared(&search, reach_of(search.best->threshold)) < search.most &&
				gx_inv_scope_enter(&search.scope, i))
				search_segment(&search);
		}
		search.most = search.least;
		search.least = 0;
	}
	gx_free(needle.bytes);
}
