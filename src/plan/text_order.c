/*
 * text_order.c
 *	  Recognises the sort keys that a gpu index can deliver.
 *
 * The index ranks by a sum of scores, each times a factor, added from left to right. A sort key
 * qualifies if it is a monotone function of an expression that rounds exactly as that sum does.
 */
#include "postgres.h"

#include <math.h>

#include "access/stratnum.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "inverted/class/value.h"
#include "inverted/rank/ranking.h"
#include "inverted/similar/distance.h"
#include "plan/text_bind.h"
#include "plan/text_path.h"

/* A call of an operator or a function. */
typedef struct Call
{
	Oid function; /* invalid for any other expression */
	Node *first;
	Node *second; /* the last, and so the first again if there is only one */
} Call;

/* One <#> with what is applied to it alone. */
typedef struct Term
{
	GxPlannedPart part;
	Node *query;
	Node *factor; /* NULL for 1 */
	bool zero_varies;
} Term;

static Call
as_call(Node *node)
{
	Call call = {0};
	List *args = NIL;

	if (IsA(node, OpExpr))
	{
		call.function = ((OpExpr *) node)->opfuncid;
		args = ((OpExpr *) node)->args;
	}
	else if (IsA(node, FuncExpr))
	{
		call.function = ((FuncExpr *) node)->funcid;
		args = ((FuncExpr *) node)->args;
	}
	if (args == NIL)
		return (Call){0};
	call.first = linitial(args);
	call.second = llast(args);
	return call;
}

/* The value of a finite constant of type double precision, or NaN. */
static double
constant_value(const Node *node)
{
	const Const *constant = (const Const *) node;

	if (!IsA(node, Const) || constant->constisnull ||
		!isfinite(DatumGetFloat8(constant->constvalue)))
		return NAN;
	return DatumGetFloat8(constant->constvalue);
}

static bool
is_rank_function(Oid function)
{
	return gx_function_is(function, gx_text_rank) || gx_function_is(function, gx_array_rank);
}

/* Reads "column <#> query" as a search of one index. */
static bool
read_operator_on(PlannerInfo *root, IndexOptInfo *index, const GxDescription *description,
				 Call call, Term *term)
{
	const GxClass *class =
		gx_function_is(call.function, gx_text_rank) ? &gx_text_class : &gx_array_class;

	for (int i = 0; i < index->nkeycolumns; i++)
	{
		const GxColumn *column = &description->columns[i];

		if (column->class == class && !column->hashed &&
			match_index_to_operand(call.first, i, index) && gx_is_scan_constant(call.second) &&
			gx_column_serves(root, column, call.second))
		{
			term->part.index = index->indexoid;
			term->part.column = i;
			term->query = call.second;
			return true;
		}
	}
	return false;
}

/* The same on the search's index, or failing that on another that holds the same rows. */
static bool
read_operator(const GxTextSearch *search, Call call, Term *term)
{
	ListCell *cell;

	if (read_operator_on(search->root, search->index, search->description, call, term))
		return true;
	foreach(cell, search->index->rel->indexlist)
	{
		IndexOptInfo *other = lfirst(cell);

		if (other != search->index && gx_is_inverted_index(other) &&
			equal(other->indpred, search->index->indpred) &&
			read_operator_on(search->root, other, gx_planner_describe(other), call, term))
			return true;
	}
	return false;
}

static bool read_term(const GxTextSearch *search, Node *node, Term *term);

/* Reads a product. Two factors would round twice. */
static bool
read_product(const GxTextSearch *search, Call call, Term *term)
{
	bool factor_first = gx_is_scan_constant(call.first);
	Node *factor = factor_first ? call.first : call.second;

	if (term->factor != NULL || !gx_is_scan_constant(factor))
		return false;
	if (exprType(factor) == FLOAT4OID)
		factor = (Node *) makeFuncExpr(F_FLOAT8_FLOAT4, FLOAT8OID, list_make1(factor), InvalidOid,
									   InvalidOid, COERCE_IMPLICIT_CAST);
	term->factor = factor;
	return read_term(search, factor_first ? call.second : call.first, term);
}

static bool
read_term(const GxTextSearch *search, Node *node, Term *term)
{
	Call call = as_call(node);

	if (IsA(node, CoalesceExpr))
	{
		List *args = ((CoalesceExpr *) node)->args;

		if (list_length(args) != 2 || constant_value(lsecond(args)) != 0)
			return false;
		term->part.null_is_zero = true;
		term->zero_varies |= signbit(constant_value(lsecond(args))) ||
							 !is_rank_function(as_call(linitial(args)).function);
		return read_term(search, linitial(args), term);
	}
	switch (call.function)
	{
		case F_FLOAT8UM:
			term->part.negated = !term->part.negated;
			return read_term(search, call.first, term);
		case F_FLOAT8MUL:
		case F_FLOAT48MUL:
		case F_FLOAT84MUL:
			return read_product(search, call, term);
		default:
			return IsA(node, OpExpr) && is_rank_function(call.function) &&
				   read_operator(search, call, term);
	}
}

