/*
 * compile.c
 *	  Turns a query's program into operands that stand on the posting lists of one segment.
 */
#include "core/inverted/cpu/operand.h"
#include "core/inverted/cpu/unite.h"
#include "core/inverted/sort.h"

/* Lists that hold more than one row in this many are slower than a test of every row's key. */
#define DENSEST_KEYS 16

/* So many unions of a prefix's lists are remembered, for a query that repeats the prefix. */
#define REMEMBERED_UNIONS 64

/* To intersect so many rows of a list takes about as long as to return one. */
#define ROWS_PER_WANTED 256

typedef struct Union
{
	int column;
	GxInvSpan span;
	GxInvOperand operand;
} Union;

/* What the operands of one program share. Both parts are NULL until they are needed. */
typedef struct Shared
{
	Union *unions; /* a direct-mapped cache */
	GxInvPhraseSpace *phrases;
} Shared;

/* Adds the rows of some lists to a bitmap operand, which may still lack its bitmap. */
static void
unite_lists(const GxInvScope *scope, int column, GxInvExpansion lists, GxInvOperand *united)
{
	if (united->bitmap == NULL)
		united->bitmap = gx_inv_scope_bitmap(scope);
	united->rows = (uint32_t) GX_MIN(
		united->rows + gx_inv_mark_expansion(scope, column, lists, united->bitmap),
		scope->reader->segment->rows);
}

/* Matching only reads a bitmap, so any number of operands can stand on one. */
static GxInvOperand
find_union(const GxInvScope *scope, Shared *shared, int column, GxInvSpan span)
{
	Union *known;

	if (shared->unions == NULL)
		shared->unions = memset(GX_INV_TAKE(scope->arena, Union, REMEMBERED_UNIONS), 0,
								REMEMBERED_UNIONS * sizeof(Union));
	known = &shared->unions[gx_mix((uint64_t) span.first << 32 | span.count) % REMEMBERED_UNIONS];
	if (known->column != column || known->span.first != span.first ||
		known->span.count != span.count)
	{
		*known = (Union){column, span, {GX_INV_OPERAND_BITMAP}};
		unite_lists(scope, column, (GxInvExpansion){span}, &known->operand);
	}
	return known->operand;
}

static GxInvOperand
begin_operator(const GxInvScope *scope, GxInvOperandKind kind, uint32_t most_operands)
{
	return (GxInvOperand){kind, kind == GX_INV_OPERAND_OR ? 0 : scope->reader->segment->rows, 0,
						  GX_INV_TAKE(scope->arena, GxInvOperand, most_operands)};
}

static void
add_operand(const GxInvScope *scope, GxInvOperand *parent, GxInvOperand operand)
{
	if (parent->kind == GX_INV_OPERAND_AND && gx_inv_matches_all(&operand))
		return;
	if (parent->kind == GX_INV_OPERAND_AND)
		parent->rows = GX_MIN(parent->rows, operand.rows);
	else if (operand.rows == 0)
		return;
	else
		parent->rows = GX_MIN(parent->rows + operand.rows, scope->reader->segment->rows);
	parent->operands[parent->count++] = operand;
}

static GxInvOperand
rarest_first(const GxInvScope *scope, GxInvOperand parent)
{
	GxInvKeyed *order = GX_INV_TAKE(scope->arena, GxInvKeyed, parent.count);
	GxInvOperand *sorted = GX_INV_TAKE(scope->arena, GxInvOperand, parent.count);

	for (uint32_t i = 0; i < parent.count; i++)
		order[i] = (GxInvKeyed){parent.operands[i].rows, i};
	gx_inv_sort(order, parent.count, NULL, NULL);
	for (uint32_t i = 0; i < parent.count; i++)
		sorted[i] = parent.operands[order[i].item];
	parent.operands = sorted;
	return parent;
}

/* Whether the query may well end before it has come far in a list. */
static bool
stops_early(const GxInvScope *scope, const GxInvOperand *list)
{
	return scope->request->header.output == GX_INV_ROWS &&
		   scope->query->limit < list->rows / ROWS_PER_WANTED;
}

/* Replaces the lists that an AND starts with by their common rows, if the first is sparse. */
static GxInvOperand
intersect_lists(const GxInvScope *scope, GxInvOperand all)
{
	uint32_t nlists = 0;

	while (nlists < all.count && all.operands[nlists].kind == GX_INV_OPERAND_LIST)
		nlists++;
	if (nlists < 2 || all.operands->rows > scope->reader->segment->rows / GX_INV_SPARSE_SHARE ||
		stops_early(scope, all.operands))
		return all;
	all.operands[nlists - 1] = gx_inv_intersect(scope, all.operands, nlists);
	all.operands += nlists - 1;
	all.count -= nlists - 1;
	all.rows = all.operands->rows;
	return all.count == 1 || all.rows == 0 ? *all.operands : all;
}

/* Only an operand that cannot match has no rows. */
static GxInvOperand
end_operator(const GxInvScope *scope, GxInvOperand parent)
{
	if (parent.count == 1)
		return parent.operands[0];
	if (parent.rows == 0)
		return (GxInvOperand){GX_INV_OPERAND_OR};
	return parent.kind == GX_INV_OPERAND_OR ? parent
											: intersect_lists(scope, rarest_first(scope, parent));
}

