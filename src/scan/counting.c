/*
 * counting.c
 *	  Finds the queries that need less than every row: only counts, or only the distinct ones.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "scan/counting.h"
#include "scan/scan.h"

/* Whether an expression is count(*), or a count of a constant such as count(1). */
static bool
counts_rows(const Node *node)
{
	const Aggref *call = (const Aggref *) node;
	const Node *argument;

	if (!IsA(node, Aggref) || call->aggfilter != NULL || call->aggdistinct != NIL ||
		call->aggorder != NIL)
		return false;
	Assert(call->agglevelsup == 0); /* those of outer queries are parameters by now */
	if (call->aggfnoid != F_COUNT_ANY)
		return call->aggfnoid == F_COUNT_;
	argument = (Node *) linitial_node(TargetEntry, call->args)->expr;
	return IsA(argument, Const) && !((const Const *) argument)->constisnull;
}

Node *
gx_lone_count(PlannerInfo *root, const RelOptInfo *grouped, Node *having, List **keys)
{
	const Query *query = root->parse;
	List *needed = list_make2(grouped->reltarget->exprs, having);
	Node *count = NULL;
	ListCell *cell;

	if (query->groupingSets != NIL || list_length(query->groupClause) > 1)
		return NULL;
	*keys = get_sortgrouplist_exprs(query->groupClause, root->processed_tlist);
	if (*keys != NIL && !IsA(linitial(*keys), Var))
		return NULL;
	foreach(cell,
			pull_var_clause((Node *) needed, PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS))
		if (counts_rows(lfirst(cell)) && (count == NULL || equal(count, lfirst(cell))))
			count = lfirst(cell);
		else if (!list_member(*keys, lfirst(cell)))
			return NULL;
	return count;
}

/* Whether an aggregate has DISTINCT, or picks the first value in some order as min and max do. */
static bool
aggregate_ignores_repeats(const Aggref *call)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(call->aggfnoid));
	bool picks;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", call->aggfnoid);
	picks = OidIsValid(((Form_pg_aggregate) GETSTRUCT(tuple))->aggsortop);
	ReleaseSysCache(tuple);
	return picks || call->aggdistinct != NIL;
}

/* Whether a query level's result would be the same if its FROM clause repeated no row. */
static bool
level_ignores_repeats(const PlannerInfo *root)
{
	const Query *query = root->parse;
	ListCell *cell;

	if (!query->hasAggs && query->groupClause == NIL)
		return query->distinctClause != NIL && !query->hasWindowFuncs;
	foreach(cell, pull_var_clause((Node *) list_make2(root->processed_tlist, query->havingQual),
								  PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
									  PVC_RECURSE_PLACEHOLDERS))
		if (IsA(lfirst(cell), Aggref) && !aggregate_ignores_repeats(lfirst(cell)))
			return false;
	return true;
}

/* Whether a relation lies within an EXISTS, an IN or a NOT EXISTS. */
static bool
is_only_tested(const PlannerInfo *root, const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, root->join_info_list)
	{
		const SpecialJoinInfo *join = lfirst(cell);

		if ((join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI) &&
			bms_is_subset(rel->relids, join->syn_righthand))
			return true;
	}
	return false;
}

bool
gx_ignores_repeats(const PlannerInfo *root, const RelOptInfo *rel)
{
	return (is_only_tested(root, rel) || level_ignores_repeats(root)) &&
		   !gx_may_be_volatile(root, (Node *) root->parse);
}
