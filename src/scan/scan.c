/*
 * scan.c
 *	  What all of the library's custom scans have in common.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "scan/scan.h"

CustomPath *
gx_scan_path(PlannerInfo *root, RelOptInfo *rel, const CustomPathMethods *methods)
{
	CustomPath *path = makeNode(CustomPath);

	path->path.pathtype = T_CustomScan;
	path->path.parent = rel;
	path->path.pathtarget = rel->reltarget;
	if (IS_SIMPLE_REL(rel))
		path->path.param_info = get_baserel_parampathinfo(root, rel, rel->lateral_relids);
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->methods = methods;
	return path;
}

CustomScan *
gx_scan_plan(const CustomPath *path, List *tlist, List *columns, const CustomScanMethods *methods)
{
	CustomScan *scan = makeNode(CustomScan);
	ListCell *cell;

	scan->scan.plan.targetlist = tlist;
	scan->flags = path->flags;
	scan->custom_private = path->custom_private;
	scan->methods = methods;
	foreach(cell, columns)
	{
		AttrNumber number = (AttrNumber) (foreach_current_index(cell) + 1);

		scan->custom_scan_tlist =
			lappend(scan->custom_scan_tlist,
					makeTargetEntry(copyObject(lfirst(cell)), number, NULL, false));
	}
	return scan;
}

List *
gx_scan_parts(List *columns, List *items, List *expressions, List *quals)
{
	return list_make4(columns, items, expressions, quals);
}

Plan *
gx_scan_assemble(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist, List *clauses,
				 List *children)
{
	List *parts = path->custom_private;
	CustomScan *scan =
		gx_scan_plan(path, tlist, linitial(parts), ((const GxScanMethods *) path->methods)->scan);

	scan->custom_private = lsecond(parts);
	scan->custom_exprs = lthird(parts);
	scan->scan.plan.qual = lfourth(parts);
	scan->custom_plans = children;
	return &scan->scan.plan;
}

/* ExecReScan passes changed parameters on to a node's outer and inner plans, but not to these. */
void
gx_scan_restart_children(CustomScanState *node)
{
	ListCell *cell;

	foreach(cell, node->custom_ps)
	{
		if (node->ss.ps.chgParam != NULL)
			UpdateChangedParamSet(lfirst(cell), node->ss.ps.chgParam);
		ExecReScan(lfirst(cell));
	}
}

void
gx_scan_end_children(CustomScanState *node)
{
	ListCell *cell;

	foreach(cell, node->custom_ps)
		ExecEndNode(lfirst(cell));
}

/* The struct follows a whole word, which keeps it aligned. */
Const *
gx_scan_pack(const void *bytes, Size size)
{
	char *packed = palloc0(MAXIMUM_ALIGNOF + size);

	SET_VARSIZE(packed, MAXIMUM_ALIGNOF + size);
	memcpy(packed + MAXIMUM_ALIGNOF, bytes, size);
	return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(packed), false, false);
}

const void *
gx_scan_unpack(const Const *packed)
{
	return (const char *) DatumGetPointer(packed->constvalue) + MAXIMUM_ALIGNOF;
}

static Cost
cost_of(PlannerInfo *root, Node *clause)
{
	QualCost cost;

	cost_qual_eval_node(&cost, clause, root);
	return cost.per_tuple;
}

List *
gx_cheapest_first(PlannerInfo *root, List *clauses)
{
	List *ordered = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		int place = list_length(ordered);

		while (place > 0 &&
			   cost_of(root, list_nth(ordered, place - 1)) > cost_of(root, lfirst(cell)))
			place--;
		ordered = list_insert_nth(ordered, place, lfirst(cell));
	}
	return ordered;
}

Node *
gx_scan_state(Size size, const CustomExecMethods *methods)
{
	CustomScanState *state = (CustomScanState *) newNode(size, T_CustomScanState);

	state->methods = methods;
	return (Node *) state;
}

TupleDesc
gx_scan_descriptor(const Oid *types, int count)
{
	List *columns = NIL;

	for (int i = 0; i < count; i++)
		columns = lappend(columns, makeNullConst(types[i], -1, get_typcollation(types[i])));
	return ExecTypeFromExprList(columns);
}

void
gx_scan_check_function(Oid function)
{
	AclResult result = gx_function_aclcheck(function, GetUserId(), ACL_EXECUTE);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_FUNCTION, get_func_name(function));
	InvokeFunctionExecuteHook(function);
}

bool
gx_has_security_quals(const PlannerInfo *root, const RelOptInfo *rel)
{
	Index table = rel->relid;

	while (root->simple_rte_array[table]->securityQuals == NIL)
	{
		if (root->append_rel_array == NULL || root->append_rel_array[table] == NULL)
			return false;
		table = root->append_rel_array[table]->parent_relid;
	}
	return true;
}

bool
gx_index_is_usable(const PlannerInfo *root, const IndexOptInfo *index)
{
	/* The planner sets predOK and indrestrictinfo only for tables that it expects to read. */
	return !IS_DUMMY_REL(index->rel) && !index->hypothetical &&
		   (index->indpred == NIL || index->predOK) && !gx_scan_is_prescribed(root, index);
}

bool
gx_scan_may_skip_heap(PlannerInfo *root, RelOptInfo *rel)
{
	const RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);

	return entry->rtekind == RTE_RELATION && !entry->inh && entry->tablesample == NULL &&
		   root->rowMarks == NIL && !bms_is_member((int) rel->relid, root->all_result_relids);
}

static bool
has_subplan(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_subplan, context, 0);
	return IsA(node, SubPlan) || expression_tree_walker(node, has_subplan, context);
}

/*
 * By now a subquery in an expression is a SubPlan, into which contain_volatile_functions does not
 * look. It may also use other subplans through parameters alone, so all of them are suspected.
 */
bool
gx_may_be_volatile(const PlannerInfo *root, Node *node)
{
	ListCell *cell;

	if (root->glob->subroots != NIL && has_subplan(node, NULL))
		foreach(cell, root->glob->subroots)
			if (contain_volatile_functions((Node *) lfirst_node(PlannerInfo, cell)->parse))
				return true;
	return contain_volatile_functions(node);
}

char *
gx_scan_deparse(CustomScanState *state, Node *expression, List *ancestors, struct ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, state->ss.ps.plan, ancestors);
	bool qualify = es->verbose ||
				   (((Scan *) state->ss.ps.plan)->scanrelid == 0 && list_length(es->rtable) > 1);

	return deparse_expression(expression, context, qualify, false);
}

void
gx_scan_explain(CustomScanState *state, const char *label, Node *expression, List *ancestors,
				struct ExplainState *es)
{
	if (expression == NULL)
		return;
	if (IsA(expression, List))
		expression = (Node *) make_ands_explicit((List *) expression);
	ExplainPropertyText(label, gx_scan_deparse(state, expression, ancestors, es), es);
}
