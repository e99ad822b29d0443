/*
 * total.c
 *	  Turns count(*) OVER () beside a page of results into a subquery that counts them.
 *
 * The window would read every match before the first row. Apart, the page is a ranked or sorted
 * scan and the total a count in the index, under the same snapshot.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"

#include "compat.h"
#include "inverted/plan/sides.h"
#include "inverted/plan/total.h"

static bool
has_other_window_call(Node *node, void *context)
{
	const WindowFunc *call = (WindowFunc *) node;

	if (node == NULL)
		return false;
	if (IsA(node, WindowFunc))
		return call->winfnoid != F_COUNT_ || call->aggfilter != NULL;
	return expression_tree_walker(node, has_other_window_call, context);
}

/* Whether every window function of a query counts all its rows. */
static bool
only_counts_rows(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->windowClause)
	{
		const WindowClause *window = lfirst(cell);

		if (window->partitionClause != NIL || window->orderClause != NIL ||
			(window->frameOptions & FRAMEOPTION_NONDEFAULT) != 0)
			return false;
	}
	return !has_other_window_call((Node *) query->targetList, NULL);
}

static Expr *
count_call(void)
{
	Aggref *call = makeNode(Aggref);

	call->aggfnoid = F_COUNT_;
	call->aggtype = INT8OID;
	call->aggstar = true;
	call->aggkind = 'n';
	call->aggno = call->aggtransno = call->location = -1;
	return (Expr *) call;
}

/* "SELECT count(*)" with a query's FROM and WHERE, which it shares. */
static Query *
count_of(const Query *query)
{
	Query *count = memcpy(makeNode(Query), query, sizeof(Query));

	count->targetList = list_make1(makeTargetEntry(count_call(), 1, pstrdup("count"), false));
	count->hasAggs = true;
	count->hasWindowFuncs = count->hasTargetSRFs = count->hasDistinctOn = false;
	count->windowClause = count->distinctClause = count->sortClause = NIL;
	count->limitCount = count->limitOffset = NULL;
	count->limitOption = LIMIT_OPTION_COUNT;
	return count;
}

static Node *
replace_counts(Node *node, void *count)
{
	SubLink *link;

	if (node == NULL || !IsA(node, WindowFunc))
		return expression_tree_mutator(node, replace_counts, count);
	link = makeNode(SubLink);
	link->subLinkType = EXPR_SUBLINK;
	link->subselect = copyObject((Node *) count);
	link->location = -1;
	IncrementVarSublevelsUp(link->subselect, 1, 1);
	return (Node *) link;
}

/* A set-returning function may cost much to call again. */
static bool
calls_for_rows(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return expression_returns_set((Node *) ((RangeTblEntry *) node)->functions);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, calls_for_rows, context, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, calls_for_rows, context);
}

void
gx_split_total(Query *query)
{
	Query *count;

	if (!enable_indexscan || !query->hasWindowFuncs || query->limitCount == NULL ||
		query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		query->havingQual != NULL || !only_counts_rows(query) || !gx_reads_inverted_index(query))
		return;

	/* Without a search, a join or a subquery would most likely just run twice. */
	if (gx_searched_columns(query) == NIL &&
		(list_length(query->rtable) > 1 ||
		 linitial_node(RangeTblEntry, query->rtable)->rtekind != RTE_RELATION))
		return;
	count = count_of(query);
	if (!gx_is_repeatable(count) || calls_for_rows((Node *) count, NULL))
		return;
	query->targetList = (List *) replace_counts((Node *) query->targetList, count);
	query->windowClause = NIL;
	query->hasWindowFuncs = false;
	query->hasSubLinks = true;
}

/* Whether all outputs are built-in aggregates that give a column's own type, as min and max do. */
static bool
has_only_extremes(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->targetList)
	{
		const Aggref *call = (Aggref *) lfirst_node(TargetEntry, cell)->expr;

		if (!IsA(call, Aggref) || list_length(call->args) != 1 || call->aggfilter != NULL ||
			call->aggfnoid >= FirstGenbkiObjectId ||
			!IsA(linitial_node(TargetEntry, call->args)->expr, Var) ||
			call->aggtype != exprType((Node *) linitial_node(TargetEntry, call->args)->expr))
			return false;
	}
	return true;
}

void
gx_count_beside_extremes(Query *query)
{
	AttrNumber number = (AttrNumber) (list_length(query->targetList) + 1);

	if (enable_indexonlyscan && enable_indexscan && query->hasAggs && !query->hasSubLinks &&
		query->groupClause == NIL && query->groupingSets == NIL && has_only_extremes(query) &&
		gx_index_holds_search(query))
		query->targetList =
			lappend(query->targetList, makeTargetEntry(count_call(), number, NULL, true));
}
