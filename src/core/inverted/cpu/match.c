/*
 * match.c
 *	  Evaluates a boolean program over a window of rows.
 *
 * Each operand narrows a bitmap of candidates. An AND starts with its rarest operand, so that
 * longer lists need only be searched for the few rows left, and windows in which an operand
 * cannot match are skipped. A phrase first narrows by its terms, and reads positions last.
 */
#include "core/inverted/cpu/match.h"
#include "core/inverted/sort.h"
#include "core/inverted/verify.h"

/* A prefix with more lists than this is united once, not in every window. */
#define MOST_LISTS 8

typedef enum Kind
{
	LIST,
	BITMAP,
	CHECK,
	POSITIONS,
	WITHIN,
	LIKE,
	NOT,
	AND, /* of no operands: every row */
	OR	 /* of no operands: no row */
} Kind;

typedef struct GxInvOperand
{
	Kind kind;
	uint32_t rows; /* about how many it matches */
	uint32_t count;
	struct GxInvOperand *operands;
	union
	{
		GxInvCursor *cursor;
		uint64_t *bitmap; /* from the word of the scope's first row */
		GxInvCheck *check;
		GxInvPositional *positional;
		const GxInvNode *node;
	};
} Operand;

/* Unpacks, unchecked, the offsets in a window of the current block's rows; returns where they stop.
 */
static inline uint32_t
read_offsets(const GxInvCursor *cursor, const GxInvWindow *window, uint32_t *offsets)
{
	uint32_t stop = gx_inv_window_stop(window, cursor);

	gx_inv_unpack_values(cursor->words, cursor->shape.row_width, cursor->posting / 8 * 8, stop,
						 cursor->block.first_row - window->first, 0, offsets);
	return stop;
}

/* Sets the bits of a list's rows, in a window that may be larger than usual. */
GX_INV_HOT static void
mark_list(GxInvCursor *cursor, const GxInvWindow *window, uint64_t *restrict bits)
{
	uint32_t last = window->end - window->first - 1;
	uint32_t offsets[GX_INV_BLOCK_ROWS];

	for (gx_inv_cursor_seek(cursor, window->begin); cursor->row < window->end;)
	{
		uint32_t stop = read_offsets(cursor, window, offsets);

		for (uint32_t i = cursor->posting; i < stop; i++)
			gx_bit_set(bits, GX_MIN(offsets[i], last));
		gx_inv_cursor_step_to(cursor, stop);
	}
}

GX_INV_HOT void
gx_inv_count_list(GxInvCursor *cursor, const GxInvWindow *window, uint32_t weight,
				  uint32_t *restrict counts)
{
	uint32_t offsets[GX_INV_BLOCK_ROWS];

	for (gx_inv_cursor_seek(cursor, window->begin); cursor->row < window->end;)
	{
		uint32_t stop = read_offsets(cursor, window, offsets);

		for (uint32_t i = cursor->posting; i < stop; i++)
			counts[offsets[i] % GX_INV_WINDOW_ROWS] += weight;
		gx_inv_cursor_step_to(cursor, stop);
	}
}

static Operand
unite_lists(const GxInvScope *scope, int column, GxInvSpan span)
{
	GxInvWindow all = gx_inv_window(scope, scope->begin, GX_SEGMENT_MAX_ROWS);
	Operand united = {BITMAP, .bitmap = GX_INV_TAKE(scope->arena, uint64_t, all.words)};
	uint64_t rows = 0;

	memset(united.bitmap, 0, all.words * sizeof(uint64_t));
	for (uint32_t i = 0; i < span.count; i++)
	{
		GxInvCursor cursor;

		gx_inv_cursor_open(&cursor, scope->reader,
						   gx_inv_entry(scope->reader, column, span.first + i, NULL));
		mark_list(&cursor, &all, united.bitmap);
		rows += cursor.rows;
		gx_check_cancel();
	}
	united.rows = (uint32_t) GX_MIN(rows, scope->reader->segment->rows);
	return united;
}

static Operand
begin_operator(const GxInvScope *scope, Kind kind, uint32_t most_operands)
{
	return (Operand){kind, kind == OR ? 0 : scope->reader->segment->rows, 0,
					 GX_INV_TAKE(scope->arena, Operand, most_operands)};
}

static void
add_operand(const GxInvScope *scope, Operand *parent, Operand operand)
{
	if (parent->kind == AND)
		parent->rows = GX_MIN(parent->rows, operand.rows);
	else if (operand.rows == 0)
		return;
	else
		parent->rows = GX_MIN(parent->rows + operand.rows, scope->reader->segment->rows);
	parent->operands[parent->count++] = operand;
}

