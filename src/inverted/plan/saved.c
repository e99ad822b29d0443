/*
 * saved.c
 *	  Lets CREATE TABLE AS and its kin store all the columns of gpu_search and the functions like
 *it.
 *
 * They return one named ctid, which no table can have. Where the statement names no other, it is
 * stored as tid.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"

#include "compat.h"
#include "inverted/plan/operand.h"
#include "inverted/plan/path.h"
#include "store/name.h"

static post_parse_analyze_hook_type next_analyze_hook;

/* Before planning, a call that names its index is still one of the twin that takes a name. */
static bool
has_stream_call(Node *node, void *context)
{
	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, has_stream_call, context, 0);
	if (node != NULL && IsA(node, FuncExpr) &&
		gx_function_is(((FuncExpr *) node)->funcid, gx_relation_unplanned))
		return true;
	return gx_is_stream_call(node) || expression_tree_walker(node, has_stream_call, context);
}

static void
rename_ctid(IntoClause *into, Query *query)
{
	List *names = list_copy(into->colNames);
	ListCell *cell;

	for_each_from(cell, query->targetList, list_length(names))
	{
		char *name = lfirst_node(TargetEntry, cell)->resname;

		if (lfirst_node(TargetEntry, cell)->resjunk)
			return;
		if (strcmp(name, "ctid") == 0 && has_stream_call((Node *) query, NULL))
		{
			ereport(NOTICE, errmsg("column \"ctid\" will be named \"tid\""));
			into->colNames = lappend(names, makeString("tid"));
			return;
		}
		names = lappend(names, makeString(name));
	}
}

static void
after_analysis(ParseState *state, Query *query, GxJumbleState *jumble)
{
	CreateTableAsStmt *statement = (CreateTableAsStmt *) query->utilityStmt;

	if (statement != NULL && IsA(statement, CreateTableAsStmt))
		rename_ctid(statement->into, castNode(Query, statement->query));
	if (next_analyze_hook != NULL)
		next_analyze_hook(state, query, jumble);
}

void
gx_saved_init(void)
{
	next_analyze_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = after_analysis;
}
