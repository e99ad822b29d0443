/*
 * run.c
 *	  Runs a pattern's join: as a part of the query that calls it, or else as a query of its own.
 *
 * The first needs the pattern while planning. It lets the caller's conditions, groups and limits
 * reach into the join.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "utils/syscache.h"

#include "compat.h"
#include "graph/cypher/nested.h"
#include "graph/cypher/writer.h"
#include "scan/scan.h"
#include "store/citus/catalog.h"

/* The OIDs of what a plan depends on, since calls were replaced. */
struct GxInlined
{
	List *functions;
	List *tables; /* which the plan may name only inside a text */
};

void
gx_cypher_keep_columns(GxCypher *cypher, const int *columns, int count)
{
	GxCypherColumn *kept = palloc(count * sizeof(GxCypherColumn));

	for (int i = 0; i < count; i++)
		kept[i] = cypher->columns[columns[i]];
	cypher->columns = kept;
	cypher->ncolumns = count;
}

void
gx_cypher_start(GxCypher *cypher)
{
	const GxQuery *call = &cypher->match->query;

	if (call->plan_only)
		return;
	cypher->match->weight = 1;
	cypher->running = gx_nested_start(gx_cypher_query(cypher, call->action == GX_GRAPH_COUNT),
									  cypher->match->text, NULL, call->snapshot);
}

bool
gx_cypher_next(GxCypher *cypher, Datum *values)
{
	const TupleTableSlot *row = gx_nested_next(cypher->running);

	if (row != NULL)
		memcpy(values, row->tts_values, row->tts_nvalid * sizeof(Datum));
	return row != NULL;
}

void
gx_cypher_close(GxCypher *cypher)
{
	if (cypher->running != NULL)
		gx_nested_end(cypher->running);
	cypher->running = NULL;
}

/* Every statement is searched for calls, so this test is cheap, and the exact one comes later. */
static bool
mentions_cypher(const Node *node)
{
	ListCell *cell;

	foreach(cell, IsA(node, FuncExpr) && ((FuncExpr *) node)->funcresulttype == RECORDOID
					  ? ((FuncExpr *) node)->args
					  : NIL)
	{
		const Const *value = IsA(lfirst(cell), NamedArgExpr)
								 ? (Const *) lfirst_node(NamedArgExpr, cell)->arg
								 : lfirst(cell);

		if (IsA(value, Const) && value->consttype == TEXTOID && !value->constisnull &&
			gx_is_cypher_mode(value->constvalue))
			return true;
	}
	return false;
}

/* Evaluates an argument if it is a constant, or a name that is cast to regclass. */
static bool
read_constant(Node *argument, NullableDatum *value)
{
	const FuncExpr *cast = (const FuncExpr *) argument;

	if (IsA(cast, FuncExpr) && cast->funcresulttype == REGCLASSOID &&
		cast->funcformat == COERCE_IMPLICIT_CAST && IsA(linitial(cast->args), Const) &&
		linitial_node(Const, cast->args)->constlen > 0)
		argument = (Node *) evaluate_expr((Expr *) argument, REGCLASSOID, -1, InvalidOid);
	if (IsA(argument, Const))
		*value =
			(NullableDatum){((Const *) argument)->constvalue, ((Const *) argument)->constisnull};
	return IsA(argument, Const);
}

static Query *
pinned_query(GxCypher *cypher, const GxCypherCaller *caller)
{
	Query *query;
	bool dropped = false;

	gx_cypher_find_pins(cypher, caller);
	query = gx_cypher_query(cypher, false);

	/* All joins of a lateral union would run for each outer row, even those that ignore it. */
	for (int i = 0; i < GX_PATTERN_MAX_VERTICES && query->setOperations != NULL; i++)
		if (cypher->pins[i].rank == GX_RANK_JOINED && cypher->pins[i].ids != NULL)
		{
			cypher->pins[i].ids = NULL;
			dropped = true;
		}
	return gx_cypher_place_pins(cypher, dropped ? gx_cypher_query(cypher, false) : query);
}

