/*
 * path.c
 *	  Makes a path of a pattern, with the scans that it needs, and turns that path into a plan.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "graph/plan/path.h"
#include "scan/scan.h"

static const GxScanMethods path_methods = {
	{.CustomName = "GpuJoin", .PlanCustomPath = gx_scan_assemble}, &gx_join_scan_methods};

/* The cheapest of some paths that reads the heap, and so knows each row's TID. */
static Path *
cheapest_heap_scan(List *paths)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		Path *path = lfirst(cell);

		if (path->param_info == NULL &&
			(path->pathtype == T_SeqScan || path->pathtype == T_IndexScan ||
			 path->pathtype == T_BitmapHeapScan || path->pathtype == T_TidScan ||
			 path->pathtype == T_TidRangeScan))
			return path;
	}
	return NULL;
}

static PathTarget *
tid_target(PlannerInfo *root, const RelOptInfo *rel)
{
	PathTarget *target = create_empty_pathtarget();

	add_column_to_pathtarget(target,
							 (Expr *) makeVar((int) rel->relid, SelfItemPointerAttributeNumber,
											  TIDOID, -1, InvalidOid, 0),
							 0);
	return set_pathtarget_cost_width(root, target);
}

Path *
gx_join_scan_path(PlannerInfo *root, RelOptInfo *rel, PathTarget *target)
{
	Path *serial = cheapest_heap_scan(rel->pathlist);
	Path *partial = cheapest_heap_scan(rel->partial_pathlist);

	if (serial == NULL)
		serial = create_seqscan_path(root, rel, NULL, 0);
	serial = (Path *) create_projection_path(root, rel, serial, target);
	if (partial == NULL || !is_parallel_safe(root, (Node *) target->exprs))
		return serial;
	partial = (Path *) create_projection_path(root, rel, partial, target);
	partial = (Path *) create_gather_path(root, rel, partial, target, NULL, &rel->rows);
	return partial->total_cost < serial->total_cost ? partial : serial;
}

/* Lists each relation's indexes, and gives the path a scan of each leaf that needs one. */
static void
add_relations(PlannerInfo *root, CustomPath *path, const GxJoinPattern *pattern, List **indexes,
			  List **scans)
{
	for (int i = 0; i < pattern->spec.ntables; i++)
	{
		int relation = pattern->spec.tables[i].relation;
		List *oids = NIL;
		ListCell *cell;

		if (relation < list_length(*indexes))
			continue;
		Assert(relation == list_length(*indexes));
		*scans = lappend_int(*scans,
							 pattern->spec.tables[i].masked ? list_length(path->custom_paths) : -1);
		foreach(cell, pattern->members[i].leaves)
		{
			const GxJoinLeaf *leaf = lfirst(cell);

			oids = lappend_oid(oids, leaf->index->indexoid);
			if (pattern->spec.tables[i].masked)
				path->custom_paths =
					lappend(path->custom_paths,
							gx_join_scan_path(root, leaf->rel, tid_target(root, leaf->rel)));
		}
		*indexes = lappend(*indexes, oids);
	}
}

static List *
fetched_columns(const GxJoinPattern *pattern)
{
	List *columns = NIL;

	for (int i = 0; i < pattern->spec.ncolumns; i++)
	{
		const GxJoinColumn *column = &pattern->spec.columns[i];
		const Var *var = list_nth(pattern->columns, i);
		List *leaves = OidIsValid(column->type) ? NIL : pattern->members[column->subject].leaves;
		List *numbers = NIL;
		ListCell *cell;

		foreach(cell, leaves)
			numbers = lappend_int(numbers, gx_join_leaf_column(lfirst(cell), var->varattno));
		columns = lappend(columns, numbers);
	}
	return columns;
}

static char *
column_name(const RangeTblEntry *table, const char *column)
{
	return psprintf("%s.%s", table->eref->aliasname, column);
}

/* Names each vertex after the first column that it stands for, and then each table. */
static List *
names_of(PlannerInfo *root, const GxJoinPattern *pattern)
{
	char *names[GX_PATTERN_MAX_VERTICES] = {0};
	const GxJoinSpec *spec = &pattern->spec;
	List *list = NIL;

	for (int end = 0; end < 2 * spec->ntables; end++)
	{
		const GxJoinMember *member = &pattern->members[end / 2];
		RangeTblEntry *entry = planner_rt_fetch(member->rel->relid, root);
		int vertex = spec->tables[end / 2].vertex[end % 2];
		AttrNumber column = member->keys[end % 2];

		if (vertex != GX_ANY_VERTEX && names[vertex] == NULL)
			names[vertex] = column == 0 ? psprintf("#%d", vertex + 1)
										: column_name(entry, get_rte_attribute_name(entry, column));
	}
	for (int i = 0; i < spec->nvertices; i++)
		list = lappend(list, makeString(names[i]));
	for (int i = 0; i < spec->ntables; i++)
		list = lappend(
			list,
			makeString(planner_rt_fetch(pattern->members[i].rel->relid, root)->eref->aliasname));
	return list;
}

CustomPath *
gx_join_path(PlannerInfo *root, RelOptInfo *rel, const GxJoinPattern *pattern, List *aggregates,
			 double work, double matches)
{
	CustomPath *path = gx_scan_path(root, rel, &path_methods.path);
	List *indexes = NIL;
	List *scans = NIL;
	List *items;

	add_relations(root, path, pattern, &indexes, &scans);
	gx_join_cost(root, path, pattern, work, matches);
	items = list_make5(gx_scan_pack(&pattern->spec, sizeof(GxJoinSpec)), indexes, scans,
					   fetched_columns(pattern), names_of(root, pattern));
	path->custom_private = gx_scan_parts(
		list_concat_copy(pattern->columns, aggregates), items,
		list_concat_copy(pattern->constants, extract_actual_clauses(pattern->checks, false)),
		pattern->quals);
	return path;
}

bool
gx_join_is_pattern_path(const Path *path)
{
	ListCell *cell;

	if (IsA(path, MemoizePath))
		return gx_join_is_pattern_path(((const MemoizePath *) path)->subpath);
	if (IsA(path, AppendPath))
		foreach(cell, ((const AppendPath *) path)->subpaths)
			if (gx_join_is_pattern_path(lfirst(cell)))
				return true;
	return IsA(path, CustomPath) && ((const CustomPath *) path)->methods == &path_methods.path;
}
