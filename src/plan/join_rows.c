/*
 * join_rows.c
 *	  Offers a pattern's rows, in the way that makes the engine list the least.
 *
 * If the query reads only one id of the join, the engine counts the matches of each id and lists
 * none. The scan then repeats each id, or gives it once if the query cannot tell the difference.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/syscache.h"

#include "plan/join_pattern.h"

double
gx_join_rows_wanted(const PlannerInfo *root, const RelOptInfo *rel)
{
	if (root->limit_tuples <= 0 || root->parse->sortClause != NIL ||
		!bms_is_subset(root->all_baserels, rel->relids))
		return 0;
	return Min(root->limit_tuples, INT_MAX);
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

void
gx_join_offer_rows(PlannerInfo *root, RelOptInfo *rel, GxJoinPattern *pattern, double work)
{
	GxJoinSpec *spec = &pattern->spec;
	bool one_id = spec->ncolumns == 1 && OidIsValid(spec->columns[0].type) && spec->nchecks == 0;

	spec->rows_wanted = (uint32) gx_join_rows_wanted(root, rel);
	spec->distinct = (is_only_tested(root, rel) || level_ignores_repeats(root)) &&
					 !contain_volatile_functions((Node *) root->parse);

	/* A listing gives its first rows sooner, and from bound vertices it may be a walk. */
	spec->action = GX_GRAPH_LIST;
	if (!one_id || gx_join_is_bound(spec) || rel->consider_startup)
		add_path(rel, &gx_join_path(root, rel, pattern, NIL, work, rel->rows)->path);
	spec->action = GX_GRAPH_COUNT_GROUPS;
	spec->rows_wanted = 0;
	if (one_id)
		add_path(rel, &gx_join_path(root, rel, pattern, NIL, work, rel->rows)->path);
}
