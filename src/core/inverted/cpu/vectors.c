/*
 * vectors.c
 *	  Finds, on the CPU, the rows whose vectors are nearest to a needle, by measuring every one.
 */
#include "core/inverted/cpu/best.h"
#include "core/inverted/cpu/match.h"
#include "core/inverted/vector.h"

/* The sums of so many rows stay in the first-level cache. */
#define SPAN 1024

/* With fewer candidates than one row in this many, the others are not measured. */
#define SPARSE 8

typedef struct Search
{
	GxInvScope scope;
	GxInvBest *best;
	int column;
	bool cosine;
	const uint8_t *needle;
	uint32_t ndimensions;
	double needle_square;

	const GxInvArray **arrays; /* the segment's, for each dimension */
	GxInvWindow window;
	uint16_t offsets[SPAN]; /* of the window's candidates */
	uint32_t count;
	uint64_t bits[GX_INV_WINDOW_WORDS];
	uint64_t gaps[SPAN / 64]; /* the rows that lack an element */
	double squares[SPAN];
	double products[SPAN];
} Search;

/* A loop that the compiler turns into vector code. */
static inline void
add_codes(Search *search, bool cosine, const uint32_t *codes, uint32_t base, double needle)
{
	size_t count = search->window.end - search->window.first;

	for (size_t i = 0; i < count; i++)
		gx_inv_vector_add(cosine, gx_inv_float(base + codes[i]), needle, &search->squares[i],
						  &search->products[i]);
}

static inline void
add_candidates(Search *search, const GxInvArray *array, double needle)
{
	for (const uint16_t *offset = search->offsets; offset < search->offsets + search->count;
		 offset++)
	{
		uint64_t code = gx_inv_code(search->scope.reader, array, search->window.first + *offset);

		gx_inv_vector_add(search->cosine, gx_inv_float((uint32_t) (array->base + code)), needle,
						  &search->squares[*offset], &search->products[*offset]);
	}
}

GX_INV_HOT static void
add_dimensions(Search *search)
{
	const GxInvReader *reader = search->scope.reader;
	const GxInvWindow *window = &search->window;
	const uint8_t *bytes = reader->segment->data.bytes;

	for (uint32_t d = 0; d < search->ndimensions; d++)
	{
		const GxInvArray *array = search->arrays[d];
		const uint32_t *codes = (const uint32_t *) (bytes + array->offset) + window->first;
		double needle = gx_inv_needle_element(search->needle, d);

		gx_inv_touch(reader, array, window->first, window->end - 1);
		for (uint32_t i = 0; array->present < reader->segment->rows && i < window->words; i++)
			search->gaps[i] |= gx_inv_array_null_word((const uint64_t *) (bytes + array->nulls),
													  array, window->first / 64 + i);
		if (array->width != 32 || search->count * SPARSE < window->words * 64)
			add_candidates(search, array, needle);
		else if (search->cosine)
			add_codes(search, true, codes, (uint32_t) array->base, needle);
		else
			add_codes(search, false, codes, (uint32_t) array->base, needle);
	}
}

static void
offer_rows(Search *search)
{
	const GxInvReader *reader = search->scope.reader;
	const GxInvArray *lengths = &reader->columns[search->column].values;

	for (const uint16_t *offset = search->offsets; offset < search->offsets + search->count;
		 offset++)
	{
		uint32_t row = search->window.first + *offset;
		double score = gx_inv_vector_score(search->cosine, search->squares[*offset],
										   search->products[*offset], search->needle_square);

		if (score < search->best->threshold)
			continue;
		if (gx_bit_test(search->gaps, *offset) ||
			gx_inv_value(reader, lengths, row) != search->ndimensions)
			score = GX_INV_NULL_SCORE;
		gx_inv_best_offer(search->best, &search->scope, row, score);
	}
}

static void
search_window(Search *search)
{
	search->count = 0;
	GX_INV_EACH_BIT(offset, &search->window, search->bits)
	{
		search->offsets[search->count++] = (uint16_t) offset;
	}
	if (search->count == 0)
		return;
	memset(search->gaps, 0, sizeof(search->gaps));
	memset(search->squares, 0, sizeof(search->squares));
	memset(search->products, 0, sizeof(search->products));
	add_dimensions(search);
	offer_rows(search);
}

static void
search_segment(Search *search)
{
	GxInvMatcher matcher;

	search->arrays = GX_INV_TAKE(search->scope.arena, const GxInvArray *, search->ndimensions);
	for (uint32_t d = 0; d < search->ndimensions; d++)
		search->arrays[d] = gx_inv_element(search->scope.reader, search->column, d + 1);
	gx_inv_matcher_init(&matcher, &search->scope);
	search->window = (GxInvWindow){0};
	while (gx_inv_match_step(&matcher, SPAN, &search->window, search->bits))
		search_window(search);
}

void
gx_inv_rank_vectors(const GxInvScope *scope, GxInvBest *best)
{
	GxInvText needle = gx_inv_request_text(scope->request, scope->query->needle);
	Search search;

	search.scope = *scope;
	search.best = best;
	search.column = (int) scope->request->parts[scope->query->first_part].column;
	search.cosine = (scope->query->flags & GX_INV_COSINE) != 0;
	search.needle = needle.bytes;
	search.ndimensions = needle.size / sizeof(float);
	search.needle_square = gx_inv_needle_square(needle.bytes, search.ndimensions);
	for (int i = 0; i < scope->nsegments; i++)
	{
		if (gx_inv_scope_enter(&search.scope, i))
			search_segment(&search);
	}
}
