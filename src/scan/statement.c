/*
 * statement.c
 *	  Notes what the path hooks cannot tell about the statement that is being planned.
 */
#include "postgres.h"

#include "optimizer/planner.h"

#include "compat.h"
#include "init.h"
#include "scan/statement.h"

bool gx_planning_cursor;

static planner_hook_type next_planner_hook;

static PlannedStmt *
plan_statement(GX_PLANNER_PARAMETERS)
{
	bool enclosing = gx_planning_cursor;
	PlannedStmt *statement;

	gx_planning_cursor = (options & CURSOR_OPT_FAST_PLAN) != 0;
	PG_TRY();
	{
		statement = (next_planner_hook != NULL ? next_planner_hook
											   : standard_planner)(GX_PLANNER_ARGUMENTS);
	}
	PG_FINALLY();
	{
		/* Planning may call functions that plan statements of their own. */
		gx_planning_cursor = enclosing;
	}
	PG_END_TRY();
	return statement;
}

void
gx_statement_init(void)
{
	next_planner_hook = planner_hook;
	planner_hook = plan_statement;
}
