/*
 * sublink.c
 *	  Reads IN and EXISTS, before planning, as a comparison of a column with a subquery's keys.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "scan/sublink.h"
#include "planner.h"

void
gx_collect_conjuncts(Node **place, List **conjuncts)
{
	ListCell *cell;

	if (is_andclause(*place))
		foreach(cell, ((BoolExpr *) *place)->args)
			gx_collect_conjuncts((Node **) &lfirst(cell), conjuncts);
	else if (*place != NULL)
		*conjuncts = lappend(*conjuncts, place);
}

bool
gx_read_comparison(Node *clause, int side, Index levels_up, GxKeyComparison *comparison)
{
	const OpExpr *call = (OpExpr *) clause;
	const Var *column;

	if (!IsA(clause, OpExpr) || list_length(call->args) != 2)
		return false;
	*comparison =
		(GxKeyComparison){side == 0 ? call->opno : get_commutator(call->opno), call->inputcollid,
						  list_nth(call->args, side), list_nth(call->args, 1 - side)};
	column = (Var *) gx_strip_relabels(comparison->column);
	return OidIsValid(comparison->opno) && IsA(column, Var) && column->varlevelsup == levels_up;
}

SubLink *
gx_array_of_keys(Query *query, Node *key)
{
	SubLink *array = makeNode(SubLink);

	if (key != NULL)
		query->targetList = list_make1(makeTargetEntry((Expr *) key, 1, pstrdup("key"), false));
	array->subLinkType = ARRAY_SUBLINK;
	array->subselect = (Node *) query;
	array->location = -1;
	return array;
}

/* Whether a query's rows are those of its FROM and WHERE, whatever it selects. */
static bool
only_filters(const Query *query)
{
	return query->setOperations == NULL && !query->hasAggs && !query->hasWindowFuncs &&
		   !query->hasTargetSRFs && query->groupClause == NIL && query->groupingSets == NIL &&
		   query->havingQual == NULL && query->distinctClause == NIL && query->sortClause == NIL &&
		   query->limitCount == NULL && query->limitOffset == NULL && query->rowMarks == NIL;
}

static SubLink *
read_exists(Query *keys, GxKeyComparison *comparison)
{
	List *conjuncts = NIL;
	ListCell *cell;

	if (only_filters(keys))
		gx_collect_conjuncts(&keys->jointree->quals, &conjuncts);
	foreach(cell, conjuncts)
	{
		Node **conjunct = lfirst(cell);

		if (!gx_read_comparison(*conjunct, 0, 1, comparison) &&
			!gx_read_comparison(*conjunct, 1, 1, comparison))
			continue;
		*conjunct = makeBoolConst(true, false);
		IncrementVarSublevelsUp(comparison->column, -1, 1);
		return gx_array_of_keys(keys, comparison->key);
	}
	return NULL;
}

static bool
has_array_type(Node *value)
{
	return OidIsValid(get_array_type(exprType(value)));
}

SubLink *
gx_read_sublink(Node *condition, GxKeyComparison *comparison)
{
	const SubLink *link = (SubLink *) condition;
	SubLink *keys = NULL;

	if (IsA(link, SubLink) && link->subLinkType == EXISTS_SUBLINK)
		keys = read_exists(copyObject((Query *) link->subselect), comparison);
	else if (IsA(link, SubLink) && link->subLinkType == ANY_SUBLINK &&
			 gx_read_comparison(link->testexpr, 0, 0, comparison) &&
			 IsA(gx_strip_relabels(comparison->key), Param) &&
			 has_array_type(gx_strip_relabels(comparison->key)))
		keys = gx_array_of_keys((Query *) link->subselect, NULL);
	return keys != NULL && has_array_type(comparison->key) ? keys : NULL;
}