static void
add_lists(const GxInvScope *scope, GxInvOperand *any, int column, GxInvSpan span)
{
	for (uint32_t i = 0; i < span.count; i++)
	{
		GxInvCursor *cursor = GX_INV_TAKE(scope->arena, GxInvCursor, 1);

		gx_inv_cursor_open(cursor, scope->reader,
						   gx_inv_entry(scope->reader, column, span.first + i, NULL));
		add_operand(scope, any,
					(GxInvOperand){GX_INV_OPERAND_LIST, cursor->rows, .cursor = cursor});
	}
}

/* The rows that hold any of some terms, at whatever weight. */
static GxInvOperand
compile_lists(const GxInvScope *scope, Shared *shared, int column, GxInvSpan span)
{
	GxInvOperand any;

	if (span.count > GX_INV_MOST_LISTS)
		return find_union(scope, shared, column, span);
	any = begin_operator(scope, GX_INV_OPERAND_OR, span.count);
	add_lists(scope, &any, column, span);
	return end_operator(scope, any);
}

static bool
needs_bitmap(GxInvExpansion lists)
{
	return lists.span.count > (lists.members != NULL ? 0 : GX_INV_MOST_LISTS);
}

static GxInvOperand
compile_term(const GxInvScope *scope, Shared *shared, const GxInvNode *node)
{
	GxInvExpansion lists = gx_inv_scope_expand(scope, node->arg);
	GxInvOperand united = {GX_INV_OPERAND_BITMAP};

	if (lists.members == NULL || lists.span.count == 0)
		return compile_lists(scope, shared, node->column, lists.span);
	unite_lists(scope, node->column, lists, &united);
	return united;
}

/* The rows that hold the terms without which a part of a phrase cannot match. */
static GxInvOperand
compile_needed_terms(const GxInvScope *scope, Shared *shared, const GxInvNode *node, int depth)
{
	GxInvOperand needed;

	if (node->op == GX_INV_TERM)
		return compile_term(scope, shared, node);
	if (node->op == GX_INV_NOT || depth == GX_INV_MAX_DEPTH)
		return begin_operator(scope, GX_INV_OPERAND_AND, 0);

	needed = begin_operator(scope, node->op == GX_INV_OR ? GX_INV_OPERAND_OR : GX_INV_OPERAND_AND,
							node->span);
	for (uint32_t back = 1; back < node->span;)
	{
		const GxInvNode *below = node - back;
		bool same = needed.kind == GX_INV_OPERAND_OR
						? below->op == GX_INV_OR
						: below->op == GX_INV_AND || below->op == GX_INV_PHRASE;

		if (!same)
			add_operand(scope, &needed, compile_needed_terms(scope, shared, below, depth + 1));
		back += same ? 1 : below->span;
	}
	return end_operator(scope, needed);
}

static GxInvOperand
compile_positional(const GxInvScope *scope, Shared *shared, const GxInvNode *node)
{
	GxInvOperand needed = compile_needed_terms(scope, shared, node, 0);
	GxInvOperand both = begin_operator(scope, GX_INV_OPERAND_AND, 2);

	if (needed.rows == 0)
		return needed;

	/* Of more rows, a ranking would test only those that can enter. */
	if (needed.kind == GX_INV_OPERAND_ROWS && needed.rows <= GX_INV_POSITIONAL_ROWS)
		return gx_inv_rows_operand(scope, needed.found,
								   gx_inv_positional_rows(scope, node, needed.found, needed.count));
	add_operand(scope, &both, needed);
	add_operand(scope, &both,
				(GxInvOperand){GX_INV_OPERAND_POSITIONS, needed.rows,
							   .positional = gx_inv_positional(scope, node, &shared->phrases)});
	return both;
}

static GxInvOperand
compile_present(const GxInvScope *scope, int column)
{
	static const GxInvFilter not_null = {.test = GX_INV_NOT_IN};
	const GxInvArray *values = &scope->reader->columns[column].values;
	GxInvCheck *check = GX_INV_TAKE(scope->arena, GxInvCheck, 1);

	if (values->present == scope->reader->segment->rows)
		return begin_operator(scope, GX_INV_OPERAND_AND, 0);
	*check = (GxInvCheck){&not_null, values};
	return (GxInvOperand){GX_INV_OPERAND_CHECK, values->present, .check = check};
}

/* A test of each row's length or stored value. */
static GxInvOperand
compile_row_test(const GxInvScope *scope, Shared *shared, const GxInvNode *node)
{
	GxInvOperand test =
		begin_operator(scope, node->op == GX_INV_LIKE ? GX_INV_OPERAND_LIKE : GX_INV_OPERAND_WITHIN,
					   node->span - 1);

	test.node = node;
	for (uint32_t back = 1; back < node->span; back++)
	{
		test.operands[test.count] = compile_term(scope, shared, node - back);
		test.count += test.operands[test.count].kind == GX_INV_OPERAND_LIST;
	}
	return test;
}