/* Puts the rarest operands of an AND first. Only an operand that cannot match has no rows. */
static Operand
end_operator(const GxInvScope *scope, Operand parent)
{
	GxInvKeyed *order;
	Operand *sorted;

	if (parent.count == 1)
		return parent.operands[0];
	if (parent.rows == 0)
		return (Operand){OR};
	if (parent.kind == OR)
		return parent;

	order = GX_INV_TAKE(scope->arena, GxInvKeyed, parent.count);
	sorted = GX_INV_TAKE(scope->arena, Operand, parent.count);
	for (uint32_t i = 0; i < parent.count; i++)
		order[i] = (GxInvKeyed){parent.operands[i].rows, i};
	gx_inv_sort(order, parent.count, NULL, NULL);
	for (uint32_t i = 0; i < parent.count; i++)
		sorted[i] = parent.operands[order[i].item];
	parent.operands = sorted;
	return parent;
}

/* The rows that hold a term, at whatever weight. */
static Operand
compile_term(const GxInvScope *scope, const GxInvNode *node)
{
	GxInvSpan span = gx_inv_scope_find(scope, node->arg);
	Operand any;

	if (span.count > MOST_LISTS)
		return unite_lists(scope, node->column, span);
	any = begin_operator(scope, OR, span.count);
	for (uint32_t i = 0; i < span.count; i++)
	{
		GxInvCursor *cursor = GX_INV_TAKE(scope->arena, GxInvCursor, 1);

		gx_inv_cursor_open(cursor, scope->reader,
						   gx_inv_entry(scope->reader, node->column, span.first + i, NULL));
		add_operand(scope, &any, (Operand){LIST, cursor->rows, .cursor = cursor});
	}
	return end_operator(scope, any);
}

/* The rows that hold the terms without which a part of a phrase cannot match. */
static Operand
compile_needed_terms(const GxInvScope *scope, const GxInvNode *node, int depth)
{
	Operand needed;

	if (node->op == GX_INV_TERM)
		return compile_term(scope, node);
	if (node->op == GX_INV_NOT || depth == GX_INV_MAX_DEPTH)
		return begin_operator(scope, AND, 0);

	needed = begin_operator(scope, node->op == GX_INV_OR ? OR : AND, node->span);
	for (uint32_t back = 1; back < node->span;)
	{
		const GxInvNode *below = node - back;
		bool same = needed.kind == OR ? below->op == GX_INV_OR
									  : below->op == GX_INV_AND || below->op == GX_INV_PHRASE;

		if (!same)
			add_operand(scope, &needed, compile_needed_terms(scope, below, depth + 1));
		back += same ? 1 : below->span;
	}
	return end_operator(scope, needed);
}

static Operand
compile_positional(const GxInvScope *scope, const GxInvNode *node)
{
	Operand needed = compile_needed_terms(scope, node, 0);
	Operand both = begin_operator(scope, AND, 2);

	if (needed.rows == 0)
		return needed;
	add_operand(scope, &both, needed);
	add_operand(scope, &both,
				(Operand){POSITIONS, needed.rows, .positional = gx_inv_positional(scope, node)});
	return both;
}

static Operand
compile_present(const GxInvScope *scope, int column)
{
	static const GxInvFilter not_null = {.test = GX_INV_NOT_IN};
	const GxInvArray *values = &scope->reader->columns[column].values;
	GxInvCheck *check = GX_INV_TAKE(scope->arena, GxInvCheck, 1);

	*check = (GxInvCheck){&not_null, values};
	return (Operand){CHECK, values->present, .check = check};
}

/* A test of each row's length or stored value. */
static Operand
compile_row_test(const GxInvScope *scope, const GxInvNode *node)
{
	Operand test = begin_operator(scope, node->op == GX_INV_LIKE ? LIKE : WITHIN, node->span - 1);

	test.node = node;
	for (uint32_t back = 1; back < node->span; back++)
	{
		test.operands[test.count] = compile_term(scope, node - back);
		test.count += test.operands[test.count].kind == LIST;
	}
	return test;
}

