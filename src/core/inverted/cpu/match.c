/*
 * match.c
 *	  Evaluates a boolean program over a window of rows.
 *
 * Each operand narrows a bitmap of candidates. An AND starts with its rarest operand, so that
 * longer lists need only be searched for the few rows left, and windows in which an operand
 * cannot match are skipped. A phrase first narrows by its terms, and reads positions last.
 */
#include "core/inverted/cpu/match.h"
#include "core/inverted/cpu/lists.h"

/* So many postings are marked in the time that one candidate is searched for. */
#define POSTINGS_PER_SEARCH 8

/* Filters go first if the program may match more than one row in this many. */
#define FILTERED_FIRST 16

static uint32_t
next_in_bitmap(const GxInvScope *scope, const uint64_t *bitmap, uint32_t row)
{
	uint32_t first = scope->begin / 64 * 64;

	/* Looks no further than a window, so that repeated calls stay cheap. */
	for (uint32_t end = GX_MIN(row + GX_INV_WINDOW_ROWS, scope->end); row < end;
		 row = row / 64 * 64 + 64)
	{
		uint64_t word = bitmap[(row - first) / 64] >> (row % 64);

		if (word != 0)
			return row + gx_lowest_bit(word);
	}
	return row;
}

/* No row from row up to the one returned matches the operand. */
static uint32_t
next_row(const GxInvScope *scope, GxInvOperand *operand, uint32_t row)
{
	uint32_t lowest = GX_INV_END;
	uint32_t before;

	switch (operand->kind)
	{
		case GX_INV_OPERAND_LIST:
			return gx_inv_cursor_seek(operand->cursor, row);
		case GX_INV_OPERAND_BITMAP:
			return next_in_bitmap(scope, operand->bitmap, row);
		case GX_INV_OPERAND_ROWS:
			before = gx_inv_rows_before(operand, row);
			return before < operand->count ? operand->found[before] : GX_INV_END;
		case GX_INV_OPERAND_AND:
			for (uint32_t i = 0; i < operand->count && row < scope->end; i++)
				row = next_row(scope, &operand->operands[i], row);
			return row;
		case GX_INV_OPERAND_OR:
		case GX_INV_OPERAND_AT_LEAST:
			for (uint32_t i = 0; i < gx_inv_leading_operands(operand) && lowest > row; i++)
			{
				uint32_t next = next_row(scope, &operand->operands[i], row);

				lowest = GX_MIN(lowest, next);
			}
			return lowest;
		default:
			return row;
	}
}

static bool
any_bit(const GxInvWindow *window, const uint64_t *bits)
{
	uint64_t any = 0;

	for (size_t i = 0; i < window->words; i++)
		any |= bits[i];
	return any != 0;
}

/* A deep program would need too much stack for its bitmaps. A spare one points to the next. */
static uint64_t *
borrow_bitmap(GxInvMatcher *matcher)
{
	const GxInvScope *scope = matcher->scope;
	void **bitmap = matcher->spare;

	if (bitmap == NULL)
		return GX_INV_TAKE(scope->arena, uint64_t, gx_inv_widest_window(scope) / 64);
	matcher->spare = *bitmap;
	return (uint64_t *) bitmap;
}

static void
return_bitmap(GxInvMatcher *matcher, uint64_t *bitmap)
{
	*(void **) bitmap = matcher->spare;
	matcher->spare = bitmap;
}

static void narrow(GxInvMatcher *matcher, GxInvOperand *operand, const GxInvWindow *window,
				   uint64_t *bits);

/*
 * Keeps the candidates that all of some lists hold, and returns how many those are. Not inlined, so
 * that the offsets are no part of every level of recursion.
 */
GX_HOT __attribute__((noinline)) static uint32_t
search_lists(GxInvOperand *lists, uint32_t nlists, const GxInvWindow *window, uint64_t *bits)
{
	uint16_t offsets[GX_INV_WINDOW_ROOM];
	uint32_t count = gx_inv_window_list(window, bits, offsets);

	for (GxInvOperand *list = lists; list < lists + nlists && count > 0; list++)
	{
		GxInvFinder finder;
		uint32_t kept = 0;

		/* What is kept overwrites only candidates that the finder has passed. */
		gx_inv_finder_init(&finder, list->cursor, window, bits, offsets, count);
		while (gx_inv_finder_next(&finder))
		{
			memcpy(offsets + kept, finder.offsets, finder.count * sizeof(uint16_t));
			kept += finder.count;
		}
		if (kept < count)
			gx_inv_window_mark(window, offsets, kept, bits);
		count = kept;
	}
	return count;
}

/* Whether it is faster to search a list for so many candidates than to mark all its rows. */
static inline bool
search_pays(const GxInvOperand *list, const GxInvWindow *window, uint64_t candidates)
{
	return (candidates * POSTINGS_PER_SEARCH + window->words / 2) * list->cursor->segment->rows <
		   (uint64_t) list->rows * window->words * 64;
}

