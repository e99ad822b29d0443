/*
 * best.c
 *	  Finds the queries that need only the first rows of a function in one column's order.
 *
 * The scan then leaves most of the others out. It keeps all that tie with a wanted one, and the
 * plan above it sorts, limits or aggregates as before.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "optimizer/optimizer.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "graph/algorithm/call.h"
#include "scan/scan.h"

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
	return list_make3_int(rows, column->varattno - 1, sort_operator == type->gt_opr);
}

/* limit_tuples is only an estimate unless the clauses are constants. */
static List *
best_for_limit(PlannerInfo *root, const RelOptInfo *rel)
{
	const Query *query = root->parse;
	SortGroupClause *first;

	if (root->limit_tuples < 1 || root->limit_tuples > PG_INT32_MAX || query->sortClause == NIL ||
		query->limitCount == NULL || !IsA(query->limitCount, Const) ||
		(query->limitOffset != NULL && !IsA(query->limitOffset, Const)))
		return NIL;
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

List *
gx_algorithm_best(PlannerInfo *root, const RelOptInfo *rel)
{
	if (rel->reloptkind != RELOPT_BASEREL || bms_membership(root->all_baserels) != BMS_SINGLETON ||
		rel->baserestrictinfo != NIL || gx_may_be_volatile(root, (Node *) root->parse))
		return NIL;
	return root->parse->hasAggs ? best_for_aggregate(root, rel) : best_for_limit(root, rel);
}
