/*
 * order.c
 *	  Recognises the sort keys that a gpu index can deliver: monotone functions of its scores.
 */
#include "postgres.h"

#include <math.h>

#include "access/stratnum.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "inverted/plan/path.h"

/* The argument of a strict, monotone function of one value, or NULL. Notes if it reverses order. */
static Node *
monotone_argument(Node *node, bool *reversed)
{
	GxOperation call = gx_as_operation(node);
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
			return isnan(gx_constant_value(constant)) ? NULL : argument;
		case F_FLOAT8MUL:
		case F_FLOAT8DIV:
			/* Zero times an infinite distance is NaN. */
			*reversed = gx_constant_value(constant) < 0;
			return !(fabs(gx_constant_value(constant)) > 0) ||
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
	GxOperation call = gx_as_operation(clause);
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

static GxTextOrder *
read_sort_expression(const GxTextSearch *search, Node *node, const PathKey *key)
{
	GxTextOrder *order;
	bool descending = gx_pathkey_descends(key);

	if (IsA(node, Var) || key->pk_opfamily != natural_order(node))
		return NULL;
	node = strip_monotone(node, &descending);
	order = (exprType(node) == FLOAT4OID ? gx_read_similarity : gx_read_score)(search, node,
																			   descending);
	if (order == NULL)
		return NULL;
	order->planned.nulls_first = key->pk_nulls_first;
	order->planned.nan_first = gx_pathkey_descends(key);
	return order;
}

GxTextOrder *
gx_text_order(const GxTextSearch *search)
{
	List *keys = search->root->query_pathkeys;
	const PathKey *key = keys != NIL ? linitial(keys) : NULL;
	Relids relids = search->index->rel->relids;
	List *members = key != NULL ? gx_class_members(key->pk_eclass, relids) : NIL;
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
