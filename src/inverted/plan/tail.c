/*
 * tail.c
 *	  Finds an ordinary path to the rows that a ranking leaves tied at 0.
 *
 * They are most of the table, and the index lists them in no useful order. A B-tree on the
 * tie-break gives the first few at once, and an index on the other quals gives those that pass.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"

#include "inverted/plan/path.h"

/* The cheapest path so far. */
typedef struct Choice
{
	Path *path;
	Cost cost;
	bool ordered;
} Choice;

/* The ctid, and then the columns that a sort may need. */
static PathTarget *
tail_target(const RelOptInfo *rel)
{
	PathTarget *target = create_empty_pathtarget();
	Var *ctid =
		makeVar((int) rel->relid, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0);

	add_column_to_pathtarget(target, (Expr *) ctid, 0);
	add_new_columns_to_pathtarget(target, rel->reltarget->exprs);
	target->width = rel->reltarget->width;
	return target;
}

/* Considers a scan of an index whose order is that of some keys, or starts as theirs does. */
static void
consider_order(PlannerInfo *root, IndexOptInfo *index, ScanDirection direction, List *keys,
			   double limit, Choice *choice)
{
	List *order = build_index_pathkeys(root, index, direction);
	int presorted;
	bool sorted = pathkeys_count_contained_in(keys, order, &presorted);
	Path *path;
	Cost cost;

	if (presorted == 0 || (!sorted && !enable_incremental_sort))
		return;
	path = &create_index_path(root, index, NIL, NIL, NIL, order, direction, false, NULL, 1, false)
				->path;
	path->pathtarget = tail_target(index->rel);
	if (!sorted)
		path =
			(Path *) create_incremental_sort_path(root, index->rel, path, keys, presorted, limit);
	cost =
		path->startup_cost + (path->total_cost - path->startup_cost) * Min(limit / path->rows, 1);
	if (cost < choice->cost)
		*choice = (Choice){path, cost, true};
}

/* Considers a path of the table's own. It is copied, because add_path may yet free it. */
static void
consider_filter(const GxTextSearch *search, const Path *path, Choice *choice)
{
	size_t size = IsA(path, IndexPath) ? sizeof(IndexPath) : sizeof(BitmapHeapPath);

	if ((path->pathtype != T_IndexScan && !IsA(path, BitmapHeapPath)) || path->param_info != NULL ||
		path->total_cost >= choice->cost || gx_scans_same_rows(search, path))
		return;
	*choice = (Choice){memcpy(palloc(size), path, size), path->total_cost, false};
	choice->path->pathtarget = tail_target(path->parent);
}

/* The query's sort keys after the score, if a scan of the table can compute them all; else NIL. */
static List *
tie_break(PlannerInfo *root, RelOptInfo *rel)
{
	List *keys = list_copy_tail(root->query_pathkeys, 1);
	ListCell *cell;

	foreach(cell, keys)
		if (!relation_can_be_sorted_early(root, rel, lfirst_node(PathKey, cell)->pk_eclass, false))
			return NIL;
	return keys;
}

Path *
gx_tail_path(const GxTextSearch *search, double limit, Cost cost, bool *ordered)
{
	RelOptInfo *rel = search->index->rel;
	List *keys = tie_break(search->root, rel);
	Choice choice = {.cost = cost};
	ListCell *cell;

	foreach(cell, limit > 0 && keys != NIL ? rel->indexlist : NIL)
	{
		IndexOptInfo *index = lfirst(cell);

		if (index->sortopfamily == NULL || !index->amhasgettuple || !index->amoptionalkey ||
			(index->indpred != NIL && !index->predOK))
			continue;
		consider_order(search->root, index, ForwardScanDirection, keys, limit, &choice);
		consider_order(search->root, index, BackwardScanDirection, keys, limit, &choice);
	}
	foreach(cell, search->residual != NIL ? rel->pathlist : NIL)
		consider_filter(search, lfirst(cell), &choice);
	*ordered = choice.ordered;
	return choice.path;
}
