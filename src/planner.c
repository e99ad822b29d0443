/*
 * planner.c
 *	  The hook around the planning of a whole statement.
 */
#include "postgres.h"

#include "optimizer/planner.h"

#include "compat.h"
#include "graph/cypher/cypher.h"
#include "init.h"
#include "inverted/plan/hooks.h"
#include "planner.h"

bool gx_planning_cursor;
bool gx_planning_cypher;

static planner_hook_type next_planner_hook;

static PlannedStmt *
plan_statement(GX_PLANNER_PARAMETERS)
{
	GxInlined *inlined = gx_cypher_inline_calls(query);
	bool enclosing_cursor = gx_planning_cursor;
	bool enclosing_cypher = gx_planning_cypher;
	GxBinding *enclosing_binding = gx_binding;
	GxBinding binding;
	PlannedStmt *plan;

	gx_binding = &binding;
	gx_planning_cursor = (options & CURSOR_OPT_FAST_PLAN) != 0;
	gx_planning_cypher = inlined != NULL;
	PG_TRY();
	{
		gx_text_before_planning(query, parameters);
		plan = next_planner_hook(GX_PLANNER_ARGUMENTS);
	}
	PG_FINALLY();
	{
		/* Planning may call functions that plan statements of their own. */
		gx_binding = enclosing_binding;
		gx_planning_cursor = enclosing_cursor;
		gx_planning_cypher = enclosing_cypher;
	}
	PG_END_TRY();
	gx_text_after_planning(plan, &binding);
	if (inlined != NULL)
		gx_cypher_note_inlined(plan, inlined);
	return plan;
}

PlannedStmt *
gx_plan_as_written(Query *query, ParamListInfo parameters)
{
	return next_planner_hook(GX_OWN_PLANNER_ARGUMENTS);
}

void
gx_planner_init(void)
{
	next_planner_hook = planner_hook != NULL ? planner_hook : standard_planner;
	planner_hook = plan_statement;
}
