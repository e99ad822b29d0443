/*
 * nested.c
 *	  Analyzes the SQL that a pattern was written as, and runs it inside another query.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "graph/cypher/nested.h"
#include "planner.h"
#include "store/citus/catalog.h"

int
gx_restrict_search_path(void)
{
	int level = NewGUCNestLevel();

	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	return level;
}

/* The position of an error is one in the statement, which the user has not seen. */
static void
show_statement(void *text)
{
	int position = geterrposition();

	if (position <= 0)
		return;
	errposition(0);
	internalerrposition(position);
	internalerrquery(text);
}

Query *
gx_nested_analyze(const char *text, const Oid *types, int count)
{
	int level = gx_restrict_search_path();
	ErrorContextCallback context = {error_context_stack, show_statement, unconstify(char *, text)};
	List *statements;
	Query *query = NULL;

	error_context_stack = &context;
	statements = pg_parse_query(text);
	if (list_length(statements) == 1 && IsA(linitial_node(RawStmt, statements)->stmt, SelectStmt))
		query = linitial(
			pg_analyze_and_rewrite_fixedparams(linitial(statements), text, types, count, NULL));
	error_context_stack = context.previous;
	AtEOXact_GUC(true, level);

	/* Anyone can call gpu_cypher_paths, with any text. */
	if (query == NULL || query->commandType != CMD_SELECT || query->hasModifyingCTE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the query must be one SELECT that changes no table"));
	return query;
}

QueryDesc *
gx_nested_start(Query *query, const char *text, ParamListInfo parameters, Snapshot snapshot)
{
	bool enclosing_cypher = gx_planning_cypher;
	PlannedStmt *plan;
	QueryDesc *running;
	ListCell *cell;

	PushActiveSnapshot(snapshot);

	/* An error may leave this set, but each statement's planning sets it anew. */
	gx_planning_cypher = true;
	plan = gx_plan_as_written(query, NULL);
	gx_planning_cypher = enclosing_cypher;

	/* Citus's plans need its hooks in the executor, which this one runs without. */
	foreach(cell, plan->relationOids)
		if (gx_sharding_of(lfirst_oid(cell)) != GX_UNSHARDED)
			gx_refuse_sharded(lfirst_oid(cell));
	running = CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot, None_Receiver,
							  parameters, NULL, 0);
	standard_ExecutorStart(running, EXEC_FLAG_SKIP_TRIGGERS);
	PopActiveSnapshot();
	return running;
}

TupleTableSlot *
gx_nested_next(QueryDesc *running)
{
	MemoryContext caller = MemoryContextSwitchTo(running->estate->es_query_cxt);
	TupleTableSlot *row;

	ResetPerTupleExprContext(running->estate);
	row = ExecProcNode(running->planstate);
	if (!TupIsNull(row))
		slot_getallattrs(row);
	MemoryContextSwitchTo(caller);
	return TupIsNull(row) ? NULL : row;
}

void
gx_nested_end(QueryDesc *running)
{
	standard_ExecutorFinish(running);
	standard_ExecutorEnd(running);
	FreeQueryDesc(running);
}
