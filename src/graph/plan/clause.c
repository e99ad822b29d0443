/*
 * clause.c
 *	  Recognizes the clauses that the keys of ids and labels can evaluate.
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "graph/value.h"
#include "graph/plan/clause.h"
#include "planner.h"

Var *
gx_operand_column(Node *operand)
{
	operand = gx_strip_relabels(operand);
	return IsA(operand, Var) && ((Var *) operand)->varattno > 0 ? (Var *) operand : NULL;
}

int
gx_default_strategy(Oid comparison, Oid type)
{
	Oid family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	int strategy = get_op_opfamily_strategy(comparison, family);

	if (strategy == 0 &&
		get_op_opfamily_strategy(get_negator(comparison), family) == BTEqualStrategyNumber)
		return GX_NOT_EQUAL;
	return strategy;
}

/* Keys are equal when their values are, but only those of integers are in order. */
static int
key_strategy(Oid comparison, Oid collation, Oid *types)
{
	GxValueKind kind;
	int strategy;

	op_input_types(comparison, &types[0], &types[1]);
	kind = gx_value_kind(types[0]);
	if (kind == GX_VALUE_NONE || kind != gx_value_kind(types[1]) ||
		(kind == GX_VALUE_TEXT &&
		 (!OidIsValid(collation) || !get_collation_isdeterministic(collation))))
		return 0;
	strategy = gx_default_strategy(comparison, types[0]);
	return kind == GX_VALUE_INTEGER || strategy == BTEqualStrategyNumber || strategy == GX_NOT_EQUAL
			   ? strategy
			   : 0;
}

GxKeyTest
gx_key_test(const RestrictInfo *clause)
{
	const OpExpr *call = (const OpExpr *) clause->clause;
	const ScalarArrayOpExpr *any = (const ScalarArrayOpExpr *) clause->clause;
	GxKeyTest test = {0};

	if (IsA(call, OpExpr) && list_length(call->args) == 2)
	{
		test = (GxKeyTest){.operands = {linitial(call->args), lsecond(call->args)}};
		test.strategy = key_strategy(call->opno, call->inputcollid, test.types);
	}
	else if (IsA(any, ScalarArrayOpExpr) && any->useOr)
	{
		test = (GxKeyTest){.array = true, .operands = {linitial(any->args), lsecond(any->args)}};
		test.strategy = key_strategy(any->opno, any->inputcollid, test.types);
	}
	return test;
}

int
gx_pinned_side(const GxKeyTest *test)
{
	for (int side = 0; side <= !test->array && test->strategy == BTEqualStrategyNumber; side++)
	{
		Node *values = test->operands[!side];

		if (gx_operand_column(test->operands[side]) != NULL && !contain_var_clause(values) &&
			!contain_subplans(values) && !contain_volatile_functions(values))
			return side;
	}
	return -1;
}