static bool
add_term(GxTextOrder *order, const Term *term)
{
	Node *one = (Node *) makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8), Float8GetDatum(1),
								   false, FLOAT8PASSBYVAL);
	Node *factor = term->factor != NULL ? term->factor : one;

	/* Worst first is not what the index is for. The scan copes if it happens at run time. */
	if (order->planned.nparts == GX_INV_MAX_PARTS ||
		constant_value(factor) * (term->part.negated ? -1 : 1) < 0)
		return false;
	order->planned.parts[order->planned.nparts++] = term->part;
	order->planned.zero_varies |= term->zero_varies;
	order->queries = lappend(order->queries, term->query);
	order->factors = lappend(order->factors, factor);
	return true;
}

/* Reads a sum in which every addition has a single term on one side. */
static bool
read_sum(const GxTextSearch *search, Node *node, bool negated, GxTextOrder *order)
{
	Call call = as_call(node);
	bool second_negated = negated != (call.function == F_FLOAT8MI);
	Term term = {.part.negated = negated};
	Term second = {.part.negated = second_negated};

	check_stack_depth();
	if (call.function == F_FLOAT8UM)
		return read_sum(search, call.first, !negated, order);
	if (call.function != F_FLOAT8PL && call.function != F_FLOAT8MI)
		return read_term(search, node, &term) && add_term(order, &term);
	if (read_term(search, call.second, &second))
		return read_sum(search, call.first, negated, order) && add_term(order, &second);
	return read_term(search, call.first, &term) &&
		   read_sum(search, call.second, second_negated, order) && add_term(order, &term);
}

bool
gx_is_distance(Node *node)
{
	return IsA(node, FuncExpr) && (gx_function_is(as_call(node).function, gpu_euclidean_distance) ||
								   gx_function_is(as_call(node).function, gpu_cosine_distance));
}

/* Reads the distance between a column of vectors and a constant, which may come in either order. */
static bool
read_distance(const GxTextSearch *search, Call call, GxTextOrder *order)
{
	bool query_first = gx_is_scan_constant(call.first);
	Term term = {.part.index = search->index->indexoid,
				 .part.cosine = gx_function_is(call.function, gpu_cosine_distance),
				 .query = query_first ? call.first : call.second};

	for (; term.part.column < search->index->nkeycolumns; term.part.column++)
		if (search->description->columns[term.part.column].class == &gx_position_class &&
			match_index_to_operand(query_first ? call.second : call.first, term.part.column,
								   search->index))
			return gx_is_scan_constant(term.query) && add_term(order, &term);
	return false;
}

/* The argument of a strict, monotone function of one value, or NULL. Notes if it reverses order. */
static Node *
monotone_argument(Node *node, bool *reversed)
{
	Call call = as_call(node);
	bool constant_first = call.second != call.first && IsA(call.first, Const);
	Node *argument = constant_first ? call.second : call.first;
	Node *constant = constant_first ? call.first : call.second;

	switch (call.function)
	{
		case F_FLOAT8UM:
		case F_FLOAT4UM:
		case F_NUMERIC_UMINUS:
			*reversed = true;
			return argument;
		case F_FLOAT4_FLOAT8:
		case F_NUMERIC_FLOAT8:
			return argument;
		case F_ROUND_NUMERIC_INT4:
		case F_NUMERIC_NUMERIC_INT4:
			return IsA(call.second, Const) ? argument : NULL;
		case F_FLOAT8PL:
		case F_FLOAT8MI:
			*reversed = constant_first && call.function == F_FLOAT8MI;
			return isnan(constant_value(constant)) ? NULL : argument;
		case F_FLOAT8MUL:
		case F_FLOAT8DIV:
			*reversed = constant_value(constant) < 0;
			return isnan(constant_value(constant)) ||
						   (constant_first && call.function == F_FLOAT8DIV)
					   ? NULL
					   : argument;
		default:
			return NULL;
	}
}

/* An expression without the monotone functions at its top. Each reversal flips descending. */
static Node *
strip_monotone(Node *node, bool *descending)
{
	bool reversed = false;
	Node *argument = monotone_argument(node, &reversed);

	if (argument == NULL)
		return node;
	*descending = *descending != reversed;
	return strip_monotone(argument, descending);
}

/* The B-tree operator family of an expression's type. */
static Oid
natural_order(const Node *node)
{
	return lookup_type_cache(exprType(node), TYPECACHE_BTREE_OPFAMILY)->btree_opf;
}

/* Whether a clause compares the score with a constant, and holds for the best rows only. */
static bool
is_threshold(const GxTextOrder *order, Node *clause)
{
	Call call = as_call(clause);
	bool flipped;
	bool descending;
	Node *score;
	int strategy;

	if (!IsA(clause, OpExpr) || call.second == call.first)
		return false;
	flipped = gx_is_scan_constant(call.first);
	score = flipped ? call.second : call.first;
	strategy = get_op_opfamily_strategy(((OpExpr *) clause)->opno, natural_order(score));
	descending = (strategy > BTEqualStrategyNumber) != flipped;
	return strategy != InvalidStrategy && strategy != BTEqualStrategyNumber &&
		   gx_is_scan_constant(flipped ? call.first : call.second) &&
		   equal(strip_monotone(score, &descending), order->score) &&
		   descending == order->planned.descending;
}

