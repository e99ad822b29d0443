/*
 * source.c
 *	  Finds what a grouping step reads: one relation, and perhaps the elements of an array of it.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"

#include "compat.h"
#include "scan/groups/groups.h"

static bool
is_unnest(const Node *node)
{
	return IsA(node, FuncExpr) && ((const FuncExpr *) node)->funcid == F_UNNEST_ANYARRAY;
}

/* Takes the first set-returning call as the element. Returns true if there is any other. */
static bool
find_unnest(Node *node, void *context)
{
	GxGroupSource *source = context;

	if (node == NULL)
		return false;
	if (!is_unnest(node))
		return (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcretset) ||
			   (IsA(node, OpExpr) && ((OpExpr *) node)->opretset) ||
			   expression_tree_walker(node, find_unnest, source);
	if (source->element != NULL)
		return !equal(node, source->element);
	source->element = (Expr *) node;
	source->array = linitial(((FuncExpr *) node)->args);
	return expression_returns_set((Node *) source->array);
}

/* Reads "table, unnest(table.column)", where nothing else relates the two. */
static bool
read_lateral(PlannerInfo *root, RelOptInfo *table, RelOptInfo *function, GxGroupSource *source)
{
	const RangeTblEntry *entry = root->simple_rte_array[function->relid];
	const FuncExpr *call;

	if (entry->rtekind != RTE_FUNCTION || entry->funcordinality ||
		list_length(entry->functions) != 1 || table->joininfo != NIL || table->has_eclass_joins ||
		function->joininfo != NIL || !bms_equal(function->lateral_relids, table->relids))
		return false;
	call = (FuncExpr *) linitial_node(RangeTblFunction, entry->functions)->funcexpr;
	if (!is_unnest((Node *) call) || list_length(function->reltarget->exprs) > 1)
		return false;
	source->rel = table;
	source->array = linitial(call->args);
	source->element =
		(Expr *) makeVar((int) function->relid, 1, call->funcresulttype, -1, call->funccollid, 0);
	source->quals = get_actual_clauses(function->baserestrictinfo);
	return true;
}

bool
gx_group_source(PlannerInfo *root, RelOptInfo *input, const GroupPathExtraData *extra,
				GxGroupSource *source)
{
	List *keys = root->parse->hasTargetSRFs
					 ? get_sortgrouplist_exprs(root->parse->groupClause, extra->targetList)
					 : NIL;
	RelOptInfo *one;
	RelOptInfo *other;

	*source = (GxGroupSource){input};
	if (IS_DUMMY_REL(input) || root->placeholder_list != NIL)
		return false;
	if (IS_SIMPLE_REL(input))
		return !find_unnest(gx_before_grouping(root, (Node *) keys), source);
	if (input->reloptkind != RELOPT_JOINREL || bms_num_members(input->relids) != 2 ||
		root->join_info_list != NIL || root->hasPseudoConstantQuals ||
		expression_returns_set((Node *) keys))
		return false;
	one = find_base_rel(root, bms_next_member(input->relids, -1));
	other = find_base_rel(root, bms_prev_member(input->relids, -1));
	return read_lateral(root, one, other, source) || read_lateral(root, other, one, source);
}