/* Keeps the candidates that any of some operands match. */
GX_INV_HOT static void
narrow_to_any(GxInvMatcher *matcher, GxInvOperand *operands, uint32_t count,
			  const GxInvWindow *window, uint64_t *bits)
{
	/* A full word is taken for a full window. */
	uint64_t candidates = bits[window->words / 2] == UINT64_MAX ? GX_INV_WINDOW_ROWS
																: gx_inv_window_count(window, bits);
	uint64_t *matched = borrow_bitmap(matcher);
	size_t words = window->words;

	memset(matched, 0, words * sizeof(uint64_t));
	for (GxInvOperand *operand = operands; operand < operands + count && candidates > 0; operand++)
	{
		bool list = operand->kind == GX_INV_OPERAND_LIST;
		uint64_t *rest;

		if (list &&
			(operand->cursor->row >= window->end || !search_pays(operand, window, candidates)))
		{
			gx_inv_mark_list(operand->cursor, window, matched);
			continue;
		}
		if (operand->kind == GX_INV_OPERAND_ROWS)
		{
			gx_inv_mark_rows(operand, window, matched);
			continue;
		}
		rest = borrow_bitmap(matcher);
		for (size_t i = 0; i < words; i++)
			rest[i] = bits[i] & ~matched[i];
		if (list)
			search_lists(operand, 1, window, rest);
		else
			narrow(matcher, operand, window, rest);
		for (size_t i = 0; i < words; i++)
			matched[i] |= rest[i];
		return_bitmap(matcher, rest);
	}
	for (size_t i = 0; i < words; i++)
		bits[i] &= matched[i];
	return_bitmap(matcher, matched);
}

/* Keeps the candidates that all operands match. Once they are few, lists are searched for them. */
GX_HOT static void
narrow_to_all(GxInvMatcher *matcher, GxInvOperand *operand, uint32_t count,
			  const GxInvWindow *window, uint64_t *bits)
{
	GxInvOperand *end = operand + count;
	uint32_t candidates = GX_INV_WINDOW_ROWS;

	while (operand < end && candidates > 0)
	{
		uint32_t nlists = 0;

		while (operand + nlists < end && operand[nlists].kind == GX_INV_OPERAND_LIST &&
			   search_pays(&operand[nlists], window, candidates))
			nlists++;
		if (nlists > 0)
		{
			candidates = search_lists(operand, nlists, window, bits);
			operand += nlists;
			continue;
		}
		narrow(matcher, operand++, window, bits);
		candidates = operand < end ? gx_inv_window_count(window, bits) : 0;
	}
}

static void
narrow_to_others(GxInvMatcher *matcher, GxInvOperand *operand, const GxInvWindow *window,
				 uint64_t *bits)
{
	uint64_t *matched = borrow_bitmap(matcher);

	memcpy(matched, bits, window->words * sizeof(uint64_t));
	narrow(matcher, operand, window, matched);
	for (size_t i = 0; i < window->words; i++)
		bits[i] &= ~matched[i];
	return_bitmap(matcher, matched);
}

/* Counts each candidate's operands. Those that the leading ones miss are searched for no more. */
GX_INV_HOT static void
narrow_to_enough(GxInvMatcher *matcher, GxInvOperand *some, const GxInvWindow *window,
				 uint64_t *bits)
{
	uint32_t ndigits = gx_inv_counter_digits(some->node);
	size_t size = window->words * sizeof(uint64_t);
	uint64_t *enough = memset(borrow_bitmap(matcher), 0, size);
	uint64_t *seen = memset(borrow_bitmap(matcher), 0, size);
	uint64_t *rows = borrow_bitmap(matcher);
	uint64_t *digits[8 * sizeof(some->node->quantity)];

	for (uint32_t d = 0; d < ndigits; d++)
		digits[d] =
			memset(borrow_bitmap(matcher), (uint8_t) gx_inv_counter_start(some->node, d), size);
	for (uint32_t i = 0; i < some->count; i++)
	{
		const uint64_t *open = i < gx_inv_leading_operands(some) ? bits : seen;

		narrow(matcher, &some->operands[i], window, memcpy(rows, open, size));
		for (size_t w = 0; w < window->words; w++)
			seen[w] |= rows[w];
		for (uint32_t d = 0; d < ndigits; d++)
			for (size_t w = 0; w < window->words; w++)
				rows[w] = gx_inv_counter_add(&digits[d][w], rows[w]);
		for (size_t w = 0; w < window->words; w++)
			enough[w] |= rows[w];
	}
	memcpy(bits, enough, size);
	for (uint32_t d = 0; d < ndigits; d++)
		return_bitmap(matcher, digits[d]);
	return_bitmap(matcher, rows);
	return_bitmap(matcher, seen);
	return_bitmap(matcher, enough);
}