List *
gx_score_thresholds(const GxTextOrder *order, List *clauses)
{
	List *thresholds = NIL;
	ListCell *cell;

	foreach(cell, clauses)
		if (is_threshold(order, lfirst(cell)))
			thresholds = lappend(thresholds, lfirst(cell));
	return thresholds;
}

/* Reads a distance, or a sum with some part on the search's own index. Returns NULL for anything
 * else. */
static GxTextOrder *
read_score(const GxTextSearch *search, Node *node, bool descending)
{
	GxTextOrder order = {.planned.descending = descending, .score = (Expr *) node};

	if (gx_is_distance(node)
			? descending || !read_distance(search, as_call(node), &order)
			: exprType(node) != FLOAT8OID || !read_sum(search, node, descending, &order))
		return NULL;
	for (int i = 0; i < order.planned.nparts; i++)
		if (order.planned.parts[i].index == search->index->indexoid)
			return memcpy(palloc(sizeof(order)), &order, sizeof(order));
	return NULL;
}

typedef struct ScoreSearch
{
	const GxTextSearch *search;
	GxTextOrder *found;
} ScoreSearch;

static bool
find_score(Node *node, void *context)
{
	ScoreSearch *state = context;

	if (node == NULL || IsA(node, PlaceHolderVar))
		return false;
	if (IsA(node, OpExpr) && ((OpExpr *) node)->opresulttype == FLOAT8OID)
		state->found = read_score(state->search, node, false);
	if (state->found != NULL && !gx_order_spans_indexes(&state->found->planned))
		return true;
	state->found = NULL;
	return expression_tree_walker(node, find_score, state);
}

GxTextOrder *
gx_find_score(const GxTextSearch *search, List *expressions)
{
	ScoreSearch state = {search, NULL};

	(void) find_score((Node *) expressions, &state);
	return state.found;
}

static GxTextOrder *
read_sort_expression(const GxTextSearch *search, Node *node, const PathKey *key)
{
	GxTextOrder *order;
#if PG_VERSION_NUM >= 180000
	bool descending = key->pk_cmptype == COMPARE_GT;
#else
	bool descending = key->pk_strategy == BTGreaterStrategyNumber;
#endif

	if (IsA(node, Var) || key->pk_opfamily != natural_order(node))
		return NULL;
	node = strip_monotone(node, &descending);
	order = read_score(search, node, descending);
	if (order != NULL)
		order->planned.nulls_first = key->pk_nulls_first;
	return order;
}

/* The members of an equivalence class, with those for a partition. */
static List *
class_members(EquivalenceClass *class, Relids relids)
{
#if PG_VERSION_NUM >= 180000
	EquivalenceMemberIterator iterator;
	EquivalenceMember *member;
	List *members = NIL;

	setup_eclass_member_iterator(&iterator, class, relids);
	while ((member = eclass_member_iterator_next(&iterator)) != NULL)
		members = lappend(members, member);
	return members;
#else
	return class->ec_members;
#endif
}

GxTextOrder *
gx_text_order(const GxTextSearch *search)
{
	List *keys = search->root->query_pathkeys;
	const PathKey *key = keys != NIL ? linitial(keys) : NULL;
	Relids relids = search->index->rel->relids;
	List *members = key != NULL ? class_members(key->pk_eclass, relids) : NIL;
	ListCell *cell;

	foreach(cell, members)
	{
		const EquivalenceMember *member = lfirst(cell);
		GxTextOrder *order = bms_equal(member->em_relids, relids)
								 ? read_sort_expression(search, (Node *) member->em_expr, key)
								 : NULL;

		if (order != NULL)
			return order;
	}
	return NULL;
}

/* Turns each <#> into a call of its function, which is equal() to nothing in the scan's tuple. */
static Node *
operators_to_calls(Node *node, void *context)
{
	const OpExpr *call = (OpExpr *) node;

	if (node == NULL)
		return NULL;
	if (!IsA(node, OpExpr) || !is_rank_function(call->opfuncid))
		return expression_tree_mutator(node, operators_to_calls, context);
	return (Node *) makeFuncExpr(call->opfuncid, FLOAT8OID, copyObject(call->args), InvalidOid,
								 call->inputcollid, COERCE_EXPLICIT_CALL);
}

Expr *
gx_score_from_row(Expr *score)
{
	FuncExpr *mirrored;

	if (!gx_is_distance((Node *) score))
		return (Expr *) operators_to_calls((Node *) score, NULL);
	mirrored = copyObject((FuncExpr *) score);
	mirrored->args = list_make2(lsecond(mirrored->args), linitial(mirrored->args));
	return &mirrored->xpr;
}
