/*
 * path.c
 *	  The path and the plan of a GpuIndexGroups node.
 */
#include "postgres.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "init.h"
#include "scan/groups/plan.h"
#include "scan/scan.h"

/* The members of a path's custom_private, of which the plan keeps the first two. */
enum
{
	PATH_PLAN,
	PATH_CLAUSES,
	PATH_COLUMNS,
	PATH_HAVING
};

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
		  List *children)
{
	List *columns = list_nth(path->custom_private, PATH_COLUMNS);
	CustomScan *scan = gx_scan_plan(path, tlist, columns, &gx_groups_scan_methods);

	scan->scan.plan.qual = list_nth(path->custom_private, PATH_HAVING);
	scan->custom_plans = children;
	scan->custom_private = list_truncate(list_copy(path->custom_private), PATH_COLUMNS);

	/* The planner looks for a node's parameters here, and not among its columns. */
	scan->custom_exprs = columns;
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = "GpuIndexGroups",
											   .PlanCustomPath = make_plan};

static Node *
row_of(List *members)
{
	RowExpr *row = makeNode(RowExpr);

	row->args = members;
	row->row_typeid = RECORDOID;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->location = -1;
	return (Node *) row;
}

static Node *
carried_expressions(const GxGroupAnalysis *analysis)
{
	const GxGroupSource *source = &analysis->source;
	List *rows = list_make2(makeNullConst(INTERNALOID, -1, InvalidOid),
							row_of(list_copy_tail(analysis->target->exprs, 1)));
	List *inputs = NIL;

	for (int i = 0; i < analysis->ninputs; i++)
		inputs = lappend(inputs, analysis->inputs[i].expression);
	return row_of(list_concat(
		rows,
		list_make4(row_of(inputs),
				   row_of((List *) gx_before_grouping(analysis->root, (Node *) analysis->keys)),
				   row_of(source->quals),
				   row_of(source->element == NULL ? NIL : list_make1(source->element)))));
}

static Cost
cost_of(PlannerInfo *root, void *expression)
{
	QualCost cost;

	cost_qual_eval_node(&cost, expression, root);
	return cost.per_tuple;
}

/* The work on the supplier's tuples, before the first group is whole. */
static Cost
combining_cost(const GxGroupAnalysis *analysis, double cells)
{
	const GxGroupPlan *plan = analysis->plan;
	Cost each = (1 + plan->nkeys + plan->naggregates) * cpu_operator_cost +
				cost_of(analysis->root, analysis->keys);

	for (int i = 0; i < plan->naggregates; i++)
		if (plan->aggregates[i].repeats)
			cells += analysis->source.rel->rows * plan->ngrouping_sets / plan->naggregates;
	if (plan->sorts && plan->nkeys > 0)
		each += 2 * cpu_operator_cost * log2(cells + 1);
	return plan->streams ? 0 : cells * each;
}

Path *
gx_groups_path(const GxGroupAnalysis *analysis, RelOptInfo *grouped, Path *cells, int nscans)
{
	PlannerInfo *root = analysis->root;
	CustomPath *path = gx_scan_path(root, grouped, &path_methods);
	List *columns =
		list_concat(list_concat_copy(analysis->keys, analysis->aggregates), analysis->groupings);
	GxGroupPlan *plan = analysis->plan;

	/* PostgreSQL has estimated the result for its own paths. */
	path->path.rows = grouped->pathlist != NIL ? ((Path *) linitial(grouped->pathlist))->rows : 1;
	plan->groups = Min(path->path.rows, cells->rows);
	plan->streams &= nscans == 1;
	path->path.startup_cost = cells->total_cost + combining_cost(analysis, cells->rows) +
							  grouped->reltarget->cost.startup;
	path->path.total_cost =
		path->path.startup_cost +
		plan->groups * (cost_of(root, analysis->having) + grouped->reltarget->cost.per_tuple);
	path->custom_paths = list_make1(cells);
	path->custom_private =
		list_make4(makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(plan), false, false),
				   root->parse->groupClause, lappend(columns, carried_expressions(analysis)),
				   gx_cheapest_first(root, analysis->having));
	return &path->path;
}

void
gx_groups_init(void)
{
	RegisterCustomScanMethods(&gx_groups_scan_methods);
}