static Operand
compile(const GxInvScope *scope, const GxInvNode *node)
{
	Operand parent;

	if (node->op == GX_INV_PHRASE || (node->op == GX_INV_TERM && node->weights != 0))
		return compile_positional(scope, node);
	if (node->op == GX_INV_TERM)
		return compile_term(scope, node);
	if (node->op == GX_INV_PRESENT)
		return compile_present(scope, node->column);
	if (node->op == GX_INV_WITHIN || node->op == GX_INV_LIKE)
		return compile_row_test(scope, node);
	if (node->op == GX_INV_NOT)
	{
		parent = begin_operator(scope, NOT, 1);
		parent.operands[parent.count++] = compile(scope, node - 1);
		return parent;
	}

	parent = begin_operator(scope, node->op == GX_INV_OR ? OR : AND, node->arg);
	for (uint32_t back = 1; back < node->span && (parent.kind == OR || parent.rows > 0);
		 back += (node - back)->span)
		add_operand(scope, &parent, compile(scope, node - back));
	return end_operator(scope, parent);
}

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
next_row(const GxInvScope *scope, Operand *operand, uint32_t row)
{
	uint32_t lowest = GX_INV_END;

	switch (operand->kind)
	{
		case LIST:
			return gx_inv_cursor_seek(operand->cursor, row);
		case BITMAP:
			return next_in_bitmap(scope, operand->bitmap, row);
		case AND:
			for (uint32_t i = 0; i < operand->count && row < scope->end; i++)
				row = next_row(scope, &operand->operands[i], row);
			return row;
		case OR:
			for (uint32_t i = 0; i < operand->count && lowest > row; i++)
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
	for (uint32_t i = 0; i < window->words; i++)
	{
		if (bits[i] != 0)
			return true;
	}
	return false;
}

static void narrow(const GxInvScope *scope, Operand *operand, const GxInvWindow *window,
				   uint64_t *bits);

/* Keeps the candidates that any of some operands match. */
GX_INV_HOT static void
narrow_to_any(const GxInvScope *scope, Operand *operands, uint32_t count, const GxInvWindow *window,
			  uint64_t *bits)
{
	uint32_t candidates = gx_inv_window_count(window, bits);
	uint64_t matched[GX_INV_WINDOW_WORDS] = {0};
	uint64_t rest[GX_INV_WINDOW_WORDS];

	for (Operand *operand = operands; operand < operands + count && candidates > 0; operand++)
	{
		if (operand->kind != LIST)
		{
			for (uint32_t i = 0; i < window->words; i++)
				rest[i] = bits[i] & ~matched[i];
			narrow(scope, operand, window, rest);
			for (uint32_t i = 0; i < window->words; i++)
				matched[i] |= rest[i];
		}
		else if (gx_inv_window_seeks(window, operand->cursor, candidates))
		{
			GX_INV_EACH_BIT(offset, window, bits)
			{
				if (gx_inv_cursor_seek(operand->cursor, window->first + offset) ==
					window->first + offset)
					gx_bit_set(matched, offset);
			}
		}
		else if (operand->cursor->row < window->end)
			mark_list(operand->cursor, window, matched);
	}
	for (uint32_t i = 0; i < window->words; i++)
		bits[i] &= matched[i];
}

static void
narrow_to_others(const GxInvScope *scope, Operand *operand, const GxInvWindow *window,
				 uint64_t *bits)
{
	uint64_t matched[GX_INV_WINDOW_WORDS];

	memcpy(matched, bits, window->words * sizeof(uint64_t));
	narrow(scope, operand, window, matched);
	for (uint32_t i = 0; i < window->words; i++)
		bits[i] &= ~matched[i];
}

/* Not inlined, so that the counts are no part of every level of recursion. */
__attribute__((noinline)) static void
narrow_to_contained(const GxInvReader *reader, Operand *operand, const GxInvWindow *window,
					uint64_t *bits)
{
	const GxInvArray *lengths = &reader->columns[operand->node->column].values;
	uint32_t counts[GX_INV_WINDOW_ROWS];

	memset(counts, 0, (window->end - window->first) * sizeof(uint32_t));
	for (uint32_t i = 0; i < operand->count; i++)
		gx_inv_count_list(operand->operands[i].cursor, window, 1, counts);
	gx_inv_touch(reader, lengths, window->begin, window->end - 1);
	GX_INV_EACH_BIT(offset, window, bits)
	{
		uint32_t row = window->first + offset;

		gx_inv_keep_bit(bits, offset,
						counts[offset] == gx_inv_length(reader, lengths, row) &&
							!gx_inv_null(reader, lengths, row));
	}
}

static void
narrow_to_like(const GxInvScope *scope, const GxInvNode *node, const GxInvWindow *window,
			   uint64_t *bits)
{
	const GxInvArray *lengths = &scope->reader->columns[node->column].values;
	GxInvText pattern = gx_inv_request_text(
		scope->request, scope->request->terms[scope->query->first_term + node->arg].text);

	gx_inv_touch(scope->reader, lengths, window->begin, window->end - 1);
	GX_INV_EACH_BIT(offset, window, bits)
	{
		GxInvText value = gx_inv_stored(scope->reader, node->column, window->first + offset);

		gx_inv_keep_bit(bits, offset,
						!gx_inv_null(scope->reader, lengths, window->first + offset) &&
							gx_inv_like(pattern.bytes, pattern.size, value.bytes, value.size));
		if (value.size > 1024)
			gx_check_cancel();
	}
}

/* Clears the bits of the candidates that the operand does not match. */
static void
narrow(const GxInvScope *scope, Operand *operand, const GxInvWindow *window, uint64_t *bits)
{
	switch (operand->kind)
	{
		case LIST:
			narrow_to_any(scope, operand, 1, window, bits);
			break;
		case BITMAP:
			for (uint32_t i = 0; i < window->words; i++)
				bits[i] &= operand->bitmap[window->first / 64 - scope->begin / 64 + i];
			break;
		case CHECK:
			gx_inv_check_window(scope->reader, operand->check, window, bits);
			break;
		case POSITIONS:
			gx_inv_positional_window(operand->positional, window, bits);
			break;
		case WITHIN:
			narrow_to_contained(scope->reader, operand, window, bits);
			break;
		case LIKE:
			narrow_to_like(scope, operand->node, window, bits);
			break;
		case NOT:
			narrow_to_others(scope, operand->operands, window, bits);
			break;
		case AND:
			for (uint32_t i = 0; i < operand->count && any_bit(window, bits); i++)
				narrow(scope, &operand->operands[i], window, bits);
			break;
		case OR:
			narrow_to_any(scope, operand->operands, operand->count, window, bits);
			break;
	}
}

void
gx_inv_matcher_init(GxInvMatcher *matcher, const GxInvScope *scope)
{
	const GxInvQuery *query = scope->query;

	*matcher = (GxInvMatcher){.scope = scope, .rows = scope->reader->segment->rows};
	if (query->nnodes > 0)
	{
		matcher->root = GX_INV_TAKE(scope->arena, Operand, 1);
		*matcher->root =
			compile(scope, &scope->request->nodes[query->first_node + query->nnodes - 1]);
		matcher->rows = matcher->root->rows;
	}
	if (matcher->rows == 0)
		return;
	matcher->checks = gx_inv_checks(scope, 0, query->nfilters);
	matcher->passing = matcher->rows;
	for (uint32_t i = 0; i < query->nfilters; i++)
	{
		matcher->passing *= gx_inv_check_share(scope->reader, &matcher->checks[i]);
		if (matcher->checks[i].filter->test == GX_INV_IN && matcher->checks[i].nranges == 0)
			matcher->rows = 0;
	}
}

uint32_t
gx_inv_match_next(GxInvMatcher *matcher, uint32_t row)
{
	if (matcher->rows == 0)
		return GX_INV_END;
	return matcher->root == NULL || row >= matcher->scope->end
			   ? row
			   : next_row(matcher->scope, matcher->root, row);
}

bool
gx_inv_match_by_row(const GxInvMatcher *matcher)
{
	const Operand *root = matcher->root;

	if (root == NULL || matcher->scope->query->nfilters > 0 ||
		root->rows > GX_MAX(matcher->scope->end / 256, 16))
		return false;
	for (uint32_t i = 0; root->kind == OR && i < root->count; i++)
	{
		if (i == MOST_LISTS || root->operands[i].kind != LIST)
			return false;
	}
	return root->kind == LIST || root->kind == OR;
}

void
gx_inv_match_window(GxInvMatcher *matcher, const GxInvWindow *window, uint64_t *bits)
{
	const GxInvScope *scope = matcher->scope;
	const GxSegment *segment = scope->reader->segment;

	if (segment->dead > 0)
	{
		const uint64_t *dead =
			gx_blob_at(&segment->tombstones, window->first / 8, window->words * sizeof(uint64_t));

		for (uint32_t i = 0; i < window->words; i++)
			bits[i] &= ~dead[i];
	}
	if (matcher->root != NULL)
		narrow(scope, matcher->root, window, bits);
	for (uint32_t i = 0; i < scope->query->nfilters && any_bit(window, bits); i++)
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
