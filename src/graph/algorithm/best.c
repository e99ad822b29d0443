/*
 * best.c
 *	  Finds the queries that need only the first rows of a function: so many, or up to some value.
 *
 * The scan then leaves most of the others out. It keeps all that tie with a wanted one, and the
 * plan above it filters, sorts, limits or aggregates as before.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "core/columns/interval.h"
#include "graph/algorithm/call.h"
#include "graph/plan/clause.h"
#include "scan/scan.h"

static List *
make_best(int rows, int column, bool descending, int64 bound)
{
	return list_make4(makeInteger(rows), makeInteger(column), makeBoolean(descending),
					  makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(bound), false,
								FLOAT8PASSBYVAL));
}

static List *
first_rows(const RelOptInfo *rel, int rows, const Node *key, Oid sort_operator)
{
	const Var *column = (const Var *) key;
	const TypeCacheEntry *type;

	if (!IsA(column, Var) || column->varno != (int) rel->relid || column->varlevelsup != 0 ||
		column->varattno <= 0 || !OidIsValid(sort_operator))
		return NIL;
	type = lookup_type_cache(column->vartype, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	if (sort_operator != type->lt_opr && sort_operator != type->gt_opr)
		return NIL;
	return make_best(rows, column->varattno - 1, sort_operator == type->gt_opr, 0);
}

/* limit_tuples is only an estimate unless the clauses are constants. */
static List *
best_for_limit(PlannerInfo *root, const RelOptInfo *rel)
{
	const Query *query = root->parse;
	SortGroupClause *first;

	if (root->limit_tuples < 1 || root->limit_tuples > PG_INT32_MAX || query->limitCount == NULL ||
		!IsA(query->limitCount, Const) ||
		(query->limitOffset != NULL && !IsA(query->limitOffset, Const)))
		return NIL;
	if (query->sortClause == NIL)
		return make_best((int) root->limit_tuples, -1, false, 0);
	first = linitial(query->sortClause);
	return first_rows(rel, (int) root->limit_tuples,
					  get_sortgroupclause_expr(first, root->processed_tlist), first->sortop);
}

/* For a query whose only aggregate is the min or the max of a column. */
static List *
best_for_aggregate(PlannerInfo *root, const RelOptInfo *rel)
{
	const Query *query = root->parse;
	List *calls = pull_var_clause((Node *) list_make2(root->processed_tlist, query->havingQual),
								  PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
									  PVC_RECURSE_PLACEHOLDERS);
	const Aggref *call = list_length(calls) == 1 ? linitial(calls) : NULL;
	HeapTuple tuple;
	Oid sort_operator;

	if (query->groupClause != NIL || query->groupingSets != NIL || call == NULL ||
		!IsA(call, Aggref) || call->aggfilter != NULL || list_length(call->args) != 1)
		return NIL;
	tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->aggfnoid));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", call->aggfnoid);
	sort_operator = ((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop;
	ReleaseSysCache(tuple);
	return first_rows(rel, 1, (Node *) linitial_node(TargetEntry, call->args)->expr, sort_operator);
}

/* For a condition that a column is below or above a constant, as an integer or an ordinal. */
static List *
best_for_bound(const RelOptInfo *rel, const Expr *clause)
{
	const OpExpr *test = (const OpExpr *) clause;
	const Var *column;
	const Const *value;
	bool flipped;
	int strategy;
	int64 bound;

	if (!IsA(test, OpExpr) || list_length(test->args) != 2)
		return NIL;
	flipped = IsA(linitial(test->args), Const);
	column = list_nth(test->args, flipped);
	value = list_nth(test->args, !flipped);
	if (!IsA(column, Var) || column->varno != (int) rel->relid || column->varattno <= 0 ||
		!IsA(value, Const) || value->constisnull || value->consttype != column->vartype ||
		(column->vartype != INT4OID && column->vartype != FLOAT8OID))
		return NIL;
	strategy = gx_default_strategy(test->opno, column->vartype);
	if (strategy == 0 || strategy == GX_NOT_EQUAL)
		return NIL;
	strategy = flipped ? BTMaxStrategyNumber + 1 - strategy : strategy;
	bound = column->vartype == INT4OID ? DatumGetInt32(value->constvalue)
									   : gx_float8_ordinal(DatumGetFloat8(value->constvalue));
	bound += (strategy == BTGreaterStrategyNumber) - (strategy == BTLessStrategyNumber);
	return make_best(0, column->varattno - 1, strategy > BTEqualStrategyNumber, Max(bound, 0));
}

List *
gx_algorithm_best(PlannerInfo *root, const RelOptInfo *rel)
{
	List *best = NIL;
	ListCell *cell;

	if (rel->reloptkind != RELOPT_BASEREL || gx_may_be_volatile(root, (Node *) root->parse))
		return NIL;
	if (rel->baserestrictinfo == NIL && bms_membership(root->all_baserels) == BMS_SINGLETON)
		return list_make1(root->parse->hasAggs ? best_for_aggregate(root, rel)
											   : best_for_limit(root, rel));
	foreach(cell, rel->baserestrictinfo)
		best = lappend(best, best_for_bound(rel, lfirst_node(RestrictInfo, cell)->clause));
	return best;
}

/* An equality is only taken as a bound, and a bound outside these may have been moved. */
bool
gx_algorithm_best_is_exact(const RelOptInfo *rel, const RangeTblFunction *function,
						   const List *choices)
{
	const OpExpr *test;
	int64 bound;
	int column;

	if (list_length(rel->baserestrictinfo) != 1 || choices == NIL || linitial(choices) == NIL)
		return false;
	test = castNode(OpExpr, linitial_node(RestrictInfo, rel->baserestrictinfo)->clause);
	bound = DatumGetInt64(list_nth_node(Const, linitial(choices), GX_BEST_BOUND)->constvalue);
	column = intVal(list_nth(linitial(choices), GX_BEST_COLUMN));
	return gx_algorithm_field(function, (AttrNumber) (column + 1)) == GX_FIELD_MEASURE &&
		   bound > 0 && bound < GX_FLOAT8_INFINITY &&
		   gx_default_strategy(test->opno, FLOAT8OID) != BTEqualStrategyNumber;
}