/* Replaces a call of gpu_match in FROM by its join. */
static void
inline_call(RangeTblEntry *entry, const GxCypherCaller *caller, GxInlined *inlined)
{
	const RangeTblFunction *function = linitial(entry->functions);
	NullableDatum arguments[GX_MATCH_ARGUMENTS];
	const FuncExpr *call;
	GxMatch *match;
	ListCell *cell;

	if (entry->funcordinality || list_length(entry->functions) != 1 ||
		!mentions_cypher(function->funcexpr) || checkExprHasSubLink(function->funcexpr))
		return;
	call = (FuncExpr *) eval_const_expressions(NULL, copyObject(function->funcexpr));
	if (!gx_is_match_call((Node *) call) ||
		gx_function_aclcheck(call->funcid, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		return;
	for (int i = 0; i < GX_MATCH_ARGUMENTS; i++)
		if (!read_constant(list_nth(call->args, i), &arguments[i]))
			return;
	if (gx_sharding_of(DatumGetObjectId(arguments[GX_ARGUMENT_GRAPH].value)) != GX_UNSHARDED)
		return;
	match = gx_match_open(arguments,
						  BuildDescFromLists(function->funccolnames, function->funccoltypes,
											 function->funccoltypmods, function->funccolcollations),
						  NULL);
	if (match != NULL && match->cypher != NULL)
	{
		inlined->functions =
			list_concat(inlined->functions,
						list_make2_oid(((FuncExpr *) function->funcexpr)->funcid, call->funcid));
		foreach(cell, match->cypher->tables)
			inlined->tables = lappend_oid(inlined->tables, ((GxCypherTable *) lfirst(cell))->oid);
		entry->subquery = pinned_query(match->cypher, caller);
		entry->rtekind = RTE_SUBQUERY;
		entry->functions = NIL;
		entry->lateral = contain_vars_of_level((Node *) entry->subquery, 1);
	}
	if (match != NULL)
		gx_match_close(match);
}

static bool inline_calls(Node *node, void *inlined);

static void
inline_calls_of_query(Query *query, const GxCypherCaller *outer, GxInlined *inlined)
{
	ListCell *cell;

	if (query->hasSubLinks)
		query_tree_walker(query, inline_calls, inlined, QTW_IGNORE_RC_SUBQUERIES);
	inline_calls((Node *) query->cteList, inlined);
	foreach(cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);
		GxCypherCaller caller = {query, foreach_current_index(cell) + 1, outer};

		if (entry->rtekind == RTE_SUBQUERY)
			inline_calls_of_query(entry->subquery, &caller, inlined);
		else if (entry->rtekind == RTE_FUNCTION)
			inline_call(entry, &caller, inlined);
	}
}

static bool
inline_calls(Node *node, void *inlined)
{
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, inline_calls, inlined);
	inline_calls_of_query((Query *) node, NULL, inlined);
	return false;
}

GxInlined *
gx_cypher_inline_calls(Query *statement)
{
	GxInlined inlined = {0};

	inline_calls((Node *) statement, &inlined);
	if (inlined.functions == NIL)
		return NULL;
	return memcpy(palloc(sizeof(inlined)), &inlined, sizeof(inlined));
}

/* As for an inlined SQL function, the plan depends on the function, and on the role's policies. */
void
gx_cypher_note_inlined(PlannedStmt *plan, const GxInlined *inlined)
{
	ListCell *cell;

	plan->relationOids = list_concat(plan->relationOids, inlined->tables);
	foreach(cell, inlined->functions)
	{
		PlanInvalItem *item = makeNode(PlanInvalItem);

		item->cacheId = PROCOID;
		item->hashValue = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(lfirst_oid(cell)));
		plan->invalItems = lappend(plan->invalItems, item);
		plan->dependsOnRole = true;
	}
}
