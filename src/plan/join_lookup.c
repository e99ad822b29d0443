/*
 * join_lookup.c
 *	  Offers a pattern of one edge in place of a sequential scan for some vertices' edges.
 */
#include "postgres.h"

#include "optimizer/paths.h"

#include "plan/join_pattern.h"

static set_rel_pathlist_hook_type next_rel_hook;

bool
gx_join_may_be_pinned(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		const RestrictInfo *clause = lfirst(cell);

		if (clause->mergeopfamilies != NIL || IsA(clause->clause, ScalarArrayOpExpr))
			return true;
	}
	return false;
}

/* A B-tree does as well where there is one. WHERE CURRENT OF needs a cursor to scan the table. */
static bool
would_scan_all(const PlannerInfo *root, const RelOptInfo *rel)
{
	const Path *cheapest = rel->pathlist != NIL ? linitial(rel->pathlist) : NULL;
	bool cursor = root->tuple_fraction > 0 && root->tuple_fraction < 1;

	return cheapest != NULL && cheapest->pathtype == T_SeqScan && cheapest->param_info == NULL &&
		   cheapest->total_cost > gx_join_least_walk_cost(1) && !cursor;
}

static void
plan_table(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
	GxJoinPattern *pattern;

	if (next_rel_hook != NULL)
		next_rel_hook(root, rel, index, entry);
	if (!gx_join_may_be_pinned(rel) || entry->inh || !gx_join_rel_indexed(root, rel) ||
		!gx_join_is_allowed(root) || !would_scan_all(root, rel))
		return;
	pattern = palloc0(sizeof(GxJoinPattern));
	pattern->members[pattern->spec.ntables++].rel = rel;
	pattern->scans = GX_SCAN_FOR_NOTHING;
	if (gx_join_pattern_build(root, pattern, rel->reltarget->exprs) &&
		gx_join_is_bound(&pattern->spec))
		gx_join_offer_rows(root, rel, pattern, 0);
}

void
gx_join_lookup_init(void)
{
	next_rel_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = plan_table;
}
