/*
 * values.c
 *	  Turns a part of a policy that reads one column, such as is_member(team), into a list of
 *values.
 *
 * PostgreSQL groups the column, and an index that can do so tests the policy once for each group.
 * The query has the whole policy, so the part meets no value from which the rest would shield it,
 * nor one of a dead row. Only the rows that pass thanks to the part count, so the list tells
 *nothing of hidden ones.
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "store/policy/query.h"

/* Each query of a batch repeats the list, whereas they share a mask. */
#define MAX_VALUES 5000

typedef struct Listing
{
	const Node *part;
	Node *test; /* NULL if the part cannot be listed */
} Listing;

typedef struct Values
{
	ArrayBuildState *array;
	bool has_null;
} Values;

Node *
gx_policy_replace(Node *condition, const Node *part, Node *replacement)
{
	List *operands = NIL;
	ListCell *cell;

	check_stack_depth();
	if (condition == part)
		return replacement;
	if (!is_andclause(condition) && !is_orclause(condition))
		return condition;
	foreach(cell, ((BoolExpr *) condition)->args)
		operands = lappend(operands, gx_policy_replace(lfirst(cell), part, replacement));

	/* Parts are known by their addresses, so the others must keep theirs. */
	if (equal(operands, ((BoolExpr *) condition)->args))
		return condition;
	return (Node *) makeBoolExpr(((BoolExpr *) condition)->boolop, operands, -1);
}

/* "SELECT column ... WHERE policy AND (policy without the part) IS NOT TRUE GROUP BY 1 ORDER BY 1"
 */
static Query *
select_values(const GxPolicy *policy, const Node *part, Var *column, const TypeCacheEntry *type)
{
	Query *query = gx_policy_query(policy);
	TargetEntry *target = makeTargetEntry((Expr *) column, 1, NULL, false);
	SortGroupClause *key = makeNode(SortGroupClause);
	BooleanTest *needs_part = makeNode(BooleanTest);

	key->tleSortGroupRef = target->ressortgroupref = 1;
	key->eqop = type->eq_opr;
	key->sortop = type->lt_opr;
	key->hashable = op_hashjoinable(type->eq_opr, type->type_id);
	query->targetList = list_make1(target);
	query->groupClause = list_make1(key);

	/* In order, the same values make the same request, whose counts are remembered. */
	query->sortClause = copyObject(query->groupClause);
	needs_part->booltesttype = IS_NOT_TRUE;
	needs_part->arg = (Expr *) gx_policy_replace((Node *) make_ands_explicit(policy->conditions),
												 part, makeBoolConst(false, false));
	query->jointree->quals = make_and_qual(query->jointree->quals, (Node *) copyObject(needs_part));
	return query;
}

static void
take_value(TupleTableSlot *row, void *arg)
{
	Values *values = arg;

	values->has_null |= row->tts_isnull[0];
	if (!row->tts_isnull[0] && values->array->nelems <= MAX_VALUES)
		accumArrayResult(values->array, row->tts_values[0], false, values->array->element_type,
						 CurrentMemoryContext);
}

/* "column = ANY (values)", perhaps with "OR column IS NULL". */
static Node *
make_test(const Values *values, Var *column, Oid equality)
{
	ScalarArrayOpExpr *any = makeNode(ScalarArrayOpExpr);
	NullTest *null = makeNode(NullTest);

	any->opno = equality;
	any->useOr = true;
	any->inputcollid = column->varcollid;
	any->args = list_make2(
		column, makeConst(get_array_type(values->array->element_type), -1, column->varcollid, -1,
						  makeArrayResult(values->array, CurrentMemoryContext), false, false));
	null->arg = (Expr *) column;
	null->nulltesttype = IS_NULL;
	return values->has_null ? (Node *) make_orclause(list_make2(any, null)) : (Node *) any;
}

static Node *
list_values(const GxPolicy *policy, const Node *part, Var *column)
{
	const TypeCacheEntry *type =
		lookup_type_cache(getBaseType(column->vartype), TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR);
	Values values = {initArrayResult(type->type_id, CurrentMemoryContext, false)};
	PlannedStmt *plan;

	if (!OidIsValid(type->lt_opr) || !OidIsValid(get_array_type(type->type_id)))
		return NULL;
	plan = gx_plan_query(select_values(policy, part, copyObject(column), type), 0);

	/* Any other plan reads the rows, as the query for a mask would. */
	if (!IsA(IsA(plan->planTree, Sort) ? outerPlan(plan->planTree) : plan->planTree, CustomScan))
		return NULL;
	gx_policy_run(policy, NULL, &plan, NULL,
				  (GxRowReceiver){.context = policy->context, take_value, &values});
	return values.array->nelems <= MAX_VALUES ? make_test(&values, column, type->eq_opr) : NULL;
}

/* The indexes of all partitions ask for the same. */
Node *
gx_policy_by_values(GxPolicy *policy, const Node *part, const Var *column)
{
	BufferUsage before = pgBufferUsage;
	MemoryContext caller;
	Listing *listing;
	ListCell *cell;

	foreach(cell, policy->listings)
		if (((Listing *) lfirst(cell))->part == part)
			return ((Listing *) lfirst(cell))->test;
	caller = MemoryContextSwitchTo(policy->context);
	listing = palloc(sizeof(Listing));
	*listing = (Listing){part, list_values(policy, part,
										   makeVar(1, column->varattno, column->vartype,
												   column->vartypmod, column->varcollid, 0))};
	policy->listings = lappend(policy->listings, listing);
	MemoryContextSwitchTo(caller);
	pgBufferUsage = before;
	return listing->test;
}
