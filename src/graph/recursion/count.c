/*
 * count.c
 *	  Counts the rows of a recursion, of which the engine then need not list its part.
 *
 * A recursive query is a plan of its own, which the outer query reads through a CTE scan. If that
 * is its only reader, this node above it tells the recursion to keep the engine's rows as a number.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "graph/plan/clause.h"
#include "graph/recursion/recursion.h"
#include "scan/counting.h"
#include "scan/scan.h"

/* The items of a path's custom_private. */
enum
{
	PATH_SKIPS_NULLS, /* Boolean: the count is of the ids, which the CTE scan then gives */
	PATH_COUNT
};

/* The query's only aggregate, if that is count(id); without depths also count(DISTINCT id). */
static Node *
count_of_ids(const RelOptInfo *output, GxRecursionSpec spec)
{
	List *needed = pull_var_clause((Node *) output->reltarget->exprs,
								   PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS);
	Aggref *call = list_length(needed) == 1 ? linitial(needed) : NULL;
	const Var *column;

	if (call == NULL || !IsA(call, Aggref) || call->aggfnoid != F_COUNT_ANY ||
		call->aggfilter != NULL || call->aggorder != NIL ||
		(call->aggdistinct != NIL && spec.depth >= 0))
		return NULL;
	column = (Var *) linitial_node(TargetEntry, call->args)->expr;
	return IsA(column, Var) && column->varattno == spec.id + 1 ? (Node *) call : NULL;
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	CustomScan *scan =
		gx_scan_plan(path, tlist, list_make1(list_nth(path->custom_private, PATH_COUNT)),
					 &gx_recursion_count_methods);

	scan->custom_private = list_make1(list_nth(path->custom_private, PATH_SKIPS_NULLS));
	scan->custom_plans = children;
	return &scan->scan.plan;
}

void
gx_recursion_offer_count(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output)
{
	static const CustomPathMethods methods = {.CustomName = "GpuRecursionCount",
											  .PlanCustomPath = make_plan};
	const Query *query = root->parse;
	const CustomScan *recursion = gx_lone_recursion(root, input, &(const CommonTableExpr *){NULL});
	Path *rows;
	CustomPath *path;
	Node *count;
	bool of_ids;
	List *keys;

	if (recursion == NULL || input->baserestrictinfo != NIL || root->hasHavingQual ||
		query->groupClause != NIL || query->groupingSets != NIL)
		return;
	rows = gx_recursion_stored_path(input->cheapest_total_path);
	if (rows->pathtype != T_CteScan || !IsA(rows, Path))
		return;
	count = gx_lone_count(root, output, NULL, &keys);
	of_ids = count == NULL;
	if (of_ids && (count = count_of_ids(output, gx_recursion_spec(recursion))) == NULL)
		return;
	if (of_ids && list_length(input->reltarget->exprs) != 1)
		return;
	path = gx_scan_path(root, output, &methods);
	path->path.rows = 1;
	path->path.startup_cost = path->path.total_cost = rows->total_cost;
	path->custom_paths = list_make1(rows);
	path->custom_private = list_make2(makeBoolean(of_ids), count);
	output->pathlist = list_make1(path);
}

typedef struct CountScan
{
	CustomScanState base;
	CteScanState *rows;
	bool skips_nulls;
	bool done;
} CountScan;

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	CountScan *scan = (CountScan *) node;
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;

	scan->rows = castNode(CteScanState, ExecInitNode(linitial(plan->custom_plans), estate, flags));
	scan->skips_nulls = boolVal(linitial(plan->custom_private));
	node->custom_ps = list_make1(scan->rows);
	gx_recursion_count_only(scan->rows->cteplanstate, scan->skips_nulls);
}

static TupleTableSlot *
next_count(CustomScanState *node)
{
	CountScan *scan = (CountScan *) node;
	PlanState *rows = &scan->rows->ss.ps;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	uint64 count = 0;

	if (scan->done)
		return NULL;
	for (TupleTableSlot *row = ExecProcNode(rows); !TupIsNull(row); row = ExecProcNode(rows))
		count += !scan->skips_nulls || !slot_attisnull(row, 1);
	scan->done = true;
	slot->tts_values[0] =
		Int64GetDatum((int64) (count + gx_recursion_counted(scan->rows->cteplanstate)));
	slot->tts_isnull[0] = false;
	return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	return gx_scan_next(node, next_count);
}

/* A CTE scan that replays its rows leaves the recursion, and so its number, as it was. */
static void
restart_scan(CustomScanState *node)
{
	((CountScan *) node)->done = false;
	gx_scan_restart_children(node);
}

static Node *
create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {
		.CustomName = "GpuRecursionCount",
		.BeginCustomScan = begin_scan,
		.ExecCustomScan = execute_scan,
		.EndCustomScan = gx_scan_end_children,
		.ReScanCustomScan = restart_scan,
	};

	return gx_scan_state(sizeof(CountScan), &methods);
}

const CustomScanMethods gx_recursion_count_methods = {"GpuRecursionCount", create_state};