static GxInvOperand compile(const GxInvScope *scope, Shared *shared, const GxInvNode *node);

/* However many long prefixes an OR has, they fill one bitmap. */
static GxInvOperand
compile_or(const GxInvScope *scope, Shared *shared, const GxInvNode *node)
{
	GxInvOperand any = begin_operator(scope, GX_INV_OPERAND_OR, node->arg);
	GxInvOperand prefixes = {GX_INV_OPERAND_BITMAP};

	for (uint32_t back = 1; back < node->span; back += (node - back)->span)
	{
		const GxInvNode *below = node - back;
		GxInvExpansion lists;

		if (below->op != GX_INV_TERM || below->weights != 0)
			add_operand(scope, &any, compile(scope, shared, below));
		else if (needs_bitmap(lists = gx_inv_scope_expand(scope, below->arg)))
			unite_lists(scope, below->column, lists, &prefixes);
		else
			add_operand(scope, &any, compile_lists(scope, shared, below->column, lists.span));
	}
	add_operand(scope, &any, prefixes);
	return end_operator(scope, any);
}

/* A row that matches must match one of the operands that are left without the most frequent. */
static GxInvOperand
compile_at_least(const GxInvScope *scope, Shared *shared, const GxInvNode *node)
{
	GxInvOperand some = begin_operator(scope, GX_INV_OPERAND_OR, node->arg);

	for (uint32_t back = 1; back < node->span; back += (node - back)->span)
		add_operand(scope, &some, compile(scope, shared, node - back));
	if (some.count < node->quantity)
		return (GxInvOperand){GX_INV_OPERAND_OR};
	some = rarest_first(scope, some);
	some.kind = GX_INV_OPERAND_AT_LEAST;
	some.node = node;
	some.rows = 0;
	for (uint32_t i = 0; i < gx_inv_leading_operands(&some); i++)
		some.rows = GX_MIN(some.rows + some.operands[i].rows, scope->reader->segment->rows);
	return some;
}

static GxInvOperand
compile(const GxInvScope *scope, Shared *shared, const GxInvNode *node)
{
	GxInvOperand parent;

	if (node->op == GX_INV_PHRASE || (node->op == GX_INV_TERM && node->weights != 0))
		return compile_positional(scope, shared, node);
	if (node->op == GX_INV_TERM)
		return compile_term(scope, shared, node);
	if (node->op == GX_INV_PRESENT)
		return compile_present(scope, node->column);
	if (node->op == GX_INV_TEST)
		return (GxInvOperand){GX_INV_OPERAND_CHECK, scope->reader->segment->rows,
							  .check =
								  gx_inv_checks(scope, gx_inv_test_place(scope->query, node), 1)};
	if (node->op == GX_INV_WITHIN || node->op == GX_INV_LIKE)
		return compile_row_test(scope, shared, node);
	if (node->op == GX_INV_NOT)
	{
		parent = begin_operator(scope, GX_INV_OPERAND_NOT, 1);
		parent.operands[parent.count++] = compile(scope, shared, node - 1);
		return parent;
	}
	if (node->op == GX_INV_OR)
		return compile_or(scope, shared, node);
	if (node->op == GX_INV_AT_LEAST)
		return compile_at_least(scope, shared, node);

	parent = begin_operator(scope, GX_INV_OPERAND_AND, node->arg);
	for (uint32_t back = 1; back < node->span && parent.rows > 0; back += (node - back)->span)
		add_operand(scope, &parent, compile(scope, shared, node - back));
	return end_operator(scope, parent);
}

GxInvOperand
gx_inv_compile(const GxInvScope *scope)
{
	const GxInvQuery *query = scope->query;

	if (query->nnodes == 0)
		return begin_operator(scope, GX_INV_OPERAND_AND, 0);
	return compile(scope, &(Shared){NULL},
				   &scope->request->nodes[query->first_node + query->nnodes - 1]);
}

bool
gx_inv_compile_keys(const GxInvScope *scope, GxInvOperand *operand, const GxInvCheck *check)
{
	int column = check->filter->column;
	GxInvOperand any, both;
	uint64_t nkeys = 0;

	if (scope->reader->columns[column].kind != GX_INV_KEY || check->filter->test != GX_INV_IN)
		return false;
	for (uint32_t i = 0; i < check->nranges; i++)
		nkeys += check->ranges[i].high - check->ranges[i].low + 1;
	if (nkeys > GX_INV_MOST_LISTS)
		return false;
	any = begin_operator(scope, GX_INV_OPERAND_OR, (uint32_t) nkeys);
	for (const GxInvRange *range = check->ranges; range < check->ranges + check->nranges; range++)
		add_lists(scope, &any, column,
				  (GxInvSpan){(uint32_t) range->low, (uint32_t) (range->high - range->low + 1)});
	if (any.rows >= operand->rows || any.rows > scope->reader->segment->rows / DENSEST_KEYS)
		return false;
	both = begin_operator(scope, GX_INV_OPERAND_AND, 2);
	add_operand(scope, &both, end_operator(scope, any));
	add_operand(scope, &both, *operand);
	*operand = end_operator(scope, both);
	return true;
}
