/*
 * rows.c
 *	  Reads a recursion's rows without storing them.
 *
 * A CTE scan copies each row to a tuple store, and soon to disk, for other readers and for rescans.
 * That takes far longer than the engine needs to find the row. So this node above a lone reader
 * takes them from the recursion itself. Only after a rescan does it go through the CTE scan.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"

#include "graph/recursion/recursion.h"
#include "scan/scan.h"
#include "planner.h"

const CustomScan *
gx_lone_recursion(PlannerInfo *root, const RelOptInfo *rel, const CommonTableExpr **query)
{
	const RangeTblEntry *entry;
	ListCell *cell;

	if (rel->reloptkind != RELOPT_BASEREL || rel->rtekind != RTE_CTE ||
		bms_membership(root->all_baserels) != BMS_SINGLETON || root->hasPseudoConstantQuals)
		return NULL;
	entry = planner_rt_fetch(rel->relid, root);
	foreach(cell, entry->ctelevelsup == 0 ? root->parse->cteList : NIL)
	{
		const CustomScan *plan;

		*query = lfirst(cell);
		if (strcmp((*query)->ctename, entry->ctename) != 0 || (*query)->cterefcount != 1)
			continue;
		plan = list_nth(root->glob->subplans,
						list_nth_int(root->cte_plan_ids, foreach_current_index(cell)) - 1);
		return IsA(plan, CustomScan) && plan->methods == &gx_recursion_methods ? plan : NULL;
	}
	return NULL;
}

/* The CTE scan is left to give whole rows, like the recursion. This node filters those of both. */
static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	const RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
	Plan *stored = &linitial_node(CteScan, children)->scan.plan;
	List *columns = NIL;
	CustomScan *scan;

	for (int i = 0; i < list_length(entry->coltypes); i++)
		columns = lappend(columns, makeVar((int) rel->relid, (AttrNumber) (i + 1),
										   list_nth_oid(entry->coltypes, i),
										   list_nth_int(entry->coltypmods, i),
										   list_nth_oid(entry->colcollations, i), 0));
	scan = gx_scan_plan(path, tlist, columns, &gx_recursion_rows_methods);
	scan->scan.plan.qual = stored->qual;
	scan->custom_plans = children;
	stored->qual = NIL;
	stored->targetlist = copyObject(scan->custom_scan_tlist);
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = "GpuRecursionRows",
											   .PlanCustomPath = make_plan};

Path *
gx_recursion_stored_path(Path *path)
{
	return IsA(path, CustomPath) && ((CustomPath *) path)->methods == &path_methods
			   ? linitial(((CustomPath *) path)->custom_paths)
			   : path;
}

static bool
reads_only_columns(const RelOptInfo *rel)
{
	List *read =
		list_make2(rel->reltarget->exprs, extract_actual_clauses(rel->baserestrictinfo, false));
	ListCell *cell;

	foreach(cell, pull_var_clause((Node *) read, PVC_INCLUDE_PLACEHOLDERS))
		if (!IsA(lfirst(cell), Var) || lfirst_node(Var, cell)->varattno <= 0)
			return false;
	return true;
}

/*
 * The first rescan runs the recursion again, which must then give the same rows. A cursor over a
 * CTE scan can go backward even without SCROLL.
 */
void
gx_recursion_offer_rows(PlannerInfo *root, RelOptInfo *rel)
{
	Path *stored = list_length(rel->pathlist) == 1 ? linitial(rel->pathlist) : NULL;
	const CommonTableExpr *query;
	CustomPath *path;

	if (gx_planning_cursor || stored == NULL || stored->pathtype != T_CteScan ||
		stored->param_info != NULL || gx_lone_recursion(root, rel, &query) == NULL ||
		!reads_only_columns(rel) || contain_volatile_functions(query->ctequery))
		return;
	path = gx_scan_path(root, rel, &path_methods);
	path->path.rows = stored->rows;
	path->path.startup_cost = stored->startup_cost;
	path->path.total_cost = stored->total_cost;
	path->custom_paths = list_make1(stored);
	rel->pathlist = list_make1(path);
}

typedef struct RowsScan
{
	CustomScanState base;
	CteScanState *stored;
	PlanState *source; /* that, or the recursion */
	bool started;
} RowsScan;

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	RowsScan *scan = (RowsScan *) node;
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;

	scan->stored =
		castNode(CteScanState, ExecInitNode(linitial(plan->custom_plans), estate, flags));
	scan->source = scan->stored->cteplanstate;
	node->custom_ps = list_make1(scan->stored);
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	RowsScan *scan = (RowsScan *) node;
	TupleTableSlot *row = ExecProcNode(scan->source);
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;

	scan->started = true;
	if (TupIsNull(row))
		return NULL;
	slot_getallattrs(row);
	ExecClearTuple(slot);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		slot->tts_values[i] = row->tts_values[i];
		slot->tts_isnull[i] = row->tts_isnull[i];
	}
	return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	return gx_scan_next(node, next_row);
}

/* A recursion whose parameters have changed starts again by itself, and has nothing to replay. */
static void
restart_scan(CustomScanState *node)
{
	RowsScan *scan = (RowsScan *) node;
	PlanState *stored = &scan->stored->ss.ps;

	if (scan->started && scan->source != stored && scan->source->chgParam == NULL)
	{
		ExecReScan(scan->source);
		scan->source = stored;
	}
	scan->started = false;
	gx_scan_restart_children(node);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = "GpuRecursionRows",
		.BeginCustomScan = begin_scan,
		.ExecCustomScan = execute_scan,
		.EndCustomScan = gx_scan_end_children,
		.ReScanCustomScan = restart_scan,
	};

	return gx_scan_state(sizeof(RowsScan), &methods);
}

const CustomScanMethods gx_recursion_rows_methods = {"GpuRecursionRows", create_state};