/* Clears the bits of the candidates that the operand does not match. */
static void
narrow(GxInvMatcher *matcher, GxInvOperand *operand, const GxInvWindow *window, uint64_t *bits)
{
	const GxInvScope *scope = matcher->scope;

	switch (operand->kind)
	{
		case GX_INV_OPERAND_LIST:
		case GX_INV_OPERAND_ROWS:
			narrow_to_any(matcher, operand, 1, window, bits);
			break;
		case GX_INV_OPERAND_BITMAP:
			for (uint32_t i = 0; i < window->words; i++)
				bits[i] &= operand->bitmap[window->first / 64 - scope->begin / 64 + i];
			break;
		case GX_INV_OPERAND_CHECK:
			gx_inv_check_window(scope->reader, operand->check, window, bits);
			break;
		case GX_INV_OPERAND_POSITIONS:
			gx_inv_positional_window(operand->positional, window, bits);
			break;
		case GX_INV_OPERAND_WITHIN:
			gx_inv_overlap_window(scope->reader, operand, window, bits);
			break;
		case GX_INV_OPERAND_LIKE:
			gx_inv_like_window(scope, operand->node, window, bits);
			break;
		case GX_INV_OPERAND_NOT:
			narrow_to_others(matcher, operand->operands, window, bits);
			break;
		case GX_INV_OPERAND_AT_LEAST:
			narrow_to_enough(matcher, operand, window, bits);
			break;
		case GX_INV_OPERAND_AND:
			narrow_to_all(matcher, operand->operands, operand->count, window, bits);
			break;
		case GX_INV_OPERAND_OR:
			narrow_to_any(matcher, operand->operands, operand->count, window, bits);
			break;
	}
}

void
gx_inv_matcher_init(GxInvMatcher *matcher, const GxInvScope *scope)
{
	*matcher = (GxInvMatcher){scope, gx_inv_compile(scope),
							  gx_inv_checks(scope, 0, scope->query->nfilters)};
	for (GxInvCheck *check = matcher->checks; check < matcher->checks + scope->query->nfilters;
		 check++)
	{
		GxInvCheck tested = *check;

		if (check->filter->test == GX_INV_IN && check->nranges == 0)
			matcher->root = (GxInvOperand){GX_INV_OPERAND_OR};
		else if (!gx_inv_compile_keys(scope, &matcher->root, check))
		{
			*check = matcher->checks[matcher->nchecks];
			matcher->checks[matcher->nchecks++] = tested;
		}
	}
}

uint32_t
gx_inv_match_next(GxInvMatcher *matcher, uint32_t row)
{
	if (matcher->root.rows == 0)
		return GX_INV_END;
	for (uint32_t i = 0; i < matcher->nchecks; i++)
		row = gx_inv_check_next(matcher->scope, &matcher->checks[i], row);
	return row >= matcher->scope->end ? row : next_row(matcher->scope, &matcher->root, row);
}

bool
gx_inv_match_by_row(const GxInvMatcher *matcher)
{
	const GxInvOperand *root = &matcher->root;

	if (root->kind == GX_INV_OPERAND_ROWS)
		return matcher->nchecks == 0;
	if (matcher->nchecks > 0 ||
		root->rows > GX_MAX(matcher->scope->reader->segment->rows / 1024, 16))
		return false;
	for (uint32_t i = 0; root->kind == GX_INV_OPERAND_OR && i < root->count; i++)
	{
		if (i == GX_INV_MOST_LISTS || root->operands[i].kind != GX_INV_OPERAND_LIST)
			return false;
	}
	return root->kind == GX_INV_OPERAND_LIST || root->kind == GX_INV_OPERAND_OR;
}

void
gx_inv_match_program(GxInvMatcher *matcher, const GxInvWindow *window, uint64_t *bits)
{
	const GxSegment *segment = matcher->scope->reader->segment;

	if (segment->dead > 0)
	{
		const uint64_t *dead =
			gx_blob_at(&segment->tombstones, window->first / 8, window->words * sizeof(uint64_t));

		for (size_t i = 0; i < window->words; i++)
			bits[i] &= ~dead[i];
	}
	narrow(matcher, &matcher->root, window, bits);
}

void
gx_inv_match_window(GxInvMatcher *matcher, const GxInvWindow *window, uint64_t *bits)
{
	const GxInvScope *scope = matcher->scope;
	bool dense = matcher->root.rows > scope->reader->segment->rows / FILTERED_FIRST;
	uint32_t early = dense ? matcher->nchecks : 0;

	for (uint32_t i = 0; i < early; i++)
		gx_inv_check_window(scope->reader, &matcher->checks[i], window, bits);
	gx_inv_match_program(matcher, window, bits);
	for (uint32_t i = early; i < matcher->nchecks && any_bit(window, bits); i++)
		gx_inv_check_window(scope->reader, &matcher->checks[i], window, bits);
}

bool
gx_inv_match_step(GxInvMatcher *matcher, uint32_t span, GxInvWindow *window, uint64_t *bits)
{
	uint32_t row = gx_inv_match_next(matcher, GX_MAX(window->end, matcher->scope->begin));

	if (row >= matcher->scope->end)
		return false;
	gx_check_cancel();
	*window = gx_inv_window(matcher->scope, row, span);
	gx_inv_window_fill(window, bits);
	gx_inv_match_window(matcher, window, bits);
	return true;
}
