/*
 * query.c
 *	  Runs queries on behalf of a policy.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "store/context.h"
#include "store/policy/query.h"

/* A query that is being run for a table's policy. */
typedef struct Running
{
	Oid table;
	const struct Running *outer;
} Running;

static const Running *innermost = NULL;

static bool
receive_row(TupleTableSlot *row, DestReceiver *self)
{
	const GxRowReceiver *receiver = (GxRowReceiver *) self;
	MemoryContext caller = MemoryContextSwitchTo(receiver->context);

	slot_getallattrs(row);
	receiver->take(row, receiver->arg);
	MemoryContextSwitchTo(caller);
	return true;
}

static void
execute(PlannedStmt *plan, ParamListInfo parameters, GxRowReceiver receiver)
{
	QueryDesc *query;

	receiver.base = *None_Receiver;
	receiver.base.receiveSlot = receive_row;
	query = CreateQueryDesc(plan, "", GetActiveSnapshot(), InvalidSnapshot, &receiver.base,
							parameters, NULL, 0);
	ExecutorStart(query, 0);
	gx_executor_run(query);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}

void
gx_policy_run(const GxPolicy *policy, const Query *query, PlannedStmt **plan,
			  ParamListInfo parameters, GxRowReceiver receiver)
{
	MemoryContext outer = gx_scratch_begin();
	Running running = {policy->table, innermost};

	/* As when a policy ranks its own table, whose statistics are those of the rows that pass. */
	for (const Running *other = innermost; other != NULL; other = other->outer)
		if (other->table == policy->table)
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("infinite recursion detected in policy for relation \"%s\"",
						   get_rel_name(policy->table)));
	innermost = &running;
	PG_TRY();
	{
		PlannedStmt *own = plan != NULL ? *plan : NULL;

		if (own == NULL)
			own = gx_plan_query(copyObjectImpl(query), plan == NULL ? CURSOR_OPT_PARALLEL_OK : 0);
		if (plan != NULL && *plan == NULL)
		{
			MemoryContext scratch = MemoryContextSwitchTo(policy->context);

			*plan = copyObject(own);
			MemoryContextSwitchTo(scratch);
		}
		execute(own, parameters, receiver);
	}
	PG_FINALLY();
	{
		innermost = running.outer;
	}
	PG_END_TRY();
	gx_scratch_end(outer);
}
